"""Keeps the output of dbt or Dataform in the cache, for as long as all that the tool reads stays the same."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from catalog_sync.frameworks.seam import Request
from catalog_sync.model.change import Json

SCRATCH_PREFIX = "catalog-sync-scratch-"


class Unsure(Exception):
    """What the tool reads is not known, so it must be run."""


def remembered(request: Request, find_key: Callable[[], str], run: Callable[[], tuple[Json, bool]]) -> Json:
    """Give a tool's output. `run` also tells whether another run with the same key would give the same."""

    def key_if_known() -> str:
        with suppress(OSError, Unsure):
            return find_key() if request.cache.is_on else ""
        return ""

    key = key_if_known()
    if key and (kept := request.cache.get(key, dict)) is not None:
        return kept
    output, is_repeatable = run()
    # A file may have been saved while the tool ran.
    if key and is_repeatable and not _names_a_folder(output, request) and key == key_if_known():
        request.cache.put(key, output)
    return output


def _names_a_folder(output: Json, request: Request) -> bool:
    """Tell whether an output says where it was made, which would be wrong for another checkout."""
    text = json.dumps(output)
    folders = (SCRATCH_PREFIX, str(request.root.absolute()), str(request.root.resolve()))
    return any(json.dumps(folder)[1:-1] in text for folder in folders)


def files_in(folder: Path, name: str) -> Iterator[tuple[str, bytes]]:
    """Yield a folder's file of this name, or those below that name, each with its path from the folder.

    Git has no say, since a tool also reads the files that Git ignores.
    """
    if (folder / name).is_file():
        yield name, (folder / name).read_bytes()
    seen = set()
    for parent, subfolders, names in os.walk(folder / name, followlinks=True):
        if (place := os.path.realpath(parent)) in seen:  # links may lead in a circle
            raise Unsure
        seen.add(place)
        subfolders.sort()
        below = name + parent.removeprefix(str(folder / name))
        for file in sorted(names):
            if (path := Path(parent, file)).is_file():
                yield f"{below}/{file}", path.read_bytes()
