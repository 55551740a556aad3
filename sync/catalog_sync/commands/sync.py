"""`run` and `plan`: the four stages in one process."""

from catalog_sync.context import Context
from catalog_sync.core.report import Mode, Report
from catalog_sync.project.selection import Selector
from catalog_sync.run import Run
from catalog_sync.stages.ingest import ingest
from catalog_sync.stages.publish import Guards, publish
from catalog_sync.stages.recipe import recipe
from catalog_sync.stages.validate import validate


def sync(context: Context, selector: Selector, mode: Mode, guards: Guards) -> Report:
    run = Run.start(context, mode)
    validate(run, selector)
    for stage in (recipe, ingest, lambda run: publish(run, guards)):
        if "failed" in run.report.stages.values():
            break
        stage(run)
    return run.report
