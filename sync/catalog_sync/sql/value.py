"""Describes what is known of a row, a column or a field. A row is a struct, so one type serves all three."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from catalog_sync.model.frozen import frozen
from catalog_sync.model.table import TableName, column_key


@frozen
class Origin:
    table: TableName
    column: str = ""  # dotted and in lower case; empty for the whole row

    def child(self, name: str) -> "Origin":
        return Origin(self.table, f"{self.column}.{column_key(name)}".removeprefix("."))


@frozen
class Value:
    name: str = ""
    origins: frozenset[Origin] = frozenset()
    is_path: bool = False  # its fields are those of its origins, as for an array's element
    is_copy: bool = False  # in each row, it is one of its origins, unchanged
    fields: Mapping[str, "Value"] | None = None  # by column key. None if nothing is known of them
    rest: tuple["Value", ...] = ()  # it also has the unknown fields of these, as after `SELECT *`
    hidden: frozenset[str] = frozenset()  # unknown fields that `EXCEPT` took out
    is_element: bool = False  # it is an element of that array, so only its fields can be copies

    @property
    def copied(self) -> frozenset[Origin]:
        """The columns that it passes on unchanged: one, or one for each side of a union."""
        if self.is_copy and not self.is_element and all(origin.column for origin in self.origins):
            return self.origins
        return frozenset()

    @property
    def is_closed(self) -> bool:
        return self.fields is not None and not self.rest

    @property
    def named(self) -> dict[str, "Value"]:
        return {key: field for key, field in (self.fields or {}).items() if not key.startswith("(")}

    @property
    def is_fully_named(self) -> bool:
        return self.is_closed and self.named == self.fields

    def knows(self, name: str) -> bool:
        return column_key(name) in (self.fields or ())

    def child(self, name: str) -> "Value | None":
        """Return the field, or None if it cannot exist. A field that several sources may hold gets no origin."""
        key = column_key(name)
        if self.fields is None:
            origins = frozenset(origin.child(key) for origin in self.origins) if self.is_path else self.origins
            return None if key in self.hidden else Value(name, origins, self.is_path, self.is_copy)
        if key in self.fields:
            return self.fields[key]
        candidates = [child for source in self.rest if (child := source.child(name))]
        if candidates:
            return Value(name) if len(candidates) > 1 else candidates[0]
        # The warehouse makes up a name for a column that has none, or that has the name of an earlier one.
        return None if len(self.named) == len(self.fields) else Value(name)

    def at(self, dotted: str) -> "Value | None":
        value: Value | None = self
        for name in dotted.split("."):
            value = value and value.child(name)
        return value

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "Value"]]:
        """Yield the known fields at every depth, with dotted names."""
        for field in self.named.values():
            yield prefix + field.name, field
            yield from field.walk(f"{prefix}{field.name}.")

    def changed(self) -> "Value":
        """Return the same value, marked as no longer an exact copy of its origin."""
        fields = self.fields and {key: field.changed() for key, field in self.fields.items()}
        return replace(self, is_copy=False, fields=fields, rest=tuple(source.changed() for source in self.rest))

    def also_from(self, origins: frozenset[Origin]) -> "Value":
        """Return the value as made of these too, at every depth."""
        fields = self.fields and {key: field.also_from(origins) for key, field in self.fields.items()}
        is_path = self.is_path and not origins
        return replace(self.changed(), origins=self.origins | origins, is_path=is_path, fields=fields)

    def without(self, names: Iterable[str]) -> "Value":
        if not (keys := set(map(column_key, names))):
            return self
        if self.fields is None:
            return replace(self, hidden=self.hidden | keys)
        kept = (field for field in self.fields.values() if column_key(field.name) not in keys)
        return struct(kept, (source.without(keys) for source in self.rest))

    def replacing(self, changes: Mapping[str, "Value"]) -> "Value":
        """Put other fields in the places of the named ones. The place of an unknown field is unknown too."""
        if not changes:
            return self
        row = side_by_side(self)
        new = {column_key(name): field for name, field in changes.items()}
        fields = [new.pop(key, field) for key, field in (row.fields or {}).items()]
        return struct([*fields, *new.values()], (source.without(changes) for source in row.rest))

    def having(self, dotted: str) -> "Value":
        """Return the value with this field among its known ones, unless it cannot have that field."""
        name, _, below = dotted.partition(".")
        if not name or not (child := self.child(name)):
            return self
        fields = {**(self.fields or {}), column_key(name): replace(child.having(below), name=child.name or name)}
        return replace(self, fields=fields, rest=(self,) if self.fields is None else self.rest)

    def stored_at(self, origin: Origin) -> "Value":
        """Return the value as a query sees it when it reads it from the table at `origin`."""
        fields = self.fields and {key: field.stored_at(origin.child(key)) for key, field in self.named.items()}
        rest = () if self.fields is None or self.is_fully_named else (stored(origin),)
        return Value(self.name, frozenset([origin]), True, True, fields, rest)


def stored(origin: Origin) -> Value:
    return Value().stored_at(origin)


def struct(fields: Iterable[Value], rest: Iterable[Value] = ()) -> Value:
    """Build a row. A field with no name, or with that of an earlier field, is known only by its position."""
    keyed: dict[str, Value] = {}
    fields, rest = list(fields), tuple(rest)
    for field in fields:
        key = column_key(field.name)
        keyed[key if key and key not in keyed else f"({len(keyed)})"] = field
    return Value("", frozenset().union(*(value.origins for value in (*fields, *rest))), fields=keyed, rest=rest)


def side_by_side(*rows: Value) -> Value:
    """Build a row with the fields of each of these in turn."""
    fields: list[Value] = []
    rest: list[Value] = []
    for row in rows:
        if row.fields is None:
            rest.append(row)
        else:
            fields += row.fields.values()
            rest += row.rest
    return struct(fields, rest)


def renamed(row: Value, names: list[str]) -> Value:
    """Rename a row's columns by position, as the list in `AS t(a, b)` does."""
    if not names:
        return row
    values = list((row.fields or {}).values()) if row.is_closed else []
    values += [Value()] * (len(names) - len(values))
    named = [replace(value, name=name) for name, value in zip(names, values, strict=False)]
    return struct([*named, *values[len(names) :]])


