"""Gathers what `renamed_from` brings along."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.moves import Move, Work, done_renames, old_names, waiting_columns, waiting_moves
from catalog_sync.deciding.ownership import Ownership, Question
from catalog_sync.deciding.questions import unmarked_values
from catalog_sync.deciding.renames import peoples_work, work_on
from catalog_sync.model.ids import id_parts, last_name
from catalog_sync.model.kinds import ALL_KINDS, DESCRIPTION
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.record import Record, version_problem
from catalog_sync.model.state import Entries, Slot, TableState
from catalog_sync.model.table import Column, Table, Text, column_key
from catalog_sync.model.warehouse import urn_of
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.evidence import Evidence


class _OldTable(NamedTuple):
    sidecar: Table  # today's, as it would be if it had been renamed straight from this table
    state: TableState
    failure: Problem | None


class _Returning(NamedTuple):
    """People's work on a name that a column gets back."""

    move_index: int
    slot: Slot
    other_slot: Slot  # of the name that the column had meanwhile
    entries: Entries


class Renames:
    def __init__(self, destination: Destination, evidence: Evidence) -> None:
        self._platform, self._catalog = destination.platform, destination.catalog
        self._wishes, self._records = evidence.wishes, evidence.records
        self._history = destination.project.history

    def moves(self, table: Table, state: TableState, record: Record) -> tuple[list[Move], list[Problem]]:
        """List the renames that are due, with the problems of a `renamed_from` that leads nowhere."""
        old_name, waiting = table.renamed_from, waiting_columns(table, state)
        urn = self._wishes.table_id(table, old_name.value) if old_name else state.urn
        is_done = urn in (state.urn, *done_renames(state))
        if is_done and not waiting:
            return [], []
        olds = list(self._old_tables(table, urn, {state.urn}))
        if failures := [old.failure for old in olds if old.failure]:
            return [], [] if is_done else failures
        problems = []
        if old_name and not is_done and not any(old.state.is_known for old in olds):
            message = f"The catalog has no {id_parts(urn)[1]} to bring anything from."
            fix = "Correct the name, or remove the key."
            problems.append(Problem("unknown-rename", message, fix, old_name.location, "warning"))

        earlier = self._earlier_names(table, state) if any(map(state.column, waiting)) else {}
        moves = [] if olds else waiting_moves(table, state, None, earlier)
        for old in olds:
            moves += waiting_moves(old.sidecar, state, old.state, earlier)
        sources = {move.source.urn: move.source for move in moves}
        records = {urn: record if source is state else source.record or Record() for urn, source in sources.items()}
        work = {urn: self.work_of(source, records[urn]) for urn, source in sources.items()}
        moves = [replace(move, record=records[move.source.urn], work=work[move.source.urn]) for move in moves]
        return self._with_outdated(moves, state), problems

    def work_of(self, state: TableState, record: Record) -> Work:
        """Collect what people entered on a table. Where a server drops our mark, its versions tell."""
        edits = self._catalog.last_edits(state, list(unmarked_values(state, record)))
        return peoples_work(state, Ownership(record=record, edits=edits))

    def with_record(self, old: TableState, successor: Table) -> TableState:
        """Give a table that no longer has a sidecar its record and its renames, where it lacks them."""
        found = self._records.find(Table(self._platform.name_of(old.urn) or successor.name, successor.location), old)
        return replace(found.with_renames(old), record=found.record)

    def _old_tables(self, table: Table, urn: str, seen: set[str]) -> Iterator[_OldTable]:
        """Yield the old table, and any that it was renamed from in turn without that being carried out."""
        if urn in seen:
            return
        state, failure = next(read_tables(self._catalog, [urn], ALL_KINDS.values()))
        state = self.with_record(state, table)
        yield _OldTable(table, state, failure or version_problem(state.record))
        last = next(self._earlier_sidecars(urn), None)
        if not (last and last.renamed_from):
            return
        older_urn = self._wishes.table_id(last, last.renamed_from.value)
        if older_urn not in done_renames(state):
            yield from self._old_tables(_renamed_through(table, last), older_urn, seen | {urn})

    def _earlier_sidecars(self, urn: str) -> Iterator[Table]:
        """Yield a table's sidecars, newest first. A rename that was never carried out is written down nowhere else."""
        for table, _ in self._history.sidecars_named(last_name(urn)):
            with suppress(SyncError):
                if urn_of(self._platform, table) == urn:
                    yield table

    def _earlier_names(self, table: Table, state: TableState) -> dict[str, str]:
        """Find what each column that the sidecar has lost was last renamed from."""
        names = {column_key(column.name): "" for column in table.columns}
        for version in self._earlier_sidecars(state.urn):
            names = {column_key(column.name): "" for column in version.columns} | old_names(version) | names
        return names

    def _with_outdated(self, moves: list[Move], state: TableState) -> list[Move]:
        """Note on each move that gives a column its name back which of its old values it has since held and lost."""
        returning = list(_returning_work(moves, state))
        texts, questions = [], []
        for work in returning:
            if work.slot.kind == DESCRIPTION.key:
                texts.append(work.other_slot)
            else:
                questions += [Question(work.other_slot, entry.value) for entry in work.entries]
        histories, edits = self._catalog.histories(state, texts), self._catalog.last_edits(state, questions)
        outdated: defaultdict[int, dict[Slot, Entries]] = defaultdict(dict)
        for index, slot, other, entries in returning:
            if other in histories:
                now, *before = (text for text, _ in histories[other].texts)
                lost = [entry for entry in entries if entry.value in before and entry.value != now]
            else:
                held = {entry.value for entry in state.values.get(other, ())}
                lost = [
                    entry for entry in entries if entry.value not in held and edits.get(Question(other, entry.value))
                ]
            if lost:
                outdated[index][slot] = tuple(lost)
        return [replace(move, outdated=outdated[index]) for index, move in enumerate(moves)]


def _returning_work(moves: list[Move], state: TableState) -> Iterator[_Returning]:
    for index, move in enumerate(moves):
        if move.reverses and move.source is state:
            old_ids = {new: old for old, new in move.columns.items()}
            for slot, entries in work_on(move.work, old_ids).items():
                yield _Returning(index, slot, slot._replace(column=old_ids[slot.column]), entries)


def _renamed_through(table: Table, middle: Table) -> Table:
    """Give a sidecar's columns the `renamed_from` that leads past the sidecar of the table in between."""
    if not table.renamed_from:
        return table
    new_names = defaultdict(list)
    for new, old in old_names(table).items():
        new_names[old].append(new)
    columns = {column_key(column.name): column for column in table.columns}
    for key, oldest in old_names(middle).items():
        for new in new_names.get(key, [key]):
            place = columns[new].location if new in columns else table.location
            columns[new] = Column(new, place, renamed_from=Text(oldest, place))
    return replace(table, columns=list(columns.values()))
