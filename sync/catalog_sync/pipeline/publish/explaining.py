"""Says what was not published, and why: names that are not built yet, hidden text, and what stays behind."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from catalog_sync.catalog.tables import read_tables
from catalog_sync.deciding import caveats, pending
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.change import Change
from catalog_sync.model.kinds import DESCRIPTION, PROPERTIES, kind_of
from catalog_sync.model.problem import Problem
from catalog_sync.model.state import TableState
from catalog_sync.model.table import column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.ingest import ask_warehouse
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.merging.merge import Merged
from catalog_sync.pipeline.merging.renames import Renames
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.stranded import Stranded
from catalog_sync.pipeline.task import TableOutcome, Task
from catalog_sync.sql.value import Value


class Explainer:
    def __init__(
        self,
        graph: Graph,
        destination: Destination,
        evidence: Evidence,
        renames: Renames,
        guards: Guards,
        schema_changes: Mapping[str, Sequence[Change]],
    ) -> None:
        self._graph, self._destination, self._wishes, self._guards = graph, destination, evidence.wishes, guards
        self._stranded = Stranded(graph, destination, evidence, renames)
        self._schema_changes = schema_changes

    def explain(self, group: list[Merged], comments: Mapping[str, TableState]) -> Iterator[TableOutcome]:
        """`comments` are the warehouse's own descriptions. The last outcome of each table says that it is published."""
        described = [merged for merged in group if not merged.task.is_gone]
        yield from self._upcoming(described)
        yield from self._pending_names(described, comments)
        yield from self._hidden_texts(group)
        yield from self._stranded.on_old_tables([merged.task for merged in group])
        for merged in group:
            task, state = merged.task, merged.state
            problems = [
                *merged.problems,
                *self._kept_values(merged),
                *self._stranded.on_dropped_columns(task, state, self._schema_changes.get(task.urn, ())),
                *caveats.unshown_columns(task.table, state),
            ]
            yield TableOutcome(task, problems=problems, is_published=state.is_live or task.is_gone)

    def pending(self, task: Task, problems: Iterable[Problem]) -> TableOutcome:
        """Report pending names, as errors if the guards say so."""
        project = self._destination.project
        return TableOutcome(task, problems=[self._guards.judge_pending(project, problem) for problem in problems])

    def _upcoming(self, group: list[Merged]) -> Iterator[TableOutcome]:
        for merged in group:
            table = merged.merge.table
            if merged.task.target.reason != "catch-up" and not merged.state.has_all_of(table):
                upcoming = pending.upcoming(table, self._wishes.of(table), merged.state)
                yield TableOutcome(merged.task, upcoming=list(upcoming))

    def _pending_names(self, group: list[Merged], comments: Mapping[str, TableState]) -> Iterator[TableOutcome]:
        tables = []
        for merged in group:
            task = merged.task
            if not task.table.is_dataset:
                tables.append((task, merged.state))
            elif not merged.state.is_live:
                yield self.pending(task, [pending.pending_dataset(task.target, task.table)])
        incomplete = [(task, state) for task, state in tables if not state.has_all_of(task.table)]
        if self._guards.is_status:
            for task, state in incomplete:
                yield TableOutcome(task, problems=list(pending.not_in_catalog(task.table, state)))
            return
        answers = ask_warehouse(self._destination.warehouse, [task.target.name for task, _ in incomplete])
        for task, state in tables:
            answer = answers.get(task.target.name)
            if isinstance(answer, Problem):
                yield TableOutcome(task, problems=[answer])
            elif answer:
                new_names = self._new_names(task)
                yield self.pending(task, pending.unresolved(task.target, task.table, state, answer, new_names))
            elif task.urn in comments:
                yield self.pending(task, pending.not_in_warehouse(task.table, comments[task.urn]))

    def _new_names(self, task: Task) -> set[str]:
        """List the keys of the columns that are renamed or that the SQL produces, and "" if that is so for the table.

        These are no typos, although the warehouse lacks them.
        """
        table, model = task.table, task.model
        names = {column_key(column.name) for column in table.columns if column.renamed_from}
        if table.renamed_from:
            names.add("")
        if model and model.sql_path:
            if isinstance(row := self._graph.row(model), Value):
                names |= {column_key(name) for name, _ in row.walk()}
            built, _ = self._graph.built_table(replace(model, yml_path=None))
            # A named run has no change to go by, and there a file with the sidecar's own typo proves nothing.
            if built.table == table.name.table and task.target.reason != "named":
                names.add("")
        return names

    def _hidden_texts(self, group: list[Merged]) -> Iterator[TableOutcome]:
        """Report the text that a primary sibling hides."""
        urns = filter(None, (merged.state.primary_sibling for merged in group))
        read = read_tables(self._destination.catalog, urns, [DESCRIPTION])
        siblings = {sibling.urn: (sibling, failure) for sibling, failure in read}
        for merged in group:
            if urn := merged.state.primary_sibling:
                sibling, failure = siblings[urn]
                problems = [failure] if failure else caveats.hidden_texts(merged.task.table, merged.state, sibling)
                yield TableOutcome(merged.task, problems=list(problems))

    def _kept_values(self, merged: Merged) -> Iterator[Problem]:
        """Say what stays in the catalog for each key that the change took out."""
        task, ownership = merged.task, merged.merge.ownership
        if not task.target.removed_keys or ownership.policy.withdraws:
            return
        references = {}
        for key in task.target.removed_keys:
            if key.startswith("/") and kind_of(key[1:]) is PROPERTIES:
                references[key] = Reference("property", key.removeprefix("/").removeprefix("properties."))
        names = self._wishes.names(references.values())
        properties = {key: names[reference].urn for key, reference in references.items() if reference in names}
        wishes = self._wishes.of(task.table)
        yield from caveats.removed_keys(task.target, task.table, wishes, merged.state, ownership.record, properties)
