"""Reads and writes a warehouse's dataset, which DataHub calls a container, as a table with no columns."""

from collections.abc import Sequence

from catalog_sync.catalog.draft import Draft, content_of
from catalog_sync.datahub.entities.mappings import CONTAINER_MAPPINGS
from catalog_sync.datahub.entities.marks import audit_stamp
from catalog_sync.datahub.entities.tables import is_deleted
from catalog_sync.deciding.decision import Decision
from catalog_sync.model.change import Documents, Stamp, Stored, StoreWrapper, Write
from catalog_sync.model.ids import is_dataset_id
from catalog_sync.model.kinds import ALL_KINDS, TERMS
from catalog_sync.model.record import parse_record
from catalog_sync.model.state import Slot, TableState

_PROPERTIES = "containerProperties"
_ASPECTS = (_PROPERTIES, "status", *(mapping.aspect for mapping in CONTAINER_MAPPINGS.values()))
# A container's description has no stamp. That of its terms, which ingestion never writes, holds the record.
RECORD_ASPECT = CONTAINER_MAPPINGS[TERMS].aspect


class ContainersAsTables(StoreWrapper):
    """Reads a container's own aspects where a table's are asked for, since some servers refuse those."""

    def read(self, urns: Sequence[str], documents: Sequence[str]) -> dict[str, dict[str, Stored]]:
        containers = [urn for urn in urns if is_dataset_id(urn)]
        if not (containers and "schemaMetadata" in documents):
            return self._real.read(urns, documents)
        others = [urn for urn in urns if not is_dataset_id(urn)]
        return self._real.read(others, documents) | self._real.read(containers, _ASPECTS)

    def write(self, writes: Sequence[Write]) -> None:
        self._real.write(writes)


def aspect_of(slot: Slot) -> str:
    return CONTAINER_MAPPINGS[ALL_KINDS[slot.kind]].aspect


def read_state(urn: str, stored: Documents, actor: str) -> TableState:
    properties = content_of(stored, _PROPERTIES)
    values = {}
    for kind, mapping in CONTAINER_MAPPINGS.items():
        if mapping.aspect in stored:
            for entries in mapping.read(stored[mapping.aspect], actor).values():
                values[Slot(kind.key)] = entries
    return TableState(
        urn,
        stored,
        is_known=_PROPERTIES in stored,
        has_schema=_PROPERTIES in stored,  # it has no columns to wait for
        is_deleted=is_deleted(stored),
        name=properties.get("qualifiedName") or properties.get("name", ""),
        comment=properties.get("description", ""),
        shown_comment=properties.get("description", ""),
        values=values,
        record=parse_record(content_of(stored, RECORD_ASPECT).get("auditStamp", {}).get("message")),
    )


def container_writes(decision: Decision, stamp: Stamp) -> tuple[Write, ...]:
    draft = Draft(decision.state.urn, decision.state.stored)
    for slot in decision.edits:
        mapping = CONTAINER_MAPPINGS[ALL_KINDS[slot.kind]]
        new = mapping.write(draft.get(mapping.aspect), {"": decision.entries(slot)}, stamp)
        draft.put(mapping.aspect, new, *decision.changes[slot])
    # Writing the terms renews their stamp, so an unchanged record is put back.
    record = decision.record
    if not record and Slot(TERMS.key) in decision.edits:
        record = decision.state.record
    if record:
        with_record = audit_stamp(stamp) | {"message": str(record)}
        draft.put(RECORD_ASPECT, {"terms": [], **draft.get(RECORD_ASPECT), "auditStamp": with_record})
    return draft.finish().writes
