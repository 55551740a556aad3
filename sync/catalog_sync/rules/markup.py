"""Defines `hidden-markup`, which finds text that the catalog's Markdown takes for an HTML tag and does not show."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, count, pairwise

from catalog_sync.model.change import Json
from catalog_sync.model.markdown import html_in
from catalog_sync.model.problem import listing
from catalog_sync.rules.facts import Facts, Violation

_TAG = re.compile(r"<([A-Za-z][\w-]*)((?:[\s/][^<>]*)?)>")
# HTML that shows without a closing tag. Any other name, such as `<table>`, is a placeholder unless it is closed.
_UNCLOSED = re.compile(r"br|wbr|hr|img|p|li|t[dhr]|d[dt]|[abiu]|em|strong")
_ELEMENTS = re.compile(
    r"h[1-6]|[uod]l|div|span|code|pre|kbd|samp|tt|var|su[bp]|[sq]|del|ins|strike|mark|small|big|font|center|cite|abbr"
    r"|blockquote|details|summary|table|thead|tbody|tfoot|caption|figure|figcaption|section"
)
_ATTRIBUTES = re.compile(r"\s*/?|[^=]*=.*", re.DOTALL)  # `<a INT64>` has a word with no value, so it is no link
_BRACKET = re.compile(r"<(?=[A-Za-z])|>")
_TYPE = re.compile(r"\w<[^`]*")
# What belongs with a placeholder or a type, such as the rest of a path. The first is matched from right to left.
_BEFORE = re.compile(r"(?:[./:@=-]*\w+)*/*")
_AFTER = re.compile(r"(?:[./:@=-]*\w+|[./:@=-]+<[\w |-]+>)*")


def hidden_markup(facts: Facts, options: Json) -> Iterator[Violation]:
    for key, text in facts.table.descriptions().items():
        if "<" in text.value and (tags := _hidden_tags(text.value)):
            lost = listing(dict.fromkeys(" ".join(tag[0].split()) for tag in tags))
            lines = zip(text.value.split("\n"), _with_backticks(text.value, tags).split("\n"), strict=True)
            fixed = " … ".join(new.strip() for old, new in lines if new != old)
            where = " to the shared text" if text.typed and not any(tag[0] in text.typed for tag in tags) else ""
            owner = f"`{key}`" if key else f"the {facts.table.noun}"
            message = f"The catalog would take {lost} in the description of {owner} for HTML, and not show it."
            yield Violation(message, f"Add backticks{where}: {fixed}", text.location, key)


@lru_cache(maxsize=1024)
def _hidden_tags(text: str) -> list[re.Match[str]]:
    """Find the tags in a text that the catalog would not show."""
    closed = set(re.findall(r"</(\w+)\s*>", text.lower()))

    def is_suspect(tag: re.Match[str]) -> bool:
        name = tag[1].lower()
        if _UNCLOSED.fullmatch(name) and _ATTRIBUTES.fullmatch(tag[2]):
            return False
        is_element = _ELEMENTS.fullmatch(name) or _UNCLOSED.fullmatch(name)
        return not (is_element and name in closed)

    suspects = [tag for tag in _TAG.finditer(text) if is_suspect(tag)]
    if not suspects:
        return []
    # The parser gives no positions, so each tag is numbered. That also lets it take `<app_id>`, as the catalog does.
    numbers = count()
    marked = _TAG.sub(lambda tag: f"<suspect-{next(numbers)}{tag[2]}>" if is_suspect(tag) else tag[0], text)
    html = "".join(part for part in html_in(marked) if not part.lstrip().startswith("<!--"))
    taken_for_html = set(re.findall(r"<suspect-(\d+)", html))
    return [tag for number, tag in enumerate(suspects) if str(number) in taken_for_html]


def _with_backticks(text: str, tags: list[re.Match[str]]) -> str:
    """Put each tag in a code span, together with the type or the name that it is part of."""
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
                while spans and start <= spans[-1][1]:
                    start = min(start, spans.pop()[0])
                spans.append((start, bracket.end() + _match_length(_AFTER, text, bracket.end())))
    cuts = [0, *chain.from_iterable(spans), len(text)]
    return "`".join(text[start:end] for start, end in pairwise(cuts))


def _match_length(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return len(match[0]) if match else 0
