"""Works out the columns that a table function gives. Those of a function that is not listed here are unknown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from catalog_sync.sql.expressions import ExpressionReader
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.syntax.pipes import MARK
from catalog_sync.sql.value import Value, side_by_side, struct


@dataclass
class _Call:
    reader: ExpressionReader
    arguments: dict[int | str, Any]  # by position or by name
    tables: list[Value]
    scalars: list[Value]

    def column_names(self, position: int, name: str) -> list[str] | None:
        """Return the column names that an argument gives, or None if they are not written out."""
        node = self.arguments.get(name, self.arguments.get(position))
        if node is None:
            return []
        names = []
        entries = node.expressions if isinstance(node, exp.Array) else [node]
        for entry in entries:
            literal = entry.expressions[0] if isinstance(entry, exp.Tuple | exp.Struct) else entry
            if not literal.is_string:
                return None
            names.append(literal.name)
        return names

    def columns(self, names: list[str] | None) -> list[Value]:
        return [self.reader.read(self.tables[0].child(name)).with_name(name) for name in names or ()]

    def made_of(self, position: int, name: str) -> Value:
        return Value(origins=struct(self.columns(self.column_names(position, name))).origins)

    def open_row(self, row: Value) -> Value:
        """Return a row of unknown columns. Any that has the name of a column of `row` is that column."""
        unsure = self.reader.lose([*self.tables, *self.scalars], "a table function whose columns are not known")
        rest = tuple(source.perhaps_from(unsure) for source in row.rest or [Value()])
        return struct([], [row.altered(rest=rest, unsure=row.unsure | unsure)])


def row_of_call(reader: ExpressionReader, node: Any, scope: NameScope, piped: Value | None = None) -> Value:
    """Return the row of a call in FROM. `piped` is the table that `|> CALL` passes as the first argument."""
    function = node.this
    if not reader.is_bigquery:
        return Value(origins=reader.value(function, scope).origins)
    call = _Call(reader, {}, [piped] if piped else [], [])
    for position, argument in enumerate(function.iter_expressions(), len(call.tables)):
        is_named = isinstance(argument, exp.Kwarg)
        value = argument.expression if is_named else argument
        call.arguments[argument.this.name.lower() if is_named else position] = value
        if isinstance(value, exp.Query):
            call.tables.append(side_by_side(reader.query(value, scope)))
        else:
            call.scalars.append(reader.value(value, scope))
    name = function.name.removeprefix(MARK).upper()
    if call.tables and not node.args.get("db") and name in _FUNCTIONS:
        return _FUNCTIONS[name](call)
    return call.open_row(struct([]))


def _appends(call: _Call) -> Value:
    return side_by_side(call.tables[0], struct([Value("_CHANGE_TYPE"), Value("_CHANGE_TIMESTAMP")]))


def _changes(call: _Call) -> Value:
    row = _appends(call)
    return row.altered(rest=row.rest or (Value(),))  # BigQuery may add further columns about the change


def _gap_fill(call: _Call) -> Value:
    time = call.column_names(1, "ts_column")
    keys = call.column_names(3, "partitioning_columns")
    values = call.column_names(4, "value_columns")
    if not time or keys is None or not values:
        return call.open_row(call.tables[0].changed())
    return struct(call.columns(time + keys + values)).changed()


def _range_sessionize(call: _Call) -> Value:
    call.columns(call.column_names(2, "partitioning_columns"))
    return side_by_side(call.tables[0], struct([call.made_of(1, "range_column").with_name("session_range")]))


def _vector_search(call: _Call) -> Value:
    if len(call.tables) != 2 or not isinstance(call.arguments.get(2), exp.Query):
        return call.open_row(struct([]))
    base, query = call.tables
    searched = call.column_names(1, "column_to_search") or []
    asked = [call.reader.read(query.child(name)) for name in call.column_names(3, "query_column_to_search") or searched]
    distance = Value("distance", struct(call.columns(searched) + asked).origins)
    return struct([query.with_name("query"), base.with_name("base"), distance])


def _forecast(call: _Call) -> Value:
    data = call.made_of(-1, "data_col")
    bounds = ("prediction_interval_lower_bound", "prediction_interval_upper_bound")
    made = [data.with_name(name) for name in ("forecast_value", *bounds)]
    made.append(call.made_of(-1, "timestamp_col").with_name("forecast_timestamp"))
    return call.open_row(struct(call.columns(call.column_names(-1, "id_cols")) + made))


def _adds_columns(call: _Call) -> Value:
    """Pass the input's columns on. What is added, and in what order, depends on the model."""
    return call.open_row(call.tables[0])


_FUNCTIONS: dict[str, Callable[[_Call], Value]] = {
    "APPENDS": _appends,
    "CHANGES": _changes,
    "GAP_FILL": _gap_fill,
    "RANGE_SESSIONIZE": _range_sessionize,
    "VECTOR_SEARCH": _vector_search,
    "AI.FORECAST": _forecast,
    **dict.fromkeys(("ML.PREDICT", "ML.GENERATE_TEXT", "ML.GENERATE_EMBEDDING"), _adds_columns),
    **dict.fromkeys(("AI.GENERATE_TEXT", "AI.GENERATE_EMBEDDING"), _adds_columns),
}
