"""Works out what each statement of a script does to the tables that it writes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.expressions import typed
from catalog_sync.sql.query import QueryReader, Shapes
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Value, renamed, struct, unite

# A table that a file only adds to may have columns that the file never names.
_OPEN = struct([], [Value()])


@dataclass(frozen=True)
class Output:
    row: Value
    inputs: frozenset[TableName]


class OutputCollector:
    """Follows a script's statements in order, and collects the tables that they write."""

    def __init__(self, reader: QueryReader, shapes: Shapes) -> None:
        self.reader = reader
        self._shapes = shapes
        self.outputs: dict[TableName | None, Output] = {}
        self.has_rival_queries = False
        self._function_inputs: set[TableName] = set()

    def follow(self, statement: Any) -> None:
        reader = self.reader
        reader.inputs = set(self._function_inputs)
        scope = reader.with_tables(statement, NameScope()) if not isinstance(statement, exp.Query) else NameScope()
        if isinstance(statement, exp.Query):
            row = reader.query(statement, scope)
            if into := statement.args.get("into"):
                self.create(into.this, row, bool(into.args.get("temporary")))
            else:
                before = self.outputs.get(None, Output(row, frozenset()))
                self.has_rival_queries |= before.row.named.keys() != row.named.keys()
                self.outputs[None] = Output(unite(before.row, row, by_name=True), before.inputs | reader.inputs)
        elif isinstance(statement, exp.Create):
            self._follow_create(statement, scope)
        elif isinstance(statement, exp.Insert):
            table, names = _target(statement.this)
            self._add(table, self.named_by_position(table, names, reader.query(statement.expression, scope)))
        elif isinstance(statement, exp.Merge | exp.Update | exp.Delete):
            self._follow_modification(statement, scope)
        elif isinstance(statement, exp.Alter) and statement.find(exp.ColumnDef, exp.RenameColumn, exp.Drop):
            self._follow_alter(statement)
        elif isinstance(statement, exp.Drop):
            self._follow_drop(statement)
        else:
            reader.value(statement, scope)
            for name in _assigned_variables(statement):
                reader.variables.setdefault(name.lower(), set()).update(reader.inputs)

    def _follow_alter(self, statement: exp.Alter) -> None:
        table = statement.this
        before = self._output_so_far(table) or Output(_OPEN, frozenset())
        row = before.row
        for action in statement.actions:
            if isinstance(action, exp.RenameColumn):
                old = action.this.name
                row = row.replacing({old: replace(row.child(old) or Value(), name=action.args["to"].name)})
            elif isinstance(action, exp.Drop) and action.kind == "COLUMN":
                row = row.without(column.name for column in action.find_all(exp.Column))
            elif action.find(exp.ColumnDef):
                row = unite(row, _OPEN, by_name=True)
        self.store(table, replace(before, row=row))

    def _follow_drop(self, statement: exp.Drop) -> None:
        """Replace a table that the script builds and then drops with its inputs, in the tables that read it."""
        with suppress(NotUnderstood):
            for name in map(self.reader.name, statement.find_all(exp.Table)):
                readers = [key for key, output in self.outputs.items() if name in output.inputs and key != name]
                if not readers or name not in self.outputs:
                    continue
                staged = self.outputs.pop(name)
                for key in readers:
                    output = self.outputs[key]
                    self.outputs[key] = replace(output, inputs=(output.inputs | staged.inputs) - {name})

    def _follow_create(self, statement: exp.Create, scope: NameScope) -> None:
        reader = self.reader
        body = statement.expression
        if statement.kind == "FUNCTION" and body:
            parameters = struct(Value(parameter.name) for parameter in statement.this.expressions)
            reader.value(body, NameScope(scope, rows=[parameters]))
            self._function_inputs |= reader.inputs
        elif statement.kind in ("TABLE", "VIEW"):
            table, names = _target(statement.this)
            like = statement.args.get("clone") or statement.find(exp.LikeProperty)
            source = body or (like and like.this)
            if source:
                row = reader.query(source, scope)
            elif names:
                row = struct(Value(name, is_copy=True) for name in names)  # of whatever is inserted later
            else:
                row = _OPEN
            row = _as_declared(renamed(row, names), statement.this.expressions)
            is_temporary = bool(statement.find(exp.TemporaryProperty))
            if statement.args.get("exists") and not is_temporary:  # it may have been altered since
                self._add(table, row)
            else:
                self.create(table, row, is_temporary)

    def create(self, table: exp.Table, row: Value, is_temporary: bool) -> None:
        if is_temporary or table.db == "_SESSION":
            self.reader.temporary[table.name] = row, frozenset(self.reader.inputs)
        else:
            self._add(table, row, start=row)

    def _output_so_far(self, table: exp.Table) -> Output | None:
        if self.reader.is_temporary(table):
            return Output(*self.reader.temporary[table.name])
        return self.outputs.get(self.reader.name(table))

    def _add(self, table: exp.Table, row: Value, start: Value = _OPEN) -> None:
        before = self._output_so_far(table) or Output(start, frozenset())
        if start is _OPEN and not before.row.is_closed:
            row = _with_open_structs(row)
        self.store(table, Output(unite(before.row, row, by_name=True), before.inputs | self.reader.inputs))

    def store(self, table: exp.Table, after: Output) -> None:
        if self.reader.is_temporary(table):
            self.reader.temporary[table.name] = after.row, after.inputs
        else:
            self.outputs[self.reader.name(table)] = after

    def named_by_position(self, table: exp.Table, names: list[str], row: Value) -> Value:
        """Name an INSERT's columns by position, from its column list or else from the table's own columns."""
        if not names:
            known = self._output_so_far(table)
            columns = known.row if known and known.row.is_closed else self._shapes(self.reader.name(table))
            if columns and columns.is_closed:
                names = [column.name for column in (columns.fields or {}).values()]
        if not (names and row.is_closed):
            self.reader.unfollowed |= row.origins
        return renamed(row, names) if names else struct([])

    def _follow_modification(self, statement: Any, scope: NameScope) -> None:
        reader = self.reader
        table = statement.this or statement.args["tables"][0]  # BigQuery's DELETE needs no FROM
        using = statement.args.get("using")
        sources = [table, *using] if isinstance(using, list) else [table, using]
        if from_clause := statement.args.get("from_"):
            sources.append(from_clause.this)
        for source in sources:
            if source:
                reader.join(source, scope)
        if isinstance(statement, exp.Merge):
            for when in statement.args["whens"].expressions:
                self._follow_action(table, when.args["then"], scope)
        else:
            self._follow_action(table, statement, scope)
        conditions = [when.args.get("condition") for when in statement.find_all(exp.When)]
        for condition in filter(None, [*conditions, statement.args.get("on"), statement.args.get("where")]):
            reader.condition(condition, scope)
        self._add(table, struct([]))

    def _follow_action(self, table: exp.Table, action: Any, scope: NameScope) -> None:
        if isinstance(action, exp.Update):
            columns = []
            for assignment in action.expressions:
                target = assignment.this
                # A qualified name is the target's column, or else a field of one, which is left out.
                if isinstance(target, exp.Column) and target.table in ("", table.alias_or_name):
                    columns.append(replace(self.reader.value(assignment.expression, scope), name=target.name))
            self._add(table, struct(columns))
        elif isinstance(action, exp.Insert):
            incoming = NameScope(scope.outer, scope.sources[1:], scope.rows[1:], scope.tables)
            row = incoming.row
            if action.expression:
                cells = action.expression.expressions
                row = struct(replace(self.reader.value(cell, incoming), name="") for cell in cells)
            names = [column.name for column in action.this.expressions] if action.this else []
            self._add(table, self.named_by_position(table, names, row))


