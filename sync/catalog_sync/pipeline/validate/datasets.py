"""Selects and checks the `datasets` of datasets.yml."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from catalog_sync.git.commands import Git
from catalog_sync.model.problem import Problem, SyncError, has_errors, listing
from catalog_sync.model.results.report import DatasetTarget, TableResult
from catalog_sync.model.table import Reason, TableName, Target
from catalog_sync.pipeline.saved_tasks import borrowed_digest, file_digest
from catalog_sync.pipeline.task import Stage
from catalog_sync.pipeline.validate.changes import SidecarChanges
from catalog_sync.project.config.datasets import Dataset
from catalog_sync.project.config.file import PLACES
from catalog_sync.project.files import read_file
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.project import Project
from catalog_sync.project.selection.selector import Selection, Selector, looks_at_history
from catalog_sync.project.selection.shared_inputs import SharedInputs
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.ratchet import Ratchet
from catalog_sync.rules.structure import downgraded_for_catch_up, structure_problems


class DatasetCheck:
    def __init__(
        self, inventory: Inventory, ratchet: Ratchet, selector: Selector, selection: Selection, changes: SidecarChanges
    ) -> None:
        self._inventory, self._project, self._config = inventory, inventory.project, inventory.project.config
        self._ratchet, self._selector, self._selection, self._changes = ratchet, selector, selection, changes
        self._shared = SharedInputs(self._project.root, Git(self._project.root), selection.changes)
        self._changed_paths = {change.new_path for change in selection.changes}
        base = selection.base
        old_config = self._project.history.config_at(base) if base and selection.changes_config else self._config
        old_datasets = old_config.datasets if old_config else ()
        self._before = datasets_by_urn(self._project, old_datasets)
        # An entry whose earlier template is gone has no earlier URN.
        self._before_by_name = {dataset.table.name: dataset for dataset in old_datasets}
        # What a change to a broken file altered is unknown, so it overwrites nobody's edit.
        self._was_broken = not old_config and any(change.old_path in PLACES for change in selection.changes)

    def check(self) -> Stage[list[DatasetTarget]]:
        """Return the datasets to publish."""
        now, chosen = datasets_by_urn(self._project, self._config.datasets), []
        for index, dataset in enumerate(self._config.datasets):
            if self._is_selected(dataset) and (target := (yield from self._check(dataset, now))):
                chosen.append(DatasetTarget(target, index))
        chosen += [DatasetTarget(target, None) for target in self._removed(now)]
        yield from chosen
        return chosen

    def _removed(self, now: dict[str, Dataset]) -> Iterator[Target]:
        # A misspelt entry may mean any dataset that seems gone.
        if not all(_urn(self._project, dataset) for dataset in self._config.datasets):
            return
        looks_back = looks_at_history(self._selector, self._selection)
        earlier = self._project.history.earlier_datasets() if self._config.withdraws and looks_back else ()
        for urn, dataset in (datasets_by_urn(self._project, earlier) | self._before).items():
            if urn not in now and self._is_selected(dataset):
                target = self._target(dataset, "changed" if urn in self._before else "catch-up")
                keys = tuple(dataset.table.content()) if urn in self._before else ()
                yield replace(target, removed_keys=keys, altered=())

    def _is_selected(self, dataset: Dataset) -> bool:
        root, paths = self._project.root, self._selector.paths
        if share := self._selector.share:
            # Exactly one job of a matrix takes it: the one that has the first model with its template.
            places = [model.path for model in self._inventory.models if model.directory.template == dataset.template]
            places = places or [directory.path for directory in self._config.directories]
            return (root / min(places, default=".")).is_relative_to(share.resolve())
        return not paths or any((root / self._config.path).resolve().is_relative_to(path.resolve()) for path in paths)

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

    def _check(self, dataset: Dataset, first_entries: dict[str, Dataset]) -> Stage[Target | None]:
        urn = _urn(self._project, dataset)
        old = self._before.get(urn) or self._before_by_name.get(dataset.table.name)
        first = first_entries.get(urn, dataset)
        if not (reason := self._reason(dataset, urn, old if first is dataset else None)):
            return None
        table, problems = self._project.shared_text.expand(dataset.table)
        problems += [*dataset.warnings, *structure_problems(table)]
        target, name = None, str(table.name)
        try:
            target = replace(self._target(dataset, reason), borrowed_sha256=borrowed_digest(table))
            name = str(target.name)
            instance = self._project.platform(dataset.template).instance
            facts = Facts(table, instance=instance, is_for_datahub=not self._config.openmetadata_service)
            problems += self._ratchet.check_dataset(facts, self._config.rules)
        except SyncError as error:
            problems.append(error.problem)
        if first is not dataset:
            message = f"{name} is already listed on line {first.table.location.line}."
            problems.append(Problem("duplicate-key", message, "Keep one of the two entries.", table.location))
        if reason == "catch-up":
            problems = downgraded_for_catch_up(problems, self._config.path, "dataset")
        yield from (replace(problem, subject=name) for problem in problems)
        yield TableResult(self._config.path, reason, name, urn, kind="dataset")
        if not target or has_errors(problems):
            return None
        if old and self._selection.base:
            target = self._changes.compared(target, self._project.shared_text.expand(old.table)[0], table)
        return replace(target, is_untested=True)

    def _target(self, dataset: Dataset, reason: Reason) -> Target:
        name, urn = _identify(self._project, dataset)
        parts = name.project, name.dataset, ""
        return Target(
            self._config.path, self._sha256, None, dataset.template, *parts, urn, reason, False, is_untested=True
        )

    @cached_property
    def _sha256(self) -> str:
        return file_digest(read_file(self._project.root, self._config.path))


def datasets_by_urn(project: Project, datasets: Iterable[Dataset]) -> dict[str, Dataset]:
    """Keep the first entry for each dataset, and leave out those that cannot be named."""
    by_urn = {}
    for dataset in reversed(list(datasets)):
        if urn := _urn(project, dataset):
            by_urn[urn] = dataset
    return by_urn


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
