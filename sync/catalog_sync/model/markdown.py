"""Reads a text as a catalog's Markdown editor does."""

import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from html import unescape
from typing import Any, NamedTuple
from urllib.parse import unquote

_TAG = re.compile(r"(<!--.*?-->|</?[A-Za-z][^<>]*>)", re.DOTALL)
_ATTRIBUTE = re.compile(r"""\s(href|src|alt|title|start|class)=("[^"]*"|'[^']*'|[^\s>]+)""")
_SAME_TAG = {"b": "strong", "i": "em", "del": "s", "strike": "s", "div": "p"}
_BLOCKS = {"p", "br", "hr", "ul", "ol", "li", "pre", "blockquote", "table", "thead", "tbody", "tr", "th", "td"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
_MARKDOWN_TAGS = _BLOCKS | {"a", "img", "strong", "em", "s", "code"}
# One line of words with no markup reads as it is typed. Most descriptions are that, and parsing them is slow.
_PLAIN = re.compile(r"""[A-Za-z](?:[A-Za-z0-9,.;:'"()/?%=+-]|(?<=[A-Za-z0-9])_+(?=[A-Za-z0-9])| (?=\S))*""")
_NO_TAG = "\ufdd0"  # stands for a `<` while a text is parsed; Unicode keeps it free for such uses


class Code(NamedTuple):
    """A code span or a code block, and its place in a text, with its backticks."""

    start: int
    end: int
    content: str
    is_block: bool = False
    language: str = ""
    margin: str = ""  # that starts each further line of a block in a list or a quotation


def is_respelling(stored: str, typed: str) -> bool:
    """Tell whether the stored text is the typed one, as the catalog's editor may have saved it."""
    # The editor saves what it showed: with other escapes, bullets and spaces, and without HTML that Markdown lacks.
    return reading_of(stored) in readings_of(typed)


def reading_of(stored: str) -> str:
    """Give a form of a stored text that is the same for all its spellings."""
    return stored if _PLAIN.fullmatch(stored) else _shown(stored, with_other_tags=True)


def readings_of(typed: str) -> set[str]:
    """Give each form that `reading_of` may find once the editor has saved this text."""
    readings = {reading_of(typed)}
    if "<" in typed:
        readings.add(_shown(typed, with_other_tags=False))
    return readings


def html_in(text: str) -> list[str]:
    """List the parts of a text that count as HTML, which those in code and in links' addresses do not."""
    html = []
    for block in _parser().parse(text):
        for token in block.children or [block]:
            if token.type in ("html_inline", "html_block"):
                html.append(token.content)
    return html


def code_in(text: str, html: Collection[int]) -> list[Code]:
    """Find the code in a text, in order. A `<` is read as a plain character unless its position is in `html`."""
    text = re.sub(r"<(?!!--)", lambda bracket: "<" if bracket.start() in html else _NO_TAG, text)
    line_starts = [0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text)), len(text)]
    found: list[Code] = []
    for block in _parser().parse(text):
        if not block.map:
            continue
        start, end = (line_starts[line] for line in block.map)
        if block.type in ("fence", "code_block"):
            found.append(_code_block(text, block, start, end))
        for token in block.children or []:
            if token.type == "code_inline":
                start = max(start, found[-1].end) if found else start
                found += _code_span(text, token, start, end)
    return [code._replace(content=code.content.replace(_NO_TAG, "<")) for code in found]


def _code_span(text: str, token: Any, start: int, end: int) -> list[Code]:
    """Find the first place that spells a span, since the parser gives only the lines of its paragraph."""
    ticks = token.markup
    dropped = re.compile(r"[\s>\\]")  # the parser drops margins, and the backslash of a table's `\|`
    spans = re.compile(rf"(?=({ticks}(?!`)(.+?)(?<!`){ticks}(?!`)))", re.DOTALL)
    for span in spans.finditer(text, start, end):
        if dropped.sub("", span[2]) == dropped.sub("", token.content):
            return [Code(span.start(1), span.end(1), token.content)]
    return []


def _code_block(text: str, token: Any, start: int, end: int) -> Code:
    source = text[start:end].rstrip("\r\n")
    if not token.level:
        before = ""
    elif token.type == "fence":
        before = source.partition(token.markup)[0]
    else:
        first_line = token.content.partition("\n")[0]
        before = re.sub(r"(?: {4}|\t)$", "", source.partition(first_line)[0])
    language = re.split(r"[^\w+#-]", token.info.strip())[0]
    return Code(start + len(before), start + len(source), token.content, True, language, re.sub(r"[^>\s]", " ", before))


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt  # most runs compare no texts that differ

    return MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])


@lru_cache(maxsize=1024)
def _shown(text: str, with_other_tags: bool) -> str:
    """Render a text, with its tags marked as `_parts` does, and without what the editor may spell differently."""
    html = _parser().render(text)
    shown = "".join(_parts(html, with_other_tags))
    shown = " ".join(shown.split())
    # A bare address becomes a link to itself.
    shown = re.sub(r"\0a href=(?:http://|mailto:)?([^\0]*)\0([^\0]*)\0/a\0", _bare_address, shown)
    # Paragraphs come and go around the items of a list, so they count only between two texts.
    shown = re.sub(r" ?\x01[ \x01]*", "\1", shown)
    shown = re.sub(r"\x01?(\x02[^\x02]*\x02)[ \x01]*| (?=\x02)", r"\1", shown)
    return shown.strip("\1")


def _bare_address(link: re.Match[str]) -> str:
    return link[2] if unquote(link[2]).removeprefix("http://") == link[1] else link[0]


def _parts(html: str, with_other_tags: bool) -> Iterator[str]:
    """Yield the text, with control characters in place of its tags.

    Character 1 is a paragraph's edge. Another block's tag stands between two of character 2, and any other tag
    between two of character 0.
    """
    in_code = False
    for number, part in enumerate(_TAG.split(html)):
        is_tag = number % 2 == 1
        name = re.split(r"[\s/>]", part.lstrip("</"))[0].lower() if is_tag else ""
        if not name:
            text = unescape(part)
            yield text.rstrip("\n").encode().hex() if in_code else text  # all spaces in code count
            continue
        name = _SAME_TAG.get(name, name)
        is_closing = part.startswith("</")
        tag = f"/{name}" if is_closing else name
        attributes = sorted((key, value.strip("\"'")) for key, value in _ATTRIBUTE.findall(part))
        tag += "".join(f" {key}={unquote(unescape(value))}" for key, value in attributes)
        if name not in _MARKDOWN_TAGS or tag == "a":  # `<a INT64>`, as in a struct's type, is no link
            if with_other_tags:
                yield part
            continue
        if name in ("code", "pre"):
            in_code = not is_closing
        if name == "p":
            yield "\1"
        elif name in _BLOCKS:
            yield f"\2{tag}\2"
        else:
            yield f"\0{tag}\0"
