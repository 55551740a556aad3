"""`test`: runs the sidecars' data tests in the warehouse, and records the results in the catalog."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from catalog_sync.catalog.protocol import HasHealth
from catalog_sync.catalog.tables import change_tables, read_table
from catalog_sync.commands.test.measuring import Measuring
from catalog_sync.deciding.compare import compare_test
from catalog_sync.deciding.ownership import Age, Ownership
from catalog_sync.model.change import Stamp
from catalog_sync.model.kinds import TEST
from catalog_sync.model.problem import ConfigError, Exit, Problem, ServiceError, SyncError, count, exit_code_of
from catalog_sync.model.results.commands import TestReport, TestResult
from catalog_sync.model.table import Table
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.selection.selector import Selector, select
from catalog_sync.sql.data_tests import faulty_conditions

_NO_PLACE = Problem(
    "not-supported", "The catalog has no place for `tests`, so no result is recorded there.", level="notice"
)


def run_tests(opened: OpenProject, paths: tuple[Path, ...], keep_results: bool) -> TestReport:
    project, run = opened.project, opened.new_log().report
    destinations = opened.destinations_for(run)
    selection = select(project.root, project.config, opened.inventory.models, Selector(paths))
    report = TestReport(problems=selection.problems)
    models = [pick.model for pick in selection.picks if pick.model.yml_path]
    advance = opened.progress("Testing", len(models))
    for model in models:
        try:
            if (table := project.valid_sidecar(model.path)).tests:
                _test(destinations[model.template], table, report, run.run_id if keep_results else None)
        except ConfigError:
            raise
        except SyncError as error:
            report.problems += error.problems
        advance()
    report.problems = [replace(one, message=project.secrets.redact(one.message)) for one in report.problems]
    has_failures = any(result.status != "passed" for result in report.results)
    report.exit_code = max(exit_code_of(report.problems), Exit.FILES if has_failures else Exit.DONE)
    return report


def _test(destination: Destination, table: Table, report: TestReport, run_id: str | None) -> None:
    """Add a table's results to the report. With a `run_id`, record them in the catalog too."""
    project, platform = destination.project, destination.named_platform
    if faults := list(faulty_conditions(table, platform.dialect)):
        raise SyncError.of(faults)
    name, catalog = platform.name(table), destination.catalog if run_id else None
    if catalog and not isinstance(catalog, HasHealth):
        if _NO_PLACE not in report.problems:
            report.problems.append(_NO_PLACE)
        catalog = None
    max_bytes = project.config.max_bytes_billed
    measuring = Measuring(table, name, destination.warehouse(), platform.dialect, max_bytes)
    results = [replace(result, detail=project.secrets.redact(result.detail)) for result in measuring.results()]
    report.problems += measuring.problems
    recorded: set[str] = set()
    try:
        if catalog and run_id:
            recorded = _record(destination, run_id, platform.urn(name), table, results)
    finally:
        pairs = zip(table.tests, results, strict=True)
        report.results += [replace(result, recorded=test.key in recorded) for test, result in pairs]
    if table.test_filter and any(result.rows == 0 for result in results):
        message = "No row matches `test_filter`, so the tests of values prove nothing."
        fix = "Widen it, or add a `row_count` test."
        report.problems.append(Problem("no-rows-tested", message, fix, table.test_filter.location, "warning"))
    if catalog and (left := len(results) - len(recorded)):
        message = f"{count(left, 'result')} went unrecorded: the catalog lacks the table or column, or has other tests."
        fix = "Publish this sidecar first."
        report.problems.append(Problem("not-recorded", message, fix, table.location, "warning"))


def _record(destination: Destination, run_id: str, urn: str, table: Table, results: list[TestResult]) -> set[str]:
    """Return the keys of the tests that were recorded. A pass counts only for the test as the catalog defines it."""
    catalog, real = destination.catalog, destination.real_catalog
    state = read_table(catalog, urn)
    if not (isinstance(catalog, HasHealth) and isinstance(real, HasHealth) and state.is_live):
        return set()
    tests = catalog.tests
    outcomes = {tests.id_of(urn, test): (test, result) for test, result in zip(table.tests, results, strict=True)}
    wanted = {one: entry for one, (test, _) in outcomes.items() if (entry := tests.definition(table, state, test))}
    # This only defines a test that is absent. Changing one is the job of `publish`.
    deciders = {
        one: partial(compare_test, entry, state, ownership=Ownership(age=Age.OLDER)) for one, entry in wanted.items()
    }
    recorded = {}
    for test, done in change_tables(
        tests, deciders, [TEST], Stamp(destination.project.config.actor, int(time.time() * 1000))
    ):
        if done.failure:
            raise ServiceError.of([done.failure])
        result, logic, defined = outcomes[test.urn][1], wanted[test.urn].value, test.text(TEST.key)
        if defined is not None and (defined == logic or result.status != "passed"):
            recorded[test.urn] = result, logic
    if recorded:
        real.tests.record(urn, run_id, recorded)
    return {outcomes[one][0].key for one in recorded}
