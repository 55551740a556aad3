"""Descriptions, which hide the warehouse's comments and can be stranded when a column's type changes."""

from dataclasses import replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.deciding.values import decide_value, differs
from catalog_sync.model.change import Action
from catalog_sync.model.kinds import DESCRIPTION, KINDS, STRANDED, Wish
from catalog_sync.model.problem import Edit, excerpt
from catalog_sync.model.state import ColumnState, Entries, Slot, joined


def decide_description(decision: Decision, ownership: Ownership, wish: Wish, slot: Slot) -> None:
    state, stored = decision.state, decision.entries(slot)
    comment = state.comment_on(slot.column).strip()
    is_clear = not wish.entries[0].value
    change = decide_value(decision, ownership, wish, slot, comment if slot.column and is_clear and not stored else "")
    if not change:
        return
    comment = "" if ownership.policy.persists else comment
    if is_clear:
        note = _after_clear(bool(slot.column), comment)
    elif comment and change.action == "add" and comment != change.new:
        note = f"shown instead of the warehouse's comment {excerpt(comment)}"
    else:
        return
    decision.changes[slot][-1] = replace(change, note="; ".join(filter(None, [change.note, note])))


def _after_clear(is_column: bool, comment: str) -> str:
    if not comment:
        return "readers see no description"
    if is_column:
        return f"readers see no description (older DataHub versions show the warehouse's comment {excerpt(comment)})"
    return f"readers see the warehouse's comment {excerpt(comment)}"


def move_stranded(decision: Decision, ownership: Ownership, name: str, column: ColumnState, wish: Wish | None) -> None:
    """Unite a listed column's stranded edits with its visible ones. `wish` is for its description."""
    slot, text_slot = Slot(STRANDED.key, column.id), Slot(DESCRIPTION.key, column.id)
    for entry in decision.entries(slot):
        values = decision.state.stranded[entry.value]
        kept, hidden = decision.entries(text_slot), values.get(DESCRIPTION.key, ())
        text = (joined(hidden) or "").strip()
        changes = [decision.change(STRANDED.key, "move", entry.value, column.id, name)]
        if kept and text not in ("", kept[0].value.strip(), wish and wish.entries[0].value):
            if not (wish and _may_replace_both(ownership, wish, kept, hidden)):
                message = f"`{name}` has a second description under an outdated path: {excerpt(text)}."
                fix = "Put the right text in the sidecar, and the two entries are united."
                decision.report("outdated-entry", message, fix, wish.location if wish else None, "warning")
                continue
            new, note = wish.entries[0].value, "the old text was under an outdated path"
            action: Action = "replace" if new else "clear"
            lost = decision.change(DESCRIPTION.key, action, text, new, name, destructive=True, note=note)
            changes.insert(0, lost if ownership.is_as_recorded(wish, hidden) else replace(lost, edit=Edit()))
        elif kept and text and text != kept[0].value.strip() and wish and not _may_replace(ownership, wish, kept):
            continue  # the visible text is drift, and this one is Git's
        elif hidden and not (kept or text) and column.comment and not (wish and wish.entries[0].value):
            note = f"it was cleared under the old path, and now hides the warehouse's comment {excerpt(column.comment)}"
            changes = [replace(changes[0], destructive=True, note=note)]
        decision.put(slot, tuple(one for one in decision.entries(slot) if one != entry), *changes)
        for kind, entries in values.items():
            present = decision.entries(target := Slot(kind, column.id))
            if KINDS[kind].is_list or not present:
                decision.put(target, present + tuple(one for one in entries if one not in present))


def _may_replace(ownership: Ownership, wish: Wish, stored: Entries) -> bool:
    return not differs(wish, stored) or ownership.may_replace(wish, stored)


def _may_replace_both(ownership: Ownership, wish: Wish, *texts: Entries) -> bool:
    """A column holds one text, so uniting two drops one. Only the sidecar's own text may do that."""
    is_held = ownership.policy.holds_clears and not wish.entries[0].value
    return not is_held and all(_may_replace(ownership, wish, stored) for stored in texts)
