"""Sorts a report as a reviewer reads it: a verdict, what may break, what replaces somebody's work, and the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from catalog_sync.model.change import Change
from catalog_sync.model.packed import Packed
from catalog_sync.model.problem import Effect, Problem, count
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.report import words

MAY_BREAK, REPLACES, ROUTINE, STAYS = "May break", "Replaces somebody's work", "Routine", "Stays in the catalog"
ONCE_BUILT = "once it is built"
Tone = Literal["failed", "breaks", "replaces", "unsure", "routine"]

_MANY = 3  # tables with the same change, from which on it is one entry
# Not STILL_READ, which is reported whatever the level of `breaking-change`, and so must not speak for that rule.
_BREAKS = (Effect.BREAKING, Effect.SENSITIVE)
_STAYS = (Effect.KEPT, Effect.SIDECAR_REMOVED, Effect.DRIFT, Effect.HELD, Effect.HIDDEN)
# Warnings that the change may do other than it seems to, so that its verdict is not green.
_UNCHECKED, _HELD, _UNLISTED = "breaking-unchecked", "too-many-clears", "unlisted-sidecar"


@dataclass(frozen=True)
class Entry:
    """Changes that each of these tables gets."""

    tables: list[TableResult]
    changes: Sequence[Change]
    is_upcoming: bool = False

    @property
    def size(self) -> int:
        return len(self.tables) * len(self.changes)


class Review:
    def __init__(self, report: Report) -> None:
        self._report = report
        # A breaking change names every reader of a dropped column.
        problems = [one for one in report.problems if not (report.breaking and one.effect is Effect.STILL_READ)]
        self.breaks = sorted(
            (one for one in problems if one.effect in _BREAKS), key=lambda one: _BREAKS.index(one.effect)
        )
        self.stranded = [one for one in problems if one.effect is Effect.STRANDED]
        self.others = [one for one in problems if one.effect not in (*_BREAKS, Effect.STRANDED)]
        self.errors = [one for one in self.others if one.level == "error"]
        mild = [one for one in self.others if one.level != "error" and not one.is_expected]
        self.stays = [one for one in mild if one.effect in _STAYS]
        self.notes = [one for one in mild if one.effect not in _STAYS and not one.location]  # about the whole run
        self.hints = [one for one in mild if one.effect not in _STAYS and one.location]
        own = {table.name for table in report.own_tables()}
        self.doubts = [
            one
            for one in mild
            if one.rule in (_UNCHECKED, _HELD, _UNLISTED)
            or one.effect is Effect.STILL_READ
            or (one.effect is Effect.PENDING and one.subject in own)
        ]
        tables = sorted(report.tables, key=lambda table: (table.reason == "catch-up", table.name))
        self.replaced = list(_entries(tables, lambda table: [one for one in table.changes if one.edit]))
        self.routine = [
            *_entries(tables, lambda table: table.upcoming, is_upcoming=True),
            *_entries(tables, lambda table: [one for one in table.changes if not one.edit]),
        ]
        self.routine.sort(key=lambda entry: -len(entry.tables))

    @property
    def tone(self) -> Tone:
        if self.errors or _fails(self.breaks):
            return "failed"
        if self.breaks:
            return "breaks"
        return "replaces" if self.replaced or self.stranded else "unsure" if self.doubts else "routine"

    @property
    def verdict(self) -> str:
        """Say in one line what the reviewer must know, the gravest first."""
        risks = [*self._failure(), *self._breakage(), *self._losses(), *self._doubts()]
        return " ".join(risks if risks[1:] else [*risks, *self._rest(is_all=not risks)])

    def _failure(self) -> Iterator[str]:
        if self.errors:
            what = "Planning failed" if self._report.mode == "plan" else "Failed"
            yield f"{what} with {count(len(self.errors), 'error')}."

    def _breakage(self) -> Iterator[str]:
        broken = [one for one in self.breaks if one.effect is not Effect.SENSITIVE]
        dependents = {(one.name, one.path) for breakage in self._report.breaking for one in breakage.dependents}
        if broken:
            result = ", which is allowed" * all(one.level == "notice" for one in broken)
            result += ", which fails the check until it is fixed or allowed" * _fails(broken)
            yield f"May break {count(len(dependents) or len(broken), 'dependent')}{result}."
        if sensitive := [one for one in self.breaks if one.effect is Effect.SENSITIVE]:
            result = ", which fails the check" * _fails(sensitive)
            yield f"Leaves {count(len(sensitive), 'sensitive column')} untagged{result}."

    def _losses(self) -> Iterator[str]:
        if edits := sum(entry.size for entry in self.replaced):
            verb = "Replaces" if self._report.mode == "plan" else "Replaced"
            yield f"{verb} {count(edits, 'catalog edit')}."
        if self.stranded:
            yield "Leaves people's work on an old name."

    def _doubts(self) -> Iterator[str]:
        rules = Counter(one.rule for one in self.doubts)
        if rules[_UNCHECKED] and not self.errors and not self._report.breaking:
            yield "Not fully checked for breaking changes."
        if any(one.effect is Effect.STILL_READ for one in self.doubts):
            yield "A dropped column is still read."
        if rules[_HELD]:
            yield "Clears too many values, so the merge will hold them back."
        if number := rules[_UNLISTED]:
            yield f"Changes {count(number, 'sidecar')} that {'is' if number == 1 else 'are'} not synced."
        if number := sum(one.effect is Effect.PENDING for one in self.doubts):
            yield f"{count(number, 'name')} {'was' if number == 1 else 'were'} not found, and may be misspelt."

    def _rest(self, is_all: bool) -> Iterator[str]:
        report = self._report
        later = sum(entry.size for entry in self.routine if entry.is_upcoming)
        changes = sum(entry.size for entry in self.routine) + len(report.other_changes)
        if changes and is_all:
            tables = [table for entry in self.routine for table in entry.tables]
            where = f" to {words.counted(tables)}" if tables else ""
            when = ", once built" if later == changes else f", {later:,} of them once built" if later else ""
            yield f"{count(changes, 'routine change')}{where}{when}."
            yield from self._removals()
        elif changes and not self.errors:
            yield f"{count(changes, 'routine change')}."
        elif is_all:
            is_compared = report.stages.keys() & {"publish", "undo"}
            yield "No changes to the catalog." if is_compared else "The files are valid. The catalog was not compared."
        if is_all and any(one.effect in (Effect.KEPT, Effect.SIDECAR_REMOVED) for one in self.stays):
            yield "The catalog keeps what Git no longer has."

    def _removals(self) -> Iterator[str]:
        """Name the routine changes that take text or a tag away, since they are folded."""
        every = ((one, len(entry.tables)) for entry in self.routine for one in entry.changes)
        changes = [(one, tables) for one, tables in every if one.action in ("clear", "remove")]
        is_plan = self._report.mode == "plan"
        if clears := sum(tables for one, tables in changes if one.action == "clear"):
            yield f"{'Clears' if is_plan else 'Cleared'} {count(clears, 'value')}."
        if tags := sum(tables for one, tables in changes if (one.action, one.kind) == ("remove", "tag")):
            yield f"{'Removes' if is_plan else 'Removed'} {count(tags, 'tag')}."


def _fails(problems: list[Problem]) -> bool:
    return any(one.level == "error" for one in problems)


def _entries(
    tables: list[TableResult], changes_of: Callable[[TableResult], list[Change]], is_upcoming: bool = False
) -> Iterator[Entry]:
    """Yield first the changes that many tables share, and then each table's own. A new table reads best whole.

    A first sync has too many changes to unpack at once, so this goes through them a table at a time.
    """

    def key(change: Change) -> object:
        return change.kind, change.action, change.column, repr(change.old), repr(change.new), change.note

    def is_new(own: list[Change]) -> bool:
        return any(one.kind == "table" or (is_upcoming and not one.column) for one in own)

    holders: defaultdict[object, dict[int, TableResult]] = defaultdict(dict)
    first: dict[object, Change] = {}
    sharing = [table for table in tables if (own := changes_of(table)) and not is_new(own)]
    repeats = Counter(hash(key(change)) for table in sharing for change in changes_of(table))
    for table in sharing:
        for change in (one for one in changes_of(table) if repeats[hash(key(one))] >= _MANY):
            holders[key(change)][id(table)] = table
            first.setdefault(key(change), change)
    shared = {one: holders[one] for one in holders if len(holders[one]) >= _MANY}
    together: defaultdict[tuple[int, ...], list[object]] = defaultdict(list)
    for one, alike in shared.items():
        together[tuple(alike)].append(one)
    for keys in together.values():
        yield Entry(list(shared[keys[0]].values()), words.ordered(first[one] for one in keys), is_upcoming)
    entries = []
    for table in tables:
        if rest := words.ordered(one for one in changes_of(table) if id(table) not in shared.get(key(one), ())):
            entries.append(Entry([table], Packed(rest) if isinstance(table.changes, Packed) else rest, is_upcoming))
    yield from sorted(entries, key=lambda entry: not entry.changes[0].destructive)
