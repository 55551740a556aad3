"""The terminal: results on standard output, progress and logs on standard error."""

import logging
import os
import re
import shlex
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, NoReturn, TypeVar

import click
from rich.console import Console, RenderableType
from rich.text import Text

from catalog_sync.cli.signals import stop_on_signal
from catalog_sync.model.codec import json_pieces
from catalog_sync.model.problem import EXPECTED, Problem, problems_of
from catalog_sync.model.results.report import Report
from catalog_sync.model.secrets import Secrets
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.project.config.file import project_root
from catalog_sync.report import actions
from catalog_sync.report.results import render_result
from catalog_sync.report.terminal import render_problems
from catalog_sync.workspace.folder import Workspace

if TYPE_CHECKING:
    from rich.progress import Progress

_LINE_EVERY = 250  # steps between two lines of progress where there is no terminal
_COMMAND = re.compile(r"`catalog-sync (?:run|plan|status|import catalog)\b[^`]*(?=`)")

_Value = TypeVar("_Value")


class Terminal:
    """Prints what a command has to say, in the chosen format and with secrets hidden."""

    def __init__(self, output_format: str, verbose: bool, uses_cache: bool = True) -> None:
        self.format = output_format
        self._uses_cache = uses_cache
        self.verbose = verbose
        self._json = output_format == "json"
        self.secrets = Secrets(os.environ)
        self._errors = _console(stderr=True)
        self._workspace: Workspace | None = None

    @cached_property
    def _bars(self) -> "Progress":
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        return Progress(*columns, console=self._errors, transient=True, redirect_stdout=False)

    @contextmanager
    def open_project(self, local: bool) -> Iterator[OpenProject]:
        """Open the project of the current folder, with its progress and logs on standard error."""
        with (
            self.library_logs(),
            OpenProject(Path.cwd(), local, self._progress, secrets=self.secrets, uses_cache=self._uses_cache) as opened,
        ):
            if self._errors.is_terminal:
                opened.callback(self._bars.stop)
            self._workspace = opened.workspace
            yield opened

    @contextmanager
    def exit_on_failure(self) -> Iterator[None]:
        """Print any exception as problems, and exit with their exit code."""
        try:
            with stop_on_signal(lambda: self._workspace):
                yield
        except (Exception, KeyboardInterrupt) as error:
            problems = self.secrets.hidden(self.explain(error))
            exit_code = max(problem.exit_code for problem in problems)
            if self._json:
                _echo_json({"exit_code": exit_code, "problems": problems})
            else:
                _, *lines = render_problems(problems)  # the first part is a blank line
                _print(self._errors, lines)
            sys.exit(exit_code)

    def explain(self, error: BaseException) -> list[Problem]:
        """Turn an exception into problems. For an unexpected one, also log the traceback."""
        if not isinstance(error, EXPECTED):
            self._log("".join(traceback.format_exception(error)))
        return [replace(problem, message=self.secrets.redact(problem.message)) for problem in problems_of(error)]

    def print_result(self, value: _Value, render: Callable[[_Value], Iterable[RenderableType]]) -> None:
        # Secrets are hidden before rendering, which may cut one short or wrap it.
        value = self.secrets.hidden(value)
        if self._json:
            _echo_json(value)
        else:
            _print(_console(), render(value))

    def finish(self, result: object, *closing: str) -> NoReturn:
        """Print a command's result and any closing lines, and exit with the result's exit code if it has one."""
        self.print_result(result, lambda shown: [*self._rendered(shown), *map(Text, closing)])
        sys.exit(getattr(result, "exit_code", 0))

    def _rendered(self, result: object) -> list[RenderableType]:
        """Render a result. A run that has written something names its journal, above its last line."""
        parts = list(render_result(result, self.verbose))
        if isinstance(result, Report) and self._workspace:
            journal = self._workspace.path / "runs" / f"{result.run_id}.jsonl"
            has_changes = result.other_changes or any(table.changes for table in result.tables)
            if journal.exists() and (has_changes or result.exit_code):  # a failed run may not know of all its writes
                command = f"catalog-sync undo {shlex.quote(os.path.relpath(journal))}"
                parts.insert(-1, Text(f"\nTo undo this from its journal: `{command}`", "dim"))
        return list(map(_with_local, parts)) if getattr(result, "local", False) else parts

    def skip(self, reason: str) -> NoReturn:
        """Say why there is nothing to do, and exit with 0."""
        self.print_result({"exit_code": 0, "skipped": reason}, lambda _: [reason])
        sys.exit(0)

    def print_with_annotations(self, report: Report) -> None:
        """Print a report, and on GitHub's runner also its problems as annotations."""
        self.print_result(report, self._rendered)
        if _on_runner():
            folder = os.path.relpath(project_root(Path.cwd()), os.getenv("GITHUB_WORKSPACE") or ".")
            prefix = "" if folder == "." else f"{Path(folder).as_posix()}/"
            click.echo(actions.annotations(self.secrets.hidden(report.problems), prefix), nl=False, err=self._json)

    def _progress(self, label: str, total: int) -> Callable[[], None]:
        if self._errors.is_terminal:
            self._bars.start()
            task = self._bars.add_task(label, total=total)
            return lambda: self._bars.advance(task)
        if total:
            self._log(f"{label} ({total:,})")
        steps = count(1)

        def advance() -> None:
            step = next(steps)
            if step % _LINE_EVERY == 0:
                self._log(f"{label}: {step:,} of {total:,}")

        return advance

    def _log(self, text: str) -> None:
        click.echo(actions.inert(self.secrets.redact(text)), err=True)

    @contextmanager
    def library_logs(self) -> Iterator[None]:
        """Send libraries' logs to standard error, but never at DEBUG, where they log whole requests."""
        handler = logging.StreamHandler(SimpleNamespace(write=lambda line: self._log(line.removesuffix("\n"))))
        handler.setLevel(logging.INFO if self.verbose else logging.CRITICAL)
        handler.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
        root = logging.getLogger()
        level = root.level
        root.addHandler(handler)
        root.setLevel(handler.level)
        logging.captureWarnings(True)
        try:
            yield
        finally:
            logging.captureWarnings(False)
            root.setLevel(level)
            root.removeHandler(handler)


def _with_local(part: RenderableType) -> RenderableType:
    """Add `--local` to each command that a line suggests. Pasted without it, one would reach the real services."""
    if isinstance(part, Text):
        for match in reversed(list(_COMMAND.finditer(part.plain))):
            if "--local" not in match[0]:
                part = part[: match.end()] + Text(" --local") + part[match.end() :]
    return part


def _on_runner() -> bool:
    return os.getenv("GITHUB_ACTIONS") == "true"


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")  # a description may not fit the console's encoding
    knows_width = stream.isatty() or os.getenv("COLUMNS")
    return Console(stderr=stderr, width=None if knows_width else 120)


def _print(console: Console, parts: Iterable[RenderableType]) -> None:
    for part in parts:
        with console.capture() as captured:
            # Lines are left for the terminal to wrap, so that a path or a command can be copied whole.
            console.print(part, soft_wrap=isinstance(part, Text))
        console.file.write(actions.inert(captured.get()) if _on_runner() else captured.get())
    console.file.flush()


def _echo_json(value: object) -> None:
    # GitHub's runner takes `##[` for a command. The escape keeps the JSON's meaning.
    sys.stdout.writelines(piece.replace("##[", "#\\u0023[") for piece in json_pieces(value))
    click.echo()
