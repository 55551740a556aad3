"""`coverage`: how much is documented, in Git or in the catalog."""

from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.inheritance import Inheritance
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Counts, Coverage
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.review.coverage import counts_of, read_models


def coverage(graph: Graph, destinations: Destinations, progress: Progress) -> Coverage:
    project = graph.inventory.project
    counts = {directory.path: Counts() for directory in project.config.directories}
    inherited: dict[str, set[str]] = {}
    heirs = [model for model in graph.inventory.models if model.is_described and model.directory.fills]
    for destination, entries in destinations.group(filter(None, map(graph.entry, heirs))).items():
        inheritance = Inheritance(graph, destination.catalog, entries)
        inherited |= {entry.urn: inheritance.described_keys(entry.urn) for entry in entries}
    for model, table, state in read_models(graph, graph.inventory.models, destinations, progress):
        counts[model.directory.path] += counts_of(model, table, state, inherited.get(state.urn))
    return Coverage(counts, sum(counts.values(), Counts()))
