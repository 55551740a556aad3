"""Changes a YAML file by splicing its text, so that every line that need not change keeps its bytes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from yaml import CBaseLoader, events

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.text import decode, encode_like
from catalog_sync.yamlio.writer import COMMENT, dump, fits_block, inline

_LINE_END = re.compile(r"\r?\n|\r|\Z")
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")  # an anchor or a tag

Splice = tuple[int, int, str]  # a start, an end, and the text that replaces what lies between them


class _CommentLost(Exception):
    """The edit would lose a comment."""


@dataclass
class Extend:
    """In a patch, adds items to a list and patches existing ones. A mapping is merged, and other values replace."""

    added: list[Any] = field(default_factory=list)
    patched: dict[int, Json] = field(default_factory=dict)


@dataclass
class _Node:
    event: Any
    start: int
    end: int
    children: list["_Node"]  # for a mapping, its keys and values in turn

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))


def edit_yaml(path: str, content: bytes | None, patch: Json) -> bytes:
    """Apply the patch. The result is read back, and refused unless the patch is the only change to its data."""
    data: Any = read_yaml(path, content).data if content else None
    wanted = _patched(data, patch)
    for literals in (True, False):  # a block of text would swallow an indented comment below it
        with suppress(SyncError, _CommentLost):
            text = _Editor(decode(path, content), literals).edit(data, patch) if content else dump(wanted, literals)
            edited = encode_like(content or b"", text)
            result = read_yaml(path, edited)
            if _comparable(result.data) == _comparable(wanted) and not result.problems:
                return edited
    message = "This file was not edited, since that would also change a comment or what an alias holds."
    raise SyncError("not-edited", message, "Edit it by hand, or remove the comment or alias first.", Location(path))


def _patched(data: Any, patch: Any) -> Any:
    if isinstance(patch, Extend):
        entries = list(data or [])
        for index, entry in enumerate(entries):
            if index in patch.patched:
                entries[index] = _patched(entry, patch.patched[index])
        return entries + [_patched(None, entry) for entry in patch.added]
    if isinstance(patch, dict):
        old = data if isinstance(data, dict) else {}
        return old | {key: _patched(old.get(key), value) for key, value in patch.items()}
    return patch


def _comparable(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _comparable(value) for key, value in data.items() if key != COMMENT}
    if isinstance(data, list):
        return list(map(_comparable, data))
    return data.strip() if isinstance(data, str) else json.dumps(data)


class _Editor:
    def __init__(self, text: str, literals: bool) -> None:
        self._text, self._literals = text, literals
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._next: Any = CBaseLoader(text).get_event

    def edit(self, data: Json, patch: Json) -> str:
        self._next()  # the start of the stream
        self._next()  # the start of the document
        splices = self._edit_mapping(self._read_node(self._next()), data, patch)
        parts = []
        position = 0
        # The sort is stable, so what is added inside a node comes before what is added after it.
        for start, end, new in sorted(splices, key=lambda splice: splice[0]):
            parts += [self._text[position:start], new]
            position = end
        return "".join([*parts, self._text[position:]])

    def _read_node(self, event: Any) -> _Node:
        start, end = event.start_mark.index, event.end_mark.index
        children = []
        if isinstance(event, events.CollectionStartEvent):
            while not isinstance(last := self._next(), events.CollectionEndEvent):
                children.append(self._read_node(last))
            closer: Any = last.end_mark
            end = closer.index if event.flow_style else children[-1].end
        elif getattr(event, "style", "") in ("|", ">"):  # libyaml counts the blank lines below as part of it
            end = start + len(self._text[start:end].rstrip(" \t\r\n"))
        return _Node(event, start, end, children)

    def _line_end(self, position: int) -> int:
        return next(_LINE_END.finditer(self._text, position)).start()

    def _column(self, position: int) -> int:
        return position - self._text.rfind("\n", 0, position) - 1

    def _has_comment(self, node: _Node) -> bool:
        return bool(re.search(r"(^|\s)#", self._text[node.start : node.end]))

    def _indented(self, lines: list[str], indent: int) -> str:
        return "".join(self._newline + (line and " " * indent + line) for line in lines)

    def _dump_lines(self, value: Any) -> list[str]:
        return dump(value, self._literals).split("\n")[:-1]

    def _insert_below(self, node: _Node, lines: list[str], indent: int) -> Splice:
        return self._line_end(node.end), self._line_end(node.end), self._indented(lines, indent)

    def _insert_in_brackets(self, node: _Node, added: Any) -> Splice:
        place = node.children[-1].end if node.children else node.end - 1
        return place, place, (", " if node.children else "") + inline(added)[1:-1]

    def _edit_mapping(self, node: _Node, data: Json, patch: Json) -> Iterator[Splice]:
        keys = node.children[::2]
        value_nodes = {key.event.value: value for key, value in zip(keys, node.children[1::2], strict=True)}
        indent = None if node.is_flow else self._column(keys[0].start)
        for key in patch:
            if key in value_nodes:
                yield from self._edit_value(value_nodes[key], data[key], patch[key], indent)
        # A key that only a merge gives is overridden here, which leaves the anchor alone.
        if added := {key: _patched(data.get(key), value) for key, value in patch.items() if key not in value_nodes}:
            yield (
                self._insert_in_brackets(node, added)
                if indent is None
                else self._insert_below(node, self._dump_lines(added), indent)
            )

    def _edit_sequence(self, node: _Node, data: list[Any], patch: Extend) -> Iterator[Splice]:
        for index, entry_patch in patch.patched.items():
            child = node.children[index]
            if isinstance(child.event, events.AliasEvent):
                merged = inline({key: _patched(data[index].get(key), value) for key, value in entry_patch.items()})
                yield child.start, child.end, f"{{<<: *{child.event.anchor}, {merged[1:]}"
            else:
                yield from self._edit_mapping(child, data[index], entry_patch)
        if added := [_patched(None, entry) for entry in patch.added]:
            lines = self._dump_lines(added)
            dash = re.compile(r"^ *(?=-\s)", re.MULTILINE).search(self._text, node.start - self._column(node.start))
            if node.is_flow or not dash:
                yield self._insert_in_brackets(node, added)
            else:
                yield self._insert_below(node, lines, len(dash[0]))

    def _edit_value(self, node: _Node, data: Any, patch: Any, indent: int | None) -> Iterator[Splice]:
        """Edit one value. `indent` is the indentation of its key, or None between braces."""
        if isinstance(patch, dict) and isinstance(node.event, events.MappingStartEvent):
            yield from self._edit_mapping(node, data, patch)
        elif isinstance(patch, Extend) and (node.children or (node.is_flow and self._has_comment(node))):
            yield from self._edit_sequence(node, data, patch)
        else:
            yield from self._replace(node, _patched(data, patch), indent)

    def _replace(self, node: _Node, value: Any, indent: int | None) -> Iterator[Splice]:
        style = getattr(node.event, "style", "") or ""
        start = next(_PROPERTIES.finditer(self._text, node.start)).end()
        if style in ("|", ">"):
            yield from self._replace_block(node, start, value, (indent or 0) + 2)
            return
        first, *body = self._dump_lines({"key": value})
        head = first.removeprefix("key:").strip()
        if indent is None or not body:
            head = inline(value, style if isinstance(value, str) else "", in_flow=indent is None)
            body = []
        if node.children and self._has_comment(node):
            raise _CommentLost
        if node.children and not node.is_flow:
            before = self._text[:start].rstrip()
            is_below_key = before.endswith(":") and not self._has_comment(replace(node, start=before.rfind("\n") + 1))
            if is_below_key:
                yield len(before), node.end, f" {inline(value)}"
            else:
                yield start, node.end, inline(value)
        else:
            if not head and self._text[start - 1] == " ":
                start -= 1  # leave no space at the end of the key's line
            yield start, node.end, head
            yield self._insert_below(node, body, indent or 0)

    def _replace_block(self, node: _Node, start: int, value: Any, least_indent: int) -> Iterator[Splice]:
        """Replace the text of a `|` or `>` block, keeping its indicator, comment and indentation."""
        header_end = self._line_end(start)
        indicator = self._text[start:header_end].split()[0]
        end = self._line_end(node.end)
        if not (self._literals and fits_block(value)):
            yield from [(start, start + len(indicator), inline(value)), (header_end, end, "")]
            return
        new_indicator = re.sub(r"\d", "", indicator)
        lines = value.split("\n")
        if new_indicator[0] == ">" and re.search(r"^[ \t]", value, re.MULTILINE):
            new_indicator = "|" + new_indicator[1:]
        elif new_indicator[0] == ">":  # `>` folds a single line break into a space
            lines = re.sub(r"\n+", "\\g<0>\n", value).split("\n")
        first_line = re.search(r"\n( +)\S", self._text[header_end:end])
        yield start, start + len(indicator), new_indicator
        yield header_end, end, self._indented(lines, len(first_line[1]) if first_line else least_indent)
