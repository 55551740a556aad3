"""Applies the rule `breaking-change`: finds what a change takes away from things that still read it."""

from collections.abc import Iterator
from dataclasses import replace

from catalog_sync.lineage.breaking.losses import Loss, Losses
from catalog_sync.lineage.breaking.wording import as_problem, unchecked
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.model.problem import ConfigError, Level, Problem, SyncError, count
from catalog_sync.model.results.commands import Breakage, Impact
from catalog_sync.model.table import column_key
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.config.file import Config
from catalog_sync.rules.ratchet import level_of
from catalog_sync.rules.standards import BREAKING_CHANGE

MOST_LOOKUPS = 500  # of lineage in the catalog. After these, readers come from the SQL alone
_MOST_FOLLOWED = 2000  # dependents in all
_NEAREST, _FEW = 200, 20  # dependents of each loss, before and after that many


def breaking_changes(
    comparison: Comparison, destinations: Destinations | None, at_most: Level, had_outage: bool
) -> Iterator[Breakage | Problem]:
    """`destinations` is None for a run that is offline. An outage has been waited for already."""
    if not comparison.selection.base:
        return
    config = comparison.now.inventory.project.config
    if all(breaking_level(config, directory.path) == "off" for directory in config.directories):
        return
    if not comparison.may_lose_something():
        return
    try:
        yield from _Check(comparison.losses(), destinations, at_most, had_outage).findings()
    except (SyncError, OSError) as error:
        yield unchecked(f"Breaking changes were not looked for. {error}", [])


def breaking_level(config: Config, path: str) -> str:
    directory = config.directory_of(path)
    return level_of(BREAKING_CHANGE, directory.rules if directory else {})


class _Check:
    def __init__(self, losses: Losses, destinations: Destinations | None, at_most: Level, had_outage: bool) -> None:
        from catalog_sync.lineage.breaking.readers import Readers  # sqlglot takes long to import

        self._losses, self._destinations, self._at_most = losses, destinations, at_most
        self._config = losses.now.inventory.project.config
        self._readers = Readers(losses)
        self._followed = 0
        self._why_offline = "" if destinations else "this check is offline"
        if had_outage:
            self._why_offline = "the catalog is out of reach"

    def findings(self) -> Iterator[Breakage | Problem]:
        from_sql_alone: set[str] = set()
        gaps: list[str] = []
        for loss in self._losses:
            if breaking_level(self._config, loss.path) == "off":
                continue
            impact = self._dependents(loss)
            self._followed += len(impact.dependents)
            if impact.from_sql_alone:
                from_sql_alone.add(impact.table)
            gaps += [f"{path} is not understood, and may be a reader" for path in impact.unread]
            if not impact.is_complete:
                gaps.append(f"Only the nearest dependents of {impact.table} were followed")
            if impact.dependents:
                yield from self._report(loss, impact)
        if from_sql_alone:
            tables = count(len(from_sql_alone), "changed table")
            message = f"The readers of {tables} come from the SQL alone, since {self._why_offline}."
            yield unchecked(f"{message} Dashboards, jobs and other tables were not checked.", [])
        not_compared = [
            f"{path} was not compared: {why}"
            for path, why in self._losses.unchecked.items()
            if breaking_level(self._config, path) != "off"
        ]
        if not_compared or gaps:
            yield unchecked("The search for breaking changes is incomplete.", [*not_compared, *dict.fromkeys(gaps)])

    def _report(self, loss: Loss, impact: Impact) -> Iterator[Breakage | Problem]:
        breakage = replace(
            loss.breakage,
            columns=_still_read(impact),
            dependents=impact.dependents,
            from_sql_alone=impact.from_sql_alone,
            is_complete=impact.is_complete,
        )
        level = self._at_most
        if level == "error" and breaking_level(self._config, loss.path) == "warn":
            level = "warning"
        yield breakage
        yield as_problem(breakage, loss.entry.name, loss.path, level)

    def _dependents(self, loss: Loss) -> Impact:
        most = _NEAREST if self._followed < _MOST_FOLLOWED else _FEW
        if self._readers.lookups >= MOST_LOOKUPS:
            self._why_offline = self._why_offline or "the change is too large to follow in the catalog"
        if self._destinations and not self._why_offline:
            try:
                return self._readers.of(loss, self._destinations[loss.entry.template].real_catalog, most)
            except ConfigError:
                self._why_offline = "the catalog is not configured"
            except SyncError:
                self._why_offline = "the catalog is out of reach"
        return self._readers.of(loss, None, most)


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
