"""Formats a report as one Slack message.

Text from users is escaped and formatted as code, since mrkdwn has no other way to quote `*` and `_`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

from catalog_sync.model.problem import Effect, Problem, count
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.report import review, words
from catalog_sync.report.review import Entry, Review

_ROOM = 3500  # bytes of UTF-8; Slack refuses to edit a message of over 4,000
_KEPT_FREE = 1000  # of those, for what replaces somebody's work
_CHANGES = 5
_TABLES = 15
_EXPLAINS = (Effect.PENDING, Effect.DRIFT, Effect.HIDDEN, Effect.HELD, Effect.SKIPPED)  # a table's state
_DETAILS = 4  # lines of one problem
_FIX = 700  # characters, which is more than any fix has unless it quotes a long path
_SIGNS = {
    "failed": ":x:",
    "breaks": ":octagonal_sign:",
    "replaces": ":warning:",
    "unsure": ":warning:",
    "routine": ":white_check_mark:",
}
_CHARACTERS = 500  # of one text
_BYTES_PER_CHARACTER = 2  # what a clipped text may take on average, so that the parts always fit the room
_STATES = {"changed": "synced", "unchanged": "already in sync", "held": "clears held back", "hidden": "partly hidden"}


def escape(text: str) -> str:
    return words.printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def prefix(subject: str, label: str, folder: str, is_open: bool) -> str:
    """Return the text that starts every message of one kind. A later run finds our messages by it."""
    where = f" in {_code(_clipped(label, 100))}" if label else ""
    where += f" of {_code(_clipped(folder, 200))}" if folder else ""
    return f"*Catalog {'changes' if is_open else 'sync'}*{where}" + (f" for {subject}" if subject else "") + ":"


def render(report: Report, start: str, run_url: str | None, is_open: bool) -> str:
    read, own = Review(report), report.own_tables()
    has_failed = any(problem.level == "error" for problem in report.problems)
    scope = _code(_clipped(words.scope(report), 200)) if report.scopes else ""
    # An open pull request has one reply whatever happens. After the merge, a change of state is a new one.
    lines = [start if is_open else f"{start} {'failed' if has_failed else 'done'}"]
    lines.append(f"{_SIGNS[read.tone]} *{read.verdict}*")
    lines += [_error(error, report.mode) for error in read.errors[:1]]
    last = [
        words.summary(report) if scope and (is_open or not own) else "",
        scope,
        f"<{run_url}|The run>" * bool(run_url),
    ]
    closing = [*(_caught_up(report) if own else []), " ".join(filter(None, last))]

    def add(heading: str, items: Iterable[str], total: int, most: int, noun: str, room: int = _ROOM) -> bool:
        """Add the items that fit, and tell whether all did."""
        lines.extend([f"*{heading}*"] if heading and total else [])
        shown = 0
        for item in islice(items, most):
            if len("\n".join([*lines, item, *closing]).encode()) > room:
                break
            lines.append(item)
            shown += 1
        lines.extend([f"… and {count(total - shown, f'more {noun}')}"] if shown < total else [])
        return shown == total

    def add_changes(heading: str, entries: list[Entry], most: int = _CHANGES) -> bool:
        return add(heading, _changes(entries), sum(len(entry.changes) for entry in entries), most, "change")

    room = _ROOM - _KEPT_FREE * bool(read.replaced or read.stranded)
    noted = [one for one in read.doubts if not one.location or one.effect is Effect.STILL_READ]
    notes = [f"_Note:_ {words.prose(_clipped(words.note(one), 300), _code)}" for one in noted]
    add("", notes, len(notes), 2, "note", room)
    is_whole = add(review.MAY_BREAK, map(_finding, read.breaks), len(read.breaks), _CHANGES, "problem", room)
    # After the merge too, since somebody may have edited the catalog since the plan.
    is_whole &= add_changes(review.REPLACES, read.replaced)
    heading = "" if read.replaced else review.REPLACES
    is_whole &= add(heading, map(_finding, read.stranded), len(read.stranded), _CHANGES, "problem")
    if is_open:
        add_changes(review.ROUTINE, read.routine, _CHANGES * is_whole)
        others = [_code(_clipped(words.other_changes(report), 200))] if report.other_changes else []
        add("", others, len(others), 1, "change")
        unusual = {one.subject for one in (*read.stays, *read.hints) if one.effect in _EXPLAINS}
        listed = [table for table in own if table.name in unusual]
    else:
        listed = own or [table for table in report.tables if table.outcome != "unchanged"]
    add("", _tables(report, listed), len(listed), _TABLES, "table")
    kept = [one for one in read.stays if one.effect in (Effect.KEPT, Effect.SIDECAR_REMOVED)]
    add(review.STAYS, map(_finding, kept), len(kept), _CHANGES, "note")
    return "\n".join([*lines, *closing]).rstrip()


def _error(error: Problem, mode: str) -> str:
    """Only the message is cut at its usual length, so that the fix stays whole."""
    text = _clipped(f"{error.location or ''} {error.message}".strip(), _CHARACTERS) + f" {_clipped(error.fix, _FIX)}"
    return ("" if mode == "plan" else f"Failed at *{escape(error.stage)}*\n") + _block(text.strip())


def _finding(problem: Problem) -> str:
    is_named = problem.effect in (Effect.BREAKING, Effect.SENSITIVE)
    lead = problem.message if is_named or not problem.subject else f"{problem.subject}: {problem.message}"
    details = [
        *problem.details[:_DETAILS],
        *([f"and {rest:,} more"] if (rest := len(problem.details[_DETAILS:])) else []),
    ]
    lines = [_clipped(line, 200) for line in (lead, *details)]
    if problem.fix and (problem.level == "error" or problem.effect is not Effect.BREAKING):
        lines.append(_clipped(problem.fix, _FIX))
    return "• " + "\n    ◦ ".join(words.prose(line, _code) for line in lines)


def _fitting(text: str, most: int) -> int:
    """Count the characters that may be shown: `most`, or fewer if they take many bytes once escaped."""
    sizes = accumulate(len(escape(character).encode()) for character in text[:most])
    return next((index for index, size in enumerate(sizes) if size > most * _BYTES_PER_CHARACTER), most)


def _clipped(text: str, most: int) -> str:
    return words.clipped(text, _fitting(text, most))


def _changes(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        first, *others = entry.tables
        lead = f"Each of {words.counted(entry.tables)}, such as {_name(first)}" if others else _name(first)
        lead += f", {review.ONCE_BUILT}\n" if entry.is_upcoming else "\n"
        for change in entry.changes:
            most = min(_fitting(text, _CHARACTERS) for text in words.old_and_new(change, _CHARACTERS))
            diff = "\n".join(f"{sign} {line}" for sign, line in words.diff_lines(change, most))
            yield f"{lead}{_code(words.headline(change))}\n{_block(diff)}"
            lead = ""


def _tables(report: Report, tables: list[TableResult]) -> Iterator[str]:
    problems = report.problems_by_path()
    for table in sorted(tables, key=lambda table: (table.outcome in ("changed", "unchanged"), not table.changes)):
        state = _STATES.get(table.outcome, table.outcome)
        if table.outcome == "unchanged" and any(one.effect is Effect.KEPT for one in problems[table.key]):
            state = "unchanged, and keeps values that Git no longer has"
        line = f"• {_name(table)} {state}" + (f", {count(len(table.changes), 'change')}" if table.changes else "")
        reasons: dict[str, str] = {}
        for problem in sorted(problems[table.key], key=lambda problem: problem.level != "error"):
            if (problem.level == "error" or problem.effect in _EXPLAINS) and not problem.is_expected:
                fix = _clipped(problem.fix, _FIX) if problem.effect is not Effect.DRIFT else ""
                said = f"{_clipped(problem.message, 200)} {fix}"
                reasons.setdefault(problem.rule, words.prose(said, _code))
        why = " ".join(list(reasons.values())[:2])
        yield f"{line}: {why}" if why and table.outcome != "changed" else line


def _caught_up(report: Report) -> list[str]:
    others = [table for table in report.tables if table.reason == "catch-up"]
    tally = Counter((table.kind, "updated") for table in others if table.changes)
    for outcome in ("pending", "drift", "skipped", "failed"):
        word = "with drift" if outcome == "drift" else outcome
        tally.update((table.kind, word) for table in others if table.outcome == outcome)
    counted = ", ".join(f"{count(number, kind)} {word}" for (kind, word), number in tally.items())
    return [f"Catch-up for other changes: {counted}."] if counted else []


def _name(table: TableResult) -> str:
    # A valid table name holds nothing that ends a link.
    return f"<{table.url}|{escape(table.name)}>" if table.url else _code(table.name or table.yml_path)


def _code(text: str) -> str:
    return _block(" ".join(text.split()), fence="`")


def _block(text: str, fence: str = "```") -> str:
    return fence + escape(text).replace("`", "'") + fence
