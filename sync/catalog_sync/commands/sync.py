"""`run` and `plan`: the four stages in one process."""

from catalog_sync.commands.impact.command import add_impact
from catalog_sync.model.report import Report
from catalog_sync.pipeline.guards import Guards
from catalog_sync.pipeline.ingest import ingest
from catalog_sync.pipeline.publish import publish
from catalog_sync.pipeline.recipe import recipe
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.validate import validate
from catalog_sync.repo.selection import Selector


def sync(run: Run, selector: Selector, guards: Guards) -> Report:
    validate(run, selector, then_publishes=True)
    for stage in (recipe, ingest, lambda run: publish(run, guards)):
        if "failed" in run.report.stages.values():
            break
        stage(run)
    if run.report.mode == "plan" and run.rebuilt and run.report.stages.get("publish") in ("done", "partial"):
        add_impact(run)
    run.save_baseline()
    return run.report
