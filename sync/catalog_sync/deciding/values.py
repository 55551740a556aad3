"""Single values, such as a description, a domain or a property: set, clear, keep, or leave as drift."""

from dataclasses import dataclass, replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Age, Ownership, Question
from catalog_sync.model.change import Action, Change
from catalog_sync.model.ids import readable, short
from catalog_sync.model.kinds import DESCRIPTION, Kind, Wish
from catalog_sync.model.markdown import is_respelling
from catalog_sync.model.problem import Difference, Edit, excerpt
from catalog_sync.model.record import Basis, Published, Source
from catalog_sync.model.state import Author, Entries, Slot, joined
from catalog_sync.model.vocabulary import Reference


@dataclass(frozen=True)
class Storage:
    """Where the value is stored, for messages."""

    name: str
    how_to_take: str  # the fix that brings a stored value into Git; `{path}` stands for the sidecar


WITHDRAWN = "it came from Git, and its key is gone"
CATALOG = Storage("the catalog", "Take it with `catalog-sync import catalog --edits {path}`")


def differs(wish: Wish, stored: Entries) -> bool:
    text = joined(stored)
    wanted = wish.entries[0].value
    if text is None:
        return wish.kind.same_as_unset is None or wanted not in ("", wish.kind.same_as_unset)
    return wanted != text.strip() and wanted != wish.kind.text(stored)


def reads_the_same(wish: Wish, stored: Entries) -> bool:
    """Tell whether the stored value is the wanted one, perhaps as the catalog's editor spells it."""
    if not differs(wish, stored):
        return True
    return wish.kind is DESCRIPTION and bool(stored) and is_respelling(wish.kind.text(stored), wish.entries[0].value)


def is_in_place(ownership: Ownership, wish: Wish, stored: Entries) -> bool:
    """Tell whether the value needs no write. A text that the editor spelt again needs none, unless Git did too."""
    if not differs(wish, stored):
        return True
    if ownership.in_warehouse or not reads_the_same(wish, stored):
        return False
    published = ownership.recorded_as(wish.kind, wish.record_key, stored)
    return not published or published.digest == wish.kind.digest(*wish.entries)


def overwrite_command(wish: Wish) -> str:
    return f"catalog-sync run {wish.location.path} --overwrite-edits"


def decide_value(
    decision: Decision, ownership: Ownership, wish: Wish, slot: Slot, hidden: str = "", place: Storage = CATALOG
) -> Change | None:
    """Set the slot to what Git wants, unless that is drift or a held clear. `hidden` is text that it would hide."""
    stored = decision.entries(slot)
    new = wish.entries[0].value
    if is_in_place(ownership, wish, stored):
        return None
    edit = ownership.edits.get(Question(slot)) or Edit()
    if wish.is_default and stored:
        if not _gives_way_to_default(decision, ownership, wish, stored, edit):
            return None
    elif stored and not ownership.may_replace(wish, stored):
        _report_drift(decision, ownership, wish, stored, ownership.authors.get(slot, edit), place)
        return None

    edit = ownership.authors.get(slot, edit)
    old = wish.kind.text(stored)
    lost = "" if old == wish.kind.same_as_unset else old or hidden
    if lost and not new and decision.hold_clear(ownership, subject_of(wish), lost, wish.location):
        return None
    if stored and _is_immutable(ownership, wish):
        message = f"`{short(wish.name)}` is immutable, and already has the value `{old}`."
        fix = "Write that value, or no key."
        decision.report("immutable-property", message, fix, wish.location)
        return None

    is_theirs = bool(stored) and not ownership.is_as_recorded(wish, stored)
    notes = []
    if is_theirs and lost and old:
        notes.append(f"the old text was {_origin(ownership, wish, edit)}")
    if is_theirs and not lost and (edit.who or edit.when):
        notes.append(f"it was cleared{edit}")
    for entry in (*stored, *wish.entries):
        if name := ownership.display_name(wish.kind, entry):
            notes.append(f"{short(entry.value)} is {name}")
    action: Action = "clear"
    if new:
        action = "replace" if old else "add"
    change = decision.change(wish.key, action, joined(stored), new, wish.column, destructive=bool(lost))
    change = replace(change, note="; ".join(notes), edit=edit if is_theirs else None)
    decision.put(slot, wish.entries, change)
    return change


