"""Runs DataHub's BigQuery source, working around its faults."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import takewhile
from threading import Event
from typing import Any

from datahub.utilities.hive_schema_to_avro import HiveColumnToAvroConverter

from catalog_sync.datahub.capture import CaptureSink, capture
from catalog_sync.datahub.fields import field_name
from catalog_sync.model.change import Json
from catalog_sync.warehouses.bigquery.service import Service
from catalog_sync.warehouses.waiting import in_background


def run_source(service: Service, config: Json, urns: Collection[str], advance: Callable[[], None]) -> CaptureSink:
    # Each of the source's threads sets this to a space and back, unlocked, and others then lose nested fields.
    before = HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR
    HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR = " "
    # In this thread, Ctrl-C would leave the source waiting for its own threads, and them for it.
    stop = Event()
    try:
        source = {"type": "bigquery", "config": config}
        return in_background(partial(capture, source, urns, advance, partial(_adjust, service, stop))).result()
    except KeyboardInterrupt:
        service.stop()
        raise
    finally:
        stop.set()
        HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR = before


def _adjust(service: Service, stop: Event, source: Any) -> None:
    # The source's own requests have no time-out, its retries last up to 40 minutes, and it waits for a job for ever.
    api = source.bigquery_data_dictionary
    api.bq_client.close()
    api.bq_client, api.get_query_result = service.client, service.query
    generator = source.bq_schema_extractor
    generator.gen_schema_fields = partial(_fields, generator.gen_schema_fields)
    generator._process_schema = partial(_until, stop, generator._process_schema)


def _until(stop: Event, read_dataset: Callable[..., Iterator[Any]], *arguments: Any, **options: Any) -> Iterator[Any]:
    if not stop.is_set():
        yield from takewhile(lambda _: not stop.is_set(), read_dataset(*arguments, **options))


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
