"""Digests everything that the decision for a catch-up's table reads, in Git and in the catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from catalog_sync.cache.keys import digest_of
from catalog_sync.catalog.protocol import HasHealth, HasLimits
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.tag_flow import UpstreamTable, upstream_of
from catalog_sync.model.change import Refused
from catalog_sync.model.kinds import DESCRIPTION, TEST
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.project.digests import Digests
from catalog_sync.project.inventory import ModelTable


@dataclass(frozen=True)
class Reading:
    """What a table's decision reads that only its parsed sidecar tells."""

    documents: tuple[str, ...]  # of its own
    upstreams: tuple[str, ...]  # the ids that it lists
    references: tuple[Reference, ...]
    tests: tuple[str, ...]  # their ids
    is_untested: bool  # a run leaves its stored tests alone


class _Unsure(Exception):
    """Something that a table depends on cannot be digested, or did not stay the same during the run."""


class Fingerprints:
    def __init__(
        self, graph: Graph, digests: Digests, destination: Destination, guards: Guards, entries: Sequence[ModelTable]
    ) -> None:
        """`entries` are all of the catch-up's tables for this destination."""
        self._graph, self._digests, self._entries = graph, digests, entries
        self._catalog, self._reads = destination.catalog, destination.reads
        self._reads.start_afresh()
        self._schema, self._texts = self._catalog.documents(()), self._catalog.documents([DESCRIPTION])
        self._siblings: dict[str, str | None] = {}
        self._in_sql: dict[str, set[str]] = {}
        graph.use_catalog(self._catalog)
        copy = destination.project.working_copy
        checkout = copy.commit and copy.commit.branch, copy.is_on_default_branch, copy.tip, copy.project_id
        withdraws = any(directory.withdraws for directory in destination.project.config.directories)
        run = guards.is_status, guards.overwrite_edits, withdraws and copy.has_whole_history
        self._run = digest_of(self._catalog.address, checkout, run)

    def key(self, entry: ModelTable) -> str:
        """Give the place of a table's memo in the cache, or "" if it can have none."""
        sidecar = self._digests.of_sidecar(entry.model)
        return sidecar and digest_of("settled", self._run, sidecar)

    def documents_read(self, entry: ModelTable) -> tuple[str, ...]:
        return tuple(self._reads.names_read(entry.urn))

    def inputs(self, entry: ModelTable, reading: Reading) -> set[str]:
        """List the tables whose columns a table's lineage needs."""
        if entry.urn not in self._in_sql:
            self._in_sql[entry.urn] = self._inputs_in_sql(entry)
        return self._in_sql[entry.urn].union(reading.upstreams)

    def _inputs_in_sql(self, entry: ModelTable) -> set[str]:
        urns: set[str] = set()
        if _has_lineage(entry):
            urns |= self._graph.declared_inputs(entry.model)
            with suppress(NotUnderstood):
                urns.update(self._graph.urn(entry.model, name) for name in self._graph.inputs_of(entry))
        return urns

    def heirs_of(self, urns: Iterable[str]) -> set[str]:
        """List the tables whose inherited or default texts may depend on one of these."""
        readers = defaultdict(list)
        for urn, node in self._sources.items():
            for source in node.inputs:
                readers[source].append(urn)
        reached: set[str] = set()
        waiting = list(urns)
        while waiting:
            new = set(readers.pop(waiting.pop(), ())) - reached
            reached |= new
            waiting += new
        return reached & {entry.urn for entry in self._entries if entry.model.directory.fills}

    def of(self, tables: Sequence[tuple[ModelTable, Reading]]) -> dict[str, str]:
        """Give each table's fingerprint by its id, unless it is unsure."""
        if not tables:
            return {}
        inherits = any(entry.model.directory.inherits for entry, _ in tables)
        self._look_at_all(tables, self._sources if inherits else ())
        upstream = self._upstream_digests() if inherits else {}
        fingerprints = {}
        for entry, reading in tables:
            with suppress(_Unsure):
                inherited = _sure(upstream[entry.urn]) if entry.model.directory.inherits else ""
                fingerprints[entry.urn] = digest_of(inherited, *self._own_parts(entry, reading))
        return fingerprints

    def _own_parts(self, entry: ModelTable, reading: Reading) -> list[object]:
        parts: list[object] = [self._with_sibling(entry.urn, reading.documents)]
        if _has_lineage(entry):
            parts.append(_sure(self._graph.inputs_digest(entry)))
        for urn in sorted(self.inputs(entry, reading)):
            parts += [urn, self._stored(urn, self._schema)]
        if self._has_unlisted_tests(entry, reading):  # the run may have failed to list them, and so to retire them
            raise _Unsure
        for urn in reading.tests:
            parts += [urn, self._stored(urn, self._test_documents)]
        if isinstance(self._catalog, HasLimits):
            parts.append(self._catalog.limits_on(reading.references))
        return [*parts, list(self._catalog.look_up(reading.references).values())]

    def _look_at_all(self, tables: Sequence[tuple[ModelTable, Reading]], sources: Collection[str]) -> None:
        """Ask the catalog for all that the fingerprints need, many tables at a time."""
        inputs: set[str] = set()
        tests: set[str] = set()
        by_documents = defaultdict(list)
        for entry, reading in tables:
            inputs |= self.inputs(entry, reading)
            tests.update(reading.tests)
            by_documents[reading.documents].append(entry.urn)
        self._reads.expect([entry.urn for entry, _ in tables])
        for documents, urns in by_documents.items():
            self._look_at(urns, documents, with_siblings=True)
        self._look_at(sorted(sources), self._texts, with_siblings=True)
        self._look_at(sorted(filter(None, self._siblings.values())), self._texts)
        self._look_at(sorted(inputs), self._schema)
        self._look_at(sorted(tests), self._test_documents)
        self._catalog.look_up(reference for _, reading in tables for reference in reading.references)

    def _look_at(self, urns: list[str], documents: Sequence[str], with_siblings: bool = False) -> None:
        def is_known(urn: str) -> bool:
            return self._reads.digests(urn, documents) is not None and (urn in self._siblings or not with_siblings)

        urns = [urn for urn in urns if not is_known(urn)]
        self._reads.expect(urns)
        for start in range(0, len(urns), self._reads.group):
            group = urns[start : start + self._reads.group]
            with suppress(Refused):  # these tables stay unsure
                self._reads.look_at(group, documents)
                if with_siblings:
                    self._siblings |= self._catalog.primary_siblings(group)

    def _stored(self, urn: str, documents: Sequence[str]) -> bytes:
        digests = self._reads.digests(urn, documents)
        if digests is None or not self._reads.is_steady(urn):
            raise _Unsure
        return digests

    def _with_sibling(self, urn: str, documents: Sequence[str]) -> bytes:
        if urn not in self._siblings:
            raise _Unsure
        sibling = self._siblings[urn]
        return self._stored(urn, documents) + (self._stored(sibling, self._texts) if sibling else b"")

    def _has_unlisted_tests(self, entry: ModelTable, reading: Reading) -> bool:
        if not isinstance(self._catalog, HasHealth) or reading.is_untested:
            return False
        return not self._catalog.tests.ours(entry.urn).issubset(reading.tests)

    @cached_property
    def _test_documents(self) -> Sequence[str]:
        return self._catalog.tests.documents([TEST]) if isinstance(self._catalog, HasHealth) else ()

    @cached_property
    def _sources(self) -> dict[str, UpstreamTable]:
        """The tables that inherit, and all that they are made from, each after its inputs."""
        return upstream_of(self._graph, (entry for entry in self._entries if entry.model.directory.inherits))

    def _upstream_digests(self) -> dict[str, str]:
        """Digest each of the sources together with all that it is made from. An unsure one gets ""."""
        inventory = self._graph.inventory
        broken = [model.path for model in inventory.models if model.yml_path and not inventory.entry(model)]
        own = {urn: self._source_digest(urn, node, broken) for urn, node in self._sources.items()}
        digests: dict[str, str] = {}
        for urn, node in self._sources.items():
            inputs = [source for source in node.inputs if source != urn]
            if node.builder and not all(source in digests for source in inputs):  # here a circle was cut
                parts = [own.get(source, "") for source in upstream_of(self._graph, [node.builder])]
            else:
                parts = [own[urn], *(digests[source] for source in inputs)]
            digests[urn] = digest_of(parts) if all(parts) else ""
        return digests

    def _source_digest(self, urn: str, node: UpstreamTable, broken_sidecars: list[str]) -> str:
        with suppress(_Unsure):
            stored = self._with_sibling(urn, self._texts)
            if not node.builder:
                return digest_of(urn, node.name, stored, self._graph.is_built(urn, node.name), broken_sidecars)
            model = node.builder.model
            sidecar = _sure(self._digests.of_sidecar(model)) if model.is_described else model.path
            sql = _sure(self._graph.analysis_digest(model)) if model.sql_path else ""
            return digest_of(urn, node.name, stored, sidecar, sql)
        return ""


def _has_lineage(entry: ModelTable) -> bool:
    return bool(entry.model.directory.lineage and entry.model.sql_path)


def _sure(digest: str) -> str:
    if not digest:
        raise _Unsure
    return digest
