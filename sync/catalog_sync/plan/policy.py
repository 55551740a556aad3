"""How far publishing may go for one table."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from catalog_sync.core.change import Json
from catalog_sync.core.table import Table, Withdrawn
from catalog_sync.core.vocabulary import MARK, Entity, Reference, short

# Whether an earlier commit of the sidecar held this text for this key of `Table.texts`. None when Git cannot tell.
WasInGit = Callable[[str, str], bool | None]


@dataclass(frozen=True)
class Policy:
    actor: str
    time_ms: int
    git_wins: bool = True
    hold_clears: bool = False
    was_in_git: WasInGit = lambda key, text: None
    find: Callable[[Reference], Entity | None] = lambda reference: None
    withdrawn: tuple[Withdrawn, ...] = ()
    can_mark: bool = True
    persists: bool = False  # the warehouse's own descriptions are published too
    has_history: Callable[[], bool] = lambda: True
    earlier_defaults: Callable[[], Iterable[Table]] = tuple  # its directory's, in any commit
    base_defaults: Callable[[], Table | None] = lambda: None  # and just before the change

    @property
    def stamp(self) -> Json:
        return {"time": self.time_ms, "actor": self.actor}

    @property
    def mark(self) -> Json:
        return {"attribution": {**self.stamp, "source": MARK}} if self.can_mark else {}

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

    def may_remove(self) -> bool:
        """A deployed copy may be older than the catalog, and has no history to tell."""
        return self.git_wins or self.has_history()

    def holds(self, new_text: str) -> bool:
        return self.hold_clears and not new_text

    def stamped(self, aspect: Json, **fields: object) -> Json:
        return {**(aspect or {"created": self.stamp}), **fields, "lastModified": self.stamp}
