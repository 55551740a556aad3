"""Describes what is known of a row, a column or a field. A row is a struct, so one type serves all three."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from catalog_sync.model.table import TableName, column_key

# The places where a value cannot be followed any further.
AMBIGUOUS = "a name that several inputs may have"
UNNAMED = "a column with no name"
BY_POSITION = "a union of columns or fields whose order is not known"
RENAMED = "a list of names for columns whose order is not known"
UNKNOWN_FIELDS = "*"  # ends the column of an origin that stands only for the fields that are not known
_NONE: frozenset["Origin"] = frozenset()  # shared, since each empty set takes 216 bytes


# A run makes millions of origins and values. Unlike a dataclass, a Struct is made and compared without running Python.
class Origin(msgspec.Struct, frozen=True, order=True, cache_hash=True, gc=False, array_like=True):
    table: TableName
    column: str = ""  # dotted and in lower case; empty for the whole row
    lost_in: str = ""  # the place where it could not be followed. It may or may not be in the values that have it

    @property
    def plain(self) -> "Origin":
        return Origin(self.table, self.column.removesuffix(UNKNOWN_FIELDS).removesuffix("."))

    def child(self, name: str) -> "Origin":
        if self.lost_in:
            return self
        return Origin(self.table, f"{self.column}.{column_key(name)}".removeprefix("."))


class Value(msgspec.Struct, frozen=True, gc=False, array_like=True, omit_defaults=True):
    name: str = ""
    origins: frozenset[Origin] = _NONE
    is_path: bool = False  # its fields are those of its origins, as for an array's element
    is_copy: bool = False  # in each row, it is one of its origins, unchanged
    fields: Mapping[str, "Value"] | None = None  # by column key. None if nothing is known of them
    rest: tuple["Value", ...] = ()  # it also has the unknown fields of these, as after `SELECT *`
    hidden: frozenset[str] = frozenset()  # unknown fields that `EXCEPT` took out
    is_element: bool = False  # it is an element of that array, so only its fields can be copies
    unsure: frozenset[Origin] = _NONE  # what else it may be made of. Each says where it was lost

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
        return self.is_closed and not any(key.startswith("(") for key in self.fields or ())

    def altered(self, **changes: Any) -> "Value":
        return msgspec.structs.replace(self, **changes)

    def with_name(self, name: str) -> "Value":
        return msgspec.structs.replace(self, name=name)

    def knows(self, name: str) -> bool:
        return self.fields is not None and column_key(name) in self.fields

    def child(self, name: str) -> "Value | None":
        """Return the field, or None if it cannot exist. A field that several sources may hold is only unsure."""
        key = column_key(name)
        if self.fields is None:
            origins = frozenset([origin.child(key) for origin in self.origins]) if self.is_path else self.origins
            return None if key in self.hidden else Value(name, origins, self.is_path, self.is_copy, unsure=self.unsure)
        if key in self.fields:
            return self.fields[key]
        candidates = [child for source in self.rest if (child := source.child(name))]
        if candidates:
            return any_of(name, candidates)
        # The warehouse makes up a name for a column that has none, or that has the name of an earlier one.
        unnamed = [field for field_key, field in self.fields.items() if field_key.startswith("(")]
        return Value(name, unsure=lost(unnamed, UNNAMED)) if unnamed else None

    def at(self, dotted: str) -> "Value | None":
        value: Value | None = self
        for name in dotted.split("."):
            value = value and value.child(name)
        return value

    def walk(self, prefix: str = "") -> Iterator[tuple[str, "Value"]]:
        """Yield the known fields at every depth, with dotted names."""
        for field in self.named.values():
            yield prefix + field.name, field
            if field.fields:
                yield from field.walk(f"{prefix}{field.name}.")

    def changed(self) -> "Value":
        """Return the same value, marked as no longer an exact copy of its origin."""
        fields = self.fields and {key: field.changed() for key, field in self.fields.items()}
        rest = self.rest and tuple(source.changed() for source in self.rest)
        return self.altered(is_copy=False, fields=fields, rest=rest)

    def also_from(self, origins: frozenset[Origin]) -> "Value":
        """Return the value as made of these too, at every depth."""
        fields = self.fields and {key: field.also_from(origins) for key, field in self.fields.items()}
        is_path = self.is_path and not origins
        return self.changed().altered(origins=self.origins | origins, is_path=is_path, fields=fields)

    def perhaps_from(self, unsure: frozenset[Origin]) -> "Value":
        """Return the value as perhaps made of these too, at every depth."""
        if not unsure:
            return self
        fields = self.fields and {key: field.perhaps_from(unsure) for key, field in self.fields.items()}
        rest = tuple(source.perhaps_from(unsure) for source in self.rest)
        return self.altered(unsure=self.unsure | unsure, fields=fields, rest=rest)

    def settled(self) -> "Value":
        """Move the lost origins, which travel through expressions among the others, to `unsure`."""
        moved = frozenset(origin for origin in self.origins if origin.lost_in)
        fields = self.fields and {key: field.settled() for key, field in self.fields.items()}
        rest = tuple(source.settled() for source in self.rest)
        return self.altered(origins=self.origins - moved, unsure=self.unsure | moved, fields=fields, rest=rest)

    def without(self, names: Iterable[str]) -> "Value":
        if not (keys := set(map(column_key, names))):
            return self
        if self.fields is None:
            return self.altered(hidden=self.hidden | keys)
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
        fields = {**(self.fields or {}), column_key(name): child.having(below).with_name(child.name or name)}
        return self.altered(fields=fields, rest=(self,) if self.fields is None else self.rest)

    def stored_at(self, origin: Origin) -> "Value":
        """Return the value as a query sees it when it reads it from the table at `origin`."""
        fields = self.fields
        if fields and origin.column:
            fields = _StoredFields(self, origin)
        elif fields:
            fields = self._fields_stored_at(origin)
        rest = () if self.fields is None or self.is_fully_named else (stored(origin),)
        return Value(self.name, frozenset([origin]), True, True, fields, rest)

    def _fields_stored_at(self, origin: Origin) -> dict[str, "Value"]:
        return {key: field.stored_at(origin.child(key)) for key, field in self.named.items()}


class _StoredFields(Mapping[str, Value]):
    """A stored struct's fields, made at their first use. A table may have thousands, of which a query reads a few."""

    def __init__(self, shape: Value, origin: Origin) -> None:
        self._shape, self._origin = shape, origin

    @cached_property
    def _fields(self) -> dict[str, Value]:
        return self._shape._fields_stored_at(self._origin)

    def __getitem__(self, key: str) -> Value:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def stored(origin: Origin) -> Value:
    return Value().stored_at(origin)


