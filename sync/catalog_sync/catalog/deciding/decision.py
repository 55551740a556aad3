"""What deciding is given about a table, and what it gives back."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from catalog_sync.model.change import Action, Change
from catalog_sync.model.ids import is_dataset_id, noun_of, readable, short
from catalog_sync.model.kinds import DESCRIPTION, Kind, Wish
from catalog_sync.model.problem import Difference, Edit, Effect, Location, Problem, excerpt
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState
from catalog_sync.model.table import Member, column_key, trimmed
from catalog_sync.model.vocabulary import Names


class Fact(NamedTuple):
    """One value in one place, named so that it can be compared across commits."""

    kind: str
    column: str  # its column key
    name: str
    value: str
    detail: str = ""

    @classmethod
    def of(cls, wish: Wish, entry: Entry) -> "Fact":
        text = trimmed(entry.value) if wish.kind is DESCRIPTION else entry.value.strip()
        return cls(wish.kind.key, column_key(wish.column), wish.name, text, entry.detail if wish.kind.is_list else "")


class Question(NamedTuple):
    """Asks about the last change to a slot or, with a `value`, about when the slot last gained or lost that value."""

    slot: Slot
    value: str | None = None


@dataclass(frozen=True)
class Policy:
    """How far publishing may go for one table, with the facts about Git and the catalog that this depends on."""

    git_wins: bool = True
    holds_clears: bool = False
    persists: bool = False  # the warehouse's own descriptions are published too
    has_history: bool = False  # a deployed copy has none
    has_whole_history: bool = False
    is_behind: bool = False  # a later commit than the checked-out one has published here
    from_git: Mapping[Fact, bool] = field(default_factory=dict)  # values once in effect; True if as defaults
    withdrawn: frozenset[Hashable] = frozenset()  # kind, column key and identity of what this change took off a list
    base_defaults: frozenset[Fact] = frozenset()  # the directory's defaults just before this change
    names: Names = field(default_factory=dict)
    altered: frozenset[str] | None = None  # where a change edits the sidecar, the values that it sets or alters
    withdraws: bool = False  # `on_removed: withdraw`
    respelt: frozenset[Fact] = frozenset()  # stored texts that are the wanted ones, as the UI's editor spells them
    edits: Mapping[Question, Edit | None] = field(default_factory=dict)

    def wins(self, wish: Wish, member: Member | None = None) -> bool:
        """Tell whether Git's value, or this item of its list, is written even over somebody's edit."""
        return self.git_wins or wish.value_key(member) in (self.altered or ())

    def owns(self, wish: Wish, entry: Entry) -> bool:
        """Tell whether this tool added a list's entry. Where there is no place for a mark, Git's history decides."""
        return entry.author is Author.US or (entry.author is Author.UNKNOWN and Fact.of(wish, entry) in self.from_git)

    def for_derived(self) -> "Policy":
        """Return the policy for lineage and tests, which follow any change to the sidecar, since nobody edits ours."""
        return self if self.altered is None else replace(self, git_wins=True, is_behind=False)

    @property
    def may_remove(self) -> bool:
        return self.git_wins or (self.has_history and not self.is_behind)

    def display_name(self, kind: Kind, entry: Entry) -> str:
        """Give the name of what an entry refers to, where its id does not tell it."""
        entity = self.names.get(reference) if (reference := kind.reference_to(entry)) else None
        name = entity.names[0] if entity and entity.names else ""
        return "" if name.casefold() == short(entry.value).casefold() else name


class Decision:
    """The new content of each slot that is to change, with the changes and problems to report."""

    def __init__(self, state: TableState, keeps_stamps: bool = False) -> None:
        self.state = state
        self.keeps_stamps = keeps_stamps  # they may be all that tells of a later commit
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

    def drift(
        self, policy: Policy, message: str, fix: str, location: Location | None, value: Difference | None = None
    ) -> None:
        if policy.is_behind:
            message = f"A later commit has published to this {noun_of(self.state.urn)}, so what differs was left."
            fix = "Update this checkout."
        self.problems.append(Problem("drift", message, fix, location, "warning", value=value, effect=Effect.DRIFT))

    def holds(self, policy: Policy, subject: str, text: str, location: Location) -> bool:
        """Tell whether clears are held back, and report this one if so."""
        if policy.holds_clears:
            message = f"For {subject}, {excerpt(readable(text))} was not cleared."
            self.report("clear-held", message, "", location, "warning", effect=Effect.HELD)
        return policy.holds_clears

    def leave(self, policy: Policy, subject: str, value: Difference | None = None) -> None:
        """Report something that this tool added, and that no commit in this checkout's history asked for."""
        message = f"The catalog has {subject}, which this tool added from no commit that it knows. It was left."
        path = "the path of datasets.yml" if is_dataset_id(self.state.urn) else "the sidecar's path"
        fix = f"If this checkout is the newest, remove it with `catalog-sync run` and {path}."
        self.drift(policy, message, fix, None, value)
