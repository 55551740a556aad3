"""Works out the columns that set operations, PIVOT, UNPIVOT and MATCH_RECOGNIZE give."""

import re
from dataclasses import replace
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import column_key
from catalog_sync.sql.expressions import ExpressionReader
from catalog_sync.sql.scope import Scope
from catalog_sync.sql.syntax.bigquery import MATCH_RECOGNIZE
from catalog_sync.sql.value import Value, side_by_side, struct, unite


def combined(reader: ExpressionReader, node: exp.SetOperation, left: Value, right: Value) -> Value:
    """Return the row of a set operation. Only UNION takes values from its right side."""
    is_union = isinstance(node, exp.Union)
    if not node.args.get("by_name"):
        if not (left.is_closed and right.is_closed and len(left.fields or ()) == len(right.fields or ())):
            reader.unfollowed |= left.origins | right.origins
        return unite(left, right) if is_union else left
    mode = {"OUTER": "FULL"}.get(node.kind, node.kind)

    def column(name: str) -> Value:
        one, other = left.child(name), right.child(name) if is_union else None
        return replace(unite(one, other) if one and other else (one or other or Value()).changed(), name=name)

    if chosen := node.args.get("on"):
        return struct(column(one.name) for one in chosen)
    own = [one.name for one in left.named.values()]
    added = [one.name for key, one in right.named.items() if key not in left.named]
    if mode == "INNER":
        shared = [name for name in own if right.knows(name)]
        if left.is_closed and right.is_closed:
            return struct(map(column, shared))
        # A column that only one side is known to have may or may not be in the result.
        unsure = [column(name) for name in own + added if left.child(name) and right.child(name)]
        reader.unfollowed |= left.origins | right.origins
        return struct(map(column, shared), [struct(unsure, [Value()] if left.rest and right.rest else [])])
    names = own if mode == "LEFT" else own + added
    rest = left.rest or (right.rest if mode == "FULL" else ())
    if rest and is_union:
        reader.unfollowed |= right.origins
    return struct(map(column, names), [one.changed() for one in ([Value()] if mode == "FULL" and left.rest else rest)])


def pivoted(reader: ExpressionReader, node: exp.Pivot, scope: Scope) -> Value:
    """Apply a PIVOT, an UNPIVOT or a MATCH_RECOGNIZE to the row of the scope."""
    if node.expressions[0].name == MATCH_RECOGNIZE:
        row = _matches(reader, node.expressions[0], scope)
    else:
        row = (_unpivot if node.args.get("unpivot") else _pivot)(reader, node, scope)
    return replace(row, name=node.alias)


def _pivot(reader: ExpressionReader, node: exp.Pivot, scope: Scope) -> Value:
    (choice,) = node.fields
    chooser = reader.value(choice.this, scope).origins
    totals = [(one.alias, reader.value(one, scope).also_from(chooser)) for one in node.expressions]
    added = [replace(total, name=_pivot_name(alias, one)) for one in choice.expressions for alias, total in totals]
    paths = [column.parts for one in (choice.this, *node.expressions) for column in one.find_all(exp.Column)]
    aliases = {source.name.lower() for source in scope.sources}
    used = [path[1 if path[1:] and path[0].name.lower() in aliases else 0].name for path in paths]
    kept = scope.row.without(used)
    if not all(one.name for one in added):
        reader.unfollowed |= struct(added).origins
        kept = kept if kept.is_closed else struct(kept.named.values(), [Value()])  # any name may be the new column's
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
        name = f"minus_{-number}" if number < 0 else str(number) if prefix else f"_{number}"
    else:
        name = ""
    return f"{prefix}_{name}" if prefix and name else name


def _unpivot(reader: ExpressionReader, node: exp.Pivot, scope: Scope) -> Value:
    def members(one: Any) -> list[Any]:
        one = one.unalias().unnest()
        return one.expressions if isinstance(one, exp.Tuple) else [one]

    (choice,) = node.fields
    groups = [members(one) for one in choice.expressions]
    added = []
    for target, *columns in zip(members(node.expressions[0]), *groups, strict=False):
        value, *others = (reader.read(scope.row.child(column.name)).changed() for column in columns)
        for other in others:
            value = unite(value, other)
        added.append(replace(value, name=target.name))
    kept = scope.row.without(column.name for group in groups for column in group)
    return side_by_side(kept, struct([*added, Value(choice.this.name)]))


def _matches(reader: ExpressionReader, call: Any, scope: Scope) -> Value:
    columns, definitions = (one.unnest() for one in call.expressions)
    symbols = [replace(scope.row, name=column_key(one.alias)) for one in definitions.expressions]
    inner = replace(scope, sources=symbols + scope.sources)
    reader.origins(list(definitions.iter_expressions()), inner)
    return struct(reader.named(one, inner) for one in columns.expressions)
