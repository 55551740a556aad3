"""`doctor`: tries each connection, and says what to change. It changes nothing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_sync.catalog.privileges import warn_if_writable
from catalog_sync.catalog.protocol import Catalog
from catalog_sync.catalog.tables import read_tables, require_tables
from catalog_sync.commands.framework_checks import check_framework
from catalog_sync.commands.lookup import tables_by_name
from catalog_sync.datahub.ingestion.daily_recipe import bigquery_differences, hazards
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import ENVS, id_parts, in_env
from catalog_sync.model.problem import ConfigError, Exit, Problem, count, listing
from catalog_sync.model.results.commands import Finding, tried
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Found, Platform, Warehouse
from catalog_sync.pipeline.connections import Connections
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.project.discovery import Model, missing_directories
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.recipe_template import expand, parse_template

if TYPE_CHECKING:
    from catalog_sync.datahub.ingestion.extraction import Extraction

_SAMPLE_SIZE = 10  # how many tables are tried for each template


def doctor(graph: Graph, destinations: Destinations, daily_recipe: Path | None, only_reads: bool) -> list[Finding]:
    """`only_reads` is for a pull request's job, whose token should not be able to write."""
    redact = graph.inventory.project.secrets.redact
    findings = _findings(graph, destinations, daily_recipe, only_reads)
    return [replace(finding, message=redact(finding.message)) for finding in findings]


def _findings(graph: Graph, destinations: Destinations, daily_recipe: Path | None, only_reads: bool) -> list[Finding]:
    inventory = graph.inventory
    project = inventory.project
    config = project.config
    findings = [Finding.of("Files", problem) for problem in missing_directories(project.root, config)]
    for tool_project in project.frameworks.projects:
        findings += tried(tool_project.framework.name, check_framework(inventory, tool_project))
        if findings[-1].exit_code:
            return [*findings, Finding("Files", "skipped", "The other checks need the project's models.")]
    findings += [Finding.of("Models", problem) for problem in project.frameworks.problems()]
    sidecars = sum(bool(model.yml_path) for model in inventory.models)
    message = f"{config.path} lists {count(len(inventory.models), 'model')}, {sidecars:,} with a sidecar."
    findings.append(Finding("Files", "ok", message))
    if broken := sidecars - sum(bool(entry.model.yml_path) for entry in inventory.described):
        message = f"{count(broken, 'sidecar')} cannot be used."
        findings.append(Finding("Files", "warning", message, "`catalog-sync validate` says why."))
    models = destinations.group(inventory.models)
    for destination in destinations:
        checks = _DestinationChecks(graph, destination, models.get(destination, []), destinations.connections)
        findings += checks.run(daily_recipe, only_reads)
    return findings


