"""Works out a table's record: after a decision, and where the table has none, from what Git had."""

from collections.abc import Collection
from dataclasses import replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Ownership, Question
from catalog_sync.deciding.questions import stored_values
from catalog_sync.deciding.values import is_in_place
from catalog_sync.model.kinds import DEPRECATED, DESCRIPTION, DOMAIN, KINDS, PROPERTIES, STRANDED, Wish
from catalog_sync.model.record import Basis, Commit, Published, Record, Source, Updates, digest
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState
from catalog_sync.model.table import trimmed

# A domain that we take back looks like one that somebody removed, so the record says that it is ours.
NO_DOMAIN = (Published(digest(""), Source.DEFAULT),)
# Our mark on one of these proves that it is ours. That on a deprecation says nothing of its note.
_MARKED = (DOMAIN.key, PROPERTIES.key, DEPRECATED.key)


def update_record(decision: Decision, ownership: Ownership, wishes: list[Wish]) -> None:
    """Give a finished decision the record to store with its values, if that is to change."""
    written = {slot for slot, changes in decision.changes.items() if changes and not changes[-1].is_brought}
    ownership = replace(ownership, record=ownership.record.updated(decision.carried, decision.carried_comments))
    record = ownership.record.updated(record_updates(decision, ownership, wishes, written))
    stored = decision.state.record or Record()
    # A table to which nothing was ever published gets no record.
    has_news = record != stored and bool(wishes or record.commit)
    if decision.edits or (has_news and ownership.adopts):
        record = with_commit(record, ownership)
        decision.record = record if record != stored else None


def with_commit(record: Record, ownership: Ownership) -> Record:
    """Name the checked-out commit in a record. An older checkout leaves the later commit there."""
    if not (ownership.commit and ownership.is_current):
        return record
    if ownership.only_reads:  # the project that builds the table lacks this commit, and would count as older
        return replace(record, readers={**record.readers, ownership.project: str(ownership.commit)})
    return replace(record, commit=ownership.commit)


def record_updates(decision: Decision, ownership: Ownership, wishes: list[Wish], written: Collection[Slot]) -> Updates:
    """Say what changes in the record, once the table is as decided. `written` are the slots that got Git's value."""
    updates: dict[str, tuple[Published, ...]] = {}
    for wish in wishes:
        slot = wish.slot(decision.state)
        if not slot:
            continue
        if wish.kind.is_list:
            updates[wish.record_key] = _entries_to_record(decision, ownership, wish, slot)
        elif wish.is_removed:
            if slot in written:
                updates[wish.record_key] = NO_DOMAIN if wish.kind is DOMAIN else ()
        elif published := _value_to_record(decision, ownership, wish, slot, slot in written):
            updates[wish.record_key] = (published,)
    return {key: entries for key, entries in updates.items() if set(entries) != set(ownership.record.entries(key))}


def _value_to_record(
    decision: Decision, ownership: Ownership, wish: Wish, slot: Slot, is_written: bool
) -> Published | None:
    """Return what to record of a single value, or None to leave the record as it is."""
    stored = decision.entries(slot)
    wanted = wish.entries[0].value
    # Where a catalog has one text, the warehouse's comment may already say the same.
    is_comment = wish.kind is DESCRIPTION and not stored and wanted == trimmed(decision.state.comment_on(slot.column))
    if not (is_comment or is_in_place(ownership, wish, stored)):
        return None
    if wish.is_declared:
        return _declared_to_record(ownership, wish, stored, is_written)
    if is_written:
        return _published(wish, Basis.WRITTEN)
    if wish.fills and not ownership.is_as_recorded(wish, stored):  # somebody has typed the same text
        return None
    is_ours = not stored or stored[0].author is Author.US
    if not (ownership.adopts or (is_ours and ownership.is_current)):
        return None
    old = ownership.record.value(wish.record_key)
    if old and old.digest == wish.kind.digest(*wish.entries):
        basis = Basis.WRITTEN if old.basis is Basis.ASSUMED else old.basis
        return old._replace(source=wish.source(), basis=basis, declared_by=())
    return _published(wish, Basis.WRITTEN if is_ours else Basis.FOUND)


def _declared_to_record(ownership: Ownership, wish: Wish, stored: Entries, is_written: bool) -> Published | None:
    if is_written:
        return _published(wish, Basis.WRITTEN)._replace(declared_by=(ownership.project,))
    # Projects that agree share the text. So a repository that is renamed still has its own.
    old = ownership.recorded_as(wish.kind, wish.record_key, stored)
    if old and old.source is Source.DECLARED and ownership.adopts:
        return old._replace(declared_by=tuple(sorted({*old.declared_by, ownership.project})))
    return None


