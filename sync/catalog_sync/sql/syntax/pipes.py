"""Rewrites a query in pipe syntax as one call, with an ordinary query for each operator. `PipeReader` reads the result.

sqlglot lacks several operators, and folds the others into CTEs in a way that loses aliases, joins and columns.
`FROM a |> DROP b` becomes `SELECT pipe(FROM((SELECT * FROM a)), DROP((SELECT b)))`, with a mark before each name.
"""

from sqlglot.tokenizer_core import TokenType

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.sql.syntax.pieces import Piece, aliased, flatten, listed, split, words

MARK = "|>"  # no name in a file can start with this, unless it is quoted
_SET_OPERATORS = {"UNION", "INTERSECT", "EXCEPT"}
_GROUPINGS = {"ROLLUP", "CUBE", "GROUPING SETS"}


def without_pipes(pieces: list[Piece]) -> list[Piece]:
    """Rewrite the query in a statement or a pair of brackets. What precedes it, such as a WITH clause, is kept."""
    start = _query_start(pieces)
    first, *operators = split(pieces[start:], "|>")
    at = first[0]
    if len(operators) != words(pieces).count("|>"):
        raise _refused(at, "a pipe with no operator")
    if at.word == "(" and not _SET_OPERATORS & set(words(first)):
        first = at.make("FROM", first)
    steps = [_step(at, "FROM", "SELECT *", first) if first[0].word == "FROM" else _step(at, "QUERY", first)]
    for operator in operators:
        steps += _steps(operator)
    return pieces[:start] + at.make("SELECT", at.named(MARK), at.around(listed(steps)))


def _query_start(pieces: list[Piece]) -> int:
    seen = words(pieces)
    for index, piece in enumerate(pieces[: seen.index("|>")]):
        is_named = "WITH" in seen[:index] and seen[index - 1] == "AS"
        if _starts_query(piece) and not is_named:
            return index
    raise _refused(pieces[seen.index("|>")], "a pipe operator that follows no query")


def _starts_query(piece: Piece) -> bool:
    if piece.word == "(" and piece.inner:
        return piece.inner[0].word == "WITH" or _starts_query(piece.inner[0])
    return piece.word in ("SELECT", "FROM")


def _step(at: Piece, name: str, *query: str | Piece | list[Piece]) -> list[Piece]:
    return [at.named(MARK + name), at.around(at.around(*query))]


def _steps(operator: list[Piece]) -> list[list[Piece]]:
    at, *arguments = operator
    word = at.word
    seen = words(operator)
    from_input = at.make("SELECT * FROM", at.named(MARK))
    if query := _query_of_rows(operator):
        return [_step(at, "ROWS", query)]
    if word in ("SELECT", "DROP", "RENAME", "AS", "EXTEND", "WINDOW"):
        return [_step(at, "EXTEND" if word == "WINDOW" else word, "SELECT", arguments)]
    if word == "SET":
        return [_step(at, word, "SELECT", listed(map(aliased, split(arguments))))]
    if word == "AGGREGATE":
        return [_step(at, "SELECT", "SELECT", _aggregated(arguments))]
    if word == "CALL":
        return [_step(at, word, "SELECT * FROM", arguments)]
    if word == "WITH":
        return [_step(at, word, at, listed(split(arguments)), "SELECT NULL")]
    if word in ("PIVOT", "UNPIVOT"):
        return [_step(at, "PIVOT", from_input, operator)]
    if "JOIN" in seen:
        return [_step(at, "JOIN", from_input, operator)]
    if word != "RECURSIVE" and _SET_OPERATORS & set(seen):
        first, *others = split(operator)
        return [_step(at, "UNION", "SELECT NULL", first[:-1], query) for query in (first[-1:], *others)]
    raise _refused(at, f"the pipe operator `{at.token.text.upper()}`")


def _query_of_rows(operator: list[Piece]) -> list[Piece] | None:
    """Write an operator that leaves the columns as they are. Return None for any other."""
    at, *arguments = operator
    if at.word in ("WHERE", "ORDER BY", "LIMIT"):
        return at.make("SELECT NULL", operator)
    if at.word == "TABLESAMPLE":
        return at.make("SELECT NULL WHERE", at.quoted(operator))
    if at.word == "DISTINCT":
        return at.make("SELECT DISTINCT *")
    return at.make("SELECT", arguments) if at.word == "ASSERT" else None


def _aggregated(pieces: list[Piece]) -> list[Piece]:
    """List the columns that AGGREGATE gives, which are its keys and then its aggregates, and group by the keys."""
    seen = words(pieces)
    end = next((index for index, word in enumerate(seen) if word in ("GROUP BY", "GROUP")), len(seen))
    keys = _group_keys(pieces[end + (3 if "GROUP" in seen else 1) :])
    if _GROUPINGS & set(seen):  # a key may be in several of the sets
        keys = list({tuple(token.text.lower() for token in flatten(key)): key for key in keys}.values())
    columns = listed([*keys, *map(_without_direction, split(pieces[:end]))])
    if not keys:
        return columns
    at = pieces[0]
    numbers = [[at.new(TokenType.NUMBER, str(number))] for number in range(1, len(keys) + 1)]
    return at.make(columns, "GROUP_BY", listed(numbers))


def _group_keys(pieces: list[Piece], is_nested: bool = False) -> list[list[Piece]]:
    keys = []
    for key in map(_without_direction, split(pieces)):
        is_list = words(key) == ["("] and (is_nested or not key[0].inner) and not _starts_query(key[0])
        if is_list or key[0].word in _GROUPINGS:
            keys += _group_keys(key[-1].inner or [], is_nested=True)
        elif len(key) == 1 and key[0].token.token_type == TokenType.NUMBER:
            raise _refused(key[0], "a column's number in the GROUP BY of a pipe")
        else:
            keys.append(key)
    return keys


def _without_direction(key: list[Piece]) -> list[Piece]:
    key = key[:-2] if words(key[-2:]) in (["NULLS", "FIRST"], ["NULLS", "LAST"]) else key
    return key[:-1] if key[-1].word in ("ASC", "DESC") else key


def _refused(at: Piece, what: str) -> NotUnderstood:
    return NotUnderstood(
        f"line {at.token.line} uses {what}, which is not followed", f"use {what}, which is not followed"
    )
