"""Turns the difference between an entity and a document into a JSON Patch, and sends it on condition."""

from collections.abc import Callable, Iterator

from catalog_sync.model.change import Conflict, Json
from catalog_sync.openmetadata.api import Api
from catalog_sync.openmetadata.entities.documents import (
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
    """The version alone is no condition: a person's second edit within ten minutes leaves it as it was."""
    path, headers = f"{collection}/{entity['id']}", {"Content-Type": "application/json-patch+json"}
    if api.version >= KEEPS_CONDITIONAL_WRITES:
        headers["If-Match"] = f'W/"{float(entity["version"])}"'
    api.call("PATCH", path, [{"op": "test", "path": "/updatedAt", "value": entity["updatedAt"]}, *operations], headers)


def new_columns(entity: Json, schema: Json) -> Iterator[Json]:
    stored = {name: (pointer, holder) for name, pointer, holder in holders(entity)}
    for name, _, column in holders(schema):
        if name not in stored and (parent := name.rpartition(".")[0]) in stored:
            (pointer, holder), key = stored[parent], "children" if parent else "columns"
            if holder.get(key) is None:
                holder[key] = []
                yield _set(f"{pointer}/{key}", [])
            yield _set(f"{pointer}/{key}/-", column)


def new_metadata(
    entity: Json, metadata: Json, refer: Callable[[Json], Json], encoded: Callable[[str], str], version: tuple[int, ...]
) -> Iterator[Json]:
    """Lists go whole, with each item that stays as the server gave it."""
    old = metadata_of(entity)
    if metadata.keys() - {name for name, _, _ in holders(entity)}:
        raise Conflict
    for name, pointer, holder in holders(entity):
        before, after = old.get(name, {}), metadata.get(name, {})
        for key in sorted(one for one in before.keys() | after.keys() if before.get(one) != after.get(one)):
            value = after.get(key)
            if key == "description":
                value = encoded(value) if value and not name else value
            elif key == "tags":
                kept = {identity(one): one for one in labels(holder)}
                value = [kept.get(identity(one), one) for one in value or ()]
            elif key == "extension":
                value = value or {}
            else:
                kept = {identity(reference_of(one)): one for one in references(entity, key)}
                value = [kept.get(identity(one)) or refer(one) for one in value or ()]
            if key == "domains" and version < HAS_DOMAIN_LISTS:
                key, value = "domain", next(iter(value or ()), None)
            yield _set(f"{pointer}/{key}", value)


def _set(path: str, value: object) -> Json:
    return {"op": "remove", "path": path} if value is None else {"op": "add", "path": path, "value": value}
