"""Merges the sidecars into the catalog."""

import time
from dataclasses import dataclass, replace
from functools import partial

from catalog_sync.catalog.converge import GROUP, Planner, Result, converge, survey
from catalog_sync.core.problem import Problem, SyncError, count
from catalog_sync.plan import caveats
from catalog_sync.plan.fields import is_live, resolves
from catalog_sync.plan.policy import Policy
from catalog_sync.plan.publishing import ASPECTS, plan_publication
from catalog_sync.plan.visible import primary_sibling
from catalog_sync.project.git import Git
from catalog_sync.project.history import History
from catalog_sync.run import Item, Run


@dataclass(frozen=True)
class Guards:
    force: bool = False
    fail_on_pending: bool = False
    expire_pending: bool = False  # fail on a name that has waited for over `pending_days`
    preview_clears: bool = False  # a pull request cannot say --force, so its plan shows them all, with a warning


def publish(run: Run, guards: Guards) -> None:
    with run.stage("publish"):
        history = History(Git(run.context.root))
        was_ingested = "ingest" in run.report.stages
        publications = []
        for template, items in run.by_template().items():
            # A table with no word from an ingestion that began was cut off by its failure.
            unfit = ("failed", None) if was_ingested else ()
            if ready := {urn: item for urn, item in items.items() if item.result.ingestion not in unfit}:
                publications.append(_Publication(run, template, ready, history, guards))
        if run.report.stages.get("ingest") == "running":
            run.add(Problem("stage-order", "`ingest` did not finish.", "Run it again, and then `publish`."))

        if not was_ingested and any(item.target.sql_changed for one in publications for item in one.items.values()):
            message = "`ingest` has not run, so names are resolved against the schemas that the catalog already has."
            run.add(Problem("stage-order", message, level="notice"))

        hold_clears = not guards.force and _holds_clears(run, publications, guards)
        for publication in publications:
            publication.execute(hold_clears)


def _holds_clears(run: Run, publications: list["_Publication"], guards: Guards) -> bool:
    limit = run.context.config.max_clears
    tables = (item.table for publication in publications for item in publication.items.values())
    if sum(not text.value for table in tables for text in table.descriptions().values()) <= limit:
        return False
    clears = sum(publication.count_clears() for publication in publications)
    if clears <= limit:
        return False
    message = f"This would clear {count(clears, 'description')}, and `max_clears` is {limit}."
    fix = "If they are meant, run these sidecars with --force: in the action, by hand with `force` and `paths`."
    if guards.preview_clears:
        run.add(Problem("too-many-clears", f"{message} The merge will hold them back.", fix, level="warning"))
        return False
    run.add(Problem("too-many-clears", f"{message} They were held back, and the rest goes ahead.", fix))
    return True


class _Publication:
    def __init__(self, run: Run, template: str, items: dict[str, Item], history: History, guards: Guards) -> None:
        self._run, self._template, self.items, self._history = run, template, items, history
        self._context, self._catalog = run.context, run.catalog(template)
        self._guards = guards

    def _planner(self, urn: str, hold_clears: bool) -> Planner:
        item, config = self.items[urn], self._context.config
        policy = Policy(
            actor=config.actor,
            time_ms=int(time.time() * 1000),
            git_wins=item.target.reason in ("named", "changed") or config.on_drift == "overwrite",
            hold_clears=hold_clears,
            was_in_git=partial(self._history.held, item.table),
        )
        return partial(plan_publication, urn, item.table, policy)

    def count_clears(self) -> int:
        urns = [urn for urn, item in self.items.items() if not all(t.value for t in item.table.descriptions().values())]
        plans = (self._planner(one.urn, False)(one.stored) for one in survey(self._catalog, ASPECTS, urns))
        changes = (change for plan in plans for write in plan.writes for change in write.changes)
        return sum(change.action == "clear" and change.destructive for change in changes)

    def execute(self, hold_clears: bool) -> None:
        advance = self._context.progress("Merging sidecars", len(self.items))
        planners = {urn: self._planner(urn, hold_clears) for urn in self.items}
        merged: list[Result] = []
        for result in converge(self._catalog, ASPECTS, planners):
            item = self.items[result.urn]
            item.result.changes += self._run.stamped(result.changes)
            if result.failure:
                self._run.add(result.failure, item=item)
            else:
                merged.append(result)
            if len(merged) == GROUP:
                self._conclude(merged)
                merged = []
            advance()
        self._conclude(merged)

    def _conclude(self, results: list[Result]) -> None:
        """A table counts as published only once all that qualifies it has been said."""
        self._explain_unresolved([one for one in results if not resolves(self.items[one.urn].table, one.stored)])
        self._explain_hidden(results)
        self._explain_renames([self.items[one.urn] for one in results])
        for result in results:
            item = self.items[result.urn]
            self._run.add(*result.problems, *caveats.removed_keys(item.target, item.table, result.stored), item=item)
            item.result.published = is_live(result.stored)

    def _explain_unresolved(self, results: list[Result]) -> None:
        if not results:
            return
        names = [self.items[result.urn].target.name for result in results]
        try:
            answers = self._context.warehouse(self._template).inspect(names, lambda: None)
        except SyncError as error:
            answers = dict.fromkeys(names, error.problem)
        for result in results:
            item = self.items[result.urn]
            answer = answers[item.target.name]
            if isinstance(answer, Problem):
                self._run.add(answer, item=item)
                continue
            for problem in caveats.unresolved(item.target, item.table, result.stored, answer):
                self._run.add(self._escalated(problem), item=item)

    def _escalated(self, problem: Problem) -> Problem:
        if self._guards.expire_pending and problem.level == "warning" and (place := problem.location):
            merged_at = Git(self._context.root).line_time(place.path, place.line)
            days, limit = (time.time() - (merged_at or time.time())) / 86_400, self._context.config.pending_days
            if days > limit:
                message = f"{problem.message} It has waited {count(int(days), 'day')}, and `pending_days` is {limit}."
                return replace(problem, level="error", message=message)
        return replace(problem, level="error") if self._guards.fail_on_pending else problem

    def _explain_hidden(self, results: list[Result]) -> None:
        pairs = [(result, urn) for result in results if (urn := primary_sibling(result.stored))]
        siblings = {one.urn: one for one in survey(self._catalog, ASPECTS, [urn for _, urn in pairs])}
        for result, urn in pairs:
            item, sibling = self.items[result.urn], siblings[urn]
            if sibling.failure:
                self._run.add(sibling.failure, item=item)
            else:
                self._run.add(*caveats.hidden_texts(item.table, urn, result.stored, sibling.stored), item=item)

    def _explain_renames(self, items: list[Item]) -> None:
        platform = self._context.platform(self._template)
        renamed = {
            platform.urn(replace(old, project=old.project or item.target.project_id)): item
            for item in items
            if (old := item.target.renamed_from)
        }
        for old_table in survey(self._catalog, caveats.RENAME_ASPECTS, list(renamed)):
            item = renamed[old_table.urn]
            self._run.add(*caveats.left_behind(old_table.urn, item.table, old_table.stored), item=item)
