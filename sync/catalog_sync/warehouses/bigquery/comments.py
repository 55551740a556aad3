"""Reads and writes BigQuery's own descriptions. Each table's etag serves as its version."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from google.api_core.exceptions import PreconditionFailed
from google.cloud import bigquery

from catalog_sync.model.change import Conflict, Json, Refused, Store, Stored, Write
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import COMMENTS, Answer, Found, Platform
from catalog_sync.warehouses.bigquery.service import THREADS, refusals
from catalog_sync.warehouses.waiting import thread_pool

_GRANT = "`persist_docs` needs bigquery.tables.update (in roles/bigquery.dataEditor)."
_GRANT_FOR_TAGS = (
    "This table has policy tags, so it also needs bigquery.tables.setCategory (in roles/bigquery.dataOwner) "
    "and read access to their taxonomy."
)

_Job = TypeVar("_Job")


class Comments(Store):
    def __init__(self, client: bigquery.Client, inspect: Callable[[TableName], Answer], platform: Platform) -> None:
        self._client, self._inspect, self._platform = client, inspect, platform
        self._found: dict[str, Found] = {}  # as last read, until it is written
        self._refusals: dict[str, Problem] = {}  # asking again while a batch is halved would change nothing

    def require_versions(self) -> None:
        """Do nothing, since every table has an etag."""

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        self._found = {}
        self._each(self._get, urns, urns)
        return {urn: {COMMENTS: _stored(self._found[urn])} if urn in self._found else {} for urn in urns}

    def write(self, writes: Sequence[Write]) -> None:
        """Update each table separately. If this raises, those that were already updated are not sent again."""
        self._each(self._patch, writes, [write.urn for write in writes])

    def _each(self, work: Callable[[_Job], None], jobs: Sequence[_Job], urns: Sequence[str]) -> None:
        def attempt(job: _Job, urn: str) -> bool:
            try:
                if urn not in self._refusals:
                    work(job)
            except PreconditionFailed:
                return False
            except SyncError as error:
                self._refusals[urn] = error.problem
            return True

        with thread_pool(THREADS) as pool:
            is_current = all(list(pool.map(attempt, jobs, urns)))
        if refusal := next(filter(None, map(self._refusals.get, urns)), None):
            raise Refused(refusal.rule, refusal.message, refusal.fix)
        if not is_current:
            raise Conflict

    def _get(self, urn: str) -> None:
        answer = self._inspect(name) if (name := self._platform.name_of(urn)) else None
        if isinstance(answer, Problem):
            raise SyncError.of([answer])
        if isinstance(answer, Found):
            self._found[urn] = answer

    def _patch(self, write: Write) -> None:
        if write.urn not in self._found:
            self._get(write.urn)
        if not (found := self._found.get(write.urn)) or (old := _stored(found)).value == write.new:
            return
        # All but the descriptions goes back as it came. A field that lacked its policy tags would lose them.
        resource = {**found.resource, "etag": write.old and write.old.version}
        resource["description"] = write.new["description"] or None
        resource["schema"] = _described(found.resource.get("schema", {}), write.new["columns"], "")
        keys = {"description": "description", "schema": "columns"}
        fields = [field for field, key in keys.items() if old.value[key] != write.new[key]]
        sends_tags = "schema" in fields and _has_policy_tags(resource["schema"])
        with refusals(f"{_GRANT} {_GRANT_FOR_TAGS}" if sends_tags else _GRANT):
            self._client.update_table(bigquery.Table.from_api_repr(resource), fields)
        del self._found[write.urn]


def _stored(found: Found) -> Stored:
    comments: Json = {"description": found.comment, "columns": {field.name: field.comment for field in found.fields}}
    if found.resource["type"] == "MATERIALIZED_VIEW":  # it refuses any patch that holds a schema
        comments["columns_are_read_only"] = True
    return Stored(comments, found.resource["etag"])


def _has_policy_tags(parent: Json) -> bool:
    return any("policyTags" in field or _has_policy_tags(field) for field in parent.get("fields", []))


def _described(parent: Json, texts: dict[str, str], prefix: str) -> Json:
    def field(own: Json) -> Json:
        old = own.get("description") or ""
        text = texts.get(prefix + own["name"], old)
        return _described(own if text == old else {**own, "description": text}, texts, f"{prefix}{own['name']}.")

    return {**parent, "fields": list(map(field, parent["fields"]))} if "fields" in parent else parent
