"""Writes to a DataHub that is older than the fields in which our marks go."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from catalog_sync.catalog.store import UnknownField, Versioned
from catalog_sync.model.change import Stored, Write

_MARK_FIELDS = ("attribution", "domainAssociations")


class WhereMarksAreKept:
    """Leaves a mark's field out of every write, once the server has refused that field."""

    def __init__(self, real: Versioned) -> None:
        self._real = real
        self._refused: set[str] = set()

    def read(self, urns: Sequence[str], aspects: Sequence[str]) -> dict[str, dict[str, Stored]]:
        return self._real.read(urns, aspects)

    def require_versions(self) -> None:
        self._real.require_versions()

    def write(self, writes: Sequence[Write]) -> None:
        try:
            self._real.write([replace(write, new=self._without_refused(write.new)) for write in writes])
        except UnknownField as error:
            if error.field not in _MARK_FIELDS or error.field in self._refused:
                raise
            self._refused.add(error.field)
            self.write(writes)

    def _without_refused(self, value: Any) -> Any:
        if self._refused and isinstance(value, dict):
            return {key: self._without_refused(item) for key, item in value.items() if key not in self._refused}
        return list(map(self._without_refused, value)) if self._refused and isinstance(value, list) else value
