"""Reads many files from Git's history through one process."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from catalog_sync.git.commands import READ_BLOBS, GitError, blob_request, next_blob

_BLOBS_AT_ONCE = 60  # so that a request fits in any system's pipe, and sending it never waits for the answer


class Blobs:
    """Reads contents by hash through one process, however often it is asked. The process lasts until `close`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._process: Any = None

    def read(self, blobs: list[str]) -> Iterator[bytes]:
        for start in range(0, len(blobs), _BLOBS_AT_ONCE):
            yield from self._read_batch(blobs[start : start + _BLOBS_AT_ONCE])

    def _read_batch(self, blobs: list[str]) -> list[bytes]:
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(["git", *READ_BLOBS], cwd=self._root, stdin=pipe, stdout=pipe, stderr=pipe)
        self._process.stdin.write(blob_request(blobs))
        self._process.stdin.flush()
        try:
            return [next_blob(self._process.stdout) for _ in blobs]
        except EOFError:
            raise GitError(f"git cat-file failed: {self.close()}") from None

    def file(self, commit: str, path: str) -> bytes:
        """Return a file as a commit has it, through any link. It is empty if the file or the commit is not there."""
        if "\n" in path:  # a line break ends a request
            return b""
        return next(self.read([f"{commit}:./{path}"]))

    def close(self) -> str:
        """End the process, and return what it complained of."""
        if self._process is None:
            return ""
        process, self._process = self._process, None
        _, errors = process.communicate()
        return os.fsdecode(errors).strip()
