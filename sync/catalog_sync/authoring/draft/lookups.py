"""Asks the warehouse and the catalog about the tables that `draft` goes through, many at a time."""

from dataclasses import replace

from catalog_sync.catalog.tables import read_tables
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import Problem, ServiceError
from catalog_sync.model.state import TableState
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Answer
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable

_AT_ONCE = 100


class Lookups:
    def __init__(self, graph: Graph, destinations: Destinations, models: list[Model], dataset: str | None) -> None:
        """`models` are in the order in which they are drafted. `dataset` replaces that of each."""
        self._graph, self._destinations, self._models, self._dataset = graph, destinations, models, dataset
        self._places = {model.path: place for place, model in enumerate(models)}
        self._answers: dict[str, dict[TableName, Answer]] = {}  # by template, as are the states
        self._states: dict[str, dict[str, tuple[TableState, Problem | None]]] = {}

    def in_warehouse(self, entry: ModelTable) -> Answer:
        if entry.name not in self._answers.get(entry.template, ()):
            warehouse = self._destinations[entry.template].warehouse()
            self._answers[entry.template] = warehouse.inspect(self._names_from(entry), lambda: None)
        return self._answers[entry.template][entry.name]

    def in_catalog(self, entry: ModelTable) -> TableState:
        if entry.urn not in self._states.get(entry.template, ()):
            catalog = self._destinations[entry.template].catalog
            urns = [self._graph.urn(entry.model, name) for name in self._names_from(entry)]
            tables = read_tables(catalog, urns, [DESCRIPTION])
            self._states[entry.template] = {state.urn: (state, failure) for state, failure in tables}
        state, failure = self._states[entry.template][entry.urn]
        if failure:
            raise ServiceError.of([failure])
        return state

    def _names_from(self, first: ModelTable) -> list[TableName]:
        """Name a table, and those of the next models that have its recipe."""
        names = [first.name]
        place = self._places[first.model.path]
        for model in self._models[place + 1 : place + _AT_ONCE]:
            if model.template == first.template and (entry := self._graph.entry(model)):
                names.append(replace(entry.name, dataset=self._dataset or entry.name.dataset))
        return list(dict.fromkeys(names))
