"""Decides each table of a run against its record: in the catalog, in the warehouse, and for its tests."""

from dataclasses import dataclass, replace

from catalog_sync.catalog.protocol import Catalog, HasLimits
from catalog_sync.deciding.decision import Decision, Policy
from catalog_sync.deciding.moves import DONE
from catalog_sync.deciding.recording import record_updates, stamped, update_record
from catalog_sync.deciding.table import DEFINED, decide_comments, decide_table, decide_test
from catalog_sync.model.change import Change
from catalog_sync.model.kinds import DESCRIPTION, Wish, removed_wishes
from catalog_sync.model.problem import Effect, Problem
from catalog_sync.model.record import Commit, Record, Updates, version_problem
from catalog_sync.model.state import Entry, Slot, TableState
from catalog_sync.model.table import Table
from catalog_sync.pipeline.lineage import Lineages
from catalog_sync.pipeline.policies import Policies
from catalog_sync.pipeline.records import FoundRecord
from catalog_sync.pipeline.renames import Renames


@dataclass(frozen=True)
class Sources:
    """What the merges of one template's tables ask for facts."""

    catalog: Catalog
    policies: Policies
    lineages: Lineages
    renames: Renames


class Merge:
    """One table in one run. It is decided again after each write, until nothing is left to write."""

    def __init__(self, sources: Sources, table: Table, policy: Policy) -> None:
        self._sources, self._policies, self._table = sources, sources.policies, table
        self._basic = self.policy = policy  # the second is as it was last decided
        self._found: FoundRecord | None = None
        self._first: tuple[TableState, Policy] | None = None
        self._stranded: dict[Problem, None] = {}  # known only until the rename is noted as done

    def decide(self, stored: TableState) -> Decision:
        table, sources = self._table, self._sources
        # If a write of the first record was lost, the versions would show it as if it had been wiped.
        self._found = self._found or self._policies.records.find(table, stored, self._basic.persists)
        found = FoundRecord(stored.record) if stored.record else self._found
        policy, state = self._policies.with_record(self._basic, table, found.record), found.with_renames(stored)
        if problem := version_problem(policy.record):
            (refusal := Decision(state)).problems.append(problem)
            return refusal
        first_state, first_policy = self._first = self._first or (state, policy)
        lineage, unknown = sources.lineages.of(state)
        moves, unmoved = sources.renames.moves(table, state, policy.record)
        if not (policy.withdraws or moves or state.stranded):  # these depend on every column that is listed
            table = replace(table, columns=state.unsettled_columns(table))
        wishes = self._wishes(table, state)
        if state is not first_state:
            changed = (slot for slot in state.values if state.values[slot] != first_state.values.get(slot))
            at_start = first_policy.record.updated({state.record_key(slot): () for slot in changed})
            policy = replace(policy, record_at_start=at_start)
        policy = self.policy = self._policies.with_facts(policy, table, wishes, state, first_state)

        decision = decide_table(table, wishes, state, policy, lineage, moves)
        if isinstance(sources.catalog, HasLimits):
            sources.catalog.fit(decision, wishes)
        if state is not stored:  # the renames that were wiped are written again
            decision.put(DONE, decision.entries(DONE))
        update_record(decision, policy, wishes)
        self.policy = replace(policy, record=policy.record.updated({}, decision.carried_comments))
        self._stranded |= {problem: None for problem in decision.problems if problem.effect is Effect.STRANDED}
        decision.problems += [*unknown, *unmoved, *self._stranded]
        return decision

    def next_write(self, stored: TableState) -> Decision:
        """Like `decide`, but a record that was found or made is stored on its own before anything is replaced.

        The journal then has the digests from before the run, which `undo` needs.
        """
        is_first = self._first is None
        decision, record = self.decide(stored), self.policy.record
        replaces = any(change.old is not None for change in decision.all_changes())
        if stored.record or not (is_first and replaces and record.commit):
            return decision
        only_record = Decision(stored)
        only_record.record = record
        if renames := decision.state.values.get(DONE):
            only_record.put(DONE, renames)
        return only_record

    def _wishes(self, table: Table, state: TableState, in_warehouse: bool = False) -> list[Wish]:
        wishes = self._policies.wishes.of(table, [DESCRIPTION]) if in_warehouse else self._policies.wishes.of(table)
        return [*wishes, *removed_wishes(wishes, state, table.location)] if self.policy.withdraws else wishes

    @property
    def has_comments(self) -> bool:
        """Tell whether `persist_docs` has anything to do for the table."""
        return self.policy.persists and bool(self.policy.withdraws or self._table.descriptions())

    def _warehouse_policy(self) -> Policy:
        # A run that was stopped may have written the catalog's text to the warehouse without recording that.
        before = self._first[1].record if self._first else Record()
        record = self.policy.record.of_warehouse()
        return replace(self.policy, record=record, record_at_start=before, in_warehouse=True, edits={})

    def decide_comments(self, comments: TableState) -> Decision:
        wishes = self._wishes(self._table, comments, in_warehouse=True)
        return decide_comments(self._table, wishes, comments, self._warehouse_policy())

    def comment_updates(self, comments: TableState, changes: list[Change]) -> Updates:
        """Say what to record of the warehouse's descriptions, as they were read back after these changes."""
        written = {Slot(DESCRIPTION.key, change.column or "") for change in changes}
        wishes = self._policies.wishes.of(self._table, [DESCRIPTION])
        withdrawn = {comments.record_key(slot): () for slot in written if slot not in comments.values}
        return withdrawn | dict(record_updates(Decision(comments), self._warehouse_policy(), wishes, written))

    def record_comments(self, updates: Updates, state: TableState) -> Decision:
        decision, record = Decision(state), state.record or self.policy.record
        if not version_problem(record) and (updated := record.updated({}, updates)) != state.record:
            decision.record = stamped(updated, self.policy)
        return decision

    def decide_test(self, wanted: Entry | None, state: TableState, test: TableState) -> Decision:
        if test.values.get(DEFINED) == (wanted and (wanted,)):
            return Decision(test)
        commits = (Commit.parse(stamp.commit) for stamp in self._sources.catalog.stamps(test))
        return decide_test(wanted, state, test, self._policies.unless_older(self.policy, commits))
