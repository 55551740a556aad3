"""Keeps what `validate` found of each valid sidecar, so that only those whose inputs have changed are parsed."""

from dataclasses import dataclass

from catalog_sync.cache.keys import digest_of
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.problem import Problem
from catalog_sync.model.table import Target
from catalog_sync.project.digests import Digests
from catalog_sync.project.selection.selector import Pick


@dataclass(frozen=True)
class Verdict:
    target: Target
    problems: list[Problem]  # none is an error


class Verdicts:
    """This is for a run with no base, where a sidecar's verdict depends on no earlier commit."""

    def __init__(self, graph: Graph, digests: Digests) -> None:
        self._graph, self._digests = graph, digests
        self._inventory, self._cache = graph.inventory, graph.inventory.project.cache

    def recall(self, pick: Pick) -> Verdict | None:
        key = self._key(pick)
        return self._cache.get(key, Verdict) if key else None

    def keep(self, pick: Pick, verdict: Verdict) -> None:
        if key := self._key(pick):
            self._cache.put(key, verdict)

    def _key(self, pick: Pick) -> str:
        model = pick.model
        sidecar, entry = self._digests.of_sidecar(model), self._inventory.entry(model)
        if not (sidecar and entry) or len(self._inventory.describing(entry.urn)) > 1:
            return ""
        sql = self._graph.analysis_digest(model) if pick.has_sql_to_check else "unread"
        return sql and digest_of("verdict", sidecar, sql, pick.reason, pick.sql_changed)
