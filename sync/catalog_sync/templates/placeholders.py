"""Fills in the placeholders of Python's `str.format` and `string.Template`."""

import re
from bisect import bisect
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any

from catalog_sync.templates.missing import MissingValue

_FORMAT = re.compile(r"\{\{|\}\}|\{(?P<name>(?:\w[^{}!:\n]*)?)(?:!(?P<conversion>[rsa]))?(?::(?P<spec>[^{}\n]*))?\}")
_DOLLAR = re.compile(r"\$\$|\$\{\s*(?P<name>\w[^{}\n]*?)(?::?-(?P<default>[^{}\n]*))?\}|\$(?P<bare>(?!__)[A-Za-z_]\w*)")
_PATH = re.compile(r"""[\w-]*(\.\w+|\[['"]?[\w-]+['"]?\])*""")
# In a regular expression, these braces hold a count, a class of characters or a character's code.
_REGEX_BRACES = re.compile(r"(?:(?<=\\.)|(?<=[\]).]))\{\d+\}|(?<=\\[pPxN])\{")
_COMMENTS = r"--[^\n]*|/\*.*?\*/"
_QUOTED = "|".join(rf"{quote}(?:\\.|[^\\])*?{quote}" for quote in ("'''", '"""', "'", '"'))
_LITERALS = re.compile(rf"`[^`]*`|({_COMMENTS}|#[^\n]*|{_QUOTED})", re.DOTALL)
_POSTGRES_LITERALS = re.compile(rf""""[^"]*"|({_COMMENTS}|'[^']*')""", re.DOTALL)


def render_placeholders(text: str, settings: Mapping[str, Any], dialect: str, moments: list[datetime]) -> list[str]:
    """Return the distinct texts. In a string or a comment, a placeholder that has no value stays as it is."""
    literals = _POSTGRES_LITERALS if dialect == "postgres" else _LITERALS
    edges: list[int] = []  # where each string or comment starts and ends
    for literal in literals.finditer(text):
        if literal[1]:
            edges += literal.span()

    def is_quoted(match: re.Match[str]) -> bool:
        return bisect(edges, match.start()) % 2 == 1

    if settings["placeholders"] == "dollar":
        return [_DOLLAR.sub(partial(_fill_dollar, settings, is_quoted, dialect), text)]
    return list(dict.fromkeys(_fill_format(text, settings, is_quoted, moment) for moment in moments))


IsQuoted = Callable[[re.Match[str]], bool]


def _fill_dollar(settings: Mapping[str, Any], is_quoted: IsQuoted, dialect: str, match: re.Match[str]) -> str:
    if not (name := match["name"] or match["bare"]):
        return "$$" if dialect == "postgres" else "$"  # there it quotes a body
    if not isinstance(value := _look_up(settings, name), MissingValue):
        return str(value)
    if match["default"] is not None:
        return match["default"]
    is_tag = dialect == "postgres" and match["bare"] and match.string.startswith("$", match.end())
    return match[0] if is_quoted(match) or is_tag else value.mark


def _fill_format(text: str, settings: Mapping[str, Any], is_quoted: IsQuoted, moment: datetime) -> str:
    # With a stray brace the text cannot have been written for `str.format`, so `}}` ends two JSON objects.
    has_escapes = not re.search("[{}]", _FORMAT.sub("", text))
    positions = count()

    def fill(match: re.Match[str]) -> str:
        if match["name"] is None:
            return match[0][0] if has_escapes else match[0]
        is_range = re.fullmatch(r"\d+,\s*\d*", match["name"])
        if is_range or (is_quoted(match) and _REGEX_BRACES.match(text, match.start())):
            return match[0]
        value = _look_up(settings, match["name"] or str(next(positions)))
        spec = match["spec"] or ""
        if re.search("%[A-Za-z]", spec):  # only a date takes this, and any date shows which table is meant
            with suppress(ValueError):
                return format(moment if isinstance(value, MissingValue) else datetime.fromisoformat(str(value)), spec)
        if not isinstance(value, MissingValue):
            with suppress(TypeError, ValueError):
                return format(repr(value) if match["conversion"] in ("r", "a") else value, spec)
            return match[0] if is_quoted(match) else MissingValue("unsupported", match[0]).mark
        if is_quoted(match):
            return match[0]
        return f"('{value.mark}')" if match["conversion"] in ("r", "a") else value.mark  # `repr` gives a constant

    return _FORMAT.sub(fill, text)


def _look_up(settings: Mapping[str, Any], name: str) -> Any:
    """Return the value of a name, a path such as `config.project` or `config[project]`, or a call."""
    name, is_call, _ = (part.strip() for part in name.partition("("))
    source = "functions" if is_call else "values"
    given = {str(key): value for key, value in settings.get(source, {}).items()}
    steps = re.findall(r"[\w-]+", name) if _PATH.fullmatch(name) else [name]
    if (path := ".".join(steps)) in given:
        return given[path]
    with suppress(LookupError, TypeError, ValueError):
        value: Any = given
        for step in steps:
            value = value[int(step) if isinstance(value, list) else step]
        return value
    return MissingValue(source, path, path)
