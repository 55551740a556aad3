"""Formats reports and tables for the terminal, as objects that `rich` prints."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from catalog_sync.model.ids import noun_of
from catalog_sync.model.problem import Problem, count, excerpt, listing
from catalog_sync.model.results.commands import Dependent, Impact
from catalog_sync.model.results.report import Report
from catalog_sync.report import words
from catalog_sync.report.doubts import ANSWER, TO_CHECK, DoubtGroup, doubt_groups
from catalog_sync.report.findings import joined_losses
from catalog_sync.report.review import MAY_BREAK, REPLACES, ROUTINE, UNPROTECTS, ChangeGroup, Review

# These limits do not apply to what replaces somebody's work, and every destructive change gets a row.
_ROWS_PER_TABLE = 25
_ROWS = 500
_CHARACTERS = 600
_PLACES = 10
_REWRITES = 4  # of one formula
_SIGNS = {"-": "red", "+": "green", "#": "dim"}
_NAMED = 3  # of the tables that share a change
_TONES = {
    "failed": "bold red",
    "breaks": "bold red",
    "replaces": "bold yellow",
    "unsure": "bold yellow",
    "routine": "bold green",
}
_LEVELS = {"error": "bold red", "warning": "bold yellow", "notice": "bold blue"}
_ACTIONS = {"clear": "red", "remove": "red", "replace": "yellow", "add": "green"}


def safe_text(text: str, style: str = "") -> Text:
    return Text(words.printable(text), style)


def closing_line(text: str, failed: int | None) -> Text:
    return Text(f"\n{text}", "bold red" if failed else "bold green")


def grid_of(widths: dict[str, int | None]) -> Table:
    """Make a table. Columns with a width are capped at it, and the others share the space that is left."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, expand=True, header_style="dim", padding=(0, 0, 0, 1))
    for header, width in widths.items():
        grid.add_column(header, max_width=width, ratio=None if width else 1, overflow="fold")
    return grid


def render_report(report: Report, everything: bool = False) -> Iterator[RenderableType]:
    yield safe_text(f"{_title(report)} for {words.scope(report)}" if report.scopes else _title(report), "bold")
    review = Review(report)
    has_findings = review.replaced or review.stranded or review.routine or review.caveats
    if review.unprotected or review.breaks or review.doubts or ("publish" in report.stages and has_findings):
        yield Text(review.verdict, _TONES[review.tone])
    yield from _risks(review, everything)
    if review.replaced or review.stranded:
        yield Text(f"\n{REPLACES}", _TONES["replaces"])
        for entry in review.replaced:
            yield from _entry(entry, entry.count, whole_texts=True, every_table=everything)
        yield from render_problems(review.stranded, everything)
    if review.doubts:
        yield Text(f"\n{TO_CHECK}", _TONES["unsure"])
        yield from render_doubts(review.doubts, everything)
    if review.routine and review.tone != "routine":
        yield Text(f"\n{ROUTINE}", _TONES["routine"])
    rows_left = _ROWS
    omitted = 0
    for entry in review.routine:
        most = entry.count if everything else min(entry.count, entry.destructive + min(_ROWS_PER_TABLE, rows_left))
        rows_left -= most - entry.destructive
        omitted += (entry.count - most) * len(entry.tables)
        if most:
            yield from _entry(entry, most, whole_texts=everything, every_table=everything)
    if report.other_changes:
        yield safe_text(f"\n{words.other_changes(report)}")
    if omitted:
        yield Text(f"\n{count(omitted, 'change')} not shown, none destructive: see --verbose or report.json.", "dim")
    for impact in report.impact:
        yield Text("\nDownstream of the change:", "dim")
        yield from render_impact(impact, dropped=True)
    yield from render_problems(review.others, everything)
    yield closing_line(words.summary(report), report.exit_code)


def _risks(review: Review, everything: bool) -> Iterator[Text]:
    if review.unprotected:
        yield Text(f"\n{UNPROTECTS}", _TONES["breaks"])
        is_short = everything or len(review.unprotected) <= _PLACES
        yield from render_problems(
            review.unprotected if is_short else joined_losses(review.unprotected, _ROWS), everything
        )
    if review.breaks:
        yield Text(f"\n{MAY_BREAK}", _TONES["breaks" if review.has_open_breaks else "unsure"])
        yield from render_problems(review.breaks, everything)


def render_doubts(problems: list[Problem], everything: bool) -> Iterator[Text]:
    for group in doubt_groups(problems):
        yield Text("\n").join(_doubt_lines(group, everything))  # one part prints much faster than many
    yield from render_problems([problem for problem in problems if not problem.doubt], everything)


