"""Follows an expression back to the columns that it is made of."""

from abc import ABC, abstractmethod
from functools import reduce
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import TableName
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.syntax.bigquery import CHAINED_CALL
from catalog_sync.sql.value import Origin, Value, lost, renamed, struct, unite

_NAMED = (exp.Alias, exp.Column)
_AROUND = (exp.Alias, exp.Paren)
_WITHOUT_COLUMNS = (exp.Literal, exp.Null, exp.Boolean, exp.Var)
# The result of these expressions has the fields of their first argument.
_WRAPPERS = (exp.IgnoreNulls, exp.RespectNulls, exp.Order, exp.Limit, exp.Window)
_SHAPE_KEEPERS = (exp.Bracket, exp.ArrayAgg, exp.AnyValue, exp.FirstValue, exp.LastValue, *_WRAPPERS)
# These give one of several values, or the elements of several arrays. Their other arguments only choose.
_CHOOSERS: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.If: ("true", "false"),
    exp.Case: ("ifs", "default"),
    **dict.fromkeys((exp.Coalesce, exp.ArrayConcat, exp.Array, exp.Distinct), ("this", "expressions")),
    **dict.fromkeys((exp.Lag, exp.Lead), ("this", "default")),
    **dict.fromkeys((exp.NthValue, exp.ArgMax, exp.ArgMin, exp.HavingMax, exp.Nullif, exp.SafeFunc), ("this",)),
    **dict.fromkeys((exp.ArrayConcatAgg, exp.ArrayReverse, exp.ArraySlice, exp.ArrayFirst, exp.ArrayLast), ("this",)),
}
_SERIES = (exp.GenerateSeries, exp.GenerateDateArray, exp.GenerateTimestampArray)
_JSON_ARRAYS = (exp.JSONValueArray, exp.JSONExtractArray, exp.JSONKeysAtDepth)
# Their elements have no fields.
_PLAIN_ARRAYS = (*_SERIES, *_JSON_ARRAYS, exp.Split, exp.RegexpExtractAll, exp.ToCodePoints)
_MOST_CALLS = 5000  # that are followed into a function's body. Functions that call each other multiply them


