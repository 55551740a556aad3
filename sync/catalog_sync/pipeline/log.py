"""Keeps a run's report true while its stages go on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import cast

from catalog_sync.catalog.converge import Result
from catalog_sync.model.change import Change
from catalog_sync.model.packed import Packed
from catalog_sync.model.problem import EXPECTED, Problem, problems_of
from catalog_sync.model.results.report import Report, Status, TableResult
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.table import Table, Target
from catalog_sync.warehouses.imports import OWNS_PROCESS
from catalog_sync.workspace.folder import Workspace

UNPACKED_CHANGES = 100_000  # past these, memory matters more than the time to unpack


@dataclass
class Item:
    """A table of the run: why it was selected, what its sidecar wants, and its part of the report."""

    target: Target
    table: Table
    result: TableResult
    is_gone: bool = False  # it has no sidecar any more
    is_done: bool = False  # `publish` dealt with it early
    is_settled: bool = False  # a worker found nothing to do for it, so `table` comes without its columns
    upstreams: frozenset[str] = frozenset()  # of its lineage, once `publish` has worked that out


class Log:
    def __init__(self, report: Report, workspace: Workspace, secrets: Secrets) -> None:
        self._report, self._workspace, self._secrets, self._stage = report, workspace, secrets, ""
        self._active: list[str] = []
        self._changes = 0
        self._unfinished: set[str] = set()  # the stages that ran early, and have yet to run for the other tables

    @property
    def is_early(self) -> bool:
        """Tell whether this stage runs inside `validate`, for only the tables that are checked so far."""
        return len(self._active) > 1

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Run a stage. The saved report is true however it ends, even if the process is killed.

        A stage that runs early stays "running" until it has run again, and then reports on both runs.
        """
        report, self._stage, ran_early = self._report, name, name in self._unfinished
        self._active.append(name)
        self._unfinished.discard(name)
        if not ran_early:
            report.begin(name)
            self.save()
        status: Status = "failed"
        try:
            yield
            is_clean = not any(one.level == "error" and one.stage == name for one in report.problems)
            status = "done" if is_clean else "failed" if name == "validate" else "partial"
        except (Exception, KeyboardInterrupt) as error:
            if self.is_early and isinstance(error, KeyboardInterrupt):
                status = "running"  # `validate` ends it, once the report says why
                raise
            self.add(*problems_of(error))
            if not isinstance(error, EXPECTED):
                logging.getLogger(__name__).critical("Unexpected failure", exc_info=True)
        finally:
            if ran_early:  # both runs may meet the same problem, such as an outage
                report.problems = list({replace(one, stage=""): one for one in report.problems}.values())
            if self.is_early and status != "failed":
                self._unfinished.add(name)
            else:
                report.stages[name] = status
            if status == "failed" and not self.is_early:
                report.stages |= dict.fromkeys(self._unfinished, status)
            self._active.pop()
            self._stage = self._active[-1] if self._active else name
            self.save()

    def save(self) -> None:
        self._report.settle()
        self._workspace.save_report(self._report)

    def add(self, *problems: Problem, item: Item | None = None) -> None:
        for problem in problems:
            if item:
                location = problem.location or item.table.location
                problem = replace(problem, subject=str(item.target.name), location=location)
            message = self._secrets.redact(problem.message)
            self._report.problems.append(replace(problem, message=message, stage=self._stage))

    def add_changes(self, changes: list[Change], table: TableResult | None = None) -> None:
        staged = [replace(change, stage=self._stage) for change in changes]
        self._changes += len(staged)
        if not table:
            self._report.other_changes += staged
        elif staged:
            table.changes = [*table.changes, *staged]
            if self._changes > UNPACKED_CHANGES and OWNS_PROCESS.is_set():  # `api` promises a real list
                table.changes = cast("list[Change]", Packed(table.changes))

    def add_result(self, result: Result, item: Item | None = None) -> None:
        self.add_changes(result.changes, item.result if item else None)
        self.add(*result.all_problems, item=item)
