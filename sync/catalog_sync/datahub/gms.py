"""A DataHub server as a store."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count, islice
from typing import Any

from catalog_sync.datahub.connection import Connection
from catalog_sync.datahub.replies import split_entities
from catalog_sync.datahub.server import SEARCH_LIMIT, Filter, proposal
from catalog_sync.model.change import Fetched, Json, Refused, Store, Stored, Write
from catalog_sync.model.ids import entity_type
from catalog_sync.model.problem import ServiceError, cut_short

_MAX_BYTES = 15 * 1024 * 1024  # the server takes 16,000,000
_WRITE_PATH = "/aspects?action=ingestProposalBatch"
_SEARCH = """query search($input: ScrollAcrossEntitiesInput!) {
  scrollAcrossEntities(input: $input) { nextScrollId searchResults { entity { urn } } }
}"""
# GraphQL, since the REST route for relationships does not work through the frontend's /api/gms.
_LINEAGE = """{ ... on EntityWithRelationships {
  lineage(input: {direction: DOWNSTREAM, start: $start, count: $count, separateSiblings: true}) {
    total relationships { entity { urn } }
  }
} }"""
_DOWNSTREAM = f"query downstream($urn: String!, $start: Int!, $count: Int!) {{ entity(urn: $urn) {_LINEAGE} }}"
_LINEAGES_AT_ONCE = 100  # each has six fields, and by default the server takes 2,000 in a query
_ASSERTIONS = """query tests($urn: String!, $start: Int!, $count: Int!) {
  dataset(urn: $urn) { assertions(start: $start, count: $count) { total assertions {
    urn
    runEvents(status: COMPLETE, limit: 1) { runEvents { timestampMillis result { type nativeResults { key value } } } }
  } } }
}"""
_OPERATIONS = """query changes($urn: String!) {
  dataset(urn: $urn) { operations(limit: 20) { lastUpdatedTimestamp operationType } }
}"""
_MAY_VIEW_OPERATIONS = """query mayView($urn: String!) {
  dataset(urn: $urn) { privileges { canViewDatasetOperations } }
}"""
# Every user may ask this about themselves. An entity's own `privileges` leave out Edit Entity.
_PRIVILEGES = """query privileges($input: GetGrantedPrivilegesInput!) {
  getGrantedPrivileges(input: $input) { privileges }
}"""
_PAGE = 200
_SEARCH_TYPES = {"corpuser": "CORP_USER", "ownershipType": "CUSTOM_OWNERSHIP_TYPE"}


def _read_path(kind: str) -> str:
    return f"/openapi/v3/entity/{kind}/batchGet?systemMetadata=true"


def _proposal(urn: str, aspect: str, new: Json, headers: Json) -> Json:
    content = {"value": json.dumps(new, separators=(",", ":")), "contentType": "application/json"}
    return {**proposal(urn, aspect, content), "headers": headers}


def _run_event(event: Json) -> Json:
    result = event["result"] or {}
    native = {pair["key"]: pair["value"] for pair in result.get("nativeResults") or ()}
    return {**event, "result": {**result, "nativeResults": native}}


def _related_urns(relationships: list[Json]) -> list[str]:
    entities = filter(None, (relationship["entity"] for relationship in relationships))
    return list(dict.fromkeys(entity["urn"] for entity in entities))


class Gms(Store):
    reads_ahead = True
    reuses_reads = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._user = ""
        self.address = connection.server
        self._saw_aspect = self._saw_version = False
        self._joins_lineages = True

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        fetched = self.fetch(urns, aspects)
        return {urn: {name: aspect.decode() for name, aspect in fetched[urn].items()} for urn in fetched}

    def fetch(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Fetched]]:
        fetched: dict[str, dict[str, Fetched]] = {urn: {} for urn in urns}
        wanted: Json = {name: {} for name in aspects}
        for kind in dict.fromkeys(map(entity_type, urns)):
            request = [{"urn": urn, **wanted} for urn in fetched if entity_type(urn) == kind]
            fetched |= self._batch_get(kind, request, aspects)
        return fetched

    def _batch_get(self, kind: str, request: list[Json], aspects: Sequence[str]) -> dict[str, dict[str, Fetched]]:
        body = self._connection.post_for_bytes(_read_path(kind), json.dumps(request))
        with self._expecting_datahub():
            entities = split_entities(body, aspects)
        for found in entities.values():
            self._saw_aspect |= bool(found)
            self._saw_version |= any(aspect.version for aspect in found.values())
        return {urn: {name: aspect.fetched() for name, aspect in found.items()} for urn, found in entities.items()}

    def at_version(self, urn: str, aspect: str, version: int) -> Stored | None:
        request = [{"urn": urn, aspect: {"headers": {"If-Version-Match": str(version)}}}]
        entities = self._batch_get(entity_type(urn), request, [aspect])
        return next((found[aspect].decode() for found in entities.values() if found), None)

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        proposals = []
        for write in writes:
            # The server counts a row from before it kept versions as version 1.
            version = (write.old.version or "1") if write.old else "-1"
            proposals.append(_proposal(write.urn, write.document, write.new, {"If-Version-Match": version}))
        body = json.dumps({"proposals": proposals, "async": "false"})
        if len(body) > _MAX_BYTES:
            message = f"The table's metadata is {len(body):,} bytes, more than DataHub takes in one request."
            raise Refused("catalog-refused", message, "Shorten its descriptions.")
        self._connection.post(_WRITE_PATH, body)

    def require_versions(self) -> None:
        if not self._saw_version:
            # New tables have no aspects and old rows no versions, so ask about an entity that every server has.
            self.read(["urn:li:dataPlatform:bigquery"], ["dataPlatformInfo"])
        if self._saw_aspect and not self._saw_version:
            message = "DataHub gives no aspect versions, so a write could erase an edit made at the same moment."
            fix = "Upgrade DataHub to 0.14 or later. On those, one edit of the table in the UI gives it a version."
            raise ServiceError("catalog-unversioned", message, fix)

    def record(self, aspect: str, events: Mapping[str, Json]) -> None:
        proposals = [_proposal(urn, aspect, event, {}) for urn, event in events.items()]
        self._connection.post(_WRITE_PATH, json.dumps({"proposals": proposals, "async": "false"}))

    def latest(self, urn: str, aspect: str) -> Json | None:
        body = {"urn": urn, "entity": entity_type(urn), "aspect": aspect, "limit": 1}
        answer = self._connection.post("/aspects?action=getTimeseriesAspectValues", json.dumps(body))
        with self._expecting_datahub():
            return next((json.loads(event["aspect"]["value"]) for event in answer["value"]["values"]), None)

    def downstream(self, urn: str, likely_next: Iterable[str] = ()) -> dict[str, list[str]]:
        others = list(islice(likely_next, _LINEAGES_AT_ONCE - 1)) if self._joins_lineages else []
        with self._expecting_datahub():
            related = self._short_lineages([urn, *others]) if others else {}
            if urn not in related:
                related[urn] = list(self._pages(_DOWNSTREAM, urn, "entity", "lineage", "relationships"))
            return {parent: _related_urns(relationships) for parent, relationships in related.items()}

    def _short_lineages(self, urns: list[str]) -> dict[str, list[Json]]:
        """Ask in one query for the first page of each entity's relationships. Return those that have no second."""
        names = {f"urn{number}": urn for number, urn in enumerate(urns)}
        parameters = ", ".join(f"${name}: String!" for name in names)
        fields = " ".join(f"{name}: entity(urn: ${name}) {_LINEAGE}" for name in names)
        query = f"query downstreams({parameters}, $start: Int!, $count: Int!) {{ {fields} }}"
        try:
            answer = self._graphql(query, {**names, "start": 0, "count": _PAGE})
        except Refused:  # perhaps for an entity that is never needed, or for a lower limit on a query's size
            self._joins_lineages = False
            return {}
        pages = {urn: (answer.get(name) or {}).get("lineage") for name, urn in names.items()}
        return {urn: page["relationships"] for urn, page in pages.items() if page and page["total"] <= _PAGE}

    def assertions(self, urn: str) -> dict[str, Json | None]:
        with self._expecting_datahub():
            listed = self._pages(_ASSERTIONS, urn, "dataset", "assertions", "assertions")
            return {test["urn"]: next(map(_run_event, test["runEvents"]["runEvents"]), None) for test in listed}

    def operations(self, urn: str) -> list[Json]:
        with self._expecting_datahub():
            return list(self._graphql(_OPERATIONS, {"urn": urn}, "dataset")["operations"] or ())

    def hides_operations(self, urn: str) -> bool:
        with self._expecting_datahub():
            try:
                privileges = self._graphql(_MAY_VIEW_OPERATIONS, {"urn": urn}, "dataset")["privileges"] or {}
            except Refused:  # releases before 1.0 do not know the privilege
                return False
            # Releases before 1.3 show the operations even without the privilege.
            return privileges.get("canViewDatasetOperations") is False and not self.operations(urn)

    def _pages(self, query: str, urn: str, entity: str, field: str, list_name: str) -> Iterator[Json]:
        """Yield the list at `entity.field.list_name` of a query's answer, over all its pages."""
        for start in count(0, _PAGE):
            page = self._graphql(query, {"urn": urn, "start": start, "count": _PAGE}, entity).get(field)
            if not page:
                return
            yield from page[list_name]
            # A page lacks what is deleted or hidden, so only the total tells which page is the last.
            if start + _PAGE >= page["total"]:
                return

    @contextmanager
    def _expecting_datahub(self) -> Iterator[None]:
        """Turn a failure to read an answer into an error that says that the server is not DataHub."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError):
            message = f"{self._connection.server} answered, but not as DataHub does."
            raise ServiceError("catalog-unreachable", message, "Check that it is the address of GMS.") from None

    def version(self) -> str:
        release = self._config.get("versions", {}).get("acryldata/datahub", {})
        return str(release.get("version") or "of an unknown version")

    def lowers_urns(self) -> bool:
        """Tell whether the server has every ingestion put its tables' URNs in lower case."""
        return self._config.get("datasetUrnNameCasing") is True

    @cached_property
    def _config(self) -> Json:
        config = self._connection.get("/config")
        if not isinstance(config, dict) or config.get("noCode") != "true":
            fix = "The address must be that of GMS. Behind the UI, it ends in /api/gms."
            raise ServiceError("catalog-unreachable", f"{self._connection.server} is not GMS.", fix)
        return config

    def user(self) -> str:
        self._user = self._user or str(self._graphql("{ me { corpUser { urn } } }", {}, "me")["corpUser"]["urn"])
        return self._user

    def privileges(self, urn: str) -> list[str]:
        with self._expecting_datahub():
            question = {"actorUrn": self.user(), "resourceSpec": {"resourceType": "DATASET", "resourceUrn": urn}}
            answer = self._graphql(_PRIVILEGES, {"input": question}, "getGrantedPrivileges")
            return [str(privilege) for privilege in answer["privileges"]]

    def _graphql(self, query: str, variables: Json, field: str = "") -> Any:
        """Return a field of a query's answer, or else all of it."""
        answer = self._connection.post("/api/graphql", json.dumps({"query": query, "variables": variables}))
        data = answer.get("data") if isinstance(answer, dict) and not answer.get("errors") else None
        if data and field:
            data = data.get(field)
        if not data:
            raise Refused("catalog-refused", f"DataHub's search failed: {cut_short(str(answer), 300)}")
        return data

    def _scroll(self, query: str, variables: Json, field: str) -> Iterator[Json]:
        while True:
            page = self._graphql(query, {"input": variables}, field)
            yield from page["searchResults"]
            if not page["searchResults"] or page.get("nextScrollId") in (None, variables.get("scrollId")):
                return
            variables = {**variables, "scrollId": page["nextScrollId"]}

    def search(self, kind: str, query: str = "*", where: Filter | None = None) -> list[str]:
        search_type = _SEARCH_TYPES.get(kind) or re.sub("(?=[A-Z])", "_", kind).upper()
        variables: Json = {
            "types": [search_type],
            "query": query,
            "count": SEARCH_LIMIT,
            "searchFlags": {"skipHighlighting": True, "skipAggregates": True},
        }
        if where:
            field, values = where
            variables["orFilters"] = [{"and": [{"field": field, "values": list(values)}]}]
        results = islice(self._scroll(_SEARCH, variables, "scrollAcrossEntities"), None if where else SEARCH_LIMIT)
        return [result["entity"]["urn"] for result in results]
