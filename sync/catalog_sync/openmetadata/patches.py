"""Turns the difference between an entity and a document into a JSON Patch, and sends it on condition."""

from collections.abc import Callable, Iterator

from catalog_sync.model.change import Conflict, Json
from catalog_sync.openmetadata.api import Api
from catalog_sync.openmetadata.entities.documents import (
    column_names,
    holders,
    identity,
    labels,
    metadata_of,
    reference_of,
    references,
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


def column_operations(entity: Json, schema: Json) -> Iterator[Json]:
    """Yield the operations that add the columns that the entity lacks."""
    stored = {name: (pointer, holder) for name, pointer, holder in holders(entity)}
    for name, _, column in holders(schema):
        parent = name.rpartition(".")[0]
        if name in stored or parent not in stored:  # a new struct brings its own fields
            continue
        pointer, holder = stored[parent]
        key = "children" if parent else "columns"
        if holder.get(key) is None:
            holder[key] = []
            yield _set(f"{pointer}/{key}", [])
        yield _set(f"{pointer}/{key}/-", column)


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
