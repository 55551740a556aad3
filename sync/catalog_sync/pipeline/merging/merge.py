"""Decides one table of a run: in the catalog, in the warehouse, and for its tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from catalog_sync.catalog.protocol import HasLimits
from catalog_sync.deciding.compare import DEFINED, compare, compare_comments, compare_test, refused_texts
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.moves import DONE, waiting_columns
from catalog_sync.deciding.ownership import Ownership
from catalog_sync.deciding.policy import Policy
from catalog_sync.deciding.recording import record_updates, update_record, with_commit
from catalog_sync.model.change import Change
from catalog_sync.model.effects import Effect
from catalog_sync.model.kinds import DESCRIPTION, Wish, removed_wishes
from catalog_sync.model.problem import Problem
from catalog_sync.model.record import Commit, Record, Source, Updates, version_problem
from catalog_sync.model.state import Entry, Slot, TableState
from catalog_sync.model.table import Table
from catalog_sync.pipeline.merging.evidence import Evidence
from catalog_sync.pipeline.merging.lineage import Lineages
from catalog_sync.pipeline.merging.records import FoundRecord
from catalog_sync.pipeline.merging.renames import Renames
from catalog_sync.pipeline.task import Task


class Merge:
    """One table in one run. It is decided again after a write, unless it is then just as the write meant it to be."""

    def __init__(self, table: Table, policy: Policy, evidence: Evidence, lineages: Lineages, renames: Renames) -> None:
        self.table, self._policy = table, policy
        self._evidence, self._lineages, self._renames = evidence, lineages, renames
        self._found: FoundRecord | None = None
        self._first_state: TableState | None = None
        self._first_record = Record()
        self._stranded: dict[Problem, None] = {}  # known only until the rename is noted as done
        self._final: Decision | None = None  # the last one, if carrying it out leaves nothing to do or to say

    @cached_property
    def ownership(self) -> Ownership:
        """`decide` sets this. A table that the catalog lacks is never decided there, and has no record."""
        return self._evidence.from_record(self._policy, self.table, Record())

    def decide(self, stored: TableState) -> Decision:
        table, evidence = self.table, self._evidence
        # If a write of the first record was lost, the versions would show it as if it had been wiped.
        self._found = self._found or evidence.records.find(table, stored, self._policy.persists)
        found = FoundRecord(stored.record) if stored.record else self._found
        state = found.with_renames(stored)
        if problem := version_problem(found.record):
            return Decision.refusal(state, problem)
        ownership = evidence.from_record(self._policy, table, found.record)
        if self._first_state is None:
            self._first_state, self._first_record = state, ownership.record
        else:
            ownership = replace(ownership, record_at_start=self._record_at_start(state, self._first_state))

        lineage, unknown_upstreams = self._lineages.of(state)
        moves, unknown_renames = self._renames.moves(table, state, ownership.record)
        if not (self._policy.withdraws or moves or state.stranded):  # these depend on every column that is listed
            table = replace(table, columns=state.unsettled_columns(table))
        wishes = self._with_removed(evidence.wishes.of(table), state, ownership)
        ownership = evidence.with_versions(ownership, table, wishes, state, self._first_state)

        decision = compare(table, wishes, state, ownership, lineage, moves)
        if isinstance(evidence.catalog, HasLimits):
            evidence.catalog.fit(decision, wishes)
        if state is not stored:  # the renames that were wiped are written again
            decision.put(DONE, decision.entries(DONE))
        update_record(decision, ownership, wishes)
        self.ownership = replace(ownership, record=ownership.record.updated({}, decision.carried_comments))
        self._stranded |= {problem: None for problem in decision.problems if problem.effect is Effect.STRANDED}
        decision.problems += [*unknown_upstreams, *unknown_renames, *self._stranded]
        takes_steps = moves or state.stranded or state is not stored or self._policy.persists
        self._final = None if takes_steps or decision.problems or not ownership.is_current else decision
        return decision

    def _record_at_start(self, state: TableState, first: TableState) -> Record:
        """Return what the first record had for the values that have not changed since the run first read them."""
        changed = (slot for slot in state.values if state.values[slot] != first.values.get(slot))
        return self._first_record.updated({state.record_key(slot): () for slot in changed})

    def next_write(self, stored: TableState) -> Decision:
        """Like `decide`, but a record that was found or made is stored on its own before anything is replaced.

        The journal then has the digests from before the run, which `undo` needs.
        """
        if self._final and self._final.is_carried_out_in(stored):
            self.ownership = replace(self.ownership, record=stored.record or self.ownership.record)
            return Decision(stored)
        is_first = self._first_state is None
        decision = self.decide(stored)
        replaces = any(change.old is not None for change in decision.all_changes())
        if stored.record or not (is_first and replaces and self.ownership.record.commit):
            return decision
        self._final = None
        only_record = Decision(stored)
        only_record.record = self.ownership.record
        if renames := decision.state.values.get(DONE):
            only_record.put(DONE, renames)
        return only_record

    def is_settled(self, decision: Decision) -> bool:
        """Tell whether a decision is to do and say nothing, and would be so whatever the catalog's versions show."""
        if decision.edits or decision.record or decision.problems or self.ownership.edits:
            return False
        return not waiting_columns(self.table, decision.state)

    def _with_removed(self, wishes: list[Wish], state: TableState, ownership: Ownership) -> list[Wish]:
        if not self._policy.withdraws:
            return wishes
        removed = removed_wishes(wishes, state, self.table.location)
        return [*wishes, *(wish for wish in removed if self._may_withdraw(wish, ownership))]

    def _may_withdraw(self, wish: Wish, ownership: Ownership) -> bool:
        """Rule out what another project published, and the texts that inheritance takes back by itself."""
        if wish.kind.is_list:  # it is decided entry by entry
            return True
        key = wish.record_key
        published = ownership.record.value(key)
        if published and published.source is Source.DECLARED:
            return ownership.project in published.declared_by
        return self._policy.is_gone or not ownership.record.is_filled(key)

    @property
    def has_comments(self) -> bool:
        """Tell whether `persist_docs` has anything to do for the table."""
        return self._policy.persists and bool(self._policy.withdraws or self.table.descriptions())

    def _ownership_in_warehouse(self) -> Ownership:
        # A run that was stopped may have written the catalog's text to the warehouse without recording that.
        record = self.ownership.record.of_warehouse()
        ownership = replace(self.ownership, record=record, record_at_start=self._first_record)
        return replace(ownership, in_warehouse=True, edits={}, authors={})

    def decide_comments(self, comments: TableState) -> Decision:
        wishes = self._evidence.wishes.of(self.table, [DESCRIPTION])
        # The warehouse would refuse the whole table, and `validate` checks only a sidecar's own texts.
        wishes = [
            wish for wish in wishes if not wish.fills or len(wish.entries[0].value) <= self._policy.longest_comment
        ]
        ownership = self._ownership_in_warehouse()
        return compare_comments(self.table, self._with_removed(wishes, comments, ownership), comments, ownership)

    def comment_updates(self, comments: TableState, changes: Sequence[Change]) -> Updates:
        """Say what to record of the warehouse's descriptions, as they were read back after these changes."""
        written = {Slot(DESCRIPTION.key, change.column or "") for change in changes}
        wishes = self._evidence.wishes.of(self.table, [DESCRIPTION])
        withdrawn = {comments.record_key(slot): () for slot in written if slot not in comments.values}
        ownership = self._ownership_in_warehouse()
        published = record_updates(Decision(comments), ownership, wishes, written)
        return {**withdrawn, **published, **refused_texts(wishes, comments, ownership)}

    def record_comments(self, updates: Updates, state: TableState) -> Decision:
        decision, record = Decision(state), state.record or self.ownership.record
        if not version_problem(record) and (updated := record.updated({}, updates)) != state.record:
            decision.record = with_commit(updated, self.ownership)
        return decision

    def decide_test(self, wanted: Entry | None, state: TableState, test: TableState) -> Decision:
        if test.values.get(DEFINED) == (wanted and (wanted,)):
            return Decision(test)
        ownership = self.ownership
        if ownership.is_current:
            commits = (Commit.parse(stamp.commit) for stamp in self._evidence.catalog.stamps(test))
            ownership = replace(ownership, age=self._evidence.age(self._policy, commits))
        return compare_test(wanted, state, test, ownership)


@dataclass(frozen=True)
class Merged:
    """A task whose values have been merged into the catalog."""

    task: Task
    merge: Merge
    state: TableState  # as it was read back
    problems: Sequence[Problem]
