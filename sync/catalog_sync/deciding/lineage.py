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
    _tables(proposal, ownership, lineage)
    _columns(proposal, ownership, lineage)
    if proposal.edits and ownership.age is Age.OLDER and _TABLES in decision.state.values:
        decision.leave(ownership)
    else:
        decision.edits |= proposal.edits
        decision.changes |= proposal.changes


def _tables(decision: Decision, ownership: Ownership, lineage: Lineage) -> None:
    urn, claims = decision.state.urn, {"sidecar": lineage.declared, "sql": lineage.inputs}
    wanted = lineage.upstreams - {urn}
    behind_our_columns = {one.value for edges in column_edges(decision.state).values() for one in our_entries(edges)}

    def claimants(upstream: str, earlier: list[str]) -> str:
        """Unreadable SQL and a shorter list each withdraw only their own claim."""
        kept = [name for name in earlier if name in claims and (claims[name] is None or not ownership.is_current)]
        return ",".join(name for name, urns in claims.items() if upstream in (urns or ()) or name in kept)

    def was_ours(entry: Entry) -> bool:
        """The daily ingestion erases the mark on an edge that it finds too, and then never removes that edge."""
        traces = lineage.at_base | (behind_our_columns if lineage.sources is not None else set())
        return (
            entry.author is Author.UNMARKED
            and entry.value in traces - wanted - lineage.in_view
            and ownership.is_current
        )

    kept, changes = [], []
    for entry in decision.entries(_TABLES):
        name = upstream_label(entry.value, urn)
        detail = claimants(entry.value, entry.detail.split(",")) if entry.author is Author.US else entry.detail
        if (entry.author is Author.US and not detail) or was_ours(entry):
            changes.append(decision.change(UPSTREAM.noun, "remove", name, None, destructive=True))
            continue
        if detail != entry.detail:
            sides = f"{name}, from {entry.detail}", f"{name}, from {detail}"
            changes.append(decision.change(UPSTREAM.noun, "update", *sides))
        kept.append(replace(entry, detail=detail))
    for upstream in sorted(wanted - {entry.value for entry in kept}):
        changes.append(decision.change(UPSTREAM.noun, "add", None, upstream_label(upstream, urn)))
        kept.append(Entry(upstream, claimants(upstream, []), Author.US))
    if changes:
        decision.put(_TABLES, tuple(kept), *changes)


def _columns(decision: Decision, ownership: Ownership, lineage: Lineage) -> None:
    stored = column_edges(decision.state)
    edges = ((name, one) for name, entries in stored.items() for one in entries if one.author is not Author.US)
    theirs = {(name.lower(), one.value, one.detail.lower()) for name, one in edges}
    for name in {**(lineage.sources or {}), **stored}:
        ours = our_entries(stored.get(name, ()))
        old = new = {(one.value, one.detail) for one in ours}
        if lineage.sources is not None:
            wanted = lineage.sources.get(name, set())
            new = {one for one in wanted if one in old or (name.lower(), one[0], one[1].lower()) not in theirs}
        if old - new and not ownership.is_current:
            new = old
        before, after = (column_labels(side) or None for side in (old, new))
        if new != old:
            action: Action = "add" if not old else "update" if new else "remove"
            change = decision.change(COLUMN_LINEAGE.noun, action, before, after, name)
        elif any(one.is_misplaced for one in ours):
            note = "DataHub did not draw it under its old paths"
            change = decision.change(COLUMN_LINEAGE.noun, "move", before, after, name, note=note)
        else:
            continue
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
