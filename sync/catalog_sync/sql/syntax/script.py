"""Splits a script into the statements that read or write tables. sqlglot parses each, but not the flow around them."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.tokenizer_core import Token, TokenType

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.sql.syntax.bigquery import protect_whole_names, restore_names, rewrite
from catalog_sync.sql.syntax.gaps import without_gaps
from catalog_sync.sql.syntax.pieces import flatten, nest, word_of

UNPARSED = "have SQL that sqlglot cannot parse"
# Keys of a statement's `meta`.
IS_CONDITIONAL = "is_conditional"  # it is in a block, so it may not run
LOOP = "loop"  # the position of the outermost loop around it
IS_FOR = "is_for"  # it declares the variable of a FOR loop, which holds a row
IS_CALL = "is_call"  # it stands for the arguments of a call to a procedure
_LOOPS = ("WHILE", "FOR", "LOOP", "REPEAT")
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
    tokens = without_gaps(tokens, text)
    _protect_own_functions(tokens, text, dialect)
    defines_procedure = False
    blocks: list[Token] = []  # the first word of each block that is open
    for chunk in _between_semicolons(tokens):
        defines_procedure |= _is_procedure(chunk)
        chunk, headers = _without_flow(chunk, blocks)
        for opener, *header in headers:
            if word_of(opener) == "FOR":
                declaration = _declaration(header[0].text, _parse(header[2:], text, dialect))
                declaration.meta[IS_FOR] = True
                yield _placed(declaration, blocks)
            else:
                yield from _queries_in(header, text, dialect)
        words = list(map(word_of, chunk[:5]))
        word = words[0] if words else "END"
        if word == "EXECUTE" or (word == "CALL" and not defines_procedure):
            raise NotUnderstood(
                f"line {chunk[0].line} runs SQL that is not in the file", "run SQL that is not in the file"
            )
        if word == "USE" or (word == "SET" and "SEARCH_PATH" in words[:3]):
            what = "where tables are looked for. Use `default_dataset`"
            raise NotUnderstood(f"line {chunk[0].line} changes {what}", f"change {what}")
        if word in ("ASSERT", "UNTIL"):
            yield from _queries_in(chunk, text, dialect)
        if word == "CALL":
            yield _arguments_of_call(chunk, text, dialect)
        if words and word in ("END", "UNTIL") and blocks:
            blocks.pop()
        is_stored_function = word == "CREATE" and "FUNCTION" in words and not {"TEMP", "TEMPORARY"} & set(words)
        if words[:2] == ["DROP", "TABLE"] or not (word in _WITHOUT_LINEAGE or word == "CALL" or is_stored_function):
            yield _placed(_parse(chunk, text, dialect), blocks)


def _between_semicolons(tokens: list[Token]) -> Iterator[list[Token]]:
    semicolon = TokenType.SEMICOLON
    ends = [index for index, token in enumerate(tokens) if token.token_type is semicolon]
    for before, end in pairwise([-1, *ends, len(tokens)]):
        yield tokens[before + 1 : end]


def _protect_own_functions(tokens: list[Token], text: str, dialect: str) -> None:
    """Keep sqlglot from taking a temporary function for another dialect's built-in one of that name."""
    if dialect != "bigquery" or "FUNCTION" not in text.upper():
        return
    parser = Dialect.get_or_raise(dialect).parser_class
    names = set()
    for token, after in pairwise(tokens):
        if token.token_type == TokenType.FUNCTION:
            names.add(after.text.upper())
    names = {name for name in names if name in parser.FUNCTIONS or name in parser.FUNCTION_PARSERS}
    for token, after in pairwise(tokens) if names else ():
        if after.token_type == TokenType.L_PAREN and word_of(token) in names:
            token.token_type, token.text = TokenType.VAR, f"{token.text}_"


def _placed(statement: exp.Expr, blocks: list[Token]) -> exp.Expr:
    statement.meta[IS_CONDITIONAL] = bool(blocks)
    statement.meta[LOOP] = next((block.start for block in blocks if word_of(block) in _LOOPS), None)
    return statement


