"""Columns compressed in memory, for projects with millions."""

import pickle
import zlib
from collections.abc import Collection, Iterator
from functools import lru_cache

from catalog_sync.model.table import Column


class PackedColumns(Collection[Column]):
    def __init__(self, columns: Collection[Column]) -> None:
        self._size, self._bytes = len(columns), zlib.compress(pickle.dumps(tuple(columns)), 1)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Column]:
        return iter(_unpack(self._bytes))

    def __contains__(self, column: object) -> bool:
        return column in _unpack(self._bytes)


@lru_cache(maxsize=128)  # above the number of tables that are merged together
def _unpack(packed: bytes) -> tuple[Column, ...]:
    columns: tuple[Column, ...] = pickle.loads(zlib.decompress(packed))
    return columns
