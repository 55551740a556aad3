"""`run` and `plan`: the four stages in one process."""

from catalog_sync.context import Context
from catalog_sync.core.report import Mode, Report
from catalog_sync.project.selection import Selector
from catalog_sync.run import Run
from catalog_sync.stages.ingest import ingest
from catalog_sync.stages.publish import publish
from catalog_sync.stages.recipe import recipe
from catalog_sync.stages.validate import validate


def sync(
    context: Context, selector: Selector, mode: Mode, force: bool = False, fail_on_pending: bool = False
) -> Report:
    run = Run.start(context, mode)
    validate(run, selector)
    for stage in (recipe, ingest, lambda run: publish(run, force, fail_on_pending)):
        if "failed" in run.report.stages.values():
            break
        stage(run)
    return run.report
