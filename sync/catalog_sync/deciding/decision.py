"""What deciding is given about a table, and what it gives back."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

from catalog_sync.model.change import Action, Change
from catalog_sync.model.ids import noun_of, readable, short
from catalog_sync.model.kinds import DEPRECATED, DESCRIPTION, Kind, Wish
from catalog_sync.model.problem import Difference, Edit, Effect, Location, Problem, excerpt
from catalog_sync.model.record import Basis, Commit, Published, Record, Source
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState
from catalog_sync.model.vocabulary import Names


class Age(Enum):
    """How the checkout stands to the commit that last published to a table."""

    CURRENT = auto()
    OLDER = auto()
    UNKNOWN = auto()  # a catch-up in a copy with no Git


class Question(NamedTuple):
    """Asks about the last change to a slot or, with a `value`, about when the slot last gained or lost that value."""

    slot: Slot
    value: str | None = None


@dataclass(frozen=True)
class Policy:
    """How far publishing may go for one table, with the facts about Git and the catalog that this depends on."""

    overwrites: bool = False  # Git wins for every value
    ignores_age: bool = False  # even an older checkout replaces and removes values
    is_named: bool = False  # the run has only paths, or no selector
    typed: frozenset[str] | None = frozenset()  # the values that the `--base` change typed. None is all of them
    withdrawn: frozenset[Hashable] = frozenset()  # kind, column key and identity of what that change took off a list
    holds_clears: bool = False
    persists: bool = False  # the warehouse's own descriptions are published too
    withdraws: bool = False  # `on_removed: withdraw`
    in_warehouse: bool = False  # no editor spells a text again there, so every difference counts
    record: Record = field(default_factory=Record)
    record_at_start: Record = field(default_factory=Record)  # a server may store our record and drop the value
    commit: Commit | None = None  # that is checked out
    age: Age = Age.CURRENT
    adopts: bool = False  # a value that is already as Git wants it may be recorded as ours
    not_new: frozenset[str] = frozenset()  # values that the catalog's versions do not let replace an edit
    names: Names = field(default_factory=dict)
    edits: Mapping[Question, Edit | None] = field(default_factory=dict)

    @property
    def is_current(self) -> bool:
        """Tell whether this checkout may replace and remove values. Any other only fills in what is missing."""
        return self.age is Age.CURRENT

    def is_typed(self, wish: Wish) -> bool:
        return self.typed is None or wish.value_key() in self.typed

    def is_for(self, wish: Wish, published: Published | None) -> bool:
        """Tell whether the run was started to publish this very value. `published` is what the record has for it."""
        if wish.source() is not Source.SIDECAR or wish.value_key() in self.not_new:
            return False
        if published and wish.kind.digest(*wish.entries) in (published.digest, published.declined):
            return False
        return self.is_typed(wish) or (self.is_named and not (published and published.basis is Basis.UNKNOWN))

    def wins(self, wish: Wish, published: Published | None) -> bool:
        """Tell whether Git's value is written even over somebody's edit."""
        return self.is_current and (self.overwrites or self.is_for(wish, published))

    def recorded_as(self, kind: Kind, key: str, stored: Entries) -> Published | None:
        """Return what the record has for a stored single value. None means that the value is somebody's edit."""
        may_be_respelt = kind is DESCRIPTION and not self.in_warehouse
        for record in (self.record, self.record_at_start) if stored else ():
            if not (published := record.value(key)):
                continue
            # Whoever saves our deprecation again, with a note of their own, has made it theirs.
            if kind is DEPRECATED and published.basis is Basis.WRITTEN and stored[0].author is Author.SOMEBODY_ELSE:
                continue
            if published.digest == kind.digest(*stored) or (may_be_respelt and published.reads_as(kind.text(stored))):
                return published
        return None

    def is_as_recorded(self, wish: Wish, stored: Entries) -> bool:
        return self.recorded_as(wish.kind, wish.record_key, stored) is not None

    def may_replace(self, wish: Wish, stored: Entries) -> bool:
        is_routine = self.is_current and self.is_as_recorded(wish, stored)
        return is_routine or self.wins(wish, self.record.value(wish.record_key))

    def recorded_entry(self, kind: Kind, key: str, entry: Entry) -> Published | None:
        wanted = kind.digest(entry)
        recorded = (*self.record.entries(key), *self.record_at_start.entries(key))
        return next((published for published in recorded if published.digest == wanted), None)

    def owns(self, kind: Kind, key: str, slot: Slot, entry: Entry) -> bool:
        """Tell whether this tool added a list's entry."""
        if entry.author is Author.US:
            return True
        published = self.recorded_entry(kind, key, entry)
        if not published or published.basis is Basis.FOUND:
            return False
        # Either the server dropped our mark, or somebody removed the entry and added it again.
        return entry.author is not Author.SOMEBODY_ELSE or self.edits.get(Question(slot, entry.value)) == Edit()

    def display_name(self, kind: Kind, entry: Entry) -> str:
        """Give the name of what an entry refers to, where its id does not tell it."""
        entity = self.names.get(reference) if (reference := kind.reference_to(entry)) else None
        name = entity.names[0] if entity and entity.names else ""
        return "" if name.casefold() == short(entry.value).casefold() else name


