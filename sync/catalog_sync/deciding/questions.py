"""What to ask a catalog's versions about a table, and what their answers mean for the merge."""

from collections.abc import Iterable, Iterator

from catalog_sync.deciding.lists import is_withdrawn
from catalog_sync.deciding.ownership import Ownership, Question
from catalog_sync.deciding.values import is_in_place, reads_the_same
from catalog_sync.model.kinds import KINDS, STRANDED, Wish
from catalog_sync.model.record import Basis, Published, Record
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState, ValueHistory


def stored_values(state: TableState, slot: Slot) -> list[Entries]:
    """List what a slot holds, with what is stranded under its column's outdated paths."""
    values = [state.values.get(slot, ())]
    if slot.column:
        for path in state.values.get(Slot(STRANDED.key, slot.column), ()):
            values.append(state.stranded[path.value].get(slot.kind, ()))
    return [entries for entries in values if entries]


def edited_values(wishes: list[Wish], state: TableState, ownership: Ownership) -> Iterator[tuple[Wish, Slot]]:
    """Yield each of the sidecar's single values for which the catalog has somebody's edit."""
    for wish in wishes:
        if wish.kind.is_list or wish.is_default or wish.is_removed:
            continue
        slot = wish.slot(state)
        if not slot:
            continue
        for stored in stored_values(state, slot):
            if not (is_in_place(ownership, wish, stored) or ownership.is_as_recorded(wish, stored)):
                yield wish, slot


def questions(wishes: list[Wish], state: TableState, ownership: Ownership) -> Iterator[Question]:
    """Yield what to ask about the edits that are left as drift, replaced or taken back."""
    for _, edited_slot in edited_values(wishes, state, ownership):
        yield Question(edited_slot)
    for wish in wishes:
        slot = wish.slot(state)
        if not slot or slot not in state.values:
            continue
        stored = state.values[slot]
        if wish.kind.is_list:
            for entry in _entries_in_doubt(wish, stored, ownership):
                yield Question(slot, entry.value)
        elif stored and stored[0].author is Author.UNMARKED:
            may_go = wish.is_removed or (wish.is_default and not is_in_place(ownership, wish, stored))
            if may_go and ownership.is_as_recorded(wish, stored):
                yield Question(slot)  # somebody may have chosen it again since


def unmarked_values(state: TableState, record: Record) -> Iterator[Question]:
    """Yield what to ask about the stored values that the record calls ours, although they lack our mark."""
    ownership = Ownership(record=record)
    for slot, stored in state.values.items():
        kind = KINDS.get(slot.kind)
        if not (kind and stored):
            continue
        key = state.record_key(slot)
        if not kind.is_list:
            if stored[0].author is Author.UNMARKED and ownership.recorded_as(kind, key, stored):
                yield Question(slot)
            continue
        for entry in stored:
            published = ownership.recorded_entry(kind, key, entry)
            if entry.author is Author.SOMEBODY_ELSE and published and published.basis is not Basis.FOUND:
                yield Question(slot, entry.value)


def _entries_in_doubt(wish: Wish, stored: Entries, ownership: Ownership) -> Iterator[Entry]:
    """Yield the listed entries that somebody removed, and the unlisted ones that may go although they lack our mark."""
    stored_ids = {entry.value for entry in stored}
    listed_ids = {entry.value for entry in wish.entries}
    for entry in wish.entries:
        if entry.value not in stored_ids and ownership.recorded_entry(wish.kind, wish.record_key, entry):
            yield entry
    for entry in stored:
        if entry.author is Author.US:
            continue
        published = ownership.recorded_entry(wish.kind, wish.record_key, entry)
        was_added = published and published.basis is not Basis.FOUND
        if is_withdrawn(ownership, wish, entry) or (was_added and entry.value not in listed_ids):
            yield entry


def was_there_before(wish: Wish, history: ValueHistory, published: Published | None) -> bool:
    """Tell whether the sidecar's value only copies an earlier edit, or is the text that people have since edited."""
    *changes, (oldest, _) = history.texts  # who wrote the oldest is not known
    earlier = [text for text, is_ours in changes if not is_ours]
    ours = [text for text, is_ours in changes if is_ours]
    if not ours:
        earlier.append(oldest)
    elif published and not published.is_certain:  # a certain record says better what was last published
        earlier.append(ours[0])
    return any(text is not None and reads_the_same(wish, (Entry(text),)) for text in earlier)


def with_declined(record: Record, histories: Iterable[tuple[Wish, ValueHistory]]) -> Record:
    """Note the values that only copy an earlier edit, since a rename or further edits will hide that version."""
    updates = {}
    for wish, history in histories:
        published = record.value(wish.record_key)
        if was_there_before(wish, history, published):
            published = published or Published("", basis=Basis.FOUND)
            updates[wish.record_key] = (published._replace(declined=wish.kind.digest(*wish.entries)),)
    return record.updated(updates)


def shows_last_write(history: ValueHistory) -> bool:
    """Tell whether the versions go back far enough to show what this tool last wrote, if it wrote anything."""
    return history.is_complete or any(is_ours for _, is_ours in history.texts)


def may_be_new(wish: Wish, history: ValueHistory, ownership: Ownership) -> bool:
    """Tell whether the versions allow that the sidecar's value is new since the edit that it would replace."""
    published = ownership.record.value(wish.record_key)
    if was_there_before(wish, history, published):
        return False
    if not published or published.is_certain:
        return True
    # After an `undo` by a release that kept no record, the commit of the last write is not what was last published.
    if any(text is not None and reads_the_same(wish, (Entry(text),)) for text, _ in history.texts):
        return False
    return ownership.policy.is_typed(wish) or shows_last_write(history)
