"""Compares what Git wants of a table with what is stored: in the catalog, in the warehouse, and as its tests."""

from collections.abc import Sequence
from dataclasses import replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.descriptions import decide_declared, decide_description, decide_filling, move_stranded
from catalog_sync.deciding.lineage import Lineage, decide_lineage
from catalog_sync.deciding.lists import decide_list
from catalog_sync.deciding.moves import Move
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.deciding.renames import bring_along
from catalog_sync.deciding.values import Storage, decide_value, differs, withdraw_value
from catalog_sync.model.change import Action
from catalog_sync.model.kinds import DESCRIPTION, STRANDED, TEST, Wish
from catalog_sync.model.problem import Problem, listing
from catalog_sync.model.record import Basis, Published, Updates
from catalog_sync.model.state import Entry, Slot, TableState
from catalog_sync.model.table import Table, column_key

# The types of table in the warehouse whose columns are not simply described.
MATERIALIZED_VIEW = "materialized view"
MAY_REFUSE_COLUMNS = "may refuse columns"
HAS_REFUSED_COLUMNS = "has refused columns"  # in this run
WAREHOUSE_DESCRIPTION = "warehouse-description"
DEFINED = Slot(TEST.key)
RETIRED = Slot(TEST.key, name="retired")
_WAREHOUSE = Storage("BigQuery", "Copy it into the sidecar")


def compare(
    table: Table,
    wishes: list[Wish],
    state: TableState,
    ownership: Ownership,
    lineage: Lineage | None = None,
    moves: Sequence[Move] = (),
) -> Decision:
    """Decide a table. `publish`, `status`, `import catalog` and `undo` all go by this."""
    decision = Decision(state)
    if not state.is_live:
        return decision
    if not ownership.policy.only_fills:
        _prepare_columns(decision, ownership, table, wishes)
    if moves:
        bring_along(decision, ownership, wishes, moves)
        ownership = replace(ownership, record=ownership.record.updated(decision.carried))
    for wish in wishes:
        slot = wish.slot(state)
        if not slot or _is_part_of_reversed(decision, wish, wishes):
            continue
        if wish.kind.is_list:
            decide_list(decision, ownership, wish, slot)
        elif wish.is_declared:
            decide_declared(decision, ownership, wish, slot)
        elif wish.fills:
            decide_filling(decision, ownership, wish, slot)
        elif wish.is_removed:
            withdraw_value(decision, ownership, wish, slot)
        elif wish.kind is DESCRIPTION:
            decide_description(decision, ownership, wish, slot)
        else:
            decide_value(decision, ownership, wish, slot)
    if lineage:
        decide_lineage(decision, ownership, lineage)
    return decision


def _prepare_columns(decision: Decision, ownership: Ownership, table: Table, wishes: list[Wish]) -> None:
    """Move the listed columns' stranded edits, and report ambiguous names and the edits that stay stranded."""
    state = decision.state
    descriptions: dict[str, Wish] = {}
    named: set[str] = set()
    if state.stranded:
        descriptions = {wish.column: wish for wish in wishes if wish.kind is DESCRIPTION and wish.entries}
        named = {column_key(column.name) for column in table.columns}
    for listed in table.columns:
        if column := state.column(listed.name):
            move_stranded(decision, ownership, listed.name, column, descriptions.get(listed.name))
        elif several := state.matches(listed.name):
            message = f"`{listed.name}` matches several stored fields: {listing(match.id for match in several)}."
            fix = "Spell it as one of them is spelt, or ingest the table again."
            decision.report("ambiguous-column", message, fix, listed.location)
    stranded = (state.columns[slot.column].name for slot in state.values if slot.kind == STRANDED.key and slot.column)
    if unnamed := [name for name in stranded if column_key(name) not in named]:
        message = f"Edits to {listing(unnamed)} are stored under an outdated path, where DataHub does not show them."
        fix = "List each under `columns` (the name is enough), and its edits are moved."
        decision.problems.append(Problem("outdated-entry", message, fix, table.location, "warning"))


