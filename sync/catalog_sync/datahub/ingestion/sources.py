"""Runs DataHub's source for each kind of warehouse, and keeps its records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from catalog_sync.datahub.ingestion.capture import capture
from catalog_sync.datahub.ingestion.extraction import Extraction, RecordCheck
from catalog_sync.datahub.workarounds import urn_case
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.warehouse import Found, Warehouse
from catalog_sync.warehouses.imports import import_large

if TYPE_CHECKING:
    from catalog_sync.warehouses.bigquery.client import BigQueryWarehouse
    from catalog_sync.warehouses.relational import RelationalWarehouse


def parse_settings(source_type: str, config: Json) -> Any:
    """Have the source check a recipe's settings. Using its own class gives every stage the same credentials."""
    from pydantic import ValidationError

    module, name = _SOURCES[source_type][0].split(":")
    try:
        return getattr(import_large(f"datahub.ingestion.source.{module}"), name).model_validate(config)
    except ValidationError as error:
        # The error's own text can quote the credentials.
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        message = f"DataHub's source rejects its settings. {faults}"
        raise ConfigError("recipe", message, "Correct the template.") from None


def extract(warehouse: Warehouse, tables: Mapping[str, Found], advance: Callable[[], None]) -> Extraction:
    with urn_case(warehouse.platform.lowers_every_urn()):
        return _SOURCES[warehouse.platform.id][1](warehouse, tables, advance)


def _from_bigquery(
    warehouse: BigQueryWarehouse, tables: Mapping[str, Found], advance: Callable[[], None]
) -> Extraction:
    import_large("datahub.ingestion.source.bigquery_v2.bigquery")
    from catalog_sync.datahub.ingestion.bigquery_source import (
        from_bigquery,  # other platforms need none of Google's libraries
    )

    return from_bigquery(warehouse, tables, advance)


def _from_database(
    warehouse: RelationalWarehouse, tables: Mapping[str, Found], advance: Callable[[], None]
) -> Extraction:
    config = warehouse.platform.narrow(warehouse.config, [table.name for table in tables.values()])
    # The source opens its own connections, with no time limits.
    source = {"type": warehouse.platform.id, "config": config}
    sink = warehouse.while_advancing(partial(capture, source, tables), advance)
    return RecordCheck(True, warehouse.platform.grant).extraction(sink, tables)


# Each source's class of settings, and how to run it.
_SOURCES: dict[str, tuple[str, Callable[..., Extraction]]] = {
    "bigquery": ("bigquery_v2.bigquery_config:BigQueryV2Config", _from_bigquery),
    "postgres": ("sql.postgres.source:PostgresConfig", _from_database),
    "mysql": ("sql.mysql:MySQLConfig", _from_database),
}
