"""Table and column lineage. Edges from ingestion or the UI stay, and our own outdated ones go.

An upstream's detail says who asks for the edge: `sidecar`, `sql`, both, or `BY_HAND`. A column's slot is named after
the column, and each of its entries is an upstream table, with a column of that table as its detail.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Age, Ownership
from catalog_sync.model.change import Action
from catalog_sync.model.ids import id_parts, last_name
from catalog_sync.model.kinds import COLUMN_LINEAGE, UPSTREAM
from catalog_sync.model.state import Author, Entries, Entry, Slot, TableState

BY_HAND = "hand"  # somebody drew the edge in the UI
_TABLES = Slot(UPSTREAM.key)


@dataclass(frozen=True)
class Lineage:
    """What Git wants. None means that it does not say, which removes nothing."""

    declared: frozenset[str] | None = None
    inputs: frozenset[str] | None = None  # of the SQL
    sources: Mapping[str, set[tuple[str, str]]] | None = None  # for each column, the tables and columns that feed it
    at_base: frozenset[str] = frozenset()  # the upstreams that Git asked for just before this change
    in_view: frozenset[str] = frozenset()  # those that ingestion would put back, until the view is rebuilt

    @property
    def upstreams(self) -> frozenset[str]:
        return frozenset().union(self.declared or (), self.inputs or ())


def decide_lineage(decision: Decision, ownership: Ownership, lineage: Lineage) -> None:
    proposal = Decision(decision.state)
    _decide_upstreams(proposal, ownership, lineage)
    _decide_column_edges(proposal, ownership, lineage)
    if proposal.edits and ownership.age is Age.OLDER and _TABLES in decision.state.values:
        decision.report_left(ownership)
    else:
        decision.edits |= proposal.edits
        decision.changes |= proposal.changes


def _decide_upstreams(decision: Decision, ownership: Ownership, lineage: Lineage) -> None:
    urn = decision.state.urn
    claims = {"sidecar": lineage.declared, "sql": lineage.inputs}
    wanted = lineage.upstreams - {urn}
    # The daily ingestion erases the mark on an edge that it finds too, and then never removes that edge.
    # So the base commit and our column edges have to show which of the unmarked edges were ours.
    once_wanted = set(lineage.at_base)
    if lineage.sources is not None:
        for edges in column_edges(decision.state).values():
            once_wanted.update(edge.value for edge in our_entries(edges))
    outdated = once_wanted - wanted - lineage.in_view

    def claimants(upstream: str, earlier: list[str]) -> str:
        """Say who asks for an edge, in the form of its detail."""
        # Unreadable SQL and a shorter list each withdraw only their own claim.
        kept = [name for name in earlier if name in claims and (claims[name] is None or not ownership.is_current)]
        return ",".join(name for name, urns in claims.items() if upstream in (urns or ()) or name in kept)

    def was_ours(entry: Entry) -> bool:
        return entry.author is Author.UNMARKED and entry.value in outdated and ownership.is_current

    kept = []
    changes = []
    for entry in decision.entries(_TABLES):
        name = upstream_label(entry.value, urn)
        detail = claimants(entry.value, entry.detail.split(",")) if entry.author is Author.US else entry.detail
        if (entry.author is Author.US and not detail) or was_ours(entry):
            changes.append(decision.change(UPSTREAM.noun, "remove", name, None, destructive=True))
            continue
        if detail != entry.detail:
            old, new = f"{name}, from {entry.detail}", f"{name}, from {detail}"
            changes.append(decision.change(UPSTREAM.noun, "update", old, new))
        kept.append(replace(entry, detail=detail))
    for upstream in sorted(wanted - {entry.value for entry in kept}):
        changes.append(decision.change(UPSTREAM.noun, "add", None, upstream_label(upstream, urn)))
        kept.append(Entry(upstream, claimants(upstream, []), Author.US))
    if changes:
        decision.put(_TABLES, tuple(kept), *changes)


def _decide_column_edges(decision: Decision, ownership: Ownership, lineage: Lineage) -> None:
    stored = column_edges(decision.state)
    theirs = set()
    for name, edges in stored.items():
        for edge in edges:
            if edge.author is not Author.US:
                theirs.add((name.lower(), edge.value, edge.detail.lower()))
    for name in {**(lineage.sources or {}), **stored}:
        ours = our_entries(stored.get(name, ()))
        old = new = {(edge.value, edge.detail) for edge in ours}
        if lineage.sources is not None:
            new = set()
            for table, column in lineage.sources.get(name, ()):
                if (table, column) in old or (name.lower(), table, column.lower()) not in theirs:
                    new.add((table, column))
        if old - new and not ownership.is_current:
            new = old
        if new == old and not any(edge.is_misplaced for edge in ours):
            continue
        before = column_labels(old) or None
        after = column_labels(new) or None
        if new != old:
            action: Action = "add"
            if old:
                action = "update" if new else "remove"
            change = decision.change(COLUMN_LINEAGE.noun, action, before, after, name)
        else:
            note = "DataHub did not draw it under its old paths"
            change = decision.change(COLUMN_LINEAGE.noun, "move", before, after, name, note=note)
        entries = tuple(Entry(*source, Author.US) for source in sorted(new))
        decision.put(Slot(COLUMN_LINEAGE.key, name=name), entries, change)


def column_edges(state: TableState) -> dict[str, Entries]:
    return {slot.name: entries for slot, entries in state.values.items() if slot.kind == COLUMN_LINEAGE.key}


def our_entries(entries: Entries) -> list[Entry]:
    return [entry for entry in entries if entry.author is Author.US]


def column_labels(sources: Iterable[tuple[str, str]]) -> str:
    return ", ".join(sorted(f"{last_name(table)}.{column}" for table, column in sources))


def upstream_label(urn: str, beside: str) -> str:
    platform, name, _ = id_parts(urn)
    return name if platform == id_parts(beside)[0] else f"{platform}:{name}"
