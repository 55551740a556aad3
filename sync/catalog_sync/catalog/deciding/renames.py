"""`renamed_from`: brings what people entered on an old table or column over to the new one, once."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
# The values that have no place for a mark, and came from Git: each one's slot, and for a list, the entry.
FromGit = Collection[tuple[Slot, Entry | None]]


@dataclass(frozen=True)
class Move:
    record: str  # says in the catalog that it is done
    source: TableState
    columns: dict[str, str]  # the new id of each old column. The table itself is ""
    location: Location
    homeless: Collection[str] = ()  # the old ids that have no new one
    from_git: FromGit = ()
    reverses: str = ""  # the record of the rename that this one takes back
    outdated: Mapping[Slot, Entries] = field(default_factory=dict)  # on the new name, from before that rename


def column_ids(state: TableState, name: str) -> dict[str, str]:
    """Find a column and its nested fields, also dropped ones. Each id comes with the end of its name after `name`."""
    key, names = column_key(name), _column_names(state)
    return {
        path: column_key(own)[len(key) :] for path, own in names.items() if f"{column_key(own)}.".startswith(f"{key}.")
    }


def _column_names(state: TableState) -> dict[str, str]:
    return {one.id: one.name for one in state.columns.values()} | state.dropped


def old_names(table: Table) -> dict[str, str]:
    """Give each column's `renamed_from`, with both names as column keys."""
    return {column_key(one.name): column_key(one.renamed_from.value) for one in table.columns if one.renamed_from}


def records(state: TableState) -> list[str]:
    return [entry.value for entry in state.values.get(DONE, ())]


def waiting_columns(table: Table, state: TableState) -> dict[str, str]:
    return {new: old for new, old in old_names(table).items() if f"{old} to {new}" not in records(state)}


def latest_name(state: TableState, name: str) -> str:
    """Follow the renames that were carried out from a dropped column to the last one that was dropped too."""
    for record in records(state):
        new = record.removeprefix(f"{name} to ")
        if new != record and not (state.matches(name) or state.matches(new)):
            name = new
    return name


def waiting_moves(table: Table, state: TableState, old: TableState | None, earlier: Mapping[str, str]) -> list[Move]:
    """List the renames whose new name is built, and that have not been carried out.

    `old` is the old table, and `earlier` has the `renamed_from` of columns that the sidecar no longer lists.
    """
    names, done, moves = old_names(table), records(state), list[Move]()
    unmoved = old if old and old.is_known and old.urn not in done else None
    waiting, fresh = waiting_columns(table, state), waiting_columns(table, old) if old else names
    if unmoved and table.renamed_from:
        kept = {path: name for path, name in _column_names(unmoved).items() if not _is_reused(name, fresh)}
        columns = {"": ""} | {path: one.id for path, name in kept.items() if (one := state.column(name))}
        renamed = {path for name in names.values() for path in column_ids(unmoved, name)}
        homeless = unmoved.columns.keys() - columns.keys() - renamed
        moves.append(Move(unmoved.urn, unmoved, columns, table.renamed_from.location, homeless))
    for column in table.columns:
        new, text = column_key(column.name), column.renamed_from
        if not (text and state.column(new)):
            continue
        name, record = names[new], f"{names[new]} to {new}"
        is_here = bool(column_ids(state, name))
        if new not in fresh:  # it was carried out on the old table
            moves += [Move(record, state, {}, text.location)] * (new in waiting)
            continue
        # Unless the name is here, it may be on an old table that was not found.
        if new in waiting and (is_here or not old or old.is_known) and _is_free(state, new, waiting):
            move = Move(record, state, {}, text.location)
            if names.get(name) != new and f"{new} to {name}" in done:
                move = replace(move, reverses=f"{new} to {name}")
            moves += _column_moves(move, state, new, names, earlier)
        # Once the table's own move has brought the old column here, the old table's copy of it is outdated.
        if old and old.is_known and (unmoved or (new in waiting and not is_here)):
            moves += _column_moves(Move(record, old, {}, text.location), state, new, names, earlier)
    return moves


def _column_moves(
    move: Move, state: TableState, new: str, names: Mapping[str, str], earlier: Mapping[str, str]
) -> Iterator[Move]:
    """A rename that was replaced before it was carried out has left people's work on a still older name."""
    chain, done = [latest_name(move.source, names[new])], records(move.source)
    while (before := earlier.get(chain[-1])) and before not in chain and f"{before} to {chain[-1]}" not in done:
        chain.append(before)
    others = {path for name in names.values() if name != names[new] for path in column_ids(move.source, name)}
    for ends in (column_ids(move.source, name) for name in chain):
        columns = {path: one.id for path, end in ends.items() if (one := state.column(new + end))}
        yield replace(move, columns=columns, homeless=ends.keys() - columns.keys() - others)


def _is_reused(name: str, names: Mapping[str, str]) -> bool:
    """Tell whether this column, or its struct, is both the old name in one rename and the new name in another."""
    return any(f"{column_key(name)}.".startswith(f"{one}.") for one in names.values() if one in names)


