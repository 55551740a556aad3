"""Decides how to take back one table's writes, from the journal and from what is stored now."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from catalog_sync.catalog.comments import texts_of
from catalog_sync.catalog.journal import Attempt
from catalog_sync.catalog.protocol import Catalog, HasLimits, TableStore
from catalog_sync.commands.undo.masks import real_texts, with_texts
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.moves import DONE
from catalog_sync.deciding.ownership import Question
from catalog_sync.deciding.questions import unmarked_values
from catalog_sync.deciding.recording import single_values
from catalog_sync.deciding.reversal import restored_record, reverse, with_guessed_digests
from catalog_sync.model.change import Json, Stored
from catalog_sync.model.kinds import KINDS
from catalog_sync.model.problem import Edit, Problem
from catalog_sync.model.record import Record, version_problem
from catalog_sync.model.secrets import masked_texts
from catalog_sync.model.state import TableState
from catalog_sync.model.warehouse import COMMENTS

_SINGLE_VALUE_KINDS = {key for key, kind in KINDS.items() if not kind.is_list}

_Versions = list[tuple[TableState, TableState]]  # the table before and after each write


def _with_document(store: TableStore, state: TableState, name: str, content: Json | None) -> TableState:
    """Read the table with one document replaced, or without it if `content` is None."""
    documents = {key: document for key, document in state.stored.items() if key != name}
    if content is not None:
        documents[name] = Stored(content, None)
    return store.state(state.urn, documents)


def _before_and_after(store: TableStore, state: TableState, attempt: Attempt) -> tuple[TableState, TableState]:
    """Read the table with one document as it was before a write, and as it was after it."""
    before = _with_document(store, state, attempt.document, attempt.old)
    after = _with_document(store, state, attempt.document, attempt.new)
    return before, after


def _undoable(store: TableStore, attempts: Sequence[Attempt]) -> list[Attempt]:
    """List a table's writes, newest first. Ingestion only recorded what the warehouse has, so it is never undone."""
    return [attempt for attempt in reversed(attempts) if attempt.document not in store.documents(())]


def _take_back(
    attempts: Sequence[Attempt], versions: _Versions, state: TableState, unmarked: Collection[Question] = ()
) -> Decision:
    """Take back writes, which are given newest first. One that was refused or overtaken finds nothing to take back."""
    decision = Decision(state)
    problems_by_document: dict[str, list[Problem]] = {}  # those of its newest write
    for attempt, (before, after) in zip(attempts, versions, strict=True):
        problems = reverse(decision, before, after, attempt.document == COMMENTS, attempt.masked, unmarked)
        # A write of only the record says nothing of the values.
        if before.values != after.values:
            problems_by_document.setdefault(attempt.document, problems)
    for problems in problems_by_document.values():
        decision.problems += problems
    return decision


def _unmasked(attempt: Attempt, candidates: Iterable[str]) -> Attempt:
    real = real_texts(attempt.masked, candidates)
    if not real:
        return attempt
    old = with_texts(attempt.old, real)
    new = with_texts(attempt.new, real)
    return replace(attempt, old=old, new=new, masked=attempt.masked - real.keys())


def undo_in_warehouse(comments: TableStore, attempts: Sequence[Attempt], state: TableState) -> Decision:
    present = texts_of(state).values()
    attempts = [_unmasked(attempt, present) for attempt in _undoable(comments, attempts)]
    return _take_back(attempts, [_before_and_after(comments, state, attempt) for attempt in attempts], state)


class CatalogUndo:
    """Takes back one table's writes to the catalog, with the record's digests of the values that are restored."""

    def __init__(self, catalog: Catalog, attempts: Sequence[Attempt], restored_comments: Collection[str]) -> None:
        self._catalog = catalog
        self._attempts = _undoable(catalog, attempts)
        self._restored_comments = restored_comments

    def decide(self, state: TableState) -> Decision:
        if problem := version_problem(state.record):
            return Decision.refusal(state, problem)
        # The real texts are kept, since a dry run's own writes have no versions to find them in.
        self._attempts = [self._with_real_texts(attempt, state) for attempt in self._attempts]
        edits = self._catalog.last_edits(state, list(unmarked_values(state, state.record or Record())))
        unmarked = {question for question, edit in edits.items() if edit == Edit()}
        versions = [_before_and_after(self._catalog, state, attempt) for attempt in self._attempts]
        decision = _take_back(self._attempts, versions, state, unmarked)
        if isinstance(self._catalog, HasLimits):
            self._catalog.fit_undo(decision)
        self._restore_record(decision, state, versions)
        return decision

    def _restore_record(self, decision: Decision, state: TableState, versions: _Versions) -> None:
        last_written = next((after.record for _, after in versions if after.record), None)
        current = state.record
        if not current and decision.edits:  # or the next run would find the record from before this undo
            traces = self._catalog.traces(state, single_values(state))
            current = traces.record or last_written
            if traces.renames and not decision.entries(DONE):
                decision.put(DONE, traces.renames)
        if not current or version_problem(current):
            return
        if last_written:
            record = restored_record(decision, current, self._restored_comments, versions)
        else:
            restored = [slot for slot in decision.edits if slot.kind in _SINGLE_VALUE_KINDS]
            record = with_guessed_digests(decision, current, self._catalog.histories(state, restored))
        decision.record = record if record != state.record else None

    def _with_real_texts(self, attempt: Attempt, state: TableState) -> Attempt:
        if not attempt.masked:
            return attempt
        slots = set()
        for version in _before_and_after(self._catalog, state, attempt):
            for slot, entries in version.values.items():
                if slot.kind in _SINGLE_VALUE_KINDS and masked_texts(entries) & attempt.masked:
                    slots.add(slot)
        candidates = []
        for history in self._catalog.histories(state, slots).values():
            candidates += [text for text, _ in history.texts if text]
        return _unmasked(attempt, candidates)
