"""Works out the columns that set operations, PIVOT, UNPIVOT and MATCH_RECOGNIZE give."""

import re
from dataclasses import replace
from itertools import chain
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import column_key
from catalog_sync.sql.expressions import ExpressionReader
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.syntax.bigquery import MATCH_RECOGNIZE
from catalog_sync.sql.value import Value, lost, side_by_side, struct, unite, unknown_of_both

_BY_NAME = "a union by name of columns that are not known"
_PIVOT = "a pivot whose columns have no known names"


def row_of_set_operation(reader: ExpressionReader, node: exp.SetOperation, left: Value, right: Value) -> Value:
    """Return the row of a set operation. Only UNION takes values from its right side."""
    is_union = isinstance(node, exp.Union)
    if not node.args.get("by_name"):
        if not (left.is_closed and right.is_closed and len(left.fields or ()) == len(right.fields or ())):
            reader.unfollowed |= left.origins | right.origins
        return unite(left, right) if is_union else left
    mode = "FULL" if node.kind == "OUTER" else node.kind

    def column(name: str) -> Value:
        from_left = left.child(name)
        from_right = right.child(name) if is_union else None
        if from_left and from_right:
            return unite(from_left, from_right).with_name(name)
        return (from_left or from_right or Value()).changed().with_name(name)

    if chosen := node.args.get("on"):
        return struct(column(identifier.name) for identifier in chosen)
    left_names = [field.name for field in left.named.values()]
    right_only_names = [field.name for key, field in right.named.items() if key not in left.named]
    if mode == "INNER":
        shared = [name for name in left_names if right.knows(name)]
        if left.is_closed and right.is_closed:
            return struct(map(column, shared))
        # A column that only one side is known to have may or may not be in the result.
        unsure = [column(name) for name in left_names + right_only_names if left.child(name) and right.child(name)]
        reader.unfollowed |= left.origins | right.origins
        unknown = _unknown_of(left, right, is_union) if left.rest and right.rest else []
        return struct(map(column, shared), [struct(unsure, unknown)])
    names = left_names if mode == "LEFT" else left_names + right_only_names
    rest = left.rest or (right.rest if mode == "FULL" else ())
    if rest and is_union:
        reader.unfollowed |= right.origins
    if left.rest and right.rest:
        rest = tuple(_unknown_of(left, right, is_union))
    if mode == "FULL" and left.rest and right.rest:  # either side may lack any of them
        rest = (Value(unsure=lost([struct([], rest)], _BY_NAME)),)
    row = struct(map(column, names), [source.changed() for source in rest])
    if mode == "LEFT" and left.rest and is_union:  # the right's other columns are kept only if the left has them
        others = lost([right.child(name) or Value() for name in right_only_names], _BY_NAME)
        row = struct(row.named.values(), [source.perhaps_from(others) for source in row.rest])
    return row


def _unknown_of(left: Value, right: Value, is_union: bool) -> list[Value]:
    return [source.changed() for source in (unknown_of_both(left, right) if is_union else left.rest)]


def row_of_pivot(reader: ExpressionReader, node: exp.Pivot, scope: NameScope) -> Value:
    """Apply a PIVOT, an UNPIVOT or a MATCH_RECOGNIZE to the row of the scope."""
    if node.expressions[0].name == MATCH_RECOGNIZE:
        row = _match_recognize(reader, node.expressions[0], scope)
    elif node.args.get("unpivot"):
        row = _unpivot(reader, node, scope)
    else:
        row = _pivot(reader, node, scope)
    return row.with_name(node.alias)


def _pivot(reader: ExpressionReader, node: exp.Pivot, scope: NameScope) -> Value:
    (choice,) = node.fields
    chooser = reader.value(choice.this, scope).origins
    totals = [(total.alias, reader.value(total, scope).also_from(chooser)) for total in node.expressions]
    added: list[Value] = []
    for pivot_value in choice.expressions:
        chosen = reader.value(pivot_value.unalias(), scope).origins
        added += [total.also_from(chosen).with_name(_pivot_name(alias, pivot_value)) for alias, total in totals]
    aliases = {source.name.lower() for source in scope.sources}
    used = []
    for expression in (choice.this, *node.expressions):
        for column in expression.find_all(exp.Column):
            path = [part.name for part in column.parts]
            is_qualified = len(path) > 1 and path[0].lower() in aliases
            used.append(path[1] if is_qualified else path[0])
    kept = scope.row.without(used)
    if not all(column.name for column in added):
        reader.unfollowed |= struct(added).origins
        if not kept.is_closed:
            unknown = Value(unsure=lost([struct(added, kept.rest)], _PIVOT))  # any name may be the new column's
            kept = struct(kept.named.values(), [unknown])
    return side_by_side(kept, struct(added))


def _pivot_name(prefix: str, value: Any) -> str:
    """Name a pivot column as BigQuery does. The name is left empty where its rule is not certain."""
    if value.alias:
        name = value.alias
    elif isinstance(value, exp.Null | exp.Boolean):
        name = value.sql().upper()
    elif value.is_string:
        name = value.name if re.fullmatch(r"[A-Za-z_]\w*", value.name, re.ASCII) else ""
    elif value.is_int:
        number = value.to_py()
        if number < 0:
            name = f"minus_{-number}"
        elif prefix:
            name = str(number)
        else:
            name = f"_{number}"
    else:
        name = ""
    return f"{prefix}_{name}" if prefix and name else name


def _unpivot(reader: ExpressionReader, node: exp.Pivot, scope: NameScope) -> Value:
    def members(group: Any) -> list[Any]:
        bare = group.unalias().unnest()
        return bare.expressions if isinstance(bare, exp.Tuple) else [bare]

    (choice,) = node.fields
    groups = [members(group) for group in choice.expressions]
    row = scope.row
    added = []
    for target, *columns in zip(members(node.expressions[0]), *groups, strict=False):
        value, *others = (reader.read(row.child(column.name)).changed() for column in columns)
        for other in others:
            value = unite(value, other)
        added.append(value.with_name(target.name))
    kept = row.without(column.name for column in chain(*groups))
    return side_by_side(kept, struct([*added, Value(choice.this.name)]))


def _match_recognize(reader: ExpressionReader, call: Any, scope: NameScope) -> Value:
    columns, definitions = (argument.unnest() for argument in call.expressions)
    symbols = [scope.row.with_name(column_key(symbol.alias)) for symbol in definitions.expressions]
    inner = replace(scope, sources=symbols + scope.sources)
    reader.origins(list(definitions.iter_expressions()), inner)
    return struct(reader.named(column, inner) for column in columns.expressions)
