"""Adds to a report what its change takes away from things that still read it."""

from dataclasses import replace

from catalog_sync.lineage.breaking.losses import Comparison, Loss
from catalog_sync.lineage.breaking.wording import as_problem, unchecked
from catalog_sync.lineage.snapshot import graph_at
from catalog_sync.model.problem import ConfigError, Exit, Level, SyncError, count
from catalog_sync.model.results.commands import Impact
from catalog_sync.model.table import column_key
from catalog_sync.pipeline.run import Run
from catalog_sync.rules.standards import BREAKING_CHANGE
from catalog_sync.selection.selector import Selection

MOST_LOOKUPS = 500  # of lineage in the catalog. After these, readers come from the SQL alone
_MOST_FOLLOWED, _NEAREST, _FEW = 2000, 200, 20  # dependents in all; then of each loss, before and after that many


def add_breaking(run: Run, at_most: Level = "error", offline: bool = False) -> None:
    """Apply the rule to a run that has a base. It comes after the stages, so that it stops none of them."""
    selection = run.selection
    if run.report.exit_code == Exit.INTERRUPTED or not (selection and selection.base and _may_break(run, selection)):
        return
    try:
        with graph_at(run.project, selection.base) as before:
            _Check(run, Comparison(before, run.services.graph, selection), at_most, offline).report()
    except (SyncError, OSError) as error:
        run.log.add(unchecked(f"Breaking changes were not looked for. {error}", []))
    run.log.save()


def _may_break(run: Run, selection: Selection) -> bool:
    """Rule out a change that only edits what sidecars say, so that it need not read the base."""
    if all(_setting(run, one.path) == "off" for one in run.project.config.directories):
        return False
    names = {former.new_path: former.table.name for former in selection.formers}
    entries = (run.services.inventory.entry(pick.model) for pick in selection.picks if pick.model.path in names)
    renames = (one.table.name != names[one.model.path] for one in entries if one and one.table)
    return bool(run.rebuilt or selection.moves or selection.changes_config or any(renames))


def _setting(run: Run, path: str) -> str:
    directory = run.project.config.directory_of(path)
    return str((directory.rules if directory else {}).get(BREAKING_CHANGE, {}).get("level", "warn"))


class _Check:
    def __init__(self, run: Run, comparison: Comparison, at_most: Level, offline: bool) -> None:
        from catalog_sync.lineage.breaking.readers import Readers  # sqlglot takes long to import

        self._run, self._comparison, self._at_most = run, comparison, at_most
        self._readers, self._followed = Readers(comparison), 0
        self._why_offline = "this check is offline" if offline else ""
        # A failure of no table in particular is an outage, which has been waited for already.
        if any(
            one.level == "error" and one.exit_code == Exit.SERVICE and not one.subject for one in run.report.problems
        ):
            self._why_offline = "the catalog is out of reach"

    def report(self) -> None:
        run, from_sql, gaps = self._run, [], []
        for loss in self._comparison.losses():
            if (setting := _setting(run, loss.path)) == "off":
                continue
            impact = self._dependents(loss)
            self._followed += len(impact.dependents)
            from_sql += [impact.table] if impact.from_sql_alone else []
            gaps += [f"{path} is not understood, and may be a reader" for path in impact.unread]
            gaps += [] if impact.is_complete else [f"Only the nearest dependents of {impact.table} were followed"]
            if impact.dependents:
                breakage = replace(loss.breakage, columns=_still_read(impact), dependents=impact.dependents)
                breakage.from_sql_alone, breakage.is_complete = impact.from_sql_alone, impact.is_complete
                level: Level = "warning" if setting == "warn" and self._at_most == "error" else self._at_most
                run.report.breaking.append(breakage)
                run.log.add(as_problem(breakage, loss.entry.name, loss.path, level))
        if from_sql:
            tables = count(len(set(from_sql)), "changed table")
            message = f"The readers of {tables} come from the SQL alone, since {self._why_offline}."
            run.log.add(unchecked(f"{message} Dashboards, jobs and other tables were not checked.", []))
        skipped = ((path, why) for path, why in self._comparison.unchecked.items() if _setting(run, path) != "off")
        if gaps := [*(f"{path} was not compared: {why}" for path, why in skipped), *dict.fromkeys(gaps)]:
            run.log.add(unchecked("The search for breaking changes is incomplete.", gaps))

    def _dependents(self, loss: Loss) -> Impact:
        most = _NEAREST if self._followed < _MOST_FOLLOWED else _FEW
        if self._readers.lookups >= MOST_LOOKUPS:
            self._why_offline = self._why_offline or "the change is too large to follow in the catalog"
        if not self._why_offline:
            try:
                return self._readers.of(loss, self._run.services.catalog(loss.entry.template), most)
            except ConfigError:
                self._why_offline = "the catalog is not configured"
            except SyncError:
                self._why_offline = "the catalog is out of reach"
        return self._readers.of(loss, None, most)


def _still_read(impact: Impact) -> list[str]:
    """Leave out the dropped columns that nothing reads, unless some reader's columns are not known."""
    passing = {impact.table, *(one.name for one in impact.dependents if one.passes_on)}
    first = [one for one in impact.dependents if one.parent in passing and not one.passes_on]
    keys = set(map(column_key, impact.columns))
    if not all(one.reads and keys.issuperset(one.reads) for one in first):
        return impact.columns
    return [name for name in impact.columns if any(column_key(name) in one.reads for one in impact.dependents)]
