"""What `doctor` tries on DataHub. It changes nothing."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from catalog_sync.datahub.gms import Gms
from catalog_sync.datahub.server import Index
from catalog_sync.model.change import Conflict, Store, Write
from catalog_sync.model.problem import Exit
from catalog_sync.model.results.commands import Finding, tried
from catalog_sync.model.state import TableState

_IMPOSSIBLE_VERSION = "999999999"


def examine(index: Index, address: str) -> Iterator[Finding]:
    if not isinstance(index, Gms):
        yield Finding("DataHub", "ok", "The embedded catalog opens.")
        return
    yield Finding("DataHub", "ok", f"{address} is DataHub {index.version()}.")
    if os.getenv("DATAHUB_CI_KEY", "").strip():
        yield Finding("Firewall", "ok", "Requests carry x-datahub-ci-key, and get through.")
    else:
        yield Finding("Firewall", "skipped", "DATAHUB_CI_KEY is not set. From here, requests get through without.")
    yield Finding("Token", "ok", f"DataHub knows us as {index.user()}.")


def examine_tables(index: Index, tables: Sequence[TableState]) -> Iterator[Finding]:
    if tables and isinstance(index, Gms):
        yield from tried("GraphQL", _graph_queries(index, tables[0].urn))


def examine_writes(store: Store, tables: Sequence[TableState]) -> Iterator[Finding]:
    sample = next((table for table in tables if "status" in table.stored), None)
    yield from tried("Writes", _conditional_write(store, sample))


def _graph_queries(index: Index, urn: str) -> Iterator[Finding]:
    for query in (index.downstream, index.assertions, index.operations):
        query(urn)
    yield Finding("GraphQL", "ok", "The queries of `check` and `impact` are answered.")
    if index.hides_operations(urn):
        message = "The token lacks View Dataset Operations, so `check` may not know when a table's data changed."
        yield Finding("Operations", "warning", message, "Give its user the Reader role.")


def _conditional_write(store: Store, table: TableState | None) -> Iterator[Finding]:
    """Write a value over itself, so that a server that ignores the condition still changes nothing."""
    store.require_versions()
    if table is None:
        yield Finding("Writes", "skipped", "No sample table is in the catalog to try a conditional write on.")
        return
    status = table.stored["status"]
    try:
        store.write([Write(table.urn, "status", replace(status, version=_IMPOSSIBLE_VERSION), status.value)])
    except Conflict:
        yield Finding("Writes", "ok", "The token may edit tables, and a write at a wrong version is refused.")
    else:
        message = "DataHub accepted a write at a wrong version, so a run could erase an edit made at the same moment."
        yield Finding("Writes", "failed", message, "Upgrade DataHub to 0.14 or later.", Exit.SERVICE)
