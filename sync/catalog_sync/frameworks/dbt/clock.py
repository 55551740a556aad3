"""Tells whether the time of a run may reach a template's `config`, `ref` or `source`. It errs toward yes.

A time that only goes into the SQL does no harm, since `dbt parse` does not give that.
"""

import re
from collections.abc import Set

_OF_THE_RUN = re.compile(r"\b(run_started_at|invocation_id|invocation_args_dict|thread_id|lipsum)\b|\|\s*random\b")
_NOW = re.compile(r"(?<!dbt_date)\.\s*(now|utcnow|today)\b")
_DECLARATION = re.compile(r"\b(config|config\.set|ref|source|function)\s*\(")
_STATEMENT = re.compile(r"\{%[-+]?\s*(\w+)")
_TARGETS = re.compile(r"\{%[-+]?\s*(?:set|for|with)\s(.*?)(?:=|\sin\s|%\})", re.DOTALL)
_RECEIVER = re.compile(r"(\w+)(?:\.\w+|\[[^]]*\])*\.(?:append|extend|insert|update|pop|remove|add|setdefault)\b")
_BLOCKS = ("if", "for", "call", "filter", "with", "macro")


def words(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def reads_clock(code: str) -> bool:
    return bool(_OF_THE_RUN.search(code) or _NOW.search(code))


def declares(code: str) -> bool:
    return bool(_DECLARATION.search(code))


def may_declare_time(tags: list[str], clocks: Set[str], declaring: Set[str]) -> bool:
    """`clocks` are the macros and variables that may give a time. The macros of `declaring` may call `ref` or such."""
    timed = set(clocks)  # with the template's own names that may depend on the time
    while True:
        known = len(timed)
        for tag, around in _with_blocks(tags):
            chosen_by = "\n".join(head for head in around if _keyword(head) != "set")
            is_timed = reads_clock(tag) or reads_clock(chosen_by) or bool(timed & words(chosen_by))
            times, macros = timed & words(tag), declaring & words(tag)
            if not (is_timed or times):
                continue
            # What a macro does with a time of its own is judged in that macro.
            if declares(tag) or (macros and (is_timed or len(times | macros) > 1)):
                return True
            captures = [head for head in around if _keyword(head) == "set"]
            for statement in (tag, *captures):
                timed.update(_RECEIVER.findall(statement), *map(words, _TARGETS.findall(statement)))
        if len(timed) == known:
            return False


def _with_blocks(tags: list[str]) -> list[tuple[str, list[str]]]:
    """Pair each tag with the heads of the blocks around it."""
    paired = []
    heads: list[str] = []
    for tag in tags:
        keyword = _keyword(tag)
        paired.append((tag, list(heads)))
        if keyword in _BLOCKS or (keyword == "set" and "=" not in tag.partition("|")[0]):
            heads.append(tag)
        elif heads and keyword == "elif":
            heads[-1] += tag
        elif heads and keyword.startswith("end"):
            heads.pop()
    return paired


def _keyword(tag: str) -> str:
    statement = _STATEMENT.match(tag)
    return statement[1] if statement else ""
