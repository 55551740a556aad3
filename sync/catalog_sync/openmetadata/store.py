"""An OpenMetadata server as a store. It takes one entity per request, so each is read and written on its own."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial

from catalog_sync.model.change import Conflict, Json, Refused, Store, Stored, Write
from catalog_sync.openmetadata.api import Absent, Api, by_name
from catalog_sync.openmetadata.directory import Directory
from catalog_sync.openmetadata.entities import documents
from catalog_sync.openmetadata.entities.documents import CONTEXT, DEFINITION, LINEAGE, METADATA, SCHEMA, holders, labels
from catalog_sync.openmetadata.entities.edges import details_of
from catalog_sync.openmetadata.entities.history import History
from catalog_sync.openmetadata.entities.mappings import RENAMES, holds_record, label_entries, read_values
from catalog_sync.openmetadata.entities.text import Spellings, encoded
from catalog_sync.openmetadata.names import TABLES, Naming, Place, join, split, stored_name
from catalog_sync.openmetadata.patches import (
    HAS_DOMAIN_LISTS,
    KEEPS_CONDITIONAL_WRITES,
    new_columns,
    new_metadata,
    send_patch,
)
from catalog_sync.openmetadata.vocabulary import declared_as, property_type

_KEEPS_MARKS = (1, 10)  # the first release with a `reason` on tags
_LISTED_PER_REQUEST = 10  # listing this many tables is taken to cost as much as reading one
_ABOUT_RENAMES = "The renames that catalog-sync has carried out."
_ABOUT_RECORD = "What catalog-sync last published here, as digests. It tells people's edits from Git's values."


class Server(Store):
    def __init__(self, api: Api, naming: Naming) -> None:
        self.api, self.naming, self.directory = api, naming, Directory(api)
        self._history = lru_cache(2 * self.group)(self._read_history)
        self._spellings, self._schema_size = Spellings(), cache(self._count_tables)

    @property
    def keeps_marks(self) -> bool:
        return self.api.version >= _KEEPS_MARKS

    @property
    def folds_our_writes(self) -> bool:
        """Tell whether our patches go without a version, so that the server stores several of them as one change."""
        return self.api.version < KEEPS_CONDITIONAL_WRITES

    def require_versions(self) -> None:
        """Every release checks a patch against `updatedAt`."""

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        _ = self.api.service_type  # without the service, every table would seem to be new
        with self.api.expecting_its_answers():
            if DEFINITION in documents:
                return {urn: self._definition(*declared_as(urn)) for urn in urns}
            places = {urn: self.naming.place(urn) for urn in urns}
            listed = self._listed(filter(None, places.values())) if list(documents) == [SCHEMA] else {}
            return {urn: self._documents(place, documents, listed.get(place))[1] for urn, place in places.items()}

    def _listed(self, places: Iterable[Place]) -> dict[Place | None, Json]:
        """Read the tables of each schema at once, where enough of them are wanted."""
        wanted = Counter(join(*split(one.full_name)[:-1]) for one in places if one.kind == "table")
        return {
            Place("table", table["fullyQualifiedName"]): table
            for schema, number in wanted.items()
            if number >= _LISTED_PER_REQUEST and 0 < self._schema_size(schema) <= number * _LISTED_PER_REQUEST
            for table in self.api.every(TABLES, databaseSchema=schema, fields="columns")
        }

    def _count_tables(self, schema: str) -> int:
        page = self.api.find(TABLES, databaseSchema=schema, limit=1)
        return int(page["paging"]["total"]) if page else 0

    def _definition(self, sort: str, name: str) -> dict[str, Stored]:
        record = self.directory.listed(sort).get(name)
        return {DEFINITION: Stored(record, None)} if record else {}

    def entity(self, place: Place, with_metadata: bool = False) -> Json | None:
        fields = ["columns"] * (place.kind == "table")
        if with_metadata:
            fields += ["tags", "owners", "domains" if self.api.version >= HAS_DOMAIN_LISTS else "domain"]
            fields += ["extension", "dataProducts"] * (place.kind in ("table", "databaseSchema"))
        entity: Json | None = self.api.find(
            by_name(place.collection, place.full_name), fields=",".join(fields), include="all"
        )
        return entity

    def _documents(
        self, place: Place | None, names: Sequence[str], listed: Json | None = None
    ) -> tuple[Json, dict[str, Stored]]:
        if not (place and (entity := listed or self.entity(place, METADATA in names))):
            return {}, {}
        readers = {
            SCHEMA: partial(documents.schema_of, entity),
            METADATA: partial(documents.metadata_of, entity),
            CONTEXT: partial(self._context, place, entity),
            LINEAGE: partial(self._edges, place, entity),
        }
        version = str(round(entity["version"] * 10))  # so that each change counts one
        return entity, {name: Stored(readers[name](), None if name == LINEAGE else version) for name in names}

    def _context(self, place: Place, entity: Json) -> Json:
        if entity["version"] == 0.1:
            history = self._history_from([entity])
        else:
            history = self._history(f"{place.collection}/{entity['id']}", entity["updatedAt"])
        derived = (pair for name, _, one in holders(entity) for pair in label_entries(name, labels(one, derived=True)))
        products = [one.get("name", "") for one in entity.get("dataProducts") or ()]
        return {"history": history, "derived": dict(derived), "products": products}

    def _read_history(self, path: str, updated_at: int) -> History:
        versions = [
            json.loads(one) if isinstance(one, str) else one for one in self.api.get(f"{path}/versions")["versions"]
        ]
        return self._history_from(sorted(versions, key=lambda one: one["version"]))

    def _history_from(self, versions: list[Json]) -> History:
        for version in versions:
            self._spellings.note(version.get("description"))
        read = partial(read_values, naming=self.naming, keeps_marks=self.keeps_marks)
        return History(versions, read, self.directory.role_of, self.folds_our_writes)

    def neighbours(self, place: Place, is_upstream: bool) -> list[tuple[Json, Json]]:
        """List what is one step away and not deleted, each with the details of its edge."""
        depths = {"upstreamDepth": int(is_upstream), "downstreamDepth": int(not is_upstream)}
        graph = self.api.find(by_name(f"lineage/{place.kind}", place.full_name), **depths) or {}
        nodes = {one["id"]: one for one in graph.get("nodes") or () if not one.get("deleted")}
        side, end = ("upstreamEdges", "fromEntity") if is_upstream else ("downstreamEdges", "toEntity")
        return [
            (nodes[one[end]], details_of(one.get("lineageDetails")))
            for one in graph.get(side) or ()
            if one[end] in nodes
        ]

    def _edges(self, place: Place, entity: Json) -> Json:
        edges = self.neighbours(place, is_upstream=True) if place.kind == "table" and not entity.get("deleted") else []
        return {node["fullyQualifiedName"]: details for node, details in edges if node["type"] == "table"}

    def write(self, writes: Sequence[Write]) -> None:
        """Write each entity separately. If this raises, those that were already written are not sent again."""
        by_urn: defaultdict[str, dict[str, Write]] = defaultdict(dict)
        for write in writes:
            by_urn[write.urn][write.document] = write
        conflict = None
        for urn, own in by_urn.items():
            try:
                with self.api.expecting_its_answers():
                    if place := self.naming.place(urn):
                        self._write(place, own)
                    else:
                        self.directory.create(*declared_as(urn), own[DEFINITION].new)
            except Conflict as error:
                conflict = error
        if conflict:
            raise conflict

    def _write(self, place: Place, writes: dict[str, Write]) -> None:
        # A patch goes by position, and lineage has no condition, so both start from a read made just now.
        entity, now = self._documents(place, list(writes))
        due = {name: write.new for name, write in writes.items() if name not in now or now[name].value != write.new}
        if any(now.get(name) != writes[name].old for name in due):
            raise Conflict
        if SCHEMA in due and not entity:
            self._create(place, due[SCHEMA])
        elif SCHEMA in due and entity.get("deleted"):
            self.api.call("PUT", f"{place.collection}/restore", {"id": entity["id"]})
        elif SCHEMA in due:
            self._patch(place, entity, list(new_columns(entity, due[SCHEMA])))
        elif not entity:
            raise Conflict
        if LINEAGE in due:
            self._write_edges(entity, now[LINEAGE].value, due[LINEAGE])
        if METADATA in due:
            self._define_own_properties(place, due[METADATA].get("", {}).get("extension", {}))
            refer, spell = self.directory.reference, self._spellings.encoded
            self._patch(place, entity, list(new_metadata(entity, due[METADATA], refer, spell, self.api.version)))

    def _define_own_properties(self, place: Place, names: Iterable[str]) -> None:
        for name in names:
            if name == RENAMES or holds_record(name):
                description = _ABOUT_RENAMES if name == RENAMES else _ABOUT_RECORD
                self.directory.define(place.kind, name, {"description": description, **property_type("string")})

    def _create(self, place: Place, schema: Json) -> None:
        """POST only creates, where PUT would replace the columns of a table that the connector has just made."""
        *above, _ = split(place.full_name)
        if place.kind == "table":
            body = {key: schema[key] for key in ("name", "tableType", "columns")} | {"databaseSchema": join(*above)}
            body |= {"description": encoded(schema["description"])} if "description" in schema else {}
        else:
            body = {"name": schema["name"], "database": join(*above)}
            if not self.api.find(by_name("databases", join(*above))):
                with suppress(Conflict):
                    self.api.call("POST", "databases", {"name": stored_name(above[1]), "service": join(above[0])})
        self.api.call("POST", place.collection, body)

    def _patch(self, place: Place, entity: Json, operations: list[Json]) -> None:
        try:
            send_patch(self.api, place.collection, entity, operations)
        except Conflict:
            raise
        except Refused:  # a failed test is a 400 or a 500 like any other
            if (self.entity(place) or {}).get("updatedAt") != entity["updatedAt"]:
                raise Conflict from None
            raise

    def _write_edges(self, table: Json, old: Json, new: Json) -> None:
        for name in sorted(one for one in old.keys() | new.keys() if old.get(one) != new.get(one)):
            source = self.api.get(by_name(TABLES, name))["id"]
            if name in new:
                ends = {"fromEntity": {"id": source, "type": "table"}, "toEntity": {"id": table["id"], "type": "table"}}
                self.api.call("PUT", "lineage", {"edge": {**ends, "lineageDetails": new[name]}})
            else:
                with suppress(Absent):
                    self.api.call("DELETE", f"lineage/table/{source}/table/{table['id']}")
