"""Turns one node of SQL into a term, so that the usual ways to write the same thing give the same term."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from sqlglot import exp

from catalog_sync.sql.formulas.terms import NULL, Digests, Form, Term, flattened

AND, OR, LIST = " AND ", " OR ", ", "
_Operands = dict[str, list[Term]]  # by the name of the node's argument

_MIRRORED = {exp.GT: "lt", exp.GTE: "lte", exp.LT: "lt", exp.LTE: "lte"}
_COMMUTING = (exp.EQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Greatest, exp.Least)
_SPELLINGS = ("quoted", "is_nvl", "is_null", "big_int", "over", "negate")  # these only say how it was typed
_DEFAULTS = {(exp.Lag, "offset"): "1", (exp.Lead, "offset"): "1", (exp.Round, "decimals"): "0"}
_SHIFTS = {exp.DatetimeAdd: "add", exp.TimestampAdd: "add", exp.DatetimeSub: "sub", exp.TimestampSub: "sub"}
_CONVERSIONS = {exp.Date: "date", exp.TsOrDsToDatetime: "datetime", exp.Timestamp: "timestamp"}
_CASE_MATTERS = (exp.JSONPathPart, exp.ByteString, exp.National, exp.Heredoc, exp.UnicodeString)


def term_of(node: Any, operands: Sequence[Term], digests: Digests) -> Term:
    """`operands` has a term for each of the node's children."""
    by_key: _Operands = {}
    for child, operand in zip(node.iter_expressions(), operands, strict=True):
        if _DEFAULTS.get((type(node), child.arg_key)) != operand.label:
            by_key.setdefault(child.arg_key, []).append(operand)
    term = (
        _comparison(node, by_key)
        or _choice(node, by_key, digests)
        or _chain(node, operands)
        or _time(node, by_key)
        or _plain(node, by_key)
    )
    if node.args.get("negate"):
        term = _negated(term)
    return replace(term, node=node, operands=tuple(operands))


def constant(node: Any, dialect: str) -> Term | None:
    """Return the term of a node that has no operands worth following, or None for any other."""
    if isinstance(node, exp.Literal | exp.RawString):
        is_text = node.is_string or isinstance(node, exp.RawString)
        is_count = isinstance(node.parent, exp.Interval)  # sqlglot puts it in quotes
        label = repr(node.name) if is_text and not is_count else _number(node.name)
    elif isinstance(node, exp.Identifier | exp.Var):
        label = node.name.lower()
    elif isinstance(node, exp.DataType | exp.Null | exp.Boolean | exp.Star):
        label = node.sql(dialect, comments=False).lower()
    else:
        return None
    return Term(Form.SQL, label, node=node)


def _number(typed: str) -> str:
    """Spell `.50` and `0.5` alike. `1.0` stays apart from `1`, which has another type."""
    try:
        return typed if typed.isdigit() else f"{Decimal(typed).normalize()} as a fraction"
    except InvalidOperation:
        return typed.lower()


def set_of(word: str, terms: Sequence[Term]) -> Term:
    return Term(Form.SET, word, flattened(terms, Form.SET, word), operands=tuple(terms))


def equality(left: Term, right: Term) -> Term:
    return Term(Form.COMMUTING, "eq", (left, right))


def is_always_true(term: Term) -> bool:
    if term.form is Form.COMMUTING and term.label == "eq":
        left, right = term.parts
        return not left.parts and _is(left, right.label) and not _is(left, NULL.label)
    return _is(term, "true")


def _is(term: Term, label: str) -> bool:
    return term.form is Form.SQL and term.label == label


def _negated(term: Term) -> Term:
    if term.form is Form.SET and term.label == OR:  # so `x NOT IN (1, 2)` is `x != 1 AND x != 2`
        return set_of(AND, list(map(_negated, term.parts)))
    return term.parts[0] if _is(term, "not") else Term(Form.SQL, "not", (term,))


def _comparison(node: Any, by_key: _Operands) -> Term | None:
    if type(node) in _MIRRORED:
        sides = (*by_key["this"], *by_key["expression"])
        return Term(Form.SQL, _MIRRORED[type(node)], sides[::-1] if isinstance(node, exp.GT | exp.GTE) else sides)
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        (subject,), (low,), (high,) = by_key["this"], by_key["low"], by_key["high"]
        return set_of(AND, [Term(Form.SQL, "lte", (low, subject)), Term(Form.SQL, "lte", (subject, high))])
    if isinstance(node, exp.In) and node.expressions:
        return set_of(OR, [equality(by_key["this"][0], option) for option in by_key["expressions"]])
    if isinstance(node, exp.NEQ):
        return _negated(equality(*by_key["this"], *by_key["expression"]))
    if isinstance(node, exp.Not):
        return _negated(*by_key["this"])
    if isinstance(node, exp.Count) and (node.this is None or isinstance(node.this, exp.Star | exp.Literal)):
        return Term(Form.SQL, "count(*)")
    return None


