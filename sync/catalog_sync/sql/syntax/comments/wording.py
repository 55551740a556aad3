"""Judges whether a comment describes its column. A wrong text is worse than none, so any doubt leaves it out."""

import re

from sqlglot import Dialect

from catalog_sync.sql.syntax.comments.places import Item
from catalog_sync.templates.missing import UNSET

_DIRECTIVE = re.compile(
    r"(?i)(?:(?:--|#)\s*)?(?:\bnoqa\b(?::.*|\s*$)|\b(?:sqlfluff|sqlfmt|fmt|format|formatter|pylint|lint):\s?\S+$"
    r"|\bnoinspection\b.*|\bdepends_on:.*|^@formatter.*)"
)
_LICENCE = re.compile(
    r"(?i)\bcopyright (\(c\)|\d{4})|©|\blicen[sc]ed under\b|\bSPDX-|rights reserved|public licen[sc]e"
)
# Words with which programmers speak to each other of the code, and not of the data.
_NOTE = re.compile(
    r"(?i)\b(to-?do|fixme|xxx|hack\w*|tbd|wip|work ?around|noqa|for now|temporarily|not sure|might|maybe|seems|careful"
    r"|we|let's|ditto|(see|as|defined|described) (above|below)(?! \w)|this (query|cte|line)|(case|coalesce) statements?"
    r"|to (avoid|prevent|ensure|match|keep|preserve|retain)|make sure|(for|backwards?) (compatibility|convenience)"
    r"|(needed|required|necessary) (for|by|to)|requires this|just used|here|hard-?cod\w+|old (table|query|code|logic)"
    r"|because|since (there|it|they|this)|ha(ve|s) to|unlike|does(n't| not) have|in (the )?future$|requested by"
    r"|(where|on) clause|safe_\w+|errors (on|if|out)|stackoverflow|^(some|all|not all) (\w+ ){1,3}(are|have|start)"
    r"|should be|be (added|removed|used)|renamed|coerce\w*|overwrite|so (this|that|instead|it's))\b|\?(\s|$)"
    r"|^(to do|note|nb|n\.b|see|example|above|below|cast(ing)?|fix|add(ed)?|include|remove|keep|preserve|need|do not"
    r"|removed|also|convert|create|precompute|protect|handle|ensure|avoid|force|coalesce|same \w+ as.* above"
    r"|don't|truncate|suffix|prefix|pivot|merge|join|(added|changed|updated) (by|on) \S+$|new$|bug \d+|https?)\b"
)
_RULED = re.compile(r"^[-=*#~_+/<>]{2,}|[-=*#~_]{3,}|[-=*#~]{2,}$")
_GROUP = re.compile(
    r"(?i)\b(columns|cols|fields|metrics|measures|dimensions|attributes|parameters|variables|properties|identifiers"
    r"|section|following|below|these|those|onwards?)\b|^(begin|start|end)( of)?\b(?! (date|time|of the))"
)
_SHORT_GROUP = re.compile(r"(?i)\b(ids|keys|flags|dates|timestamps|info|information|details|data|metadata|related)\b")
_DEFINITION = re.compile(r"(?i)(the|an?|whether|when|who|how (many|much|long)|true (if|when)|1 (if|when)|number of) ")
_SMALL_WORDS = {"a", "an", "and", "as", "at", "by", "for", "has", "in", "is", "of", "on", "or", "per", "the", "to"}

_SQL_LINE = re.compile(
    r"^[,)]|[;(]$|\{[{%]|^(SELECT|FROM|WHERE|AND|OR|CASE|WHEN|THEN|ELSE|END|JOIN|LEFT|INNER|ON|GROUP|ORDER|UNION)\b"
    r"|^\w+ +(INT\w*|BIGINT|FLOAT\d*|NUMERIC|DECIMAL|STRING|TEXT|VARCHAR|BOOL\w*|DATE\w*|TIME\w*|STRUCT|ARRAY)\b"
    r"(\(.*\)|<.*>)?( NOT NULL| DEFAULT .*|,)"
    r"|(?i:^(case )?when \S+ (=|<|>|!=|is|in|like|between).* then |^(else|then) \S+( end\b.*)?$|^end( as \w+)?,?$"
    r"|^(and|or|where|on) \S+ ?(=|<|>|!=|is (not )?null|in \()|^(from|(left |inner )?join) \S*[._]\S*( \w+)?$"
    r"|\) as \w+,?$|\bend as \w+,?$|^\w+ \w+(\(.*\))? not null,?$|^case$)"
)
# Many phrases parse as SQL, such as "amount in cents" and "mg/dL". Code also has one of these.
_SIGN_OF_CODE = re.compile(r",$|\w\(|[a-z]\.[a-z_]{2}|\w_\w| AS |::|`|^\w+ [-+*/] \w+ as |(?i:^(null|\d+|'.*') as )")
_LEGEND = re.compile(r"""(-?\d+|'[^']*'|"[^"]*"|[A-Z]) ?=""")  # as in `1 = paid, 2 = refunded`


