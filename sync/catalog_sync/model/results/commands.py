"""What the commands give back, apart from a run's report."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from typing import Any, Literal

from catalog_sync.model.problem import Difference, Location, Problem, SyncError

MEASURES = ("sidecar", "owner", "description", "columns")
Status = Literal["passed", "failed", "error", "unknown"]
Verdict = Literal["fit", "unfit", "unknown"]
Removal = Literal[
    "dropped-column",
    "renamed-column",
    "added-column",
    "reordered-columns",
    "changed-type",
    "deleted-model",
    "renamed-model",
    "other-table",
]


@dataclass(frozen=True)
class FileEdit:
    path: str
    created: bool
    diff: str = ""  # only in a dry run
    content: bytes = field(default=b"", repr=False)  # only in a dry run, and not printed


@dataclass
class Written:
    dry_run: bool = False
    files: list[FileEdit] = field(default_factory=list)
    descriptions: int = 0  # that were written into them
    problems: list[Problem] = field(default_factory=list)
    exit_code: int = 0


@dataclass(frozen=True)
class TakenEdit:
    table: str
    location: Location
    value: Difference


@dataclass
class ImportedEdits(Written):
    """Drift that was not taken is among the problems, each with its table as `subject`."""

    edits: list[TakenEdit] = field(default_factory=list)


@dataclass(frozen=True)
class RemovedColumn:
    """An entry that was taken out of a sidecar, with all that it held."""

    name: str
    location: Location  # where it was
    values: dict[str, Any]  # its other keys, such as `description`, as they were written
    comments: list[str]


@dataclass
class Drafted(Written):
    removed: list[RemovedColumn] = field(default_factory=list)


@dataclass(frozen=True)
class Confirmation:
    path: str
    column: str  # empty for the table
    text: str  # empty unless it is known
    confirmed: str


@dataclass
class Confirmed(Written):
    confirmations: list[Confirmation] = field(default_factory=list)


@dataclass(frozen=True)
class StaleReport:
    """Each stale description is a problem with a `doubt`. The others say what could not be checked."""

    sidecars: int  # that were looked at
    problems: list[Problem]
    exit_code: int = 0


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "skipped", "warning", "failed"]
    message: str
    fix: str = ""
    exit_code: int = 0

    @classmethod
    def of(cls, subject: str, problem: Problem) -> "Finding":
        message = f"{problem.location}: {problem.message}" if problem.location else problem.message
        if problem.level == "error":
            return cls(subject, "failed", message, problem.fix, problem.exit_code)
        return cls(subject, "warning", message, problem.fix)


def tried(subject: str, check: Iterator[Finding]) -> Iterator[Finding]:
    """Yield a check's findings, and its error as one more."""
    try:
        yield from check
    except SyncError as error:
        yield from (Finding.of(subject, problem) for problem in error.problems)


@dataclass(frozen=True)
class Counts:
    models: int = 0
    with_sidecar: int = 0
    with_owner: int = 0
    with_description: int = 0
    columns_in_git: int = 0
    columns_only_in_catalog: int = 0
    columns_undescribed: int = 0
    columns_inherited: int = 0  # or described by default

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(left + right for left, right in zip(astuple(self), astuple(other), strict=True)))

    @property
    def columns(self) -> int:
        return self.columns_in_git + self.columns_inherited + self.columns_only_in_catalog + self.columns_undescribed

    def percent(self, measure: str) -> float | None:
        """Return None where there is nothing to measure."""
        part, whole = {
            "sidecar": (self.with_sidecar, self.models),
            "owner": (self.with_owner, self.models),
            "description": (self.with_description, self.models),
            "columns": (self.columns - self.columns_undescribed, self.columns),
        }[measure]
        return 100 * part / whole if whole else None


@dataclass(frozen=True)
class Coverage:
    directories: dict[str, Counts] = field(default_factory=dict)
    total: Counts = Counts()


@dataclass
class Todo:
    table: str
    urn: str
    path: str
    lacks: list[str]  # of `owner`, `description` and `columns`
    columns: list[str]  # that have no description
    command: str
    dependents: int = 0  # the project's tables that are made from it, at any distance


@dataclass(frozen=True)
class TodoList:
    tables: list[Todo]  # most depended on first
    from_sql_alone: bool = False


@dataclass(frozen=True)
class ColumnTodo:
    table: str
    column: str
    path: str
    heirs: int  # the other undescribed columns that are copies of it


@dataclass(frozen=True)
class ColumnTodoList:
    columns: list[ColumnTodo]  # those with the most heirs first
    from_sql_alone: bool = False
    all_inherit: bool = True  # every model that has one of the heirs has a sidecar, and `inherit` on


@dataclass(frozen=True)
class Movement:
    directory: str
    before: Counts
    after: Counts


@dataclass(frozen=True)
class TestResult:
    table: str
    column: str
    test: str
    status: Status
    detail: str
    location: Location
    rows: int | None = None  # that were read
    failing_rows: int | None = None
    recorded: bool = False


@dataclass
class TestReport:
    results: list[TestResult] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    exit_code: int = 0


@dataclass(frozen=True)
class TestRun:
    """The latest run of a test in the catalog, whoever defined the test."""

    name: str
    status: Status
    detail: str
    time_ms: int = 0


@dataclass(frozen=True)
class Signal:
    name: str
    status: Status
    detail: str


@dataclass(frozen=True)
class Health:
    table: str
    urn: str
    verdict: Verdict
    signals: list[Signal]


@dataclass(frozen=True)
class CheckReport:
    tables: list[Health]
    exit_code: int


@dataclass
class Dependent:
    name: str
    urn: str  # empty for a model whose table is unknown
    kind: str  # "model" if the repository's SQL shows it, "test" for a data test, or else DataHub's type of entity
    parent: str  # the name of what it reads
    path: str = ""
    reads: list[str] = field(default_factory=list)  # those of the parent's columns that are in question
    owners: list[str] = field(default_factory=list)
    passes_on: bool = False  # it only copies those columns without naming them, as `SELECT *` does
    why: str = ""  # how it depends on columns that it does not name


@dataclass
class Impact:
    table: str
    urn: str
    columns: list[str] = field(default_factory=list)  # those asked about; in a plan, those that the SQL drops
    dependents: list[Dependent] = field(default_factory=list)  # nearest first, each once
    is_complete: bool = True
    unread: list[str] = field(default_factory=list)  # SQL files that may name it, and are not understood
    from_sql_alone: bool = False  # no catalog was asked


@dataclass
class Breakage:
    """Something that a change takes away or alters, and that is still read."""

    table: str
    urn: str
    what: Removal
    columns: list[str] = field(default_factory=list)
    new_name: str = ""
    dependents: list[Dependent] = field(default_factory=list)  # nearest first, each once
    from_sql_alone: bool = False  # the catalog was out of reach
    is_complete: bool = True
    old_type: str = ""
    new_type: str = ""
