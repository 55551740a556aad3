"""Takes a write back, value by value, wherever the catalog still holds what was written."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from catalog_sync.deciding.compare import WAREHOUSE_DESCRIPTION
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.descriptions import move_stranded
from catalog_sync.deciding.lineage import column_labels, our_entries
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.deciding.recording import NO_DOMAIN, single_values
from catalog_sync.model import kinds
from catalog_sync.model.change import Action
from catalog_sync.model.ids import readable, short
from catalog_sync.model.problem import Problem, excerpt
from catalog_sync.model.record import Basis, Published, Record, Source
from catalog_sync.model.secrets import masked_texts
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState, ValueHistory, joined

# The report's format has its own names and forms for these kinds in an undo.
_REPORTED: dict[kinds.Kind, tuple[str, Callable[[Entries], Any]]] = {
    kinds.DOMAIN: ("domains", lambda entries: [one.value for one in entries if one.value]),
    kinds.DEPRECATED: ("deprecated", lambda entries: joined(entries) == "true"),
    kinds.DEPRECATION_NOTE: ("note", lambda entries: joined(entries) or ""),
    kinds.REPLACEMENT: ("replacement", joined),
    kinds.PROPERTIES: ("property", joined),
}


def reverse(
    decision: Decision, before: TableState, after: TableState, in_warehouse: bool, masked: Collection[str]
) -> list[Problem]:
    """Add to `decision` the edits that lead from `after` back to `before`. Return a problem for each value left.

    `masked` has the texts in `before` whose secret is hidden, and which must not be written as they are.
    """
    old_values, new_values = _united(before), _united(after)
    slots = [slot for slot in old_values | new_values if old_values.get(slot, ()) != new_values.get(slot, ())]
    for column in {slot.column for slot in slots if slot.kind != kinds.STRANDED.key} & decision.state.columns.keys():
        move_stranded(decision, Ownership(), decision.state.column_name(column), decision.state.columns[column], None)

    own = Decision(decision.state)
    own.edits |= decision.edits
    left = set()
    for slot in slots:
        old, new = old_values.get(slot), new_values.get(slot, ())
        subject = _Subject(own, slot, in_warehouse, old is None, masked)
        if not (subject.reverse_list if subject.kind.is_list else subject.reverse_value)(old or (), new):
            left.add(_whole(slot))
    for slot, changes in own.changes.items():
        if kinds.ALL_KINDS[slot.kind].is_list or _whole(slot) not in left:
            decision.put(slot, own.edits[slot], *changes)
    return own.problems


def not_undone(subject: str, now: Any) -> Problem:
    state = "was removed" if now is None else f"is {excerpt(readable(str(now)))}"
    message = f"The {subject} {state} since that run, so it was left."
    return Problem("not-undone", message, "Its old value is in the journal.", level="warning")


def masked_in_journal(subject: str) -> Problem:
    message = f"The old {subject} may have held a secret, which the journal hides, and no kept version has the real "
    fix = "The journal has the rest of it. Put that back by hand, without the secret."
    return Problem("not-undone", f"{message}text. It was left.", fix, level="warning")


def restored_record(
    decision: Decision, now: Record, comments: Iterable[str], sides: Sequence[tuple[TableState, TableState]]
) -> Record:
    """Give each value that an undo restores its earlier digest. `comments` are those restored in the warehouse.

    `sides` has the table before and after each write, newest first.
    """
    writes = [(before.record or Record(), after.record or Record()) for before, after in sides]
    keys = {decision.state.record_key(slot) for slot in decision.edits if slot.kind in kinds.KINDS}
    keys.update(*(_only_recorded(before, after) for before, after in sides))
    values = _earlier_digests(now, keys, writes)
    if (domain := Slot(kinds.DOMAIN.key)) in decision.edits and not decision.entries(domain):
        key = decision.state.record_key(domain)
        values[key] = values.get(key) or NO_DOMAIN
    in_warehouse = [(before.of_warehouse(), after.of_warehouse()) for before, after in writes]
    return now.updated(values, _earlier_digests(now.of_warehouse(), comments, in_warehouse))


def _only_recorded(before: TableState, after: TableState) -> set[str]:
    """List the keys of the single values that a write took for Git's without changing them."""
    if not (before.record and after.record):
        return set()
    unchanged = (slot for slot in single_values(after) if before.values.get(slot) == after.values.get(slot))
    keys = map(after.record_key, unchanged)
    return {key for key in keys if before.record.values.get(key) != after.record.values.get(key)}


def with_guessed_digests(decision: Decision, now: Record, histories: Mapping[Slot, ValueHistory]) -> Record:
    """Record the restored values of a journal that has no record. A text is ours if nobody else has written it."""
    updates = {}
    for slot, history in histories.items():
        text = joined(decision.entries(slot))
        writers = {is_ours for earlier, is_ours in history.texts if earlier == text}
        published = Published("", basis=Basis.UNKNOWN)
        if text and writers == {True} and slot.kind == kinds.DESCRIPTION.key:
            published = Published.of_description(text.strip(), Source.SIDECAR, Basis.ASSUMED)
        updates[decision.state.record_key(slot)] = (published,)
    return now.updated(updates)


