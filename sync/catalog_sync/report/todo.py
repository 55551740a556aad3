"""Formats `coverage --todo`, for the terminal and as Markdown."""

import re
from collections.abc import Iterator

from rich.text import Text

from catalog_sync.model.problem import count
from catalog_sync.model.results.commands import Todo, TodoList
from catalog_sync.report.words import printable

_LISTED, _COLUMNS = 20, 3
_OFFLINE = "No catalog is configured, so this comes from the SQL and the sidecars alone."


def render_todo(todo: TodoList, everything: bool = False) -> Iterator[Text]:
    for one in (shown := todo.tables if everything else todo.tables[:_LISTED]):
        yield Text.assemble((printable(one.table), "bold"), (f"  {count(one.dependents, 'dependent')}", "dim"))
        names = ", ".join(one.columns[:_COLUMNS]) + ", …" * bool(one.columns[_COLUMNS:])
        yield Text(printable(f"  lacks {_lacks(one)}" + (f" ({names})" if names else "")))
        yield Text(printable(f"  {one.command}"), "cyan")
    yield Text("\n" * bool(shown) + _summary(todo, len(shown)))


def todo_as_markdown(todo: TodoList, everything: bool = False) -> str:
    shown = todo.tables if everything else todo.tables[:_LISTED]
    rows = [f"| {_cell(one.table)} | {one.dependents:,} | {_lacks(one)} | {_cell(one.command)} |" for one in shown]
    grid = ["| Table | Dependents | Lacks | Run |", "| --- | --- | --- | --- |", *rows, ""] if rows else []
    return "\n".join([*grid, _summary(todo, len(shown))])


def _lacks(one: Todo) -> str:
    words = {"owner": "an owner", "description": "a description"}
    return ", ".join(words.get(what, f"text for {count(len(one.columns), 'column')}") for what in one.lacks)


def _summary(todo: TodoList, shown: int) -> str:
    parts = [f"{count(len(todo.tables), 'table')} to document." if todo.tables else "Nothing is left to document."]
    parts += [f"These are the first {shown}, and --verbose lists all."] if shown < len(todo.tables) else []
    return " ".join([*parts, *[_OFFLINE] * todo.from_sql_alone])


def _cell(text: str) -> str:
    line = " ".join(printable(text).split()).replace("|", r"\|")
    ticks = "`" + max(re.findall("`+", line), key=len, default="")
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
