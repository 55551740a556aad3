"""Spells what `tables.get` says as INFORMATION_SCHEMA does, since that is the spelling that DataHub stores."""

import json

from sqlglot.dialects.bigquery import BigQuery

from catalog_sync.model.change import Json

_SQL_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_RESERVED = BigQuery.Generator.RESERVED_KEYWORDS


def sql_type(field: Json, is_nested: bool = False) -> str:
    text = _SQL_NAMES.get(field["type"]) or str(field["type"])
    if text == "STRUCT":
        text += f"<{', '.join(map(_member, field.get('fields', [])))}>"
    elif "rangeElementType" in field:
        text += f"<{field['rangeElementType']['type']}>"
    elif sizes := [str(field[key]) for key in ("maxLength", "precision", "scale") if key in field]:
        text += f"({', '.join(sizes)})"
    if is_nested and field.get("collation"):
        text += f" COLLATE '{field['collation']}'"
    return f"ARRAY<{text}>" if field.get("mode") == "REPEATED" else text


def _member(field: Json) -> str:
    name = field["name"]
    is_plain = name.isascii() and name.isidentifier() and name.lower() not in _RESERVED
    if not is_plain:
        name = f"`{name}`"
    suffix = " NOT NULL" if field.get("mode") == "REQUIRED" else ""
    return f"{name} {sql_type(field, is_nested=True)}{suffix}"


def description_option(resource: Json) -> str | None:
    """Give the description of a table or a dataset as a string literal, with its quotes and escapes."""
    text = resource.get("description")
    return json.dumps(text, ensure_ascii=False) if text else None
