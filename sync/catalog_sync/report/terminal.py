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
from catalog_sync.model.problem import Problem, count, listing
from catalog_sync.model.results.commands import Impact
from catalog_sync.model.results.report import Report
from catalog_sync.report import review, words
from catalog_sync.report.review import Entry, Review

# These limits do not apply to what replaces somebody's work, and every destructive change gets a row.
_ROWS_PER_TABLE = 25
_ROWS = 500
_CHARACTERS = 600
_PLACES = 10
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
    kind = "Undo" if "undo" in report.stages else "Validation" if list(report.stages) == ["validate"] else "Run"
    yield safe_text(f"{'Plan' if report.mode == 'plan' else kind} for {words.scope(report)}", "bold")
    read = Review(report)
    if read.breaks or ("publish" in report.stages and (read.replaced or read.stranded or read.routine or read.doubts)):
        yield Text(read.verdict, _TONES[read.tone])
    if read.breaks:
        yield Text(f"\n{review.MAY_BREAK}", _TONES["breaks"])
        yield from render_problems(read.breaks, everything)
    if read.replaced or read.stranded:
        yield Text(f"\n{review.REPLACES}", _TONES["replaces"])
        yield from (part for entry in read.replaced for part in _entry(entry, len(entry.changes), True, everything))
        yield from render_problems(read.stranded, everything)
    if read.routine and read.tone != "routine":
        yield Text(f"\n{review.ROUTINE}", _TONES["routine"])
    budget, omitted = _ROWS, 0
    for entry in read.routine:
        losses = sum(change.destructive for change in entry.changes)
        most = len(entry.changes) if everything else losses + min(_ROWS_PER_TABLE, budget)
        budget -= len(entry.changes[losses:most])
        omitted += len(entry.changes[most:]) * len(entry.tables)
        yield from _entry(entry, most, everything, everything) if most else ()
    if report.other_changes:
        yield safe_text(f"\n{words.other_changes(report)}")
    if omitted:
        yield Text(f"\n{count(omitted, 'change')} not shown, none destructive: see --verbose or report.json.", "dim")
    for impact in report.impact:
        yield Text("\nDownstream of the change:", "dim")
        yield from render_impact(impact, dropped=True)
    yield from render_problems(read.others, everything)
    yield closing_line(words.summary(report), report.exit_code)


def _entry(entry: Entry, most: int, whole_texts: bool, every_table: bool) -> Iterator[RenderableType]:
    first, *others = entry.tables
    names = listing((table.name for table in entry.tables), len(entry.tables) if every_table else _NAMED)
    title, detail = (f"Each of {words.counted(entry.tables)}", names) if others else (first.name, first.yml_path)
    title += f", {review.ONCE_BUILT}" * entry.is_upcoming
    yield Text.assemble("\n", safe_text(title, "bold"), "  ", safe_text(detail, "dim"))
    grid = grid_of({"Change": 24, "Column": 22, "Old": None, "New": None})
    for change in entry.changes[:most]:
        old, new = words.shown(change.old), words.shown(change.new)
        left, right = _highlighted(*((old, new) if whole_texts else words.clipped_apart(old, new, _CHARACTERS)))
        if change.note:
            right.append(f"\n({words.printable(change.note)})", "dim")
        action = Text(f"{'!' if change.edit else ' '} {words.what(change)}", _ACTIONS.get(change.action, "cyan"))
        place = safe_text(change.column) if change.column else Text(f"({noun_of(change.urn)})", "dim")
        grid.add_row(action, place, left, right)
    if rest := len(entry.changes[most:]):
        grid.add_row(Text(f"  and {rest:,} more", "dim"))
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
        is_summed_up = words.is_summed_up(group)
        places = [f"{one.location}{f': {one.message}' * is_summed_up}" for one in group if one.location]
        most = len(places) if everything or first.stage == "validate" else _PLACES
        if is_summed_up and not everything:
            most = _PLACES if first.level == "error" else 0
        yield from (safe_text(f"  at {place}", "dim") for place in places[:most])
        if places[most:]:
            yield Text(f"  and {len(places[most:]):,} more" if most else "  --verbose lists them", "dim")
        if first.fix:
            yield safe_text(f"  fix: {first.fix}")


def render_impact(impact: Impact, dropped: bool = False) -> Iterator[RenderableType]:
    """Draw a table's downstream dependents as a tree."""
    columns = f"  {'drops ' * dropped}{', '.join(impact.columns)}" if impact.columns else ""
    trees = {impact.table: Tree(Text.assemble(safe_text(impact.table, "bold"), safe_text(columns, "yellow")))}
    for one in impact.dependents:
        lists = {"reads": one.reads, "owned by": one.owners}
        details = "; ".join([one.kind, *(f"{label} {', '.join(names)}" for label, names in lists.items() if names)])
        label = Text.assemble(safe_text(one.name), safe_text(f"  {details}", "dim"))
        trees.setdefault(one.name, trees[one.parent].add(label))
    yield trees[impact.table]
    if not impact.dependents:
        yield Text("Nothing is known to read it.", "dim")
    yield from (safe_text(caveat, "yellow") for caveat in words.caveats(impact))
