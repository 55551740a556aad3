"""Changes a YAML file by splicing its text, so that every line that need not change keeps its bytes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from yaml import events

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Location, SyncError
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.source import PROPERTIES, Node, Source, Splice
from catalog_sync.yamlio.text import decode, encode_like
from catalog_sync.yamlio.writer import COMMENT, dump, fits_block, inline


class _CommentLost(Exception):
    """The edit would lose a comment."""


@dataclass
class Extend:
    """In a patch, adds items to a list and patches existing ones. A mapping is merged, and other values replace."""

    added: list[Any] = field(default_factory=list)
    patched: dict[int, Json] = field(default_factory=dict)


def edit_yaml(path: str, content: bytes | None, patch: Json) -> bytes:
    """Apply the patch. The result is read back, and refused unless the patch is the only change to its data."""
    data: Any = read_yaml(path, content).data if content else None
    wanted = _patched(data, patch)
    for literals in (True, False):  # a block of text would swallow an indented comment below it
        with suppress(SyncError, _CommentLost):
            text = _Editor(decode(path, content), literals).edit(data, patch) if content else dump(wanted, literals)
            edited = encode_like(content or b"", text)
            result = read_yaml(path, edited)
            if comparable(result.data) == comparable(wanted) and not result.problems:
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


def comparable(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: comparable(value) for key, value in data.items() if key != COMMENT}
    if isinstance(data, list):
        return list(map(comparable, data))
    return data.strip() if isinstance(data, str) else json.dumps(data)


class _Editor:
    def __init__(self, text: str, literals: bool) -> None:
        self._source = Source(text)
        self._text, self._literals = text, literals
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def edit(self, data: Json, patch: Json) -> str:
        return self._source.spliced(self._edit_mapping(self._source.root, data, patch))

    def _has_comment(self, node: Node) -> bool:
        return bool(re.search(r"(^|\s)#", self._text[node.start : node.end]))

    def _indented(self, lines: list[str], indent: int) -> str:
        return "".join(self._newline + (line and " " * indent + line) for line in lines)

    def _dump_lines(self, value: Any) -> list[str]:
        return dump(value, self._literals).split("\n")[:-1]

    def _insert_below(self, node: Node, lines: list[str], indent: int) -> Splice:
        return self._source.line_end(node.end), self._source.line_end(node.end), self._indented(lines, indent)

    def _append(self, node: Node, lines: list[str], indent: int, comment_indent: int) -> Splice:
        """Add lines to a block, after the comments below it that are indented by `comment_indent` or more."""
        place = self._source.end_with_comments(node.end, comment_indent)
        return place, place, self._indented(lines, indent)

    def _insert_in_brackets(self, node: Node, added: Any) -> Iterator[Splice]:
        source = self._source
        new = inline(added)[1:-1]
        if not node.children:
            yield node.end - 1, node.end - 1, new
            return
        last = node.children[-1]
        start = node.children[-2].start if isinstance(added, dict) else last.start
        closer = node.end - 1
        line_end = source.line_end(last.end)
        is_closed_below = closer > line_end
        has_own_line = source.starts_line(start) and (is_closed_below or source.comment_after(node.end))
        if not (has_own_line or (is_closed_below and source.comments_in(last.end, closer))):
            yield last.end, last.end, f", {new}"
            return
        # On the last item's line, the new ones would come between it and its comment.
        indent = source.column(start)
        comma = source.comma_after(last.end)
        if comma is None:
            yield last.end, last.end, ","
        if is_closed_below:
            lines = [f"{new},"] if isinstance(added, dict) else [f"{inline([entry])[1:-1]}," for entry in added]
            if comma is None:
                lines[-1] = lines[-1].removesuffix(",")
            place = source.end_with_comments(last.end if comma is None else comma, indent + 1)
            yield place, place, self._indented(lines, indent)
        else:
            yield closer, node.end, ""
            yield line_end, line_end, self._indented([new + self._text[closer]], indent)

    def _edit_mapping(self, node: Node, data: Json, patch: Json) -> Iterator[Splice]:
        keys = node.children[::2]
        value_nodes = {key.event.value: value for key, value in zip(keys, node.children[1::2], strict=True)}
        indent = None if node.is_flow else self._source.column(keys[0].start)
        for key in patch:
            if key in value_nodes:
                yield from self._edit_value(value_nodes[key], data[key], patch[key], indent)
        # A key that only a merge gives is overridden here, which leaves the anchor alone.
        if added := {key: _patched(data.get(key), value) for key, value in patch.items() if key not in value_nodes}:
            if indent is None:
                yield from self._insert_in_brackets(node, added)
            else:  # a comment in the margin is the file's, and stays at its end
                yield self._append(node, self._dump_lines(added), indent, max(indent, 1))

    def _edit_sequence(self, node: Node, data: list[Any], patch: Extend) -> Iterator[Splice]:
        for index, entry_patch in patch.patched.items():
            child = node.children[index]
            if isinstance(child.event, events.AliasEvent):
                merged = inline({key: _patched(data[index].get(key), value) for key, value in entry_patch.items()})
                yield child.start, child.end, f"{{<<: *{child.event.anchor}, {merged[1:]}"
            else:
                yield from self._edit_mapping(child, data[index], entry_patch)
        if added := [_patched(None, entry) for entry in patch.added]:
            if node.is_flow:
                yield from self._insert_in_brackets(node, added)
            else:  # a comment in line with the dashes is the list's, and stays at its end
                indent = self._source.column(self._source.dash(node, 0))
                yield self._append(node, self._dump_lines(added), indent, indent + 1)

    def _edit_value(self, node: Node, data: Any, patch: Any, indent: int | None) -> Iterator[Splice]:
        """Edit one value. `indent` is the indentation of its key, or None between braces."""
        if isinstance(patch, dict) and isinstance(node.event, events.MappingStartEvent):
            yield from self._edit_mapping(node, data, patch)
        elif isinstance(patch, Extend) and (node.children or (node.is_flow and self._has_comment(node))):
            yield from self._edit_sequence(node, data, patch)
        else:
            yield from self._replace(node, _patched(data, patch), indent)

    def _replace(self, node: Node, value: Any, indent: int | None) -> Iterator[Splice]:
        style = getattr(node.event, "style", "") or ""
        start = next(PROPERTIES.finditer(self._text, node.start)).end()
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
            if isinstance(value, str):
                yield self._insert_below(node, body, indent or 0)
            else:  # or the key's comments would end up under the last of the new entries
                yield self._append(node, body, indent or 0, (indent or 0) + 1)

    def _replace_block(self, node: Node, start: int, value: Any, least_indent: int) -> Iterator[Splice]:
        """Replace the text of a `|` or `>` block, keeping its indicator, comment and indentation."""
        header_end = self._source.line_end(start)
        indicator = self._text[start:header_end].split()[0]
        end = self._source.line_end(node.end)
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
