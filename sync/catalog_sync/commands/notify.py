"""`notify` gathers the reports that separate steps or jobs left."""

from collections.abc import Sequence
from pathlib import Path

from catalog_sync.model.problem import ConfigError, Exit, Problem, SyncError
from catalog_sync.model.results.report import Mode, Report, Status, failed_report
from catalog_sync.project.config.file import project_root
from catalog_sync.workspace.folder import FOLDER
from catalog_sync.workspace.reading import read_report

_WORST_FIRST: tuple[Status, ...] = ("failed", "partial", "done")


def gather(start: Path, files: Sequence[Path], expected: int, validation_suffices: bool) -> Report:
    """Read and merge the reports. Each one that is missing becomes an error."""
    reports = []
    for file in files or (None,):
        try:
            reports.append(read_report(file or project_root(start) / FOLDER / "report.json"))
        except SyncError as error:
            reports.append(_missing(f"{error} The job failed before `validate` left a report.", "See the job's log."))
    if len(reports) < expected:
        reports.append(_missing(f"Only {len(reports)} of {expected} jobs left a report.", "See the other jobs' logs."))
    for report in reports:
        report.problems += _unfinished(report, validation_suffices)
    return merged(reports)


def _missing(message: str, fix: str) -> Report:
    return failed_report("setup", ConfigError("setup", message, fix).problems)


def _unfinished(report: Report, validation_suffices: bool) -> list[Problem]:
    """Return an error for a stage that was killed or never ran, since it could not record one itself."""
    stage = next((name for name, status in report.stages.items() if status == "running"), None)
    message = "The job was killed or cancelled during this stage."
    if stage is None:
        is_whole = "publish" in report.stages or (validation_suffices and "ingest" not in report.stages)
        if is_whole or "undo" in report.stages or report.exit_code:
            return []
        stage = "publish" if "ingest" in report.stages else "ingest" if "recipe" in report.stages else "recipe"
        message = "The job ended before this stage had run."
    return [Problem("interrupted", message, "See the job's log.", exit_code=Exit.INTERRUPTED, stage=stage)]


def merged(reports: list[Report]) -> Report:
    # A job that failed before its run cannot know that it was a plan.
    mode: Mode = "plan" if any(report.mode == "plan" for report in reports) else "run"
    whole = Report(reports[0].run_id, mode, any(report.local for report in reports))
    for report in reports:
        whole.scopes = sorted({*whole.scopes, *report.scopes})
        whole.tables += report.tables
        # Each job of a matrix finds the same problems in datasets.yml, and plans the same vocabulary.
        whole.problems = list(dict.fromkeys([*whole.problems, *report.problems]))
        whole.other_changes += [change for change in report.other_changes if change not in whole.other_changes]
        whole.coverage += report.coverage
        whole.impact += report.impact
        whole.breaking += report.breaking
        whole.models_without_sidecar += report.models_without_sidecar
        for stage, status in report.stages.items():
            both = ("failed" if status == "running" else status, whole.stages.get(stage, "done"))
            whole.stages[stage] = min(both, key=_WORST_FIRST.index)
    whole.settle()
    return whole
