"""Runs DataHub's source for each kind of warehouse, and keeps its records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pkgutil import resolve_name
from threading import Event
from typing import TYPE_CHECKING, Any

from catalog_sync.datahub.capture import capture
from catalog_sync.datahub.extraction import Extraction, RecordCheck
from catalog_sync.datahub.workarounds import adjust_bigquery_source, steady_struct_separator, urn_case
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.warehouse import Found, Warehouse
from catalog_sync.warehouses.recipe import environment_lowers_urns, is_on, lowers_urns
from catalog_sync.warehouses.waiting import in_background

if TYPE_CHECKING:
    from catalog_sync.warehouses.bigquery.client import BigQueryWarehouse
    from catalog_sync.warehouses.relational import RelationalWarehouse

_IF_SILENT = "Run again. The source cannot read a struct with a NOT NULL field, or a space in a field's name."


def parse_settings(source_type: str, config: Json) -> Any:
    """Have the source check a recipe's settings. Using its own class gives every stage the same credentials."""
    from pydantic import ValidationError

    try:
        return resolve_name(f"datahub.ingestion.source.{_SOURCES[source_type][0]}").model_validate(config)
    except ValidationError as error:
        # The error's own text can quote the credentials.
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        message = f"DataHub's source rejects its settings. {faults}"
        raise ConfigError("recipe", message, "Correct the template.") from None


def extract(warehouse: Warehouse, tables: Mapping[str, Found], advance: Callable[[], None]) -> Extraction:
    config = warehouse.platform.narrow(warehouse.config, [table.name for table in tables.values()])
    with urn_case(environment_lowers_urns()):
        return _SOURCES[warehouse.platform.id][1](warehouse, config, tables, advance)


def _from_bigquery(
    warehouse: BigQueryWarehouse, config: Json, tables: Mapping[str, Found], advance: Callable[[], None]
) -> Extraction:
    # The merge needs whole records, not patches. `steady_struct_separator` makes the threads safe.
    config["incremental_lineage"] = False
    config["max_threads_dataset_parallelism"] = warehouse.config.get("max_threads_dataset_parallelism", 20)
    if not lowers_urns(config):  # or a view could share a table's URN, which must be noticed
        kinds = {table.kind for table in tables.values()}  # each other kind would cost a job in every dataset
        # With neither tables nor views, the source would read no snapshots.
        reads_views = "view" in kinds or not config.get("include_tables", True)
        config |= {"include_views": reads_views, "include_table_snapshots": "snapshot" in kinds}
    service, stop = warehouse.service, Event()
    adjust = partial(adjust_bigquery_source, service.client, service.query, stop)
    try:
        with steady_struct_separator():
            # In this thread, Ctrl-C would leave the source waiting for its own threads, and them for it.
            source = {"type": "bigquery", "config": config}
            sink = in_background(partial(capture, source, tables, advance, adjust)).result()
    except KeyboardInterrupt:
        service.stop()
        raise
    finally:
        stop.set()
    check = RecordCheck(is_on(config, "include_table_constraints", True), warehouse.grant, _IF_SILENT)
    return check.extraction(sink, tables)


def _from_database(
    warehouse: RelationalWarehouse, config: Json, tables: Mapping[str, Found], advance: Callable[[], None]
) -> Extraction:
    # The source opens its own connections, with no time limits.
    source = {"type": warehouse.platform.id, "config": config}
    sink = warehouse.while_advancing(partial(capture, source, tables), advance)
    return RecordCheck(True, warehouse.platform.grant, "Run again, with --verbose.").extraction(sink, tables)


# Each source's class of settings, and how to run it.
_SOURCES: dict[str, tuple[str, Callable[..., Extraction]]] = {
    "bigquery": ("bigquery_v2.bigquery_config:BigQueryV2Config", _from_bigquery),
    "postgres": ("sql.postgres.source:PostgresConfig", _from_database),
    "mysql": ("sql.mysql:MySQLConfig", _from_database),
}
