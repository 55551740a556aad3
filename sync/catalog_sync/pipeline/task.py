"""The values that go through the stages, and those that a stage gives to the report."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from catalog_sync.catalog.converge import EntityResult
from catalog_sync.model.change import Change
from catalog_sync.model.problem import Problem
from catalog_sync.model.results.commands import Breakage, Impact, Movement
from catalog_sync.model.results.report import DatasetTarget, Ingestion, Scope, TableResult
from catalog_sync.model.table import Table, Target
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable


@dataclass(frozen=True)
class Task:
    """A table or a dataset that a run is to publish."""

    target: Target  # its id, and why it was selected
    table: Table  # what Git wants
    model: Model | None = None  # a dataset has none
    is_gone: bool = False  # Git no longer describes it, so it wants nothing
    has_columns: bool = True  # otherwise the cache has answered for its sidecar, and it is not to be published

    @property
    def urn(self) -> str:
        return self.target.urn

    @property
    def template(self) -> str:
        return self.target.template

    @property
    def model_table(self) -> ModelTable | None:
        return ModelTable(self.model, self.target.name, self.urn) if self.model else None


@dataclass(frozen=True)
class Batch:
    """Tasks that go through the stages together. Only the last batch of a run has more than its tasks."""

    tasks: Sequence[Task]
    later_sidecars: frozenset[str] = frozenset()  # the paths of those that later batches will bring
    earlier_targets: Sequence[Target] = ()
    models_without_sidecar: Sequence[Model] = ()
    removed_sidecars: Sequence[Target] = ()  # whose values `on_removed: withdraw` takes back
    datasets: Sequence[DatasetTarget] = ()
    settled: Sequence[Task] = ()  # those that the cache shows to need nothing. They are among the `earlier_targets`

    @property
    def has_more(self) -> bool:
        """Tell whether another batch follows."""
        return bool(self.later_sidecars)


@dataclass(frozen=True)
class TableOutcome:
    """What a stage has done for a task. A task may get several, which add up."""

    task: Task
    changes: Sequence[Change] = ()
    problems: Sequence[Problem] = ()
    ingestion: Ingestion | None = None
    upcoming: Sequence[Change] = ()  # what it gets once it, or a column of it, is built
    is_published: bool = False
    has_more: bool = False  # its inherited texts are still to come, so it is not published yet

    @classmethod
    def of(cls, task: Task, result: EntityResult) -> "TableOutcome":
        return cls(task, result.changes, result.all_problems)


@dataclass(frozen=True)
class Selected:
    """How a run chose its tables."""

    base: str | None
    overwrite_edits: bool
    models_without_sidecar: list[str]


@dataclass(frozen=True)
class Named:
    """A task has its final id. `validate` may have lacked the variables that this depends on."""

    task: Task
    earlier_urn: str
    url: str
    scope: Scope


@dataclass(frozen=True)
class TagsFollowedAgain:
    """What was said of the sensitive tags that reach these tables is about to be replaced."""

    names: frozenset[str]


# A `TableResult` adds a table to the report. A `Change` or a `Problem` concerns no task, and a `Target` is a removed
# sidecar's.
ReportItem = (
    TableOutcome
    | TableResult
    | Problem
    | Change
    | Selected
    | Named
    | Scope
    | Target
    | DatasetTarget
    | TagsFollowedAgain
    | Impact
    | Breakage
    | Movement
)

_Value = TypeVar("_Value")
# A stage yields what it finds as it goes, so that a failure loses none of it. It returns what the next stage needs.
Stage = Generator[ReportItem, None, _Value]
