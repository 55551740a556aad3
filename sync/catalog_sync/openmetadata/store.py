"""An OpenMetadata server as a store. It takes one entity per request, so each is read and written on its own."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from catalog_sync.model.change import Conflict, Json, Store, Stored, Write
from catalog_sync.model.state import Entries, Slot
from catalog_sync.openmetadata.api import Absent, Api, by_name
from catalog_sync.openmetadata.directory import ServerDirectory
from catalog_sync.openmetadata.entities import documents
from catalog_sync.openmetadata.entities.documents import (
    CONTEXT,
    DEFINITION,
    HISTORY,
    LINEAGE,
    METADATA,
    SCHEMA,
    TEST_CASE,
    holders,
    labels,
)
from catalog_sync.openmetadata.entities.edges import details_of
from catalog_sync.openmetadata.entities.history import Versions, state_of
from catalog_sync.openmetadata.entities.mappings import RENAMES, holds_record, label_entries, read_values
from catalog_sync.openmetadata.entities.text import Spellings, encoded
from catalog_sync.openmetadata.listings import Listings
from catalog_sync.openmetadata.names import TABLES, Naming, Place, join, split, stored_name
from catalog_sync.openmetadata.patches import (
    HAS_DOMAIN_LISTS,
    KEEPS_CONDITIONAL_WRITES,
    changed_keys,
    column_operations,
    metadata_operations,
    patch_or_conflict,
    relabelled,
    with_labels,
)
from catalog_sync.openmetadata.quality.cases import Cases
from catalog_sync.openmetadata.quality.documents import table_and_name
from catalog_sync.openmetadata.vocabulary import declared_as, property_type

_KEEPS_MARKS = (1, 10)  # the first release with a `reason` on tags
_ABOUT_RENAMES = "The renames that catalog-sync has carried out."
_ABOUT_RECORD = "What catalog-sync last published here, as digests. It tells people's edits from Git's values."


class Server(Store):
    def __init__(self, api: Api, naming: Naming) -> None:
        self.api = api
        self.naming = naming
        self.directory = ServerDirectory(api)
        self._history = lru_cache(2 * self.group)(self._read_history)
        self._spellings = Spellings()
        self._listings = Listings(api)
        self.cases = Cases(api, self._listings.count_wanted)

    @property
    def keeps_marks(self) -> bool:
        return self.api.version >= _KEEPS_MARKS

    @property
    def folds_our_writes(self) -> bool:
        """Tell whether our patches go without a version, so that the server stores several of them as one change."""
        return self.api.version < KEEPS_CONDITIONAL_WRITES

    def require_versions(self) -> None:
        """Require nothing, since every release checks a patch against `updatedAt`."""

    def expect(self, urns: Iterable[str]) -> None:
        places = filter(None, map(self.naming.place, urns))
        self._listings.expect(place.full_name for place in places if place.kind == "table")

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        _ = self.api.service_type  # without the service, every table would seem to be new
        with self.api.expecting_its_answers():
            if DEFINITION in documents:
                return {urn: self._definition(*declared_as(urn)) for urn in urns}
            if TEST_CASE in documents:
                return {urn: self._test_case(*table_and_name(urn)) for urn in urns}
            self.expect(urns)
            return {urn: self._read_entity(self.naming.place(urn), documents) for urn in urns}

    def _read_entity(self, place: Place | None, names: Sequence[str]) -> dict[str, Stored]:
        if place is None:
            return {}
        if place.kind == "table" and (listed := self._listings.find(place.full_name, self._fields(place, True))):
            stored = self._documents(place, listed, names)
            if HISTORY not in names or stored[HISTORY].value["versions"].last_state == state_of(listed):
                return stored
            self._listings.forget(place.full_name)
        return self._documents(place, self.entity(place, with_metadata=METADATA in names), names)

    def _test_case(self, table: str, name: str) -> dict[str, Stored]:
        case = self.cases.ours(table).get(name)
        return {TEST_CASE: Stored(case, None)} if case else {}

    def _definition(self, sort: str, name: str) -> dict[str, Stored]:
        record = self.directory.listed(sort).get(name)
        return {DEFINITION: Stored(record, None)} if record else {}

    def _fields(self, place: Place, with_metadata: bool) -> str:
        fields = ["columns"] if place.kind == "table" else []
        if with_metadata:
            fields += ["tags", "owners", "domains" if self.api.version >= HAS_DOMAIN_LISTS else "domain"]
            if place.kind in ("table", "databaseSchema"):
                fields += ["extension", "dataProducts"]
        return ",".join(fields)

    def entity(self, place: Place, with_metadata: bool = False) -> Json:
        """Read an entity afresh. It is empty if there is none."""
        path = by_name(place.collection, place.full_name)
        return self.api.find(path, fields=self._fields(place, with_metadata), include="all") or {}

    def _documents(self, place: Place, entity: Json, names: Iterable[str]) -> dict[str, Stored]:
        if not entity:
            return {}
        readers = {
            SCHEMA: partial(documents.schema_of, entity),
            METADATA: partial(documents.metadata_of, entity),
            CONTEXT: partial(_context, entity, self.api.version),
            HISTORY: partial(self._versions, place, entity),
            LINEAGE: partial(self._edges, place, entity),
        }
        version = str(round(entity["version"] * 10))  # so that each change counts one
        return {name: Stored(readers[name](), None if name == LINEAGE else version) for name in names}

    def _versions(self, place: Place, entity: Json) -> Json:
        if entity["version"] == 0.1:  # it was never changed, so it is its own history
            return {"versions": self._history_from([entity])}
        return {"versions": self._history(f"{place.collection}/{entity['id']}", state_of(entity))}

    def _read_history(self, path: str, state: str) -> Versions:
        """Read an entity's versions. `state` is only there to be part of the cache's key."""
        answer = self.api.get(f"{path}/versions")["versions"]
        versions = [json.loads(version) if isinstance(version, str) else version for version in answer]
        return self._history_from(sorted(versions, key=lambda version: version["version"]))

    def _history_from(self, versions: list[Json]) -> Versions:
        for version in versions:
            self._spellings.note(version.get("description"))
        read = partial(read_values, naming=self.naming, keeps_marks=self.keeps_marks)
        return Versions(versions, read, self.directory.role_of, self.folds_our_writes)

    def neighbours(self, place: Place, is_upstream: bool) -> list[tuple[Json, Json]]:
        """List what is one step away and not deleted, each with the details of its edge."""
        depths = {"upstreamDepth": int(is_upstream), "downstreamDepth": int(not is_upstream)}
        graph = self.api.find(by_name(f"lineage/{place.kind}", place.full_name), **depths) or {}
        nodes = {node["id"]: node for node in graph.get("nodes") or () if not node.get("deleted")}
        side, end = ("upstreamEdges", "fromEntity") if is_upstream else ("downstreamEdges", "toEntity")
        return [
            (nodes[edge[end]], edge.get("lineageDetails") or {}) for edge in graph.get(side) or () if edge[end] in nodes
        ]

    def _edges(self, place: Place, entity: Json) -> Json:
        if place.kind != "table" or entity.get("deleted"):
            return {}
        return {
            node["fullyQualifiedName"]: details_of(details, self.directory.role_of)
            for node, details in self.neighbours(place, is_upstream=True)
            if node["type"] == "table"
        }

    def write(self, writes: Sequence[Write]) -> None:
        """Write each entity separately. If this raises, those that were already written are not sent again."""
        by_urn: defaultdict[str, dict[str, Write]] = defaultdict(dict)
        for write in writes:
            by_urn[write.urn][write.document] = write
        for urn in by_urn:  # the read that verifies a write must be fresh
            self._listings.forget(self.naming.full_name(urn))
        conflict = None
        for urn, by_document in by_urn.items():
            try:
                with self.api.expecting_its_answers():
                    if place := self.naming.place(urn):
                        self._write(place, by_document)
                    elif TEST_CASE in by_document:
                        self.cases.write(by_document[TEST_CASE])
                    else:
                        self.directory.create(*declared_as(urn), by_document[DEFINITION].new)
            except Conflict as error:
                conflict = error
        if conflict:
            raise conflict

    def _write(self, place: Place, writes: dict[str, Write]) -> None:
        # A patch goes by position, and lineage has no condition, so both start from a read made just now.
        entity = self.entity(place, with_metadata=METADATA in writes)
        now = self._documents(place, entity, writes)
        due = {name: write.new for name, write in writes.items() if name not in now or now[name].value != write.new}
        if any(now.get(name) != writes[name].old for name in due):
            raise Conflict
        if SCHEMA in due and not entity:
            self._create(place, due[SCHEMA])
        elif SCHEMA in due and entity.get("deleted"):
            self.api.call("PUT", f"{place.collection}/restore", {"id": entity["id"]})
        elif SCHEMA in due:
            patch_or_conflict(self.api, place.collection, entity, list(column_operations(entity, due[SCHEMA])))
        elif not entity:
            raise Conflict
        if LINEAGE in due:
            self._write_edges(entity, now[LINEAGE].value, due[LINEAGE])
        if METADATA in due:
            self._write_metadata(place, entity, now[METADATA].value, due[METADATA])

    def _write_metadata(self, place: Place, entity: Json, old: Json, new: Json) -> None:
        self._define_own_properties(place, new.get("", {}).get("extension", {}))
        # The server keeps the state that a label was added with, so one that changes goes, and is then added again.
        changed = relabelled(old, new)
        self._patch_metadata(place, entity, with_labels(new, changed, are_present=False) if changed else new)
        if changed and (patched := self.entity(place, with_metadata=True)):
            self._patch_metadata(place, patched, with_labels(documents.metadata_of(patched), changed, are_present=True))

    def _patch_metadata(self, place: Place, entity: Json, metadata: Json) -> None:
        refer, version = self.directory.reference, self.api.version
        operations = metadata_operations(entity, metadata, refer, self._spellings.encoded, version)
        patch_or_conflict(self.api, place.collection, entity, list(operations))

    def _define_own_properties(self, place: Place, names: Iterable[str]) -> None:
        for name in names:
            if name == RENAMES or holds_record(name):
                description = _ABOUT_RENAMES if name == RENAMES else _ABOUT_RECORD
                self.directory.define_property(
                    place.kind, name, {"description": description, **property_type("string")}
                )

    def _create(self, place: Place, schema: Json) -> None:
        above = split(place.full_name)[:-1]
        if place.kind == "table":
            body = {key: schema[key] for key in ("name", "tableType", "columns")} | {"databaseSchema": join(*above)}
            if "description" in schema:
                body["description"] = encoded(schema["description"])
        else:
            body = {"name": schema["name"], "database": join(*above)}
            if not self.api.find(by_name("databases", join(*above))):
                with suppress(Conflict):
                    self.api.call("POST", "databases", {"name": stored_name(above[1]), "service": join(above[0])})
        # POST only creates, where PUT would replace the columns of a table that the connector has just made.
        self.api.call("POST", place.collection, body)

    def _write_edges(self, table: Json, old: Json, new: Json) -> None:
        for name in changed_keys(old, new):
            source = self.api.get(by_name(TABLES, name))["id"]
            if name in new:
                ends = {"fromEntity": {"id": source, "type": "table"}, "toEntity": {"id": table["id"], "type": "table"}}
                self.api.call("PUT", "lineage", {"edge": {**ends, "lineageDetails": new[name]}})
            else:
                with suppress(Absent):
                    self.api.call("DELETE", f"lineage/table/{source}/table/{table['id']}")


def _context(entity: Json, release: object) -> Json:
    """The release is there for the cache, since an upgrade may change what we write."""
    derived: dict[Slot, Entries] = {}
    for column, _, holder in holders(entity):
        derived.update(label_entries(column, labels(holder, derived=True)))
    products = [product.get("name", "") for product in entity.get("dataProducts") or ()]
    return {"release": release, "derived": derived, "products": products, "status": entity.get("entityStatus", "")}
