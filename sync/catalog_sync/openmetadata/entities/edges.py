"""Reads a table's lineage from its edges, and turns a decision back into edges.

Our mark on an edge is its description. On a column's sources it is their `function`, with a digest of those sources,
so that they stop being ours when somebody adds to them.
"""

import re
import zlib
from collections import defaultdict

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.lineage import BY_HAND, our_entries
from catalog_sync.model.change import Json, Stamp
from catalog_sync.model.kinds import COLUMN_LINEAGE, UPSTREAM
from catalog_sync.model.state import Author, Entries, Entry, Slot
from catalog_sync.openmetadata.entities.mappings import MARK, mark, stamp_in
from catalog_sync.openmetadata.names import Naming, join, split

UPSTREAMS = Slot(UPSTREAM.key)
_COLUMNS = "columnsLineage"
_AUDIT = ("createdAt", "createdBy", "updatedAt", "updatedBy")
_DESCRIPTION = re.compile(rf"From (sidecar|sql|sidecar,sql), by ({MARK}(?: at commit \S+(?: \S+){{0,2}})?)")


def details_of(details: Json | None) -> Json:
    return {"source": "Manual"} | {key: value for key, value in (details or {}).items() if value and key not in _AUDIT}


def stamp_of(details: Json) -> Stamp | None:
    match = _DESCRIPTION.fullmatch(details.get("description", ""))
    return stamp_in(match[2]) if match else None


def read_lineage(edges: Json, naming: Naming) -> dict[Slot, Entries]:
    values: defaultdict[Slot, Entries] = defaultdict(tuple)
    for full_name, details in edges.items():
        urn = naming.table_id(full_name)
        values[UPSTREAMS] += (_upstream(urn, details),)
        for mapping in details.get(_COLUMNS, ()):
            author = Author.US if _is_ours(mapping) else Author.SOMEBODY_ELSE
            sources = tuple(Entry(urn, _column_name(column), author) for column in mapping.get("fromColumns") or ())
            values[Slot(COLUMN_LINEAGE.key, name=_column_name(mapping.get("toColumn", "")))] += sources
    return dict(values)


def _upstream(urn: str, details: Json) -> Entry:
    match = _DESCRIPTION.fullmatch(details.get("description", ""))
    # The connector's write replaces our mark, and leaves no description.
    if details["source"] != "Manual" and (match or "description" not in details):
        return Entry(urn, "", Author.UNMARKED, raw=details)
    # Removing an edge would also remove what somebody has added to it.
    has_more = details.keys() & {"sqlQuery", "pipeline"} or not all(map(_is_ours, details.get(_COLUMNS, ())))
    if match and not has_more:
        return Entry(urn, match[1], Author.US, raw=details)
    return Entry(urn, BY_HAND, Author.SOMEBODY_ELSE, raw=details)


def _column_name(full_name: str) -> str:
    return ".".join(split(full_name)[4:])  # after the service, database, schema and table


def _signature(sources: list[str]) -> str:
    return f"{MARK} {zlib.crc32(' '.join(sorted(sources)).encode()):08x}"


def _is_ours(mapping: Json) -> bool:
    return mapping.get("function") == _signature(mapping.get("fromColumns") or [])


def with_lineage(edges: Json, decision: Decision, stamp: Stamp, naming: Naming) -> Json:
    """Return the edges as the decision wants them."""
    table = naming.full_name(decision.state.urn)
    columns = {slot.name: decision.entries(slot) for slot in decision.edits if slot.kind == COLUMN_LINEAGE.key}
    new_edges = {}
    for upstream in decision.entries(UPSTREAMS):
        source = naming.full_name(upstream.value)
        details = edges.get(source) or {key: value for key, value in (upstream.raw or {}).items() if key != _COLUMNS}
        if upstream.author is Author.US and upstream not in decision.state.values.get(UPSTREAMS, ()):
            details = {**details, "description": f"From {upstream.detail}, by {mark(stamp)}"}
        elif source not in edges and stamp_of(details):  # a rename brings it along as somebody's
            details = {**details, "description": ""}
        old_mappings = details.get(_COLUMNS, ())
        mappings = [
            mapping
            for mapping in old_mappings
            if not (_is_ours(mapping) and _column_name(mapping["toColumn"]) in columns)
        ]
        for name, entries in columns.items():
            source_columns = [entry.detail for entry in our_entries(entries) if entry.value == upstream.value]
            if source_columns:
                mappings.append(_our_mapping(source, source_columns, table, name))
        if sorted(map(str, mappings)) != sorted(map(str, old_mappings)):
            details = {**details, _COLUMNS: mappings}
        new_edges[source] = details_of(details)
    return new_edges


def _our_mapping(source_table: str, source_columns: list[str], table: str, column: str) -> Json:
    sources = sorted(_column_full_name(source_table, name) for name in source_columns)
    return {"fromColumns": sources, "toColumn": _column_full_name(table, column), "function": _signature(sources)}


def _column_full_name(table: str, dotted_name: str) -> str:
    return f"{table}.{join(*dotted_name.split('.'))}"
