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
    return {"source": "Manual"} | {key: one for key, one in (details or {}).items() if one and key not in _AUDIT}


def stamp_of(details: Json) -> Stamp | None:
    return stamp_in(match[2]) if (match := _DESCRIPTION.fullmatch(details.get("description", ""))) else None


def read_lineage(edges: Json, naming: Naming) -> dict[Slot, Entries]:
    values: defaultdict[Slot, Entries] = defaultdict(tuple)
    for full_name, details in edges.items():
        urn = naming.table_id(full_name)
        values[UPSTREAMS] += (_upstream(urn, details),)
        for item in details.get(_COLUMNS, ()):
            author = Author.US if _is_ours(item) else Author.SOMEBODY_ELSE
            sources = tuple(Entry(urn, _column(one), author) for one in item.get("fromColumns") or ())
            values[Slot(COLUMN_LINEAGE.key, name=_column(item.get("toColumn", "")))] += sources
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


def _column(full_name: str) -> str:
    return ".".join(split(full_name)[4:])


def _signature(sources: list[str]) -> str:
    return f"{MARK} {zlib.crc32(' '.join(sorted(sources)).encode()):08x}"


def _is_ours(item: Json) -> bool:
    return item.get("function") == _signature(item.get("fromColumns") or [])


def with_lineage(edges: Json, decision: Decision, stamp: Stamp, naming: Naming) -> Json:
    table, new = naming.full_name(decision.state.urn), {}
    columns = {slot.name: decision.entries(slot) for slot in decision.edits if slot.kind == COLUMN_LINEAGE.key}
    for entry in decision.entries(UPSTREAMS):
        source = naming.full_name(entry.value)
        details = edges.get(source) or {key: one for key, one in (entry.raw or {}).items() if key != _COLUMNS}
        if entry.author is Author.US and entry not in decision.state.values.get(UPSTREAMS, ()):
            details = {**details, "description": f"From {entry.detail}, by {mark(stamp)}"}
        elif source not in edges and stamp_of(details):  # a rename brings it along as somebody's
            details = {**details, "description": ""}
        items = [
            one for one in details.get(_COLUMNS, ()) if not (_is_ours(one) and _column(one["toColumn"]) in columns)
        ]
        for name, entries in columns.items():
            own = (one.detail for one in our_entries(entries) if one.value == entry.value)
            if sources := sorted(f"{source}.{join(*one.split('.'))}" for one in own):
                target = f"{table}.{join(*name.split('.'))}"
                items.append({"fromColumns": sources, "toColumn": target, "function": _signature(sources)})
        is_same = sorted(map(str, items)) == sorted(map(str, details.get(_COLUMNS, ())))
        new[source] = details_of(details if is_same else {**details, _COLUMNS: items})
    return new
