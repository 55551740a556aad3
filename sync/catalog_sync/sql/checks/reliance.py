"""Finds the places where a script relies on its inputs' columns without naming them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import column_key
from catalog_sync.sql.analysis import Script
from catalog_sync.sql.expressions import carried_arguments, is_field, typed
from catalog_sync.sql.outputs import OutputCollector
from catalog_sync.sql.pipes import PipeReader
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.results import Analysis
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Origin, Value, side_by_side, struct

_OPEN = struct([], [Value()])
_COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)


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


@dataclass(frozen=True)
class Grouping:
    """A row whose columns must all be grouped, by GROUP BY or DISTINCT."""

    row: Value
    listed: frozenset[str] | None = None  # the keys of the columns that GROUP BY lists. None if it takes them all


@dataclass(frozen=True)
class Use:
    """An expression or a clause, and the columns that one of its operands is made of."""

    node: exp.Expr
    origins: frozenset[Origin]


@dataclass
class Reliance:
    """The lists are in the script's order, so those of two analyses of one script line up."""

    analysis: Analysis = field(init=False)
    pairings: list[Pairing] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    ordinals: list[Ordinal] = field(default_factory=list)
    groupings: list[Grouping] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)


def reliance_of(script: Script, shapes: Shapes) -> Reliance:
    reliance = Reliance()
    for variant in reversed(script.variants()):
        reliance.analysis = variant.follow(_Collector(_Reader(variant, shapes, reliance), shapes))
    return reliance


def parts_of(value: Value) -> Iterator[Value]:
    """Yield the fields at every depth. Unlike `Value.walk`, it includes those that have no name."""
    for part in (value.fields or {}).values():
        yield part
        yield from parts_of(part)


class _Reader(PipeReader):
    most_rounds = 1

    def __init__(self, script: Script, shapes: Shapes, reliance: Reliance) -> None:
        super().__init__(script.home, shapes, script.dialect)
        self.reliance = reliance
        self._values: dict[int, Value] = {}  # of the nodes that have been read, by their `id`

    def pair(self, what: str, left: Value, right: Value, by_name: bool = False) -> None:
        self.reliance.pairings.append(Pairing(what, left, right, by_name))

    def pair_structs(self, what: str, left: Value, right: Value) -> None:
        """Pair two values, if they are structs. Others get an empty pairing, which keeps the lists in line."""
        if left.fields or right.fields:
            self.pair(what, struct([left]), struct([right]))
        else:
            self.pair(what, Value(), Value())

    def value_of(self, node: Any) -> Value:
        """Return the value of a node that has been read, or the row of a query."""
        if isinstance(node, exp.Unnest):
            return self.value_of(node.expressions[0])
        return self._values.get(id(node), Value())

    def combined(self, node: exp.SetOperation, left: Value, right: Value) -> Value:
        what = f"a{'' if isinstance(node, exp.Union) else 'n'} {node.key.upper()}"
        by_name = bool(node.args.get("by_name"))
        if by_name and (node.kind or node.args.get("on")):  # it leaves out or fills in the columns that one side lacks
            shared = [key for key in left.named if key in right.named]
            self.pair(what, struct(left.named[key] for key in shared), struct(right.named[key] for key in shared), True)
        else:
            self.pair(what, side_by_side(left), side_by_side(right), by_name)
        if node.args.get("distinct"):
            self.reliance.groupings.append(Grouping(side_by_side(left)))
        return super().combined(node, left, right)

    def clauses(self, node: exp.Select, row: Value, scope: NameScope, projected: NameScope) -> None:
        super().clauses(node, row, scope, projected)
        if not node.is_star:
            return
        group = node.args.get("group")
        if node.args.get("distinct") or (group and group.args.get("all")):
            self.reliance.groupings.append(Grouping(row))
        if order := node.args.get("order"):
            self.reliance.ordinals += [Ordinal("ORDER", number, row) for number in _numbers(order)]
        if group and not group.args.get("all"):
            self._note_group(node, group, row)

    def _note_group(self, select: exp.Select, group: exp.Group, row: Value) -> None:
        if any(isinstance(item, exp.Dot) and item.is_star for item in select.expressions):
            # Such a `*` may be that of an aggregate, whose fields need no grouping.
            self.reliance.ordinals += [Ordinal("GROUP", number, row) for number in _numbers(group)]
            return
        numbers, columns = _numbers(group), list(group.find_all(exp.Column))
        listed = {key for number, key in enumerate(row.fields or {}, 1) if number in numbers}
        listed |= {column_key(column.name) for column in columns}
        listed |= {key for column in columns for key in self.value_of(column).named}
        aggregates = (item.alias for item in select.expressions if item.find(exp.AggFunc))
        self.reliance.groupings.append(Grouping(row, frozenset(listed | set(map(column_key, aggregates)))))

    def query(self, node: Any, outer: NameScope) -> Value:
        row = self._values[id(node)] = super().query(node, outer)
        if _must_have_one_column(node) and not self.gives_values(node):
            self.pair("a subquery of one column", side_by_side(row), struct([Value()]))
        return row

    def _row_after_using(self, join: exp.Join, left: Value, right: Value, scope: NameScope) -> Value:
        for column in join.args.get("using") or ():
            name = column_key(column.name)
            values = [side.child(name) or Value() for side in (left, right)]
            self.pair_structs("a join on a struct", *values)
            for side, value in zip((left, right), values, strict=True):
                self.reliance.mentions.append(Mention(name, value, list(_names([side])).count(name)))
                self.reliance.uses.append(Use(column, value.origins))
        return super()._row_after_using(join, left, right, scope)

    def add_elements(self, array: Value, node: Any, scope: NameScope) -> None:
        self.reliance.uses.append(Use(node, array.origins))
        super().add_elements(array, node, scope)

    def pivoted(self, node: exp.Pivot, scope: NameScope) -> Value:
        if node.args.get("unpivot"):
            self.origins(list(node.fields[0].expressions), scope)
        return super().pivoted(node, scope)

    def _is_read_whole(self, node: Any) -> bool:
        is_paired = _alike_operands(node) or _alike_operands(node.parent) or isinstance(node, exp.Cast)
        return bool(is_paired) or super()._is_read_whole(node)

    def value(self, node: Any, scope: NameScope) -> Value:
        value = self._values[id(node)] = super().value(node, scope)
        if isinstance(node, exp.Column):
            self._note_mention(node, value, scope)
        if isinstance(node, exp.Column) or is_field(node):
            self.reliance.uses.append(Use(node if isinstance(node.parent, exp.Select) else node.parent, value.origins))
        elif isinstance(node, exp.Cast) and node.to.find(exp.ColumnDef):
            self.pair_structs("a cast to a struct", self.value_of(node.this), typed(Value(), node.to))
        elif function := self._definition(node):
            for argument, parameter in zip(node.expressions, function.this.expressions, strict=False):
                if parameter.find(exp.DataType) and (declared := typed(Value(), parameter.args.get("kind"))).fields:
                    self.pair_structs(f"a struct for `{node.name}`", self.value_of(argument), declared)
        elif operands := _alike_operands(node):
            what = "a comparison of structs" if isinstance(node, _COMPARISONS) else "a choice between structs"
            what = "a concatenation of arrays" if isinstance(node, exp.DPipe | exp.ArrayConcat) else what
            first, *others = map(self.value_of, operands)
            for other in others:
                self.pair_structs(what, first, other)
        return value

    def _note_mention(self, node: exp.Column, value: Value, scope: NameScope) -> None:
        first, *fields = (column_key(part.name) for part in node.parts)
        if source := scope.source(first):
            name, levels = next(iter(fields), ""), [[source]]
        else:
            name, levels = first, [enclosing.rows for enclosing in scope.chain()]
        counts = (sum(map(name.__eq__, _names(rows))) for rows in levels)
        self.reliance.mentions.append(Mention(name, value, next(filter(None, counts), 0) if name else 0))


