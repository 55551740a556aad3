"""An entity's aspects while each kind of metadata has its turn at them."""

from collections import defaultdict
from typing import Any

from catalog_sync.model.change import Action, Aspects, Change, Json, Plan, Write
from catalog_sync.model.problem import Problem


def value(stored: Aspects, aspect: str) -> Json:
    return stored[aspect].value if aspect in stored else {}


class Draft:
    """Values are raw JSON and are never edited in place, so fields unknown to us come through untouched."""

    def __init__(self, urn: str, stored: Aspects) -> None:
        self.urn = urn
        self.stored = stored
        self.problems: list[Problem] = []
        self._values: dict[str, Json] = {}
        self._changes: defaultdict[str, list[Change]] = defaultdict(list)

    def get(self, aspect: str) -> Json:
        return self._values.get(aspect, value(self.stored, aspect))

    def put(self, aspect: str, new: Json, *changes: Change) -> None:
        # DataHub derives `ownerTypes`, but only adds to a map that it is sent, so a removed owner would stay in it.
        self._values[aspect] = {key: item for key, item in new.items() if (aspect, key) != ("ownership", "ownerTypes")}
        self._changes[aspect] += changes

    def change(self, kind: str, action: Action, old: Any, new: Any, column: str | None = None, **more: Any) -> Change:
        return Change(self.urn, kind, action, column, old, new, **more)

    def finish(self) -> Plan:
        writes = (
            Write(self.urn, aspect, self.stored.get(aspect), new, tuple(self._changes[aspect]))
            for aspect, new in self._values.items()
            if aspect not in self.stored or new != self.stored[aspect].value
        )
        return Plan(tuple(writes), tuple(dict.fromkeys(self.problems)))
