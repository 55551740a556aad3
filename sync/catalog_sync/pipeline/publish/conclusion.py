"""Says all that qualifies a publication. Only then does a table count as published."""

from dataclasses import replace

from catalog_sync.catalog.converge import Result, survey
from catalog_sync.datahub.fields import is_live, resolves
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Problem, SyncError
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.run import Item, Run
from catalog_sync.plan import caveats
from catalog_sync.plan.comments import lacking
from catalog_sync.plan.publishing import ASPECTS
from catalog_sync.plan.visible import primary_sibling

Merged = list[tuple[Item, Result]]


def conclude(run: Run, template: str, merged: Merged, persisted: dict[str, Json], guards: Guards) -> None:
    unresolved = []
    for item, result in merged:
        if not resolves(item.table, result.stored):
            unresolved.append((item, result))
        elif result.urn in persisted:
            for problem in lacking(item.table, persisted[result.urn]):
                run.add(guards.judge_pending(run.context, problem), item=item)
    _explain_unresolved(run, template, unresolved, guards)
    _explain_hidden(run, template, merged)
    _explain_renames(run, template, [item for item, _ in merged])
    for item, result in merged:
        kept = caveats.removed_keys(item.target, item.table, result.stored)
        run.add(*result.problems, *kept, *caveats.dropped_marks(result.stored, result.changes), item=item)
        item.result.published = is_live(result.stored)


def _explain_unresolved(run: Run, template: str, merged: Merged, guards: Guards) -> None:
    if not merged:
        return
    names = [item.target.name for item, _ in merged]
    try:
        answers = run.context.warehouse(template).inspect(names, lambda: None)
    except SyncError as error:
        answers = dict.fromkeys(names, error.problem)
    for item, result in merged:
        answer = answers[item.target.name]
        if isinstance(answer, Problem):
            run.add(answer, item=item)
            continue
        for problem in caveats.unresolved(item.target, item.table, result.stored, answer):
            run.add(guards.judge_pending(run.context, problem), item=item)


def _explain_hidden(run: Run, template: str, merged: Merged) -> None:
    hidden = [(item, result, urn) for item, result in merged if (urn := primary_sibling(result.stored))]
    siblings = {one.urn: one for one in survey(run.catalog(template), ASPECTS, [urn for _, _, urn in hidden])}
    for item, result, urn in hidden:
        if failure := siblings[urn].failure:
            run.add(failure, item=item)
        else:
            run.add(*caveats.hidden_texts(item.table, urn, result.stored, siblings[urn].stored), item=item)


def _explain_renames(run: Run, template: str, items: list[Item]) -> None:
    platform = run.context.platform(template)
    renamed = {
        platform.urn(replace(old, project=old.project or item.target.project_id)): item
        for item in items
        if (old := item.target.renamed_from)
    }
    for old_table in survey(run.catalog(template), caveats.RENAME_ASPECTS, list(renamed)):
        item = renamed[old_table.urn]
        run.add(*caveats.left_behind(old_table.urn, item.table, old_table.stored), item=item)
