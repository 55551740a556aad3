"""Splits a run into batches: first the tables that were asked for, and then the catch-up."""

from collections.abc import Iterator

from catalog_sync.pipeline.log import Log
from catalog_sync.pipeline.task import Batch
from catalog_sync.pipeline.validate.stage import Checked, finish_validation
from catalog_sync.workspace.folder import Workspace

CATCH_UP_BATCH = 1000  # sidecars in memory at once


def batches(checked: Checked, log: Log, workspace: Workspace) -> Iterator[Batch]:
    """Yield at least one batch. A catch-up's sidecars are parsed only when their batch is due, and freed after it."""
    tasks, later = checked.tasks, checked.catch_up
    earlier_targets = []
    while later:
        if tasks:
            yield Batch(tasks, frozenset(pick.model.path for pick in later))
            earlier_targets += [task.target for task in tasks]
        picks, later = later[:CATCH_UP_BATCH], later[CATCH_UP_BATCH:]
        tasks = log.record("validate", checked.sidecars.check(picks), has_more=True) or []
    targets = [*earlier_targets, *(task.target for task in tasks)] if log.has_passed_validation else []
    removed = log.record("validate", finish_validation(checked, targets, workspace))
    yield Batch(tasks, frozenset(), earlier_targets, checked.models_without_sidecar, removed or (), checked.datasets)
