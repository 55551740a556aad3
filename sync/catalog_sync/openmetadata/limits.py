"""What a sidecar can say and OpenMetadata cannot hold, or would refuse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from catalog_sync.catalog.draft import content_of
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.lineage import our_entries
from catalog_sync.model.effects import Effect
from catalog_sync.model.kinds import (
    ALL_KINDS,
    COLUMN_LINEAGE,
    DEPRECATED,
    DESCRIPTION,
    DOMAIN,
    KINDS,
    LINKS,
    OWNER_TYPES,
    OWNERS,
    PROPERTIES,
    SUGGESTION,
    TAGS,
    TERMS,
    Kind,
    Wish,
    canonical,
    kind_of,
)
from catalog_sync.model.problem import Difference, Problem, excerpt, listing
from catalog_sync.model.state import Entry, Slot, joined
from catalog_sync.model.table import Member, Table, trimmed
from catalog_sync.model.vocabulary import Reference
from catalog_sync.openmetadata.directory import ROOTS, ServerDirectory
from catalog_sync.openmetadata.entities.documents import CONTEXT, is_from_warehouse
from catalog_sync.openmetadata.entities.edges import UPSTREAMS
from catalog_sync.openmetadata.names import name_in
from catalog_sync.openmetadata.resolver import Resolver
from catalog_sync.openmetadata.vocabulary import type_name

# The kinds that `entities/mappings.py` reads and writes. Any other is reported, and not published.
MAPPED = (DESCRIPTION, OWNERS, TAGS, TERMS, DOMAIN, PROPERTIES)
_INSTEAD = {LINKS.key: "Put the links in the description.", DEPRECATED.key: "Say so in the description, or with a tag."}
_RIVALS = {TAGS.key: TERMS.key, TERMS.key: TAGS.key}  # a term brings its own tags, which can clash with others
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def unsupported(table: Table) -> Iterator[tuple[str, str]]:
    """Yield each thing in the sidecar that OpenMetadata has no place for, with what to do instead."""
    if table.name.table.endswith("*"):
        yield "name: TABLE_*", "Name one shard, since each is a table of its own there."
    given = [key for key, members in table.lists.items() if members]
    given += [key for key, text in table.values.items() if text.value not in ("", kind_of(key).same_as_unset)]
    for key in given:
        if kind_of(key) not in MAPPED and "." not in key:  # a key inside another goes with that one
            yield key, _INSTEAD.get(key, "Put it in the description.")
    if any(map(_has_type, table.lists.get(OWNERS.key, ()))):
        yield "owners.type", "The owners themselves are published."


def _has_type(owner: Member) -> bool:
    return OWNERS.entry(OWNERS.key, owner, {}).detail != OWNER_TYPES[0]


def _without_type(owner: Member) -> Member:
    return replace(owner, detail="") if _has_type(owner) else owner


def storable(table: Table) -> Table:
    lists = {key: members for key, members in table.lists.items() if kind_of(key) in MAPPED}
    if OWNERS.key in lists:
        lists[OWNERS.key] = tuple(map(_without_type, lists[OWNERS.key]))
    values = {key: text for key, text in table.values.items() if kind_of(key) in MAPPED}
    return replace(table, lists=lists, values=values)


class Limits:
    def __init__(self, resolver: Resolver, directory: ServerDirectory) -> None:
        self._resolver = resolver
        self._directory = directory

    def refusals(self, wishes: Sequence[Wish]) -> Iterator[Problem]:
        for number, wish in enumerate(wishes):
            beside: list[Entry] = []
            for earlier in wishes[:number]:
                if earlier.column == wish.column and _RIVALS.get(earlier.kind.key) == wish.kind.key:
                    beside += earlier.entries
            for index, (entry, member) in enumerate(zip(wish.entries, wish.members, strict=True)):
                if fault := self._clash(wish.kind, entry, [*beside, *wish.entries[:index]]):
                    yield Problem("invalid-value", fault, "Keep one.", member.location)
                elif fault := self._fault(wish, entry):
                    yield Problem("invalid-value", fault, "Correct the value.", member.location)

    def limits_on(self, references: Sequence[Reference]) -> object:
        limits: list[object] = []
        for reference, answer in self._resolver.look_up(references).items():
            if isinstance(answer, Problem):
                continue
            if reference.kind in ROOTS:
                limits.append(list(self._resolver.exclusive_labels(answer.urn)))
            elif reference.kind == "property":
                limits.append(type_name(self._resolver.records("property")[name_in(answer.urn)]))
        owners = [reference.kind for reference in references if reference.kind in ("group", "user")]
        return limits, len(owners) > 1 and "group" in owners and self._directory.allows_one_team_only

    def _fault(self, wish: Wish, entry: Entry) -> str:
        if wish.kind is DESCRIPTION and not wish.column and _CONTROL.search(entry.value):
            return "OpenMetadata drops control characters from a description."
        if wish.kind is not PROPERTIES:
            return ""
        definition = self._resolver.records("property").get(name_in(wish.name))
        if definition and type_name(definition) == "integer" and "." in (canonical("number", entry.value) or ""):
            return f"`{name_in(wish.name)}` takes a whole number, not `{entry.value}`."
        return ""

    def _clash(self, kind: Kind, entry: Entry, others: Sequence[Entry]) -> str:
        """Say why the server would refuse an entry beside the others of its list."""
        for other in others:
            if other.value == entry.value:
                continue
            both = f"`{name_in(entry.value)}` cannot stand beside `{name_in(other.value)}`"
            if kind is OWNERS:
                has_team = any(Reference.to_owner(owner.value).kind == "group" for owner in (entry, other))
                if has_team and self._directory.allows_one_team_only:
                    return f"The owner {both}: OpenMetadata allows one team, or any number of users."
            elif kind.refers_to in ROOTS:
                pairs = product(
                    self._resolver.exclusive_labels(entry.value), self._resolver.exclusive_labels(other.value)
                )
                for (first, parent), (second, other_parent) in pairs:
                    if parent == other_parent and first != second:
                        return f"The {kind.noun} {both}: `{first}` and `{second}` are mutually exclusive."
        return ""

    def fit(self, decision: Decision, wishes: Sequence[Wish]) -> None:
        """Change a decision so that it asks only for what the server can store."""
        by_slot = {wish.slot(decision.state): wish for wish in wishes}
        for slot in list(decision.edits):
            if slot.kind == DESCRIPTION.key:
                _fit_description(decision, slot)
            elif slot.kind == COLUMN_LINEAGE.key:
                _fit_column_lineage(decision, slot)
            elif slot.kind == DOMAIN.key:
                _fit_domain(decision, slot, by_slot.get(slot))
            elif slot.kind in KINDS and KINDS[slot.kind].is_list:
                self._fit_list(decision, slot, by_slot.get(slot))
        self._displace_suggestions(decision)

    def fit_undo(self, decision: Decision) -> None:
        """Leave out the entries that can no longer be restored, so that the server accepts the rest."""
        for slot in list(decision.edits):
            kind = ALL_KINDS[slot.kind]
            if kind not in (OWNERS, TAGS, TERMS):
                continue
            for entry in decision.entries(slot):
                reference = kind.reference_to(entry)
                if not reference or entry in decision.state.values.get(slot, ()):
                    continue
                if isinstance(problem := self._resolver.look_up([reference])[reference], Problem):
                    _leave_out(decision, slot, entry)
                    fix = "The rest was undone."
                    decision.report("not-undone", f"{problem.message} It was not put back.", fix, None, "warning")
        self._displace_suggestions(decision)

    def _displace_suggestions(self, decision: Decision) -> None:
        """Take away each suggested label that a tag or term confirms or excludes."""
        columns = {slot.column for slot in decision.edits if slot.kind in (*_RIVALS, SUGGESTION.key)}
        for column in sorted(columns):
            slot = Slot(SUGGESTION.key, column)
            confirmed = decision.entries(Slot(TAGS.key, column)) + decision.entries(Slot(TERMS.key, column))
            values = {entry.value for entry in confirmed}
            for suggestion in decision.entries(slot):
                if suggestion.value not in values and not self._clash(TAGS, suggestion, confirmed):
                    continue
                if suggestion not in decision.state.values.get(slot, ()):
                    _leave_out(decision, slot, suggestion)
                    continue
                note = "it is now confirmed" if suggestion.value in values else "a confirmed tag or term excludes it"
                name = decision.state.column_name(column)
                change = decision.change(SUGGESTION.noun, "remove", SUGGESTION.label(suggestion), None, name, note=note)
                decision.put(slot, tuple(entry for entry in decision.entries(slot) if entry != suggestion), change)

    def _fit_list(self, decision: Decision, slot: Slot, wish: Wish | None) -> None:
        """Leave out each new entry that could be added only by removing somebody else's."""
        kind = KINDS[slot.kind]
        stored = decision.state.values.get(slot, ())
        listed = dict(zip(wish.entries, wish.members, strict=True)) if wish else {}
        kept = [entry for entry in decision.entries(slot) if entry in stored]
        added = [entry for entry in decision.entries(slot) if entry not in stored]
        # The sidecar's own go before those that a rename brings along.
        added.sort(key=lambda entry: entry not in listed)
        rival_slot = slot._replace(kind=_RIVALS.get(slot.kind, ""))
        rivals = list(decision.entries(rival_slot))
        stored_rivals = [rival for rival in rivals if rival in decision.state.values.get(rival_slot, ())]
        # The daily ingestion would bring the warehouse's own labels back, so those do not give way as guesses do.
        suggestions = decision.entries(Slot(SUGGESTION.key, slot.column)) if slot.kind in _RIVALS else ()
        from_warehouse = [entry for entry in suggestions if is_from_warehouse(entry.raw)]
        for entry in added:
            beside = stored_rivals if entry in listed else rivals
            clash = self._clash(kind, entry, [*kept, *beside, *from_warehouse])
            if not clash:
                kept.append(entry)
                continue
            label = kind.label(entry)
            message = f"{clash} It was not added."
            decision.changes[slot] = [change for change in decision.changes[slot] if change.new != label]
            if wish and entry in listed:
                fix = "Remove the other in the catalog, or take this one off the list."
                difference = Difference(wish.key, wish.column or None, label, ", ".join(map(kind.label, kept)))
                decision.drift(message, fix, listed[entry].location, difference)
            else:
                decision.report("stranded-edits", message, "It stays on the old name.", None, "warning")
        decision.edits[slot] = tuple(kept)
        if not decision.changes[slot]:
            _drop(decision, slot)


