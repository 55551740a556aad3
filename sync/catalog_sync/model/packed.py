"""Columns and changes compressed in memory, for runs with millions."""

import pickle
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

_Value = TypeVar("_Value")


class Packed(Sequence[_Value]):
    def __init__(self, values: Iterable[_Value]) -> None:
        whole = tuple(values)
        self._size, self._bytes = len(whole), zlib.compress(pickle.dumps(whole), 1)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[_Value]:
        return iter(_unpack(self._bytes))

    def __getitem__(self, index: int | slice) -> Any:
        return _unpack(self._bytes)[index]


@lru_cache(maxsize=256)  # the columns and the changes of the tables that are merged together
def _unpack(packed: bytes) -> tuple[Any, ...]:
    values: tuple[Any, ...] = pickle.loads(zlib.decompress(packed))
    return values
