"""Gets a table's description through the server's HTML sanitiser, which some releases apply and others do not.

The sanitiser turns many characters into entities, and deletes what looks like a tag that it does not allow.
"""

import re
from html import escape, unescape
from html.entities import html5

from catalog_sync.model.markdown import html_in, is_respelling

_ELEMENTS = "p|b|strong|i|em|u|code|pre|blockquote|ul|ol|li|h[1-6]|table|thead|tbody|tr|th|td"
_KEPT_TAG = re.compile(rf'<(?:({_ELEMENTS})|(a) href="https?://[^"<>]*"|/({_ELEMENTS}|a)|br ?/?)>')
_ENTITY = re.compile(r"&(?:#\d+|#[xX][0-9a-fA-F]+|(\w+));")


def decoded(stored: str) -> str:
    """Give the text that was sent. An entity without its semicolon was never the sanitiser's, so it stays."""
    text = stored.replace("{<!-- -->", "{")
    return _ENTITY.sub(lambda one: unescape(one[0]) if not one[1] or f"{one[1]};" in html5 else one[0], text)


def encoded(text: str) -> str:
    """Escape only what the sanitiser would lose, so that a server without it shows the text as it was typed."""
    with_entities = _escaped(text, keeps_entities=True)
    is_same = decoded(with_entities) == text or is_respelling(decoded(with_entities), text)
    return with_entities if is_same else _escaped(text, keeps_entities=False)


def _escaped(text: str, keeps_entities: bool) -> str:
    def ampersand(one: re.Match[str]) -> str:
        is_kept = unescape(one[0]) == one[0] or (keeps_entities and decoded(one[0]) != one[0])
        return one[0] if is_kept else escape(one[0])

    text = re.sub(r"&#?\w+;?", ampersand, text)
    kept = _well_formed_tags(text)
    return re.sub(r"<(?=[A-Za-z/!?])", lambda one: "<" if one.start() in kept else "&lt;", text)


def _well_formed_tags(text: str) -> set[int]:
    """Find where the tags start that the sanitiser keeps. It would alter those in code, or that do not pair up."""
    starts, still_open = set(), list[str]()
    for tag in _KEPT_TAG.finditer(text):
        starts.add(tag.start())
        if tag[3] and (not still_open or still_open.pop() != tag[3]):
            return set()
        still_open += filter(None, [tag[1] or tag[2]])
    is_in_code = starts and len(_KEPT_TAG.findall("".join(html_in(text)))) < len(starts)
    return set() if still_open or is_in_code else starts
