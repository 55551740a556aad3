"""Follows a script's statements, to the formulas of the table that it builds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from sqlglot import exp

from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.analysis import Script
from catalog_sync.sql.formulas.facts import step, within
from catalog_sync.sql.formulas.rows import FormulaReader, Relation
from catalog_sync.sql.formulas.terms import NULL, Form, Term, field_of
from catalog_sync.sql.formulas.values import TermStore
from catalog_sync.sql.outputs import OutputCollector
from catalog_sync.sql.query import Shapes
from catalog_sync.sql.results import Analysis, Output
from catalog_sync.sql.scope import NameScope
from catalog_sync.sql.value import Value

# Picks the model's own table among those that a script writes. None is the result of its bare query.
ChooseOutput = Callable[[Analysis], TableName | None]


@dataclass(frozen=True)
class Formulas:
    row: Value
    facts: list[Term]  # what decides the rows
    store: TermStore

    def column(self, name: str) -> Value | None:
        """A name that several columns have may stand for any of them."""
        namesakes = [field for field in (self.row.fields or {}).values() if column_key(field.name) == name]
        return reduce(self.store.united, namesakes) if namesakes else self.store.at(self.row, name)


def read_formulas(script: Script, choose: ChooseOutput, shapes: Shapes, store: TermStore) -> Formulas:
    reader = FormulaReader(script.home, shapes, script.dialect, store)
    analysis = script.follow(_Collector(reader))
    key = choose(analysis)
    return Formulas(analysis.outputs[key].row, reader.written[key].facts, store)


class _Collector(OutputCollector):
    reader: FormulaReader

    def __init__(self, reader: FormulaReader) -> None:
        super().__init__(reader, lambda name: None)
        self._changed: dict[TableName | str | None, Value] = {}  # the rows that the current statement has written

    def follow(self, statement: Any) -> None:
        reader = self.reader
        if isinstance(statement, exp.Create) and statement.kind == "FUNCTION":
            if statement.expression:
                reader.functions[statement.this.this.name.lower()] = statement
            return
        if isinstance(statement, exp.Declare | exp.Set):
            self._assign(statement)
            return
        if not isinstance(statement, exp.Query | exp.DDL | exp.DML | exp.Alter):
            return
        changes_rows = isinstance(statement, exp.Merge | exp.Update | exp.Delete)
        reader.target = reader.key_of(statement.this or statement.args["tables"][0]) if changes_rows else None
        self._changed = {}
        super().follow(statement)
        facts = reader.take_facts(0)
        if changes_rows:
            facts += [step(_action(when)) for when in statement.find_all(exp.When)]
            facts = within(statement.key.upper(), facts, reader.anchor([]))
        if not self._changed and None in self.outputs:
            self._changed[None] = self.outputs[None].row
        for key, row in self._changed.items():
            earlier = reader.written[key].facts if key in reader.written else []
            reader.written[key] = Relation(row, earlier + facts)

    def store(self, table: exp.Table, after: Output) -> None:
        super().store(table, after)
        self._changed[self.reader.key_of(table)] = after.row

    def create(self, table: exp.Table, row: Value, is_temporary: bool) -> None:
        super().create(table, row, is_temporary)
        self._changed.setdefault(self.reader.key_of(table), row)

    def named_by_position(self, table: exp.Table, names: list[str], row: Value) -> Value:
        named = super().named_by_position(table, names, row)
        if named.fields and row.is_closed:
            return named
        # The table's columns are not known, so they are taken to have the query's names.
        unnamed = [field for field in (row.fields or {}).values() if not field.name]
        self.reader.facts += [step("INSERT", self.reader.store.term(field)) for field in unnamed]
        return row

    def _assign(self, statement: Any) -> None:
        """Add to the values that variables may have."""
        reader = self.reader
        for item in statement.expressions:
            if isinstance(item, exp.DeclareItem) and not item.this:  # it stands for a condition
                continue
            if isinstance(item, exp.DeclareItem):
                term = reader.term(item.args["default"], NameScope()) if item.args.get("default") else NULL
                terms = {name.name: term for name in item.this}
            elif isinstance(item.this, exp.EQ):
                term = reader.term(item.this.expression, NameScope())
                names = [name.name for name in item.this.this.find_all(exp.Identifier)]
                terms = {name: _member(term, index) if len(names) > 1 else term for index, name in enumerate(names)}
            else:
                continue
            for name, term in terms.items():
                reader.variables.setdefault(name.lower(), set())
                reader.assigned.setdefault(name.lower(), []).append(term)


def _member(term: Term, index: int) -> Term:
    if term.form is Form.STRUCT and index < len(term.parts) and term.parts[index].form is Form.MEMBER:
        return term.parts[index].parts[0]
    return field_of(term, str(index))


def _action(when: exp.When) -> str:
    """Put a clause of MERGE into words, without its values."""
    case = "MATCHED" if when.args.get("matched") else "NOT MATCHED"
    if when.args.get("source"):
        case += " BY SOURCE"
    action = when.args["then"]
    return f"WHEN {case} THEN {action.name if isinstance(action, exp.Var) else action.key}".upper()