def lost(values: Iterable[Value], place: str) -> frozenset[Origin]:
    """List all that these values are made of, as lost in this place."""
    origins: set[Origin] = set()
    waiting = [(value, False) for value in values]
    while waiting:
        value, is_rest = waiting.pop()
        origins |= value.unsure
        if value.rest or (value.fields and not value.is_path):
            waiting += [(field, False) for field in (value.fields or {}).values()]
            waiting += [(source, True) for source in value.rest]
        elif is_rest and value.is_path:
            origins.update(origin.child(UNKNOWN_FIELDS) for origin in value.origins)
        else:
            origins |= value.origins
    return frozenset(origin if origin.lost_in else Origin(origin.table, origin.column, place) for origin in origins)


def any_of(name: str, candidates: list[Value]) -> Value:
    """Return the value that a name stands for, which is not guessed if there are several."""
    return candidates[0] if len(candidates) == 1 else Value(name, unsure=lost(candidates, AMBIGUOUS))


def struct(fields: Iterable[Value], rest: Iterable[Value] = ()) -> Value:
    """Build a row. A field with no name, or with that of an earlier field, is known only by its position."""
    keyed: dict[str, Value] = {}
    origins: set[Origin] = set()
    unsure: set[Origin] = set()
    for field in fields:
        key = column_key(field.name)
        keyed[key if key and key not in keyed else f"({len(keyed)})"] = field
    rest = tuple(rest)
    for value in (*keyed.values(), *rest):
        origins |= value.origins
        unsure |= value.unsure
    return Value("", frozenset(origins), fields=keyed, rest=rest, unsure=frozenset(unsure) or _NONE)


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
    unknown = Value() if row.is_closed else Value(unsure=lost([row], RENAMED))
    values += [unknown] * (len(names) - len(values))
    named = [value.with_name(name) for name, value in zip(names, values, strict=False)]
    return struct([*named, *values[len(names) :]])


