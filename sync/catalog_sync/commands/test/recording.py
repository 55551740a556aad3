"""Puts one table's test results into the catalog."""

import time
from functools import partial

from catalog_sync.catalog.converge import converge
from catalog_sync.catalog.draft import value
from catalog_sync.catalog.store import Store
from catalog_sync.datahub.fields import Schema, is_live
from catalog_sync.model.change import Json
from catalog_sync.model.health import TestResult
from catalog_sync.model.problem import ServiceError
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import MARK
from catalog_sync.plan.assertions import (
    ASPECTS,
    RUN_ASPECT,
    assertion_urn,
    definition,
    is_defined,
    logic_of,
    plan_assertion,
)
from catalog_sync.plan.policy import Policy

FIRST_WAIT = 0.25  # seconds; it doubles
_LOOKS = 6
_TYPES = {"passed": "SUCCESS", "failed": "FAILURE", "error": "ERROR"}


def record(catalog: Store, urn: str, table: Table, results: list[TestResult], run_id: str) -> set[str]:
    """Returns the keys of the tests that were recorded. A pass counts only for the test as the catalog defines it."""
    stored = catalog.read([urn], ["status", "schemaMetadata"])[urn]
    schema, now = Schema(value(stored, "schemaMetadata")), int(time.time() * 1000)
    outcomes = {assertion_urn(urn, test): (test, result) for test, result in zip(table.tests, results, strict=True)}
    wanted = {
        one: info
        for one, (test, _) in outcomes.items()
        if is_live(stored) and (info := definition(urn, table, test, schema))
    }
    # It only fills in what is absent. Changing a test is the merge's job.
    only_fill = Policy(MARK, now, git_wins=False)
    events = {}
    for found in converge(
        catalog, ASPECTS, {one: partial(plan_assertion, one, info, only_fill) for one, info in wanted.items()}
    ):
        if found.failure:
            raise ServiceError.of([found.failure])
        result, logic = outcomes[found.urn][1], logic_of(wanted[found.urn])
        is_published = logic == logic_of(value(found.stored, "assertionInfo"))
        if is_defined(found.stored) and (is_published or result.status != "passed"):
            event = {"timestampMillis": now, "runId": run_id, "assertionUrn": found.urn, "asserteeUrn": urn}
            events[found.urn] = event | {"status": "COMPLETE", "result": _result(result, logic)}
    if events:
        catalog.record(RUN_ASPECT, events)
        _await(catalog, list(events), now)
    return {outcomes[one][0].key for one in events}


def _result(result: TestResult, logic: str | None) -> Json:
    counts = {"rowCount": result.rows, "unexpectedCount": result.failing_rows}
    known = {key: number for key, number in counts.items() if number is not None}
    return {"type": _TYPES[result.status], **known, "nativeResults": {"detail": result.detail, "logic": logic}}


def _await(catalog: Store, urns: list[str], since: int) -> None:
    """The series is indexed a moment later, and a `check` straight after this must see it."""
    for look in range(_LOOKS):
        if not (
            urns := [urn for urn in urns if (catalog.latest(urn, RUN_ASPECT) or {}).get("timestampMillis", 0) < since]
        ):
            return
        time.sleep(FIRST_WAIT * 2**look)
    message = "DataHub accepted the results, but does not show them."
    raise ServiceError("catalog-not-stored", message, "Check GMS's log, and how far its consumers are behind.")
