"""A DataHub server as a store."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from catalog_sync.catalog.connection import Connection, Dropped
from catalog_sync.catalog.store import SEARCH_LIMIT, Filter, Refused, entity_type
from catalog_sync.core.change import Json, Stored, Write
from catalog_sync.core.problem import ServiceError

_MAX_BYTES = 15 * 1024 * 1024  # the server takes 16,000,000
_MOST_DROPPED = 10  # enough to halve a batch down to one table; past that, the fault is the server's
_WRITE_PATH = "/aspects?action=ingestProposalBatch"
_SEARCH = """query search($input: ScrollAcrossEntitiesInput!) {
  scrollAcrossEntities(input: $input) { nextScrollId searchResults { entity { urn } } }
}"""
_SEARCH_TYPES = {"corpuser": "CORP_USER", "ownershipType": "CUSTOM_OWNERSHIP_TYPE"}


def _read_path(kind: str) -> str:
    return f"/openapi/v3/entity/{kind}/batchGet?systemMetadata=true"


class Gms:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._saw_aspect = self._saw_version = False
        self._dropped_in_a_row = 0

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        found: dict[str, dict[str, Stored]] = {urn: {} for urn in urns}
        for kind in dict.fromkeys(map(entity_type, urns)):
            request = [{"urn": urn, **{name: {} for name in aspects}} for urn in found if entity_type(urn) == kind]
            entities = self._connection.post(_read_path(kind), json.dumps(request))
            with self._as_datahub_answers():
                found |= {e["urn"]: {name: self._stored(e[name]) for name in aspects if name in e} for e in entities}
        return found

    def _stored(self, aspect: Json) -> Stored:
        version = (aspect.get("systemMetadata") or {}).get("version")
        self._saw_aspect = True
        self._saw_version |= version is not None
        return Stored(aspect["value"], None if version is None else str(version))

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        body = json.dumps({"proposals": [self._proposal(write) for write in writes], "async": "false"})
        if len(body) > _MAX_BYTES:
            message = f"The table's metadata is {len(body):,} bytes, more than DataHub takes in one request."
            raise Refused("catalog-refused", message, "Shorten its descriptions.")
        try:
            self._connection.post(_WRITE_PATH, body)
        except Dropped as error:
            self._dropped_in_a_row += 1
            if self._dropped_in_a_row > _MOST_DROPPED or not self._connection.answers(_read_path("dataset"), "[]"):
                raise
            fix = "The server answers other requests, so this table may be too large for it or for a proxy."
            raise Refused("catalog-refused", str(error), fix) from None
        self._dropped_in_a_row = 0

    def require_versions(self) -> None:
        if not self._saw_version:
            # New tables have no aspects and old rows no versions, so ask about an entity that every server has.
            self.read(["urn:li:dataPlatform:bigquery"], ["dataPlatformInfo"])
        if self._saw_aspect and not self._saw_version:
            message = "DataHub gives no aspect versions, so a write could erase an edit made at the same moment."
            fix = "Upgrade DataHub to 0.14 or later. On those, one edit of the table in the UI gives it a version."
            raise ServiceError("catalog-unversioned", message, fix)

    def record(self, aspect: str, events: Mapping[str, Json]) -> None:
        proposals: list[Json] = [
            self._proposal(Write(urn, aspect, None, event)) | {"headers": {}} for urn, event in events.items()
        ]
        self._connection.post(_WRITE_PATH, json.dumps({"proposals": proposals, "async": "false"}))

    def latest(self, urn: str, aspect: str) -> Json | None:
        body = {"urn": urn, "entity": entity_type(urn), "aspect": aspect, "limit": 1}
        answer = self._connection.post("/aspects?action=getTimeseriesAspectValues", json.dumps(body))
        with self._as_datahub_answers():
            return next((json.loads(one["aspect"]["value"]) for one in answer["value"]["values"]), None)

    def incoming(self, urn: str, relationships: Sequence[str]) -> list[str]:
        urns: list[str] = []
        while True:
            query = {"urn": urn, "direction": "INCOMING", "relationshipTypes": relationships, "start": len(urns)}
            page = self._connection.get(f"/openapi/relationships/v1/?{urlencode(query, doseq=True)}")
            with self._as_datahub_answers():
                urns += [entity["urn"] for entity in page["entities"]]
                if not page["entities"] or len(urns) >= page.get("total", len(urns) + 1):
                    return list(dict.fromkeys(urns))

    @contextmanager
    def _as_datahub_answers(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError):
            message = f"{self._connection.server} answered, but not as DataHub does."
            raise ServiceError("catalog-unreachable", message, "Check that it is the address of GMS.") from None

    def _proposal(self, write: Write) -> Json:
        return {
            "entityType": entity_type(write.urn),
            "entityUrn": write.urn,
            "changeType": "UPSERT",
            "aspectName": write.aspect,
            "aspect": {"value": json.dumps(write.new, separators=(",", ":")), "contentType": "application/json"},
            # The server counts a row from before it kept versions as version 1.
            "headers": {"If-Version-Match": (write.old.version or "1") if write.old else "-1"},
        }

    def version(self) -> str:
        config = self._connection.get("/config")
        if not isinstance(config, dict) or config.get("noCode") != "true":
            fix = "The address must be that of GMS. Behind the UI, it ends in /api/gms."
            raise ServiceError("catalog-unreachable", f"{self._connection.server} is not GMS.", fix)
        return str(config.get("versions", {}).get("acryldata/datahub", {}).get("version") or "of an unknown version")

    def user(self) -> str:
        return str(self._graphql("{ me { corpUser { urn } } }", {}, "me")["corpUser"]["urn"])

    def _graphql(self, query: str, wanted: Json, field: str) -> Any:
        answer = self._connection.post("/api/graphql", json.dumps({"query": query, "variables": wanted}))
        if not isinstance(answer, dict) or answer.get("errors") or not (answer.get("data") or {}).get(field):
            raise Refused("catalog-refused", f"DataHub's search failed: {str(answer)[:300]}")
        return answer["data"][field]

    def _scroll(self, query: str, wanted: Json, field: str) -> Iterator[Json]:
        while True:
            page = self._graphql(query, {"input": wanted}, field)
            yield from page["searchResults"]
            if not page["searchResults"] or page.get("nextScrollId") in (None, wanted.get("scrollId")):
                return
            wanted = {**wanted, "scrollId": page["nextScrollId"]}

    def search(self, kind: str, query: str = "*", where: Filter | None = None) -> list[str]:
        wanted: Json = {
            "types": [_SEARCH_TYPES.get(kind) or re.sub("(?=[A-Z])", "_", kind).upper()],
            "query": query,
            "count": SEARCH_LIMIT,
            "searchFlags": {"skipHighlighting": True, "skipAggregates": True},
        }
        if where:
            wanted["orFilters"] = [{"and": [{"field": where[0], "values": list(where[1])}]}]
        results = islice(self._scroll(_SEARCH, wanted, "scrollAcrossEntities"), None if where else SEARCH_LIMIT)
        return [result["entity"]["urn"] for result in results]
