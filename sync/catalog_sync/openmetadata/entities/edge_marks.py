"""Our marks on a lineage edge.

The edge's description says that it is ours. A column's `function` has a digest of each source that we gave it, so it
stops being ours when somebody adds one, and not when one is dropped. The daily lineage run erases every `function`, so
on our own edges the description holds those digests too, in a comment.
"""

import re
import zlib
from dataclasses import dataclass

from catalog_sync.model.change import Json
from catalog_sync.openmetadata.entities.mappings import MARK

_DESCRIPTION = re.compile(
    rf"From (sidecar|sql|sidecar,sql), by ({MARK}(?: at commit \S+(?: \S+){{0,2}}?)?)(?: <!-- ([0-9a-z ]+) -->)?"
)
_FOUND = "found"
_MOST_DIGESTS = 2000  # which keeps the description well under the search index's limit for one term


@dataclass(frozen=True)
class EdgeMark:
    claimants: str  # `sidecar`, `sql` or both
    mark: str
    links: frozenset[str] = frozenset()  # a digest of each column link that we drew
    is_found_daily: bool = False  # what else the edge holds came from the daily lineage run

    @classmethod
    def of(cls, details: Json) -> "EdgeMark | None":
        match = _DESCRIPTION.fullmatch(details.get("description") or "")
        if not match:
            return None
        words = frozenset((match[3] or "").split())
        return cls(match[1], match[2], words - {_FOUND}, _FOUND in words)

    def __str__(self) -> str:
        words = [_FOUND] if self.is_found_daily else []
        words += sorted(self.links)[:_MOST_DIGESTS]
        comment = f" <!-- {' '.join(words)} -->" if words else ""
        return f"From {self.claimants}, by {self.mark}{comment}"


def signature(sources: list[str]) -> str:
    return " ".join([MARK, *map(_digest, sources)])


def link_digests(mapping: Json) -> set[str]:
    return {_digest(f"{source} {mapping.get('toColumn')}") for source in mapping.get("fromColumns") or ()}


def has_typed_function(mapping: Json) -> bool:
    return bool(mapping.get("function")) and not mapping["function"].startswith(f"{MARK} ")


def is_our_mapping(mapping: Json, edge_mark: EdgeMark | None) -> bool:
    sources = mapping.get("fromColumns") or []
    if not sources or has_typed_function(mapping):
        return False
    if not mapping.get("function"):
        return edge_mark is not None and link_digests(mapping) <= edge_mark.links
    digests = set(mapping["function"].split())
    as_released = _digest(" ".join(sorted(sources)))  # earlier releases had one digest for all the sources
    return as_released in digests or set(map(_digest, sources)) <= digests


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"
