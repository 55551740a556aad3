"""Reads and writes BigQuery's own descriptions. Each table's etag serves as its version."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from google.api_core.exceptions import BadRequest, PreconditionFailed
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
# Some of these, such as one with Hive partitions, take no column descriptions. Only trying tells which.
_MAY_REFUSE_COLUMNS = ("EXTERNAL", "SNAPSHOT")

_Job = TypeVar("_Job")


class Comments(Store):
    def __init__(self, client: bigquery.Client, inspect: Callable[[TableName], Answer], platform: Platform) -> None:
        self._client = client
        self._inspect = inspect
        self._platform = platform
        self._tables: dict[str, Found] = {}  # as last read, until it is written
        self._refusals: dict[str, Problem] = {}  # asking again while a batch is halved would change nothing
        self._refused_columns: set[str] = set()  # the tables that have refused their columns' descriptions

    def require_versions(self) -> None:
        """Do nothing, since every table has an etag."""

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        self._tables = {}
        self._run_jobs(self._get, urns, urns)
        stored: dict[str, dict[str, Stored]] = {urn: {} for urn in urns}
        for urn, table in self._tables.items():
            stored[urn][COMMENTS] = self._stored(urn, table)
        return stored

    def write(self, writes: Sequence[Write]) -> None:
        """Update each table separately. If this raises, those that were already updated are not sent again."""
        self._run_jobs(self._patch, writes, [write.urn for write in writes])

    def _run_jobs(self, work: Callable[[_Job], None], jobs: Sequence[_Job], urns: Sequence[str]) -> None:
        """Do a job for each table, in threads. Once all have ended, raise the first refusal, or else a conflict."""

        def attempt(job: _Job, urn: str) -> bool:
            try:
                if urn not in self._refusals:
                    work(job)
            except (PreconditionFailed, Conflict):
                return False
            except SyncError as error:
                self._refusals[urn] = error.problem
            return True

        with thread_pool(THREADS) as pool:
            is_current = all(list(pool.map(attempt, jobs, urns)))
        for urn in urns:
            if refusal := self._refusals.get(urn):
                raise Refused(refusal.rule, refusal.message, refusal.fix)
        if not is_current:
            raise Conflict

    def _get(self, urn: str) -> None:
        name = self._platform.name_of(urn)
        answer = self._inspect(name) if name else None
        if isinstance(answer, Problem):
            raise SyncError.of([answer])
        if isinstance(answer, Found):
            self._tables[urn] = answer

    def _patch(self, write: Write) -> None:
        if write.urn not in self._tables:
            self._get(write.urn)
        table = self._tables.get(write.urn)
        if not table:
            return
        old = self._stored(write.urn, table).value
        if old == write.new:
            return
        # All but the descriptions goes back as it came. A field that lacked its policy tags would lose them.
        resource = {**table.resource, "etag": write.old and write.old.version}
        resource["description"] = write.new["description"] or None
        resource["schema"] = _with_descriptions(table.resource.get("schema", {}), write.new["columns"], "")
        fields = []
        if old["description"] != write.new["description"]:
            fields.append("description")
        if old["columns"] != write.new["columns"]:
            fields.append("schema")
        sends_tags = "schema" in fields and _has_policy_tags(resource["schema"])
        with refusals(f"{_GRANT} {_GRANT_FOR_TAGS}" if sends_tags else _GRANT):
            if "schema" in fields and old.get("may_refuse_columns"):
                fields.remove("schema")
                resource["etag"] = self._try_columns(write.urn, table, resource)
            if fields:
                self._client.update_table(bigquery.Table.from_api_repr(resource), fields)
        del self._tables[write.urn]

    def _try_columns(self, urn: str, table: Found, resource: Json) -> str:
        """Send only the schema, and return the new etag. If BigQuery does not take it, have the table decided again."""
        with suppress(BadRequest):
            updated = self._client.update_table(bigquery.Table.from_api_repr(resource), ["schema"])
            if updated.to_api_repr().get("schema") != table.resource.get("schema"):
                return str(updated.etag)
        self._refused_columns.add(urn)
        raise Conflict

    def _stored(self, urn: str, table: Found) -> Stored:
        columns = {field.name: field.comment for field in table.fields}
        comments: Json = {"description": table.comment, "columns": columns}
        if table.resource["type"] in _MAY_REFUSE_COLUMNS:
            comments["may_refuse_columns"] = True
        # A materialized view refuses any patch that holds a schema.
        if table.resource["type"] == "MATERIALIZED_VIEW" or urn in self._refused_columns:
            comments["columns_are_read_only"] = True
        return Stored(comments, table.resource["etag"])


def _has_policy_tags(parent: Json) -> bool:
    return any("policyTags" in field or _has_policy_tags(field) for field in parent.get("fields", []))


def _with_descriptions(parent: Json, texts: dict[str, str], prefix: str) -> Json:
    """Copy a schema or a struct with these descriptions, which are given by dotted name."""
    if "fields" not in parent:
        return parent
    fields = []
    for field in parent["fields"]:
        name = prefix + field["name"]
        old = field.get("description") or ""
        text = texts.get(name, old)
        described = field if text == old else {**field, "description": text}
        fields.append(_with_descriptions(described, texts, f"{name}."))
    return {**parent, "fields": fields}
