"""The marks and stamps that tell what this tool wrote, and from which commit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from catalog_sync.datahub.server import UnknownField
from catalog_sync.model.change import Json, Stamp, Store, StoreWrapper, Write

# Catalogs hold these two, so they can never change.
MARK = "urn:li:corpuser:catalog-sync"
_COMMIT = "catalog-sync at commit "

_MARK_FIELDS = ("attribution", "domainAssociations")


def audit_stamp(stamp: Stamp) -> Json:
    audit: Json = {"time": stamp.time_ms, "actor": stamp.actor}
    if stamp.commit:
        audit["message"] = _COMMIT + stamp.commit
    return audit


def mark(stamp: Stamp) -> Json:
    """Return the field that marks an element of a list as ours."""
    attribution: Json = {"time": stamp.time_ms, "actor": stamp.actor, "source": MARK}
    if stamp.commit:
        attribution["sourceDetail"] = {"commit": stamp.commit}
    return {"attribution": attribution}


def is_marked(element: Json) -> bool:
    # The UI keeps a link's creator when somebody corrects it, and stamps the correction.
    if element.get("updateStamp", {}).get("actor", MARK) != MARK:
        return False
    return MARK in (element.get("attribution", {}).get("source"), element.get("createStamp", {}).get("actor"))


def stamps_in(value: Any, actor: str) -> Iterator[Stamp]:
    """Yield each of our stamps and marks inside a value. Those of the first release name no commit."""
    if isinstance(value, dict) and isinstance(time_ms := value.get("time"), int):
        message = str(value.get("message"))
        if value.get("source") == MARK:
            yield Stamp(MARK, time_ms, value.get("sourceDetail", {}).get("commit", ""))
        elif message.startswith(_COMMIT):
            yield Stamp(MARK, time_ms, message.removeprefix(_COMMIT))
        elif value.get("actor") in (actor, MARK):
            yield Stamp(MARK, time_ms)
    children = value.values() if isinstance(value, dict) else value
    for child in children:
        if type(child) is not str and isinstance(child, dict | list):  # most are texts, and that test is faster
            yield from stamps_in(child, actor)


class WithoutRefusedMarks(StoreWrapper):
    """Leaves a mark's field out of every write, once an older server has refused that field."""

    def __init__(self, real: Store) -> None:
        super().__init__(real)
        self._refused: set[str] = set()

    def write(self, writes: Sequence[Write]) -> None:
        try:
            self._real.write([replace(write, new=self._without_refused(write.new)) for write in writes])
        except UnknownField as error:
            if error.field not in _MARK_FIELDS or error.field in self._refused:
                raise
            self._refused.add(error.field)
            self.write(writes)

    def _without_refused(self, value: Any) -> Any:
        if not self._refused:
            return value
        if isinstance(value, dict):
            return {key: self._without_refused(child) for key, child in value.items() if key not in self._refused}
        if isinstance(value, list):
            return [self._without_refused(child) for child in value]
        return value
