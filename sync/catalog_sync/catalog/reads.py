"""Stands before a catalog for one run: it saves reading a document twice, and notes what each one was."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from threading import Lock

from catalog_sync.model.change import Conflict, Fetched, Store, Stored, StoreWrapper, Write

_KEPT_BYTES = 100_000_000
_Documents = dict[str, Fetched | None]  # None is one that the catalog lacks


class Reads(StoreWrapper):
    """What it keeps is dropped at each write, and is compared with the catalog before a write is based on it."""

    def __init__(self, real: Store, may_reuse: Callable[[], bool]) -> None:
        super().__init__(real)
        self._may_reuse = may_reuse
        self._lock = Lock()  # a second thread may read ahead
        self._kept: dict[str, _Documents] = {}
        self._kept_bytes = 0
        self._reused: defaultdict[str, set[str]] = defaultdict(set)  # by id, those that were last given from memory
        self._digests: defaultdict[str, dict[str, bytes]] = defaultdict(dict)  # of each document as it was last given
        self._changed: set[str] = set()  # the ids that were written to, or that read differently a second time
        self.planned: set[str] = set()  # those to which a plan has written, in memory

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        stored = {}
        for urn, fetched in self._get(urns, documents).items():
            stored[urn] = {name: document.decode() for name in documents if (document := fetched[name])}
        return stored

    def look_at(self, urns: Sequence[str], documents: Sequence[str]) -> None:
        """Make sure that these documents have a digest, without the work of decoding them."""
        if unseen := [urn for urn in urns if not self._digests[urn].keys() >= set(documents)]:
            self._get(unseen, documents)

    def digests(self, urn: str, documents: Iterable[str]) -> bytes | None:
        """Say what these documents were when they were read. Return None if any was not."""
        known = self._digests[urn]
        return b"".join(known[name] for name in documents) if known.keys() >= set(documents) else None

    def is_steady(self, urn: str) -> bool:
        """Tell whether all who have read an entity saw what its digests stand for."""
        return urn not in self._changed and urn not in self.planned

    def names_read(self, urn: str) -> list[str]:
        return sorted(self._digests[urn])

    def start_afresh(self) -> None:
        """Forget what has been seen so far, so that only later changes count for `is_steady`."""
        with self._lock:
            self._digests.clear()
            self._changed.clear()

    def write(self, writes: Sequence[Write]) -> None:
        with self._lock:
            self._kept, self._kept_bytes = {}, 0
            # A write is conditional on its own document alone, but the decision rests on the others too.
            reused = {write.urn: self._reused[write.urn].copy() for write in writes if self._reused[write.urn]}
            before = {urn: self.digests(urn, sorted(names)) for urn, names in reused.items()}
        try:
            self._changed.update(write.urn for write in writes)
            self._get(list(reused), sorted(set().union(*reused.values())))
            if any(self.digests(urn, sorted(names)) != before[urn] for urn, names in reused.items()):
                raise Conflict
            self._real.write(writes)
        finally:
            with self._lock:
                self._kept, self._kept_bytes = {}, 0

    def _get(self, urns: Sequence[str], names: Sequence[str]) -> dict[str, _Documents]:
        with self._lock:
            kept = self._kept
            documents = {urn: {name: kept[urn][name] for name in names if name in kept.get(urn, ())} for urn in urns}
        incomplete = [urn for urn in documents if len(documents[urn]) < len(names)]
        missing = [name for name in names if any(name not in documents[urn] for urn in incomplete)]
        fetched = self._real.fetch(incomplete, missing) if incomplete else {}
        may_keep = self._real.reuses_reads and self._may_reuse()
        with self._lock:
            for urn, known in documents.items():
                new = {name: fetched[urn].get(name) for name in missing} if urn in fetched else {}
                self._reused[urn] = (self._reused[urn] | known.keys()) - new.keys()
                self._note(urn, {name: known[name] for name in known if name not in self._digests[urn]} | new)
                known.update(new)
                if may_keep and kept is self._kept:  # otherwise it may be from before a write
                    kept.setdefault(urn, {}).update(new)
                    self._kept_bytes += sum(len(document.content) for document in new.values() if document)
            if self._kept_bytes > _KEPT_BYTES:
                self._kept, self._kept_bytes = {}, 0
        return documents

    def _note(self, urn: str, documents: _Documents) -> None:
        digests = self._digests[urn]
        for name, document in documents.items():
            digest = _digest(document)
            if digests.get(name, digest) != digest:
                self._changed.add(urn)
            digests[name] = digest


def _digest(document: Fetched | None) -> bytes:
    if document is None:
        return b"-"
    digest = hashlib.sha256(document.content)
    digest.update(document.version.encode())
    return digest.digest()[:16]
