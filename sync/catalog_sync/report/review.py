"""Sorts a report as a reviewer reads it: a verdict, what may break, what replaces somebody's work, and the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.kinds import TAGS
from catalog_sync.model.problem import Difference, Problem, count
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.report import words

UNPROTECTS = "Takes protection away"
MAY_BREAK = "May break"
REPLACES = "Replaces somebody's work"
ROUTINE = "Routine"
STAYS = "Stays in the catalog"
ONCE_BUILT = "once it is built"
Tone = Literal["failed", "breaks", "replaces", "unsure", "routine"]
_ChangesOf = Callable[[TableResult], list[Change]]

_MANY = 3  # tables with the same change, from which on it is one entry
# Not STILL_READ, which is reported whatever the level of `breaking-change`, and so must not speak for that rule.
_BREAKS = (Effect.BREAKING, Effect.SENSITIVE, Effect.UNTAGGED_DOWNSTREAM)
_STAYS = (Effect.KEPT, Effect.SIDECAR_REMOVED, Effect.DRIFT, Effect.HELD, Effect.HIDDEN)
# With these, the change may do other than it seems to, so its verdict is not green.
_CAVEATS = (
    Effect.NOT_FULLY_CHECKED,
    Effect.TEXTS_UNCHECKED,
    Effect.TAGS_UNCHECKED,
    Effect.STILL_READ,
    Effect.TOO_MANY_CLEARS,
    Effect.NOT_SYNCED,
)


@dataclass(frozen=True)
class ChangeGroup:
    """Some tables, and the changes that each of them gets."""

    tables: list[TableResult]
    changes: Sequence[Change]
    is_upcoming: bool = False

    @property
    def size(self) -> int:
        return len(self.tables) * len(self.changes)


class Review:
    """A report's problems and changes, sorted into the parts that every format shows."""

    def __init__(self, report: Report) -> None:
        self._report = report
        problems = report.problems
        # Such a breaking change names every reader of a dropped column.
        if any(breakage.what in ("dropped-column", "renamed-column") for breakage in report.breaking):
            problems = [problem for problem in problems if problem.effect is not Effect.STILL_READ]
        self.breaks = [problem for problem in problems if problem.effect in _BREAKS]
        self.breaks.sort(key=lambda problem: _BREAKS.index(problem.effect))
        self.unprotected = [problem for problem in problems if problem.effect is Effect.UNPROTECTED]
        self.unprotected.sort(key=lambda problem: not (problem.value and problem.value.column))  # columns first
        self.stranded = [problem for problem in problems if problem.effect is Effect.STRANDED]
        self.doubts = [problem for problem in problems if problem.effect is Effect.IN_DOUBT]
        with_own_part = (*_BREAKS, Effect.UNPROTECTED, Effect.STRANDED, Effect.IN_DOUBT)
        self.others = [problem for problem in problems if problem.effect not in with_own_part]
        self.errors = [problem for problem in self.others if problem.level == "error"]

        mild = [problem for problem in self.others if problem.level != "error" and not problem.is_expected]
        self.stays = [problem for problem in mild if problem.effect in _STAYS]
        remarks = [problem for problem in mild if problem.effect not in _STAYS]
        self.notes = [problem for problem in remarks if not problem.location]  # about the whole run
        self.hints = [problem for problem in remarks if problem.location]
        self._selected_names = {table.name for table in report.own_tables()}
        self.caveats = [problem for problem in mild if self._is_caveat(problem)]

        tables = sorted(report.tables, key=lambda table: (table.reason == "catch-up", table.name))
        self.replaced = list(_entries(tables, lambda table: [change for change in table.changes if change.edit]))
        losses: defaultdict[str, list[Difference]] = defaultdict(list)
        for problem in self.unprotected:
            losses[problem.subject] += filter(None, [problem.value])
        self.routine = [
            *_entries(tables, lambda table: table.upcoming, is_upcoming=True),
            *_entries(tables, lambda table: _routine_changes(table, losses[table.name])),
        ]
        self.routine.sort(key=lambda entry: -len(entry.tables))

    @property
    def tone(self) -> Tone:
        if self.errors or _has_error([*self.breaks, *self.doubts]):
            return "failed"
        if self.unprotected or self.has_open_breaks:
            return "breaks"
        if self.replaced or self.stranded:
            return "replaces"
        return "unsure" if self.breaks or self.doubts or self.caveats else "routine"

    @property
    def has_open_breaks(self) -> bool:
        """Tell whether any of the breaks is this change's to settle. One that is allowed is not."""
        return any(
            problem.level != "notice" and problem.effect is not Effect.UNTAGGED_DOWNSTREAM for problem in self.breaks
        )

    @property
    def verdict(self) -> str:
        """Say in one line what the reviewer must know, the gravest first."""
        sentences = [*self._say_failure(), *self._say_unprotected(), *self._say_breaks(), *self._say_losses()]
        sentences += [*self._say_doubts(), *self._say_caveats()]
        if not sentences:
            sentences += self._say_all_is_routine()
        elif len(sentences) == 1 and self.routine_count and not self.errors:
            sentences.append(f"{count(self.routine_count, 'routine change')}.")
        return " ".join(sentences)

    @property
    def routine_count(self) -> int:
        return sum(entry.size for entry in self.routine) + len(self._report.other_changes)

    @property
    def routine_tables(self) -> list[TableResult]:
        """List the tables of every routine entry. A table that is in several is listed for each."""
        tables = []
        for entry in self.routine:
            tables += entry.tables
        return tables

    @property
    def kept(self) -> list[Problem]:
        """List the problems about values that the catalog keeps although Git no longer has them."""
        return [problem for problem in self.stays if problem.effect in (Effect.KEPT, Effect.SIDECAR_REMOVED)]

    def _is_caveat(self, problem: Problem) -> bool:
        if problem.effect is Effect.PENDING:
            return problem.subject in self._selected_names
        return problem.effect in _CAVEATS

    def _say_failure(self) -> Iterator[str]:
        if self.errors:
            lead = "Planning failed" if self._report.mode == "plan" else "Failed"
            yield f"{lead} with {count(len(self.errors), 'error')}."

    def _say_unprotected(self) -> Iterator[str]:
        is_plan = self._report.mode == "plan" or "publish" not in self._report.stages
        values = [problem.value for problem in self.unprotected if problem.value]
        tags = sum(value.kind == TAGS.key for value in values)
        if tags:
            yield f"{'Removes' if is_plan else 'Removed'} {count(tags, 'sensitive tag')}."
        if levels := len(values) - tags:
            yield f"{'Weakens' if is_plan else 'Weakened'} {count(levels, 'classification')}."
        if rules := len(self.unprotected) - len(values):
            yield f"{'Stops' if is_plan else 'Stopped'} following {count(rules, 'sensitive tag')}."

    def _say_breaks(self) -> Iterator[str]:
        if breaking := [problem for problem in self.breaks if problem.effect is Effect.BREAKING]:
            dependents: set[tuple[str, str]] = set()
            for breakage in self._report.breaking:
                dependents.update((dependent.name, dependent.path) for dependent in breakage.dependents)
            consequence = ""
            if _has_error(breaking):
                consequence = ", which fails the check until it is fixed or allowed"
            elif all(problem.level == "notice" for problem in breaking):
                consequence = ", which is allowed"
            yield f"May break {count(len(dependents) or len(breaking), 'dependent')}{consequence}."
        if sensitive := [problem for problem in self.breaks if problem.effect is Effect.SENSITIVE]:
            consequence = ", which fails the check" if _has_error(sensitive) else ""
            yield f"Leaves {count(len(sensitive), 'sensitive column')} untagged{consequence}."
        downstream = (problem.details for problem in self.breaks if problem.effect is Effect.UNTAGGED_DOWNSTREAM)
        if columns := set(chain.from_iterable(downstream)):
            yield f"A new sensitive tag is missing from {count(len(columns), 'column')} downstream."

    def _say_losses(self) -> Iterator[str]:
        if edits := sum(entry.size for entry in self.replaced):
            verb = "Replaces" if self._report.mode == "plan" else "Replaced"
            yield f"{verb} {count(edits, 'catalog edit')}."
        if self.stranded:
            yield "Leaves people's work on an old name."

    def _say_doubts(self) -> Iterator[str]:
        if not self.doubts:
            return
        texts = sum(bool(problem.doubt) for problem in self.doubts)
        numbers = {"description": texts, "sidecar": len(self.doubts) - texts}
        counted = " and ".join(count(number, noun) for noun, number in numbers.items() if number)
        yield f"{counted} to check{' before this can pass' if _has_error(self.doubts) else ''}."

    def _say_caveats(self) -> Iterator[str]:
        tally = Counter(problem.effect for problem in self.caveats)
        if tally[Effect.NOT_FULLY_CHECKED] and not self.errors and not self._report.breaking:
            yield "Not fully checked for breaking changes."
        if tally[Effect.TEXTS_UNCHECKED] and not self.errors:
            yield "The catalog's own descriptions were not checked."
        if tally[Effect.TAGS_UNCHECKED] and not self.errors:
            yield "Not fully checked for sensitive columns."
        if tally[Effect.STILL_READ]:
            yield "A dropped column is still read."
        if tally[Effect.TOO_MANY_CLEARS]:
            yield "Clears too many values, so the merge will hold them back."
        if number := tally[Effect.NOT_SYNCED]:
            yield f"Changes {count(number, 'sidecar')} that {'is' if number == 1 else 'are'} not synced."
        if dropped := sum(problem.is_dropped for problem in self.caveats):
            yield f"{count(dropped, 'dropped column')} {'is' if dropped == 1 else 'are'} still listed."
        if number := tally[Effect.PENDING] - dropped:
            yield f"{count(number, 'name')} {'was' if number == 1 else 'were'} not found, and may be misspelt."

    def _say_all_is_routine(self) -> Iterator[str]:
        if self.routine_count:
            yield self._routine_sentence()
            yield from self._say_removals()
        elif self._report.stages.keys() & {"publish", "undo"}:
            yield "No changes to the catalog."
        else:
            yield "The files are valid. The catalog was not compared."
        if self.kept:
            yield "The catalog keeps what Git no longer has."

    def _routine_sentence(self) -> str:
        sentence = count(self.routine_count, "routine change")
        if tables := self.routine_tables:
            sentence += f" to {words.counted(tables)}"
        upcoming = sum(entry.size for entry in self.routine if entry.is_upcoming)
        if upcoming == self.routine_count:
            sentence += ", once built"
        elif upcoming:
            sentence += f", {upcoming:,} of them once built"
        return f"{sentence}."

    def _say_removals(self) -> Iterator[str]:
        """Name the routine changes that take text or a tag away, since they are folded."""
        clears = tags = 0
        for entry in self.routine:
            for change in entry.changes:
                if change.action == "clear":
                    clears += len(entry.tables)
                elif change.action == "remove" and change.kind == "tag":
                    tags += len(entry.tables)
        is_plan = self._report.mode == "plan"
        if clears:
            yield f"{'Clears' if is_plan else 'Cleared'} {count(clears, 'value')}."
        if tags:
            yield f"{'Removes' if is_plan else 'Removed'} {count(tags, 'tag')}."


