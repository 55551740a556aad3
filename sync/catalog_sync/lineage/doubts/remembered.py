"""Compares a model with an earlier text of its SQL. The cache keeps the result, since parsing both takes long."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from catalog_sync.cache.keys import digest_of
from catalog_sync.lineage.doubts.formulas import ChangedModel
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Rewrite, SyncError
from catalog_sync.model.table import TableName
from catalog_sync.project.digests import Digests
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.recipe_template import expand

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script
    from catalog_sync.sql.syntax.suffixes import Suffixes


@dataclass(frozen=True)
class Compared:
    rewrites: dict[str, tuple[Rewrite, ...]] = field(default_factory=dict)  # by the description's key
    failure: str = ""  # why the versions could not be compared


@dataclass(frozen=True)
class _Kept:
    compared: Compared
    wildcards: list[TableName]  # those of the earlier text, which the key cannot know
    matchable: str  # a digest of the tables among which they chose


def compare(graph: Graph, entry: ModelTable, earlier: Callable[[], Script], keys: Iterable[str]) -> Compared:
    try:
        model = ChangedModel(graph, entry, earlier())
    except (NotUnderstood, SyncError) as error:
        return Compared(failure=str(error))
    return Compared({key: model.rewrites(key) for key in keys})


class Comparisons:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._cache = graph, graph.inventory.project.cache
        self._digests = Digests(graph.inventory)

    def with_text(self, entry: ModelTable, earlier: Model, text: str, keys: list[str]) -> Compared:
        """`earlier` is the entry's model, with the settings that `text` had."""
        graph, key = self._graph, self._key(entry, earlier, text, keys)
        kept = self._cache.get(key, _Kept) if key else None
        if kept and kept.matchable == self._matchable(earlier, kept.wildcards):
            return kept.compared
        wildcards = []

        def matches(wildcard: TableName, suffixes: Suffixes) -> list[TableName]:
            if not (suffixes.are_dates or wildcard in wildcards):
                wildcards.append(wildcard)
            return graph.matches(earlier, wildcard, suffixes)

        compared = compare(graph, entry, lambda: graph.parse(earlier, text).configured(matches=matches), keys)
        # A failure may be a template's time limit, which depends on the machine.
        if key and not compared.failure:
            self._cache.put(key, _Kept(compared, wildcards, self._matchable(earlier, wildcards)))
        return compared

    def _matchable(self, model: Model, wildcards: list[TableName]) -> str:
        return digest_of([sorted(self._graph.matchable(model, wildcard)) for wildcard in wildcards])

    def _key(self, entry: ModelTable, earlier: Model, text: str, keys: list[str]) -> str:
        """Give "" if what the comparison reads is not known."""
        graph, model = self._graph, entry.model
        with suppress(NotUnderstood, SyncError):
            if not self._cache.is_on or not (today := graph.summary_alone(model)).key:
                return ""
            # Their sidecars say what was renamed.
            urns = sorted({graph.urn(model, name) for name in today.tables_read})
            inputs = [described.model for urn in urns for described in graph.inventory.describing(urn)]
            sidecars = list(map(self._digests.of_sidecar, [model, *inputs]))
            before = graph.render(earlier, text=text), expand(earlier.directory.sql)
            return digest_of("compared", today.key, before, sidecars, keys) if all(sidecars) else ""
        return ""