def _is_free(state: TableState, name: str, waiting: Mapping[str, str]) -> bool:
    """A name that another column gives up still means that column, until its new name is built."""
    rest = {new: old for new, old in waiting.items() if new != name}
    return all(state.column(new) and _is_free(state, new, rest) for new, old in rest.items() if old == name)


def peoples_work(state: TableState, columns: Collection[str], from_git: FromGit) -> dict[Slot, Entries]:
    """Return what people entered on these columns, or on the table for ""."""
    work = {}
    for slot, entries in state.values.items():
        if slot.column in columns and slot.kind in _BROUGHT and (slot, None) not in from_git:
            is_text = slot.kind == DESCRIPTION.key  # an empty one is work too, since it hides the warehouse's comment
            theirs = (one for one in entries if one.author is not Author.US and (is_text or trimmed(one.value)))
            theirs = (one for one in theirs if (slot, one) not in from_git)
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


def _is_default(stored: Entries, default: str | None) -> bool:
    """Where the sidecar has no key, a value of ours can only be a default."""
    return stored[0].author is Author.US or (stored[0].may_be_ours and joined(stored) == default)


def bring_along(decision: Decision, wishes: list[Wish], moves: Sequence[Move]) -> None:
    own = {wish.slot(decision.state): wish for wish in wishes if not (wish.is_default or wish.is_removed)}
    defaults = {wish.slot(decision.state): joined(wish.entries) for wish in wishes if wish.is_default}
    taken = {path for move in moves for path in move.columns.values()}
    # People's work leaves a name that another column takes over, unless it has nowhere to go.
    leaving = {
        slot: entries
        for move in moves
        if move.source is decision.state
        for slot, entries in peoples_work(move.source, taken & move.columns.keys(), move.from_git).items()
    }
    while leaving:
        trial = Decision(decision.state)
        trial.edits |= decision.edits
        _take_off(trial, leaving, "")
        if not (stuck := leaving.keys() & {slot for move in moves for slot in _copy(trial, own, defaults, move)}):
            break
        leaving = {slot: entries for slot, entries in leaving.items() if slot not in stuck}
    _take_off(decision, leaving, "it goes along to this column's new name")
    for move in moves:
        _take_off(decision, move.outdated, "somebody changed that while the column had its other name")
        if left := _copy(decision, own, defaults, move) | peoples_work(move.source, move.homeless, move.from_git):
            message = "Not brought along, since the new name has its own value or no such column: "
            message, fix = f"{message}{described(move.source, left)}.", "Copy what matters into the sidecar."
            decision.report("stranded-edits", message, fix, move.location, "warning", effect=Effect.STRANDED)
        done = tuple(one for one in decision.entries(DONE) if one.value != move.reverses)
        if (record := Entry(move.record, author=Author.US)) not in done:
            label = id_parts(move.record)[1] if is_table_id(move.record) else move.record
            decision.put(DONE, (*done, record), decision.change(RENAME.noun, "add", None, label))


def _take_off(decision: Decision, work: Mapping[Slot, Entries], note: str) -> None:
    for slot, entries in work.items():
        kind, column = ALL_KINDS[slot.kind], decision.state.column_name(slot.column)
        change = partial(decision.change, kind.noun or kind.key, "remove", new=None, column=column, note=note)
        kept = tuple(one for one in decision.entries(slot) if one not in entries)
        decision.put(slot, kept or None, *(change(old=kind.label(one)) for one in entries))


def _copy(
    decision: Decision, own: Mapping[Slot | None, Wish], defaults: Mapping[Slot | None, str | None], move: Move
) -> dict[Slot, Entries]:
    """Return the values that were not copied, since the new name has its own."""
    state, source, left = decision.state, move.source, {}
    for old_slot, entries in peoples_work(source, move.columns, move.from_git).items():
        slot, kind = old_slot._replace(column=move.columns[old_slot.column]), ALL_KINDS[old_slot.kind]
        wish, stored = own.get(slot), decision.entries(slot)
        old_table = "" if source is state else id_parts(source.urn)[1]
        old_name = ".".join(filter(None, [old_table, source.column_name(old_slot.column)]))
        column, note = state.column_name(slot.column), f"brought along from {old_name}"
        change = partial(decision.change, column=column, note=note, is_brought=True)
        if kind.is_list:
            # An entry that the sidecar lists too stays theirs, unless the sidecar gives it another label.
            same = {(one.value, one.detail) for one in entries}
            listed = (one for one in (wish.entries if wish else ()) if (one.value, one.detail) not in same)
            present = set(map(kind.identity, (*stored, *listed)))
            if new := tuple(one for one in entries if kind.identity(one) not in present):
                decision.put(slot, stored + new, *(change(kind.noun, "add", None, kind.label(one)) for one in new))
        elif not wish and (not stored or _is_default(stored, defaults.get(slot))):
            key = f"{kind.key}.{short(slot.name)}" if slot.name else kind.key
            action: Action = "clear" if not joined(entries) else "replace" if stored else "add"
            decision.put(slot, entries, change(key, action, joined(stored), joined(entries)))
        elif (joined(wish.entries if wish else stored) or "").strip() != (joined(entries) or "").strip():
            left[old_slot] = entries
    return left
