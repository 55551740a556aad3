"""Rewrites the BigQuery syntax that sqlglot refuses or misreads, into SQL with the same columns and lineage.

The tokens are rewritten because sqlglot's compiled parser cannot be subclassed.
"""

from collections.abc import Callable
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from catalog_sync.sql.syntax.pieces import STRINGS, Piece, aliased, flatten, listed, nest, split, words
from catalog_sync.sql.syntax.pipes import MARK, without_pipes

CHAINED_CALL, MATCH_RECOGNIZE = f"{MARK}CHAINED", f"{MARK}MATCH_RECOGNIZE"
WHOLE_ROW = f"{MARK}ROW"  # the only value of what was `INSERT (a, b) ROW`
WHOLE_NAME = "whole_name"  # in a table's `meta`, its backticked name with dots, which is its alias
_KEPT_DOT = f"{MARK}DOT"
_BEFORE_TABLE = ("FROM", "JOIN", ",", "USING", "CALL")
_BEFORE_TARGET = ("TABLE", "VIEW", "INSERT", "INTO", "EXISTS", "REFERENCES", "FUNCTION", "MODEL")
_MATCH_CLAUSES = ("PARTITION BY", "ORDER BY", "MEASURES", "AFTER", "PATTERN", "DEFINE", "OPTIONS")
_CALL_MODIFIERS = ("ORDER BY", "LIMIT", "HAVING")
_AGGREGATE_CLAUSES = {"WHERE", "GROUP BY"}
_QUERY_WORDS = {"SELECT", "FROM", "UPDATE", "DELETE", "ORDER BY"}
# Keywords of other dialects, which are ordinary names in BigQuery.
_FOREIGN_KEYWORDS = (
    "ANTI ASOF GLOB ILIKE ISNULL LOCK NOTNULL OPERATOR OUT REGEXP RETURNING RLIKE SEMI STRAIGHT_JOIN UNCACHE XOR"
)


def rewrite(tokens: list[Token]) -> list[Token]:
    pieces = nest(tokens)
    if pieces is None:
        return tokens  # sqlglot says where the brackets go wrong
    if words(pieces[:2]) == ["CREATE", "SNAPSHOT"]:
        del pieces[1]
    if words(pieces[:1]) == ["CREATE"] and "AGGREGATE FUNCTION" in " ".join(words(pieces[:6])):
        _drop_aggregate_words(pieces)
    if words(pieces[:1]) == ["CREATE"] and {"CLONE", "FOR SYSTEM_TIME"} <= set(words(pieces)):
        del pieces[words(pieces).index("FOR SYSTEM_TIME") :]
    return flatten(_rewritten(pieces))


def _drop_aggregate_words(pieces: list[Piece]) -> None:
    """Write the definition of an aggregate function as that of any other."""
    del pieces[words(pieces).index("AGGREGATE")]
    for parameters in [piece for piece in pieces if piece.inner][:1]:
        listed_parameters = split(parameters.inner or [])
        parameters.inner = listed(part[:-2] if part[-1].word == "AGGREGATE" else part for part in listed_parameters)


def protect_whole_names(tokens: list[Token]) -> set[str]:
    """List the dotted names that are backticked as a whole. Keep sqlglot from splitting one that qualifies a column."""
    names = set()
    qualifiers = []
    for token, after in pairwise([*tokens, *tokens[:1]]):
        if "." in token.text and token.token_type == TokenType.IDENTIFIER:
            if after.token_type == TokenType.DOT:
                qualifiers.append(token)
            else:
                names.add(token.text)
    for token in qualifiers:
        if token.text in names:
            token.text = token.text.replace(".", _KEPT_DOT)
    return names


def restore_names(statement: exp.Expr, names: set[str]) -> None:
    """Mark the tables that have one of these whole names, and undo what `protect_whole_names` and sqlglot did."""
    kinds = (exp.Unnest, exp.Table, exp.Identifier) if names else (exp.Unnest,)
    for node in list(statement.find_all(*kinds)):
        if isinstance(node, exp.Identifier):
            if _KEPT_DOT in node.name:
                node.set("this", node.name.replace(_KEPT_DOT, "."))
        elif isinstance(node, exp.Unnest):
            _restore_table(node, names)
        elif isinstance(node, exp.Table) and node.meta.get("quoted_table"):
            _mark_whole_name(node, names)


def _restore_table(node: exp.Unnest, names: set[str]) -> None:
    """Undo sqlglot's reading of ``JOIN `shop.items` `` as an array, which it does if a source is called `shop`."""
    path = node.expressions[0]
    parts = path.parts if isinstance(path, exp.Column) else []
    if len(parts) > 1 and len({part.meta.get("start") for part in parts}) == 1 and parts[0].args.get("quoted"):
        table = exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))
        table.meta["quoted_table"] = True
        aliases = node.alias_column_names
        table.set("alias", exp.TableAlias(this=exp.to_identifier(aliases[0])) if aliases else None)
        node.replace(table)
        _mark_whole_name(table, names)


