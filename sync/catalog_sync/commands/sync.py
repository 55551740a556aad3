"""`run` and `plan`: the four stages in one process."""

from catalog_sync.commands.impact import add_impact
from catalog_sync.core.report import Report
from catalog_sync.project.selection import Selector
from catalog_sync.run import Run
from catalog_sync.stages.ingest import ingest
from catalog_sync.stages.publish import Guards, publish
from catalog_sync.stages.recipe import recipe
from catalog_sync.stages.validate import validate


def sync(run: Run, selector: Selector, guards: Guards) -> Report:
    validate(run, selector)
    for stage in (recipe, ingest, lambda run: publish(run, guards)):
        if "failed" in run.report.stages.values():
            break
        stage(run)
    if run.report.mode == "plan" and run.rebuilt and run.report.stages.get("publish") in ("done", "partial"):
        add_impact(run)
    run.save_baseline()
    return run.report
