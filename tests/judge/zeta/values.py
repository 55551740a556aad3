"""Says which input columns a value is made of. An array is treated as its element."""

from dataclasses import dataclass

from judge.zeta.tree import members


@dataclass(frozen=True)
class Value:
    required: frozenset = frozenset()  # pairs of a table and a dotted column
    optional: frozenset = frozenset()  # those that only sort or pick, for which an edge is neither needed nor wrong
    fields: tuple | None = None  # by position. With None, each field is made of all that the value is made of

    def field(self, index):
        return self if self.fields is None else self.fields[index]

    def also(self, other):
        """Return the value as made of another too, at every depth."""
        if not (other.required or other.optional):
            return self
        fields = self.fields and tuple(field.also(other) for field in self.fields)
        return Value(self.required | other.required, self.optional | other.optional, fields)


def stored(table, column, kind):
    fields = [stored(table, f"{column}.{member.field_name.lower()}", member.field_type) for member in members(kind)]
    return Value(frozenset([(table, column)]), fields=tuple(fields) or None)


def mixed(values, fields=None):
    values = list(values)
    required = frozenset().union(*(value.required for value in values))
    return Value(required, frozenset().union(*(value.optional for value in values)), fields)


def optional(values):
    whole = mixed(values)
    return Value(optional=whole.required | whole.optional)


def either(values):
    """Combine values of one type field by field, as a union does."""
    if len(values) == 1:
        return values[0]
    width = max((len(value.fields or ()) for value in values), default=0)
    fields = tuple(either([value.field(index) for value in values]) for index in range(width))
    return mixed(values, fields or None)


def leaves(name, kind, value):
    """Yield the dotted name and the value of each field that has no fields."""
    if not members(kind):
        yield name, value
    for index, member in enumerate(members(kind)):
        inner = member.field_name.lower() or f"({index})"
        yield from leaves(f"{name}.{inner}", member.field_type, value.field(index))
