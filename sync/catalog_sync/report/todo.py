"""Formats `coverage --todo`, for the terminal and as Markdown."""

from collections.abc import Iterator

from rich.text import Text

from catalog_sync.model.problem import count
from catalog_sync.model.results.commands import Todo, TodoList
from catalog_sync.report.quoting import code, grid
from catalog_sync.report.words import printable

_LISTED = 20
_COLUMNS = 3
_OFFLINE = "No catalog is configured, so this comes from the SQL and the sidecars alone."


def render_todo(todo: TodoList, everything: bool = False) -> Iterator[Text]:
    shown = todo.tables if everything else todo.tables[:_LISTED]
    for task in shown:
        yield Text.assemble((printable(task.table), "bold"), (f"  {count(task.dependents, 'dependent')}", "dim"))
        lacks = _lacks(task)
        names = ", ".join(task.columns[:_COLUMNS])
        if len(task.columns) > _COLUMNS:
            names += ", …"
        if names:
            lacks += f" ({names})"
        yield Text(printable(f"  lacks {lacks}"))
        yield Text(printable(f"  {task.command}"), "cyan")
    summary = _summary(todo, len(shown))
    yield Text(f"\n{summary}" if shown else summary)


def todo_as_markdown(todo: TodoList, everything: bool = False) -> str:
    shown = todo.tables if everything else todo.tables[:_LISTED]
    summary = _summary(todo, len(shown))
    if not shown:
        return summary
    rows = [[_cell(task.table), f"{task.dependents:,}", _lacks(task), _cell(task.command)] for task in shown]
    return grid(["Table", "Dependents", "Lacks", "Run"], rows) + f"\n\n{summary}"


def _lacks(task: Todo) -> str:
    phrases = {"owner": "an owner", "description": "a description"}
    column_text = f"text for {count(len(task.columns), 'column')}"
    return ", ".join(phrases.get(missing, column_text) for missing in task.lacks)


def _summary(todo: TodoList, shown: int) -> str:
    summary = f"{count(len(todo.tables), 'table')} to document." if todo.tables else "Nothing is left to document."
    if shown < len(todo.tables):
        summary += f" These are the first {shown}, and --verbose lists all."
    if todo.from_sql_alone:
        summary += f" {_OFFLINE}"
    return summary


def _cell(text: str) -> str:
    # Not `quoting.cell`, which would cut a long command short.
    return code(text).replace("|", r"\|")
