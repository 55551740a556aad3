"""`import catalog`: finds each model's table in the catalog, and writes down what people entered there."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath

from catalog_sync.authoring.import_catalog.table_import import TableImport
from catalog_sync.authoring.sidecar_edits import SidecarWriter
from catalog_sync.catalog.tables import read_tables
from catalog_sync.commands.lookup import tables_by_name
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.kinds import KINDS
from catalog_sync.model.problem import EXPECTED, ConfigError, Location, Problem, listing, problems_of
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Written
from catalog_sync.model.state import TableState
from catalog_sync.model.table import NO_NAME, TableName
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.project.config.file import Config, Directory
from catalog_sync.project.discovery import Model
from catalog_sync.project.files import is_within
from catalog_sync.project.inventory import ModelTable

_ASK_DOCTOR = "If it is there under another `env` or casing, `catalog-sync doctor` says so."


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
    author = SidecarWriter(graph.inventory, dry_run)
    models = destinations.group(author.select(paths))
    directories = {dataset: _directory_for(project.config, graph.inventory.models, dataset) for dataset in external}
    try:
        for destination in destinations:
            importer = _Importer(graph, destination, author, include_ingested)
            entries = [entry for entry in map(importer.find_table, models.get(destination, [])) if entry]
            for dataset, directory in directories.items():
                if directory.template == destination.template:
                    entries += importer.external_tables(dataset, directory, entries)
            importer.import_tables(entries, progress)
    except EXPECTED as error:  # the files written so far are still reported
        author.add(*problems_of(error))
    return author.finish()


def _directory_for(config: Config, models: list[Model], dataset: str) -> Directory:
    """Find where the sidecars of a dataset's external tables go."""
    for directory in config.directories:
        if dataset == (directory.defaults.name.dataset or PurePosixPath(directory.path).name):
            return directory
    for model in models:
        if model.defaults.name.dataset != dataset:
            continue
        # `layout` gave the model its dataset, so a folder above it has that name.
        folders = [str(folder) for folder in PurePosixPath(model.path).parents if folder.name == dataset]
        if folders and is_within(folders[0], model.directory.path):
            return replace(model.directory, path=folders[0])
    fix = f"In datasets.yml, list one with `defaults: {{dataset_id: {dataset}}}`."
    raise ConfigError("usage", f"No listed directory is for the dataset `{dataset}`.", fix)


class _Importer:
    def __init__(self, graph: Graph, destination: Destination, author: SidecarWriter, include_ingested: bool) -> None:
        self._graph = graph
        self._destination = destination
        self._project = destination.project
        self._author = author
        self._include_ingested = include_ingested
        self._platform = destination.named_platform

    @cached_property
    def _tables_by_name(self) -> defaultdict[str, list[TableName]]:
        return tables_by_name(self._destination.catalog, self._platform)

    def find_table(self, model: Model) -> ModelTable | None:
        """Find the table that a model builds, or report why it is not known."""
        entry = self._graph.entry(model)
        if entry and (not entry.is_guess or entry.name in self._tables_by_name[entry.name.table.lower()]):
            return entry
        if model.node and not model.yml_path:  # its table is skipped, or it has none
            return None
        if model.yml_path:
            with self._author.attempt(model.path):  # says what is wrong with it
                self._platform.name(self._author.open(model, NO_NAME).table)
            return None
        # The catalog lacks the table that the file's place suggests, so fall back on its only table of that name.
        folders = PurePosixPath(model.path).parent.parts
        same_name = self._tables_by_name[model.name.lower()]
        names = [name for name in same_name if name.dataset in folders] or same_name
        if len(names) == 1:
            return ModelTable(model, names[0], self._platform.urn(names[0]))
        if names:
            message = f"This could be {listing(map(str, names))}."
            fix = "Give its directory a default `dataset_id`."
        else:
            message = "The catalog has no table of this name."
            fix = _ASK_DOCTOR
        self._author.add(Problem("not-imported", message, fix, Location(model.path), "warning"))
        return None

    def external_tables(self, dataset: str, directory: Directory, known: list[ModelTable]) -> Iterator[ModelTable]:
        """Yield the dataset's tables that no model builds, each with the path of its new sidecar."""
        urns = {entry.urn for entry in known}
        names = chain.from_iterable(self._tables_by_name.values())
        for name in sorted(name for name in names if name.dataset == dataset):
            urn = self._platform.urn(name)
            path = f"{directory.path}/{name.table}.yml".removeprefix("./")
            if urn in urns or self._graph.builder(urn, name):
                continue
            if any(self._project.root.glob(f"{path.removesuffix('.yml')}.*")):
                message = f"The sidecar of {name} would have the name of another table's file."
                self._author.add(Problem("not-imported", message, "Start it by hand.", Location(path), "warning"))
            else:
                yield ModelTable(Model(sql_path=None, yml_path=path, directory=directory), name, urn)

    def import_tables(self, entries: list[ModelTable], progress: Progress) -> None:
        if not entries:
            return
        catalog = self._destination.catalog
        evidence = Evidence(self._destination)
        by_urn: defaultdict[str, list[ModelTable]] = defaultdict(list)
        for entry in entries:
            by_urn[entry.urn].append(entry)
        advance = progress("Importing", len(by_urn))
        for state, failure in read_tables(catalog, by_urn, KINDS.values()):
            candidates = by_urn[state.urn]
            described = [entry for entry in candidates if entry.model.is_described]
            for entry in described or candidates:
                place = Location(entry.model.path)
                if failure:
                    self._author.add(replace(failure, location=place))
                elif len(candidates) > 1 and not described:
                    paths = listing(candidate.model.path for candidate in candidates)
                    message = f"{paths} could each be {entry.name}."
                    self._author.add(Problem("not-imported", message, "Start its sidecar by hand.", place, "warning"))
                elif not state.is_live:
                    message = "The catalog does not have this table."
                    self._author.add(Problem("not-imported", message, _ASK_DOCTOR, place, "warning"))
                else:
                    self._import_table(entry, state, evidence)
            advance()

    def _import_table(self, entry: ModelTable, state: TableState, evidence: Evidence) -> None:
        catalog = self._destination.catalog
        with self._author.attempt(entry.model.path):
            sidecar = self._author.open(entry.model, entry.name)
            table_import = TableImport(self._author, sidecar, state, catalog, evidence, self._platform)
            problems = table_import.write(self._include_ingested)
            self._author.save(sidecar)
            self._author.add(*problems)
