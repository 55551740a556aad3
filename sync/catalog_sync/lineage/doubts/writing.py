"""Finds the commit that last wrote or confirmed each description of a sidecar."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from catalog_sync.git.timeline import Span, Timeline
from catalog_sync.lineage.doubts.formulas import earlier_key
from catalog_sync.model.table import Table, Text
from catalog_sync.project.discovery import stem
from catalog_sync.project.project import Project
from catalog_sync.project.shared_text import REFERENCE, blocks_in
from catalog_sync.project.sidecars.reading import ANY_NAME, load_unchecked
from catalog_sync.yamlio.text import decode

_KEPT_FILES = 500


class TextHistory:
    """Commits go by their numbers in the timeline. The working tree counts as one after the last."""

    def __init__(self, project: Project, timeline: Timeline) -> None:
        self._project, self._timeline = project, timeline
        self._block_written = cache(self._find_block_written)
        self._blocks = cache(self._read_blocks)
        self._letters_in = lru_cache(_KEPT_FILES)(self._read_letters)

    def first_commit(self, sql: Span) -> int:
        """Find when a model first had a sidecar."""
        return min((start for start, _ in self._versions(sql)), default=self._timeline.length)

    def _versions(self, sql: Span | None) -> Iterator[tuple[int, Span]]:
        """Yield each version of the sidecar, newest first, with its first commit. It moves when its SQL file does."""
        end = self._timeline.length
        while sql:
            if not sql.earlier or stem(sql.earlier.path) != stem(sql.path):
                start = sql.start if sql.earlier else 0
                paths = (stem(sql.path) + suffix for suffix in (".yml", ".yaml"))
                spans = [span for path in paths for span in self._timeline.spans.get(path, ())]
                for span in sorted(spans, key=lambda span: -span.start):
                    if span.start < end and span.end > start:
                        yield max(span.start, start), span
                end = start
            sql = sql.earlier

    def last_written(self, sidecar: Table, sql: Span) -> dict[str, int]:
        """Give the commit for each description's key."""
        texts = {key: text for key, text in sidecar.descriptions().items() if text.value}
        statements = sidecar.statements()
        written = dict.fromkeys(texts, self._timeline.length)
        # The versions are compared as they were typed, with no shared text filled in.
        unchanged: dict[str, tuple[str | None, str | None]] = {}
        elsewhere = {key for key, text in texts.items() if sidecar.is_from_framework(text.location)}
        for key, text in texts.items():
            confirmed = statements[key][1]
            if key in elsewhere and not confirmed:
                written[key] = 0
            else:
                unchanged[key] = None if key in elsewhere else text.typed or text.value, confirmed
        for start, span in self._versions(sql):
            if not unchanged:
                break
            ((_, content),) = self._timeline.read([span])
            if not (earlier := load_unchecked(span.path, content, ANY_NAME)):
                continue
            before = earlier.statements()
            for key, (typed, confirmed) in list(unchanged.items()):
                old_text, old_confirmed = before.get(key) or before.get(earlier_key(sidecar, key), (None, None))
                if old_text == typed and confirmed in (None, old_confirmed):
                    written[key], unchanged[key] = start, (typed, old_confirmed)
                else:
                    del unchanged[key]
        for key, description in texts.items():
            written[key] = max([written[key], *map(self._block_written, REFERENCE.findall(description.typed))])
        for key in elsewhere:
            written[key] = max(written[key], self._first_with(texts[key]))
        return written

    def _first_with(self, text: Text) -> int:
        """Find since when a file of dbt's has had a text, however it was quoted or wrapped."""
        written, letters = self._timeline.length, _letters(text.value)
        span = self._timeline.at(text.location.path, written - 1)
        while span and letters in self._letters_in(span):
            written, span = span.start, span.earlier
        return written

    def _read_letters(self, span: Span) -> str:
        ((_, content),) = self._timeline.read([span])
        return _letters(decode(span.path, content, "replace"))

    def _find_block_written(self, name: str) -> int:
        written = self._timeline.length
        for block in self._project.shared_text.blocks.get(name, [])[:1]:
            span = self._timeline.at(block.location.path, written - 1)
            while span and self._blocks(span).get(name) == block.value:
                written, span = span.start, span.earlier
        return written

    def _read_blocks(self, span: Span) -> dict[str, str]:
        ((_, content),) = self._timeline.read([span])
        return {name: text.value for name, text in blocks_in(span.path, content)}


def _letters(text: str) -> str:
    return re.sub(r"\\[nt]|\W+?", "", text)
