"""Follows the sensitive tags that a change adds, into the models that it does not touch.

`sensitive-upstream` judges only the selected models. Nothing here fails a check, since the author may not own these.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.tag_flow import Tagged
from catalog_sync.model.ids import last_name
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location, Problem, count
from catalog_sync.model.table import NO_NAME, Table, column_key
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.review.revisions import Revision
from catalog_sync.pipeline.sensitive import follow_new_tags
from catalog_sync.pipeline.task import Stage
from catalog_sync.pipeline.validate.stage import Checked
from catalog_sync.project.inventory import ModelTable
from catalog_sync.rules.facts import CATALOG_ONLY, Facts, Flow
from catalog_sync.rules.protection import sensitive_tags
from catalog_sync.rules.ratchet import options_of, subject
from catalog_sync.rules.sensitive import SENSITIVE_UPSTREAM, sensitive_upstream

_FIX = "Tag them here or later. `sensitive-upstream` asks for it when their models next change."


def untagged_downstream(
    checked: Checked, revised: Iterable[Revision], destinations: Destinations | None
) -> Stage[None]:
    """Without `destinations`, only the sidecars' tags count."""
    graph = checked.comparison.now
    added = _added_tags(graph, revised)
    if not added:
        return
    selected = {pick.model.path for pick in checked.selection.picks if pick.reason != "catch-up"}
    readers, unread = _readers(graph, added)
    untouched = [entry for entry in readers if entry.model.path not in selected]
    flows = yield from follow_new_tags(graph, checked.ratchet, destinations, untouched, added)
    lacking: defaultdict[tuple[str, str], list[str]] = defaultdict(list)  # by the tagged column and the tag
    unchecked = [f"{path} is not understood, and may copy the column" for path in sorted(unread)]
    for entry in untouched:
        for flow in _unexcused(checked, entry, flows.get(entry.urn, [])):
            if flow.lost_in:
                unchecked.append(f"{entry.model.path} puts `{flow.column}` in {flow.lost_in}")
                continue
            lacking[flow.path[0], flow.tag].append(f"`{flow.path[-1]}` in {entry.model.path}")
    for (source, tag), columns in lacking.items():
        verb = "lacks" if len(columns) == 1 else "lack"
        message = f"`{source}` gets the tag `{tag}`, and {count(len(columns), 'column')} made from it {verb} that tag."
        yield Problem("sensitive-downstream", message, _FIX, level="warning", details=tuple(columns))
    if details := tuple(unchecked):
        fix = "Check by hand whether these copy the tagged column."
        yield Problem(
            "sensitive-unchecked", "A new sensitive tag may reach further.", fix, level="notice", details=details
        )


def _added_tags(graph: Graph, revised: Iterable[Revision]) -> dict[str, Tagged]:
    """Give the sensitive tags that columns gain, by the table's id."""
    watched = graph.inventory.project.config.sensitive_tags
    added = {}
    for revision in revised:
        entry = graph.entry(revision.model) if revision.model else None
        gained = sensitive_tags(revision.after, watched).keys() - sensitive_tags(revision.before, watched).keys()
        if not (entry and gained):
            continue
        row = graph.known_columns(entry)
        tags: defaultdict[str, set[str]] = defaultdict(set)
        listed = revision.after.all_lists()
        named = {column_key(name) for name, _ in row.walk()}
        for column, tag in gained:
            # A default column counts only where the table is known to have it.
            if column and (f"{column}/tags" in listed or column in named):
                tags[column].add(tag)
        if tags:
            added[entry.urn] = Tagged(tags)
    return added


def _readers(graph: Graph, added: Mapping[str, Tagged]) -> tuple[list[ModelTable], set[str]]:
    """List the models downstream of these tables, the nearest first, and the SQL that may read one of them."""
    readers: dict[str, ModelTable] = {}
    unread: set[str] = set()
    urns = list(added)
    for urn in urns:  # which grows
        for model in graph.mentioning(last_name(urn), graph.inventory.models):
            try:
                entry = graph.entry(model) if urn in graph.inputs(model) else None
            except NotUnderstood:
                unread.add(model.sql_path or model.path)
                continue
            if entry and entry.urn not in readers:
                readers[entry.urn] = entry
                urns.append(entry.urn)
    return list(readers.values()), unread


def _unexcused(checked: Checked, entry: ModelTable, flows: list[Flow]) -> Iterator[Flow]:
    """Leave out what the rule would not report for this model: a tag that it does not follow, or the baseline's."""
    model, project = entry.model, checked.comparison.now.inventory.project
    table = entry.table or Table(NO_NAME, Location(model.path))
    facts = Facts(table, model.is_described)
    known = checked.ratchet.baseline[SENSITIVE_UPSTREAM].get(subject(table, project.platform(entry.template).instance))
    excused = {key.removesuffix(CATALOG_ONLY) for key in known or ()}
    options = options_of(SENSITIVE_UPSTREAM, model.directory.rules)
    for flow in flows:
        violations = sensitive_upstream(replace(facts, flows=(flow,)), options)
        if any(violation.column not in excused for violation in violations):
            yield flow
