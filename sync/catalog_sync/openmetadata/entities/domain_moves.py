"""Finds the moves that were made on a domain's Assets tab.

Such a move makes no version, and shows in the version before it as if that one's writer had made it.
"""

import json
from collections.abc import Iterable, Iterator

from catalog_sync.model.change import Json
from catalog_sync.openmetadata.entities.documents import references

UNKNOWN_USER = ""
_FIELDS = ("domain", "domains")
_CHANGES = ("fieldsAdded", "fieldsUpdated", "fieldsDeleted")


def with_domain_moves(versions: Iterable[Json]) -> Iterator[Json]:
    """Split each version that hides a move into the write as it was made, and the move. The oldest comes first."""
    earlier: list[Json] | None = None
    for version in versions:
        shown = references(version, "domains")
        written = [] if earlier is None else _as_written(version, earlier)  # we create nothing with a domain
        if _ids(written) == _ids(shown):
            yield version
        else:
            yield {**version, "domain": None, "domains": written}
            yield {**version, "updatedBy": UNKNOWN_USER}
        earlier = shown


def _as_written(version: Json, earlier: list[Json]) -> list[Json]:
    """Apply a version's own account of its change to the domains that were there before."""
    account = version.get("changeDescription")
    if not account:
        return references(version, "domains")
    removed: list[Json] = []
    added: list[Json] = []
    for key in _CHANGES:
        for change in account.get(key) or ():
            if change.get("name") in _FIELDS:
                removed += _domains_in(change.get("oldValue"))
                added += _domains_in(change.get("newValue"))
    return [domain for domain in earlier if domain["id"] not in _ids(removed + added)] + added


def _domains_in(value: str | Json | list[Json] | None) -> list[Json]:
    domains = json.loads(value) if value and isinstance(value, str) else value
    return references({"domains": [domains] if isinstance(domains, dict) else domains}, "domains")


def _ids(domains: list[Json]) -> set[str]:
    return {domain["id"] for domain in domains}
