"""Holds what a large run must keep to its end, in a temporary file once there is too much for memory."""

import os
import weakref
import zlib
from contextlib import suppress
from functools import cached_property
from tempfile import TemporaryFile
from threading import Lock
from typing import BinaryIO

BYTES_IN_MEMORY = 10_000_000

Ticket = bytes | slice  # the compressed content itself, or its place in the file


class Spill:
    """The file has no name, so no other program finds it, and it goes when the process ends in any way."""

    def __init__(self) -> None:
        self._bytes_kept = 0
        self._lock = Lock()  # a second thread may read ahead

    def put(self, content: bytes) -> Ticket:
        packed = zlib.compress(content, 1)
        self._bytes_kept += len(packed)
        if self._bytes_kept > BYTES_IN_MEMORY:
            with self._lock, suppress(OSError):  # a full or read-only disk costs only memory
                start = self._file.seek(0, os.SEEK_END)
                if self._file.write(packed) == len(packed):
                    return slice(start, start + len(packed))
        return packed

    def get(self, ticket: Ticket) -> bytes:
        if isinstance(ticket, bytes):
            return zlib.decompress(ticket)
        with self._lock:
            self._file.seek(ticket.start)
            return zlib.decompress(self._file.read(ticket.stop - ticket.start))

    @cached_property
    def _file(self) -> BinaryIO:
        file = TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
