"""A warehouse's own descriptions as a destination, so that `persist_docs` follows the same rules as the catalog."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from catalog_sync.catalog.draft import Draft, content_of
from catalog_sync.deciding.compare import HAS_REFUSED_COLUMNS, MATERIALIZED_VIEW, MAY_REFUSE_COLUMNS
from catalog_sync.deciding.decision import Decision
from catalog_sync.model.change import Documents, Stamp, Store, Write
from catalog_sync.model.kinds import DESCRIPTION, Kind
from catalog_sync.model.state import ColumnState, Entry, Slot, TableState, joined
from catalog_sync.model.table import column_key
from catalog_sync.model.warehouse import COMMENTS


@dataclass(frozen=True)
class WarehouseComments:
    """A `TableStore` over a warehouse's comments. The table's own text is kept under the empty column name."""

    store: Store

    def documents(self, kinds: Collection[Kind]) -> Sequence[str]:
        return [COMMENTS] if kinds else []

    def state(self, urn: str, stored: Documents) -> TableState:
        comments = content_of(stored, COMMENTS)
        texts = {"": comments["description"], **comments["columns"]} if comments else {}
        if comments.get("may_refuse_columns"):
            kind = HAS_REFUSED_COLUMNS if comments.get("columns_are_read_only") else MAY_REFUSE_COLUMNS
        else:
            kind = MATERIALIZED_VIEW if comments.get("columns_are_read_only") else ""
        columns = {name: ColumnState(name, name) for name in texts if name}
        values = {Slot(DESCRIPTION.key, name): (Entry(text),) for name, text in texts.items() if text.strip()}
        return TableState(urn, stored, has_schema=bool(comments), type=kind, columns=columns, values={**values})

    def writes(self, decision: Decision, stamp: Stamp) -> Sequence[Write]:
        draft = Draft(decision.state.urn, decision.state.stored)
        if old := draft.get(COMMENTS):
            texts = {slot.column: joined(entries or ()) or "" for slot, entries in decision.edits.items()}
            columns = {name: texts.get(name, text) for name, text in old["columns"].items()}
            new = {**old, "description": texts.get("", old["description"]), "columns": columns}
            draft.put(COMMENTS, new, *decision.all_changes())
        return draft.finish().writes


def texts_of(comments: TableState) -> dict[str, str]:
    """Return every description by column key, with "" where there is none. The table's is under the empty key."""
    if not comments.has_schema:
        return {}
    return {column_key(column): comments.text(DESCRIPTION.key, column) or "" for column in ["", *comments.columns]}
