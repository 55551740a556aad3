"""`renamed_from`: brings what people entered on an old table or column over to the new one, once."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.lineage import BY_HAND
from catalog_sync.deciding.moves import DONE, Move, Work
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.deciding.values import is_their_choice, reads_the_same
from catalog_sync.model.change import Action, Change
from catalog_sync.model.ids import id_parts, is_table_id, short
from catalog_sync.model.kinds import ALL_KINDS, DEPRECATED, DESCRIPTION, KINDS, RENAME, UPSTREAM, Wish
from catalog_sync.model.problem import excerpt, listing
from catalog_sync.model.record import Basis, Published, Record
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState, joined
from catalog_sync.model.table import trimmed

# A table is often deprecated because it was renamed, so its deprecation stays with it.
_BROUGHT = {key for key in KINDS if not key.startswith(DEPRECATED.key)} | {UPSTREAM.key}


def peoples_work(state: TableState, record: Record) -> Work:
    work: defaultdict[str, dict[Slot, Entries]] = defaultdict(dict)
    ownership = Ownership(record=record)
    for slot in (slot for slot in state.values if slot.kind in _BROUGHT):
        if entries := _entered_by_people(state, ownership, slot):
            work[slot.column][slot] = entries
    return dict(work)


def _entered_by_people(state: TableState, ownership: Ownership, slot: Slot) -> Entries:
    kind, key, stored = ALL_KINDS[slot.kind], state.record_key(slot), state.values[slot]
    if kind is UPSTREAM:
        return tuple(entry for entry in stored if entry.author is not Author.US and entry.detail == BY_HAND)
    if kind.is_list:
        return tuple(entry for entry in stored if not ownership.owns(kind, key, slot, entry))
    if (published := ownership.recorded_as(kind, key, stored)) and not is_their_choice(kind, published, stored):
        return ()
    # An empty description is work too, since it hides the warehouse's comment.
    return tuple(one for one in stored if one.author is not Author.US and (kind is DESCRIPTION or trimmed(one.value)))


def work_on(work: Work, columns: Collection[str]) -> dict[Slot, Entries]:
    return {slot: entries for column in sorted(columns) for slot, entries in work.get(column, {}).items()}


def described(state: TableState, work: Mapping[Slot, Entries]) -> str:
    """List people's work for a message."""
    parts = []
    for slot, entries in work.items():
        kind, column = ALL_KINDS[slot.kind], f" of `{state.column_name(slot.column)}`" if slot.column else ""
        labels = list(map(kind.label, entries))
        shown = listing(labels) if kind.is_list else excerpt(", ".join(labels), 60)
        parts.append(f"the {short(slot.name) or kind.key} {shown}{column}")
    return ", ".join(parts[:8]) + (f" and {len(parts) - 8:,} more" if parts[8:] else "")


def bring_along(decision: Decision, ownership: Ownership, wishes: list[Wish], moves: Sequence[Move]) -> None:
    copier = _Copier(decision.state, ownership, wishes)
    if not ownership.is_current:  # such a checkout removes nothing, so a rename that does waits for the next run
        _carry_out(trial := _trial(decision), copier, moves)
        if any(change.old is not None for change in trial.all_changes()):
            return
    _carry_out(decision, copier, moves)


def _carry_out(decision: Decision, copier: "_Copier", moves: Sequence[Move]) -> None:
    _take_off(decision, _leaving(decision, copier, moves), "it goes along to this column's new name")
    done, added = {entry.value: entry for entry in decision.entries(DONE)}, []
    for move in moves:
        _take_off(decision, move.outdated, "somebody changed that while the column had its other name")
        if left := copier.copy(decision, move) | work_on(move.work, move.homeless):
            message = "Not brought along, since the new name has its own value or no such column: "
            message, fix = f"{message}{described(move.source, left)}.", "Copy what matters into the sidecar."
            decision.report("stranded-edits", message, fix, move.location, "warning")
        if move.note not in done:
            done.pop(move.reverses, None)
            done[move.note] = Entry(move.note, author=Author.US)
            added.append(id_parts(move.note)[1] if is_table_id(move.note) else move.note)
    if added:
        decision.put(DONE, tuple(done.values()), *(decision.change(RENAME.noun, "add", None, label) for label in added))


def _leaving(decision: Decision, copier: "_Copier", moves: Sequence[Move]) -> dict[Slot, Entries]:
    """Find the work that leaves a name which another column takes over. Work that has nowhere to go stays."""
    taken = {path for move in moves for path in move.columns.values()}
    leaving: dict[Slot, Entries] = {}
    for move in (move for move in moves if move.source is decision.state):
        leaving |= work_on(move.work, [path for path in move.columns if path in taken])
    arriving = defaultdict(list)
    for move in moves:
        for path in move.columns.values():
            arriving[path].append(move)
    # Work that stays can keep out the work that was to take its place, so those moves are tried again.
    in_doubt = list(moves)
    while leaving and in_doubt:
        trial, columns = _trial(decision), {path for move in in_doubt for path in move.columns.values()}
        _take_off(trial, {slot: entries for slot, entries in leaving.items() if slot.column in columns}, "")
        stuck = {slot for move in in_doubt for slot in copier.copy(trial, move) if slot in leaving}
        for slot in stuck:
            del leaving[slot]
        in_doubt = [move for column in sorted({slot.column for slot in stuck}) for move in arriving[column]]
    return leaving


