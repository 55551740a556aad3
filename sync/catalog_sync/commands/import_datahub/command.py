"""`import datahub`: finds each model's table in the catalog, and writes down what people entered there."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from catalog_sync.catalog.converge import survey
from catalog_sync.commands.authoring import Author
from catalog_sync.commands.import_datahub.transcript import Transcript
from catalog_sync.datahub.fields import is_live
from catalog_sync.datahub.resolver import Resolver
from catalog_sync.model.findings import Written
from catalog_sync.model.problem import EXPECTED, ConfigError, Location, Problem, listing, problems_of
from catalog_sync.model.table import TableName
from catalog_sync.pipeline.publish.policies import Policies
from catalog_sync.pipeline.services import Context
from catalog_sync.plan.visible import ASPECTS
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.history import History
from catalog_sync.repo.inventory import Entry

_ELSEWHERE = "If it is there under another `env` or casing, `catalog-sync doctor` says so."


def import_datahub(
    context: Context, paths: tuple[Path, ...], external: tuple[str, ...], include_ingested: bool, dry_run: bool
) -> Written:
    author, history = Author(context, dry_run), context.history
    by_template: dict[str, list[Model]] = {directory.template: [] for directory in context.config.directories}
    for model in author.select(paths):
        by_template[model.directory.template].append(model)
    homes = {dataset: _home_of(context, dataset) for dataset in external}
    try:
        for template, models in by_template.items():
            importer = _Importer(context, author, template, history, include_ingested)
            entries = [entry for model in models if (entry := importer.entry(model))]
            for dataset, home in homes.items():
                entries += importer.external(dataset, home, entries) if home.directory.template == template else ()
            importer.transcribe(entries)
    except EXPECTED as error:  # the files written so far are still reported
        author.add(*problems_of(error))
    return author.finish()


def _home_of(context: Context, dataset: str) -> Model:
    for directory in context.config.directories:
        if dataset == (directory.defaults.name.dataset or PurePosixPath(directory.path).name):
            return Model(None, None, directory)
    fix = f"In datasets.yml, list one with `defaults: {{dataset_id: {dataset}}}`."
    raise ConfigError("usage", f"No listed directory is for the dataset `{dataset}`.", fix)


class _Importer:
    def __init__(self, context: Context, author: Author, template: str, history: History, ingested: bool) -> None:
        self._context, self._author, self._template = context, author, template
        self._history, self._include_ingested = history, ingested
        self._platform = context.named_platform(template)

    @cached_property
    def _catalogued(self) -> defaultdict[str, list[TableName]]:
        """The tables that this recipe could have ingested, by their own name in lower case."""
        platform, tables = self._platform, defaultdict(list)
        where = ("platform", [f"urn:li:dataPlatform:{platform.id}"])
        for urn in self._context.catalog(self._template)[1].search("dataset", where=where):
            if (name := platform.name_of(urn)) and (name.project in platform.projects or not platform.projects):
                tables[name.table.lower()].append(name)
        return tables

    def entry(self, model: Model) -> Entry | None:
        if entry := self._author.graph.entry(model):
            return entry
        if model.yml_path:
            with self._author.attempt(model.path):  # says what is wrong with it
                self._platform.name(self._author.open(model, TableName("", "", "")).table)
            return None
        path = PurePosixPath(model.path)
        alike = self._catalogued[path.stem.lower()]
        if len(names := [name for name in alike if name.dataset in path.parent.parts] or alike) == 1:
            return Entry(model, names[0], self._platform.urn(names[0]))
        fix = "Give its directory a default `dataset_id`." if names else _ELSEWHERE
        message = f"This could be {listing(map(str, names))}." if names else "The catalog has no table of this name."
        self._author.add(Problem("not-imported", message, fix, Location(model.path), "warning"))
        return None

    def external(self, dataset: str, home: Model, known: list[Entry]) -> Iterator[Entry]:
        urns = {entry.urn for entry in known}
        for name in sorted(name for names in self._catalogued.values() for name in names if name.dataset == dataset):
            urn, path = self._platform.urn(name), f"{home.directory.path}/{name.table}.yml".removeprefix("./")
            if urn in urns or self._author.graph.builder(urn, name):
                continue
            if any(self._context.root.glob(f"{path.removesuffix('.yml')}.*")):
                message = f"The sidecar of {name} would have the name of another table's file."
                self._author.add(Problem("not-imported", message, "Start it by hand.", Location(path), "warning"))
            else:
                yield Entry(replace(home, yml_path=path), name, urn)

    def transcribe(self, entries: list[Entry]) -> None:
        if not entries:
            return
        _, catalog = self._context.catalog(self._template)
        resolver = Resolver(catalog)
        policies = Policies(self._context, self._template, resolver, self._history)
        by_urn: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_urn[entry.urn].append(entry)
        advance = self._context.progress("Importing", len(by_urn))
        for result in survey(catalog, ASPECTS, list(by_urn)):
            rivals = by_urn[result.urn]
            for entry in [one for one in rivals if one.model.yml_path] or rivals:
                place = Location(entry.model.path)
                if result.failure:
                    self._author.add(replace(result.failure, location=place))
                elif rivals[1:] and not entry.model.yml_path:
                    message = f"{listing(one.model.path for one in rivals)} could each be {entry.name}."
                    self._author.add(Problem("not-imported", message, "Start its sidecar by hand.", place, "warning"))
                elif not is_live(result.stored):
                    fix = _ELSEWHERE
                    self._author.add(
                        Problem("not-imported", "The catalog does not have this table.", fix, place, "warning")
                    )
                else:
                    with self._author.attempt(entry.model.path):
                        sheet = self._author.open(entry.model, entry.name)
                        transcript = Transcript(sheet, result, resolver, policies, self._platform)
                        problems = transcript.write(self._include_ingested)
                        self._author.save(sheet)
                        self._author.add(*problems)
            advance()
