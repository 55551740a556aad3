"""Publishes the tables of one template."""

from dataclasses import replace
from functools import partial

from catalog_sync.catalog.converge import GROUP, converge, survey
from catalog_sync.datahub.fields import is_live
from catalog_sync.datahub.marks import WhereMarksAreKept
from catalog_sync.datahub.resolver import Resolver
from catalog_sync.model.change import Aspects, Plan
from catalog_sync.model.problem import Problem
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.publish import comments
from catalog_sync.pipeline.publish.assertions import Assertions
from catalog_sync.pipeline.publish.conclusion import Merged, conclude
from catalog_sync.pipeline.publish.guards import Guards
from catalog_sync.pipeline.publish.lineage import Lineages
from catalog_sync.pipeline.publish.policies import REPLACEMENT, Policies
from catalog_sync.pipeline.publish.references import check_references, create_vocabulary, references
from catalog_sync.pipeline.run import Item, Run
from catalog_sync.plan import lineage
from catalog_sync.plan.policy import Policy
from catalog_sync.plan.publishing import aspects_for, plan_publication
from catalog_sync.repo.history import History
from catalog_sync.rules.standards import Facts
from catalog_sync.rules.structure import as_caught_up, is_unfit


class Publication:
    def __init__(self, run: Run, template: str, items: dict[str, Item], history: History, guards: Guards) -> None:
        self._run, self._template, self._items, self._history, self._guards = run, template, items, history, guards
        self._context, self._catalog = run.context, run.catalog(template)
        self._resolver = Resolver(self._catalog)
        self._policies = Policies(run.context, template, self._resolver, history)
        self._assertions = Assertions(run, self._catalog)
        self._lineages = Lineages(run, template, items, self._policies)
        self._aspects = aspects_for(item.table for item in items.values())
        self._aspects += (lineage.ASPECT, "viewProperties") if any(map(self._lineages.is_wanted, items)) else ()
        self.tables: dict[str, Table] = {}  # those whose references are all real

    def prepare(self) -> None:
        tables = {urn: self._policies.with_urns(item.table) for urn, item in self._items.items()}
        create_vocabulary(self._run, self._catalog, self._resolver, tables.values())
        self._resolver.prefetch(reference for table in tables.values() for reference, _ in references(table))
        for urn, table in tables.items():
            item = self._items[urn]
            table = self._without_unbuilt_replacement(item, table)
            if problems := list(check_references(table, self._resolver)):
                self._run.add(*self._judged(item, problems), item=item)
            else:
                self.tables[urn] = table

    def _without_unbuilt_replacement(self, item: Item, table: Table) -> Table:
        """A table is often deprecated in the change that adds its successor."""
        text = table.values.get(REPLACEMENT)
        if not (text and text.value) or self._resolver.find(Reference("table", text.value)):
            return table
        if not (described := self._run.inventory.describing(text.value)):
            return table
        message = f"The replacement {described[0].name} is not in the catalog yet."
        pending = Problem(
            "pending-table", message, "The next catch-up after it is built links it.", text.location, "warning"
        )
        self._run.add(self._guards.judge_pending(self._context, pending), item=item)
        return replace(table, values={key: one for key, one in table.values.items() if key != REPLACEMENT})

    def _judged(self, item: Item, problems: list[Problem]) -> list[Problem]:
        return as_caught_up(problems, item.target.yml_path) if item.target.reason == "catch-up" else problems

    def _policy(self, item: Item, table: Table, stored: Aspects) -> Policy:
        overwrites = self._context.config.on_drift == "overwrite" and bool(self._history.head)
        if item.target.reason in ("named", "changed"):
            policy = self._policies.of(table, True, self._run.report.base)
            return replace(policy, is_later=lambda commit, time: False)
        return self._policies.of(table, overwrites, self._run.report.base).unless_behind(stored)

    def _plan(self, urn: str, hold_clears: bool, stored: Aspects) -> Plan:
        item, table, config = self._items[urn], self.tables[urn], self._context.config
        problems, platform = [], self._context.platform(self._template)
        if is_live(stored):
            settings = config.directory_of_model(item.target.yml_path).rules
            facts = Facts(table, stored=stored, dialect=platform.dialect, instance=platform.instance)
            problems = self._judged(item, list(self._run.ratchet.check(facts, settings, True)))
        if is_unfit(problems):
            return Plan(problems=tuple(problems))
        policy = self._policy(item, table, stored)
        policy = replace(policy, hold_clears=hold_clears, withdrawn=item.target.withdrawn)
        plan = plan_publication(urn, table, policy, stored, self._lineages.of(urn))
        return replace(plan, problems=(*problems, *plan.problems))

    def count_clears(self) -> int:
        urns = [urn for urn, table in self.tables.items() if not all(text.value for text in table.texts().values())]
        changes, tables = [], []
        for one in survey(self._catalog, self._aspects, urns):
            changes += [change for write in self._plan(one.urn, False, one.stored).writes for change in write.changes]
            tables.append((self._items[one.urn], self._policy(self._items[one.urn], self.tables[one.urn], one.stored)))
        cleared = {
            (change.urn, (change.column or "").lower() if change.kind == "description" else change.kind)
            for change in changes
            if change.action == "clear" and change.destructive
        }
        return len(cleared | comments.clears(self._run, self._template, tables))

    def execute(self, hold_clears: bool) -> None:
        advance = self._context.progress("Merging sidecars", len(self.tables))
        planners = {urn: partial(self._plan, urn, hold_clears) for urn in self.tables}
        merged: Merged = []
        for result in converge(WhereMarksAreKept(self._catalog), self._aspects, planners):
            item = self._items[result.urn]
            item.result.changes += self._run.stamped(result.changes)
            if result.failure or is_unfit(result.problems):
                self._run.add(*([result.failure] if result.failure else result.problems), item=item)
            else:
                merged.append((item, result))
            if len(merged) == GROUP:
                self._conclude(merged, hold_clears)
                merged = []
            advance()
        self._conclude(merged, hold_clears)

    def _conclude(self, merged: Merged, hold_clears: bool) -> None:
        run, template = self._run, self._template
        published = [(item, result, self._policy(item, item.table, result.stored)) for item, result in merged]
        tables = [(item, replace(policy, hold_clears=hold_clears)) for item, _, policy in published]
        persisted = comments.persist(run, template, tables)
        self._assertions.define(published)
        conclude(run, template, merged, persisted, self._guards)
