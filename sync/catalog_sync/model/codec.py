"""Reads settings that are given as text, and writes JSON.

This needs only the standard library, since the action must write a report even if its install has failed.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from datetime import timedelta
from typing import Any

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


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
    return json.dumps(value, default=_fields, indent=indent)


def json_pieces(value: Any, levels: int = 4, margin: str = "\n") -> Iterator[str]:
    """Yield JSON in pieces, since a report may not fit in memory twice. Values below `levels` take one line each."""
    if levels and is_dataclass(value):
        value = _fields(value)
    if not (levels and value and isinstance(value, dict | list | tuple)):
        yield _encode(value)
        return
    is_dict = isinstance(value, dict)
    separator = "{" if is_dict else "["
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        label = f"{_encode(key)}: " if is_dict else ""
        yield f"{separator}{margin}  {label}"
        yield from json_pieces(child, levels - 1, f"{margin}  ")
        separator = ","
    yield margin + ("}" if is_dict else "]")


def _fields(value: Any) -> dict[str, Any]:
    """Give a dataclass's fields for JSON, without those that are left out of `repr`."""
    return {name: getattr(value, name) for name, field in value.__dataclass_fields__.items() if field.repr}


_encode = json.JSONEncoder(default=_fields).encode
