"""Finds the parts in which two formulas differ, and shows each short enough to judge at a glance."""

from collections.abc import Hashable
from difflib import SequenceMatcher
from itertools import product, starmap, zip_longest
from typing import NamedTuple

from catalog_sync.model.problem import Rewrite, cut_short
from catalog_sync.sql.formulas.facts import unmarked
from catalog_sync.sql.formulas.terms import Digests, Form, Term, bottom_up, leaves
from catalog_sync.sql.formulas.wording import Writer, keyword_of, table_names

_SHORT = 100  # characters. A longer formula is searched for a smaller part that has the difference
_LONGEST = 300
_NEIGHBOURS = 3  # words that are kept on each side of the change in a long text
_LARGE = 60  # terms that differ, which are too many to show in a short text
_MOST = 8  # differences of one formula
_MOST_PAIRS = 100  # of parts that are looked at, once there is a difference to show
_ALIKE = 0.25  # the share of their parts that two facts must have in common, to be shown as one that changed
_UNORDERED = (Form.SET, Form.EITHER, Form.STRUCT, Form.COMMUTING)
_CLAUSES = (Form.CONDITION, Form.GROUPING, Form.STEP)


class _Pair(NamedTuple):
    old: Term | None
    new: Term | None
    clause: str = ""  # the keyword of the clause that these are a part of


class Differences:
    def __init__(self, digests: Digests, dialect: str) -> None:
        self._digests, self._dialect = digests, dialect
        self._shapes = Digests(lambda source: "")
        self._known_contents: dict[Term, set[int | None]] = {}
        self._known: dict[Hashable, list[Rewrite]] = {}

    def between(self, old: Term, new: Term) -> list[Rewrite]:
        key = self._identity(old), self._identity(new)
        if key not in self._known:
            self._known[key] = self._rewrites([_Pair(old, new)])
        return self._known[key]

    def between_facts(self, old: list[Term], new: list[Term]) -> list[Rewrite]:
        # One change may reach many facts, and the smallest of them shows it best.
        return self._rewrites(sorted(self._paired(old, new), key=_size))

    def of_move(self, fact: Term, barrier: Term, is_earlier: bool) -> Rewrite:
        writer = Writer(self._dialect, lambda term: False, [fact, barrier])
        moved, other = cut_short(writer.text(fact), _SHORT), cut_short(writer.text(barrier), _SHORT)
        first, last = f"{moved}, and then {other}", f"{other}, and then {moved}"
        return Rewrite(last, first) if is_earlier else Rewrite(first, last)

    def _rewrites(self, pairs: list[_Pair]) -> list[Rewrite]:
        rewrites: dict[Rewrite, None] = {}
        unseen: dict[Rewrite, None] = {}  # differences that read the same on both sides
        waiting = pairs[::-1]
        has_other_inputs = any(pair.old and unmarked(pair.old).form is Form.INPUT for pair in pairs)
        seen: set[Hashable] = set()
        while waiting and len(rewrites) < _MOST and not (rewrites and len(seen) > _MOST_PAIRS):
            old, new, clause = pair = waiting.pop()
            if (identities := (old and self._identity(old), new and self._identity(new))) in seen:
                continue
            seen.add(identities)
            # If the inputs are the same, a condition that reads another of them has moved.
            has_moved = old and unmarked(old).form is Form.CONDITION and not has_other_inputs
            if old and new and not has_moved and (rewrite := self._other_tables(old, new)):
                if not (has_other_inputs and unmarked(old).form is not Form.INPUT):  # that has been said
                    rewrites[rewrite] = None
                continue
            inner = self._inner(old, new) if old and new else []
            before, after = ("", "") if sum(map(_size, inner)) > _LARGE else self._texts(pair)
            is_plain = max(len(before), len(after)) <= _SHORT and before != after
            if new and inner and not is_plain:
                clause = clause or (keyword_of(new) if new.form in _CLAUSES else "")
                waiting += [part._replace(clause=clause) for part in reversed(inner)]
            elif before != after:
                rewrites[_around_the_change(before, after)] = None
            elif old and new:
                unseen[_with_aliases(old, new, cut_short(before, _LONGEST))] = None
        return sorted(rewrites or unseen, key=lambda rewrite: max(len(rewrite.before), len(rewrite.after)) > _SHORT)

    def _other_tables(self, old: Term, new: Term) -> Rewrite | None:
        """Name only the tables if nothing else differs, so that all the columns which they affect are one entry."""
        if self._shapes(old) != self._shapes(new):
            return None
        before, after = ({source.label: source for source in leaves([term], Form.SOURCE)} for term in (old, new))
        lost, gained = before.keys() - after.keys(), after.keys() - before.keys()
        if not (lost or gained):
            return None
        kept = set() if lost and gained else set(sorted(before.keys() & after.keys())[:1])
        more = ", …" if kept and len(before.keys() & after.keys()) > 1 else ""
        sides = [before[label] for label in sorted(lost | kept)], [after[label] for label in sorted(gained | kept)]
        names = table_names([*sides[0], *sides[1]])
        old_text, new_text = (f"FROM {', '.join(names[source] for source in side)}{more}" for side in sides)
        return Rewrite(cut_short(old_text, _LONGEST), cut_short(new_text, _LONGEST))

    def _texts(self, pair: _Pair) -> tuple[str, str]:
        old, new, clause = pair
        shared = self._contents(old) & self._contents(new) if old and new else set()
        writer = Writer(self._dialect, lambda term: self._shapes(term) in shared, list(filter(None, [old, new])))
        lead = f"{clause} … " if clause else ""
        return lead + writer.text(old) if old else "", lead + writer.text(new) if new else ""

    def _inner(self, old: Term, new: Term) -> list[_Pair]:
        """List the parts that differ, if the two are the same operation."""
        if old.form is Form.ANCHORED or new.form is Form.ANCHORED:
            inner = [term.parts[0] if term.form is Form.ANCHORED else term for term in (old, new)]
            return [_Pair(inner[0], inner[1])] if self._digests(inner[0]) != self._digests(inner[1]) else []
        is_column = old.form is Form.FIELD and old.size == 1
        if (old.form, old.label) != (new.form, new.label) or old.form is Form.ANCHOR or is_column:
            return []
        if old.form in _UNORDERED:
            return self._paired(list(old.parts), list(new.parts))
        before, after = list(map(self._identity, old.parts)), list(map(self._identity, new.parts))
        pairs: list[_Pair] = []
        for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if tag != "equal":
                pairs += starmap(_Pair, zip_longest(old.parts[start:end], new.parts[new_start:new_end]))
        return [pair for pair in pairs if not (pair.old and pair.old.form is Form.ANCHOR)]

    def _paired(self, old: list[Term], new: list[Term]) -> list[_Pair]:
        """Pair each term that only `old` has with the most similar of those that only `new` has."""
        before, after = ({self._identity(term): term for term in side} for side in (old, new))
        lost = [term for identity, term in before.items() if identity not in after][: _MOST * 5]
        gained = [term for identity, term in after.items() if identity not in before][: _MOST * 25]
        if len(lost) == len(gained) == 1 and unmarked(lost[0]).form is unmarked(gained[0]).form:
            return [_Pair(lost[0], gained[0])]
        contents = {term: self._contents(unmarked(term)) for term in (*lost, *gained)}
        likeness = {}
        for first, second in product(lost, gained):
            if unmarked(first).form is unmarked(second).form:
                share = len(contents[first] & contents[second]) / len(contents[first] | contents[second])
                likeness[first, second] = share + _name_likeness(first, second)
        partners: dict[Term, Term] = {}
        for first, second in sorted(likeness, key=likeness.__getitem__, reverse=True):
            if likeness[first, second] >= _ALIKE and first not in partners and second not in partners:
                partners |= {first: second, second: first}
        pairs = [_Pair(term, partners.get(term)) for term in lost]
        return pairs + [_Pair(None, term) for term in gained if term not in partners]

    def _identity(self, term: Term) -> Hashable:
        return self._digests(term) or term  # one that reads a source of only one version has no digest

    def _contents(self, term: Term) -> set[int | None]:
        if term not in self._known_contents:
            self._known_contents[term] = set(map(self._shapes, bottom_up([term])))
        return self._known_contents[term]


