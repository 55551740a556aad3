"""`show`: a table as a reader of the catalog sees it."""

from catalog_sync.catalog.tables import read_table
from catalog_sync.commands.lookup import Lookup
from catalog_sync.model.kinds import DESCRIPTION, KINDS
from catalog_sync.model.problem import NotFound
from catalog_sync.model.view import View, view
from catalog_sync.pipeline.services import Services


def show(services: Services, wanted: str) -> View:
    lookup = Lookup(services.inventory)
    template, urn = lookup.identify(wanted)
    catalog = services.catalog(template)
    if not (state := read_table(catalog, urn, KINDS.values())).has_schema:
        fix = f"`catalog-sync run{' --local' if services.local else ''}` ingests the tables that have a sidecar."
        raise NotFound(f"The catalog has no {urn}.", lookup.hint(wanted, fix))
    return view(state, read_table(catalog, sibling, [DESCRIPTION]) if (sibling := state.primary_sibling) else None)
