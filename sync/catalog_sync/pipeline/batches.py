"""Splits a run into batches: first the tables that were asked for, and then the catch-up."""

from collections.abc import Iterator

from catalog_sync.model.table import Target
from catalog_sync.pipeline.log import Log
from catalog_sync.pipeline.settled.tables import Settled
from catalog_sync.pipeline.task import Batch, Stage, Task
from catalog_sync.pipeline.validate.stage import Checked, finish_validation
from catalog_sync.project.project import Project
from catalog_sync.project.selection.selector import Pick
from catalog_sync.workspace.folder import Workspace

CATCH_UP_BATCH = 1000  # sidecars in memory at once


def batches(checked: Checked, log: Log, workspace: Workspace, settled: Settled | None = None) -> Iterator[Batch]:
    """Yield at least one batch. A catch-up's sidecars are parsed only when their batch is due, and freed after it."""
    tasks, later = checked.tasks, checked.catch_up
    earlier_targets: list[Target] = []
    left_out: list[Task] = []
    while later:
        if tasks:
            yield Batch(tasks, frozenset(pick.model.path for pick in later))
            earlier_targets += [task.target for task in tasks]
        if settled and later is checked.catch_up and not log.has_stopped:
            left_out, later = log.record("validate", settled.leave_out(later), has_more=True) or ([], [])
            earlier_targets += [task.target for task in left_out]
        tasks, later = log.record("validate", _check_next(checked, later), has_more=True) or ([], [])
    targets = [*earlier_targets, *(task.target for task in tasks)] if log.has_passed_validation else []
    removed = log.record("validate", finish_validation(checked, targets, workspace))
    bare = checked.models_without_sidecar
    yield Batch(tasks, frozenset(), earlier_targets, bare, removed or (), checked.datasets, left_out)


def _check_next(checked: Checked, picks: list[Pick]) -> Stage[tuple[list[Task], list[Pick]]]:
    """Check a catch-up's next sidecars. Return their tasks, and the sidecars that are left."""
    inventory = checked.comparison.now.inventory
    size = len(picks) if _reads_whole_datasets(inventory.project) else CATCH_UP_BATCH
    tasks = yield from checked.sidecars.check(picks[:size])
    # Tables whose ids differ only in case are ingested together, so that neither is stored.
    paths = {entry.model.path for task in tasks for entry in inventory.describing_in_any_case(task.urn)}
    if twins := [pick for pick in picks[size:] if pick.model.path in paths]:
        tasks += yield from checked.sidecars.check(twins)
    return tasks, [pick for pick in picks[size:] if pick.model.path not in paths]


def _reads_whole_datasets(project: Project) -> bool:
    """Tell whether a warehouse is asked about a whole dataset at a time, which every batch would do again."""
    platforms = map(project.platform, project.templates)
    return any(platform.reads_whole_datasets(project.config.schemas_from) for platform in platforms)