def _choice(node: Any, by_key: _Operands, digests: Digests) -> Term | None:
    if isinstance(node, exp.If):
        whens = [Term(Form.WHEN, "", (*by_key["this"], *by_key["true"]))]
        if node.arg_key == "ifs":
            return whens[0]
        otherwise = by_key.get("false", [])
    elif isinstance(node, exp.Case):
        whens, otherwise = by_key["ifs"], by_key.get("default", [])
        if subject := by_key.get("this"):
            whens = [_when_equal(subject[0], when) for when in whens]
    else:
        return None
    parts = _merged([*whens, *flattened(otherwise, Form.CASE, "")], digests)
    return _as_coalesce(parts, digests) or Term(Form.CASE, "", tuple(part for part in parts if not _is(part, "null")))


def _when_equal(subject: Term, when: Term) -> Term:
    if when.form is not Form.WHEN:  # it gives a struct
        return Term(Form.WHEN, "", (subject, when))
    option, result = when.parts
    return Term(Form.WHEN, "", (equality(subject, option), result))


def _merged(parts: list[Term], digests: Digests) -> list[Term]:
    """Join the WHENs of a CASE that follow each other and give the same result."""
    merged = parts[:1]
    for part in parts[1:]:
        last = merged[-1]
        if last.form is part.form is Form.WHEN and digests(last.parts[1]) == digests(part.parts[1]):
            merged[-1] = Term(Form.WHEN, "", (set_of(OR, [last.parts[0], part.parts[0]]), part.parts[1]))
        else:
            merged.append(part)
    return merged


def _as_coalesce(parts: list[Term], digests: Digests) -> Term | None:
    """Recognise `IF(x IS NULL, y, x)` and `IF(x IS NOT NULL, x, y)`."""
    if len(parts) != 2 or parts[0].form is not Form.WHEN or parts[1].form is Form.WHEN:
        return None
    (test, fallback), value = parts[0].parts, parts[1]
    if _is(test, "not"):
        test, value, fallback = test.parts[0], fallback, value
    if _is(test, "is expression this") and _is(test.parts[0], "null") and digests(test.parts[1]) == digests(value):
        return Term(Form.SQL, "coalesce", flattened([value, fallback], Form.SQL, "coalesce"))
    return None


def _chain(node: Any, operands: Sequence[Term]) -> Term | None:
    """Leave out the brackets of operators for which they make no difference."""
    if isinstance(node, exp.Add | exp.Mul):
        return Term(Form.COMMUTING, node.key, flattened(operands, Form.COMMUTING, node.key))
    if isinstance(node, _COMMUTING):
        return Term(Form.COMMUTING, node.key, tuple(operands))
    if isinstance(node, exp.Sub):
        return Term(Form.SQL, "sub", tuple(operands))
    if isinstance(node, exp.DPipe | exp.Concat | exp.Coalesce) and not node.args.get("coalesce"):
        label = "coalesce" if isinstance(node, exp.Coalesce) else "concat"
        return Term(Form.SQL, label, flattened(operands, Form.SQL, label))
    return None


def _time(node: Any, by_key: _Operands) -> Term | None:
    """Read `DATETIME_ADD(t, INTERVAL 1 DAY)` as `t + INTERVAL 1 DAY`, and `DATE(t)` as a cast."""
    if isinstance(node, exp.Interval) and by_key.keys() == {"this", "unit"}:
        return Term(Form.SQL, "interval", (*by_key["this"], *by_key["unit"]))
    if type(node) in _SHIFTS and by_key.keys() == {"this", "expression", "unit"}:
        (amount,) = by_key["expression"]
        if isinstance(amount.node, exp.Literal):
            amount = replace(amount, label=_number(amount.node.name))
        operands = (*by_key["this"], Term(Form.SQL, "interval", (amount, *by_key["unit"])))
        if _SHIFTS[type(node)] == "add":
            return Term(Form.COMMUTING, "add", flattened(operands, Form.COMMUTING, "add"))
        return Term(Form.SQL, "sub", operands)
    if type(node) in _CONVERSIONS and by_key.keys() == {"this"}:
        return Term(Form.SQL, f"as {_CONVERSIONS[type(node)]}", tuple(by_key["this"]))
    if type(node) is exp.Cast and by_key.keys() == {"this", "to"}:
        return Term(Form.SQL, f"as {by_key['to'][0].label}", tuple(by_key["this"]))
    return None


def _plain(node: Any, by_key: _Operands) -> Term:
    words = [node.key]
    for key, setting in sorted(node.args.items()):
        if key in by_key:
            words.append(key)
        elif isinstance(setting, str | int) and setting is not False and key not in _SPELLINGS:
            words.append(f"{key}={setting if isinstance(node, _CASE_MATTERS) else str(setting).lower()}")
    parts = [operand for key in sorted(by_key) for operand in by_key[key]]
    return Term(Form.SQL, " ".join(words), tuple(parts))
