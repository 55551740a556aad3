"""Formats annotations and step outputs for GitHub's runner."""

import re
from collections import Counter
from collections.abc import Iterable

from catalog_sync.model.problem import Effect, Problem
from catalog_sync.model.results.report import Report
from catalog_sync.report.words import printable

_PER_LEVEL = 10  # GitHub shows no more for a step


def annotations(problems: Iterable[Problem], folder: str = "") -> str:
    """Format problems as workflow commands. `folder` is the project's path from the repository's root."""
    lines = []
    seen: Counter[str] = Counter()
    for problem in problems:
        seen[problem.level] += 1
        if seen[problem.level] > _PER_LEVEL:
            continue
        properties: dict[str, object] = {"title": problem.rule}
        if place := problem.location:
            properties |= {"file": folder + place.path, "line": place.line, "col": place.column}
        escaped = {name: _data(str(one)).replace(":", "%3A").replace(",", "%2C") for name, one in properties.items()}
        listed = ",".join(map("=".join, escaped.items()))
        lines.append(f"::{problem.level} {listed}::{_data(f'{problem.message} {problem.fix}'.strip())}\n")
    return "".join(lines)


def _data(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "## [")


def inert(text: str) -> str:
    """Break up text that the runner would take for a command: `::` at the start of a line, and `##[` anywhere."""
    return re.sub(r"(?m)(^|\r)([^\S\n]*)::", r"\1\2: :", text).replace("##[", "## [")


def outputs(report: Report) -> str:
    counts = {
        "changed": sum(bool(table.changes) for table in report.tables),
        "pending": len({p.subject for p in report.problems if p.effect is Effect.PENDING}),
        "failed": sum(table.outcome == "failed" for table in report.tables),
    }
    if report.exit_code != 0:  # a failure counts even if it belongs to no table
        counts["failed"] = counts["failed"] + sum(table.outcome == "unfinished" for table in report.tables) or 1
    return "".join(f"{name}={number}\n" for name, number in counts.items())
