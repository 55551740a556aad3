"""Reads settings that are given as text, and writes JSON.

Only `json_line` needs more than the standard library: the action must write a report even if its install has failed.
"""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import timedelta
from functools import cache, lru_cache
from json.encoder import encode_basestring_ascii
from typing import Any, TypeVar

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

_Item = TypeVar("_Item")


class Encoded(Sequence[_Item]):
    """A sequence that is kept as JSON, and so need not be encoded each time that it is saved."""

    @abstractmethod
    def lines(self) -> list[str]:
        """Give the JSON of each item."""


def to_bool(setting: object, default: bool = False) -> bool:
    """Read a setting as true or false. One that was filled in from the environment is text."""
    text = str(setting).lower()
    if text in ("0", "1"):
        return text == "1"
    return BOOLEANS.get(text, default)


def to_duration(text: str) -> timedelta:
    """Parse `90m`, `26h`, `2d` or `1w`, or raise ValueError."""
    if not (match := re.fullmatch(r"(\d{1,5})\s*([smhdw])", text.strip())):
        raise ValueError(f"`{text}` is not a duration such as 90m, 26h or 2d")
    return timedelta(seconds=int(match[1]) * _SECONDS[match[2]])


def duration_text(duration: timedelta) -> str:
    seconds = max(int(duration.total_seconds()), 0)
    unit = next((unit for unit in "dhm" if seconds >= 2 * _SECONDS[unit]), "s")
    return f"{seconds // _SECONDS[unit]:,}{unit}"


def to_json(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, default=_plain, indent=indent)


def json_line(value: object) -> str:
    """Give what `to_json` gives with no indent, several times faster. A dataclass in the value keeps all its fields."""
    import msgspec

    with suppress(UnicodeEncodeError):  # a lone surrogate
        line = msgspec.json.format(msgspec.json.encode(value), indent=0)
        if line.isascii():  # msgspec cannot escape other characters, which not every console takes
            return line.decode()
    return _encode(value)


def json_pieces(value: Any, levels: int = 4, margin: str = "\n") -> Iterator[str]:
    """Yield JSON in pieces, since a report may not fit in memory twice. Values below `levels` take one line each."""
    if not (levels and _has_parts(value)):
        yield _encode(value)
        return
    inner = f"{margin}  "
    if isinstance(value, Encoded):
        yield f"[{inner}{f',{inner}'.join(value.lines())}{margin}]"
        return
    if is_dataclass(value):
        value = fields_of(value)
    is_dict = isinstance(value, dict)
    text = "{" if is_dict else "["
    separator = inner
    for key, child in value.items() if is_dict else enumerate(value):
        text += separator + _label(key) if is_dict else separator
        if isinstance(child, str):
            text += encode_basestring_ascii(child)
        elif _has_parts(child):
            yield text
            yield from json_pieces(child, levels - 1, inner)
            text = ""
        else:
            text += _CONSTANTS.get(repr(child)) or _encode(child)
        separator = f",{inner}"
    yield text + margin + ("}" if is_dict else "]")


def fields_of(value: Any) -> dict[str, Any]:
    """Give a dataclass's fields for JSON, without those that are left out of `repr`."""
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


@cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.repr]


@lru_cache(1000, typed=True)
def _label(key: object) -> str:
    return f"{_encode(key)}: "


def _has_parts(value: object) -> bool:
    if not value or isinstance(value, str):
        return False
    return is_dataclass(value) or isinstance(value, dict | list | tuple | Encoded)


def _plain(value: object) -> object:
    return list(value) if isinstance(value, Encoded) else fields_of(value)


_encode = json.JSONEncoder(default=_plain).encode
# These fill most of a report, and the encoder is slow to start.
_CONSTANTS = {repr(value): _encode(value) for value in (None, True, False, list[object]())}
