"""How far publishing may go for one table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from catalog_sync.model.change import Aspects, Json
from catalog_sync.model.table import Table, Version, Withdrawn
from catalog_sync.model.vocabulary import MARK, Entity, Reference, short

# Whether an earlier commit wanted this text for this key of `Table.texts`. None when Git cannot tell.
WasInGit = Callable[[str, str], bool | None]

_COMMIT = "catalog-sync at commit "


@dataclass(frozen=True)
class Policy:
    actor: str
    time_ms: int
    git_wins: bool = True
    hold_clears: bool = False
    was_in_git: WasInGit = lambda key, text: None
    find: Callable[[Reference], Entity | None] = lambda reference: None
    withdrawn: tuple[Withdrawn, ...] = ()
    persists: bool = False  # the warehouse's own descriptions are published too
    commit: str = ""  # that is checked out, with its time and branch; a deployed copy has none
    earlier: Callable[[], Iterable[Version]] = tuple  # the table at earlier commits, newest first
    base_defaults: Callable[[], Table | None] = lambda: None  # its directory's, just before the change
    is_later: Callable[[str, int], bool] = lambda commit, time_ms: False
    is_behind: bool = False  # a later commit than the checked-out one has published here

    @property
    def stamp(self) -> Json:
        return {"time": self.time_ms, "actor": self.actor} | ({"message": _COMMIT + self.commit} if self.commit else {})

    @property
    def mark(self) -> Json:
        detail = {"sourceDetail": {"commit": self.commit}} if self.commit else {}
        return {"attribution": {"time": self.time_ms, "actor": self.actor, "source": MARK, **detail}}

    def name_of(self, kind: str, urn: str) -> str:
        """The display name, where the URN does not tell it: what is made in the UI has a random id."""
        info = entity.info if (entity := self.find(Reference(kind, urn))) else {}
        name = str(info.get("name") or info.get("displayName") or "")
        return "" if name.casefold() == short(urn).casefold() else name

    def may_replace(self, key: str, text: str) -> bool:
        return self.git_wins or bool(self.was_in_git(key, text))

    def unless_stamped(self, by_us: bool) -> "Policy":
        """Among few possible values, a steward's choice is often one that Git once held. A stamp tells them apart."""
        return self if by_us else replace(self, was_in_git=lambda key, text: False)

    def unless_behind(self, stored: Aspects) -> "Policy":
        """Allow only filling in what is absent, if a later commit has published any of the `stored` aspects."""
        written = {pair for name, one in stored.items() if name != "schemaMetadata" for pair in _commits(one.value)}
        if not any(self.is_later(*pair) for pair in written):
            return self
        return replace(self, git_wins=False, was_in_git=lambda key, text: None, earlier=tuple, is_behind=True)

    def may_remove(self) -> bool:
        """A deployed copy may be older than the catalog, and has no history to tell."""
        return self.git_wins or (bool(self.commit) and not self.is_behind)

    def holds(self, new_text: str) -> bool:
        return self.hold_clears and not new_text

    def stamped(self, aspect: Json, **fields: object) -> Json:
        if self.is_behind and "lastModified" in aspect:  # it may be all that tells of the later commit
            return {**aspect, **fields}
        return {**(aspect or {"created": self.stamp}), **fields, "lastModified": self.stamp}


def _commits(value: Any) -> Iterator[tuple[str, int]]:
    """Yield the commit and the time of each of our stamps and marks inside a value."""
    if isinstance(value, dict):
        if value.get("source") == MARK and "commit" in value.get("sourceDetail", ()):
            yield value["sourceDetail"]["commit"], value["time"]
        elif "actor" in value and str(value.get("message")).startswith(_COMMIT):
            yield value["message"].removeprefix(_COMMIT), value["time"]
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from _commits(item)
