"""Reads a table's lineage from its edges, and turns a decision back into edges."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.lineage import BY_HAND, our_entries
from catalog_sync.model.change import Json, Stamp
from catalog_sync.model.kinds import COLUMN_LINEAGE, UPSTREAM
from catalog_sync.model.state import Author, Entries, Entry, Slot
from catalog_sync.openmetadata.entities.edge_marks import (
    EdgeMark,
    has_typed_function,
    is_our_mapping,
    link_digests,
    signature,
)
from catalog_sync.openmetadata.entities.history import Role
from catalog_sync.openmetadata.entities.mappings import mark, stamp_in
from catalog_sync.openmetadata.names import Naming, join, split

UPSTREAMS = Slot(UPSTREAM.key)
_COLUMNS = "columnsLineage"
_AUDIT = ("createdAt", "createdBy", "updatedAt", "updatedBy")


def details_of(stored: Json, role_of: Callable[[str], Role]) -> Json:
    """Read an edge. What its last writer tells goes into our mark, so that it outlasts our next write."""
    details = _tidied(stored)
    edge_mark = EdgeMark.of(details)
    if not (edge_mark and _has_additions(details, edge_mark)):
        return details
    role = role_of(stored.get("updatedBy", ""))
    is_found_daily = role is Role.CONNECTOR or (role is Role.BOT and edge_mark.is_found_daily)
    return {**details, "description": str(replace(edge_mark, is_found_daily=is_found_daily))}


def _tidied(details: Json) -> Json:
    return {"source": "Manual"} | {key: value for key, value in details.items() if value and key not in _AUDIT}


def _has_additions(details: Json, edge_mark: EdgeMark) -> bool:
    """Tell whether our edge holds what either a person or the daily lineage run may have added."""
    return "sqlQuery" in details or not all(is_our_mapping(mapping, edge_mark) for mapping in details.get(_COLUMNS, ()))


def stamp_of(details: Json) -> Stamp | None:
    edge_mark = EdgeMark.of(details)
    return stamp_in(edge_mark.mark) if edge_mark else None


def read_lineage(edges: Json, naming: Naming) -> dict[Slot, Entries]:
    values: defaultdict[Slot, Entries] = defaultdict(tuple)
    for full_name, details in edges.items():
        urn = naming.table_id(full_name)
        edge_mark = EdgeMark.of(details)
        values[UPSTREAMS] += (_upstream(urn, details, edge_mark),)
        for mapping in details.get(_COLUMNS, ()):
            author = Author.US if is_our_mapping(mapping, edge_mark) else Author.SOMEBODY_ELSE
            sources = tuple(Entry(urn, _column_name(column), author) for column in mapping.get("fromColumns") or ())
            values[Slot(COLUMN_LINEAGE.key, name=_column_name(mapping.get("toColumn", "")))] += sources
    return dict(values)


def _upstream(urn: str, details: Json, edge_mark: EdgeMark | None) -> Entry:
    # A connector that writes the edge whole replaces our mark, and leaves no description.
    if details["source"] != "Manual" and (edge_mark or "description" not in details):
        return Entry(urn, "", Author.UNMARKED, raw=details)
    if edge_mark and not _holds_peoples_work(details, edge_mark):
        return Entry(urn, edge_mark.claimants, Author.US, raw=details)
    return Entry(urn, BY_HAND, Author.SOMEBODY_ELSE, raw=details)


def _holds_peoples_work(details: Json, edge_mark: EdgeMark) -> bool:
    """Tell whether removing our edge would also remove what somebody has added to it."""
    if "pipeline" in details or any(map(has_typed_function, details.get(_COLUMNS, ()))):
        return True
    return _has_additions(details, edge_mark) and not edge_mark.is_found_daily


def _column_name(full_name: str) -> str:
    return ".".join(split(full_name)[4:])  # after the service, database, schema and table


def with_lineage(edges: Json, decision: Decision, stamp: Stamp, naming: Naming) -> Json:
    """Return the edges as the decision wants them."""
    table = naming.full_name(decision.state.urn)
    columns = {slot.name: decision.entries(slot) for slot in decision.edits if slot.kind == COLUMN_LINEAGE.key}
    new_edges = {}
    for upstream in decision.entries(UPSTREAMS):
        source = naming.full_name(upstream.value)
        details = edges.get(source) or _restored(upstream.raw or {}, table)
        edge_mark = EdgeMark.of(details)
        if upstream.author is Author.US and upstream not in decision.state.values.get(UPSTREAMS, ()):
            edge_mark = replace(edge_mark or EdgeMark("", ""), claimants=upstream.detail, mark=mark(stamp))
            details = {**details, "description": str(edge_mark)}
        elif source not in edges and edge_mark:  # a rename brings it along as somebody's
            details = {**details, "description": ""}
        ours = {}
        for name, entries in columns.items():
            ours[name] = [entry.detail for entry in our_entries(entries) if entry.value == upstream.value]
        new_edges[source] = _tidied(_with_columns(details, source, table, ours))
    return new_edges


def _restored(details: Json, table: str) -> Json:
    """Give an edge that an undo or a rename brings. Our columns are decided apart, and another table's do not fit."""
    edge_mark = EdgeMark.of(details)
    mappings = [mapping for mapping in details.get(_COLUMNS, ()) if not is_our_mapping(mapping, edge_mark)]
    return {**details, _COLUMNS: [mapping for mapping in mappings if mapping["toColumn"].startswith(f"{table}.")]}


def _with_columns(details: Json, source_table: str, table: str, sources: dict[str, list[str]]) -> Json:
    """Copy an edge with our sources of these columns replaced."""
    edge_mark = EdgeMark.of(details)
    old_mappings = details.get(_COLUMNS, ())
    mappings = [
        mapping
        for mapping in old_mappings
        if not (is_our_mapping(mapping, edge_mark) and _column_name(mapping["toColumn"]) in sources)
    ]
    mappings += [_our_mapping(source_table, names, table, column) for column, names in sources.items() if names]
    if sorted(map(str, mappings)) == sorted(map(str, old_mappings)):
        return details
    if edge_mark:
        ours = [mapping for mapping in mappings if is_our_mapping(mapping, edge_mark)]
        links = frozenset().union(*map(link_digests, ours))
        details = {**details, "description": str(replace(edge_mark, links=links))}
    return {**details, _COLUMNS: mappings}


def _our_mapping(source_table: str, source_columns: list[str], table: str, column: str) -> Json:
    sources = sorted(_column_full_name(source_table, name) for name in source_columns)
    return {"fromColumns": sources, "toColumn": _column_full_name(table, column), "function": signature(sources)}


def _column_full_name(table: str, dotted_name: str) -> str:
    return f"{table}.{join(*dotted_name.split('.'))}"
