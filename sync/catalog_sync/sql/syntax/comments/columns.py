"""Follows each column of a script back to the nearest comment, through the queries that pass it on unchanged."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import column_key
from catalog_sync.sql.syntax.comments.places import items_by_offset
from catalog_sync.sql.syntax.comments.wording import description
from catalog_sync.sql.syntax.pipes import MARK
from catalog_sync.sql.syntax.script import statements, tokenizer

_UNKNOWN = "*"  # the key that stands for the columns of a table that the script does not define
# The result of these has the fields of their argument.
_WRAPPERS = (exp.Paren, exp.ArrayAgg, exp.AnyValue, exp.IgnoreNulls, exp.Order, exp.Limit, exp.Bracket)


@dataclass(frozen=True)
class _Column:
    text: str = ""
    fields: "_Row" = field(default_factory=dict)
    is_constant: bool = False


_Row = dict[str, _Column]  # by column key, in order
_Rows = dict[str, _Row]  # by the name or the alias of a table


def column_comments(sql: str, dialect: str, is_own: Callable[[exp.Table], bool]) -> dict[str, str]:
    """Return the texts, by column key, for the table that `is_own` picks, or else for the script's bare query."""
    sql = sql.replace("\r\n", "\n").replace("\r", "\n")
    parsed = list(statements(sql, dialect))  # first, since it explains SQL that cannot be read
    reader = _Reader(sql, dialect)
    tables: _Rows = {}
    own: list[_Row] = []
    bare: list[_Row] = []
    in_warehouse: set[str] = set()
    for statement in parsed:
        target, row = reader.statement(statement, tables)
        if target is None:
            bare += [row] if row else []
        elif is_own(target) and not statement.find(exp.TemporaryProperty):
            own.append(row)
        if isinstance(statement, exp.Comment) and isinstance(statement.this, exp.Column):
            in_warehouse.add(column_key(statement.this.name))
        in_warehouse.update(_described_by_definitions(statement))
    texts: dict[str, str] = {}
    for row in reversed(own or bare):  # the first statement that has a comment wins
        texts.update(_texts(row))
    return {key: text for key, text in texts.items() if key not in in_warehouse}


