"""Reads a text as a catalog's Markdown editor does."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_SAME_BLOCK = {"code_block": "fence"}


def is_respelling(stored: str, typed: str) -> bool:
    """The editor saves what it showed: with other escapes, bullets and spaces, and without what looked like HTML."""
    return _shown(stored, True) in (_shown(typed, True), _shown(typed, False))


def html_in(text: str) -> list[str]:
    """List the parts of a text that count as HTML, which those in code and in links' addresses do not."""
    tokens = (token for block in _parser().parse(text) for token in block.children or [block])
    return [token.content for token in tokens if token.type in ("html_inline", "html_block")]


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt  # most runs compare no texts that differ

    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


@lru_cache(maxsize=1024)
def _shown(text: str, with_tags: bool) -> str:
    parts = "".join(_parts(_parser().parse(text), with_tags))
    # A bare address becomes a link to itself, and paragraphs come and go around the items of a list.
    parts = re.sub(r"\0link ([^\0]*)\0\1\0link_close \0", r"\1", parts)
    parts = re.sub(r"\s*(\0paragraph_(open|close) p\0\s*)+", "\0p\0", parts)
    return re.sub(r"^\0p\0|\0p\0$", "", " ".join(parts.split()))


def _parts(tokens: list[Any], with_tags: bool) -> Iterator[str]:
    for token in tokens:
        kind = _SAME_BLOCK.get(token.type, token.type)
        if kind == "inline":
            yield from _parts(token.children, with_tags)
        elif kind in ("text", "softbreak", "hardbreak"):
            yield token.content if kind == "text" else " "
        elif kind in ("html_inline", "html_block"):
            text = token.content if with_tags else _TAG.sub("", token.content)
            yield text if kind == "html_inline" else f"\0paragraph_open p\0{text}\0paragraph_close p\0"
        elif kind in ("link_open", "image"):
            address = _parser().normalizeLinkText(token.attrs.get("href", token.attrs.get("src")))
            yield f"\0link {address}\0{token.content}"
        elif kind in ("fence", "code_inline"):
            yield f"\0{kind} {token.content.strip().encode().hex()}\0"  # every space in code counts
        else:
            yield f"\0{kind} {'' if kind == 'link_close' else token.tag}\0"
