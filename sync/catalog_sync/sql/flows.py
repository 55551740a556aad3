"""Follows only the values that a query passes on, and not the columns that it counts, sorts or filters by."""

from typing import Any

from sqlglot import exp

from catalog_sync.sql.pipes import PipeReader
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Value

_COUNTS = (exp.Count, exp.CountIf, exp.ApproxDistinct, exp.Hll, exp.Grouping)
_STATISTICS = (exp.Sum, exp.Avg, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop)
_CORRELATIONS = (exp.Corr, exp.CovarPop, exp.CovarSamp)
_HIDERS = (*_COUNTS, *_STATISTICS, *_CORRELATIONS, exp.LogicalAnd, exp.LogicalOr, exp.Exists)
# These give their first argument. The others only pick or sort the rows.
_PICKERS = (exp.Window, exp.Order, exp.Limit, exp.Filter, exp.HavingMax, exp.ArgMax, exp.ArgMin)


class FlowReader(PipeReader):
    def value(self, node: Any, scope: NameScope) -> Value:
        return Value() if self.is_ignored(node) else super().value(node, scope)

    def is_ignored(self, node: Any) -> bool:
        return (
            isinstance(node, _HIDERS)
            or (isinstance(node, exp.Is) and isinstance(node.expression, exp.Null))
            or (isinstance(node, exp.Dot) and node.this.name.upper() == "HLL_COUNT")
            or (isinstance(node.parent, _PICKERS) and node.arg_key != "this")
        )
