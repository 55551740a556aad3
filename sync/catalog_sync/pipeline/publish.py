"""Merges the sidecars into the catalog. The steps are in the order in which they run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from catalog_sync.catalog.comments import texts_of
from catalog_sync.catalog.converge import Result
from catalog_sync.catalog.deciding import caveats, pending
from catalog_sync.catalog.deciding.decision import Decision, Fact, Policy
from catalog_sync.catalog.deciding.table import DEFINED, decide_comments, decide_table, decide_test, test_fact
from catalog_sync.catalog.protocol import HasHealth, Tests
from catalog_sync.catalog.tables import Decider, change_tables, found, read_tables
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
    removed_wishes,
)
from catalog_sync.model.problem import Effect, Location, Problem, SyncError, has_errors
from catalog_sync.model.report import TableResult
from catalog_sync.model.state import Entry, TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.datasets import dataset_items
from catalog_sync.pipeline.guards import Guards
from catalog_sync.pipeline.ingest import ask
from catalog_sync.pipeline.lineage import Lineages
from catalog_sync.pipeline.log import Item, Log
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
        if withdraws and not run.project.history.is_whole:
            message = "Without Git's whole history, `on_removed: withdraw` misses the keys that went before it begins."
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
        self._policies = Policies(run.project, template, self._catalog, run.report.base)
        self._renames = Renames(self._graph, self._platform, self._catalog, self._policies)
        models = {urn: item for urn, item in items.items() if not item.table.is_dataset}
        self._lineages = Lineages(self._graph, self._catalog, self._policies, models, run.report.base)
        # A team that publishes only descriptions reads nothing else.
        has_more = any(map(self._needs_every_kind, items.values()))
        has_lineage = self._lineages.items or any(
            one.table.renamed_from or "/upstream" in one.target.removed_keys for one in items.values()
        )
        self._kinds = [*(KINDS.values() if has_more else [DESCRIPTION]), *([UPSTREAM] if has_lineage else [])]
        self._left: defaultdict[str, dict[Problem, None]] = defaultdict(dict)
        self.tables: dict[str, Table] = {}  # those whose references are all in the catalog

    def _needs_every_kind(self, item: Item) -> bool:
        table = item.table
        return bool(
            table.lists
            or table.values
            or table.renamed_from
            or item.target.removed_keys
            or self._policy(item).withdraws
        )

    def check_references(self) -> None:
        tables = {urn: self._policies.with_ids(item.table) for urn, item in self._items.items()}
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
        return {urn: limit + 1 if self._policy(self._items[urn]).withdraws else empty[urn] for urn in empty}

    def clears(self) -> set[_Clear]:
        """List the values that would be cleared or withdrawn, in the catalog or the warehouse, without writing."""
        urns = [urn for urn, most in self.most_clears(0).items() if most]
        clears, comments = set[_Clear](), dict[str, Decider]()
        for state, _ in read_tables(self._catalog, urns, self._kinds):
            clears.update(_clears(self._decide(state)))
            comments |= self._comment_decider(state)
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
            named[urn] |= {one.name for one, _ in references_of(self._policies.with_ids(item.table), [REPLACEMENT])}
            if old_name := item.table.renamed_from:
                named[urn].add(self._policies.table_id(item.table, old_name.value))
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
        deciders = dict.fromkeys(self.tables, self._decide)
        for state, result in change_tables(self._catalog, deciders, self._kinds, self._policies.stamp):
            item = self._items[state.urn]
            self._log.add_changes(result.changes, item.result)
            if result.failure or has_errors(result.problems):
                self._log.add(*result.all_problems, item=item)
            else:
                merged.append(_Merged(item, state, result))
            if len(merged) == self._catalog.store.group:
                self._finish(merged)
                merged = []
            advance()
        self._finish(merged)

    def _decide(self, state: TableState) -> Decision:
        item, table, problems = self._items[state.urn], self.tables[state.urn], []
        if state.is_live and not (item.is_gone or table.is_dataset):
            rules = self._project.config.directory_of_model(item.target.yml_path).rules
            facts = Facts(table, state=state, dialect=self._platform.dialect, instance=self._platform.instance)
            problems = _for_reason(item, list(self._ratchet.check(facts, rules, with_catalog=True)))
        decision = Decision(state)
        if state.is_live and not has_errors(problems):
            policy = self._policies.with_withdrawn(self._policy(item, state), item.target.withdrawn)
            (lineage, unknown), (moves, unmoved) = self._lineages.of(state), self._renames.moves(table, state)
            if not (policy.withdraws or moves or state.stranded):  # these depend on every column that is listed
                table = replace(table, columns=state.unsettled_columns(table))
            wishes = self._policies.wishes(table)
            wishes += list(removed_wishes(wishes, state, table.location)) if policy.withdraws else []
            policy = self._policies.with_facts(policy, table, wishes, state)
            decision = decide_table(table, wishes, state, policy, lineage, moves)
            self._policies.fit(decision, wishes)
            # What a rename left behind is known only until the rename is recorded as done.
            self._left[state.urn] |= {one: None for one in decision.problems if one.effect is Effect.STRANDED}
            decision.problems += [*unknown, *unmoved, *self._left[state.urn]]
        decision.problems[:0] = problems
        return decision

    def _policy(self, item: Item, *states: TableState) -> Policy:
        """Git wins for a named or a new sidecar. In a changed one, it wins for the values that the change altered."""
        policy = replace(self._policies.basic(item.table, git_wins=True), holds_clears=self._holds_clears)
        target, overwrites = item.target, self._project.config.on_drift == "overwrite" and not self._guards.only_looks
        if target.reason == "named" or (target.reason == "changed" and (target.altered is None or overwrites)):
            return policy
        altered = frozenset(target.altered or ()) if target.reason == "changed" else None
        policy = replace(policy, git_wins=overwrites and policy.has_history, altered=altered)
        for state in states:
            policy = self._policies.unless_behind(policy, state)
        return replace(policy, persists=policy.persists and not self._guards.only_looks)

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
            dropped = caveats.dropped_marks(one.state, one.result.changes)
            self._log.add(*one.result.problems, *self._kept(one.item, one.state), *stranded, *dropped, item=one.item)
            self._log.add(*caveats.unshown_columns(one.item.table, one.state), item=one.item)
            one.item.result.published = one.state.is_live or one.item.is_gone

    def _kept(self, item: Item, state: TableState) -> Iterator[Problem]:
        if unmarked := {Fact.of(*pair): pair for pair in caveats.unmarked_entries(item.target, item.table, state)}:
            listed = {Fact.of(wish, one) for wish in self._policies.wishes(item.table) for one in wish.entries}
            from_git = self._policies.from_git(item.table, unmarked.keys() - listed)
            yield from (caveats.kept_unmarked(*pair) for fact, pair in unmarked.items() if fact in from_git)
        if item.target.removed_keys and not self._policy(item).withdraws:
            keys = (key for key in item.target.removed_keys if key[:1] == "/" and kind_of(key[1:]) is PROPERTIES)
            references = {key: Reference("property", key[1:].removeprefix("properties.")) for key in keys}
            names = found(self._catalog.look_up(references.values()))
            properties = {key: names[one].urn for key, one in references.items() if one in names}
            yield from caveats.removed_keys(
                item.target, item.table, self._policies.wishes(item.table), state, properties
            )

    def _comment_decider(self, state: TableState) -> dict[str, Decider]:
        """Return the decider for the warehouse's own descriptions under the table's id, if it has `persist_docs`."""
        item = self._items[state.urn]

        def decide(comments: TableState) -> Decision:
            wishes = self._policies.wishes(item.table, [DESCRIPTION])
            policy = self._policy(item, state)
            wishes += list(removed_wishes(wishes, comments, item.table.location)) if policy.withdraws else []
            policy = self._policies.with_facts(policy, item.table, wishes, comments, in_catalog=False)
            return decide_comments(item.table, wishes, comments, policy)

        policy = self._policy(item)
        return {state.urn: decide} if policy.persists and (item.table.descriptions() or policy.withdraws) else {}

    def _copy_to_warehouse(self, merged: list[_Merged]) -> dict[str, TableState]:
        """Do `persist_docs`, and return the descriptions that the warehouse then has."""
        deciders = {urn: decide for one in merged for urn, decide in self._comment_decider(one.state).items()}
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
        except SyncError as error:  # the catalog's other tables are still published
            for urn in waiting:
                self._log.add(error.problem, item=self._items[urn])
        for result in self._catalog.mirror(ours):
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
                deciders[test], owners[test] = partial(self._decide_test, one, wanted), one.item
        for _, result in change_tables(tests, deciders, [TEST], self._policies.stamp):
            self._log.add_result(result, owners[result.urn])

    def _our_tests(self, tests: Tests, urn: str) -> set[str]:
        try:
            return tests.ours(urn) if self._retires_tests else set()
        except Refused as error:
            self._retires_tests = False
            self._log.add(Problem("tests-not-retired", f"Removed tests were not looked for. {error}", level="warning"))
            return set()

    def _decide_test(self, merged: _Merged, wanted: Entry | None, test: TableState) -> Decision:
        if test.values.get(DEFINED) == (wanted and (wanted,)):
            return Decision(test)
        policy = self._policy(merged.item, merged.state, test).for_derived()
        if not (policy.git_wins or policy.is_behind):
            stored = {test_fact(entry.value) for entries in test.values.values() for entry in entries}
            policy = replace(policy, from_git=self._policies.from_git(merged.item.table, stored))
        return decide_test(wanted, merged.state, test, policy)

    def _explain_pending(self, merged: list[_Merged], comments: dict[str, TableState]) -> None:
        for one in merged:
            if one.item.target.reason != "catch-up" and not one.state.has_all_of(table := self.tables[one.state.urn]):
                one.item.result.upcoming = list(pending.upcoming(table, self._policies.wishes(table), one.state))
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
