"""What deciding gives back: the changes to a table, and what to say of it."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain
from typing import Any

from catalog_sync.deciding.ownership import Age, Ownership
from catalog_sync.model.change import Action, Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.ids import noun_of, readable
from catalog_sync.model.problem import Difference, Location, Problem, excerpt
from catalog_sync.model.record import Published, Record
from catalog_sync.model.state import Author, Entries, Slot, TableState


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

    @classmethod
    def refusal(cls, state: TableState, problem: Problem) -> "Decision":
        """Return a decision to write nothing, for this reason."""
        decision = cls(state)
        decision.problems.append(problem)
        return decision

    def entries(self, slot: Slot) -> Entries:
        """Return what a slot holds after the edits so far."""
        return self.edits.get(slot, self.state.values.get(slot)) or ()

    def is_carried_out_in(self, stored: TableState) -> bool:
        """Tell whether a table is the one that was decided, with these edits and with no other change."""
        values = dict(self.state.values)
        for slot, entries in self.edits.items():
            found = stored.values.get(slot)
            # An edit that only moves or marks entries looks the same whether or not it was stored.
            if found is None or entries is None or found == values.get(slot) or not _are_as_written(found, entries):
                return False
            values[slot] = found
        if any(entry.is_misplaced for entries in stored.values.values() for entry in entries):
            return False
        return stored == replace(
            self.state, stored=stored.stored, values=values, record=self.record or self.state.record
        )

    def put(self, slot: Slot, entries: Entries | None, *changes: Change) -> None:
        self.edits[slot] = entries
        self.changes[slot] += changes

    def change(self, kind: str, action: Action, old: Any, new: Any, column: str = "", **more: Any) -> Change:
        return Change(self.state.urn, kind, action, column or None, old, new, **more)

    def all_changes(self) -> list[Change]:
        return list(chain.from_iterable(self.changes.values()))

    def report(self, *details: Any, special_effect: Effect | None = None) -> None:
        self.problems.append(replace(Problem(*details), special_effect=special_effect))

    def drift(self, message: str, fix: str, location: Location | None, value: Difference | None = None) -> None:
        self.problems.append(Problem("drift", message, fix, location, "warning", value=value))

    def report_left(
        self, ownership: Ownership, location: Location | None = None, value: Difference | None = None
    ) -> None:
        """Report something that stays as it is, because the checkout may be older than what was published."""
        noun = noun_of(self.state.urn)
        left = "what differs"
        if value:
            left = f"the value of `{value.kind}`"
            if value.column:
                left += f" for `{value.column}`"
            value = replace(value, may_be_newer=ownership.age is Age.OLDER)
        if ownership.age is Age.OLDER:
            message = f"A later commit, or another branch, has published to this {noun}, so {left} was left."
            fix = "Update this checkout, with its whole history. To publish it as it is, run with --overwrite-edits."
        else:
            message = f"This copy has no Git history to show that it is newer than what was published to this {noun}, "
            message += f"so {left} was left."
            fix = "Run the catch-up in a clone, or run without --catch-up."
        self.drift(message, fix, location, value)

    def hold_clear(self, ownership: Ownership, subject: str, text: str, location: Location) -> bool:
        """Tell whether clears are held back, and report this one if so."""
        if ownership.policy.holds_clears:
            message = f"For {subject}, {excerpt(readable(text))} was not cleared."
            self.report("clear-held", message, "", location, "warning")
        return ownership.policy.holds_clears


def _are_as_written(found: Entries, written: Entries) -> bool:
    """Compare entries. A new one gets our mark only when it is stored."""
    if len(found) != len(written):
        return False
    for entry, sent in zip(found, written, strict=True):
        if entry not in (sent, replace(sent, author=Author.US, source=entry.source)):
            return False
    return True
