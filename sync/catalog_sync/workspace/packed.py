"""Keeps a table's changes out of memory, since the report of a first sync can have millions."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from catalog_sync.model.change import Change
from catalog_sync.model.codec import Encoded, fields_of, json_line
from catalog_sync.workspace.spill import Spill

_DECODER = msgspec.json.Decoder(Change)


class PackedChanges(Encoded[Change]):
    """Changes as JSON. Each reading unpacks them all, so take a list of them to read them twice."""

    def __init__(self, changes: Iterable[Change], spill: Spill) -> None:
        lines = [json_line(fields_of(change)) for change in changes]
        self._length = len(lines)
        self._spill, self._ticket = spill, spill.put("\n".join(lines).encode())

    def lines(self) -> list[str]:
        return self._spill.get(self._ticket).decode().splitlines()

    def __iter__(self) -> Iterator[Change]:
        try:
            return iter(_DECODER.decode_lines(self._spill.get(self._ticket)))
        except msgspec.DecodeError:  # msgspec's own parser refuses a lone surrogate
            return (msgspec.convert(json.loads(line), Change) for line in self.lines())

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)
