"""Makes the facts that decide a table's rows."""

from collections.abc import Container, Iterator

from catalog_sync.sql.formulas.normal_form import AND, LIST, is_always_true, set_of
from catalog_sync.sql.formulas.terms import Digests, Form, Term, bottom_up, flattened, substituted


def step(keyword: str, *terms: Term) -> Term:
    return Term(Form.STEP, keyword, terms)


def conditions(term: Term, keyword: str) -> list[Term]:
    """Split a filter at each AND, since its parts may be moved one by one."""
    facts = []
    for part in flattened([term], Form.SET, AND):
        if not is_always_true(part):
            facts += [Term(Form.CONDITION, "", (side,), names=(keyword,)) for side in _for_each_side(part)]
    return facts


def _for_each_side(condition: Term) -> Iterator[Term]:
    """Give a filter on a union's columns as it would be if each side of the union had it."""
    unions = [term for term in bottom_up([condition]) if term.form is Form.EITHER]
    sizes = {len(union.parts) for union in unions}
    if len(sizes) != 1:
        yield condition
        return
    for side in range(sizes.pop()):
        yield substituted([condition], {union: union.parts[side] for union in unions})[condition]


def grouping(keys: list[Term], keyword: str, digests: Digests) -> Term:
    """Leave out the keys that the others determine, such as a constant, since those split no group."""
    by_digest = {digests(key): key for key in keys}
    known = set(by_digest)
    kept = []
    for digest, key in by_digest.items():
        known.remove(digest)
        if not is_determined(key, known, digests):
            known.add(digest)
            kept.append(key)
    return Term(Form.GROUPING, "", (set_of(LIST, kept),), names=(keyword,))


def is_determined(term: Term, keys: Container[int | None], digests: Digests) -> bool:
    """Tell whether a term is computed from nothing but the keys, which are given by their digests."""
    seen = set()
    waiting = [term]
    while waiting:
        part = waiting.pop()
        if part in seen or part.is_constant or digests(part) in keys:
            continue
        if part.form in (Form.SOURCE, Form.UNKNOWN, Form.NAME) or part.label == "over":
            return False
        seen.add(part)
        waiting += part.parts
    return True


def after(barrier: Term, facts: list[Term], partition: list[Term], digests: Digests) -> Term:
    """Note what is applied before a window, a grouping or a limit, since moving it across one changes the result."""
    keys = set(map(digests, partition))
    earlier = []
    for fact in facts:
        keeps_whole_partitions = fact.form is Form.CONDITION and is_determined(fact, keys, digests)
        if fact.form is not Form.AFTER and not keeps_whole_partitions:
            earlier.append(fact)
    return Term(Form.AFTER, "", (barrier, *earlier))


def within(keyword: str, facts: list[Term], anchor: Term) -> list[Term]:
    """Mark facts as part of an outer join or of a statement. Those of an inner one keep their mark."""
    unmarked = (Form.AFTER, Form.WITHIN) if "JOIN" in keyword else (Form.AFTER,)
    return [fact if fact.form in unmarked else Term(Form.WITHIN, keyword, (fact, anchor)) for fact in facts]


def unmarked(fact: Term) -> Term:
    while fact.form is Form.WITHIN:
        fact = fact.parts[0]
    return fact
