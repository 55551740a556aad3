"""Runs DataHub's source for each kind of warehouse, and keeps its records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_sync.datahub.ingestion.extraction import AreUnchanged, Extraction, RecordCheck
from catalog_sync.datahub.workarounds import silence_sdk, urn_case
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.warehouse import Found, Warehouse
from catalog_sync.warehouses.imports import import_large

if TYPE_CHECKING:
    from catalog_sync.warehouses.bigquery.client import BigQueryWarehouse
    from catalog_sync.warehouses.relational.client import RelationalWarehouse


def parse_settings(source_type: str, config: Json) -> Any:
    """Have the source check a recipe's settings. Using its own class gives every stage the same credentials."""
    from pydantic import ValidationError

    silence_sdk()
    module, name = _SOURCES[source_type].settings_class.split(":")
    try:
        return getattr(import_large(f"datahub.ingestion.source.{module}"), name).model_validate(config)
    except ValidationError as error:
        # The error's own text can quote the credentials.
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        message = f"DataHub's source rejects its settings. {faults}"
        raise ConfigError("recipe", message, "Correct the template.") from None


def extract(
    warehouse: Warehouse,
    tables: Mapping[str, Found],
    advance: Callable[[], None],
    are_unchanged: AreUnchanged = lambda keys: False,
) -> Extraction:
    return _SOURCES[warehouse.platform.id].run(warehouse, tables, advance, are_unchanged)


def _from_bigquery(
    warehouse: BigQueryWarehouse, tables: Mapping[str, Found], advance: Callable[[], None], are_unchanged: AreUnchanged
) -> Extraction:
    # Imported late, since other platforms need none of Google's libraries.
    from catalog_sync.datahub.ingestion.bigquery_source import from_bigquery

    return from_bigquery(warehouse, tables, advance, are_unchanged)


def _from_database(
    warehouse: RelationalWarehouse,
    tables: Mapping[str, Found],
    advance: Callable[[], None],
    are_unchanged: AreUnchanged,
) -> Extraction:
    """Always run the source, since it reads more of the database than `tables` holds."""
    from catalog_sync.datahub.ingestion.capture import capture  # the SDK takes seconds to import

    config = warehouse.platform.narrow(warehouse.config, [table.name for table in tables.values()])
    # The source opens its own connections, with no time limits.
    source = {"type": warehouse.platform.id, "config": config}
    with urn_case(warehouse.platform.lowers_every_urn()):
        sink = warehouse.while_advancing(partial(capture, source, tables), advance)
    return RecordCheck(True, warehouse.platform.grant).extraction(sink, tables)


class _Source(NamedTuple):
    settings_class: str  # as `module:Class`, under `datahub.ingestion.source`
    run: Callable[..., Extraction]


_SOURCES = {
    "bigquery": _Source("bigquery_v2.bigquery_config:BigQueryV2Config", _from_bigquery),
    "postgres": _Source("sql.postgres.source:PostgresConfig", _from_database),
    "mysql": _Source("sql.mysql:MySQLConfig", _from_database),
}
