"""Decides how to take back one table's writes, from the journal and from what is stored now."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from catalog_sync.catalog.comments import texts_of
from catalog_sync.catalog.journal import Attempt
from catalog_sync.catalog.protocol import Catalog, TableStore
from catalog_sync.commands.undo.masks import real_texts, with_texts
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.moves import DONE
from catalog_sync.deciding.recording import single_values
from catalog_sync.deciding.reversal import restored_record, reverse, with_guessed_digests
from catalog_sync.model.change import Json, Stored
from catalog_sync.model.kinds import KINDS
from catalog_sync.model.problem import Problem
from catalog_sync.model.record import version_problem
from catalog_sync.model.secrets import masked_texts
from catalog_sync.model.state import TableState
from catalog_sync.model.warehouse import COMMENTS

_SINGLE = {key for key, kind in KINDS.items() if not kind.is_list}


def _with_document(store: TableStore, state: TableState, name: str, content: Json | None) -> TableState:
    others = {other: document for other, document in state.stored.items() if other != name}
    return store.state(state.urn, others | ({} if content is None else {name: Stored(content, None)}))


def _sides(store: TableStore, state: TableState, attempt: Attempt) -> tuple[TableState, TableState]:
    """Read the table with one document as it was before a write, and as it was after it."""
    before = _with_document(store, state, attempt.document, attempt.old)
    return before, _with_document(store, state, attempt.document, attempt.new)


def _undoable(store: TableStore, attempts: Sequence[Attempt]) -> list[Attempt]:
    """List a table's writes, newest first. Ingestion only recorded what the warehouse has, so it is never undone."""
    return [attempt for attempt in reversed(attempts) if attempt.document not in store.documents(())]


def _decide(store: TableStore, attempts: Sequence[Attempt], state: TableState) -> Decision:
    """Take back writes, which are given newest first. One that was refused or overtaken finds nothing to take back."""
    decision, left = Decision(state), dict[str, list[Problem]]()
    for attempt in attempts:
        before, after = _sides(store, state, attempt)
        problems = reverse(decision, before, after, attempt.document == COMMENTS, attempt.masked)
        # A write of only the record says nothing of the values.
        if before.values != after.values:
            left.setdefault(attempt.document, problems)
    decision.problems += [problem for problems in left.values() for problem in problems]
    return decision


def _unmasked(attempt: Attempt, candidates: Iterable[str]) -> Attempt:
    if not (real := real_texts(attempt.masked, candidates)):
        return attempt
    old, new = with_texts(attempt.old, real), with_texts(attempt.new, real)
    return replace(attempt, old=old, new=new, masked=attempt.masked - real.keys())


def undo_in_warehouse(comments: TableStore, attempts: Sequence[Attempt], state: TableState) -> Decision:
    present = texts_of(state).values()
    return _decide(comments, [_unmasked(attempt, present) for attempt in _undoable(comments, attempts)], state)


class CatalogUndo:
    """Takes back one table's writes to the catalog, with the record's digests of the values that are restored."""

    def __init__(self, catalog: Catalog, attempts: Sequence[Attempt], restored_comments: Collection[str]) -> None:
        self._catalog, self._attempts, self._comments = catalog, _undoable(catalog, attempts), restored_comments

    def decide(self, state: TableState) -> Decision:
        if problem := version_problem(state.record):
            return Decision.refusal(state, problem)
        # The real texts are kept, since a dry run's own writes have no versions to find them in.
        self._attempts = [self._with_real_texts(attempt, state) for attempt in self._attempts]
        decision = _decide(self._catalog, self._attempts, state)
        self._restore_record(decision, state)
        return decision

    def _restore_record(self, decision: Decision, state: TableState) -> None:
        sides = [_sides(self._catalog, state, attempt) for attempt in self._attempts]
        last_written = next((after.record for _, after in sides if after.record), None)
        now = state.record
        if not now and decision.edits:  # or the next run would find the record from before this undo
            traces = self._catalog.traces(state, single_values(state))
            now = traces.record or last_written
            if traces.renames and not decision.entries(DONE):
                decision.put(DONE, traces.renames)
        if not now or version_problem(now):
            return
        if last_written:
            record = restored_record(decision, now, self._comments, sides)
        else:
            restored = [slot for slot in decision.edits if slot.kind in _SINGLE]
            record = with_guessed_digests(decision, now, self._catalog.histories(state, restored))
        decision.record = record if record != state.record else None

    def _with_real_texts(self, attempt: Attempt, state: TableState) -> Attempt:
        if not attempt.masked:
            return attempt
        values = (pair for side in _sides(self._catalog, state, attempt) for pair in side.values.items())
        slots = {slot for slot, entries in values if slot.kind in _SINGLE and masked_texts(entries) & attempt.masked}
        histories = self._catalog.histories(state, slots).values()
        return _unmasked(attempt, (text for history in histories for text, _ in history.texts if text))
