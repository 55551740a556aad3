"""Works out the types of a script's columns. sqlglot gives that of each function, from those of its arguments."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types

from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.analysis import Script
from catalog_sync.sql.checks.type_names import (
    FLOAT64,
    INT64,
    LITERAL,
    NULL,
    STRUCT,
    UNKNOWN,
    array_of,
    common,
    element_of,
    is_known,
    is_number,
    name_of,
    settled,
)
from catalog_sync.sql.expressions import carried_arguments, is_field
from catalog_sync.sql.outputs import OutputCollector
from catalog_sync.sql.pipes import PipeReader
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.results import Analysis
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Origin, Value, side_by_side, struct, unite

InputTypes = Callable[[Origin], str | None]

_TYPE = "type"  # a value's origins are its types, each as the name of a table in this project
# These have the type of their first argument, whatever it is.
_TEXT_EDITS = (exp.Lower, exp.Upper, exp.Initcap, exp.Trim, exp.Pad, exp.Replace, exp.RegexpReplace)
_TEXT_PARTS = (exp.Substring, exp.Left, exp.Right)
_TIME_EDITS = (exp.DateTrunc, exp.DatetimeTrunc, exp.TimestampTrunc, exp.DateAdd, exp.DateSub)
_KEEPERS = (exp.Max, exp.Min, exp.Sum, exp.Abs, exp.Neg, *_TEXT_EDITS, *_TEXT_PARTS, *_TIME_EDITS)
# These keep it too, unless it is a DATE.
_TIME_SHIFTS = (exp.DatetimeAdd, exp.DatetimeSub, exp.TimestampAdd, exp.TimestampSub)
_NO_VALUES = (exp.DataType, exp.Var, exp.Identifier, exp.JSONPath, exp.Star, exp.Interval, exp.WeekStart, exp.Lambda)


class ColumnTypes:
    """The types of what a script writes. A type that is not known gets a name that says what it depends on."""

    def __init__(self, script: Script, shapes: Shapes, input_types: InputTypes) -> None:
        script, *_ = script.variants()
        self._reader = TypeReader(script, shapes, input_types)
        self.analysis: Analysis = script.follow(TypeCollector(self._reader, shapes))

    def of(self, output: TableName | None, dotted: str) -> str | None:
        """Return None if there is no such column."""
        value = self.analysis.outputs[output].row.at(dotted)
        return settled(self._reader.type_of(value)) if value else None


def _with_type(name: str, value: Value | None = None) -> Value:
    """Make a value of a type, with the fields of `value` if it has any."""
    origins = frozenset([Origin(TableName(_TYPE, "", name))])
    has_fields = value and (value.fields or value.rest or (value.is_path and value.fields is None))
    if value and has_fields and (STRUCT in name or not is_known(name)):
        return side_by_side(value).altered(origins=origins)
    if STRUCT in name:  # or each of its fields would be given the type of the whole
        return Value(origins=origins, fields={}, rest=(Value(),))
    return Value(origins=origins)


def _declared(kind: exp.DataType) -> Value:
    element = kind.expressions[0] if kind.is_type("array") and kind.expressions else kind
    if not element.is_type("struct"):
        return _with_type(name_of(kind))
    members = (member for member in element.expressions if isinstance(member, exp.ColumnDef) and member.kind)
    return _with_type(
        name_of(kind), struct(_declared(member.args["kind"]).with_name(member.name) for member in members)
    )


class TypeCollector(OutputCollector):
    def follow(self, statement: Any) -> None:
        super().follow(statement)
        if isinstance(statement, exp.Create) and statement.kind == "TABLE" and isinstance(statement.this, exp.Schema):
            table = statement.this.this
            listed = (column for column in statement.this.expressions if column.args.get("kind"))
            declared = {column.name: _declared(column.args["kind"]).with_name(column.name) for column in listed}
            if not self.reader.is_temporary(table) and (output := self.outputs.get(self.reader.name(table))):
                self.store(table, replace(output, row=output.row.replacing(declared)))


class TypeReader(PipeReader):
    def __init__(self, script: Script, shapes: Shapes, input_types: InputTypes) -> None:
        super().__init__(script.home, shapes, script.dialect)
        self._dialect, self._input_types = script.dialect, input_types

    def definition(self, call: Any) -> exp.Create | None:
        """Return the temporary function that a node calls."""
        return self._definition(call)

    def type_of(self, value: Value) -> str:
        if not value.origins or ((value.fields or value.rest) and not (value.is_path or _is_typed(value))):
            return STRUCT if value.fields or value.rest else f"{UNKNOWN}{column_key(value.name)}"
        name = common([self._type_at(origin, value.is_path) for origin in value.origins])
        return element_of(name) if value.is_element else name

    def _type_at(self, origin: Origin, is_path: bool) -> str:
        if origin.table.project == _TYPE:
            return origin.table.table
        if not origin.column:
            return STRUCT
        return (is_path and self._input_types(origin)) or f"{UNKNOWN}{origin.table}.{origin.column}"

    def combined(self, node: exp.SetOperation, left: Value, right: Value) -> Value:
        return super().combined(node, self._settled_row(left), self._settled_row(right))

    def _settled_row(self, row: Value) -> Value:
        """Give each column and field its type, since a union forgets which values were elements of an array."""
        fields = []
        for field in (row.fields or {}).values():
            inside = self._settled_row(field)
            fields.append(_with_type(self.type_of(field), inside).with_name(field.name))
        return struct(fields, row.rest) if fields else row

    def value(self, node: Any, scope: NameScope) -> Value:
        if isinstance(node, exp.Alias | exp.Paren | exp.Column) or (is_field(node) and node.find(exp.Column, exp.Func)):
            return super().value(node, scope)
        if isinstance(node, exp.Struct | exp.Tuple):
            return _with_type(STRUCT, super().value(node, scope))
        if isinstance(node, exp.Query):
            value = super().value(node, scope)
            return _with_type(STRUCT, value) if self.gives_values(node) and value.fields else value
        if isinstance(node, exp.Cast):
            return _declared(node.to)
        if isinstance(node, exp.Null):
            return _with_type(NULL)
        if isinstance(node, exp.Predicate | exp.Connector | exp.Not):
            return _with_type("BOOL")
        if isinstance(node, exp.Bracket | exp.Array | exp.ArrayAgg | exp.ArrayFirst | exp.ArrayLast):
            return self._of_array(node, scope)
        keys = _typing_arguments(node)
        if results := [child for child in node.iter_expressions() if child.arg_key in keys]:
            return self._common(results, scope)
        name = self._of_function(node, scope)
        return _with_type(LITERAL + name if isinstance(node, exp.Literal | exp.RawString) else name)

    def _common(self, nodes: list[Any], scope: NameScope) -> Value:
        values = [self.value(node, scope) for node in nodes]
        typed = [_with_type(self.type_of(value), value) for value in values]
        with_fields = [value for value in typed if value.fields is not None]
        fields = with_fields[0] if with_fields else None
        for other in with_fields[1:]:
            fields = unite(fields or other, other, by_name=True)
        return _with_type(common([self.type_of(value) for value in values]), fields)

    def _of_array(self, node: Any, scope: NameScope) -> Value:
        if isinstance(node, exp.Bracket | exp.ArrayFirst | exp.ArrayLast):
            array = self.value(node.this, scope)
            name = self.type_of(array)
            return _with_type(name if name == "JSON" else element_of(name), array)
        elements = self._common(node.expressions or [node.this or exp.Null()], scope)
        return _with_type(array_of(self.type_of(elements)), elements)

    def _of_function(self, node: Any, scope: NameScope) -> str:
        children = list(node.iter_expressions())
        names = [self._type_of_operand(child, scope) for child in children]
        if definition := self.definition(node):
            returns = definition.find(exp.ReturnsProperty)
            return name_of(returns.this) if returns else f"{UNKNOWN}{hash((definition.sql(), *names))}"
        if name := _of_arithmetic(node, names):
            return name
        operands = iter(map(_operand, children, names))
        arguments = {}
        for key, typed in node.args.items():
            if isinstance(typed, list):
                arguments[key] = [next(operands) if isinstance(child, exp.Expr) else child for child in typed]
            else:
                arguments[key] = next(operands) if isinstance(typed, exp.Expr) else typed
        probe = type(node)(**arguments)
        kind = annotate_types(probe, dialect=self._dialect).type
        name = name_of(kind) if kind else UNKNOWN
        return name if is_known(name) else f"{UNKNOWN}{hash((node.key, _called(node, names), *names))}"

    def _type_of_operand(self, node: Any, scope: NameScope) -> str:
        if isinstance(node, exp.Interval):
            return "INTERVAL"
        if isinstance(node, _NO_VALUES):
            return f"{UNKNOWN}{node.sql().lower()}"
        return self.type_of(self.value(node, scope))


def _typing_arguments(node: Any) -> tuple[str, ...]:
    """Name the arguments whose common type is that of the result."""
    if isinstance(node, exp.Greatest | exp.Least):
        return "this", "expressions"
    return ("this",) if isinstance(node, _KEEPERS) else carried_arguments(node)


def _called(node: Any, operands: list[str]) -> str:
    """Name a function that sqlglot does not know, or a parameter."""
    return str(node.name.lower()) if isinstance(node, exp.Anonymous) or not operands else ""


def _is_typed(value: Value) -> bool:
    """Tell whether a struct's origins are its own type, and not those of its fields."""
    return all(STRUCT in origin.table.table or UNKNOWN in origin.table.table for origin in value.origins)


