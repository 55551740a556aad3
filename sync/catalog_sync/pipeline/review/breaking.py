"""Applies the rule `breaking-change`: finds what a change takes away from things that still read it."""

from collections.abc import Iterator

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.lineage.breaking.wording import as_problem, unchecked
from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.downstream import Answers
from catalog_sync.model.problem import Level, Problem, SyncError
from catalog_sync.model.results.commands import Breakage
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.project.config.file import Config
from catalog_sync.rules.ratchet import level_of
from catalog_sync.rules.standards import BREAKING_CHANGE


def breaking_changes(
    comparison: Comparison, destinations: Destinations | None, at_most: Level, had_outage: bool, answers: Answers
) -> Iterator[Breakage | Problem]:
    """`destinations` is None for a run that is offline. An outage has been waited for already."""
    if not comparison.selection.base:
        return
    config = comparison.now.inventory.project.config
    if all(breaking_level(config, directory.path) == "off" for directory in config.directories):
        return
    if not comparison.may_lose_something():
        return
    from catalog_sync.lineage.breaking.search import Search  # sqlglot takes long to import

    why_offline = "" if destinations else "this check is offline"
    if had_outage:
        why_offline = "the catalog is out of reach"

    def open_catalog(template: str) -> Catalog | None:
        return destinations[template].real_catalog if destinations else None

    try:
        search = Search(
            comparison, open_catalog, why_offline, lambda path: breaking_level(config, path) != "off", answers
        )
        for loss in search.losses():
            level = at_most
            if level == "error" and breaking_level(config, loss.path) == "warn":
                level = "warning"
            yield loss.breakage
            yield as_problem(loss.breakage, loss.entry.name, loss.path, level)
        yield from search.gaps()
    except (SyncError, OSError) as error:
        yield unchecked(f"Breaking changes were not looked for. {error}", [])


def breaking_level(config: Config, path: str) -> str:
    directory = config.directory_of(path)
    return level_of(BREAKING_CHANGE, directory.rules if directory else config.rules)
