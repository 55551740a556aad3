"""Compares the column types that people write with those that DataHub's source stores."""

import re

_ALIASES = dict.fromkeys(("INT", "INTEGER", "SMALLINT", "BIGINT", "TINYINT", "BYTEINT"), "INT64")
_ALIASES.update(FLOAT="FLOAT64", BOOLEAN="BOOL", DECIMAL="NUMERIC", BIGDECIMAL="BIGNUMERIC", RECORD="STRUCT")
_SCALARS = ("STRING", "BYTES", "INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC", "BOOL", "INTERVAL", "GEOGRAPHY", "JSON")
NAMES = (*_SCALARS, "DATE", "TIME", "DATETIME", "TIMESTAMP", "RANGE", "STRUCT", "ARRAY")
_ELEMENT = (
    rf"(?:{'|'.join(NAMES[:-1])}|(?:STRING|BYTES)\(\d+\)|(?:BIG)?NUMERIC\(\d+(?:,\d+)?\)"
    r"|RANGE<(?:DATE|DATETIME|TIMESTAMP)>|STRUCT<.+>)"
)


def _normalized(text: str) -> str:
    tight = re.sub(r" ?([<>(),]) ?", r"\1", " ".join(text.upper().split()))
    return re.sub(r"\w+", lambda word: _ALIASES.get(word[0], word[0]), tight)


def is_valid(declared: str) -> bool:
    return bool(re.fullmatch(rf"{_ELEMENT}|ARRAY(?:<{_ELEMENT}>)?", _normalized(declared)))


def matches(declared: str, stored: str, dialect: str = "bigquery") -> bool:
    """Compare only what is declared: `ARRAY<STRUCT>` is any array of structs, and `NUMERIC` has any precision."""
    if dialect == "bigquery":
        declared, stored = _normalized(declared), _normalized(stored)
    else:
        declared, stored = _in_dialect(declared, dialect), _in_dialect(stored, dialect)
    return bool(re.match(re.escape(declared.rstrip(">")) + r"($|[<>(])", stored))


def overlaps(first: str, second: str) -> bool:
    """Tell whether one BigQuery type is the other, perhaps with more detail."""
    return matches(first, second) or matches(second, first)


def _in_dialect(text: str, dialect: str) -> str:
    from sqlglot import errors, exp

    text = re.split(r"(?i) (?:character set|collate) ", text)[0]
    try:
        return exp.DataType.build(text, dialect).sql(dialect).upper()
    except errors.SqlglotError:
        return text.upper()
