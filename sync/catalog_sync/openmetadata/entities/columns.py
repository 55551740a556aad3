"""Names and types BigQuery's columns as OpenMetadata's own connector does."""

from collections import defaultdict
from collections.abc import Iterable

from catalog_sync.model.change import Json
from catalog_sync.model.warehouse import Field
from catalog_sync.openmetadata.names import stored_name

_SAME = ("STRING", "DATE", "TIME", "DATETIME", "TIMESTAMP", "GEOGRAPHY", "INTERVAL")
# The connector's type for each of BigQuery's. It really does store NUMERIC as INT, and a changed type loses lineage.
_TYPES = {name: name for name in (*_SAME, "STRUCT")} | dict.fromkeys(("INT64", "NUMERIC", "BIGNUMERIC"), "INT")
_TYPES |= {"FLOAT64": "FLOAT", "JSON": "VARCHAR", "BYTES": "BINARY", "BOOL": "BOOLEAN"}
_API_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}


def columns_of(fields: Iterable[Field]) -> list[Json]:
    children: defaultdict[str, list[Field]] = defaultdict(list)
    for field in fields:
        children[field.name.rpartition(".")[0]].append(field)

    def column(field: Field) -> Json:
        kind = _TYPES.get(name := _API_NAMES.get(field.type_name, field.type_name), "UNKNOWN")
        own: Json = {"name": stored_name(field.name.rpartition(".")[2]), "dataType": kind}
        own |= {"dataLength": 1} if kind in ("VARCHAR", "BINARY") else {}
        own |= {"description": field.comment} if field.comment else {}
        shown = name.lower()
        if kind == "STRUCT":
            own["children"] = list(map(column, children[field.name]))
            shown = f"struct<{','.join(one['name'] + ':' + one['dataTypeDisplay'] for one in own['children'])}>"
        if field.is_array:
            return own | {"dataType": "ARRAY", "arrayDataType": kind, "dataTypeDisplay": f"array<{shown}>"}
        return own | {"dataTypeDisplay": shown}

    return list(map(column, children[""]))


def shown_type(column: Json) -> str:
    return str(column.get("dataTypeDisplay") or column.get("dataType", ""))


def warehouse_types(column: Json) -> tuple[str, ...]:
    """List the BigQuery types that a stored column may have."""
    kind = column.get("arrayDataType" if (is_array := column.get("dataType") == "ARRAY") else "dataType")
    names = [name for name, stored in _TYPES.items() if kind in (stored, name)] or [*_TYPES, "RANGE"]
    return tuple(f"ARRAY<{name}>" if is_array else name for name in names)
