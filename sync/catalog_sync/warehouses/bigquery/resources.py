"""Reads what `tables.get` says of a table: its kind, its fields, and the data tests that each field rules out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from google.cloud import bigquery

from catalog_sync.model.change import Json
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Field, Found

_KINDS = {"VIEW": "view", "MATERIALIZED_VIEW": "view", "SNAPSHOT": "snapshot"}
_NUMBERS = {"INTEGER", "INT64", "FLOAT", "FLOAT64", "NUMERIC", "BIGNUMERIC"}
_TIMES = {"TIMESTAMP", "DATETIME", "DATE", "STRING"}  # a string may hold one


def kind_of(table_type: str) -> str:
    return _KINDS.get(table_type, "table")


def read_table(name: TableName, table: bigquery.Table) -> Found:
    resource = table._properties  # `to_api_repr` would copy every field
    partitioning = resource.get("timePartitioning") or resource.get("rangePartitioning") or {}
    needs_filter = resource.get("requirePartitionFilter") or partitioning.get("requirePartitionFilter")
    return Found(
        replace(name, dataset=table.dataset_id, table=table.table_id),
        kind_of(table.table_type),
        tuple(_fields(resource.get("schema", {}))),
        table.description or "",
        (partitioning["field"],) if "field" in partitioning else (),
        tuple(table.clustering_fields or ()),
        resource,
        pseudo_columns=_pseudo_columns(resource),
        requires_partition_filter=bool(needs_filter),
        type_name=table.table_type,
    )


def _fields(parent: Json, prefix: str = "", in_array: bool = False) -> Iterator[Field]:
    for field in parent.get("fields", []):
        name = prefix + field["name"]
        type_name = field.get("type", "")
        is_array = field.get("mode") == "REPEATED"
        is_repeated = in_array or is_array
        comment = field.get("description") or ""
        yield Field(name, comment, _family(type_name), is_repeated, type_name, _unsupported_tests(field), is_array)
        yield from _fields(field, f"{name}.", is_repeated)


def _family(type_name: str) -> Literal["number", "boolean", "other"]:
    if type_name.startswith("BOOL"):
        return "boolean"
    return "number" if type_name in _NUMBERS else "other"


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
