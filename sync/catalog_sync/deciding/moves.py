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
    return {column_key(one.name): column_key(one.renamed_from.value) for one in table.columns if one.renamed_from}


def done_renames(state: TableState) -> list[str]:
    return [entry.value for entry in state.values.get(DONE, ())]


def waiting_columns(table: Table, state: TableState) -> dict[str, str]:
    done = set(done_renames(state))
    return {new: old for new, old in old_names(table).items() if f"{old} to {new}" not in done}


def latest_name(state: TableState, name: str) -> str:
    """Follow the renames that were carried out from a dropped column to the last one that was dropped too."""
    for note in () if state.matches(name) else state.values.get(DONE, ()):
        new = note.value.removeprefix(f"{name} to ")
        if new != note.value and not state.matches(new):
            name = new
    return name


def waiting_moves(table: Table, state: TableState, old: TableState | None, earlier: Mapping[str, str]) -> list[Move]:
    """`old` is the old table, and `earlier` has the `renamed_from` of columns that the sidecar no longer lists."""
    names, done, moves = old_names(table), set(done_renames(state)), list[Move]()
    unmoved = old if old and old.is_known and old.urn not in done else None
    waiting, fresh = waiting_columns(table, state), waiting_columns(table, old) if old else names
    if unmoved and table.renamed_from:
        moves.append(_table_move(unmoved, state, names, fresh, table.renamed_from.location))
    occupied = _occupied_names(state, waiting)
    for column in table.columns:
        new, text = column_key(column.name), column.renamed_from
        if not (text and state.column(new)):
            continue
        name, note = names[new], f"{names[new]} to {new}"
        is_here = bool(state.with_fields(name))
        if new not in fresh:  # it was carried out on the old table
            moves += [Move(note, state, {}, text.location)] * (new in waiting)
            continue
        # Unless the name is here, it may be on an old table that was not found.
        if new in waiting and (is_here or not old or old.is_known) and new not in occupied:
            move = Move(note, state, {}, text.location)
            if names.get(name) != new and f"{new} to {name}" in done:
                move = replace(move, reverses=f"{new} to {name}")
            moves += _column_moves(move, state, new, names, earlier)
        # Once the table's own move has brought the old column here, the old table's copy of it is outdated.
        if old and old.is_known and (unmoved or (new in waiting and not is_here)):
            moves += _column_moves(Move(note, old, {}, text.location), state, new, names, earlier)
    return moves


def _table_move(
    old: TableState, state: TableState, names: Mapping[str, str], fresh: Mapping[str, str], location: Location
) -> Move:
    # A name that one column gives up and another takes means a different column in each table.
    reused = fresh.keys() & set(fresh.values())
    columns = {"": ""}
    for path in (*old.columns, *old.dropped):
        name = old.column_name(path)
        if reused.isdisjoint(with_structs(column_key(name))) and (column := state.column(name)):
            columns[path] = column.id
    renamed = {path for name in names.values() for path in old.with_fields(name)}
    return Move(old.urn, old, columns, location, old.columns.keys() - columns.keys() - renamed)


def _column_moves(
    move: Move, state: TableState, new: str, names: Mapping[str, str], earlier: Mapping[str, str]
) -> Iterator[Move]:
    """A rename that was replaced before it was carried out has left people's work on a still older name."""
    chain = [latest_name(move.source, names[new])]
    while (before := earlier.get(chain[-1])) and before not in chain:
        if f"{before} to {chain[-1]}" in done_renames(move.source):
            break
        chain.append(before)
    for ends in map(move.source.with_fields, chain):
        columns = {path: one.id for path, end in ends.items() if (one := state.column(new + end))}
        if homeless := ends.keys() - columns.keys():  # unless another rename takes them
            others = (name for name in names.values() if name != names[new])
            homeless -= {path for name in others for path in move.source.with_fields(name)}
        yield replace(move, columns=columns, homeless=homeless)


def _occupied_names(state: TableState, waiting: Mapping[str, str]) -> set[str]:
    """A name that a column gives up still means that column, until its new name is built and free."""
    occupied: set[str] = set()
    for name in (new for new in waiting if not state.column(new)):
        while name in waiting and waiting[name] not in occupied:
            name = waiting[name]
            occupied.add(name)
    return occupied
