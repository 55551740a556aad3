"""The record of what was last published to a table or dataset. It is the base of the merge with people's edits."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from catalog_sync.model.ids import short
from catalog_sync.model.markdown import reading_of, readings_of
from catalog_sync.model.problem import Exit, Problem
from catalog_sync.model.table import column_key

RECORD_VERSION = 1
RECORD_PREFIX = "catalog-sync record "  # catalogs hold this, so it can never change

_PUBLISHED = r"[stdio][wfau]:[0-9a-f:]*(?:![0-9a-f]+)?(?:@[0-9a-f]+)*"
_PUBLISHED_LIST = re.compile(rf"{_PUBLISHED}(?: {_PUBLISHED})*")
_COMMIT = re.compile(r"([0-9a-f]{40,64})(?: (\d{1,18})(?: (\S+))?)?")


class Source(str, Enum):
    """The kind of place in Git that a value came from."""

    SIDECAR = "s"  # or a dataset's entry
    SHARED_TEXT = "t"
    DEFAULT = "d"
    INHERITED = "i"  # the text of the column that it is a copy of
    DECLARED = "o"  # a project that only reads the table says it, of a dbt source or a Dataform declaration


FILLING = (Source.INHERITED, Source.DEFAULT)  # a column's text from these only fills a place that is empty


class Basis(str, Enum):
    """How the record came by a value."""

    WRITTEN = "w"
    FOUND = "f"  # the catalog had it already
    ASSUMED = "a"  # there was no record, and Git had this when the table was last written to
    UNKNOWN = "u"  # there was no record, and what Git had then could not be read


class Published(NamedTuple):
    """What the record holds of a single value, or of one entry of a list."""

    digest: str  # empty if no value is known
    source: Source = Source.SIDECAR
    basis: Basis = Basis.WRITTEN
    readings: tuple[str, ...] = ()  # digests of a description as it is rendered, where that differs from its text
    # The digest of a value in Git that only copies an earlier edit, and so replaces no later one. Or, in the record of
    # the warehouse, that of a text which it refused.
    declined: str = ""
    declared_by: tuple[str, ...] = ()  # the projects that give this very value to a table that they only read

    @classmethod
    def of_description(cls, text: str, source: Source, basis: Basis) -> "Published":
        other_readings = readings_of(text) - {text}
        return cls(digest(text), source, basis, tuple(sorted(map(digest, other_readings))))

    @classmethod
    def parse(cls, text: str) -> "Published":
        text, *projects = text.split("@")
        published, _, declined = text.partition("!")
        letters, value_digest, *readings = published.split(":")
        return cls(value_digest, Source(letters[0]), Basis(letters[1]), tuple(readings), declined, tuple(projects))

    def __str__(self) -> str:
        published = ":".join([self.source.value + self.basis.value, self.digest, *self.readings])
        return "@".join([f"{published}!{self.declined}" if self.declined else published, *self.declared_by])

    def reads_as(self, stored: str) -> bool:
        """Tell whether a stored description is this one as the catalog's editor may have spelt it again."""
        return digest(reading_of(stored)) in (self.digest, *self.readings)

    @property
    def is_certain(self) -> bool:
        return self.basis in (Basis.WRITTEN, Basis.FOUND)


@dataclass(frozen=True)
class Commit:
    id: str
    time: int  # in seconds since the epoch
    branch: str = ""  # empty if it is not known

    @classmethod
    def parse(cls, text: str) -> "Commit | None":
        match = _COMMIT.fullmatch(text)
        return cls(match[1], int(match[2] or 0), match[3] or "") if match else None

    def __str__(self) -> str:
        return f"{self.id} {self.time} {self.branch}".strip()


Updates = Mapping[str, tuple[Published, ...]]  # by `record_key`. An empty tuple takes the key out


