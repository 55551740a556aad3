"""Reads what a query says of the `_TABLE_SUFFIX` of a wildcard table."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

_COMPARISONS: dict[type[exp.Expr], Callable[[str, str], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
_DATE = re.compile(r"\d{6}|%[Yy]%m|%m%d")  # a date, or the format of one


@dataclass(frozen=True)
class Suffixes:
    condition: Any = None  # the WHERE that chooses among the tables
    alias: str = ""  # of the wildcard
    texts: tuple[str, ...] = ()  # the strings that stand beside the suffix, anywhere in the query

    @classmethod
    def of(cls, table: exp.Table) -> "Suffixes":
        if not (select := table.parent_select):
            return cls()
        texts: list[str] = []
        for column in filter(_is_suffix, select.find_all(exp.Column)):
            around = column.find_ancestor(exp.Predicate, exp.Alias, exp.Select)
            if around and not isinstance(around, exp.Select) and column.parent_select is select:
                texts += [literal.name for literal in around.find_all(exp.Literal) if literal.is_string]
        where = select.args.get("where")
        return cls(where and where.this, table.alias.lower(), tuple(texts))

    @property
    def are_dates(self) -> bool:
        return any(map(_DATE.search, self.texts))

    @property
    def may_be_dates(self) -> bool:
        return any(text[:1].isdigit() for text in self.texts) or self.allow("20240101")

    @property
    def listed(self) -> list[str]:
        """The only suffixes that the condition lets through, if it names them."""
        if self.allow("\0") or self.allow("\uffff"):
            return []
        for node in self.condition.find_all(exp.Predicate):
            if _is_suffix(node.this) and not isinstance(node, exp.EQ | exp.In):
                return []
        return sorted(set(filter(self.allow, self.texts)))

    def allow(self, suffix: str) -> bool:
        """Tell whether a table with this suffix may be read. What cannot be worked out is taken to allow it."""
        return self._holds(self.condition, suffix) is not False

    def _holds(self, node: Any, suffix: str) -> bool | None:
        if isinstance(node, exp.Paren):
            return self._holds(node.this, suffix)
        if isinstance(node, exp.Not):
            inner = self._holds(node.this, suffix)
            return None if inner is None else not inner
        if isinstance(node, exp.And | exp.Or):
            decisive = isinstance(node, exp.Or)
            results = {self._holds(operand, suffix) for operand in node.flatten()}
            if decisive in results:
                return decisive
            return None if None in results else not decisive
        if not (isinstance(node, exp.Predicate) and _is_suffix(node.this)):
            return None
        others = [child for child in node.iter_expressions() if child is not node.this]
        if node.this.table.lower() not in ("", self.alias) or not all(other.is_string for other in others):
            return None
        result = _compared(node, suffix, [other.name for other in others])
        return not result if result is not None and node.args.get("negate") else result


def _is_suffix(node: Any) -> bool:
    return isinstance(node, exp.Column) and node.name.upper() == "_TABLE_SUFFIX"


def _compared(node: Any, suffix: str, texts: list[str]) -> bool | None:
    if isinstance(node, exp.In):
        return suffix in texts
    if isinstance(node, exp.Between):
        return bool(node.args["low"].name <= suffix <= node.args["high"].name)
    if isinstance(node, exp.Like) and "\\" not in texts[0] and texts[0].count("%") < 4:
        pattern = re.escape(texts[0]).replace("%", ".*").replace("_", ".")
        return bool(re.fullmatch(pattern, suffix))
    compare = _COMPARISONS.get(type(node))
    return compare(suffix, texts[0]) if compare else None
