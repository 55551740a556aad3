"""Finds everything that a change breaks, and says what could not be checked."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.lineage.breaking.layouts import Layouts, Misfit
from catalog_sync.lineage.breaking.losses import Loss, Losses, Rebuilt, loss_of
from catalog_sync.lineage.breaking.readers import Readers
from catalog_sync.lineage.breaking.schemas import FindCatalog, Schemas, StoredSchemas
from catalog_sync.lineage.breaking.types import type_changes
from catalog_sync.lineage.breaking.uses import Uses
from catalog_sync.lineage.breaking.wording import unchecked
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.downstream import Answers
from catalog_sync.model.ids import id_parts
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import ConfigError, Problem, SyncError, count, listing
from catalog_sync.model.results.commands import Dependent, Impact
from catalog_sync.model.table import column_key
from catalog_sync.sql.checks.type_names import is_coerced

MOST_LOOKUPS = 500  # of lineage in the catalog. After these, readers come from the SQL alone
_MOST_FOLLOWED = 2000  # dependents in all
_NEAREST, _FEW = 200, 20  # dependents of each loss, before and after that many


class Search:
    def __init__(
        self,
        comparison: Comparison,
        open_catalog: FindCatalog,
        why_offline: str,
        is_on: Callable[[str], bool],
        answers: Answers,
    ) -> None:
        """`why_offline` is empty if the catalog may be asked. `is_on` takes the path of a changed file."""
        self._comparison, self._succession = comparison, comparison.succession
        self._open_catalog, self._why_offline, self._is_on = open_catalog, why_offline, is_on
        self._losses = Losses(comparison.succession, comparison.rebuilt)
        stored = StoredSchemas(self._catalog, self._likely_read)
        self._before, self._now = Schemas(self._succession.before, stored), Schemas(self._succession.now, stored)
        self._uses = Uses(comparison, self._before, self._now)
        self._readers = Readers(self._losses, self._uses, answers)
        self._followed = 0
        self._from_sql_alone: set[str] = set()
        self._gaps: list[str] = []

    def losses(self) -> Iterator[Loss]:
        """Yield each loss that has dependents, with those."""
        losses = [loss for loss in self._losses if self._is_on(loss.path)]
        tables = list(self._rebuilt_tables())
        for table in tables:
            losses += self._changed_types(table)
        layouts = Layouts(self._succession, self._now, self._comparison.rewrites)
        unnamed = self._by_loss(layouts.misfits(table for table in tables if table.has_other_layout), losses)
        for index, loss in enumerate(losses):
            is_named = loss.breakage.what not in ("added-column", "reordered-columns")
            impact = self._dependents(loss) if is_named else Impact("", "", loss.breakage.columns)
            more = [self._dependent(misfit) for misfit in unnamed.get(index, ())]
            if dependents := _joined(impact.dependents, more):
                columns = impact.columns if more else _still_read(impact)
                breakage = replace(loss.breakage, columns=columns, dependents=dependents)
                breakage = replace(breakage, from_sql_alone=impact.from_sql_alone, is_complete=impact.is_complete)
                yield replace(loss, breakage=breakage)

    def gaps(self) -> Iterator[Problem]:
        if self._from_sql_alone:
            tables = count(len(self._from_sql_alone), "changed table")
            message = f"The readers of {tables} come from the SQL alone, since {self._why_offline}."
            yield unchecked(f"{message} Dashboards, jobs and other tables were not checked.", [])
        files = self._losses.unchecked.items()
        gaps = [f"{path} was not compared: {why}" for path, why in files if self._is_on(path)]
        if gaps := [*gaps, *self._gaps, *self._uses.doubtful]:
            yield unchecked("The search for breaking changes is incomplete.", list(dict.fromkeys(gaps)))

    def _rebuilt_tables(self) -> Iterator[Rebuilt]:
        """Yield the tables with other SQL. The catalog's schemas fill in what their `*`s stand for."""
        before, now = self._succession.before, self._succession.now
        for old, new in self._losses.rebuilt:
            if not (self._is_on(new.model.sql_path or "") and self._comparison.rewrites(new.model)):
                continue
            table = Rebuilt(old, new, before.output(old).row, now.output(new).row)
            if table.has_other_layout and not (table.was.is_closed and table.today.is_closed):
                was = before.output(old, self._before.shapes(old.model)).row
                table = Rebuilt(old, new, was, now.output(new, self._now.shapes(new.model)).row)
            yield table

    def _changed_types(self, table: Rebuilt) -> Iterator[Loss]:
        unknown = []
        try:
            for change in type_changes(table, self._succession, self._before, self._now):
                if change.old and change.new:
                    loss = loss_of(table.new, table.path, "changed-type", [change.column])
                    yield replace(loss, breakage=replace(loss.breakage, old_type=change.old, new_type=change.new))
                else:
                    unknown.append(change.column)
        except NotUnderstood as error:
            self._gaps.append(f"The types in {table.path} were not compared: {error}")
        if unknown:
            impact = self._readers.of(loss_of(table.new, table.path, "changed-type", unknown), None, _FEW)
            if readers := [dependent for dependent in impact.dependents if dependent.reads or dependent.why]:
                names = listing(dict.fromkeys(reader.path for reader in readers), 3)
                columns = listing(_still_read(impact))
                self._gaps.append(
                    f"{table.path} may give {columns} another type, which is not known. It is read in {names}"
                )

    def _by_loss(self, misfits: list[Misfit], losses: list[Loss]) -> dict[int, list[Misfit]]:
        """Put each misfit under the index of its loss, which is added to `losses` if they lack it."""
        by_loss: dict[int, list[Misfit]] = {}
        for misfit in misfits:
            path, table = misfit.reader.sql_path, misfit.root
            if not misfit.mismatch:
                self._gaps.append(f"{path} is not understood, and may be a reader")
                continue
            if not misfit.mismatch.is_sure:
                self._gaps.append(f"{path} reads {id_parts(misfit.parent)[1]}, and {misfit.mismatch.why}")
                continue
            own = {loss.breakage.what: index for index, loss in enumerate(losses) if loss.entry.urn == table.new.urn}
            drop = own.get("dropped-column", own.get("renamed-column"))
            if misfit.mismatch.cause == "order" and table.moved:
                loss = loss_of(table.new, table.path, "reordered-columns", table.moved)
            elif drop is not None and (misfit.mismatch.cause != "name" or not table.added):
                loss = losses[drop]
            elif table.added:
                loss = loss_of(table.new, table.path, "added-column", table.added)
            else:  # `*` no longer gives it columns that nothing names
                lost = [name for name, _ in table.was.walk() if not table.today.at(name)]
                loss = loss_of(table.new, table.path, "dropped-column", lost)
            if loss.breakage.what not in own:
                own[loss.breakage.what] = len(losses)
                losses.append(loss)
            by_loss.setdefault(own[loss.breakage.what], []).append(misfit)
        return by_loss

    def _dependent(self, misfit: Misfit) -> Dependent:
        dependent = self._readers.dependent(misfit.reader, misfit.parent)
        return replace(dependent, why=misfit.mismatch.why if misfit.mismatch else "")

    def _likely_read(self, template: str) -> Iterator[str]:
        """Yield the ids of the tables that are read by the readers of those that the change rebuilds."""
        for entry in self._readers.readers_below(new.urn for _, new in self._losses.rebuilt):
            if entry.template == template:
                with suppress(NotUnderstood):
                    yield from sorted(self._succession.now.inputs(entry.model))

    def _catalog(self, template: str) -> Catalog | None:
        try:
            return None if self._why_offline else self._open_catalog(template)
        except SyncError as error:
            self._go_offline(error)
        return None

    def _go_offline(self, error: SyncError) -> None:
        is_unset = isinstance(error, ConfigError)
        self._why_offline = "the catalog is not configured" if is_unset else "the catalog is out of reach"

    def _dependents(self, loss: Loss) -> Impact:
        most = _NEAREST if self._followed < _MOST_FOLLOWED else _FEW
        if self._readers.lookups >= MOST_LOOKUPS:
            self._why_offline = self._why_offline or "the change is too large to follow in the catalog"
        try:
            impact = self._readers.of(loss, self._catalog(loss.entry.template), most)
        except SyncError as error:
            self._go_offline(error)
            impact = self._readers.of(loss, None, most)
        self._followed += len(impact.dependents)
        if impact.from_sql_alone and not is_coerced(loss.breakage.old_type, loss.breakage.new_type):
            self._from_sql_alone.add(impact.table)
        self._gaps += [f"{path} is not understood, and may be a reader" for path in impact.unread]
        if not impact.is_complete:
            self._gaps.append(f"Only the nearest dependents of {impact.table} were followed")
        return impact


def _joined(walked: list[Dependent], more: list[Dependent]) -> list[Dependent]:
    """Add the readers that name no column. One that seemed only to pass a column on is one of those."""
    by_path = {dependent.path: dependent for dependent in reversed(more)}
    dependents = []
    for dependent in walked:
        other = by_path.pop(dependent.path, None) if dependent.kind == "model" else None
        dependents.append(other if other and not dependent.reads else dependent)
    return [*dependents, *reversed(by_path.values())]


def _still_read(impact: Impact) -> list[str]:
    """Leave out the dropped columns that nothing reads, unless some reader's columns are not known."""
    dependents = impact.dependents
    passing = {impact.table, *(dependent.name for dependent in dependents if dependent.passes_on)}
    first_readers = [dependent for dependent in dependents if dependent.parent in passing and not dependent.passes_on]
    keys = set(map(column_key, impact.columns))
    if not all(reader.reads and keys.issuperset(reader.reads) for reader in first_readers):
        return impact.columns
    read = {key for dependent in dependents for key in dependent.reads}
    return [name for name in impact.columns if column_key(name) in read]
