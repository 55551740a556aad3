"""Compares the formulas of two versions of a model."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from catalog_sync.model.problem import Rewrite
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import Script
from catalog_sync.sql.formulas.differences import Differences
from catalog_sync.sql.formulas.facts import unmarked
from catalog_sync.sql.formulas.matching import match_sources, with_columns_placed
from catalog_sync.sql.formulas.scripts import ChooseOutput, Formulas, read_formulas
from catalog_sync.sql.formulas.terms import Digests, Form, Term, either
from catalog_sync.sql.formulas.values import TermStore, is_built_struct, unknown_fields
from catalog_sync.sql.value import Origin, Value

# Gives today's name of an input or of its column, where a sidecar says that it was renamed.
Renames = Callable[[Origin], Origin]


@dataclass(frozen=True)
class Version:
    script: Script
    choose: ChooseOutput


class FormulaChanges:
    """Says how each formula differs between two versions of a model's SQL. It needs no schema."""

    def __init__(self, old: Version, new: Version, renames: Renames = lambda origin: origin) -> None:
        self._variants = []
        for before, now in zip(old.script.variants(), new.script.variants(), strict=False):
            read_before, read_now = before.analyse().reads, now.analyse().reads
            shapes = _shapes(read_before | read_now)
            moved = {origin: renames(origin) for origin in read_before - read_now}
            old_formulas = read_formulas(before, old.choose, shapes.get, TermStore(moved))
            new_formulas = read_formulas(now, new.choose, shapes.get, TermStore({}))
            self._variants.append(_Comparison(old_formulas, new_formulas, now.dialect))

    def names(self) -> set[str]:
        """List the keys of the columns that either version names, with their fields."""
        rows = [formulas.row for variant in self._variants for formulas in (variant.old, variant.new)]
        return {name.lower() for row in rows for name, _ in row.walk()}

    def of_rows(self) -> list[Rewrite]:
        return next(filter(None, (variant.of_rows() for variant in self._variants)), [])

    def of_column(self, name: str, old_name: str = "") -> list[Rewrite]:
        """Return nothing for a column that is added or dropped."""
        return next(filter(None, (variant.of_column(name, old_name) for variant in self._variants)), [])


def _shapes(reads: frozenset[Origin]) -> dict[TableName, Value]:
    """Give each input the columns that either version surely reads, so that a qualifier makes no difference."""
    shapes: dict[TableName, Value] = {}
    for origin in sorted(reads):
        if origin.column:
            shapes[origin.table] = shapes.get(origin.table, Value()).having(origin.column)
    return shapes


