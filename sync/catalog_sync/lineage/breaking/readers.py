"""Finds what still depends on a table or column that a change takes away."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

from catalog_sync.catalog.protocol import Catalog, Node
from catalog_sync.deciding.lineage import BY_HAND
from catalog_sync.lineage.breaking.data_tests import tests_by_table
from catalog_sync.lineage.breaking.losses import Loss, Losses
from catalog_sync.lineage.downstream import SourceColumns, Step, Walk
from catalog_sync.model.ids import id_parts, is_table_id, last_name
from catalog_sync.model.kinds import UPSTREAM
from catalog_sync.model.results.commands import Dependent, Impact
from catalog_sync.model.state import Slot
from catalog_sync.model.table import TableName, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.sql.checks.reliance import Reliance, reliance_of
from catalog_sync.sql.checks.type_names import is_coerced


class Readers(Walk):
    """A walk that also finds data tests, and leaves out the catalog's edges that the change makes untrue."""

    _loss: Loss

    def __init__(self, losses: Losses) -> None:
        super().__init__(losses.now, None)
        self._losses = losses
        self.doubtful: list[str] = []  # uses of a wider type that could not be checked

    def of(self, loss: Loss, catalog: Catalog | None, most: int) -> Impact:
        self._loss = loss
        self._catalog = catalog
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
        if not (step and parent.columns and self._has_the_loss(parent.dependent)):
            return step
        source = SourceColumns(self._graph, model, parent.dependent.urn, parent.columns)
        if self._loss.breakage.what == "changed-type":
            return self._for_new_type(source, step)
        return step if step.dependent.reads else self._for_unnamed_columns(source, step)

    def _has_the_loss(self, table: Dependent) -> bool:
        return table.urn == self._loss.entry.urn or table.passes_on

    def _reliance(self, source: SourceColumns) -> Reliance:
        return reliance_of(self._graph.script(source.reader), cache(source.input_shape))

    def _for_unnamed_columns(self, source: SourceColumns, step: Step) -> Step | None:
        """Leave it to `Layouts` whether a reader that goes by position still fits, and follow the names it loses."""
        reliance = self._reliance(source)
        sides = (side for pairing in reliance.pairings for side in (pairing.left, pairing.right))
        if not any(source.affects(value) for side in sides for _, value in side.walk()):
            return step
        affected = source.affected_in(reliance.analysis)
        if not all(value.is_path for value in affected.values()):
            return step
        rows = [output.row for output in self._graph.analysis(source.reader).outputs.values()]
        lost = frozenset(column_key(name) for name in affected if not any(row.at(name) for row in rows))
        return Step(replace(step.dependent, passes_on=True), lost) if lost else None

    def _for_new_type(self, source: SourceColumns, step: Step) -> Step | None:
        """Count a column that is paired by position as read. For a wider type, keep only the uses that refuse it."""
        old, new = self._loss.breakage.old_type, self._loss.breakage.new_type
        reliance = self._reliance(source)

        def breaks(why: str) -> Step:
            return Step(replace(step.dependent, passes_on=False, why=why), None)

        if not is_coerced(old, new):
            what = None if step.dependent.reads else next(_pairings_with(reliance, source), None)
            return breaks(f"pairs it with another column in {what}") if what else step
        if source.read_by(origin for origin, refused in reliance.exact.items() if new in refused):
            return breaks(f"uses it where {new} does not fit")
        if source.read_by(reliance.passed):
            self.doubtful.append(f"{source.reader.sql_path} gives a function a column that becomes {new}")
        copies = [name for name, value in source.affected_in(reliance.analysis).items() if value.copied]
        dependent = replace(step.dependent, passes_on=True, reads=[])
        return Step(dependent, frozenset(map(column_key, copies))) if copies else None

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
        step = super()._reader(entry.model, Step(Dependent("", upstream, "", ""), self._affected.get(upstream)))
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


def _pairings_with(reliance: Reliance, source: SourceColumns) -> Iterator[str]:
    """Name the places that pair one of these columns with another table's."""
    for pairing in reliance.pairings:
        sides = [
            {name for name, value in side.walk() if source.affects(value)} for side in (pairing.left, pairing.right)
        ]
        if sides[0] != sides[1]:
            yield pairing.what


def _reads_column(test: Dependent, column: str) -> bool:
    """Tell whether a test reads a column, or a field inside it."""
    return any(name == column or name.startswith(f"{column}.") for name in test.reads)


def _bare_name(urn: str) -> TableName:
    return TableName("", "", last_name(urn))
