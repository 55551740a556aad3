"""A schema is a list of columns, each with a `name` and a `type`, and perhaps `repeated` and `fields`."""

_STANDARD_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


def from_bigquery(fields):
    columns = {}
    for field in fields:
        kind = field["type"].upper()
        column = {"name": str(field["name"]), "type": _STANDARD_NAMES.get(kind, kind)}
        if field.get("mode") == "REPEATED":
            column["repeated"] = True
        if column["type"] == "STRUCT":
            column["fields"] = from_bigquery(field.get("fields") or [])
        columns.setdefault(column["name"].lower(), column)
    return list(columns.values())


def walk(columns, prefix=""):
    """Yield each column and field with its dotted name in lower case, parents first."""
    for column in columns:
        name = prefix + column["name"].lower()
        yield name, column
        yield from walk(column.get("fields", ()), f"{name}.")


def ancestry(dotted):
    """List a dotted name and the names of the structs that hold it, outermost first."""
    parts = dotted.split(".")
    return [".".join(parts[: depth + 1]) for depth in range(len(parts))]


def type_sql(column):
    kind = column["type"]
    if kind == "STRUCT":
        fields = ", ".join(f"`{field['name']}` {type_sql(field)}" for field in column["fields"])
        kind = f"STRUCT<{fields}>"
    return f"ARRAY<{kind}>" if column.get("repeated") else kind


def model_sql(columns):
    """Write a query that gives this schema."""
    return "SELECT\n" + ",\n".join(f"  CAST(NULL AS {type_sql(column)}) AS `{column['name']}`" for column in columns)
