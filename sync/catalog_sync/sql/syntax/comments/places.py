"""Finds the comments that stand beside and above each item of a list, such as that of a SELECT.

sqlglot attaches comments to nodes too, but forgets their lines, and so gives many to the neighbouring column.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

from sqlglot.tokenizer_core import Token

from catalog_sync.sql.syntax.pieces import word_of

_COMMENT = re.compile(r"/\*(?P<block>.*?)\*/|(?:--|#)(?P<line>[^\n]*)", re.DOTALL)
_STARTS_LIST = {"SELECT", "EXTEND", "AGGREGATE"}  # the last two are pipe operators
_BEFORE_FIRST_ITEM = {"DISTINCT", "ALL", "AS"}
_ENDS_LIST = {"FROM", "INTO", "WHERE", "GROUP BY", "ORDER BY", "LIMIT", "UNION", "INTERSECT", ";", "|>"}


@dataclass(frozen=True)
class _Comment:
    lines: list[str]  # without the marks that make them a comment
    first_line: int
    last_line: int
    column: int
    is_block: bool


@dataclass
class Item:
    """An item of a list, with the lines of its comments."""

    first: int  # the index of its first token
    last: int
    name: str = ""  # its last word, which in a SELECT is its name
    is_plain: bool = False  # it only names a column, perhaps under an alias
    beside: list[str] = field(default_factory=list)
    above: list[str] = field(default_factory=list)
    starts_group: bool = False  # a blank line or a comment parts it from the item before
    next: "Item | None" = field(default=None, repr=False)

    def followers(self) -> list["Item"]:
        """List the later items that a comment above this one may be a heading for."""
        followers = []
        item = self.next
        while item and not item.starts_group:
            followers.append(item)
            item = item.next
        return followers


def items_by_offset(text: str, tokens: list[Token]) -> dict[int, Item]:
    """Map the offset of each token to the innermost item that holds it."""
    words = [word_of(token) for token in tokens]
    lists, items = _split_lists(tokens, words)
    placer = _Placer(text, tokens, words)
    for siblings in lists:
        placer.place(siblings)
    return items


@dataclass
class _Level:
    """What is being read inside one pair of brackets."""

    closer: str
    items: list[Item] = field(default_factory=list)
    is_in_item: bool = False


def _split_lists(tokens: list[Token], words: list[str]) -> tuple[list[list[Item]], dict[int, Item]]:
    levels = [_Level("")]
    lists = [levels[0].items]
    items = {}
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        if before == "." and word != "*":
            word = ""  # a field may be called `from`
        if word and word == levels[-1].closer:
            levels.pop()
        level = levels[-1]
        is_comparison = before == "DISTINCT" and word == "FROM"
        is_modifier = word in _BEFORE_FIRST_ITEM or (before == "AS" and word in ("STRUCT", "VALUE"))
        if word in _STARTS_LIST or (word in _ENDS_LIST and not is_comparison):
            level.items, level.is_in_item = [], False
            lists.append(level.items)
        elif word == ",":
            level.is_in_item = False
        elif level.is_in_item or not is_modifier:
            if not level.is_in_item:
                level.items.append(Item(index, index))
                level.is_in_item = True
            level.items[-1].last = index
            items[tokens[index].start] = level.items[-1]
        if word in ("(", "[") or (word == "<" and before in ("STRUCT", "ARRAY", "RANGE")):
            levels.append(_Level({"(": ")", "[": "]", "<": ">"}[word]))
            lists.append(levels[-1].items)
    return lists, items


class _Placer:
    def __init__(self, text: str, tokens: list[Token], words: list[str]) -> None:
        self._text, self._tokens, self._words = text, tokens, words
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def _line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1

    def _first_line(self, index: int) -> int:
        return self._line(self._tokens[index].start)

    def _last_line(self, index: int) -> int:
        return self._line(self._tokens[index].end) if index >= 0 else -1

    def _word(self, index: int) -> str:
        return self._words[index] if 0 <= index < len(self._words) else ""

    def _after(self, index: int) -> list[_Comment]:
        """List the comments between a token and the next."""
        start = self._tokens[index].end + 1 if index >= 0 else 0
        end = self._tokens[index + 1].start if index + 1 < len(self._tokens) else len(self._text)
        comments = []
        for match in _COMMENT.finditer(self._text, start, end):
            is_block = match["block"] is not None
            lines = match["block"].split("\n") if is_block else [match["line"]]
            if is_block:
                lines = [re.sub(r"^\s*\*(?=\s|$)", "", line) for line in lines]
            line = self._line(match.start())
            column = len(self._text[self._line_starts[line] : match.start()].expandtabs(4))
            comments.append(_Comment(lines, line, self._line(match.end() - 1), column, is_block))
        return comments

    def _trailing(self, index: int) -> list[_Comment]:
        """List the comments on a token's line, with the lines below that are aligned to continue them."""
        taken: list[_Comment] = []
        for comment in self._after(index):
            is_next_line = bool(taken) and comment.first_line == taken[-1].last_line + 1
            continues = is_next_line and abs(comment.column - taken[-1].column) <= 1
            if comment.first_line != self._last_line(index) and not continues:
                break
            taken.append(comment)
        return taken

    def place(self, siblings: list[Item]) -> None:
        previous = None
        for item in siblings:
            words = self._words[item.first : item.last + 1]
            item.name = self._tokens[item.last].text
            item.is_plain = all(word in (".", "AS") for word in words[1::2]) and len(words) % 2 == 1
            above = self._above(item)
            item.above = _lines(above)
            item.beside = _lines(self._beside(item, previous) or self._beside_opening(item))
            if previous:
                previous.next = item
                between = self._text[self._tokens[previous.last].end + 1 : self._tokens[item.first].start]
                item.starts_group = bool(above or re.search(r"\n\s*\n", between))
            previous = item
        if siblings and self._are_comments_below(siblings):
            for item in siblings:
                item.above = []

    def _end(self, item: Item) -> int:
        """Return the item's last token, or its comma if that is on the same line."""
        comma = item.last + 1
        is_trailing = self._word(comma) in (",", ";") and self._first_line(comma) == self._last_line(item.last)
        return comma if is_trailing else item.last

    def _beside(self, item: Item, previous: Item | None) -> list[_Comment]:
        end = self._end(item)
        if end != item.last and (before_comma := self._after(item.last)):
            return before_comma
        line = self._last_line(item.last)
        comments = self._trailing(end)
        shares_line = previous is not None and self._last_line(previous.last) == line
        if shares_line and not (end == item.last and comments and comments[0].is_block):
            return []
        is_followed = end + 1 < len(self._tokens) and self._first_line(end + 1) == line
        if (is_followed and end != item.last) or self._ends_beside_a_field(item):
            return []
        return comments

    def _ends_beside_a_field(self, item: Item) -> bool:
        """Tell whether a struct of several lines closes on the line of its last field."""
        line = self._last_line(item.last)
        if self._first_line(item.first) == line or "STRUCT" not in self._words[item.first : item.last]:
            return False
        first_on_line = next(index for index in range(item.first, item.last + 1) if self._last_line(index) == line)
        return self._words[first_on_line] not in (")", "]", ">", "AS", "END")

    def _beside_opening(self, item: Item) -> list[_Comment]:
        """Return the comment after a `CASE` or a `STRUCT(` that is alone on the item's first line."""
        if self._words[item.first] == "CASE":
            return self._trailing(item.first)[:1]
        if self._words[item.first : item.first + 2] == ["STRUCT", "("]:
            return self._trailing(item.first + 1)[:1]
        return []

    def _above(self, item: Item) -> list[_Comment]:
        """Return the comments that lead up to the item with no blank line between."""
        before = item.first - 1
        comments = []
        line = self._first_line(item.first)
        if self._word(before) == "," and self._first_line(before) != self._last_line(before - 1):  # a leading comma
            comments = self._after(before)
            line = self._first_line(before)
            before -= 1
        candidates = self._after(before)
        if before >= 0:
            candidates = candidates[len(self._trailing(before)) :]
        for comment in reversed(candidates):
            if comment.last_line < line - 1:
                break
            comments.insert(0, comment)
            line = comment.first_line
        return comments

    def _are_comments_below(self, siblings: list[Item]) -> bool:
        """Tell whether the author writes each comment under its column, which shows at the two ends of the list."""
        end = self._end(siblings[-1])
        below = self._after(end)[len(self._trailing(end)) :]
        is_under_last = bool(below) and below[0].first_line == self._last_line(end) + 1
        return is_under_last and not siblings[0].above and all(item.above for item in siblings[1:])


def _lines(comments: list[_Comment]) -> list[str]:
    lines = []
    for comment in comments:
        lines += [line.strip() for line in comment.lines]
    return lines
