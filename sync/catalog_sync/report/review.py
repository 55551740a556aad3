"""Sorts a report as a reviewer reads it: a verdict, what may break, what replaces somebody's work, and the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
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
Tone = Literal["failed", "breaks", "replaces", "unsure", "routine"]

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


class ChangeGroup:
    """Some tables, and the changes that each of them gets.

    A first sync has too many changes to unpack at once, so a group keeps only what sums them up.
    """

    def __init__(
        self,
        tables: list[TableResult],
        changes: Sequence[Change],
        keeps: Callable[[Change], bool] = lambda change: True,
        is_upcoming: bool = False,
    ) -> None:
        self.tables, self.is_upcoming = tables, is_upcoming
        self._changes, self._keeps = changes, keeps
        self.count = self.destructive = self.clears = self.removed_tags = 0  # for each of the tables
        self.has_new_table = False
        for change in self:
            self.count += 1
            self.destructive += change.destructive
            self.clears += change.action == "clear"
            self.removed_tags += change.action == "remove" and change.kind == "tag"
            self.has_new_table |= change.kind == "table" or (is_upcoming and not change.column)

    @property
    def condition(self) -> str:
        """What its changes wait for, as the end of a heading. It is empty if they wait for nothing."""
        if not self.is_upcoming:
            return ""
        is_built = all(table.published for table in self.tables)
        return ", once these columns are built" if is_built else ", once it is built"

    def __iter__(self) -> Iterator[Change]:
        return filter(self._keeps, self._changes)

    @property
    def changes(self) -> list[Change]:
        """List the changes in the order in which they are shown."""
        return words.ordered(self)

    @property
    def size(self) -> int:
        return len(self.tables) * self.count

    def without(self, is_left_out: Callable[[Change], bool]) -> "ChangeGroup":
        def keeps(change: Change) -> bool:
            return self._keeps(change) and not is_left_out(change)

        return ChangeGroup(self.tables, self._changes, keeps, self.is_upcoming)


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

        losses: defaultdict[str, list[Difference]] = defaultdict(list)
        for problem in self.unprotected:
            losses[problem.subject] += filter(None, [problem.value])
        replaced, upcoming, routine = [], [], []
        for table in sorted(report.tables, key=lambda table: (table.reason == "catch-up", table.name)):
            if table.upcoming:
                upcoming.append(ChangeGroup([table], table.upcoming, is_upcoming=True))
            if table.changes:
                routine.append(ChangeGroup([table], table.changes, partial(_is_routine, losses[table.name])))
                if routine[-1].count < len(table.changes):
                    replaced.append(ChangeGroup([table], table.changes, lambda change: bool(change.edit)))
        self.replaced = list(_entries(replaced))
        self.routine = [*_entries(upcoming), *_entries(routine)]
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
        is_plan = self._report.mode == "plan" or not self._report.stages.keys() & {"publish", "undo"}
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
        clears = sum(entry.clears * len(entry.tables) for entry in self.routine)
        tags = sum(entry.removed_tags * len(entry.tables) for entry in self.routine)
        is_plan = self._report.mode == "plan"
        if clears:
            yield f"{'Clears' if is_plan else 'Cleared'} {count(clears, 'value')}."
        if tags:
            yield f"{'Removes' if is_plan else 'Removed'} {count(tags, 'tag')}."


def _is_routine(losses: list[Difference], change: Change) -> bool:
    """Tell whether no earlier part shows a change."""
    return not (change.edit or (losses and any(_is_loss(change, loss) for loss in losses)))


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


def _entries(groups: list[ChangeGroup]) -> Iterator[ChangeGroup]:
    """Take a group for each table. Yield first the changes that many tables share, and then each table's own."""
    shared_by_key = _shared_changes([group for group in groups if not group.has_new_table])  # which reads best whole
    by_tables: defaultdict[tuple[int, ...], list[_SharedChange]] = defaultdict(list)
    for shared in shared_by_key.values():
        by_tables[tuple(shared.tables)].append(shared)
    for alike in by_tables.values():
        changes = [shared.change for shared in alike]
        yield ChangeGroup(list(alike[0].tables.values()), changes, is_upcoming=groups[0].is_upcoming)

    def is_shared(table: TableResult, change: Change) -> bool:
        shared = shared_by_key.get(_key(change))
        return shared is not None and id(table) in shared.tables

    sharing = set(chain.from_iterable(by_tables))
    entries = []
    for group in groups:
        (table,) = group.tables
        entries.append(group.without(partial(is_shared, table)) if id(table) in sharing else group)
    yield from sorted((entry for entry in entries if entry.count), key=lambda entry: not entry.destructive)


def _shared_changes(groups: list[ChangeGroup]) -> dict[object, _SharedChange]:
    """Find the changes that many of the tables get, by their keys."""
    # Hashes are counted first, in a byte each, so that few changes that do not repeat are held in memory.
    repeats = bytearray(16 * sum(group.count for group in groups))
    for group in groups:
        for change in group:
            place = hash(_key(change)) % len(repeats)
            repeats[place] = min(repeats[place] + 1, _MANY)
    candidates: dict[object, _SharedChange] = {}
    for group in groups:
        (table,) = group.tables
        for change in group:
            key = _key(change)
            if repeats[hash(key) % len(repeats)] < _MANY:
                continue
            if key not in candidates:
                candidates[key] = _SharedChange(change, {})
            candidates[key].tables[id(table)] = table
    return {key: shared for key, shared in candidates.items() if len(shared.tables) >= _MANY}


def _key(change: Change) -> object:
    """Identify a change, whichever table gets it."""
    return change.kind, change.action, change.column, repr(change.old), repr(change.new), change.note
