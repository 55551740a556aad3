"""Writes a formula as SQL: as it was typed, with each column of a CTE replaced by what it is made of."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from sqlglot import ErrorLevel, exp

from catalog_sync.sql.formulas.normal_form import AND, OR
from catalog_sync.sql.formulas.terms import Form, Term, bottom_up
from catalog_sync.sql.syntax.pipes import MARK

_GAP = "…"
_SMALL = 8  # terms. A larger part that both versions have is left out
_FEW = 4  # items. Of a longer list, those that both versions have are left out
_MOST_TERMS = 150
_OPERATORS = {"eq": " = ", "lt": " < ", "lte": " <= ", "add": " + ", "mul": " * ", "sub": " - "}
_SPACES = re.compile(r"(?P<quoted>'(?:[^'\\\n]|\\.)*')|\s+")  # those in a string are a part of its value
_GAPS = re.compile(rf"{_GAP}(?:(?:,| AND| OR| UNION| \+| \|\|)? {_GAP})+")


def table_names(sources: list[Term]) -> dict[Term, str]:
    """Name sources without their projects, unless only those tell them apart."""
    short = {source: ".".join(source.names[0].split(".")[-2:]) for source in sources}
    if len({name.lower() for name in short.values()}) < len({source.label for source in sources}):
        return {source: source.names[0] for source in sources}
    return short


def keyword_of(fact: Term) -> str:
    return fact.names[0] if fact.names else fact.label


class Writer:
    def __init__(self, dialect: str, is_shared: Callable[[Term], bool], roots: list[Term]) -> None:
        """`roots` are the formulas that will be shown together."""
        self._dialect, self._is_shared = dialect, is_shared
        self._terms_left = 0
        self._roots = roots
        self._qualifiers = _qualifiers(roots)

    def text(self, term: Term) -> str:
        self._terms_left = _MOST_TERMS
        text = self._sql(self._whole(term)).replace(f"WHEN {_GAP} THEN {_GAP}", _GAP).replace(MARK, "")
        return _GAPS.sub(_GAP, _SPACES.sub(lambda match: match["quoted"] or " ", text).strip())

    def _sql(self, node: Any) -> str:
        if isinstance(node, exp.If) and node.meta.get("is_when"):
            return f"WHEN {self._sql(node.this)} THEN {self._sql(node.args['true'])}"
        return str(node.sql(self._dialect, comments=False, unsupported_level=ErrorLevel.IGNORE))

    def _part(self, term: Term, typed: Any = None, is_in_long_list: bool = False) -> Any:
        """Write a part of a formula, unless it is the same in both versions and would take much room."""
        is_same = self._is_shared(term) and (term.size > _SMALL or is_in_long_list)
        is_value = term.parts or term.form is Form.NAME or isinstance(term.node, exp.Literal)
        if not (is_value and (is_same or self._terms_left <= 0)):
            return self._whole(term)
        if isinstance(typed, exp.Column) and not is_in_long_list:
            return exp.var(typed.name)
        if typed is not None and typed.arg_key == "ifs":
            return exp.If(this=exp.var(_GAP), true=exp.var(_GAP))
        # sqlglot needs clauses such as ORDER BY to be what they are.
        return exp.var(_GAP) if typed is None or isinstance(typed, exp.Condition | exp.Query) else self._whole(term)

    def _whole(self, term: Term) -> Any:
        self._terms_left -= 1
        if term.form is Form.ANCHORED:
            return self._whole(term.parts[0])
        if term.node is None:
            text = self._words(term)
            words = exp.var(text or " ")
            words.meta["is_loose"] = _is_loose(term, text)
            return words
        if isinstance(term.node, exp.DataType) and term.node.find(exp.DataTypeParam):
            return exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=term.label.upper())  # a cast would drop them
        if not term.operands:
            return term.node.copy()
        operands = iter(term.operands)
        arguments = {}
        for key, typed in term.node.args.items():
            if isinstance(typed, list):
                is_long = len(typed) > _FEW
                arguments[key] = [self._operand(term, next(operands), child, is_long) for child in typed]
            else:
                arguments[key] = self._operand(term, next(operands), typed) if isinstance(typed, exp.Expr) else typed
        node = type(term.node)(**arguments)
        node.meta.update(term.node.meta, is_when=term.form is Form.WHEN)
        return self._as_people_type(node)

    def _as_people_type(self, node: Any) -> Any:
        """Write `x IS NOT NULL` and `x NOT IN (…)`, which sqlglot starts with NOT."""
        if not (isinstance(node, exp.Not) and isinstance(node.this, exp.Is | exp.In | exp.Between)):
            return node
        subject = self._sql(node.this.this)
        test = self._sql(node.this).removeprefix(subject).strip()
        return exp.var(f"{subject} IS NOT {test[3:]}" if isinstance(node.this, exp.Is) else f"{subject} NOT {test}")

    def _operand(self, parent: Term, term: Term, typed: Any, is_in_long_list: bool = False) -> Any:
        if term.form is Form.STRUCT and typed.arg_key == "ifs":
            return typed.copy()
        node = self._part(term, typed, is_in_long_list)
        if node.meta.get("is_loose") and term.form is Form.EITHER:
            return exp.Paren(this=node)
        was_apart = isinstance(typed, exp.Column | exp.Paren) and _is_operator(term.node) and _is_operator(node)
        if _is_operator(parent.node) and (was_apart or node.meta.get("is_loose")):
            return exp.Paren(this=node)
        return node

    def _texts(self, terms: tuple[Term, ...]) -> list[str]:
        texts = []
        for term in terms:
            node = self._part(term, is_in_long_list=len(terms) > _FEW)
            text = self._sql(node).strip()
            texts.append(f"({text})" if node.meta.get("is_loose") and len(terms) > 1 else text)
        return texts

    def _words(self, term: Term) -> str:
        """Write a term that stands for no single node of the SQL."""
        form = term.form
        if form is Form.SOURCE:
            return table_names([term])[term]
        if form is Form.FIELD:
            return self._field(term)
        if _is_one_column(term) and term not in self._roots:
            return term.parts[0].label
        if form is Form.ANCHOR:
            return ""
        if form is Form.WITHIN:
            return _inside(term.label, self._sql(self._whole(term.parts[0])))
        if form is Form.SQL and term.label == "over":
            return self._window(term)
        if form in (Form.CONDITION, Form.GROUPING):
            return _joined(term, [self._sql(self._whole(term.parts[0])).strip()])
        if form is Form.UNKNOWN:
            return term.label
        texts = self._texts(term.operands or term.parts)
        return _joined(term, list(dict.fromkeys(texts)) if form is Form.EITHER else texts)

    def _field(self, term: Term) -> str:
        (holder,) = term.parts
        if holder.form is not Form.SOURCE:
            return f"{self._texts(term.parts)[0]}.{term.label}"
        qualifier = self._qualifiers.get((holder, term.label))
        return f"{qualifier}.{term.label}" if qualifier else term.label

    def _window(self, term: Term) -> str:
        function, keys, *clauses = term.parts
        words = [f"PARTITION BY {self._words(keys)}"] if keys.parts else []
        words += [self._sql(self._whole(clause)) for clause in clauses if clause.node is not None]
        return f"{self._texts((function,))[0]} OVER ({' '.join(words)})"


def _is_one_column(term: Term) -> bool:
    """Tell whether a term is a union of columns that have one name."""
    is_union = term.form is Form.EITHER and all(part.form is Form.FIELD and part.size == 1 for part in term.parts)
    return is_union and len({part.label for part in term.parts}) == 1


def _qualifiers(roots: list[Term]) -> dict[tuple[Term, str], str]:
    """Give a table's name or an alias to each source of a column whose name alone would not tell it."""
    unions = {term for term in bottom_up(roots) if _is_one_column(term) and term not in roots}
    sources: defaultdict[str, list[Term]] = defaultdict(list)
    qualifiers: dict[tuple[Term, str], str] = {}
    for term in bottom_up(roots, unions):
        if term.form is Form.FIELD and term.parts[0].form is Form.SOURCE:
            sources[term.label].append(term.parts[0])
        elif term.label == "eq" and all(part.size == 1 and part.form is Form.FIELD for part in term.parts):
            left, right = (part.parts[0] for part in term.parts)
            aliases = [pair for pair in zip(left.names, right.names, strict=False) if pair[0] != pair[1]]
            if aliases and left.label == right.label:  # a table is joined to itself
                qualifiers |= {(part.parts[0], part.label): aliases[0][side] for side, part in enumerate(term.parts)}
    for column, holders in sources.items():
        if len({source.label for source in holders}) > 1:
            qualifiers |= {(source, column): source.names[0].rpartition(".")[2] for source in holders}
    return qualifiers


