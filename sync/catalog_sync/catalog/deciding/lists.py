"""Lists, such as owners, tags, terms and links. A list adds its values and removes ours. Everybody else's stay."""

from dataclasses import replace

from catalog_sync.catalog.deciding.decision import Decision, Fact, Policy
from catalog_sync.model.kinds import Wish
from catalog_sync.model.problem import excerpt
from catalog_sync.model.state import Author, Entry, Slot
from catalog_sync.model.table import column_key


def decide_list(decision: Decision, policy: Policy, wish: Wish, slot: Slot) -> None:
    kind, kept, changes = wish.kind, [], []
    wanted = {kind.identity(entry): (entry, member) for entry, member in zip(wish.entries, wish.members, strict=True)}

    def label(entry: Entry) -> str:
        name = policy.display_name(kind, entry)
        return kind.label(entry) + (f", named {name}" if name else "")

    for entry in decision.entries(slot):
        is_ours, fact = entry.author is Author.US, Fact.of(wish, entry)
        new, member = wanted.get(kind.identity(entry), (None, None))
        if new is None and _goes(decision, policy, wish, entry):
            note = "" if is_ours else "somebody else added it, and this change takes it off the list"
            removal = decision.change(kind.noun, "remove", label(entry), None, wish.column, destructive=True, note=note)
            changes.append(removal)
            continue
        if new and member and new.detail != entry.detail:
            if is_ours and (policy.git_wins or fact in policy.from_git):
                changes.append(decision.change(kind.noun, "update", label(entry), label(new), wish.column))
                entry = replace(entry, detail=new.detail)
            else:
                message = f"The {kind.noun} keeps the label {excerpt(entry.detail)}, which somebody else gave it."
                decision.report("value-kept", message, "Change it in the catalog.", member.location, "notice")
        kept.append(entry)

    present = set(map(kind.identity, kept))
    added = [entry for identity, (entry, _) in wanted.items() if identity not in present]
    if added and policy.is_behind and slot in decision.state.values:  # the later commit may have taken them off
        decision.leave(policy, f"other {kind.key}")
        added = []
    changes += [decision.change(kind.noun, "add", None, label(entry), wish.column) for entry in added]
    if changes:
        decision.put(slot, (*kept, *added), *changes)


def is_withdrawn(policy: Policy, wish: Wish, entry: Entry) -> bool:
    return (wish.key, column_key(wish.column), wish.kind.identity(entry)) in policy.withdrawn


def _goes(decision: Decision, policy: Policy, wish: Wish, entry: Entry) -> bool:
    """Tell whether an entry that is not listed is removed."""
    if is_withdrawn(policy, wish, entry):
        return True
    if entry.author is not Author.US:
        return False
    if wish.is_default:  # with no key in the sidecar, what it once listed is kept
        return policy.from_git.get(Fact.of(wish, entry), False)
    if policy.git_wins or Fact.of(wish, entry) in policy.from_git:
        return True
    decision.leave(policy, f"the {wish.kind.noun} {excerpt(wish.kind.label(entry))}")
    return False
