"""Formats the results of the set-up commands for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from catalog_sync.model.problem import count
from catalog_sync.model.results import Finding, Written
from catalog_sync.report.terminal import closing_line, render_problems
from catalog_sync.report.words import printable

_LISTED = 50
_SIGNS = {"+": "green", "-": "red", "@": "cyan"}
_STATUSES = {"ok": "green", "skipped": "dim", "warning": "yellow", "failed": "bold red"}


def render_written(written: Written, everything: bool = False) -> Iterator[RenderableType]:
    shown = written.files if everything or written.dry_run else written.files[:_LISTED]
    for file in shown:
        lines = [Text(line, _SIGNS.get(line[:1], "")) for line in printable(file.diff).splitlines()]
        yield Text("\n").join(lines) or Text(printable(f"{'created' if file.created else 'updated'} {file.path}"))
    if rest := len(written.files) - len(shown):
        yield Text(f"and {rest:,} more", "dim")
    yield from render_problems(written.problems, everything)
    created = sum(file.created for file in written.files)
    summary = f"{count(created, 'file')} created, {len(written.files) - created:,} updated"
    summary += f", with {count(written.descriptions, 'description')}." if written.descriptions else "."
    if written.dry_run:
        summary = f"Nothing was written. Without --dry-run: {summary}"
    if errors := sum(problem.level == "error" for problem in written.problems):
        summary = f"Failed with {count(errors, 'error')}. {summary}"
    yield closing_line(summary, errors)


def render_findings(findings: list[Finding]) -> Iterator[RenderableType]:
    for finding in findings:
        status = (f"{finding.status:8}", _STATUSES[finding.status])
        yield Text.assemble(status, (f"{finding.subject:14}", "bold"), printable(finding.message))
        if finding.fix:
            yield Text(f"{'':22}fix: {printable(finding.fix)}")
    failed = sum(finding.status == "failed" for finding in findings)
    yield closing_line(f"{count(failed, 'check')} failed." if failed else "No check failed.", failed)
