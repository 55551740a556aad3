"""Answers the INFORMATION_SCHEMA queries of DataHub's source, from tables in the form that `tables.get` returns."""

import json
import re
from collections.abc import Iterator

from catalog_sync.model.change import Json

_SQL_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_TABLE_TYPES = {"TABLE": "BASE TABLE", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}
_RESULT_TYPES = {"created": "TIMESTAMP", "ordinal_position": "INTEGER", "clustering_ordinal_position": "INTEGER"}
_IDENTITY = {"table_catalog": "projectId", "table_schema": "datasetId", "table_name": "tableId"}
CREATED_MS = 1_704_067_200_000  # fixed, so that building again changes nothing


def query_kind(sql: str) -> str | None:
    signs = {
        "datasets": "INFORMATION_SCHEMA.SCHEMATA",
        "columns": "INFORMATION_SCHEMA.COLUMN_FIELD_PATHS",
        "constraints": "INFORMATION_SCHEMA.KEY_COLUMN_USAGE",
        "views": "table_type in ('VIEW'",
        "snapshots": "table_type = 'SNAPSHOT'",
        "tables": "table_type in ('BASE TABLE'",
    }
    return next((kind for kind, sign in signs.items() if sign in sql), None)


def query_scope(sql: str) -> tuple[str, str | None]:
    """Return the project and the dataset that a query is about. The dataset is None if it is about all of them."""
    match = re.search(r"`([^`]+)`(?:\.`([^`]+)`)?\.INFORMATION_SCHEMA", sql)
    return (match[1], match[2]) if match else ("", None)


def answer(sql: str, tables: list[Json]) -> list[Json]:
    """Return the rows that answer the query, given the tables in its scope."""
    kind = query_kind(sql)
    if kind == "datasets":
        names = sorted({table["tableReference"]["datasetId"] for table in tables})
        return [{"table_schema": n, "created": CREATED_MS * 1000, "last_altered": None, "comment": None} for n in names]
    if kind == "columns":
        return [_identity(table) | row for table in tables for row in _columns(table)]
    if kind == "constraints":
        constraint = {"constraint_name": "pk$", "constraint_type": "PRIMARY KEY"}
        keys = [(one, one.get("tableConstraints", {}).get("primaryKey", {}).get("columns", [])) for one in tables]
        return [_identity(table) | constraint | {"column_name": name} for table, names in keys for name in names]
    only = re.search(r"t\.table_name in \((.*)\)", sql)
    rows = [row for row in map(_table, tables) if f"'{row['table_type']}'" in sql.partition("WHERE")[2]]
    return [row for row in rows if not only or f"'{row['table_name']}'" in only[1]]


def result_page(rows: list[Json]) -> Json:
    """Format rows as `jobs.getQueryResults` returns them."""
    fields = [{"name": name, "type": _RESULT_TYPES.get(name, "STRING")} for name in (rows[0] if rows else ["empty"])]
    cells = [{"f": [{"v": None if value is None else str(value)} for value in row.values()]} for row in rows]
    return {"jobComplete": True, "schema": {"fields": fields}, "totalRows": str(len(rows)), "rows": cells}


def _identity(table: Json) -> Json:
    return {column: table["tableReference"][key] for column, key in _IDENTITY.items()}


def _table(table: Json) -> Json:
    name = ".".join(_identity(table).values())
    query = (table.get("view") or table.get("materializedView", {})).get("query")
    ddl = f"CREATE VIEW `{name}`\nAS {query};" if query else f"CREATE TABLE `{name}`;"
    base = table.get("snapshotDefinition", {}).get("baseTableReference", {})
    labels = ", ".join(f'STRUCT("{key}", "{value}")' for key, value in table.get("labels", {}).items())
    return _identity(table) | {
        "table_type": _TABLE_TYPES.get(table["type"], table["type"]),
        "created": int(table.get("creationTime", CREATED_MS)) * 1000,
        "comment": json.dumps(table["description"], ensure_ascii=False) if table.get("description") else None,
        "labels": f"[{labels}]" if labels else None,
        "ddl": ddl,
        "view_definition": ddl,
        "snapshot_time": None,
        **{f"base_{column}": base.get(key) for column, key in _IDENTITY.items()},
    }


def _columns(table: Json) -> Iterator[Json]:
    clustering = table.get("clustering", {}).get("fields", [])
    for position, column in enumerate(table["schema"]["fields"], 1):
        name = column["name"]
        for path, field in _paths(column, name):
            yield {
                "column_name": name,
                "ordinal_position": position,
                "field_path": path,
                "is_nullable": "YES" if column.get("mode", "NULLABLE") == "NULLABLE" else "NO",
                "data_type": _sql_type(column) if field is column else None,
                "comment": field.get("description"),
                "is_partitioning_column": "YES" if table.get("timePartitioning", {}).get("field") == name else "NO",
                "clustering_ordinal_position": clustering.index(name) + 1 if name in clustering else None,
            }


def _paths(field: Json, path: str) -> Iterator[tuple[str, Json]]:
    yield path, field
    for child in field.get("fields", []):
        yield from _paths(child, f"{path}.{child['name']}")


def _sql_type(field: Json) -> str:
    name = _SQL_TYPES.get(field["type"]) or str(field["type"])
    if name == "RECORD":
        name = f"STRUCT<{', '.join(map(_member, field['fields']))}>"
    return f"ARRAY<{name}>" if field.get("mode") == "REPEATED" else name


def _member(field: Json) -> str:
    name = field["name"] if re.fullmatch(r"\w+", field["name"]) else f"`{field['name']}`"
    return f"{name} {_sql_type(field)}{' NOT NULL' if field.get('mode') == 'REQUIRED' else ''}"
