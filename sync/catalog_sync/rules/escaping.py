"""Spells a description so that DataHub's pages and its agent packages both give what was written.

The packages know no Markdown. They delete every short `<…>`, in code too, and then decode entities. So `&lt;` gets
through, but between backticks the pages show it as typed. Such code is therefore written with HTML's `<code>`.
"""

import re
from collections.abc import Collection, Iterator
from html import unescape
from html.entities import html5
from typing import NamedTuple
from urllib.parse import quote

from catalog_sync.model.markdown import Code, code_in

_REACH = 100
_DELETED = re.compile(rf"<[^<>]{{0,{_REACH}}}>")
_ENTITY = re.compile(r"&#?\w+;?")
_PROSE = re.compile(
    r"(?P<comment><!--.*?-->)"
    r"|(?:(?<=\]\()|(?<=\]: ))<(?P<target>[^<>\n]*)>(?=\)|\s+[\"']|[ \t]*$)"
    r"|<(?P<address>(?:[A-Za-z][A-Za-z0-9+.-]+://|mailto:)[^<>\s]*)>"
    r"|(?P<name><[A-Za-z][A-Za-z0-9+.-]+:[^<>\s]*>)"  # Markdown would make a link of `<Image::Frame>` too
    # The pages may not decode an entity in a bare address, so one that needs any becomes a link.
    r"|(?<![^\s(])(?<!\]\()(?<!\]: )(?P<bare>https?://(?:[\w.:/?#=&%+~@,-]|<\w*[^\w\s<>/][^\s<>/]*>)+)"
    r"(?<![.,:?])(?=[.,:;?!)]*(?:\s|$))(?!;)"
    r"|<(?P<email>[\w.+-]+@[A-Za-z0-9.-]+)>"
    r"|\\\\|\\?[<&]",
    re.DOTALL | re.MULTILINE,
)
# Markdown still applies between `<code>` and `</code>`, and the pages make a link of a bare address there.
_MARKDOWN = re.compile(r"[\\`\[\]~|]|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])")
_BARE_LINK = re.compile(r"(?:(?<=http)|(?<=https)|(?<=ftp)):(?=//)|(?<=www)\.", re.IGNORECASE)


class Edit(NamedTuple):
    start: int
    end: int
    new: str


def may_change(text: str) -> bool:
    """Tell quickly whether the packages would delete or decode anything."""
    return bool(_DELETED.search(text)) or unescape(text) != text


def edits_for(text: str, html: Collection[int], hidden: list[tuple[int, int]]) -> list[Edit]:
    """List the edits that the text needs, in order.

    `html` has the start of each tag that is meant as HTML, and `hidden` the spans of which the pages would hide a part.
    """
    code = code_in(text, html)
    rewritten = [Edit(part.start, part.end, _as_html(part)) for part in code]
    required = set()
    for start, end in hidden:
        if not any(part.start < end and start < part.end for part in code):
            required.add(Edit(start, end, _hidden_as_html(text, start, end)))

    # From right to left, since escaping one `<` can pair an earlier one with its `>`.
    edits = []
    following, position = "", len(text)
    for edit in reversed(list(_possible_edits(text, sorted([*rewritten, *required]), html))):
        old = text[edit.start : edit.end]
        following = (text[edit.end : position] + following)[: _REACH + 1]
        deleted = _DELETED.search(old + following)
        is_deleted = deleted is not None and deleted.start() < len(old)
        is_needed = edit in required or is_deleted or _decoded_in(text, edit)
        if is_needed:
            edits.append(edit)
        following = (edit.new if is_needed else old) + following
        position = edit.start
    return edits[::-1]


def changed_parts(text: str, edits: list[Edit]) -> Iterator[str]:
    """Yield what the packages would delete or decode, were it not for these edits."""
    for edit in edits:
        for deleted in _DELETED.finditer(text, edit.start, edit.end + _REACH + 1):
            if deleted.start() < edit.end:
                yield deleted[0]
        yield from _decoded_in(text, edit)


def _decoded_in(text: str, edit: Edit) -> list[str]:
    """List what the packages would take for entities, such as the `&reg` of `&region`, where an edit applies."""
    entities = _ENTITY.finditer(text, edit.start, edit.end + _REACH)
    return [entity[0] for entity in entities if entity.start() < edit.end and unescape(entity[0]) != entity[0]]


def _possible_edits(text: str, code: list[Edit], html: Collection[int]) -> Iterator[Edit]:
    """Yield the edits of the code, and of the prose around it, in order."""
    position = 0
    for edit in code:
        yield from _prose_edits(text, position, edit.start, html)
        yield edit
        position = edit.end
    yield from _prose_edits(text, position, len(text), html)


def _prose_edits(text: str, start: int, end: int, html: Collection[int]) -> Iterator[Edit]:
    for match in _PROSE.finditer(text, start, end):
        if match["target"] is not None:
            yield Edit(*match.span(), _target(match["target"]))
        elif address := match["address"] or match["bare"]:
            yield Edit(*match.span(), f"[{_inline(address)}]({_target(address)})")
        elif match["name"]:
            yield Edit(*match.span(), _hidden_as_html(text, *match.span()))
        elif match["email"]:
            yield Edit(*match.span(), f"[{_inline(match['email'])}](mailto:{match['email']})")
        elif match["comment"] or match.start() in html:
            continue
        elif match[0].endswith("<"):
            yield Edit(*match.span(), "&lt;")
        elif match[0].endswith("&") and not _starts_entity(text, match.start()):
            yield Edit(*match.span(), "&amp;")


def _starts_entity(text: str, position: int) -> bool:
    """Tell whether a whole entity starts here, which the pages decode too."""
    entity = _ENTITY.match(text, position)
    return entity is not None and entity[0].endswith(";") and (entity[0][1] == "#" or entity[0][1:] in html5)


def _hidden_as_html(text: str, start: int, end: int) -> str:
    # The editor saves a bare `&lt;` as `<`, which would hide the text again. It saves `<code>` as backticks.
    is_in_code = any(text.count(f"<{name}>", 0, start) > text.count(f"</{name}>", 0, start) for name in ("code", "pre"))
    is_in_code = is_in_code and ("</code>" in text[end:] or "</pre>" in text[end:])
    escaped = _unlinked(text[start:end])
    return escaped if is_in_code else f"<code>{escaped}</code>"


def _as_html(code: Code) -> str:
    if not code.is_block:
        return f"<code>{_unlinked(code.content)}</code>"
    language = f' class="language-{code.language}"' if code.language else ""
    lines = _escaped(code.content).replace("\\&", "&#92;&")  # or the next check would take it for an escape
    lines = lines.removesuffix("\n").replace("\n", f"\n{code.margin}")
    return f"<pre><code{language}>{lines}</code></pre>"


def _unlinked(text: str) -> str:
    return _BARE_LINK.sub(_numbered, _inline(text))


def _inline(text: str) -> str:
    return _MARKDOWN.sub(_numbered, _escaped(text))


def _numbered(character: re.Match[str]) -> str:
    return f"&#{ord(character[0])};"


def _target(address: str) -> str:
    return _escaped(re.sub(r"[ ()\\]", lambda character: quote(character[0]), address))


def _escaped(text: str) -> str:
    text = _ENTITY.sub(lambda entity: entity[0] if unescape(entity[0]) == entity[0] else f"&amp;{entity[0][1:]}", text)
    return text.replace("<", "&lt;")
