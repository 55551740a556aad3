"""Defines `hidden-markup`, which finds text that the catalog's pages or its agents would take for HTML, and lose."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from catalog_sync.model.change import Json
from catalog_sync.model.markdown import html_in
from catalog_sync.model.problem import listing
from catalog_sync.rules.escaping import Edit, changed_parts, edits_for, may_change
from catalog_sync.rules.facts import Facts, Violation

_TAG = re.compile(r"<([A-Za-z][\w-]*)((?:[\s/][^<>]*)?)>")
# HTML that shows without a closing tag. Any other name, such as `<table>`, is a placeholder unless it is closed.
_UNCLOSED = re.compile(r"br|wbr|hr|img|p|li|t[dhr]|d[dt]|[abiu]|em|strong")
_ELEMENTS = re.compile(
    r"h[1-6]|[uod]l|div|span|code|pre|kbd|samp|tt|var|su[bp]|[sq]|del|ins|strike|mark|small|big|font|center|cite|abbr"
    r"|blockquote|details|summary|table|thead|tbody|tfoot|caption|figure|figcaption|section"
)
# `<a INT64>` has a word with no value, so it is no link.
_ATTRIBUTES = re.compile(
    r"""(?:\s+(?:[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"']+)|open|nowrap|reversed|download))*\s*/?"""
)
_CLOSING_TAG = re.compile(r"</(\w+)\s*>")
_BRACKET = re.compile(r"<(?=[A-Za-z])|>")
_TYPE = re.compile(r"\w<[^`]*")
# What belongs with a placeholder or a type, such as the rest of a path. The first is matched from right to left.
_BEFORE = re.compile(r"(?:[./:@=-]*\w+)*/*")
_AFTER = re.compile(r"(?:[./:@=-]*\w+|[./:@=-]+<[\w |-]+>)*")


def hidden_markup(facts: Facts, options: Json) -> Iterator[Violation]:
    for key, text in facts.table.descriptions().items():
        if "<" not in text.value and "&" not in text.value:
            continue
        hidden, edits = _needed_edits(text.value, facts.is_for_datahub)
        if not edits:
            continue
        owner = f"`{key}`" if key else f"the {facts.table.noun}"
        if hidden:
            lost = hidden
            message = f"The catalog would take {_listed(lost)} in the description of {owner} for HTML, and not show it."
        else:
            lost = list(changed_parts(text.value, edits))
            message = (
                f"DataHub's agents would take {_listed(lost)} in the description of {owner} for HTML, and lose it."
            )
        is_shared = text.typed and not any(part in text.typed for part in lost)
        if facts.is_for_datahub:
            advice = "In the shared text, write" if is_shared else "Write"
        else:
            advice = "Add backticks to the shared text" if is_shared else "Add backticks"
        yield Violation(message, f"{advice}: {_corrected_lines(text.value, edits)}", text.location, key)


def _listed(parts: list[str]) -> str:
    return listing(dict.fromkeys(" ".join(part.replace("`", "").split()) for part in parts))


@lru_cache(maxsize=1024)
def _needed_edits(text: str, is_for_datahub: bool) -> tuple[list[str], list[Edit]]:
    """Give the tags that the pages would not show, and the edits that get the text to all its readers."""
    html = _meant_as_html(text)
    tags = _hidden_tags(text, html)
    spans = _spans_around(text, tags)
    if is_for_datahub and (tags or may_change(text)):
        edits = edits_for(text, html, spans)
    else:
        edits = [Edit(start, end, f"`{text[start:end]}`") for start, end in spans]
    return [tag[0] for tag in tags], edits


def _corrected(text: str, edits: list[Edit]) -> str:
    for edit in reversed(edits):
        text = text[: edit.start] + edit.new + text[edit.end :]
    return text


def _corrected_lines(text: str, edits: list[Edit]) -> str:
    """Give the lines that change, or one whole passage if an edit takes in several lines."""
    fixed = _corrected(text, edits)
    if not any("\n" in text[edit.start : edit.end] for edit in edits):
        lines = zip(text.split("\n"), fixed.split("\n"), strict=True)
        return " … ".join(new.strip() for old, new in lines if new != old)
    start = text.rfind("\n", 0, edits[0].start) + 1
    later_lines = text[edits[-1].end :].partition("\n")[2]
    return fixed[start : len(fixed) - len(later_lines)].rstrip()


def _meant_as_html(text: str) -> set[int]:
    """Find where the tags start that format the text, and so are none of its words."""
    closed = set(_CLOSING_TAG.findall(re.sub(r"(`+).*?\1", "", text.lower(), flags=re.DOTALL)))
    starts = {tag.start() for tag in _CLOSING_TAG.finditer(text) if _is_element(tag[1].lower())}
    for tag in _TAG.finditer(text):
        name = tag[1].lower()
        is_complete = _UNCLOSED.fullmatch(name) or name in closed
        if _is_element(name) and is_complete and _ATTRIBUTES.fullmatch(tag[2]):
            starts.add(tag.start())
    return starts


def _is_element(name: str) -> bool:
    return bool(_ELEMENTS.fullmatch(name) or _UNCLOSED.fullmatch(name))


def _hidden_tags(text: str, meant_as_html: set[int]) -> list[re.Match[str]]:
    """Find the tags in a text that the catalog would not show."""
    suspects = [tag for tag in _TAG.finditer(text) if tag.start() not in meant_as_html]
    if not suspects:
        return []
    # The parser gives no positions, so each tag is numbered. That also lets it take `<app_id>`, as the catalog does.
    numbers = count()
    marked = _TAG.sub(
        lambda tag: tag[0] if tag.start() in meant_as_html else f"<suspect-{next(numbers)}{tag[2]}>", text
    )
    html = "".join(part for part in html_in(marked) if not part.lstrip().startswith("<!--"))
    taken_for_html = set(re.findall(r"<suspect-(\d+)", html))
    return [tag for number, tag in enumerate(suspects) if str(number) in taken_for_html]


def _spans_around(text: str, tags: list[re.Match[str]]) -> list[tuple[int, int]]:
    """Give the span of each tag, together with the type or the name that it is part of."""
    starts = {tag.start() for tag in tags}
    opened: list[int] = []
    spans: list[tuple[int, int]] = []
    backwards = text[::-1]
    for bracket in _BRACKET.finditer(text):
        if bracket[0] == "<":
            opened.append(bracket.start())
        elif opened:
            start = opened.pop()
            holds_span = spans and start < spans[-1][0]
            if start in starts or (holds_span and _TYPE.fullmatch(text, start - 1, bracket.end())):
                start -= _match_length(_BEFORE, backwards, len(text) - start)
                if text.endswith("\\", 0, start) and text[start] in "_/":  # an escape stays whole
                    start += 1
                while spans and start <= spans[-1][1]:
                    start = min(start, spans.pop()[0])
                spans.append((start, bracket.end() + _match_length(_AFTER, text, bracket.end())))
    return spans


def _match_length(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return len(match[0]) if match else 0
