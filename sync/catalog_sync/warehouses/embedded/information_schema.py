"""Answers the INFORMATION_SCHEMA queries of DataHub's source, from tables in the form that `tables.get` returns.

This follows BigQuery's documentation, and shares no code with the tool's own reading of `tables.get`, which is tested
against it.
"""

import json
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import product

from catalog_sync.model.change import Json

_SQL_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_TABLE_TYPES = {"TABLE": "BASE TABLE", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}
_RESULT_TYPES = {
    "created": "TIMESTAMP",
    "last_altered": "TIMESTAMP",
    "snapshot_time": "TIMESTAMP",
    "ordinal_position": "INTEGER",
    "clustering_ordinal_position": "INTEGER",
}
_IDENTITY = {"table_catalog": "projectId", "table_schema": "datasetId", "table_name": "tableId"}
_RESERVED = re.compile(
    "ALL|AND|ANY|ARRAY|AS|ASC|ASSERT_ROWS_MODIFIED|AT|BETWEEN|BY|CASE|CAST|COLLATE|CONTAINS|CREATE|CROSS|CUBE|CURRENT|"
    "DEFAULT|DEFINE|DESC|DISTINCT|ELSE|END|ENUM|ESCAPE|EXCEPT|EXCLUDE|EXISTS|EXTRACT|FALSE|FETCH|FOLLOWING|FOR|FROM|"
    "FULL|GROUP|GROUPING|GROUPS|HASH|HAVING|IF|IGNORE|IN|INNER|INTERSECT|INTERVAL|INTO|IS|JOIN|LATERAL|LEFT|LIKE|LIMIT|"
    "LOOKUP|MERGE|NATURAL|NEW|NO|NOT|NULL|NULLS|OF|ON|OR|ORDER|OUTER|OVER|PARTITION|PRECEDING|PROTO|QUALIFY|RANGE|"
    "RECURSIVE|RESPECT|RIGHT|ROLLUP|ROWS|SELECT|SET|SOME|STRUCT|TABLESAMPLE|THEN|TO|TREAT|TRUE|UNBOUNDED|UNION|UNNEST|"
    "USING|WHEN|WHERE|WINDOW|WITH|WITHIN",
    re.IGNORECASE,
)


def query_kind(sql: str) -> str | None:
    signs = {
        "datasets": "INFORMATION_SCHEMA.SCHEMATA",
        "columns": "INFORMATION_SCHEMA.COLUMN_FIELD_PATHS",
        "constraints": "INFORMATION_SCHEMA.KEY_COLUMN_USAGE",
        "views": "table_type in ('VIEW'",
        "snapshots": "table_type = 'SNAPSHOT'",
        "tables": "table_type in ('BASE TABLE'",
        "ddl": "INFORMATION_SCHEMA.TABLES",
    }
    return next((kind for kind, sign in signs.items() if sign in sql), None)


def query_scope(sql: str) -> tuple[str, str | None]:
    """Return the project and the dataset that a query is about. The dataset is None if it is about all of them."""
    match = re.search(r"`([^`]+)`(?:\.`([^`]+)`)?\.INFORMATION_SCHEMA", sql)
    return (match[1], match[2]) if match else ("", None)


def answer(sql: str, tables: list[Json]) -> list[Json]:
    """Return the rows that answer the query, given the tables in its scope, or for SCHEMATA the datasets."""
    kind = query_kind(sql)
    if kind == "datasets":
        return list(map(_dataset, tables))
    if kind == "columns":
        return _rows_of_each(tables, _columns)
    if kind == "constraints":
        return _rows_of_each(tables, _constraints)
    if name_filter := re.search(r"table_name in \((.*)\)", sql, re.IGNORECASE):
        names = set(re.findall("'([^']*)'", name_filter[1]))
        tables = [table for table in tables if table["tableReference"]["tableId"] in names]
    rows = [_table(table) for table in tables]
    if kind == "ddl":
        return [{"table_name": row["table_name"], "ddl": row["ddl"]} for row in rows]
    condition = sql.partition("WHERE")[2]
    return [row for row in rows if f"'{row['table_type']}'" in condition]


def _rows_of_each(tables: list[Json], rows_of: Callable[[Json], Iterator[Json]]) -> list[Json]:
    rows = []
    for table in tables:
        rows += [_identity(table) | row for row in rows_of(table)]
    return rows


def result_page(rows: list[Json]) -> Json:
    """Format rows as `jobs.getQueryResults` returns them."""
    names = list(rows[0]) if rows else ["empty"]
    fields = [{"name": name, "type": _RESULT_TYPES.get(name, "STRING")} for name in names]
    cells = []
    for row in rows:
        cells.append({"f": [{"v": None if value is None else str(value)} for value in row.values()]})
    return {"jobComplete": True, "schema": {"fields": fields}, "totalRows": str(len(rows)), "rows": cells}


def _identity(table: Json) -> Json:
    return {column: table["tableReference"][key] for column, key in _IDENTITY.items()}


def _dataset(dataset: Json) -> Json:
    return {
        "table_schema": dataset["datasetReference"]["datasetId"],
        "created": int(dataset["creationTime"]) * 1000,
        "last_altered": int(dataset["lastModifiedTime"]) * 1000 if "lastModifiedTime" in dataset else None,
        "comment": _option_value(dataset.get("description")),
    }


