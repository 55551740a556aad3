"""Gives DataHub's BigQuery source the rows that its queries would return, made from what the API said.

Where BigQuery documents no single form, as for the order of foreign keys and the quotes around a struct's names, the
merge keeps the stored one. A test compares these rows with what the embedded warehouse answers to the real queries.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from datahub.ingestion.source.bigquery_v2.bigquery_audit import BigqueryTableIdentifier
from datahub.ingestion.source.bigquery_v2.bigquery_schema import (
    BigqueryColumn,
    BigqueryDataset,
    BigqueryTable,
    BigqueryTableConstraint,
    BigqueryTableSnapshot,
    BigqueryView,
)
from google.cloud import bigquery
from google.cloud.bigquery.table import TableListItem

from catalog_sync.datahub.workarounds import bigquery_table
from catalog_sync.model.change import Json
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Found
from catalog_sync.warehouses.bigquery.spelling import description_option, sql_type


class ApiRows:
    """Stands in for the SDK's `BigQuerySchemaApi`, method for method. It knows only the tables to be ingested."""

    def __init__(
        self, tables: Iterable[Found], datasets: Mapping[TableName, Json], ddl: Mapping[TableName, str]
    ) -> None:
        self._datasets = datasets
        self._ddl = ddl
        self._tables: defaultdict[tuple[str, str], list[Found]] = defaultdict(list)
        for table in tables:
            self._tables[table.name.project, table.name.dataset].append(table)

    def get_datasets_for_project_id(self, project_id: str, **options: Any) -> list[BigqueryDataset]:
        return [_dataset(name, resource) for name, resource in self._datasets.items() if name.project == project_id]

    def list_tables(self, dataset_name: str, project_id: str) -> list[TableListItem]:
        return [TableListItem(table.resource) for table in self._of_kind("table", project_id, dataset_name)]

    def get_columns_for_dataset(self, project_id: str, dataset_name: str, **options: Any) -> dict[str, list[Any]]:
        return {table.name.table: list(_columns(table)) for table in self._tables[project_id, dataset_name]}

    def get_table_constraints_for_dataset(
        self, project_id: str, dataset_name: str, **options: Any
    ) -> dict[str, list[BigqueryTableConstraint]]:
        return {table.name.table: list(_constraints(table)) for table in self._tables[project_id, dataset_name]}

    def get_tables_for_dataset(
        self, project_id: str, dataset_name: str, tables: Mapping[str, TableListItem], **options: Any
    ) -> Iterator[BigqueryTable]:
        for table in self._of_kind("table", project_id, dataset_name):
            if listed := tables.get(table.name.table):
                yield _table(table.resource, listed)

    def get_views_for_dataset(self, project_id: str, dataset_name: str, *options: Any) -> Iterator[BigqueryView]:
        for view in self._of_kind("view", project_id, dataset_name):
            resource = view.resource
            # Without the DDL, the query alone still gives the view's lineage.
            query = (resource.get("view") or resource.get("materializedView") or {}).get("query")
            yield BigqueryView(
                **_view_or_snapshot_fields(view),
                view_definition=self._ddl.get(view.name, query),
                materialized=resource["type"] == "MATERIALIZED_VIEW",
            )

    def get_materialized_views_metadata(
        self, project_id: str, dataset_name: str, table_name: str, *others: Any, **options: Any
    ) -> bigquery.Table:
        (view,) = (table for table in self._tables[project_id, dataset_name] if table.name.table == table_name)
        return bigquery.Table.from_api_repr(view.resource)

    def get_snapshots_for_dataset(
        self, project_id: str, dataset_name: str, *options: Any
    ) -> Iterator[BigqueryTableSnapshot]:
        for snapshot in self._of_kind("snapshot", project_id, dataset_name):
            definition = bigquery.table.SnapshotDefinition(snapshot.resource["snapshotDefinition"])
            yield BigqueryTableSnapshot(
                **_view_or_snapshot_fields(snapshot),
                ddl=self._ddl.get(snapshot.name),
                snapshot_time=definition.snapshot_time,
                base_table_identifier=BigqueryTableIdentifier(
                    *_parts(snapshot.resource["snapshotDefinition"]["baseTableReference"])
                ),
            )

    def _of_kind(self, kind: str, project: str, dataset: str) -> list[Found]:
        return [table for table in self._tables[project, dataset] if table.kind == kind]


def _dataset(name: TableName, resource: Json) -> BigqueryDataset:
    dataset = bigquery.Dataset.from_api_repr(resource)
    return BigqueryDataset(
        name.dataset,
        labels=dataset.labels,
        created=dataset.created,
        last_altered=dataset.modified,
        location=dataset.location,
        comment=description_option(resource),
        type=resource.get("type"),
    )


def _view_or_snapshot_fields(table: Found) -> Json:
    created = TableListItem(table.resource).created
    comment = description_option(table.resource)
    unread = dict.fromkeys(("last_altered", "size_in_bytes", "rows_count"))
    return {"name": table.name.table, "created": created, "comment": comment, **unread}


def _table(resource: Json, listed: TableListItem) -> BigqueryTable:
    row = {
        "table_name": listed.table_id,
        "table_type": "EXTERNAL" if resource["type"] == "EXTERNAL" else "BASE TABLE",
        "created": listed.created,
        "comment": description_option(resource),
        "ddl": None,
    }
    positions = {column: position for position, column in enumerate(row)}
    table: BigqueryTable = bigquery_table(bigquery.Row(list(row.values()), positions), listed)
    # The source finds these in the DDL, which leaves out an option that has its default.
    external = resource.get("externalDataConfiguration", {})
    table.external_source_format = external.get("sourceFormat")
    table.external_source_uris = external.get("sourceUris")
    table.external_compression = None if external.get("compression") == "NONE" else external.get("compression")
    table.external_max_bad_records = external.get("maxBadRecords") or None
    return table


def _columns(table: Found) -> Iterator[BigqueryColumn]:
    """Give a row for each column, followed by one for each of its nested fields."""
    for position, column in enumerate(table.resource.get("schema", {}).get("fields", []), 1):
        name = column["name"]
        for path, field in _with_nested(name, column):
            yield BigqueryColumn(
                name=name,
                ordinal_position=position,
                field_path=path,
                is_nullable=column.get("mode", "NULLABLE") == "NULLABLE",
                data_type=sql_type(column) if field is column else None,  # type: ignore[arg-type]
                comment=field.get("description"),
                is_partition_column=name in table.partitioned_by,
                cluster_column_position=table.clustered_by.index(name) + 1 if name in table.clustered_by else None,
                policy_tags=[],
            )


def _with_nested(path: str, field: Json) -> Iterator[tuple[str, Json]]:
    yield path, field
    for child in field.get("fields", []):
        yield from _with_nested(f"{path}.{child['name']}", child)


def _parts(reference: Json) -> tuple[str, str, str]:
    return reference["projectId"], reference["datasetId"], reference["tableId"]


def _constraints(table: Found) -> Iterator[BigqueryTableConstraint]:
    name = table.name
    keys = table.resource.get("tableConstraints", {})
    place = name.project, name.dataset, name.table
    for column in keys.get("primaryKey", {}).get("columns", []):
        yield BigqueryTableConstraint("", *place, "PRIMARY KEY", column)
    for key in keys.get("foreignKeys", []):
        parent = _parts(key["referencedTable"])
        # The source's query pairs each column of a key with every column that the key refers to.
        for source, target in product(key["columnReferences"], repeat=2):
            yield BigqueryTableConstraint(
                "", *place, "FOREIGN KEY", source["referencingColumn"], *parent, target["referencedColumn"]
            )
