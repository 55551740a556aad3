"""`notify`: gathers the reports that separate steps or jobs left."""

from collections.abc import Sequence
from pathlib import Path

from catalog_sync.core.problem import ConfigError, SyncError
from catalog_sync.core.report import Report, Status, failed_report
from catalog_sync.project.config import find_config
from catalog_sync.project.workspace import Workspace, read_report

_WORST_FIRST: tuple[Status, ...] = ("running", "failed", "partial", "done")


def gather(start: Path, files: Sequence[Path]) -> Report:
    """A report that is missing is itself a failure to report."""
    reports = []
    wanted: Sequence[Path | None] = files
    for file in wanted or [None]:
        try:
            reports.append(read_report(file or Workspace(find_config(start.resolve())[0]).path / "report.json"))
        except SyncError as error:
            message = f"{error} The job failed before `validate` left a report."
            reports.append(failed_report("setup", ConfigError("setup", message, "See the job's log.").problems))
    return _merged(reports)


def _merged(reports: list[Report]) -> Report:
    whole = Report(reports[0].run_id, reports[0].mode, any(report.local for report in reports))
    for report in reports:
        whole.scopes = sorted({*whole.scopes, *report.scopes})
        whole.tables += report.tables
        whole.problems += report.problems
        whole.container_changes += report.container_changes
        whole.models_without_sidecar += report.models_without_sidecar
        for stage, status in report.stages.items():
            whole.stages[stage] = min(status, whole.stages.get(stage, "done"), key=_WORST_FIRST.index)
    whole.settle()
    return whole
