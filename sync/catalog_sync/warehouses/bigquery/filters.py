"""What a template's own patterns exclude. The daily ingestion keeps those tables out, and so must we."""

from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool
from catalog_sync.model.table import TableName
from catalog_sync.warehouses.bigquery.naming import shard_base
from catalog_sync.warehouses.recipe import allows

_SETTINGS_OF_KIND = {
    "table": ("include_tables", "table_pattern"),
    "view": ("include_views", "view_pattern"),
    "snapshot": ("include_table_snapshots", "table_snapshot_pattern"),
}


def pattern_in_force(config: Json, setting: str) -> str:
    fallback = {"view_pattern": "table_pattern", "dataset_pattern": "schema_pattern"}
    return setting if config.get(setting) else fallback.get(setting, setting)


def excluding_setting(config: Json, name: TableName, kind: str) -> str | None:
    """The setting that keeps the table out, if one does."""
    setting = pattern_in_force(config, "dataset_pattern")
    qualified = to_bool(config.get("match_fully_qualified_names"), True)
    if not allows(config.get(setting), [f"{name.project}.{name.dataset}" if qualified else name.dataset], qualified):
        return setting
    switch, setting = _SETTINGS_OF_KIND[kind]
    if not to_bool(config.get(switch), True):
        return switch
    setting = pattern_in_force(config, setting)
    return None if allows(config.get(setting), [str(shard_base(name) or name), str(name)]) else setting


def excludes_project(config: Json, project: str) -> bool:
    return not allows(config.get("project_id_pattern"), [project])
