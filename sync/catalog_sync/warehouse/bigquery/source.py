"""Runs DataHub's BigQuery source, working around two of its faults."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from datahub.utilities.hive_schema_to_avro import HiveColumnToAvroConverter

from catalog_sync.core.change import Json
from catalog_sync.plan.fields import field_name
from catalog_sync.warehouse.capture import CaptureSink, capture


def run_source(config: Json, urns: Collection[str], advance: Callable[[], None]) -> CaptureSink:
    # Each of the source's threads sets this to a space and back, unlocked, and others then lose nested fields.
    before = HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR
    HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR = " "
    try:
        return capture({"type": "bigquery", "config": config}, urns, advance, _adjust)
    finally:
        HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR = before


def _adjust(source: Any) -> None:
    generator = source.bq_schema_extractor
    generator.gen_schema_fields = partial(_fields, generator.gen_schema_fields)


def _fields(original: Callable[[list[Any], Any], list[Any]], rows: list[Any], constraints: Any) -> list[Any]:
    """The original searches all fields for each nested comment, which takes minutes for a wide table."""
    fields: list[Any] = []
    nested: dict[str, Any] = {}
    for row in rows:
        if row.data_type is not None:  # a column. The rows of its nested fields follow it
            own = original([row], constraints)
            fields += own
            nested = {field_name(field.fieldPath.lower()): field for field in reversed(own)}
        elif row.comment and (field := nested.get(row.field_path.lower())) is not None:
            field.description = row.comment
    return fields
