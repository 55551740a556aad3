"""A store that puts every write on disk, old value and new, before the catalog sees it; and reading that back."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from catalog_sync.model.change import Json, Store, StoreWrapper, Write
from catalog_sync.model.codec import json_line
from catalog_sync.model.ids import entity_type
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.secrets import MASK, Secrets, masked_texts

JOURNAL_VERSION = 1
_OPENING = b'{"version": %d, "time": "' % JOURNAL_VERSION
_BEFORE_OPENING = re.compile(b"(?=%b)" % re.escape(_OPENING))


class Journaled(StoreWrapper):
    """A store that appends each write to a file before it passes the write on."""

    def __init__(self, real: Store, file: Path, run: Json, secrets: Secrets) -> None:
        super().__init__(real)
        self._file = file
        self._run = run  # what every line says of the run: its `catalog`, `commit` and `pull_request`
        self._secrets = secrets
        self._seen: set[int] = set()

    def write(self, writes: Sequence[Write]) -> None:
        with self._file.open("a+b") as journal:
            journal.seek(max(journal.tell() - 1, 0))
            if journal.read() not in (b"", b"\n"):  # a full disk or a kill cut the last line short
                journal.write(b"\n")
            keys = set()
            time = datetime.now(timezone.utc).isoformat(timespec="seconds")
            for write in writes:
                entry = self._entry(write)
                if (key := hash(entry)) not in self._seen:  # the halves of a split batch are already here
                    keys.add(key)
                    journal.write(b'%b%b", %b\n' % (_OPENING, time.encode(), entry.removeprefix("{").encode()))
            journal.flush()
            os.fsync(journal.fileno())
        self._seen |= keys
        self._real.write(writes)

    def _entry(self, write: Write) -> str:
        """Give a write's JSON, without the version and the time that open its line."""
        entry = {
            **self._run,
            "urn": write.urn,
            "aspect": write.document,
            "old_version": write.old.version if write.old else "-1",
            "old": write.old.value if write.old else None,
            "new": write.new,
        }
        encoded = json_line({**entry, "masked": False})
        if not self._secrets.occurs_in(encoded):
            return encoded
        hidden = self._secrets.hidden(entry)
        return json_line({**hidden, "masked": hidden != entry})


@dataclass(frozen=True)
class Attempt:
    """A write that a journal lists. The catalog may have refused it."""

    catalog: str
    urn: str
    document: str
    old: Json | None
    new: Json
    masked: frozenset[str] = frozenset()  # the texts in `old` and `new` that may have a mask in place of a secret


def read_journal(file: Path) -> Iterator[Attempt]:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            # An earlier release went on in the same line after a full disk had cut an entry short.
            for text in _BEFORE_OPENING.split(line.strip()):
                if text and (attempt := _parse_entry(text, Location(str(file), number))):
                    yield attempt


def _parse_entry(text: bytes, place: Location) -> Attempt | None:
    """Parse an entry. Return None for one that was cut short, since its write was never sent."""
    try:
        entry = json.loads(text)
        if entry["version"] > JOURNAL_VERSION:
            raise ConfigError("journal", "A later release wrote this.", "Upgrade catalog-sync.", place)
        if entity_type(entry["urn"]) and isinstance(entry["old"], dict | None):
            old = entry["old"]
            new = {**entry["new"]}
            # Earlier releases did not say whether they had hidden anything.
            masked = masked_texts([old, new]) if entry.get("masked", True) and MASK.encode() in text else ()
            return Attempt(str(entry["catalog"]), entry["urn"], str(entry["aspect"]), old, new, frozenset(masked))
    except ValueError:
        if text.startswith(_OPENING) or _OPENING.startswith(text):
            return None
    except (AttributeError, KeyError, TypeError):
        pass
    fix = "Name a file from .catalog-sync/runs/, or from the run's artifact."
    raise ConfigError("journal", "This is not a line of a journal.", fix, place)
