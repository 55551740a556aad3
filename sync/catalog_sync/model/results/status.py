"""How each table stands between Git and the catalog."""

from dataclasses import dataclass, field
from typing import Literal

from catalog_sync.model.change import Change
from catalog_sync.model.problem import Difference, Problem
from catalog_sync.model.results.report import Scope

State = Literal["invalid", "drift", "behind", "pending", "in-sync"]
STATES: tuple[State, ...] = ("invalid", "drift", "behind", "pending", "in-sync")  # a table has the first that fits


@dataclass(frozen=True)
class ValueStatus(Difference):
    state: State = "behind"


@dataclass(frozen=True)
class TableStatus:
    name: str
    yml_path: str
    urn: str
    url: str
    state: State
    states: tuple[State, ...]  # all that fit
    values: list[ValueStatus]
    problems: list[Problem]  # that no value explains


@dataclass
class StatusReport:
    local: bool
    scopes: list[Scope]
    counts: dict[State, int] = field(default_factory=dict)
    tables: list[TableStatus] = field(default_factory=list)
    other_changes: list[Change] = field(default_factory=list)  # to the vocabulary
    problems: list[Problem] = field(default_factory=list)  # that kept it from comparing something
    exit_code: int = 0
