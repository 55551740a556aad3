"""What the rest of the tool needs from a catalog."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from catalog_sync.catalog.converge import EntityResult
from catalog_sync.catalog.journal import Attempt
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.ownership import Question
from catalog_sync.model.change import Documents, Json, Stamp, Store, Write
from catalog_sync.model.kinds import Kind, Wish
from catalog_sync.model.problem import Edit, Problem
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.commands import Finding, TestResult, TestRun
from catalog_sync.model.state import Entry, Slot, TableState, Traces, ValueHistory
from catalog_sync.model.table import DataTest, Table
from catalog_sync.model.vocabulary import Declared, Entity, Reference
from catalog_sync.model.warehouse import Found, Warehouse


class TableStore(Protocol):
    """Somewhere that metadata is published: a catalog, or a warehouse's own descriptions."""

    @property
    def store(self) -> Store: ...

    def documents(self, kinds: Collection[Kind]) -> Sequence[str]:
        """Name the documents that hold a table's columns and these kinds."""

    def state(self, urn: str, stored: Documents) -> TableState:
        """Read a table from its documents. This does no I/O."""

    def writes(self, decision: Decision, stamp: Stamp) -> Sequence[Write]:
        """Turn a decision into whole documents. This does no I/O."""


class Catalog(TableStore, Protocol):
    """What every catalog offers. What only some do is in the `Has...` protocols."""

    @property
    def address(self) -> str:
        """Return the name that journals use for this catalog."""

    def through(self, wrap: Callable[[Store], Store]) -> "Catalog":
        """Return the same catalog with every write passing through another store, such as a plan's overlay."""

    def stamps(self, state: TableState) -> set[Stamp]:
        """Find the times at which this tool has written to a table or a test, each with its commit if that is kept."""

    def traces(self, state: TableState, slots: Collection[Slot]) -> Traces:
        """Look in the earlier versions of a table that has no record, and of these slots, for what this tool wrote."""

    def last_edits(self, state: TableState, questions: Collection[Question]) -> dict[Question, Edit | None]:
        """Find who last changed each value. None is never, and a value of which it cannot tell has no key."""

    def entered_by(self, state: TableState, question: Question, text: str | None) -> Edit | None:
        """Find who last entered this text, or this entry of a list, even if it has changed since. We do not count."""

    def histories(self, state: TableState, slots: Collection[Slot]) -> dict[Slot, ValueHistory]:
        """Find what each of these single values was before."""

    def primary_siblings(self, urns: Sequence[str]) -> dict[str, str | None]:
        """Give each table's `primary_sibling`, without the work of reading all of the table."""

    def tables(self, platform: str) -> list[str]:
        """List the ids of a platform's tables. There may be others among them."""

    def look_up(self, references: Iterable[Reference]) -> dict[Reference, Entity | Problem]:
        """Find what each name refers to. Answers are kept, so asking again costs nothing."""

    def spelling(self, kind: str, urn: str) -> str | None:
        """Give the most readable name that leads only to this entity, or None if it is not there."""

    def create(self, declared: Sequence[Declared]) -> Iterator[EntityResult]:
        """Create tags, terms and other vocabulary."""

    def ingest(
        self, warehouse: Warehouse, tables: Mapping[str, Found], before: Mapping[str, "Presence"], progress: Progress
    ) -> Iterator[EntityResult]:
        """Merge these tables' schemas into the catalog. A result under any other id concerns no single table."""

    def mirror(self, comments: Mapping[str, Mapping[str, str]]) -> Iterator[EntityResult]:
        """Update the catalog's copy of the warehouse's descriptions, given by table and column key."""

    def events(self, written: Iterable[tuple[str, str, Json]]) -> list[Json]:
        """Put documents, each with its id and name, into the form that the catalog's own loader reads."""

    def examine(self) -> Iterator[Finding]:
        """Try the connection, for `doctor`."""

    def examine_tables(self, tables: Sequence[TableState]) -> Iterator[Finding]:
        """Try queries on one of these tables, for `doctor`."""

    def examine_writes(self, tables: Sequence[TableState]) -> Iterator[Finding]:
        """Try a conditional write on one of these tables, for `doctor`, without changing it."""


