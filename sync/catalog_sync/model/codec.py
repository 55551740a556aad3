"""Values to text and back."""

import json
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from datetime import timedelta
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from catalog_sync.model.packed import Packed

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_hints = cache(get_type_hints)


def to_bool(setting: object, default: bool = False) -> bool:
    """Read a setting as true or false. One that was filled in from the environment is text."""
    return BOOLEANS.get(str(setting).lower(), {"1": True, "0": False}.get(str(setting), default))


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


def json_pieces(value: Any, levels: int = 4, margin: str = "\n") -> Iterator[str]:
    """Yield JSON in pieces, since a report may not fit in memory twice. Values below `levels` take one line each."""
    if levels and is_dataclass(value):
        value = _fields(value)
    if not (levels and value and isinstance(value, dict | list | tuple | Packed)):
        yield _encode(value)
        return
    opener, closer = "{}" if isinstance(value, dict) else "[]"
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield f"{opener}{margin}  " + (f"{_encode(key)}: " if closer == "}" else "")
        yield from json_pieces(item, levels - 1, f"{margin}  ")
        opener = ","
    yield margin + closer


def _fields(value: Any) -> dict[str, Any]:
    """Fields that are left out of `repr` are left out of JSON too."""
    return {name: getattr(value, name) for name, field in value.__dataclass_fields__.items() if field.repr}


def _plain(value: Any) -> object:
    return list(value) if type(value) is Packed else _fields(value)


_encode = json.JSONEncoder(default=_plain).encode


def from_json(kind: Any, data: Any) -> Any:
    """Rebuild a value of type `kind`. Keys that only a later release knows are passed over."""
    origin, arguments = get_origin(kind), get_args(kind)
    if data is None:
        return None
    if origin in (Union, UnionType):
        return from_json(next(option for option in arguments if option is not NoneType), data)
    if origin in (list, tuple):
        return origin(from_json(arguments[0], item) for item in data)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: from_json(hint, data[name]) for name, hint in _hints(kind).items() if name in data})
    return data
