"""Data tests as DataHub's assertions."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial

from catalog_sync.catalog.converge import EntityResult, converge
from catalog_sync.catalog.draft import Draft, content_of, with_field
from catalog_sync.catalog.journal import Attempt
from catalog_sync.catalog.tables import require_tables
from catalog_sync.datahub.entities.fields import field_name, field_parts, field_urn
from catalog_sync.datahub.entities.marks import audit_stamp
from catalog_sync.datahub.entities.tables import is_deleted
from catalog_sync.datahub.server import Index, Record
from catalog_sync.deciding.compare import DEFINED, RETIRED
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.reversal import masked_in_journal, not_undone
from catalog_sync.model.change import Documents, Json, Plan, Stamp, Store, Write
from catalog_sync.model.ids import short
from catalog_sync.model.kinds import Kind
from catalog_sync.model.problem import Problem, ServiceError
from catalog_sync.model.results.commands import Status, TestResult, TestRun
from catalog_sync.model.secrets import masked_texts
from catalog_sync.model.state import ColumnState, Entry, TableState
from catalog_sync.model.table import DataTest, Table

# Catalogs hold these two, and the form of the id, so they can never change.
PLATFORM = "urn:li:dataPlatform:catalog-sync"
PREFIX = "urn:li:assertion:catalog-sync-"

FIRST_WAIT = 0.25  # seconds before looking again for a result; it doubles
_LOOKS = 6
_ASPECTS = ("assertionInfo", "dataPlatformInstance", "status")
_RUNS = "assertionRunEvent"
_RESULTS: dict[Status, str] = {"passed": "SUCCESS", "failed": "FAILURE", "error": "ERROR"}


class Assertions:
    """DataHub's implementation of `Tests`."""

    def __init__(self, store: Store, index: Index, record: Record | None) -> None:
        self.store = store
        self._index = index
        self._record = record

    def documents(self, kinds: Collection[Kind]) -> Sequence[str]:
        return _ASPECTS

    def state(self, urn: str, stored: Documents) -> TableState:
        info = content_of(stored, "assertionInfo")
        if not info:
            return TableState(urn, stored)
        entry = _entry(info)
        columns = {entry.detail: ColumnState(entry.detail, field_name(entry.detail))}
        slot = RETIRED if is_deleted(stored) else DEFINED
        return TableState(urn, stored, columns=columns, values={slot: (entry,)})

    def writes(self, decision: Decision, stamp: Stamp) -> Sequence[Write]:
        draft = Draft(decision.state.urn, decision.state.stored)
        if decision.edits:
            info = draft.get("assertionInfo")
            wanted = decision.entries(DEFINED)
            # A description that somebody has reworded stays until the test itself changes.
            if wanted and wanted[0] != _entry(info):
                custom = info.get("customAssertion", {}) | wanted[0].raw["customAssertion"]
                info = {**info, **wanted[0].raw, "customAssertion": custom}
            draft.put("assertionInfo", {**info, "lastUpdated": audit_stamp(stamp)}, *decision.all_changes())
            # A retired assertion is soft-deleted, so DataHub hides it and keeps its results.
            draft.put("status", {**draft.get("status"), "removed": not wanted})
            draft.put("dataPlatformInstance", {**draft.get("dataPlatformInstance"), "platform": PLATFORM})
        return draft.finish().writes

    def id_of(self, urn: str, test: DataTest) -> str:
        return f"{PREFIX}{_digest(urn)}-{_digest(test.key)}"

    def definition(self, table: Table, state: TableState, test: DataTest) -> Entry | None:
        custom = {"type": test.kind, "entity": state.urn, "logic": table.logic(test)}
        if test.column:
            column = state.column(test.column)
            if not column:
                return None
            custom["field"] = field_urn(state.urn, column.id)
        title = f"{test.column}: {test.title}" if test.column else test.title
        info = {"type": "CUSTOM", "description": title, "source": {"type": "EXTERNAL"}, "customAssertion": custom}
        return _entry(info)

    def ours(self, urn: str) -> set[str]:
        return self._by_table[PREFIX + _digest(urn)]

    @cached_property
    def _by_table(self) -> defaultdict[str, set[str]]:
        """Group our assertions by the part of their id that stands for the table. One search serves every table."""
        by_table: defaultdict[str, set[str]] = defaultdict(set)
        for urn in self._index.search("assertion", where=("platform", [PLATFORM])):
            by_table[urn.rpartition("-")[0]].add(urn)
        return by_table

    def record(self, urn: str, run_id: str, results: Mapping[str, tuple[TestResult, str]]) -> None:
        if not self._record:
            raise TypeError("Results cannot pass through an overlay or a journal.")
        now = int(time.time() * 1000)
        events = {}
        for test, (result, logic) in results.items():
            outcome = {"type": _RESULTS[result.status], "nativeResults": {"detail": result.detail, "logic": logic}}
            outcome = with_field(outcome, "rowCount", result.rows)
            outcome = with_field(outcome, "unexpectedCount", result.failing_rows)
            event = {"timestampMillis": now, "runId": run_id, "assertionUrn": test, "asserteeUrn": urn}
            events[test] = event | {"status": "COMPLETE", "result": outcome}
        self._record(_RUNS, events)
        self._wait_until_indexed(list(events), now)

    def _wait_until_indexed(self, tests: list[str], time_ms: int) -> None:
        # The series is indexed a moment later, and a `check` straight after this must see it.
        waiting = tests
        for look in range(_LOOKS):
            waiting = [test for test in waiting if self._time_of_latest_run(test) < time_ms]
            if not waiting:
                return
            time.sleep(FIRST_WAIT * 2**look)
        message = "DataHub accepted the results, but does not show them."
        raise ServiceError("catalog-not-stored", message, "Check GMS's log, and how far its consumers are behind.")

    def _time_of_latest_run(self, test: str) -> int:
        event = self._index.latest(test, _RUNS) or {}
        time_ms: int = event.get("timestampMillis", 0)
        return time_ms

    def latest_runs(self, urn: str) -> dict[str, TestRun]:
        events = self._index.assertions(urn)
        runs = {}
        for test in require_tables(self, events):
            if DEFINED in test.values:
                runs[test.urn] = _test_run(test.urn, test.values[DEFINED][0], events[test.urn] or {})
        return runs

    def undo(self, attempts: Mapping[str, Sequence[Attempt]]) -> Iterator[EntityResult]:
        planners = {urn: partial(_plan_undo, urn, attempts[urn]) for urn in attempts if urn.startswith(PREFIX)}
        return converge(self.store, _ASPECTS, planners)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _entry(info: Json) -> Entry:
    custom = info.get("customAssertion", {})
    return Entry(custom.get("logic", ""), field_parts(custom.get("field", ""))[1], raw=info)


