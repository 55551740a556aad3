"""Writes YAML with ruamel.yaml, so that readers of YAML 1.1 and 1.2 get the same values back."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ruamel.yaml import CommentToken, ScalarNode, events
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.error import CommentMark
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.tag import Tag

from catalog_sync.yamlio.reader import typed_scalar

# The key of a comment that follows a mapping's first line. A comment that starts with a line break has its own `#`.
COMMENT = "\0comment"
_WIDTH = 80  # a longer list gets a line for each item
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")
_RESOLVERS = VersionedResolver((1, 1)), VersionedResolver((1, 2))


@dataclass(frozen=True)
class Inline:
    """A value to write on one line. With a `quote`, all of its text is quoted."""

    value: Any
    quote: str = ""


class _Emitter(RoundTripEmitter):
    MAX_SIMPLE_KEY_LENGTH = 1000  # a long path would otherwise be written as `? key`
    use_version = (1, 1)  # which needs quotes in more places between brackets

    def choose_scalar_style(self) -> Any:
        """Prefer double quotes, unless the text holds one."""
        style = super().choose_scalar_style()
        return '"' if style == "'" and not self.event.style and '"' not in self.event.value else style


def dump(value: Any, literals: bool = True) -> str:
    """Write a mapping or a list. With `literals`, text of several lines is a `|` block, which ends in a line break."""
    stream = io.StringIO()
    # Not through `YAML()`, which searches the disk for plug-ins each time, once for every value of an edit.
    emitter = _Emitter(stream, width=2**31, allow_unicode=True, brace_single_entry_mapping_in_flow_sequence=True)
    emitter.best_sequence_indent, emitter.sequence_dash_offset = 4, 2
    start, end = events.DocumentStartEvent(), events.DocumentEndEvent()
    for event in (events.StreamStartEvent(), start, *_events(value, literals), end, events.StreamEndEvent()):
        emitter.emit(event)
    return re.sub(r"(?m)^  ", "", stream.getvalue()) if isinstance(value, list) else stream.getvalue()


def inline(value: Any, quote: str = "", in_flow: bool = False) -> str:
    """Write a value on one line. `in_flow` says that it will stand between brackets or braces."""
    return dump(Inline([value], quote))[1:-2] if in_flow else dump([Inline(value, quote)])[2:-1]


def fits_block(value: Any) -> bool:
    return isinstance(value, str) and value[:1].strip() != "" and not _UNPRINTABLE.search(value)


def _events(value: Any, literals: bool, quote: str | None = None) -> Iterator[Any]:
    """Describe a value to ruamel's emitter. `quote` is None unless the value must stay on one line."""
    is_flow = quote is not None
    if isinstance(value, Inline):
        yield from _events(value.value, False, value.quote)
    elif isinstance(value, dict):
        yield from _mapping_events(value, literals, quote)
    elif isinstance(value, list):
        yield events.SequenceStartEvent(None, None, True, flow_style=is_flow)
        for entry in value:
            yield from _events(entry if is_flow or isinstance(entry, dict) else Inline(entry), literals, quote)
        yield events.SequenceEndEvent()
    else:
        yield _scalar(value, literals, quote)


def _mapping_events(mapping: dict[Any, Any], literals: bool, quote: str | None) -> Iterator[Any]:
    is_flow = quote is not None
    yield events.MappingStartEvent(None, None, True, flow_style=is_flow)
    comment = None if is_flow else mapping.get(COMMENT)
    for key, value in mapping.items():
        if key == COMMENT:
            continue
        stays_on_line = comment or (not is_flow and _is_short_list(value))
        parts = [*_events(key, False, quote), *_events(Inline(value) if stays_on_line else value, literals, quote)]
        if comment:
            text = comment if comment.startswith("\n") else f" # {comment}"
            parts[-1].comment = [CommentToken(text, CommentMark(0)), None]
            comment = None  # only the first line gets it
        yield from parts
    yield events.MappingEndEvent()


def _is_short_list(value: Any) -> bool:
    is_flat = isinstance(value, list) and not any(isinstance(entry, dict) for entry in value)
    return is_flat and len(f"[{', '.join(map(str, value))}]") <= _WIDTH


def _scalar(value: Any, literals: bool, style: str | None) -> events.ScalarEvent:
    if not isinstance(value, str):  # YAML 1.1 would read `1e-05` as text
        text = f"{Decimal(repr(value)):f}" if isinstance(value, float) else json.dumps(value)
        return events.ScalarEvent(None, Tag(), (True, True, True), text)
    if literals and fits_block(value) and "\n" in value:
        value = value.rstrip("\n") + "\n"
        style = "|"
    elif "\n" in value or _UNPRINTABLE.search(value):
        style = '"'
    tags = {str(resolver.resolve(ScalarNode, value, (True, False))) for resolver in _RESOLVERS}
    is_text_unquoted = tags == {"tag:yaml.org,2002:str"} and typed_scalar(value) == value
    return events.ScalarEvent(None, Tag(), (is_text_unquoted, True, True), value, style=style)
