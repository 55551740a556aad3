"""Defines the sidecars' data tests in the catalog, and retires ours that are gone."""

from functools import partial

from catalog_sync.catalog.protocol import Catalog, DataTestStore, HasHealth
from catalog_sync.catalog.tables import Decider, change_tables
from catalog_sync.model.change import Refused, Stamp
from catalog_sync.model.kinds import TEST
from catalog_sync.model.problem import Problem
from catalog_sync.pipeline.merging.merge import Merged
from catalog_sync.pipeline.task import Stage, TableOutcome, Task


class DataTests:
    def __init__(self, catalog: Catalog, stamp: Stamp) -> None:
        self._catalog, self._stamp = catalog, stamp
        self._can_list = True  # until the catalog refuses to list our tests

    def define(self, group: list[Merged]) -> Stage[None]:
        if not isinstance(self._catalog, HasHealth):
            return
        tests = self._catalog.tests
        deciders: dict[str, Decider] = {}
        tasks: dict[str, Task] = {}  # by the test's id
        for merged in group:
            task, state = merged.task, merged.state
            if task.target.is_untested or not state.is_live:
                continue
            listed = {
                tests.id_of(task.urn, test): tests.definition(task.table, state, test) for test in task.table.tests
            }
            ours = yield from self._our_tests(tests, task.urn)
            # A test of a pending column has no definition yet.
            defined = [test_id for test_id, definition in listed.items() if definition]
            for test_id in (*defined, *sorted(ours - listed.keys())):
                deciders[test_id] = partial(merged.merge.decide_test, listed.get(test_id), state)
                tasks[test_id] = task
        for _, result in change_tables(tests, deciders, [TEST], self._stamp):
            yield TableOutcome.of(tasks[result.urn], result)

    def _our_tests(self, tests: DataTestStore, urn: str) -> Stage[set[str]]:
        try:
            return tests.ours(urn) if self._can_list else set()
        except Refused as error:
            self._can_list = False
            fix = "They stay in the catalog until a catch-up can search for them."
            yield Problem("tests-not-retired", f"Removed tests were not looked for. {error}", fix, level="warning")
            return set()