@dataclass(frozen=True)
class Record:
    """What was last published to a table or dataset.

    Values are kept as the text that is stored, since a catch-up reads every record and uses little of it.
    """

    commit: Commit | None = None  # that last changed the table
    values: Mapping[str, str] = field(default_factory=dict)  # by `record_key`
    warehouse: Mapping[str, str] = field(default_factory=dict)  # the descriptions that `persist_docs` wrote
    version: int = RECORD_VERSION
    displaced: Commit | None = None  # what `commit` was before a branch other than the default one published
    readers: Mapping[str, str] = field(default_factory=dict)  # the last commit of each project that only reads it

    def entries(self, key: str) -> tuple[Published, ...]:
        return tuple(map(Published.parse, self.values.get(key, "").split()))

    def value(self, key: str) -> Published | None:
        return next(iter(self.entries(key)), None)

    def is_filled(self, key: str) -> bool:
        """Tell whether the last text that was published to a column was inherited or a default."""
        return self.values.get(key, "")[:1] in FILLING and "/" not in key

    def filling(self, key: str, text: str) -> Source | None:
        """Give the source of a column's stored text, if it is inherited or a default and nobody has edited it."""
        published = self.value(key) if self.is_filled(key) else None
        if published and (published.digest == digest(text.strip()) or published.reads_as(text.strip())):
            return published.source
        return None

    @property
    def has_filled_texts(self) -> bool:
        return any(map(self.is_filled, self.values)) or any(map(self.of_warehouse().is_filled, self.warehouse))

    def has_text(self, key: str, text: str, source: Source) -> bool:
        """Tell quickly whether there is nothing more to record of this description."""
        stored = self.values.get(key, "")  # such as `sw:DIGEST`, with the letters of the source and the basis
        return stored[:1] == source and stored[1:2] in "wf" and stored.startswith(digest(text), 3)

    def updated(self, values: Updates, warehouse: Updates | None = None) -> "Record":
        return replace(self, values=_updated(self.values, values), warehouse=_updated(self.warehouse, warehouse or {}))

    def of_warehouse(self) -> "Record":
        """Return the record of the warehouse's own descriptions, so that they are merged by the same rules."""
        return Record(self.commit, self.warehouse)

    def __str__(self) -> str:
        commits = {"commit": str(self.commit or ""), "displaced": str(self.displaced or "")}
        parts = {**commits, "values": self.values, "warehouse": self.warehouse, "readers": self.readers}
        content = {"version": self.version} | {key: part for key, part in parts.items() if part}
        return RECORD_PREFIX + json.dumps(content, separators=(",", ":"), ensure_ascii=False)


def _updated(stored: Mapping[str, str], updates: Updates) -> Mapping[str, str]:
    if not updates:
        return stored
    merged = dict(stored)
    for key, entries in updates.items():
        merged[key] = " ".join(sorted(map(str, entries)))
    return {key: merged[key] for key in sorted(merged) if merged[key]}


def parse_record(text: object) -> Record | None:
    """Read a stored record. A damaged one counts as none, and one of a later version has only its version."""
    if not (isinstance(text, str) and text.startswith(RECORD_PREFIX)):
        return None
    try:
        content = json.loads(text.removeprefix(RECORD_PREFIX))
        if content["version"] > RECORD_VERSION:
            return Record(version=content["version"])
        commit = Commit.parse(content.get("commit", ""))
        displaced = Commit.parse(content.get("displaced", ""))
        record = Record(commit, content.get("values", {}), content.get("warehouse", {}), displaced=displaced)
        record = replace(record, readers={name: str(text) for name, text in content.get("readers", {}).items()})
        is_whole = all(map(_PUBLISHED_LIST.fullmatch, [*record.values.values(), *record.warehouse.values()]))
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    return record if is_whole else None


def version_problem(record: Record | None) -> Problem | None:
    if not record or record.version <= RECORD_VERSION:
        return None
    message = f"A later release of catalog-sync has published here. Its record has version {record.version}, and this "
    message += f"release reads version {RECORD_VERSION}, so it cannot tell people's edits from Git's values."
    return Problem("record-version", message, "Upgrade catalog-sync.", exit_code=Exit.USAGE)


def record_key(kind: str, column: str, name: str = "") -> str:
    """Name a value or a list, as in `email`, `email/tags` and `/properties.sla`. The table's description is ""."""
    if kind == "description":
        return column_key(column)
    return f"{column_key(column)}/{kind}" + (f".{short(name)}" if name else "")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