def description(item: Item, name: str, dialect: str) -> str:
    """Return the text of the comment beside the item, or else of that above it, if it describes the column."""
    text = _prose(item.beside, name, dialect)
    heads_a_run = _is_group_name(text) and item.next and not (item.next.beside or item.next.starts_group)
    if text and not heads_a_run:
        return text
    text = _prose(_after_heading_and_code(item.above, dialect), name, dialect)
    return "" if not text or _is_heading(text, item, name) else text


def _after_heading_and_code(lines: list[str], dialect: str) -> list[str]:
    """Drop a heading or a commented-out column from the top of a comment, if a sentence of its own follows."""
    for index in reversed(range(len(lines) - 1)):
        line, rest = lines[index], lines[index + 1 :]
        is_boxed = bool(_RULED.search(rest[-1]))
        if not is_boxed and (_RULED.search(line) or _is_code(line, dialect)):
            is_sentence = re.match(r"[A-Z][a-z]* \w+ \w", rest[0])
            is_whole = _RULED.search(line) or line.startswith(",") or line.endswith(",")
            return rest if is_sentence and is_whole else []
    return lines


def _prose(lines: list[str], name: str, dialect: str) -> str:
    """Join a comment's lines. Return nothing if it is code, a note to programmers, or only the column's name."""
    lines = [_DIRECTIVE.sub("", line).strip() for line in lines]
    if any(_RULED.search(line) or _is_code(line, dialect) for line in lines):
        return ""
    text = _joined(lines)
    if _NOTE.search(text) or _LICENCE.search(text) or UNSET in text.lower() or "\ufffd" in text:
        return ""
    if text.endswith((":", ",")) or not re.search(r"[^\W\d_]|%", text):
        return ""
    return "" if _letters(text) == _letters(name) else text


def _joined(lines: list[str]) -> str:
    """Undo the wrapping of lines, but keep paragraphs and the items of a list apart."""
    text = ""
    previous = ""
    for line in lines:
        if not previous:
            text += "\n\n"
        elif re.match(r"([-*]|\(?\d+[.):]) ", line) or _LEGEND.match(line) or _starts_sentence(line, previous):
            text += "\n"
        elif line:
            text += " "
        text += " ".join(line.split())
        previous = line
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _starts_sentence(line: str, previous: str) -> bool:
    """Tell whether a line starts a sentence, though the one before has no full stop."""
    return line[:1].isupper() and previous[-1].isalnum() and previous.split()[-1].lower() not in _SMALL_WORDS


def _is_code(line: str, dialect: str) -> bool:
    line = re.sub(r"\s(--|#\s).*", "", line).strip()  # commented-out code may have its own comment
    if _SQL_LINE.search(line):
        return True
    if _LEGEND.match(line) or not _SIGN_OF_CODE.search(line):
        return False
    try:
        Dialect.get_or_raise(dialect).parse(f"SELECT {line.rstrip(',')}")
    except Exception:  # sqlglot also raises TypeError and others
        return False
    return True


def _is_group_name(text: str) -> bool:
    words = text.split()
    return len(words) <= 3 and bool(_GROUP.search(text) or _SHORT_GROUP.search(text))


def _is_heading(text: str, item: Item, name: str) -> bool:
    """Tell whether a comment above a column may be about more than that column."""
    said = _stems(text)
    own = _stems(name)
    followers = item.followers()
    length = len(text.split())
    if _is_group_name(text) or _GROUP.search(text):
        return True
    if length <= 2 and text.isascii():
        return bool(followers) or not (said > own or text.endswith("."))
    if not followers:
        return False
    # It stands above a run of columns, so it must single out the first.
    theirs: set[str] = set()
    for follower in followers:
        theirs |= _stems(follower.name)
    if said & (_stems(followers[0].name) - own):
        return True
    if said & (own - theirs):
        return False
    if said & own:
        return not own <= said or own <= theirs
    stands_out = not item.is_plain and followers[0].is_plain and text[0].isupper()
    return not (stands_out or _DEFINITION.match(text))


def _stems(text: str) -> set[str]:
    """Split a name or a sentence into words, cut short so that `score` and `scores` are the same."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).lower())
    return {word.removesuffix("s")[:6] for word in words if word not in _SMALL_WORDS}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()
