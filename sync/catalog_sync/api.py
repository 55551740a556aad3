"""catalog-sync from Python, as in an Airflow task. These names, and the fields of what they return, are stable.

`project` is the folder with datasets.yml, or any below it. Each function raises `Failed` where its command would exit
with anything but 0.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import TypeVar

from rich.console import Console, Group, RenderableType

from catalog_sync.commands.check import check as check_tables
from catalog_sync.commands.lookup import Lookup
from catalog_sync.model.problem import SyncError
from catalog_sync.model.results.commands import CheckReport, TestReport
from catalog_sync.model.results.report import Report
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.review.stage import ReviewOptions
from catalog_sync.pipeline.run import sync
from catalog_sync.project.selection.selector import Selector
from catalog_sync.report.results import render_result
from catalog_sync.report.terminal import render_problems

__all__ = ["CheckReport", "Failed", "Report", "TestReport", "check", "run", "test"]

_Folder = str | PathLike[str]
_Result = TypeVar("_Result", Report, TestReport, CheckReport)


class Failed(Exception):
    """The command would have failed. The text is what it would print, and `result` is None if it could not start."""

    def __init__(self, text: str, exit_code: int = 1, result: Report | TestReport | CheckReport | None = None) -> None:
        super().__init__(text)
        self.exit_code = exit_code
        self.result = result


def run(
    tables: Sequence[str] = (),
    *,
    project: _Folder = ".",
    catch_up: bool = True,
    fail_on_pending: bool = False,
    local: bool = False,
    workspace: _Folder | None = None,
) -> Report:
    """Run the four stages for these tables or paths, or all. Unless `catch_up`, Git wins over edits in the catalog.

    `workspace` takes the place of .catalog-sync/, for a project that cannot be written to.
    """
    with _open(project, local, workspace) as opened:
        paths = Lookup(opened.inventory).paths(_as_sequence(tables), opened.project.root)
        selector = Selector(paths, catch_up=catch_up, overwrite_edits=not catch_up)
        report = sync(opened, opened.new_log(), selector, Guards(fail_on_pending=fail_on_pending), ReviewOptions())
    for table in report.tables:
        table.changes = list(table.changes)  # unpacked, for a caller that reads or saves them in its own way
    return _raise_if_failed(opened.secrets.hidden(report))


def test(
    tables: Sequence[str] = (),
    *,
    project: _Folder = ".",
    record: bool = True,
    local: bool = False,
    workspace: _Folder | None = None,
) -> TestReport:
    """Run the data tests of these tables or paths, or all."""
    from catalog_sync.commands.test.command import run_tests

    with _open(project, local, workspace) as opened:
        paths = Lookup(opened.inventory).paths(_as_sequence(tables), opened.project.root)
        report = run_tests(opened, paths, keep_results=record)
    return _raise_if_failed(opened.secrets.hidden(report))


def check(
    tables: Sequence[str],
    *,
    project: _Folder = ".",
    max_age: timedelta | None = None,
    fail_on_unknown: bool = False,
    local: bool = False,
    workspace: _Folder | None = None,
) -> CheckReport:
    """Ask the catalog whether these tables, by name or URN, are fit for use."""
    with _open(project, local, workspace) as opened:
        report = check_tables(opened.inventory, opened.destinations, _as_sequence(tables), max_age, fail_on_unknown)
    return _raise_if_failed(opened.secrets.hidden(report))


def _as_sequence(tables: Sequence[str]) -> Sequence[str]:
    return [tables] if isinstance(tables, str) else tables


@contextmanager
def _open(project: _Folder, local: bool, workspace: _Folder | None) -> Iterator[OpenProject]:
    redact: Callable[[str], str] = str  # no secret is known until the project is open
    try:
        with OpenProject(Path(project), local, workspace=Path(workspace) if workspace else None) as opened:
            redact = opened.secrets.redact
            yield opened
    except SyncError as error:
        raise Failed(redact(_plain_text(render_problems(error.problems))), error.exit_code) from None


def _raise_if_failed(result: _Result) -> _Result:
    if result.exit_code != 0:
        raise Failed(_plain_text(render_result(result)), result.exit_code or 1, result)
    return result


def _plain_text(parts: Iterable[RenderableType]) -> str:
    buffer = StringIO()
    Console(file=buffer, width=120, color_system=None).print(Group(*parts))
    return buffer.getvalue().strip()