class ExpressionReader(ABC):
    carries_lost = False  # whether what is unsure of a column goes on among the origins of what is made from it

    def __init__(self, dialect: str) -> None:
        self.is_bigquery = dialect == "bigquery"
        self.variables: dict[str, set[TableName]] = {}  # each with the tables that its value came from
        self.variable_values: dict[str, Value] = {}
        self.functions: dict[str, exp.Create] = {}  # the temporary ones
        self._calls: list[exp.Create] = []  # those whose bodies are being read
        self._call_count = 0
        self._lambda_arguments: dict[str, Value] = {}
        self.unfollowed: set[Origin] = set()
        self.inputs: set[TableName] = set()  # of the current statement
        self.reads: set[Origin] = set()  # every table, and every column that is named

    @abstractmethod
    def query(self, node: Any, outer: NameScope) -> Value:
        """Return the row that a query or a table gives."""

    def is_ignored(self, node: Any) -> bool:
        """Tell whether an expression adds nothing to the origins of the value that it is part of."""
        return False

    def gives_values(self, query: Any) -> bool:
        """Tell whether a query selects AS STRUCT or AS VALUE."""
        while isinstance(query, exp.Subquery | exp.SetOperation):
            query = query.this
        return bool(query.args.get("kind"))

    def named(self, node: Any, scope: NameScope) -> Value:
        """Return an item of a SELECT list or a struct, under its alias or the name that it implies."""
        if isinstance(node, exp.PropertyEQ):
            return self.value(node.expression, scope).with_name(node.name)
        bare = node.unnest() if isinstance(node, exp.Paren) else node
        has_name = isinstance(bare, _NAMED) or is_field(bare)
        is_function = not self.is_bigquery and isinstance(bare, exp.Dot)  # PostgreSQL names a column after it
        return self.value(node, scope).with_name(bare.output_name if has_name or is_function else "")

    def value(self, node: Any, scope: NameScope) -> Value:
        if isinstance(node, exp.Column):
            return self.read(self.path([part.name for part in node.parts], scope))
        if isinstance(node, _AROUND):
            return self.value(node.this, scope)
        if isinstance(node, exp.Literal):
            return Value()
        if is_field(node):
            return self.read(_field(self.value(node.this, scope), node.name))
        if isinstance(node, exp.Identifier):
            return self._lambda_arguments.get(node.name.lower(), Value())
        if isinstance(node, exp.Struct):
            return struct(self.named(member, scope) for member in node.expressions)
        if isinstance(node, exp.Tuple):
            return struct(self.value(member, scope).with_name("") for member in node.expressions)
        if isinstance(node, exp.Cast) and node.to.find(exp.ColumnDef):
            return typed(self.value(node.this, scope).changed(), node.to)
        if isinstance(node, exp.Query):
            return self._subquery(node, scope)
        return self._result(node, scope)

    def _result(self, node: Any, scope: NameScope) -> Value:
        """Return what a function or an operator gives."""
        if definition := self._definition(node):
            return self._result_of_call(definition, node, scope)
        if _takes_lambda(node):
            return self._result_of_lambda(node, scope)
        if has_plain_elements(node):
            return Value(origins=self.origins(list(node.iter_expressions()), scope), fields={})
        if isinstance(node, exp.Array) and len(node.expressions) == 1:
            return self.value(node.expressions[0], scope).changed()
        if type(node) in _CHOOSERS:
            return self._chosen(node, scope)
        if isinstance(node, _SHAPE_KEEPERS) and node.this and not _is_chained_call(node):
            arguments = [child for child in node.iter_expressions() if child is not node.this]
            others = self.origins(arguments + _named_windows(node), scope)
            kept = self.value(node.this, scope).changed()
            return kept if kept.is_path or kept.fields else Value(origins=kept.origins | others)
        return Value(origins=self.origins(list(node.iter_expressions()), scope))

    def _definition(self, node: Any) -> exp.Create | None:
        """Return the temporary function that a node calls."""
        if not (self.functions and isinstance(node, exp.Anonymous)):
            return None
        is_in_dataset = isinstance(node.parent, exp.Dot) and node.arg_key == "expression"
        return None if is_in_dataset else self.functions.get(node.name.lower())

    def _result_of_call(self, definition: exp.Create, call: exp.Anonymous, scope: NameScope) -> Value:
        """Follow the arguments through a body in SQL. What any other body gives is made of them all."""
        parameters = {parameter.name.lower(): parameter for parameter in definition.this.expressions}
        names = dict(enumerate(parameters))
        arguments = dict.fromkeys(parameters, Value())
        for position, argument in enumerate(call.expressions):
            if isinstance(argument, exp.Kwarg):
                arguments[argument.this.name.lower()] = self.value(argument.expression, scope)
            else:
                arguments[names.get(position, str(position))] = self.value(argument, scope)
        properties = definition.args.get("properties") or exp.Properties()
        self._call_count += 1
        is_open = any(other is definition for other in self._calls)
        if properties.find(exp.LanguageProperty) or is_open or self._call_count > _MOST_CALLS:
            result = Value(origins=struct(arguments.values()).origins)
        else:
            row = struct(
                typed(arguments[name], parameter.args.get("kind")).with_name(name)
                for name, parameter in parameters.items()
            )
            self._calls.append(definition)
            result = self.value(definition.expression, NameScope(rows=[row])).changed()
            self._calls.pop()
        returns = properties.find(exp.ReturnsProperty)
        return typed(result, returns and returns.this).with_name("")

    def _result_of_lambda(self, call: Any, scope: NameScope) -> Value:
        """Follow ARRAY_FILTER or ARRAY_TRANSFORM, whose lambda is given each element of the array."""
        array_node, function = call.iter_expressions()
        array = self.value(array_node, scope).changed()
        names = [parameter.name.lower() for parameter in function.expressions]
        outer = self._lambda_arguments
        self._lambda_arguments = outer | dict.fromkeys(names, Value()) | dict.fromkeys(names[:1], array)
        result = self.value(function.this, scope).changed()
        self._lambda_arguments = outer
        return array if isinstance(call, exp.ArrayFilter) else result

    def _subquery(self, node: exp.Query, scope: NameScope) -> Value:
        row = self.query(node, scope)
        if node.find_ancestor(exp.Exists):  # what it selects is never used
            return Value()
        columns = list((row.fields or {}).values())
        if self.gives_values(node) or len(columns) > 1:
            return self.carrying(row.changed())
        return self.carrying(columns[0].changed() if columns else Value(origins=row.origins, unsure=row.unsure))

    def _chosen(self, node: Any, scope: NameScope) -> Value:
        """Keep the fields of structs apart, so that a field is not said to be made of its neighbours."""
        keys = _CHOOSERS[type(node)]
        children = list(node.iter_expressions())
        conditions = self.origins([child for child in children if child.arg_key not in keys], scope)
        results = [child for child in children if child.arg_key in keys and not isinstance(child, exp.Null)]
        options = [self.value(result, scope) for result in results]
        if any(option.fields for option in options):
            return reduce(unite, options).also_from(conditions)
        is_plain = any(option.is_closed for option in options)
        origins = conditions.union(*(option.origins for option in options))
        return Value(origins=origins, fields={} if is_plain and isinstance(node, exp.Array) else None)

    def origins(self, nodes: list[Any], scope: NameScope) -> frozenset[Origin]:
        """Collect the origins of expressions without recursion, since a thousand ORs nest a thousand levels deep."""
        origins: set[Origin] = set()
        while nodes:
            node = nodes.pop()
            if isinstance(node, _WITHOUT_COLUMNS) or self.is_ignored(node):
                continue
            if isinstance(node, exp.Table):
                if node.arg_key != "this":  # a statement names what it acts on under `this`
                    origins |= self.query(node, scope).origins
            elif self._is_read_whole(node):
                origins |= self.value(node, scope).origins
            else:
                nodes += node.iter_expressions()
                nodes += _named_windows(node)
        return frozenset(origins)

    def _is_read_whole(self, node: Any) -> bool:
        """Tell whether an expression may be made of something else than all of its parts."""
        if isinstance(node, (exp.Column, exp.Query)) or (isinstance(node, exp.Dot) and node.this.find(exp.Column)):
            return True
        if self._lambda_arguments and (is_field(node) or isinstance(node, exp.Identifier)):
            return True
        return bool(self._definition(node)) or _takes_lambda(node)

    def path(self, parts: list[str], scope: NameScope) -> Value:
        first, *fields = parts
        if first.lower() in self._lambda_arguments:
            return reduce(_field, fields, self._lambda_arguments[first.lower()])
        # Where a source and one of its columns share a name, only BigQuery takes the source.
        value = scope.source(first) if fields or self.is_bigquery or not scope.knows(first) else None
        is_pseudo = first.upper().startswith(("_TABLE_", "_PARTITION", "_FILE_"))
        if value is None and (not (first.lower() in self.variables or is_pseudo) or scope.knows(first)):
            # PostgreSQL and MySQL also allow SCHEMA.TABLE.COLUMN.
            is_qualified = len(fields) == 2 and not (self.is_bigquery or scope.knows(first)) and scope.source(fields[0])
            value = scope.source(fields.pop(0)) if is_qualified else scope.column(first)
        if value is None and first.lower() in self.variables:
            self.inputs |= self.variables[first.lower()]
            value = self.variable_values.get(first.lower())
        elif value is None:
            value = scope.source_ending_in(first) or scope.alias(first)
        for name in fields:
            value = _field(value or Value(), name)
        return value or Value()

    def read(self, value: Value | None) -> Value:
        if value and value.is_path:
            self.reads.update([origin for origin in value.origins if not origin.lost_in])
        return self.carrying(value or Value())

    def carrying(self, value: Value) -> Value:
        """Note what is unsure of a value that an expression uses."""
        if not value.unsure:
            return value
        self.unfollowed.update(origin.plain for origin in value.unsure)
        return value.altered(origins=value.origins | value.unsure) if self.carries_lost else value

    def lose(self, values: list[Value], place: str) -> frozenset[Origin]:
        """Note that these values cannot be followed past a place, and return their origins as lost there."""
        origins = lost(values, place)
        self.unfollowed.update(origin.plain for origin in origins)
        return origins


