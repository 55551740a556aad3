"""Runs DataHub's BigQuery source, on rows from BigQuery's API or from the source's own queries."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from threading import Event
from typing import TYPE_CHECKING

from catalog_sync.cache.keys import digest_of
from catalog_sync.datahub.ingestion.extraction import SHARED_URN, AreUnchanged, Extraction, RecordCheck
from catalog_sync.datahub.ingestion.merge import Records
from catalog_sync.datahub.workarounds import adjust_bigquery_source, silence_sdk, steady_struct_separator, urn_case
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Found
from catalog_sync.warehouses.bigquery.client import GRANT, GRANT_FOR_QUERIES, BigQueryWarehouse
from catalog_sync.warehouses.bigquery.service import THREADS
from catalog_sync.warehouses.imports import import_large
from catalog_sync.warehouses.recipe import is_on
from catalog_sync.warehouses.waiting import in_background, thread_pool

if TYPE_CHECKING:
    from catalog_sync.datahub.ingestion.api_rows import ApiRows

_DATASETS_AT_ONCE = 20
# The keys of a table or a dataset that start like this change with its rows, and reach no record that is merged.
_ABOUT_ROWS = ("etag", "lastModifiedTime", "num", "streamingBuffer")
_PATTERNS = ("dataset_pattern", "table_pattern", "view_pattern", "table_snapshot_pattern")

Tables = Mapping[str, Found]


def from_bigquery(
    warehouse: BigQueryWarehouse, tables: Tables, advance: Callable[[], None], are_unchanged: AreUnchanged
) -> Extraction:
    queried = {urn: table for urn, table in tables.items() if warehouse.needs_queries(table)}
    others = {urn: table for urn, table in tables.items() if urn not in queried}
    try:
        extraction = _from_api(warehouse, others, advance, are_unchanged) if others else Extraction()
        if queried:
            from_queries = _from_queries(warehouse, queried, advance)
            extraction.tables |= from_queries.tables
            extraction.warnings += from_queries.warnings
    except KeyboardInterrupt:
        warehouse.service.stop()
        raise
    return extraction


def _from_queries(warehouse: BigQueryWarehouse, tables: Tables, advance: Callable[[], None]) -> Extraction:
    config = warehouse.platform.narrow(warehouse.config, [table.name for table in tables.values()])
    if not warehouse.has_lower_case_urns:  # or a view could share a table's URN, which must be noticed
        kinds = {table.kind for table in tables.values()}  # each other kind would cost a job in every dataset
        # With neither tables nor views, the source would read no snapshots.
        reads_views = "view" in kinds or not config.get("include_tables", True)
        config |= {"include_views": reads_views, "include_table_snapshots": "snapshot" in kinds}
    return _run_source(warehouse, config, tables, advance, None)


def _from_api(
    warehouse: BigQueryWarehouse, tables: Tables, advance: Callable[[], None], are_unchanged: AreUnchanged
) -> Extraction:
    datasets = _read_datasets(warehouse, tables)
    failed: dict[str, Problem] = {}
    ddl: dict[TableName, str] = {}
    for dataset in datasets:
        failed |= dataset.failed
        for name, statement in dataset.ddl.items():
            ddl[replace(dataset.name, table=name)] = statement
    ready = {urn: table for urn, table in tables.items() if urn not in failed}
    resources = {dataset.name: dataset.resource for dataset in datasets if dataset.resource}
    extraction = Extraction()
    keys = _keys(warehouse, ready, resources, ddl)
    if ready and are_unchanged(keys):
        extraction.unchanged = list(ready)
    elif ready:
        _import_source()
        from catalog_sync.datahub.ingestion.api_rows import ApiRows

        # The source sees only the targets, which have passed the recipe's filters. A pattern for each would be slow.
        narrowed = warehouse.platform.narrow(warehouse.config, list(resources))
        config = {key: setting for key, setting in narrowed.items() if key not in _PATTERNS}
        extraction = _run_source(warehouse, config, ready, advance, ApiRows(ready.values(), resources, ddl))
        # After a complaint, the records may lack something, and a later run must repeat the warning.
        if not extraction.warnings and all(isinstance(records, Records) for records in extraction.tables.values()):
            extraction.keys = keys
    for urn, records in extraction.tables.items():
        if isinstance(records, Records) and tables[urn].name not in ddl:
            records.aspects.pop("viewProperties", None)  # the daily ingestion would replace any text but the DDL
    warnings = dict.fromkeys(dataset.warning for dataset in datasets if dataset.warning)
    return replace(extraction, tables=extraction.tables | failed, warnings=[*extraction.warnings, *warnings])


def _keys(
    warehouse: BigQueryWarehouse, tables: Tables, datasets: Mapping[TableName, Json], ddl: Mapping[TableName, str]
) -> dict[str, str]:
    """Digest all that the source makes each table's records from."""
    settings = digest_of(warehouse.platform.narrow(warehouse.config, []), warehouse.platform.lowers_every_urn())
    all_urns = digest_of(sorted(tables))
    keys = {}
    for urn, table in tables.items():
        dataset = _without_row_counts(datasets[replace(table.name, table="")])
        if table.kind == "table":
            parts = [_without_row_counts(table.resource)]
        else:  # the source looks for the names in a view's SQL among the other tables of its run
            parts = [table.resource, {"ddl": ddl.get(table.name), "others": all_urns}]
        keys[urn] = digest_of("records", settings, urn, json.dumps([dataset, *parts], sort_keys=True).encode())
    return keys


