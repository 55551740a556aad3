"""What the set-up commands give back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from catalog_sync.model.problem import Problem, SyncError


@dataclass(frozen=True)
class FileEdit:
    path: str
    created: bool
    diff: str = ""  # only in a dry run


@dataclass
class Written:
    dry_run: bool = False
    files: list[FileEdit] = field(default_factory=list)
    descriptions: int = 0  # that were written into them
    problems: list[Problem] = field(default_factory=list)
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
