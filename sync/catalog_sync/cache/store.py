"""The cache's file: a SQLite table of keys and values. Whatever goes wrong with it, the run only does the work."""

import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs

from catalog_sync.cache.keys import tool_version

FOLDER_VARIABLE = "CATALOG_SYNC_CACHE"
OFF_VARIABLE = "CATALOG_SYNC_NO_CACHE"
MAX_BYTES = 250_000_000
_UNSAVED_BYTES = 8_000_000
_WAIT_SECONDS = 2  # for another run that is saving
_SECONDS_PER_DAY = 86_400
_CREATE = "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, day_used INTEGER NOT NULL, value BLOB NOT NULL)"
_FIND = "SELECT day_used, value FROM entries WHERE key = ?"
_NOTE_USE = "UPDATE entries SET day_used = ? WHERE key = ?"
_SIZE = """
SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_DROP_OLDER_HALF = """
DELETE FROM entries WHERE rowid IN (
  SELECT rowid FROM entries ORDER BY day_used, rowid LIMIT (SELECT count(*) / 2 + 1 FROM entries)
)"""

_Value = TypeVar("_Value")
_Result = TypeVar("_Result")
log = logging.getLogger(__name__)


def pack(value: object, holds_secret: Callable[[bytes], bool] = lambda content: False) -> bytes | None:
    """Encode a value as data, never as code. Return None if it cannot be kept."""
    try:
        content = msgspec.msgpack.encode(value, enc_hook=dict)  # for a mapping of another type
    except (OverflowError, RecursionError, UnicodeEncodeError):
        return None
    return None if holds_secret(content) else zlib.compress(content, 1)  # that also adds a checksum


def unpack(packed: bytes, kind: type[_Value]) -> _Value | None:
    try:
        value: _Value = _decoder(kind).decode(zlib.decompress(packed))  # type: ignore[arg-type]
    except (msgspec.DecodeError, RecursionError, TypeError, zlib.error):
        return None
    return value


@cache
def _decoder(kind: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind)


def cache_folder() -> Path:
    folder = os.getenv(FOLDER_VARIABLE) or platformdirs.user_cache_dir("catalog-sync", appauthor=False)
    return Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 - pathlib would raise for an unknown user


class Cache:
    """With no folder, it is off: it has nothing, and keeps nothing."""

    def __init__(
        self,
        folder: Path | None = None,
        holds_secret: Callable[[bytes], bool] = lambda content: False,
        files_have_changed: Callable[[], bool] = lambda: False,
    ) -> None:
        self._file = folder / "cache.sqlite" if folder else None
        self._holds_secret, self._files_have_changed = holds_secret, files_have_changed
        self._connection: sqlite3.Connection | None = None
        self._today = int(time.time()) // _SECONDS_PER_DAY
        self._unsaved: dict[str, bytes] = {}
        self._unsaved_bytes = 0
        self._used: list[str] = []  # the keys of those that were last used before today

    @property
    def is_on(self) -> bool:
        return self._file is not None

    def get(self, key: str, kind: type[_Value]) -> _Value | None:
        if not self.is_on:
            return None
        key = tool_version() + key
        packed = self._unsaved.get(key) or self._saved(key)
        return unpack(packed, kind) if packed else None

    def _saved(self, key: str) -> bytes | None:
        with self._whatever_happens():
            for day_used, value in self._open().execute(_FIND, [key]).fetchall():
                if day_used != self._today:
                    self._used.append(key)
                # A value begins with its key, since a fault in the index can lead to another row.
                if isinstance(value, bytes) and value.startswith(key.encode()):
                    return value.removeprefix(key.encode())
        return None

    def put(self, key: str, value: object) -> None:
        if packed := pack(value, self._holds_secret) if self.is_on else None:
            self._unsaved[tool_version() + key] = packed
            self._unsaved_bytes += len(packed)
            if self._unsaved_bytes > _UNSAVED_BYTES:
                self._save()

    def remembered(self, key: str, kind: type[_Value], work: Callable[[], _Result]) -> _Value | _Result:
        """Return what is kept under a key, or else do the work and keep its result."""
        value = self.get(key, kind)
        if value is not None:
            return value
        if (result := work()) is not None:
            self.put(key, result)
        return result

    def close(self) -> None:
        if self.is_on and (self._unsaved or self._used):
            self._save()
        self._turn_off()

    def _open(self) -> sqlite3.Connection:
        if self._file and not self._connection:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._file, timeout=_WAIT_SECONDS)
            self._connection.execute(_CREATE)
        assert self._connection
        return self._connection

    def _save(self) -> None:
        unsaved, used = self._unsaved, self._used
        self._unsaved, self._unsaved_bytes, self._used = {}, 0, []
        if unsaved and self._files_have_changed():  # a key may be of one version of a file, and its value of another
            return
        with self._whatever_happens(), self._open() as connection:
            connection.executemany(_NOTE_USE, ((self._today, key) for key in used))
            rows = ((key, self._today, key.encode() + packed) for key, packed in unsaved.items())
            connection.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
            while connection.execute(_SIZE).fetchone()[0] > MAX_BYTES:  # later entries take the room that this frees
                if not connection.execute(_DROP_OLDER_HALF).rowcount:
                    break

    @contextmanager
    def _whatever_happens(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes
            log.info("The cache in %s is not used: %s", self._file, error)
            file = self._file
            self._turn_off()
            is_corrupt = type(error) in (sqlite3.DatabaseError, UnicodeDecodeError)  # not locked, full or read-only
            if file and is_corrupt:
                with suppress(OSError):
                    file.unlink()

    def _turn_off(self) -> None:
        if self._connection:
            self._connection.close()
        self._file = self._connection = None
