"""OpenMetadata's implementation of `DataTestStore`."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from catalog_sync.catalog import connection
from catalog_sync.catalog.converge import EntityResult, converge
from catalog_sync.catalog.draft import Draft, content_of, with_field
from catalog_sync.catalog.journal import Attempt
from catalog_sync.deciding.compare import DEFINED, RETIRED
from catalog_sync.deciding.decision import Decision
from catalog_sync.deciding.reversal import masked_in_journal, not_undone
from catalog_sync.model.change import Action, Documents, Json, Plan, Stamp, Store, Write
from catalog_sync.model.kinds import TEST, Kind
from catalog_sync.model.problem import ServiceError
from catalog_sync.model.results.commands import Status, TestResult, TestRun
from catalog_sync.model.secrets import masked_texts
from catalog_sync.model.state import ColumnState, Entry, TableState
from catalog_sync.model.table import DataTest, Table
from catalog_sync.openmetadata.entities.documents import TEST_CASE
from catalog_sync.openmetadata.names import Naming
from catalog_sync.openmetadata.quality.cases import Cases
from catalog_sync.openmetadata.quality.documents import (
    case_id,
    case_name,
    document_of,
    is_case_id,
    is_ours,
    link_to,
    table_and_name,
)

_LOOKS = 5
_STATUSES: dict[Status, str] = {"passed": "Success", "failed": "Failed", "error": "Aborted"}
_CHECKED = "Checked: "  # starts a result's last line, which says what the test was when it ran


class DataTests:
    def __init__(self, store: Store, cases: Cases, naming: Naming) -> None:
        self.store = store
        self._cases = cases
        self._naming = naming

    def documents(self, kinds: Collection[Kind]) -> Sequence[str]:
        return [TEST_CASE]

    def state(self, urn: str, stored: Documents) -> TableState:
        case = content_of(stored, TEST_CASE)
        if not case:
            return TableState(urn, stored)
        column = case["column"]
        entry = Entry(case["logic"], column, raw=case)
        slot = RETIRED if case["deleted"] else DEFINED
        return TableState(urn, stored, columns={column: ColumnState(column, column)}, values={slot: (entry,)})

    def writes(self, decision: Decision, stamp: Stamp) -> Sequence[Write]:
        draft = Draft(decision.state.urn, decision.state.stored)
        if decision.edits:
            wanted = decision.entries(DEFINED)
            # The display name and the link stay as they were made, since a bot may change neither.
            case = {**(draft.get(TEST_CASE) or wanted[0].raw), "deleted": not wanted, "commit": stamp.commit}
            if wanted:
                case |= {"logic": wanted[0].value, "column": wanted[0].detail}
            draft.put(TEST_CASE, case, *decision.all_changes())
        return draft.finish().writes

    def id_of(self, urn: str, test: DataTest) -> str:
        return case_id(self._naming.full_name(urn), case_name(test))

    def definition(self, table: Table, state: TableState, test: DataTest) -> Entry | None:
        column = state.column(test.column) if test.column else ColumnState("", "")
        if not column:
            return None
        case = {"displayName": test.key, "entityLink": link_to(state.full_name, column.id)}
        return Entry(table.logic(test), column.id, raw=case)

    def ours(self, urn: str) -> set[str]:
        place = self._naming.place(urn)
        if not place or place.kind != "table":
            return set()
        cases = self._cases.ours(place.full_name)
        return {case_id(place.full_name, name) for name, case in cases.items() if not case["deleted"]}

    def record(self, urn: str, run_id: str, results: Mapping[str, tuple[TestResult, str]]) -> None:
        table = self._naming.full_name(urn)
        now = int(time.time() * 1000)
        by_name = {table_and_name(test)[1]: outcome for test, outcome in results.items()}
        for case in self._cases.with_results(table):
            if case["name"] in by_name:
                self._cases.add_result(case, _result(*by_name[case["name"]], now))
        # Some releases read the latest result from the search index, and a `check` straight after this must see it.
        for look in range(_LOOKS):
            shown = {case["name"] for case in self._cases.with_results(table) if _time_of_result(case) >= now}
            if shown >= by_name.keys():
                return
            time.sleep(connection.FIRST_WAIT * 2**look)
        message = "OpenMetadata accepted the results, but does not show them."
        raise ServiceError("catalog-not-stored", message, "Check the server's log, and its search index.")

    def latest_runs(self, urn: str) -> dict[str, TestRun]:
        return {case["id"]: _test_run(case) for case in self._cases.with_results(self._naming.full_name(urn))}

    def undo(self, attempts: Mapping[str, Sequence[Attempt]]) -> Iterator[EntityResult]:
        planners = {urn: partial(_plan_undo, urn, attempts[urn]) for urn in attempts if is_case_id(urn)}
        return converge(self.store, [TEST_CASE], planners)


def _result(result: TestResult, logic: str, time_ms: int) -> Json:
    body: Json = {
        "timestamp": time_ms,
        "testCaseStatus": _STATUSES[result.status],
        "result": f"{result.detail}\n{_CHECKED}{logic}".lstrip(),
        "testResultValue": [],
    }
    # The UI draws each value on a chart, so only numbers go there.
    for name, number in (("rows", result.rows), ("failingRows", result.failing_rows)):
        if number is not None:
            body["testResultValue"].append({"name": name, "value": str(number)})
    if result.rows is not None and result.failing_rows is not None:
        body["passedRows"] = max(result.rows - result.failing_rows, 0)
    return with_field(body, "failedRows", result.failing_rows)


def _time_of_result(case: Json) -> int:
    return int((case.get("testCaseResult") or {}).get("timestamp", 0))


def _test_run(case: Json) -> TestRun:
    document = document_of(case)
    name = document["displayName"]
    result = case.get("testCaseResult") or {}
    detail = result.get("result") or ""
    is_outdated = False
    if is_ours(case):
        name = ": ".join(filter(None, [document["column"], document["logic"]]))
        is_outdated = not detail.endswith(_CHECKED + document["logic"])
        detail = detail.partition(_CHECKED)[0]
    status = next((status for status, word in _STATUSES.items() if word == result.get("testCaseStatus")), None)
    if not status:
        return TestRun(name, "unknown", "it has no result yet")
    if status == "passed" and is_outdated:
        return TestRun(name, "unknown", "it has not run since it was changed")
    return TestRun(name, status, detail.strip(), _time_of_result(case))


def _live_logic(case: Json) -> str | None:
    return None if not case or case["deleted"] else case["logic"]


def _plan_undo(urn: str, attempts: Sequence[Attempt], stored: Documents) -> Plan:
    before = attempts[0].old or attempts[0].new  # a case that the run created stays
    now = content_of(stored, TEST_CASE)
    old, written, present = map(_live_logic, (before, attempts[-1].new, now))
    if old in (written, present):
        return Plan()
    subject = f"test `{before['displayName']}`"
    if masked_texts(before) & attempts[0].masked:
        return Plan(problems=(masked_in_journal(subject),))
    if not now or present != written:
        return Plan(problems=(not_undone(subject, present),))
    action: Action = "add"
    if present:
        action = "replace" if old else "remove"
    draft = Draft(urn, stored)
    change = draft.change(TEST.key, action, present, old, before["column"] or None, destructive=bool(present))
    draft.put(TEST_CASE, {**now, **{key: before[key] for key in ("logic", "column", "commit", "deleted")}}, change)
    return draft.finish()