def _texts(row: _Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, column in row.items():
        if column.text:
            yield prefix + key, column.text
        yield from _texts(column.fields, f"{prefix}{key}.")


def _described_by_definitions(statement: exp.Expr) -> Iterator[str]:
    """Name the columns to which `COMMENT` or `OPTIONS` gives a description in the warehouse."""
    for definition in statement.find_all(exp.ColumnDef):
        for constraint in definition.constraints:
            options = {option.name.lower() for option in constraint.find_all(exp.Property)}
            if "description" in options or constraint.find(exp.CommentColumnConstraint):
                names = []
                node: exp.ColumnDef | None = definition
                while node:
                    names.append(node.name)
                    node = node.find_ancestor(exp.ColumnDef)
                yield column_key(".".join(reversed(names)))


class _Reader:
    def __init__(self, sql: str, dialect: str) -> None:
        self._dialect = dialect
        self._items = items_by_offset(sql, tokenizer(dialect).tokenize(sql))

    def _text(self, name: Any) -> str:
        item = self._items.get(name.meta.get("start", -1))
        return description(item, name.name, self._dialect) if item else ""

    def statement(self, node: Any, tables: _Rows) -> tuple[exp.Table | None, _Row]:
        """Return the table that a statement fills, and its columns. A table that it creates joins `tables`."""
        if isinstance(node, exp.Query):
            row = self._query(node, tables)
            if into := node.args.get("into"):
                tables[_table_key(into.this)] = row
                return into.this, row
            return None, row
        is_create = isinstance(node, exp.Create) and node.kind in ("TABLE", "VIEW")
        if not (is_create or isinstance(node, exp.Insert)):
            return None, {}
        row = self._query(node.expression, self._with_tables(node, tables))
        target = node.this
        if isinstance(target, exp.Schema):
            row = _renamed(row, self._declared(target.expressions))
            target = target.this
        elif not is_create:
            row = {}  # its columns go by position, to names that are not here
        if is_create:
            tables[_table_key(target)] = row
        return target, row

    def _declared(self, definitions: list[Any]) -> _Row:
        row = {}
        for definition in definitions:
            if isinstance(definition, exp.ColumnDef):
                kind: Any = definition.kind
                while kind and kind.is_type("array") and kind.expressions:
                    kind = kind.expressions[0]
                fields = self._declared(kind.expressions) if kind and kind.is_type("struct") else {}
                row[column_key(definition.name)] = _Column(self._text(definition.this), fields)
            elif isinstance(definition, exp.Identifier):
                row[column_key(definition.name)] = _Column(self._text(definition))
        return row

    def _with_tables(self, node: Any, outer: _Rows) -> _Rows:
        tables = dict(outer)
        for table in (node.args.get("with_") or exp.With()).expressions:
            tables[table.alias.lower()] = self._aliased(self._query(table.this, tables), table)
        return tables

    def _aliased(self, row: _Row, node: Any) -> _Row:
        """Apply the list of names in `AS t(a, b)`."""
        alias = node.args.get("alias")
        return _renamed(row, self._declared(alias.columns)) if isinstance(alias, exp.TableAlias) else row

    def _query(self, node: Any, outer: _Rows) -> _Row:
        if not isinstance(node, exp.Query):
            return {_UNKNOWN: _Column()}
        tables = self._with_tables(node, outer)
        if isinstance(node, exp.Select):
            first = next(iter(node.expressions), None)
            if isinstance(first, exp.Anonymous) and first.name == MARK:
                return self._pipe(first.expressions, tables)
            return self._select(node, self._sources(node, tables), tables)
        if not isinstance(node, exp.SetOperation):
            return self._query(node.this, tables)
        others = []
        while isinstance(node, exp.SetOperation):  # not by recursion, since a long union nests hundreds deep
            others.append(self._query(node.expression, tables))
            node = node.this
        return _united(self._query(node, tables), others)

    def _sources(self, select: exp.Select, tables: _Rows) -> _Rows:
        sources: _Rows = {}
        for clause in filter(None, [select.args.get("from_"), *(select.args.get("joins") or ())]):
            node = clause.this
            row = {_UNKNOWN: _Column()}
            if isinstance(node, exp.Subquery):
                row = self._query(node.this, tables)
            elif isinstance(node, exp.Table):
                row = tables.get(_table_key(node), row)
            if node.args.get("pivots"):
                return {"": {_UNKNOWN: _Column()}}
            # A column of USING is the left side's, so what the right side says of it may not hold.
            shared = {column_key(name.name) for name in clause.args.get("using") or ()}
            row = {key: _Column() if key in shared else column for key, column in self._aliased(row, node).items()}
            sources[node.alias_or_name.lower() or f"({len(sources)})"] = row
        return sources

    def _pipe(self, steps: list[Any], tables: _Rows) -> _Row:
        """Follow the operators of pipe syntax. One that is not listed here may change any column."""
        row: _Row = {}
        for step in steps:
            operator = step.name.removeprefix(MARK)
            query = step.expressions[0].unnest()
            if operator in ("FROM", "QUERY"):
                row = self._query(query, tables)
            elif operator == "SELECT":
                row = self._select(query, {"": row}, tables)
            elif operator in ("EXTEND", "SET"):
                row = row | self._select(query, {"": row}, tables)
            elif operator not in ("ROWS", "AS"):
                row = {_UNKNOWN: _Column()}
        return row

    def _select(self, node: exp.Select, sources: _Rows, tables: _Rows) -> _Row:
        row: _Row = {}
        for selected in node.expressions:
            if selected.is_star and not isinstance(selected, exp.Subquery):
                row |= self._star(selected, sources, tables)
            else:
                self._add(row, selected, sources, tables)
        if node.args.get("kind") == "VALUE" and row:
            return next(iter(row.values())).fields or {_UNKNOWN: _Column()}
        return row

    def _star(self, selected: Any, sources: _Rows, tables: _Rows) -> _Row:
        row: _Row = {}
        if isinstance(selected, exp.Column):
            star = selected.this
            row |= _resolve(selected.parts[:-1], sources).fields
        elif isinstance(selected, exp.Dot):
            star = selected.expression
        else:
            star = selected
            for source in sources.values():
                row |= {key: column for key, column in source.items() if key not in row}
        for excluded in star.args.get("except_") or ():
            row.pop(column_key(excluded.name), None)
        for replacement in star.args.get("replace") or ():
            self._add(row, replacement, sources, tables)
        return row or {_UNKNOWN: _Column()}

    def _add(self, row: _Row, node: Any, sources: _Rows, tables: _Rows) -> None:
        """Add an item of a SELECT or a struct. Its own comment wins over that of the column which it copies."""
        name, value = None, node
        if isinstance(node, exp.Alias):
            name, value = node.args["alias"], node.this
        elif isinstance(node, exp.PropertyEQ):
            name, value = node.this, node.expression
        elif isinstance(node, exp.Column):
            name = node.this
        elif isinstance(node, exp.Dot):
            name = node.expression
        column = self._value(value, sources, tables)
        if isinstance(name, exp.Identifier):
            row[column_key(name.name)] = replace(column, text=self._text(name) or column.text)
        else:
            row[f"({len(row)})"] = _Column(fields=column.fields)

    def _value(self, node: Any, sources: _Rows, tables: _Rows) -> _Column:
        if isinstance(node, exp.Column):
            return _resolve(node.parts, sources)
        if isinstance(node, exp.Struct):
            fields: _Row = {}
            for member in node.expressions:
                self._add(fields, member, sources, tables)
            return _Column(fields=fields)
        if isinstance(node, exp.Select) and node.args.get("kind"):  # it selects AS STRUCT or AS VALUE
            return _Column(fields=self._query(node, tables))
        if isinstance(node, exp.Array) and len(node.expressions) == 1:
            return _Column(fields=self._value(node.expressions[0], sources, tables).fields)
        if isinstance(node, (*_WRAPPERS, exp.Subquery)):
            return _Column(fields=self._value(node.this, sources, tables).fields)
        return _Column(is_constant=not node.find(exp.Column, exp.Star))


def _table_key(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts).lower()


def _resolve(parts: list[Any], sources: _Rows) -> _Column:
    first, *fields = (column_key(part.name) for part in parts)
    holders = [row[first] for row in sources.values() if first in row]
    column = holders[0] if holders else _Column()
    if first in sources and (fields or not holders):
        column = _Column(fields=sources[first])
    for name in fields:
        column = column.fields.get(name, _Column())
    return column


def _renamed(row: _Row, declared: _Row) -> _Row:
    """Give the declared columns the comments of the query's, by position, where they have none of their own."""
    if not declared:
        return row
    if _UNKNOWN in row or len(row) != len(declared):
        return declared
    renamed = {}
    for (key, column), selected in zip(declared.items(), row.values(), strict=True):
        renamed[key] = _Column(column.text or selected.text, _renamed(selected.fields, column.fields))
    return renamed


def _united(first: _Row, others: list[_Row]) -> _Row:
    """Keep the comments of a union's first branch, apart from those that seem to hold for that branch alone."""
    row = {}
    for key, column in first.items():
        rivals = [other[key] for other in others if key in other]
        is_disputed = any(rival.text not in ("", column.text) for rival in rivals)
        text = "" if column.is_constant or is_disputed else column.text
        row[key] = _Column(text, _united(column.fields, [rival.fields for rival in rivals]))
    return row
