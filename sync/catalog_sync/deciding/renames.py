"""`renamed_from`: brings what people entered on an old table or column over to the new one, once."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.lineage import BY_HAND
from catalog_sync.deciding.moves import DONE, Move, Work
from catalog_sync.deciding.ownership import Ownership, Question
from catalog_sync.deciding.values import is_their_choice, reads_the_same
from catalog_sync.model.change import Action, Change
from catalog_sync.model.ids import id_parts, is_table_id, short
from catalog_sync.model.kinds import ALL_KINDS, DEPRECATED, DESCRIPTION, KINDS, RENAME, UPSTREAM, Wish
from catalog_sync.model.problem import excerpt, listing
from catalog_sync.model.record import Basis, Published
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState, joined
from catalog_sync.model.table import trimmed

# A table is often deprecated because it was renamed, so its deprecation stays with it.
_BROUGHT = {key for key in KINDS if not key.startswith(DEPRECATED.key)} | {UPSTREAM.key}
GOES_ALONG = "it goes along to this column's new name"  # the note on a removal that loses nothing
_MOST_DESCRIBED = 8  # values in one message


def peoples_work(state: TableState, ownership: Ownership) -> Work:
    """Collect what people entered on a table, as far as a rename brings it along."""
    work: defaultdict[str, dict[Slot, Entries]] = defaultdict(dict)
    for slot in state.values:
        if slot.kind not in _BROUGHT:
            continue
        if entries := _entered_by_people(state, ownership, slot):
            work[slot.column][slot] = entries
    return dict(work)


def _entered_by_people(state: TableState, ownership: Ownership, slot: Slot) -> Entries:
    kind = ALL_KINDS[slot.kind]
    key = state.record_key(slot)
    stored = state.values[slot]
    if kind is UPSTREAM:
        return tuple(entry for entry in stored if entry.author is not Author.US and entry.detail == BY_HAND)
    if kind.is_list:
        return tuple(entry for entry in stored if not ownership.owns(kind, key, slot, entry))
    published = ownership.recorded_as(kind, key, stored)
    if published and not is_their_choice(kind, published, stored, ownership.edits.get(Question(slot))):
        return ()
    # An empty description is work too, since it hides the warehouse's comment.
    filled = [entry for entry in stored if kind is DESCRIPTION or trimmed(entry.value)]
    return tuple(entry for entry in filled if entry.author is not Author.US)


def work_on(work: Work, columns: Collection[str]) -> dict[Slot, Entries]:
    selected: dict[Slot, Entries] = {}
    for column in sorted(columns):
        selected.update(work.get(column, {}))
    return selected


def describe_work(state: TableState, work: Mapping[Slot, Entries]) -> str:
    """List people's work for a message."""
    parts = []
    for slot, entries in work.items():
        kind = ALL_KINDS[slot.kind]
        column = f" of `{state.column_name(slot.column)}`" if slot.column else ""
        labels = list(map(kind.label, entries))
        shown = listing(labels) if kind.is_list else excerpt(", ".join(labels), 60)
        parts.append(f"the {short(slot.name) or kind.key} {shown}{column}")
    text = ", ".join(parts[:_MOST_DESCRIBED])
    if len(parts) > _MOST_DESCRIBED:
        text += f" and {len(parts) - _MOST_DESCRIBED:,} more"
    return text


def bring_along(decision: Decision, ownership: Ownership, wishes: list[Wish], moves: Sequence[Move]) -> None:
    copier = _Copier(decision.state, ownership, wishes)
    if not ownership.is_current:  # such a checkout removes nothing, so a rename that does waits for the next run
        trial = _trial(decision)
        _carry_out(trial, copier, moves)
        if any(change.old is not None for change in trial.all_changes()):
            return
    _carry_out(decision, copier, moves)


