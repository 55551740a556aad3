"""Takes a write back, value by value, wherever the catalog still holds what was written."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from catalog_sync.deciding.compare import WAREHOUSE_DESCRIPTION
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.descriptions import move_stranded
from catalog_sync.deciding.lineage import column_labels, our_entries
from catalog_sync.deciding.ownership import Ownership, Question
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
    kinds.DOMAIN: ("domains", lambda entries: [entry.value for entry in entries if entry.value]),
    kinds.DEPRECATED: ("deprecated", lambda entries: joined(entries) == "true"),
    kinds.DEPRECATION_NOTE: ("note", lambda entries: joined(entries) or ""),
    kinds.REPLACEMENT: ("replacement", joined),
    kinds.PROPERTIES: ("property", joined),
}


def reverse(
    decision: Decision,
    before: TableState,
    after: TableState,
    in_warehouse: bool,
    masked: Collection[str],
    unmarked: Collection[Question],
) -> list[Problem]:
    """Add to `decision` the edits that lead from `after` back to `before`. Return a problem for each value left.

    `masked` has the texts in `before` whose secret is hidden, and which must not be written as they are.
    `unmarked` has the entries that we added, and whose mark the server dropped.
    """
    old_values, new_values = _united(before), _united(after)
    slots = [slot for slot in old_values | new_values if old_values.get(slot, ()) != new_values.get(slot, ())]
    written_columns = {slot.column for slot in slots if slot.kind != kinds.STRANDED.key}
    for column in written_columns & decision.state.columns.keys():
        move_stranded(decision, Ownership(), decision.state.column_name(column), decision.state.columns[column], None)

    proposal = Decision(decision.state)
    proposal.edits |= decision.edits
    left = set()
    for slot in slots:
        old = old_values.get(slot, ())
        new = new_values.get(slot, ())
        new = _as_stored(new, proposal.entries(slot), slot, unmarked)
        reverser = _SlotReverser(proposal, slot, in_warehouse, is_new=slot not in old_values, masked=masked)
        take_back = reverser.reverse_list if reverser.kind.is_list else reverser.reverse_value
        if not take_back(old, new):
            left.add(_parent_slot(slot))
    # A note belongs to its deprecation, so the two go back together or not at all.
    for slot, changes in proposal.changes.items():
        if kinds.ALL_KINDS[slot.kind].is_list or _parent_slot(slot) not in left:
            decision.put(slot, proposal.edits[slot], *changes)
    return proposal.problems


def _as_stored(written: Entries, now: Entries, slot: Slot, unmarked: Collection[Question]) -> Entries:
    """Give the entries that were written as the server stored them. An older one drops our mark."""
    trimmed = {}
    for entry in now:
        if entry.author is Author.US or Question(slot, entry.value) in unmarked:
            trimmed[entry.value] = entry
    entries = []
    for entry in written:
        stored = trimmed.get(entry.value)
        entries.append(stored if stored and _lacks_fields(stored.raw, entry.raw) else entry)
    return tuple(entries)


def _lacks_fields(stored: Any, written: Any) -> bool:
    return isinstance(stored, dict) and isinstance(written, dict) and stored.items() < written.items()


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
    for before, after in sides:
        keys |= _only_recorded(before, after)
    values = _earlier_digests(now, keys, writes)
    domain = Slot(kinds.DOMAIN.key)
    if domain in decision.edits and not decision.entries(domain):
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
        added, removed = _last_difference(key, writes)
        entries = set(now.entries(key))
        if added <= entries:  # otherwise a later run has published it again
            digests[key] = tuple((entries - added) | removed)
    return digests


def _last_difference(key: str, writes: Sequence[tuple[Record, Record]]) -> tuple[set[Published], set[Published]]:
    """Give what was added and what was removed by the newest write that changed a key of the record."""
    for before, after in writes:
        old = set(before.entries(key))
        new = set(after.entries(key))
        if old != new:
            return new - old, old - new
    return set(), set()


def _parent_slot(slot: Slot) -> Slot:
    """Give the deprecation's slot for its note or its replacement. Any other slot is its own parent."""
    return slot._replace(kind=slot.kind.partition(".")[0])


def _united(state: TableState) -> dict[Slot, Entries]:
    """Read stranded edits as if they were in place. A column's id may have changed since the write."""
    moves = Decision(state)
    for slot in state.values:
        if slot.kind == kinds.STRANDED.key:
            column = state.columns[slot.column]
            move_stranded(moves, Ownership(), column.name, column, None)
    return state.values | {slot: moves.entries(slot) for slot in moves.edits}


