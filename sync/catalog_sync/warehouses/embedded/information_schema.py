"""Answers the INFORMATION_SCHEMA queries of DataHub's source, from tables in the form that `tables.get` returns.

This follows BigQuery's documentation, and shares no code with the tool's own reading of `tables.get`, which is tested
against it.
"""

import json
import re
from collections.abc import Iterator
from datetime import datetime

from catalog_sync.model.change import Json

_SQL_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_TABLE_TYPES = {"TABLE": "BASE TABLE", "MATERIALIZED_VIEW": "MATERIALIZED VIEW"}
_RESULT_TYPES = dict.fromkeys(("created", "last_altered", "snapshot_time"), "TIMESTAMP")
_RESULT_TYPES |= dict.fromkeys(("ordinal_position", "clustering_ordinal_position"), "INTEGER")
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
        return [_identity(table) | row for table in tables for row in _columns(table)]
    if kind == "constraints":
        return [_identity(table) | row for table in tables for row in _constraints(table)]
    if only := re.search(r"table_name in \((.*)\)", sql, re.IGNORECASE):
        names = set(re.findall("'([^']*)'", only[1]))
        tables = [table for table in tables if table["tableReference"]["tableId"] in names]
    if kind == "ddl":
        return [{column: row[column] for column in ("table_name", "ddl")} for row in map(_table, tables)]
    return [row for row in map(_table, tables) if f"'{row['table_type']}'" in sql.partition("WHERE")[2]]


def result_page(rows: list[Json]) -> Json:
    """Format rows as `jobs.getQueryResults` returns them."""
    fields = [{"name": name, "type": _RESULT_TYPES.get(name, "STRING")} for name in (rows[0] if rows else ["empty"])]
    cells = [{"f": [{"v": None if value is None else str(value)} for value in row.values()]} for row in rows]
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
    ddl, snapshot = _ddl(table), table.get("snapshotDefinition", {})
    base, taken = snapshot.get("baseTableReference", {}), snapshot.get("snapshotTime")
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
        keys = {"compression": "compression", "format": "sourceFormat", "max_bad_records": "maxBadRecords"}
        values = {option: external.get(key) for option, key in (keys | {"uris": "sourceUris"}).items()}
        options = ",\n".join(f"  {key}={_option_value(one)}" for key, one in values.items() if one and one != "NONE")
        return f"CREATE EXTERNAL TABLE `{name}`\nOPTIONS(\n{options}\n);"
    return f"CREATE TABLE `{name}`;"


def _constraints(table: Json) -> Iterator[Json]:
    """Join KEY_COLUMN_USAGE to CONSTRAINT_COLUMN_USAGE, which share only the constraint's name."""
    own, keys = table["tableReference"], table.get("tableConstraints", {})
    primary = keys.get("primaryKey", {}).get("columns", [])
    constraints = [("pk$", "PRIMARY KEY", primary, own, primary)]
    for number, key in enumerate(keys.get("foreignKeys", []), 1):
        sides = ([pair[side] for pair in key["columnReferences"]] for side in ("referencingColumn", "referencedColumn"))
        constraints.append(
            (key.get("name", f"fk${number}"), "FOREIGN KEY", next(sides), key["referencedTable"], next(sides))
        )
    for name, kind, columns, parent, used in constraints:
        row = {"constraint_name": f"{own['tableId']}.{name}", "constraint_type": kind}
        row |= {"referenced_catalog": parent["projectId"], "referenced_schema": parent["datasetId"]}
        row |= {"referenced_table": parent["tableId"]}
        yield from (row | {"column_name": one, "referenced_column": other} for one in columns for other in used)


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
