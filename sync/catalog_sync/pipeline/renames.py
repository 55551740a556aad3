"""Gathers what `renamed_from` brings along, and warns where a change looks like a rename that lacks the key."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.caveats import left_behind, short_name
from catalog_sync.deciding.decision import Question
from catalog_sync.deciding.moves import (
    Move,
    done_renames,
    latest_name,
    old_names,
    waiting_columns,
    waiting_moves,
)
from catalog_sync.deciding.renames import described, peoples_work, work_on
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts, last_name
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Effect, Problem, SyncError, nearest
from catalog_sync.model.record import Record, version_problem
from catalog_sync.model.state import Entries, Slot, TableState
from catalog_sync.model.table import Column, Table, Text, column_key
from catalog_sync.model.warehouse import Platform, urn_of
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.policies import Policies
from catalog_sync.project.discovery import Model
from catalog_sync.sql.value import Value


class Renames:
    def __init__(self, graph: Graph, platform: Platform, catalog: Catalog, policies: Policies) -> None:
        self._graph, self._platform, self._catalog = graph, platform, catalog
        self._wishes, self._records = policies.wishes, policies.records
        self._history = graph.inventory.project.history

    def moves(self, table: Table, state: TableState, record: Record) -> tuple[list[Move], list[Problem]]:
        text, waiting, problems = table.renamed_from, waiting_columns(table, state), []
        urn = self._wishes.table_id(table, text.value) if text else state.urn
        is_done = urn in (state.urn, *done_renames(state))
        if is_done and not waiting:
            return [], []
        olds = list(self._old_tables(table, urn, {state.urn}))
        if text and not is_done:
            problems = [failure for _, _, failure in olds if failure]
            if not (problems or any(old.is_known for _, old, _ in olds)):
                message = f"The catalog has no {id_parts(urn)[1]} to bring anything from."
                fix = "Correct the name, or remove the key."
                problems = [Problem("unknown-rename", message, fix, text.location, "warning")]
        if any(failure for _, _, failure in olds):
            return [], problems
        earlier = self._earlier_names(table, state) if any(map(state.column, waiting)) else {}
        moves = [move for named, old, _ in olds for move in waiting_moves(named, state, old, earlier)]
        moves = moves if olds else waiting_moves(table, state, None, earlier)

        sources = {move.source.urn: move.source for move in moves}
        records = {urn: record if one is state else one.record or Record() for urn, one in sources.items()}
        work = {urn: peoples_work(source, records[urn]) for urn, source in sources.items()}
        moves = [replace(move, record=records[move.source.urn], work=work[move.source.urn]) for move in moves]
        return self._with_outdated(moves, state), problems

    def _old_tables(self, table: Table, urn: str, seen: set[str]) -> Iterator[tuple[Table, TableState, Problem | None]]:
        """Yield the old table, and any that it was renamed from in turn without that being carried out.

        Each comes with the sidecar as it would be if it had been renamed straight from that table.
        """
        if urn in seen:
            return
        old, failure = next(read_tables(self._catalog, [urn], ALL_KINDS.values()))
        old = self._recovered(old, table)
        yield table, old, failure or version_problem(old.record)
        last = next(self._earlier_sidecars(urn), None)
        if not (last and last.renamed_from):
            return
        if (older := self._wishes.table_id(last, last.renamed_from.value)) not in done_renames(old):
            new_names = defaultdict(list)
            for new, name in old_names(table).items():
                new_names[name].append(new)
            columns = {column_key(one.name): one for one in table.columns}
            for key, name in old_names(last).items() if table.renamed_from else ():
                for new in new_names.get(key, [key]):
                    place = columns[new].location if new in columns else table.location
                    columns[new] = Column(new, place, renamed_from=Text(name, place))
            yield from self._old_tables(replace(table, columns=list(columns.values())), older, seen | {urn})

    def _earlier_sidecars(self, urn: str) -> Iterator[Table]:
        """Yield a table's sidecars, newest first. A rename that was never carried out is written down nowhere else."""
        for table, _ in self._history.sidecars_named(last_name(urn)):
            with suppress(SyncError):
                if urn_of(self._platform, table) == urn:
                    yield table

    def _earlier_names(self, table: Table, state: TableState) -> dict[str, str]:
        """Find what each column that the sidecar has lost was last renamed from."""
        names = {column_key(one.name): "" for one in table.columns}
        for version in self._earlier_sidecars(state.urn):
            names = {column_key(one.name): "" for one in version.columns} | old_names(version) | names
        return names

    def _recovered(self, old: TableState, successor: Table) -> TableState:
        """Give a table that no longer has a sidecar its record and its renames, where it lacks them."""
        found = self._records.find(Table(self._platform.name_of(old.urn) or successor.name, successor.location), old)
        return replace(found.with_renames(old), record=found.record)

    def _with_outdated(self, moves: list[Move], state: TableState) -> list[Move]:
        """A column that gets its name back finds what it had then. What it has since held and lost is outdated."""
        found: list[tuple[int, Slot, Slot, Entries]] = []  # a move, the slot, the other name's slot, and people's work
        for index, move in enumerate(moves):
            if move.reverses and move.source is state:
                old_ids = {new: old for old, new in move.columns.items()}
                for slot, entries in work_on(move.work, old_ids).items():
                    found.append((index, slot, slot._replace(column=old_ids[slot.column]), entries))
        texts = [other for _, _, other, _ in found if other.kind == DESCRIPTION.key]
        lists = [(other, entries) for _, _, other, entries in found if other.kind != DESCRIPTION.key]
        histories = self._catalog.histories(state, texts)
        edits = self._catalog.last_edits(state, [Question(other, one.value) for other, own in lists for one in own])
        outdated: defaultdict[int, dict[Slot, Entries]] = defaultdict(dict)
        for index, slot, other, entries in found:
            if other in histories:
                now, *before = (text for text, _ in histories[other].texts)
                lost = [one for one in entries if one.value in before and one.value != now]
            else:
                held = {one.value for one in state.values.get(other, ())}
                lost = [one for one in entries if one.value not in held and edits.get(Question(other, one.value))]
            outdated[index] |= {slot: tuple(lost)} if lost else {}
        return [replace(move, outdated=outdated[index]) for index, move in enumerate(moves)]

    def stranded_columns(self, item: Item, state: TableState) -> Iterator[Problem]:
        """Warn of each column with people's work that the change drops."""
        dropped, added = self._column_changes(item, state)
        if not dropped:
            return
        names = old_names(item.table)
        claimed = {*names.values(), *(latest_name(state, name) for name in names.values())}
        gone = set(map(column_key, dropped))
        # A `renamed_from` that names none of the dropped columns may be misspelt or outdated.
        added = {name for name in added if names.get(column_key(name)) not in gone}
        gone |= claimed
        everything = peoples_work(state, self._records.find(item.table, state).record)
        for name in sorted(dropped) if added or item.target.sql_changed else ():
            is_own = column_key(name) not in claimed and column_key(name).rpartition(".")[0] not in gone
            if is_own and (work := described(state, work_on(everything, state.with_fields(name)))):
                new = nearest(name, added) or min(added, key=lambda one: (one.count("."), one), default="")
                message = f"This change drops `{name}`, which would strand what people entered: {work}."
                fix = f"If `{new}` is its new name, add `renamed_from: {name}` to that column in the sidecar."
                fix = fix if new else "If it is still of use, copy it elsewhere before the table is rebuilt."
                yield Problem("stranded-edits", message, fix, item.table.location, "warning", effect=Effect.STRANDED)

    def _column_changes(self, item: Item, state: TableState) -> tuple[set[str], set[str]]:
        """Find the dropped and the added columns. Before the table is rebuilt, only the SQL and the sidecar tell."""
        target, ingested = item.target, [one for one in item.result.changes if one.kind == "column"]
        dropped, added = (
            {one.column or "" for one in ingested if one.action == action} for action in ("remove", "add")
        )
        unbuilt = {name for name in target.listed_columns if not state.matches(name)}
        row: Value | NotUnderstood = Value()
        if (
            target.sql_changed
            and target.sql_path
            and target.reason in ("changed", "touched")
            and any(slot.column for slot in state.values)
        ):
            directory = self._graph.inventory.project.config.directory_of_model(target.yml_path)
            row = self._graph.row(Model(target.sql_path, target.yml_path, directory))
        if isinstance(row, Value) and row.is_closed:
            dropped |= {one.name for one in state.columns.values() if row.at(one.name) is None}
            added |= {name for name, _ in row.walk() if not state.matches(name)}
        elif unbuilt:
            dropped |= set(target.unlisted_columns)
        if gone := {name for name in target.unlisted_columns if not state.matches(name)}:
            dropped, added = dropped | gone, added or set(target.listed_columns)
        return dropped, added | unbuilt

    def stranded_tables(self, items: list[Item]) -> Iterator[tuple[Item, Problem]]:
        """Report what stays on a table whose sidecar now names another, or was deleted while a new one was added."""
        renamed, guesses = dict[str, Item](), defaultdict[str, list[Item]](list)
        for item in items:
            target, text = item.target, item.table.renamed_from
            if target.renamed_from:
                urn = self._platform.urn(target.renamed_from.over(target.name))
                renamed |= {} if text and self._wishes.table_id(item.table, text.value) == urn else {urn: item}
            for name in () if target.renamed_from or text else target.may_replace:
                guesses[self._platform.urn(name.over(target.name))].append(item)
        for old, _ in read_tables(self._catalog, {**renamed, **guesses}, ALL_KINDS.values()):
            if item_of_file := renamed.get(old.urn):
                yield from ((item_of_file, problem) for problem in left_behind(item_of_file.table, old))
                continue
            by_name = {one.target.table_name: one for one in guesses[old.urn]}
            item = by_name[nearest(last_name(old.urn), by_name) or min(by_name)]
            is_claimed = any(
                one.table.renamed_from and self._wishes.table_id(one.table, one.table.renamed_from.value) == old.urn
                for one in items
            )
            everything = {} if is_claimed else peoples_work(old, self._recovered(old, item.table).record or Record())
            if work := described(old, work_on(everything, ["", *old.columns])):
                message = f"This change removes the sidecar of {id_parts(old.urn)[1]}, where people entered {work}."
                line = f"renamed_from: {short_name(old.urn, item.table)}"
                fix = f"If this table is its new name, add `{line}` under `table`."
                yield item, Problem("stranded-edits", message, fix, level="warning", effect=Effect.STRANDED)
