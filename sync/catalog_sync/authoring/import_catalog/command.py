"""`import catalog`: finds each model's table in the catalog, and writes down what people entered there."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from catalog_sync.authoring.import_catalog.transcript import Transcript
from catalog_sync.authoring.sidecar_edits import Author
from catalog_sync.catalog.protocol import Progress
from catalog_sync.catalog.tables import read_tables
from catalog_sync.commands.lookup import catalogued
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.kinds import KINDS
from catalog_sync.model.problem import EXPECTED, ConfigError, Location, Problem, listing, problems_of
from catalog_sync.model.results.commands import Written
from catalog_sync.model.table import NO_NAME, TableName
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.project.config.file import Config
from catalog_sync.project.discovery import Model
from catalog_sync.project.files import is_within
from catalog_sync.project.inventory import ModelTable

_ELSEWHERE = "If it is there under another `env` or casing, `catalog-sync doctor` says so."


def import_catalog(
    graph: Graph,
    destinations: Destinations,
    progress: Progress,
    paths: tuple[Path, ...],
    external: tuple[str, ...],
    include_ingested: bool,
    dry_run: bool,
) -> Written:
    project = graph.inventory.project
    author = Author(graph.inventory, dry_run)
    by_template: dict[str, list[Model]] = {template: [] for template in project.templates}
    for model in author.select(paths):
        by_template[model.directory.template].append(model)
    homes = {dataset: _home_of(project.config, graph.inventory.models, dataset) for dataset in external}
    try:
        for template, models in by_template.items():
            importer = _Importer(graph, destinations[template], author, include_ingested)
            entries = [entry for model in models if (entry := importer.entry(model))]
            for dataset, home in homes.items():
                entries += importer.external(dataset, home, entries) if home.directory.template == template else ()
            importer.transcribe(entries, progress)
    except EXPECTED as error:  # the files written so far are still reported
        author.add(*problems_of(error))
    return author.finish()


def _home_of(config: Config, models: list[Model], dataset: str) -> Model:
    for directory in config.directories:
        if dataset == (directory.defaults.name.dataset or PurePosixPath(directory.path).name):
            return Model(None, None, directory)
    for model in (one for one in models if one.defaults.name.dataset == dataset):  # by `layout`
        folder = next((one for one in PurePosixPath(model.path).parents if one.name == dataset), None)
        if folder and is_within(str(folder), model.directory.path):
            return Model(None, None, replace(model.directory, path=str(folder)))
    fix = f"In datasets.yml, list one with `defaults: {{dataset_id: {dataset}}}`."
    raise ConfigError("usage", f"No listed directory is for the dataset `{dataset}`.", fix)


class _Importer:
    def __init__(self, graph: Graph, destination: Destination, author: Author, include_ingested: bool) -> None:
        self._graph, self._destination, self._project = graph, destination, destination.project
        self._author, self._include_ingested = author, include_ingested
        self._platform = destination.named_platform

    @cached_property
    def _catalogued(self) -> defaultdict[str, list[TableName]]:
        return catalogued(self._destination.catalog, self._platform)

    def entry(self, model: Model) -> ModelTable | None:
        entry = self._graph.entry(model)
        if entry and not (entry.is_guess and entry.name not in self._catalogued[entry.name.table.lower()]):
            return entry
        if model.yml_path:
            with self._author.attempt(model.path):  # says what is wrong with it
                self._platform.name(self._author.open(model, NO_NAME).table)
            return None
        # The catalog lacks the table that the file's place suggests, so fall back on its only table of that name.
        path = PurePosixPath(model.path)
        alike = self._catalogued[model.name.lower()]
        if len(names := [name for name in alike if name.dataset in path.parent.parts] or alike) == 1:
            return ModelTable(model, names[0], self._platform.urn(names[0]))
        fix = "Give its directory a default `dataset_id`." if names else _ELSEWHERE
        message = f"This could be {listing(map(str, names))}." if names else "The catalog has no table of this name."
        self._author.add(Problem("not-imported", message, fix, Location(model.path), "warning"))
        return None

    def external(self, dataset: str, home: Model, known: list[ModelTable]) -> Iterator[ModelTable]:
        urns = {entry.urn for entry in known}
        for name in sorted(name for names in self._catalogued.values() for name in names if name.dataset == dataset):
            urn, path = self._platform.urn(name), f"{home.directory.path}/{name.table}.yml".removeprefix("./")
            if urn in urns or self._graph.builder(urn, name):
                continue
            if any(self._project.root.glob(f"{path.removesuffix('.yml')}.*")):
                message = f"The sidecar of {name} would have the name of another table's file."
                self._author.add(Problem("not-imported", message, "Start it by hand.", Location(path), "warning"))
            else:
                yield ModelTable(replace(home, yml_path=path), name, urn)

    def transcribe(self, entries: list[ModelTable], progress: Progress) -> None:
        if not entries:
            return
        catalog = self._destination.catalog
        evidence = Evidence(self._destination)
        by_urn: defaultdict[str, list[ModelTable]] = defaultdict(list)
        for entry in entries:
            by_urn[entry.urn].append(entry)
        advance = progress("Importing", len(by_urn))
        for state, failure in read_tables(catalog, by_urn, KINDS.values()):
            rivals = by_urn[state.urn]
            for entry in [one for one in rivals if one.model.yml_path] or rivals:
                place = Location(entry.model.path)
                if failure:
                    self._author.add(replace(failure, location=place))
                elif rivals[1:] and not entry.model.yml_path:
                    message = f"{listing(one.model.path for one in rivals)} could each be {entry.name}."
                    self._author.add(Problem("not-imported", message, "Start its sidecar by hand.", place, "warning"))
                elif not state.is_live:
                    message = "The catalog does not have this table."
                    self._author.add(Problem("not-imported", message, _ELSEWHERE, place, "warning"))
                else:
                    with self._author.attempt(entry.model.path):
                        sidecar = self._author.open(entry.model, entry.name)
                        transcript = Transcript(
                            sidecar, state, catalog, evidence, self._platform, self._project.secrets
                        )
                        problems = transcript.write(self._include_ingested)
                        self._author.save(sidecar)
                        self._author.add(*problems)
            advance()
