"""Runs one table's tests in the warehouse, in as few scans as it can."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Any

from dateutil.parser import parse

from catalog_sync.model.codec import duration_text, to_duration
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Problem, ServiceError, SyncError, count
from catalog_sync.model.results.commands import Status, TestResult
from catalog_sync.model.table import DataTest, Table, TableName
from catalog_sync.model.warehouse import Found, Missing, Warehouse
from catalog_sync.sql.data_tests import Queries
from catalog_sync.warehouses.waiting import Unavailable

_FUTURE_TOLERANCE = timedelta(days=1)  # a local time with no zone may be ahead of UTC
_FAILING_ROWS_ARE = {
    "not_null": "null",
    "unique": "repeated",
    "accepted_values": "with another value",
    "relationships": "without a match",
}


class DataTestRunner:
    def __init__(self, table: Table, name: TableName, warehouse: Warehouse, dialect: str, max_bytes: int) -> None:
        self._table = table
        self._name = name
        self._warehouse = warehouse
        self._dialect = dialect
        self._max_bytes = max_bytes
        self._results: dict[str, TestResult] = {}
        self._unavailable: Unavailable | None = None
        self.problems: list[Problem] = []  # the errors that have a fix

    def run(self) -> list[TestResult]:
        """Run the tests, and return their results in the same order."""
        self._attempt(list(self._table.tests), self._run_all)
        return [self._results[test.key] for test in self._table.tests]

    def _attempt(self, tests: list[DataTest], work: Callable[[], object]) -> None:
        """Do the work. If it fails, its error becomes the result of each of these tests."""
        try:
            work()
        except (NotUnderstood, SyncError) as error:
            if isinstance(error, SyncError):
                self.problems.append(replace(error.problem, location=tests[0].location))
            for test in tests:
                self._results[test.key] = self._result(test, "error", str(error).rstrip("."))

    def _find_table(self, name: TableName) -> Found:
        answer = self._warehouse.inspect([name], lambda: None)[name]
        if isinstance(answer, Missing):
            raise NotUnderstood(f"{name} is not in the warehouse")
        if isinstance(answer, Problem):
            raise ServiceError.of([answer])
        return answer

    def _run_all(self) -> None:
        queries = Queries(self._find_table(self._name), self._table.test_filter, self._dialect)
        relationships = [test for test in self._table.tests if test.kind == "relationships"]
        others = [test for test in self._table.tests if test.kind != "relationships"]
        # Leave out of the scan each test for which no SQL can be written.
        for test in others:
            self._attempt([test], partial(queries.measure, test))
        self._scan_all(queries, [test for test in others if test.key not in self._results])
        for test in relationships:
            self._attempt([test], partial(self._test_relationship, queries, test))

    def _query(self, sql: str) -> Sequence[Any]:
        if self._unavailable:  # after one query has been waited for in vain, the table's others are not sent
            raise self._unavailable
        try:
            return self._warehouse.query(sql, self._name.project, self._max_bytes)
        except Unavailable as error:
            self._unavailable = error
            raise

    def _scan_all(self, queries: Queries, tests: list[DataTest]) -> None:
        """Run the tests in one scan. If that fails, run each risky test in a scan of its own."""
        # One faulty condition, or a type with no equality, must not take the other tests with it.
        risky = [test for test in tests if test.kind in ("condition", "unique")]
        safe = [test for test in tests if test not in risky]
        groups = [safe] if safe else []
        groups += [[test] for test in risky]
        if len(groups) > 1:
            with suppress(SyncError):
                self._scan(queries, tests)
                return
        for group in groups:
            self._attempt(group, partial(self._scan, queries, group))

    def _scan(self, queries: Queries, tests: list[DataTest]) -> None:
        rows, *measures = self._query(queries.scan(list(map(queries.measure, tests))))
        for test, measure in zip(tests, measures, strict=True):
            self._results[test.key] = self._judge(test, rows, measure)

    def _test_relationship(self, queries: Queries, test: DataTest) -> None:
        name = self._name.resolve(test.arguments["to"])
        parent = self._find_table(name)
        if name.table in parent.shards:  # one shard, named with its date
            parent = replace(parent, name=replace(parent.name, table=name.table), shards=())
        rows, orphans = self._query(queries.orphans(test, parent))
        self._results[test.key] = self._judge(test, rows, orphans)

    def _judge(self, test: DataTest, rows: Any, measure: Any) -> TestResult:
        rows = int(rows)
        failing = None
        if test.kind == "row_count":
            passed = int(test.arguments.get("min", 0)) <= rows <= int(test.arguments.get("max", rows))
            detail = count(rows, "row")
        elif test.kind == "freshness" and measure is None:
            passed = False
            detail = "no row has a value"
        elif test.kind == "freshness":
            age = _age(measure)
            if age is None:
                return self._result(test, "error", f"`{measure}` is not a date or a time")
            if age < -_FUTURE_TOLERANCE:  # one mistyped year would keep the table fresh for good
                return self._result(test, "error", f"the newest value is {duration_text(-age)} in the future")
            passed = age <= to_duration(test.arguments["max_age"])
            detail = f"the newest value is {duration_text(age)} old"
        else:
            failing = int(measure)
            passed = not failing
            detail = f"{failing:,} of {count(rows, 'row')} {_FAILING_ROWS_ARE.get(test.kind, 'failing')}"
        return replace(self._result(test, "passed" if passed else "failed", detail), rows=rows, failing_rows=failing)

    def _result(self, test: DataTest, status: Status, detail: str) -> TestResult:
        return TestResult(str(self._name), test.column, test.title, status, detail, test.location)


def _age(text: str) -> timedelta | None:
    """Return how long ago a time was, or None if the text is no time. A date counts from its first moment."""
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        return None
    try:
        moment = parse(text)
    except (OverflowError, ValueError):
        return None
    if not moment.tzinfo:
        moment = moment.replace(tzinfo=timezone.utc)
    return datetime.now(timezone.utc) - moment
