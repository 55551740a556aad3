"""OpenMetadata as a `Catalog`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from catalog_sync.catalog.converge import EntityResult, converge
from catalog_sync.catalog.draft import content_of
from catalog_sync.catalog.protocol import Node, Presence
from catalog_sync.catalog.tables import read_tables, require_tables
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Question
from catalog_sync.model.change import Documents, Json, Stamp, Store, Write
from catalog_sync.model.ids import id_parts
from catalog_sync.model.kinds import OWNERS, UPSTREAM, Kind
from catalog_sync.model.problem import Edit
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Finding
from catalog_sync.model.state import Slot, TableState, Traces, ValueHistory
from catalog_sync.model.vocabulary import Declared
from catalog_sync.model.warehouse import Found, Warehouse
from catalog_sync.openmetadata import examination, limits
from catalog_sync.openmetadata.entities.documents import CONTEXT, DEFINITION, HISTORY
from catalog_sync.openmetadata.entities.tables import documents_of, history_of, read_state, stamps_of, table_writes
from catalog_sync.openmetadata.ingestion import run as ingestion
from catalog_sync.openmetadata.names import TABLES, asset_id, join, name_in
from catalog_sync.openmetadata.quality.data_tests import DataTests
from catalog_sync.openmetadata.quality.documents import is_case_id
from catalog_sync.openmetadata.resolver import Resolver
from catalog_sync.openmetadata.store import Server
from catalog_sync.openmetadata.vocabulary import declared_as, plan_definition, typed_value


class OpenMetadata:
    def __init__(self, store: Store, server: Server, address: str) -> None:
        self.store = store  # every write goes here, and never straight to `server`
        self.address = address
        self._server = server
        self._naming = server.naming
        self._resolver = Resolver(server.directory)
        self.tests = DataTests(store, server.cases, server.naming)
        self.look_up = self._resolver.look_up
        self.spelling = self._resolver.spelling
        server_limits = limits.Limits(self._resolver, server.directory)
        self.refusals = server_limits.refusals
        self.limits_on = server_limits.limits_on
        self.fit = server_limits.fit
        self.fit_undo = server_limits.fit_undo
        self.unsupported = limits.unsupported
        self.storable = limits.storable

    def through(self, wrap: Callable[[Store], Store]) -> "OpenMetadata":
        return OpenMetadata(wrap(self.store), self._server, self.address)

    def documents(self, kinds: Collection[Kind]) -> Sequence[str]:
        return documents_of(kinds)

    def documents_without_versions(self, kinds: Collection[Kind]) -> Sequence[str]:
        return [name for name in documents_of(kinds) if name != HISTORY]

    def state(self, urn: str, stored: Documents) -> TableState:
        return read_state(urn, stored, self._naming, bool(stored) and self._server.keeps_marks)

    def writes(self, decision: Decision, stamp: Stamp) -> Sequence[Write]:
        keeps_marks = bool(decision.edits) and self._server.keeps_marks
        return table_writes(decision, stamp, self._naming, keeps_marks, self._typed)

    def _typed(self, name: str, text: str) -> Any:
        return typed_value(self._resolver.records("property")[name], text)

    def stamps(self, state: TableState) -> set[Stamp]:
        return stamps_of(state.stored)

    def last_edits(self, state: TableState, questions: Collection[Question]) -> dict[Question, Edit | None]:
        return {question: history_of(state.stored).last_edit(question) for question in questions}

    def traces(self, state: TableState, slots: Collection[Slot]) -> Traces:
        return history_of(state.stored).last_record() or Traces(stamps=frozenset(self.stamps(state)))

    def entered_by(self, state: TableState, question: Question, text: str | None) -> Edit | None:
        return history_of(state.stored).entered_by(question, text)

    def histories(self, state: TableState, slots: Collection[Slot]) -> dict[Slot, ValueHistory]:
        return {slot: history_of(state.stored).of_value(slot) for slot in slots}

    def primary_siblings(self, urns: Sequence[str]) -> dict[str, str | None]:
        return dict.fromkeys(urns)

    def tables(self, platform: str) -> list[str]:
        api = self._server.api
        _ = api.service_type  # without the service, the catalog would seem to be empty
        with api.expecting_its_answers():
            urns = []
            for database in api.every("databases", service=join(api.service)):
                for table in api.every(TABLES, database=database["fullyQualifiedName"]):
                    urns.append(self._naming.table_id(table["fullyQualifiedName"]))
            return urns

    def create(self, declared: Sequence[Declared]) -> Iterator[EntityResult]:
        planners = {declaration.reference.urn: partial(plan_definition, declaration) for declaration in declared}
        for result in converge(self.store, [DEFINITION], planners):
            if DEFINITION in result.stored:
                self._resolver.learn(*declared_as(result.urn), result.stored[DEFINITION].value)
            yield result

    def ingest(
        self, warehouse: Warehouse, tables: Mapping[str, Found], before: Mapping[str, Presence], progress: Progress
    ) -> Iterator[EntityResult]:
        return ingestion.ingest(self.store, tables, progress, self._server.folds_our_writes)

    def mirror(self, comments: Mapping[str, Mapping[str, str]]) -> Iterator[EntityResult]:
        """Do nothing, since OpenMetadata keeps no copy of the warehouse's descriptions beside its own."""
        return iter(())

    def events(self, written: Iterable[tuple[str, str, Json]]) -> list[Json]:
        """List the writes for people to read. OpenMetadata has no loader for files."""
        return [{"entity": self._name_of(urn), "document": name, "value": new} for urn, name, new in written]

    def _name_of(self, urn: str) -> str:
        if is_case_id(urn):
            return name_in(urn)
        return self._naming.full_name(urn) or declared_as(urn)[1]

    def is_deprecated(self, state: TableState) -> bool:
        return content_of(state.stored, CONTEXT).get("status") == "Deprecated"

    def last_change(self, state: TableState) -> int:
        """Return 0, since the times that OpenMetadata keeps are those of its metadata."""
        return 0

    def write_privileges(self, urn: str) -> list[str]:
        return examination.write_privileges(self._server, self._naming.full_name(urn))

    def examine(self) -> Iterator[Finding]:
        return examination.examine(self._server, self.address)

    def examine_tables(self, tables: Sequence[TableState]) -> Iterator[Finding]:
        return examination.examine_tables(self._server, tables)

    def examine_writes(self, tables: Sequence[TableState]) -> Iterator[Finding]:
        return examination.examine_writes(self._server, tables)

    def downstream(self, urn: str, likely_next: Iterable[str]) -> dict[str, list[Node]]:
        """Answer only for `urn`, since the server gives lineage one entity at a time."""
        table_urns = []
        assets = {}
        with self._server.api.expecting_its_answers():
            place = self._naming.place(urn)
            neighbours = self._server.neighbours(place, is_upstream=False) if place else []
            for neighbour, _ in neighbours:
                full_name = neighbour["fullyQualifiedName"]
                if neighbour["type"] == "table":
                    table_urns.append(self._naming.table_id(full_name))
                else:
                    assets[asset_id(neighbour["type"], full_name)] = neighbour
        tables = require_tables(self, table_urns, [OWNERS, UPSTREAM])
        nodes = [Node("dataset", id_parts(state.urn)[1], state) for state in tables]
        for state, _ in read_tables(self, assets, [OWNERS]):  # one whose owners cannot be read is still downstream
            asset = assets[state.urn]
            nodes.append(Node(asset["type"], asset.get("displayName") or asset["name"], state))
        return {urn: nodes}
