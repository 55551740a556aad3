"""Reads a text as a catalog's Markdown editor does."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from html import unescape
from typing import Any
from urllib.parse import unquote

_TAG = re.compile(r"(<!--.*?-->|</?[A-Za-z][^<>]*>)", re.DOTALL)
_ATTRIBUTE = re.compile(r"""\s(href|src|alt|title|start|class)=("[^"]*"|'[^']*'|[^\s>]+)""")
_SAME_TAG = {"b": "strong", "i": "em", "del": "s", "strike": "s", "div": "p"}
_BLOCKS = {"p", "br", "hr", "ul", "ol", "li", "pre", "blockquote", "table", "thead", "tbody", "tr", "th", "td"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
_MARKDOWN_TAGS = _BLOCKS | {"a", "img", "strong", "em", "s", "code"}
# One line of words with no markup reads as it is typed. Most descriptions are that, and parsing them is slow.
_PLAIN = re.compile(r"""[A-Za-z](?:[A-Za-z0-9,.;:'"()/?%=+-]|(?<=[A-Za-z0-9])_+(?=[A-Za-z0-9])| (?=\S))*""")


def is_respelling(stored: str, typed: str) -> bool:
    """The editor saves what it showed: with other escapes, bullets and spaces, and without HTML that Markdown lacks."""
    return reading_of(stored) in readings_of(typed)


def reading_of(stored: str) -> str:
    """Give a form of a stored text that is the same for all its spellings."""
    return stored if _PLAIN.fullmatch(stored) else _shown(stored, True)


def readings_of(typed: str) -> set[str]:
    """Give each form that `reading_of` may find once the editor has saved this text."""
    return {reading_of(typed), _shown(typed, False)} if "<" in typed else {reading_of(typed)}


def html_in(text: str) -> list[str]:
    """List the parts of a text that count as HTML, which those in code and in links' addresses do not."""
    tokens = (token for block in _parser().parse(text) for token in block.children or [block])
    return [token.content for token in tokens if token.type in ("html_inline", "html_block")]


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt  # most runs compare no texts that differ

    return MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])


@lru_cache(maxsize=1024)
def _shown(text: str, with_other_tags: bool) -> str:
    parts = " ".join("".join(_parts(_parser().render(text), with_other_tags)).split())
    # A bare address becomes a link to itself.
    parts = re.sub(r"\0a href=(?:http://|mailto:)?([^\0]*)\0([^\0]*)\0/a\0", _bare_address, parts)
    # Paragraphs come and go around the items of a list, so they count only between two texts.
    return re.sub(r"\x01?(\x02[^\x02]*\x02)[ \x01]*| (?=\x02)", r"\1", re.sub(r" ?\x01[ \x01]*", "\1", parts)).strip(
        "\1"
    )


def _bare_address(link: re.Match[str]) -> str:
    return link[2] if unquote(link[2]).removeprefix("http://") == link[1] else link[0]


def _parts(html: str, with_other_tags: bool) -> Iterator[str]:
    """Yield the text, with a 1 for a paragraph's edge, another block's tag between 2s, and other tags between 0s."""
    in_code = False
    for number, part in enumerate(_TAG.split(html)):
        name = re.split(r"[\s/>]", part.lstrip("</"))[0].lower() if number % 2 else ""
        name, slash = _SAME_TAG.get(name, name), "/" * part.startswith("</")
        attributes = sorted((key, one.strip("\"'")) for key, one in _ATTRIBUTE.findall(part))
        tag = slash + name + "".join(f" {key}={unquote(unescape(one))}" for key, one in attributes)
        if not name:
            yield unescape(part).rstrip("\n").encode().hex() if in_code else unescape(part)  # all spaces in code count
        elif name not in _MARKDOWN_TAGS or tag == "a":  # `<a INT64>`, as in a struct's type, is no link
            yield part * with_other_tags
        else:
            in_code = not slash if name in ("code", "pre") else in_code
            yield "\1" if name == "p" else f"\2{tag}\2" if name in _BLOCKS else f"\0{tag}\0"
