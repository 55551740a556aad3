"""Formats `coverage --todo`, for the terminal and as Markdown."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from catalog_sync.model.problem import count
from catalog_sync.model.results.commands import ColumnTodo, ColumnTodoList, Todo, TodoList
from catalog_sync.report.quoting import code, grid
from catalog_sync.report.terminal import grid_of, safe_text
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
    summary = _summary(len(todo.tables), "table", len(shown), todo.from_sql_alone)
    yield Text(f"\n{summary}" if shown else summary)


def todo_as_markdown(todo: TodoList, everything: bool = False) -> str:
    shown = todo.tables if everything else todo.tables[:_LISTED]
    summary = _summary(len(todo.tables), "table", len(shown), todo.from_sql_alone)
    if not shown:
        return summary
    rows = [[_cell(task.table), f"{task.dependents:,}", _lacks(task), _cell(task.command)] for task in shown]
    return grid(["Table", "Dependents", "Lacks", "Run"], rows) + f"\n\n{summary}"


def render_columns(todo: ColumnTodoList, everything: bool = False) -> Iterator[RenderableType]:
    shown = todo.columns if everything else todo.columns[:_LISTED]
    if shown:
        table = grid_of({"Column": None, "Copies": 7, "Describe it in": None})
        for column in shown:
            table.add_row(safe_text(_column_name(column), "bold"), f"{column.heirs:,}", safe_text(column.path, "dim"))
        yield table
        yield Text()
    yield Text(_columns_summary(todo, len(shown)))


def columns_as_markdown(todo: ColumnTodoList, everything: bool = False) -> str:
    shown = todo.columns if everything else todo.columns[:_LISTED]
    rows = [[_cell(_column_name(column)), f"{column.heirs:,}", _cell(column.path)] for column in shown]
    summary = _columns_summary(todo, len(shown))
    return grid(["Column", "Copies", "Describe it in"], rows) + f"\n\n{summary}" if shown else summary


def _column_name(column: ColumnTodo) -> str:
    return ".".join([*column.table.split(".")[-2:], column.column])


def _columns_summary(todo: ColumnTodoList, shown: int) -> str:
    summary = _summary(len(todo.columns), "column", shown, todo.from_sql_alone)
    if not todo.all_inherit:
        summary += " A copy inherits only if its model has a sidecar, and datasets.yml has `inherit: true`."
    return summary


def _lacks(task: Todo) -> str:
    phrases = {"owner": "an owner", "description": "a description"}
    column_text = f"text for {count(len(task.columns), 'column')}"
    return ", ".join(phrases.get(missing, column_text) for missing in task.lacks)


def _summary(total: int, noun: str, shown: int, from_sql_alone: bool) -> str:
    summary = f"{count(total, noun)} to document." if total else "Nothing is left to document."
    if shown < total:
        summary += f" These are the first {shown}, and --verbose lists all."
    if from_sql_alone:
        summary += f" {_OFFLINE}"
    return summary


def _cell(text: str) -> str:
    # Not `quoting.cell`, which would cut a long command short.
    return code(text).replace("|", r"\|")
