"""Finds the tables and columns that the sidecars' data tests name."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.results.commands import Dependent
from catalog_sync.model.table import Table, TableName, column_key
from catalog_sync.project.files import read_text
from catalog_sync.sql.data_tests import condition_reads
from catalog_sync.sql.value import Origin


def tests_by_table(graph: Graph) -> dict[str, list[Dependent]]:
    """List the tests under the id of each table that they read, with all the columns that they name in it."""
    project, tests = graph.inventory.project, defaultdict(list)
    for model in (one for one in graph.inventory.models if one.yml_path):
        with suppress(SyncError):  # `validate` reports a sidecar's problems
            text = read_text(project.root, model.path, "replace")
            if not (("tests" in text or "test_filter" in text) and (entry := graph.entry(model))):
                continue
            table, dialect = project.valid_sidecar(model.path), project.platform(entry.template).dialect
            owners = [one.value for one in table.lists.get("owners", ())]
            for kind, column, origins in _named(table, entry.name, dialect):
                name = f"`{kind}` of {entry.name.dataset}.{entry.name.table}.{column}".removesuffix(".")
                columns = defaultdict(set)
                for origin in origins:
                    columns[graph.urn(model, origin.table)].add(origin.column)
                for urn, read in columns.items():
                    tests[urn].append(Dependent(name, "", "test", "", model.path, sorted(read - {""}), owners))
    return tests


def _named(table: Table, own: TableName, dialect: str) -> Iterator[tuple[str, str, set[Origin]]]:
    def reads(condition: str | None, name: TableName) -> frozenset[Origin]:
        with suppress(NotUnderstood):
            return condition_reads(condition, name, dialect) if condition else frozenset()
        return frozenset()

    for test in table.tests:
        given = test.arguments
        origins = {Origin(own, column_key(given.get("column", test.column))), *reads(given.get("sql"), own)}
        if "to" in given:
            parent = own.resolve(given["to"])
            origins |= {Origin(parent, column_key(given["field"])), *reads(given.get("to_filter"), parent)}
        yield given.get("name", test.kind), test.column, origins
    if table.test_filter:
        yield "test_filter", "", set(reads(table.test_filter.value, own))
