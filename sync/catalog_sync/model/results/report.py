"""What a run did: the content of `report.json`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Literal, cast
from uuid import uuid4

from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Problem, exit_code_of
from catalog_sync.model.results.commands import Breakage, Impact, Movement
from catalog_sync.model.table import Reason, Target

REPORT_VERSION = 1

Mode = Literal["run", "plan"]
Status = Literal["running", "done", "partial", "failed"]
Ingestion = Literal["done", "skipped", "absent", "failed"]
Outcome = Literal["failed", "skipped", "unfinished", "held", "pending", "drift", "hidden", "changed", "unchanged"]

_OUTCOMES = (Effect.SKIPPED, Effect.HELD, Effect.PENDING, Effect.DRIFT, Effect.HIDDEN)


@dataclass(frozen=True, order=True)
class Scope:
    project: str
    env: str


@dataclass
class TableResult:
    yml_path: str
    reason: Reason
    name: str = ""
    urn: str = ""
    url: str = ""  # its page in DataHub, where the address of the UI is known
    outcome: Outcome = "unfinished"
    ingestion: Ingestion | None = None
    published: bool = False
    changes: Sequence[Change] = field(default_factory=list)  # packed during a run
    kind: Literal["table", "dataset"] = "table"
    upcoming: list[Change] = field(default_factory=list)  # what it gets once it, or a column of it, is built

    @property
    def key(self) -> str:
        """Its place in `Report.problems_by_path`. Datasets share one file, so each goes by its name."""
        return self.name if self.kind == "dataset" else self.yml_path


@dataclass
class DatasetTarget:
    """A dataset that `validate` leaves for `publish`."""

    target: Target
    entry: int | None  # its place in `datasets`, or None if it is no longer listed


@dataclass
class Report:
    run_id: str
    mode: Mode
    local: bool
    version: int = REPORT_VERSION
    exit_code: int | None = None  # None while a stage runs, so a killed run never reads as a success
    base: str | None = None
    commit: str = ""  # that is checked out
    pull_request: str = ""  # its URL
    overwrite_edits: bool = False  # Git wins for every selected value
    lower_case_urns: dict[str, bool] = field(default_factory=dict)  # by template, once its DataHub has been asked
    scopes: list[Scope] = field(default_factory=list)
    stages: dict[str, Status] = field(default_factory=dict)
    models_without_sidecar: list[str] = field(default_factory=list)
    removed_sidecars: list[Target] = field(default_factory=list)  # whose values `on_removed: withdraw` takes back
    datasets: list[DatasetTarget] = field(default_factory=list)
    tables: list[TableResult] = field(default_factory=list)
    other_changes: list[Change] = field(default_factory=list)  # to containers and the vocabulary
    coverage: list[Movement] = field(default_factory=list)
    impact: list[Impact] = field(default_factory=list)
    breaking: list[Breakage] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def begin(self, stage: str) -> None:
        """Start a stage, and forget its earlier attempt. The changes that an unfinished attempt made still count."""
        outdated = ("ingest", "publish") if stage == "ingest" else (stage,)
        finished = [name for name in outdated if self.stages.get(name) == "done"]
        for name in outdated:
            self.stages.pop(name, None)
        self.stages[stage] = "running"
        self.problems = [problem for problem in self.problems if problem.stage not in outdated]
        self.other_changes = [change for change in self.other_changes if change.stage not in finished]
        for table in self.tables:
            if finished:
                table.changes = [change for change in table.changes if change.stage not in finished]
            if "publish" in outdated:
                table.published = False
                table.upcoming = []
            if "ingest" in outdated:
                table.ingestion = None

    def settle(self) -> None:
        """Derive the exit code and each table's outcome, so that neither can disagree with the problems."""
        last_status = next(reversed(self.stages.values()), None)
        self.exit_code = None if last_status == "running" else exit_code_of(self.problems)
        by_path = self.problems_by_path()
        for table in self.tables:
            table.outcome = _outcome(table, by_path[table.key])

    def own_tables(self) -> list[TableResult]:
        """List the tables that the change or the command line selected."""
        return [table for table in self.tables if table.reason != "catch-up"]

    def problems_by_path(self) -> defaultdict[str, list[Problem]]:
        by_path: defaultdict[str, list[Problem]] = defaultdict(list)
        sidecars = {table.key for table in self.tables}
        by_name = {table.name: table.key for table in self.tables}
        for problem in self.problems:
            path = problem.location.path if problem.location else ""
            # A table's problem may lie in another file, such as the defaults in datasets.yml or the model's SQL.
            if problem.subject and path not in sidecars:
                path = by_name.get(problem.subject, path)
            by_path[path].append(problem)
        return by_path


def new_run_id() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}-{uuid4().hex[:6]}"


def failed_report(stage: str, problems: list[Problem]) -> Report:
    """Make the report of a job that failed before its run could start."""
    report = Report(new_run_id(), "run", local=False, stages={stage: "failed"})
    report.problems = [replace(problem, stage=stage) for problem in problems]
    report.settle()
    return report


def _outcome(table: TableResult, problems: list[Problem]) -> Outcome:
    # These fail the check, but not their table, which is published all the same.
    of_check = (Effect.BREAKING, Effect.IN_DOUBT) if table.published else (Effect.BREAKING,)
    if any(problem.level == "error" and problem.effect not in (*_OUTCOMES, *of_check) for problem in problems):
        return "failed"
    effects = {problem.effect for problem in problems}
    for effect in _OUTCOMES:
        if effect in effects:
            return cast("Outcome", effect.value)
    if not table.published:
        return "unfinished"
    return "changed" if table.changes else "unchanged"
