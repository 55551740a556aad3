"""Every workaround for DataHub's SDK. Each fails loudly if what it patches has moved."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import takewhile
from threading import Event
from typing import Any

from catalog_sync.datahub.entities.fields import field_name
from catalog_sync.model.problem import ConfigError

# The methods through which the BigQuery source learns about datasets and tables.
_SCHEMA_READERS = (
    "get_datasets_for_project_id",
    "list_tables",
    "get_columns_for_dataset",
    "get_table_constraints_for_dataset",
    "get_tables_for_dataset",
    "get_views_for_dataset",
    "get_materialized_views_metadata",
    "get_snapshots_for_dataset",
)
_SKIPPED_PROCESSORS = (
    "EnsureAspectSizeProcessor",  # it cuts fields from a schema that is too large. Such a table must fail instead
    "AutoMaterializeReferencedTagsTermsProcessor",  # it searches every field, for records that the merge drops
    "AutoWorkunitsReporterProcessor",  # it fills a database with statistics that nobody reads
)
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
    from datahub.ingestion import workunit_processors
    from datahub.ingestion.api.common import RecordEnvelope

    skipped = [_required(workunit_processors, name) for name in _SKIPPED_PROCESSORS]
    _patch(pipeline.source, get_excluded_workunit_processors=lambda: skipped)
    # It checks each record against its model, which takes longer than making it. The catalog checks what is stored.
    _patch(
        _required(pipeline, "extractor"),
        get_records=lambda unit: [RecordEnvelope(unit.metadata, {"workunit_id": unit.id})],
    )


def schema_as_json(value: Any) -> Any:
    """Serialise a `schemaMetadata` as the SDK would. Its own way checks each value again at every level above it."""
    if isinstance(value, list):
        return [schema_as_json(child) for child in value]
    if not hasattr(value, "RECORD_SCHEMA"):
        return value
    record = {
        name: child if type(child) in (str, bool) else schema_as_json(child)
        for name, child in value.items()
        if child is not None
    }
    for name in _unions(value.__class__):
        record[name] = {value.get(name).RECORD_SCHEMA.fullname.replace(".pegasus2avro", ""): record[name]}
    return record


@cache
def _unions(kind: Any) -> list[str]:
    """List the fields that hold one of several kinds of record. JSON gives such a value under its kind's name."""
    unions = []
    for field in _required(kind, "RECORD_SCHEMA").fields:
        branches = [branch for branch in getattr(field.type, "schemas", ()) if branch.type != "null"]
        if len(branches) > 1:
            unions.append(field.name)
    return unions


@contextmanager
def steady_struct_separator() -> Iterator[None]:
    """Hold the separator of a struct's types at a space.

    Each of the BigQuery source's threads sets it to a space and back, unlocked, and others then lose fields.
    """
    from datahub.utilities.hive_schema_to_avro import HiveColumnToAvroConverter

    before = _required(HiveColumnToAvroConverter, "_STRUCT_TYPE_SEPARATOR")
    _patch(HiveColumnToAvroConverter, _STRUCT_TYPE_SEPARATOR=" ")
    try:
        yield
    finally:
        _patch(HiveColumnToAvroConverter, _STRUCT_TYPE_SEPARATOR=before)


@contextmanager
def urn_case(is_lower: bool) -> Iterator[None]:
    """Set whether the SDK lowers every URN. An earlier pipeline of a host program can have left that on for good."""
    from datahub.emitter import mce_builder

    before = _required(mce_builder, "DATASET_URN_TO_LOWER")
    _patch(mce_builder, DATASET_URN_TO_LOWER=is_lower)
    try:
        yield
    finally:
        _patch(mce_builder, DATASET_URN_TO_LOWER=before)


def adjust_bigquery_source(client: Any, query: Callable[..., Any], stop: Event, rows: Any, source: Any) -> None:
    """Give the source our client, our way to run a job and any `rows`, and make it end when `stop` is set."""
    # The source's own requests have no time-out, its retries last up to 40 minutes, and it waits for a job for ever.
    api = _required(source, "bigquery_data_dictionary")
    generator = _required(source, "bq_schema_extractor")
    _required(api, "bq_client").close()
    _patch(api, bq_client=client, get_query_result=query)
    if rows:
        _patch(api, get_query_result=_unexpected_job, **{name: getattr(rows, name) for name in _SCHEMA_READERS})
    _patch(generator, gen_schema_fields=partial(_schema_fields, _required(generator, "gen_schema_fields")))
    _patch(generator, _process_schema=partial(_read_until_stopped, stop, _required(generator, "_process_schema")))


def bigquery_table(row: Any, listed: Any) -> Any:
    """Have the source make its table from a row and an item of `tables.list`. It has no public way to do that."""
    from datahub.ingestion.source.bigquery_v2.bigquery_schema import BigQuerySchemaApi

    return _required(BigQuerySchemaApi, "_make_bigquery_table")(row, listed)


def _required(target: Any, name: str) -> Any:
    if not hasattr(target, name):
        raise _wrong_version(f"has no `{name}`, which catalog-sync must replace or call")
    return getattr(target, name)


def _patch(target: Any, **replacements: Any) -> None:
    for name, replacement in replacements.items():
        _required(target, name)
        setattr(target, name, replacement)


def _wrong_version(fault: str) -> ConfigError:
    fix = "Install the version in catalog-sync's requirements.txt."
    return ConfigError("sdk-version", f"This version of DataHub's SDK {fault}.", fix)


def _unexpected_job(*arguments: Any, **options: Any) -> None:
    raise _wrong_version("runs a query that catalog-sync cannot answer from BigQuery's API")


def _read_until_stopped(
    stop: Event, read_dataset: Callable[..., Iterator[Any]], *arguments: Any, **options: Any
) -> Iterator[Any]:
    if not stop.is_set():
        yield from takewhile(lambda _: not stop.is_set(), read_dataset(*arguments, **options))


def _schema_fields(original: Callable[[list[Any], Any], list[Any]], rows: list[Any], constraints: Any) -> list[Any]:
    """Replace the source's `gen_schema_fields`, calling it for one column at a time.

    The original searches all fields for each nested comment, which takes minutes for a wide table.
    """
    fields: list[Any] = []
    nested: dict[str, Any] = {}
    for row in rows:
        if row.data_type is not None:  # a column. The rows of its nested fields follow it
            of_column = original([row], constraints)
            fields += of_column
            nested = {field_name(field.fieldPath.lower()): field for field in reversed(of_column)}
        elif row.comment and (field := nested.get(row.field_path.lower())) is not None:
            field.description = row.comment
    return fields
