"""Reads and writes the server's test cases, and their results."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from catalog_sync.model.change import Conflict, Json, Refused, Stored, Write
from catalog_sync.openmetadata.api import Api, by_name
from catalog_sync.openmetadata.patches import patch_or_conflict
from catalog_sync.openmetadata.quality.documents import (
    COLUMN_DEFINITION,
    PARAMETERS,
    TABLE_DEFINITION,
    definition_for,
    document_of,
    is_ours,
    link_to,
    linked_table,
    parameters_of,
    table_and_name,
)

_CASES = "dataQuality/testCases"
_DEFINITIONS = "dataQuality/testDefinitions"
_FEWEST_TABLES = 5  # for fewer, it is not worth asking how many cases the server has
_LISTED_PER_REQUEST = 50  # listing this many cases is taken to cost as much as asking for one table's


class Cases:
    def __init__(self, api: Api, count_tables: Callable[[], int]) -> None:
        """`count_tables` says how many tables the run reads, which decides whether all cases are listed at once."""
        self._api = api
        self._count_tables = count_tables
        self._by_table: dict[str, dict[str, Json]] = {}
        self._written: set[str] = set()  # the tables for which no listing of all cases counts any longer
        self._defined: set[str] = set()

    def ours(self, table: str) -> dict[str, Json]:
        """Return the document of each of our cases of a table by its name, deleted ones too."""
        if table not in self._by_table:
            with self._api.expecting_its_answers():
                self._by_table[table] = self._read_ours(table)
        return self._by_table[table]

    def _read_ours(self, table: str) -> dict[str, Json]:
        if table not in self._written:
            if not self._has_any:
                return {}
            tables = self._count_tables()
            if tables >= _FEWEST_TABLES and self._all_ours_cost <= tables and self._all_ours is not None:
                return self._all_ours[table]
        return {case["name"]: document_of(case) for case in self._of_table(table, include="all") if is_ours(case)}

    @cached_property
    def _has_any(self) -> bool:
        return self._api.find(by_name(_DEFINITIONS, TABLE_DEFINITION), include="all") is not None

    @cached_property
    def _all_ours_cost(self) -> float:
        """The cost of listing every case, in requests for one table's."""
        return self._api.count(_CASES, include="all") / _LISTED_PER_REQUEST

    @cached_property
    def _all_ours(self) -> defaultdict[str, dict[str, Json]] | None:
        by_table: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        try:
            for case in filter(is_ours, self._api.every(_CASES, include="all")):
                by_table[linked_table(case)][case["name"]] = document_of(case)
        except Refused:  # somebody's broken case must not hold back every table
            return None
        return by_table

    def _of_table(self, table: str, **query: str) -> list[Json]:
        cases = self._api.every(_CASES, entityLink=link_to(table), includeAllTests="true", **query)
        return [case for case in cases if linked_table(case) == table]  # the server takes `_` for any character

    def with_results(self, table: str) -> list[Json]:
        """Read a table's live cases, whoever defined them, each with its latest result."""
        with self._api.expecting_its_answers():
            return self._of_table(table, fields="testCaseResult")

    def add_result(self, case: Json, result: Json) -> None:
        with suppress(Conflict):  # it was stored, and the reply was lost
            self._api.call("POST", f"{_CASES}/testCaseResults/{quote(case['fullyQualifiedName'], safe='')}", result)

    def write(self, write: Write) -> None:
        table, name = table_and_name(write.urn)
        self._written.add(table)
        self._by_table.pop(table, None)
        if write.old is None:
            self._create(name, write.new)
            return
        case = self._find(table, name)
        if document_of(case) == write.new:  # this is a half of a refused batch, which was sent before
            return
        if Stored(document_of(case), None) != write.old:
            raise Conflict
        if case.get("deleted"):
            self._api.call("PUT", f"{_CASES}/restore", {"id": case["id"]})
            case = self._find(table, name)
        if not write.new["deleted"]:
            self._set_parameters(case, write.new)
            return
        with suppress(Refused):  # that only notes the commit, and the server refuses it once the column is gone
            self._set_parameters(case, write.new)
        # A case that is only marked as deleted keeps its results. Without `recursive`, its incidents would stop that.
        self._api.call("DELETE", f"{_CASES}/{case['id']}?hardDelete=false&recursive=true")

    def _find(self, table: str, name: str) -> Json:
        for case in self._of_table(table, include="all"):
            if case["name"] == name:
                return case
        raise Conflict

    def _set_parameters(self, case: Json, document: Json) -> None:
        operation = {"op": "add", "path": "/parameterValues", "value": parameters_of(document)}
        patch_or_conflict(self._api, _CASES, case, [operation])

    def _create(self, name: str, document: Json) -> None:
        self._define(TABLE_DEFINITION, "TABLE")  # always, since it tells a run that there are cases to look for
        self._define(COLUMN_DEFINITION, "COLUMN")
        body = {
            "name": name,
            "displayName": document["displayName"],
            "entityLink": document["entityLink"],
            "testDefinition": definition_for(document),
            "parameterValues": parameters_of(document),
        }
        self._api.call("POST", _CASES, body)

    def _define(self, name: str, entity_type: str) -> None:
        if name not in self._defined and not self._api.find(by_name(_DEFINITIONS, name), include="all"):
            parameters = [{"name": key, "dataType": "STRING", "description": text} for key, text in PARAMETERS.items()]
            body = {
                "name": name,
                "description": "A test in a sidecar, which catalog-sync runs in the warehouse.",
                "entityType": entity_type,
                "testPlatforms": ["Other"],  # so OpenMetadata's own pipelines do not try to run it
                "parameterDefinition": parameters,
            }
            with suppress(Conflict):
                self._api.call("POST", _DEFINITIONS, body)
        self._defined.add(name)
