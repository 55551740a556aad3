"""`undo`: puts back the old values of a run's journal. It is a run itself, with a journal of its own."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from catalog_sync.catalog.converge import Result, converge
from catalog_sync.catalog.journal import read_journal
from catalog_sync.catalog.store import Versioned
from catalog_sync.datahub.resolver import Resolver
from catalog_sync.model.problem import ConfigError, Location, Problem, listing
from catalog_sync.model.report import Report, Scope, TableResult
from catalog_sync.model.table import dataset_parts
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.pipeline.publish.policies import Policies
from catalog_sync.pipeline.run import Run
from catalog_sync.plan.publishing import ASPECTS, GOVERNANCE_ASPECTS, plan_publication
from catalog_sync.plan.reversal import Step, is_creation, plan_reversal, published
from catalog_sync.repo.files import read_file


def undo(run: Run, journal: Path) -> Report:
    with run.stage("undo"):
        by_catalog: defaultdict[str, defaultdict[str, list[Step]]] = defaultdict(lambda: defaultdict(list))
        for attempt in read_journal(journal):
            by_catalog[attempt.catalog][attempt.urn].append((attempt.aspect, attempt.old, attempt.new))
        if not by_catalog:
            raise ConfigError("journal", f"{journal} is empty.", "That run wrote nothing.")
        stores = {address: _store_for(run, address, next(iter(steps))) for address, steps in by_catalog.items()}
        commented = {urn for steps in by_catalog.values() for urn in steps if steps[urn][0][0] == COMMENTS}
        for address, steps in by_catalog.items():
            _Undoing(run, stores[address]).execute(steps, commented)
    return run.report


def _store_for(run: Run, address: str, urn: str) -> Versioned:
    context = run.context
    templates = [directory.template for directory in context.config.directories]
    if address == "embedded" and not context.local:
        raise ConfigError("journal", "That run wrote to the embedded catalog.", "Add --local.")
    for template in templates:
        if address == (platform := context.named_platform(template)).id and platform.name_of(urn):
            return run.comments(template)
    reached = {context.catalog(template)[0]: template for template in templates}
    if address not in reached:
        message = f"That run wrote to {address}, and the recipe now leads to {listing(reached)}."
        raise ConfigError("journal", message, "Set DATAHUB_GMS_URL and the recipe as they were for that run.")
    return run.catalog(reached[address])


class _Undoing:
    def __init__(self, run: Run, store: Versioned) -> None:
        self._run, self._store = run, store
        self._entries = {entry.urn: entry for entry in run.inventory.described}
        self._tables = {table.urn: table for table in run.report.tables}
        self._resolver = cache(lambda template: Resolver(run.catalog(template)))
        self._history = run.context.history

    def execute(self, steps: dict[str, list[Step]], commented: set[str]) -> None:
        run = self._run
        by_kind: defaultdict[str, list[str]] = defaultdict(list)
        for urn in steps:
            by_kind[urn.split(":")[2]].append(urn)
        for kind, urns in by_kind.items():
            aspects = {aspect for urn in urns for aspect, _, _ in steps[urn]}
            aspects |= {*ASPECTS, *GOVERNANCE_ASPECTS} if kind == "dataset" else set()
            undone = {urn: published(steps[urn], urn in commented) if kind == "dataset" else steps[urn] for urn in urns}
            planners = {urn: partial(plan_reversal, urn, undone[urn]) for urn in urns}
            for result in converge(self._store, sorted(aspects), planners):
                if kind == "dataset":
                    self._record(result)
                else:
                    run.report.other_changes += run.stamped(result.changes)
                    run.add(*([result.failure] if result.failure else result.problems))
        if created := sum(map(is_creation, steps.values())):
            message = f"The tables, containers and vocabulary that the run created stay ({created:,})."
            run.add(Problem("not-undone", message, "This tool deletes nothing. Do that in DataHub.", level="notice"))

    def _record(self, result: Result) -> None:
        run, entry = self._run, self._entries.get(result.urn)
        _, name, env = dataset_parts(result.urn)
        place = Location(entry.model.path if entry else name)
        run.report.scopes = sorted({*run.report.scopes, Scope(name.rsplit(".", 2)[0], env)})
        if not (table := self._tables.get(result.urn)):
            table = self._tables[result.urn] = TableResult(place.path, "named", name, result.urn, published=True)
            run.report.tables.append(table)
        table.changes += run.stamped(result.changes)
        problems = [result.failure] if result.failure else list(result.problems)
        if entry and result.changes and self._would_republish(entry.template, place.path, result):
            message = "These sidecars would publish what was undone again."
            fix = "Revert the change to them before the next run. `import datahub` restores text, but removes nothing."
            problems.append(Problem("would-republish", message, fix, level="warning"))
        run.add(*(replace(problem, location=place, subject=name) for problem in problems))

    def _would_republish(self, template: str, path: str, result: Result) -> bool:
        context = self._run.context
        table, _ = context.sidecar(path, read_file(context.root, path))
        if table is None:
            return False
        policies = Policies(context, template, self._resolver(template), self._history)
        table = policies.with_urns(table)
        return bool(plan_publication(result.urn, table, policies.of(table, git_wins=True), result.stored).writes)
