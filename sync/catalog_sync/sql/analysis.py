"""Works out which tables a SQL file writes, and what it reads to do so."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlglot import exp

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.expressions import typed
from catalog_sync.sql.flows import FlowReader
from catalog_sync.sql.pipes import PipeReader
from catalog_sync.sql.query import Reader, Shapes
from catalog_sync.sql.scope import Scope
from catalog_sync.sql.syntax.script import UNPARSED, statements
from catalog_sync.sql.value import Origin, Value, renamed, struct, unite

# The first is used as the run's time. The rest cover each weekday and both ends of a month, to find what varies.
_TIMES = ("2024-03-15T06:00:00", "2021-08-21T09:30:30", "2024-01-01T00:00:00", "2024-12-31T23:00:00")
_MORE_WEEKDAYS = ("2024-06-02T12:00:00", "2024-05-08T18:00:00", "2024-10-10T03:00:00")
MOMENTS = tuple(datetime.fromisoformat(f"{moment}+00:00") for moment in (*_TIMES, *_MORE_WEEKDAYS))
MAX_SQL_CHARACTERS = 1024 * 1024  # BigQuery's own limit. Parsing takes hundreds of bytes for each
# A table that a file only adds to may have columns that the file never names.
_OPEN = struct([], [Value()])


@dataclass(frozen=True)
class Output:
    row: Value
    inputs: frozenset[TableName]


@dataclass(frozen=True)
class Analysis:
    outputs: Mapping[TableName | None, Output]  # None is the result of the file's bare query
    reads: frozenset[Origin]
    unfollowed: frozenset[Origin]  # columns that reach an output by position, under unknown names
    has_rival_queries: bool  # the file has bare queries with different columns, and any could be the model


@dataclass(frozen=True)
class Script:
    statements: tuple[exp.Expr, ...]
    home: TableName
    dialect: str

    def analyse(self, shapes: Shapes = lambda name: None, values_only: bool = False) -> Analysis:
        reader = (FlowReader if values_only else PipeReader)(self.home, shapes, self.dialect)
        writer = _Writer(reader, shapes)
        try:
            for statement in self.statements:
                writer.take(statement)
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            reason = f"its columns cannot be followed ({type(error).__name__})"
            raise NotUnderstood(reason, "have columns that cannot be followed") from None
        return Analysis(writer.outputs, frozenset(reader.reads), frozenset(reader.unfollowed), writer.has_rival_queries)

    def layout(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the columns that the script partitions by, and those that it clusters by."""

        def columns(kind: type[exp.Expr]) -> tuple[str, ...]:
            clauses = (clause for statement in self.statements for clause in statement.find_all(kind))
            return tuple(name.name for clause in clauses for name in clause.find_all(exp.Identifier))

        return columns(exp.PartitionedByProperty), columns(exp.ClusterProperty)

    def columns(self) -> set[str]:
        return {name for output in self.analyse().outputs.values() for name, _ in output.row.walk()}

    def tables(self) -> set[str]:
        """Return the tables that the script names, without a shard's date or a partition's suffix."""
        nodes = (table for statement in self.statements for table in statement.find_all(exp.Table))
        return {re.sub(r"(\d{8}|\d*\*|\$\d+)$", "", f"{table.db}.{table.name}") for table in nodes if table.db}


def read_script(texts: Iterable[str], dialect: str, home: TableName) -> Script:
    """Parse a file from its rendering at each of the `MOMENTS`. Refuse it if its tables or columns differ."""

    def parsed(sql: str) -> Script:
        if len(sql) > MAX_SQL_CHARACTERS:
            raise NotUnderstood(f"it has over {MAX_SQL_CHARACTERS:,} characters", "are too long to read")
        try:
            return Script(tuple(statements(sql, dialect)), home, dialect)
        except NotUnderstood:
            raise
        except Exception as error:  # sqlglot also raises TypeError and others, on SQL that it only partly supports
            raise NotUnderstood(f"sqlglot fails on it ({type(error).__name__})", UNPARSED) from None

    def facts(script: Script) -> set[tuple[str, str]]:
        """List its tables, its columns, and each column with the name of one that it is made of."""
        columns = [column for output in script.analyse().outputs.values() for column in output.row.walk()]
        edges = {(name, origin.column) for name, value in columns for origin in value.origins}
        return {(name, "") for name in (*script.tables(), *dict(columns))} | edges

    # Most differ only in a quoted date or a shard's date, and need no second parse.
    quoted = r"""'[A-Z_]*\d[\d:.T +-]*'""" + ("" if dialect == "postgres" else r'|"[A-Z_]*\d[\d:.T +-]*"')
    shard = r"(\b(?:FROM|JOIN)\s+[\w.`-]{1,300}?)\d{8}\b(?!`?\.)"
    dates = re.compile(rf"(?=['\"FJ])(?:{quoted}|{shard})", re.IGNORECASE)  # the look ahead is for speed
    distinct: dict[str, str] = {}
    for text in texts:
        distinct.setdefault(dates.sub(r"\1''", text), text)
    script, *others = map(parsed, distinct.values())
    first = facts(script) if others else set()
    for other in others:
        if varying := first ^ facts(other):
            cause = "have a table or a column that depends on the time of the run"
            raise NotUnderstood(f"`{min(varying)[0]}` depends on the time of the run", cause)
    return script


