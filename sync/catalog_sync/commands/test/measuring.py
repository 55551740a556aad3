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

_MOST_AHEAD = timedelta(days=1)  # a local time with no zone
_OFFENCES = {
    "not_null": "null",
    "unique": "repeated",
    "accepted_values": "with another value",
    "relationships": "without a match",
}


class Measuring:
    def __init__(self, table: Table, name: TableName, warehouse: Warehouse, dialect: str, max_bytes: int) -> None:
        self._table, self._name, self._warehouse = table, name, warehouse
        self._dialect, self._max_bytes = dialect, max_bytes
        self._results: dict[str, TestResult] = {}
        self._unavailable: Unavailable | None = None
        self.problems: list[Problem] = []  # the errors that have a fix

    def results(self) -> list[TestResult]:
        """Run the tests, and return their results in the same order."""
        self._guarded(list(self._table.tests), self._run)
        return [self._results[test.key] for test in self._table.tests]

    def _guarded(self, tests: list[DataTest], work: Callable[[], object]) -> None:
        try:
            work()
        except (NotUnderstood, SyncError) as error:
            if isinstance(error, SyncError):
                self.problems.append(replace(error.problem, location=tests[0].location))
            self._results |= {test.key: self._result(test, "error", str(error).rstrip(".")) for test in tests}

    def _find(self, name: TableName) -> Found:
        answer = self._warehouse.inspect([name], lambda: None)[name]
        if isinstance(answer, Missing):
            raise NotUnderstood(f"{name} is not in the warehouse")
        if isinstance(answer, Problem):
            raise ServiceError.of([answer])
        return answer

    def _run(self) -> None:
        queries = Queries(self._find(self._name), self._table.test_filter, self._dialect)
        relationships = [test for test in self._table.tests if test.kind == "relationships"]
        others = [test for test in self._table.tests if test.kind != "relationships"]
        for test in others:
            self._guarded([test], partial(queries.measure, test))
        self._scan_all(queries, [test for test in others if test.key not in self._results])
        for test in relationships:
            self._guarded([test], partial(self._relate, queries, test))

    def _query(self, sql: str) -> Sequence[Any]:
        """After one query has been waited for in vain, the table's others are not sent."""
        if self._unavailable:
            raise self._unavailable
        try:
            return self._warehouse.query(sql, self._name.project, self._max_bytes)
        except Unavailable as error:
            self._unavailable = error
            raise

    def _scan_all(self, queries: Queries, scanned: list[DataTest]) -> None:
        # One faulty condition, or a type with no equality, must not take the other tests with it.
        apart = [test for test in scanned if test.kind in ("condition", "unique")]
        groups = [[test for test in scanned if test not in apart], *([test] for test in apart)]
        if len(groups := list(filter(None, groups))) > 1:
            with suppress(SyncError):
                self._scan(queries, scanned)
                return
        for group in groups:
            self._guarded(group, partial(self._scan, queries, group))

    def _scan(self, queries: Queries, tests: list[DataTest]) -> None:
        rows, *measures = self._query(queries.scan(list(map(queries.measure, tests))))
        self._results |= {test.key: self._judge(test, rows, one) for test, one in zip(tests, measures, strict=True)}

    def _relate(self, queries: Queries, test: DataTest) -> None:
        parent = self._find(name := self._name.resolve(test.arguments["to"]))
        if name.table in parent.shards:  # one shard, named with its date
            parent = replace(parent, name=replace(parent.name, table=name.table), shards=())
        self._results[test.key] = self._judge(test, *self._query(queries.orphans(test, parent)))

    def _judge(self, test: DataTest, rows: Any, measure: Any) -> TestResult:
        rows, failing = int(rows), None
        if test.kind == "row_count":
            passed = int(test.arguments.get("min", 0)) <= rows <= int(test.arguments.get("max", rows))
            detail = count(rows, "row")
        elif test.kind == "freshness" and measure is None:
            passed, detail = False, "no row has a value"
        elif test.kind == "freshness":
            if (age := _age(measure)) is None:
                return self._result(test, "error", f"`{measure}` is not a date or a time")
            if age < -_MOST_AHEAD:  # one mistyped year would keep the table fresh for good
                return self._result(test, "error", f"the newest value is {duration_text(-age)} in the future")
            passed = age <= to_duration(test.arguments["max_age"])
            detail = f"the newest value is {duration_text(age)} old"
        else:
            failing = int(measure)
            passed, detail = not failing, f"{failing:,} of {count(rows, 'row')} {_OFFENCES.get(test.kind, 'failing')}"
        return replace(self._result(test, "passed" if passed else "failed", detail), rows=rows, failing_rows=failing)

    def _result(self, test: DataTest, status: Status, detail: str) -> TestResult:
        return TestResult(str(self._name), test.column, test.title, status, detail, test.location)


def _age(text: str) -> timedelta | None:
    """A time with no zone is UTC's, and a date is its first moment."""
    try:
        moment = parse(text) if re.match(r"\d{4}-\d\d-\d\d", text) else None
    except (OverflowError, ValueError):
        return None
    return datetime.now(timezone.utc) - moment.replace(tzinfo=moment.tzinfo or timezone.utc) if moment else None
