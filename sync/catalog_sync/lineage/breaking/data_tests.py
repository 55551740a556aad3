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
    project = graph.inventory.project
    tests = defaultdict(list)
    for model in graph.inventory.models:
        if not model.is_described:
            continue
        with suppress(SyncError):  # `validate` reports a sidecar's problems
            text = read_text(project.root, model.path, "replace") if model.yml_path else ""
            text += str([said.keys for said in model.node.descriptions]) if model.node else ""
            if "tests" not in text and "test_filter" not in text:
                continue
            entry = graph.entry(model)
            if not entry:
                continue
            table = project.valid_sidecar(model.path)
            dialect = project.platform(entry.template).dialect
            owners = [owner.value for owner in table.lists.get("owners", ())]
            for kind, column, origins in _columns_read(table, entry.name, dialect):
                name = f"`{kind}` of {entry.name.dataset}.{entry.name.table}.{column}".removesuffix(".")
                columns = defaultdict(set)
                for origin in origins:
                    columns[graph.urn(model, origin.table)].add(origin.column)
                for urn, read in columns.items():
                    tests[urn].append(Dependent(name, "", "test", "", model.path, sorted(read - {""}), owners))
    return tests


def _columns_read(table: Table, table_name: TableName, dialect: str) -> Iterator[tuple[str, str, set[Origin]]]:
    """Yield each test's name and column, with the columns that it reads. `test_filter` counts as a test."""

    def reads(condition: str | None, name: TableName) -> frozenset[Origin]:
        with suppress(NotUnderstood):
            return condition_reads(condition, name, dialect) if condition else frozenset()
        return frozenset()

    for test in table.tests:
        arguments = test.arguments
        origins = {
            Origin(table_name, column_key(arguments.get("column", test.column))),
            *reads(arguments.get("sql"), table_name),
        }
        if "to" in arguments:
            parent = table_name.resolve(arguments["to"])
            origins |= {Origin(parent, column_key(arguments["field"])), *reads(arguments.get("to_filter"), parent)}
        yield arguments.get("name", test.kind), test.column, origins
    if table.test_filter:
        yield "test_filter", "", set(reads(table.test_filter.value, table_name))
