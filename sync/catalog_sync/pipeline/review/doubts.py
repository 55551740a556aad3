"""Applies `stale-sidecar` to the texts that only the catalog has. `validate` has applied it to the sidecars."""

from collections.abc import Iterator
from dataclasses import replace

from catalog_sync.catalog.tables import require_tables
from catalog_sync.lineage.doubts.change import Doubts
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.pipeline.destination import Destinations


def doubts_in_catalog(doubts: Doubts, destinations: Destinations, had_outage: bool = False) -> Iterator[Problem]:
    """An outage has been waited for already."""
    message = "The descriptions that only the catalog has were not checked against the new SQL."
    try:
        for destination, group in destinations.group(doubts.tables.values()).items():
            if had_outage:
                yield Problem("doubts-unchecked", message, level="notice")
                return
            for state in require_tables(destination.catalog, [entry.urn for entry in group], [DESCRIPTION]):
                if state.is_live:
                    yield from doubts.in_catalog(state)
    except SyncError as error:
        yield replace(error.problem, rule="doubts-unchecked", message=f"{message} {error}", level="notice")
