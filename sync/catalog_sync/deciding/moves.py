"""Finds the renames that are due: those whose new name is built, and that have not been carried out."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from catalog_sync.model.kinds import RENAME
from catalog_sync.model.problem import Location
from catalog_sync.model.record import Record
from catalog_sync.model.state import Entries, Slot, TableState
from catalog_sync.model.table import Table, column_key, with_structs

DONE = Slot(RENAME.key)

Work = Mapping[str, Mapping[Slot, Entries]]  # what people entered, by column id. The table's own is under ""


@dataclass(frozen=True)
class Move:
    """A rename that is due, of a table or of a column with its nested fields."""

    note: str  # says in the catalog that it is done
    source: TableState
    columns: dict[str, str]  # the new id of each old column. The table itself is ""
    location: Location
    homeless: Collection[str] = ()  # the old ids that have no new one
    reverses: str = ""  # the note of the rename that this one takes back
    record: Record = field(default_factory=Record)  # the source's
    work: Work = field(default_factory=dict)  # on the source
    outdated: Mapping[Slot, Entries] = field(default_factory=dict)  # on the new name, from before that rename


def old_names(table: Table) -> dict[str, str]:
    """Give each column's `renamed_from`, with both names as column keys."""
    return {
        column_key(column.name): column_key(column.renamed_from.value)
        for column in table.columns
        if column.renamed_from
    }


def done_renames(state: TableState) -> list[str]:
    return [entry.value for entry in state.values.get(DONE, ())]


def waiting_columns(table: Table, state: TableState) -> dict[str, str]:
    """Give the old name of each column whose rename has not been carried out on this table."""
    done = set(done_renames(state))
    return {new: old for new, old in old_names(table).items() if f"{old} to {new}" not in done}


def latest_name(state: TableState, name: str) -> str:
    """Follow the renames that were carried out from a dropped column to the last one that was dropped too."""
    if state.matches(name):
        return name
    for note in done_renames(state):
        new = note.removeprefix(f"{name} to ")
        if new != note and not state.matches(new):
            name = new
    return name


def waiting_moves(table: Table, state: TableState, old: TableState | None, earlier: Mapping[str, str]) -> list[Move]:
    """List the renames that are due.

    `old` is the old table, and `earlier` has the `renamed_from` of columns that the sidecar no longer lists.
    """
    names = old_names(table)
    done = set(done_renames(state))
    waiting = waiting_columns(table, state)
    waiting_on_old = waiting_columns(table, old) if old else names
    unmoved_table = old if old and old.is_known and old.urn not in done else None
    moves: list[Move] = []
    if unmoved_table and table.renamed_from:
        moves.append(_table_move(unmoved_table, state, names, waiting_on_old, table.renamed_from.location))
    occupied = _occupied_names(state, waiting)
    for column in table.columns:
        new_name = column_key(column.name)
        if not (column.renamed_from and state.column(new_name)):
            continue
        old_name = names[new_name]
        note = f"{old_name} to {new_name}"
        location = column.renamed_from.location
        is_waiting = new_name in waiting
        if new_name not in waiting_on_old:  # it was carried out on the old table
            if is_waiting:
                moves.append(Move(note, state, {}, location))
            continue
        is_here = bool(state.with_fields(old_name))
        # Unless the name is here, it may be on an old table that was not found.
        if is_waiting and (is_here or not old or old.is_known) and new_name not in occupied:
            move = Move(note, state, {}, location)
            opposite = f"{new_name} to {old_name}"
            if names.get(old_name) != new_name and opposite in done:
                move = replace(move, reverses=opposite)
            moves += _column_moves(move, state, new_name, names, earlier)
        # Once the table's own move has brought the old column here, the old table's copy of it is outdated.
        if old and old.is_known and (unmoved_table or (is_waiting and not is_here)):
            moves += _column_moves(Move(note, old, {}, location), state, new_name, names, earlier)
    return moves


def _table_move(
    old: TableState, state: TableState, names: Mapping[str, str], waiting_on_old: Mapping[str, str], location: Location
) -> Move:
    # A name that one column gives up and another takes means a different column in each table.
    reused = waiting_on_old.keys() & set(waiting_on_old.values())
    columns = {"": ""}
    for path in (*old.columns, *old.dropped):
        name = old.column_name(path)
        if reused.isdisjoint(with_structs(column_key(name))) and (column := state.column(name)):
            columns[path] = column.id
    renamed: set[str] = set()
    for name in names.values():
        renamed.update(old.with_fields(name))
    return Move(old.urn, old, columns, location, old.columns.keys() - columns.keys() - renamed)


def _column_moves(
    move: Move, state: TableState, new: str, names: Mapping[str, str], earlier: Mapping[str, str]
) -> Iterator[Move]:
    """Yield a move to the column `new` from each name that it has had."""
    # A rename that was replaced before it was carried out has left people's work on a still older name.
    chain = [latest_name(move.source, names[new])]
    while (before := earlier.get(chain[-1])) and before not in chain:
        if f"{before} to {chain[-1]}" in done_renames(move.source):
            break
        chain.append(before)
    for old_name in chain:
        suffixes = move.source.with_fields(old_name)
        columns = {}
        for path, suffix in suffixes.items():
            if column := state.column(new + suffix):
                columns[path] = column.id
        homeless = suffixes.keys() - columns.keys()
        if homeless:
            for other_name in names.values():
                if other_name != names[new]:  # another rename may take them
                    homeless.difference_update(move.source.with_fields(other_name))
        yield replace(move, columns=columns, homeless=homeless)


def _occupied_names(state: TableState, waiting: Mapping[str, str]) -> set[str]:
    """Find the names that columns give up, but that no other column can take yet."""
    # Such a name still means its old column, until that column's new name is built and free.
    occupied: set[str] = set()
    for new_name in waiting:
        if state.column(new_name):
            continue
        name = new_name
        while name in waiting and waiting[name] not in occupied:
            name = waiting[name]
            occupied.add(name)
    return occupied
