"""`test`: runs the sidecars' data tests in the warehouse, and records the results in the catalog."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from catalog_sync.catalog.protocol import HasHealth
from catalog_sync.catalog.tables import change_tables, read_table
from catalog_sync.commands.test.runner import DataTestRunner
from catalog_sync.deciding.compare import compare_test
from catalog_sync.deciding.ownership import Age, Ownership
from catalog_sync.model.change import Stamp
from catalog_sync.model.kinds import TEST
from catalog_sync.model.problem import ConfigError, Exit, Problem, ServiceError, SyncError, count, exit_code_of
from catalog_sync.model.results.commands import TestReport, TestResult
from catalog_sync.model.table import Table
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.project.selection.selector import Selector, select
from catalog_sync.sql.data_tests import faulty_conditions

_RESULTS_NOT_SUPPORTED = Problem(
    "not-supported", "The catalog has no place for `tests`, so no result is recorded there.", level="notice"
)


def run_tests(opened: OpenProject, paths: tuple[Path, ...], keep_results: bool) -> TestReport:
    project = opened.project
    run = opened.new_log().report
    destinations = opened.destinations_for(run)
    selection = select(opened.inventory, Selector(paths))
    report = TestReport(problems=selection.problems)
    models = [pick.model for pick in selection.picks if pick.model.is_described]
    run_id = run.run_id if keep_results else None
    advance = opened.progress("Testing", len(models))
    for model in models:
        try:
            table = project.valid_sidecar(model.path)
            if table.tests:
                _test_table(destinations[model.template], table, report, run_id)
        except ConfigError:
            raise
        except SyncError as error:
            report.problems += error.problems
        advance()
    redact = project.secrets.redact
    report.problems = [replace(problem, message=redact(problem.message)) for problem in report.problems]
    has_failures = any(result.status != "passed" for result in report.results)
    report.exit_code = max(exit_code_of(report.problems), Exit.FILES if has_failures else Exit.DONE)
    return report


def _test_table(destination: Destination, table: Table, report: TestReport, run_id: str | None) -> None:
    """Add a table's results to the report. With a `run_id`, record them in the catalog too."""
    project = destination.project
    platform = destination.named_platform
    if faults := list(faulty_conditions(table, platform.dialect)):
        raise SyncError.of(faults)
    name = platform.name(table)
    catalog = destination.catalog if run_id else None
    if catalog and not isinstance(catalog, HasHealth):
        if _RESULTS_NOT_SUPPORTED not in report.problems:
            report.problems.append(_RESULTS_NOT_SUPPORTED)
        catalog = None
    max_bytes = project.config.max_bytes_billed
    runner = DataTestRunner(table, name, destination.warehouse(), platform.dialect, max_bytes)
    results = [replace(result, detail=project.secrets.redact(result.detail)) for result in runner.run()]
    report.problems += runner.problems
    recorded: set[str] = set()
    try:
        if catalog and run_id:
            recorded = _record_results(destination, run_id, platform.urn(name), table, results)
    finally:
        for test, result in zip(table.tests, results, strict=True):
            report.results.append(replace(result, recorded=test.key in recorded))
    if table.test_filter and any(result.rows == 0 for result in results):
        message = "No row matches `test_filter`, so the tests of values prove nothing."
        fix = "Widen it, or add a `row_count` test."
        report.problems.append(Problem("no-rows-tested", message, fix, table.test_filter.location, "warning"))
    if catalog and len(recorded) < len(results):
        unrecorded = count(len(results) - len(recorded), "result")
        message = f"{unrecorded} went unrecorded: the catalog lacks the table or column, or has other tests."
        fix = "Publish this sidecar first."
        report.problems.append(Problem("not-recorded", message, fix, table.location, "warning"))


def _record_results(
    destination: Destination, run_id: str, urn: str, table: Table, results: list[TestResult]
) -> set[str]:
    """Record a table's results in the catalog, and return the keys of the tests that were recorded."""
    catalog = destination.catalog
    real_catalog = destination.real_catalog
    state = read_table(catalog, urn)
    if not (isinstance(catalog, HasHealth) and isinstance(real_catalog, HasHealth) and state.is_live):
        return set()
    tests = catalog.tests
    outcomes = {tests.id_of(urn, test): (test, result) for test, result in zip(table.tests, results, strict=True)}
    definitions = {}
    deciders = {}
    for test_id, (test, _) in outcomes.items():
        if definition := tests.definition(table, state, test):
            definitions[test_id] = definition.value
            # This only defines a test that is absent. Changing one is the job of `publish`.
            deciders[test_id] = partial(compare_test, definition, state, ownership=Ownership(age=Age.OLDER))

    stamp = Stamp(destination.project.config.actor, int(time.time() * 1000))
    recorded = {}
    keys = set()
    for stored, written in change_tables(tests, deciders, [TEST], stamp):
        if written.failure:
            raise ServiceError.of([written.failure])
        test, result = outcomes[stored.urn]
        logic = definitions[stored.urn]
        stored_logic = stored.text(TEST.key)
        # A pass counts only for the test as the catalog defines it.
        if stored_logic is not None and (stored_logic == logic or result.status != "passed"):
            recorded[stored.urn] = result, logic
            keys.add(test.key)
    if recorded:
        real_catalog.tests.record(urn, run_id, recorded)
    return keys
