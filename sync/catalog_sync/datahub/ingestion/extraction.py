"""Checks the records that a source gave for each table against what the warehouse itself said."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from catalog_sync.datahub.entities.fields import Schema
from catalog_sync.datahub.ingestion.merge import Records, omitted_fields, plan_ingestion
from catalog_sync.model.change import Stored
from catalog_sync.model.problem import Problem, ServiceError, SyncError, cut_short, listing
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Found
from catalog_sync.warehouses.waiting import name_web_page

if TYPE_CHECKING:
    from catalog_sync.datahub.ingestion.capture import CaptureSink, Complaint

# Takes the key of each table, by its URN, and tells whether the source need not be run for them.
AreUnchanged = Callable[[Mapping[str, str]], bool]

SHARED_URN = SyncError(
    "ambiguous-table",
    "Several tables or views share this URN, so DataHub cannot tell them apart.",
    "Look for names that differ only in case or by a date suffix, and rename one.",
).problem


@dataclass
class Extraction:
    tables: dict[str, Records | Problem] = field(default_factory=dict)  # by URN, one for each that is not `unchanged`
    warnings: list[Problem] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)  # by URN, a digest of all that gave its records, if it is known
    unchanged: list[str] = field(default_factory=list)  # the URNs for which the source was not run


@dataclass(frozen=True)
class RecordCheck:
    """Accepts each table's records, or says why they cannot be stored."""

    reads_keys: bool
    if_denied: str  # the fix when the source was refused

    def extraction(self, sink: CaptureSink, tables: Mapping[str, Found]) -> Extraction:
        extraction = Extraction()
        explained: set[Complaint] = set()
        for urn, table in tables.items():
            complaints = [complaint for complaint in sink.complaints if _concerns(complaint, table.name)]
            extraction.tables[urn] = self._table(sink, urn, table, complaints)
            if isinstance(extraction.tables[urn], Problem):
                explained.update(complaints)
        for complaint in sink.complaints:
            if complaint not in explained and "deprecation" not in complaint.title:
                extraction.warnings.append(Problem("source-warning", _describe(complaint), level="warning"))
        return extraction

    def _table(self, sink: CaptureSink, urn: str, table: Found, complaints: list[Complaint]) -> Records | Problem:
        if sink.schemas[urn] > 1:
            return SHARED_URN
        read_keys = table.kind == "table" and self.reads_keys and not complaints
        records = Records(sink.aspects[urn], read_keys, sink.containers_of(urn))
        if not sink.schemas[urn]:
            message = "DataHub's source did not return the table."
        elif omitted := omitted_fields(table, records):
            message = f"DataHub's source left out {listing(omitted, 3)}, which the warehouse has."
        else:
            return records
        causes = " ".join(_describe(complaint) for complaint in complaints[:3])
        if not complaints:
            fix = "Run again, with --verbose."
        elif re.search(r"\b40[13]\b|denied", causes):
            fix = self.if_denied
        else:
            fix = "Fix the cause, and run again."
        message = f"{message} Nothing was stored. {causes}".strip()
        return ServiceError("ingestion-incomplete", message, fix).problem


def differences(records: Records, other: Records) -> list[str]:
    """Name the aspects that a merge would change if it had stored either set of records and then met the other."""
    names: set[str] = set()
    for first, second in ((records, other), (other, records)):
        stored = {write.document: Stored(write.new, "1") for write in plan_ingestion("", first, (), {}).writes}
        judged = Schema(first.aspects["schemaMetadata"]).by_path
        names.update(write.document for write in plan_ingestion("", second, judged, stored).writes)
    return sorted(names)


def _concerns(complaint: Complaint, name: TableName) -> bool:
    about = complaint.context.split("<class ")[0].strip()
    names = (name.project, name.dataset, f"{name.project}.{name.dataset}", f"{name.dataset}.{name.table}", str(name))
    return about in names if about else complaint.is_failure


def _describe(complaint: Complaint) -> str:
    context = re.sub(r" ?<class '[\w.]+'>|(GET|POST) http\S+: |\s+Location: .*", "", complaint.context, flags=re.DOTALL)
    return f"{complaint.title}: {cut_short(name_web_page(' '.join(context.split())), 600)}"
