"""`renamed_from`: brings what people entered on an old table or column over to the new one, once."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

from catalog_sync.catalog.deciding.decision import Decision
from catalog_sync.catalog.deciding.lineage import BY_HAND
from catalog_sync.model.change import Action
from catalog_sync.model.ids import id_parts, is_table_id, short
from catalog_sync.model.kinds import ALL_KINDS, DEPRECATED, DESCRIPTION, KINDS, RENAME, UPSTREAM, Wish
from catalog_sync.model.problem import Effect, Location, excerpt, listing
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState, joined
from catalog_sync.model.table import Table, column_key, trimmed

DONE = Slot(RENAME.key)
# A table is often deprecated because it was renamed, so its deprecation stays with it.
_BROUGHT = {key for key in KINDS if not key.startswith(DEPRECATED.key)} | {UPSTREAM.key}


@dataclass(frozen=True)
class Move:
    record: str  # says in the catalog that it is done
    source: TableState
    columns: dict[str, str]  # the new id of each old column. The table itself is ""
    location: Location
    from_git: Collection[Slot] = ()  # the old values that have no place for a mark, and came from Git
    elsewhere: frozenset[str] = frozenset()  # the old ids that a column's own `renamed_from` brings


def column_ids(state: TableState, name: str) -> dict[str, str]:
    """Find a column and its nested fields, also dropped ones. Each id comes with the end of its name after `name`."""
    key, names = column_key(name), _column_names(state)
    return {
        path: column_key(own)[len(key) :] for path, own in names.items() if f"{column_key(own)}.".startswith(f"{key}.")
    }


def _column_names(state: TableState) -> dict[str, str]:
    return {one.id: one.name for one in state.columns.values()} | state.dropped


def waiting_moves(table: Table, state: TableState, old: TableState | None) -> Iterator[Move]:
    """Yield the renames whose new name is built, and that have not been carried out. `old` is the old table."""
    done, done_on_old = _records(state), _records(old) if old else set()
    is_table_waiting = bool(old and old.is_known and old.urn not in done)
    moves, renamed = list[Move](), set[str]()
    for column in table.columns:
        if not (text := column.renamed_from):
            continue
        record = f"{column_key(text.value)} to {column_key(column.name)}"
        renamed |= column_ids(old, text.value).keys() if old else set()
        if record in done or record in done_on_old or not state.column(column.name):
            continue
        # Once the table's own move has brought the old column here, the old table's copy of it is outdated.
        sources = [state, old] if old and (is_table_waiting or not column_ids(state, text.value)) else [state]
        for source in sources:
            if ends := column_ids(source, text.value):
                columns = {path: new.id for path, end in ends.items() if (new := state.column(column.name + end))}
                moves.append(Move(record, source, columns, text.location))
    if old and table.renamed_from and is_table_waiting:
        columns = {"": ""} | {path: new.id for path, name in _column_names(old).items() if (new := state.column(name))}
        yield Move(old.urn, old, columns, table.renamed_from.location, elsewhere=frozenset(renamed))
    yield from moves


def _records(state: TableState) -> set[str]:
    return {entry.value for entry in state.values.get(DONE, ())}


def peoples_work(state: TableState, columns: Collection[str], from_git: Collection[Slot]) -> dict[Slot, Entries]:
    """Return what people entered on these columns, or on the table for "". `from_git` is as in `Move`."""
    work = {}
    for slot, entries in state.values.items():
        if slot.column in columns and slot.kind in _BROUGHT and slot not in from_git:
            is_text = slot.kind == DESCRIPTION.key  # an empty one is work too, since it hides the warehouse's comment
            theirs = (one for one in entries if one.author is not Author.US and (is_text or trimmed(one.value)))
            work[slot] = tuple(one for one in theirs if slot.kind != UPSTREAM.key or one.detail == BY_HAND)
    return {slot: entries for slot, entries in work.items() if entries}


def described(state: TableState, work: dict[Slot, Entries]) -> str:
    """List people's work for a message."""
    parts = []
    for slot, entries in work.items():
        kind, column = ALL_KINDS[slot.kind], f" of `{state.column_name(slot.column)}`" if slot.column else ""
        labels = list(map(kind.label, entries))
        shown = listing(labels) if kind.is_list else excerpt(", ".join(labels), 60)
        parts.append(f"the {short(slot.name) or kind.key} {shown}{column}")
    return ", ".join(parts[:8]) + (f" and {len(parts) - 8:,} more" if parts[8:] else "")


def bring_along(decision: Decision, wishes: list[Wish], move: Move) -> None:
    state, source, left = decision.state, move.source, {}
    own = {wish.slot(state): wish for wish in wishes if not (wish.is_default or wish.is_removed)}
    for old_slot, entries in peoples_work(source, move.columns, move.from_git).items():
        slot, kind = old_slot._replace(column=move.columns[old_slot.column]), ALL_KINDS[old_slot.kind]
        wish, stored = own.get(slot), decision.entries(slot)
        old_name = source.column_name(old_slot.column) if old_slot.column else id_parts(source.urn)[1]
        column, note = state.column_name(slot.column), f"brought along from {old_name}"
        change = partial(decision.change, column=column, note=note, is_brought=True)
        if kind.is_list:
            present = set(map(kind.identity, (*stored, *(wish.entries if wish else ()))))
            if new := tuple(one for one in entries if kind.identity(one) not in present):
                decision.put(slot, stored + new, *(change(kind.noun, "add", None, kind.label(one)) for one in new))
        elif not wish and (not stored or stored[0].author is Author.US):  # ours can only be a default here
            key = f"{kind.key}.{short(slot.name)}" if slot.name else kind.key
            action: Action = "clear" if not joined(entries) else "replace" if stored else "add"
            decision.put(slot, entries, change(key, action, joined(stored), joined(entries)))
        elif (joined(wish.entries if wish else stored) or "").strip() != (joined(entries) or "").strip():
            left[old_slot] = entries
    if "" in move.columns:
        left |= peoples_work(source, source.columns.keys() - move.columns.keys() - move.elsewhere, move.from_git)
    if left:
        message = "Not brought along, since the new name has its own value or no such column: "
        message, fix = f"{message}{described(source, left)}.", "Copy what matters into the sidecar."
        decision.report("stranded-edits", message, fix, move.location, "warning", effect=Effect.STRANDED)
    record = Entry(move.record, author=Author.US)
    label = id_parts(move.record)[1] if is_table_id(move.record) else move.record
    if record not in decision.entries(DONE):  # a column may come from both the old table and this one
        decision.put(DONE, (*decision.entries(DONE), record), decision.change(RENAME.noun, "add", None, label))
