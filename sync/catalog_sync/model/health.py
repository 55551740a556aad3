"""What `test` and `check` give back."""

from dataclasses import dataclass, field
from typing import Literal

from catalog_sync.model.problem import Location, Problem

Status = Literal["passed", "failed", "error", "unknown"]
Verdict = Literal["fit", "unfit", "unknown"]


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
