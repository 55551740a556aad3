"""DataHub as a `Catalog`."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from urllib.parse import quote

from catalog_sync.cache.store import Cache
from catalog_sync.catalog.converge import EntityResult, converge, read_in_batches
from catalog_sync.catalog.draft import content_of
from catalog_sync.catalog.protocol import Node, Presence
from catalog_sync.datahub import vocabulary
from catalog_sync.datahub.assertions import Assertions
from catalog_sync.datahub.entities import containers
from catalog_sync.datahub.entities.marks import WithoutRefusedMarks
from catalog_sync.datahub.entities.tables import aspects_of, read_state, table_writes
from catalog_sync.datahub.entities.versions import Versions
from catalog_sync.datahub.ingestion.merge import plan_mirror
from catalog_sync.datahub.ingestion.namesakes import Namesakes
from catalog_sync.datahub.resolver import Resolver
from catalog_sync.datahub.server import Index, Record, proposal
from catalog_sync.deciding.decision import Decision
from catalog_sync.model.change import Documents, Json, Stamp, Store, Write
from catalog_sync.model.ids import entity_type, id_parts, is_dataset_id, make_id, short
from catalog_sync.model.kinds import DEPRECATED, Kind
from catalog_sync.model.problem import ServiceError
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Finding
from catalog_sync.model.state import TableState
from catalog_sync.model.vocabulary import Declared
from catalog_sync.model.warehouse import Found, Warehouse

_LINEAGE_ASPECTS = {
    "dataset": "upstreamLineage",
    "chart": "chartInfo",
    "dashboard": "dashboardInfo",
    "dataJob": "dataJobInfo",
}
_BROAD_WRITES = ("EDIT_ENTITY", "CREATE_ENTITY", "DELETE_ENTITY", "MANAGE_POLICIES")


class DataHub:
    def __init__(
        self, store: Store, index: Index, address: str, actor: str, cache: Cache, record: Record | None = None
    ) -> None:
        """Every write goes to `store`, or for the results of tests, to `record`."""
        self._store = store
        self._index = index
        self.address = address
        self._actor = actor
        self._cache = cache
        self.store = containers.ContainersAsTables(WithoutRefusedMarks(store))
        self.tests = Assertions(self.store, index, record)
        self._namesakes = Namesakes(index)
        self._resolver = Resolver(self.store, index)
        self.look_up = self._resolver.look_up
        self.spelling = self._resolver.spelling
        versions = Versions(index, actor)
        self.last_edits = versions.last_edits
        self.entered_by = versions.entered_by
        self.histories = versions.histories
        self.stamps = versions.stamps
        self.traces = versions.traces

    def through(self, wrap: Callable[[Store], Store]) -> "DataHub":
        return DataHub(wrap(self._store), self._index, self.address, self._actor, self._cache)

    def documents(self, kinds: Collection[Kind]) -> Sequence[str]:
        return aspects_of(kinds)

    def state(self, urn: str, stored: Documents) -> TableState:
        read = containers.read_state if is_dataset_id(urn) else read_state
        return read(urn, stored, self._actor)

    def writes(self, decision: Decision, stamp: Stamp) -> Sequence[Write]:
        if is_dataset_id(decision.state.urn):
            return containers.container_writes(decision, stamp)
        return table_writes(decision, stamp)

    def primary_siblings(self, urns: Sequence[str]) -> dict[str, str | None]:
        stored = self.store.read(urns, ["siblings"])
        return {urn: self.state(urn, stored[urn]).primary_sibling if stored[urn] else None for urn in urns}

    def tables(self, platform: str) -> list[str]:
        return self._index.search("dataset", where=("platform", [make_id("dataPlatform", platform)]))

    def create(self, declared: Sequence[Declared]) -> Iterator[EntityResult]:
        by_kind: dict[str, list[Declared]] = {}
        for declaration in declared:
            by_kind.setdefault(declaration.reference.kind, []).append(declaration)
        for kind, declarations in by_kind.items():
            for result in vocabulary.create(self.store, kind, declarations):
                self._resolver.learn(kind, result)
                yield result

    def ingest(
        self, warehouse: Warehouse, tables: Mapping[str, Found], before: Mapping[str, Presence], progress: Progress
    ) -> Iterator[EntityResult]:
        from catalog_sync.datahub.ingestion.run import Ingestion  # most runs ingest nothing

        return Ingestion(self.store, self._namesakes, before, progress, self._cache).run(warehouse, tables)

    def mirror(self, comments: Mapping[str, Mapping[str, str]]) -> Iterator[EntityResult]:
        planners = {urn: partial(plan_mirror, urn, texts) for urn, texts in comments.items()}
        return converge(self.store, ["datasetProperties", "schemaMetadata"], planners)

    def events(self, written: Iterable[tuple[str, str, Json]]) -> list[Json]:
        return [proposal(urn, name, {"json": new}) for urn, name, new in written]

    def examine(self) -> Iterator[Finding]:
        from catalog_sync.datahub.examination import examine

        return examine(self._index, self.address)

    def examine_tables(self, tables: Sequence[TableState]) -> Iterator[Finding]:
        from catalog_sync.datahub.examination import examine_tables

        return examine_tables(self._index, tables)

    def examine_writes(self, tables: Sequence[TableState]) -> Iterator[Finding]:
        from catalog_sync.datahub.examination import examine_writes

        return examine_writes(self.store, tables)

    def write_privileges(self, urn: str) -> list[str]:
        granted = sorted(self._index.privileges(urn))
        broad = [privilege for privilege in granted if privilege in _BROAD_WRITES]
        # A narrow privilege allows no write of ours, but GraphQL takes it.
        return broad or [privilege for privilege in granted if privilege.startswith("EDIT_")]

    def downstream(self, urn: str, likely_next: Iterable[str]) -> dict[str, list[Node]]:
        related = self._index.downstream(urn, likely_next)
        urns = dict.fromkeys(chain(*related.values()))
        nodes, failures = {}, {}
        for kind, aspect in _LINEAGE_ASPECTS.items():
            of_kind = [other for other in urns if entity_type(other) == kind]
            for result in read_in_batches(self.store, [aspect, "status", "ownership"], of_kind):
                if result.failure:
                    failures[result.urn] = result.failure
                    continue
                info = content_of(result.stored, aspect)
                name = id_parts(result.urn)[1] if kind == "dataset" else info.get("title") or info.get("name")
                node = Node(kind, name or short(result.urn), self.state(result.urn, result.stored))
                if not node.state.is_deleted:
                    nodes[result.urn] = node
        for child in related[urn]:
            if child in failures:
                raise ServiceError.of([failures[child]])
        answers = {}
        for parent, children in related.items():
            if failures.keys().isdisjoint(children):
                found = (nodes[child] for child in children if child in nodes)
                answers[parent] = sorted(found, key=lambda node: list(_LINEAGE_ASPECTS).index(node.kind))
        return answers

    def privilege_for_changes(self, urn: str) -> str:
        return "View Dataset Operations" if self._index.hides_operations(urn) else ""

    def is_deprecated(self, state: TableState) -> bool:
        return state.text(DEPRECATED.key) == "true"

    def last_change(self, state: TableState) -> int:
        written = 0
        for operation in self._index.operations(state.urn):
            if operation.get("operationType") == "ALTER":
                continue
            if operation.get("operationType") != "DROP":
                written = operation.get("lastUpdatedTimestamp", 0)
            break
        modified = content_of(state.stored, "datasetProperties").get("lastModified", {}).get("time", 0)
        return int(max(written, modified))


def page_of(server: str, urn: str) -> str:
    """Give the address of a table's page. GMS's address tells where that is only when it goes through the UI."""
    match = re.fullmatch(r"(https?://[^@$\s]+?)(/api)?/gms/?", server.strip())
    site = os.getenv("DATAHUB_FRONTEND_URL", "").strip() or (match[1] if match else "")
    return f"{site.rstrip('/')}/{entity_type(urn)}/{quote(urn, safe='')}" if site else ""
