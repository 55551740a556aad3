"""Publishes one batch's tables to one destination. The steps are in the order in which they run."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from catalog_sync.catalog.converge import EntityResult, read_in_batches
from catalog_sync.catalog.protocol import HasCostlyVersions
from catalog_sync.catalog.tables import Decider, change_tables, existing_entities, read_tables
from catalog_sync.deciding import pending
from catalog_sync.deciding.decision import Decision
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.inheritance import Inheritance
from catalog_sync.model.change import Change
from catalog_sync.model.kinds import DESCRIPTION, KINDS, REPLACEMENT, UPSTREAM, Kind, references_of
from catalog_sync.model.problem import Problem, SyncError, has_errors
from catalog_sync.model.progress import Progress
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.merging.lineage import Lineages
from catalog_sync.pipeline.merging.merge import Merge, Merged
from catalog_sync.pipeline.merging.renames import Renames
from catalog_sync.pipeline.publish.data_tests import DataTests
from catalog_sync.pipeline.publish.explaining import Explainer
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.policy import policy_of
from catalog_sync.pipeline.publish.references import check_references, create_vocabulary
from catalog_sync.pipeline.publish.warehouse import copy_to_warehouse
from catalog_sync.pipeline.task import Stage, TableOutcome, Task
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.ratchet import Ratchet
from catalog_sync.rules.structure import downgraded_for_catch_up

_Done = tuple[Merge, TableState, EntityResult]  # a table that needs no more writes, as it then is


class Clear(NamedTuple):
    """A value that is cleared or withdrawn. One that is in the catalog and in the warehouse counts once."""

    urn: str
    kind: str
    column: str
    name: str
    entry: str | None  # if it is of a list


class Publication:
    def __init__(
        self,
        graph: Graph,
        destination: Destination,
        tasks: Sequence[Task],
        ratchet: Ratchet,
        guards: Guards,
        base: str | None,
        schema_changes: Mapping[str, Sequence[Change]],
        note_published: Callable[[Merged], Iterator[TableOutcome]],
    ) -> None:
        self._graph, self._note_published = graph, note_published
        self._destination, self._catalog, self._inventory = destination, destination.catalog, graph.inventory
        self._ratchet, self._guards = ratchet, guards
        self._tasks: dict[str, Task] = {}
        for task in tasks:
            self._tasks.setdefault(task.urn, task)  # a sidecar comes before a removed one with the same table
        self._evidence = Evidence(destination)
        self._lineages = Lineages(graph, destination, tasks, base)
        self._renames = Renames(destination, self._evidence)
        self._data_tests = DataTests(self._catalog, self._evidence.stamp)
        self._explainer = Explainer(graph, destination, self._evidence, self._renames, guards, schema_changes)
        self._kinds = self._kinds_to_read()
        self._tables: dict[str, Table] = {}  # those whose references are all in the catalog

    def _kinds_to_read(self) -> list[Kind]:
        """A team that publishes only descriptions reads nothing else."""
        tasks = self._tasks.values()
        has_more = any(
            task.table.lists or task.table.values or task.table.renamed_from or task.target.removed_keys
            for task in tasks
        )
        kinds = list(KINDS.values()) if has_more or any(map(self._withdraws, tasks)) else [DESCRIPTION]
        if self._lineages.tasks or any(
            task.table.renamed_from or "/upstream" in task.target.removed_keys for task in tasks
        ):
            kinds.append(UPSTREAM)
        return kinds

    def _withdraws(self, task: Task) -> bool:
        return self._destination.project.config.withdraws_from(task.table)

    def check_references(self) -> Stage[None]:
        """Create the vocabulary, and go on with only the tables whose references are all in the catalog."""
        tables = {urn: self._evidence.wishes.with_ids(task.table) for urn, task in self._tasks.items()}
        yield from create_vocabulary(self._catalog, self._destination.project.config.vocabulary, tables.values())
        self._catalog.look_up(reference for table in tables.values() for reference, _ in references_of(table))
        for urn, table in tables.items():
            task = self._tasks[urn]
            if problem := self._unbuilt_replacement(table):
                yield self._explainer.pending(task, [problem])
                values = {key: text for key, text in table.values.items() if key != REPLACEMENT.key}
                table = replace(table, values=values)
            if problems := list(check_references(table, self._catalog)):
                yield TableOutcome(task, problems=_for_reason(task, problems))
            else:
                self._tables[urn] = table

    def _unbuilt_replacement(self, table: Table) -> Problem | None:
        """Notice a replacement that has a sidecar and is not built yet, as when one change adds it."""
        text = table.values.get(REPLACEMENT.key)
        if not (text and text.value) or existing_entities(self._catalog.look_up([Reference("table", text.value)])):
            return None
        if not (described := self._inventory.describing(text.value)):
            return None
        message = f"The replacement {described[0].name} is not in the catalog yet."
        return pending.pending("table", message, "The next catch-up after it is built links it.", text.location)

    def most_clears(self) -> float:
        """Give the most values that could be cleared, without asking the catalog."""
        return sum(map(self._most_clears_of, self._tables))

    def _most_clears_of(self, urn: str) -> float:
        if self._withdraws(self._tasks[urn]):  # what is withdrawn shows only in the catalog
            return math.inf
        return sum(not text.value for text in self._tables[urn].texts().values())

    def clears(self) -> set[Clear]:
        """List the values that would be cleared or withdrawn, in the catalog or the warehouse, without writing."""
        clears: set[Clear] = set()
        comments: dict[str, Decider] = {}
        for state, _ in read_tables(self._catalog, filter(self._most_clears_of, self._tables), self._kinds):
            merge = self._merge(state.urn, holds_clears=False)
            decision = self._decide(merge.decide, state)
            clears.update(_clears_in(decision))
            if merge.has_comments and not has_errors(decision.problems):
                comments[state.urn] = merge.decide_comments
        if comments:
            with suppress(SyncError):  # a warehouse that cannot be opened is not written either, and `write` says so
                for state, _ in read_tables(self._destination.comments(), comments, [DESCRIPTION]):
                    clears.update(_clears_in(comments[state.urn](state)))
        return clears

    def leave_out(self, urns: Collection[str]) -> None:
        for urn in urns:
            del self._tables[urn]

    def write(self, progress: Progress, holds_clears: bool) -> Stage[None]:
        label = "Comparing sidecars" if self._guards.is_status else "Merging sidecars"
        advance = progress(label, len(self._tables))
        group: list[Merged] = []
        for merge, state, result in self._merge_all(holds_clears):
            task = self._tasks[state.urn]
            if result.failure or has_errors(result.problems):
                yield TableOutcome.of(task, result)
            else:
                yield TableOutcome(task, result.changes)
                group.append(Merged(task, merge, state, result.problems))
            if len(group) == self._catalog.store.group:
                yield from self._finish(group)
                group = []
            advance()
        yield from self._finish(group)

    def _merge_all(self, holds_clears: bool) -> Iterator[_Done]:
        urns = list(self._tables)
        if not isinstance(self._catalog, HasCostlyVersions):
            yield from self._change(urns, holds_clears)
            return
        documents = self._catalog.documents_without_versions(self._kinds)
        self._catalog.store.expect(urns)
        size = self._catalog.store.group
        for start in range(0, len(urns), size):
            group = urns[start : start + size]
            settled = self._settled(group, documents, holds_clears)
            yield from settled.values()
            yield from self._change([urn for urn in group if urn not in settled], holds_clears)

    def _settled(self, urns: list[str], documents: Sequence[str], holds_clears: bool) -> dict[str, _Done]:
        """Find the tables of a catch-up that these documents show to need nothing, as most do."""
        settled = {}
        catching_up = [urn for urn in urns if self._tasks[urn].target.reason == "catch-up"]
        for result in read_in_batches(self._catalog.store, documents, catching_up):
            state = self._catalog.state(result.urn, result.stored)
            if state.record and state.is_live:
                merge = self._merge(state.urn, holds_clears)
                if merge.is_settled(self._decide(merge.decide, state)):
                    settled[state.urn] = merge, state, result
        return settled

    def _change(self, urns: list[str], holds_clears: bool) -> Iterator[_Done]:
        merges = {urn: self._merge(urn, holds_clears) for urn in urns}
        deciders = dict.fromkeys(urns, lambda state: self._decide(merges[state.urn].next_write, state))
        for state, result in change_tables(self._catalog, deciders, self._kinds, self._evidence.stamp):
            yield merges.pop(state.urn), state, result

    def _merge(self, urn: str, holds_clears: bool) -> Merge:
        policy = policy_of(self._tasks[urn], self._destination, self._guards, holds_clears)
        return Merge(self._tables[urn], policy, self._evidence, self._lineages, self._renames)

    def _decide(self, decide: Decider, state: TableState) -> Decision:
        """Apply the rules that need the catalog, and decide unless they fail the table."""
        task, problems = self._tasks[state.urn], []
        if state.is_live and task.model and not task.is_gone:
            platform = self._destination.platform
            facts = Facts(self._tables[state.urn], state=state, dialect=platform.dialect, instance=platform.instance)
            facts = replace(facts, inherited=partial(self._inherited, task))
            violations = self._ratchet.check(facts, task.model.directory.rules, with_catalog=True)
            problems = _for_reason(task, list(violations))
        decision = decide(state) if state.is_live and not has_errors(problems) else Decision(state)
        decision.problems[:0] = problems
        return decision

    def _inherited(self, task: Task) -> set[str]:
        return self._inheritance.described_keys(task.urn) if task.model and task.model.directory.fills else set()

    @cached_property
    def _inheritance(self) -> Inheritance:
        entries = (task.model_table for task in self._tasks.values() if not task.is_gone)
        return Inheritance(self._graph, self._catalog, filter(None, entries))

    def _finish(self, group: list[Merged]) -> Stage[None]:
        """Do the rest for a group of tables. A table counts as published only once all its caveats are reported."""
        comments = yield from copy_to_warehouse(self._destination, group, self._evidence.stamp)
        yield from self._data_tests.define(group)
        yield from self._explainer.explain(group, comments)
        for merged in group:
            yield from self._note_published(merged)


def _clears_in(decision: Decision) -> Iterator[Clear]:
    for slot, changes in decision.changes.items():
        place = decision.state.urn, slot.kind, column_key(decision.state.column_name(slot.column)), slot.name
        if any(change.action == "clear" and change.destructive for change in changes):
            yield Clear(*place, None)
        for entry in decision.withdrawals[slot]:
            yield Clear(*place, entry)


def _for_reason(task: Task, problems: list[Problem]) -> list[Problem]:
    if task.target.reason != "catch-up":
        return problems
    return downgraded_for_catch_up(problems, task.target.yml_path, "dataset" if task.table.is_dataset else "sidecar")
