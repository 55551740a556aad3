"""Holds the names that an expression can see."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from catalog_sync.model.table import column_key
from catalog_sync.sql.value import Value, any_of, side_by_side


@dataclass
class NameScope:
    outer: "NameScope | None" = None
    sources: list[Value] = field(default_factory=list)  # each is named by its alias
    # The rows that `*` and a bare name see. After USING or a pipe operator, they are no longer the sources.
    rows: list[Value] = field(default_factory=list)
    tables: dict[str, Value] = field(default_factory=dict)  # common table expressions
    selected: list[Value] = field(default_factory=list)  # the items of the SELECT list so far

    @property
    def row(self) -> Value:
        return side_by_side(*self.rows)

    def add(self, source: Value) -> None:
        self.sources.append(source)
        self.rows.append(source)

    def reset(self, source: Value) -> None:
        self.sources, self.rows = [source], [source]

    def without_columns(self) -> "NameScope":
        """Return what a subquery in FROM sees, which is not the sources beside it."""
        return NameScope(self.outer, tables=self.tables)

    def chain(self) -> Iterator["NameScope"]:
        scope: NameScope | None = self
        while scope:  # not by recursion, since a long union nests hundreds deep
            yield scope
            scope = scope.outer

    def source(self, alias: str) -> Value | None:
        """Find a source by its alias, unless a column of a nearer query has that name."""
        wanted = alias.lower()
        for scope in self.chain():
            for source in scope.sources:
                if source.name.lower() == wanted:
                    return source
            if scope._has_column(alias):
                break
        return None

    def column(self, name: str) -> Value | None:
        """Resolve a column's name. If it could come from either of two sources, its origins are only unsure."""
        possible: list[Value] = []
        unnamed: list[Value] = []  # PostgreSQL and MySQL name some columns after their expressions
        for scope in self.chain():
            for row in scope.rows:
                if row.knows(name):
                    return any_of(name, [*possible, row.child(name) or Value()])
            if not possible:
                for row in scope.rows:
                    if child := row.child(name):
                        (unnamed if row.is_closed else possible).append(child)
        return any_of(name, possible or unnamed) if possible or unnamed else None

    def alias(self, name: str) -> Value | None:
        """Find an earlier item of the SELECT list, which BigQuery allows with reusable column aliases."""
        key = column_key(name)
        for scope in self.chain():
            for selected in scope.selected:
                if key and column_key(selected.name) == key:
                    return selected
        return None

    def source_ending_in(self, name: str) -> Value | None:
        """Find a table whose name is backticked as a whole, and so gives it no alias, by its last part."""
        for scope in self.chain():
            for source in scope.sources:
                if source.name.lower().endswith(f".{name.lower()}"):
                    return source
        return None

    def knows(self, name: str) -> bool:
        return any(scope._has_column(name) for scope in self.chain())

    def _has_column(self, name: str) -> bool:
        return bool(self.rows) and any(row.knows(name) for row in self.rows)
