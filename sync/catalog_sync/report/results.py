"""Formats each command's result for the terminal."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from catalog_sync.model.problem import count, excerpt
from catalog_sync.model.results.commands import (
    MEASURES,
    CheckReport,
    Confirmed,
    Coverage,
    Drafted,
    Finding,
    Impact,
    ImportedEdits,
    RemovedColumn,
    StaleReport,
    TestReport,
    Written,
)
from catalog_sync.model.results.report import Report
from catalog_sync.model.results.status import StatusReport
from catalog_sync.model.results.view import View
from catalog_sync.report.status import render_status
from catalog_sync.report.terminal import (
    closing_line,
    render_doubts,
    render_impact,
    render_problems,
    render_report,
    safe_text,
)
from catalog_sync.report.view import render_view
from catalog_sync.report.words import edited, percent, printable

_LISTED = 50
_SIGNS = {"+": "green", "-": "red", "@": "cyan"}
_STATUSES = {"ok": "green", "skipped": "dim", "warning": "yellow", "failed": "bold red"}
_STYLES = {"passed": "green", "fit": "green", "unknown": "yellow"}
_BAR = 30
_LABELS = {"sidecar": "Described in Git", "owner": "With an owner", "description": "With a description"}


def render_result(result: object, everything: bool = False) -> Iterator[RenderableType]:
    """Choose the renderer by the result's type. With `everything`, long lists are not cut short."""
    if isinstance(result, Report):
        return render_report(result, everything)
    if isinstance(result, StatusReport):
        return render_status(result, everything)
    if isinstance(result, StaleReport):
        return _render_stale(result, everything)
    if isinstance(result, Written):
        return render_written(result, everything)
    renderers: dict[type, Callable[[Any], Iterator[RenderableType]]]
    renderers = {
        View: render_view,
        Impact: _render_impact_result,
        TestReport: _render_tests,
        CheckReport: _render_check,
    }
    return renderers[type(result)](result)


def render_written(written: Written, everything: bool = False) -> Iterator[RenderableType]:
    shown = written.files if everything or written.dry_run else written.files[:_LISTED]
    for file in shown:
        lines = [Text(line, _SIGNS.get(line[:1], "")) for line in printable(file.diff).splitlines()]
        diff = Text("\n").join(lines)
        verb = "created" if file.created else "updated"
        yield diff or Text(printable(f"{verb} {file.path}"))
    if omitted := len(written.files) - len(shown):
        yield Text(f"and {omitted:,} more", "dim")
    if isinstance(written, Confirmed):
        yield from _render_confirmations(written)
    if isinstance(written, ImportedEdits):
        for edit in written.edits:
            yield Text(printable(f"took {edit.table}: {edited(edit.value)}"))
    removed = written.removed if isinstance(written, Drafted) else []
    for column in removed:  # never cut short, since this may be the only copy of the text
        yield from _render_removed(column, written.dry_run)
    yield from render_problems(written.problems, everything)
    created = sum(file.created for file in written.files)
    summary = f"{count(created, 'file')} created, {len(written.files) - created:,} updated"
    summary += f", with {count(written.descriptions, 'description')}." if written.descriptions else "."
    if removed:
        summary += f" {count(len(removed), 'column')} removed."
    if written.dry_run:
        summary = f"Nothing was written. Without --dry-run: {summary}"
    if errors := sum(problem.level == "error" for problem in written.problems):
        summary = f"Failed with {count(errors, 'error')}. {summary}"
    yield closing_line(summary, errors)


def _render_removed(column: RemovedColumn, dry_run: bool) -> Iterator[Text]:
    verb = "would remove" if dry_run else "removed"
    yield Text(printable(f"{verb} `{column.name}` from {column.location.path}"))
    held = [f"{key}: {_on_one_line(value)}" for key, value in column.values.items()]
    for text in (*held, *column.comments):
        yield Text(printable("  " + text.replace("\n", "\n    ")))