def _declaration(variable: str, value: exp.Expr) -> exp.Expr:
    """Make a statement that works out a value, and gives it to a variable unless that name is empty."""
    names = [exp.to_identifier(variable)] if variable else []
    return exp.Declare(expressions=[exp.DeclareItem(this=names, default=value)])


def _queries_in(condition: list[Token], text: str, dialect: str) -> Iterator[exp.Expr]:
    """Yield the subqueries of the condition of an IF, a loop or an ASSERT. They write nothing, but they do read."""
    waiting = nest(condition) or []
    while waiting:
        inner = waiting.pop().inner or []
        if inner and inner[0].word in ("SELECT", "WITH", "FROM"):
            yield _declaration("", _parse(flatten(inner), text, dialect))
        else:
            waiting += inner


def _arguments_of_call(chunk: list[Token], text: str, dialect: str) -> exp.Expr:
    call = (nest(chunk) or [])[-1:]
    arguments: exp.Expr = exp.null()
    if call and call[0].inner:
        arguments = _parse(flatten(call[0].make("SELECT", call[0].inner)), text, dialect)
    statement = _declaration("", arguments)
    statement.meta[IS_CALL] = True
    return statement


def _is_procedure(chunk: list[Token]) -> bool:
    words = list(map(word_of, chunk[:4]))
    return words[:1] == ["CREATE"] and "PROCEDURE" in words


def _without_flow(chunk: list[Token], blocks: list[Token]) -> tuple[list[Token], list[list[Token]]]:
    """Strip control flow from the start of a statement, and add the blocks that it opens to `blocks`.

    Also return each header that was stripped, from its first word up to its THEN or DO.
    """
    headers = []
    while chunk:
        word = word_of(chunk[0])
        is_transaction = word == "BEGIN" and len(chunk) == 1
        if (word in ("IF", "CASE", "BEGIN", *_LOOPS) and not is_transaction) or _is_procedure(chunk):
            blocks.append(chunk[0])
        if word in _BARE_OPENERS:
            chunk = chunk[1:]
        elif len(chunk) > 1 and chunk[1].token_type == TokenType.COLON:  # a label
            chunk = chunk[2:]
        elif word in _OPENERS or _is_procedure(chunk):
            body = _after(chunk, _OPENERS.get(word, "BEGIN"))
            headers.append(chunk[: -len(body) - 1])
            chunk = body
        else:
            break
    return chunk, headers


def _after(chunk: list[Token], closer: str) -> list[Token]:
    depth = 0
    for index, token in enumerate(chunk[1:], 2):
        depth += {"CASE": 1, "END": -1}.get(word_of(token), 0)
        if not depth and word_of(token) == closer:
            return chunk[index:]
    raise NotUnderstood(f"the {chunk[0].text} on line {chunk[0].line} has no {closer}", UNPARSED)


def _parse(chunk: list[Token], text: str, dialect: str) -> exp.Expr:
    tokens = rewrite(chunk) if dialect == "bigquery" else chunk
    whole_names = protect_whole_names(tokens) if dialect == "bigquery" else set()
    try:
        (statement,) = Dialect.get_or_raise(dialect).parser().parse(tokens, text)
    except ParseError as error:
        first = next(iter(error.errors), {})
        reason = f"sqlglot stops at `{first.get('highlight')}` on line {first.get('line')}"
        raise NotUnderstood(reason, UNPARSED) from None
    if statement is None or isinstance(statement, exp.Command | exp.Condition | exp.Alias):
        raise NotUnderstood(f"sqlglot does not know the statement on line {chunk[0].line}", UNPARSED)
    if dialect == "bigquery":
        restore_names(statement, whole_names)
    # Elsewhere a table's name keeps the case that it was typed in.
    return normalize_identifiers(statement, dialect) if dialect == "postgres" else statement
