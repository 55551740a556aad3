"""Finds the places where a script relies on its inputs' columns without naming them, or on their exact types."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import column_key
from catalog_sync.sql.analysis import Analysis, Script
from catalog_sync.sql.expressions import carried_arguments
from catalog_sync.sql.outputs import OutputCollector
from catalog_sync.sql.pipes import PipeReader
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Origin, Value, side_by_side, struct

_BITS = (exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseLeftShift, exp.BitwiseRightShift, exp.BitwiseNot)
_BIT_FUNCTIONS = (exp.BitwiseCount, exp.BitwiseAndAgg, exp.BitwiseOrAgg, exp.BitwiseXorAgg)
_FROM_NUMBERS = (exp.UnixToTime, exp.DateFromUnixDate, exp.DateFromParts, exp.TimestampFromParts, exp.TimeFromParts)
_SHIFTS = (exp.DateAdd, exp.DateSub, exp.DatetimeAdd, exp.DatetimeSub, exp.TimestampAdd, exp.TimestampSub)
# The arguments that take no wider type, each with the types that it refuses. None stands for all of a node's arguments.
_ANY, _FLOAT = ("NUMERIC", "BIGNUMERIC", "FLOAT64", "DATETIME"), ("FLOAT64",)
_EXACT: dict[type[exp.Expr], tuple[tuple[str, ...] | None, tuple[str, ...]]] = {
    **dict.fromkeys((*_BITS, *_BIT_FUNCTIONS, *_FROM_NUMBERS, exp.Interval, exp.UnixDate), (None, _ANY)),
    **dict.fromkeys((exp.GenerateDateArray, exp.Chr), (None, _ANY)),
    **dict.fromkeys((*_SHIFTS, exp.Left, exp.Right, exp.Repeat), (("expression", "times"), _ANY)),
    **dict.fromkeys((exp.Mod, exp.IntDiv), (None, _FLOAT)),
    exp.Bracket: (("expressions",), _ANY),
    exp.Substring: (("start", "length"), _ANY),
    exp.Window: (("partition_by",), _FLOAT),
}


@dataclass(frozen=True)
class Pairing:
    """Two rows or structs whose fields must match: by position, unless it is `by_name`."""

    what: str  # such as `a UNION`
    left: Value
    right: Value
    by_name: bool = False


@dataclass(frozen=True)
class Mention:
    """A column's name in the SQL, with what it stands for."""

    name: str
    value: Value
    namesakes: int  # the columns that it could stand for, which is too many if it is more than one


@dataclass(frozen=True)
class Ordinal:
    """A column of a `*` that is picked by its number."""

    clause: str  # `GROUP` or `ORDER`
    number: int
    row: Value


@dataclass
class Reliance:
    """The lists are in the script's order, so those of two analyses of one script line up."""

    analysis: Analysis = field(init=False)
    pairings: list[Pairing] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    ordinals: list[Ordinal] = field(default_factory=list)
    exact: dict[Origin, set[str]] = field(default_factory=dict)  # the wider types that a use of each column refuses
    passed: set[Origin] = field(default_factory=set)  # to a function whose parameters' types are not known


def reliance_of(script: Script, shapes: Shapes) -> Reliance:
    reliance = Reliance()
    for variant in reversed(script.variants()):
        reliance.analysis = variant.follow(_Collector(_Reader(variant, shapes, reliance), shapes))
    return reliance


