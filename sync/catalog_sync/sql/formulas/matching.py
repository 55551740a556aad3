"""Pairs the sources of two versions of a query. Their roles tell apart those that read the same table."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from catalog_sync.sql.formulas.facts import unmarked
from catalog_sync.sql.formulas.scripts import Formulas
from catalog_sync.sql.formulas.terms import Digests, Form, Term, bottom_up, field_of, leaves, substituted

_FACTS = (Form.CONDITION, Form.GROUPING, Form.STEP)


@dataclass
class _Role:
    """What a query does with a source."""

    facts: set[Hashable] = field(default_factory=set)
    columns: set[Hashable] = field(default_factory=set)


def match_sources(old: Formulas, new: Formulas) -> dict[Term, int]:
    """Number the sources that both versions have. The two of a pair get the same number."""
    digests = Digests(lambda source: source.label)
    before, now = _by_table(old), _by_table(new)
    repeated = {table for table in before.keys() & now.keys() if len(before[table]) + len(now[table]) > 2}
    roles = _roles(old, digests) | _roles(new, digests) if repeated else defaultdict(_Role)
    numbers: dict[Term, int] = {}
    for table in sorted(before.keys() & now.keys()):
        pairs = [(first, second) for first in before[table] for second in now[table]]
        if table in repeated:
            pairs.sort(key=lambda pair: _likeness(pair[0], pair[1], roles), reverse=True)
        for first, second in pairs:
            if first not in numbers and second not in numbers:
                numbers[first] = numbers[second] = len(numbers)
    return numbers


def with_columns_placed(old: list[Term], new: list[Term]) -> tuple[list[Term], list[Term]]:
    """Give each column that several sources may have to one of them: the same one in both versions, if it can be."""
    unknown = leaves([*old, *new], Form.UNKNOWN)
    if not unknown:
        return old, new
    (sure_before, before), (sure_now, now) = _tables_by_column(old), _tables_by_column(new)
    placed = {}
    for term in unknown:
        name = term.label
        sure, shared = sure_before[name] | sure_now[name], before[name] & now[name]
        # If a table has taken another's place, the column may well have been that one's.
        is_replaced = shared not in (before[name], now[name])
        ranks = {
            source: (source.label not in sure, (source.label in shared) == is_replaced, source.label)
            for source in term.parts[0].parts
        }
        if ranks:
            placed[term] = field_of(min(ranks, key=ranks.__getitem__), name)
    changed = substituted([*old, *new], placed)
    return [changed[term] for term in old], [changed[term] for term in new]


def _tables_by_column(terms: list[Term]) -> tuple[defaultdict[str, set[str]], defaultdict[str, set[str]]]:
    """List the tables that surely have each column, and those that may."""
    sure, possible = defaultdict(set), defaultdict(set)
    for term in leaves(terms, Form.FIELD):
        if term.parts[0].form is Form.SOURCE:
            sure[term.label].add(term.parts[0].label)
            possible[term.label].add(term.parts[0].label)
    for term in leaves(terms, Form.UNKNOWN):
        possible[term.label].update(source.label for source in term.parts[0].parts)
    return sure, possible


def _terms(formulas: Formulas) -> Iterable[Term]:
    return bottom_up([*formulas.facts, *formulas.store.roots(formulas.row)])


def _by_table(formulas: Formulas) -> dict[str, list[Term]]:
    sources = defaultdict(list)
    for term in _terms(formulas):
        if term.form is Form.SOURCE:
            sources[term.label].append(term)
    return sources


def _roles(formulas: Formulas, digests: Digests) -> defaultdict[Term, _Role]:
    roles: defaultdict[Term, _Role] = defaultdict(_Role)
    for term in _terms(formulas):
        if term.form in _FACTS:
            for source, column in _reads(term):
                roles[source].facts.add((digests(term), column))
        elif term.form is Form.WITHIN and unmarked(term).form is Form.INPUT:
            roles[unmarked(term).parts[0]].facts.add(term.label)
    for value in (*formulas.row.named.values(), *formulas.row.rest):
        for source, column in _reads(formulas.store.term(value)):
            roles[source].columns.add((value.name.lower() if column else "*", column))
    return roles


def _reads(root: Term) -> Iterable[tuple[Term, str]]:
    """Yield the sources that a term reads, each with the column."""
    if root.form is Form.SOURCE:
        yield root, ""
    for term in bottom_up([root]):
        for part in term.parts:
            if part.form is Form.SOURCE:
                yield part, term.label


def _likeness(old: Term, new: Term, roles: dict[Term, _Role]) -> tuple[float, ...]:
    facts = _overlap(roles[old].facts, roles[new].facts)
    return facts, _overlap(roles[old].columns, roles[new].columns), _overlap(set(old.names), set(new.names))


def _overlap(old: set[Hashable], new: set[Hashable]) -> float:
    return len(old & new) / len(old | new) if old or new else 1.0
