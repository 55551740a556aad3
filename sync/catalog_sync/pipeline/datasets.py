"""Selects and checks the `datasets` of datasets.yml, and hands each to `publish` as a table with no columns."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from catalog_sync.git.commands import Git
from catalog_sync.model.problem import Effect, Location, Problem, SyncError, has_errors, listing
from catalog_sync.model.results.report import DatasetTarget, TableResult
from catalog_sync.model.table import Reason, Table, TableName, Target
from catalog_sync.pipeline.log import Item
from catalog_sync.pipeline.past import Past
from catalog_sync.pipeline.run import Run, borrowed_digest, digest
from catalog_sync.project.config.datasets import Dataset
from catalog_sync.project.config.file import PLACES
from catalog_sync.project.files import read_file
from catalog_sync.project.project import Project
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.structure import downgraded_for_catch_up, duplicates
from catalog_sync.selection.selector import Selection, Selector
from catalog_sync.selection.shared_inputs import SharedInputs
from catalog_sync.workspace.folder import START_OVER


class DatasetCheck:
    """The part of `validate` that concerns datasets. It leaves those to publish in the report."""

    def __init__(self, run: Run, selector: Selector, selection: Selection, past: Past) -> None:
        self._run, self._project, self._config = run, run.project, run.project.config
        self._selector, self._selection, self._past = selector, selection, past
        self._shared = SharedInputs(self._project.root, Git(self._project.root), selection.changes)
        self._changed_paths = {change.new_path for change in selection.changes}
        base = selection.base
        old = self._project.history.config_at(base) if base and selection.changes_config else self._config
        self._before = datasets_by_urn(self._project, old.datasets if old else ())
        # An entry whose earlier template is gone has no earlier URN.
        self._before_by_name = {one.table.name: one for one in (old.datasets if old else ())}
        # What a change to a broken file altered is unknown, so it overwrites nobody's edit.
        self._was_broken = not old and any(change.old_path in PLACES for change in selection.changes)

    def check(self) -> None:
        now = datasets_by_urn(self._project, self._config.datasets)
        for index, dataset in enumerate(self._config.datasets):
            if self._is_selected(dataset):
                self._check(index, dataset, now)
        # A misspelt entry may mean any dataset that seems gone.
        if not all(_urn(self._project, one) for one in self._config.datasets):
            return
        looks_back = self._selector.base is None or self._selector.catch_up or self._selection.changes_config
        earlier = self._project.history.earlier_datasets() if self._config.withdraws and looks_back else ()
        for urn, dataset in (datasets_by_urn(self._project, earlier) | self._before).items():
            if urn not in now and self._is_selected(dataset):
                target = self._target(dataset, "changed" if urn in self._before else "catch-up")
                keys = tuple(dataset.table.content()) if urn in self._before else ()
                self._run.report.datasets.append(DatasetTarget(replace(target, removed_keys=keys, altered=()), None))

    def _is_selected(self, dataset: Dataset) -> bool:
        root, paths = self._project.root, self._selector.paths
        if share := self._selector.share:
            # Exactly one job of a matrix takes it: the one that has the first model with its template.
            places = [
                one.path for one in self._run.services.inventory.models if one.directory.template == dataset.template
            ]
            places = places or [one.path for one in self._config.directories]
            return (root / min(places, default=".")).is_relative_to(share.resolve())
        return not paths or any((root / self._config.path).resolve().is_relative_to(one.resolve()) for one in paths)

    def _reason(self, dataset: Dataset, urn: str, old: Dataset | None) -> Reason | None:
        selector = self._selector
        if selector.base is None:
            return "catch-up" if selector.catch_up else "named"
        is_same = old and urn and old.table.content() == dataset.table.content()
        if self._selection.changes_config and not is_same:
            return "touched" if self._selection.keeps_edits or self._was_broken else "changed"
        is_moved = old and old.template != dataset.template
        if is_moved or dataset.template in self._changed_paths or self._shared.alters_text(dataset.table):
            return "touched"
        return "catch-up" if selector.catch_up else None

    def _check(self, index: int, dataset: Dataset, first_entries: dict[str, Dataset]) -> None:
        urn = _urn(self._project, dataset)
        old = self._before.get(urn) or self._before_by_name.get(dataset.table.name)
        first = first_entries.get(urn, dataset)
        if not (reason := self._reason(dataset, urn, old if first is dataset else None)):
            return
        table, problems = self._project.shared_text.expand(dataset.table)
        problems += [*dataset.warnings, *duplicates(table)]
        result = TableResult(self._config.path, reason, str(table.name), urn, kind="dataset")
        try:
            target = replace(self._target(dataset, reason), borrowed_sha256=borrowed_digest(table))
            result.name = str(target.name)
            facts = Facts(table, instance=self._project.platform(dataset.template).instance)
            problems += self._run.ratchet.apply("hidden-markup", facts, self._config.rules)
        except SyncError as error:
            problems.append(error.problem)
        if first is not dataset:
            message = f"{result.name} is already listed on line {first.table.location.line}."
            problems.append(Problem("duplicate-key", message, "Keep one of the two entries.", table.location))
        if reason == "catch-up":
            problems = downgraded_for_catch_up(problems, self._config.path, "dataset")
        self._run.log.add(*(replace(problem, subject=result.name) for problem in problems))
        self._run.report.tables.append(result)
        if not (has_errors(problems) or any(problem.effect is Effect.SKIPPED for problem in problems)):
            if old and self._selection.base:
                target = self._past.compared(target, self._project.shared_text.expand(old.table)[0], table)
            self._run.report.datasets.append(DatasetTarget(replace(target, is_untested=True), index))

    def _target(self, dataset: Dataset, reason: Reason) -> Target:
        (name, urn), path = _identify(self._project, dataset), self._config.path
        parts = name.project, name.dataset, ""
        return Target(path, self._sha256, None, dataset.template, *parts, urn, reason, False, is_untested=True)

    @cached_property
    def _sha256(self) -> str:
        return digest(read_file(self._project.root, self._config.path))


def dataset_items(run: Run) -> list[Item]:
    """Make an item of each dataset that `validate` chose, named with this command's environment."""
    project, report, items = run.project, run.report, dict[str, Item]()
    sha256 = digest(read_file(project.root, project.config.path)) if report.datasets else ""
    results = {one.urn: one for one in reversed(report.tables) if one.kind == "dataset"}
    for chosen in report.datasets:
        target, table = chosen.target, _reload(project, chosen, sha256)
        if not (result := results.get(target.urn)):
            report.tables.append(
                result := TableResult(target.yml_path, target.reason, str(target.name), kind="dataset")
            )
        platform = project.named_platform(target.template)
        try:
            name, urn = platform.dataset(table)
            if urn in items:
                raise SyncError("duplicate-key", f"{name} is listed twice.", "Keep one of the two entries.")
        except SyncError as error:  # what `validate` could not see without the variables
            run.log.add(*[error.problem] * (chosen.entry is not None), item=Item(target, table, result))
            report.tables = [one for one in report.tables if one is not result or chosen.entry is not None]
            continue
        chosen.target = replace(target, project_id=name.project, urn=urn)
        result.name, result.urn, result.url = str(name), urn, run.services.page_of(target.template, urn)
        items[urn] = Item(chosen.target, table, result, is_gone=chosen.entry is None)
    if scopes := {project.platform(one.target.template).scope(one.target.project_id) for one in items.values()}:
        report.scopes = sorted(scopes.union(report.scopes if run.items else ()))
    return list(items.values())


