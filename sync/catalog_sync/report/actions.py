"""Formats annotations and step outputs for GitHub's runner."""

import re
from collections import Counter
from collections.abc import Iterable

from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Problem
from catalog_sync.model.results.report import Report
from catalog_sync.report.words import printable

_PER_LEVEL = 10  # GitHub shows no more for a step


def annotations(problems: Iterable[Problem], folder: str = "") -> str:
    """Format problems as workflow commands. `folder` is the project's path from the repository's root."""
    lines = []
    seen: Counter[str] = Counter()
    for problem in problems:
        seen[problem.level] += 1
        if seen[problem.level] <= _PER_LEVEL:
            lines.append(_annotation(problem, folder))
    return "".join(lines)


def _annotation(problem: Problem, folder: str) -> str:
    properties: dict[str, object] = {"title": problem.rule}
    if location := problem.location:
        properties |= {"file": folder + location.path, "line": location.line, "col": location.column}
    listed = ",".join(f"{name}={_escape_property(str(value))}" for name, value in properties.items())
    message = f"{problem.message} {problem.fix}".strip()
    return f"::{problem.level} {listed}::{_escape_message(message)}\n"


def _escape_message(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "## [")


def _escape_property(text: str) -> str:
    return _escape_message(text).replace(":", "%3A").replace(",", "%2C")


def inert(text: str) -> str:
    """Break up text that the runner would take for a command: `::` at the start of a line, and `##[` anywhere."""
    return re.sub(r"(?m)(^|\r)([^\S\n]*)::", r"\1\2: :", text).replace("##[", "## [")


def outputs(report: Report) -> str:
    counts = {
        "changed": sum(bool(table.changes) for table in report.tables),
        "pending": len({problem.subject for problem in report.problems if problem.effect is Effect.PENDING}),
        "failed": sum(table.outcome == "failed" for table in report.tables),
    }
    if report.exit_code != 0:
        unfinished = sum(table.outcome == "unfinished" for table in report.tables)
        counts["failed"] = max(counts["failed"] + unfinished, 1)  # a failure counts even if it belongs to no table
    return "".join(f"{name}={number}\n" for name, number in counts.items())