class _Writer:
    def __init__(self, reader: Reader, shapes: Shapes) -> None:
        self.reader, self._shapes = reader, shapes
        self.outputs: dict[TableName | None, Output] = {}
        self.has_rival_queries = False
        self._through_functions: set[TableName] = set()

    def take(self, statement: Any) -> None:
        reader = self.reader
        reader.inputs = set(self._through_functions)
        scope = reader.with_tables(statement, Scope()) if not isinstance(statement, exp.Query) else Scope()
        if isinstance(statement, exp.Query):
            row = reader.query(statement, scope)
            if into := statement.args.get("into"):
                self._create(into.this, row, bool(into.args.get("temporary")))
            else:
                before = self.outputs.get(None, Output(row, frozenset()))
                self.has_rival_queries |= before.row.named.keys() != row.named.keys()
                self.outputs[None] = Output(unite(before.row, row, by_name=True), before.inputs | reader.inputs)
        elif isinstance(statement, exp.Create):
            self._definition(statement, scope)
        elif isinstance(statement, exp.Insert):
            table, names = _target(statement.this)
            self._add(table, self._named_by_position(table, names, reader.query(statement.expression, scope)))
        elif isinstance(statement, exp.Merge | exp.Update | exp.Delete):
            self._modify(statement, scope)
        elif isinstance(statement, exp.Alter) and statement.find(exp.ColumnDef, exp.RenameColumn, exp.Drop):
            self._alter(statement)
        elif isinstance(statement, exp.Drop):
            self._drop(statement)
        else:
            reader.value(statement, scope)
            for name in _assigned(statement):
                reader.variables.setdefault(name.lower(), set()).update(reader.inputs)

    def _alter(self, statement: exp.Alter) -> None:
        table = statement.this
        before = self._known(table) or Output(_OPEN, frozenset())
        row = before.row
        for action in statement.actions:
            if isinstance(action, exp.RenameColumn):
                old = action.this.name
                row = row.replacing({old: replace(row.child(old) or Value(), name=action.args["to"].name)})
            elif isinstance(action, exp.Drop) and action.kind == "COLUMN":
                row = row.without(one.name for one in action.find_all(exp.Column))
            elif action.find(exp.ColumnDef):
                row = unite(row, _OPEN, by_name=True)
        self._keep(table, replace(before, row=row))

    def _drop(self, statement: exp.Drop) -> None:
        """Replace a table that the script builds and then drops with its inputs, in the tables that read it."""
        with suppress(NotUnderstood):
            for name in map(self.reader.name, statement.find_all(exp.Table)):
                readers = {key: one for key, one in self.outputs.items() if name in one.inputs and key != name}
                if readers and (staged := self.outputs.pop(name, None)):
                    for key, one in readers.items():
                        self.outputs[key] = replace(one, inputs=(one.inputs | staged.inputs) - {name})

    def _definition(self, statement: exp.Create, scope: Scope) -> None:
        reader, body = self.reader, statement.expression
        if statement.kind == "FUNCTION" and body:
            parameters = struct(Value(parameter.name) for parameter in statement.this.expressions)
            reader.value(body, Scope(scope, rows=[parameters]))
            self._through_functions |= reader.inputs
        elif statement.kind in ("TABLE", "VIEW"):
            table, names = _target(statement.this)
            like = statement.args.get("clone") or statement.find(exp.LikeProperty)
            source = body or (like and like.this)
            row = reader.query(source, scope) if source else struct(map(Value, names)) if names else _OPEN
            row = _as_declared(renamed(row, names), statement.this.expressions)
            is_temporary = bool(statement.find(exp.TemporaryProperty))
            if statement.args.get("exists") and not is_temporary:  # it may have been altered since
                self._add(table, row)
            else:
                self._create(table, row, is_temporary)

    def _create(self, table: exp.Table, row: Value, is_temporary: bool) -> None:
        if is_temporary or table.db == "_SESSION":
            self.reader.temporary[table.name] = row, frozenset(self.reader.inputs)
        else:
            self._add(table, row, start=row)

    def _known(self, table: exp.Table) -> Output | None:
        if self.reader.is_temporary(table):
            return Output(*self.reader.temporary[table.name])
        return self.outputs.get(self.reader.name(table))

    def _add(self, table: exp.Table, row: Value, start: Value = _OPEN) -> None:
        before = self._known(table) or Output(start, frozenset())
        row = _with_open_structs(row) if start is _OPEN and not before.row.is_closed else row
        self._keep(table, Output(unite(before.row, row, by_name=True), before.inputs | self.reader.inputs))

    def _keep(self, table: exp.Table, after: Output) -> None:
        if self.reader.is_temporary(table):
            self.reader.temporary[table.name] = after.row, after.inputs
        else:
            self.outputs[self.reader.name(table)] = after

    def _named_by_position(self, table: exp.Table, names: list[str], row: Value) -> Value:
        """Name an INSERT's columns by position, from its column list or else from the table's own columns."""
        if not names:
            known = self._known(table)
            columns = known.row if known and known.row.is_closed else self._shapes(self.reader.name(table))
            names = [one.name for one in (columns.fields or {}).values()] if columns and columns.is_closed else []
        if not (names and row.is_closed):
            self.reader.unfollowed |= row.origins
        return renamed(row, names) if names else struct([])

    def _modify(self, statement: Any, scope: Scope) -> None:
        reader = self.reader
        table = statement.this or statement.args["tables"][0]  # BigQuery's DELETE needs no FROM
        using, origin = statement.args.get("using"), statement.args.get("from_")
        for source in (table, *(using if isinstance(using, list) else [using]), origin and origin.this):
            if source:
                reader.join(source, scope)
        if isinstance(statement, exp.Merge):
            for when in statement.args["whens"].expressions:
                self._action(table, when.args["then"], scope)
        else:
            self._action(table, statement, scope)
        conditions = [when.args.get("condition") for when in statement.find_all(exp.When)]
        for condition in filter(None, [*conditions, statement.args.get("on"), statement.args.get("where")]):
            reader.value(condition, scope)
        self._add(table, struct([]))

    def _action(self, table: exp.Table, action: Any, scope: Scope) -> None:
        if isinstance(action, exp.Update):
            pairs = [pair for pair in action.expressions if isinstance(pair.this, exp.Column)]
            # A qualified name is the target's column, or else a field of one, which is left out.
            own = [pair for pair in pairs if pair.this.table in ("", table.alias_or_name)]
            self._add(table, struct(replace(self.reader.value(p.expression, scope), name=p.this.name) for p in own))
        elif isinstance(action, exp.Insert):
            incoming = Scope(scope.outer, scope.sources[1:], scope.rows[1:], scope.tables)
            row = incoming.row
            if action.expression:
                cells = action.expression.expressions
                row = struct(replace(self.reader.value(cell, incoming), name="") for cell in cells)
            names = [column.name for column in action.this.expressions] if action.this else []
            self._add(table, self._named_by_position(table, names, row))


