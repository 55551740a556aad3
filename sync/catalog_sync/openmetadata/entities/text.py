"""Gets a table's description through the server's HTML sanitiser, which some releases apply and others do not.

The sanitiser turns many characters into entities, and deletes what looks like a tag that it does not allow.
"""

import re
from html import escape, unescape
from html.entities import html5

from catalog_sync.model.markdown import html_in, is_respelling

_ELEMENTS = "p|b|strong|i|em|u|code|pre|blockquote|ul|ol|li|h[1-6]|table|thead|tbody|tr|th|td"
_KEPT_TAG = re.compile(rf'<(?:({_ELEMENTS})|(a) href="https?://[^"<>]*"|/({_ELEMENTS}|a)|br ?/?)>')
_CODE = re.compile(r"<code\b[^<>]*>.*?</code>", re.DOTALL)
_ENTITY = re.compile(r"&(?:#\d+|#[xX][0-9a-fA-F]+|(\w+));")


def decoded(stored: str) -> str:
    """Give the text that was sent. An entity without its semicolon was never the sanitiser's, so it stays."""
    text = stored.replace("{<!-- -->", "{")
    # The editor saves code as HTML, where `&lt;STRING>` must not turn into a tag.
    text = _CODE.sub(lambda code: re.sub(r"&(?=lt;[A-Za-z/!?])", "&amp;", code[0]), text)
    return _ENTITY.sub(_decode_entity, text)


def _decode_entity(match: re.Match[str]) -> str:
    entity, name = match[0], match[1]
    is_numeric = not name
    return unescape(entity) if is_numeric or f"{name};" in html5 else entity


def encoded(text: str) -> str:
    """Escape only what the sanitiser would lose, so that a server without it shows the text as it was typed."""
    for keeps_entities in (True, False):
        sent = _escaped(text, keeps_entities, keeps_tags=True)
        if decoded(sent) == text or is_respelling(decoded(sent), text):
            return sent
    return _escaped(text, keeps_entities=False, keeps_tags=False)


class Spellings:
    """Remembers the HTML that the UI's editor saved, so that an undo or a rename writes it as it was.

    Decoding loses the difference between its tags and the text that only looks like one.
    """

    def __init__(self) -> None:
        self._stored: dict[str, str] = {}

    def note(self, stored: str | None) -> None:
        if stored and stored.startswith("<"):
            self._stored[decoded(stored)] = stored

    def encoded(self, text: str) -> str:
        return self._stored.get(text) or encoded(text)


def _escaped(text: str, keeps_entities: bool, keeps_tags: bool) -> str:
    def escape_ampersand(match: re.Match[str]) -> str:
        is_kept = unescape(match[0]) == match[0] or (keeps_entities and decoded(match[0]) != match[0])
        return match[0] if is_kept else escape(match[0])

    text = re.sub(r"&#?\w+;?", escape_ampersand, text)
    kept = _well_formed_tags(text) if keeps_tags else set()
    return re.sub(r"<(?=[A-Za-z/!?])", lambda match: "<" if match.start() in kept else "&lt;", text)


def _well_formed_tags(text: str) -> set[int]:
    """Find where the tags start that the sanitiser keeps. It would alter those in code, or that do not pair up."""
    starts = set()
    still_open: list[str] = []
    for tag in _KEPT_TAG.finditer(text):
        starts.add(tag.start())
        opened = tag[1] or tag[2]
        closed = tag[3]
        if opened:
            still_open.append(opened)
        elif closed and (not still_open or still_open.pop() != closed):
            return set()
    is_in_code = starts and len(_KEPT_TAG.findall("".join(html_in(text)))) < len(starts)
    return set() if still_open or is_in_code else starts
