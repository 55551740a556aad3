"""Warns where a change looks like a rename that lacks `renamed_from`, and would leave people's work behind."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.caveats import left_behind, short_name
from catalog_sync.deciding.moves import Work, latest_name, old_names
from catalog_sync.deciding.renames import describe_work, work_on
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.change import Change
from catalog_sync.model.ids import id_parts, last_name
from catalog_sync.model.kinds import ALL_KINDS
from catalog_sync.model.problem import Problem, nearest
from catalog_sync.model.record import Record
from catalog_sync.model.state import TableState
from catalog_sync.model.table import column_key
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.merging.renames import Renames
from catalog_sync.pipeline.task import TableOutcome, Task
from catalog_sync.sql.value import Value


class Stranded:
    def __init__(self, graph: Graph, destination: Destination, evidence: Evidence, renames: Renames) -> None:
        self._graph, self._destination, self._renames = graph, destination, renames
        self._wishes, self._records = evidence.wishes, evidence.records

    def on_dropped_columns(self, task: Task, state: TableState, ingested: Sequence[Change]) -> Iterator[Problem]:
        """Warn of each column with people's work that the change drops. `ingested` is what `ingest` changed."""
        dropped, added = self._column_changes(task, state, ingested)
        if not dropped:
            return
        renamed_from = old_names(task.table)
        claimed = {*renamed_from.values(), *(latest_name(state, name) for name in renamed_from.values())}
        gone = set(map(column_key, dropped))
        # A `renamed_from` that names none of the dropped columns may be misspelt or outdated.
        added = {name for name in added if renamed_from.get(column_key(name)) not in gone}
        if not (added or task.target.sql_changed):
            return
        gone |= claimed
        all_work = self._renames.work_of(state, self._records.find(task.table, state).record)
        for name in sorted(dropped):
            if column_key(name) in claimed or column_key(name).rpartition(".")[0] in gone:
                continue
            if work := describe_work(state, work_on(all_work, state.with_fields(name))):
                message = f"This change drops `{name}`, which would strand what people entered: {work}."
                yield Problem("stranded-edits", message, _fix_for_column(name, added), task.table.location, "warning")

    def _column_changes(self, task: Task, state: TableState, ingested: Sequence[Change]) -> tuple[set[str], set[str]]:
        """Find the dropped and the added columns. Before the table is rebuilt, only the SQL and the sidecar tell."""
        target = task.target
        columns = [change for change in ingested if change.kind == "column"]
        dropped = {change.column or "" for change in columns if change.action == "remove"}
        added = {change.column or "" for change in columns if change.action == "add"}
        unbuilt = {name for name in target.listed_columns if not state.matches(name)}
        if row := self._changed_row(task, state):
            dropped |= {column.name for column in state.columns.values() if row.at(column.name) is None}
            added |= {name for name, _ in row.walk() if not state.matches(name)}
        elif unbuilt:
            dropped |= set(target.unlisted_columns)
        if gone := {name for name in target.unlisted_columns if not state.matches(name)}:
            dropped |= gone
            added = added or set(target.listed_columns)
        return dropped, added | unbuilt

    def _changed_row(self, task: Task, state: TableState) -> Value | None:
        """Return the columns of SQL that the change altered, if they are all known and there is work to lose."""
        is_changed = task.target.sql_changed and task.target.reason in ("changed", "touched")
        if not (is_changed and task.model and task.model.sql_path and any(slot.column for slot in state.values)):
            return None
        row = self._graph.row(task.model)
        return row if isinstance(row, Value) and row.is_closed else None

    def on_old_tables(self, tasks: list[Task]) -> Iterator[TableOutcome]:
        """Report what stays on a table whose sidecar now names another, or was deleted while a new one was added."""
        platform = self._destination.platform
        renamed: dict[str, Task] = {}  # each by the id of an old table
        successors: defaultdict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            target = task.target
            if target.renamed_from:
                urn = platform.urn(target.renamed_from.over(target.name))
                if self._claimed_by(task) != urn:
                    renamed[urn] = task
            elif not task.table.renamed_from:
                for name in target.may_replace:
                    successors[platform.urn(name.over(target.name))].append(task)
        for old, _ in read_tables(self._destination.catalog, {**renamed, **successors}, ALL_KINDS.values()):
            if old.urn in renamed:
                task = renamed[old.urn]
                yield TableOutcome(task, problems=list(left_behind(task.table, old, self._work_on_old(old, task))))
            elif old.urn not in map(self._claimed_by, tasks):
                yield from self._on_deleted_table(old, successors[old.urn])

    def _claimed_by(self, task: Task) -> str | None:
        """Give the id of the table that a sidecar's `renamed_from` names."""
        old_name = task.table.renamed_from
        return self._wishes.table_id(task.table, old_name.value) if old_name else None

    def _work_on_old(self, old: TableState, successor: Task) -> Work:
        return self._renames.work_of(old, self._renames.with_record(old, successor.table).record or Record())

    def _on_deleted_table(self, old: TableState, successors: list[Task]) -> Iterator[TableOutcome]:
        by_name = {task.target.table_name: task for task in successors}
        task = by_name[nearest(last_name(old.urn), by_name) or min(by_name)]
        if work := describe_work(old, work_on(self._work_on_old(old, task), ["", *old.columns])):
            message = f"This change removes the sidecar of {id_parts(old.urn)[1]}, where people entered {work}."
            line = f"renamed_from: {short_name(old.urn, task.table)}"
            fix = f"If this table is its new name, add `{line}` {task.table.own_block}."
            yield TableOutcome(task, problems=[Problem("stranded-edits", message, fix, level="warning")])


def _fix_for_column(dropped: str, added: set[str]) -> str:
    if not added:
        return "If it is still of use, copy it elsewhere before the table is rebuilt."
    new = nearest(dropped, added) or min(added, key=lambda name: (name.count("."), name))
    return f"If `{new}` is its new name, add `renamed_from: {dropped}` to that column in the sidecar."
