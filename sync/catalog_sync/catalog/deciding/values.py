"""Single values, such as a description, a domain or a property: set, clear, keep, or leave as drift."""

from dataclasses import dataclass, replace

from catalog_sync.catalog.deciding.decision import Decision, Fact, Policy, Question
from catalog_sync.model.change import Action, Change
from catalog_sync.model.ids import readable, short
from catalog_sync.model.kinds import DESCRIPTION, DOMAIN, Wish
from catalog_sync.model.problem import Difference, Edit, Effect, excerpt
from catalog_sync.model.state import Author, Entries, Entry, Slot, joined
from catalog_sync.model.vocabulary import Reference


@dataclass(frozen=True)
class Place:
    """Where the value is stored, for messages."""

    name: str
    how_to_take: str  # the fix that brings a stored value into Git; `{path}` stands for the sidecar


WITHDRAWN = "it came from Git, and its key is gone"
CATALOG = Place("the catalog", "Take it with `catalog-sync import catalog --edits {path}`")


def differs(wish: Wish, stored: Entries) -> bool:
    text, wanted = joined(stored), wish.entries[0].value
    if text is None:
        return wish.kind.same_as_unset is None or wanted not in ("", wish.kind.same_as_unset)
    return wanted != text.strip() and wanted != stored_fact(wish, stored).value


def stored_fact(wish: Wish, stored: Entries) -> Fact:
    return Fact.of(wish, Entry(joined(stored) or ""))


def is_from_git(wish: Wish, stored: Entries, policy: Policy) -> bool:
    """Among few possible values, a steward's choice is often one that Git once held. A mark tells them apart."""
    return stored_fact(wish, stored) in policy.from_git and stored[0].author in (Author.US, Author.UNKNOWN)


def decide_value(
    decision: Decision, policy: Policy, wish: Wish, slot: Slot, hidden: str = "", place: Place = CATALOG
) -> Change | None:
    """Set the slot to what Git wants, unless that is drift or a held clear. `hidden` is text that it would hide."""
    stored, new = decision.entries(slot), wish.entries[0].value
    if not differs(wish, stored) or (stored and stored_fact(wish, stored) in policy.respelt):
        return None
    edit = policy.edits.get(Question(slot)) or Edit()
    is_our_write = policy.edits.get(Question(slot)) == Edit()
    if policy.withdraws and wish.kind is DOMAIN and joined(stored) == "" and is_our_write:
        stored = ()  # a withdrawn domain leaves the same trace as one that somebody removed
    if wish.is_default and stored:
        if not _gives_way_to_default(decision, policy, wish, stored):
            return None
    elif stored and not (policy.wins(wish) or is_from_git(wish, stored, policy)):
        path, text = wish.location.path, joined(stored) or ""
        source = f"edited{edit}" if str(edit) else "which was not from Git"
        message = f"For {subject_of(wish)}, {place.name} has {excerpt(readable(text))}, {source}. It was left."
        fix = f"{place.how_to_take.format(path=path)}, or overwrite it with `catalog-sync run {path}`."
        value = Difference(wish.key, wish.column or None, new, text, edit.who, edit.when)
        decision.drift(policy, message, fix, wish.location, value)
        return None

    old = stored_fact(wish, stored).value
    lost = "" if old == wish.kind.same_as_unset else old or hidden
    if lost and not new and decision.holds(policy, subject_of(wish), lost, wish.location):
        return None
    definition = policy.names.get(Reference("property", wish.name)) if wish.name else None
    if stored and definition and definition.is_immutable:
        message = f"`{short(wish.name)}` is immutable, and already has the value `{old}`."
        fix = "Write that value, or no key."
        decision.report("immutable-property", message, fix, wish.location, effect=Effect.ONE_VALUE_FAILED)
        return None

    is_theirs = bool(stored) and _is_surely_theirs(wish, stored, policy)
    origin = f"edited{edit}" if str(edit) else "not from Git"
    notes = [f"the old text was {origin}"] if is_theirs and lost and old else []
    notes += [f"it was cleared{edit}"] if is_theirs and str(edit) and not lost else []
    names = ((one, policy.display_name(wish.kind, one)) for one in (*stored, *wish.entries))
    notes += [f"{short(one.value)} is {name}" for one, name in names if name]
    action: Action = ("replace" if old else "add") if new else "clear"
    change = decision.change(wish.key, action, joined(stored), new, wish.column, destructive=bool(lost))
    may_be_theirs = stored and not is_from_git(wish, stored, policy) and (is_theirs or not wish.is_default)
    change = replace(change, note="; ".join(notes), edit=edit if may_be_theirs else None)
    decision.put(slot, wish.entries, change)
    return change


def withdraw_value(decision: Decision, policy: Policy, wish: Wish, slot: Slot) -> Change | None:
    """Delete a value that came from Git and whose key is gone. Unlike a clear, that hides nothing."""
    stored = decision.entries(slot)
    old = joined(stored)
    if old in (None, wish.kind.same_as_unset) or not is_from_git(wish, stored, policy):
        return None
    definition = policy.names.get(Reference("property", wish.name)) if wish.name else None
    if (definition and definition.is_immutable) or decision.holds(policy, subject_of(wish), old or "", wish.location):
        return None
    change = decision.change(wish.key, "remove", old, None, wish.column, destructive=bool(old), note=WITHDRAWN)
    decision.put(slot, None, change)
    decision.withdrawals[slot].append(None)
    return change


def subject_of(wish: Wish) -> str:
    if wish.kind is not DESCRIPTION:
        return f"`{wish.key}`"
    return f"the description of `{wish.column}`" if wish.column else f"the {wish.holder}'s description"


def _is_surely_theirs(wish: Wish, stored: Entries, policy: Policy) -> bool:
    is_absent_from_git = policy.has_whole_history and stored_fact(wish, stored) not in policy.from_git
    return is_absent_from_git or stored[0].author is Author.SOMEBODY_ELSE


def _gives_way_to_default(decision: Decision, policy: Policy, wish: Wish, stored: Entries) -> bool:
    """A default replaces only an earlier default. Any other value stays, and is no drift."""
    fact = stored_fact(wish, stored)
    if policy.withdraws and is_from_git(wish, stored, policy):  # the sidecar's own key is gone
        return True
    if not policy.from_git.get(fact):
        return False
    if is_from_git(wish, stored, policy) or (stored[0].author is Author.UNMARKED and fact in policy.base_defaults):
        return True
    message = f"The catalog has the {wish.key} {excerpt(short(fact.value))}, an earlier default"
    message += " that somebody may have chosen. It was left."
    value = Difference(wish.key, None, wish.entries[0].value, fact.value)
    decision.drift(policy, message, f"Give the right `{wish.key}` in the sidecar.", None, value)
    return False
