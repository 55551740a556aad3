"""Merges the sidecars into the catalog. The steps are in the order in which they run."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from catalog_sync.catalog.comments import texts_of
from catalog_sync.catalog.converge import Result
from catalog_sync.catalog.protocol import HasHealth, Tests
from catalog_sync.catalog.tables import Decider, change_tables, found, read_tables
from catalog_sync.deciding import caveats, pending
from catalog_sync.deciding.decision import Age, Decision, Policy
from catalog_sync.model.change import Refused
from catalog_sync.model.kinds import (
    DESCRIPTION,
    KINDS,
    PROPERTIES,
    REPLACEMENT,
    TEST,
    UPSTREAM,
    kind_of,
    references_of,
)
from catalog_sync.model.problem import Location, Problem, SyncError, has_errors
from catalog_sync.model.results.report import TableResult
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.datasets import dataset_items
from catalog_sync.pipeline.guards import Guards
from catalog_sync.pipeline.ingest import ask
from catalog_sync.pipeline.lineage import Lineages
from catalog_sync.pipeline.log import Item, Log
from catalog_sync.pipeline.merging import Merge, Sources
from catalog_sync.pipeline.policies import Policies
from catalog_sync.pipeline.references import check_references, create_vocabulary, unsupported_keys
from catalog_sync.pipeline.renames import Renames
from catalog_sync.pipeline.run import Run
from catalog_sync.pipeline.sensitive import check_with_catalog
from catalog_sync.pipeline.unbuilt import new_names
from catalog_sync.rules.facts import Facts
from catalog_sync.rules.structure import downgraded_for_catch_up

_Clear = tuple[str, str, str, str, str | None]  # a table, kind, column, name, and the item if it is of a list


def publish(run: Run, guards: Guards) -> None:
    with run.log.stage("publish"):
        groups = _ready(run)
        for item in check_with_catalog(run, [item for items in groups.values() for item in items.values()]):
            groups[item.target.template].pop(item.target.urn).is_done = True
        if run.log.is_early:
            for template, items in groups.items():
                _Publication(run, template, items, guards).write_early()
            return
        gone = _without_sidecar(run)
        config = run.project.config
        withdraws = config.withdraws or any(one.withdraws for one in config.directories)
        if withdraws and not run.project.working_copy.has_whole_history:
            message = "Without Git's whole history, `on_removed: withdraw` misses the sidecars and `datasets` entries "
            message += "that were deleted before it begins."
            fix = "Run this in a full clone, as after `git fetch --unshallow`."
            run.log.add(Problem("not-withdrawn", message, fix, level="warning"))
        datasets = dataset_items(run)
        for item in (*gone, *datasets):
            groups.setdefault(item.target.template, {})[item.target.urn] = item
        gone += [item for item in datasets if item.is_gone]
        publications = [_Publication(run, template, items, guards) for template, items in groups.items()]
        for publication in publications:
            publication.check_references()
        every = [*(one for items in run.by_template().values() for one in items.values()), *datasets]  # early ones too
        run.log.add(*unsupported_keys((run.catalog(one.target.template), one.table) for one in every))
        holds_clears = not guards.force and _holds_clears(publications, config.max_clears, guards, run.log)
        for publication in publications:
            publication.write(holds_clears)
        # A sidecar that went long ago is looked at by every catch-up, and is no news once nothing is left of it.
        told = {problem.subject for problem in run.report.problems}
        idle = {id(one.result) for one in gone if not (one.result.changes or one.result.name in told)}
        run.report.tables = [table for table in run.report.tables if id(table) not in idle]


def _ready(run: Run) -> dict[str, dict[str, Item]]:
    """Group by template the tables that ingestion has not failed, and that were not published early."""
    groups, ingestion = run.by_template(), run.report.stages.get("ingest")
    if ingestion == "running" and not run.log.is_early:
        run.log.add(Problem("stage-order", "`ingest` did not finish.", "Run it again, and then `publish`."))
    if not ingestion and any(item.target.sql_changed for items in groups.values() for item in items.values()):
        message = "`ingest` has not run, so names are resolved against the schemas that the catalog already has."
        run.log.add(Problem("stage-order", message, level="notice"))
    if not groups and run.project.config.vocabulary:  # a change may do no more than declare a term
        return {template: {} for template in run.project.templates}
    # If ingestion began and says nothing of a table, it failed before it came to that table.
    failed = ("failed", None) if ingestion else ()
    ready: dict[str, dict[str, Item]] = {}
    for template, items in groups.items():
        for item in (item for item in items.values() if item.is_settled):
            item.result.published = item.is_done = True
        ready[template] = {
            urn: item for urn, item in items.items() if item.result.ingestion not in failed and not item.is_done
        }
    return {template: items for template, items in ready.items() if items}


def _without_sidecar(run: Run) -> list[Item]:
    """Make an item that wants nothing for each table whose values `on_removed: withdraw` takes back."""
    items, results = [], {table.urn: table for table in run.report.tables}
    for saved in run.report.removed_sidecars:
        table = Table(saved.portable_name, Location(saved.yml_path), external=True, upstream=())
        platform = run.project.named_platform(saved.template)
        target = replace(saved, project_id=platform.name(table).project)
        urn = platform.urn(target.name)
        if urn not in results:
            results[urn] = TableResult(target.yml_path, target.reason, str(target.name), urn, ingestion="skipped")
            run.report.tables.append(results[urn])
        items.append(Item(replace(target, urn=urn), table, results[urn], is_gone=True))
    return items


def _holds_clears(publications: list["_Publication"], limit: int, guards: Guards, log: Log) -> bool:
    if sum(number for publication in publications for number in publication.most_clears(limit).values()) <= limit:
        return False
    if (clears := sum(len(publication.clears()) for publication in publications)) > limit:
        log.add(guards.too_many_clears(clears, limit))
    return clears > limit and not guards.preview_clears


@dataclass(frozen=True)
class _Merged:
    item: Item
    merge: Merge
    state: TableState  # as it was read back
    result: Result


class _Publication:
    """Publishes the tables of one template."""

    def __init__(self, run: Run, template: str, items: dict[str, Item], guards: Guards) -> None:
        self._project, self._log, self._items, self._ratchet = run.project, run.log, items, run.ratchet
        self._inventory, self._progress = run.services.inventory, run.services.progress
        self._catalog, self._platform = run.catalog(template), run.project.platform(template)
        self._comments, self._warehouse = partial(run.comments, template), partial(run.services.warehouse, template)
        self._graph = run.services.graph
        self._guards, self._holds_clears, self._retires_tests = guards, False, True
        self._overwrites_edits = run.report.overwrite_edits
        self._policies = Policies(run.project, template, self._catalog)
        self._wishes = self._policies.wishes
        self._renames = Renames(self._graph, self._platform, self._catalog, self._policies)
        models = {urn: item for urn, item in items.items() if not item.table.is_dataset}
        self._lineages = Lineages(self._graph, self._catalog, self._wishes, models, run.report.base)
        self._sources = Sources(self._catalog, self._policies, self._lineages, self._renames)
        # A team that publishes only descriptions reads nothing else.
        has_more = any(map(self._needs_every_kind, items.values()))
        has_lineage = self._lineages.items or any(
            one.table.renamed_from or "/upstream" in one.target.removed_keys for one in items.values()
        )
        self._kinds = [*(KINDS.values() if has_more else [DESCRIPTION]), *([UPSTREAM] if has_lineage else [])]
        self.tables: dict[str, Table] = {}  # those whose references are all in the catalog

    def _needs_every_kind(self, item: Item) -> bool:
        table = item.table
        return bool(
            table.lists
            or table.values
            or table.renamed_from
            or item.target.removed_keys
            or self._policies.basic(table).withdraws
        )

    def check_references(self) -> None:
        tables = {urn: self._wishes.with_ids(item.table) for urn, item in self._items.items()}
        create_vocabulary(self._catalog, self._project.config.vocabulary, tables.values(), self._log)
        self._catalog.look_up(reference for table in tables.values() for reference, _ in references_of(table))
        for urn, table in tables.items():
            item = self._items[urn]
            table = self._without_unbuilt_replacement(item, table)
            if problems := list(check_references(table, self._catalog)):
                self._log.add(*_for_reason(item, problems), item=item)
            else:
                self.tables[urn] = table

    def _without_unbuilt_replacement(self, item: Item, table: Table) -> Table:
        """A table is often deprecated in the change that adds its successor."""
        text = table.values.get(REPLACEMENT.key)
        if not (text and text.value) or found(self._catalog.look_up([Reference("table", text.value)])):
            return table
        if not (described := self._inventory.describing(text.value)):
            return table
        message = f"The replacement {described[0].name} is not in the catalog yet."
        fix = "The next catch-up after it is built links it."
        self._pending([pending.pending("table", message, fix, text.location)], item)
        return replace(table, values={key: one for key, one in table.values.items() if key != REPLACEMENT.key})

    def _pending(self, problems: Iterable[Problem], item: Item) -> None:
        self._log.add(*(self._guards.judge_pending(self._project, one) for one in problems), item=item)

    def most_clears(self, limit: int) -> dict[str, int]:
        """Give the most values that each table may clear. What is withdrawn shows only in the catalog."""
        empty = {urn: sum(not text.value for text in table.texts().values()) for urn, table in self.tables.items()}
        return {urn: limit + 1 if self._policies.basic(self.tables[urn]).withdraws else empty[urn] for urn in empty}

    def clears(self) -> set[_Clear]:
        """List the values that would be cleared or withdrawn, in the catalog or the warehouse, without writing."""
        urns = [urn for urn, most in self.most_clears(0).items() if most]
        clears, comments = set[_Clear](), dict[str, Decider]()
        for state, _ in read_tables(self._catalog, urns, self._kinds):
            merge = self._merge(state.urn)
            clears.update(_clears(decision := self._decide(merge.decide, state)))
            if merge.has_comments and not has_errors(decision.problems):
                comments[state.urn] = merge.decide_comments
        with suppress(SyncError):  # a warehouse that cannot be opened is not written either, and `write` says so
            for state, _ in read_tables(self._comments(), comments, [DESCRIPTION]) if comments else ():
                clears.update(_clears(comments[state.urn](state)))
        return clears

    def write_early(self) -> None:
        """Publish the tables that need nothing from the rest of the run. `max_clears` needs all of it."""
        for urn in self._waiting_for_others():
            del self._items[urn]
        self.check_references()
        clearing = set() if self._guards.force else {urn for urn, *_ in self.clears()}
        self.tables = {urn: table for urn, table in self.tables.items() if urn not in clearing}
        for urn in self._items.keys() - clearing:
            self._items[urn].is_done = True
        self.write(holds_clears=False)

    def _waiting_for_others(self) -> list[str]:
        """List the tables that refer to one that the catch-up may still ingest, or that must be judged together."""
        named = {urn: self._lineages.inputs(urn) for urn in self._items}
        for urn, item in self._items.items():
            named[urn] |= {one.name for one, _ in references_of(self._wishes.with_ids(item.table), [REPLACEMENT])}
            if old_name := item.table.renamed_from:
                named[urn].add(self._wishes.table_id(item.table, old_name.value))
        others = set().union(*named.values()) - self._items.keys()
        sidecars = {urn: entry.model.path for urn in sorted(others) for entry in self._inventory.describing(urn)}
        incomplete = set()
        for state, _ in read_tables(self._catalog, sidecars):
            table, _ = self._project.sidecar(sidecars[state.urn])
            incomplete |= {state.urn} if table and not state.has_all_of(table) else set()
        # Any of the new sidecars may claim a deleted one's table with `renamed_from`.
        return [urn for urn in named if named[urn] & incomplete or self._items[urn].target.may_replace]

    def write(self, holds_clears: bool) -> None:
        self._holds_clears, merged = holds_clears, []
        advance = self._progress(f"{'Comparing' if self._guards.only_looks else 'Merging'} sidecars", len(self.tables))
        merges = {urn: self._merge(urn) for urn in self.tables}
        deciders = dict.fromkeys(self.tables, lambda state: self._decide(merges[state.urn].next_write, state))
        for state, result in change_tables(self._catalog, deciders, self._kinds, self._policies.stamp):
            item, merge = self._items[state.urn], merges.pop(state.urn)
            self._log.add_changes(result.changes, item.result)
            if result.failure or has_errors(result.problems):
                self._log.add(*result.all_problems, item=item)
            else:
                merged.append(_Merged(item, merge, state, result))
            if len(merged) == self._catalog.store.group:
                self._finish(merged)
                merged = []
            advance()
        self._finish(merged)

    def _decide(self, decide: Decider, state: TableState) -> Decision:
        item, table, problems = self._items[state.urn], self.tables[state.urn], []
        if state.is_live and not (item.is_gone or table.is_dataset):
            rules = self._project.config.directory_of_model(item.target.yml_path).rules
            facts = Facts(table, state=state, dialect=self._platform.dialect, instance=self._platform.instance)
            problems = _for_reason(item, list(self._ratchet.check(facts, rules, with_catalog=True)))
        decision = decide(state) if state.is_live and not has_errors(problems) else Decision(state)
        decision.problems[:0] = problems
        return decision

    def _merge(self, urn: str) -> Merge:
        item = self._items[urn]
        return Merge(self._sources, self.tables[urn], self._policy(item))

    def _policy(self, item: Item) -> Policy:
        """Say how far the way in which a table was selected lets Git go."""
        policy, target = self._policies.basic(item.table), item.target
        if self._guards.only_looks:
            return replace(policy, persists=False)
        typed = target.altered if target.reason == "changed" else ()
        is_blind = target.reason == "catch-up" and not (policy.commit or self._overwrites_edits)
        return replace(
            self._policies.with_withdrawn(policy, target.withdrawn),
            overwrites=self._overwrites_edits or self._project.config.on_drift == "overwrite",
            ignores_age=self._overwrites_edits,
            is_named=target.reason == "named",
            typed=None if typed is None else frozenset(typed),
            age=Age.UNKNOWN if is_blind else Age.CURRENT,
            holds_clears=self._holds_clears,
        )

    def _finish(self, merged: list[_Merged]) -> None:
        """Do the rest for a group of tables. A table counts as published only once all its caveats are reported."""
        comments = self._copy_to_warehouse(merged)
        if isinstance(self._catalog, HasHealth):
            self._define_tests(self._catalog.tests, [one for one in merged if one.state.is_live])
        self._explain_pending([one for one in merged if not one.item.is_gone], comments)
        self._explain_hidden(merged)
        for item, problem in self._renames.stranded_tables([one.item for one in merged]):
            self._log.add(problem, item=item)
        for one in merged:
            stranded = self._renames.stranded_columns(one.item, one.state)
            self._log.add(*one.result.problems, *self._kept(one), *stranded, item=one.item)
            self._log.add(*caveats.unshown_columns(one.item.table, one.state), item=one.item)
            one.item.result.published = one.state.is_live or one.item.is_gone

    def _kept(self, merged: _Merged) -> Iterator[Problem]:
        item, policy = merged.item, merged.merge.policy
        if item.target.removed_keys and not policy.withdraws:
            keys = (key for key in item.target.removed_keys if key[:1] == "/" and kind_of(key[1:]) is PROPERTIES)
            references = {key: Reference("property", key[1:].removeprefix("properties.")) for key in keys}
            names = found(self._catalog.look_up(references.values()))
            properties = {key: names[one].urn for key, one in references.items() if one in names}
            wishes = self._wishes.of(item.table)
            yield from caveats.removed_keys(item.target, item.table, wishes, merged.state, policy.record, properties)

    def _copy_to_warehouse(self, merged: list[_Merged]) -> dict[str, TableState]:
        """Do `persist_docs`, and return the descriptions that the warehouse then has."""
        merges = {one.state.urn: one.merge for one in merged if one.merge.has_comments}
        deciders: dict[str, Decider] = {urn: merge.decide_comments for urn, merge in merges.items()}
        recorders: dict[str, Decider] = {}
        live = {one.state.urn for one in merged if one.state.is_live}
        comments, ours, waiting = {}, {}, set(deciders)
        try:
            results = change_tables(self._comments(), deciders, [DESCRIPTION], self._policies.stamp) if deciders else ()
            for state, result in results:
                waiting.remove(state.urn)
                self._log.add_result(result, item := self._items[state.urn])
                if not result.failure:
                    wanted, comments[state.urn] = item.table.descriptions(), state
                    texts = {(key, one.value) for key, one in wanted.items()}
                    texts |= {(column_key(one.column or ""), "") for one in result.changes}  # withdrawn ones
                    ours[state.urn] = dict(texts_of(state).items() & texts)
                    merge = merges[state.urn]
                    if state.urn in live and (updates := merge.comment_updates(state, result.changes)):
                        recorders[state.urn] = partial(merge.record_comments, updates)
        except SyncError as error:  # the catalog's other tables are still published
            for urn in waiting:
                self._log.add(error.problem, item=self._items[urn])
        recorded = change_tables(self._catalog, recorders, [DESCRIPTION], self._policies.stamp)
        for result in (*(result for _, result in recorded), *self._catalog.mirror(ours)):
            self._log.add(*result.all_problems, item=self._items[result.urn])
        return comments

    def _define_tests(self, tests: Tests, merged: list[_Merged]) -> None:
        """Define the sidecars' data tests, and retire ours that are gone."""
        deciders: dict[str, Decider] = {}
        owners: dict[str, Item] = {}
        for one in (one for one in merged if not one.item.target.is_untested):
            table, urn = one.item.table, one.state.urn
            listed = {tests.id_of(urn, test): tests.definition(table, one.state, test) for test in table.tests}
            retired = dict.fromkeys(sorted(self._our_tests(tests, urn) - listed.keys()))
            # A test of a pending column has no definition yet.
            for test, wanted in ({test: entry for test, entry in listed.items() if entry} | retired).items():
                deciders[test], owners[test] = partial(one.merge.decide_test, wanted, one.state), one.item
        for _, result in change_tables(tests, deciders, [TEST], self._policies.stamp):
            self._log.add_result(result, owners[result.urn])

    def _our_tests(self, tests: Tests, urn: str) -> set[str]:
        try:
            return tests.ours(urn) if self._retires_tests else set()
        except Refused as error:
            self._retires_tests = False
            self._log.add(Problem("tests-not-retired", f"Removed tests were not looked for. {error}", level="warning"))
            return set()

    def _explain_pending(self, merged: list[_Merged], comments: dict[str, TableState]) -> None:
        for one in merged:
            if one.item.target.reason != "catch-up" and not one.state.has_all_of(table := self.tables[one.state.urn]):
                one.item.result.upcoming = list(pending.upcoming(table, self._wishes.of(table), one.state))
        for one in (one for one in merged if one.item.table.is_dataset and not one.state.is_live):
            self._pending([pending.pending_dataset(one.item.target, one.item.table)], one.item)
        merged = [one for one in merged if not one.item.table.is_dataset]
        incomplete = [one for one in merged if not one.state.has_all_of(one.item.table)]
        if self._guards.only_looks:
            for one in incomplete:
                self._log.add(*pending.not_in_catalog(one.item.table, one.state), item=one.item)
            return
        answers = ask(self._warehouse, [one.item.target.name for one in incomplete])
        for item, state in ((one.item, one.state) for one in merged):
            if isinstance(answer := answers.get(item.target.name), Problem):
                self._log.add(answer, item=item)
            elif answer:
                self._pending(
                    pending.unresolved(item.target, item.table, state, answer, new_names(item, self._graph)), item
                )
            elif state.urn in comments:
                self._pending(pending.not_in_warehouse(item.table, comments[state.urn]), item)

    def _explain_hidden(self, merged: list[_Merged]) -> None:
        """Report the text that a primary sibling hides."""
        hidden = [(one, urn) for one in merged if (urn := one.state.primary_sibling)]
        siblings = {pair[0].urn: pair for pair in read_tables(self._catalog, (urn for _, urn in hidden), [DESCRIPTION])}
        for one, urn in hidden:
            sibling, failure = siblings[urn]
            problems = [failure] if failure else caveats.hidden_texts(one.item.table, one.state, sibling)
            self._log.add(*problems, item=one.item)


def _clears(decision: Decision) -> Iterator[_Clear]:
    """Name each cleared or withdrawn value, so that one that is in the catalog and the warehouse counts once."""
    for slot, changes in decision.changes.items():
        place = decision.state.urn, slot.kind, column_key(decision.state.column_name(slot.column)), slot.name
        yield from ((*place, None) for one in changes if one.action == "clear" and one.destructive)
        yield from ((*place, item) for item in decision.withdrawals[slot])


def _for_reason(item: Item, problems: list[Problem]) -> list[Problem]:
    noun = "dataset" if item.table.is_dataset else "sidecar"
    return (
        downgraded_for_catch_up(problems, item.target.yml_path, noun) if item.target.reason == "catch-up" else problems
    )