def _routine_changes(table: TableResult, losses: list[Difference]) -> list[Change]:
    """Leave out the changes that an earlier part shows."""
    return [change for change in table.changes if not (change.edit or any(_is_loss(change, loss) for loss in losses))]


def _is_loss(change: Change, loss: Difference) -> bool:
    if change.column != loss.column or change.old != loss.catalog:
        return False
    return change.kind == TAGS.noun if loss.kind == TAGS.key else change.kind.removeprefix("properties.") == loss.kind


def _has_error(problems: list[Problem]) -> bool:
    return any(problem.level == "error" for problem in problems)


@dataclass(frozen=True)
class _SharedChange:
    change: Change  # as the first of the tables has it
    tables: dict[int, TableResult]  # by `id`, since a result cannot be hashed


def _entries(tables: list[TableResult], changes_of: _ChangesOf, is_upcoming: bool = False) -> Iterator[ChangeGroup]:
    """Yield first the changes that many tables share, and then each table's own.

    A first sync has too many changes to unpack at once, so this goes through them a table at a time.
    """
    sharing = [table for table in tables if _may_share(changes_of(table), is_upcoming)]
    shared_by_key = _shared_changes(sharing, changes_of)
    by_tables: defaultdict[tuple[int, ...], list[_SharedChange]] = defaultdict(list)
    for shared in shared_by_key.values():
        by_tables[tuple(shared.tables)].append(shared)
    for group in by_tables.values():
        yield ChangeGroup(list(group[0].tables.values()), words.ordered(shared.change for shared in group), is_upcoming)

    def is_shared(change: Change, table: TableResult) -> bool:
        shared = shared_by_key.get(_key(change))
        return shared is not None and id(table) in shared.tables

    entries = []
    for table in tables:
        unshared = words.ordered(change for change in changes_of(table) if not is_shared(change, table))
        if unshared:
            entries.append(ChangeGroup([table], unshared, is_upcoming))
    yield from sorted(entries, key=lambda entry: not entry.changes[0].destructive)


def _may_share(changes: list[Change], is_upcoming: bool) -> bool:
    # A new table reads best whole.
    is_new_table = any(change.kind == "table" or (is_upcoming and not change.column) for change in changes)
    return bool(changes) and not is_new_table


def _shared_changes(tables: list[TableResult], changes_of: _ChangesOf) -> dict[object, _SharedChange]:
    """Find the changes that many of the tables get, by their keys."""
    # Hashes are counted first, so that only the changes that repeat are held in memory.
    repeats: Counter[int] = Counter()
    for table in tables:
        repeats.update(hash(_key(change)) for change in changes_of(table))
    candidates: dict[object, _SharedChange] = {}
    for table in tables:
        for change in changes_of(table):
            key = _key(change)
            if repeats[hash(key)] < _MANY:
                continue
            if key not in candidates:
                candidates[key] = _SharedChange(change, {})
            candidates[key].tables[id(table)] = table
    return {key: shared for key, shared in candidates.items() if len(shared.tables) >= _MANY}


def _key(change: Change) -> object:
    """Identify a change, whichever table gets it."""
    return change.kind, change.action, change.column, repr(change.old), repr(change.new), change.note
