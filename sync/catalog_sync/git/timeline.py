"""The versions that files have had along a branch."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from catalog_sync.git.blobs import Blobs
from catalog_sync.git.commands import Git


@dataclass(eq=False)
class Span:
    """One version of a file, which lasted from commit `start` until before `end`. Commits count from the oldest."""

    path: str
    blob: str
    start: int
    end: int
    earlier: "Span | None" = None  # the version before it, which may have had another path


class Timeline:
    """Holds the versions that files have had along the branch's first-parent history."""

    def __init__(self, git: Git, blobs: Blobs, *patterns: str, finds_renames: bool = False) -> None:
        self._blobs = blobs
        self.spans: defaultdict[str, list[Span]] = defaultdict(list)
        log = git.log(*patterns, finds_renames=finds_renames)
        self.commits = [(commit.id, commit.date) for commit in log]
        self.length = len(log)
        for number, commit in enumerate(log):
            ended = {change.old_path: self.at(change.old_path or "", number - 1) for change in commit.changes}
            for span in filter(None, ended.values()):
                span.end = number
            for change in commit.changes:
                if change.new_path and change.new_blob:
                    span = Span(change.new_path, change.new_blob, number, self.length, ended[change.old_path])
                    self.spans[change.new_path].append(span)

    def at(self, path: str, commit: int) -> Span | None:
        """Return the version that a file had at a commit, or None if it did not exist then."""
        spans = self.spans.get(path, [])
        index = bisect_right(spans, commit, key=lambda span: span.start)
        return spans[index - 1] if index and commit < spans[index - 1].end else None

    def read(self, spans: Iterable[Span]) -> Iterator[tuple[Span, bytes]]:
        wanted = list(spans)
        return zip(wanted, self._blobs.read([span.blob for span in wanted]), strict=True)