def _alike_operands(node: Any) -> list[Any]:
    """List the operands that must have the same fields, if they are structs or arrays of them."""
    # A chain of `||` may be too long to read by recursion.
    if isinstance(node, _COMPARISONS) or (isinstance(node, exp.DPipe) and not isinstance(node.this, exp.DPipe)):
        keys: tuple[str, ...] = ("this", "expression", "expressions", "query", "unnest")
    elif not (keys := carried_arguments(node)):
        return []
    return [child for child in node.iter_expressions() if child.arg_key in keys and not isinstance(child, exp.Null)]


def _must_have_one_column(node: Any) -> bool:
    if not isinstance(node, exp.Query) or isinstance(node.parent, exp.Exists):
        return False
    if node.arg_key == "expressions":
        return isinstance(node.parent, exp.Array)
    return isinstance(node.parent, exp.Condition | exp.Alias)


def _numbers(clause: exp.Expr) -> list[int]:
    """List the positions in a GROUP BY or an ORDER BY."""
    keys = (item.this if isinstance(item, exp.Ordered) else item for item in clause.expressions)
    return [int(key.name) for key in keys if isinstance(key, exp.Literal) and key.is_int]


def _names(rows: list[Value]) -> Iterator[str]:
    for row in rows:
        yield from (column_key(column.name) for column in (row.fields or {}).values())


class _Collector(OutputCollector):
    reader: _Reader

    def follow(self, statement: Any) -> None:
        super().follow(statement)
        reader = self.reader
        if isinstance(statement, exp.Create) and isinstance(statement.expression, exp.Query):
            self._note_declared(statement, side_by_side(reader.value_of(statement.expression)))
        elif isinstance(statement, exp.Update | exp.Merge):
            for update in statement.find_all(exp.Update):
                for assignment in update.expressions:
                    values = map(reader.value_of, (assignment.expression, assignment.this))
                    reader.pair_structs("an UPDATE of a struct", *values)

    def _note_declared(self, statement: exp.Create, row: Value) -> None:
        if isinstance(statement.this, exp.Schema):
            listed = (item for item in statement.this.expressions if isinstance(item, exp.ColumnDef | exp.Identifier))
            columns = struct(typed(Value(), item.args.get("kind")).with_name(item.name) for item in listed)
            self.reader.pair("a column list", row, columns)
        for clause in statement.find_all(exp.PartitionedByProperty, exp.ClusterProperty):
            for name in clause.find_all(exp.Identifier):
                self.reader.reliance.uses.append(Use(clause, (row.child(name.name) or Value()).origins))

    def named_by_position(self, table: exp.Table, names: list[str], row: Value) -> Value:
        written = self._output_so_far(table)
        created = written.row if written and written.row.is_closed else None  # earlier in this script
        known = created or self._columns_of(table)
        listed = names
        if not names and known and known.is_fully_named:
            listed = [column.name for column in known.named.values()]
        # Unless the script creates the table, its structs keep the fields that they have, which are not known.
        columns = [(created and created.child(name)) or _OPEN.with_name(name) for name in listed]
        self.reader.pair("an INSERT", side_by_side(row), struct(columns) if columns else _OPEN)
        return super().named_by_position(table, names, row)
