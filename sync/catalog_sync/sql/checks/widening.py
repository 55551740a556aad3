"""Finds the uses that refuse a column once it has a wider type, such as FLOAT64 for INT64."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.analysis import Script
from catalog_sync.sql.checks.type_names import FLOAT64, INT64, UNKNOWN, fits, is_known, name_of, settled
from catalog_sync.sql.checks.types import InputTypes, TypeCollector, TypeReader
from catalog_sync.sql.expressions import carried_arguments
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Origin, Value

_BITS = (exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseLeftShift, exp.BitwiseRightShift, exp.BitwiseNot)
_BIT_FUNCTIONS = (exp.BitwiseCount, exp.BitwiseAndAgg, exp.BitwiseOrAgg, exp.BitwiseXorAgg)
_FROM_NUMBERS = (exp.UnixToTime, exp.DateFromUnixDate, exp.DateFromParts, exp.TimestampFromParts, exp.TimeFromParts)
_SHIFTS = (exp.DateAdd, exp.DateSub, exp.DatetimeAdd, exp.DatetimeSub, exp.TimestampAdd, exp.TimestampSub)
# No argument of these takes a wider type.
_EXACT = (*_BITS, *_BIT_FUNCTIONS, *_FROM_NUMBERS, exp.Interval, exp.UnixDate, exp.GenerateDateArray, exp.Chr)
# The first argument of these takes a wider type, and the others are counts or positions.
_EXACT_AFTER_FIRST = (*_SHIFTS, exp.Left, exp.Right, exp.Repeat, exp.Pad, exp.Round, exp.Bracket, exp.Substring)

_MATHS = (exp.Abs, exp.Sign, exp.Ceil, exp.Floor, exp.Sqrt, exp.Pow, exp.Exp, exp.Ln, exp.Log, exp.Greatest, exp.Least)
_SAFE_MATHS = (exp.SafeAdd, exp.SafeSubtract, exp.SafeMultiply, exp.SafeDivide, exp.SafeNegate, exp.GenerateSeries)
_TRUNCATIONS = (exp.DateTrunc, exp.DatetimeTrunc, exp.TimestampTrunc, exp.LastDay)
_OF_DAYS = (exp.DateDiff, exp.DatetimeDiff, exp.Extract, exp.Date, exp.Timestamp, exp.TsOrDsToDate, exp.TimeToStr)
_OF_ANYTHING = (exp.AggFunc, exp.Struct, exp.Unnest, exp.ArraySize, exp.JSONFormat, exp.Concat, exp.Connector)
# Every argument of these takes a wider type.
_LENIENT = (*_MATHS, *_SAFE_MATHS, *_TRUNCATIONS, *_OF_DAYS, *_OF_ANYTHING)
_NO_OPERANDS = (exp.DataType, exp.Var, exp.Identifier, exp.JSONPath, exp.Star, exp.Lambda, exp.Table)


@dataclass
class Widening:
    """What wider types in its inputs do to a script."""

    refused: list[str] = field(default_factory=list)  # the places that do not take them, such as `MOD(n, 2)`
    unsure: list[str] = field(default_factory=list)  # those that may not
    columns: dict[str, tuple[str, str]] = field(default_factory=dict)  # its own that change, with both types

    def note(self, place: str, is_taken: bool | None) -> None:
        if not is_taken:
            (self.unsure if is_taken is None else self.refused).append(place)


def widening_of(script: Script, shapes: Shapes, old_types: InputTypes, new_types: InputTypes) -> Widening:
    """Work out the type of every expression twice, and judge each one that differs by where it stands."""
    widening = Widening()
    for variant in script.variants():
        old, new = _Reader(variant, shapes, old_types), _Reader(variant, shapes, new_types)
        old_outputs = variant.follow(_Collector(old, shapes)).outputs
        new_outputs = variant.follow(_Collector(new, shapes)).outputs
        for key, (node, name) in new.types.items():
            if key in old.types and old.types[key][1] != name:
                widening.note(_quoted(node.parent), _is_taken(node, new))
        for (_, _, was), (column, declared, name) in zip(old.declared, new.declared, strict=False):
            if was != name:
                widening.note(f"the column `{column}`", fits(name, declared))
        modified = set(_modified_tables(variant, new))
        for table, output in new_outputs.items():
            for column, value in output.row.walk():
                was = settled(old.type_of(old_outputs[table].row.at(column) or value))
                name = settled(new.type_of(value))
                if was == name:
                    continue
                if table and table in modified:
                    stored = old_types(Origin(table, column_key(column))) or was
                    widening.note(f"the column `{column}`", fits(name, stored))
                else:
                    widening.columns[column_key(column)] = was, name
    return widening


class _Reader(TypeReader):
    """Also reads the operands that a result's type does not depend on, and keeps every type."""

    def __init__(self, script: Script, shapes: Shapes, input_types: InputTypes) -> None:
        super().__init__(script, shapes, input_types)
        self.types: dict[int, tuple[Any, str]] = {}  # each node with its type, by the node's `id`
        self.declared: list[tuple[str, str, str]] = []  # a column of CREATE TABLE, its type, and the one that it gets

    def value(self, node: Any, scope: NameScope) -> Value:
        value = super().value(node, scope)
        self.types[id(node)] = node, self.type_of(value)
        if not isinstance(node, exp.Query):
            for operand in node.flatten() if isinstance(node, exp.Connector) else node.iter_expressions():
                if id(operand) not in self.types and not isinstance(operand, _NO_OPERANDS):
                    self.value(operand, scope)
        return value

    def pivoted(self, node: exp.Pivot, scope: NameScope) -> Value:
        if node.args.get("unpivot"):
            for column in node.fields[0].expressions:
                self.value(column, scope)
        return super().pivoted(node, scope)

    def types_of(self, nodes: Iterable[Any]) -> list[str]:
        return [settled(self.types[id(node)][1]) for node in nodes if id(node) in self.types]


