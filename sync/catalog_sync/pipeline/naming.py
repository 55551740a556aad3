"""Gives tasks their final ids. A workflow may set the project or `env` for later stages, and not for `validate`."""

from collections.abc import Iterable
from dataclasses import replace

from catalog_sync.model.problem import ConfigError, SyncError
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.task import Named, Stage, TableOutcome, Task


def name_tasks(tasks: Iterable[Task], destinations: Destinations) -> Stage[list[Task]]:
    """Return the tasks with the ids that this command's variables give, without those that have no id of their own."""
    named: dict[tuple[str, str], Task] = {}
    for destination, group in destinations.group(tasks).items():
        platform = destination.named_platform
        for task in group:
            try:
                renamed = _with_final_id(task, destination)
                if named.setdefault((task.template, renamed.urn), renamed) is not renamed:
                    raise _duplicate(renamed)
            except ConfigError:
                raise
            except SyncError as error:  # what `validate` could not see without the variables
                if not (task.is_gone and task.table.is_dataset):
                    yield TableOutcome(task, problems=[error.problem])
                continue
            scope = platform.scope(renamed.target.project_id)
            yield Named(renamed, task.urn, destination.page_of(renamed.urn), scope)
    return list(named.values())


def _with_final_id(task: Task, destination: Destination) -> Task:
    platform = destination.platform
    if task.table.is_dataset:
        name, urn = platform.dataset(task.table)
    else:
        name = platform.name(task.table)
        urn = platform.urn(name)
    if (name.project, urn) == (task.target.project_id, task.urn):
        return task
    return replace(task, target=replace(task.target, project_id=name.project, urn=urn))


def _duplicate(task: Task) -> SyncError:
    if task.table.is_dataset:
        return SyncError("duplicate-key", f"{task.target.name} is listed twice.", "Keep one of the two entries.")
    return SyncError("duplicate-table", f"Two sidecars describe {task.target.name}.", "Keep one.")
