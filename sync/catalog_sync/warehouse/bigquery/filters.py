"""What a template's own patterns exclude. The daily ingestion keeps those tables out, and so must we."""

import re
from typing import Any

from catalog_sync.core.change import Json
from catalog_sync.core.codec import to_bool
from catalog_sync.core.table import TableName
from catalog_sync.warehouse.bigquery.naming import shard_base

PLACEHOLDER = "__TABLE_PATTERN_ALLOW__"
PATTERNS = (
    "project_id_pattern",
    "dataset_pattern",
    "schema_pattern",
    "table_pattern",
    "view_pattern",
    "table_snapshot_pattern",
)
_SETTINGS_OF_KIND = {
    "table": ("include_tables", "table_pattern"),
    "view": ("include_views", "view_pattern"),
    "snapshot": ("include_table_snapshots", "table_snapshot_pattern"),
}


def expressions(pattern: Any, side: str) -> list[str]:
    listed = pattern.get(side) if isinstance(pattern, dict) else None
    return [str(item) for item in (listed if isinstance(listed, list) else [listed]) if item is not None]


def pattern_in_force(config: Json, setting: str) -> str:
    fallback = {"view_pattern": "table_pattern", "dataset_pattern": "schema_pattern"}
    return setting if config.get(setting) else fallback.get(setting, setting)


def excluding_setting(config: Json, name: TableName, kind: str) -> str | None:
    """The setting that keeps the table out, if one does."""
    setting = pattern_in_force(config, "dataset_pattern")
    qualified = to_bool(config.get("match_fully_qualified_names"), True)
    if not _allows(config.get(setting), [f"{name.project}.{name.dataset}" if qualified else name.dataset], qualified):
        return setting
    switch, setting = _SETTINGS_OF_KIND[kind]
    if not to_bool(config.get(switch), True):
        return switch
    setting = pattern_in_force(config, setting)
    return None if _allows(config.get(setting), [str(shard_base(name) or name), str(name)]) else setting


def excludes_project(config: Json, project: str) -> bool:
    return not _allows(config.get("project_id_pattern"), [project])


def _allows(pattern: Any, spellings: list[str], any_project: bool = False) -> bool:
    if not isinstance(pattern, dict):
        return True
    flags = re.IGNORECASE if to_bool(pattern.get("ignoreCase"), True) else 0

    def matches(expression: str) -> bool:
        if any_project and "." not in expression:
            expression = r".*\." + expression.removeprefix("^")
        return any(re.match(expression, spelling, flags) for spelling in spellings)

    allow = expressions(pattern, "allow")
    is_open = pattern.get("allow") is None or any(PLACEHOLDER in item or "${" in item for item in allow)
    return (is_open or any(map(matches, allow))) and not any(map(matches, expressions(pattern, "deny")))
