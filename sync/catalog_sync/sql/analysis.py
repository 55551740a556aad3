"""What a file of SQL writes, and from what."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Any

from sqlglot import exp

from catalog_sync.core.table import TableName
from catalog_sync.sql.query import Reader, Scope, Shapes, renamed
from catalog_sync.sql.script import statements
from catalog_sync.sql.value import NotUnderstood, Origin, Value, struct, unite

# Any moment will do. A table whose name differs between the two depends on the run.
_MOMENTS = (datetime(2024, 3, 15, 6, tzinfo=timezone.utc), datetime(2021, 8, 20, 9, 30, 30, tzinfo=timezone.utc))
# A table that a file only adds to may have columns that the file never names.
_OPEN = struct([], [Value()])


@dataclass(frozen=True)
class Output:
    row: Value
    inputs: frozenset[TableName]


@dataclass(frozen=True)
class Analysis:
    outputs: Mapping[TableName | None, Output]  # None is the result of the file's last bare query
    reads: frozenset[Origin]


@dataclass(frozen=True)
class Script:
    statements: tuple[exp.Expr, ...]
    home: TableName

    def analyse(self, shapes: Shapes = lambda name: None) -> Analysis:
        writer = _Writer(Reader(self.home, shapes), shapes)
        try:
            for statement in self.statements:
                writer.take(statement)
        except (AttributeError, LookupError, RecursionError, TypeError) as error:
            raise NotUnderstood(f"its columns cannot be followed ({type(error).__name__})") from None
        return Analysis(writer.outputs, frozenset(writer.reader.reads))

    def layout(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The columns that it partitions by, and those that it clusters by."""

        def columns(kind: type[exp.Expr]) -> tuple[str, ...]:
            clauses = (clause for statement in self.statements for clause in statement.find_all(kind))
            return tuple(name.name for clause in clauses for name in clause.find_all(exp.Identifier))

        return columns(exp.PartitionedByProperty), columns(exp.ClusterProperty)

    def tables(self) -> set[str]:
        """Without a shard's date."""
        nodes = (table for statement in self.statements for table in statement.find_all(exp.Table))
        return {re.sub(r"(\d{8}|\d*\*|\$\d+)$", "", f"{table.db}.{table.name}") for table in nodes if table.db}


def read_script(sql_at: Callable[[datetime], str], dialect: str, home: TableName) -> Script:
    """`sql_at` gives the text for a run at some moment."""

    def parsed(sql: str) -> Script:
        try:
            return Script(tuple(statements(sql, dialect)), home)
        except NotUnderstood:
            raise
        except Exception as error:  # sqlglot also raises TypeError and others, on SQL that it half knows
            raise NotUnderstood(f"sqlglot fails on it ({type(error).__name__})") from None

    script = parsed(sql_at(_MOMENTS[0]))
    may_move = any(re.search(r"\d\d", name) for name in script.tables())
    if may_move and (moving := script.tables() - parsed(sql_at(_MOMENTS[1])).tables()):
        raise NotUnderstood(f"the table name `{min(moving)}` depends on the time of the run")
    return script


class _Writer:
    def __init__(self, reader: Reader, shapes: Shapes) -> None:
        self.reader, self._shapes = reader, shapes
        self.outputs: dict[TableName | None, Output] = {}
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
                self.outputs[None] = Output(row, frozenset(reader.inputs))
        elif isinstance(statement, exp.Create):
            self._definition(statement, scope)
        elif isinstance(statement, exp.Insert):
            table, names = _target(statement.this)
            self._add(table, self._placed(table, names, reader.query(statement.expression, scope)))
        elif isinstance(statement, exp.Merge | exp.Update | exp.Delete):
            self._modify(statement, scope)
        elif isinstance(statement, exp.Alter) and statement.find(exp.ColumnDef, exp.RenameColumn):
            self._add(statement.this, _OPEN)
        else:
            reader.variables |= {
                name.name.lower() for item in statement.find_all(exp.DeclareItem) for name in item.this
            }
            reader.value(statement, scope)

    def _definition(self, statement: exp.Create, scope: Scope) -> None:
        reader, body = self.reader, statement.expression
        is_temporary = bool(statement.find(exp.TemporaryProperty))
        if statement.kind == "FUNCTION" and body:
            reader.variables |= {parameter.name.lower() for parameter in statement.this.expressions}
            reader.value(body, scope)
            self._through_functions |= reader.inputs
        elif statement.kind in ("TABLE", "VIEW"):
            table, names = _target(statement.this)
            like = statement.args.get("clone") or statement.find(exp.LikeProperty)
            source = body or (like and like.this)
            row = reader.query(source, scope) if source else struct(map(Value, names)) if names else _OPEN
            self._create(table, renamed(row, names), is_temporary)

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
        after = Output(unite(before.row, row, by_name=True), before.inputs | self.reader.inputs)
        if self.reader.is_temporary(table):
            self.reader.temporary[table.name] = after.row, after.inputs
        else:
            self.outputs[self.reader.name(table)] = after

    def _placed(self, table: exp.Table, names: list[str], row: Value) -> Value:
        """INSERT fills columns by position, so without a list it takes the table's own."""
        if not names:
            known = self._known(table)
            columns = known.row if known and known.row.is_closed else self._shapes(self.reader.name(table))
            names = [one.name for one in (columns.fields or {}).values()] if columns and columns.is_closed else []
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
        for condition in (
            *(when.args.get("condition") for when in statement.find_all(exp.When)),
            *map(statement.args.get, ("on", "where")),
        ):
            if condition:
                reader.value(condition, scope)
        self._add(table, struct([]))

    def _action(self, table: exp.Table, action: Any, scope: Scope) -> None:
        if isinstance(action, exp.Update):
            pairs = [pair for pair in action.expressions if isinstance(pair.this, exp.Column)]
            # A qualified name is the target's column, or else a field of one, which is left out.
            own = [pair for pair in pairs if pair.this.table in ("", table.alias_or_name)]
            self._add(table, struct(replace(self.reader.value(p.expression, scope), name=p.this.name) for p in own))
        elif isinstance(action, exp.Insert):
            incoming = Scope(scope.outer, scope.sources[1:], scope.tables)
            row = incoming.sources[-1]
            if action.expression:
                row = struct(
                    replace(self.reader.value(cell, incoming), name="") for cell in action.expression.expressions
                )
            names = [column.name for column in action.this.expressions] if action.this else []
            self._add(table, self._placed(table, names, row))


def _target(node: Any) -> tuple[exp.Table, list[str]]:
    if not isinstance(node, exp.Schema):
        return node, node.alias_column_names
    return node.this, [one.name for one in node.expressions if isinstance(one, exp.ColumnDef | exp.Identifier)]
