"""Splits a script into the statements that read or write tables. sqlglot parses each, but not the flow around them."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.tokenizer_core import Token, TokenType

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.sql.syntax.bigquery import restore_tables, rewrite
from catalog_sync.sql.syntax.gaps import without_gaps
from catalog_sync.sql.syntax.pieces import word_of

UNPARSED = "have SQL that sqlglot cannot parse"
# Words that open a block, each with the word after which its first statement starts.
_OPENERS = dict.fromkeys(("IF", "ELSEIF", "WHEN", "EXCEPTION", "CASE"), "THEN") | {"WHILE": "DO", "FOR": "DO"}
_BARE_OPENERS = ("BEGIN", "ELSE", "LOOP", "REPEAT")
_FLOW = {"END", "UNTIL", "BREAK", "LEAVE", "CONTINUE", "ITERATE", "RETURN", "RAISE", "ASSERT"}
_TRANSACTIONS = {"BEGIN TRANSACTION", "START", "COMMIT", "ROLLBACK"}
_WITHOUT_LINEAGE = _FLOW | _TRANSACTIONS | {"GRANT", "REVOKE", "TRUNCATE", "DROP", "ANALYZE", "VACUUM"}


@cache
def tokenizer(dialect: str) -> Any:
    """Make a tokenizer without sqlglot's commands, which would read all that follows BEGIN or WHILE as one string."""
    return type("Tokenizer", (Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})(dialect)


def statements(text: str, dialect: str) -> Iterator[exp.Expr]:
    try:
        tokens = tokenizer(dialect).tokenize(text)
    except TokenError:
        unclosed = "a quote or a comment is never closed", "have a quote or a comment that is never closed"
        raise NotUnderstood(*unclosed) from None
    tokens = without_gaps(tokens)
    defines_procedure = False
    for is_separator, group in groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON):
        chunk = [] if is_separator else list(group)
        defines_procedure |= _is_procedure(chunk)
        chunk, loops = _without_flow(chunk)
        for variable, _, *query in loops:
            declaration = exp.DeclareItem(this=[exp.to_identifier(variable.text)], default=_parse(query, text, dialect))
            yield exp.Declare(expressions=[declaration])
        words = list(map(word_of, chunk[:5]))
        word = words[0] if words else "END"
        if word == "EXECUTE" or (word == "CALL" and not defines_procedure):
            raise NotUnderstood(
                f"line {chunk[0].line} runs SQL that is not in the file", "run SQL that is not in the file"
            )
        if word == "USE" or (word == "SET" and "SEARCH_PATH" in words[:3]):
            what = "where tables are looked for. Use `default_dataset`"
            raise NotUnderstood(f"line {chunk[0].line} changes {what}", f"change {what}")
        is_stored_function = word == "CREATE" and "FUNCTION" in words and not {"TEMP", "TEMPORARY"} & set(words)
        if words[:2] == ["DROP", "TABLE"] or not (word in _WITHOUT_LINEAGE or word == "CALL" or is_stored_function):
            yield _parse(chunk, text, dialect)


def _is_procedure(chunk: list[Token]) -> bool:
    words = list(map(word_of, chunk[:4]))
    return words[:1] == ["CREATE"] and "PROCEDURE" in words


def _without_flow(chunk: list[Token]) -> tuple[list[Token], list[list[Token]]]:
    """Strip control flow from the start of a statement. Also return the header of each FOR loop that was stripped."""
    loops = []
    while chunk:
        word = word_of(chunk[0])
        if word in _BARE_OPENERS:
            chunk = chunk[1:]
        elif len(chunk) > 1 and chunk[1].token_type == TokenType.COLON:  # a label
            chunk = chunk[2:]
        elif word in _OPENERS or _is_procedure(chunk):
            body = _after(chunk, _OPENERS.get(word, "BEGIN"))
            if word == "FOR":
                loops.append(chunk[1 : -len(body) - 1])
            chunk = body
        else:
            break
    return chunk, loops


def _after(chunk: list[Token], closer: str) -> list[Token]:
    depth = 0
    for index, token in enumerate(chunk[1:], 2):
        depth += {"CASE": 1, "END": -1}.get(word_of(token), 0)
        if not depth and word_of(token) == closer:
            return chunk[index:]
    raise NotUnderstood(f"the {chunk[0].text} on line {chunk[0].line} has no {closer}", UNPARSED)


def _parse(chunk: list[Token], text: str, dialect: str) -> exp.Expr:
    tokens = rewrite(chunk) if dialect == "bigquery" else chunk
    try:
        (statement,) = Dialect.get_or_raise(dialect).parser().parse(tokens, text)
    except ParseError as error:
        first = next(iter(error.errors), {})
        reason = f"sqlglot stops at `{first.get('highlight')}` on line {first.get('line')}"
        raise NotUnderstood(reason, UNPARSED) from None
    if statement is None or isinstance(statement, exp.Command | exp.Condition | exp.Alias):
        raise NotUnderstood(f"sqlglot does not know the statement on line {chunk[0].line}", UNPARSED)
    if dialect == "bigquery":
        restore_tables(statement)
    # Elsewhere a table's name keeps the case that it was typed in.
    return normalize_identifiers(statement, dialect) if dialect == "postgres" else statement