class _Collector(TypeCollector):
    reader: _Reader

    def follow(self, statement: Any) -> None:
        is_declared = isinstance(statement, exp.Create) and isinstance(statement.this, exp.Schema)
        if is_declared and isinstance(statement.expression, exp.Query):
            row = self.reader.query(statement.expression, NameScope())
            for column, value in zip(statement.this.expressions, (row.fields or {}).values(), strict=False):
                if kind := column.args.get("kind"):
                    self.reader.declared.append((column.name, name_of(kind), self.reader.type_of(value)))
        super().follow(statement)


def _modified_tables(script: Script, reader: _Reader) -> Iterator[TableName]:
    """Yield the tables whose columns keep their types, since the script puts values in them as they are."""
    for statement in script.statements:
        if isinstance(statement, exp.Insert | exp.Update | exp.Merge):
            table = statement.this.find(exp.Table)
            if table and table.name not in reader.temporary:
                yield reader.name(table)


def _is_taken(node: Any, reader: _Reader) -> bool | None:
    """Tell whether an operand may have its new type. Return None if that is not known."""
    (name,) = reader.types_of([node])
    is_taken = _takes(node.parent, node, name, reader)
    return is_taken if is_known(name) else is_taken or None


def _takes(user: Any, node: Any, name: str, reader: _Reader) -> bool | None:
    if isinstance(user, _EXACT):
        return False
    if isinstance(user, _EXACT_AFTER_FIRST):
        return bool(node.arg_key == "this")
    if isinstance(user, exp.Mod | exp.IntDiv) or node.arg_key == "partition_by":
        return name != FLOAT64 if is_known(name) else None
    if isinstance(user, exp.Add | exp.Sub):  # only a whole number of days is added, and only to a DATE
        operands = set(reader.types_of(user.iter_expressions()))
        return operands != {"DATETIME", INT64} and not ("DATE" in operands and name != "DATETIME")
    if isinstance(user, exp.ArrayConcat) or (isinstance(user, exp.In) and isinstance(user.parent, exp.Pivot)):
        operands = set(reader.types_of(user.iter_expressions()))
        return len(operands) == 1 if all(map(is_known, operands)) else None
    if isinstance(user, exp.Cast):
        return not user.to.is_type("boolean") and (not user.to.is_type("array") or name == name_of(user.to))
    if isinstance(user, exp.Struct) and isinstance(user.parent, exp.Cast):
        members = user.parent.to.expressions[node.index : node.index + 1]
        return fits(name, name_of(members[0].args.get("kind") or members[0])) if members else None
    if isinstance(user, exp.Anonymous):
        return fits(name, _parameter_type(reader.definition(user), node.index))
    return True if not isinstance(user, exp.Func) or isinstance(user, _LENIENT) or carried_arguments(user) else None


def _parameter_type(function: exp.Create | None, position: int) -> str:
    parameters = function.this.expressions if function else []
    kind = parameters[position].args.get("kind") if position < len(parameters) else None
    return name_of(kind) if isinstance(kind, exp.DataType) else UNKNOWN


def _quoted(node: Any) -> str:
    text = " ".join(node.sql("bigquery", comments=False).replace("`", "").split())
    return f"`{text}`" if len(text) <= 60 else f"`{text[:59]}…`"