def _of_arithmetic(node: Any, names: list[str]) -> str | None:
    """Give the types that need no operand's to be known, and those that sqlglot lacks or gets wrong."""
    types = list(map(settled, names))
    is_division = isinstance(node, exp.Div | exp.SafeDivide)
    if (is_division or isinstance(node, exp.Add | exp.Sub | exp.Mul)) and all(map(is_number, names)):
        name = settled(common(names))
        return FLOAT64 if is_division and name == INT64 else name
    if isinstance(node, exp.Add | exp.Sub | exp.Mul):
        if INT64 in types:
            return types[0] if types[1] == INT64 else types[1]
        if "INTERVAL" in types and "DATE" in types:
            return "DATETIME"
        if isinstance(node, exp.Sub) and types[0] == types[1] and types[0].startswith(("DATE", "TIME")):
            return "INTERVAL"
    if isinstance(node, exp.DPipe):
        return common(names) if any(map(is_known, names)) else f"{UNKNOWN}joined {names}"
    if isinstance(node, _TIME_SHIFTS) and (types[0] in ("DATETIME", "TIMESTAMP") or not is_known(types[0])):
        return types[0]
    return "DATETIME" if isinstance(node, exp.TsOrDsToDatetime | exp.Datetime) else None


def _operand(node: Any, name: str) -> Any:
    """Give sqlglot an operand that has nothing but its type."""
    if isinstance(node, (*_NO_VALUES, exp.Literal, exp.Null)):
        return node.copy()
    if is_known(name) and STRUCT not in name:
        return exp.Cast(this=exp.Null(), to=exp.DataType.build(settled(name), "bigquery"))
    return exp.column("unknown")
