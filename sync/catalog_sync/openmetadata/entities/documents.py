"""Splits an entity into documents. Each has one spelling, so that what was written compares equal to what is read."""

from collections.abc import Iterator

from catalog_sync.model.change import Json
from catalog_sync.openmetadata.entities.text import decoded
from catalog_sync.openmetadata.names import real_name

SCHEMA = "schema"  # what ingestion records: the entity, with its columns' names and types
METADATA = "metadata"  # what people edit, by dotted column name. The table's own is under ""
LINEAGE = "lineage"  # the details of the edge from each upstream table, by that table's full name
CONTEXT = "context"  # what is only read: the tags that terms bring, the data products and the status
HISTORY = "history"  # who changed what. It costs a request for each entity
TEST_CASE = "testCase"  # the one document of a data test
DEFINITION = "definition"  # of a tag, term, domain, team or property

_COLUMN_KEYS = ("name", "dataType", "arrayDataType", "dataTypeDisplay", "dataLength", "constraint")
_LABEL_KEYS = ("tagFQN", "source", "labelType", "state", "reason")


def holders(parent: Json, name: str = "", pointer: str = "") -> Iterator[tuple[str, str, Json]]:
    """Yield an entity and then each of its columns, with its dotted name and its JSON pointer."""
    yield name, pointer, parent
    key = "children" if pointer else "columns"
    for index, column in enumerate(parent.get(key) or ()):
        column_name = real_name(column["name"])
        yield from holders(column, f"{name}.{column_name}" if pointer else column_name, f"{pointer}/{key}/{index}")


def column_names(entity: Json) -> set[str]:
    """Return the dotted name of every column, and "" for the entity itself."""
    return {name for name, _, _ in holders(entity)}


def schema_of(entity: Json) -> Json:
    schema = {key: entity[key] for key in ("name", "displayName", "tableType") if entity.get(key)}
    schema["deleted"] = bool(entity.get("deleted"))
    schema["columns"] = list(map(_column_schema, entity.get("columns") or ()))
    return schema


def _column_schema(column: Json) -> Json:
    schema = {key: column[key] for key in _COLUMN_KEYS if key in column}
    if column.get("children") is not None:
        schema["children"] = list(map(_column_schema, column["children"]))
    return schema


def metadata_of(entity: Json) -> Json:
    metadata = {}
    for name, _, holder in holders(entity):
        text = holder.get("description")
        fields = {
            "description": decoded(text) if text and not name else text,  # the sanitiser leaves columns alone
            "tags": list(map(_label_fields, labels(holder))),
        }
        if not name:
            for key in ("owners", "domains"):
                fields[key] = list(map(reference_of, references(entity, key)))
            fields["extension"] = entity.get("extension")
        metadata[name] = fields
    return tidied(metadata)


def _label_fields(label: Json) -> Json:
    return {key: label[key] for key in _LABEL_KEYS if label.get(key)}


def tidied(metadata: Json) -> Json:
    """Sort the lists, and leave out what is empty."""
    kept: Json = {}
    for name, fields in metadata.items():
        for key, value in fields.items():
            if value or value == "":
                kept.setdefault(name, {})[key] = sorted(value, key=identity) if isinstance(value, list) else value
    return kept


def identity(member: Json) -> tuple[str, str]:
    """Identify a label, an owner or a domain within its list."""
    return (member["tagFQN"], member["source"]) if "tagFQN" in member else (member["name"], member["type"])


def labels(holder: Json, derived: bool = False) -> list[Json]:
    """List the stored labels, or those that the server derives from a term's own tags."""
    return [label for label in holder.get("tags") or () if (label.get("labelType") == "Derived") == derived]


def is_suggested(label: Json) -> bool:
    return label.get("state") == "Suggested"


def is_from_warehouse(label: Json) -> bool:
    """Tell whether a suggested label is BigQuery's own label or policy tag, and so no guess."""
    return label.get("labelType") == "Automated" and not label["tagFQN"].startswith("PII.")


def references(entity: Json, key: str) -> list[Json]:
    """List the entity's own owners or domains.

    An inherited one that was sent back would become its own, and a deactivated one would be refused.
    """
    listed = entity.get(key) or []
    if not listed and key == "domains" and entity.get("domain"):  # as older releases have it
        listed = [entity["domain"]]
    return [reference for reference in listed if not (reference.get("inherited") or reference.get("deleted"))]


def reference_of(reference: Json) -> Json:
    key = "fullyQualifiedName" if reference["type"] == "domain" else "name"
    return {"type": reference["type"], "name": reference.get(key) or reference["id"]}
