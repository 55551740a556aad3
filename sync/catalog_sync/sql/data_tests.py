"""Turns data tests into queries. They are built as trees, so sqlglot quotes every name and value for the dialect."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp, parse
from sqlglot.errors import SqlglotError

from catalog_sync.model.codec import BOOLEANS
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Problem, SyncError, nearest
from catalog_sync.model.table import DataTest, Table, TableName, Text, column_key
from catalog_sync.model.warehouse import Field, Found
from catalog_sync.sql.analysis import Script
from catalog_sync.sql.value import Origin

_ROW, _PARENT = "tested_row", "parent_row"
_SUFFIX = "_TABLE_SUFFIX"
_DATE_LENGTH = 8


def condition(text: str, dialect: str) -> exp.Expr:
    """Parse SQL from a sidecar, which must be exactly one condition."""
    if re.search(r"\{[{%]", text):
        raise NotUnderstood(f"`{text}` holds Jinja, which a sidecar does not render")
    try:
        trees = parse(text, dialect)
    except (SqlglotError, TypeError, RecursionError):
        trees = []
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition) or isinstance(trees[0], exp.Query):
        raise NotUnderstood(f"`{text}` is not one SQL condition")
    return exp.paren(trees[0])


def condition_reads(text: str, name: TableName, dialect: str) -> frozenset[Origin]:
    """List the tables and columns that a condition on this table's rows names."""
    table = exp.table_(name.table, name.dataset, name.project or None, quoted=True, alias=_ROW)
    return Script((exp.select("1").from_(table).where(condition(text, dialect)),), name, dialect).analyse().reads


def faulty_conditions(table: Table, dialect: str) -> Iterator[Problem]:
    texts = []
    for test in table.tests:
        texts += [Text(test.arguments[key], test.location) for key in ("sql", "to_filter") if key in test.arguments]
    if table.test_filter:
        texts.append(table.test_filter)
    for text in texts:
        try:
            condition(text.value, dialect)
        except NotUnderstood as error:
            fix = "Write what would follow WHERE, such as `amount >= 0`."
            yield Problem("invalid-value", f"{error}.", fix, text.location)


class _Rows:
    """The rows of a table, or of all its shards, that pass a filter."""

    def __init__(self, found: Found, row_filter: str | None, dialect: str) -> None:
        self._name = found.name
        self._dialect = dialect
        self._century = ""
        self._filters: list[exp.Expr] = []
        if found.shards:
            prefix = found.name.table[:-_DATE_LENGTH]
            if any(shard[:-_DATE_LENGTH] != prefix for shard in found.shards):
                raise NotUnderstood(f"the shards of {found.name} differ in more than their date")
            # `events_20*`, because `events_*` fails on a view `events_summary`, and may take another table's schema.
            centuries = {shard[len(prefix) :][:2] for shard in found.shards}
            self._century = centuries.pop() if len(centuries) == 1 else ""
            self._name = replace(found.name, table=f"{prefix}{self._century}*")
            self._filters.append(self.condition(f"REGEXP_CONTAINS({_SUFFIX}, '^[0-9]{{{_DATE_LENGTH}}}$')"))
        if row_filter:
            self._filters.append(self.condition(row_filter))

    def condition(self, text: str) -> exp.Expr:
        """Parse a condition on these rows, in which `_TABLE_SUFFIX` is a shard's whole date."""
        tree = condition(text, self._dialect)
        for column in list(tree.find_all(exp.Column)):
            if self._century and column.name.upper() == _SUFFIX and not column.parent_select:
                column.replace(exp.func("CONCAT", exp.Literal.string(self._century), column.copy(), dialect="bigquery"))
        return tree

    def select(self, alias: str, *values: exp.Expr) -> exp.Select:
        name = self._name
        project = name.project if self._dialect == "bigquery" else None  # elsewhere the connection has chosen it
        table = exp.table_(name.table, name.dataset, project, quoted=True)
        return exp.select(*values).from_(table.as_(alias)).where(*self._filters)


