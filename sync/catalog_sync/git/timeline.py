"""The versions that files have had along a branch."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from catalog_sync.git.blobs import Blobs
from catalog_sync.git.commands import Git


@dataclass
class Span:
    """One version of a file, which lasted from commit `start` until before `end`. Commits count from the oldest."""

    path: str
    blob: str
    start: int
    end: int


class Timeline:
    """Holds the versions that files have had along the branch's first-parent history."""

    def __init__(self, git: Git, blobs: Blobs, *patterns: str) -> None:
        self._blobs = blobs
        self.spans: defaultdict[str, list[Span]] = defaultdict(list)
        commits = git.log(*patterns)
        self.length = len(commits)
        for number, changes in enumerate(commits):
            for change in changes:
                if change.old_path and self.spans[change.old_path]:
                    self.spans[change.old_path][-1].end = number
                if change.new_path and change.new_blob:
                    self.spans[change.new_path].append(Span(change.new_path, change.new_blob, number, len(commits)))

    def at(self, path: str, commit: int) -> Span | None:
        """Return the version that a file had at a commit, or None if it did not exist then."""
        spans = self.spans.get(path, [])
        index = bisect_right(spans, commit, key=lambda span: span.start)
        return spans[index - 1] if index and commit < spans[index - 1].end else None

    def read(self, spans: Iterable[Span]) -> Iterator[tuple[Span, bytes]]:
        wanted = list(spans)
        return zip(wanted, self._blobs.read([span.blob for span in wanted]), strict=True)
