"""Makes the cache's keys. Each is a digest of everything that a piece of work reads."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_SOURCE = Path(__file__).parents[1]


def digest_of(*parts: object) -> str:
    """Digest bytes as they are, and any other value by its `repr`, which must show all of it.

    Sort a set first, since its order differs from run to run.
    """
    digest = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else repr(part).encode()
        digest.update(b"%d:" % len(content))
        digest.update(content)
    return digest.hexdigest()[:32]


@cache
def tool_version() -> str:
    """Identify this source, Python and the installed libraries. Two commits may have the same version number."""
    files = []
    for folder, subfolders, names in os.walk(_SOURCE):
        subfolders[:] = set(subfolders) - {"__pycache__", "bundled"}
        files += [f"{folder}/{name}" for name in names if name.endswith((".py", ".yml"))]
    libraries = []
    for folder in sys.path:
        with suppress(OSError):  # `importlib.metadata` would open a file of each library
            libraries += [name for name in os.listdir(folder) if name.endswith(".dist-info")]  # noqa: PTH208
    return digest_of(sys.version, sorted(set(libraries)), *(Path(file).read_bytes() for file in sorted(files)))
