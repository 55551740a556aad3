"""Finds the tables that cannot be published until a later batch has been ingested."""

from catalog_sync.catalog.tables import read_tables
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.kinds import REPLACEMENT, references_of
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.lineage import Lineages
from catalog_sync.pipeline.merging.wishes import Wishes
from catalog_sync.pipeline.task import Task


def waiting_for_later(graph: Graph, destination: Destination, tasks: list[Task], later: frozenset[str]) -> set[str]:
    """List the ids of the tasks that refer to a table which one of the `later` sidecars may still ingest."""
    wishes = Wishes(destination)
    lineages = Lineages(graph, destination, tasks, base=None)
    referred_to = {task.urn: lineages.inputs(task.urn) | _named_tables(task, wishes) for task in tasks}
    sidecars = {}
    for urn in sorted(set().union(*referred_to.values()) - referred_to.keys()):
        for entry in graph.inventory.describing(urn):
            if entry.model.path in later:
                sidecars[urn] = entry.model.path
    incomplete = incomplete_tables(destination, sidecars)
    # Any of the new sidecars may claim a deleted one's table with `renamed_from`, so they are judged together.
    return {task.urn for task in tasks if referred_to[task.urn] & incomplete or task.target.may_replace}


def incomplete_tables(destination: Destination, sidecars: dict[str, str]) -> set[str]:
    """List the ids of the tables that a catch-up would ingest. `sidecars` has the path of each one's by its id."""
    incomplete = set()
    for state, _ in read_tables(destination.catalog, sidecars):
        table, _ = destination.project.sidecar(sidecars[state.urn])
        if table and not state.has_all_of(table):
            incomplete.add(state.urn)
    return incomplete


def _named_tables(task: Task, wishes: Wishes) -> set[str]:
    """List the ids of a table's replacement and of its old name."""
    urns = {reference.name for reference, _ in references_of(wishes.with_ids(task.table), [REPLACEMENT])}
    if old_name := task.table.renamed_from:
        urns.add(wishes.table_id(task.table, old_name.value))
    return urns
