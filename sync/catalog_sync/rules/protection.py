"""Says what protects a table, which is its sensitive tags and its classification, and words the loss of either."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from catalog_sync.model.kinds import TAGS
from catalog_sync.model.problem import Difference, Location, Problem
from catalog_sync.model.table import Member, Table, Text, column_key
from catalog_sync.rules.sensitive import tag_key

CLASSIFICATION = "classification"
CLASSIFICATION_KEYS = (CLASSIFICATION, f"properties.{CLASSIFICATION}")
ONLY_IN_GIT = " in Git, though the catalog keeps it"
IF_IT_EXISTS = ", if there is such a column"


@dataclass(frozen=True)
class Place:
    """A table or a dataset, or a column of a table."""

    name: str  # the full one, with the project
    column: str
    location: Location


def sensitive_tags(table: Table, watched: Collection[str]) -> dict[tuple[str, str], Member]:
    """Give a table's sensitive tags, its defaults' too, by column key and tag key. Its own are under the empty key."""
    holders = [("", table.lists), *((column_key(column.name), column.lists) for column in table.columns_with_lists())]
    tags = {}
    for column, lists in holders:
        for tag in lists.get(TAGS.key, ()):
            if tag_key(tag.value) in watched:
                tags[column, tag_key(tag.value)] = tag
    return tags


def classification(table: Table) -> Text | None:
    return next((table.values[key] for key in CLASSIFICATION_KEYS if key in table.values), None)


def lost_tag(place: Place, tag: str, remark: str = "", fix: str = "") -> Problem:
    return _loss(
        place, f"loses the sensitive tag `{tag}`{remark}", Difference(TAGS.key, place.column or None, None, tag), fix
    )


def lost_classification(
    place: Place, old: str, new: str, orders: Iterable[Sequence[str]], remark: str = ""
) -> Problem | None:
    """Report a new classification unless it is known to be as strict. Each of the `orders` starts with the lowest."""
    before, after = old.strip().lower(), new.strip().lower()
    if not before or before == after:
        return None
    value = Difference(CLASSIFICATION, None, new or None, old)
    if not after:
        return _loss(place, f"loses the classification `{old}`{remark}", value)
    lowered = []
    for order in orders:
        levels = [level.lower() for level in order]
        if before in levels and after in levels:
            lowered.append(levels.index(after) < levels.index(before))
    if not lowered:
        return _loss(place, f"is reclassified from `{old}` to `{new}`, which may be lower", value)
    return _loss(place, f"is lowered from `{old}` to `{new}`", value) if any(lowered) else None


def _loss(place: Place, what: str, value: Difference, fix: str = "") -> Problem:
    message = f"`{value.place_in(place.name)}` {what}."
    return Problem("protection-removed", message, fix, place.location, "warning", place.name, cause=what, value=value)
