"""Types, by BigQuery's names and without their lengths or their structs' fields, and how they combine."""

import re
from collections.abc import Collection
from functools import cache

from sqlglot import exp
from sqlglot.errors import SqlglotError

NULL, STRUCT, INT64, FLOAT64 = "NULL", "STRUCT", "INT64", "FLOAT64"
UNKNOWN = "?"  # starts the name of a type that is not known. Two such types are the same if their names are
LITERAL = "literal "  # starts that of a literal, which takes the type of the values beside it
_NUMBERS = (INT64, "NUMERIC", "BIGNUMERIC", FLOAT64)  # each is coerced to those after it
_DAYS = ("DATE", "DATETIME")


def is_known(name: str) -> bool:
    return UNKNOWN not in name


def name_of(kind: exp.DataType) -> str:
    if kind.is_type("array"):
        return array_of(name_of(kind.expressions[0]) if kind.expressions else UNKNOWN)
    if kind.is_type("struct"):
        return STRUCT
    if kind.is_type("unknown", "null") or kind.this is exp.DataType.Type.USERDEFINED:
        return UNKNOWN
    return re.sub(r"\(.*", "", kind.sql("bigquery", comments=False))


@cache
def parsed(text: str, dialect: str) -> str | None:
    """Name a type as a catalog or a sidecar spells it."""
    text = re.sub(r"(?is)\b(struct|record)\b.*", "STRUCT<a INT64>", text)
    text += ">" * (text.count("<") - text.count(">"))
    if dialect == "bigquery":
        text = re.sub(r"(?i)\bfloat\b", FLOAT64, text)
    try:
        name = name_of(exp.DataType.build(text, dialect))
    except (SqlglotError, ValueError):
        return None
    return name if is_known(name) else None


def array_of(element: str) -> str:
    return f"ARRAY<{settled(element)}>"


def element_of(array: str) -> str:
    return array[len("ARRAY<") : -1] if array.startswith("ARRAY<") else f"{UNKNOWN}element of {array}"


def settled(name: str) -> str:
    """Give the type that a literal or a NULL has by itself."""
    return INT64 if name == NULL else name.removeprefix(LITERAL)


def common(names: Collection[str]) -> str:
    """Give the type that the sides of a union, or the results of a CASE, have together."""
    values = set(names) - {NULL}
    if len(values) < 2:
        return next(iter(values), NULL)
    firm = {name for name in values if not name.startswith(LITERAL)}
    if not firm or (firm == {INT64} and LITERAL + FLOAT64 in values):
        firm = set(map(settled, values))
    if LITERAL + FLOAT64 in values and not all(map(is_known, firm)):
        return f"{UNKNOWN}fraction or {sorted(firm)}"  # an INT64 would not stay one
    for family in (_NUMBERS, _DAYS):
        if firm <= set(family):
            return max(firm, key=family.index)
    return firm.pop() if len(firm) == 1 else f"{UNKNOWN}one of {sorted(firm)}"


def is_coerced(old: str, new: str) -> bool:
    """Tell whether BigQuery turns one of the two types into the other by itself."""
    return any(old in family and new in family for family in (_NUMBERS, _DAYS))


def is_number(name: str) -> bool:
    return settled(name) in _NUMBERS


def fits(name: str, target: str) -> bool | None:
    """Tell whether a value may be stored in a column, or passed for a parameter. Return None if that is not known."""
    return common([name, target]) == target if is_known(name) and is_known(target) else None


def is_widened(old: str, new: str) -> bool:
    """Tell whether the new type is coerced from the old one, so that it does not fit wherever that did."""
    return is_coerced(old, new) and common([old, new]) == new != old