class _Comparison:
    def __init__(self, old: Formulas, new: Formulas, dialect: str) -> None:
        self.old, self.new = old, new
        self._by_table = Digests(lambda source: source.label)  # all reads of a table are alike
        self._by_source = Digests(match_sources(old, new).get, with_anchors=True)
        self._tables_differ = Differences(self._by_table, dialect)
        self._sources_differ = Differences(self._by_source, dialect)

    def of_column(self, name: str, old_name: str) -> list[Rewrite]:
        old, new = self.old.column(old_name or name) or self.old.column(name), self.new.column(name)
        if not (old and new):
            return []
        rows = self.old.row, self.new.row
        if not old_name and (self._is_added(name, *rows) or self._is_dropped(name, *rows)):
            return []
        return list(dict.fromkeys(self._of_values(old, new)))

    def _is_added(self, name: str, old: Value, new: Value) -> bool:
        """Recognise `SELECT *` becoming `SELECT *, … AS name`.

        A `*` may give any name. But if this one did, the new query would have that name twice.
        """
        column = name.partition(".")[0]
        if old.knows(column) or not _is_beside_star(column, new):
            return False
        return self._starred(self.old, old, column) <= self._starred(self.new, new, column)

    def _is_dropped(self, name: str, old: Value, new: Value) -> bool:
        """Recognise the reverse. If the `*` is now another table's, the column may have moved there."""
        column = name.partition(".")[0]
        if new.knows(column) or not _is_beside_star(column, old):
            return False
        return self._starred(self.new, new, column) <= self._starred(self.old, old, column)

    def _starred(self, formulas: Formulas, row: Value, column: str) -> set[int | None]:
        """Give the digests of the inputs whose `*` may give a row this column."""
        return {self._by_table(_rest(formulas, source)) for source in unknown_fields(row) if source.child(column)}

    def _of_values(self, old: Value, new: Value) -> Iterator[Rewrite]:
        """Compare two structs by the fields that both have, since a new field is a new column."""
        if is_built_struct(old) or is_built_struct(new):
            shared = [key for key in old.named | new.named if old.child(key) and new.child(key)]
            has_unnamed = any(len(value.named) < len(value.fields or ()) for value in (old, new))
            are_open = unknown_fields(old) and unknown_fields(new)
            if (shared or are_open) and not has_unnamed:
                for key in shared:
                    before, after = self.old.store.child(old, key), self.new.store.child(new, key)
                    if before and after and not (self._is_added(key, old, new) or self._is_dropped(key, old, new)):
                        yield from self._of_values(before, after)
                if are_open:
                    yield from self._of_terms(_rest(self.old, old), _rest(self.new, new))
                return
        yield from self._of_terms(self.old.store.term(old), self.new.store.term(new))

    def _of_terms(self, old: Term, new: Term) -> list[Rewrite]:
        (old,), (new,) = with_columns_placed([old], [new])
        if self._by_table(old) != self._by_table(new):
            return self._tables_differ.between(old, new)
        # A source that only one version has is a change to the rows.
        digests = self._by_source(old), self._by_source(new)
        return self._sources_differ.between(old, new) if None not in digests and digests[0] != digests[1] else []

    def of_rows(self) -> list[Rewrite]:
        old, new = ([fact for fact in side.facts if fact.form is not Form.AFTER] for side in (self.old, self.new))
        placed = with_columns_placed(old, new)
        return (
            self._tables_differ.between_facts(*placed)
            or self._sources_differ.between_facts(*placed)
            or self._moved(new)
        )

    def _moved(self, new: list[Term]) -> list[Rewrite]:
        """Find what has crossed a window, a grouping or a limit."""
        before, now = self._earlier_facts(self.old), self._earlier_facts(self.new)
        barriers = {self._by_source(fact.parts[0]): fact.parts[0] for fact in self.new.facts if fact.form is Form.AFTER}
        moves = []
        for digest in filter(before.__contains__, now):
            for fact in map(unmarked, new):
                was_earlier, is_earlier = (self._by_source(fact) in side[digest] for side in (before, now))
                if was_earlier != is_earlier:
                    moves.append(self._sources_differ.of_move(fact, barriers[digest], is_earlier))
        return list(dict.fromkeys(moves))

    def _earlier_facts(self, formulas: Formulas) -> dict[int | None, set[int | None]]:
        earlier: defaultdict[int | None, set[int | None]] = defaultdict(set)
        for fact in formulas.facts:
            if fact.form is Form.AFTER and (digest := self._by_source(fact.parts[0])) is not None:
                earlier[digest].update(self._by_source(unmarked(part)) for part in fact.parts[1:])
        return earlier


def _is_beside_star(name: str, row: Value) -> bool:
    """Tell whether a row names a column that is no mere copy of one that its `*` may give."""
    if not (is_built_struct(row) and row.knows(name)):
        return False
    column = row.child(name)
    for source in row.rest:
        if column and (copy := source.child(name)) and copy.origins == column.origins:
            return False
    return any(source.child(name) for source in row.rest)


def _rest(formulas: Formulas, value: Value) -> Term:
    terms = map(formulas.store.term, unknown_fields(value))
    return either(term.parts[0] if term.form is Form.EXCEPT else term for term in terms)
