"""Lists, such as owners, tags, terms and links. A list adds its values and removes ours. Everybody else's stay."""

from dataclasses import replace

from catalog_sync.catalog.deciding.decision import Decision, Fact, Policy, Question
from catalog_sync.catalog.deciding.values import WITHDRAWN, subject_of
from catalog_sync.model.change import Change
from catalog_sync.model.kinds import Wish
from catalog_sync.model.problem import Difference, Edit, excerpt
from catalog_sync.model.state import Entry, Slot
from catalog_sync.model.table import column_key


def decide_list(decision: Decision, policy: Policy, wish: Wish, slot: Slot) -> None:
    kind, kept, changes = wish.kind, list[Entry](), list[Change]()
    wanted = {kind.identity(entry): (entry, member) for entry, member in zip(wish.entries, wish.members, strict=True)}

    def label(entry: Entry) -> str:
        name = policy.display_name(kind, entry)
        return kind.label(entry) + (f", named {name}" if name else "")

    for entry in decision.entries(slot):
        is_ours, fact = policy.owns(wish, entry), Fact.of(wish, entry)
        new, member = wanted.get(kind.identity(entry), (None, None))
        if new is None and _goes(decision, policy, wish, entry):
            removal = _removal(decision, policy, wish, slot, entry, label(entry))
            changes += filter(None, [removal])
            kept += [] if removal else [entry]
            continue
        if new and member and new.detail != entry.detail:
            if is_ours and (policy.wins(wish, member) or fact in policy.from_git):
                changes.append(decision.change(kind.noun, "update", label(entry), label(new), wish.column))
                entry = replace(entry, detail=new.detail)
            else:
                message = f"The {kind.noun} keeps the label {excerpt(entry.detail)}, which somebody else gave it."
                decision.report("value-kept", message, "Change it in the catalog.", member.location, "notice")
        kept.append(entry)

    present = set(map(kind.identity, kept))
    for entry, member in (pair for identity, pair in wanted.items() if identity not in present):
        # The later commit may have taken it off the list.
        if policy.is_behind and slot in decision.state.values and not policy.wins(wish, member):
            decision.leave(policy, f"other {kind.key}", Difference(wish.key, wish.column or None, label(entry), None))
            continue
        edit = edit if str(edit := policy.edits.get(Question(slot, entry.value)) or Edit()) else None
        file = "the sidecar" if wish.holder == "table" else wish.location.path
        note = f"it was removed in the catalog{edit}, and {file} lists it, so it is put back" if edit else ""
        changes.append(decision.change(kind.noun, "add", None, label(entry), wish.column, note=note, edit=edit))
        kept.append(entry)
    if changes:
        decision.put(slot, tuple(kept), *changes)


def _removal(decision: Decision, policy: Policy, wish: Wish, slot: Slot, entry: Entry, label: str) -> Change | None:
    change = decision.change(wish.kind.noun, "remove", label, None, wish.column, destructive=True)
    if not policy.owns(wish, entry):
        edit = policy.edits.get(Question(slot, entry.value)) or Edit()
        added = f"it was added{edit}" if edit.who else "somebody else added it"
        return replace(change, note=f"{added}, and this change takes it off the list", edit=edit)
    if wish.is_removed or (wish.is_default and not policy.from_git.get(Fact.of(wish, entry), True)):
        if decision.holds(policy, subject_of(wish), label, wish.location):
            return None
        decision.withdrawals[slot].append(label)
        return replace(change, note=WITHDRAWN)
    return change


def is_withdrawn(policy: Policy, wish: Wish, entry: Entry) -> bool:
    return (wish.key, column_key(wish.column), wish.kind.identity(entry)) in policy.withdrawn


def _goes(decision: Decision, policy: Policy, wish: Wish, entry: Entry) -> bool:
    """Tell whether an entry that is not listed is removed."""
    if is_withdrawn(policy, wish, entry):
        return True
    if not policy.owns(wish, entry):
        return False
    if policy.withdraws and (wish.is_default or wish.is_removed):
        return Fact.of(wish, entry) in policy.from_git
    if wish.is_default:  # with no key in the sidecar, what it once listed is kept
        return policy.from_git.get(Fact.of(wish, entry), False)
    if policy.git_wins or Fact.of(wish, entry) in policy.from_git:
        return True
    label = wish.kind.label(entry)
    decision.leave(
        policy, f"the {wish.kind.noun} {excerpt(label)}", Difference(wish.key, wish.column or None, None, label)
    )
    return False
