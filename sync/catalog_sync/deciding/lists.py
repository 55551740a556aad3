"""Lists, such as owners, tags, terms and links. A list adds its values and removes ours. Everybody else's stay."""

from dataclasses import replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Age, Ownership, Question
from catalog_sync.deciding.values import WITHDRAWN, subject_of
from catalog_sync.model.change import Change
from catalog_sync.model.kinds import Wish
from catalog_sync.model.problem import Difference, Edit, excerpt
from catalog_sync.model.record import Source
from catalog_sync.model.state import Entry, Slot
from catalog_sync.model.table import column_key


def decide_list(decision: Decision, ownership: Ownership, wish: Wish, slot: Slot) -> None:
    kind = wish.kind
    kept: list[Entry] = []
    changes: list[Change] = []
    wanted = {kind.identity(entry): (entry, member) for entry, member in zip(wish.entries, wish.members, strict=True)}

    def label(entry: Entry) -> str:
        name = ownership.display_name(kind, entry)
        return kind.label(entry) + (f", named {name}" if name else "")

    for entry in decision.entries(slot):
        is_ours = ownership.owns(kind, wish.record_key, slot, entry)
        new, member = wanted.get(kind.identity(entry), (None, None))
        is_foreign = ownership.is_another_projects(kind, wish.record_key, entry)
        if new is None and not is_foreign and _is_to_be_removed(ownership, wish, entry, is_ours):
            if not ownership.is_current:
                _leave(decision, ownership, wish, None, entry)
            elif removal := _removal(decision, ownership, wish, slot, entry, label(entry)):
                changes.append(removal)
                continue
        elif new and member and new.detail != entry.detail:
            if not is_ours or (is_foreign and wish.is_declared):
                message = f"The {kind.noun} keeps the label {excerpt(entry.detail)}, which somebody else gave it."
                decision.report("value-kept", message, "Change it in the catalog.", member.location, "notice")
            elif ownership.is_current:
                changes.append(decision.change(kind.noun, "update", label(entry), label(new), wish.column))
                entry = replace(entry, detail=new.detail)
            else:
                _leave(decision, ownership, wish, new, entry)
        kept.append(entry)

    present = set(map(kind.identity, kept))
    missing = [entry for identity, (entry, _) in wanted.items() if identity not in present]
    for entry in missing:
        # The later commit may have taken it off the list.
        if ownership.age is Age.OLDER and slot in decision.state.values:
            _leave(decision, ownership, wish, entry, None)
            continue
        changes.append(_addition(decision, ownership, wish, Question(slot, entry.value), label(entry)))
        kept.append(entry)
    if changes:
        decision.put(slot, tuple(kept), *changes)


def _leave(decision: Decision, ownership: Ownership, wish: Wish, wanted: Entry | None, stored: Entry | None) -> None:
    git = wish.kind.label(wanted) if wanted else None
    catalog = wish.kind.label(stored) if stored else None
    decision.report_left(ownership, None, Difference(wish.key, wish.column or None, git, catalog))


def _addition(decision: Decision, ownership: Ownership, wish: Wish, question: Question, label: str) -> Change:
    change = decision.change(wish.kind.noun, "add", None, label, wish.column)
    edit = ownership.edits.get(question) or Edit()
    if not (edit.who or edit.when):
        return change
    file = "the sidecar" if wish.holder == "table" else wish.location.path
    note = f"it was removed in the catalog{edit}, and {file} lists it, so it is put back"
    return replace(change, note=note, edit=edit)


def _removal(
    decision: Decision, ownership: Ownership, wish: Wish, slot: Slot, entry: Entry, label: str
) -> Change | None:
    """Return the change that removes an entry, or None if it is held back."""
    change = decision.change(wish.kind.noun, "remove", label, None, wish.column, destructive=True)
    if not ownership.owns(wish.kind, wish.record_key, slot, entry):
        edit = ownership.edits.get(Question(slot, entry.value)) or Edit()
        added = f"it was added{edit}" if edit.who else "somebody else added it"
        return replace(change, note=f"{added}, and this change takes it off the list", edit=edit)
    if wish.is_removed or (wish.is_default and not _was_default(ownership, wish, entry)):
        if decision.hold_clear(ownership, subject_of(wish), label, wish.location):
            return None
        decision.withdrawals[slot].append(label)
        return replace(change, note=WITHDRAWN)
    return change


def is_withdrawn(ownership: Ownership, wish: Wish, entry: Entry) -> bool:
    """Tell whether the `--base` change took this entry off the list."""
    return (wish.key, column_key(wish.column), wish.kind.identity(entry)) in ownership.policy.withdrawn


def _was_default(ownership: Ownership, wish: Wish, entry: Entry) -> bool:
    published = ownership.recorded_entry(wish.kind, wish.record_key, entry)
    return published is not None and published.source is Source.DEFAULT


def _is_to_be_removed(ownership: Ownership, wish: Wish, entry: Entry, is_ours: bool) -> bool:
    """Tell whether Git wants an entry that is not listed to be removed."""
    if is_withdrawn(ownership, wish, entry):
        return True
    # With no key in the sidecar, what it once listed is kept.
    return is_ours and (not wish.is_default or ownership.policy.withdraws or _was_default(ownership, wish, entry))
