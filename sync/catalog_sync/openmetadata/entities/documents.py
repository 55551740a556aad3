"""Splits an entity into documents. Each has one spelling, so that what was written compares equal to what is read."""

from collections.abc import Iterator

from catalog_sync.model.change import Json
from catalog_sync.openmetadata.entities.text import decoded
from catalog_sync.openmetadata.names import real_name

SCHEMA = "schema"  # what ingestion records: the entity, with its columns' names and types
METADATA = "metadata"  # what people edit, by dotted column name. The table's own is under ""
LINEAGE = "lineage"  # the details of the edge from each upstream table, by that table's full name
CONTEXT = "context"  # what is only read: the history, the tags that terms bring, and the data products
DEFINITION = "definition"  # of a tag, term, domain, team or property

_COLUMN_KEYS = ("name", "dataType", "arrayDataType", "dataTypeDisplay", "dataLength", "constraint")
_LABEL_KEYS = ("tagFQN", "source", "labelType", "state", "reason")


def holders(parent: Json, name: str = "", pointer: str = "") -> Iterator[tuple[str, str, Json]]:
    """Yield an entity and then each of its columns, with its dotted name and its JSON pointer."""
    yield name, pointer, parent
    key = "children" if pointer else "columns"
    for index, column in enumerate(parent.get(key) or ()):
        own = real_name(column["name"])
        yield from holders(column, f"{name}.{own}" if pointer else own, f"{pointer}/{key}/{index}")


def schema_of(entity: Json) -> Json:
    own = {key: entity[key] for key in ("name", "displayName", "tableType") if entity.get(key)}
    return {**own, "deleted": bool(entity.get("deleted")), "columns": list(map(_column, entity.get("columns") or ()))}


def _column(column: Json) -> Json:
    children = {} if column.get("children") is None else {"children": list(map(_column, column["children"]))}
    return {key: column[key] for key in _COLUMN_KEYS if key in column} | children


def metadata_of(entity: Json) -> Json:
    metadata = {}
    for name, _, holder in holders(entity):
        text = holder.get("description")
        own = {
            "description": decoded(text) if text and not name else text,  # the sanitiser leaves columns alone
            "tags": [{key: one[key] for key in _LABEL_KEYS if one.get(key)} for one in labels(holder)],
        }
        if not name:
            own |= {key: list(map(reference_of, references(entity, key))) for key in ("owners", "domains")}
            own["extension"] = entity.get("extension")
        metadata[name] = own
    return tidied(metadata)


def tidied(metadata: Json) -> Json:
    """Sort the lists, and leave out what is empty."""
    kept: Json = {}
    for name, own in metadata.items():
        for key, item in own.items():
            if item or item == "":
                kept.setdefault(name, {})[key] = sorted(item, key=identity) if isinstance(item, list) else item
    return kept


def identity(item: Json) -> tuple[str, str]:
    return (item["tagFQN"], item["source"]) if "tagFQN" in item else (item["name"], item["type"])


def labels(holder: Json, derived: bool = False) -> list[Json]:
    """List the stored labels, or those that the server derives from a term's own tags."""
    return [one for one in holder.get("tags") or () if (one.get("labelType") == "Derived") == derived]


def references(entity: Json, key: str) -> list[Json]:
    """List the entity's own owners or domains. An inherited one that was sent back would become its own."""
    listed = entity.get(key) or ([entity["domain"]] if key == "domains" and entity.get("domain") else [])
    return [one for one in listed if not one.get("inherited")]


def reference_of(reference: Json) -> Json:
    key = "fullyQualifiedName" if reference["type"] == "domain" else "name"
    return {"type": reference["type"], "name": reference.get(key) or reference["id"]}