def _carry_out(decision: Decision, copier: "_Copier", moves: Sequence[Move]) -> None:
    _take_off(decision, _leaving(decision, copier, moves), GOES_ALONG)
    done = {entry.value: entry for entry in decision.entries(DONE)}
    added = []
    for move in moves:
        _take_off(decision, move.outdated, "somebody changed that while the column had its other name")
        left = copier.copy(decision, move) | work_on(move.work, move.homeless)
        if left:
            message = "Not brought along, since the new name has its own value or no such column: "
            message += f"{describe_work(move.source, left)}."
            fix = "Copy what matters into the sidecar."
            decision.report("stranded-edits", message, fix, move.location, "warning")
        if move.note not in done:
            done.pop(move.reverses, None)
            done[move.note] = Entry(move.note, author=Author.US)
            added.append(id_parts(move.note)[1] if is_table_id(move.note) else move.note)
    if added:
        changes = [decision.change(RENAME.noun, "add", None, label) for label in added]
        decision.put(DONE, tuple(done.values()), *changes)


def _leaving(decision: Decision, copier: "_Copier", moves: Sequence[Move]) -> dict[Slot, Entries]:
    """Find the work that leaves a name which another column takes over. Work that has nowhere to go stays."""
    arriving: defaultdict[str, list[Move]] = defaultdict(list)  # by the id of the column that they lead to
    for move in moves:
        for path in move.columns.values():
            arriving[path].append(move)
    leaving: dict[Slot, Entries] = {}
    for move in moves:
        if move.source is decision.state:
            leaving |= work_on(move.work, [path for path in move.columns if path in arriving])
    # Work that stays can keep out the work that was to take its place, so those moves are tried again.
    in_doubt = list(moves)
    while leaving and in_doubt:
        stuck = _stuck_slots(decision, copier, in_doubt, leaving)
        for slot in stuck:
            del leaving[slot]
        in_doubt = []
        for column in sorted({slot.column for slot in stuck}):
            in_doubt += arriving[column]
    return leaving


def _stuck_slots(
    decision: Decision, copier: "_Copier", moves: Sequence[Move], leaving: Mapping[Slot, Entries]
) -> set[Slot]:
    """Try out the moves, and return the slots in `leaving` whose work finds no room under its new name."""
    destinations: set[str] = set()
    for move in moves:
        destinations.update(move.columns.values())
    trial = _trial(decision)
    _take_off(trial, {slot: entries for slot, entries in leaving.items() if slot.column in destinations}, "")
    stuck: set[Slot] = set()
    for move in moves:
        stuck.update(slot for slot in copier.copy(trial, move) if slot in leaving)
    return stuck


def _trial(decision: Decision) -> Decision:
    trial = Decision(decision.state)
    trial.edits |= decision.edits
    return trial


def _take_off(decision: Decision, work: Mapping[Slot, Entries], note: str) -> None:
    for slot, entries in work.items():
        kind = ALL_KINDS[slot.kind]
        column = decision.state.column_name(slot.column)
        noun = kind.noun or kind.key
        changes = [decision.change(noun, "remove", kind.label(entry), None, column, note=note) for entry in entries]
        kept = tuple(entry for entry in decision.entries(slot) if entry not in entries)
        decision.put(slot, kept or None, *changes)


