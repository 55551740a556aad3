"""Asks BigQuery's own API what a table holds. It costs no query job."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from google.api_core.exceptions import NotFound
from google.cloud import bigquery

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Hints, SyncError
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Answer, Field, Found, Missing
from catalog_sync.warehouses.bigquery.naming import Naming, is_dated, shard_base
from catalog_sync.warehouses.bigquery.service import refusals

PATIENCE = 25.0  # seconds for a request, and for its retries; the client's own default is ten minutes
THREADS = 8
GRANT = (
    "The account needs bigquery.tables.get, bigquery.tables.list and bigquery.datasets.get "
    "(roles/bigquery.metadataViewer), and bigquery.jobs.create (roles/bigquery.jobUser)."
)
_KINDS = {"VIEW": "view", "MATERIALIZED_VIEW": "view", "SNAPSHOT": "snapshot"}
_NUMBERS = {"INTEGER", "INT64", "FLOAT", "FLOAT64", "NUMERIC", "BIGNUMERIC"}
_TIMES = {"TIMESTAMP", "DATETIME", "DATE", "STRING"}  # a string may hold one


class Inspector:
    def __init__(self, client: bigquery.Client, naming: Naming) -> None:
        self._client, self._naming = client, naming
        self._tables = cache(self._list_tables)
        self._datasets = cache(self._list_datasets)
        self._hints = Hints(100)

    def inspect(self, name: TableName) -> Answer:
        try:
            with refusals(GRANT):
                return self._find(name)
        except SyncError as error:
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
            # A wildcard cannot read a view or an external table, so a single one is read by its name.
            is_sharded = is_dated(found.name) and (len(same) > 1 or found.resource["type"] == "TABLE")
            return replace(found, shards=tuple(table.table for table in same)) if is_sharded else found
        if tables or datasets:
            return Missing(self._hints.nearest(name.table, (table.table for table in tables if table not in same)))
        similar = self._hints.nearest(name.dataset, self._datasets(name.project))
        return Missing(similar and f"{similar}.{name.table}")

    def _get(self, name: TableName) -> Found | None:
        try:
            table = self._client.get_table(_dataset(name.project, name.dataset).table(name.table))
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
            pseudo_columns=_pseudo_columns(resource),
            requires_partition_filter=any(one.get("requirePartitionFilter") for one in (resource, partitioning)),
        )

    def _list_tables(self, project: str, dataset: str) -> list[TableName]:
        try:
            tables = self._client.list_tables(_dataset(project, dataset), page_size=1000)
            return [TableName(project, table.dataset_id, table.table_id) for table in tables]
        except NotFound:
            return []

    def _list_datasets(self, project: str) -> list[str]:
        return [dataset.dataset_id for dataset in self._client.list_datasets(project)]


def _dataset(project: str, dataset: str) -> Any:
    return bigquery.DatasetReference(project, dataset)


def _fields(parent: Json, prefix: str = "", in_array: bool = False) -> Iterator[Field]:
    for field in parent.get("fields", []):
        name, kind = prefix + field["name"], field.get("type", "")
        is_repeated = in_array or field.get("mode") == "REPEATED"
        family: Any = "boolean" if kind.startswith("BOOL") else "number" if kind in _NUMBERS else "other"
        yield Field(name, field.get("description") or "", family, is_repeated, kind, _unsupported_tests(field))
        yield from _fields(field, f"{name}.", is_repeated)


def _pseudo_columns(resource: Json) -> tuple[Field, ...]:
    partitioning = resource.get("timePartitioning")
    if partitioning is None or partitioning.get("field"):
        return ()
    is_daily = partitioning.get("type", "DAY") == "DAY"
    return (Field("_PARTITIONTIME"), Field("_PARTITIONDATE")) if is_daily else (Field("_PARTITIONTIME"),)


def _unsupported_tests(field: Json) -> tuple[str, ...]:
    if not _has_equality(field):
        return ("freshness", "unique", "accepted_values", "relationships")
    if "fields" in field:  # a struct can be joined on, but not counted as distinct or cast to text
        return ("freshness", "unique", "accepted_values")
    return () if field.get("type") in _TIMES else ("freshness",)


def _has_equality(field: Json) -> bool:
    is_comparable = field.get("type") not in ("JSON", "GEOGRAPHY") and field.get("mode") != "REPEATED"
    return is_comparable and all(map(_has_equality, field.get("fields", [])))