def _without_row_counts(resource: Json) -> Json:
    return {key: content for key, content in resource.items() if not key.startswith(_ABOUT_ROWS)}


def _import_source() -> None:
    silence_sdk()
    import_large("datahub.ingestion.source.bigquery_v2.bigquery")


@dataclass
class _Dataset:
    """What ingesting some tables of a dataset needs beyond their `tables.get`."""

    name: TableName
    tables: dict[str, Found] = field(default_factory=dict)
    resource: Json = field(default_factory=dict)
    ddl: dict[str, str] = field(default_factory=dict)  # of views and snapshots, by name
    failed: dict[str, Problem] = field(default_factory=dict)
    warning: Problem | None = None

    def read(self, warehouse: BigQueryWarehouse) -> None:
        try:
            self.resource = warehouse.dataset(self.name)
            self.failed.update({urn: SHARED_URN for urn, table in self.tables.items() if warehouse.shares_urn(table)})
        except SyncError as error:
            self.failed.update(dict.fromkeys(self.tables, error.problem))

    def read_ddl(self, warehouse: BigQueryWarehouse) -> None:
        """Read the DDL of views and snapshots. If the account may not run a job, they are stored with none."""
        names = {urn: table.name.table for urn, table in self.tables.items() if table.kind != "table"}
        if not names:
            return
        try:
            answer = warehouse.ddl(self.name, list(names.values()))
        except SyncError as error:
            self.failed.update(dict.fromkeys(names, error.problem))
            return
        if isinstance(answer, Problem):
            self.warning = answer
        else:
            self.ddl = answer


def _read_datasets(warehouse: BigQueryWarehouse, tables: Tables) -> list[_Dataset]:
    datasets: dict[TableName, _Dataset] = {}
    for urn, table in tables.items():
        name = replace(table.name, table="")
        datasets.setdefault(name, _Dataset(name)).tables[urn] = table
    with thread_pool(_threads(warehouse)) as for_jobs, thread_pool(THREADS) as for_requests:
        jobs = for_jobs.map(lambda dataset: dataset.read_ddl(warehouse), datasets.values())
        requests = for_requests.map(lambda dataset: dataset.read(warehouse), datasets.values())
        list(chain(jobs, requests))  # waits for both, and raises what a thread raised
    return list(datasets.values())


def _threads(warehouse: BigQueryWarehouse) -> int:
    text = str(warehouse.config.get("max_threads_dataset_parallelism"))
    return max(int(text), 1) if text.isdecimal() else _DATASETS_AT_ONCE


def _run_source(
    warehouse: BigQueryWarehouse, config: Json, tables: Tables, advance: Callable[[], None], rows: ApiRows | None
) -> Extraction:
    _import_source()
    from catalog_sync.datahub.ingestion.capture import capture

    # The merge needs whole records, not patches. `steady_struct_separator` makes the threads safe.
    config["incremental_lineage"] = False
    config["max_threads_dataset_parallelism"] = 1 if rows else _threads(warehouse)  # threads only help to wait
    service = warehouse.service
    stop = Event()
    config["project_on_behalf"] = service.client.project  # or the source would load the credentials again to find it
    adjust = partial(adjust_bigquery_source, service.client, service.query, stop, rows)
    try:
        with steady_struct_separator(), urn_case(warehouse.platform.lowers_every_urn()):
            # In this thread, Ctrl-C would leave the source waiting for its own threads, and them for it.
            source = {"type": "bigquery", "config": config}
            sink = in_background(partial(capture, source, tables, advance, adjust)).result()
    finally:
        stop.set()
    check = RecordCheck(is_on(config, "include_table_constraints", True), GRANT if rows else GRANT_FOR_QUERIES)
    return check.extraction(sink, tables)
