"""What is stored, and what a plan wants instead."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from catalog_sync.model.problem import Problem

Json = dict[str, Any]
Action = Literal["clear", "replace", "remove", "move", "update", "add"]


@dataclass(frozen=True)
class Stored:
    value: Json
    version: str | None


Aspects = Mapping[str, Stored]


@dataclass(frozen=True, slots=True)  # a first sync can hold a million
class Change:
    urn: str
    kind: str
    action: Action
    column: str | None
    old: Any
    new: Any
    destructive: bool = False  # it takes away something that readers of the catalog had
    note: str = ""
    stage: str = ""


@dataclass(frozen=True)
class Write:
    """A whole aspect, to be stored only while the catalog still holds `old`."""

    urn: str
    aspect: str
    old: Stored | None
    new: Json
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class Plan:
    writes: tuple[Write, ...] = ()
    problems: tuple[Problem, ...] = ()
