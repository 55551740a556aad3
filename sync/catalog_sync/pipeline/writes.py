"""Decides where a run's writes go. This is all that makes `plan` differ from `run`."""

from functools import partial

from catalog_sync.catalog.journal import Journaled
from catalog_sync.catalog.overlay import Overlay
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.reads import Reads
from catalog_sync.model.change import Json, Store
from catalog_sync.model.ids import readable
from catalog_sync.model.problem import Problem
from catalog_sync.model.results.report import Report
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.workspace.folder import Workspace


class Writes:
    def __init__(self, report: Report, workspace: Workspace, secrets: Secrets, tables_at_once: int | None) -> None:
        self._report, self._workspace, self._secrets = report, workspace, secrets
        self._tables_at_once = tables_at_once  # that a plan reads, if not as many as a run
        self._catalogs: dict[Catalog, Catalog] = {}
        # A write that rests on a reused read takes one more request, so reuse pays only where writes are rare.
        self.expects_few_writes = report.mode == "plan"
        self._reads: dict[Catalog, Reads] = {}
        self._stores: dict[Store, Store] = {}

    def catalog(self, real: Catalog) -> Catalog:
        if real not in self._catalogs:
            self._catalogs[real] = real.through(partial(self._catalog_store, real))
        return self._catalogs[real]

    def _catalog_store(self, catalog: Catalog, real: Store) -> Store:
        reads = self._reads[catalog] = Reads(real, self._may_reuse_reads)
        return self.store(catalog.address, reads, reads.planned)

    def _may_reuse_reads(self) -> bool:
        # Two recipes' sinks may lead to one server, and neither would know of the other's writes.
        return self.expects_few_writes and len(self._reads) == 1

    def reads(self, real: Catalog) -> Reads:
        """Give what the run has read of a catalog."""
        self.catalog(real)
        return self._reads[real]

    def store(self, address: str, real: Store, planned: set[str] | None = None) -> Store:
        """Put an overlay in front of a store for a plan, or else the journal."""
        if real not in self._stores:
            report = self._report
            if report.mode == "plan":
                self._stores[real] = Overlay(real, self._tables_at_once, planned)
            else:
                journal = self._workspace.folder("runs") / f"{report.run_id}.jsonl"
                run = {"catalog": address, "commit": report.commit, "pull_request": report.pull_request}
                self._stores[real] = Journaled(real, journal, run, self._secrets)
        return self._stores[real]

    def events(self) -> tuple[list[Json], list[Problem]]:
        """List a plan's writes in the form that the catalog's own loader reads, apart from those that hold a secret."""
        written = []
        for store in self._stores.values():
            if isinstance(store, Overlay):
                written += [(urn, name, document) for urn, name, document in store.written() if name != COMMENTS]
        self._secrets.spare(urn for urn, _, _ in written)
        # A loader would store the mask as text. The entity's other documents are left out too, as they go together.
        left_out = {urn for urn, _, document in written if self._secrets.is_in(document)}
        written = [(urn, name, document) for urn, name, document in written if urn not in left_out]
        events = next(iter(self._catalogs)).events(written) if written else []
        return events, [_not_saved(urn) for urn in sorted(left_out)]


def _not_saved(urn: str) -> Problem:
    message = f"The events for {readable(urn)} were not saved, since they hold a secret of this run."
    fix = "Take the secret out of the catalog or the sidecar, or publish this with `catalog-sync run`."
    return Problem("events-not-saved", message, fix, level="warning")
