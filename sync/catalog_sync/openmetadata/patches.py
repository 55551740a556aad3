"""Turns the difference between an entity and a document into a JSON Patch, and sends it on condition."""

from collections.abc import Callable, Iterator

from catalog_sync.model.change import Conflict, Json, Refused
from catalog_sync.openmetadata.api import Api, by_name
from catalog_sync.openmetadata.entities.documents import (
    column_names,
    holders,
    identity,
    is_suggested,
    labels,
    metadata_of,
    reference_of,
    references,
    tidied,
)

# Earlier releases answer a PATCH that has If-Match with 200, and do not store its changes to columns.
KEEPS_CONDITIONAL_WRITES = (1, 13, 1)
HAS_DOMAIN_LISTS = (1, 9)


def send_patch(api: Api, collection: str, entity: Json, operations: list[Json]) -> None:
    """Patch an entity, on condition that it has not changed since it was read."""
    headers = {"Content-Type": "application/json-patch+json"}
    if api.version >= KEEPS_CONDITIONAL_WRITES:
        headers["If-Match"] = f'W/"{float(entity["version"])}"'
    # The version alone is no condition: a person's second edit within ten minutes leaves it as it was.
    condition = {"op": "test", "path": "/updatedAt", "value": entity["updatedAt"]}
    api.call("PATCH", f"{collection}/{entity['id']}", [condition, *operations], headers)


def patch_or_conflict(api: Api, collection: str, entity: Json, operations: list[Json]) -> None:
    """Like `send_patch`, but raise `Conflict` however the server says that the entity has changed."""
    try:
        send_patch(api, collection, entity, operations)
    except Conflict:
        raise
    except Refused:  # a failed test is a 400 or a 500 like any other
        now = api.find(by_name(collection, entity["fullyQualifiedName"]), include="all") or {}
        if now.get("updatedAt") != entity["updatedAt"]:
            raise Conflict from None
        raise


def column_operations(entity: Json, schema: Json) -> Iterator[Json]:
    """Yield the operations that add the columns that the entity lacks, and put all in the schema's order."""
    return _list_operations(entity.get("columns"), schema["columns"], "/columns")


def _list_operations(stored: list[Json] | None, wanted: list[Json], pointer: str) -> Iterator[Json]:
    if stored is None and wanted:
        yield _set(pointer, [])
    by_name = {column["name"]: column for column in stored or ()}
    unplaced = list(by_name)
    for index, column in enumerate(wanted):
        name = column["name"]
        if name not in by_name:  # a new struct brings its own fields
            yield _set(f"{pointer}/{index if unplaced else '-'}", column)
            continue
        # A column that was sent again would lose its tags, which this read of it lacks.
        if offset := unplaced.index(name):
            yield {"op": "move", "from": f"{pointer}/{index + offset}", "path": f"{pointer}/{index}"}
        unplaced.remove(name)
        children = column.get("children", [])
        yield from _list_operations(by_name[name].get("children"), children, f"{pointer}/{index}/children")


def relabelled(old: Json, new: Json) -> dict[str, list[Json]]:
    """Find, by column, the labels that are suggested in one document and confirmed in the other."""
    found = {}
    for name, fields in new.items():
        states = {identity(label): is_suggested(label) for label in old.get(name, {}).get("tags", ())}
        changed = [
            label for label in fields.get("tags", ()) if states.get(identity(label)) == (not is_suggested(label))
        ]
        if changed:
            found[name] = changed
    return found


def with_labels(metadata: Json, by_column: dict[str, list[Json]], are_present: bool) -> Json:
    """Copy a document with these labels put in, or taken out."""
    metadata = dict(metadata)
    for name, given in by_column.items():
        fields = metadata.get(name, {})
        others = [label for label in fields.get("tags", ()) if identity(label) not in map(identity, given)]
        metadata[name] = {**fields, "tags": others + given if are_present else others}
    return tidied(metadata)


def metadata_operations(
    entity: Json, metadata: Json, refer: Callable[[Json], Json], encoded: Callable[[str], str], version: tuple[int, ...]
) -> Iterator[Json]:
    """Yield the operations that give the entity this metadata.

    Lists go whole, with each item that stays as the server gave it.
    """
    old = metadata_of(entity)
    if metadata.keys() - column_names(entity):
        raise Conflict
    for name, pointer, holder in holders(entity):
        before, after = old.get(name, {}), metadata.get(name, {})
        for key in changed_keys(before, after):
            value = after.get(key)
            if key == "description":
                if value and not name:
                    value = encoded(value)
            elif key == "tags":
                kept = {identity(label): label for label in labels(holder)}
                value = [kept.get(identity(label), label) for label in value or ()]
            elif key == "extension":
                value = value or {}
            else:
                kept = {identity(reference_of(reference)): reference for reference in references(entity, key)}
                value = [kept.get(identity(reference)) or refer(reference) for reference in value or ()]
            if key == "domains" and version < HAS_DOMAIN_LISTS:
                yield _set(f"{pointer}/domain", value[0] if value else None)
            else:
                yield _set(f"{pointer}/{key}", value)


def changed_keys(old: Json, new: Json) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def _set(path: str, value: object) -> Json:
    return {"op": "remove", "path": path} if value is None else {"op": "add", "path": path, "value": value}
