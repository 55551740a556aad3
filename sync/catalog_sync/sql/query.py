"""Follows each column of a query back to the tables that it reads.

sqlglot's own lineage stops at a struct, and guesses a column's table where schemas are unknown.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.value import NotUnderstood, Origin, Value, stored, struct, unite

Shapes = Callable[[TableName], Value | None]

# The result of these expressions has the fields of their first argument.
_WRAPPERS = (exp.IgnoreNulls, exp.RespectNulls, exp.Order, exp.Limit, exp.Window)
_SHAPE_KEEPERS = (exp.Bracket, exp.ArrayAgg, exp.AnyValue, exp.FirstValue, exp.LastValue, *_WRAPPERS)
_AFTER_PROJECTION = ("group", "having", "qualify", "order")


@dataclass
class Scope:
    outer: "Scope | None" = None
    sources: list[Value] = field(default_factory=list)  # each is named by its alias
    tables: dict[str, Value] = field(default_factory=dict)  # common table expressions

    def chain(self) -> Iterator["Scope"]:
        yield self
        yield from self.outer.chain() if self.outer else ()

    def source(self, alias: str) -> Value | None:
        named = (source for scope in self.chain() for source in scope.sources if source.name.lower() == alias.lower())
        return next(named, None)

    def column(self, name: str) -> Value | None:
        """Resolve a column's name. If it could come from either of two sources, it gets no origin."""
        possible: list[Value] = []
        for scope in self.chain():
            if certain := [source.child(name) for source in scope.sources if source.knows(name)]:
                return Value(name) if possible else certain[0]
            possible = possible or [child for source in scope.sources if (child := source.child(name))]
        return Value(name) if possible[1:] else next(iter(possible), None)

    def knows(self, name: str) -> bool:
        return any(source.knows(name) for scope in self.chain() for source in scope.sources)


