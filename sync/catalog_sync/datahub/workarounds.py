"""Every workaround for DataHub's SDK. Each fails loudly if what it patches has moved."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import takewhile
from threading import Event
from typing import Any

from catalog_sync.datahub.fields import field_name
from catalog_sync.model.problem import ConfigError

_SWITCHES = {"DATAHUB_TELEMETRY_ENABLED": "false", "SENTRY_DSN": ""}


@cache
def silence_sdk() -> None:
    """Stop the SDK's reports to third parties. Call this before importing the SDK, which reads both switches once."""
    saved = {name: os.environ[name] for name in _SWITCHES if name in os.environ}
    os.environ.update(_SWITCHES)
    try:
        from datahub.telemetry.telemetry import telemetry_instance
    finally:
        # A host program, such as Airflow, may need its own Sentry address.
        for name in _SWITCHES:
            del os.environ[name]
        os.environ.update(saved)
    # The host program may also have imported the SDK first.
    _patch(telemetry_instance, enabled=False, sentry_enabled=False)


def adjust_pipeline(pipeline: Any) -> None:
    # It asks the package index and GitHub for the latest version, and no setting turns that off.
    _patch(pipeline, _warn_old_cli_version=lambda: None)
    # It serialises each schema once more, to cut fields from one that is too large. Such a table must fail instead.
    _patch(pipeline.source, get_excluded_workunit_processors=lambda: ["EnsureAspectSizeProcessor"])


@contextmanager
def steady_struct_separator() -> Iterator[None]:
    """Each of the BigQuery source's threads sets this to a space and back, unlocked, and others then lose fields."""
    from datahub.utilities.hive_schema_to_avro import HiveColumnToAvroConverter

    before = HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR
    _patch(HiveColumnToAvroConverter, _STRUCT_TYPE_SEPARATOR=" ")
    try:
        yield
    finally:
        _patch(HiveColumnToAvroConverter, _STRUCT_TYPE_SEPARATOR=before)


@contextmanager
def urn_case(is_lower: bool) -> Iterator[None]:
    """Set whether the SDK lowers every URN. An earlier pipeline of a host program can have left that on for good."""
    from datahub.emitter import mce_builder

    before = mce_builder.DATASET_URN_TO_LOWER
    _patch(mce_builder, DATASET_URN_TO_LOWER=is_lower)
    try:
        yield
    finally:
        _patch(mce_builder, DATASET_URN_TO_LOWER=before)


def adjust_bigquery_source(client: Any, query: Callable[..., Any], stop: Event, source: Any) -> None:
    """Give the source our client and our way to run a job, and make it end when `stop` is set."""
    # The source's own requests have no time-out, its retries last up to 40 minutes, and it waits for a job for ever.
    api, generator = source.bigquery_data_dictionary, source.bq_schema_extractor
    api.bq_client.close()
    _patch(api, bq_client=client, get_query_result=query)
    _patch(generator, gen_schema_fields=partial(_fields, generator.gen_schema_fields))
    _patch(generator, _process_schema=partial(_until, stop, generator._process_schema))


def _patch(target: Any, **replacements: Any) -> None:
    for name, replacement in replacements.items():
        if not hasattr(target, name):
            message = f"This version of DataHub's SDK has no `{name}`, which catalog-sync must replace."
            raise ConfigError("sdk-version", message, "Install the version in catalog-sync's requirements.txt.")
        setattr(target, name, replacement)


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
