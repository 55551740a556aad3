"""Formulas, as trees that have none of the layout and the names of the SQL that they were read from."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

_LARGE = 2000  # sizes and lists stop here, since a formula that uses a part twice at each level doubles each time


class Form(Enum):
    """What a term is. The label of each is given in brackets."""

    # A column's formula is made of these.
    SQL = auto()  # an operator, a function or a constant (its name and settings)
    COMMUTING = auto()  # the same, where the order of the operands makes no difference
    SOURCE = auto()  # one read of a table (its name). A table that is joined to itself is two sources
    FIELD = auto()  # a column of a source, or a field of a struct (its name)
    UNKNOWN = auto()  # a column that any of several sources may have (its name), and the anchor of those
    NAME = auto()  # one that no source has, such as a pseudocolumn (its name)
    SET = auto()  # operands whose order and repetition make no difference (the word that joins them)
    EITHER = auto()  # the values that the sides of a union give
    STRUCT = auto()
    MEMBER = auto()  # of a struct (its name)
    EXCEPT = auto()  # a row without some of its unknown columns (their names)
    CASE = auto()
    WHEN = auto()
    SUBQUERY = auto()  # its value, and the set of what decides its rows
    ANCHOR = auto()  # the sources of a query. It tells apart the `COUNT(*)`s or the constants of two queries
    ANCHORED = auto()  # a term, and its anchor

    # What decides a table's rows is a set of these.
    INPUT = auto()
    CONDITION = auto()
    GROUPING = auto()
    STEP = auto()  # any other (its keyword)
    WITHIN = auto()  # one of these inside an outer join or a statement (its keyword), and the anchor of that
    AFTER = auto()  # a window, a grouping or a limit, and then those of these that are applied before it


@dataclass(eq=False, slots=True)
class Term:
    form: Form
    label: str = ""
    parts: tuple["Term", ...] = ()
    # These only help to show it as it was typed.
    node: Any = None
    operands: tuple["Term", ...] = ()  # one for each of the node's children, or else its parts as they were typed
    names: tuple[str, ...] = ()  # a source's table and then its aliases, or else the keyword that was typed
    size: int = field(init=False)
    is_constant: bool = field(init=False)

    def __post_init__(self) -> None:
        self.size = min(1 + sum(part.size for part in self.parts), _LARGE)
        if self.form in (Form.SOURCE, Form.FIELD, Form.ANCHOR):
            self.size = int(self.form is Form.FIELD) + sum(part.size for part in self.parts[:1])
        is_read = self.form in (Form.SOURCE, Form.UNKNOWN, Form.NAME)
        self.is_constant = not is_read and all(part.is_constant for part in self.parts)


NULL = Term(Form.SQL, "null")


def field_of(term: Term, name: str) -> Term:
    if term.form is Form.EITHER:
        return either(field_of(part, name) for part in term.parts)
    if term.form is Form.EXCEPT:
        return field_of(term.parts[0], name)
    return term if term.label == NULL.label and term.form is Form.SQL else Term(Form.FIELD, name, (term,))


def either(terms: Iterable[Term]) -> Term:
    parts = flattened(terms, Form.EITHER, "")
    return parts[0] if len(parts) == 1 else Term(Form.EITHER, "", parts)


def flattened(terms: Iterable[Term], form: Form, label: str) -> tuple[Term, ...]:
    """List the terms, with the parts of those that have this form and label in their place."""
    parts: list[Term] = []
    for term in terms:
        if term.form is form and term.label == label and len(term.parts) < _LARGE:
            parts += term.parts
        else:
            parts.append(term)
    return tuple(parts)


def bottom_up(roots: Iterable[Term], done: Container[Term] = ()) -> Iterator[Term]:
    """Yield each term once, after its parts. It does not recurse, since a formula may be thousands of levels deep."""
    seen = set()
    for root in roots:
        if root in seen or root in done:
            continue
        seen.add(root)
        waiting = [(root, iter(root.parts))]
        while waiting:
            term, parts = waiting[-1]
            for part in parts:
                if part not in seen and part not in done:
                    seen.add(part)
                    waiting.append((part, iter(part.parts)))
                    break
            else:
                waiting.pop()
                yield term


def leaves(roots: Iterable[Term], form: Form) -> list[Term]:
    """List the terms of one form that these terms read. The sources of an anchor are not read."""
    waiting = list(roots)
    seen = set(waiting)
    for term in waiting:
        if term.form is not Form.ANCHOR:
            new = [part for part in term.parts if part not in seen]
            seen.update(new)
            waiting += new
    return [term for term in dict.fromkeys(waiting) if term.form is form]


def substituted(roots: Iterable[Term], changes: Mapping[Term, Term]) -> dict[Term, Term]:
    """Give each term under these roots as it is with some of its parts replaced."""
    new = dict(changes)
    for term in bottom_up(roots, changes):
        parts = tuple(new[part] for part in term.parts)
        new[term] = term if parts == term.parts else replace(term, parts=parts)
    return new


class Digests:
    """Gives terms a number, which is the same for those that mean the same.

    `name_source` says which sources count as one. If it gives None, so does every term that reads that source.
    """

    def __init__(self, name_source: Callable[[Term], Hashable | None], with_anchors: bool = False) -> None:
        self._name_source = name_source
        self._with_anchors = with_anchors
        self._known: dict[Term, int | None] = {}

    def __call__(self, root: Term) -> int | None:
        if root not in self._known:
            for term in bottom_up([root], self._known):
                self._known[term] = self._digest(term)
        return self._known[root]

    def _digest(self, term: Term) -> int | None:
        form = term.form
        if form is Form.SOURCE:
            name = self._name_source(term)
            return None if name is None else hash((form.value, name))
        parts = [digest for part in term.parts if (digest := self._known[part]) is not None]
        if form is Form.ANCHOR:
            # Any one source that both versions have will do, so that another join changes no anchor.
            if self._with_anchors and term.parts:
                return min(parts, default=None)
            return 0
        if form is Form.ANCHORED and not self._with_anchors:
            return self._known[term.parts[0]]
        if len(parts) < len(term.parts):
            return None
        if form in (Form.SET, Form.EITHER, Form.STRUCT):
            parts = sorted(set(parts))
            if len(parts) == 1 and form is not Form.STRUCT:
                return parts[0]
        elif form is Form.COMMUTING:
            parts.sort()
        return hash((form.value, term.label, *parts))