def _doubt_lines(group: DoubtGroup, everything: bool) -> Iterator[Text]:
    first = group.texts[0].problem
    level = "error" if group.fails_the_check else "warning"
    yield Text.assemble("\n", (f"{level}[{first.rule}]", _LEVELS[level]), " ", safe_text(group.headline))
    for line in group.diff(len(group.rewrites) if everything else _REWRITES):
        yield safe_text(f"    {line}", _SIGNS[line[0]])
    for text in group.texts:
        quoted = excerpt(text.doubt.text, len(text.doubt.text) if everything else _CHARACTERS)
        label = safe_text(f"  {text.name or 'The table'}", "bold")
        place = safe_text(f"  {text.problem.location}", "dim")
        yield Text.assemble(label, safe_text(f"{text.remark}: {quoted}"), place)
    yield Text(f"  fix: {ANSWER}")
    yield from (safe_text(f"    {command}", "cyan") for command in group.commands())


def _title(report: Report) -> str:
    if report.mode == "plan":
        return "Plan"
    if "undo" in report.stages:
        return "Undo"
    return "Validation" if list(report.stages) == ["validate"] else "Run"


def _entry(entry: ChangeGroup, most: int, whole_texts: bool, every_table: bool) -> Iterator[RenderableType]:
    if len(entry.tables) > 1:
        title = f"Each of {words.counted(entry.tables)}"
        detail = listing((table.name for table in entry.tables), len(entry.tables) if every_table else _NAMED)
    else:
        title = entry.tables[0].name
        detail = entry.tables[0].yml_path
    title += entry.condition
    yield Text.assemble("\n", safe_text(title, "bold"), "  ", safe_text(detail, "dim"))
    grid = grid_of({"Change": 24, "Column": 22, "Old": None, "New": None})
    for change in entry.changes[:most]:
        old, new = words.shown(change.old), words.shown(change.new)
        if not whole_texts:
            old, new = words.clipped_apart(old, new, _CHARACTERS)
        left, right = _highlighted(old, new)
        if change.note:
            right.append(f"\n({words.printable(change.note)})", "dim")
        action = Text(f"{'!' if change.edit else ' '} {words.action_name(change)}", _ACTIONS.get(change.action, "cyan"))
        place = safe_text(change.column) if change.column else Text(f"({noun_of(change.urn)})", "dim")
        grid.add_row(action, place, left, right)
    if omitted := entry.count - most:
        grid.add_row(Text(f"  and {omitted:,} more", "dim"))
    yield grid


def _highlighted(old: str, new: str) -> tuple[Text, Text]:
    """Colour the words that differ, so that one edit in a long paragraph is easy to find."""
    if not (old and new) or len(old) + len(new) > 5000:
        return Text(old), Text(new)
    before, after = (re.split(r"(\s+)", text) for text in (old, new))
    left, right = Text(), Text()
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        left.append("".join(before[start:end]), "" if tag == "equal" else "red")
        right.append("".join(after[new_start:new_end]), "" if tag == "equal" else "green")
    return left, right


def render_problems(problems: Iterable[Problem], everything: bool = False) -> Iterator[Text]:
    for group in words.grouped(problems):
        first = group[0]
        yield Text()
        yield Text.assemble(
            (f"{first.level}[{first.rule}]", _LEVELS[first.level]), " ", safe_text(words.message_of(group))
        )
        yield from (safe_text(f"  - {line}") for line in first.details)
        yield from _places(group, everything)
        if first.fix:
            yield safe_text(f"  fix: {first.fix}")


def _places(group: list[Problem], everything: bool) -> Iterator[Text]:
    is_summed_up = words.is_summed_up(group)
    located = [problem for problem in group if problem.location]
    if everything:
        shown = located
    elif is_summed_up:
        shown = located[:_PLACES] if group[0].level == "error" else []
    else:
        shown = located if group[0].stage == "validate" else located[:_PLACES]
    for problem in shown:
        detail = f": {problem.message}" if is_summed_up else ""
        yield safe_text(f"  at {problem.location}{detail}", "dim")
    if omitted := len(located) - len(shown):
        yield Text(f"  and {omitted:,} more" if shown else "  --verbose lists them", "dim")


def render_impact(impact: Impact, dropped: bool = False) -> Iterator[RenderableType]:
    """Draw a table's downstream dependents as a tree."""
    verb = "drops " if dropped else ""
    columns = f"  {verb}{', '.join(impact.columns)}" if impact.columns else ""
    trees = {impact.table: Tree(Text.assemble(safe_text(impact.table, "bold"), safe_text(columns, "yellow")))}
    for dependent in impact.dependents:
        branch = trees[dependent.parent].add(_dependent_label(dependent))
        trees.setdefault(dependent.name, branch)
    yield trees[impact.table]
    if not impact.dependents:
        yield Text("Nothing is known to read it.", "dim")
    yield from (safe_text(caveat, "yellow") for caveat in words.caveats(impact))


def _dependent_label(dependent: Dependent) -> Text:
    details = dependent.kind
    if dependent.reads:
        details += f"; reads {', '.join(dependent.reads)}"
    if dependent.owners:
        details += f"; owned by {', '.join(dependent.owners)}"
    return Text.assemble(safe_text(dependent.name), safe_text(f"  {details}", "dim"))
