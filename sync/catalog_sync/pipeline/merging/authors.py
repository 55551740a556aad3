"""Finds who entered a value whose last writer was this tool, as after an `undo` or a rename."""

from collections.abc import Iterator

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding.moves import done_renames
from catalog_sync.deciding.ownership import Question
from catalog_sync.model.ids import is_table_id
from catalog_sync.model.kinds import ALL_KINDS
from catalog_sync.model.problem import Edit
from catalog_sync.model.state import TableState, joined
from catalog_sync.model.table import column_key, with_structs


def author_of(catalog: Catalog, state: TableState, question: Question) -> Edit:
    """Say who last entered the value that the question is about, under today's names or earlier ones."""
    slot = question.slot
    text = joined(state.values.get(slot, ())) if question.value is None else question.value
    names = [column_key(state.column_name(slot.column))]
    for table in _with_earlier_tables(catalog, state):
        names = _with_earlier_names(table, names)
        ids = {column_key(table.column_name(column)): column for column in ("", *table.dropped, *table.columns)}
        for name in filter(ids.__contains__, names):
            if edit := catalog.entered_by(table, question._replace(slot=slot._replace(column=ids[name])), text):
                return edit
    return Edit()


def _with_earlier_tables(catalog: Catalog, state: TableState) -> Iterator[TableState]:
    waiting, seen = [state], {state.urn}
    for table in waiting:
        yield table
        urns = [note for note in done_renames(table) if is_table_id(note) and note not in seen]
        seen.update(urns)
        waiting += [old for old, _ in read_tables(catalog, urns, ALL_KINDS.values())]


def _with_earlier_names(table: TableState, names: list[str]) -> list[str]:
    """Add the names from which this table's columns of these names were renamed, also as fields of a struct."""
    found = list(names)
    for note in reversed(done_renames(table)):
        old, _, new = note.partition(" to ")
        earlier = [old + name.removeprefix(new) for name in found if new and new in with_structs(name)]
        found += [name for name in earlier if name not in found]
    return found
