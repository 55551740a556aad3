"""What a rule is given, and what it gives back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Location
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import Declared
from catalog_sync.sql.value import Value

CATALOG_ONLY = " in the catalog"  # ends the baseline's entry for a violation that an offline check cannot see


@dataclass(frozen=True)
class Flow:
    """A sensitive tag that reaches a column which lacks it."""

    column: str
    tag: str
    path: tuple[str, ...]  # of columns with their tables, from the tagged one to this one
    is_seen_offline: bool = True
    is_settled: bool = False  # the sidecars alone show it, but the catalog shows that nothing is missing
    lost_in: str = ""  # where it could not be followed. `column` is then the input's, with its table


@dataclass(frozen=True)
class Facts:
    table: Table  # for a model with no sidecar, an empty one at its SQL file
    has_sidecar: bool = True
    model_name: str = ""  # that `layout` or the file's name gives
    vocabulary: tuple[Declared, ...] = ()
    state: TableState = field(default_factory=lambda: TableState(""))
    sql_path: str = ""
    is_node: bool = False  # it is a model of dbt or Dataform
    dialect: str = "bigquery"
    instance: str = ""  # of its platform
    is_for_datahub: bool = True
    output: Callable[[], Value | NotUnderstood] | None = None  # the row that the SQL gives, worked out on demand
    inherited: Callable[[], Collection[str]] = frozenset  # the keys of the columns that take a text from elsewhere
    dropped: Collection[str] = ()  # the keys of the listed columns that the change takes out of the SQL
    flows: tuple[Flow, ...] = ()


@dataclass(frozen=True)
class Violation:
    message: str
    fix: str
    location: Location | None = None  # by default, the table's
    column: str = ""  # where a table can offend with several values, the value follows in brackets
    cause: str = ""
    details: tuple[str, ...] = ()
    is_settled: bool = False  # it is not reported, but the baseline lists it for the sake of offline checks
    is_unsure: bool = False  # it may not be a violation, so it is never more than a warning
