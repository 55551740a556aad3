"""Formats the pull request that brings the catalog's edits into Git. Text from users is always formatted as code."""

from bisect import bisect_right
from itertools import accumulate

from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Difference, Location, Problem, count
from catalog_sync.model.results.commands import ImportedEdits
from catalog_sync.report import words
from catalog_sync.report.quoting import CHARACTERS, code, fenced, size, wrapped

TITLE = "Bring the catalog's edits into Git"
NO_DRIFT = "The catalog and Git agree again, so there is no edit left to bring back."
HELD = (
    "**Somebody has added a commit to this branch, so catalog-sync no longer updates or closes it.** "
    "The text below is about today's catalog, and may not match the files."
)
_CLOSING = "If you close this, no other is opened until the edits change."
_RESERVE = 2000  # bytes for headings and the closing lines


def render(result: ImportedEdits, most_bytes: int) -> str:
    conflicts = [_problem(problem) for problem in result.problems if problem.effect is Effect.CONFLICT]
    others = [_problem(problem) for problem in result.problems if problem.effect is not Effect.CONFLICT]
    taken = [f"{_place(edit.table, edit.location)}\n{_sides(edit.value)}" for edit in result.edits]
    lead = f"This brings {count(len(taken), 'edit')} from the catalog into the sidecars."
    parts = [lead if taken else "The catalog differs from Git, but nothing could be imported, so no file changes."]
    parts.append("In each value, `-` is Git's side and `+` is the catalog's.")
    room = most_bytes - _RESERVE
    # Each section is cut at its share of the room, so that a flood of one kind cannot hide the next.
    for heading, blocks, share in (
        ("Conflicts: Git changed these too, so they were not imported", conflicts, 0.5),
        ("Needs attention", others, 0.4),
        ("Who changed what", taken, 1.0),
    ):
        if not blocks:
            continue
        sizes = [size(block) + len("\n\n") for block in blocks]
        fitting = bisect_right(list(accumulate(sizes)), int(room * share))
        room -= sum(sizes[:fitting])
        parts += [f"### {heading}", *blocks[:fitting]]
        if omitted := len(blocks) - fitting:
            parts.append(
                f"**Not shown: {omitted:,} more.** `catalog-sync import catalog --edits --dry-run` lists them."
            )
    return "\n\n".join([*parts, _CLOSING])


def _place(table: str, location: Location | None) -> str:
    parts = [code(table)] if table else []
    if location:
        parts.append(code(f"{location.path}:{location.line}"))
    return " in ".join(parts)


def _problem(problem: Problem) -> str:
    lines = []
    if problem.effect is not Effect.CONFLICT:
        lines.append(words.clipped(problem.message, CHARACTERS))
    if problem.fix:
        lines.append(f"Fix: {problem.fix}")
    notes = "\n".join(lines)
    block = _sides(problem.value, notes) if problem.value else fenced("text", wrapped("", notes))
    return f"{_place(problem.subject, problem.location)}\n{block}"


def _sides(value: Difference, notes: str = "") -> str:
    git, catalog = words.clipped_apart(words.shown(value.git), words.shown(value.catalog), CHARACTERS)
    heading = f"@@ {' '.join(words.edited(value).split())} @@"
    return fenced("diff", [heading, *wrapped("- ", git), *wrapped("+ ", catalog), *wrapped("# ", notes)])
