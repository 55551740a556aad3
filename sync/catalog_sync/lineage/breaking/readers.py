"""Finds what still depends on a table or column that a change takes away."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from catalog_sync.catalog.protocol import Catalog, Node
from catalog_sync.deciding.lineage import BY_HAND
from catalog_sync.lineage.breaking.data_tests import tests_by_table
from catalog_sync.lineage.breaking.losses import Loss, Losses
from catalog_sync.lineage.breaking.uses import Uses
from catalog_sync.lineage.downstream import Answers, SourceColumns, Step, Walk
from catalog_sync.model.ids import id_parts, is_table_id, last_name
from catalog_sync.model.kinds import UPSTREAM
from catalog_sync.model.results.commands import Dependent, Impact
from catalog_sync.model.state import Slot
from catalog_sync.model.table import TableName
from catalog_sync.project.discovery import Model
from catalog_sync.sql.checks.type_names import is_coerced


class Readers(Walk):
    """A walk that also finds data tests, and leaves out the catalog's edges that the change makes untrue."""

    _loss: Loss

    def __init__(self, losses: Losses, uses: Uses, answers: Answers) -> None:
        super().__init__(losses.now, None, answers)
        self._losses = losses
        self._uses = uses

    def of(self, loss: Loss, catalog: Catalog | None, most: int) -> Impact:
        self._loss = loss
        self._catalog = catalog
        self._uses.start(loss)
        impact = self.downstream(loss.entry.urn, loss.breakage.columns or None, most)
        # A model that only passes a column on matters only if something behind it reads the column.
        needed: set[str] = set()
        for dependent in reversed(impact.dependents):
            if not dependent.passes_on or dependent.name in needed:
                needed |= {dependent.name, dependent.parent}
        dependents = [dependent for dependent in impact.dependents if dependent.name in needed]
        named = {dependent.path for dependent in dependents}
        return replace(impact, dependents=dependents, unread=[path for path in impact.unread if path not in named])

    def dependent(self, model: Model, parent_urn: str) -> Dependent:
        """Describe a reader that was found in another way."""
        parent = Dependent(id_parts(parent_urn)[1], parent_urn, "dataset", "")
        impact = Impact(parent.name, parent_urn, dependents=[self._dependent(model, Step(parent, None))])
        return self._with_owners(impact).dependents[0]

    @cached_property
    def _tests(self) -> dict[str, list[Dependent]]:
        return tests_by_table(self._graph)

    def _in_repository(self, parent: Step, impact: Impact) -> Iterator[Step]:
        yield from super()._in_repository(parent, impact)
        table = parent.dependent
        if (table.urn != impact.urn and not table.passes_on) or self._is_only_widened(parent):
            return
        for test in self._tests.get(table.urn, ()):
            reads = sorted(column for column in parent.columns or () if _reads_column(test, column))
            if reads or parent.columns is None:
                yield Step(replace(test, parent=table.name, reads=reads), None)

    def _reader(self, model: Model, parent: Step) -> Step | None:
        step = super()._reader(model, parent)
        table = parent.dependent
        if not (parent.columns and self._has_the_loss(table) and table.urn in self._graph.inputs(model)):
            return step
        source = SourceColumns(self._graph, model, table.urn, parent.columns)
        return self._uses.judged(source, step or Step(self._dependent(model, parent), frozenset()))

    def _has_the_loss(self, table: Dependent) -> bool:
        return table.urn == self._loss.entry.urn or table.passes_on

    def _is_only_widened(self, parent: Step) -> bool:
        """Tell whether a table's columns only get a type that BigQuery coerces, which matters to few readers."""
        breakage = self._loss.breakage
        return parent.columns is not None and is_coerced(breakage.old_type, breakage.new_type)

    def _nodes(self, parent: Step) -> list[Node]:
        if self._is_only_widened(parent):
            return []
        return [node for node in super()._nodes(parent) if not self._is_outdated(node, parent.dependent.urn)]

    def _is_outdated(self, node: Node, upstream: str) -> bool:
        urn = node.state.urn
        if not is_table_id(urn):
            if node.kind != "dataJob":
                return False
            # A job stands for the SQL of the models that it builds.
            outputs = [output.state.urn for output in self._lineage(urn) if is_table_id(output.state.urn)]
            return bool(outputs) and all(
                output == upstream or self._is_unaffected(output, upstream) for output in outputs
            )
        if not is_table_id(upstream):
            return self._is_unaffected(urn, self._loss.entry.urn)
        return self._losses.is_gone(urn, _bare_name(urn)) or self._is_undeclared(node, upstream)

    def _is_unaffected(self, urn: str, upstream: str) -> bool:
        """Tell whether the change deletes a table's model, or its SQL shows that the loss does not reach it."""
        if self._losses.is_gone(urn, _bare_name(urn)):
            return True
        entry = self._graph.builder(urn, _bare_name(urn))
        if not (entry and self._has_understood_sql(urn) and self._losses.read_before(entry.model, upstream)):
            return False
        step = self._reader(entry.model, Step(Dependent("", upstream, "", ""), self._affected.get(upstream)))
        return not step or step.dependent.passes_on

    def _is_undeclared(self, node: Node, upstream: str) -> bool:
        """Tell whether an edge came from a sidecar's `upstream`, which no longer lists the table."""
        sources: set[str] = set()
        for edge in node.state.values.get(Slot(UPSTREAM.key), ()):
            if edge.value == upstream:
                sources.update(edge.detail.split(","))
        entry = self._graph.builder(node.state.urn, _bare_name(node.state.urn))
        listed = entry.table.upstream if entry and entry.table else None
        if listed is None or "sidecar" not in sources or BY_HAND in sources:
            return False
        return all(last_name(upstream).lower() not in re.split(r"[.,:]", member.value.lower()) for member in listed)


def _reads_column(test: Dependent, column: str) -> bool:
    """Tell whether a test reads a column, or a field inside it."""
    return any(name == column or name.startswith(f"{column}.") for name in test.reads)


def _bare_name(urn: str) -> TableName:
    return TableName("", "", last_name(urn))
