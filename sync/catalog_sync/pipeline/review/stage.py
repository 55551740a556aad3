"""Looks at a run as a whole, once its stages have ended. Nothing here keeps a table from being published."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from catalog_sync.catalog.privileges import warn_if_writable
from catalog_sync.lineage.downstream import Answers
from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import Exit, Level, Problem, SyncError, exit_code_of
from catalog_sync.model.progress import Progress
from catalog_sync.model.results.report import Report
from catalog_sync.pipeline.destination import Destinations
from catalog_sync.pipeline.review.breaking import breaking_changes
from catalog_sync.pipeline.review.coverage import coverage_movement
from catalog_sync.pipeline.review.doubts import doubts_in_catalog
from catalog_sync.pipeline.review.impact import impact_of_change
from catalog_sync.pipeline.review.new_tags import untagged_downstream
from catalog_sync.pipeline.review.protection import Protection
from catalog_sync.pipeline.task import ReportItem
from catalog_sync.pipeline.validate.baseline import update_baseline
from catalog_sync.pipeline.validate.stage import Checked
from catalog_sync.pipeline.writes import Writes
from catalog_sync.project.files import write_atomically


@dataclass(frozen=True)
class ReviewOptions:
    """What a command wants beyond the stages."""

    breaking: Level | None = None  # the highest level of a breaking change, if they are to be looked for
    updates_baseline: bool = False
    measures_coverage: bool = False
    events_file: Path | None = None  # where a plan saves its writes
    notice: Problem | None = None
    only_reads: bool = False  # warn if the catalog's token can write


def review(
    report: Report,
    checked: Checked | None,
    destinations: Destinations | None,
    wanted: ReviewOptions,
    progress: Progress,
) -> Iterator[ReportItem]:
    """`destinations` is None for a run that is offline."""
    if checked and report.exit_code == Exit.INTERRUPTED:
        yield from Protection(checked.comparison.now.inventory.project, report).in_catalog()
    elif checked:
        yield from _review_protection(report, checked, destinations)
        yield from _review_change(report, checked, destinations, wanted, progress)
        if wanted.only_reads and destinations and _has_catalog(report):
            # Last, since a failure here would make every later request fail.
            yield from _review_token(checked, destinations)
    if wanted.events_file and destinations and destinations.writes:
        yield from _save_events(report, destinations.writes, wanted.events_file)
    if wanted.notice:
        yield wanted.notice


def _review_protection(report: Report, checked: Checked, destinations: Destinations | None) -> Iterator[ReportItem]:
    protection = Protection(checked.comparison.now.inventory.project, report)
    yield from protection.in_catalog()
    has_catalog = _has_catalog(report)
    try:
        revised = protection.revisions(checked)
        yield from protection.in_files(checked.comparison, revised)
        yield from untagged_downstream(checked, revised, destinations if has_catalog else None)
    except (SyncError, OSError) as error:
        message = f"Sensitive tags and classifications were not compared with the base. {error}"
        yield Problem("sensitive-unchecked", message, level="notice")


def _review_change(
    report: Report, checked: Checked, destinations: Destinations | None, wanted: ReviewOptions, progress: Progress
) -> Iterator[ReportItem]:
    comparison = checked.comparison
    answers: Answers = {}
    if destinations and report.stages.get("publish") in ("done", "partial"):
        if report.mode == "plan":
            yield from impact_of_change(comparison, destinations, answers)
        if wanted.measures_coverage:
            try:
                yield from coverage_movement(report, comparison, destinations, progress)
            except SyncError as error:
                yield replace(error.problem, level="warning", message=f"Coverage was not measured. {error}")
    if destinations:
        yield from doubts_in_catalog(checked.doubts, destinations, _had_outage(report))
    if wanted.updates_baseline and report.exit_code == Exit.DONE:  # only a clean run has seen every violation
        yield update_baseline(comparison.now.inventory.project, checked.ratchet)
    if wanted.breaking:
        yield from breaking_changes(comparison, destinations, wanted.breaking, _had_outage(report), answers)


def _review_token(checked: Checked, destinations: Destinations) -> Iterator[Problem]:
    for destination, tasks in destinations.group(checked.tasks).items():
        with suppress(SyncError):  # the stages have reported a catalog that cannot be opened
            if warning := warn_if_writable(destination.real_catalog, [task.urn for task in tasks]):
                yield warning
                return


def _has_catalog(report: Report) -> bool:
    return report.stages.get("publish") in ("done", "partial") and not _had_outage(report)


def _had_outage(report: Report) -> bool:
    """Tell whether a service failed for no table in particular."""
    return any(
        problem.level == "error" and problem.exit_code == Exit.SERVICE and not problem.subject
        for problem in report.problems
    )


def _save_events(report: Report, writes: Writes, file: Path) -> Iterator[Problem]:
    # A failed plan saves no events, since they would be incomplete.
    events, problems = ([], []) if exit_code_of(report.problems) else writes.events()
    write_atomically(file, to_json(events) + "\n")
    yield from problems
