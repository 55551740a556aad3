"""Reads the texts that the catalog has for columns, and sorts them by where they came from."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import Problem
from catalog_sync.model.record import Record, Source, digest
from catalog_sync.model.results.view import view
from catalog_sync.model.state import Slot, TableState
from catalog_sync.model.table import column_key


@dataclass
class StoredTexts:
    """What the catalog has for a table's columns, by their keys. *Filled* means inherited or a default."""

    is_live: bool = False
    failure: Problem | None = None  # why it could not be read
    names: dict[str, str] = field(default_factory=dict)
    unshown: Collection[str] = ()  # the columns that the catalog will never list
    edited: dict[str, str] = field(default_factory=dict)  # by a person, or from a sidecar
    cleared_by_git: set[str] = field(default_factory=set)
    ingested: dict[str, str] = field(default_factory=dict)  # the warehouse's comment, or the text of a sibling
    filled: dict[str, tuple[str, Source]] = field(default_factory=dict)
    filled_in_warehouse: set[str] = field(default_factory=set)


def read_texts(catalog: Catalog, urns: Iterable[str]) -> dict[str, StoredTexts]:
    texts = {}
    with_sibling = []
    for state, failure in read_tables(catalog, urns, [DESCRIPTION]):
        if failure:
            texts[state.urn] = StoredTexts(failure=failure)
        elif state.primary_sibling:
            with_sibling.append((state, state.primary_sibling))
        else:
            texts[state.urn] = _texts_of(state, None)
    read = read_tables(catalog, {urn for _, urn in with_sibling}, [DESCRIPTION])
    siblings = {sibling.urn: (sibling, failure) for sibling, failure in read}
    for state, urn in with_sibling:
        sibling, failure = siblings[urn]
        texts[state.urn] = StoredTexts(failure=failure) if failure else _texts_of(state, sibling)
    return texts


def _texts_of(state: TableState, sibling: TableState | None) -> StoredTexts:
    texts = StoredTexts(state.is_live, unshown=state.unshown)
    record = state.record or Record()
    in_warehouse = record.of_warehouse()
    # What we filled in is taken out, to see what readers would have without it.
    values, columns = dict(state.values), dict(state.columns)
    for column in state.columns.values():
        key = column_key(column.name)
        texts.names[key] = column.name
        if source := state.filled_from(column.name):
            texts.filled[key] = DESCRIPTION.text(values.pop(Slot(DESCRIPTION.key, column.id))), source
        if in_warehouse.is_filled(key):
            texts.filled_in_warehouse.add(key)
            if in_warehouse.filling(key, column.comment):  # `persist_docs` put it there
                columns[column.id] = replace(column, comment="")
    for column, shown in zip(
        columns.values(), view(replace(state, values=values, columns=columns), sibling).columns, strict=True
    ):
        key, text = column_key(shown.name), shown.description.strip()
        if shown.source == "edited":
            texts.edited[key] = text
            if not text and _was_published(record, key, ""):
                texts.cleared_by_git.add(key)
            hidden = column.comment.strip()
            if hidden and not _was_published(in_warehouse, key, hidden):
                texts.ingested[key] = hidden
        elif text:
            texts.ingested[key] = text
    return texts


def _was_published(record: Record, key: str, text: str) -> bool:
    published = record.value(key)
    return published is not None and published.digest == digest(text)
