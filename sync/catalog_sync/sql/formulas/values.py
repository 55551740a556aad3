"""Lets a `Value` carry formulas, so that the code which resolves names and expands `*` serves them too."""

from collections.abc import Callable, Iterator, Mapping

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.formulas.terms import NULL, Form, Term, either, field_of, leaves
from catalog_sync.sql.value import Origin, Value, struct

_MOST_TERMS = 300_000


class TermStore:
    """Each term stands in for a table, and a value that has that table as its origin has that formula."""

    def __init__(self, renamed: Mapping[Origin, Origin]) -> None:
        """`renamed` gives the inputs and columns that are compared under another name."""
        self._tables = {str(old.table): str(new.table) for old, new in renamed.items() if not old.column}
        self._columns = {(str(old.table), old.column): new.column for old, new in renamed.items()}
        self._terms: list[Term] = []
        self._work = 0

    def spend(self, terms: int) -> None:
        self._work += terms
        if self._work > _MOST_TERMS:
            raise NotUnderstood("its formulas are too large to compare", "have formulas that are too large to compare")

    def source(self, table: str) -> Term:
        return Term(Form.SOURCE, self._tables.get(table, table).lower(), names=(table,))

    def origin(self, term: Term) -> Origin:
        self.spend(1)
        self._terms.append(term)
        return Origin(TableName("", "", f"{len(self._terms) - 1:07}"))

    def value(self, term: Term, name: str = "") -> Value:
        return Value(name, frozenset([self.origin(term)]), is_path=True)

    def term(self, value: Value) -> Term:
        if is_built_struct(value):
            members = [Term(Form.MEMBER, key, (self.term(field),)) for key, field in (value.fields or {}).items()]
            return Term(Form.STRUCT, "", (*members, *map(self.term, value.rest)))
        if not value.origins:
            return Term(Form.NAME, value.name.lower())
        term = either(map(self._at, sorted(value.origins)))
        return Term(Form.EXCEPT, ", ".join(sorted(value.hidden)), (term,)) if value.hidden else term

    def child(self, value: Value, name: str) -> Value | None:
        """Do as `Value.child` does, but say which sources may have a column where several may."""
        child = value.child(name)
        if not child or child.origins or child.fields or value.knows(name):
            return child
        holders = [self.term(holder) for holder in unknown_fields(value) if holder.child(name)]
        anchor = Term(Form.ANCHOR, "", tuple(leaves(holders, Form.SOURCE)))
        return self.value(Term(Form.UNKNOWN, column_key(name), (anchor,)), name)

    def at(self, value: Value, dotted: str) -> Value | None:
        found: Value | None = value
        for name in dotted.split("."):
            found = found and self.child(found, name)
        return found

    def _at(self, origin: Origin) -> Term:
        term, column = self._terms[int(origin.table.table)], origin.column
        if term.form is Form.SOURCE:
            column = self._columns.get((term.names[0], column), column)
        for name in filter(None, column.split(".")):
            term = field_of(term, name)
        return term

    def roots(self, value: Value) -> Iterator[Term]:
        """Yield the terms that a value is made of, at any depth."""
        yield from (self._terms[int(origin.table.table)] for origin in sorted(value.origins))
        for inner in (*(value.fields or {}).values(), *value.rest):
            yield from self.roots(inner)

    def mapped(self, value: Value, change: Callable[[Term], Term]) -> Value:
        """Return the value with each of its `roots` changed."""
        tables: dict[TableName, TableName] = {}

        def moved(origin: Origin) -> Origin:
            if origin.table not in tables:
                term = self._terms[int(origin.table.table)]
                changed = change(term)
                tables[origin.table] = origin.table if changed is term else self.origin(changed).table
            return Origin(tables[origin.table], origin.column)

        def rebuilt(old: Value) -> Value:
            fields = old.fields and {key: rebuilt(field) for key, field in old.fields.items()}
            origins = frozenset(map(moved, sorted(old.origins)))
            return old.altered(origins=origins, fields=fields, rest=tuple(map(rebuilt, old.rest)))

        return rebuilt(value)

    def united(self, left: Value, right: Value, by_name: bool = False) -> Value:
        """Combine the values of a union's sides. Where positions are not known, the names are taken to agree."""
        if not (left.fields or right.fields or left.rest or right.rest):
            return self.value(either([self.term(left), self.term(right)]), left.name)
        lefts, rights = left.fields or {}, right.fields or {}
        if not by_name and left.is_closed and right.is_closed and len(lefts) == len(rights):
            return struct(map(self.united, lefts.values(), rights.values())).with_name(left.name)
        fields = []
        for key, field in (right.named | left.named).items():
            sides = (self.child(side, key) or self.value(NULL) for side in (left, right))
            fields.append(self.united(next(sides), next(sides)).with_name(field.name))
        unknown = [self.term(source) for side in (left, right) for source in unknown_fields(side)]
        return struct(fields, [self.value(either(unknown))] if unknown else []).with_name(left.name)


def is_built_struct(value: Value) -> bool:
    """Tell whether the query puts a struct together, so that each field has a formula of its own."""
    return not value.is_path and bool(value.fields or value.rest)


def unknown_fields(value: Value) -> list[Value]:
    """List the values whose fields this one has, apart from those that it names."""
    if value.is_path or value.fields is None:
        return [value]
    return [source for inner in value.rest for source in unknown_fields(inner)]
