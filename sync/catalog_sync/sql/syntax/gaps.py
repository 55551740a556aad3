"""Decides where SQL can do without a value that its template lacks."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sqlglot.tokenizer_core import Token, TokenType

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.sql.syntax.pieces import STRINGS, word_of
from catalog_sync.templates.missing import MARK, UNSET, marked_in, refusal

_FILTERS = {"WHERE", "ON", "HAVING", "QUALIFY"}
_CLAUSES = _FILTERS | {"SELECT", "FROM", "JOIN", "USING", "GROUP BY", "ORDER BY", "WINDOW", "SET", "VALUES", "INSERT"}
_CLAUSES |= {"UPDATE", "UNION", "INTERSECT", "EXCEPT", "TABLE", "RETURNING", "DECLARE", "LIMIT", ";", "|>"}
_OPERATORS = {"=", "<", ">", "<=", ">=", "<>", "!=", "+", "-", "*", "/", "%", "||", "LIKE", "BETWEEN", "IN", ",", "["}
_BEFORE_CONDITION = _FILTERS | {"AND", "OR", "NOT", "EXISTS", "("}
_HOLDS_SQL = re.compile(r"sql|query|select|clause", re.IGNORECASE)
_DECORATOR = re.compile(rf"\$(?:{MARK.pattern})+$", re.IGNORECASE)


def without_gaps(tokens: list[Token], text: str) -> list[Token]:
    """Put a constant for each missing value that tables, columns and lineage do not depend on. Refuse any other."""
    filled = _filled(tokens) if UNSET in text.lower() else tokens
    # sqlglot would read `{name}` as a struct. Before a number or a comma, a brace opens a pattern's count.
    for token, after in pairwise(filled) if "{" in text else ():
        if token.token_type == TokenType.L_BRACE and after.token_type not in (TokenType.NUMBER, TokenType.COMMA):
            what = "a placeholder that `sql.placeholders` does not fill in"
            raise NotUnderstood(f"line {token.line} has {what}", f"have {what}")
    return filled


def _filled(tokens: list[Token]) -> list[Token]:
    filled, missing = [], []
    for token, (before, takes_constant) in zip(tokens, _places(tokens), strict=True):
        if token.token_type == TokenType.IDENTIFIER:
            token.text = _DECORATOR.sub("$0", token.text)
        if token.token_type in STRINGS or UNSET not in token.text.lower():
            filled.append(token)
            continue
        if not (marked := marked_in(token.text)):
            raise NotUnderstood(f"line {token.line} needs a value that is not known", "use a value that is not known")
        is_whole = token.token_type == TokenType.VAR and not MARK.sub("", token.text)
        may_hold_sql = any(value.is_call or _HOLDS_SQL.search(value.name) for value in marked)
        if takes_constant and is_whole and not may_hold_sql:
            parts = [(TokenType.NUMBER, "0")]
            if before == "IN":
                parts = [(TokenType.L_PAREN, "("), *parts, (TokenType.R_PAREN, ")")]
            filled += [Token(kind, text, token.line, token.col, token.start, token.end) for kind, text in parts]
        else:
            missing += marked
    if missing:
        raise refusal(missing)
    return filled


def _places(tokens: list[Token]) -> Iterator[tuple[str, bool]]:
    """Yield, for each token, the word before it and whether it is a count, or an operand in a filter."""
    words = list(map(word_of, tokens))
    clauses = [""]  # one for each open bracket, which is "(" while it is inside a filter's expression
    in_range = False
    padded = ["", "", *words, ""]
    for earlier, before, word, after in zip(padded, padded[1:], words, padded[3:], strict=False):
        is_operand = before in _OPERATORS or (before == "(" and earlier not in _BEFORE_CONDITION)
        is_operand |= before == "AND" and in_range
        in_range = before == "BETWEEN" or (in_range and before != "AND")
        is_count = before in ("LIMIT", "OFFSET", "INTERVAL") and earlier != "WITH"
        is_count |= (earlier, before) == ("INTERVAL", "-") or after in ("PRECEDING", "FOLLOWING", "PERCENT")
        is_default = (clauses[-1], before) == ("DECLARE", "DEFAULT")
        in_filter = clauses[-1] in (*_FILTERS, "(")
        yield before, (is_count or is_default or (in_filter and is_operand)) and after not in (".", "(")
        if word in ("(", "["):
            clauses.append("(" if in_filter else "")
        elif word in (")", "]"):
            clauses = clauses[:-1] or [""]
        elif (word in _CLAUSES and before != ".") or (word == "," and clauses[-1] in _FILTERS):
            clauses[-1] = word
