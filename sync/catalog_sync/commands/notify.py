"""`notify` gathers the reports that separate steps or jobs left."""

from collections.abc import Sequence
from pathlib import Path

from catalog_sync.model.problem import ConfigError, Exit, Problem, SyncError
from catalog_sync.model.results.report import Mode, Report, Status, failed_report
from catalog_sync.project.config.file import project_root
from catalog_sync.workspace.folder import FOLDER
from catalog_sync.workspace.reading import read_report

_WORST_FIRST: tuple[Status, ...] = ("failed", "partial", "done")


def gather_reports(start: Path, files: Sequence[Path], expected: int, validation_suffices: bool) -> Report:
    """Read and merge the reports. Each one that is missing becomes an error."""
    reports = []
    for file in files or [project_root(start) / FOLDER / "report.json"]:
        try:
            reports.append(read_report(file))
        except SyncError as error:
            message = f"{error} The job failed before `validate` left a report."
            reports.append(_missing_report(message, "See the job's log."))
    if len(reports) < expected:
        message = f"Only {len(reports)} of {expected} jobs left a report."
        reports.append(_missing_report(message, "See the other jobs' logs."))
    for report in reports:
        if problem := _interruption(report, validation_suffices):
            report.problems.append(problem)
    return merge_reports(reports)


def _missing_report(message: str, fix: str) -> Report:
    return failed_report("setup", ConfigError("setup", message, fix).problems)


def _interruption(report: Report, validation_suffices: bool) -> Problem | None:
    """Return an error for a stage that was killed or never ran, since it could not record one itself."""
    running = [stage for stage, status in report.stages.items() if status == "running"]
    if running:
        stage = running[0]
        message = "The job was killed or cancelled during this stage."
    elif report.exit_code or _is_complete(report, validation_suffices):
        return None
    else:
        stage = _next_stage(report)
        message = "The job ended before this stage had run."
    return Problem("interrupted", message, "See the job's log.", exit_code=Exit.INTERRUPTED, stage=stage)


def _is_complete(report: Report, validation_suffices: bool) -> bool:
    """Tell whether the job reached the last stage that it was meant to run."""
    if "publish" in report.stages or "undo" in report.stages:
        return True
    return validation_suffices and "ingest" not in report.stages


def _next_stage(report: Report) -> str:
    if "ingest" in report.stages:
        return "publish"
    return "ingest" if "recipe" in report.stages else "recipe"


def merge_reports(reports: list[Report]) -> Report:
    # A job that failed before its run cannot know that it was a plan.
    mode: Mode = "plan" if any(report.mode == "plan" for report in reports) else "run"
    merged = Report(reports[0].run_id, mode, any(report.local for report in reports))
    for report in reports:
        merged.base = merged.base or report.base
        merged.commit = merged.commit or report.commit
        merged.pull_request = merged.pull_request or report.pull_request
        merged.scopes = sorted({*merged.scopes, *report.scopes})
        merged.tables += report.tables
        # Each job of a matrix finds the same problems in datasets.yml, and plans the same vocabulary.
        merged.problems = list(dict.fromkeys([*merged.problems, *report.problems]))
        merged.other_changes += [change for change in report.other_changes if change not in merged.other_changes]
        merged.coverage += report.coverage
        merged.impact += report.impact
        merged.breaking += report.breaking
        merged.models_without_sidecar += report.models_without_sidecar
        for stage, status in report.stages.items():
            final_status: Status = "failed" if status == "running" else status
            merged.stages[stage] = min(final_status, merged.stages.get(stage, "done"), key=_WORST_FIRST.index)
    merged.settle()
    return merged
