"""Names and types BigQuery's columns as OpenMetadata's own connector does."""

from collections import defaultdict
from collections.abc import Iterable

from catalog_sync.model.change import Json
from catalog_sync.model.warehouse import Field
from catalog_sync.openmetadata.names import stored_name

_SAME = ("STRING", "DATE", "TIME", "DATETIME", "TIMESTAMP", "GEOGRAPHY", "INTERVAL", "STRUCT")
# The connector's type for each of BigQuery's. It really does store NUMERIC as INT, and a changed type loses lineage.
_TYPES = {
    **{name: name for name in _SAME},
    "INT64": "INT",
    "NUMERIC": "INT",
    "BIGNUMERIC": "INT",
    "FLOAT64": "FLOAT",
    "JSON": "VARCHAR",
    "BYTES": "BINARY",
    "BOOL": "BOOLEAN",
}
_API_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


def columns_of(fields: Iterable[Field]) -> list[Json]:
    children: defaultdict[str, list[Field]] = defaultdict(list)
    for field in fields:
        children[field.name.rpartition(".")[0]].append(field)

    def column_of(field: Field) -> Json:
        warehouse_type = _API_NAMES.get(field.type_name, field.type_name)
        stored_type = _TYPES.get(warehouse_type, "UNKNOWN")
        column: Json = {"name": stored_name(field.name.rpartition(".")[2]), "dataType": stored_type}
        if stored_type in ("VARCHAR", "BINARY"):
            column["dataLength"] = 1
        if field.comment:
            column["description"] = field.comment
        shown = warehouse_type.lower()
        if stored_type == "STRUCT":
            column["children"] = list(map(column_of, children[field.name]))
            members = ",".join(f"{child['name']}:{child['dataTypeDisplay']}" for child in column["children"])
            shown = f"struct<{members}>"
        if field.is_array:
            return column | {"dataType": "ARRAY", "arrayDataType": stored_type, "dataTypeDisplay": f"array<{shown}>"}
        return column | {"dataTypeDisplay": shown}

    return list(map(column_of, children[""]))


def shown_type(column: Json) -> str:
    return str(column.get("dataTypeDisplay") or column.get("dataType", ""))


def warehouse_types(column: Json) -> tuple[str, ...]:
    """List the BigQuery types that a stored column may have."""
    is_array = column.get("dataType") == "ARRAY"
    kind = column.get("arrayDataType" if is_array else "dataType")
    names = [name for name, stored in _TYPES.items() if kind in (stored, name)] or [*_TYPES, "RANGE"]
    return tuple(f"ARRAY<{name}>" if is_array else name for name in names)
