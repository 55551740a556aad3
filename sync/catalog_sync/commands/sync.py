"""`run` and `plan`: the four stages in one process."""

from functools import partial

from catalog_sync.commands.impact import add_impact
from catalog_sync.model.results.report import Report
from catalog_sync.pipeline.guards import Guards
from catalog_sync.pipeline.ingest import ingest
from catalog_sync.pipeline.publish import publish
from catalog_sync.pipeline.recipe import recipe
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.screening import screen
from catalog_sync.pipeline.validate import Sequel, validate
from catalog_sync.selection.selector import Selector


def sync(run: Run, selector: Selector, guards: Guards) -> Report:
    later_stages = partial(_later_stages, run, guards)
    validate(run, selector, Sequel(later_stages, partial(screen, run)))
    later_stages()
    if run.report.mode == "plan" and run.rebuilt and run.report.stages.get("publish") in ("done", "partial"):
        add_impact(run)
    run.save_baseline()
    return run.report


def _later_stages(run: Run, guards: Guards) -> None:
    """Go as far as the first stage that fails, or that failed when it ran early."""
    reached = ["validate"]
    for name, stage in (("recipe", recipe), ("ingest", ingest), ("publish", lambda run: publish(run, guards))):
        reached.append(name)
        if "failed" not in map(run.report.stages.get, reached):
            stage(run)