def _drop(decision: Decision, slot: Slot) -> None:
    for by_slot in (decision.edits, decision.changes, decision.withdrawals):
        by_slot.pop(slot, None)


def _leave_out(decision: Decision, slot: Slot, added: Entry) -> None:
    label = ALL_KINDS[slot.kind].label(added)
    decision.edits[slot] = tuple(entry for entry in decision.entries(slot) if entry != added)
    decision.changes[slot] = [change for change in decision.changes[slot] if change.new != label]
    if not decision.changes[slot]:
        _drop(decision, slot)


def _fit_description(decision: Decision, slot: Slot) -> None:
    # There is one text, so ours takes the place of the warehouse's comment where DataHub's only hides it.
    state = decision.state
    text = joined(decision.entries(slot))
    if text is None or slot in state.values or any(change.is_brought for change in decision.changes[slot]):
        return
    comment = trimmed(state.comment_on(slot.column))
    if text == comment:
        _drop(decision, slot)
    elif not text:
        note = f"it removes the warehouse's comment {excerpt(comment)}, which the daily ingestion may put back"
        decision.changes[slot] = [replace(change, note=note) for change in decision.changes[slot]]


def _fit_column_lineage(decision: Decision, slot: Slot) -> None:
    """Keep only a column's sources in upstream tables, since they are stored on the edges from those."""
    upstreams = {upstream.value for upstream in decision.entries(UPSTREAMS)}
    decision.edits[slot] = tuple(source for source in decision.entries(slot) if source.value in upstreams)
    if set(decision.entries(slot)) == set(our_entries(decision.state.values.get(slot, ()))):
        _drop(decision, slot)


def _fit_domain(decision: Decision, slot: Slot, wish: Wish | None) -> None:
    if products := content_of(decision.state.stored, CONTEXT).get("products"):
        _drop(decision, slot)
        message = f"The domain was not changed, since that would take the table out of {listing(products)}."
        fix = "Take it out of those data products in the catalog, or keep the domain."
        decision.report("invalid-value", message, fix, wish and wish.location, special_effect=Effect.ONE_VALUE_FAILED)
