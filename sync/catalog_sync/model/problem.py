"""Problems as data, and the error that carries one."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import IntEnum
from typing import Literal

from catalog_sync.model.effects import EFFECTS, Effect
from catalog_sync.model.frozen import frozen

Level = Literal["error", "warning", "notice"]


class Exit(IntEnum):
    DONE = 0
    FILES = 1
    USAGE = 2
    SERVICE = 3
    INTERRUPTED = 130


@frozen
class Location:
    path: str
    line: int = 1
    column: int = 1

    @property
    def stem(self) -> str:
        return self.path.rpartition("/")[2].rpartition(".")[0]

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Edit:
    """Who last changed a value in the catalog, and when. Either is empty where the catalog cannot tell."""

    who: str = ""
    when: str = ""  # in ISO 8601

    def __str__(self) -> str:
        """Say it as the end of a sentence, such as ` by ana on 2026-03-02`."""
        return (f" by {self.who}" if self.who else "") + (f" on {self.when[:10]}" if self.when else "")


@dataclass(frozen=True)
class Difference:
    """A value on which Git and the catalog disagree. None is a side that has no value."""

    kind: str
    column: str | None
    git: str | None
    catalog: str | None
    who: str = ""
    when: str = ""
    may_be_newer: bool = False  # the catalog's side may come from a later commit than this checkout

    def place_in(self, table: str) -> str:
        """Name the table, without its project, and the column if there is one."""
        return ".".join(filter(None, [*table.split(".")[-2:], self.column]))


@dataclass(frozen=True)
class Rewrite:
    """A part of a formula, before and after a change. One side is empty if the part is added or removed."""

    before: str
    after: str


@dataclass(frozen=True)
class Doubt:
    """A description whose formula has changed. An empty column is the table itself, whose formula decides its rows."""

    column: str
    text: str
    path: str  # of its model
    source: str  # the table whose SQL changed, which is another one for a copy
    source_column: str
    rewrites: tuple[Rewrite, ...]
    is_copy: bool = False
    is_in_catalog: bool = False  # no sidecar has the text
    written: str = ""  # for `stale`: the commit that last wrote or confirmed the text, and its date


def confirm_command(path: str, columns: Iterable[str] = ()) -> str:
    """Write the command that confirms these descriptions of a model. An empty name is the table's own."""
    return shlex.join(["catalog-sync", "confirm", path, *(column or "--table" for column in columns)])


@dataclass(frozen=True)
class Problem:
    rule: str
    message: str
    fix: str = ""
    location: Location | None = None
    level: Level = "error"
    subject: str = ""
    exit_code: int = Exit.FILES  # what an error makes the command exit with
    stage: str = ""
    cause: str = ""  # completes "41 models …", to sum up the problems that share it
    details: tuple[str, ...] = ()  # one line each, such as the readers of a dropped column
    value: Difference | None = None  # for drift, for lost protection, and for what is pending in `status`
    doubt: Doubt | None = None
    special_effect: Effect | None = field(default=None, repr=False)  # of one case of a rule. It is not saved
    is_expected: bool = False  # a pending name that is known to be new, and so no hint
    is_dropped: bool = False  # a pending name that is known to be gone, and so no misspelling

    @property
    def effect(self) -> Effect | None:
        return self.special_effect or EFFECTS.get(self.rule)


class SyncError(Exception):
    """An expected failure: it is shown as a problem, never as a traceback."""

    exit_code = Exit.FILES

    def __init__(self, rule: str, message: str, fix: str = "", location: Location | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(rule, message, fix, location, exit_code=self.exit_code)
        self.problems = [self.problem]

    @classmethod
    def of(cls, problems: list[Problem]) -> "SyncError":
        error = cls(problems[0].rule, problems[0].message, problems[0].fix, problems[0].location)
        error.problems = [replace(problem, exit_code=cls.exit_code) for problem in problems]
        return error


class ConfigError(SyncError):
    exit_code = Exit.USAGE


class ServiceError(SyncError):
    exit_code = Exit.SERVICE


class NotFound(SyncError):
    def __init__(self, message: str, fix: str) -> None:
        super().__init__("not-in-catalog", message, fix)


class NoAccess(ConfigError):
    """A credential or a variable that is needed to reach a service is not set."""


EXPECTED = (SyncError, KeyboardInterrupt, OSError)


def problems_of(error: BaseException) -> list[Problem]:
    if isinstance(error, SyncError):
        return error.problems
    if isinstance(error, KeyboardInterrupt):
        return [Problem("interrupted", "The run was stopped.", "Run it again.", exit_code=Exit.INTERRUPTED)]
    if isinstance(error, OSError):
        return ConfigError("system", f"The system refused: {error}", "Fix the cause, and run again.").problems
    return ServiceError("bug", f"catalog-sync failed: {error!r}", "Please report it, with the traceback.").problems


def exit_code_of(problems: Iterable[Problem]) -> int:
    return max((problem.exit_code for problem in problems if problem.level == "error"), default=Exit.DONE)


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(name.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def how_to_prune(path: str) -> str:
    """Say what to do about the entry of a column that is dropped."""
    command = shlex.join(["catalog-sync", "draft", "--prune", path])
    return f"Remove its entry with `{command}`. If it has a new name, rename the entry and add `renamed_from`."


class Hints:
    """Gives only the first few "did you mean" hints, since each one compares the name with every candidate."""

    def __init__(self, most: int = 20) -> None:
        self._left = most

    def nearest(self, name: str, candidates: Iterable[str]) -> str | None:
        self._left -= 1
        return nearest(name, candidates) if self._left >= 0 else None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], most: int = 5) -> str:
    quoted = [f"`{name}`" for name in names]
    text = ", ".join(quoted[:most])
    if len(quoted) > most:
        text += f" and {len(quoted) - most:,} more"
    return text


def has_errors(problems: Iterable[Problem]) -> bool:
    """Tell whether these problems keep a table from being published."""
    errors = (problem for problem in problems if problem.level == "error" or problem.effect is Effect.SKIPPED)
    return any(error.effect is not Effect.ONE_VALUE_FAILED for error in errors)


def cut_short(text: str, most: int) -> str:
    """Shorten a text that is yet to be redacted. No ASCII word is split, since half a secret would not be found."""
    if len(text) <= most:
        return text
    whole_words = re.sub(r"[!-~]*$", "", text[:most])
    return whole_words[: most - 1].rstrip() + "…"


def excerpt(text: str, most: int = 120) -> str:
    return '"' + cut_short(" ".join(text.split()), most) + '"'
