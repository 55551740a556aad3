"""Reads from Git and the catalog the facts that deciding needs, and passes them on as values."""

import time
from collections.abc import Iterable
from dataclasses import replace

from catalog_sync.catalog.protocol import Catalog
from catalog_sync.deciding.decision import Age, Policy, Question
from catalog_sync.deciding.lists import is_withdrawn
from catalog_sync.deciding.questions import edited, may_be_new, questions, with_declined
from catalog_sync.model.change import Stamp
from catalog_sync.model.kinds import DESCRIPTION, KINDS, Wish, references_of
from catalog_sync.model.problem import ConfigError, Edit
from catalog_sync.model.record import Commit, Record, version_problem
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, Withdrawn
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.records import Records
from catalog_sync.pipeline.wishes import Wishes
from catalog_sync.project.project import Project


class Policies:
    """Serves the tables of one template."""

    def __init__(self, project: Project, template: str, catalog: Catalog) -> None:
        self._config, self._platform, self._catalog = project.config, project.platform(template), catalog
        self._working_copy = project.working_copy
        self.wishes, self.records = Wishes(self._platform, catalog), Records(project, template, catalog)
        self.stamp = Stamp(self._config.actor, int(time.time() * 1000), str(self._working_copy.commit or ""))

    def basic(self, table: Table) -> Policy:
        """Return the policy of a run that is for no value, before any stored value is known."""
        policy = Policy(commit=self._working_copy.commit)
        if table.is_dataset:
            return replace(policy, withdraws=self._config.withdraws)
        directory = self._config.directory_of(table.location.path)
        persists = bool(directory and directory.persist_docs and self._platform.comment_limits)
        return replace(policy, persists=persists, withdraws=bool(directory and directory.withdraws))

    def for_reading(self, table: Table, wishes: list[Wish], state: TableState) -> Policy:
        """Return a catch-up's policy with all its facts, for a command that only tells edits from Git's values."""
        policy = self.with_record(self.basic(table), table, self.records.find(table, state).record)
        if problem := version_problem(policy.record):
            raise ConfigError.of([replace(problem, location=table.location if table.location.path else None)])
        return self.with_facts(policy, table, wishes, state, state)

    def with_record(self, policy: Policy, table: Table, record: Record) -> Policy:
        """Add the record, and how this checkout stands to it."""
        is_default = self._working_copy.is_on_default_branch
        policy = self.unless_older(policy, [record.commit, record.displaced if is_default else None])
        if policy.commit and policy.is_current:
            record = replace(record, displaced=None if is_default else record.displaced or record.commit)
        adopts = policy.is_current and self._working_copy.is_merged(table)
        # After a merge, the branch's commit would go on making every other checkout look older.
        if adopts and record.commit and policy.commit and record.commit.branch not in ("", policy.commit.branch):
            record = replace(record, commit=policy.commit)
        return replace(policy, record=record, adopts=adopts)

    def unless_older(self, policy: Policy, published: Iterable[Commit | None]) -> Policy:
        """Allow only filling in what is missing, if this checkout is older than one of these commits."""
        if not policy.ignores_age and any(map(self._working_copy.is_older_than, filter(None, published))):
            return replace(policy, age=Age.OLDER)
        return policy

    def with_withdrawn(self, policy: Policy, withdrawn: Iterable[Withdrawn]) -> Policy:
        items = set()
        for one in withdrawn:
            column, _, key = one.list_key.rpartition("/")
            entry = KINDS[key].entry(key, one.member, self.wishes.names(KINDS[key].references(key, one.member)))
            items.add((key, column, KINDS[key].identity(entry)))
        return replace(policy, withdrawn=frozenset(items))

    def with_facts(
        self, policy: Policy, table: Table, wishes: list[Wish], state: TableState, first: TableState
    ) -> Policy:
        """Add what the catalog's versions say about the stored values that Git does not want.

        `first` is the table as this run first read it. It answers for the values that are still the same, because a
        plan's own writes have no versions.
        """
        asked = set(questions(wishes, state, policy))
        changed = {question for question in asked if state.values.get(question.slot) != first.values.get(question.slot)}
        edits: dict[Question, Edit | None] = self._catalog.last_edits(first, asked - changed)
        edits |= self._catalog.last_edits(state, changed)

        replacing = {
            slot: wish
            for wish, slot in edited(wishes, state, policy)
            if not policy.overwrites and policy.wins(wish, policy.record.value(wish.record_key))
        }
        histories = self._catalog.histories(first, [slot for slot in replacing if Question(slot) not in changed])
        histories |= self._catalog.histories(state, replacing.keys() - histories.keys())
        not_new = {
            wish.value_key() for slot, wish in replacing.items() if not may_be_new(wish, histories[slot], policy)
        }
        names = self.wishes.names(self._references(table, wishes, state, policy))
        record = with_declined(policy.record, ((wish, histories[slot]) for slot, wish in replacing.items()))
        return replace(policy, record=record, edits=edits, not_new=frozenset(not_new), names=names)

    def _references(self, table: Table, wishes: list[Wish], state: TableState, policy: Policy) -> list[Reference]:
        """List what the wanted values refer to, and what the stored ones do that may be replaced or removed."""
        references = [one for one, _ in references_of(self.wishes.with_ids(table), {wish.kind for wish in wishes})]
        references += [Reference("property", wish.name) for wish in wishes if wish.name]
        for wish in (wish for wish in wishes if wish.kind is not DESCRIPTION):
            stored = state.values.get(slot, ()) if (slot := wish.slot(state)) else ()
            if wish.kind.is_list:
                stored = tuple(entry for entry in stored if entry.may_be_ours or is_withdrawn(policy, wish, entry))
            references += filter(None, map(wish.kind.reference_to, stored))
        return references
