"""Publishes inherited and default texts. That comes last, since it depends on what readers then see upstream."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from catalog_sync.catalog.tables import change_tables
from catalog_sync.deciding.descriptions import filling_note
from catalog_sync.deciding.policy import Policy
from catalog_sync.lineage.copies import Copies
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.inheritance import Inheritance
from catalog_sync.lineage.stored_texts import StoredTexts
from catalog_sync.model.change import Change
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import Problem, SyncError, has_errors
from catalog_sync.model.record import Source
from catalog_sync.model.table import Column, Table, Target, Text
from catalog_sync.pipeline.destination import Destination, Destinations
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.merging.lineage import Lineages
from catalog_sync.pipeline.merging.merge import Merge, Merged
from catalog_sync.pipeline.merging.renames import Renames
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.policy import policy_of
from catalog_sync.pipeline.publish.warehouse import copy_to_warehouse
from catalog_sync.pipeline.task import Stage, TableOutcome, Task
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable


class Heirs:
    """The tables of a run that may take text from elsewhere, with those downstream that follow them."""

    def __init__(self, graph: Graph, destinations: Destinations, guards: Guards) -> None:
        self._graph, self._destinations, self._guards = graph, destinations, guards
        self._tasks: dict[str, Task] = {}  # by their sidecars' paths, and without their columns
        self._texts: dict[str, dict[str, str]] = {}
        self._unbuilt: dict[str, list[str]] = {}
        self._selected: list[ModelTable] = []
        self._attempted: set[str] = set()
        self._with_work: dict[Destination, list[Task]] = {}
        self.withdrawals = 0

    def note_selected(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._attempted.add(task.target.yml_path)
            if task.target.reason != "catch-up" and (entry := task.model_table):
                self._selected.append(entry)

    def note_published(self, merged: Merged) -> Iterator[TableOutcome]:
        """Note a table whose own values are published. If it may take other texts, it is not finished yet."""
        task, state = merged.task, merged.state
        if task.is_gone or not task.model or task.table.is_source:
            return
        if task.model.directory.fills or (state.record and state.record.has_filled_texts):
            self._add(task)
            self._unbuilt[task.target.yml_path] = [column.name for column in state.unknown_columns(task.table)]
            yield TableOutcome(task, has_more=True)

    def _add(self, task: Task) -> None:
        self._texts[task.target.yml_path] = {key: text.value for key, text in task.table.descriptions().items()}
        self._tasks[task.target.yml_path] = replace(task, table=Table(task.table.name, task.table.location))

    def prepare(self, bare: Iterable[Model]) -> Iterator[Problem | TableOutcome]:
        """Work out each table's texts. `bare` are the selected models that have no sidecar."""
        self._add_followers(bare)
        for destination, tasks in self._destinations.group(self._tasks.values()).items():
            entries = filter(None, (task.model_table for task in tasks))
            inheritance = Inheritance(self._graph, destination.catalog, entries, self._texts, self._unbuilt)
            for urn, stored in inheritance.stored.items():
                if stored.failure:
                    message = f"No text was inherited from or by {urn}. {stored.failure.message}"
                    yield replace(stored.failure, message=message)
            for task in tasks:
                stored = inheritance.stored[task.urn]
                if task.target.reason != "catch-up":
                    yield TableOutcome(task, upcoming=list(_upcoming(task.urn, inheritance)))
                if columns := self._columns_to_write(task, destination, inheritance):
                    table = replace(task.table, columns=columns)
                    self._with_work.setdefault(destination, []).append(replace(task, table=table))
                elif stored.is_live and task.target.yml_path in self._attempted:
                    yield TableOutcome(task, is_published=True)

    def _columns_to_write(self, task: Task, destination: Destination, inheritance: Inheritance) -> list[Column]:
        stored, place = inheritance.stored[task.urn], task.table.location
        persists = self._policy(task, destination, holds_clears=False).persists
        columns = []
        for key, text in inheritance.of(task.urn).items():
            if stored.is_live and key in stored.names and _needs_work(stored, key, text, persists):
                columns.append(Column(stored.names[key], place, replace(text, location=place)))
                if key in stored.filled and not text.value:
                    self.withdrawals += 1
        return columns

    def _add_followers(self, bare: Iterable[Model]) -> None:
        graph = self._graph
        selected = [*self._selected, *filter(None, map(graph.entry, bare))]
        paths = {entry.model.path for entry in selected}
        heirs = (model for model in graph.inventory.models if model.is_described and model.directory.inherits)
        if not selected or all(model.path in paths for model in heirs):
            return
        for entry in Copies(graph).downstream(selected).values():
            path = entry.model.path
            if task := self._tasks.get(path):  # the catch-up has it, but its texts follow this change
                self._tasks[path] = replace(task, target=replace(task.target, reason="touched"))
            elif entry.model.is_described and entry.model.directory.inherits and path not in self._attempted:
                with suppress(SyncError):  # it is reported when it is selected
                    self._add(Task(_target(entry), graph.inventory.project.valid_sidecar(path), entry.model))

    def _policy(self, task: Task, destination: Destination, holds_clears: bool) -> Policy:
        policy = policy_of(task, destination, self._guards, holds_clears)
        return replace(policy, overwrites=False, is_named=False, typed=frozenset(), withdraws=False, only_fills=True)

    def write(self, holds_clears: bool) -> Stage[None]:
        for destination, tasks in self._with_work.items():
            size = destination.catalog.store.group
            for start in range(0, len(tasks), size):
                yield from self._write(destination, tasks[start : start + size], holds_clears)

    def _write(self, destination: Destination, tasks: list[Task], holds_clears: bool) -> Stage[None]:
        evidence = Evidence(destination)
        lineages, renames = Lineages(self._graph, destination, [], None), Renames(destination, evidence)
        by_urn = {task.urn: task for task in tasks}
        merges = {}
        for task in tasks:
            merges[task.urn] = Merge(
                task.table, self._policy(task, destination, holds_clears), evidence, lineages, renames
            )
        deciders = {urn: merge.next_write for urn, merge in merges.items()}
        written = []
        for state, result in change_tables(destination.catalog, deciders, [DESCRIPTION], evidence.stamp):
            task = by_urn[state.urn]
            yield TableOutcome.of(task, result)
            if state.is_live and not (result.failure or has_errors(result.problems)):
                written.append(Merged(task, merges[state.urn], state, result.problems))
        yield from copy_to_warehouse(destination, written, evidence.stamp)
        for merged in written:
            yield TableOutcome(merged.task, is_published=True)


def _upcoming(urn: str, inheritance: Inheritance) -> Iterator[Change]:
    """Yield the texts of the columns that are not built yet."""
    stored = inheritance.stored[urn]
    for key, text in inheritance.of(urn).items():
        is_built = stored.is_live and (key in stored.names or key in stored.unshown)
        if text.value and not is_built:
            name, note = inheritance.name_of(urn, key), filling_note(text.inherited_from)
            yield Change(urn, DESCRIPTION.key, "add", name, None, text.value, note=note)


def _needs_work(stored: StoredTexts, key: str, text: Text, persists: bool) -> bool:
    """Rule out the columns that are as they should be, which most are, so that their tables are not read again."""
    if not text.value:
        return key in stored.filled or (persists and key in stored.filled_in_warehouse)
    if key in stored.edited:  # it may be ours, from a key that has since been deleted
        return persists or stored.edited[key] in ("", text.value)
    source = Source.INHERITED if text.inherited_from else Source.DEFAULT
    return persists or stored.filled.get(key) != (text.value, source)


def _target(entry: ModelTable) -> Target:
    model, name = entry.model, entry.name
    parts = name.project, name.dataset, name.table
    return Target(model.path, "", model.sql_path, entry.template, *parts, entry.urn, "touched", False, altered=())
