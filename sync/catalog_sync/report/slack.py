"""Formats a report as one Slack message.

Text from users is escaped and formatted as code, since mrkdwn has no other way to quote `*` and `_`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, chain, islice

from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Problem, count
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.report import words
from catalog_sync.report.doubts import ANSWER, TO_CHECK, DoubtGroup, doubt_groups
from catalog_sync.report.findings import in_turns, joined_losses
from catalog_sync.report.review import MAY_BREAK, REPLACES, ROUTINE, STAYS, UNPROTECTS, ChangeGroup, Review

_ROOM = 3500  # bytes of UTF-8; Slack refuses to edit a message of over 4,000
_KEPT_FREE = 1000  # of those, for what replaces somebody's work, and for descriptions to check
_FOR_LOSSES = 1000  # bytes, for what takes protection away
_PLACES = 6  # that lose the same protection, in one line
_CHANGES = 5
_TABLES = 15
_TEXTS = 3  # that one changed formula puts in doubt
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
    text = "*Catalog changes*" if is_open else "*Catalog sync*"
    if label:
        text += f" in {_code(_clipped(label, 100))}"
    if folder:
        text += f" of {_code(_clipped(folder, 200))}"
    if subject:
        text += f" for {subject}"
    return f"{text}:"


class _Message:
    """Collects the lines of a message, and always leaves room for its closing lines."""

    def __init__(self, opening: list[str], closing: list[str]) -> None:
        self._lines = opening
        self._closing = closing

    def add(self, heading: str, texts: Iterable[str], total: int, most: int, noun: str, room: int = _ROOM) -> bool:
        """Add the texts that fit, and tell whether all did."""
        if heading and total:
            self._lines.append(f"*{heading}*")
        shown = 0
        for text in islice(texts, most):
            if len("\n".join([*self._lines, text, *self._closing]).encode()) > room:
                break
            self._lines.append(text)
            shown += 1
        if shown < total:
            self._lines.append(f"… and {count(total - shown, f'more {noun}')}")
        return shown == total

    def add_changes(self, heading: str, entries: list[ChangeGroup], most: int = _CHANGES) -> bool:
        total = sum(entry.count for entry in entries)
        return self.add(heading, _changes(entries), total, most, "change")

    def add_problems(self, heading: str, problems: list[Problem], noun: str = "problem", room: int = _ROOM) -> bool:
        return self.add(heading, map(_finding, problems), len(problems), _CHANGES, noun, room)

    def add_losses(self, problems: list[Problem]) -> bool:
        losses = joined_losses(problems, _PLACES)
        room = min(len(self.text().encode()) + _FOR_LOSSES, _ROOM)
        return self.add(UNPROTECTS, map(_loss, losses), len(losses), _CHANGES, "problem", room)

    def add_breaks(self, problems: list[Problem], room: int) -> bool:
        """Where there are too many to show, each gets fewer lines, and the parts that follow keep their room."""
        if len(problems) <= _CHANGES:
            return self.add_problems(MAY_BREAK, problems, room=room)
        shown = in_turns(problems)[:_CHANGES]
        texts = []
        for index, problem in enumerate(shown):
            is_fix_said = any(earlier.fix == problem.fix for earlier in shown[:index])
            texts.append(_finding(replace(problem, fix="") if is_fix_said else problem, most_details=1))
        return self.add(MAY_BREAK, texts, len(problems), _CHANGES, "problem", _ROOM - _KEPT_FREE)

    def text(self) -> str:
        return "\n".join([*self._lines, *self._closing]).rstrip()


def render(report: Report, start: str, run_url: str | None, is_open: bool) -> str:
    review = Review(report)
    selected = report.own_tables()
    message = _Message(_opening(report, review, start, is_open), _closing(report, run_url, is_open))

    room = _ROOM - _KEPT_FREE if review.replaced or review.stranded or review.doubts else _ROOM
    all_risks_fit = message.add_losses(review.unprotected)
    notes = [_note(caveat) for caveat in review.caveats if not caveat.location or caveat.effect is Effect.STILL_READ]
    message.add("", notes, len(notes), 2, "note", room)
    all_risks_fit &= message.add_breaks(review.breaks, room)
    # After the merge too, since somebody may have edited the catalog since the plan.
    all_risks_fit &= message.add_changes(REPLACES, review.replaced)
    all_risks_fit &= message.add_problems("" if review.replaced else REPLACES, review.stranded)
    groups, files = doubt_groups(review.doubts), [problem for problem in review.doubts if not problem.doubt]
    entries = chain(map(_doubt, groups), map(_finding, files))
    all_risks_fit &= message.add(TO_CHECK, entries, len(groups) + len(files), _CHANGES, "changed formula")
    if is_open:
        message.add_changes(ROUTINE, review.routine, _CHANGES if all_risks_fit else 0)
        if report.other_changes:
            other_changes = _code(_clipped(words.other_changes(report), 200))
            message.add("", [other_changes], total=1, most=1, noun="change")
        unusual = {problem.subject for problem in (*review.stays, *review.hints) if problem.effect in _EXPLAINS}
        listed = [table for table in selected if table.name in unusual]
    else:
        listed = selected or [table for table in report.tables if table.outcome != "unchanged"]
    message.add("", _tables(report, listed), len(listed), _TABLES, "table")
    message.add_problems(STAYS, review.kept, "note")
    return message.text()


def _opening(report: Report, review: Review, start: str, is_open: bool) -> list[str]:
    # An open pull request has one reply whatever happens. After the merge, a change of state is a new one.
    if not is_open:
        has_failed = any(problem.level == "error" for problem in report.problems)
        start += " failed" if has_failed else " done"
    lines = [start, f"{_SIGNS[review.tone]} *{review.verdict}*"]
    if review.errors:
        lines.append(_error(review.errors[0], report.mode))
    return lines


def _closing(report: Report, run_url: str | None, is_open: bool) -> list[str]:
    selected = report.own_tables()
    footer = []
    if report.scopes:
        if is_open or not selected:
            footer.append(words.summary(report))
        footer.append(_code(_clipped(words.scope(report), 200)))
    if run_url:
        footer.append(f"<{run_url}|The run>")
    lines = _caught_up(report) if selected else []
    return [*lines, " ".join(footer)]


def _note(problem: Problem) -> str:
    return f"_Note:_ {words.prose(_clipped(words.note(problem), 300), _code)}"


def _error(error: Problem, mode: str) -> str:
    # The message and the fix are cut separately, so that the fix stays whole.
    message = _clipped(f"{error.location or ''} {error.message}".strip(), _CHARACTERS)
    block = _block(f"{message} {_clipped(error.fix, _FIX)}".strip())
    return block if mode == "plan" else f"Failed at *{escape(error.stage)}*\n{block}"


def _loss(problem: Problem) -> str:
    return "• " + words.prose(_clipped(f"{problem.message} {problem.fix}", 400), _code)


def _finding(problem: Problem, most_details: int = _DETAILS) -> str:
    names_its_table = problem.effect in (Effect.BREAKING, Effect.SENSITIVE)
    lead = problem.message if names_its_table or not problem.subject else f"{problem.subject}: {problem.message}"
    lines = [_clipped(line, 200) for line in (lead, *problem.details[:most_details])]
    if len(problem.details) > most_details:
        lines.append(f"and {len(problem.details) - most_details:,} more")
    if problem.fix and (problem.level == "error" or problem.effect is not Effect.BREAKING):
        lines.append(_clipped(problem.fix, _FIX))
    return "• " + "\n    ◦ ".join(words.prose(line, _code) for line in lines)


def _doubt(group: DoubtGroup) -> str:
    diff = "\n".join(_clipped(line, 150) for line in group.diff(2))
    lines = [words.prose(_clipped(group.headline, 200), _code), _block(diff)]
    for text in group.texts[:_TEXTS]:
        name = _code(_clipped(text.name, 100)) if text.name else "The table"
        lines.append(f"• {name}{text.remark}: {_code(_clipped(text.doubt.text, 120))}")
    if left_out := group.left_out(_TEXTS):
        lines.append(f"… {left_out}")
    commands = ", ".join(_code(_clipped(command, 200)) for command in group.commands(_TEXTS))
    return "\n".join([*lines, f"{ANSWER} {commands}"])


def _fitting(text: str, most: int) -> int:
    """Count the characters that may be shown: `most`, or fewer if they take many bytes once escaped."""
    sizes = accumulate(len(escape(character).encode()) for character in text[:most])
    return next((index for index, size in enumerate(sizes) if size > most * _BYTES_PER_CHARACTER), most)


def _clipped(text: str, most: int) -> str:
    return words.clipped(text, _fitting(text, most))


def _changes(entries: list[ChangeGroup]) -> Iterator[str]:
    for entry in entries:
        lead = _name(entry.tables[0])
        if len(entry.tables) > 1:
            lead = f"Each of {words.counted(entry.tables)}, such as {lead}"
        lead += f"{entry.condition}\n"
        for change in entry.changes:
            most = min(_fitting(text, _CHARACTERS) for text in words.old_and_new(change, _CHARACTERS))
            diff = "\n".join(f"{sign} {line}" for sign, line in words.diff_lines(change, most))
            yield f"{lead}{_code(words.headline(change))}\n{_block(diff)}"
            lead = ""


def _tables(report: Report, tables: list[TableResult]) -> Iterator[str]:
    problems_by_key = report.problems_by_path()
    for table in sorted(tables, key=lambda table: (table.outcome in ("changed", "unchanged"), not table.changes)):
        problems = problems_by_key[table.key]
        state = _STATES.get(table.outcome, table.outcome)
        if table.outcome == "unchanged" and any(problem.effect is Effect.KEPT for problem in problems):
            state = "unchanged, and keeps values that Git no longer has"
        line = f"• {_name(table)} {state}"
        if table.changes:
            line += f", {count(len(table.changes), 'change')}"
        explanation = _explain_state(problems)
        if explanation and table.outcome != "changed":
            line += f": {explanation}"
        yield line


def _explain_state(problems: list[Problem]) -> str:
    """Quote up to two of a table's problems, errors first, and no two of the same rule."""
    by_rule: dict[str, str] = {}
    for problem in sorted(problems, key=lambda problem: problem.level != "error"):
        if (problem.level == "error" or problem.effect in _EXPLAINS) and not problem.is_expected:
            fix = "" if problem.effect is Effect.DRIFT else _clipped(problem.fix, _FIX)
            by_rule.setdefault(problem.rule, words.prose(f"{_clipped(problem.message, 200)} {fix}", _code))
    return " ".join(list(by_rule.values())[:2])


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
