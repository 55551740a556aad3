"""Stands before a catalog for one run: it saves reading a document twice, and notes what each one was."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from threading import Lock

from catalog_sync.model.change import Conflict, Fetched, Refused, Store, Stored, StoreWrapper, Write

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
        # By id, the digests of the documents that were given from memory, until the catalog is seen to have them still.
        self._reused: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        self._digests: defaultdict[str, dict[str, bytes]] = defaultdict(dict)  # of each document as it was last given
        self._changed: set[str] = set()  # the ids that were written to, were refused, or read differently again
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
        urns = list(dict.fromkeys(write.urn for write in writes))
        self._changed.update(urns)
        try:
            self._check_reused(urns)
            self._real.write(writes)
        finally:
            with self._lock:
                self._kept, self._kept_bytes = {}, 0

    def _check_reused(self, urns: list[str]) -> None:
        """A write is conditional on its own document alone, but the decision rests on the entity's others too."""
        with self._lock:
            reused = {urn: self._reused[urn].copy() for urn in urns if self._reused[urn]}
        if not reused:
            return
        fetched = self._real.fetch(list(reused), sorted(set().union(*reused.values())))
        with self._lock:
            for urn in reused:
                self._reused[urn].clear()
        for urn, digests in reused.items():
            if any(_digest(fetched[urn].get(name)) != digest for name, digest in digests.items()):
                raise Conflict

    def _get(self, urns: Sequence[str], names: Sequence[str]) -> dict[str, _Documents]:
        with self._lock:
            kept = self._kept if self._real.reuses_reads and self._may_reuse() else {}
            documents = {urn: {name: kept[urn][name] for name in names if name in kept.get(urn, ())} for urn in urns}
        incomplete = [urn for urn in documents if len(documents[urn]) < len(names)]
        missing = [name for name in names if any(name not in documents[urn] for urn in incomplete)]
        try:
            fetched = self._real.fetch(incomplete, missing) if incomplete else {}
        except Refused:
            self._changed.update(incomplete)
            raise
        with self._lock:
            for urn, known in documents.items():
                new = {name: fetched[urn].get(name) for name in missing} if urn in fetched else {}
                known.update(new)
                for name, document in known.items():
                    self._note(urn, name, _digest(document), is_reused=name not in new)
                if kept is self._kept:  # otherwise it may be from before a write
                    kept.setdefault(urn, {}).update(new)
                    self._kept_bytes += sum(len(document.content) for document in new.values() if document)
            if self._kept_bytes > _KEPT_BYTES:
                self._kept, self._kept_bytes = {}, 0
        return documents

    def _note(self, urn: str, name: str, digest: bytes, is_reused: bool) -> None:
        if self._digests[urn].get(name, digest) != digest:
            self._changed.add(urn)
        self._digests[urn][name] = digest
        if is_reused:
            self._reused[urn].setdefault(name, digest)
        elif self._reused[urn].get(name) == digest:
            del self._reused[urn][name]


def _digest(document: Fetched | None) -> bytes:
    if document is None:
        return b"-"
    digest = hashlib.sha256(document.content)
    digest.update(document.version.encode())
    return digest.digest()[:16]
