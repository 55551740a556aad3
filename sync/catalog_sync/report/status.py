"""Formats `status` for the terminal: the counts, and then what needs attention."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from catalog_sync.model.problem import Edit, count
from catalog_sync.model.results.status import State, StatusReport, TableStatus, ValueStatus
from catalog_sync.report import words
from catalog_sync.report.terminal import closing_line, render_problems, safe_text

# These limits do not apply under --verbose.
_TABLES = 20
_VALUES = 5
_CHARACTERS = 100
_COUNTED = {"drift": "with drift", "in-sync": "in sync"}
_SECTIONS: dict[State, tuple[str, str, str]] = {
    "invalid": ("Invalid", "red", "Fix these sidecars. Until then, runs skip them."),
    "drift": (
        "Edited in the catalog",
        "yellow",
        "Take the edits with `catalog-sync import catalog --edits`, "
        "or overwrite them with `catalog-sync run PATH --overwrite-edits`.",
    ),
    "behind": ("Behind Git", "cyan", "Publish these with `catalog-sync run --catch-up`."),
    "pending": (
        "Pending",
        "blue",
        "The catalog lacks these. Once they are built, `catalog-sync run --catch-up` adds them.",
    ),
}
_UPDATE_FIRST = "Some of these may be Git's own values, from a later commit. Update this checkout, and look again."


def render_status(status: StatusReport, everything: bool = False) -> Iterator[RenderableType]:
    yield safe_text(_headline(status), "bold")
    for state in _SECTIONS:
        if tables := [table for table in status.tables if state in table.states]:
            yield from _section(state, tables, everything)
    if status.other_changes:
        yield safe_text(f"\nA run would also: {words.other_changes(status).removeprefix('Also: ')}")
    yield from render_problems(status.problems, everything)
    if errors := sum(problem.level == "error" for problem in status.problems):
        yield closing_line(f"Failed with {count(errors, 'error')}, so not every table was compared.", errors)


def _headline(status: StatusReport) -> str:
    total = count(len(status.tables), "table") + (f" in {words.scope(status)}" if status.scopes else "")
    tallies = []
    for state, number in reversed(status.counts.items()):
        if number:
            tallies.append(f"{number:,} {_COUNTED.get(state, state)}")
    return f"{total}: {', '.join(tallies)}." if tallies else f"{total}."


def _section(state: State, tables: list[TableStatus], everything: bool) -> Iterator[Text]:
    title, colour, advice = _SECTIONS[state]
    if any(_may_be_newer(table, state) for table in tables):
        title = "Different in the catalog"
        advice = _UPDATE_FIRST
    yield Text.assemble((f"\n{title}", f"bold {colour}"), (f"\n  {advice}", "dim"))
    shown = tables if everything else tables[:_TABLES]
    for table in shown:
        yield from _table(table, state, everything)
    if omitted := len(tables) - len(shown):
        yield Text(f"  and {count(omitted, 'more table')}: see --verbose", "dim")


def _may_be_newer(table: TableStatus, state: State) -> bool:
    return any(value.may_be_newer and value.state == state for value in table.values)


def _table(table: TableStatus, state: State, everything: bool) -> Iterator[Text]:
    yield Text.assemble("\n  ", safe_text(table.name, "bold"), "  ", safe_text(table.yml_path, "dim"))
    values = [value for value in table.values if value.state == state]
    shown = values if everything else values[:_VALUES]
    for value in shown:
        yield from _value(value, everything)
    if omitted := len(values) - len(shown):
        yield Text(f"    and {count(omitted, 'more value')}", "dim")
    if state == table.state:
        for problem in table.problems:
            place = f"{problem.location}: " if problem.location and problem.location.line else ""
            yield safe_text(f"    {place}{problem.message} {problem.fix}".rstrip())


def _value(value: ValueStatus, whole: bool) -> Iterator[Text]:
    if value.state == "pending":
        yield safe_text(f"    column {value.column}" if value.column else "    the whole table")
        return
    subject = words.kind_name(value.kind)
    if value.column:
        subject += f" of {value.column}"
    if who_and_when := str(Edit(value.who, value.when)):
        subject += f", changed{who_and_when}"
    yield safe_text(f"    {subject}")
    most = 10**9 if whole else _CHARACTERS
    catalog, git = words.clipped_apart(words.shown(value.catalog), words.shown(value.git), most)
    for label, text in (("Git:    ", git), ("catalog:", catalog)):
        line = " ".join(text.split())
        yield Text.assemble((f"      {label} ", "dim"), Text(line) if line else Text("(nothing)", "dim"))