class Queries:
    """Builds a table's test queries. Each method raises `NotUnderstood` or `SyncError` if a test does not fit it."""

    def __init__(self, found: Found, row_filter: Text | None, dialect: str) -> None:
        self._found, self._dialect = found, dialect
        self._rows = _Rows(found, row_filter.value if row_filter else None, dialect)

    def scan(self, measures: Sequence[exp.Expr]) -> str:
        """Build a query that returns one row: the number of rows, then each measure."""
        return self._rows.select(_ROW, exp.Count(this=exp.Star()), *measures).sql(self._dialect)

    def measure(self, test: DataTest) -> exp.Expr:
        """Count the failing rows. For `row_count`, count all rows; for `freshness`, take the newest value."""
        if test.kind == "row_count":
            return exp.Count(this=exp.Star())
        if test.kind == "condition":
            return _count_if(exp.not_(self._rows.condition(test.arguments["sql"])))
        field = _field(self._found, test.arguments.get("column", test.column), test)
        column = _column(_ROW, field, self._dialect)
        if test.kind == "freshness":
            return exp.cast(exp.Max(this=column), "text")
        if test.kind == "unique":
            return exp.Count(this=column) - exp.Count(this=exp.Distinct(expressions=[column.copy()]))
        if test.kind == "accepted_values":
            subject = exp.cast(column, "text") if field.kind == "other" else column
            values = [_literal(field, text, self._dialect) for text in test.arguments["values"]]
            return _count_if(exp.not_(subject.isin(*values)))
        if test.kind == "not_null":
            return _count_if(column.is_(exp.null()))
        raise NotUnderstood(f"`{test.kind}` is not a kind of test")

    def orphans(self, test: DataTest, parent: Found) -> str:
        """Build the query for `relationships`. Each table is filtered in a subquery, since names may clash."""
        child_field = _field(self._found, test.column, test)
        parent_field = _field(parent, test.arguments["field"], test)
        if self._dialect == "bigquery" and child_field.kind != parent_field.kind:
            raise NotUnderstood(
                f"BigQuery cannot compare {child_field.type_name} with the parent's {parent_field.type_name}"
            )
        if parent.requires_partition_filter and "to_filter" not in test.arguments:
            key = (*parent.partitioned_by, "_PARTITIONTIME")[0]
            fix = f"Add `to_filter` beside `to`, with a condition on the parent's `{key}`."
            raise SyncError("missing-key", f"{parent.name} can only be read with a partition filter.", fix)
        children = self._rows.select(_ROW, _column(_ROW, child_field, self._dialect).as_("value"))
        parent_rows = _Rows(parent, test.arguments.get("to_filter"), self._dialect)
        parents = parent_rows.select(_PARENT, _column(_PARENT, parent_field, self._dialect).as_("value"))
        child, match = exp.column("value", _ROW), exp.column("value", _PARENT)
        is_orphan = exp.and_(exp.not_(child.is_(exp.null())), match.is_(exp.null()))
        query = exp.select(exp.Count(this=exp.Star()), _count_if(is_orphan)).from_(children.subquery(_ROW))
        return query.join(parents.distinct().subquery(_PARENT), on=child.eq(match), join_type="left").sql(self._dialect)


def _field(found: Found, name: str, test: DataTest) -> Field:
    fields = {column_key(field.name): field for field in (*found.fields, *found.pseudo_columns)}
    exact = next((field for field in found.fields if field.name == name), None)
    field = exact or fields.get(column_key(name))
    if not field:
        similar = nearest(name, (field.name for field in found.fields))
        raise NotUnderstood(f"{found.name} has no `{name}`" + (f", but it has `{similar}`" if similar else ""))
    if field.is_repeated:
        raise NotUnderstood(f"`{name}` is an array or inside one, which only a `condition` can test")
    if test.kind in field.unsupported_tests:
        raise NotUnderstood(f"`{name}` has the type {field.type_name}, which `{test.kind}` cannot test")
    return field


def _column(alias: str, field: Field, dialect: str) -> exp.Expr:
    first, *nested = field.name.split(".") if dialect == "bigquery" else [field.name]
    column = exp.Column(this=exp.to_identifier(first, quoted=True), table=exp.to_identifier(alias))
    return exp.Dot.build([column, *(exp.to_identifier(name, quoted=True) for name in nested)]) if nested else column


def _count_if(failing: exp.Expr) -> exp.Expr:
    return exp.Count(this=exp.case().when(failing, "1"))


def _literal(field: Field, text: str, dialect: str) -> exp.Expr:
    if field.kind == "other":
        return exp.Literal.string(text)
    if (field.kind == "boolean" or dialect == "mysql") and text.lower() in BOOLEANS:
        return exp.Boolean(this=BOOLEANS[text.lower()])
    if field.kind == "number" and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
        return exp.Literal.number(text)
    raise NotUnderstood(f"`{field.name}` is a {field.kind}, and `{text}` is not")
