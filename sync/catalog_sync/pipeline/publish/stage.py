"""Merges the sidecars into the catalog."""

from catalog_sync.model.problem import Problem
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.publication import Publication
from catalog_sync.pipeline.run import Item, Run


def publish(run: Run, guards: Guards) -> None:
    with run.stage("publish"):
        context = run.context
        history = context.history
        publications = [Publication(run, template, items, history, guards) for template, items in _ready(run).items()]
        for publication in publications:
            publication.prepare()
        hold_clears = not guards.force and _holds_clears(run, publications, guards)
        for publication in publications:
            publication.execute(hold_clears)


def _ready(run: Run) -> dict[str, dict[str, Item]]:
    groups, config, ingestion = run.by_template(), run.context.config, run.report.stages.get("ingest")
    if ingestion == "running":
        run.add(Problem("stage-order", "`ingest` did not finish.", "Run it again, and then `publish`."))
    if not ingestion and any(item.target.sql_changed for items in groups.values() for item in items.values()):
        message = "`ingest` has not run, so names are resolved against the schemas that the catalog already has."
        run.add(Problem("stage-order", message, level="notice"))
    if not groups and config.vocabulary:  # a change may do no more than declare a term
        return {directory.template: {} for directory in config.directories}
    # A table with no word from an ingestion that began was cut off by its failure.
    unfit = ("failed", None) if ingestion else ()
    ready = {
        template: {urn: item for urn, item in items.items() if item.result.ingestion not in unfit}
        for template, items in groups.items()
    }
    return {template: items for template, items in ready.items() if items}


def _holds_clears(run: Run, publications: list[Publication], guards: Guards) -> bool:
    limit = run.context.config.max_clears
    tables = (table for publication in publications for table in publication.tables.values())
    if sum(not text.value for table in tables for text in table.texts().values()) <= limit:
        return False
    clears = sum(publication.count_clears() for publication in publications)
    if clears > limit:
        run.add(guards.too_many_clears(clears, limit))
    return clears > limit and not guards.preview_clears