def _mark_whole_name(table: exp.Table, names: set[str]) -> None:
    parts = [part.name for part in table.parts]
    for name in (".".join(parts), ".".join(parts[-2:])):
        if name in names:
            table.meta.setdefault(WHOLE_NAME, name)


def _rewritten(pieces: list[Piece]) -> list[Piece]:
    done: list[Piece] = []
    for piece in pieces:
        done.append(piece)
        if piece.inner is not None:
            piece.inner = _rewritten(piece.inner)
        if piece.word in _RULES:
            for rule in _RULES[piece.word]:
                rule(done)
    if "|>" in words(done):
        return without_pipes(done)
    return done[0].make("SELECT *", done) if words(done[:1]) == ["FROM"] else done


def _word_before(done: list[Piece], distance: int = 1) -> str:
    return done[-1 - distance].word if len(done) > distance else ""


def _path_start(done: list[Piece], last: int, joiners: tuple[str, ...] = (".",)) -> int:
    while last > 1 and done[last - 1].word in joiners:
        last -= 2
    return last


def _rewrite_table_function(done: list[Piece]) -> None:
    """Write a TABLE argument as a query and a MODEL as NULL, in a call that sqlglot treats like any other."""
    if len(done) < 2:
        return
    call = done[-1]
    start = _path_start(done, len(done) - 2)
    name = "".join([piece.token.text for piece in done[start:-1]]).upper()
    is_built_in = name in ("GAP_FILL", "VECTOR_SEARCH") or (name.startswith(("ML.", "AI.")) and name.count(".") == 1)
    if not (is_built_in or "TABLE" in words(call.inner or [])):
        return
    before = done[_path_start(done, start, (".", "-")) - 1].word if start else ","
    is_built_in &= before not in _BEFORE_TARGET  # a dataset may be called `ml` too
    if not call.inner or not (is_built_in or before in _BEFORE_TABLE) or call.inner[0].word in ("SELECT", "WITH"):
        return
    arguments = []
    for argument in split(call.inner):
        label = argument[:2] if words(argument[1:2]) == ["=>"] else []
        kind, *path = argument[len(label) :]
        is_path = bool(path) and path[0].word not in (".", "-", "AS") and _is_name(path)
        if is_path and kind.word == "TABLE":
            argument = kind.make(label, kind.around("SELECT * FROM", path))
        elif is_path and is_built_in and kind.word in ("MODEL", "CONNECTION"):
            argument = kind.make(label, "NULL")
        arguments.append(argument)
    if is_built_in or arguments != split(call.inner):
        done[start if is_built_in else -2 : -1] = [done[-2].named(MARK + name)]
        call.inner = listed(arguments)


def _is_name(pieces: list[Piece]) -> bool:
    """Tell whether the pieces follow each other with no space, as the parts of `my-project.shop.orders` do."""
    pairs = pairwise(pieces)
    return all(left.token.end + 1 == right.token.start or "." in (left.word, right.word) for left, right in pairs)


def _rewrite_chained_call(done: list[Piece]) -> None:
    """Write `(a).f(b)` as `(a)[mark(f(NULL, b))]`. sqlglot would take `a` for a part of the function's name."""
    if _word_before(done, 2) != ".":
        return
    first = done[_path_start(done, len(done) - 2)]
    if first.inner is None and first.token.token_type not in STRINGS:
        return
    name, call = done[-2:]
    arguments = [piece for piece in call.inner or () if piece.word != "DISTINCT"]
    comma = "," if arguments and arguments[0].word not in _CALL_MODIFIERS else ""
    function = call.make(name.inner or name, call.around("NULL", comma, arguments))
    done[-3:] = [call.around(call.named(CHAINED_CALL), call.around(function), bracket="[")]


def _rewrite_with_expression(done: list[Piece]) -> None:
    """Write `WITH(a AS x, b AS y, z)` as `(SELECT x AS a |> EXTEND y AS b |> SELECT z)`."""
    if _word_before(done) != "WITH":
        return
    at = done[-2]
    parts = split(done[-1].inner or [])
    if len(parts) > 1 and all(words(part[1:2]) == ["AS"] for part in parts[:-1]):
        steps: list[Piece] = []
        for definition in parts[:-1]:
            steps += at.make("|>", at.named("EXTEND"), aliased(definition))
        done[-2:] = [at.around(without_pipes(at.make("SELECT", steps[2:], "|> SELECT", parts[-1])))]


def _rewrite_match_recognize(done: list[Piece]) -> None:
    """Write the clause as a PIVOT, which may stand in the same places, around its columns and its definitions."""
    if _word_before(done) != "MATCH_RECOGNIZE":
        return
    at = done[-2]
    waiting = list(_MATCH_CLAUSES)
    clauses: dict[str, list[Piece]] = {word: [] for word in waiting}
    clause: list[Piece] = []
    for piece, following in pairwise([*(done[-1].inner or ()), at]):
        is_column = piece.word in ("PATTERN", "OPTIONS") and following.word != "("
        is_column |= piece.word == "AFTER" and following.word != "MATCH"
        if piece.word in waiting and not is_column:
            clause = clauses[piece.word]
            waiting = waiting[waiting.index(piece.word) + 1 :]
        else:
            clause.append(piece)
    columns = at.around("SELECT", listed(split(clauses["PARTITION BY"]) + split(clauses["MEASURES"])))
    symbols = at.around("SELECT", listed(map(aliased, split(clauses["DEFINE"]))), "ORDER_BY", clauses["ORDER BY"])
    pattern = at.quoted(clauses["AFTER"] + clauses["PATTERN"])
    call = at.make(at.named(MATCH_RECOGNIZE), at.around(columns, ",", symbols))
    done[-2:] = at.make("PIVOT", at.around(call, "FOR", at.named(MARK), "IN", at.around(pattern)))