def _around_the_change(before: str, after: str) -> Rewrite:
    """Leave out the words that two long texts begin and end with, so that no cut hides the difference."""
    sides = [before.split(" "), after.split(" ")]
    if max(len(before), len(after)) > _SHORT:
        start = _count_shared(*sides)
        end = _count_shared(*(words[start:][::-1] for words in sides))
        if start > _NEIGHBOURS:
            sides = [["…", *words[start - _NEIGHBOURS :]] for words in sides]
        if end > _NEIGHBOURS:
            sides = [[*words[: _NEIGHBOURS - end], "…"] for words in sides]
    return Rewrite(*(cut_short(" ".join(words), _LONGEST) for words in sides))


def _count_shared(old: list[str], new: list[str]) -> int:
    """Count the words that both lists begin with."""
    differing = (index for index, (before, after) in enumerate(zip(old, new, strict=False)) if before != after)
    return next(differing, min(len(old), len(new)))


def _size(pair: _Pair) -> int:
    return max(unmarked(term).size for term in (pair.old, pair.new) if term)


def _name_likeness(old: Term, new: Term) -> float:
    """Prefer to pair an input with one of a like name."""
    if unmarked(old).form is not Form.INPUT:
        return 0
    return SequenceMatcher(None, unmarked(old).parts[0].label, unmarked(new).parts[0].label).ratio()


def _with_aliases(old: Term, new: Term, text: str) -> Rewrite:
    """Tell apart two formulas that differ only in which read of a table they use."""
    sources = ([part for part in bottom_up([term]) if part.form is Form.SOURCE] for term in (old, new))
    for before, after in zip(*sources, strict=False):
        for old_alias, new_alias in zip(reversed(before.names), reversed(after.names), strict=False):
            if old_alias.lower() != new_alias.lower():
                return Rewrite(f"{text}, from {old_alias}", f"{text}, from {new_alias}")
    return Rewrite(text, f"{text}, from another part of the query")
