"""How far publishing may go for one table."""

from collections.abc import Callable
from dataclasses import dataclass

from catalog_sync.core.change import Json

# Whether an earlier commit of the sidecar held this text for this column key. None when Git cannot tell.
WasInGit = Callable[[str, str], bool | None]


@dataclass(frozen=True)
class Policy:
    actor: str
    time_ms: int
    git_wins: bool = True
    hold_clears: bool = False
    was_in_git: WasInGit = lambda key, text: None

    def may_replace(self, key: str, text: str) -> bool:
        return self.git_wins or bool(self.was_in_git(key, text))

    def holds(self, new_text: str) -> bool:
        return self.hold_clears and not new_text

    def stamped(self, aspect: Json, **fields: object) -> Json:
        stamp = {"time": self.time_ms, "actor": self.actor}
        return {**(aspect or {"created": stamp}), **fields, "lastModified": stamp}