def typed(value: Value, kind: Any) -> Value:
    """Give a struct's fields the names in its declared type, whatever the query calls them."""
    while isinstance(kind, exp.DataType) and kind.is_type("array") and kind.expressions:
        kind = kind.expressions[0]
    if not (isinstance(kind, exp.DataType) and kind.is_type("struct")):
        return value
    names = [member.name if isinstance(member, exp.ColumnDef) else "" for member in kind.expressions]
    known = value if value.is_closed and value.fields else struct(Value(origins=value.origins) for _ in names)
    pairs = zip((renamed(known, names).fields or {}).values(), kind.expressions, strict=False)
    fields = struct(typed(field, member.args.get("kind")) for field, member in pairs)
    return fields.altered(name=value.name, origins=value.origins)


def _field(value: Value, name: str) -> Value:
    """Return a field of the value. A part of a JSON value is not in the schema, so it keeps the column's origins."""
    return value.child(name) or (Value(name) if value.fields else Value(name, value.origins, unsure=value.unsure))


def _takes_lambda(node: Any) -> bool:
    is_transform = isinstance(node, exp.Anonymous) and node.name.upper() == "ARRAY_TRANSFORM"
    if not (is_transform or isinstance(node, exp.ArrayFilter)):
        return False
    arguments = list(node.iter_expressions())
    return len(arguments) == 2 and isinstance(arguments[1], exp.Lambda)


def _named_windows(node: Any) -> list[Any]:
    """List the parts of the WINDOW clause that `OVER name` refers to."""
    if not (isinstance(node, exp.Window) and node.alias and (select := node.parent_select)):
        return []
    definitions = {window.name.lower(): window for window in select.args.get("windows") or ()}
    parts: list[Any] = []
    while node := definitions.pop(node.alias.lower(), None):
        parts += node.iter_expressions()
    return parts


def is_field(node: Any) -> bool:
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier)


def _is_chained_call(node: Any) -> bool:
    return isinstance(node, exp.Bracket) and any(index.name == CHAINED_CALL for index in node.expressions)


def carried_arguments(node: Any) -> tuple[str, ...]:
    """Name the arguments whose fields the result of an expression has too."""
    if isinstance(node, _SHAPE_KEEPERS) and not _is_chained_call(node):
        return ("this",)
    return _CHOOSERS.get(type(node), ())


def has_plain_elements(node: Any) -> bool:
    """Tell whether an expression is known to give an array whose elements have no fields."""
    if not isinstance(node, exp.Array):
        return isinstance(node, _PLAIN_ARRAYS)
    return any(isinstance(element, exp.Literal | exp.Boolean) for element in node.expressions)
