"""Keeps the columns of a large run's sidecars out of memory, since all are checked before the first is published."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache

import msgspec

from catalog_sync.model.table import Column, Table
from catalog_sync.workspace.spill import Spill, Ticket

MOST_UNPACKED = 1000  # sidecars in a run. An unpacked column takes about 600 bytes


class ColumnPacker:
    def __init__(self) -> None:
        self._spill = Spill()
        self._tickets: list[Ticket] = []
        self.unpacked = lru_cache(200)(self._unpack)  # a group of tables is decided several times

    def packed(self, table: Table) -> Table:
        try:
            content = msgspec.msgpack.encode(tuple(table.columns))
        except UnicodeEncodeError:  # a lone surrogate
            return table
        self._tickets.append(self._spill.put(content))
        return replace(table, columns=_PackedColumns(self, len(self._tickets) - 1, len(table.columns)))

    def _unpack(self, number: int) -> tuple[Column, ...]:
        return msgspec.msgpack.decode(self._spill.get(self._tickets[number]), type=tuple[Column, ...])


class _PackedColumns(Collection[Column]):
    def __init__(self, packer: ColumnPacker, number: int, length: int) -> None:
        self._packer, self._number, self._length = packer, number, length

    def __iter__(self) -> Iterator[Column]:
        return iter(self._packer.unpacked(self._number))

    def __len__(self) -> int:
        return self._length

    def __contains__(self, column: object) -> bool:
        return column in tuple(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Collection) and tuple(self) == tuple(other)