def _trial(decision: Decision) -> Decision:
    trial = Decision(decision.state)
    trial.edits |= decision.edits
    return trial


def _take_off(decision: Decision, work: Mapping[Slot, Entries], note: str) -> None:
    for slot, entries in work.items():
        kind, column = ALL_KINDS[slot.kind], decision.state.column_name(slot.column)
        change = partial(decision.change, kind.noun or kind.key, "remove", new=None, column=column, note=note)
        kept = tuple(one for one in decision.entries(slot) if one not in entries)
        decision.put(slot, kept or None, *(change(old=kind.label(one)) for one in entries))


class _Copier:
    """Copies people's work to a table's new names, with what the record says of it."""

    def __init__(self, state: TableState, ownership: Ownership, wishes: list[Wish]) -> None:
        self._state, self._ownership = state, ownership
        self._defaults = {wish.slot(state): joined(wish.entries) for wish in wishes if wish.is_default}
        self._own: defaultdict[str, dict[Slot, Wish]] = defaultdict(dict)  # by column id
        for wish in wishes:
            if not (wish.is_default or wish.is_removed) and (slot := wish.slot(state)):
                self._own[slot.column][slot] = wish

    def copy(self, decision: Decision, move: Move) -> dict[Slot, Entries]:
        """Return the values that were not copied, since the new name has its own."""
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
        """A value that was published under the old name is not new under the new one."""
        for old, new in move.columns.items():
            for slot, wish in self._own.get(new, {}).items():
                old_slot = slot._replace(column=old)
                published, own = _recorded(move, old_slot), self._ownership.record.value(wish.record_key)
                if published and not wish.kind.is_list and not (own and own.digest):
                    decision.carried.setdefault(wish.record_key, published)
                comment = move.record.of_warehouse().entries(move.source.record_key(old_slot))
                if comment and not self._ownership.record.of_warehouse().entries(wish.record_key):
                    decision.carried_comments.setdefault(wish.record_key, comment)

    def _copy_list(self, decision: Decision, move: Move, old_slot: Slot, slot: Slot, entries: Entries) -> None:
        kind, wish, stored = ALL_KINDS[slot.kind], self._own[slot.column].get(slot), decision.entries(slot)
        # An entry that the sidecar lists too stays theirs, unless the sidecar gives it another label.
        same = {(one.value, one.detail) for one in entries}
        listed = (one for one in (wish.entries if wish else ()) if (one.value, one.detail) not in same)
        present = set(map(kind.identity, (*stored, *listed)))
        if new := tuple(one for one in entries if kind.identity(one) not in present):
            change = self._change(decision, move, old_slot, slot)
            decision.put(slot, stored + new, *(change(kind.noun, "add", None, kind.label(one)) for one in new))

    def _copy_value(self, decision: Decision, move: Move, old_slot: Slot, slot: Slot, entries: Entries) -> bool:
        """Return False if the value is left behind."""
        kind, wish, stored = ALL_KINDS[slot.kind], self._own[slot.column].get(slot), decision.entries(slot)
        if wish and reads_the_same(wish, entries):
            return True
        if wish:
            if self._ownership.wins(wish, next(iter(_recorded(move, old_slot)), None)):
                return False
            has_room = not stored or self._ownership.is_as_recorded(wish, stored)
        else:
            has_room = not stored or _is_default(stored, self._defaults.get(slot))
        if not has_room:
            return kind.text(stored) == kind.text(entries)
        key = f"{kind.key}.{short(slot.name)}" if slot.name else kind.key
        action: Action = "clear" if not joined(entries) else "replace" if stored else "add"
        change = self._change(decision, move, old_slot, slot)
        decision.put(slot, entries, change(key, action, joined(stored), joined(entries)))
        # With the old name's digest, the edit is the same drift that it was.
        decision.carried[self._state.record_key(slot)] = _recorded(move, old_slot)
        return True

    def _change(self, decision: Decision, move: Move, old_slot: Slot, slot: Slot) -> partial[Change]:
        old_table = "" if move.source is self._state else id_parts(move.source.urn)[1]
        old_name = ".".join(filter(None, [old_table, move.source.column_name(old_slot.column)]))
        column = self._state.column_name(slot.column)
        return partial(decision.change, column=column, note=f"brought along from {old_name}", is_brought=True)


def _recorded(move: Move, old_slot: Slot) -> tuple[Published, ...]:
    """Return what the record has under the old name. The new name has no versions to confirm an assumption."""
    entries = move.record.entries(move.source.record_key(old_slot))
    return tuple(entry if entry.is_certain else entry._replace(basis=Basis.UNKNOWN) for entry in entries)


def _is_default(stored: Entries, default: str | None) -> bool:
    """Where the sidecar has no key, a value of ours can only be a default."""
    return stored[0].author is Author.US or (stored[0].may_be_ours and joined(stored) == default)
