"""Compares what a script relies on, before and after its inputs' columns change."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from catalog_sync.model.table import TableName, column_key
from catalog_sync.sql.checks.reliance import Grouping, Ordinal, Pairing, Reliance, parts_of
from catalog_sync.sql.checks.types import InputTypes
from catalog_sync.sql.value import Origin, Value


@dataclass(frozen=True)
class Mismatch:
    """A place where a script no longer fits its inputs."""

    cause: Literal["count", "order", "name"]  # of the inputs' columns
    why: str  # completes a sentence about the script
    origins: frozenset[Origin]  # of what is involved
    is_sure: bool = True  # if not, it depends on columns that are not known
    is_inferred: bool = False  # it holds only if this very script ran before the change


def mismatches(old: Reliance, new: Reliance, added: Collection[str], input_types: InputTypes) -> Iterator[Mismatch]:
    """`added` has the keys of the inputs' new columns and fields, without the names of their structs."""
    for before, after in zip(old.pairings, new.pairings, strict=False):
        yield from _in_pairing(before, after)
    for first, second in zip(old.ordinals, new.ordinals, strict=False):
        yield from _at_ordinal(first, second)
    for earlier_group, group in zip(old.groupings, new.groupings, strict=False):
        yield from _in_grouping(earlier_group, group, input_types)
    for was, mention in zip(old.mentions, new.mentions, strict=False):
        if mention.name not in added:
            continue
        why = f"names `{mention.name}`, which could now mean either of two columns"
        origins = mention.value.origins | was.value.origins
        if mention.namesakes > max(was.namesakes, 1):
            yield Mismatch("name", why, origins)
        elif mention.namesakes and mention.value.is_path and _is_another(was.value, mention.value):
            yield Mismatch("name", why, origins, is_inferred=True)
    for name, output in new.analysis.outputs.items():
        if earlier := old.analysis.outputs.get(name):
            yield from _repeated_names(earlier.row, output.row, added)


def _at_ordinal(old: Ordinal, new: Ordinal) -> Iterator[Mismatch]:
    before, after = (list((ordinal.row.fields or {}).items()) for ordinal in (old, new))
    if not old.row.is_closed or not 0 < old.number <= len(before):
        return
    key, column = before[old.number - 1]
    picked = after[new.number - 1][0] if new.number <= len(after) else None
    is_renamed = picked and not old.row.knows(picked) and not new.row.knows(key)
    if picked != key and not is_renamed:
        why = f"has `{new.clause} BY {new.number}`, which no longer picks `{column.name}`"
        cause: Literal["count", "order"] = "order" if len(before) == len(after) else "count"
        yield Mismatch(cause, why, column.origins, is_sure=new.row.is_closed, is_inferred=True)


def _in_grouping(old: Grouping, new: Grouping, input_types: InputTypes) -> Iterator[Mismatch]:
    for key, column in new.row.named.items():
        if old.row.knows(key):
            continue
        if new.listed is not None and key not in new.listed:
            why = f"selects `{column.name}` with `*`, and its GROUP BY leaves it out"
            yield Mismatch("name", why, column.origins, is_sure=new.row.is_closed)
        elif kinds := {"JSON", "GEOGRAPHY"} & set(map(input_types, column.copied)):
            why = f"has a DISTINCT or a GROUP BY over `*`, which cannot compare the {min(kinds)} in `{column.name}`"
            yield Mismatch("name", why, column.origins)


def _is_another(old: Value, new: Value) -> bool:
    return bool(old.origins or old.name) and old.origins != new.origins


def _repeated_names(old: Value, new: Value, added: Collection[str]) -> Iterator[Mismatch]:
    before, after = (Counter(column_key(column.name) for column in (row.fields or {}).values()) for row in (old, new))
    for key in added:
        if after[key] > max(before[key], 1):
            yield Mismatch("name", f"would have two columns named `{key}`", new.origins)
        elif after[key] > before[key]:
            others = _tables(new.rest) - _tables([new.named[key]])
            if others and any(source.child(key) for source in new.rest):
                why = f"selects `*` beside it from {min(others)}, which may have a `{key}` too"
                yield Mismatch("name", why, new.named[key].origins, is_sure=False)


def _tables(values: Collection[Value]) -> set[TableName]:
    return {origin.table for value in values for origin in value.origins}


