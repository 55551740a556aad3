"""`status`: plans a catch-up without the warehouse, and says how each table stands."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Edit, Exit, Problem, exit_code_of
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.model.results.status import STATES, State, StatusReport, TableStatus, ValueStatus
from catalog_sync.pipeline.batches import batches
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.naming import name_tasks
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.stage import Publisher
from catalog_sync.pipeline.run import start
from catalog_sync.pipeline.settled.tables import Settled
from catalog_sync.pipeline.task import Batch, Stage, TableOutcome
from catalog_sync.project.selection.selector import Selector

_TABLES_PER_REQUEST = 500  # more than a run reads, since nothing has to be written and read back
# A hidden text counts as drift, since readers do not see it and no run changes that.
_STATE_OF_EFFECT: dict[Effect | None, State] = {
    Effect.SKIPPED: "invalid",
    Effect.DRIFT: "drift",
    Effect.HIDDEN: "drift",
    Effect.PENDING: "pending",
}


def status(opened: OpenProject, paths: tuple[Path, ...], fail_on: Collection[State]) -> StatusReport:
    opened.workspace.is_read_only = True
    log = opened.new_log("plan")
    destinations = opened.destinations_for(log.report, _TABLES_PER_REQUEST)
    checked = start(opened, log, Selector(paths, catch_up=True), updates_baseline=False, will_publish=True)
    if checked:
        guards = Guards(force=True, is_status=True)
        settled = Settled(checked, destinations, guards)
        publisher = Publisher(opened.graph, destinations, checked.ratchet, guards, opened.progress, None, settled)
        for batch in batches(checked, log, opened.workspace, settled):
            log.record("publish", _compare(batch, destinations, publisher), batch.has_more)
        settled.remember(log.report)
    return _summary(log.report, fail_on)


def _compare(batch: Batch, destinations: Destinations, publisher: Publisher) -> Stage[None]:
    tasks = yield from name_tasks(batch.tasks, destinations)
    yield from publisher.publish(batch, [TableOutcome(task) for task in tasks])


def _summary(report: Report, fail_on: Collection[State]) -> StatusReport:
    by_path = report.problems_by_path()
    tables = []
    for table in report.tables:
        is_unread = any(problem.level == "error" and problem.exit_code != Exit.FILES for problem in by_path[table.key])
        if table.outcome != "unfinished" and not is_unread:
            tables.append(_table_status(table, by_path.pop(table.key)))
    others = [problem for problem in chain.from_iterable(by_path.values()) if problem.level != "notice"]

    states: set[State] = set()
    for listed in tables:
        states.update(listed.states)
    if report.other_changes:
        states.add("behind")
    exit_code = exit_code_of(others) or (Exit.FILES if states & set(fail_on) else Exit.DONE)

    tally = Counter(table.state for table in tables)
    counts = {state: tally[state] for state in STATES}
    return StatusReport(report.local, report.scopes, counts, tables, report.other_changes, others, exit_code)


def _table_status(table: TableResult, problems: list[Problem]) -> TableStatus:
    values = []
    unexplained = []
    for problem in problems:
        if problem.value:
            values.append(ValueStatus(**asdict(problem.value), state=_STATE_OF_EFFECT[problem.effect]))
        elif problem.level != "notice" and problem.effect is not Effect.SKIPPED:
            unexplained.append(problem)
    values += map(_changed_value, table.changes)
    values.sort(key=lambda value: STATES.index(value.state))
    states = _states_of(table, problems)
    name = table.name or table.yml_path
    return TableStatus(name, table.yml_path, table.urn, table.url, states[0], states, values, unexplained)


def _states_of(table: TableResult, problems: list[Problem]) -> tuple[State, ...]:
    """List the states that fit a table, the worst first."""
    states: set[State] = set()
    for problem in problems:
        if problem.effect in _STATE_OF_EFFECT:
            states.add(_STATE_OF_EFFECT[problem.effect])
        elif problem.level == "error":
            states.add("invalid")
    if table.changes:
        states.add("behind")
    if not states:
        return (STATES[-1],)  # Git and the catalog agree
    return tuple(sorted(states, key=STATES.index))


def _changed_value(change: Change) -> ValueStatus:
    edit = change.edit or Edit()
    return ValueStatus(change.kind, change.column or None, change.new, change.old, edit.who, edit.when)