def _test_run(urn: str, test: Entry, event: Json) -> TestRun:
    name = test.raw.get("description") or f"{test.raw['type'].lower()} assertion {short(urn)}"
    result = event.get("result", {})
    status = next((status for status, word in _RESULTS.items() if word == result.get("type")), None)
    if not status:
        return TestRun(name, "unknown", "it has no result yet")
    native = result.get("nativeResults", {})
    if status == "passed" and urn.startswith(PREFIX) and native.get("logic") != test.value:
        return TestRun(name, "unknown", "it has not run since it was changed")
    return TestRun(name, status, native.get("detail") or "", event["timestampMillis"])


def _plan_undo(urn: str, attempts: Sequence[Attempt], stored: Documents) -> Plan:
    draft = Draft(urn, stored)
    problems: dict[str, Problem | None] = {}  # by field, as its newest attempt is judged
    for attempt in reversed(attempts):
        old = attempt.old or attempt.new
        new = attempt.new
        for key in old | new:
            if key == "lastUpdated" or old.get(key) == new.get(key):
                continue
            now = draft.get(attempt.document)
            if masked_texts(old.get(key)) & attempt.masked:
                problems.setdefault(key, masked_in_journal(key))
            elif now and now.get(key) == new.get(key):
                title = draft.get("assertionInfo").get("description") or short(urn)
                change = draft.change(key, "replace", new.get(key), old.get(key), destructive=True, note=title)
                draft.put(attempt.document, with_field(now, key, old.get(key)), change)
            is_edited = now.get(key) not in (old.get(key), new.get(key))
            problems.setdefault(key, not_undone(key, now.get(key)) if is_edited else None)
    return Plan(draft.finish().writes, tuple(filter(None, problems.values())))