class _Copier:
    """Copies people's work to a table's new names, with what the record says of it."""

    def __init__(self, state: TableState, ownership: Ownership, wishes: list[Wish]) -> None:
        self._state, self._ownership = state, ownership
        self._defaults = {wish.slot(state): joined(wish.entries) for wish in wishes if wish.is_default}
        self._sidecar_wishes: defaultdict[str, dict[Slot, Wish]] = defaultdict(dict)  # by column id
        for wish in wishes:
            if not (wish.is_default or wish.is_removed) and (slot := wish.slot(state)):
                self._sidecar_wishes[slot.column][slot] = wish

    def copy(self, decision: Decision, move: Move) -> dict[Slot, Entries]:
        """Copy a move's work. Return the values that are left behind, since the new name has its own."""
        self._carry_record(decision, move)
        left = {}
        for old_slot, entries in work_on(move.work, move.columns).items():
            slot = old_slot._replace(column=move.columns[old_slot.column])
            if ALL_KINDS[slot.kind].is_list:
                self._copy_list(decision, move, old_slot, slot, entries)
            elif not self._copy_value(decision, move, old_slot, slot, entries):
                left[old_slot] = entries
        return left

    def _carry_record(self, decision: Decision, move: Move) -> None:
        """Take the record along, so that a value published under the old name is not new under the new one."""
        for old, new in move.columns.items():
            for slot, wish in self._sidecar_wishes.get(new, {}).items():
                old_slot = slot._replace(column=old)
                published = _recorded(move, old_slot)
                under_new_name = self._ownership.record.value(wish.record_key)
                if published and not wish.kind.is_list and not (under_new_name and under_new_name.digest):
                    decision.carried.setdefault(wish.record_key, published)
                comment = move.record.of_warehouse().entries(move.source.record_key(old_slot))
                if comment and not self._ownership.record.of_warehouse().entries(wish.record_key):
                    decision.carried_comments.setdefault(wish.record_key, comment)

    def _copy_list(self, decision: Decision, move: Move, old_slot: Slot, slot: Slot, entries: Entries) -> None:
        kind = ALL_KINDS[slot.kind]
        stored = decision.entries(slot)
        present = set(map(kind.identity, stored))
        if wish := self._sidecar_wishes[slot.column].get(slot):
            # An entry that the sidecar lists too stays theirs, unless the sidecar gives it another label.
            theirs = {(entry.value, entry.detail) for entry in entries}
            present.update(kind.identity(entry) for entry in wish.entries if (entry.value, entry.detail) not in theirs)
        new = tuple(entry for entry in entries if kind.identity(entry) not in present)
        if new:
            change = self._change_maker(decision, move, old_slot, slot)
            changes = [change(kind.noun, "add", None, kind.label(entry)) for entry in new]
            decision.put(slot, stored + new, *changes)

    def _copy_value(self, decision: Decision, move: Move, old_slot: Slot, slot: Slot, entries: Entries) -> bool:
        """Copy a single value. Return False if it is left behind."""
        kind = ALL_KINDS[slot.kind]
        stored = decision.entries(slot)
        wish = self._sidecar_wishes[slot.column].get(slot)
        if wish and reads_the_same(wish, entries):
            return True
        if wish:
            if self._ownership.wins(wish, next(iter(_recorded(move, old_slot)), None)):
                return False
            has_room = not stored or self._ownership.is_as_recorded(wish, stored)
        else:
            has_room = not stored or _is_default(stored, self._defaults.get(slot)) or self._is_filled(slot, stored)
        if not has_room:
            return kind.text(stored) == kind.text(entries)
        key = f"{kind.key}.{short(slot.name)}" if slot.name else kind.key
        action: Action = "clear"
        if joined(entries):
            action = "replace" if stored else "add"
        if not (self._is_filled(slot, stored) and joined(stored) == joined(entries)):
            change = self._change_maker(decision, move, old_slot, slot)
            decision.put(slot, entries, change(key, action, joined(stored), joined(entries)))
        # With the old name's digest, the edit is the same drift that it was.
        decision.carried[self._state.record_key(slot)] = _recorded(move, old_slot)
        return True

    def _is_filled(self, slot: Slot, stored: Entries) -> bool:
        """Tell whether a stored text is inherited or a default, and so gives way to what a person wrote."""
        if slot.kind != DESCRIPTION.key or not stored:
            return False
        return self._ownership.record.filling(self._state.record_key(slot), DESCRIPTION.text(stored)) is not None

    def _change_maker(self, decision: Decision, move: Move, old_slot: Slot, slot: Slot) -> partial[Change]:
        old_table = "" if move.source is self._state else id_parts(move.source.urn)[1]
        old_name = ".".join(filter(None, [old_table, move.source.column_name(old_slot.column)]))
        column = self._state.column_name(slot.column)
        return partial(decision.change, column=column, note=f"brought along from {old_name}", is_brought=True)


def _recorded(move: Move, old_slot: Slot) -> tuple[Published, ...]:
    """Return what the record has under the old name. The new name has no versions to confirm an assumption."""
    entries = move.record.entries(move.source.record_key(old_slot))
    return tuple(entry if entry.is_certain else entry._replace(basis=Basis.UNKNOWN) for entry in entries)


def _is_default(stored: Entries, default: str | None) -> bool:
    """Tell whether a stored value, for which the sidecar has no key, is a default. Any value of ours must be."""
    return stored[0].author is Author.US or (stored[0].may_be_ours and joined(stored) == default)
