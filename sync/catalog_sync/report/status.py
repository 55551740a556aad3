"""Formats `status` for the terminal: the counts, and then what needs attention."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from catalog_sync.model.change import Change
from catalog_sync.model.problem import Edit, count
from catalog_sync.model.results.status import State, StatusReport, TableStatus, Value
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
        "or overwrite them with `catalog-sync run SIDECAR --overwrite-edits`.",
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
    counted = [f"{n:,} {_COUNTED.get(state, state)}" for state, n in reversed(status.counts.items()) if n]
    total = count(len(status.tables), "table")
    yield safe_text(f"{total} in {words.scope(status)}{': ' * bool(counted)}{', '.join(counted)}.", "bold")
    for state, (title, colour, advice) in _SECTIONS.items():
        if tables := [table for table in status.tables if state in table.states]:
            if any(value.may_be_newer and value.state == state for table in tables for value in table.values):
                title, advice = "Different in the catalog", _UPDATE_FIRST
            yield Text.assemble((f"\n{title}", f"bold {colour}"), (f"\n  {advice}", "dim"))
            for table in tables[: None if everything else _TABLES]:
                yield from _table(table, state, everything)
            if tables[_TABLES:] and not everything:
                yield Text(f"  and {count(len(tables) - _TABLES, 'more table')}: see --verbose", "dim")
    if status.other_changes:
        yield safe_text(f"\nA run would also: {words.other_changes(status).removeprefix('Also: ')}")
    yield from render_problems(status.problems, everything)
    if errors := sum(problem.level == "error" for problem in status.problems):
        yield closing_line(f"Failed with {count(errors, 'error')}, so not every table was compared.", errors)


def _table(table: TableStatus, state: State, everything: bool) -> Iterator[Text]:
    yield Text.assemble("\n  ", safe_text(table.name, "bold"), "  ", safe_text(table.yml_path, "dim"))
    values = [value for value in table.values if value.state == state]
    for value in values[: None if everything else _VALUES]:
        yield from _value(value, everything)
    if values[_VALUES:] and not everything:
        yield Text(f"    and {count(len(values) - _VALUES, 'more value')}", "dim")
    for problem in table.problems if state == table.state else ():
        place = f"{problem.location}: " if problem.location and problem.location.line else ""
        yield safe_text(f"    {place}{problem.message} {problem.fix}".rstrip())


def _value(value: Value, whole: bool) -> Iterator[Text]:
    if value.state == "pending":
        yield safe_text(f"    column {value.column}" if value.column else "    the whole table")
        return
    edit = Edit(value.who, value.when)
    subject = words.kind_name(value.kind) + (f" of {value.column}" if value.column else "")
    yield safe_text(f"    {subject}" + (f", changed{edit}" if str(edit) else ""))
    sides = Change("", value.kind, "replace", None, value.catalog, value.git)
    catalog, git = words.old_and_new(sides, 10**9 if whole else _CHARACTERS)
    for label, text in (("Git:    ", git), ("catalog:", catalog)):
        yield Text.assemble((f"      {label} ", "dim"), Text(" ".join(text.split())) or Text("(nothing)", "dim"))