def _target(node: Any) -> tuple[exp.Table, list[str]]:
    if not isinstance(node, exp.Schema):
        return node, node.alias_column_names
    return node.this, [one.name for one in node.expressions if isinstance(one, exp.ColumnDef | exp.Identifier)]


def _assigned(statement: exp.Expr) -> list[str]:
    declared = [name for item in statement.find_all(exp.DeclareItem) for name in item.this]
    targets = (item.this.this for item in statement.find_all(exp.SetItem) if isinstance(item.this, exp.EQ))
    return [name.name for name in (*declared, *(one for target in targets for one in target.find_all(exp.Identifier)))]


def _as_declared(row: Value, definitions: list[exp.Expr]) -> Value:
    kinds = {column_key(one.name): one.args.get("kind") for one in definitions}
    return replace(row, fields=row.fields and {key: typed(one, kinds.get(key)) for key, one in row.fields.items()})


def _with_open_structs(row: Value) -> Value:
    """Allow unknown fields in inserted structs, since they take the field names that the table already has."""
    structs = {key: one for key, one in row.named.items() if one.fields}
    fields = {key: replace(_with_open_structs(one), rest=one.rest or _OPEN.rest) for key, one in structs.items()}
    return replace(row, fields={**row.fields, **fields}) if row.fields else row
