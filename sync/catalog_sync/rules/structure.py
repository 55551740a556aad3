"""Defines the rules that cannot be switched off, apart from those that the JSON Schema checks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from catalog_sync.model.problem import Exit, Location, Problem
from catalog_sync.model.table import Column, DataTest, Member, Table, column_key


def structure_problems(table: Table) -> Iterator[Problem]:
    """Report what a sidecar lists twice, and the values that contradict each other or are in the wrong place."""
    yield from _column_problems(table)
    if table.renamed_from and table.name.resolve(table.renamed_from.value) == table.name:
        message = "The table is renamed from itself."
        yield Problem("invalid-value", message, "Give its earlier name.", table.renamed_from.location)
    yield from _duplicate_links(table)
    yield from _test_problems(table)
    for key, text in table.values.items():
        if key.lower() == "properties.classification":  # it would slip past the rules
            yield Problem("misplaced-key", "`classification` has its own key.", "Put it under `table`.", text.location)


def _column_problems(table: Table) -> Iterator[Problem]:
    seen: dict[str, Column] = {}
    for column in table.columns:
        first = seen.setdefault(column_key(column.name), column)
        if first is not column:
            message = f"`{column.name}` is already listed on line {first.location.line} (case is ignored)."
            yield Problem("duplicate-column", message, "Keep one of the two entries.", column.location)
        if column.renamed_from and column_key(column.renamed_from.value) == column_key(column.name):
            message = f"`{column.name}` is renamed from itself (case is ignored)."
            yield Problem("invalid-value", message, "Give its earlier name.", column.renamed_from.location)


def _duplicate_links(table: Table) -> Iterator[Problem]:
    urls: dict[str, Member] = {}
    for link in table.lists.get("links", ()):
        if urls.setdefault(link.value, link) is not link:
            yield Problem("duplicate-key", "This URL is already listed.", "Keep one of the two links.", link.location)


def _test_problems(table: Table) -> Iterator[Problem]:
    tests: dict[str, DataTest] = {}
    for test in table.tests:
        if tests.setdefault(test.key, test) is not test:
            yield Problem("duplicate-key", f"This `{test.kind}` test is already listed.", "Keep one.", test.location)
        least = test.arguments.get("min", "")
        most = test.arguments.get("max", "")
        if least.isdecimal() and most.isdecimal() and int(least) > int(most):
            yield Problem("invalid-value", "`min` is above `max`, so it cannot pass.", "Swap them.", test.location)


def missing_sql(table: Table, sql_path: str | None, is_outside_layout: bool, tool: str = "") -> Iterator[Problem]:
    """`tool` is dbt or Dataform, if the sidecar is in one of its folders."""
    if sql_path is not None or table.external:
        return
    if tool:
        message = f"{tool} has no model beside this sidecar, and none for {table.name}."
        yield Problem("missing-sql", message, "Correct its name, remove it, or add `external: true`.", table.location)
    elif is_outside_layout:
        message = f"`{table.location.stem}.sql` matches no pattern of `layout`, so it is not a model."
        yield Problem("missing-sql", message, "Add a pattern for it, or `exclude` it.", table.location)
    else:
        fix = "Name the two files alike, or add `external: true` under `table` if no model here builds it."
        message = f"There is no `{table.location.stem}.sql` beside this sidecar."
        yield Problem("missing-sql", message, fix, table.location)


def duplicate_table(tables: Iterable[tuple[str, Table]]) -> Iterator[Problem]:
    """Report tables that have several sidecars. `tables` pairs each table's id with a sidecar."""
    by_urn: defaultdict[str, list[Table]] = defaultdict(list)
    for urn, table in tables:
        by_urn[urn].append(table)
    for sidecars in by_urn.values():
        for table in sidecars:
            if others := [str(other.location) for other in sidecars if other is not table]:
                message = f"{table.name.dataset}.{table.name.table} is also described in {', '.join(others)}."
                yield Problem("duplicate-table", message, "Keep one sidecar for each table.", table.location)


def downgraded_for_catch_up(problems: list[Problem], path: str, noun: str = "sidecar") -> list[Problem]:
    """Turn a caught-up sidecar's errors into warnings and drop its warnings, since it is not part of this change."""
    errors = [problem for problem in problems if problem.level == "error"]
    if not errors or any(problem.exit_code != Exit.FILES for problem in errors):
        return errors
    skipped = Problem("sidecar-skipped", f"This {noun} was skipped.", "Fix it.", Location(path))
    return [replace(problem, level="warning") for problem in (*errors, skipped)]


def too_long(table: Table, of_table: int, of_column: int) -> Iterator[Problem]:
    """Report descriptions for which the warehouse would refuse the whole table after the merge."""
    for key, text in table.descriptions().items():
        most = of_column if key else of_table
        if len(text.value) > most:
            message = f"This description has {len(text.value):,} characters, and BigQuery takes {most:,}."
            fix = "Shorten it, or turn `persist_docs` off for its directory."
            yield Problem("too-long", message, fix, text.location)
