"""Reads an expression as a formula."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import TableName
from catalog_sync.sql.expressions import carried_arguments, has_plain_elements, is_field, typed
from catalog_sync.sql.formulas.facts import step
from catalog_sync.sql.formulas.normal_form import AND, LIST, OR, constant, set_of, term_of
from catalog_sync.sql.formulas.terms import NULL, Digests, Form, Term, either, field_of
from catalog_sync.sql.formulas.values import TermStore, is_built_struct, unknown_fields
from catalog_sync.sql.pipes import PipeReader
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Value, struct

_SKETCHES = ("HLL_COUNT", "KLL_QUANTILES")


@dataclass
class OpenSelect:
    """A SELECT that is being read."""

    node: Any
    scope: NameScope
    start: int  # where its facts begin
    windows: list[tuple[Term, list[Term]]] = field(default_factory=list)  # each with what it is partitioned by
    order: Term | None = None


class FormulaExpressions(PipeReader):
    most_rounds = 1

    def __init__(self, home: TableName, shapes: Shapes, dialect: str, store: TermStore) -> None:
        super().__init__(home, shapes, dialect)
        self.store, self._dialect = store, dialect
        self.facts: list[Term] = []  # what decides the rows of the queries that are being read
        self.assigned: dict[str, list[Term]] = {}  # the values of each variable
        self.orders: dict[int, Term] = {}  # the ORDER BY of each query that has one, by the `id` of its node
        self._digests = Digests(id, with_anchors=True)
        self._selects = [OpenSelect(exp.Select(), NameScope(), 0)]

    def term(self, node: Any, scope: NameScope) -> Term:
        return self.store.term(self.value(node, scope))

    def anchor(self, facts: list[Term]) -> Term:
        return Term(Form.ANCHOR, "", tuple(fact.parts[0] for fact in facts if fact.form is Form.INPUT))

    def take_facts(self, start: int) -> list[Term]:
        facts = self.facts[start:]
        del self.facts[start:]
        return facts

    def value(self, node: Any, scope: NameScope) -> Value:
        if isinstance(node, exp.Column):
            return self._column(node, scope)
        if isinstance(node, exp.Alias | exp.Paren | exp.Struct | exp.Tuple) or (is_field(node) and not _is_name(node)):
            return super().value(node, scope)
        if isinstance(node, exp.Cast) and node.to.find(exp.ColumnDef):
            return typed(self.value(node.this, scope), node.to)
        if isinstance(node, exp.Query):
            return self._subquery_value(node, scope)
        if isinstance(node, exp.And | exp.Or):
            operands = [self.term(operand, scope) for operand in node.flatten()]
            return self.store.value(set_of(AND if isinstance(node, exp.And) else OR, operands))
        if isinstance(node, exp.Window):
            return self._window(node, scope)
        if definition := self.functions.get(_called_name(node)):
            return self._call(definition, node, scope)
        if term := constant(node, self._dialect):
            return self.store.value(term)
        value = self._applied(node, [self.value(child, scope) for child in node.iter_expressions()])
        return value.altered(fields={}) if has_plain_elements(node) else value

    def _column(self, node: exp.Column, scope: NameScope) -> Value:
        value = super().value(node, scope)
        if value.origins or value.fields:
            return value
        first, *fields = (part.name.lower() for part in node.parts)
        if first in self.assigned:
            return self.store.value(reduce(field_of, fields, either(self.assigned[first])))
        if fields and (source := scope.source(first)):
            rows, names = [source], fields
        else:
            rows, names = [enclosing.row for enclosing in scope.chain()], [first, *fields]
        for row in rows if value.name else ():  # it has a name if several sources may have it
            if found := self.store.at(row, ".".join(names)):
                return found
        return self.store.value(reduce(field_of, names[1:], Term(Form.NAME, names[0])))

    def _applied(self, node: Any, operands: list[Value]) -> Value:
        """Apply a function or an operator. One that passes structs on is applied to each of their fields."""
        carried = [child.arg_key in carried_arguments(node) for child in node.iter_expressions()]
        structs = [operand for operand, is_carried in zip(operands, carried, strict=True) if is_carried]
        names = {key: field.name for value in filter(is_built_struct, structs) for key, field in value.named.items()}
        if not names or any(len(value.named) < len(value.fields or ()) for value in structs):
            term = term_of(node, [self.store.term(operand) for operand in operands], self._digests)
            if term.is_constant and _is_aggregate(node):
                term = Term(Form.ANCHORED, "", (term, self.anchor(self.facts[self._selects[-1].start :])))
            return self.store.value(term)

        def applied_to(fields: list[Value]) -> Value:
            taken = iter(fields)
            pairs = zip(operands, carried, strict=True)
            return self._applied(node, [next(taken) if is_carried else operand for operand, is_carried in pairs])

        fields = []
        for key, name in names.items():
            field_value = applied_to([value.child(key) or self.store.value(NULL) for value in structs])
            fields.append(field_value.with_name(name))
        rests = [list(map(self.store.term, unknown_fields(value))) for value in structs]
        if all(term.is_constant for rest in rests for term in rest):
            return struct(fields)
        return struct(fields, [applied_to([self.store.value(either(rest or [NULL])) for rest in rests])])

    def _window(self, node: exp.Window, scope: NameScope) -> Value:
        select = self._selects[-1]
        definitions = {window.name.lower(): window for window in select.node.args.get("windows") or ()}
        clauses = dict(node.args)
        while named := clauses.pop("alias", None):
            if definition := definitions.pop(named.name.lower(), None):
                clauses = dict(definition.args) | {key: clause for key, clause in clauses.items() if clause}
        keys = [self.term(key, scope) for key in clauses.get("partition_by") or ()]
        frame = [set_of(LIST, keys)]
        frame.append(self.term(clauses["order"], scope) if clauses.get("order") else NULL)
        frame.append(self._frame(clauses.get("spec"), bool(clauses.get("order")), scope))

        def over(function: Term) -> Term:
            window = Term(Form.SQL, "over", (function, *frame))
            select.windows.append((window, keys))
            return window

        function = self.value(node.this, scope)
        if is_built_struct(function):
            return self.store.mapped(function, over)
        return self.store.value(over(self.store.term(function)))

    def _frame(self, spec: Any, is_sorted: bool, scope: NameScope) -> Term:
        """Read the ROWS or RANGE of a window. The one that it has anyway counts as none."""
        if not spec:
            return NULL
        spec = spec.copy()
        spec.set("end", spec.args.get("end") or "CURRENT ROW")
        words = spec.sql(comments=False).upper()
        default = "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW" if is_sorted else "AND UNBOUNDED FOLLOWING"
        return NULL if "UNBOUNDED PRECEDING" in words and words.endswith(default) else self.term(spec, scope)

    def _call(self, definition: exp.Create, call: Any, scope: NameScope) -> Value:
        """Put the body of a temporary function in the place of its call."""
        typed_arguments = call.expressions if isinstance(call, exp.Anonymous) else call.iter_expressions()
        arguments = [self.value(argument, scope) for argument in typed_arguments]
        if definition.find(exp.LanguageProperty):
            code = Term(Form.SQL, " ".join(definition.expression.name.split()))
            parts = (code, *map(self.store.term, arguments))
            return self.store.value(Term(Form.SQL, "call", parts, node=call, operands=parts[1:]))
        pairs = zip(definition.this.expressions, arguments, strict=False)
        parameters = struct(argument.with_name(parameter.name) for parameter, argument in pairs)
        return self.value(definition.expression, NameScope(rows=[parameters]))

    def _subquery_value(self, node: exp.Query, scope: NameScope) -> Value:
        start = len(self.facts)
        row = self.query(node, scope)
        facts = [fact for fact in self.take_facts(start) if fact.form is not Form.AFTER]
        if isinstance(node.parent, exp.Array) and (order := self.orders.get(id(node.unnest()))):
            facts.append(step("", order))
        columns = list((row.fields or {}).values())
        if isinstance(node.parent, exp.Exists):
            row = self.store.value(NULL)
        elif len(columns) == 1 and not (row.rest or self.gives_values(node)):
            row = columns[0]
        return self._selected(row, set_of(" ", facts)) if facts else row

    def _selected(self, value: Value, rows: Term) -> Value:
        if not (is_built_struct(value) and value.fields):
            return self.store.value(Term(Form.SUBQUERY, "", (self.store.term(value), rows)), value.name)
        fields = [self._selected(field_value, rows) for field_value in value.fields.values()]
        return struct(fields, [self._selected(source, rows) for source in value.rest]).with_name(value.name)


def has_aggregate(node: Any) -> bool:
    """Tell whether an expression sums up the rows of its own query."""
    inside = node.walk(prune=lambda child: isinstance(child, exp.Query))
    return any(_is_aggregate(child) and not _is_windowed(child) for child in inside)


def _is_aggregate(node: Any) -> bool:
    if isinstance(node, exp.Dot):
        return node.this.name.upper() in _SKETCHES and not node.name.upper().startswith("EXTRACT")
    return isinstance(node, exp.AggFunc | exp.RowNumber) and not isinstance(node, exp.Greatest | exp.Least)


def _is_windowed(node: Any) -> bool:
    while isinstance(node.parent, exp.IgnoreNulls | exp.RespectNulls | exp.Filter):
        node = node.parent
    return isinstance(node.parent, exp.Window) and node.arg_key == "this"


def _is_name(node: Any) -> bool:
    """Tell whether a dotted path is the dataset before a function's name."""
    while isinstance(node, exp.Dot):
        node = node.this
    return isinstance(node, exp.Identifier)


def _called_name(node: Any) -> str:
    """Give the typed name of the function that a node calls, unless that is in a dataset."""
    if not isinstance(node, exp.Func) or (isinstance(node.parent, exp.Dot) and node.arg_key == "expression"):
        return ""
    # sqlglot takes a name such as `median` for another warehouse's built-in function.
    return str(node.name if isinstance(node, exp.Anonymous) else node.meta.get("name", node.sql_name())).lower()