def _option_value(value: object) -> str | None:
    return json.dumps(value, ensure_ascii=False) if value else None


def _table(table: Json) -> Json:
    ddl = _ddl(table)
    snapshot = table.get("snapshotDefinition", {})
    base = snapshot.get("baseTableReference", {})
    taken = snapshot.get("snapshotTime")
    labels = ", ".join(f'STRUCT("{key}", "{value}")' for key, value in table.get("labels", {}).items())
    return _identity(table) | {
        "table_type": "CLONE" if "cloneDefinition" in table else _TABLE_TYPES.get(table["type"], table["type"]),
        "created": int(table["creationTime"]) * 1000,
        "comment": _option_value(table.get("description")),
        "labels": f"[{labels}]" if labels else None,
        "ddl": ddl,
        "view_definition": ddl,
        "snapshot_time": taken and round(datetime.fromisoformat(taken.replace("Z", "+00:00")).timestamp() * 1e6),
        **{f"base_{column}": base.get(key) for column, key in _IDENTITY.items()},
    }


def _ddl(table: Json) -> str:
    name = ".".join(_identity(table).values())
    if query := (table.get("view") or table.get("materializedView", {})).get("query"):
        return f"CREATE {table['type'].replace('_', ' ')} `{name}`\nAS {query};"
    if base := table.get("snapshotDefinition", {}).get("baseTableReference"):
        return f"CREATE SNAPSHOT TABLE `{name}`\nCLONE `{'.'.join(base[key] for key in _IDENTITY.values())}`;"
    if external := table.get("externalDataConfiguration"):
        values = {
            "compression": external.get("compression"),
            "format": external.get("sourceFormat"),
            "max_bad_records": external.get("maxBadRecords"),
            "uris": external.get("sourceUris"),
        }
        given = {option: value for option, value in values.items() if value and value != "NONE"}
        options = ",\n".join(f"  {option}={_option_value(value)}" for option, value in given.items())
        return f"CREATE EXTERNAL TABLE `{name}`\nOPTIONS(\n{options}\n);"
    return f"CREATE TABLE `{name}`;"


def _constraints(table: Json) -> Iterator[Json]:
    """Join KEY_COLUMN_USAGE to CONSTRAINT_COLUMN_USAGE, which share only the constraint's name."""
    reference = table["tableReference"]
    keys = table.get("tableConstraints", {})
    primary = keys.get("primaryKey", {}).get("columns", [])
    constraints = [("pk$", "PRIMARY KEY", primary, reference, primary)]
    for number, key in enumerate(keys.get("foreignKeys", []), 1):
        referencing = [pair["referencingColumn"] for pair in key["columnReferences"]]
        referenced = [pair["referencedColumn"] for pair in key["columnReferences"]]
        name = key.get("name", f"fk${number}")
        constraints.append((name, "FOREIGN KEY", referencing, key["referencedTable"], referenced))
    for name, kind, columns, parent, parent_columns in constraints:
        for column, parent_column in product(columns, parent_columns):
            yield {
                "constraint_name": f"{reference['tableId']}.{name}",
                "constraint_type": kind,
                "referenced_catalog": parent["projectId"],
                "referenced_schema": parent["datasetId"],
                "referenced_table": parent["tableId"],
                "column_name": column,
                "referenced_column": parent_column,
            }


def _columns(table: Json) -> Iterator[Json]:
    clustering = table.get("clustering", {}).get("fields", [])
    partitioning = table.get("timePartitioning") or table.get("rangePartitioning") or {}
    for position, column in enumerate(table.get("schema", {}).get("fields", []), 1):
        name = column["name"]
        for path, field in _paths(column, name):
            yield {
                "column_name": name,
                "ordinal_position": position,
                "field_path": path,
                "is_nullable": "YES" if column.get("mode", "NULLABLE") == "NULLABLE" else "NO",
                "data_type": _sql_type(column) if field is column else None,
                "comment": field.get("description"),
                "is_partitioning_column": "YES" if partitioning.get("field") == name else "NO",
                "clustering_ordinal_position": clustering.index(name) + 1 if name in clustering else None,
            }


def _paths(field: Json, path: str) -> Iterator[tuple[str, Json]]:
    yield path, field
    for child in field.get("fields", []):
        yield from _paths(child, f"{path}.{child['name']}")


def _sql_type(field: Json, collation: str = "") -> str:
    match field:
        case {"type": "RECORD" | "STRUCT"}:
            name = f"STRUCT<{', '.join(map(_member, field['fields']))}>"
        case {"type": "RANGE", "rangeElementType": {"type": element}}:
            name = f"RANGE<{element}>"
        case {"type": kind, "precision": precision, "scale": scale}:
            name = f"{kind}({precision}, {scale})"
        case {"type": kind, "precision": size} | {"type": kind, "maxLength": size}:
            name = f"{kind}({size})"
        case _:
            name = _SQL_TYPES.get(field["type"]) or str(field["type"])
    return f"ARRAY<{name}{collation}>" if field.get("mode") == "REPEATED" else name + collation


def _member(field: Json) -> str:
    name = field["name"]
    if _RESERVED.fullmatch(name) or not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        name = f"`{name}`"
    collation = f" COLLATE '{field['collation']}'" if field.get("collation") else ""
    return f"{name} {_sql_type(field, collation)}{' NOT NULL' if field.get('mode') == 'REQUIRED' else ''}"
