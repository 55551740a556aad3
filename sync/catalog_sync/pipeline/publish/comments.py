"""`persist_docs`: copies descriptions into the warehouse, through the same loop and journal as the catalog's."""

from functools import partial

from catalog_sync.catalog.converge import Planner, converge, survey
from catalog_sync.catalog.draft import value
from catalog_sync.model.change import Json
from catalog_sync.model.problem import SyncError
from catalog_sync.model.warehouse import COMMENTS
from catalog_sync.pipeline.run import Item, Run
from catalog_sync.plan.comments import plan_comments, plan_mirror
from catalog_sync.plan.policy import Policy

Tables = list[tuple[Item, Policy]]


def _planners(tables: Tables) -> dict[str, Planner]:
    return {
        item.target.urn: partial(plan_comments, item.target.urn, item.table, policy)
        for item, policy in tables
        if policy.persists and item.table.descriptions()
    }


def persist(run: Run, template: str, tables: Tables) -> dict[str, Json]:
    """Returns the descriptions that the warehouse now has, for each table that it answered about."""
    if not (planners := _planners(tables)):
        return {}
    items, mirrors = {item.target.urn: item for item, _ in tables}, {}
    try:
        for result in converge(run.comments(template), [COMMENTS], planners):
            item = items.pop(result.urn)
            item.result.changes += run.stamped(result.changes)
            run.add(*([result.failure] if result.failure else result.problems), item=item)
            if not result.failure:
                mirrors[result.urn] = item, value(result.stored, COMMENTS)
    except SyncError as error:  # the catalog's other tables still ship
        for urn in items.keys() & planners.keys():
            run.add(error.problem, item=items[urn])
    planners = {urn: partial(plan_mirror, urn, item.table, comments) for urn, (item, comments) in mirrors.items()}
    for result in converge(run.catalog(template), ["datasetProperties", "schemaMetadata"], planners):
        run.add(*filter(None, [result.failure]), item=mirrors[result.urn][0])
    return {urn: comments for urn, (_, comments) in mirrors.items()}


def clears(run: Run, template: str, tables: Tables) -> set[tuple[str, str]]:
    """Each as a URN and a column key."""
    planners = _planners(tables)
    results = survey(run.comments(template), [COMMENTS], list(planners)) if planners else ()
    changes = (change for one in results for write in planners[one.urn](one.stored).writes for change in write.changes)
    return {(change.urn, (change.column or "").lower()) for change in changes if change.action == "clear"}
