"""Follows the operators of a query in pipe syntax, in the form that `pipe_syntax.py` gives them."""

from dataclasses import replace
from typing import Any

from sqlglot import exp

from catalog_sync.sql.query import Reader
from catalog_sync.sql.reshaping import combined, pivoted
from catalog_sync.sql.scope import Scope
from catalog_sync.sql.syntax.pipes import MARK
from catalog_sync.sql.table_functions import called
from catalog_sync.sql.value import Value


class PipeReader(Reader):
    def select(self, node: exp.Select, scope: Scope) -> Value:
        if not (steps := _steps(node)):
            return super().select(node, scope)
        for operator, query in steps:
            self._apply(operator, query, scope)
        return scope.rows[0] if len(scope.rows) == 1 and self.gives_values(node) else scope.row

    def gives_values(self, query: Any) -> bool:
        while isinstance(query, exp.Subquery | exp.SetOperation):
            query = query.this
        selects = [one for operator, one in _steps(query) if operator in ("QUERY", "SELECT")]
        return self.gives_values(selects[-1]) if selects else super().gives_values(query)

    def _apply(self, operator: str, node: Any, scope: Scope) -> None:
        """Change the scope as the operator does. Aliases of tables last until an operator makes a new table."""
        if operator in ("FROM", "WHERE"):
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

    def _edited(self, operator: str, items: list[Any], scope: Scope) -> Value:
        row = scope.row
        if operator == "SET":
            return row.replacing({item.alias: self.named(item, scope) for item in items})
        new = {
            item.unalias().name: replace(self.read(row.child(item.unalias().name)), name=item.alias) for item in items
        }
        return row.replacing(new) if operator == "RENAME" else row.without(new)

    def _new_table(self, operator: str, node: Any, scope: Scope) -> Value:
        if operator == "AS":
            return replace(scope.row, name=node.expressions[0].name)
        if operator == "CALL":
            call = node.args["from_"].this
            return replace(called(self, call, scope.without_columns(), scope.row), name=call.alias)
        if operator == "PIVOT":
            (pivot,) = node.args["from_"].this.args["pivots"]
            return pivoted(self, pivot, scope)
        if operator == "UNION":
            row = combined(self, node, scope.row, self.query(node.expression, scope.without_columns()))
        else:
            row = self.select(node, scope) if operator == "SELECT" else self.query(node, scope)
        return replace(row, name="")


def _steps(node: Any) -> list[tuple[str, Any]]:
    call = next(iter(node.expressions), None)
    if not (isinstance(call, exp.Anonymous) and call.this == MARK):
        return []
    return [(step.name.removeprefix(MARK), step.expressions[0].this) for step in call.expressions]
