"""`doctor`: tries each connection, and says what to change. It changes nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables, require_tables
from catalog_sync.commands.lookup import catalogued
from catalog_sync.datahub.ingestion.daily_recipe import bigquery_differences, hazards
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import ENVS, id_parts, in_env
from catalog_sync.model.problem import ConfigError, Exit, Problem, count, listing
from catalog_sync.model.results.commands import Finding, tried
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Found, Warehouse
from catalog_sync.pipeline.connections import Connections
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.project.discovery import missing_directories
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.recipe_template import expand, parse_template

if TYPE_CHECKING:
    from catalog_sync.datahub.ingestion.extraction import Extraction

_SAMPLE = 10


def doctor(graph: Graph, destinations: Destinations, daily_recipe: Path | None) -> list[Finding]:
    inventory, project = graph.inventory, graph.inventory.project
    config = project.config
    findings = [Finding.of("Files", problem) for problem in missing_directories(project.root, config)]
    sidecars = sum(bool(model.yml_path) for model in inventory.models)
    message = f"{config.path} lists {count(len(inventory.models), 'model')}, {sidecars:,} with a sidecar."
    findings.append(Finding("Files", "ok", message))
    if broken := sidecars - len(inventory.described):
        message = f"{count(broken, 'sidecar')} cannot be used."
        findings.append(Finding("Files", "warning", message, "`catalog-sync validate` says why."))
    for destination in destinations:
        findings += _Examination(graph, destination, destinations.connections).findings(daily_recipe)
    redact = project.secrets.redact
    return [replace(finding, message=redact(finding.message)) for finding in findings]


class _Examination:
    def __init__(self, graph: Graph, destination: Destination, connections: Connections) -> None:
        self._graph, self._inventory, self._project = graph, graph.inventory, destination.project
        self._destination, self._template = destination, destination.template
        self._uses_datahub, self._catalog_name = connections.uses_datahub, connections.catalog_name
        self._sample: list[ModelTable] = []

    def findings(self, daily_recipe: Path | None) -> list[Finding]:
        findings = list(tried("Recipe", self._recipe()))
        if not findings[-1].exit_code:
            findings += [*tried(self._catalog_name, self._catalog()), *tried("Warehouse", self._warehouse())]
            if self._uses_datahub:
                findings += tried("Daily recipe", self._daily(daily_recipe))
            elif daily_recipe:
                findings.append(Finding("Daily recipe", "skipped", "Only a DataHub recipe can be checked."))
        return findings

    def _recipe(self) -> Iterator[Finding]:
        platform, graph = self._project.named_platform(self._template), self._graph
        models = [model for model in self._inventory.models if model.directory.template == self._template]
        models = [model for model in models if model.yml_path] or models
        spread = models[:: max(len(models) // _SAMPLE, 1)][:_SAMPLE]
        self._sample = [entry for model in spread if (entry := graph.entry(model)) and not entry.is_guess]
        projects = ", ".join(platform.scope(one).project for one in platform.projects) or "any project"
        yield Finding("Recipe", "ok", f"{self._template} is for {projects}, in {platform.env}.")

    def _catalog(self) -> Iterator[Finding]:
        catalog = self._destination.catalog
        yield from catalog.examine()
        self._sample = self._sample or list(islice(self._namesakes(catalog), _SAMPLE))
        live = {one.urn: one for one in require_tables(catalog, (entry.urn for entry in self._sample)) if one.is_live}
        names = self._names(catalog, [entry for entry in self._sample if entry.urn not in live])
        yield names if self._uses_datahub else replace(names, subject="Tables")
        yield from catalog.examine_tables(list(live.values()))

    def _namesakes(self, catalog: Catalog) -> Iterator[ModelTable]:
        """Pair models with tables of the same name. Straight after `init`, nothing says which dataset they are in."""
        platform = self._project.platform(self._template)
        tables = catalogued(catalog, platform, any_env=True)
        for model in (one for one in self._inventory.models if one.directory.template == self._template):
            yield from (ModelTable(model, name, platform.urn(name)) for name in tables[model.name.lower()])

    def _names(self, catalog: Catalog, absent: list[ModelTable]) -> Finding:
        platform = self._project.platform(self._template)
        others = [in_env(urn, env) for entry in absent for urn in platform.spellings(entry.name) for env in ENVS]
        for other, _ in read_tables(catalog, others):
            if other.is_live:
                env = id_parts(other.urn)[2]
                casing = "Set `convert_urns_to_lowercase` as the daily run does"
                fix = f"Set `env: {env}`" if env != platform.env else casing
                message = f"A sample table exists only as {other.urn}. A run would add it again, under another URN."
                return Finding("URNs", "failed", message, f"{fix} in {self._template}.", Exit.USAGE)
        if not self._sample:
            return Finding("URNs", "skipped", "No model's table is known.", "Add a sidecar, or a default `dataset_id`.")
        message = f"The catalog has {len(self._sample) - len(absent)} of {count(len(self._sample), 'sample table')}."
        if len(absent) < len(self._sample):
            return Finding("URNs", "ok", message)
        fix = f"Unless they are new, check the project and dataset of {absent[0].name}."
        return Finding("URNs", "warning", message, fix)

    def _warehouse(self) -> Iterator[Finding]:
        warehouse = self._destination.warehouse()
        answers = list(warehouse.inspect([entry.name for entry in self._sample], lambda: None).values())
        problems = [answer for answer in answers if isinstance(answer, Problem)]
        found = [answer for answer in answers if isinstance(answer, Found)]
        # The source itself is the surest test of every permission that it needs.
        tables, extraction = {warehouse.platform.urn(table.name): table for table in found}, None
        if found and self._uses_datahub:
            from catalog_sync.datahub.ingestion.sources import extract

            extraction = extract(warehouse, tables, lambda: None)
            problems += [one for one in (*extraction.tables.values(), *extraction.warnings) if isinstance(one, Problem)]
        yield from (Finding.of("Warehouse", problem) for problem in list(dict.fromkeys(problems))[:3])
        if found and not problems:
            message = f"It has {len(found)} of {len(answers)} sample tables, and can read them."
            yield Finding("Warehouse", "ok", message)
        elif not problems:
            message = "It has none of the sample tables, so the source's permissions were not tried."
            yield Finding("Warehouse", "warning", message, "Add a sidecar for a table that exists.")
        if extraction and not warehouse.platform.reads_whole_datasets(self._project.config.schemas_from):
            yield from _compare_with_queries(warehouse, tables, extraction)
        if warehouse.platform.comment_limits and any(entry.model.directory.persist_docs for entry in self._sample):
            yield Finding("Warehouse", "skipped", "`persist_docs` needs bigquery.tables.update, which was not tried.")

    def _daily(self, file: Path | None) -> Iterator[Finding]:
        if file is None:
            message = "None was given. Unless it has `incremental_lineage: true`, it replaces published lineage."
            yield Finding("Daily recipe", "skipped", message, "Name it with --daily-recipe.")
            return
        daily, ours = parse_template(str(file), file.read_bytes()), self._project.platform(self._template)
        document = daily.document
        self._project.secrets.learn(expand(document.data))
        if daily.source_type != ours.id:
            yield Finding("Daily recipe", "skipped", f"It is for {daily.source_type}, not {ours.id}.")
            return
        theirs = self._project.platform_of(daily)
        publishes_lineage = any(directory.lineage for directory in self._project.config.directories)
        publishes_lineage |= any(entry.table and entry.table.upstream for entry in self._inventory.described)
        found = hazards(expand(document.data), publishes_lineage)
        problems = [Problem("daily-recipe", text, fix, document.locate(*steps, key=True)) for steps, text, fix in found]
        probe = TableName(next(iter(ours.projects), "project"), "Dataset", "Table")
        is_elsewhere = theirs.projects and ours.projects and not set(ours.projects) & set(theirs.projects)
        if "$" not in theirs.env + "".join(theirs.projects) and (is_elsewhere or theirs.urn(probe) != ours.urn(probe)):
            example = theirs.urn(replace(probe, project=theirs.projects[0]) if is_elsewhere else probe)
            message = f"Its URNs are like {example}, and those of {self._template} like {ours.urn(probe)}."
            fix = "Give both the same project, instance, `env` and casing."
            problems += ConfigError("daily-recipe", message, fix).problems
        if ours.id == "bigquery":
            template = expand(self._project.template(self._template).source_config)
            problems += bigquery_differences(expand(daily.source_config), document, template, self._template)
        yield from (Finding.of("Daily recipe", problem) for problem in problems)
        if not problems:
            yield Finding("Daily recipe", "ok", "It overwrites nothing that is published.")


def _compare_with_queries(warehouse: Warehouse, tables: dict[str, Found], from_api: "Extraction") -> Iterator[Finding]:
    """If the API gave other records than the daily ingestion's queries, each run would undo the other."""
    from catalog_sync.datahub.ingestion.extraction import differences
    from catalog_sync.datahub.ingestion.sources import extract

    ours = {urn: records for urn, records in from_api.tables.items() if not isinstance(records, Problem)}
    queried = extract(warehouse, {urn: replace(tables[urn], needs_queries=True) for urn in ours}, lambda: None)
    theirs = {urn: records for urn, records in queried.tables.items() if not isinstance(records, Problem)}
    differing = {urn: aspects for urn in theirs if (aspects := differences(ours[urn], theirs[urn]))}
    for urn, aspects in islice(differing.items(), 3):
        message = f"For {tables[urn].name}, the API and the daily ingestion's queries differ in {listing(aspects)}."
        yield Finding("Schemas", "warning", message, "Set `schemas_from: queries` in datasets.yml.")
    if theirs and not differing:
        message = f"The API and the daily ingestion's queries give the same records for {count(len(theirs), 'table')}."
        yield Finding("Schemas", "ok", message)
    if failure := next((one for one in queried.tables.values() if isinstance(one, Problem)), None):
        message = f"The API was not compared with the queries for {count(len(ours) - len(theirs), 'table')}. "
        yield Finding("Schemas", "skipped", message + failure.message, f"A sync does not need them. {failure.fix}")
