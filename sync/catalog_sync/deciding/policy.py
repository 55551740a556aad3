"""How far Git may go for one table."""

from collections.abc import Hashable
from dataclasses import dataclass

from catalog_sync.model.kinds import Wish


@dataclass(frozen=True)
class Policy:
    """What the settings and the table's selection allow. What depends on the catalog is in `Ownership`."""

    overwrites: bool = False  # Git wins for every value
    ignores_age: bool = False  # even an older checkout replaces and removes values
    cannot_know_age: bool = False  # it is a catch-up in a copy with no Git
    is_named: bool = False  # the run has only paths, or no selector
    typed: frozenset[str] | None = frozenset()  # the values that the `--base` change typed. None is all of them
    withdrawn: frozenset[Hashable] = frozenset()  # kind, column key and identity of what that change took off a list
    holds_clears: bool = False  # clears and withdrawals are reported, and not made
    persists: bool = False  # the warehouse's own descriptions are published too
    longest_comment: int = 0  # that the warehouse takes for a column
    withdraws: bool = False  # `on_removed: withdraw`
    is_gone: bool = False  # Git no longer describes the table, so its inherited texts are withdrawn too
    only_fills: bool = False  # the table's own values have been published, and these are its inherited texts

    def is_typed(self, wish: Wish) -> bool:
        return self.typed is None or wish.value_key() in self.typed
