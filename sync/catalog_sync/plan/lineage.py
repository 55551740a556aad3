"""Table and column lineage. Edges from ingestion or the UI stay, and our own outdated ones go."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from catalog_sync.catalog.draft import Draft
from catalog_sync.datahub.fields import Schema, field_name
from catalog_sync.model.change import Action, Change, Json
from catalog_sync.model.problem import Problem
from catalog_sync.model.table import dataset_parts, last_name
from catalog_sync.model.vocabulary import MARK, escaped
from catalog_sync.plan.decision import left_in_place
from catalog_sync.plan.policy import Policy

ASPECT = "upstreamLineage"


@dataclass(frozen=True)
class Lineage:
    """None is no word on the matter, which removes nothing."""

    declared: frozenset[str] | None = None
    inputs: frozenset[str] | None = None  # of the SQL
    sources: Callable[[str], set[str]] | None = None  # from a column's name to the fields that it is made of
    problems: tuple[Problem, ...] = ()
    at_base: Callable[[], frozenset[str]] = frozenset  # the upstreams that Git asked for just before the change
    inputs_of: Callable[[str], set[str]] = lambda sql: set()  # empty if the SQL is not understood


def field_urn(dataset: str, path: str) -> str:
    return f"urn:li:schemaField:({dataset},{escaped(path)})"


def field_parts(urn: str) -> tuple[str, str]:
    """Its dataset, and its dotted name."""
    dataset, _, path = urn.removeprefix("urn:li:schemaField:(").removesuffix(")").rpartition(",")
    return dataset, field_name(path)


def merge_lineage(draft: Draft, lineage: Lineage, policy: Policy) -> None:
    aspect = draft.get(ASPECT)
    changes: list[Change] = []
    draft.problems += lineage.problems
    tables = list(_tables(draft, aspect, lineage, policy, changes))
    edges = [_shortened(draft, edge, changes) for edge in aspect.get("fineGrainedLineages", [])]
    if lineage.sources:
        edges = _columns(draft, edges, lineage.sources, policy, changes)
    if changes and aspect and policy.is_behind:
        draft.problems.append(left_in_place(policy, "other lineage"))
    elif changes:
        # A column edge has no stamp, so our table edges say which commit wrote the lineage last.
        tables = [{**one, "auditStamp": policy.stamp} if _is_marked(one) else one for one in tables]
        columns = {"fineGrainedLineages": edges} if edges or "fineGrainedLineages" in aspect else {}
        draft.put(ASPECT, {**aspect, "upstreams": tables, **columns}, *changes)


def _is_marked(entry: Json) -> bool:
    return bool(entry.get("properties", {}).get("source") == MARK)


def _shortened(draft: Draft, edge: Json, changes: list[Change]) -> Json:
    """Move one of our column edges from the schema's own paths to dotted names, the only ones that the UI draws."""
    if (short := with_short_paths(edge)) != edge:
        label, note = short_fields(short.get("upstreams", [])), "DataHub did not draw it under its old paths"
        changes.append(
            draft.change("column-lineage", "move", label, label, field_parts(edge["downstreams"][0])[1], note=note)
        )
    return short


def with_short_paths(edge: Json) -> Json:
    if edge.get("transformOperation") != MARK:
        return edge
    sides = (side for side in ("upstreams", "downstreams") if side in edge)
    return edge | {side: [field_urn(*field_parts(urn)) for urn in edge[side]] for side in sides}


