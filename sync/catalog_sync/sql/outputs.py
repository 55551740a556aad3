"""Works out what each statement of a script does to the tables that it writes."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlglot import exp

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.expressions import typed
from catalog_sync.sql.query import QueryReader, Shapes
from catalog_sync.sql.results import Output
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.syntax.bigquery import WHOLE_NAME, WHOLE_ROW
from catalog_sync.sql.syntax.script import IS_CALL, IS_CONDITIONAL, IS_FOR
from catalog_sync.sql.value import Origin, Value, conformed, renamed, side_by_side, struct, unite

# A table that a file only adds to may have columns that the file never names.
_OPEN = struct([], [Value()])
_NO_COLUMN_LIST = "an INSERT with no column list, into a table whose columns are not known"


class OutputCollector:
    """Follows a script's statements in order, and collects the tables that they write."""

    def __init__(self, reader: QueryReader, shapes: Shapes) -> None:
        self.reader = reader
        self._shapes = shapes
        self.outputs: dict[TableName | None, Output] = {}
        self.has_rival_queries = False
        self.escaped: set[Origin] = set()  # what leaves the script without going into a table
        self.sees_through = False  # whether every table that the script writes is read as it was written
        self._function_inputs: set[TableName] = set()
        self._variable_types: dict[str, Any] = {}
        self._created: set[TableName] = set()
        self._passing: dict[TableName, int] = {}  # how often each table is yet to be dropped

    def foresee(self, statements: Iterable[Any]) -> None:
        """Note the tables that do not outlast the script, so that their readers are followed through them."""
        for statement in statements:
            for name in self._taken_away(statement):
                self._passing[name] = self._passing.get(name, 0) + 1

    def _taken_away(self, statement: Any) -> list[TableName]:
        with suppress(NotUnderstood):
            if isinstance(statement, exp.Drop):
                return list(map(self.reader.name, statement.find_all(exp.Table)))
        return []

    def _rewritten(self, statement: Any) -> dict[TableName, Value]:
        """Give the rows of the tables that would be no use as origins: those that go, and the statement's own."""
        target = None
        if self.outputs and isinstance(statement, exp.DDL | exp.DML) and statement.this:
            table, _ = _target(statement.this)
            with suppress(NotUnderstood):
                target = self.reader.name(table) if isinstance(table, exp.Table) else None
        rows = {}
        for name, output in self.outputs.items():
            if name and (self.sees_through or name == target or self._passing.get(name)):
                if name in self._created:
                    rows[name] = output.row
                else:
                    rows[name] = _with_added(self.reader.row_in_warehouse(name), output.row)
        return rows

    def follow(self, statement: Any) -> None:
        reader = self.reader
        reader.inputs = set(self._function_inputs)
        reader.rewritten = self._rewritten(statement)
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
        elif isinstance(statement, exp.Alter) and (rename := statement.find(exp.AlterRename)):
            self._follow_rename(statement.this, rename.this)
        elif isinstance(statement, exp.Drop):
            self._follow_drop(statement)
        elif isinstance(statement, exp.Export):
            self.escaped |= reader.lose([reader.query(statement.this, scope)], "the files of EXPORT DATA")
        elif isinstance(statement, exp.Declare | exp.Set):
            for item in statement.expressions:
                self._follow_assignment(statement, item, scope)
        else:
            reader.value(statement, scope)

    def _follow_assignment(self, statement: Any, item: Any, scope: NameScope) -> None:
        reader = self.reader
        if isinstance(item, exp.DeclareItem):
            default = item.args.get("default")
            if statement.meta.get(IS_FOR):
                value = side_by_side(reader.query(default, scope))
            else:
                value = reader.value(default, scope) if default else Value()
            if statement.meta.get(IS_CALL):
                self.escaped |= reader.lose([value], "the arguments of a procedure")
            self._variable_types |= {name.name.lower(): item.args.get("kind") for name in item.this}
            values = {name.name: value for name in item.this}
        elif isinstance(item.this, exp.EQ):
            value = reader.value(item.this.expression, scope)
            names = [name.name for name in item.this.this.find_all(exp.Identifier, bfs=False)]
            values = dict.fromkeys(names, value if len(names) == 1 else Value(origins=value.origins))
            if len(names) > 1 and value.is_closed and len(value.fields or ()) == len(names):
                values = dict(zip(names, (value.fields or {}).values(), strict=True))
        else:
            return
        for name, assigned in values.items():
            key = name.lower()
            value = typed(assigned, self._variable_types.get(key)).changed().with_name("")
            if statement.meta.get(IS_CONDITIONAL) and isinstance(statement, exp.Set) and key in reader.variable_values:
                value = unite(value, reader.variable_values[key])
            reader.variable_values[key] = value
            reader.variables.setdefault(key, set()).update(reader.inputs)

    def _follow_rename(self, table: exp.Table, new: exp.Table) -> None:
        if self.reader.is_temporary(table) or (old_name := self.reader.name(table)) not in self.outputs:
            return
        output = self.outputs.pop(old_name)
        renamed_table = table.copy()
        renamed_table.set("this", new.this.copy())
        self.store(renamed_table, output)

    def _follow_alter(self, statement: exp.Alter) -> None:
        table = statement.this
        before = self._output_so_far(table) or Output(_OPEN, frozenset())
        row = before.row
        for action in statement.actions:
            if isinstance(action, exp.RenameColumn):
                old = action.this.name
                row = row.replacing({old: (row.child(old) or Value()).with_name(action.args["to"].name)})
            elif isinstance(action, exp.Drop) and action.kind == "COLUMN":
                row = row.without(column.name for column in action.find_all(exp.Column))
            elif action.find(exp.ColumnDef):
                row = unite(row, _OPEN, by_name=True)
        self.store(table, replace(before, row=row))

    def _follow_drop(self, statement: exp.Drop) -> None:
        """Replace a table that the script builds and then drops with its inputs, in the tables that read it."""
        for name in self._taken_away(statement):
            self._passing[name] = max(self._passing.get(name, 0) - 1, 0)
            readers = [key for key, output in self.outputs.items() if name in output.inputs and key != name]
            temporary = [key for key, (_, inputs) in self.reader.temporary.items() if name in inputs]
            if not (readers or temporary) or name not in self.outputs:
                continue
            staged = self.outputs.pop(name)
            for key in readers:
                output = self.outputs[key]
                self.outputs[key] = replace(output, inputs=(output.inputs | staged.inputs) - {name})
            for table in temporary:
                row, inputs = self.reader.temporary[table]
                self.reader.temporary[table] = row, (inputs | staged.inputs) - {name}

    def _follow_create(self, statement: exp.Create, scope: NameScope) -> None:
        reader = self.reader
        body = statement.expression
        if statement.kind == "FUNCTION" and body:
            parameters = struct(Value(parameter.name) for parameter in statement.this.expressions)
            reader.value(body, NameScope(scope, rows=[parameters]))
            self._function_inputs |= reader.inputs
            reader.functions[statement.this.this.name.lower()] = statement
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
        elif statement.kind == "MODEL" and isinstance(body, exp.Query):
            self.escaped |= reader.lose([reader.query(body, scope)], "the training data of CREATE MODEL")

    def create(self, table: exp.Table, row: Value, is_temporary: bool) -> None:
        if is_temporary or table.db == "_SESSION":
            self.reader.temporary[table.name] = row, frozenset(self.reader.inputs)
        else:
            self._add(table, row, start=row)
            self._created.add(self.reader.name(table))

    def _output_so_far(self, table: exp.Table) -> Output | None:
        if self.reader.is_temporary(table):
            return Output(*self.reader.temporary[table.name])
        return self.outputs.get(self.reader.name(table))

    def _add(self, table: exp.Table, row: Value, start: Value = _OPEN) -> None:
        before = self._output_so_far(table) or Output(start, frozenset())
        if start is _OPEN and not before.row.is_closed:
            row = _with_open_structs(row)
        # With no field to put it under, what is unsure of the row may be in any column.
        after = unite(before.row, row, by_name=True).perhaps_from(frozenset() if row.fields or row.rest else row.unsure)
        self.store(table, Output(after, before.inputs | self.reader.inputs))

    def store(self, table: exp.Table, after: Output) -> None:
        if self.reader.is_temporary(table):
            self.reader.temporary[table.name] = after.row, after.inputs
        else:
            self.outputs[self.reader.name(table)] = after

    def named_by_position(self, table: exp.Table, names: list[str], row: Value) -> Value:
        """Name an INSERT's columns by position, from its column list or else from the table's own columns."""
        columns = self._columns_of(table)
        if not names and columns and columns.is_closed:
            names = [column.name for column in (columns.fields or {}).values()]
        if not names:
            return struct([]).altered(unsure=self.reader.lose([row], _NO_COLUMN_LIST))
        if not row.is_closed:
            self.reader.unfollowed |= {origin.plain for origin in row.origins}
        return _as_stored(renamed(row, names), columns)

    def _columns_of(self, table: exp.Table) -> Value | None:
        known = self._output_so_far(table)
        if known and (known.row.is_closed or self.reader.is_temporary(table)):
            return known.row
        return self._shapes(self.reader.name(table))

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
            for assignment in action.expressions:
                self._follow_update(table, assignment, scope)
        elif isinstance(action, exp.Insert):
            incoming = NameScope(scope.outer, scope.sources[1:], scope.rows[1:], scope.tables)
            listed = action.this.expressions if action.this else []
            cells = action.expression.expressions if action.expression else None
            if listed and isinstance(listed[0], exp.Anonymous):  # sqlglot takes a bare VALUES (…) for the columns
                listed, cells = [], listed[0].expressions
            row = incoming.row
            if cells and cells[0].name != WHOLE_ROW:
                row = struct(self.reader.value(cell, incoming).with_name("") for cell in cells)
            self._add(table, self.named_by_position(table, [column.name for column in listed], row))

    def _follow_update(self, table: exp.Table, assignment: Any, scope: NameScope) -> None:
        """Follow one `column = value` of a SET. The column may be a field, or several columns in brackets."""
        value = self.reader.value(assignment.expression, scope)
        targets = [(assignment.this, value)]
        if isinstance(assignment.this, exp.Tuple):
            columns = assignment.this.expressions
            row = renamed(side_by_side(value), [f"_{number}" for number in range(len(columns))])
            targets = list(zip(columns, row.named.values(), strict=False))
        for target, assigned in targets:
            self.reader.value(target, NameScope(scope.outer, scope.sources[:1], scope.rows[:1]))
            path = _path_of(target)
            if len(path) > 1 and path[0].lower() == table.alias_or_name.lower() and _has_alias(table):
                path = path[1:]
            if not path:
                continue
            for name in reversed(path[1:]):
                assigned = struct([assigned.with_name(name)], _OPEN.rest)
            row = _as_stored(struct([assigned.with_name(path[0])]), self._columns_of(table))
            if len(path) > 1:
                before = self._output_so_far(table) or Output(_OPEN, frozenset())
                self.store(table, Output(_with_field(before.row, path, row), before.inputs | self.reader.inputs))
            else:
                self._add(table, row)


