"""Creates the tables that OpenMetadata lacks, and adds new columns. Everything else is left to its own connector."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from catalog_sync.catalog.converge import EntityResult, converge
from catalog_sync.catalog.draft import Draft
from catalog_sync.model.change import Documents, Json, Plan, Store
from catalog_sync.model.problem import Problem, count
from catalog_sync.model.progress import Progress
from catalog_sync.model.table import column_key
from catalog_sync.model.warehouse import Found
from catalog_sync.openmetadata.entities.columns import columns_of, shown_type
from catalog_sync.openmetadata.entities.documents import SCHEMA, column_names, holders
from catalog_sync.openmetadata.names import schema_id, stored_name

_TABLE_TYPES = {"VIEW": "View", "MATERIALIZED_VIEW": "MaterializedView", "EXTERNAL": "External"}


def ingest(
    store: Store, tables: Mapping[str, Found], progress: Progress, folds_our_writes: bool
) -> Iterator[EntityResult]:
    parents = {urn: schema_id(table.name.project, table.name.dataset) for urn, table in tables.items()}
    datasets = {parents[urn]: partial(_plan_schema, parents[urn], table) for urn, table in tables.items()}
    failures = {}
    for result in converge(store, [SCHEMA], datasets):
        failures[result.urn] = next(iter(result.all_problems), None)
        yield replace(result, problems=(), failure=None)
    yield from (EntityResult(urn, failure=failures[parent]) for urn, parent in parents.items() if failures[parent])
    planners = {
        urn: partial(_plan_table, urn, table, folds_our_writes)
        for urn, table in tables.items()
        if not failures[parents[urn]]
    }
    advance = progress("Merging schemas", len(planners))
    for result in converge(store, [SCHEMA], planners):
        yield result
        advance()


def _plan_schema(urn: str, table: Found, stored: Documents) -> Plan:
    draft = Draft(urn, stored)
    name = table.name.dataset
    if draft.get(SCHEMA).get("deleted"):
        message = f"The schema `{name}` is deleted in OpenMetadata."
        fix = "Restore it there. That also restores its other tables, so it is not done for you."
        return Plan(problems=(Problem("deleted-reference", message, fix),))
    if SCHEMA not in stored:
        new = {"name": name, "deleted": False, "columns": []}
        draft.put(SCHEMA, new, draft.change("container", "add", None, name))
    return draft.finish()


def _plan_table(urn: str, table: Found, folds_our_writes: bool, stored: Documents) -> Plan:
    fields = list(table.fields)
    if folds_our_writes and SCHEMA in stored:
        # On such a server an added column's comment could not be told from a sidecar's text, so the connector adds it.
        fields = [replace(field, comment="") for field in fields]
    columns = columns_of(fields)
    draft = Draft(urn, stored)
    old = draft.get(SCHEMA)
    if not old:
        change = draft.change("table", "add", None, count(len(table.fields), "column"))
        draft.put(SCHEMA, _new_table(table, columns), change)
    elif old["deleted"]:
        draft.put(SCHEMA, {**old, "deleted": False}, draft.change("table", "update", "deleted", "restored"))
    else:
        merged = {**old, "columns": _with_new_columns(old["columns"], columns)}
        old_names = column_names(old)
        changes = [
            draft.change("column", "add", None, shown_type(column), name)
            for name, _, column in holders(merged)
            if name not in old_names
        ]
        draft.put(SCHEMA, merged, *changes)
    return draft.finish()


def _new_table(table: Found, columns: list[Json]) -> Json:
    plain_type = "Partitioned" if table.partitioned_by or table.pseudo_columns else "Regular"
    schema = {"name": stored_name(table.name.table), "tableType": _TABLE_TYPES.get(table.type_name, plain_type)}
    if table.comment:
        schema["description"] = table.comment
    return {**schema, "deleted": False, "columns": columns}


def _with_new_columns(stored: list[Json], in_warehouse: list[Json], are_nested: bool = False) -> list[Json]:
    """Add the new columns. Removing one, or changing its type, would lose what people entered on it."""
    unmatched = {column_key(column["name"]): column for column in in_warehouse}
    merged = []
    for column in stored:
        children = unmatched.pop(column_key(column["name"]), {}).get("children", [])
        if children and "STRUCT" in (column["dataType"], column.get("arrayDataType")):
            merged.append(
                {**column, "children": _with_new_columns(column.get("children", []), children, are_nested=True)}
            )
        else:
            merged.append(column)
    merged += unmatched.values()
    if are_nested and unmatched:
        # Up to 1.12 the connector pairs nested fields by position, and would move their text and tags to others.
        positions = {column_key(column["name"]): index for index, column in enumerate(in_warehouse)}
        merged.sort(key=lambda column: positions.get(column_key(column["name"]), len(positions)))
    return merged
