"""A store that puts every write on disk, old value and new, before the catalog sees it; and reading that back."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from catalog_sync.catalog.store import Versioned
from catalog_sync.core.change import Json, Write
from catalog_sync.core.codec import to_json
from catalog_sync.core.problem import ConfigError, Location

JOURNAL_VERSION = 1


class Journaled:
    def __init__(self, real: Versioned, file: Path, catalog: str) -> None:
        self._real, self._file, self._catalog = real, file, catalog
        self._seen: set[int] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def write(self, writes: Sequence[Write]) -> None:
        with self._file.open("a", encoding="utf-8") as journal:
            for write in writes:
                version = write.old.version if write.old else "-1"
                # The halves of a split batch are already here.
                if (key := hash((write.urn, write.aspect, version, to_json(write.new, None)))) not in self._seen:
                    self._seen.add(key)
                    journal.write(self._line(write, version))
            journal.flush()
            os.fsync(journal.fileno())
        self._real.write(writes)

    def _line(self, write: Write, version: str | None) -> str:
        entry = {
            "version": JOURNAL_VERSION,
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "catalog": self._catalog,
            "urn": write.urn,
            "aspect": write.aspect,
            "old_version": version,
            "old": write.old.value if write.old else None,
            "new": write.new,
        }
        return to_json(entry, indent=None) + "\n"


@dataclass(frozen=True)
class Attempt:
    catalog: str
    urn: str
    aspect: str
    old: Json | None
    new: Json


def read_journal(file: Path) -> Iterator[Attempt]:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            place = Location(str(file), number)
            try:
                entry = json.loads(line)
                if entry["version"] > JOURNAL_VERSION:
                    raise ConfigError("journal", "A later release wrote this.", "Upgrade catalog-sync.", place)
                if not re.match(r"urn:li:\w+:", entry["urn"]) or not isinstance(entry["old"], dict | None):
                    raise ValueError
                yield Attempt(str(entry["catalog"]), entry["urn"], str(entry["aspect"]), entry["old"], {**entry["new"]})
            except (KeyError, TypeError, ValueError):
                # A run that was killed in the middle of a line had not sent that write.
                if line.strip() and (line.endswith(b"\n") or number == 1):
                    fix = "Name a file from .catalog-sync/runs/, or from the run's artifact."
                    raise ConfigError("journal", "This is not a line of a journal.", fix, place) from None
