"""`test`: runs the sidecars' data tests in the warehouse, and records the results in the catalog."""

from dataclasses import replace
from pathlib import Path

from catalog_sync.commands.test.measuring import Measuring
from catalog_sync.commands.test.recording import record
from catalog_sync.model.health import TestReport
from catalog_sync.model.problem import ConfigError, Exit, Problem, SyncError, count, exit_code_of
from catalog_sync.model.table import Table
from catalog_sync.pipeline.run import Run
from catalog_sync.repo.discovery import Model
from catalog_sync.repo.files import read_file
from catalog_sync.repo.selection import Selector, select
from catalog_sync.rules.structure import is_unfit
from catalog_sync.sql.data_tests import faulty_conditions


def run_tests(run: Run, paths: tuple[Path, ...], keep_results: bool) -> TestReport:
    context = run.context
    selection = select(context.root, context.config, run.inventory.models, Selector(paths))
    report, models = (
        TestReport(problems=selection.problems),
        [pick.model for pick in selection.picks if pick.model.yml_path],
    )
    advance = context.progress("Testing", len(models))
    for model in models:
        try:
            table, problems = context.sidecar(model.path, read_file(context.root, model.path))
            if table is None or is_unfit(problems):
                raise SyncError.of(problems)
            if table.tests:
                _test(run, model, table, report, keep_results)
        except ConfigError:
            raise
        except SyncError as error:
            report.problems += error.problems
        advance()
    report.problems = [replace(problem, message=context.secrets.redact(problem.message)) for problem in report.problems]
    has_failures = any(result.status != "passed" for result in report.results)
    report.exit_code = max(exit_code_of(report.problems), Exit.FILES if has_failures else Exit.DONE)
    return report


def _test(run: Run, model: Model, table: Table, report: TestReport, keep_results: bool) -> None:
    context, template = run.context, model.directory.template
    platform = context.named_platform(template)
    if faults := list(faulty_conditions(table, platform.dialect)):
        raise SyncError.of(faults)
    name, catalog = platform.name(table), run.catalog(template) if keep_results else None
    measuring = Measuring(table, name, context.warehouse(template), platform.dialect, context.config.max_bytes_billed)
    results = [replace(result, detail=context.secrets.redact(result.detail)) for result in measuring.results()]
    report.problems += measuring.problems
    recorded: set[str] = set()
    try:
        recorded = record(catalog, platform.urn(name), table, results, run.report.run_id) if catalog else recorded
    finally:
        report.results += [
            replace(one, recorded=t.key in recorded) for t, one in zip(table.tests, results, strict=True)
        ]
    if table.test_filter and any(result.rows == 0 for result in results):
        message = "No row matches `test_filter`, so the tests of values prove nothing."
        fix = "Widen it, or add a `row_count` test."
        report.problems.append(Problem("no-rows-tested", message, fix, table.test_filter.location, "warning"))
    if catalog and (left := len(results) - len(recorded)):
        message = f"{count(left, 'result')} went unrecorded: the catalog lacks the table or column, or has other tests."
        fix = "Publish this sidecar first."
        report.problems.append(Problem("not-recorded", message, fix, table.location, "warning"))
