"""Follows each column of a query back to the tables that it reads.

sqlglot's own lineage stops at a struct, and guesses a column's table where schemas are unknown.
"""

import re
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from sqlglot import exp

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.expressions import ExpressionReader
from catalog_sync.sql.reshaping import row_of_pivot, row_of_set_operation
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.syntax.bigquery import WHOLE_NAME
from catalog_sync.sql.syntax.suffixes import Suffixes
from catalog_sync.sql.table_functions import row_of_call
from catalog_sync.sql.value import Origin, Value, overlaid, renamed, side_by_side, stored, struct, unite

Shapes = Callable[[TableName], Value | None]
Matches = Callable[[TableName, Suffixes], list[TableName]]  # gives the tables that a wildcard stands for

_AFTER_PROJECTION = ("group", "having", "qualify", "order")


class QueryReader(ExpressionReader):
    most_rounds = 10  # of a recursive query. Each follows a value through one more of its columns

    def __init__(self, home: TableName, shapes: Shapes, dialect: str) -> None:
        """`home` gives the project and dataset of a name that leaves them out."""
        super().__init__(dialect)
        self._home, self._shapes = home, shapes
        self.temporary: dict[str, tuple[Value, frozenset[TableName]]] = {}  # each with its inputs
        self.matches: Matches | None = None
        self.rewritten: dict[TableName, Value] = {}  # stored tables that are read as the script has written them

    def name(self, table: exp.Table) -> TableName:
        table_id = re.sub(r"\$\d+$", "", table.name)  # a partition's decorator
        name = TableName(table.catalog or self._home.project, table.db or self._home.dataset, table_id)
        is_plain = all(isinstance(part, exp.Identifier) for part in table.parts)
        written = ".".join(part.name for part in table.parts)
        if not is_plain or re.search(r"[${}<>%@]", f"{table.catalog}{table.db}{table_id}"):
            raise NotUnderstood(f"the table name `{written}` holds a placeholder", "have a placeholder in a table name")
        if len(table.parts) > 3:
            raise NotUnderstood(f"the table name `{written}` has too many parts", "name a table with too many parts")
        if not name.dataset:
            advice = "`sql` in datasets.yml gives no `default_dataset`"
            cause = f"name a table without its dataset, and {advice}"
            raise NotUnderstood(f"`{name.table}` has no dataset, and {advice}", cause, ["default_dataset"])
        return name

    def is_temporary(self, table: exp.Table) -> bool:
        return table.db in ("", "_SESSION", "pg_temp") and table.name in self.temporary

    def query(self, node: Any, outer: NameScope) -> Value:
        scope = self.with_tables(node, outer)
        if isinstance(node, exp.SetOperation):
            row = self.combined(node, self.branch(node.this, scope), self.branch(node.expression, scope))
            return self.sorted_result(node, row, scope)
        if isinstance(node, exp.Subquery | exp.Paren):
            if not _is_joined(node.this):
                return self.sorted_result(node, self.query(node.this, scope), scope)
            self.join(node.this, scope)
            return scope.row
        if isinstance(node, exp.Select):
            return self.select(node, scope)
        if isinstance(node, exp.Values):
            return self.listed_rows(node, scope)
        return self.source(node, scope)

    def sorted_result(self, node: Any, row: Value, scope: NameScope) -> Value:
        """Follow the ORDER BY after a set operation or a query in brackets, which sees only the query's columns."""
        if order := node.args.get("order"):
            self.value(order, NameScope(scope, rows=[side_by_side(row)]))
            self._read_numbered([key.this for key in order.expressions], row)
        return row

    def _read_numbered(self, keys: list[Any], row: Value) -> None:
        """Read the columns that `ORDER BY 2` and `GROUP BY 2` stand for, which a `*` may have given."""
        columns = list((row.fields or {}).values()) if row.is_closed else []
        for key in keys:
            if isinstance(key, exp.Literal) and key.is_int and 0 < int(key.name) <= len(columns):
                self.read(columns[int(key.name) - 1])

    def branch(self, node: Any, scope: NameScope) -> Value:
        """Return the row of one side of a set operation."""
        return self.query(node, scope)

    def combined(self, node: exp.SetOperation, left: Value, right: Value) -> Value:
        return row_of_set_operation(self, node, left, right)

    def pivoted(self, node: exp.Pivot, scope: NameScope) -> Value:
        return row_of_pivot(self, node, scope)

    def called(self, node: Any, scope: NameScope, piped: Value | None = None) -> Value:
        return row_of_call(self, node, scope, piped)

    def listed_rows(self, node: exp.Values, scope: NameScope) -> Value:
        rows = [[self.value(cell, scope) for cell in row.expressions] for row in node.expressions]
        cells = (frozenset().union(*(cell.origins for cell in column)) for column in zip(*rows, strict=False))
        return struct(Value(f"column{number}", origins) for number, origins in enumerate(cells, 1))

    def with_tables(self, node: Any, outer: NameScope) -> NameScope:
        scope = NameScope(outer)
        if not (clause := node.args.get("with_")):
            return scope
        tables = _in_order_of_use(clause.expressions) if clause.recursive else clause.expressions
        for table in tables:
            if isinstance(table.this, exp.DML):
                raise NotUnderstood(f"`{table.alias}` changes a table inside WITH", "change a table inside WITH")
            is_recursive = clause.recursive and table.alias.lower() in _bare_names(table)
            scope.tables[table.alias.lower()] = self.common_table(table, scope, is_recursive)
        return scope

    def common_table(self, table: exp.CTE, scope: NameScope, is_recursive: bool) -> Value:
        names = table.alias_column_names
        if not is_recursive:
            return renamed(self.query(table.this, scope), names)
        body = table.this.unnest()
        name = table.alias.lower()
        row = self.query(body.this, scope) if isinstance(body, exp.SetOperation) else struct([], [Value()])
        row = renamed(row, names)
        for _ in range(self.most_rounds):
            if scope.tables.get(name) == row:
                break
            scope.tables[name] = row
            row = renamed(self.query(table.this, scope), names)
        return row

    def select(self, node: exp.Select, scope: NameScope) -> Value:
        if from_clause := node.args.get("from_"):
            self.join(from_clause.this, scope)
        self.joins(node, scope)
        if node.args.get("laterals") or node.args.get("pivots") or node.args.get("match"):
            raise NotUnderstood(
                "it reshapes a query in a way that is not followed", "reshape a query in a way that is not followed"
            )
        columns = scope.selected = []
        rest: list[Value] = []
        for selected in node.expressions:
            if _star(selected):
                expanded = self._expand_star(selected, scope)
                columns += (expanded.fields or {}).values()
                rest += expanded.rest
            else:
                columns.append(self.named(selected, scope))
        row, scope.selected = struct(columns, rest), []
        projected = row if row.is_fully_named else struct(row.named.values())
        self.clauses(node, row, scope, NameScope(scope, rows=[projected]))
        return next(iter(row.fields.values())) if node.args.get("kind") == "VALUE" and row.fields else row

    def clauses(self, node: exp.Select, row: Value, scope: NameScope, projected: NameScope) -> None:
        """Follow what filters, groups and sorts a SELECT. `projected` also has the names that it gives."""
        for clause in node.iter_expressions():
            if clause.arg_key not in ("with_", "from_", "joins", "expressions", "into"):
                self.value(clause, projected if clause.arg_key in _AFTER_PROJECTION else scope)
            if isinstance(clause, exp.Group | exp.Order):
                self._read_numbered(
                    [key.this if isinstance(key, exp.Ordered) else key for key in clause.expressions], row
                )

    def _expand_star(self, selected: Any, scope: NameScope) -> Value:
        if isinstance(selected, exp.Column):
            row = self.path([part.name for part in selected.parts[:-1]], scope)
            self.read(row.altered(unsure=frozenset()))  # it may be a struct column, which is then named
            is_unknown = row.fields == {} and not row.rest
            row = side_by_side(Value(origins=row.origins, unsure=row.unsure) if is_unknown else row)
        elif isinstance(selected, exp.Dot):
            row = side_by_side(self.value(selected.this, scope))
        else:
            row = scope.row
        replaced = {column.alias: self.named(column, scope) for column in _star(selected).args.get("replace") or ()}
        excluded = [column.name for column in _star(selected).args.get("except_") or ()]
        for name in (*excluded, *replaced):
            self.read(row.child(name))
        return row.without(excluded).replacing(replaced)

    def join(self, node: Any, scope: NameScope) -> None:
        first_source, first_row = len(scope.sources), len(scope.rows)
        if isinstance(node, exp.Subquery) and not node.alias and isinstance(node.this, exp.Table | exp.Subquery):
            self.join(node.this, scope)  # it is a table or a join in brackets
        elif array := self._array(node, scope):
            self.add_elements(array, node, scope)
        else:
            scope.add(self.source(node, scope))
        for pivot in node.args.get("pivots") or ():
            row = self.pivoted(pivot, NameScope(scope.outer, scope.sources[first_source:], scope.rows[first_row:]))
            scope.sources[first_source:], scope.rows[first_row:] = [row], [row]
        self.joins(node, scope, first_row)

    def joins(self, node: Any, scope: NameScope, first_row: int = 0) -> None:
        for join in node.args.get("joins") or ():
            middle = len(scope.rows)
            self.joined_side(join, scope)
            if condition := join.args.get("on"):
                self.condition(condition, scope)
            if join.args.get("using") or join.method == "NATURAL":
                left, right = side_by_side(*scope.rows[first_row:middle]), side_by_side(*scope.rows[middle:])
                scope.rows[first_row:] = [self._row_after_using(join, left, right, scope)]
            self.end_join(join)

    def joined_side(self, join: exp.Join, scope: NameScope) -> None:
        self.join(join.this, scope)

    def end_join(self, join: exp.Join) -> None:
        """Do nothing. A reader that follows what decides the rows has the whole join at this point."""

    def condition(self, node: Any, scope: NameScope) -> None:
        self.value(node, scope)

    def shared_column(self, join: exp.Join, left: Value, right: Value) -> Value:
        """Return the one column that USING makes of two."""
        if join.side == "FULL":
            return unite(left, right)
        return right if join.side == "RIGHT" else left

    def _row_after_using(self, join: exp.Join, left: Value, right: Value, scope: NameScope) -> Value:
        """Return the row after USING: each shared column once, then the rest of each side."""
        if using := join.args.get("using"):
            names = [column.name for column in using]
        else:
            names = [column.name for column in left.named.values() if right.knows(column.name)]
        shared = []
        for name in names:
            from_left = self.read(left.child(name) or scope.source(name))
            from_right = self.read(right.child(name) or scope.source(name))
            value = self.shared_column(join, from_left, from_right)
            shared.append(value.with_name(value.name if value.name.lower() == name.lower() else name))
        return side_by_side(struct(shared), left.without(names), right.without(names))

    def _array(self, node: Any, scope: NameScope) -> Value | None:
        """Return the array that an item of FROM reads. `orders.items` is one if a source is called `orders`."""
        if isinstance(node, exp.Unnest):
            array, *others = (self.value(argument, scope) for argument in node.expressions)
            if others:
                return Value(unsure=self.lose([array, *others], "an UNNEST of several arrays"))
            return array
        if self.is_bigquery and isinstance(node, exp.Table) and node.db and not node.meta.get("quoted_table"):
            parts = [part.name for part in node.parts]
            owner = not isinstance(node.this, exp.Func) and scope.source(parts[0])
            if owner and owner.child(parts[1]):
                return self.read(self.path(parts, scope))
        return None

    def add_elements(self, array: Value, node: Any, scope: NameScope) -> None:
        element = array.altered(name=next(iter(node.alias_column_names), node.alias_or_name), is_element=True)
        scope.sources.append(element)
        # Columns that are listed in brackets and given an alias are far more often plain values than structs.
        listed = node.expressions[0] if isinstance(node, exp.Unnest) and element.name else None
        is_listed = isinstance(listed, exp.Array) and not listed.find(exp.Query)
        is_plain = not (element.fields or element.rest) and (element.is_closed or is_listed)
        scope.rows.append(struct([element]) if is_plain else element)
        if isinstance(offset := node.args.get("offset"), exp.Expr):
            scope.rows.append(struct([self.position_in(array).with_name(offset.name)]))

    def position_in(self, array: Value) -> Value:
        """Return the column that WITH OFFSET adds."""
        return Value()

    def source(self, node: Any, scope: NameScope) -> Value:
        if isinstance(node, exp.Table) and not isinstance(node.this, exp.Func):
            row = self.table(node, scope)
            if moment := node.args.get("version"):
                self.value(moment, scope.without_columns())
        elif isinstance(node, exp.Subquery | exp.Values):
            row = self.query(node, scope.without_columns())
        elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
            row = self.query(node.this, scope)
        elif isinstance(node, exp.Table | exp.Lateral):
            row = self.called(node, scope)
        else:
            what = f"{node.key.upper()} as a table, which is not followed"
            raise NotUnderstood(f"it uses {what}", f"use {what}")
        if row.is_closed and not row.fields and row.name:  # it was selected AS VALUE, and has no fields
            row = struct([row.with_name("")])
        alias = node.alias or node.meta.get(WHOLE_NAME) or node.alias_or_name
        return renamed(row, node.alias_column_names).with_name(alias)

    def table(self, node: exp.Table, scope: NameScope) -> Value:
        if not node.db:
            for enclosing in scope.chain():
                if node.name.lower() in enclosing.tables:
                    return enclosing.tables[node.name.lower()]
        if self.is_temporary(node):
            row, inputs = self.temporary[node.name]
            self.inputs |= inputs
            return row
        if any(part.name.upper().startswith(("INFORMATION_SCHEMA", "__TABLES__", "PG_CATALOG")) for part in node.parts):
            return Value()
        if node.name.upper() == "DUAL" and not node.db and not node.this.quoted:
            return struct([])
        name = self.name(node)
        return self.wildcard(name, node) if name.table.endswith("*") else self.stored_table(name)

    def wildcard(self, name: TableName, node: exp.Table) -> Value:
        tables = self.matches(name, Suffixes.of(node)) if self.matches else [name]
        return overlaid([self.stored_table(table) for table in tables])

    def stored_table(self, name: TableName) -> Value:
        self.inputs.add(name)
        self.reads.add(Origin(name))
        return self.rewritten.get(name) or self.row_in_warehouse(name)

    def row_in_warehouse(self, name: TableName) -> Value:
        known = self._shapes(name)
        return known.stored_at(Origin(name)).with_name("") if known else stored(Origin(name))


def _star(selected: Any) -> Any:
    """Return the `*` of `*`, `alias.*` or `expression.*`, or None for any other item."""
    star = selected
    if isinstance(selected, exp.Dot):
        star = selected.expression
    elif isinstance(selected, exp.Column):
        star = selected.this
    return star if isinstance(star, exp.Star) else None


def _is_joined(node: Any) -> bool:
    return isinstance(node, exp.Table | exp.Subquery) and bool(node.args.get("joins") or node.args.get("pivots"))


def _bare_names(node: exp.Expr) -> set[str]:
    return {table.name.lower() for table in node.find_all(exp.Table) if not table.db}


def _in_order_of_use(tables: list[exp.CTE]) -> list[exp.CTE]:
    """Sort the tables of a WITH RECURSIVE, where one may read another that comes after it."""
    named = {table.alias.lower(): table for table in tables}
    needs = {name: sorted(_bare_names(table) & named.keys() - {name}) for name, table in named.items()}
    try:
        return [named[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError:
        raise NotUnderstood(
            "two tables of a WITH RECURSIVE read each other", "have tables in a WITH RECURSIVE that read each other"
        ) from None