def shape(dotted_names: Iterable[str]) -> Value:
    """Build a row with exactly these fields. Each parent must come before its children."""
    children: dict[str, dict[str, Value]] = {"": {}}
    for dotted in dotted_names:
        dotted_key = column_key(dotted)
        parent, _, key = dotted_key.rpartition(".")
        fields = children.setdefault(dotted_key, {})
        children.setdefault(parent, {})[key] = Value(dotted.rpartition(".")[2], fields=fields)
    return Value(fields=children[""])


def unite(first: Value, second: Value, by_name: bool = False) -> Value:
    """Combine two rows as UNION does. Fields are paired by name, or else by position if the positions are known."""
    if first is second or (first == second and _names(first) == _names(second)):
        return first
    origins, unsure = first.origins | second.origins, first.unsure | second.unsure
    if not by_name and first.fields is None and second.fields:
        # The first gives the names, so the second's fields are not surely there. They must still be kept apart.
        likely = unite(second, first).altered(rest=(first.changed(),))
        return Value(first.name, origins, fields={}, rest=(likely,), unsure=unsure)
    own = first.fields or {}
    kept = first.changed()
    fields, rest = dict(kept.fields or {}), kept.rest
    if by_name:
        fields = _paired_by_name(first, second)
        rest = tuple(source.changed() for source in unknown_of_both(first, second))
    elif first.is_closed and second.is_closed and len(fields) == len(second.fields or ()):
        fields |= dict(zip(own, map(unite, own.values(), (second.fields or {}).values()), strict=False))
    elif second.fields is None and not second.is_path:  # it was computed, so each field is made of all that it is
        fields = {key: field.also_from(second.origins).perhaps_from(second.unsure) for key, field in fields.items()}
        rest = tuple(source.perhaps_from(lost([second], BY_POSITION)) for source in rest)
    elif fields or rest:
        kept = kept.perhaps_from(lost([second], BY_POSITION))
        fields, rest = dict(kept.fields or {}), kept.rest
    is_path = all(value.is_path or all(origin.lost_in for origin in value.origins) for value in (first, second))
    is_copy = all(value.is_copy and not value.is_element for value in (first, second))
    known = None if first.fields is None else fields
    return Value(first.name, origins, is_path, is_copy, known, rest, unsure=unsure)


def _names(value: Value) -> list[str]:
    return [name for name, _ in value.walk()]


def _paired_by_name(first: Value, second: Value) -> dict[str, Value]:
    fields = dict(first.fields or {})
    for key, field in (second.fields or {}).items():
        fields[key] = unite(fields[key], field, field.is_fully_named) if key in fields else field
    # A field that one side names may be among the unknown ones of the other.
    for side, other in ((first, second), (second, first)):
        for key, field in side.named.items() if other.rest else ():
            hidden = None if other.knows(key) else other.child(key)
            if hidden and (hidden.origins or hidden.unsure):
                fields[key] = unite(field, hidden)
    return fields


def unknown_of_both(first: Value, second: Value) -> tuple[Value, ...]:
    """Give the `rest` of two rows that are paired by name, so that a name is in both and not in one or the other."""
    rest = first.rest + second.rest
    if len(first.rest) == len(second.rest) == 1:
        left, right = rest
        if all(source.is_path and source.fields is None for source in rest) and left.hidden == right.hidden:
            return (unite(left, right).altered(hidden=left.hidden),)
    return rest


def overlaid(values: list[Value]) -> Value:
    """Combine the rows of stored tables, or their columns, by name. A wildcard reads its tables that way."""
    if len(values) == 1:
        return values[0]
    origins = frozenset().union(*(value.origins for value in values))
    if all(value.fields is None for value in values):
        return Value(values[0].name, origins, True, True)
    names: dict[str, str] = {}
    for value in values:
        for key, field in value.named.items():
            names.setdefault(key, field.name)
    fields = {}
    for key, name in names.items():
        fields[key] = overlaid([child for value in values if (child := value.child(name))])
    unknown = frozenset().union(*(value.origins for value in values if not value.is_closed))
    rest = (Value("", unknown, True, True),) if unknown else ()
    return Value(values[0].name, origins, True, True, fields, rest)


def conformed(value: Value, column: Value | None) -> Value:
    """Give a struct's fields the names that they have in the column that it is written to, which is by position."""
    if not (column and column.fields and column.is_fully_named and value.fields and value.is_closed):
        return value
    if len(value.fields) != len(column.fields):
        return value
    pairs = zip(column.fields.items(), value.fields.values(), strict=True)
    fields = {key: conformed(field, target).with_name(target.name) for (key, target), field in pairs}
    return value.altered(fields=fields)