class _Reader(PipeReader):
    most_rounds = 1

    def __init__(self, script: Script, shapes: Shapes, reliance: Reliance) -> None:
        super().__init__(script.home, shapes, script.dialect)
        self.reliance = reliance
        self._values: dict[int, Value] = {}  # of the nodes that have been read, by their `id`

    def pair(self, what: str, left: Value, right: Value, by_name: bool = False) -> None:
        self.reliance.pairings.append(Pairing(what, left, right, by_name))

    def combined(self, node: exp.SetOperation, left: Value, right: Value) -> Value:
        what = f"a{'' if isinstance(node, exp.Union) else 'n'} {node.key.upper()}"
        by_name = bool(node.args.get("by_name"))
        if by_name and (node.kind or node.args.get("on")):  # it leaves out or fills in the columns that one side lacks
            shared = [key for key in left.named if key in right.named]
            self.pair(what, struct(left.named[key] for key in shared), struct(right.named[key] for key in shared), True)
        else:
            self.pair(what, side_by_side(left), side_by_side(right), by_name)
        return super().combined(node, left, right)

    def clauses(self, node: exp.Select, row: Value, scope: NameScope, projected: NameScope) -> None:
        super().clauses(node, row, scope, projected)
        if not node.is_star:
            return
        for key in ("group", "order"):
            for item in node.args[key].expressions if node.args.get(key) else ():
                number = item.this if isinstance(item, exp.Ordered) else item
                if number.is_int:
                    self.reliance.ordinals.append(Ordinal(key.upper(), int(number.name), row))

    def query(self, node: Any, outer: NameScope) -> Value:
        row = super().query(node, outer)
        is_value = isinstance(node.parent, exp.Condition | exp.Alias) and not isinstance(node.parent, exp.Exists)
        if is_value and isinstance(node, exp.Query) and not self.gives_values(node) and node.arg_key != "expressions":
            self.pair("a subquery of one column", side_by_side(row), struct([Value()]))
        return row

    def value(self, node: Any, scope: NameScope) -> Value:
        value = self._values[id(node)] = super().value(node, scope)
        if isinstance(node, exp.Column):
            self._note_mention(node, value, scope)
            self._note_use(node, value)
        elif isinstance(node, exp.Cast) and (declared := node.to.find(exp.ColumnDef)) and declared.parent:
            fields = struct(Value(member.name) for member in declared.parent.expressions)
            self.pair("a cast to a struct", self._values.get(id(node.this), Value()), fields)
        elif keys := carried_arguments(node):
            results = [self._values.get(id(child)) for child in node.iter_expressions() if child.arg_key in keys]
            first, *others = [result for result in results if result] or [value]
            for other in others:
                self.pair("a choice between structs", struct([first]), struct([other]))
        return value

    def _note_mention(self, node: exp.Column, value: Value, scope: NameScope) -> None:
        first, *fields = (column_key(part.name) for part in node.parts)
        if source := scope.source(first):
            name, levels = next(iter(fields), ""), [[source]]
        else:
            name, levels = first, [enclosing.rows for enclosing in scope.chain()]
        counts = (sum(map(name.__eq__, _names(rows))) for rows in levels)
        self.reliance.mentions.append(Mention(name, value, next(filter(None, counts), 0) if name else 0))

    def _note_use(self, node: Any, value: Value) -> None:
        while isinstance(node.parent, exp.Paren | exp.Add | exp.Sub | exp.Mul | exp.Neg | exp.Coalesce):
            node = node.parent
        origins = value.origins if value.is_path else frozenset()
        if isinstance(node.parent, exp.Anonymous):
            self.reliance.passed |= origins
        keys, refused = _EXACT.get(type(node.parent), ((), ()))
        if keys is None or node.arg_key in keys:
            for origin in origins:
                self.reliance.exact.setdefault(origin, set()).update(refused)


def _names(rows: list[Value]) -> Iterator[str]:
    for row in rows:
        yield from (column_key(column.name) for column in (row.fields or {}).values())


class _Collector(OutputCollector):
    reader: _Reader

    def __init__(self, reader: _Reader, shapes: Shapes) -> None:
        super().__init__(reader, shapes)

    def named_by_position(self, table: exp.Table, names: list[str], row: Value) -> Value:
        named = super().named_by_position(table, names, row)
        known = None if names or self.reader.is_temporary(table) else self._shapes(self.reader.name(table))
        if names:
            target = struct(map(Value, names))
        elif known and known.is_fully_named:
            target = struct(Value(column.name) for column in known.named.values())
        else:
            target = struct([], [Value()])
        self.reader.pair("an INSERT", side_by_side(row), target)
        for origin in (origin for column in (row.fields or {}).values() for origin in column.copied):
            self.reader.reliance.exact.setdefault(origin, set()).update(_ANY)
        return named
