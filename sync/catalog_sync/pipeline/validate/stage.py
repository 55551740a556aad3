"""Selects the models of a run, and checks all but the sidecars that only a catch-up selects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.doubts.change import Doubts
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.problem import ConfigError, Location, Problem, listing
from catalog_sync.model.results.report import DatasetTarget
from catalog_sync.model.table import TableName, Target
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.recipe import RECIPE_FILES
from catalog_sync.pipeline.task import ReportItem, Selected, Stage, Task
from catalog_sync.pipeline.validate.baseline import load_ratchet, vanished_entries
from catalog_sync.pipeline.validate.changes import SidecarChanges
from catalog_sync.pipeline.validate.datasets import DatasetCheck
from catalog_sync.pipeline.validate.remembered import Verdicts
from catalog_sync.pipeline.validate.removed import removal_notices, tables_to_withdraw
from catalog_sync.pipeline.validate.sidecars import SidecarCheck
from catalog_sync.project.digests import Digests
from catalog_sync.project.discovery import Model, missing_directories, unmatched_patterns
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.project import Project
from catalog_sync.project.selection.selector import Pick, Selection, Selector, looks_at_history, select
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.ratchet import Ratchet
from catalog_sync.workspace.folder import Workspace


@dataclass(frozen=True)
class Checked:
    """What `validate` hands to the rest of a run."""

    selector: Selector
    selection: Selection
    tasks: list[Task]  # of the valid sidecars that the change or the command line selected
    catch_up: list[Pick]  # the other sidecars, which have not been parsed yet
    datasets: list[DatasetTarget]
    models_without_sidecar: list[Model]  # apart from those of a catch-up
    ratchet: Ratchet
    comparison: Comparison
    sidecars: SidecarCheck
    doubts: Doubts
    digests: Digests

    @cached_property
    def removed_sidecars(self) -> list[Target]:
        """The tables whose sidecars are gone, and whose values this run withdraws."""
        inventory = self.comparison.now.inventory
        root, looks_back = inventory.project.root, looks_at_history(self.selector, self.selection)
        places = [path.resolve() for path in self.selector.paths] or [root]
        removed = []
        for target in tables_to_withdraw(inventory, self.sidecars.changes.gone, looks_back):
            if any((root / target.yml_path).is_relative_to(place) for place in places):
                removed.append(target)
        return removed


def validate(opened: OpenProject, selector: Selector, updates_baseline: bool, will_publish: bool) -> Stage[Checked]:
    graph, inventory, project, workspace = opened.graph, opened.inventory, opened.project, opened.workspace
    workspace.save_targets([])
    workspace.remove(RECIPE_FILES)
    ratchet = load_ratchet(project, updates_baseline)
    if updates_baseline and replace(selector, overwrite_edits=False) != Selector():
        raise ConfigError("usage", "--update-baseline lists every violation.", "Run it with no selector.")
    yield from _check_directories(project)
    selection = yield from _select(graph, selector)

    own = [pick for pick in selection.picks if pick.reason != "catch-up"]
    catch_up = [pick for pick in selection.picks if pick.reason == "catch-up" and pick.model.is_described]
    described = [pick for pick in own if pick.model.is_described]
    comparison, changes = Comparison(graph, selection, opened), SidecarChanges(inventory, selection, selector.catch_up)
    digests = Digests(inventory)
    uses_verdicts = project.cache.is_on and not (will_publish or updates_baseline or selection.base)
    verdicts = Verdicts(graph, digests) if uses_verdicts else None
    sidecars = SidecarCheck(comparison, ratchet, changes, opened.progress, verdicts)
    tasks = yield from sidecars.check(described)
    bare = yield from sidecars.check_models_without([pick for pick in own if not pick.model.is_described])
    doubts = Doubts(comparison)
    yield from doubts.in_sidecars()
    may_lose_tables = described or selection.earlier_sidecars or selection.loses_sql
    if (may_lose_tables or updates_baseline) and not selector.catch_up:
        yield from vanished_entries(inventory, ratchet)
    datasets = yield from DatasetCheck(inventory, ratchet, selector, selection, changes).check()
    return Checked(selector, selection, tasks, catch_up, datasets, bare, ratchet, comparison, sidecars, doubts, digests)


def finish_validation(checked: Checked, targets: list[Target], workspace: Workspace) -> Stage[list[Target]]:
    """Save the targets, and return the tables whose sidecars are gone."""
    removed = checked.removed_sidecars
    yield from removed
    yield from removal_notices(checked.comparison.now.inventory, checked.sidecars.changes.gone, removed)
    workspace.save_targets(sorted(targets, key=lambda target: target.yml_path))
    return removed


def _check_directories(project: Project) -> Iterator[ReportItem]:
    yield from missing_directories(project.root, project.config)
    in_defaults: list[Problem] = []
    for directory in project.config.directories:
        if directory.defaults.columns:
            defaults, problems = project.shared_text.expand(directory.defaults)
            facts = Facts(defaults, is_for_datahub=not project.config.openmetadata_service)
            in_defaults += [*problems, *Ratchet({}, "").check_dataset(facts, directory.rules)]
    yield from dict.fromkeys(in_defaults)
    platforms = [project.platform(directory.template) for directory in project.config.directories]
    for platform in platforms:
        yield from map(platform.scope, platform.projects)


def _select(graph: Graph, selector: Selector) -> Stage[Selection]:
    inventory, project = graph.inventory, graph.inventory.project
    selection = select(inventory, selector)
    yield from selection.problems
    if not selector.paths and (selector.base is None or any(pick.model.node for pick in selection.picks)):
        yield from project.frameworks.problems()
    bare = [pick.model.path for pick in selection.picks if not (pick.model.yml_path or pick.model.node)]
    yield Selected(selection.base, selector.overwrite_edits, bare)
    if selector.base is None or selection.changes_config:  # other changes are not told of it every time
        yield from unmatched_patterns(project.config, inventory.files)
    yield from _shared_tables(graph, {pick.model.path for pick in selection.picks if pick.reason != "catch-up"})
    return selection


def _shared_tables(graph: Graph, selected: set[str]) -> Iterator[Problem]:
    """Warn where `layout` gives one table to several models. Two sidecars for one table are an error of their own."""
    by_name: defaultdict[TableName, list[Model]] = defaultdict(list)
    for model in graph.inventory.models:
        if model.sql_path and model.directory.layout.patterns and not model.node:
            by_name[replace(model.defaults.name, table=model.name)].append(model)
    for namesakes in by_name.values():
        if len(namesakes) == 1 or not any(model.path in selected for model in namesakes):
            continue
        by_urn: defaultdict[str, list[ModelTable]] = defaultdict(list)
        for entry in filter(None, map(graph.entry, namesakes)):
            by_urn[entry.urn].append(entry)
        for rivals in by_urn.values():
            if len(rivals) > 1 and not all(entry.table for entry in rivals):
                paths = [entry.model.sql_path or "" for entry in rivals]
                message = f"`layout` gives the table {rivals[0].name} to several models: {listing(paths)}."
                fix = "Make the patterns tell them apart, or `exclude` all but one."
                yield Problem("duplicate-table", message, fix, Location(paths[0]), "warning")