def _published(wish: Wish, basis: Basis) -> Published:
    if wish.kind is DESCRIPTION:
        return Published.of_description(wish.kind.text(wish.entries), wish.source(), basis)
    return Published(wish.kind.digest(*wish.entries), wish.source(), basis)


def _entries_to_record(decision: Decision, ownership: Ownership, wish: Wish, slot: Slot) -> tuple[Published, ...]:
    """List what to record of a list: its listed entries, and ours that are still there."""
    kind, key = wish.kind, wish.record_key
    sources = _sources(wish)
    before = set(map(kind.digest, decision.state.values.get(slot, ())))
    brought = {change.new for change in decision.changes.get(slot, ()) if change.is_brought}
    recorded: dict[str, Published] = {}
    for entry in decision.entries(slot):
        entry_digest = kind.digest(entry)
        old = ownership.recorded_entry(kind, key, entry)
        is_added = entry_digest not in before and kind.label(entry) not in brought
        is_foreign = not is_added and ownership.is_another_projects(kind, key, entry)
        if entry_digest in sources and (is_added or ownership.is_current):
            is_ours = is_added or entry.author is Author.US or _may_be_ours(ownership, slot, entry, old)
            basis = Basis.WRITTEN if is_ours else Basis.FOUND
            published = Published(entry_digest, sources[entry_digest], basis)
            if wish.is_declared:
                published = _declared_entry(ownership, published, None if is_added else old)
            recorded[entry_digest] = published
        elif old and (is_foreign or not ownership.is_current or _may_be_ours(ownership, slot, entry, old)):
            recorded[entry_digest] = old
    return tuple(recorded.values())


def _declared_entry(ownership: Ownership, published: Published, old: Published | None) -> Published:
    """Add this project to those that list a source's entry. One that the table's own project lists stays its own."""
    if old and old.source is not Source.DECLARED:
        return old
    others = old.declared_by if old else ()
    return published._replace(declared_by=tuple(sorted({*others, ownership.project})))


def _sources(wish: Wish) -> dict[str, Source]:
    """Give each listed entry's source by its digest. Where both list it, the sidecar comes after the defaults."""
    listed = zip(wish.entries, wish.members, strict=True)
    return {wish.kind.digest(entry): wish.source(member) for entry, member in listed}


def _may_be_ours(ownership: Ownership, slot: Slot, entry: Entry, published: Published | None) -> bool:
    edit = ownership.edits.get(Question(slot, entry.value))
    return published is not None and published.basis is not Basis.FOUND and not (edit and edit.who)


def assumed_record(state: TableState, commit: Commit | None, earlier: list[Wish] | None) -> Record:
    """Make a first record from what Git wanted when the table was last written to. None means that this is unknown."""
    nothing = Published("", basis=Basis.UNKNOWN if earlier is None else Basis.ASSUMED)
    values: dict[str, tuple[Published, ...]] = {state.record_key(slot): (nothing,) for slot in single_values(state)}
    for wish in earlier or ():
        if wish.kind.is_list:
            values[wish.record_key] = _assumed_entries(state, wish)
        elif _has_stored_value(state, wish):
            values[wish.record_key] = (_published(wish, Basis.ASSUMED),)
    for slot, stored in state.values.items():
        if slot.kind in _MARKED and stored and stored[0].author is Author.US:
            key = state.record_key(slot)
            values[key] = (Published(KINDS[slot.kind].digest(*stored), values[key][0].source, Basis.ASSUMED),)
    return Record(commit).updated(values)


def _assumed_entries(state: TableState, wish: Wish) -> tuple[Published, ...]:
    slot = wish.slot(state)
    stored = state.values.get(slot, ()) if slot else ()
    theirs = {wish.kind.digest(entry) for entry in stored if entry.author is Author.SOMEBODY_ELSE}
    assumed = []
    for entry_digest, source in _sources(wish).items():
        basis = Basis.FOUND if entry_digest in theirs else Basis.ASSUMED
        assumed.append(Published(entry_digest, source, basis))
    return tuple(assumed)


def _has_stored_value(state: TableState, wish: Wish) -> bool:
    """Tell whether the catalog holds a value in the wish's place. A dropped column counts if it left edits."""
    if slot := wish.slot(state):
        return bool(stored_values(state, slot))
    return bool(state.with_fields(wish.column))


def single_values(state: TableState) -> set[Slot]:
    """List the slots that hold a single value, with the descriptions that are stranded under an outdated path."""
    slots = {slot for slot in state.values if slot.kind in KINDS and not KINDS[slot.kind].is_list}
    return slots | {Slot(DESCRIPTION.key, slot.column) for slot in state.values if slot.kind == STRANDED.key}
