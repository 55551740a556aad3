"""Removes entries from a list in a YAML file, each with its own comments and with no neighbour's."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from yaml import events

from catalog_sync.model.problem import Location, SyncError
from catalog_sync.yamlio.editor import comparable
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.source import PROPERTIES, Node, Source, Span, Splice
from catalog_sync.yamlio.text import decode, encode_like

# A ruled heading, or a line of a commented-out entry. Neither is about the entry below it.
_STANDS_ALONE = re.compile(r"#\s*([-=*#~]{2,}|-\s+\{?\s*\w+:)|#\s{2,}(\w+:|- )|.*[-=*#~]{3,}\s*$")
_BLANK_LINES = re.compile(r"(?:\r?\n[ \t]*(?=\r?\n))*")


@dataclass(frozen=True)
class RemovedEntry:
    data: Any
    comments: list[str]


def remove_entries(
    path: str, content: bytes, key: str, indexes: Collection[int]
) -> tuple[bytes, dict[int, RemovedEntry]]:
    """Remove entries from the list under a top-level key. An entry stays if the rest of the file needs its anchor."""
    data = read_yaml(path, content).data
    source = Source(decode(path, content))
    pairs = zip(source.root.children[::2], source.root.children[1::2], strict=True)
    for key_node, node in pairs:
        if key_node.event.value == key and node.children:
            remover = _Remover(source, key_node, node, _without_needed_anchors(source, node, indexes))
            edited = encode_like(content, source.spliced(remover.splices()))
            kept = [entry for index, entry in enumerate(data[key]) if index not in remover.spans]
            with suppress(SyncError):
                if comparable(read_yaml(path, edited).data) == comparable({**data, key: kept}):
                    return edited, remover.removed(data[key])
    message = f"This file was not edited, since removing entries from `{key}` would change what an alias holds."
    raise SyncError("not-edited", message, "Edit it by hand, or remove the alias first.", Location(path))


def _without_needed_anchors(source: Source, sequence: Node, indexes: Collection[int]) -> set[int]:
    def aliases(node: Node) -> list[Node]:
        return [inner for inner in node.walk() if isinstance(inner.event, events.AliasEvent)]

    remaining = {alias.start: alias.event.anchor for alias in aliases(source.root)}
    removable = set()
    for index in sorted(indexes, reverse=True):  # an alias comes after its anchor
        entry = sequence.children[index]
        own = {alias.start for alias in aliases(entry)}
        anchors = {node.event.anchor for node in entry.walk() if node.start not in own} - {None}
        if not anchors or not any(start >= entry.end and name in anchors for start, name in remaining.items()):
            removable.add(index)
            for start in own:
                del remaining[start]
    return removable


class _Remover:
    def __init__(self, source: Source, key: Node, sequence: Node, indexes: set[int]) -> None:
        self._source, self._text = source, source.text
        self._key, self._sequence = key, sequence
        self._entries = sequence.children
        self.spans = {index: self._spans_of(index) for index in sorted(indexes)}

    def removed(self, data: list[Any]) -> dict[int, RemovedEntry]:
        return {index: RemovedEntry(data[index], self._comments(index)) for index in self.spans}

    def _comments(self, index: int) -> list[str]:
        comments = []
        for span in self.spans[index]:
            comments += [self._text[start:end].rstrip() for start, end in self._source.comments_in(*span)]
        return comments

    def splices(self) -> Iterator[Splice]:
        spans = []
        for entry_spans in self.spans.values():
            spans += entry_spans
        for start, end in self._joined(spans):
            yield *self._with_spare_blank_lines(start, end), ""
        kept = [index for index in range(len(self._entries)) if index not in self.spans]
        if self._sequence.is_flow and kept:
            yield from self._drop_last_comma(kept[-1])
        elif not (self._sequence.is_flow or kept):
            yield self._empty_brackets()

    def _spans_of(self, index: int) -> list[Span]:
        source = self._source
        entry = self._entries[index]
        if not self._sequence.is_flow:
            return [self._whole_lines(index, source.dash(self._sequence, index), entry.end)]
        comma = source.comma_after(entry.end)
        line_end = source.line_end(entry.end)
        end = comma + 1 if comma is not None and comma < line_end else entry.end
        far_comma = [(comma, comma + 1)] if comma is not None and comma > line_end else []
        rest = self._text[end:line_end]
        if source.starts_line(entry.start) and (not rest.strip() or source.comment_after(end)):
            return [self._whole_lines(index, entry.start, end), *far_comma]
        spans = [(entry.start, end), *far_comma]
        beside = source.comments_in(end, line_end)
        if not source.comment_after(end) and end > entry.end:
            spans.append((end, end + len(rest) - len(rest.lstrip())))
        if beside and self._is_alone_on_its_line(index):
            spans.append((len(self._text[: beside[0][0]].rstrip(" \t")), line_end))
        if source.starts_line(entry.start) and self._is_alone_on_its_line(index):
            start, _ = self._whole_lines(index, entry.start, end)
            spans.insert(0, (start, self._previous_line_end(entry.start)))
        return spans

    def _is_alone_on_its_line(self, index: int) -> bool:
        """Tell whether an entry of a list of several lines shares its line with no other."""
        entry = self._entries[index]
        start, end = self._source.line_start(entry.start), self._source.line_end(entry.end)
        if start <= self._sequence.start and self._sequence.end <= end:
            return False
        neighbours = self._entries[max(index - 1, 0) : index + 2]
        return not any(other is not entry and other.end > start and other.start < end for other in neighbours)

    def _previous_line_end(self, position: int) -> int:
        start = self._source.line_start(position)
        return start - (2 if self._text.endswith("\r\n", 0, start) else 1)

    def _whole_lines(self, index: int, start: int, end: int) -> Span:
        """Span an entry's lines and comments, from the end of the line above, since the file may end with no break."""
        source = self._source
        indent = source.column(start)
        if index:
            limit = source.end_with_comments(self._entries[index - 1].end, indent + 1)
        else:
            limit = source.line_end(self._key.end)
        start = self._previous_line_end(start)
        while start > limit:
            line = self._text[source.line_start(start) : start].strip()
            if not line.startswith("#") or _STANDS_ALONE.match(line):
                break
            start = self._previous_line_end(start)
        return start, source.end_with_comments(end, indent + 1)

    def _joined(self, spans: list[Span]) -> list[Span]:
        """Join the spans that have only blank lines between them."""
        joined: list[Span] = []
        for start, end in sorted(spans):
            if joined and start <= self._after_blank_lines(joined[-1][1]):
                start = joined.pop()[0]
            joined.append((start, end))
        return joined

    def _after_blank_lines(self, position: int) -> int:
        return next(_BLANK_LINES.finditer(self._text, position)).end()

    def _with_spare_blank_lines(self, start: int, end: int) -> Span:
        """Widen a span of whole lines, so that the blank lines above and below it do not pile up."""
        if not self._text.startswith(("\r", "\n"), start):
            return start, end
        above = self._source.line_end(len(self._text[:start].rstrip()))
        below = self._after_blank_lines(end)
        if above < start and (below > end or not self._text[end:].strip()):
            return above, end
        is_first = above == self._source.line_end(self._key.end)
        return (start, below) if is_first and end < self._entries[-1].start else (start, end)

    def _drop_last_comma(self, index: int) -> Iterator[Splice]:
        """Take the comma from what is now the last entry between brackets, unless the list had one there."""
        comma = self._source.comma_after(self._entries[index].end)
        if comma is not None and self._source.comma_after(self._entries[-1].end) is None:
            following = self._entries[index + 1].start
            is_on_same_line = following < self._source.line_end(comma)
            yield comma, following if is_on_same_line else comma + 1, ""

    def _empty_brackets(self) -> Splice:
        """Write `[]` after the key and any anchor, since a key with nothing under it is no list."""
        place = self._text.index(":", self._key.end) + 1
        properties = next(PROPERTIES.finditer(self._text, self._sequence.start))[0].rstrip()
        if properties:
            place = self._sequence.start + len(properties)
        return place, place, " []"