def shape(dotted_names: Iterable[str]) -> Value:
    """Build a row with exactly these fields. Each parent must come before its children."""
    children: dict[str, dict[str, Value]] = {"": {}}
    for dotted in dotted_names:
        parent, _, name = dotted.rpartition(".")
        fields = children.setdefault(column_key(dotted), {})
        children.setdefault(column_key(parent), {})[column_key(name)] = Value(name, fields=fields)
    return Value(fields=children[""])


def unite(first: Value, second: Value, by_name: bool = False) -> Value:
    """Combine two rows as UNION does. Fields are paired by name, or else by position if the positions are known."""
    if first == second and [name for name, _ in first.walk()] == [name for name, _ in second.walk()]:
        return first
    if not by_name and first.fields is None and second.fields:
        # The first gives the names, so the second's fields are not surely there. They must still be kept apart.
        unsure = replace(unite(second, first), rest=(first.changed(),))
        return Value(first.name, first.origins | second.origins, fields={}, rest=(unsure,))
    own = first.fields or {}
    fields = dict(own if by_name else first.changed().fields or {})
    if by_name:
        for key, field in (second.fields or {}).items():
            fields[key] = unite(own[key], field, field.is_fully_named) if key in own else field
    elif first.is_closed and second.is_closed and len(fields) == len(second.fields or ()):
        fields |= dict(zip(own, map(unite, own.values(), (second.fields or {}).values()), strict=False))
    elif second.fields is None and not second.is_path:  # it was computed, so each field is made of all that it is
        fields = {key: field.also_from(second.origins) for key, field in fields.items()}
    open_sources = first.rest + second.rest if by_name else first.rest
    rest = tuple(source.changed() for source in open_sources)
    is_path = all(value.is_path or not value.origins for value in (first, second))
    is_copy = all(value.is_copy and not value.is_element for value in (first, second))
    known = None if first.fields is None else fields
    return Value(first.name, first.origins | second.origins, is_path, is_copy, known, rest)
