"""Lists the versions that files have had along the branch's first-parent history."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from catalog_sync.repo.git import Git

_BLOBS_AT_ONCE = 500


@dataclass
class Span:
    """One version of a file, which lasted from commit `start` until before `end`. Commits count from the oldest."""

    path: str
    blob: str
    start: int
    end: int


class Timeline:
    def __init__(self, git: Git, *patterns: str) -> None:
        self._git = git
        self.spans: defaultdict[str, list[Span]] = defaultdict(list)
        commits = git.log(*patterns)
        for number, changes in enumerate(commits):
            for change in changes:
                if change.old_path and self.spans[change.old_path]:
                    self.spans[change.old_path][-1].end = number
                if change.new_path and change.new_blob:
                    self.spans[change.new_path].append(Span(change.new_path, change.new_blob, number, len(commits)))

    def at(self, path: str, commit: int) -> Span | None:
        spans = self.spans.get(path, [])
        index = bisect_right(spans, commit, key=lambda span: span.start)
        return spans[index - 1] if index and commit < spans[index - 1].end else None

    def read(self, spans: Iterable[Span]) -> Iterator[tuple[Span, bytes]]:
        wanted = list(spans)
        for start in range(0, len(wanted), _BLOBS_AT_ONCE):
            batch = wanted[start : start + _BLOBS_AT_ONCE]
            contents = self._git.read_blobs(span.blob for span in batch)
            yield from ((span, contents[span.blob]) for span in batch)
