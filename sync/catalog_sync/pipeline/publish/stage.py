"""Publishes a run's batches. Tables that clear values, or that wait for another table, go with the last one."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

from catalog_sync.lineage import model_sql
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.change import Change
from catalog_sync.model.problem import Problem
from catalog_sync.model.progress import Progress
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.merge import Merged
from catalog_sync.pipeline.naming import name_tasks
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.inheriting import Heirs
from catalog_sync.pipeline.publish.publication import Publication
from catalog_sync.pipeline.publish.references import UnsupportedKeys
from catalog_sync.pipeline.publish.waiting import waiting_for_later
from catalog_sync.pipeline.saved_tasks import load_dataset_tasks, removed_sidecar_task
from catalog_sync.pipeline.sensitive import follow_tags
from catalog_sync.pipeline.task import Batch, Stage, TableOutcome, Task
from catalog_sync.project.project import Project
from catalog_sync.rules.ratchet import Ratchet


class Memory(Protocol):
    """Learns which tables have had all that they need."""

    def note(self, destination: Destination, merged: Merged) -> None: ...

    def give_up(self) -> None: ...


class Publisher:
    def __init__(
        self,
        graph: Graph,
        destinations: Destinations,
        ratchet: Ratchet,
        guards: Guards,
        progress: Progress,
        base: str | None,
        memory: Memory | None = None,
    ) -> None:
        self._memory = memory
        self._graph, self._project, self._destinations = graph, graph.inventory.project, destinations
        self._ratchet, self._guards, self._progress, self._base = ratchet, guards, progress, base
        self._waiting: list[Task] = []
        self._schema_changes: dict[str, Sequence[Change]] = {}  # what `ingest` did, by the table's id
        self._unsupported = UnsupportedKeys()
        self._heirs = Heirs(graph, destinations, guards)

    def publish(self, batch: Batch, ingested: Sequence[TableOutcome]) -> Stage[None]:
        """`ingested` has an outcome for each of the batch's tables that can be published."""
        for task in (yield from name_tasks(batch.settled, self._destinations)):
            yield TableOutcome(task, ingestion=None if self._guards.is_status else "skipped", is_published=True)
        self._heirs.note_selected(batch.tasks)
        tasks = [outcome.task for outcome in ingested]
        self._schema_changes |= {outcome.task.urn: outcome.changes for outcome in ingested if outcome.changes}
        if self._waiting and not batch.has_more:
            tasks = sorted([*self._waiting, *tasks], key=lambda task: task.target.yml_path)
        tasks = yield from follow_tags(
            self._graph, self._ratchet, self._destinations, tasks, batch.models_without_sidecar
        )
        groups = self._destinations.group(tasks)
        for destination in groups:  # what a wildcard matches must not depend on which tables are published together
            self._graph.use_catalog(destination.catalog)
        if batch.has_more:
            for destination, group in groups.items():
                for part in self._parts(group):
                    yield from self._publish_what_is_ready(destination, part, batch.later_sidecars)
            self._unsupported.note(self._destinations, batch.tasks)
        else:
            yield from self._publish_last(batch, groups)

    def _parts(self, tasks: list[Task]) -> list[list[Task]]:
        """Split tasks so that the SQL which tells whether they must wait is still parsed when they are published."""
        if self._guards.is_status or not any(task.model and task.model.directory.lineage for task in tasks):
            return [tasks]
        size = model_sql.KEPT_SCRIPTS
        return [tasks[start : start + size] for start in range(0, len(tasks), size)]

    def _publication(self, destination: Destination, tasks: list[Task]) -> Publication:
        return Publication(
            self._graph,
            destination,
            tasks,
            self._ratchet,
            self._guards,
            self._base,
            self._schema_changes,
            partial(self._note_published, destination),
        )

    def _note_published(self, destination: Destination, merged: Merged) -> Iterator[TableOutcome]:
        if self._memory:
            self._memory.note(destination, merged)
        return self._heirs.note_published(merged)

    def _publish_what_is_ready(self, destination: Destination, tasks: list[Task], later: frozenset[str]) -> Stage[None]:
        waiting = set() if self._guards.is_status else waiting_for_later(self._graph, destination, tasks, later)
        publication = self._publication(destination, [task for task in tasks if task.urn not in waiting])
        yield from publication.check_references()
        if not self._guards.force:  # `max_clears` counts the whole run
            clearing = {clear.urn for clear in publication.clears()}
            publication.leave_out(clearing)
            waiting |= clearing
        self._waiting += [task for task in tasks if task.urn in waiting]
        yield from publication.write(self._progress, holds_clears=False)

    def _publish_last(self, batch: Batch, groups: dict[Destination, list[Task]]) -> Stage[None]:
        project = self._project
        if project.config.vocabulary:  # a change may only declare a term
            has_tables = batch.tasks or batch.earlier_targets
            for destination in self._destinations.group(batch.earlier_targets) if has_tables else self._destinations:
                groups.setdefault(destination, [])
        yield from _warn_of_missing_history(project)
        others = [removed_sidecar_task(project, target) for target in batch.removed_sidecars]
        others += load_dataset_tasks(project, batch.datasets)
        others = yield from name_tasks(others, self._destinations)
        for task in others:
            groups.setdefault(self._destinations[task.template], []).append(task)

        publications = [self._publication(destination, tasks) for destination, tasks in groups.items()]
        for publication in publications:
            yield from publication.check_references()
        self._unsupported.note(self._destinations, [*batch.tasks, *(task for task in others if not task.is_gone)])
        yield from self._unsupported.problems()
        holds_clears = False
        if self._is_too_many(sum(publication.most_clears() for publication in publications)):
            holds_clears = yield from self._hold(sum(len(publication.clears()) for publication in publications))
        for publication in publications:
            yield from publication.write(self._progress, holds_clears)
        yield from self._heirs.prepare(batch.models_without_sidecar)
        holds_withdrawals = yield from self._hold(self._heirs.withdrawals)
        yield from self._heirs.write(holds_withdrawals)

    def _is_too_many(self, clears: float) -> bool:
        return not self._guards.force and clears > self._project.config.max_clears

    def _hold(self, clears: int) -> Stage[bool]:
        """Tell whether these clears are to be held back."""
        if not self._is_too_many(clears):
            return False
        if self._memory:  # a table whose clears are held back has not had all that it needs
            self._memory.give_up()
        yield self._guards.too_many_clears(clears, self._project.config.max_clears)
        return not self._guards.preview_clears


def _warn_of_missing_history(project: Project) -> Iterator[Problem]:
    withdraws = project.config.withdraws or any(directory.withdraws for directory in project.config.directories)
    if withdraws and not project.working_copy.has_whole_history:
        message = "Without Git's whole history, `on_removed: withdraw` misses the sidecars and `datasets` entries "
        message += "that were deleted before it begins."
        fix = "Run this in a full clone, as after `git fetch --unshallow`."
        yield Problem("not-withdrawn", message, fix, level="warning")
