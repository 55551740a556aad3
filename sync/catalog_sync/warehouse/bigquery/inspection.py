"""Asks BigQuery's own API what a table holds. It costs no query job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from google.api_core.exceptions import GoogleAPICallError, NotFound, PreconditionFailed, RetryError
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from requests import RequestException

from catalog_sync.core.change import Json
from catalog_sync.core.problem import Hints, Problem, ServiceError, SyncError
from catalog_sync.core.table import TableName
from catalog_sync.core.warehouse import Field, Found, Missing
from catalog_sync.warehouse.bigquery.naming import Naming, is_dated, shard_base
from catalog_sync.warehouse.extraction import name_web_page
from catalog_sync.warehouse.platform import Answer

PATIENCE = 25.0  # seconds; the client's own default is ten minutes
THREADS = 8
GRANT = (
    "The account needs bigquery.tables.get, bigquery.tables.list and bigquery.datasets.get "
    "(roles/bigquery.metadataViewer), and bigquery.jobs.create (roles/bigquery.jobUser)."
)
_KINDS = {"VIEW": "view", "MATERIALIZED_VIEW": "view", "SNAPSHOT": "snapshot"}
_NUMBERS = {"INTEGER", "INT64", "FLOAT", "FLOAT64", "NUMERIC", "BIGNUMERIC"}


@contextmanager
def refusals(if_denied: str, otherwise: str = "Mend the cause, and run again.") -> Iterator[None]:
    """Turns the client's errors into ours, with these fixes."""
    try:
        yield
    except PreconditionFailed:
        raise
    except (GoogleAPICallError, RetryError, RequestException, GoogleAuthError) as raised:
        error = raised.cause if isinstance(raised, RetryError) else raised
        if isinstance(error, GoogleAPICallError):
            first = error.errors[0] if error.errors else {}
            is_limit = error.code == 429 or first.get("reason") in ("quotaExceeded", "rateLimitExceeded")
            if is_limit or error is raised:
                fix = "Run again later." if is_limit else if_denied if error.code in (401, 403) else otherwise
                message = f"BigQuery answered {error.code}: {first.get('message') or error.message}"
                raise ServiceError("warehouse-refused", message, fix) from None
        message = f"BigQuery could not be used: {name_web_page(str(error))}"
        raise ServiceError(
            "warehouse-unreachable", message, "Check the network and Google's credentials, then run again."
        ) from None


class Inspector:
    def __init__(self, client: bigquery.Client, naming: Naming) -> None:
        self._client, self._naming = client, naming
        self._limits: Json = {"retry": bigquery.DEFAULT_RETRY.with_timeout(PATIENCE), "timeout": PATIENCE}
        self._tables = cache(self._list_tables)
        self._datasets = cache(self._list_datasets)
        self._hints = Hints(100)
        self._outage: Problem | None = None

    def inspect(self, name: TableName) -> Answer:
        if self._outage:  # waiting it out again for every table would take hours
            return self._outage
        try:
            with refusals(GRANT):
                return self._find(name)
        except SyncError as error:
            if error.problem.rule == "warehouse-unreachable":
                self._outage = error.problem
            return error.problem

    def _find(self, name: TableName) -> Found | Missing:
        urn, base = self._naming.urn(name), shard_base(name) or name
        plain = self._get(base) if self._naming.urn(base) == urn else None
        if plain and self._naming.urn(plain.name) == urn:
            if is_dated(name):
                message = f"DataHub takes {name} for a shard of {base}, which is another table."
                fix = "Rename it, or set `enable_legacy_sharded_table_support: false` in both recipes."
                raise SyncError("ambiguous-table", message, fix)
            return plain

        # The table may be sharded, or spelt in another case under a recipe that lowers URNs.
        datasets = [one for one in self._datasets(name.project) if self._naming.urn(replace(name, dataset=one)) == urn]
        tables = [table for dataset in datasets or [name.dataset] for table in self._tables(name.project, dataset)]
        same = [table for table in tables if self._naming.urn(table) == urn]
        if same and (found := self._get(max(same, key=lambda table: (not is_dated(table), table.table[-8:])))):
            return found
        if tables or datasets:
            return Missing(self._hints.nearest(name.table, (table.table for table in tables if table not in same)))
        similar = self._hints.nearest(name.dataset, self._datasets(name.project))
        return Missing(similar and f"{similar}.{name.table}")

    def _get(self, name: TableName) -> Found | None:
        try:
            table = self._client.get_table(_dataset(name.project, name.dataset).table(name.table), **self._limits)
        except NotFound:
            return None
        resource = table.to_api_repr()
        partitioning = resource.get("timePartitioning") or resource.get("rangePartitioning") or {}
        return Found(
            replace(name, dataset=table.dataset_id, table=table.table_id),
            _KINDS.get(table.table_type, "table"),
            tuple(_fields(resource.get("schema", {}))),
            table.description or "",
            (partitioning["field"],) if "field" in partitioning else (),
            tuple(table.clustering_fields or ()),
            resource,
        )

    def _list_tables(self, project: str, dataset: str) -> list[TableName]:
        try:
            tables = self._client.list_tables(_dataset(project, dataset), page_size=1000, **self._limits)
            return [TableName(project, table.dataset_id, table.table_id) for table in tables]
        except NotFound:
            return []

    def _list_datasets(self, project: str) -> list[str]:
        return [dataset.dataset_id for dataset in self._client.list_datasets(project, **self._limits)]


def _dataset(project: str, dataset: str) -> Any:
    return bigquery.DatasetReference(project, dataset)


def _fields(parent: Json, prefix: str = "", in_array: bool = False) -> Iterator[Field]:
    for field in parent.get("fields", []):
        name, kind = prefix + field["name"], field.get("type", "")
        is_repeated = in_array or field.get("mode") == "REPEATED"
        family: Any = "boolean" if kind.startswith("BOOL") else "number" if kind in _NUMBERS else "other"
        yield Field(name, field.get("description") or "", family, is_repeated)
        yield from _fields(field, f"{name}.", is_repeated)