class _SlotReverser:
    """Takes back what a write did to one slot."""

    def __init__(
        self, decision: Decision, slot: Slot, in_warehouse: bool, is_new: bool, masked: Collection[str]
    ) -> None:
        self._decision = decision
        self._slot = slot
        self._is_new = is_new  # the write created the slot
        self._masked = masked
        self.kind = kinds.ALL_KINDS[slot.kind]
        self._column = decision.state.column_name(slot.column)
        self._noun, self._text = _REPORTED.get(self.kind, (self.kind.noun or self.kind.key, joined))
        if in_warehouse:
            self._noun = WAREHOUSE_DESCRIPTION
            self._text = lambda entries: joined(entries) or ""

    def reverse_value(self, old: Entries, new: Entries) -> bool:
        """Restore a single value. Return False if it is left, as it is when somebody has changed it since."""
        now = self._decision.entries(self._slot)
        old_text, written_text, present_text = map(self._compared_text, (old, new, now))
        if old_text in (written_text, present_text):
            return True
        is_rewritten = self.kind is kinds.PROPERTIES and [entry.raw for entry in now] != [entry.raw for entry in new]
        if present_text != written_text or is_rewritten:
            self._leave(joined(now))
            return False
        return self._put(old, self._text(now), self._text(old))

    def reverse_list(self, old: Entries, new: Entries) -> bool:
        """Restore a list entry by entry. Return False if it is left as a whole."""
        if self.kind is kinds.COLUMN_LINEAGE:  # our sources for one column go back together or not at all
            ours = set(our_entries(self._decision.entries(self._slot)))
            if ours not in (set(our_entries(old)), set(our_entries(new))):
                self._leave(min((str(self._label(entry)) for entry in ours), default=None))
                return False
        removed = {self._identity(entry): entry for entry in old if entry not in new}
        added = {self._identity(entry): entry for entry in new if entry not in old}
        for identity in removed | added:
            self._reverse_entry(identity, removed.get(identity), added.get(identity))
        return True

    def _reverse_entry(self, identity: Hashable, old: Entry | None, written: Entry | None) -> None:
        if self.kind is kinds.UPSTREAM and written and not old and written.author is not Author.US:
            return  # ingestion added it, and only publishing is undone
        now = self._decision.entries(self._slot)
        present = [entry for entry in now if self._identity(entry) == identity]  # two sources may each claim one tag
        if old in present or not (old or present):
            return  # it is already as it was
        if written:
            # A later edit or run shows in the entry's other fields. Every write of lineage renews an edge's stamp.
            ignores_raw = self.kind.key not in kinds.KINDS
            is_untouched = any(entry == written and (entry.raw == written.raw or ignores_raw) for entry in present)
        else:
            is_untouched = not present
        if is_untouched:
            others = tuple(entry for entry in now if entry != written)
            self._put((*others, old) if old else others, self._label(written), self._label(old))
        else:
            self._leave(self._label(present[0]) if present else None)

    def _compared_text(self, entries: Entries) -> str | None:
        return joined(entries) if entries else self.kind.same_as_unset

    def _identity(self, entry: Entry) -> Hashable:
        return entry if self.kind is kinds.COLUMN_LINEAGE else self.kind.identity(entry)

    def _label(self, entry: Entry | None) -> str | None:
        if entry and self.kind is kinds.COLUMN_LINEAGE:
            column = column_labels([(self._decision.state.urn, self._slot.name)])
            source = column_labels([(entry.value, entry.detail)])
            return f"{column} from {source}"
        return self.kind.label(entry) if entry else None

    def _put(self, entries: Entries, old: Any, new: Any) -> bool:
        """Put the entries in the slot. Return False if it is left, because the journal does not have them whole."""
        if self._masked and not masked_texts(entries).isdisjoint(self._masked):
            self._decision.problems.append(masked_in_journal(self._name))
            return False
        action: Action = "add"
        if old is not None:
            action = "remove" if new is None else "replace"
        if self.kind is kinds.PROPERTIES:
            name = short(self._slot.name)
            old = old and f"{name} = {old}"
            new = new and f"{name} = {new}"
        change = self._decision.change(self._noun, action, old, new, self._column, destructive=old is not None)
        self._decision.put(self._slot, None if self._is_new and not entries else entries, change)
        return True

    @property
    def _name(self) -> str:
        return f"{self._noun} of `{self._column}`" if self._column else self._noun

    def _leave(self, now: str | None) -> None:
        self._decision.problems.append(not_undone(self._name, now))
