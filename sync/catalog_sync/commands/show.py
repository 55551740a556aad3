"""`show`: a table as a reader of the catalog sees it."""

from catalog_sync.commands.lookup import Lookup
from catalog_sync.model.problem import SyncError
from catalog_sync.pipeline.services import Context
from catalog_sync.plan.visible import ASPECTS, View, primary_sibling, view
from catalog_sync.repo.inventory import Inventory


def show(context: Context, wanted: str) -> View:
    lookup = Lookup(context, Inventory(context))
    template, urn = lookup.identify(wanted)
    _, catalog = context.catalog(template)
    stored = catalog.read([urn], ASPECTS)[urn]
    if "schemaMetadata" not in stored:
        fix = f"`catalog-sync run{' --local' if context.local else ''}` ingests the tables that have a sidecar."
        raise SyncError("not-in-catalog", f"The catalog has no {urn}.", lookup.hint(wanted, fix))
    sibling = primary_sibling(stored)
    return view(urn, stored, catalog.read([sibling], ASPECTS)[sibling] if sibling else None)