def _unnest_path_with_offset(done: list[Piece]) -> None:
    """Put UNNEST around the path in `FROM orders, orders.items AS item WITH OFFSET`."""
    if _word_before(done) != "WITH":
        return
    # The path's last name is followed by WITH OFFSET, with at most AS and an alias between them.
    candidates = range(len(done) - 3, max(len(done) - 6, 1), -1)
    last = next((index for index in candidates if done[index - 1].word == "."), 0)
    if last and "(" not in words(done[last:]):
        start = _path_start(done, last)
        end = done[last]
        alias = [] if done[last + 1].word != "WITH" else end.make("AS", end)
        done[start : last + 1] = end.make("UNNEST", end.around(done[start : last + 1]), alias)


def _drop_privacy_clause(done: list[Piece]) -> None:
    """Drop `WITH DIFFERENTIAL_PRIVACY` or `WITH AGGREGATION_THRESHOLD` after SELECT."""
    if words(done[-3:-1]) == ["SELECT", "WITH"]:
        del done[-2:]


def _drop_privacy_options(done: list[Piece]) -> None:
    if _word_before(done) == "OPTIONS" and _word_before(done, 2) == "SELECT":
        del done[-2:]


def _rewrite_set_mode(done: list[Piece]) -> None:
    """Write the mode of `LEFT OUTER UNION` as one token that sqlglot cannot take for an alias. It keeps the text."""
    if words(done[-3:-1]) in (["LEFT", "OUTER"], ["FULL", "OUTER"]):
        del done[-2]
    if words(done[-2:-1]) in (["LEFT"], ["FULL"]):
        done[-2] = done[-2].new(TokenType.OUTER, done[-2].word)


def _bracket_call_before_nulls(done: list[Piece]) -> None:
    """Put brackets around the argument before IGNORE NULLS. sqlglot fails on it after a call such as `a.b.f(x)`."""
    if words(done[-2:-1]) in (["IGNORE"], ["RESPECT"]) and words(done[-5:-2]) == [".", "", "("]:
        start = _path_start(done, len(done) - 4)
        done[start:-2] = [done[-1].around(done[start:-2])]


def _rewrite_aggregate_clauses(done: list[Piece]) -> None:
    """Write `AVG(SUM(a) WHERE b GROUP BY c, d HAVING e)` as `AVG(IF(mark(b, c, d, e), SUM(a), NULL))`."""
    call = done[-1]
    seen = words(call.inner or [])
    if not _AGGREGATE_CLAUSES.isdisjoint(seen[1:]) and _QUERY_WORDS.isdisjoint(seen):
        kept = [piece for piece in call.inner or () if piece.word != "DISTINCT"]
        parts = ("," if piece.word in ("WHERE", "GROUP BY", "HAVING", "LIMIT") else piece for piece in kept)
        value, *others = split(call.make(*parts))
        condition = call.make(call.named(MARK + "ALL"), call.around(listed(others)))
        call.inner = call.make(call.named("IF"), call.around(condition, ",", value, ", NULL"))


def _rewrite_insert_row(done: list[Piece]) -> None:
    """Write `INSERT (a, b) ROW` as `INSERT (a, b) VALUES (mark)`."""
    if words(done[-4:-1]) == ["THEN", "INSERT", "("]:
        at = done[-1]
        done[-1:] = at.make("VALUES", at.around(at.named(WHOLE_ROW)))


def _make_plain_name(done: list[Piece]) -> None:
    done[-1] = done[-1].named(done[-1].token.text)


# Each rule is tried when its word has just been read, and may change the end of what has been read so far.
_RULES: dict[str, tuple[Callable[[list[Piece]], None], ...]] = {
    "(": (
        _rewrite_aggregate_clauses,
        _rewrite_table_function,
        _rewrite_chained_call,
        _rewrite_with_expression,
        _rewrite_match_recognize,
        _drop_privacy_options,
    ),
    "NULLS": (_bracket_call_before_nulls,),
    **dict.fromkeys(("UNION", "INTERSECT", "EXCEPT"), (_rewrite_set_mode,)),
    **dict.fromkeys(_FOREIGN_KEYWORDS.split(), (_make_plain_name,)),
    "ROW": (_rewrite_insert_row,),
    "OFFSET": (_unnest_path_with_offset,),
    "DIFFERENTIAL_PRIVACY": (_drop_privacy_clause,),
    "AGGREGATION_THRESHOLD": (_drop_privacy_clause,),
}