def _tables(draft: Draft, aspect: Json, lineage: Lineage, policy: Policy, changes: list[Change]) -> Iterator[Json]:
    stored: list[Json] = aspect.get("upstreams", [])
    our_edges = (edge for edge in aspect.get("fineGrainedLineages", []) if edge.get("transformOperation") == MARK)
    behind_our_columns = {field_parts(urn)[0] for edge in our_edges for urn in edge.get("upstreams", [])}
    claims = {"sidecar": lineage.declared, "sql": lineage.inputs}
    wanted = {urn for urns in claims.values() for urn in urns or ()} - {draft.urn}

    def marked(entry: Json, earlier: list[str]) -> Json | None:
        """The mark says who asks for the edge, so that unreadable SQL and a shorter list each take only their own."""
        by = [
            name
            for name, urns in claims.items()
            if entry["dataset"] in (urns or ()) or (name in earlier and (urns is None or not policy.may_remove()))
        ]
        return (
            {**entry, "properties": {**entry.get("properties", {}), "source": MARK, "from": ",".join(by)}}
            if by
            else None
        )

    def was_ours(entry: Json) -> bool:
        """The daily ingestion erases the mark on an edge that it finds too, and then never removes that edge."""
        urn = entry["dataset"]
        if urn in wanted or entry.get("properties") or not policy.may_remove():
            return False
        is_dropped = (lineage.sources is not None and urn in behind_our_columns) or urn in lineage.at_base()
        return is_dropped and not view_may_read(urn)

    def view_may_read(urn: str) -> bool:
        """Until a view is rebuilt, every ingestion would put the edge back."""
        sql = draft.get("viewProperties").get("viewLogic")
        return bool(sql) and urn in (lineage.inputs_of(str(sql)) or {urn})

    for entry in stored:
        properties, name = entry.get("properties", {}), label(entry["dataset"], draft.urn)
        new = marked(entry, properties.get("from", "").split(",")) if _is_marked(entry) else entry
        if new is None or was_ours(entry):
            changes.append(draft.change("upstream", "remove", name, None, destructive=True))
            continue
        if new != entry:
            changes.append(
                draft.change("upstream", "update", *(f"{name}, from {e['properties']['from']}" for e in (entry, new)))
            )
        yield new
    for urn in sorted(wanted - {entry["dataset"] for entry in stored}):
        changes.append(draft.change("upstream", "add", None, label(urn, draft.urn)))
        yield marked({"dataset": urn, "type": "TRANSFORMED", "auditStamp": policy.stamp}, []) or {}


def _columns(
    draft: Draft, stored: list[Json], sources: Callable[[str], set[str]], policy: Policy, changes: list[Change]
) -> list[Json]:
    """One edge to a column, since DataHub cannot patch an aspect in which an edge has several."""
    edges = [edge for edge in stored if edge.get("transformOperation") != MARK]
    theirs = {
        (_key(up), _key(down)) for e in edges for up in e.get("upstreams", []) for down in e.get("downstreams", [])
    }
    ours = {edge["downstreams"][0]: edge for edge in stored if edge.get("transformOperation") == MARK}
    names = map(field_name, Schema(draft.get("schemaMetadata")).by_path)
    wanted = {field_urn(draft.urn, name): sources(name) for name in names}
    for urn in wanted | ours:
        old = set(ours[urn].get("upstreams", [])) if urn in ours else set()
        new = {up for up in wanted.get(urn, ()) if up in old or (_key(up), _key(urn)) not in theirs}
        if old - new and not policy.may_remove():
            new = old
        blank = {
            "upstreamType": "FIELD_SET",
            "downstreamType": "FIELD",
            "downstreams": [urn],
            "transformOperation": MARK,
        }
        if new != old:
            before, after = (short_fields(side) or None for side in (old, new))
            action: Action = "add" if not old else "update" if new else "remove"
            changes.append(draft.change("column-lineage", action, before, after, field_parts(urn)[1]))
        if new:
            edges.append(ours[urn] if new == old else {**ours.get(urn, blank), "upstreams": sorted(new)})
    return edges


def _key(urn: str) -> tuple[str, str]:
    dataset, name = field_parts(urn)
    return dataset, name.lower()


def short_fields(urns: Iterable[str]) -> str:
    parts = map(field_parts, urns)
    return ", ".join(sorted(f"{last_name(dataset)}.{name}" for dataset, name in parts))


def label(urn: str, beside: str) -> str:
    platform, name, _ = dataset_parts(urn)
    return name if platform == dataset_parts(beside)[0] else f"{platform}:{name}"
