"""Finds the catalog's tables by their URN in lower case. Each dataset is searched once, however many shares it has."""

from collections import defaultdict
from collections.abc import Collection

from catalog_sync.datahub.server import Index


class Namesakes:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._searched: set[str] = set()
        self._by_lower_case: defaultdict[str, set[str]] = defaultdict(set)

    def of(self, urns: Collection[str], containers: set[str]) -> set[str]:
        """List the tables that may have one of the URNs in any case: in these containers, or asked about before."""
        for urn in urns:  # the run may store it after its dataset was searched
            self._by_lower_case[urn.lower()].add(urn)
        if new := sorted(containers - self._searched):
            for urn in self._index.search("dataset", where=("container", new)):
                self._by_lower_case[urn.lower()].add(urn)
            self._searched.update(new)
        return {other for urn in urns for other in self._by_lower_case.get(urn.lower(), ())}