class _DestinationChecks:
    """Tries one template's recipe, catalog and warehouse on a sample of its tables."""

    def __init__(self, graph: Graph, destination: Destination, models: list[Model], connections: Connections) -> None:
        self._graph = graph
        self._destination = destination
        self._project = destination.project
        self._template = destination.template
        self._models = models
        self._uses_datahub = connections.uses_datahub
        self._is_local = connections.local
        self._catalog_name = connections.catalog_name
        self._sample: list[ModelTable] = []  # chosen when the recipe is checked, or else when the catalog is

    def run(self, daily_recipe: Path | None, only_reads: bool) -> list[Finding]:
        findings = list(tried("Recipe", self._check_recipe()))
        if findings[-1].exit_code:
            return findings
        findings += tried(self._catalog_name, self._check_catalog(only_reads))
        findings += tried("Warehouse", self._check_warehouse())
        if self._uses_datahub:
            findings += tried("Daily recipe", self._check_daily_recipe(daily_recipe))
        elif daily_recipe:
            findings.append(Finding("Daily recipe", "skipped", "Only a DataHub recipe can be checked."))
        return findings

    def _check_recipe(self) -> Iterator[Finding]:
        platform = self._destination.named_platform
        self._sample = self._choose_sample()
        projects = ", ".join(platform.scope(project).project for project in platform.projects) or "any project"
        yield Finding("Recipe", "ok", f"{self._template} is for {projects}, in {platform.env}.")

    def _choose_sample(self) -> list[ModelTable]:
        """Pick evenly spaced models, the described ones if there are any, and return their known tables."""
        models = [model for model in self._models if model.is_described] or self._models
        step = max(len(models) // _SAMPLE_SIZE, 1)
        entries = [self._graph.entry(model) for model in models[::step][:_SAMPLE_SIZE]]
        return [entry for entry in entries if entry and not entry.is_guess]

    def _check_catalog(self, only_reads: bool) -> Iterator[Finding]:
        catalog = self._destination.catalog
        yield from catalog.examine()
        if not self._sample:  # straight after `init`, nothing says which dataset a model's table is in
            self._sample = list(islice(self._match_by_name(catalog), _SAMPLE_SIZE))
        states = require_tables(catalog, [entry.urn for entry in self._sample])
        live = {state.urn: state for state in states if state.is_live}
        absent = [entry for entry in self._sample if entry.urn not in live]
        finding = self._check_urns(catalog, absent)
        yield finding if self._uses_datahub else replace(finding, subject="Tables")
        yield from catalog.examine_tables(list(live.values()))
        if not only_reads:
            yield from catalog.examine_writes(list(live.values()))
        elif warning := warn_if_writable(catalog, [*live, *(entry.urn for entry in absent)]):
            yield Finding.of("Writes", warning)
        else:
            yield Finding("Writes", "skipped", "A pull request's job needs no writes, so none was tried.")

    def _match_by_name(self, catalog: Catalog) -> Iterator[ModelTable]:
        """Pair each model with the catalog's tables of the same name."""
        platform = self._destination.platform
        tables = tables_by_name(catalog, platform, any_env=True)
        for model in self._models:
            for name in tables[model.name.lower()]:
                yield ModelTable(model, name, platform.urn(name))

    def _check_urns(self, catalog: Catalog, absent: list[ModelTable]) -> Finding:
        """Look for the absent tables under another `env` or casing."""
        platform = self._destination.platform
        other_urns = []
        for entry in absent:
            for urn in platform.spellings(entry.name):
                other_urns += [in_env(urn, env) for env in ENVS]
        for other, _ in read_tables(catalog, other_urns):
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

    def _check_warehouse(self) -> Iterator[Finding]:
        warehouse = self._destination.warehouse()
        answers = list(warehouse.inspect([entry.name for entry in self._sample], lambda: None).values())
        problems = [answer for answer in answers if isinstance(answer, Problem)]
        existing = [answer for answer in answers if isinstance(answer, Found)]
        tables = {warehouse.platform.urn(table.name): table for table in existing}
        extraction = None
        if existing and self._uses_datahub:
            from catalog_sync.datahub.ingestion.sources import extract

            # The source itself is the surest test of every permission that it needs.
            extraction = extract(warehouse, tables, lambda: None)
            problems += [records for records in extraction.tables.values() if isinstance(records, Problem)]
            problems += extraction.warnings
        if problems:
            for problem in islice(dict.fromkeys(problems), 3):
                # The embedded warehouse needs seeds only for the models that somebody tries.
                yield Finding.of("Warehouse", replace(problem, level="warning") if self._is_local else problem)
        elif existing:
            message = f"It has {len(existing)} of {len(answers)} sample tables, and can read them."
            yield Finding("Warehouse", "ok", message)
        else:
            message = "It has none of the sample tables, so the source's permissions were not tried."
            yield Finding("Warehouse", "warning", message, "Add a sidecar for a table that exists.")
        if extraction and not warehouse.platform.reads_whole_datasets(self._project.config.schemas_from):
            yield from _compare_with_queries(warehouse, tables, extraction)
        if warehouse.platform.comment_limits and any(entry.model.directory.persist_docs for entry in self._sample):
            yield Finding("Warehouse", "skipped", "`persist_docs` needs bigquery.tables.update, which was not tried.")

    def _check_daily_recipe(self, file: Path | None) -> Iterator[Finding]:
        if file is None:
            message = "None was given. Unless it has `incremental_lineage: true`, it replaces published lineage."
            yield Finding("Daily recipe", "skipped", message, "Name it with --daily-recipe.")
            return
        daily = parse_template(str(file), file.read_bytes())
        ours = self._destination.platform
        document = daily.document
        self._project.secrets.learn(expand(document.data))
        if daily.source_type != ours.id:
            yield Finding("Daily recipe", "skipped", f"It is for {daily.source_type}, not {ours.id}.")
            return
        theirs = self._project.platform_of(daily)
        problems = []
        for steps, message, fix in hazards(expand(document.data), self._publishes_lineage()):
            problems.append(Problem("daily-recipe", message, fix, document.locate(*steps, key=True)))
        problems += self._compare_urns(ours, theirs)
        if ours.id == "bigquery":
            template = expand(self._project.template(self._template).source_config)
            problems += bigquery_differences(expand(daily.source_config), document, template, self._template)
        yield from (Finding.of("Daily recipe", problem) for problem in problems)
        if not problems:
            yield Finding("Daily recipe", "ok", "It overwrites nothing that is published.")

    def _publishes_lineage(self) -> bool:
        has_upstream = any(entry.table and entry.table.upstream for entry in self._graph.inventory.described)
        return has_upstream or any(directory.lineage for directory in self._project.config.directories)

    def _compare_urns(self, ours: Platform, theirs: Platform) -> list[Problem]:
        """Return a problem if the daily recipe's platform, `theirs`, gives a table another URN than ours does."""
        if "$" in theirs.env + "".join(theirs.projects):  # a variable that is not set here
            return []
        table = TableName(next(iter(ours.projects), "project"), "Dataset", "Table")
        if theirs.projects and ours.projects and set(ours.projects).isdisjoint(theirs.projects):
            their_urn = theirs.urn(replace(table, project=theirs.projects[0]))
        elif theirs.urn(table) != ours.urn(table):
            their_urn = theirs.urn(table)
        else:
            return []
        message = f"Its URNs are like {their_urn}, and those of {self._template} like {ours.urn(table)}."
        fix = "Give both the same project, instance, `env` and casing."
        return list(ConfigError("daily-recipe", message, fix).problems)


def _compare_with_queries(warehouse: Warehouse, tables: dict[str, Found], from_api: "Extraction") -> Iterator[Finding]:
    """Check that the API gives the same records as the daily ingestion's queries, or each would undo the other."""
    from catalog_sync.datahub.ingestion.extraction import differences
    from catalog_sync.datahub.ingestion.sources import extract

    ours = {urn: records for urn, records in from_api.tables.items() if not isinstance(records, Problem)}
    queried = extract(warehouse, {urn: replace(tables[urn], needs_queries=True) for urn in ours}, lambda: None)
    theirs = {urn: records for urn, records in queried.tables.items() if not isinstance(records, Problem)}
    differing = {}
    for urn in theirs:
        if aspects := differences(ours[urn], theirs[urn]):
            differing[urn] = aspects
    for urn, aspects in islice(differing.items(), 3):
        message = f"For {tables[urn].name}, the API and the daily ingestion's queries differ in {listing(aspects)}."
        yield Finding("Schemas", "warning", message, "Set `schemas_from: queries` in datasets.yml.")
    if theirs and not differing:
        message = f"The API and the daily ingestion's queries give the same records for {count(len(theirs), 'table')}."
        yield Finding("Schemas", "ok", message)
    failures = [records for records in queried.tables.values() if isinstance(records, Problem)]
    if failures:
        failure = failures[0]
        message = f"The API was not compared with the queries for {count(len(ours) - len(theirs), 'table')}. "
        yield Finding("Schemas", "skipped", message + failure.message, f"A sync does not need them. {failure.fix}")