def _target(node: Any) -> tuple[exp.Table, list[str]]:
    if not isinstance(node, exp.Schema):
        return node, node.alias_column_names
    return node.this, [column.name for column in node.expressions if isinstance(column, exp.ColumnDef | exp.Identifier)]


def _assigned_variables(statement: exp.Expr) -> list[str]:
    names: list[exp.Expr] = []
    for declaration in statement.find_all(exp.DeclareItem):
        names += declaration.this
    for assignment in statement.find_all(exp.SetItem):
        if isinstance(assignment.this, exp.EQ):
            names += assignment.this.this.find_all(exp.Identifier)
    return [name.name for name in names]


def _as_declared(row: Value, definitions: list[exp.Expr]) -> Value:
    if not row.fields:
        return row
    kinds = {column_key(column.name): column.args.get("kind") for column in definitions}
    return replace(row, fields={key: typed(field, kinds.get(key)) for key, field in row.fields.items()})


def _with_open_structs(row: Value) -> Value:
    """Allow unknown fields in inserted structs, since they follow the field names that the table already has."""
    if not row.fields:
        return row
    fields = dict(row.fields)
    for key, field in row.named.items():
        if field.fields:
            fields[key] = replace(_with_open_structs(field), rest=field.rest or _OPEN.rest)
    return replace(row, fields=fields)
