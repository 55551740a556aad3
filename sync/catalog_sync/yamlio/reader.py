"""Reads YAML from libyaml's events, and keeps each scalar's text and position.

It uses PyYAML's binding, since the libyaml in ruamel's is too old to read `[group:data]`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from yaml import CBaseLoader, MarkedYAMLError, events
from yaml.reader import ReaderError

from catalog_sync.model.codec import BOOLEANS
from catalog_sync.model.problem import Location, Problem, SyncError
from catalog_sync.yamlio.text import MAX_CHARACTERS, decode

MAX_DEPTH = 100
MAX_NODES = 2_000_000  # with aliases expanded; a sidecar of 14,000 columns has 42,000
_NULLS = {"", "~", "null", "Null", "NULL"}
_QUOTING_FIX = 'Put the text in quotes if it holds ": " or starts with one of * & ! [ { @ ` %.'

Mark = tuple[int, int]


class Map(dict[str, Any]):
    marks: dict[str, tuple[Mark, Mark]]  # where each key is, and its value
    cut: tuple[str, ...] = ()  # keys whose unquoted text runs into a `#`, as in `Number # of items`


class Seq(list[Any]):
    marks: list[tuple[Mark, Mark]]


@dataclass(frozen=True)
class Document:
    path: str
    data: Any
    problems: tuple[Problem, ...]

    def locate(self, *steps: Any, key: bool = False) -> Location:
        """Return the position of the value at `steps`, or else of the nearest value that contains it."""
        node, mark = self.data, (1, 1)
        for step in steps:
            try:
                node, mark = node[step], node.marks[step][0 if key else 1]
            except (AttributeError, LookupError, TypeError):
                break
        return Location(self.path, *mark)


def read_yaml(path: str, content: bytes, until: str | None = None, plain: Callable[[str], Any] = str) -> Document:
    """Parse a file. `plain` converts unquoted scalars. With `until`, reading stops after that top-level key."""
    text = decode(path, content, "replace" if until else "strict")
    try:
        return _DocumentBuilder(path, text, until, plain).document()
    except MarkedYAMLError as error:
        mark: Any = error.problem_mark
        raise _syntax_error(Location(path, mark.line + 1, mark.column + 1), str(error.problem), text) from None
    except ReaderError as error:
        location = Location(path, text.encode()[: error.position].count(b"\n") + 1)
        fix = "Remove it, and save the file as UTF-8."
        raise SyncError("encoding", "This line holds a control character.", fix, location) from None


def typed_scalar(text: str) -> Any:
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]*)", text):
        return int(text)
    if re.fullmatch(r"[-+]?[0-9]*\.[0-9]+", text):
        return float(text)
    return BOOLEANS.get(text.lower(), text)


def _syntax_error(location: Location, problem: str, text: str) -> SyncError:
    if marker := re.search(r"^<{7} ", text, re.MULTILINE):
        location = Location(location.path, text.count("\n", 0, marker.start()) + 1)
        return SyncError("yaml-syntax", "The file holds a merge conflict marker.", "Finish the merge.", location)
    line = "".join(text.split("\n")[location.line - 1 : location.line])
    if re.match(r" *\t", line):
        return SyncError("yaml-syntax", "This line is indented with a tab.", "Indent with spaces.", location)
    if line.startswith("```"):
        return SyncError("yaml-syntax", "This line is a Markdown fence.", "Remove it.", location)
    if space := re.search(r"^[ -]*(\w+:)?\xa0", text, re.MULTILINE):
        location = Location(location.path, text.count("\n", 0, space.start()) + 1)
        return SyncError("yaml-syntax", "This line holds a no-break space.", "Use an ordinary space.", location)
    return SyncError(
        "yaml-syntax", f"This is not valid YAML: {problem}.", f"Check the indentation. {_QUOTING_FIX}", location
    )


def _mark(event: Any) -> Mark:
    mark = event.start_mark
    return mark.line + 1, mark.column + 1


class _DocumentBuilder:
    def __init__(self, path: str, text: str, until: str | None, plain: Callable[[str], Any]) -> None:
        self._path = path
        self._until = until
        self._plain = plain
        self._next: Callable[[], Any] = CBaseLoader(text).get_event
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each node, with its counts of values and characters
        self._problems: list[Problem] = []
        self._nodes = self._characters = 0
        self._lines = text.split("\n") if " #" in text else []

    def document(self) -> Document:
        self._next()
        if isinstance(self._next(), events.StreamEndEvent):
            return Document(self._path, None, ())
        data = self._node(self._next(), 0)
        if not self._until:
            self._next()
            while isinstance(start := self._next(), events.DocumentStartEvent):
                if self._node(self._next(), 0) is not None:  # a closing `---` is harmless
                    raise self._error(start, "A second YAML document starts here.", "Keep one document in a file.")
                self._next()
        return Document(self._path, data, tuple(self._problems))

    def _error(self, event: Any, message: str, fix: str, rule: str = "yaml-syntax") -> SyncError:
        return SyncError(rule, message, fix, Location(self._path, *_mark(event)))

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"`*{event.anchor}` refers to no anchor above it.", _QUOTING_FIX)
            node, size, characters = self._anchors[event.anchor]
            self._characters += characters
            self._count(event, size, depth)
            return node
        start, first_character = self._nodes, self._characters
        self._count(event, 1, depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise self._error(event, f"YAML would drop `{event.tag}` as a tag.", _QUOTING_FIX)
        if isinstance(event, events.ScalarEvent):
            text = event.value
            self._characters += len(text)
            if event.style or event.tag:
                node = text
            elif text in _NULLS:
                node = None
            else:
                node = self._plain(text)
        elif isinstance(event, events.SequenceStartEvent):
            node = self._sequence(depth)
        else:
            node = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = node, self._nodes - start, self._characters - first_character
        return node

    def _count(self, event: Any, nodes: int, depth: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES or depth > MAX_DEPTH:
            message = f"The file has over {MAX_NODES:,} values or {MAX_DEPTH} levels."
            raise self._error(event, message, "Look for aliases that multiply one another.", "too-large")
        if self._characters > MAX_CHARACTERS:
            message = f"With its aliases expanded, the file has over {MAX_CHARACTERS:,} characters."
            raise self._error(event, message, "Shorten the text that the aliases repeat, or use fewer.", "too-large")

    def _sequence(self, depth: int) -> Seq:
        items = Seq()
        items.marks = []
        while not isinstance(event := self._next(), events.SequenceEndEvent):
            items.append(self._node(event, depth + 1))
            mark = _mark(event)
            items.marks.append((mark, mark))
        return items

    def _mapping(self, depth: int) -> Map:
        mapping = Map()
        mapping.marks = {}
        while not isinstance(key_event := self._next(), events.MappingEndEvent):
            if not isinstance(key_event, events.ScalarEvent):
                raise self._error(key_event, "A key must be plain text.", _QUOTING_FIX)
            key, event = key_event.value, self._next()
            self._characters += len(key)
            is_bare_text = type(event) is events.ScalarEvent and not (event.anchor or event.tag)
            if is_bare_text and self._nodes < MAX_NODES:  # a shortcut for speed, taken by nearly every value
                self._nodes += 1
                self._characters += len(event.value)
                if event.style:
                    value = event.value
                elif event.value in _NULLS:
                    value = None
                else:
                    value = self._plain(event.value)
            else:
                value = self._node(event, depth + 1)
            if key in mapping:
                message = f"`{key}` is already set on line {mapping.marks[key][0][0]}."
                fix = "Keep one of the two. If this starts a new list item, put `- ` before it."
                self._problems.append(self._error(key_event, message, fix, "duplicate-key").problem)
            mapping[key] = value  # of two equal keys the later wins, as in dbt
            at_key: Any = key_event.start_mark  # not through `_mark`, for speed
            at_value: Any = event.start_mark
            mapping.marks[key] = (at_key.line + 1, at_key.column + 1), (at_value.line + 1, at_value.column + 1)
            if self._lines and isinstance(value, str) and isinstance(event, events.ScalarEvent) and not event.style:
                end: Any = event.end_mark
                line = "".join(self._lines[end.line : end.line + 1])
                if line.startswith(" #", end.column):
                    mapping.cut += (key,)
            if depth == 0 and key == self._until:
                break
        return self._merged(mapping) if "<<" in mapping else mapping

    def _merged(self, mapping: Map) -> Map:
        merge = mapping.pop("<<")
        for source in merge if isinstance(merge, list) else [merge]:
            if not isinstance(source, Map):
                location = Location(self._path, *mapping.marks["<<"][0])
                raise SyncError("yaml-syntax", "`<<` can only merge mappings.", "Write `<<: *anchor`.", location)
            for key in source.keys() - mapping.keys():
                mapping[key], mapping.marks[key] = source[key], source.marks[key]
        return mapping
