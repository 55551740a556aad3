"""Tells whether two versions of a SQL file differ only in comments and whitespace."""

import re

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError

_JINJA = re.compile(r"\{#.*?(?:#\}|\Z)|\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
_JINJA_WORD = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\w+|\S""", re.DOTALL)


def is_reformatted(old: str, new: str, dialect: str) -> bool:
    try:
        return _meaning(old, dialect) == _meaning(new, dialect)
    except TokenError:
        return old == new


def _meaning(text: str, dialect: str) -> tuple[list[list[str]], list[tuple[TokenType, str]]]:
    """List Jinja's tags apart from the SQL's tokens, since a tag runs even inside a SQL comment."""
    tags: list[list[str]] = []

    def set_aside(tag: re.Match[str]) -> str:
        if tag[0].startswith("{#"):
            return ""
        tags.append(_JINJA_WORD.findall(tag[0]))
        return f"jinja_{len(tags)}_" if tag[0].startswith("{{") else f" jinja_{len(tags)}_ "

    return tags, _tokens(_JINJA.sub(set_aside, text.replace("\r\n", "\n")), dialect)


def _tokens(sql: str, dialect: str) -> list[tuple[TokenType, str]]:
    # After a word such as CALL, sqlglot keeps the rest of a statement as one string, unless another word is before it.
    tokens = Dialect.get_or_raise(dialect).tokenize("x " + re.sub(r"(?i)(;|\bBEGIN\b)", r"\1 x ", sql))
    return [(token.token_type, token.text) for token in tokens]
