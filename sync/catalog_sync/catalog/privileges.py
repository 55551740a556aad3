"""Warns of a token that can write, in a job that should only read."""

from collections.abc import Sequence

from catalog_sync.catalog.protocol import Catalog, HasPrivileges
from catalog_sync.model.problem import Problem, SyncError, listing

_MOST_TABLES = 3  # a policy may cover only some tables, and each one costs a request


def warn_if_writable(catalog: Catalog, urns: Sequence[str]) -> Problem | None:
    """Return a warning if the catalog says that the token may change one of these tables. This never fails."""
    if not isinstance(catalog, HasPrivileges):
        return None
    for urn in urns[:_MOST_TABLES]:
        try:
            privileges = catalog.write_privileges(urn)
        except SyncError:
            return None
        if privileges:
            message = "This job's token can write to the catalog, and anybody who can push a branch can use it. "
            message += f"It has {listing(privileges)}."
            fix = "Give pull requests a token that only reads, unless they publish."
            return Problem("token-can-write", message, fix, level="warning")
    return None