def _on_one_line(value: object) -> str:
    """Write a list or a mapping much as YAML does between brackets. Text keeps its own line breaks."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_on_one_line(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_on_one_line, value)) + "]"
    return "null" if value is None else str(value).strip() or '""'


def _render_stale(report: StaleReport, everything: bool) -> Iterator[RenderableType]:
    doubts = [problem.doubt for problem in report.problems if problem.doubt]
    yield from render_doubts(report.problems, everything)
    sidecars = count(report.sidecars, "sidecar")
    if doubts:
        stale = len({doubt.path for doubt in doubts})
        yield Text(f"\n{count(len(doubts), 'description')} to check, in {stale:,} of {sidecars}.", "bold yellow")
    elif report.problems:
        yield Text(f"\nNo stale description was found in {sidecars}, but not all could be checked.", "bold yellow")
    else:
        yield Text(f"No description is stale in {sidecars}.", "bold green")


def _render_confirmations(result: Confirmed) -> Iterator[Text]:
    for confirmation in result.confirmations:
        text = f": {excerpt(confirmation.text)}" if confirmation.text else ""
        yield safe_text(f"confirmed {confirmation.column or 'the table'} in {confirmation.path}{text}")
    if not (result.confirmations or result.exit_code):
        yield Text("Nothing there is in doubt. To confirm a description all the same, name its column.")


def render_findings(findings: list[Finding]) -> Iterator[RenderableType]:
    for finding in findings:
        status = (f"{finding.status:8}", _STATUSES[finding.status])
        yield Text.assemble(status, (f"{finding.subject:14}", "bold"), printable(finding.message))
        if finding.fix:
            yield Text(f"{'':22}fix: {printable(finding.fix)}")
    failed = sum(finding.status == "failed" for finding in findings)
    yield closing_line(f"{count(failed, 'check')} failed." if failed else "No check failed.", failed)


def _render_impact_result(impact: Impact) -> Iterator[RenderableType]:
    yield from render_impact(impact)
    if impact.from_sql_alone:
        yield Text("No catalog is configured, so this comes from the SQL alone, with no dashboards or jobs.", "yellow")


def _status_line(status: str, name: str, detail: str) -> Text:
    style = _STYLES.get(status, "bold red")
    return Text.assemble((f"  {status:8}", style), safe_text(name), safe_text(f"  {detail}".rstrip(), "dim"))


def _render_tests(report: TestReport) -> Iterator[Text]:
    for table, results in groupby(report.results, lambda result: result.table):
        yield safe_text(table, "bold")
        for result in results:
            name = f"{result.column}: {result.test}" if result.column else result.test
            place = "" if result.status == "passed" else f", at {result.location}"
            yield _status_line(result.status, name, result.detail + place)
    yield from render_problems(report.problems)
    tally = Counter(result.status for result in report.results)
    counted = ", ".join(f"{number:,} {status}" for status, number in tally.most_common())
    recorded = sum(result.recorded for result in report.results)
    summary = f"Tests: {counted}. Recorded in the catalog: {recorded:,}." if tally else "No test ran."
    yield closing_line(summary, report.exit_code)


def _render_check(report: CheckReport) -> Iterator[Text]:
    for health in report.tables:
        verdict = Text(health.verdict, _STYLES.get(health.verdict, "bold red"))
        yield Text.assemble(safe_text(health.table, "bold"), ": ", verdict)
        yield from (_status_line(signal.status, signal.name, signal.detail) for signal in health.signals)


def render_coverage(coverage: Coverage) -> Iterator[RenderableType]:
    for name, counts in [*coverage.directories.items(), ("Total", coverage.total)]:
        size = f"  {count(counts.models, 'model')}, {count(counts.columns, 'column')}"
        yield Text.assemble((printable(name), "bold"), (size, "dim"))
        in_git = counts.columns_in_git + counts.columns_inherited
        in_catalog = counts.columns_only_in_catalog
        grid = Table.grid(padding=(0, 2))
        column_shares = [100 * number / (counts.columns or 1) for number in (in_git, in_catalog)]
        for measure in MEASURES:
            share = counts.percent(measure)
            bar = _bar(*column_shares) if measure == "columns" else _bar(share or 0, 0)
            grid.add_row(f"  {_LABELS.get(measure, 'Columns described')}", bar, f"{percent(share):>4}")
        yield grid
        inherited = f" and {counts.columns_inherited:,} inherited" if counts.columns_inherited else ""
        described = f"{counts.columns_in_git:,} in Git{inherited} █, {in_catalog:,} only in the catalog ▒"
        yield Text(f"  Columns: {described}, {counts.columns_undescribed:,} nowhere ·\n", "dim")


def _bar(solid_percent: float, shaded_percent: float) -> Text:
    solid = _cells(solid_percent)
    both = _cells(solid_percent + shaded_percent)
    return Text.assemble(("█" * solid, "green"), ("▒" * (both - solid), "cyan"), ("·" * (_BAR - both), "dim"))


def _cells(share: float) -> int:
    return math.floor(_BAR * share / 100 + 1e-9)  # a rounding error must not cost a whole cell