@dataclass(frozen=True)
class Presence:
    """What the catalog had of a table before the warehouse was asked. Any other column is newer than that answer."""

    is_live: bool
    columns: frozenset[str]


@dataclass(frozen=True)
class Node:
    """A table, job, chart or dashboard in the catalog's lineage."""

    kind: str
    name: str
    state: TableState  # with its owners, and for a table, its lineage


@runtime_checkable
class HasLineage(Protocol):
    def downstream(self, urn: str, likely_next: Iterable[str]) -> dict[str, list[Node]]:
        """List what lies one step downstream of `urn`, and is not deleted.

        A catalog that can answer for `likely_next` in the same requests does so. Their failures are left out.
        """


@runtime_checkable
class HasPrivileges(Protocol):
    """A catalog that can tell what its token may do, without a write."""

    def write_privileges(self, urn: str) -> list[str]:
        """Name the privileges that let the token change this table, which need not exist.

        The list is empty if there are none. If the server cannot tell, it is empty too, or `SyncError` is raised.
        """


@runtime_checkable
class HidesChanges(Protocol):
    """A catalog that may keep a table's latest changes from a token, and give no error."""

    def privilege_for_changes(self, urn: str) -> str:
        """Name the privilege that the token lacks to see them, or return "" if none is hidden."""


@runtime_checkable
class HasCostlyVersions(Protocol):
    """A catalog that needs a table's versions to tell who wrote what, at the cost of a request for each table."""

    def documents_without_versions(self, kinds: Collection[Kind]) -> Sequence[str]:
        """Name the documents that are enough to see that a table is as its record says."""


@runtime_checkable
class HasLimits(Protocol):
    """A catalog that cannot hold all that a sidecar can say. Its lineage joins only tables that readers can find."""

    def unsupported(self, table: Table) -> Iterator[tuple[str, str]]:
        """Yield each of the table's keys that has no counterpart, with what to do about it."""

    def storable(self, table: Table) -> Table:
        """Return the table without those keys."""

    def refusals(self, wishes: Sequence[Wish]) -> Iterator[Problem]:
        """Yield what the catalog would refuse of these wishes, whatever it holds."""

    def limits_on(self, references: Sequence[Reference]) -> object:
        """Give the server's settings that `refusals` reads for a table with these references, for the cache."""

    def fit(self, decision: Decision, wishes: Sequence[Wish]) -> None:
        """Take out of a decision what the catalog would refuse beside what it holds, or would not tell apart."""

    def fit_undo(self, decision: Decision) -> None:
        """Take out of an undo what the catalog would no longer accept."""


class DataTestStore(TableStore, Protocol):
    """A catalog's data tests. Each test has its own id, and a state that holds just the kind `TEST`."""

    def id_of(self, urn: str, test: DataTest) -> str: ...

    def definition(self, table: Table, state: TableState, test: DataTest) -> Entry | None:
        """Return the test as the catalog would hold it, or None while the table lacks the test's column."""

    def ours(self, urn: str) -> set[str]:
        """List the ids of the tests that this tool has defined for a table."""

    def record(self, urn: str, run_id: str, results: Mapping[str, tuple[TestResult, str]]) -> None:
        """Store results, given by test id with the logic that was run, and wait until they show."""

    def latest_runs(self, urn: str) -> dict[str, TestRun]:
        """Return each of a table's tests by its id, whoever defined it."""

    def undo(self, attempts: Mapping[str, Sequence[Attempt]]) -> Iterator[EntityResult]:
        """Take back a journal's changes to tests. Those that it created stay."""


@runtime_checkable
class HasHealth(Protocol):
    """A catalog that keeps data tests, and knows when a table's data changed."""

    @property
    def tests(self) -> DataTestStore: ...

    def is_deprecated(self, state: TableState) -> bool: ...

    def last_change(self, state: TableState) -> int:
        """Give the time in milliseconds at which a table's data last changed, or 0 if that is not known."""
