"""Plans one table's publication: each kind of metadata in turn."""

from catalog_sync.core.change import Aspects, Plan
from catalog_sync.core.table import Table
from catalog_sync.plan.descriptions import column_descriptions, table_description
from catalog_sync.plan.draft import Draft
from catalog_sync.plan.fields import is_live
from catalog_sync.plan.policy import Policy

ASPECTS = (
    "status",
    "schemaMetadata",
    "datasetProperties",
    "editableDatasetProperties",
    "editableSchemaMetadata",
    "siblings",
)
KINDS = (table_description, column_descriptions)


def plan_publication(urn: str, table: Table, policy: Policy, stored: Aspects) -> Plan:
    draft = Draft(urn, stored)
    if is_live(stored):
        for kind in KINDS:
            kind(draft, table, policy)
    return draft.finish()
