"""`doctor`: tries each connection, and says what to change. It changes nothing."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from catalog_sync.catalog.converge import survey
from catalog_sync.catalog.store import Conflict, Store
from catalog_sync.datahub.fields import is_live
from catalog_sync.datahub.gms import Gms
from catalog_sync.model.change import Stored, Write
from catalog_sync.model.findings import Finding
from catalog_sync.model.problem import ConfigError, Exit, Problem, ServiceError, SyncError, count
from catalog_sync.model.table import ENVS, TableName
from catalog_sync.model.warehouse import Found
from catalog_sync.pipeline.services import Context
from catalog_sync.repo.discovery import missing_directories
from catalog_sync.repo.graph import Graph
from catalog_sync.repo.inventory import Entry, Inventory
from catalog_sync.repo.template import expand, parse_template
from catalog_sync.rules.daily_recipe import hazards
from catalog_sync.warehouses import find_platform

_SAMPLE = 10
_PRESENCE = ("status", "schemaMetadata")
_IMPOSSIBLE_VERSION = "999999999"

Check = Callable[[], Iterator[Finding]]


def doctor(context: Context, daily_recipe: Path | None) -> list[Finding]:
    config, inventory = context.config, Inventory(context)
    findings = [Finding.of("Files", problem) for problem in missing_directories(context.root, config)]
    sidecars = sum(bool(model.yml_path) for model in inventory.models)
    message = f"{config.path} lists {count(len(inventory.models), 'model')}, {sidecars:,} with a sidecar."
    findings.append(Finding("Files", "ok", message))
    if broken := sidecars - len(inventory.described):
        message = f"{count(broken, 'sidecar')} cannot be used."
        findings.append(Finding("Files", "warning", message, "`catalog-sync validate` says why."))
    for template in dict.fromkeys(directory.template for directory in config.directories):
        findings += _Examination(context, inventory, template).findings(daily_recipe)
    redact = context.secrets.redact
    return [replace(finding, message=redact(finding.message)) for finding in findings]


def _tried(subject: str, check: Check) -> list[Finding]:
    findings: list[Finding] = []
    try:
        findings += check()
    except SyncError as error:
        findings += [Finding.of(subject, problem) for problem in error.problems]
    return findings


class _Examination:
    def __init__(self, context: Context, inventory: Inventory, template: str) -> None:
        self._context, self._inventory, self._template = context, inventory, template
        self._sample: list[Entry] = []

    def findings(self, daily_recipe: Path | None) -> list[Finding]:
        findings = _tried("Recipe", self._recipe)
        if not findings[-1].exit_code:
            findings += [*_tried("DataHub", self._catalog), *_tried("Warehouse", self._warehouse)]
            findings += _tried("Daily recipe", lambda: self._daily(daily_recipe))
        return findings

    def _recipe(self) -> Iterator[Finding]:
        platform, graph = self._context.named_platform(self._template), Graph(self._context, self._inventory)
        models = [model for model in self._inventory.models if model.directory.template == self._template]
        models = [model for model in models if model.yml_path] or models
        spread = models[:: max(len(models) // _SAMPLE, 1)][:_SAMPLE]
        self._sample = [entry for model in spread if (entry := graph.entry(model))]
        projects = ", ".join(platform.scope(one).project for one in platform.projects) or "any project"
        yield Finding("Recipe", "ok", f"{self._template} is for {projects}, in {platform.env}.")

    def _catalog(self) -> Iterator[Finding]:
        address, catalog = self._context.catalog(self._template)
        if isinstance(catalog, Gms):
            yield Finding("DataHub", "ok", f"{address} is DataHub {catalog.version()}.")
            if os.getenv("DATAHUB_CI_KEY", "").strip():
                yield Finding("Firewall", "ok", "Requests carry x-datahub-ci-key, and get through.")
            else:
                yield Finding(
                    "Firewall", "skipped", "DATAHUB_CI_KEY is not set. From here, requests get through without."
                )
            yield Finding("Token", "ok", f"DataHub knows us as {catalog.user()}.")
        else:
            yield Finding("DataHub", "ok", "The embedded catalog opens.")
        self._sample = self._sample or list(islice(self._named_like_models(catalog), _SAMPLE))
        results = list(survey(catalog, _PRESENCE, [entry.urn for entry in self._sample]))
        if failures := [result.failure for result in results if result.failure]:
            raise ServiceError.of(failures[:1])
        live = {result.urn: result.stored for result in results if is_live(result.stored)}
        yield self._names(catalog, [entry for entry in self._sample if entry.urn not in live])
        status = next(((urn, stored["status"]) for urn, stored in live.items() if "status" in stored), None)
        if live and isinstance(catalog, Gms):
            yield from _tried("GraphQL", lambda: _graph_queries(catalog, next(iter(live))))
        yield from _tried("Writes", lambda: _conditional_writes(catalog, status))

    def _named_like_models(self, catalog: Store) -> Iterator[Entry]:
        """Straight after `init`, a file's name is all that tells its table."""
        platform = self._context.platform(self._template)
        models = {
            Path(one.path).stem: one for one in self._inventory.models if one.directory.template == self._template
        }
        for urn in catalog.search("dataset", where=("platform", [f"urn:li:dataPlatform:{platform.id}"])):
            name = platform.name_of(f"{urn.rpartition(',')[0]},{platform.env})")
            if name and name.table in models and name.project in (platform.projects or [name.project]):
                yield Entry(models[name.table], name, platform.urn(name))

    def _names(self, catalog: Store, absent: list[Entry]) -> Finding:
        platform = self._context.platform(self._template)
        spellings = [urn.rpartition(",")[0] for entry in absent for urn in platform.spellings(entry.name)]
        for other in survey(catalog, _PRESENCE, [f"{start},{env})" for start in spellings for env in ENVS]):
            if is_live(other.stored):
                env = other.urn[:-1].rpartition(",")[2]
                fix = (
                    f"Set `env: {env}`"
                    if env != platform.env
                    else "Set `convert_urns_to_lowercase` as the daily run does"
                )
                message = f"A sample table exists only as {other.urn}. A run would add it again, under another URN."
                return Finding("URNs", "failed", message, f"{fix} in {self._template}.", Exit.USAGE)
        if not self._sample:
            return Finding("URNs", "skipped", "No model's table is known.", "Add a sidecar, or a default `dataset_id`.")
        message = f"The catalog has {len(self._sample) - len(absent)} of {count(len(self._sample), 'sample table')}."
        if len(absent) < len(self._sample):
            return Finding("URNs", "ok", message)
        return Finding(
            "URNs", "warning", message, f"Unless they are new, check the project and dataset of {absent[0].name}."
        )

    def _warehouse(self) -> Iterator[Finding]:
        warehouse = self._context.warehouse(self._template)
        answers = list(warehouse.inspect([entry.name for entry in self._sample], lambda: None).values())
        problems = [answer for answer in answers if isinstance(answer, Problem)]
        found = [answer for answer in answers if isinstance(answer, Found)]
        # The source itself is the surest test of every permission that it needs.
        if found:
            extraction = warehouse.extract(found[:1], lambda: None)
            problems += [one for one in (*extraction.tables.values(), *extraction.warnings) if isinstance(one, Problem)]
        yield from (Finding.of("Warehouse", problem) for problem in list(dict.fromkeys(problems))[:3])
        if found and not problems:
            message = f"It has {len(found)} of {len(answers)} sample tables, and the source reads {found[0].name}."
            yield Finding("Warehouse", "ok", message)
        elif not problems:
            message = "It has none of the sample tables, so the source's permissions were not tried."
            yield Finding("Warehouse", "warning", message, "Add a sidecar for a table that exists.")
        if self._context.platform(self._template).comment_limits and any(
            entry.model.directory.persist_docs for entry in self._sample
        ):
            yield Finding("Warehouse", "skipped", "`persist_docs` needs bigquery.tables.update, which was not tried.")

    def _daily(self, file: Path | None) -> Iterator[Finding]:
        if file is None:
            message = "None was given. Unless it has `incremental_lineage: true`, it replaces published lineage."
            yield Finding("Daily recipe", "skipped", message, "Name it with --daily-recipe.")
            return
        daily, ours = parse_template(str(file), file.read_bytes()), self._context.platform(self._template)
        document = daily.document
        self._context.secrets.learn(expand(document.data))
        if daily.source_type != ours.id:
            yield Finding("Daily recipe", "skipped", f"It is for {daily.source_type}, not {ours.id}.")
            return
        theirs = find_platform(daily.source_type, expand(daily.source_config), document.locate("source"))
        publishes_lineage = any(directory.lineage for directory in self._context.config.directories) or any(
            entry.table and entry.table.upstream for entry in self._inventory.described
        )
        problems = [
            Problem("daily-recipe", message, fix, document.locate(*steps, key=True))
            for steps, message, fix in hazards(expand(document.data), publishes_lineage)
        ]
        probe = TableName(next(iter(ours.projects), "project"), "Dataset", "Table")
        is_elsewhere = theirs.projects and ours.projects and not set(ours.projects) & set(theirs.projects)
        if "$" not in theirs.env + "".join(theirs.projects) and (is_elsewhere or theirs.urn(probe) != ours.urn(probe)):
            example = theirs.urn(replace(probe, project=theirs.projects[0]) if is_elsewhere else probe)
            message = f"Its URNs are like {example}, and those of {self._template} like {ours.urn(probe)}."
            problems += ConfigError(
                "daily-recipe", message, "Give both the same project, instance, `env` and casing."
            ).problems
        yield from (Finding.of("Daily recipe", problem) for problem in problems)
        if not problems:
            yield Finding("Daily recipe", "ok", "It overwrites nothing that is published.")


def _graph_queries(catalog: Store, urn: str) -> Iterator[Finding]:
    for query in (catalog.downstream, catalog.assertions, catalog.operations):
        query(urn)
    yield Finding("GraphQL", "ok", "The queries of `check` and `impact` are answered.")


def _conditional_writes(catalog: Store, status: tuple[str, Stored] | None) -> Iterator[Finding]:
    """Writes a value over itself, so a server that ignores the condition still changes nothing."""
    catalog.require_versions()
    if status is None:
        yield Finding("Writes", "skipped", "No sample table is in the catalog to try a conditional write on.")
        return
    urn, stored = status
    try:
        catalog.write([Write(urn, "status", replace(stored, version=_IMPOSSIBLE_VERSION), stored.value)])
    except Conflict:
        yield Finding("Writes", "ok", "The token may edit tables, and a write at a wrong version is refused.")
    else:
        message = "DataHub accepted a write at a wrong version, so a run could erase an edit made at the same moment."
        yield Finding("Writes", "failed", message, "Upgrade DataHub to 0.14 or later.", Exit.SERVICE)
