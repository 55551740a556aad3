"""A store that reads the real one and keeps its writes to itself. It is all that makes `plan` differ from `run`."""

import json
import os
import weakref
from collections.abc import Iterator, Sequence
from itertools import product
from tempfile import SpooledTemporaryFile
from threading import Lock

from catalog_sync.model.change import Json, Store, Stored, StoreWrapper, Write
from catalog_sync.model.codec import json_line

_BYTES_IN_MEMORY = 30_000_000  # a first plan writes every document of the catalog


class Overlay(StoreWrapper):
    def __init__(self, real: Store, group: int | None = None) -> None:
        super().__init__(real)
        self.group = group or real.group
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = Lock()  # a second thread may read ahead
        self._written: dict[tuple[str, str], int] = {}  # where each document's line starts in the file

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        stored = self._real.read(urns, documents)
        for urn, name in self._written.keys() & product(urns, documents):
            stored[urn][name] = Stored(self._load(urn, name), None)
        return stored

    def write(self, writes: Sequence[Write]) -> None:
        self.require_versions()
        for write in writes:
            self._save(write)

    def written(self) -> Iterator[tuple[str, str, Json]]:
        """Yield each document that was written, after its entity's id and its name."""
        for urn, name in self._written:
            yield urn, name, self._load(urn, name)

    def _save(self, write: Write) -> None:
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(f"{json_line(write.new)}\n".encode())
            self._written[write.urn, write.document] = start

    def _load(self, urn: str, name: str) -> Json:
        with self._lock:
            self._file.seek(self._written[urn, name])
            document: Json = json.loads(self._file.readline())
        return document