def _is_immutable(ownership: Ownership, wish: Wish) -> bool:
    definition = ownership.names.get(Reference("property", wish.name)) if wish.name else None
    return definition is not None and definition.is_immutable


def _report_drift(
    decision: Decision, ownership: Ownership, wish: Wish, stored: Entries, edit: Edit, place: Storage
) -> None:
    text = joined(stored) or ""
    value = Difference(wish.key, wish.column or None, wish.entries[0].value, text, edit.who, edit.when)
    if ownership.age is Age.OLDER or ownership.is_as_recorded(wish, stored):
        decision.report_left(ownership, wish.location, value)
        return
    origin = _origin(ownership, wish, edit)
    if not (edit.who or edit.when):
        origin = f"which was {origin}"
    message = f"For {subject_of(wish)}, {place.name} has {excerpt(readable(text))}, {origin}. It was left."
    fix = f"{place.how_to_take.format(path=wish.location.path)}, or overwrite it with `{overwrite_command(wish)}`."
    decision.drift(message, fix, wish.location, value)


def _origin(ownership: Ownership, wish: Wish, edit: Edit) -> str:
    """Say where a value that is not as recorded came from, as far as that is known."""
    if edit.who or edit.when:
        return f"edited{edit}"
    published = ownership.record.value(wish.record_key)
    return "not known to be from Git" if published and published.basis is Basis.UNKNOWN else "not from Git"


def withdraw_value(decision: Decision, ownership: Ownership, wish: Wish, slot: Slot) -> Change | None:
    """Delete a value that came from Git and whose key is gone. Unlike a clear, that hides nothing."""
    stored = decision.entries(slot)
    old = joined(stored)
    published = ownership.recorded_as(wish.kind, wish.record_key, stored)
    if not (published and ownership.is_current):
        return None
    edit = ownership.edits.get(Question(slot))
    if old == wish.kind.same_as_unset or is_their_choice(wish.kind, published, stored, edit):
        return None
    if not old and published.source is Source.DEFAULT:  # all that is left of a value that was withdrawn
        return None
    if _is_immutable(ownership, wish):
        return None
    if decision.hold_clear(ownership, subject_of(wish), old or "", wish.location):
        return None
    change = decision.change(wish.key, "remove", old, None, wish.column, destructive=bool(old), note=WITHDRAWN)
    decision.put(slot, None, change)
    decision.withdrawals[slot].append(None)
    return change


def subject_of(wish: Wish) -> str:
    if wish.kind is not DESCRIPTION:
        return f"`{wish.key}`"
    return f"the description of `{wish.column}`" if wish.column else f"the {wish.holder}'s description"


def is_their_choice(kind: Kind, published: Published, stored: Entries, edit: Edit | None) -> bool:
    """Tell whether somebody chose the recorded value for themselves, as happens among a few domains or levels."""
    if kind is DESCRIPTION:
        return False
    if stored[0].author is Author.UNMARKED and edit and edit.who:  # with no mark, only the versions tell
        return True
    return published.basis is Basis.FOUND or stored[0].author is Author.SOMEBODY_ELSE


def _gives_way_to_default(decision: Decision, ownership: Ownership, wish: Wish, stored: Entries, edit: Edit) -> bool:
    """Tell whether a default replaces the stored value, and report an earlier default that has to stay."""
    # A default replaces only an earlier default, or a value that is withdrawn. Any other stays, and is no drift.
    published = ownership.recorded_as(wish.kind, wish.record_key, stored)
    if not published or not (published.source is Source.DEFAULT or ownership.policy.withdraws):
        return False
    text = wish.kind.text(stored)
    value = Difference(wish.key, None, wish.entries[0].value, text)
    if not ownership.is_current:
        decision.report_left(ownership, None, value)
        return False
    if not is_their_choice(wish.kind, published, stored, edit):
        return True
    if published.source is Source.DEFAULT:
        message = f"The catalog has the {wish.key} {excerpt(short(text))}, an earlier default"
        message += " that somebody may have chosen. It was left."
        decision.drift(message, f"Give the right `{wish.key}` in the sidecar.", None, value)
    return False
