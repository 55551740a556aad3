"""Follows the operators of a query in pipe syntax, in the form that `syntax/pipes.py` gives them."""

from typing import Any

from sqlglot import exp

from catalog_sync.sql.query import QueryReader
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.syntax.pipes import MARK
from catalog_sync.sql.value import Value


class PipeReader(QueryReader):
    def select(self, node: exp.Select, scope: NameScope) -> Value:
        if not (steps := _steps(node)):
            return super().select(node, scope)
        for operator, query in steps:
            self._apply(operator, query, scope)
        return scope.rows[0] if len(scope.rows) == 1 and self.gives_values(node) else scope.row

    def gives_values(self, query: Any) -> bool:
        while isinstance(query, exp.Subquery | exp.SetOperation):
            query = query.this
        selects = [step for operator, step in _steps(query) if operator in ("QUERY", "SELECT")]
        return self.gives_values(selects[-1]) if selects else super().gives_values(query)

    def _apply(self, operator: str, node: Any, scope: NameScope) -> None:
        """Change the scope as the operator does. Aliases of tables last until an operator makes a new table."""
        if operator in ("FROM", "ROWS"):
            self.select(node, scope)
        elif operator == "JOIN":
            self.joins(node, scope)
        elif operator == "EXTEND":
            scope.rows.append(self.select(node, scope))
        elif operator == "WITH":
            scope.tables = scope.tables | self.with_tables(node, scope.without_columns()).tables
        elif operator in ("SET", "RENAME", "DROP"):
            scope.rows = [self._edited(operator, node.expressions, scope)]
        else:
            scope.reset(self._new_table(operator, node, scope))

    def _edited(self, operator: str, columns: list[Any], scope: NameScope) -> Value:
        row = scope.row
        if operator == "SET":
            return row.replacing({column.alias: self.named(column, scope) for column in columns})
        changes = {}
        for column in columns:
            old_name = column.unalias().name
            changes[old_name] = self.read(row.child(old_name)).with_name(column.alias)
        return row.replacing(changes) if operator == "RENAME" else row.without(changes)

    def _new_table(self, operator: str, node: Any, scope: NameScope) -> Value:
        if operator == "AS":
            return scope.row.with_name(node.expressions[0].name)
        if operator == "CALL":
            call = node.args["from_"].this
            return self.called(call, scope.without_columns(), scope.row).with_name(call.alias)
        if operator == "PIVOT":
            (pivot,) = node.args["from_"].this.args["pivots"]
            return self.pivoted(pivot, scope)
        if operator == "UNION":
            row = self.combined(node, scope.row, self.branch(node.expression, scope.without_columns()))
        else:
            row = self.select(node, scope) if operator == "SELECT" else self.query(node, scope)
        return row.with_name("")


def _steps(node: Any) -> list[tuple[str, Any]]:
    call = next(iter(node.expressions), None)
    if not (isinstance(call, exp.Anonymous) and call.this == MARK):
        return []
    return [(step.name.removeprefix(MARK), step.expressions[0].this) for step in call.expressions]
