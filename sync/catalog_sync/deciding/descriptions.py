"""Descriptions, which hide the warehouse's comments and can be stranded when a column's type changes."""

from dataclasses import replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.deciding.values import decide_value, differs, reads_the_same, subject_of, withdraw_value
from catalog_sync.model.change import Action, Change
from catalog_sync.model.kinds import DESCRIPTION, KINDS, STRANDED, Wish
from catalog_sync.model.problem import Edit, excerpt
from catalog_sync.model.record import FILLING, Source
from catalog_sync.model.state import ColumnState, Entries, Entry, Slot, joined
from catalog_sync.model.table import trimmed

DECLARED_NOTE = "a source's text, which fills only an empty place"


def decide_description(decision: Decision, ownership: Ownership, wish: Wish, slot: Slot) -> None:
    """Decide a description as any single value, and add a note on what readers will see."""
    comment = decision.state.comment_on(slot.column).strip()
    is_clear = not wish.entries[0].value
    hides_comment = slot.column and is_clear and not decision.entries(slot)
    change = decide_value(decision, ownership, wish, slot, hidden=comment if hides_comment else "")
    if not change:
        return
    if ownership.policy.persists:  # the warehouse's comment gets Git's text too
        comment = ""
    if is_clear:
        note = _after_clear(bool(slot.column), comment)
    elif comment and change.action == "add" and comment != change.new:
        note = f"shown instead of the warehouse's comment {excerpt(comment)}"
    else:
        return
    decision.changes[slot][-1] = replace(change, note="; ".join(filter(None, [change.note, note])))


def decide_filling(decision: Decision, ownership: Ownership, wish: Wish, slot: Slot) -> Change | None:
    """Put an inherited or default text in an empty place, keep it up to date, or take it back. No edit is drift."""
    stored = decision.entries(slot)
    published = ownership.recorded_as(DESCRIPTION, wish.record_key, stored)
    is_filled = published is not None and published.source in FILLING
    if wish.is_removed:
        change = withdraw_value(decision, ownership, wish, slot) if is_filled else None
        return _with_note(decision, slot, change, "it was inherited or a default, and now has no source")
    is_our_clear = published is not None and not DESCRIPTION.text(stored)
    if stored and not (is_filled or is_our_clear):
        return None
    change = decide_value(decision, ownership, replace(wish, is_default=False), slot)
    return _with_note(decision, slot, change, filling_note(wish.inherited_from))


def decide_declared(decision: Decision, ownership: Ownership, wish: Wish, slot: Slot) -> None:
    """Put a source's value in a place that is empty, or that this project filled. No other value is drift."""
    stored = decision.entries(slot)
    published = ownership.recorded_as(wish.kind, wish.record_key, stored)
    is_ours = published and published.source is Source.DECLARED and ownership.project in published.declared_by
    comment = trimmed(decision.state.comment_on(slot.column)) if wish.kind is DESCRIPTION else ""
    if is_ours or not (stored or comment):
        change = decide_value(decision, ownership, replace(wish, is_default=False), slot)
        if wish.kind is DESCRIPTION:
            _with_note(decision, slot, change, DECLARED_NOTE)
    elif wish.value_key() in (ownership.policy.typed or ()) and not reads_the_same(wish, stored or (Entry(comment),)):
        shown = wish.kind.text(stored) if stored else comment
        has = f"already has {excerpt(shown)}" if shown else "has a text that was cleared"
        message = f"For {subject_of(wish)}, the catalog {has}. A source's text fills only an empty place."
        fix = "Change the text where it was written, or give yours in a sidecar."
        decision.report("text-skipped", message, fix, wish.location, "notice")


def filling_note(inherited_from: str) -> str:
    return f"inherited from {inherited_from}" if inherited_from else "the default for its name"


def _with_note(decision: Decision, slot: Slot, change: Change | None, note: str) -> Change | None:
    if change:
        change = decision.changes[slot][-1] = replace(change, note=note)
    return change


def _after_clear(is_column: bool, comment: str) -> str:
    if not comment:
        return "readers see no description"
    if is_column:
        return f"readers see no description (older DataHub versions show the warehouse's comment {excerpt(comment)})"
    return f"readers see the warehouse's comment {excerpt(comment)}"


def move_stranded(decision: Decision, ownership: Ownership, name: str, column: ColumnState, wish: Wish | None) -> None:
    """Unite a listed column's stranded edits with its visible ones. `wish` is for its description."""
    slot = Slot(STRANDED.key, column.id)
    for old_path in decision.entries(slot):
        changes = _changes_of_move(decision, ownership, name, column, wish, old_path.value)
        if not changes:
            continue
        decision.put(slot, tuple(path for path in decision.entries(slot) if path != old_path), *changes)
        for kind, entries in decision.state.stranded[old_path.value].items():
            target = Slot(kind, column.id)
            present = decision.entries(target)
            if KINDS[kind].is_list or not present:
                decision.put(target, present + tuple(entry for entry in entries if entry not in present))


def _changes_of_move(
    decision: Decision, ownership: Ownership, name: str, column: ColumnState, wish: Wish | None, old_path: str
) -> list[Change]:
    """List the changes that moving an outdated path's edits makes. There are none if the edits must stay."""
    visible = decision.entries(Slot(DESCRIPTION.key, column.id))
    hidden = decision.state.stranded[old_path].get(DESCRIPTION.key, ())
    hidden_text = (joined(hidden) or "").strip()
    wanted_text = wish.entries[0].value if wish else None
    move = decision.change(STRANDED.key, "move", old_path, column.id, name)

    has_two_texts = visible and hidden_text and hidden_text != visible[0].value.strip()
    if has_two_texts and hidden_text != wanted_text:
        # A column holds one text, so uniting two drops one. Only the sidecar's own text may do that.
        if not (wish and _may_replace_both(ownership, wish, visible, hidden)):
            message = f"`{name}` has a second description under an outdated path: {excerpt(hidden_text)}."
            fix = "Put the right text in the sidecar, and the two entries are united."
            decision.report("outdated-entry", message, fix, wish.location if wish else None, "warning")
            return []
        action: Action = "replace" if wanted_text else "clear"
        note = "the old text was under an outdated path"
        lost = decision.change(DESCRIPTION.key, action, hidden_text, wanted_text, name, destructive=True, note=note)
        if not ownership.is_as_recorded(wish, hidden):
            lost = replace(lost, edit=Edit())
        return [lost, move]
    if has_two_texts and wish and not _may_replace(ownership, wish, visible):
        return []  # the visible text is drift, and the hidden one is Git's
    if hidden and not (visible or hidden_text or wanted_text) and column.comment:
        note = f"it was cleared under the old path, and now hides the warehouse's comment {excerpt(column.comment)}"
        return [replace(move, destructive=True, note=note)]
    return [move]


def _may_replace(ownership: Ownership, wish: Wish, stored: Entries) -> bool:
    return not differs(wish, stored) or ownership.may_replace(wish, stored)


def _may_replace_both(ownership: Ownership, wish: Wish, *texts: Entries) -> bool:
    """Tell whether the sidecar's text may replace two stored texts."""
    is_held = ownership.policy.holds_clears and not wish.entries[0].value
    return not is_held and all(_may_replace(ownership, wish, stored) for stored in texts)
