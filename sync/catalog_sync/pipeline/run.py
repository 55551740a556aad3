"""A run: its tables go once through the four stages, a batch at a time."""

from dataclasses import replace

from catalog_sync.model.results.report import Report
from catalog_sync.pipeline.batches import batches
from catalog_sync.pipeline.ingest import ingest
from catalog_sync.pipeline.log import Log
from catalog_sync.pipeline.opening import OpenProject
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.stage import Publisher
from catalog_sync.pipeline.recipe import render
from catalog_sync.pipeline.review.stage import ReviewOptions, review
from catalog_sync.pipeline.sensitive import follow_tags_offline
from catalog_sync.pipeline.settled.tables import Settled
from catalog_sync.pipeline.validate.stage import Checked, validate
from catalog_sync.project.selection.selector import Selector


def sync(opened: OpenProject, log: Log, selector: Selector, guards: Guards, wanted: ReviewOptions) -> Report:
    """Run or plan the four stages. A plan differs only in where its destinations put what is written."""
    graph, workspace, progress = opened.graph, opened.workspace, opened.progress
    destinations = opened.destinations_for(log.report)
    guards = replace(guards, overwrite_edits=selector.overwrite_edits)
    log.awaits_review = True
    checked = start(opened, log, selector, wanted.updates_baseline, will_publish=True)
    if checked:
        settled = Settled(checked, destinations, guards)
        publisher = Publisher(graph, destinations, checked.ratchet, guards, progress, checked.selection.base, settled)
        for batch in batches(checked, log, workspace, settled):
            recipes = log.record("recipe", render(batch, destinations, workspace), batch.has_more)
            ingested = log.record("ingest", ingest(recipes or [], progress), batch.has_more)
            log.record("publish", publisher.publish(batch, ingested or []), batch.has_more)
        settled.remember(log.report)
    log.add(review(log.report, checked, destinations, wanted, progress))
    return log.report


def validate_only(opened: OpenProject, log: Log, selector: Selector, wanted: ReviewOptions) -> Report:
    """Run the first stage, offline. The other stages can follow as commands of their own."""
    opened.connections.is_offline = True
    log.awaits_review = True
    checked = start(opened, log, selector, wanted.updates_baseline, will_publish=False)
    if checked:
        for _ in batches(checked, log, opened.workspace):  # making a batch checks its sidecars
            pass
    log.add(review(log.report, checked, None, wanted, opened.progress))
    return log.report


def start(
    opened: OpenProject, log: Log, selector: Selector, updates_baseline: bool, will_publish: bool
) -> Checked | None:
    """Check all but the sidecars that only a catch-up selects. Return None if that could not be done."""
    checking = validate(opened, selector, updates_baseline, will_publish)
    checked = log.record("validate", checking, has_more=True)
    # A column may have its tag in the catalog, so this rule waits for `publish` if the run will get there.
    if checked and not (will_publish and log.has_passed_validation):
        following = follow_tags_offline(opened.graph, checked.ratchet, checked.tasks, checked.models_without_sidecar)
        log.record("validate", following, has_more=True)
    return checked