def _in_pairing(old: Pairing, new: Pairing) -> Iterator[Mismatch]:
    waiting = [((old.left, old.right), (new.left, new.right), new.by_name)]
    while waiting:
        before, after, by_name = waiting.pop()
        if any(map(is_null, after)) or (before == after and all(map(_has_same_order, before, after))):
            continue
        origins = frozenset().union(*(side.origins for side in (*before, *after)))
        if mismatch := _in_count(new.what, before, after, by_name, origins):
            yield mismatch
            continue
        old_pairs, new_pairs = pairs_of(*before, by_name), pairs_of(*after, by_name)
        if not by_name and (moved := _moved(old_pairs, new_pairs)):
            yield Mismatch("order", f"has {new.what} that pairs columns by position", moved, is_inferred=True)
            continue
        earlier = dict(zip(_labels(old_pairs), old_pairs, strict=True))
        for label, (left, right) in zip(_labels(new_pairs), new_pairs, strict=True):
            if (left.fields or right.fields) and label in earlier:
                waiting.append((earlier[label], (left, right), False))


def _labels(pairs: list[tuple[Value, Value]]) -> list[object]:
    """Tell the pairs apart by their names, or by their places if they have none."""
    return [(left.name, right.name) if left.name or right.name else place for place, (left, right) in enumerate(pairs)]


def _has_same_order(old: Value, new: Value) -> bool:
    return [part.name for part in parts_of(old)] == [part.name for part in parts_of(new)]


def _in_count(
    what: str, before: tuple[Value, Value], after: tuple[Value, Value], by_name: bool, origins: frozenset[Origin]
) -> Mismatch | None:
    """Check that both sides still have the same columns. Where some are unknown, both must have changed alike."""
    why = f"has {what} whose columns no longer match"
    if all(side.is_closed for side in after):
        difference = _difference(after, by_name)
        was_broken = all(side.is_closed for side in before) and _difference(before, by_name) == difference
        return Mismatch("count", why, origins) if difference and not was_broken else None
    if [_unknown(side) for side in before] != [_unknown(side) for side in after]:
        return Mismatch("count", f"has {what} whose columns may no longer match", origins, is_sure=False)
    if _difference(before, by_name) != _difference(after, by_name):
        return Mismatch("count", why, origins, is_inferred=True)
    return None


def is_null(value: Value) -> bool:
    """Tell whether what is paired with a struct is a NULL or an empty array, which fits any fields."""
    return not (value.fields or value.rest or value.origins)


def _difference(sides: tuple[Value, Value], by_name: bool) -> object:
    left, right = (side.fields or {} for side in sides)
    return left.keys() ^ right.keys() if by_name else len(left) - len(right)


def _unknown(side: Value) -> frozenset[Origin] | None:
    """Say where a side's unknown columns come from. Return None if it has none."""
    if side.is_closed:
        return None
    return side.origins if side.fields is None else frozenset().union(*(source.origins for source in side.rest))


def pairs_of(left: Value, right: Value, by_name: bool) -> list[tuple[Value, Value]]:
    if by_name:
        return [(column, right.named.get(key, Value(key))) for key, column in left.named.items()]
    columns = zip_longest((left.fields or {}).values(), (right.fields or {}).values())
    return [(first or Value(f"{place}"), second or Value(f"{place}")) for place, (first, second) in enumerate(columns)]


def _moved(old: list[tuple[Value, Value]], new: list[tuple[Value, Value]]) -> frozenset[Origin]:
    """Find the inputs' columns that are paired with something else than they were."""

    def partners(pairs: list[tuple[Value, Value]]) -> dict[tuple[int, str, frozenset[Origin]], object]:
        found: dict[tuple[int, str, frozenset[Origin]], object] = {}
        for place, pair in enumerate(pairs):
            for side, (column, partner) in enumerate((pair, pair[::-1])):
                if column.is_path:
                    found[side, column.name, column.origins] = partner.origins if partner.is_path else place
        return found

    before, after = partners(old), partners(new)
    paired = {partner for partner in before.values() if not isinstance(partner, int)}
    moved: set[Origin] = set()
    for key in before.keys() & after.keys():
        # A new partner that was nobody's before is a column that has only been renamed.
        is_known = isinstance(after[key], int) or after[key] in paired
        if before[key] != after[key] and is_known:
            moved |= key[2]
    return frozenset(moved)