def _path_of(target: Any) -> list[str]:
    """List the names in `a.b[OFFSET(0)].c`."""
    if isinstance(target, exp.Dot):
        return [*_path_of(target.this), target.name]
    if isinstance(target, exp.Bracket):
        return _path_of(target.this)
    return [part.name for part in target.parts] if isinstance(target, exp.Column) else []


def _has_alias(table: exp.Table) -> bool:
    """Tell whether a table has an alias, written or implied. Backticks around its whole name imply none."""
    return bool(table.alias) or WHOLE_NAME not in table.meta


def _with_field(old: Value, path: list[str], new: Value) -> Value:
    """Add to one field of a struct what `new` has at that path, and leave the other fields as they are."""
    if not path:
        return unite(old, new).with_name(old.name)
    name, *below = path
    old = old.having(name)
    field = _with_field(old.child(name) or Value(name), below, new.child(name) or Value())
    fields = {**(old.fields or {}), column_key(name): field}
    # The struct is no longer a path to one column, but its other fields still are.
    return old.altered(origins=old.origins | new.origins, is_path=False, is_copy=False, fields=fields)


def _as_stored(row: Value, columns: Value | None) -> Value:
    """Give the fields of a row's structs the names that they have in the table."""
    if not (columns and row.fields):
        return row
    return row.altered(fields={key: conformed(field, columns.child(key)) for key, field in row.fields.items()})


def _with_added(before: Value, added: Value) -> Value:
    """Return the row of a table that had rows of its own before the script added to it."""
    row = side_by_side(before)
    for field in added.named.values():
        row = row.having(field.name)
    return unite(row, struct(added.named.values()), by_name=True).perhaps_from(struct(added.rest).unsure)


def _target(node: Any) -> tuple[exp.Table, list[str]]:
    if not isinstance(node, exp.Schema):
        return node, node.alias_column_names
    return node.this, [column.name for column in node.expressions if isinstance(column, exp.ColumnDef | exp.Identifier)]


def _as_declared(row: Value, definitions: list[exp.Expr]) -> Value:
    if not row.fields:
        return row
    kinds = {column_key(column.name): column.args.get("kind") for column in definitions}
    return row.altered(fields={key: typed(field, kinds.get(key)) for key, field in row.fields.items()})


def _with_open_structs(row: Value) -> Value:
    """Allow unknown fields in inserted structs, since they follow the field names that the table already has."""
    if not row.fields:
        return row
    fields = dict(row.fields)
    for key, field in row.named.items():
        if field.fields:
            fields[key] = _with_open_structs(field).altered(rest=field.rest or _OPEN.rest)
    return row.altered(fields=fields)