class Reader:
    def __init__(self, home: TableName, shapes: Shapes) -> None:
        """`home` gives the project and dataset of a name that leaves them out."""
        self._home, self._shapes = home, shapes
        self.temporary: dict[str, tuple[Value, frozenset[TableName]]] = {}  # each with its inputs
        self.variables: dict[str, set[TableName]] = {}  # each with the tables that its value came from
        self.unfollowed: set[Origin] = set()
        self.inputs: set[TableName] = set()  # of the current statement
        self.reads: set[Origin] = set()  # every table, and every column that is named

    def name(self, table: exp.Table) -> TableName:
        own = re.sub(r"\$\d+$", "", table.name)  # a partition's decorator
        name = TableName(table.catalog or self._home.project, table.db or self._home.dataset, own)
        is_plain = all(isinstance(part, exp.Identifier) for part in table.parts)
        if not is_plain or re.search(r"[${}<>%@]", f"{table.catalog}{table.db}{own}"):
            raise NotUnderstood(f"the table name `{'.'.join(part.name for part in table.parts)}` holds a placeholder")
        if not name.dataset:
            raise NotUnderstood(f"`{name.table}` has no dataset, and `sql` in datasets.yml gives no `default_dataset`")
        return name

    def is_temporary(self, table: exp.Table) -> bool:
        return table.db in ("", "_SESSION", "pg_temp") and table.name in self.temporary

    def query(self, node: Any, outer: Scope) -> Value:
        scope = self.with_tables(node, outer)
        if isinstance(node, exp.SetOperation):
            left, right = self.query(node.this, scope), self.query(node.expression, scope)
            by_name = bool(node.args.get("by_name"))
            if not (by_name or (left.is_closed and right.is_closed)):
                self.unfollowed |= left.origins | right.origins
            return unite(left, right, by_name) if isinstance(node, exp.Union) else left
        if isinstance(node, exp.Subquery | exp.Paren):
            return self.query(node.this, scope)
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.Values):
            rows = [[self.value(item, scope) for item in row.expressions] for row in node.expressions]
            cells = (frozenset().union(*(cell.origins for cell in column)) for column in zip(*rows, strict=False))
            return struct(Value(f"column{number}", origins) for number, origins in enumerate(cells, 1))
        return self.source(node, scope)

    def with_tables(self, node: Any, outer: Scope) -> Scope:
        scope = Scope(outer)
        for table in (node.args.get("with_") or exp.With()).expressions:
            if isinstance(table.this, exp.DML):
                raise NotUnderstood(f"`{table.alias}` changes a table inside WITH")
            if table.parent.recursive and isinstance(table.this, exp.SetOperation):
                anchor = self.query(table.this.this, scope)
                scope.tables[table.alias.lower()] = renamed(anchor, table.alias_column_names)
            scope.tables[table.alias.lower()] = renamed(self.query(table.this, scope), table.alias_column_names)
        return scope

    def _select(self, node: exp.Select, scope: Scope) -> Value:
        if origin := node.args.get("from_"):
            self.join(origin.this, scope)
        self._joins(node, scope)
        fields: list[Value] = []
        rest: list[Value] = []
        for item in node.expressions:
            if item.is_star and not isinstance(item, exp.Query):
                self._expand(item, scope, fields, rest)
            else:
                fields.append(self._named(item, scope))
        row = fields[0] if node.args.get("kind") == "VALUE" and fields else struct(fields, rest)
        projected = Scope(scope, [struct(field for field in fields if field.name)])
        for clause in node.iter_expressions():
            if clause.arg_key not in ("with_", "from_", "joins", "expressions", "into"):
                self.value(clause, projected if clause.arg_key in _AFTER_PROJECTION else scope)
        return row

    def _expand(self, item: Any, scope: Scope, fields: list[Value], rest: list[Value]) -> None:
        star = item.expression if isinstance(item, exp.Dot) else item.this if isinstance(item, exp.Column) else item
        if isinstance(item, exp.Column):
            sources = [self._column([part.name for part in item.parts[:-1]], scope)]
        else:
            sources = [self.value(item.this, scope)] if isinstance(item, exp.Dot) else scope.sources
        replaced = {column_key(one.alias): self._named(one, scope) for one in star.args.get("replace") or ()}
        gone = {column_key(one.name) for one in star.args.get("except_") or ()}
        for source in sources:
            for key in gone | replaced.keys():
                if source.knows(key) or len(sources) == 1:
                    self._read(source.child(key))
            known = source.fields or {}
            fields += [replaced.get(key, one) for key, one in known.items() if key not in gone]
            unknown = (source,) if source.fields is None else source.rest
            rest += [replace(one, hidden=one.hidden | gone) for one in unknown]
        fields += replaced.values()

    def join(self, node: Any, scope: Scope) -> None:
        if isinstance(node, exp.Subquery) and not node.alias and isinstance(node.this, exp.Table | exp.Subquery):
            self.join(node.this, scope)  # it is a table or a join in brackets
        else:
            scope.sources.append(self.source(node, scope))
        for pivot in node.args.get("pivots") or ():
            self.value(pivot, scope)
            scope.sources[-1] = Value(pivot.alias or scope.sources[-1].name)
        self._joins(node, scope)

    def _joins(self, node: Any, scope: Scope) -> None:
        for join in node.args.get("joins") or ():
            self.join(join.this, scope)
            if condition := join.args.get("on"):
                self.value(condition, scope)
            for name in join.args.get("using") or ():
                right = self._read(scope.sources[-1].child(name.name))
                left = self._read(Scope(sources=scope.sources[:-1]).column(name.name))
                if join.side in ("RIGHT", "FULL"):  # otherwise the left one is found first anyway
                    shared = right if join.side == "RIGHT" else unite(left, right)
                    scope.sources.insert(0, struct([replace(shared, name=name.name)]))

    def source(self, node: Any, scope: Scope) -> Value:
        if isinstance(node, exp.Unnest):
            return self._elements(self.value(node.expressions[0], scope), node, scope)
        if isinstance(node, exp.Table) and not isinstance(node.this, exp.Func):
            # `FROM orders.items` may read an array of a source called `orders`, and not a table.
            owner = node.db and not node.catalog and not node.meta.get("quoted_table") and scope.source(node.db)
            if owner and owner.child(node.name):
                return self._elements(self._column([part.name for part in node.parts], scope), node, scope)
            row = self._table(node, scope)
        elif isinstance(node, exp.Subquery | exp.Values):
            row = self.query(node, Scope(scope.outer, tables=scope.tables))
        elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
            row = self.query(node.this, scope)
        else:  # a function that gives a table
            row = Value(origins=self.value(node.this, scope).origins)
        return replace(renamed(row, node.alias_column_names), name=node.alias_or_name)

    def _elements(self, array: Value, node: Any, scope: Scope) -> Value:
        alias = next(iter(node.alias_column_names), node.alias_or_name)
        element = replace(array.changed(), name=alias)
        if isinstance(offset := node.args.get("offset"), exp.Expr):
            scope.sources.append(struct([Value(offset.name)]))
        return element

    def _table(self, node: exp.Table, scope: Scope) -> Value:
        for one in () if node.db else scope.chain():
            if node.name.lower() in one.tables:
                return one.tables[node.name.lower()]
        if self.is_temporary(node):
            row, inputs = self.temporary[node.name]
            self.inputs |= inputs
            return row
        if any(part.name.upper().startswith(("INFORMATION_SCHEMA", "__TABLES__", "PG_CATALOG")) for part in node.parts):
            return Value()
        if node.name.upper() == "DUAL" and not node.db and not node.this.quoted:
            return struct([])
        name = self.name(node)
        self.inputs.add(name)
        self.reads.add(Origin(name))
        known = self._shapes(name)
        return known.stored_at(Origin(name)) if known else stored(Origin(name))

    def _named(self, node: Any, scope: Scope) -> Value:
        is_pair = isinstance(node, exp.PropertyEQ)
        name = node.name if is_pair else node.output_name if isinstance(node, exp.Alias | exp.Column | exp.Dot) else ""
        return replace(self.value(node.expression if is_pair else node, scope), name=name)

    def value(self, node: Any, scope: Scope) -> Value:
        if isinstance(node, exp.Alias | exp.Paren):
            return self.value(node.this, scope)
        if isinstance(node, exp.Column):
            return self._read(self._column([part.name for part in node.parts], scope))
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return self._read(_field(self.value(node.this, scope), node.name))
        if isinstance(node, exp.Struct):
            return struct(self._named(item, scope) for item in node.expressions)
        if isinstance(node, exp.Array) and len(node.expressions) == 1:
            return self.value(node.expressions[0], scope).changed()
        if isinstance(node, exp.Query):
            row = self.query(node, scope)
            if node.find_ancestor(exp.Exists):  # what it selects is never used
                return Value()
            is_whole = any(select.args.get("kind") for select in [node.find(exp.Select)] if select)
            return (row if is_whole else next(iter((row.fields or {}).values()), Value(origins=row.origins))).changed()
        if isinstance(node, _SHAPE_KEEPERS) and node.this:
            others = self._origins([child for child in node.iter_expressions() if child is not node.this], scope)
            kept = self.value(node.this, scope).changed()
            return kept if kept.is_path or kept.fields else Value(origins=kept.origins | others)
        return Value(origins=self._origins(list(node.iter_expressions()), scope))

    def _origins(self, nodes: list[Any], scope: Scope) -> frozenset[Origin]:
        """Collect the origins of expressions without recursion, since a thousand ORs nest a thousand levels deep."""
        origins: set[Origin] = set()
        while nodes:
            node = nodes.pop()
            if isinstance(node, exp.Table):  # a function's argument; for ML functions the first is a model
                origins |= set() if node.arg_key == "this" else self.source(node, scope).origins
            elif isinstance(node, exp.Column | exp.Query) or (isinstance(node, exp.Dot) and node.this.find(exp.Column)):
                origins |= self.value(node, scope).origins
            else:
                nodes += node.iter_expressions()
        return frozenset(origins)

    def _column(self, parts: list[str], scope: Scope) -> Value:
        first, *fields = parts
        value = None if not fields and scope.knows(first) else scope.source(first)
        is_pseudo = first.upper().startswith(("_TABLE_", "_PARTITION", "_FILE_"))
        if value is None and (scope.knows(first) or not (first.lower() in self.variables or is_pseudo)):
            # PostgreSQL and MySQL also allow SCHEMA.TABLE.COLUMN.
            is_qualified = len(fields) == 2 and not scope.knows(first) and scope.source(fields[0])
            value = scope.source(fields.pop(0)) if is_qualified else scope.column(first)
        if value is None:
            self.inputs |= self.variables.get(first.lower(), set())
        for name in fields:
            value = _field(value or Value(), name)
        return value or Value()

    def _read(self, value: Value | None) -> Value:
        if value and value.is_path:
            self.reads |= value.origins
        return value or Value()


def _field(value: Value, name: str) -> Value:
    """Return a field of the value. A part of a JSON value is not in the schema, so it keeps the column's origins."""
    return value.child(name) or Value(name, value.origins)


def renamed(row: Value, names: list[str]) -> Value:
    """Rename a row's columns by position, as the list in `AS t(a, b)` does."""
    if not names:
        return row
    values = list((row.fields or {}).values()) if row.is_closed else []
    values += [Value()] * (len(names) - len(values))
    named = [replace(value, name=name) for name, value in zip(names, values, strict=False)]
    return struct([*named, *values[len(names) :]])
