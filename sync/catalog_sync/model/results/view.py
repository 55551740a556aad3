"""What a reader of the catalog sees of a table."""

from dataclasses import dataclass, field, replace
from typing import Literal

from catalog_sync.model.ids import short
from catalog_sync.model.kinds import DEPRECATED, DEPRECATION_NOTE, DESCRIPTION, KINDS, REPLACEMENT, TAGS, TERMS
from catalog_sync.model.state import ColumnState, Slot, TableState, joined
from catalog_sync.model.table import column_key, is_blank

Origin = Literal["git", "inherited", "default", "ui", "warehouse", "sibling", "unknown"]


@dataclass(frozen=True)
class Traced:
    """A value with where it came from. `ui` stands for any write to the catalog that did not come from Git."""

    kind: str
    column: str | None
    value: str
    origin: Origin
    who: str = ""
    when: str = ""
    source: str = ""  # the column that an inherited text is from, if that is known


@dataclass(frozen=True)
class Shown:
    name: str
    type: str
    description: str
    source: Literal["edited", "ingested", "sibling"] | None
    tags: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()


@dataclass(frozen=True)
class View:
    urn: str
    removed: bool
    table: Shown
    columns: tuple[Shown, ...]
    details: dict[str, list[str]]  # the table's other kinds of metadata, where it has them
    values: tuple[Traced, ...] = ()
    in_catalog: bool = True  # if not, the columns are those that the model's SQL names
    full_name: str = field(default="", repr=False)  # as in `TableState`

    def descriptions(self) -> dict[str, Shown]:
        """Key the table and its columns as `Table.descriptions` does."""
        return {"": self.table} | {column_key(column.name): column for column in self.columns}


def view(state: TableState, sibling: TableState | None = None) -> View:
    table = _shown(state, ColumnState("", state.display_name or state.name, state.type, state.shown_comment))
    columns = [_shown(state, column) for column in state.columns.values()]
    if sibling and not sibling.is_deleted:
        winners = view(sibling).descriptions()
        table = _merged(table, winners[""])
        columns = [_merged(column, winners.get(column_key(column.name))) for column in columns]
    return View(state.urn, not state.is_live, table, tuple(columns), _details(state), full_name=state.full_name)


def _shown(state: TableState, column: ColumnState) -> Shown:
    tags = _shown_ids(state, Slot(TAGS.key, column.id))
    terms = _shown_ids(state, Slot(TERMS.key, column.id))
    edited = state.text(DESCRIPTION.key, column.id)
    if edited or (edited is not None and column.id):  # a table's cleared text falls back, and a column's does not
        return Shown(column.name, column.type, "" if is_blank(edited) else edited, "edited", tags, terms)
    return Shown(column.name, column.type, column.comment, "ingested" if column.comment else None, tags, terms)


def _shown_ids(state: TableState, slot: Slot) -> tuple[str, ...]:
    entries = state.ingested.get(slot, ()) + state.values.get(slot, ())
    return tuple(dict.fromkeys(entry.value for entry in entries))


def _merged(shown: Shown, primary: Shown | None) -> Shown:
    """Give a table or column the description of its primary sibling, where readers see that instead."""
    # The catalog merges edited text with edited text and ingested with ingested, and then shows the edited one.
    if primary and primary.description.strip() and (primary.source == "edited" or shown.source != "edited"):
        return replace(shown, description=primary.description, source="sibling")
    return shown


def _details(state: TableState) -> dict[str, list[str]]:
    details: dict[str, list[str]] = {}
    for slot, entries in state.values.items():
        kind = KINDS.get(slot.kind)
        if not kind or kind.on_columns or "." in kind.key:
            continue
        labels = [kind.label(entry) for entry in entries if entry.value not in ("", kind.same_as_unset)]
        if not labels:
            continue
        if slot.name:
            labels = [f"{short(slot.name)} = {joined(entries)}"]
        elif kind is DEPRECATED:
            labels = [state.text(DEPRECATION_NOTE.key) or "yes"]
            if replacement := state.text(REPLACEMENT.key):
                labels.append(replacement)
        details.setdefault(kind.key, []).extend(labels)
    return details
