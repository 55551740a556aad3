"""Puts text from users into Markdown so that GitHub cannot turn it into a mention, a link or markup."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from catalog_sync.report import words

CHARACTERS = 1500  # of one text
_WIDTH = 100  # a code block scrolls instead of wrapping


def size(text: str) -> int:
    return len(text.encode())


def code(text: str) -> str:
    line = " ".join(words.printable(text).split())
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"{ticks}{line}{ticks}"


def codes(names: Sequence[str], most: int) -> str:
    listed = ", ".join(map(code, names[:most]))
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def html_code(text: str) -> str:
    """Format text as code for a `<summary>`, inside which GitHub reads HTML and no Markdown."""
    line = " ".join(words.printable(text).split())
    escaped = re.sub(r"[^A-Za-z0-9_ ./-]", lambda match: f"&#{ord(match[0])};", line)
    return f"<code>{escaped}</code>"


def prose(text: str) -> str:
    return words.prose(words.clipped(text, CHARACTERS), code)


def fenced(language: str, lines: Iterable[str]) -> str:
    text = words.printable("\n".join(lines))
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def wrapped(sign: str, text: str) -> Iterator[str]:
    for line in text.splitlines():
        parts = [line] if len(line) <= _WIDTH else textwrap.wrap(line, _WIDTH, break_on_hyphens=False)
        yield from ((sign + part).rstrip() for part in parts)


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def grid(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def cell(text: str) -> str:
    return code(text[:100]).replace("|", r"\|")


def _ticks(text: str, least: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
