"""`status`: plans a catch-up without the warehouse, and says how each table stands."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Edit, Exit, Problem, exit_code_of
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.model.results.status import STATES, State, StatusReport, TableStatus, Value
from catalog_sync.pipeline.batches import batches
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.naming import name_tasks
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.stage import Publisher
from catalog_sync.pipeline.run import start
from catalog_sync.pipeline.task import Batch, Stage, TableOutcome
from catalog_sync.selection.selector import Selector

_GROUP = 500  # tables in one request; more than a run reads, since nothing has to be written and read back
# A hidden text counts as drift, since readers do not see it and no run changes that.
_STATES: dict[Effect | None, State] = {
    Effect.SKIPPED: "invalid",
    Effect.DRIFT: "drift",
    Effect.HIDDEN: "drift",
    Effect.PENDING: "pending",
}


def status(opened: OpenProject, paths: tuple[Path, ...], fail_on: Collection[State]) -> StatusReport:
    opened.workspace.is_read_only = True
    log = opened.new_log("plan")
    destinations = opened.destinations_for(log.report, _GROUP)
    if checked := start(opened, log, Selector(paths, catch_up=True), updates_baseline=False, will_publish=True):
        guards = Guards(force=True, only_looks=True)
        publisher = Publisher(opened.graph, destinations, checked.ratchet, guards, opened.progress, base=None)
        for batch in batches(checked, log, opened.workspace):
            log.record("publish", _compare(batch, destinations, publisher), batch.has_more)
    return _summary(log.report, fail_on)


def _compare(batch: Batch, destinations: Destinations, publisher: Publisher) -> Stage[None]:
    tasks = yield from name_tasks(batch.tasks, destinations)
    yield from publisher.publish(batch, [TableOutcome(task) for task in tasks])


def _summary(report: Report, fail_on: Collection[State]) -> StatusReport:
    by_path, tables = report.problems_by_path(), []
    for table in report.tables:
        problems = by_path[table.key]
        is_unread = any(one.level == "error" and one.exit_code != Exit.FILES for one in problems)
        if table.outcome != "unfinished" and not is_unread:
            tables.append(_table(table, by_path.pop(table.key)))
    others = [one for problems in by_path.values() for one in problems if one.level != "notice"]
    found = {state for table in tables for state in table.states} | ({"behind"} if report.other_changes else set())
    tally = Counter(table.state for table in tables)
    exit_code = exit_code_of(others) or (Exit.FILES if found & set(fail_on) else Exit.DONE)
    counts = {state: tally[state] for state in STATES}
    return StatusReport(report.local, report.scopes, counts, tables, report.other_changes, others, exit_code)


def _table(table: TableResult, problems: list[Problem]) -> TableStatus:
    found = {_STATES.get(one.effect, "invalid" if one.level == "error" else None) for one in problems}
    states = tuple(state for state in STATES if state in found or (state == "behind" and table.changes)) or STATES[-1:]
    values = [Value(**asdict(one.value), state=_STATES[one.effect]) for one in problems if one.value]
    values = sorted([*values, *map(_value, table.changes)], key=lambda value: STATES.index(value.state))
    rest = [one for one in problems if not one.value and one.level != "notice" and one.effect is not Effect.SKIPPED]
    name = table.name or table.yml_path
    return TableStatus(name, table.yml_path, table.urn, table.url, states[0], states, values, rest)


def _value(change: Change) -> Value:
    edit = change.edit or Edit()
    return Value(change.kind, change.column or None, change.new, change.old, edit.who, edit.when)
