"""Decides what a dropped or retyped column does to a model that reads its table."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

from catalog_sync.lineage.breaking.losses import Loss
from catalog_sync.lineage.breaking.schemas import Schemas
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.downstream import SourceColumns, Step
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import listing
from catalog_sync.model.table import column_key
from catalog_sync.sql.checks.mismatches import is_null, pairs_of
from catalog_sync.sql.checks.reliance import Reliance, parts_of, reliance_of
from catalog_sync.sql.checks.type_names import is_coerced
from catalog_sync.sql.checks.widening import widening_of
from catalog_sync.sql.value import Origin, Value


class Uses:
    """A reader breaks, passes the column on, is unaffected, or is noted in `doubtful`."""

    def __init__(self, comparison: Comparison, before: Schemas, now: Schemas) -> None:
        self._comparison, self._before, self._now = comparison, before, now
        self.doubtful: list[str] = []

    def start(self, loss: Loss) -> None:
        breakage = self._breakage = loss.breakage
        types = breakage.old_type, breakage.new_type
        # The old and new type of each column that a wider type has reached, by its table's id and its key.
        self._types = {(loss.entry.urn, column_key(column)): types for column in breakage.columns}

    def judged(self, source: SourceColumns, step: Step) -> Step | None:
        """`step` has what lineage alone says of the reader. Its columns are empty if it seems unaffected."""
        if self._breakage.what != "changed-type":
            return step if step.dependent.reads else self._without_columns(source, step)
        if is_coerced(self._breakage.old_type, self._breakage.new_type):
            return self._with_wider_type(source, step)
        return self._with_other_type(source, step)

    def _without_columns(self, source: SourceColumns, step: Step) -> Step | None:
        """Follow the names that a reader loses. `Layouts` tells whether one that goes by position still fits."""
        if step.columns == frozenset():
            return None
        reliance = reliance_of(source.script, cache(source.input_shape))
        is_paired = _is_paired(reliance, source)
        if step.dependent.passes_on and not is_paired:
            return step
        rows = [output.row for output in source.graph.analysis(source.reader).outputs.values()]
        affected = source.affected_in(reliance.analysis)
        lost = [name for name in affected if not any(row.at(name) for row in rows)]
        if not (is_paired and all(value.is_path for value in affected.values())):
            self._note_unfollowed(source)
        return _passing_on(step, lost)

    def _with_other_type(self, source: SourceColumns, step: Step) -> Step | None:
        reliance = reliance_of(source.script, cache(source.input_shape))
        affected = source.affected_in(reliance.analysis)
        copies = [name for name, value in affected.items() if value.is_path]
        # A column that is named only to be left out, as in `* EXCEPT`, may have any type.
        if step.dependent.reads and (uses := _uses(reliance, source)):
            if not self._comparison.rewrites(source.reader):
                return step
            old_uses, old_copies = self._at_base(source)
            if old_uses and old_uses <= uses:  # the change leaves them as they were
                return step
            columns = listing(step.dependent.reads)
            self._doubt(source, f"is changed too, and uses {columns} in a new way. Check that the types still fit")
            return _passing_on(step, [name for name in copies if name in old_copies])
        for pairing in reliance.pairings:
            if _is_one_sided(pairing.left, pairing.right, pairing.by_name, source):
                return _breaking(step, f"pairs it with another column in {pairing.what}")
        is_paired = _is_paired(reliance, source)
        if len(copies) < len(affected) or (not is_paired and source.are_inside(reliance.analysis.unfollowed)):
            self._note_unfollowed(source)
        return _passing_on(step, copies)

    def _at_base(self, source: SourceColumns) -> tuple[set[str], list[str]]:
        """Give a reader's uses of the columns before the change, and the names of its copies of them."""
        succession = self._comparison.succession
        with suppress(NotUnderstood):
            if earlier := succession.at_same_path(source.reader):
                reliance = reliance_of(succession.before.script(earlier), cache(source.input_shape))
                affected = source.affected_in(reliance.analysis)
                return _uses(reliance, source), [name for name, value in affected.items() if value.is_path]
        return set(), []

    def _with_wider_type(self, source: SourceColumns, step: Step) -> Step | None:
        if step.columns == frozenset():
            return None
        reader = source.reader
        earlier = self._comparison.succession.at_same_path(reader)

        @cache
        def types(origin: Origin) -> tuple[str | None, str | None]:
            key = source.graph.urn(reader, origin.table), origin.column
            if key in self._types:
                return self._types[key]
            name = (earlier and self._before.input_type(earlier, origin)) or self._now.input_type(reader, origin)
            return name, name

        shapes = self._now.shapes(reader)
        widening = widening_of(source.script, shapes, lambda origin: types(origin)[0], lambda origin: types(origin)[1])
        new = self._breakage.new_type
        if widening.refused:
            return _breaking(step, f"uses it in {widening.refused[0]}, which does not take {new}")
        if widening.unsure:
            columns = listing(self._breakage.columns)
            self._doubt(source, f"uses {columns} in {widening.unsure[0]}, which may not take {new}")
        self._types |= {(step.dependent.urn, key): both for key, both in widening.columns.items()}
        return _passing_on(step, list(widening.columns))

    def _note_unfollowed(self, source: SourceColumns) -> None:
        columns = listing(sorted(source.columns))
        self._doubt(source, f"uses a whole row or struct that has {columns}, in a way that was not checked")

    def _doubt(self, source: SourceColumns, words: str) -> None:
        self.doubtful.append(f"{source.reader.sql_path} {words}")


def _breaking(step: Step, why: str) -> Step:
    return Step(replace(step.dependent, passes_on=False, why=why), None)


def _passing_on(step: Step, columns: list[str]) -> Step | None:
    dependent = replace(step.dependent, passes_on=True, reads=[])
    return Step(dependent, frozenset(map(column_key, columns))) if columns else None


def _uses(reliance: Reliance, source: SourceColumns) -> set[str]:
    """Give the SQL of each expression that has one of the columns, or something made of it, as an operand."""
    return {use.node.sql(comments=False).lower() for use in reliance.uses if source.read_by(use.origins)}


def _is_paired(reliance: Reliance, source: SourceColumns) -> bool:
    sides = (side for pairing in reliance.pairings for side in (pairing.left, pairing.right))
    return any(source.affects(part) for side in sides for part in parts_of(side))


def _is_one_sided(left: Value, right: Value, by_name: bool, source: SourceColumns) -> bool:
    """Tell whether the columns are paired with something that keeps its type."""
    if not (left.fields or right.fields):
        return source.affects(left) != source.affects(right)
    if is_null(left) or is_null(right):
        return False
    if source.affects(left) != source.affects(right):
        return True
    return any(_is_one_sided(*pair, False, source) for pair in pairs_of(left, right, by_name))
