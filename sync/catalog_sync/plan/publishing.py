"""Plans one table's publication: each kind of metadata in turn."""

from collections.abc import Iterable

from catalog_sync.catalog.draft import Draft
from catalog_sync.datahub.fields import is_live
from catalog_sync.model.change import Aspects, Plan
from catalog_sync.model.table import Table
from catalog_sync.plan.descriptions import column_descriptions, table_description
from catalog_sync.plan.lineage import Lineage, merge_lineage
from catalog_sync.plan.lists import LISTS, column_lists, table_lists
from catalog_sync.plan.policy import Policy
from catalog_sync.plan.values import deprecation, domain, properties

ASPECTS = (
    "status",
    "schemaMetadata",
    "datasetProperties",
    "editableDatasetProperties",
    "editableSchemaMetadata",
    "siblings",
)
GOVERNANCE_ASPECTS = (*(kind.aspect for kind in LISTS.values()), "domains", "deprecation", "structuredProperties")
KINDS = (table_description, column_descriptions, table_lists, column_lists, domain, deprecation, properties)


def aspects_for(tables: Iterable[Table]) -> tuple[str, ...]:
    """A team that publishes only descriptions reads nothing else."""
    return ASPECTS + (GOVERNANCE_ASPECTS if any(table.lists or table.values for table in tables) else ())


def plan_publication(urn: str, table: Table, policy: Policy, stored: Aspects, lineage: Lineage | None = None) -> Plan:
    draft = Draft(urn, stored)
    if is_live(stored):
        for kind in KINDS:
            kind(draft, table, policy)
        if lineage:
            merge_lineage(draft, lineage, policy)
    return draft.finish()
