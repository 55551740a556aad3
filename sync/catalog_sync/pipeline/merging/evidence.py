"""Finds out whose a table's values are, from its record, the checkout and the catalog's versions."""

import time
from collections.abc import Iterable
from dataclasses import replace

from catalog_sync.deciding.lists import is_withdrawn
from catalog_sync.deciding.ownership import Age, Ownership, Question
from catalog_sync.deciding.policy import Policy
from catalog_sync.deciding.questions import edited_values, may_be_new, questions, with_declined
from catalog_sync.model.change import Stamp
from catalog_sync.model.kinds import DESCRIPTION, Wish, references_of
from catalog_sync.model.problem import ConfigError, Edit
from catalog_sync.model.record import Commit, Record, version_problem
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table
from catalog_sync.model.vocabulary import Reference
from catalog_sync.pipeline.destination import Destination
from catalog_sync.pipeline.merging.authors import author_of
from catalog_sync.pipeline.merging.records import RecordFinder
from catalog_sync.pipeline.merging.wishes import Wishes


class Evidence:
    def __init__(self, destination: Destination) -> None:
        self.catalog = destination.catalog
        self._config, self._working_copy = destination.project.config, destination.project.working_copy
        self.wishes, self.records = Wishes(destination), RecordFinder(destination)
        self.stamp = Stamp(self._config.actor, int(time.time() * 1000), str(self._working_copy.commit or ""))

    def catch_up_policy(self, table: Table) -> Policy:
        """Return the policy of a run that is for no value, and that leaves the warehouse alone."""
        return Policy(withdraws=self._config.withdraws_from(table))

    def for_reading(self, table: Table, wishes: list[Wish], state: TableState) -> Ownership:
        """Find all the facts, for a command that only tells edits from Git's values."""
        record = self.records.find(table, state).record
        if problem := version_problem(record):
            raise ConfigError.of([replace(problem, location=table.location if table.location.path else None)])
        ownership = self.from_record(self.catch_up_policy(table), table, record)
        return self.with_versions(ownership, table, wishes, state, state)

    def from_record(self, policy: Policy, table: Table, record: Record) -> Ownership:
        """Start with a table's record, and with how this checkout stands to it."""
        commit, is_default = self._working_copy.commit, self._working_copy.is_on_default_branch
        project = self._working_copy.project_id
        published = [record.commit, record.displaced if is_default else None]
        if table.is_source:
            published = [Commit.parse(record.readers.get(project, ""))]
        age = self.age(policy, published)
        adopts = age is Age.CURRENT and self._working_copy.is_merged(table)
        ownership = Ownership(policy, record, commit=commit, project=project, age=age, adopts=adopts)
        if table.is_source:
            return replace(ownership, only_reads=True)
        if commit and age is Age.CURRENT:
            record = replace(record, displaced=None if is_default else record.displaced or record.commit)
        # After a merge, the branch's commit would go on making every other checkout look older.
        if adopts and commit and record.commit and record.commit.branch not in ("", commit.branch):
            record = replace(record, commit=commit)
        return replace(ownership, record=record)

    def age(self, policy: Policy, published: Iterable[Commit | None]) -> Age:
        """Say how this checkout stands to the commits that have published something."""
        if not policy.ignores_age and any(map(self._working_copy.is_older_than, filter(None, published))):
            return Age.OLDER
        return Age.UNKNOWN if policy.cannot_know_age else Age.CURRENT

    def with_versions(
        self, ownership: Ownership, table: Table, wishes: list[Wish], state: TableState, first: TableState
    ) -> Ownership:
        """Add what the catalog's versions say about the stored values that Git does not want.

        `first` is the table as this run first read it. It answers for the values that are still the same, because a
        plan's own writes have no versions.
        """
        asked = set(questions(wishes, state, ownership))
        changed = {question for question in asked if state.values.get(question.slot) != first.values.get(question.slot)}
        edits = self.catalog.last_edits(first, asked - changed) | self.catalog.last_edits(state, changed)

        replacing, authors = {}, {}
        for wish, slot in edited_values(wishes, state, ownership):
            if edits.get(Question(slot)) == Edit():  # our own write
                authors[slot] = author_of(self.catalog, state, Question(slot))
            if not ownership.policy.overwrites and ownership.wins(wish, ownership.record.value(wish.record_key)):
                replacing[slot] = wish
        histories = self.catalog.histories(first, [slot for slot in replacing if Question(slot) not in changed])
        histories |= self.catalog.histories(state, replacing.keys() - histories.keys())
        pairs = [(wish, histories[slot]) for slot, wish in replacing.items()]
        return replace(
            ownership,
            record=with_declined(ownership.record, pairs),
            edits=edits,
            has_asked_versions=bool(asked),
            authors=authors,
            not_new=frozenset(wish.value_key() for wish, history in pairs if not may_be_new(wish, history, ownership)),
            names=self.wishes.names(self._references(table, wishes, state, ownership)),
        )

    def _references(self, table: Table, wishes: list[Wish], state: TableState, ownership: Ownership) -> list[Reference]:
        """List what the wanted values refer to, and what the stored ones do that may be replaced or removed."""
        kinds = {wish.kind for wish in wishes}
        references = [reference for reference, _ in references_of(self.wishes.with_ids(table), kinds)]
        references += [Reference("property", wish.name) for wish in wishes if wish.name]
        for wish in wishes:
            if wish.kind is DESCRIPTION or not (slot := wish.slot(state)):
                continue
            stored = state.values.get(slot, ())
            if wish.kind.is_list:
                stored = tuple(entry for entry in stored if entry.may_be_ours or is_withdrawn(ownership, wish, entry))
            references += filter(None, map(wish.kind.reference_to, stored))
        return references
