"""Says where the nodes and the comments of a YAML file are in its text, and whose each comment is."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from yaml import CBaseLoader, events

PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")  # an anchor or a tag
_LINE_END = re.compile(r"\r?\n|\r|\Z")
_COMMENT = re.compile(r"#[^\r\n]*")
_COMMENT_LINES = re.compile(r"(?P<blank>(?:\r?\n[ \t]*(?=\r?\n))*)(?P<lines>(?:\r?\n[ \t]*#[^\r\n]*)+)")
_CONTENT_LINE = re.compile(r"\r?\n[ \t]*\S")
_TO_COMMA = re.compile(r"(?:\s|#[^\r\n]*(?![^\r\n]))*,")
_DASH = re.compile(r"^ *-(?=\s)", re.MULTILINE)

Splice = tuple[int, int, str]  # a start, an end, and the text that replaces what lies between them
Span = tuple[int, int]


@dataclass
class Node:
    event: Any
    start: int
    end: int
    children: list["Node"]  # for a mapping, its keys and values in turn

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self._next: Any = CBaseLoader(text).get_event
        self._next()  # the start of the stream
        self._next()  # the start of the document
        self.root = self._read_node(self._next())

    def _read_node(self, event: Any) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        children = []
        if isinstance(event, events.CollectionStartEvent):
            while not isinstance(last := self._next(), events.CollectionEndEvent):
                children.append(self._read_node(last))
            closer: Any = last.end_mark
            end = closer.index if event.flow_style else children[-1].end
        elif getattr(event, "style", "") in ("|", ">"):  # libyaml counts the blank lines below as part of it
            end = start + len(self.text[start:end].rstrip(" \t\r\n"))
        return Node(event, start, end, children)

    def line_end(self, position: int) -> int:
        return next(_LINE_END.finditer(self.text, position)).start()

    def column(self, position: int) -> int:
        return position - self.text.rfind("\n", 0, position) - 1

    def line_start(self, position: int) -> int:
        return position - self.column(position)

    def starts_line(self, position: int) -> bool:
        return not self.text[self.line_start(position) : position].strip()

    def dash(self, sequence: Node, index: int) -> int:
        """Return the position of the dash that opens an entry of a block list."""
        start = sequence.children[index - 1].end if index else self.line_start(sequence.start)
        match = _DASH.search(self.text, start, sequence.children[index].start + 1)
        return match.end() - 1 if match else sequence.start

    def comma_after(self, position: int) -> int | None:
        """Return the position of the comma that follows an item between brackets."""
        match = _TO_COMMA.match(self.text, position)
        return match.end() - 1 if match else None

    def comment_after(self, position: int) -> bool:
        """Tell whether the rest of the line is a comment."""
        return self.text[position : self.line_end(position)].lstrip().startswith("#")

    @cached_property
    def _comments(self) -> list[Span]:
        """Find the comments, which are whatever starts with `#` outside a scalar."""
        spans = []
        position = 0
        for node in self.root.walk():
            if isinstance(node.event, events.ScalarEvent):
                is_block = node.event.style in ("|", ">")  # its first line may hold a comment
                start = self.line_end(node.start) if is_block else node.start
                spans += [match.span() for match in _COMMENT.finditer(self.text, position, start)]
                position = max(start, node.end)
        return spans + [match.span() for match in _COMMENT.finditer(self.text, position)]

    def comments_in(self, start: int, end: int) -> list[Span]:
        return self._comments[bisect_left(self._comments, (start, 0)) : bisect_left(self._comments, (end, 0))]

    def end_with_comments(self, position: int, least_indent: int) -> int:
        """Return the end of a line, or of the comments below it that are indented enough to be part of it."""
        end = self.line_end(position)
        while paragraph := _COMMENT_LINES.match(self.text, end):
            if paragraph["blank"] and _CONTENT_LINE.match(self.text, paragraph.end()):
                break  # however it is indented, it is about what it touches
            for comment in _COMMENT.finditer(self.text, *paragraph.span("lines")):
                if self.column(comment.start()) < least_indent:
                    return end
                end = comment.end()
        return end

    def spliced(self, splices: Iterable[Splice]) -> str:
        parts = []
        position = 0
        # The sort is stable, so what is added inside a node comes before what is added after it.
        for start, end, new in sorted(splices, key=lambda splice: splice[0]):
            parts += [self.text[position:start], new]
            position = max(position, end)
        return "".join([*parts, self.text[position:]])