def _is_part_of_reversed(decision: Decision, wish: Wish, wishes: list[Wish]) -> bool:
    """Tell whether a wish is for the note or the replacement of a deprecation that somebody has reversed."""
    # Those two belong to the deprecation, so they are not written without it.
    parent_key, dot, _ = wish.kind.key.partition(".")
    if not dot:
        return False
    stored = decision.entries(Slot(parent_key))
    return any(parent.key == parent_key and parent.entries and differs(parent, stored) for parent in wishes)


def compare_comments(table: Table, wishes: list[Wish], state: TableState, ownership: Ownership) -> Decision:
    """Decide the warehouse's own descriptions, for which no text and cleared text are the same."""
    decision = Decision(state)
    if not state.is_live:
        return decision
    read_only = []
    for wish in wishes:
        slot = wish.slot(state)
        if not slot or wish.is_declared:
            continue
        if not wish.is_removed and not differs(wish, decision.entries(slot) or (Entry(""),)):
            continue
        if slot.column and _is_refused(wish, state, ownership):
            if not (wish.is_removed or wish.fills):
                read_only.append(slot.column)
            continue
        if wish.fills:
            change = decide_filling(decision, ownership, wish, slot)
        elif wish.is_removed:
            change = withdraw_value(decision, ownership, wish, slot)
        else:
            change = decide_value(decision, ownership, wish, slot, place=_WAREHOUSE)
        if change:
            old = change.old and change.old.strip()
            decision.changes[slot] = [replace(change, kind=WAREHOUSE_DESCRIPTION, column=slot.column or None, old=old)]
    if read_only:
        message = "BigQuery did not take this table's column descriptions, "
        if state.type == MATERIALIZED_VIEW:
            message = "A materialized view's columns cannot be described in BigQuery, "
        message += f"so the text of {listing(read_only)} goes only to the catalog."
        decision.problems.append(Problem("description-not-copied", message, location=table.location, level="notice"))
    return decision


def _is_refused(wish: Wish, state: TableState, ownership: Ownership) -> bool:
    """Tell whether the warehouse is known not to take this text for a column."""
    if state.type == MAY_REFUSE_COLUMNS and not wish.is_removed:
        published = ownership.record.value(wish.record_key)
        return published is not None and published.declined == wish.kind.digest(*wish.entries)
    return state.type in (MATERIALIZED_VIEW, HAS_REFUSED_COLUMNS)


def refused_texts(wishes: list[Wish], state: TableState, ownership: Ownership) -> Updates:
    """Record the texts that the warehouse has just refused, or every later plan would promise them again."""
    if state.type != HAS_REFUSED_COLUMNS:
        return {}
    updates = {}
    for wish in wishes:
        slot = wish.slot(state)
        if slot and slot.column and differs(wish, state.values.get(slot) or (Entry(""),)):
            published = ownership.record.value(wish.record_key) or Published("", basis=Basis.FOUND)
            updates[wish.record_key] = (published._replace(declined=wish.kind.digest(*wish.entries)),)
    return updates


def compare_test(wanted: Entry | None, table: TableState, state: TableState, ownership: Ownership) -> Decision:
    """Define a test, or retire it if it is not `wanted`. An entry holds the test's logic, and the id of its column."""
    decision = Decision(state)
    defined = next(iter(state.values.get(DEFINED, ())), None)
    last = defined or next(iter(state.values.get(RETIRED, ())), None)
    if wanted == defined:
        return decision
    if last and not ownership.is_current:
        decision.report_left(ownership)
        return decision
    column_id = next(entry.detail for entry in (wanted, defined) if entry)
    action: Action
    if wanted:
        action = "update" if defined else "add"
        name = table.column_name(column_id)
    else:
        action = "remove"
        name = state.column_name(column_id)
    old = defined.value if defined else None
    new = wanted.value if wanted else None
    change = decision.change(TEST.key, action, old, new, name, destructive=not wanted)
    decision.put(DEFINED, (wanted,) if wanted else (), change)
    return decision
