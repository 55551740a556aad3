"""Defines the sidecars' data tests in the catalog, and retires ours that are gone."""

from collections import defaultdict
from functools import cached_property, partial

from catalog_sync.catalog.converge import Planner, Result, converge
from catalog_sync.catalog.draft import value
from catalog_sync.catalog.store import Refused, Store
from catalog_sync.datahub.fields import Schema, is_live
from catalog_sync.model.problem import Problem
from catalog_sync.pipeline.run import Item, Run
from catalog_sync.plan.assertions import ASPECTS, PLATFORM, assertion_urn, definition, family_of, plan_assertion
from catalog_sync.plan.policy import Policy


class Assertions:
    def __init__(self, run: Run, catalog: Store) -> None:
        self._run, self._catalog = run, catalog

    @cached_property
    def _ours(self) -> defaultdict[str, set[str]]:
        """By family. One search serves every table."""
        families: defaultdict[str, set[str]] = defaultdict(set)
        try:
            for urn in self._catalog.search("assertion", where=("platform", [PLATFORM])):
                families[urn.rpartition("-")[0]].add(urn)
        except Refused as error:
            self._run.add(Problem("tests-not-retired", f"Removed tests were not looked for. {error}", level="warning"))
        return families

    def define(self, merged: list[tuple[Item, Result, Policy]]) -> None:
        planners: dict[str, Planner] = {}
        owners: dict[str, Item] = {}
        for item, result, policy in (one for one in merged if is_live(one[1].stored) and not one[0].target.is_untested):
            tests = {assertion_urn(result.urn, test): test for test in item.table.tests}
            schema = Schema(value(result.stored, "schemaMetadata") if tests else {})
            for urn in [*tests, *sorted(self._ours[family_of(result.urn)] - tests.keys())]:
                wanted = definition(result.urn, item.table, tests[urn], schema) if urn in tests else None
                if wanted or urn not in tests:
                    planners[urn], owners[urn] = partial(plan_assertion, urn, wanted, policy), item
        for result in converge(self._catalog, ASPECTS, planners):
            owners[result.urn].result.changes += self._run.stamped(result.changes)
            self._run.add(*([result.failure] if result.failure else result.problems), item=owners[result.urn])
