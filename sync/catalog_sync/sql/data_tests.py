"""Data tests as queries. They are built as trees, so sqlglot quotes every name and value for the dialect."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp, parse
from sqlglot.errors import SqlglotError

from catalog_sync.core.codec import BOOLEANS
from catalog_sync.core.problem import Problem, nearest
from catalog_sync.core.table import DataTest, Table, TableName, Text, column_key
from catalog_sync.core.warehouse import Field, Found
from catalog_sync.sql.value import NotUnderstood

_ROW, _PARENT = "tested_row", "parent_row"


def condition(text: str, dialect: str) -> exp.Expr:
    """The author's own SQL, which must be one expression."""
    if re.search(r"\{[{%]", text):
        raise NotUnderstood(f"`{text}` holds Jinja, which a sidecar does not render")
    try:
        trees = parse(text, dialect)
    except (SqlglotError, TypeError, RecursionError):
        trees = []
    if len(trees) != 1 or not isinstance(trees[0], exp.Condition) or isinstance(trees[0], exp.Query):
        raise NotUnderstood(f"`{text}` is not one SQL condition")
    return exp.paren(trees[0])


def faulty_conditions(table: Table, dialect: str) -> Iterator[Problem]:
    texts = [Text(test.arguments["sql"], test.location) for test in table.tests if test.kind == "condition"]
    for text in filter(None, [*texts, table.test_filter]):
        try:
            condition(text.value, dialect)
        except NotUnderstood as error:
            yield Problem(
                "invalid-value", f"{error}.", "Write what would follow WHERE, such as `amount >= 0`.", text.location
            )


class Queries:
    """Each method raises `NotUnderstood` for a test that does not fit the table."""

    def __init__(self, found: Found, row_filter: Text | None, dialect: str) -> None:
        self._found, self._dialect = found, dialect
        self._filter = condition(row_filter.value, dialect) if row_filter else None

    def scan(self, measures: Sequence[exp.Expr]) -> str:
        """One row: the number of rows, then the measures."""
        query = exp.select(exp.Count(this=exp.Star()), *measures).from_(self._table(self._found.name).as_(_ROW))
        return (query.where(self._filter) if self._filter else query).sql(self._dialect)

    def measure(self, test: DataTest) -> exp.Expr:
        """The number of failing rows; for `row_count` that of all, and for `freshness` the newest value."""
        if test.kind == "row_count":
            return exp.Count(this=exp.Star())
        if test.kind == "condition":
            return _count_if(exp.not_(condition(test.arguments["sql"], self._dialect)))
        field = _field(self._found, test.arguments.get("column", test.column))
        column = _column(_ROW, field, self._dialect)
        if test.kind == "freshness":
            return exp.cast(exp.Max(this=column), "text")
        if test.kind == "unique":
            return exp.Count(this=column) - exp.Count(this=exp.Distinct(expressions=[column.copy()]))
        if test.kind == "accepted_values":
            subject = exp.cast(column, "text") if field.kind == "other" else column
            return _count_if(
                exp.not_(subject.isin(*(_literal(field, text, self._dialect) for text in test.arguments["values"])))
            )
        return _count_if(column.is_(exp.null()))

    def orphans(self, test: DataTest, parent: Found) -> str:
        """Like `scan`, for `relationships`. The filter is applied apart, since the parent may have the same names."""
        own, theirs = _field(self._found, test.column), _field(parent, test.arguments["field"])
        children = exp.select(_column(_ROW, own, self._dialect).as_("value")).from_(
            self._table(self._found.name).as_(_ROW)
        )
        parents = exp.select(_column(_PARENT, theirs, self._dialect).as_("value")).from_(
            self._table(parent.name).as_(_PARENT)
        )
        child, match = exp.column("value", _ROW), exp.column("value", _PARENT)
        query = exp.select(
            exp.Count(this=exp.Star()), _count_if(exp.and_(exp.not_(child.is_(exp.null())), match.is_(exp.null())))
        )
        query = query.from_((children.where(self._filter) if self._filter else children).subquery(_ROW))
        return query.join(parents.distinct().subquery(_PARENT), on=child.eq(match), join_type="left").sql(self._dialect)

    def _table(self, name: TableName) -> exp.Table:
        project = name.project if self._dialect == "bigquery" else None  # elsewhere the connection has chosen it
        return exp.table_(name.table, name.dataset, project, quoted=True)


def _field(found: Found, name: str) -> Field:
    fields: Mapping[str, Field] = {column_key(field.name): field for field in found.fields}
    if not (field := next((one for one in found.fields if one.name == name), fields.get(column_key(name)))):
        similar = nearest(name, (one.name for one in found.fields))
        raise NotUnderstood(f"{found.name} has no `{name}`" + (f", but it has `{similar}`" if similar else ""))
    if field.is_repeated:
        raise NotUnderstood(f"`{name}` is an array or inside one, which only a `condition` can test")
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
