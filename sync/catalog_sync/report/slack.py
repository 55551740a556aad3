"""Formats a report as one Slack message.

Text from users is escaped and formatted as code, since mrkdwn has no other way to quote `*` and `_`.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice

from catalog_sync.model.change import Change
from catalog_sync.model.problem import Effect, count
from catalog_sync.model.report import Report, TableResult
from catalog_sync.report import words

_ROOM = 3500  # bytes of UTF-8; Slack refuses to edit a message of over 4,000
_CHANGES = 5
_TABLES = 15
_CHARACTERS = 500  # of one text
_BYTES_PER_CHARACTER = 2  # what a clipped text may take on average, so that the parts always fit the room
_STATES = {"changed": "synced", "unchanged": "already in sync", "held": "clears held back", "hidden": "hidden by dbt"}


def escape(text: str) -> str:
    return words.printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def prefix(subject: str, label: str, folder: str, is_open: bool) -> str:
    """Return the text that starts every message of one kind. A later run finds our messages by it."""
    where = f" in {_code(_clipped(label, 100))}" if label else ""
    where += f" of {_code(_clipped(folder, 200))}" if folder else ""
    return f"*Catalog {'changes' if is_open else 'sync'}*{where}" + (f" for {subject}" if subject else "") + ":"


def render(report: Report, start: str, run_url: str | None, is_open: bool) -> str:
    errors, own = [problem for problem in report.problems if problem.level == "error"], report.own_tables()
    # An open pull request has one reply whatever happens. After the merge, a change of state is a new one.
    lines = [start if is_open else f"{start} {'failed' if errors else 'done'}"]
    if errors:
        error = f"{errors[0].location or ''} {errors[0].message} {errors[0].fix}".strip()
        lines.append(f":x: Failed at *{escape(errors[0].stage)}*\n{_block(_clipped(error, _CHARACTERS))}")
    if report.scopes:
        scope = _code(_clipped(words.scope(report), 200))
        lines.append(f"{words.summary(report)} {scope}" if is_open or not own else scope)
    if is_open and report.other_changes:
        lines.append(_code(_clipped(words.other_changes(report), 200)))
    closing = [*(_caught_up(report) if own else []), *([f"<{run_url}|The run>"] if run_url else [])]

    changes = [(table, change) for table in words.changed_tables(report) for change in words.ordered(table.changes)]
    if is_open:
        listed = [table for table in own if table.outcome in ("pending", "drift", "hidden", "held")]
    else:
        listed = own or [table for table in report.tables if table.outcome != "unchanged"]
        # Somebody may have edited the catalog since the plan, so what the merge took from them is said again.
        changes = [(table, change) for table, change in changes if change.edit or (change.destructive and change.note)]
    entries = [
        (_changes(changes), len(changes), _CHANGES, "change"),
        (_tables(report, listed), len(listed), _TABLES, "table"),
    ]
    kept = [one for one in report.problems if one.effect in (Effect.KEPT, Effect.SIDECAR_REMOVED, Effect.STRANDED)]
    left = (f"• {_code(_clipped(f'{one.subject} {one.message} {one.fix}', 300))}" for one in kept)
    for items, total, most, noun in [*(entries if is_open else entries[::-1]), (left, len(kept), _CHANGES, "note")]:
        shown = 0
        for item in islice(items, most):
            if len("\n".join([*lines, item, *closing]).encode()) > _ROOM:
                break
            lines.append(item)
            shown += 1
        if shown < total:
            lines.append(f"… and {count(total - shown, f'more {noun}')}")
    return "\n".join([*lines, *closing])


def _fitting(text: str, most: int) -> int:
    """Count the characters that may be shown: `most`, or fewer if they take many bytes once escaped."""
    sizes = accumulate(len(escape(character).encode()) for character in text[:most])
    return next((index for index, size in enumerate(sizes) if size > most * _BYTES_PER_CHARACTER), most)


def _clipped(text: str, most: int) -> str:
    return words.clipped(text, _fitting(text, most))


def _changes(changes: list[tuple[TableResult, Change]]) -> Iterator[str]:
    previous = None
    for table, change in sorted(
        changes, key=lambda pair: (not pair[1].edit, not pair[1].destructive, pair[1].stage == "ingest")
    ):
        most = min(_fitting(text, _CHARACTERS) for text in words.old_and_new(change, _CHARACTERS))
        old, new = words.old_and_new(change, most)
        sides = (("-", old), ("+", new), ("#", change.note))
        diff = "\n".join(f"{sign} {line}" for sign, text in sides for line in text.splitlines())
        name, previous = "" if table is previous else f"{_name(table)}\n", table
        yield f"{name}{':warning: ' if change.destructive else ''}{_code(words.headline(change))}\n{_block(diff)}"


def _tables(report: Report, tables: list[TableResult]) -> Iterator[str]:
    problems = report.problems_by_path()
    for table in sorted(tables, key=lambda table: (table.outcome in ("changed", "unchanged"), not table.changes)):
        state = _STATES.get(table.outcome, table.outcome)
        if table.outcome == "unchanged" and any(one.effect is Effect.KEPT for one in problems[table.key]):
            state = "unchanged, and keeps values that Git no longer has"
        line = f"• {_name(table)} {state}" + (f", {count(len(table.changes), 'change')}" if table.changes else "")
        reasons: dict[str, str] = {}
        for problem in sorted(problems[table.key], key=lambda problem: problem.level != "error"):
            if problem.level != "notice":
                reasons.setdefault(problem.rule, _code(_clipped(f"{problem.message} {problem.fix}", 200)))
        said = list(reasons.values())[:2]
        yield f"{line}: {' '.join(said)}" if said and table.outcome != "changed" else line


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