def _earlier_digests(
    now: Record, keys: Iterable[str], writes: Sequence[tuple[Record, Record]]
) -> dict[str, tuple[Published, ...]]:
    """Give what the record had for each key before its last write. A write is two records, and the newest is first."""
    digests = {}
    for key in keys:
        sides = ((set(before.entries(key)), set(after.entries(key))) for before, after in writes)
        old, new = next((pair for pair in sides if pair[0] != pair[1]), (set(), set()))
        if new - old <= (entries := set(now.entries(key))):  # or a later run has published it again
            digests[key] = tuple((entries - (new - old)) | (old - new))
    return digests


def _whole(slot: Slot) -> Slot:
    """A note belongs to its deprecation, so the two go back together or not at all."""
    return slot._replace(kind=slot.kind.partition(".")[0])


def _united(state: TableState) -> dict[Slot, Entries]:
    """Read stranded edits as if they were in place. A column's id may have changed since the write."""
    moves = Decision(state)
    for column in (state.columns[slot.column] for slot in state.values if slot.kind == kinds.STRANDED.key):
        move_stranded(moves, Ownership(), column.name, column, None)
    return state.values | {slot: moves.entries(slot) for slot in moves.edits}


class _Subject:
    def __init__(
        self, decision: Decision, slot: Slot, in_warehouse: bool, is_new: bool, masked: Collection[str]
    ) -> None:
        self._decision, self._slot, self._is_new, self._masked = decision, slot, is_new, masked
        self.kind, self._column = kinds.ALL_KINDS[slot.kind], decision.state.column_name(slot.column)
        self._noun, self._text = _REPORTED.get(self.kind, (self.kind.noun or self.kind.key, joined))
        if in_warehouse:
            self._noun, self._text = WAREHOUSE_DESCRIPTION, lambda entries: joined(entries) or ""

    def reverse_value(self, old: Entries, new: Entries) -> bool:
        """Return False if somebody has changed the value since."""
        now = self._decision.entries(self._slot)
        was, wrote, has = (joined(entries) if entries else self.kind.same_as_unset for entries in (old, new, now))
        is_rewritten = self.kind is kinds.PROPERTIES and [one.raw for one in now] != [one.raw for one in new]
        if has == wrote != was and not is_rewritten:
            return self._put(old, self._text(now), self._text(old))
        return self._leave(joined(now)) if has != was != wrote else True

    def reverse_list(self, old: Entries, new: Entries) -> bool:
        if self.kind is kinds.COLUMN_LINEAGE:  # our sources for one column go back together or not at all
            *known, ours = (set(our_entries(one)) for one in (old, new, self._decision.entries(self._slot)))
            if ours not in known:
                return self._leave(min(map(str, map(self._label, ours)), default=None))
        identity = (lambda entry: entry) if self.kind is kinds.COLUMN_LINEAGE else self.kind.identity
        removed = {identity(one): one for one in old if one not in new}
        added = {identity(one): one for one in new if one not in old}
        is_listed = self.kind.key in kinds.KINDS
        for key in removed | added:
            was, wrote, now = removed.get(key), added.get(key), self._decision.entries(self._slot)
            if self.kind is kinds.UPSTREAM and wrote and not was and wrote.author is not Author.US:
                continue  # ingestion added it, and only publishing is undone
            same = [one for one in now if identity(one) == key]  # two sources may each claim one tag
            if was in same or not (was or same):
                continue
            # A later edit or run shows in the item's other fields. Every write of lineage renews an edge's stamp.
            is_untouched = any(one == wrote and (one.raw == wrote.raw or not is_listed) for one in same)
            if is_untouched or not (wrote or same):
                others = tuple(one for one in now if one != wrote)
                self._put((*others, was) if was else others, self._label(wrote), self._label(was))
            else:
                self._leave(self._label(same[0]) if same else None)
        return True

    def _label(self, entry: Entry | None) -> str | None:
        if entry and self.kind is kinds.COLUMN_LINEAGE:
            sides = (self._decision.state.urn, self._slot.name), (entry.value, entry.detail)
            return " from ".join(column_labels([side]) for side in sides)
        return self.kind.label(entry) if entry else None

    def _put(self, entries: Entries, old: Any, new: Any) -> bool:
        """Return False if the value is left, because the journal does not have it whole."""
        if self._masked and not masked_texts(entries).isdisjoint(self._masked):
            self._decision.problems.append(masked_in_journal(self._name))
            return False
        action: Action = "add" if old is None else "remove" if new is None else "replace"
        if self.kind is kinds.PROPERTIES:
            old, new = (text and f"{short(self._slot.name)} = {text}" for text in (old, new))
        change = self._decision.change(self._noun, action, old, new, self._column, destructive=old is not None)
        self._decision.put(self._slot, None if self._is_new and not entries else entries, change)
        return True

    @property
    def _name(self) -> str:
        return f"{self._noun} of `{self._column}`" if self._column else self._noun

    def _leave(self, now: str | None) -> bool:
        self._decision.problems.append(not_undone(self._name, now))
        return False
