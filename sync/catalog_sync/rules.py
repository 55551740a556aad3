"""Facts in, problems out: a function per rule. What the JSON Schema can say is not repeated here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from catalog_sync.core.problem import Location, Problem
from catalog_sync.core.table import Column, Table, column_key


def duplicate_column(table: Table) -> Iterator[Problem]:
    seen: dict[str, Column] = {}
    for column in table.columns:
        first = seen.setdefault(column_key(column.name), column)
        if first is not column:
            message = f"`{column.name}` is already listed on line {first.location.line} (case is ignored)."
            yield Problem("duplicate-column", message, "Keep one of the two entries.", column.location)


def missing_sql(table: Table, sql_path: str | None) -> Iterator[Problem]:
    if sql_path is None and not table.external:
        expected = PurePosixPath(table.location.path).with_suffix(".sql").name
        fix = "Name the two files alike, or add `external: true` under `table` if no model here builds it."
        yield Problem("missing-sql", f"There is no `{expected}` beside this sidecar.", fix, table.location)


def stale_sidecar(sql_path: str | None, sql_changed: bool, sidecar_changed: bool) -> Iterator[Problem]:
    if sql_path and sql_changed and not sidecar_changed:
        message, fix = "This model's SQL changed, and its sidecar did not.", "Check that its descriptions still hold."
        yield Problem("stale-sidecar", message, fix, Location(sql_path), "notice")


def duplicate_table(tables: Iterable[tuple[str, Table]]) -> Iterator[Problem]:
    """Takes each table with its URN."""
    by_urn: defaultdict[str, list[Table]] = defaultdict(list)
    for urn, table in tables:
        by_urn[urn].append(table)
    for same in by_urn.values():
        for table in same:
            if others := [str(other.location) for other in same if other is not table]:
                message = f"{table.name.dataset}.{table.name.table} is also described in {', '.join(others)}."
                yield Problem("duplicate-table", message, "Keep one sidecar for each table.", table.location)