class Decision:
    """The new content of each slot that is to change, with the changes and problems to report."""

    def __init__(self, state: TableState) -> None:
        self.state = state
        self.record: Record | None = None  # the one to store, if it is to change
        self.carried: dict[str, tuple[Published, ...]] = {}  # what renames take along of the record, by its new key
        self.carried_comments: dict[str, tuple[Published, ...]] = {}  # the same of the warehouse's descriptions
        self.edits: dict[Slot, Entries | None] = {}  # None is as if it had never been written
        self.changes: defaultdict[Slot, list[Change]] = defaultdict(list)
        self.problems: list[Problem] = []
        # What is taken back because its key is gone: a list's items, or None for a single value.
        self.withdrawals: defaultdict[Slot, list[str | None]] = defaultdict(list)

    def entries(self, slot: Slot) -> Entries:
        return self.edits.get(slot, self.state.values.get(slot)) or ()

    def put(self, slot: Slot, entries: Entries | None, *changes: Change) -> None:
        self.edits[slot] = entries
        self.changes[slot] += changes

    def change(self, kind: str, action: Action, old: Any, new: Any, column: str = "", **more: Any) -> Change:
        return Change(self.state.urn, kind, action, column or None, old, new, **more)

    def all_changes(self) -> list[Change]:
        return [change for changes in self.changes.values() for change in changes]

    def report(self, *details: Any, effect: Effect | None = None) -> None:
        self.problems.append(replace(Problem(*details), effect=effect))

    def drift(self, message: str, fix: str, location: Location | None, value: Difference | None = None) -> None:
        self.problems.append(Problem("drift", message, fix, location, "warning", value=value, effect=Effect.DRIFT))

    def leave(self, policy: Policy, location: Location | None = None, value: Difference | None = None) -> None:
        """Report something that stays as it is, because the checkout may be older than what was published."""
        noun = noun_of(self.state.urn)
        left = "what differs"
        if value:
            left = f"the value of `{value.kind}`" + (f" for `{value.column}`" if value.column else "")
            value = replace(value, may_be_newer=policy.age is Age.OLDER)
        if policy.age is Age.OLDER:
            message = f"A later commit, or another branch, has published to this {noun}, so {left} was left."
            fix = "Update this checkout, with its whole history. To publish it as it is, run with --overwrite-edits."
        else:
            message = f"This copy has no Git history to show that it is newer than what was published to this {noun}, "
            message += f"so {left} was left."
            fix = "Run the catch-up in a clone, or run without --catch-up."
        self.drift(message, fix, location, value)

    def holds(self, policy: Policy, subject: str, text: str, location: Location) -> bool:
        """Tell whether clears are held back, and report this one if so."""
        if policy.holds_clears:
            message = f"For {subject}, {excerpt(readable(text))} was not cleared."
            self.report("clear-held", message, "", location, "warning", effect=Effect.HELD)
        return policy.holds_clears
