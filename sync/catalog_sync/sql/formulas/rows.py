"""Reads what decides a query's rows, as a set of facts: its inputs, joins, filters, grouping and limits.

The facts of CTEs and subqueries join those of the query that reads them, so it makes no difference where one is typed.
"""

from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import TableName
from catalog_sync.sql.formulas.expressions import FormulaExpressions, OpenSelect, has_aggregate
from catalog_sync.sql.formulas.facts import (
    after,
    conditions,
    grouping,
    is_determined,
    step,
    within,
)
from catalog_sync.sql.formulas.normal_form import LIST, equality, set_of
from catalog_sync.sql.formulas.terms import NULL, Form, Term, bottom_up, substituted
from catalog_sync.sql.formulas.values import TermStore
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Value, side_by_side, stored, struct


@dataclass
class Relation:
    """A CTE, or a table that the script has written."""

    row: Value
    facts: list[Term]
    sources: dict[Term, tuple[str, ...]] | None = None  # each with its own names, once it has been read
    order: Term | None = None


class FormulaReader(FormulaExpressions):
    def __init__(self, home: TableName, shapes: Shapes, dialect: str, store: TermStore) -> None:
        super().__init__(home, shapes, dialect, store)
        self.written: dict[TableName | str | None, Relation] = {}  # a temporary table is under its name alone
        self.target: TableName | str | None = None  # the table that the current statement changes
        self._common: dict[int, Relation] = {}  # by the `id` of its row, which is what a scope holds
        self._joins: list[tuple[int, int]] = []  # where the facts of each open join's right side start and end
        self._last_branch = 0  # where the facts of a set operation's right side start

    def key_of(self, table: exp.Table) -> TableName | str:
        return table.name if self.is_temporary(table) else self.name(table)

    def common_table(self, table: exp.CTE, scope: NameScope, is_recursive: bool) -> Value:
        start = len(self.facts)
        row = super().common_table(table, scope, is_recursive).altered()  # a copy, since it is known by its id
        self._common[id(row)] = Relation(row, self.take_facts(start), order=self.orders.get(id(table.this.unnest())))
        return row

    def table(self, node: exp.Table, scope: NameScope) -> Value:
        start = len(self.facts)
        if not node.db and any(node.name.lower() in enclosing.tables for enclosing in scope.chain()):
            row = super().table(node, scope)
            row = self._read(self._common[id(row)]) if id(row) in self._common else row
        elif self.is_temporary(node):
            row = self._written_table(node.name)
        else:
            row = super().table(node, scope)
            if row == Value():  # it is a view of INFORMATION_SCHEMA
                row = self._input(".".join(part.name for part in node.parts), None)
        for key in ("version", "sample"):
            if clause := node.args.get(key):
                self.facts.append(step("", self.term(clause, scope), self.anchor(self.facts[start:])))
        return row

    def wildcard(self, name: TableName, node: exp.Table) -> Value:
        """Keep a wildcard as one input. That another table now matches it is no change of formula."""
        return self.stored_table(name)

    def sorted_result(self, node: Any, row: Value, scope: NameScope) -> Value:
        """Do nothing. An order matters only with a limit, and `query` reads that."""
        return row

    def stored_table(self, name: TableName) -> Value:
        return self._written_table(name) if name in self.written else self._input(str(name), self._shapes(name))

    def _written_table(self, key: TableName | str) -> Value:
        relation = self.written[key]
        return relation.row if key == self.target else self._read(relation)

    def _input(self, name: str, known: Value | None) -> Value:
        source = self.store.source(name)
        self.facts.append(Term(Form.INPUT, "", (source,)))
        origin = self.store.origin(source)
        return known.stored_at(origin).with_name("") if known else stored(origin)

    def _read(self, relation: Relation) -> Value:
        """Give each reader of a CTE sources of its own, as it would have if the CTE were typed in its place."""
        if relation.sources is None:
            relation.sources = {source: source.names for source in self.anchor(relation.facts).parts}
            self.facts += relation.facts
            return relation.row
        roots = [*relation.facts, *self.store.roots(relation.row)]
        own = [fact.parts[0] for fact in bottom_up(roots) if fact.form is Form.INPUT]
        names = relation.sources
        copies = substituted(roots, {source: replace(source, names=names.get(source, source.names)) for source in own})
        self.store.spend(len(copies) // 4)
        self.facts += [copies[fact] for fact in relation.facts]
        return self.store.mapped(relation.row, copies.__getitem__)

    def source(self, node: Any, scope: NameScope) -> Value:
        start = len(self.facts)
        row = super().source(node, scope)
        for term in self.anchor(self.facts[start:]).parts:
            term.names += (node.alias_or_name,)
        return row

    def called(self, node: Any, scope: NameScope, piped: Value | None = None) -> Value:
        arguments = [self.term(node.this, scope), *([self.store.term(piped)] if piped else [])]
        call = Term(Form.SQL, f"table function {node.text('db').lower()}", tuple(arguments))
        self.facts.append(step("FROM", call))
        return self.store.value(call)

    def listed_rows(self, node: exp.Values, scope: NameScope) -> Value:
        row = super().listed_rows(node, scope)
        self.facts.append(step("VALUES", set_of(LIST, [self.term(listed, scope) for listed in node.expressions])))
        return row

    def add_elements(self, array: Value, node: Any, scope: NameScope) -> None:
        self.facts.append(step("UNNEST", self.store.term(array)))
        super().add_elements(array, node, scope)

    def position_in(self, array: Value) -> Value:
        return self.store.value(Term(Form.SQL, "offset in", (self.store.term(array),)))

    def pivoted(self, node: exp.Pivot, scope: NameScope) -> Value:
        row = super().pivoted(node, scope)
        if node.args.get("unpivot") or not node.expressions[0].unalias().find(exp.AggFunc):
            listed = [self.term(choice, scope) for choice in node.fields[0].expressions]
            keyword = "UNPIVOT INCLUDE NULLS" if node.args.get("include_nulls") else "UNPIVOT"
            self.facts.append(step(keyword, set_of(LIST, listed)))
            if not node.args.get("unpivot"):  # it is a MATCH_RECOGNIZE
                self.facts.append(step("MATCH_RECOGNIZE", self.term(node.expressions[0].expressions[1], scope)))
        else:
            kept = struct((column for name, column in row.named.items() if scope.row.knows(name)), row.rest)
            self._group(self._columns(kept), "PIVOT for each")
        return row

    def joined_side(self, join: exp.Join, scope: NameScope) -> None:
        start, sources, rows = len(self.facts), len(scope.sources), len(scope.rows)
        super().joined_side(join, scope)
        self._joins.append((start, len(self.facts)))
        if join.side in ("LEFT", "FULL"):
            scope.sources[sources:] = [self._anchored(row, start) for row in scope.sources[sources:]]
            scope.rows[rows:] = [self._anchored(row, start) for row in scope.rows[rows:]]

    def shared_column(self, join: exp.Join, left: Value, right: Value) -> Value:
        sides = self.store.term(left), self.store.term(right)
        self.facts.append(Term(Form.CONDITION, "", (equality(*sides),), names=("ON",)))
        if join.side == "FULL":
            return self.store.value(Term(Form.SQL, "coalesce", sides))
        return super().shared_column(join, left, right)

    def end_join(self, join: exp.Join) -> None:
        """Mark what an outer join may leave empty. A filter there keeps the rows that one outside would drop."""
        first, (start, end) = self._selects[-1].start, self._joins.pop()
        left, right, on = self.facts[first:start], self.facts[start:end], self.facts[end:]
        if join.side == "LEFT":
            right, on = within("LEFT JOIN", right + on, self.anchor(right)), []
        elif join.side == "RIGHT":
            left, on = within("LEFT JOIN", left + on, self.anchor(left)), []
        elif join.side == "FULL":
            left, right = within("FULL JOIN", left, self.anchor(left)), within("FULL JOIN", right, self.anchor(right))
            on = within("FULL JOIN", on, self.anchor([]))
        self.facts[first:] = [*left, *right, *on]

    def condition(self, node: Any, scope: NameScope, keyword: str = "ON") -> None:
        if isinstance(node, exp.Where):  # that of an UPDATE or a DELETE
            node, keyword = node.this, "WHERE"
        self.facts += conditions(self.term(node, scope), keyword)

    def branch(self, node: Any, scope: NameScope) -> Value:
        start = len(self.facts)
        row = super().branch(node, scope)
        self._last_branch = start
        if isinstance(node.unnest(), exp.SetOperation):
            return row
        anchor = self.anchor(self.facts[start:])
        self.facts.append(step("UNION", anchor if anchor.parts else set_of(LIST, self._cells(row))))
        return self._anchored(row, start)

    def combined(self, node: exp.SetOperation, left: Value, right: Value) -> Value:
        if isinstance(node, exp.Union):
            row = self.store.united(left, right, bool(node.args.get("by_name")))
            if not (left.is_closed and right.is_closed):  # columns with no name can be paired with none
                unnamed = [field for side in (left, right) for field in (side.fields or {}).values() if not field.name]
                self.facts += [step("UNION", self.store.term(field)) for field in unnamed]
        else:
            row = left
            facts = [fact for fact in self.take_facts(self._last_branch) if fact.form is not Form.AFTER]
            other = Term(Form.SUBQUERY, "", (self._matched(left, right), set_of(" ", facts)))
            self.facts.append(step(node.key.upper(), other))
        if node.args.get("distinct"):
            self.facts.append(grouping(self._columns(row), "DISTINCT", self._digests))
        return row

    def _matched(self, left: Value, right: Value) -> Term:
        """Say which columns EXCEPT or INTERSECT compares. It goes by their places, and not by their names."""
        if not (left.is_closed and right.is_closed):
            return self.store.term(right)
        return set_of(LIST, list(map(equality, self._cells(left), self._cells(right))))

    def _cells(self, row: Value) -> list[Term]:
        return [self.store.term(column) for column in (*(row.fields or {}).values(), *row.rest)]

    def _anchored(self, row: Value, start: int) -> Value:
        """Tie a row's constants to its sources, so that they are not taken for the same constants of another query."""
        anchor = self.anchor(self.facts[start:])
        if not (anchor.parts and any(term.is_constant for term in self.store.roots(row))):
            return row
        return self.store.mapped(row, lambda term: Term(Form.ANCHORED, "", (term, anchor)) if _is_loose(term) else term)

    def query(self, node: Any, outer: NameScope) -> Value:
        start = len(self.facts)
        row = super().query(node, outer)
        if not isinstance(node, exp.Select) and node.args.get("limit"):
            scope = NameScope(outer, rows=[side_by_side(row)])
            self._limit(node, OpenSelect(node, scope, start), row, scope)
        return row

    def select(self, node: exp.Select, scope: NameScope) -> Value:
        outer = self._selects[-1]
        is_pipe_step = outer.scope is scope
        self._selects.append(OpenSelect(node, scope, outer.start if is_pipe_step else len(self.facts)))
        if is_pipe_step:
            self._selects[-1].order = outer.order
        row = super().select(node, scope)
        order = self._selects.pop().order
        if is_pipe_step:
            outer.order = order
        return row

    def clauses(self, node: exp.Select, row: Value, scope: NameScope, projected: NameScope) -> None:
        select = self._selects[-1]
        if where := node.args.get("where"):
            self.condition(where.this, scope, "WHERE")
        keys = self._group_keys(node, row, projected)
        if keys is not None:
            self._group(keys, "GROUP BY")
        if having := node.args.get("having"):
            self.condition(having.this, projected, "HAVING")
        qualify = node.args.get("qualify") and self.term(node.args["qualify"].this, projected)
        before = self.facts[select.start :]
        for window, partition in select.windows:
            self.facts.append(after(window, before, partition, self._digests))
        if qualify:
            self.facts += conditions(qualify, "QUALIFY")
        if distinct := node.args.get("distinct"):
            self._distinct(distinct, row, keys, projected)
        self._limit(node, select, row, projected)

    def _group_keys(self, node: exp.Select, row: Value, scope: NameScope) -> list[Term] | None:
        """List what a SELECT groups by. Return None if it does not group."""
        group = node.args.get("group")
        if group and not group.args.get("all"):
            return [self._key(key, row, scope) for key in group.iter_expressions()]
        summed = [column for column in node.expressions if has_aggregate(column)]
        if not group:
            return [] if summed else None
        left_out = [column.alias for column in node.expressions if column in summed or column.find(exp.Window)]
        keys = struct(row.without(left_out).named.values(), row.rest)
        return self._columns(keys) if keys.fields or keys.rest else []

    def _key(self, node: Any, row: Value, scope: NameScope) -> Term:
        """Read an item of GROUP BY or ORDER BY, which may be a column's number."""
        columns = list((row.fields or {}).values())
        if isinstance(node, exp.Literal) and node.is_int and 0 < int(node.name) <= len(columns):
            return self.store.term(columns[int(node.name) - 1])
        return self.term(node, scope)

    def _columns(self, row: Value) -> list[Term]:
        whole = self.store.term(row)
        if whole.form is not Form.STRUCT:
            return [whole]
        return [part.parts[0] if part.form is Form.MEMBER else part for part in whole.parts]

    def _group(self, keys: list[Term], keyword: str) -> None:
        before = self.facts[self._selects[-1].start :]
        fact = grouping(keys or [self.anchor(before)], keyword, self._digests)
        inputs = [earlier for earlier in before if earlier.form is not Form.CONDITION]
        self.facts += [fact, after(fact, inputs, [], self._digests)]

    def _distinct(self, distinct: Any, row: Value, group_keys: list[Term] | None, scope: NameScope) -> None:
        if on := distinct.args.get("on"):
            self._group([self._key(key, row, scope) for key in on.expressions], "DISTINCT ON")
            return
        columns = self._columns(row)
        known = set(map(self._digests, columns))
        # Groups differ already, if their keys are among the columns.
        if group_keys is None or not all(is_determined(key, known, self._digests) for key in group_keys):
            self._group(columns, "DISTINCT")

    def _limit(self, node: Any, select: OpenSelect, row: Value, scope: NameScope) -> None:
        if order := node.args.get("order"):
            keys = []
            for key in order.expressions:
                direction = f"sorted {bool(key.args.get('desc'))} {bool(key.args.get('nulls_first'))}"
                term = self._key(key.this, row, scope)
                keys.append(Term(Form.SQL, direction, (term,), node=key, operands=(term,)))
            select.order = Term(Form.SQL, "order by", tuple(keys))
        select.order = select.order or self._order_of_input(node, scope)
        if select.order:
            self.orders[id(node)] = select.order
        counts = [self.term(node.args[key], scope) for key in ("limit", "offset") if node.args.get(key)]
        is_first_of_each = node.args.get("distinct") and node.args["distinct"].args.get("on")
        if counts or is_first_of_each:
            before = self.facts[select.start :]
            fact = step("", *([select.order] if select.order else []), *counts)
            self.facts += [fact, after(fact, before, [], self._digests)]

    def _order_of_input(self, node: Any, scope: NameScope) -> Term | None:
        """Find the ORDER BY of the subquery or CTE that a query reads, which a LIMIT outside it relies on."""
        source = node.args["from_"].this if node.args.get("from_") else None
        if isinstance(source, exp.Table) and not source.db:
            name = source.name.lower()
            row = next((enclosing.tables[name] for enclosing in scope.chain() if name in enclosing.tables), None)
            return self._common[id(row)].order if id(row) in self._common else None
        return self.orders.get(id(source.unnest())) if isinstance(source, exp.Subquery) else None


def _is_loose(term: Term) -> bool:
    return term.is_constant and term.label != NULL.label