def _is_operator(node: Any) -> bool:
    is_operator = isinstance(node, exp.Binary | exp.Unary | exp.Between | exp.In)
    return is_operator and not isinstance(node, exp.Func | exp.Dot | exp.Paren | exp.Kwarg)


def _is_loose(term: Term, text: str) -> bool:
    """Tell whether a text needs brackets inside another."""
    if term.form is Form.EITHER:
        return " UNION " in text
    return term.form is Form.SET and len(term.parts) > 1 and term.label in (AND, OR)


def _inside(keyword: str, fact: str) -> str:
    if fact.startswith("FROM") and "JOIN" in keyword:
        return fact.replace("FROM", keyword, 1)
    is_in_subquery = "JOIN" in keyword and not fact.startswith("ON ")
    return f"{keyword} ({_GAP} {fact})" if is_in_subquery else f"{keyword} {_GAP} {fact}"


def _joined(term: Term, texts: list[str]) -> str:
    listed = ", ".join(filter(None, texts))
    if term.form in (Form.SQL, Form.COMMUTING):
        if term.label in _OPERATORS:
            return _OPERATORS[term.label].join(texts)
        if term.label in ("order by", "interval"):
            return f"{term.label.upper()} {listed if term.label == 'order by' else ' '.join(texts)}"
        if term.label.startswith("table function"):
            return listed
        return f"{term.label.upper()}({listed})" if texts else term.label
    if term.form is Form.STEP and term.label == "UNNEST":
        return f"FROM UNNEST({listed})"
    words = {
        Form.NAME: term.label,
        Form.SET: term.label.join(filter(None, texts)),
        Form.EITHER: " UNION ".join(texts),
        Form.STRUCT: f"STRUCT({listed})",
        Form.MEMBER: listed if listed == term.label or term.label.startswith("(") else f"{listed} AS {term.label}",
        Form.EXCEPT: f"{listed} EXCEPT ({term.label})",
        Form.CASE: f"CASE {' '.join(texts)} END",
        Form.WHEN: "WHEN " + " THEN ".join(texts),
        Form.SUBQUERY: f"(SELECT {' '.join(texts).removesuffix(' GROUP BY ()')})",
        Form.INPUT: f"FROM {listed}",
        Form.GROUPING: f"{keyword_of(term)} {listed or '()'}",
    }
    return words.get(term.form, " ".join(filter(None, [keyword_of(term), *texts])))