def _reload(project: Project, chosen: DatasetTarget, sha256: str) -> Table:
    target, place = chosen.target, Location(project.config.path)
    if sha256 != target.yml_sha256:
        raise SyncError("stage-order", "This file changed after it was validated.", START_OVER, place)
    if chosen.entry is None:
        return Table(target.portable_name, place, is_dataset=True)
    table, _ = project.shared_text.expand(project.config.datasets[chosen.entry].table)
    if borrowed_digest(table) != target.borrowed_sha256:
        message = "This dataset's shared text changed after it was validated."
        raise SyncError("stage-order", message, START_OVER, table.location)
    return table


def datasets_by_urn(project: Project, datasets: Iterable[Dataset]) -> dict[str, Dataset]:
    """Keep the first entry for each dataset, and leave out those that cannot be named."""
    return {urn: one for one in reversed(list(datasets)) if (urn := _urn(project, one))}


def _urn(project: Project, dataset: Dataset) -> str:
    with suppress(SyncError):
        return _identify(project, dataset)[1]
    return ""


def _identify(project: Project, dataset: Dataset) -> tuple[TableName, str]:
    if dataset.template not in project.templates:
        message = f"No listed directory uses {dataset.template}, so this dataset's warehouse is unclear."
        fix = f"Give the entry a `recipe`: {listing(project.templates) or 'that of a listed directory'}."
        raise SyncError("config", message, fix, dataset.table.location)
    return project.platform(dataset.template).dataset(dataset.table)
