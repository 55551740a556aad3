"""Tells which of a sidecar's names are new, and so are no typos although the warehouse lacks them."""

from dataclasses import replace

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.table import column_key
from catalog_sync.pipeline.log import Item
from catalog_sync.project.discovery import Model
from catalog_sync.sql.value import Value


def new_names(item: Item, graph: Graph) -> set[str]:
    """List the keys of the columns that are renamed or that the SQL produces, and "" if that is so for the table."""
    table, target = item.table, item.target
    names = {column_key(column.name) for column in table.columns if column.renamed_from}
    names |= {""} if table.renamed_from else set()
    if target.sql_path:
        model = Model(
            target.sql_path, target.yml_path, graph.inventory.project.config.directory_of_model(target.yml_path)
        )
        if isinstance(row := graph.row(model), Value):
            names |= {column_key(name) for name, _ in row.walk()}
        # A named run has no change to go by, and there a file with the sidecar's own typo proves nothing.
        is_built_here = graph.built_table(replace(model, yml_path=None))[0].table == table.name.table
        names |= {""} if is_built_here and target.reason != "named" else set()
    return names
