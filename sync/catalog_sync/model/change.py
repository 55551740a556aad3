"""Changes as people read them, and the documents and writes that carry them out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from catalog_sync.model.problem import Edit, Problem, ServiceError

Json = dict[str, Any]
Action = Literal["clear", "replace", "remove", "move", "update", "add"]


@dataclass(frozen=True, slots=True)  # a first sync can hold a million
class Change:
    urn: str
    kind: str
    action: Action
    column: str | None
    old: Any
    new: Any
    destructive: bool = False  # it takes away something that readers of the catalog had
    note: str = ""
    stage: str = ""
    is_brought: bool = field(default=False, repr=False)  # by `renamed_from`, so the value is not ours
    edit: Edit | None = None  # of a person, that this change replaces or takes back


@dataclass(frozen=True)
class Stored:
    """A document: a piece of JSON that a service stores whole, under one version."""

    value: Json
    version: str | None
    audit: "Stamp | None" = field(default=None, compare=False)  # the service's own record of who wrote this version


Documents = Mapping[str, Stored]


class Fetched(NamedTuple):
    """A document as it came, before the work of decoding it. Its content and version tell it from any other."""

    content: bytes | memoryview
    version: str
    decode: Callable[[], Stored]

    @classmethod
    def of(cls, stored: Stored) -> "Fetched":
        return cls(repr(stored.value).encode(), repr((stored.version, stored.audit)), lambda: stored)


@dataclass(frozen=True)
class Write:
    """A whole document, to be stored only while the service still holds `old`."""

    urn: str
    document: str
    old: Stored | None
    new: Json
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class Plan:
    writes: tuple[Write, ...] = ()
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Stamp:
    """Who makes a write, when, and from which commit. A deployed copy of the project has no commit."""

    actor: str
    time_ms: int
    commit: str = ""  # with its time and branch


class Refused(ServiceError):
    """The service turned this request down. It may accept a part of it."""


class Conflict(Refused):
    def __init__(self) -> None:
        fix = "Run again. If it persists, find what keeps writing to this table."
        super().__init__("catalog-conflict", "Somebody else changed the table between every read and write.", fix)


class Store(Protocol):
    """Where documents are kept. Every write to a catalog or a warehouse goes through one of these."""

    group: int = 100  # entities in memory at once, since a schema field costs about 1 KB
    reads_ahead: bool = False  # `read` waits for a network, and may be called from a second thread
    reuses_reads: bool = False  # what `fetch` gives is compact, so it may be kept to save reading it again

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        """Return the documents that exist, under every one of the ids."""

    def fetch(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Fetched]]:
        """Like `read`, for a caller that may not need the documents' values."""
        stored = self.read(urns, documents)
        return {urn: {name: Fetched.of(document) for name, document in stored[urn].items()} for urn in stored}

    def write(self, writes: Sequence[Write]) -> None:
        """Store all or nothing, and raise `Conflict` if a document is no longer at the version that was read."""

    def expect(self, urns: Sequence[str]) -> None:
        """Learn that these are about to be read, a group at a time, in case there is a cheaper way to read so many."""
        return

    def require_versions(self) -> None:
        """Raise if writes could not be made conditional."""


class StoreWrapper(Store):
    """The base of a store that reads another, and does something of its own with each write."""

    def __init__(self, real: Store) -> None:
        self._real = real
        self.group = real.group
        self.reads_ahead = real.reads_ahead

    def require_versions(self) -> None:
        self._real.require_versions()

    def expect(self, urns: Sequence[str]) -> None:
        self._real.expect(urns)

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        return self._real.read(urns, documents)
