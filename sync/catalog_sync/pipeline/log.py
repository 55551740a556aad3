"""Keeps a run's report. Stages only yield what they find, and this module alone puts that into the report."""

import logging
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

from catalog_sync.deciding.compare import WAREHOUSE_DESCRIPTION
from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import EXPECTED, Exit, Problem, exit_code_of, problems_of
from catalog_sync.model.results.commands import Breakage, Impact, Movement
from catalog_sync.model.results.report import DatasetTarget, Report, Scope, TableResult
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.table import Target
from catalog_sync.pipeline.task import Named, ReportItem, Selected, Stage, TableOutcome, TagsFollowedAgain, Task
from catalog_sync.workspace.folder import Workspace
from catalog_sync.workspace.packed import PackedChanges
from catalog_sync.workspace.spill import Spill

STAGES = ("validate", "recipe", "ingest", "publish")

_Value = TypeVar("_Value")


class Log:
    """The saved report is true however a run ends, even if its process is killed."""

    def __init__(self, report: Report, workspace: Workspace, secrets: Secrets) -> None:
        self.report, self._workspace, self._secrets = report, workspace, secrets
        self.awaits_review = False  # until `add` has had it, no saved report says that the run succeeded
        self._stage = ""
        self._begun: set[str] = set()
        self._blocked: set[str] = set()  # the stages that a failure keeps from running
        self._said: set[Problem] = set()  # by `validate`, or by this stage in an earlier batch
        self._urls: dict[str, str] = {}  # of the tasks that have been named
        self._rows: dict[str, TableResult] = {}  # by sidecar, and by id
        self._spill = Spill()
        for row in report.tables:
            self._index(row)

    @property
    def has_passed_validation(self) -> bool:
        return self._is_clean("validate")

    @property
    def has_stopped(self) -> bool:
        """Tell whether a failure keeps any stage from going on."""
        return bool(self._blocked)

    def _is_clean(self, stage: str) -> bool:
        return not any(problem.level == "error" and problem.stage == stage for problem in self.report.problems)

    def record(self, stage: str, work: Stage[_Value], has_more: bool = False) -> _Value | None:
        """Run a stage for one batch, and return what it returns. It stays "running" while it `has_more` to do.

        Return None if it fails. After that, neither it nor a later stage is run again.
        """
        if stage in self._blocked:
            return None
        is_first = stage not in self._begun
        self._stage, value = stage, None
        try:
            if is_first:
                self._begin(stage)
            value = self._consume(work)
            self._end_batch(stage, has_more)
        except (Exception, KeyboardInterrupt) as error:
            self._fail(stage, error)
        # Saving a large report after every batch would take longer than the batches.
        is_news = is_first or self.report.stages[stage] != "running"
        # In a whole run, the next stage or the review saves it in a moment. Only what was published must not wait.
        if is_news and (stage == "publish" or not self.awaits_review):
            self.save()
        elif is_news:
            self.report.settle()
        return value

    def add(self, items: Iterable[ReportItem]) -> None:
        """Record what is found outside the stages."""
        self._said = set()
        has_changed = self.awaits_review
        for item in items:
            self._apply(item)
            has_changed = True
        self.awaits_review = False
        if has_changed:  # the last stage has saved the rest
            self.save()

    def save(self) -> None:
        self.report.settle()
        saved = self.report
        last = next(reversed(saved.stages), "")
        if self.awaits_review and saved.stages.get(last) == "done":
            saved = replace(saved, stages={**saved.stages, last: "running"}, exit_code=None)
        self._workspace.save_report(saved)

    def _begin(self, stage: str) -> None:
        self._begun.add(stage)
        self.report.begin(stage)
        # Running a stage again forgets its error, which may be all that said why the later ones stopped.
        if exit_code_of(self.report.problems) == Exit.DONE:
            for name, status in self.report.stages.items():
                if status == "failed":
                    problem = Problem("stage-order", f"`{name}` did not finish.", "Run it again.", stage=name)
                    self.report.problems.append(problem)
        self.save()

    def _consume(self, work: Stage[_Value]) -> _Value:
        self._note_what_was_said()
        with closing(work):
            try:
                while True:
                    self._apply(next(work))
            except StopIteration as end:
                value: _Value = end.value
                return value

    def _end_batch(self, stage: str, has_more: bool) -> None:
        is_clean = self._is_clean(stage)
        if stage == "validate" and not is_clean:
            self._block(STAGES[1:])  # the other sidecars are still checked
        if stage == "validate" and not has_more:
            self.report.tables.sort(key=lambda row: (row.kind == "dataset", row.yml_path))
        if stage == "publish" and not has_more:  # or their order would show which tables the cache left out
            paths = {row.name: row.yml_path for row in self.report.tables if row.reason == "catch-up" and row.name}
            self.report.problems.sort(key=lambda problem: paths.get(problem.subject, ""))
        if not has_more:
            self.report.stages[stage] = "done" if is_clean else "failed" if stage == "validate" else "partial"

    def _fail(self, stage: str, error: BaseException) -> None:
        self._said = set()
        for problem in problems_of(error):
            self._apply(problem)
            # An outage that stopped `publish` may go on to stop `ingest` in the next batch. It is reported once.
            *earlier, new = self.report.problems
            repeats = {replace(new, stage=name) for name in self._begun}
            self.report.problems = [known for known in earlier if known not in repeats] + [new]
        if not isinstance(error, EXPECTED):
            logging.getLogger(__name__).critical("Unexpected failure", exc_info=error)
        self.report.stages[stage] = "failed"
        if isinstance(error, KeyboardInterrupt):
            self._block(STAGES)
        elif stage in STAGES:
            self._block(STAGES[STAGES.index(stage) :])

    def _block(self, stages: Iterable[str]) -> None:
        for stage in stages:
            self._blocked.add(stage)
            if stage in self._begun and self.report.stages.get(stage) == "running":
                self.report.stages[stage] = "failed"

    def _apply(self, item: ReportItem) -> None:  # noqa: C901
        report = self.report
        match item:
            case TableOutcome():
                self._add_outcome(item)
            case TableResult():
                report.tables.append(item)
                self._index(item)
            case Problem():
                self._add_problem(item)
            case Change():
                report.other_changes.append(replace(item, stage=self._stage))
            case Selected():
                report.base, report.overwrite_edits = item.base, item.overwrite_edits
                report.models_without_sidecar = item.models_without_sidecar
            case Named():
                self._rename(item)
            case Scope():
                report.scopes = sorted({*report.scopes, item})
            case Target():
                report.removed_sidecars.append(item)
            case DatasetTarget():
                report.datasets.append(item)
            case TagsFollowedAgain():
                self._forget_sensitive_tags(item.names)
            case Impact():
                report.impact.append(item)
            case Breakage():
                report.breaking.append(item)
            case Movement():
                report.coverage.append(item)

    def _add_outcome(self, outcome: TableOutcome) -> None:
        task = outcome.task
        row = self._row_of(task)
        if row is None:
            # Every catch-up looks at the sidecars that went long ago, which is no news once nothing is left of them.
            if not (outcome.changes or outcome.problems):
                return
            row = self._add_row(task)
        if outcome.changes and row.reason == "catch-up":  # its inherited text may follow the change
            row.reason = task.target.reason
        if changes := [replace(change, stage=self._stage) for change in outcome.changes]:
            row.changes = PackedChanges(_joined(list(row.changes), changes), self._spill)
        row.upcoming += outcome.upcoming
        row.ingestion = outcome.ingestion or row.ingestion
        row.published = (outcome.is_published or row.published) and not outcome.has_more
        for problem in outcome.problems:
            location = problem.location or task.table.location
            self._add_problem(replace(problem, subject=str(task.target.name), location=location))
        if task.is_gone and outcome.is_published and not row.changes:  # an earlier `publish` may have listed it
            self._drop_if_silent(row)

    def _drop_if_silent(self, row: TableResult) -> None:
        if not any(problem.subject == row.name for problem in self.report.problems):
            self.report.tables = [other for other in self.report.tables if other is not row]

    def _add_problem(self, problem: Problem) -> None:
        problem = replace(problem, message=self._secrets.redact(problem.message), stage="")
        if problem not in self._said:
            self.report.problems.append(replace(problem, stage=self._stage))

    def _note_what_was_said(self) -> None:
        stages = {"validate", self._stage}
        self._said = {replace(problem, stage="") for problem in self.report.problems if problem.stage in stages}

    def _forget_sensitive_tags(self, names: frozenset[str]) -> None:
        self.report.problems = [
            problem
            for problem in self.report.problems
            if problem.effect is not Effect.SENSITIVE or problem.subject not in names
        ]
        self._note_what_was_said()

    def _index(self, row: TableResult) -> None:
        self._rows.setdefault(row.yml_path, row)
        self._rows.setdefault(row.urn, row)

    def _row_of(self, task: Task) -> TableResult | None:
        has_own_file = not (task.is_gone or task.table.is_dataset)
        return self._rows.get(task.target.yml_path if has_own_file else task.urn)

    def _add_row(self, task: Task) -> TableResult:
        target = task.target
        row = TableResult(target.yml_path, target.reason, str(target.name), target.urn, self._urls.get(task.urn, ""))
        if task.table.is_dataset:
            row.kind = "dataset"
        else:
            row.ingestion = "skipped"
        self._apply(row)
        return row

    def _rename(self, named: Named) -> None:
        task, report = named.task, self.report
        # Once tables have their names, the report is about their projects, and not about all that the recipes have.
        report.scopes = sorted({*report.scopes, named.scope}) if self._urls else [named.scope]
        self._urls[task.urn] = named.url
        if task.table.is_dataset and task.urn != named.earlier_urn:
            for dataset in report.datasets:
                if dataset.target.urn == named.earlier_urn:
                    dataset.target = task.target
            if named.earlier_urn in self._rows:
                self._rows[task.urn] = self._rows[named.earlier_urn]
        if row := self._row_of(task):
            row.name, row.urn, row.url = str(task.target.name), task.urn, named.url


def _joined(listed: list[Change], changes: list[Change]) -> list[Change]:
    """List changes. A text that is withdrawn and then inherited takes two writes, but is one change or none."""
    withdrawn = {(change.kind, change.column, change.stage): change for change in listed if _is_withdrawal(change)}
    for change in changes:
        earlier = withdrawn.pop((change.kind, change.column, change.stage), None)
        if earlier and change.action == "add":
            listed.remove(earlier)
            if earlier.old == change.new:
                continue
            if earlier.old:
                change = replace(change, action="replace", old=earlier.old, destructive=True)
        listed.append(change)
    return listed


def _is_withdrawal(change: Change) -> bool:
    return change.action == "remove" and change.kind in (DESCRIPTION.key, WAREHOUSE_DESCRIPTION)
