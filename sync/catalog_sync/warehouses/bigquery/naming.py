"""Names and filters tables as DataHub's source does, without the seconds that it takes to import it."""

import re
import unicodedata
from dataclasses import replace

from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool
from catalog_sync.model.ids import table_id
from catalog_sync.model.table import TableName
from catalog_sync.warehouses.recipe import allows, env_of, lowers_urns

_DATE = r"\d{4}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_SHARD = re.compile(rf"(?:(?P<dated>.+\D)?{_DATE}|(?P<wild>.*?)(?:_\d*)?\*|(?P<named>.+)_yyyymmdd)")
_SETTINGS_OF_KIND = {
    "table": ("include_tables", "table_pattern"),
    "view": ("include_views", "view_pattern"),
    "snapshot": ("include_table_snapshots", "table_snapshot_pattern"),
}


def shard_base(name: TableName) -> TableName | None:
    """Return `events` for `events_20240101`, `events_*` and `events_yyyymmdd`."""
    if not (match := _SHARD.fullmatch(name.table)):
        return None
    return replace(name, table=(match["dated"] or "").rstrip("_") or match["wild"] or match["named"] or name.dataset)


def is_dated(name: TableName) -> bool:
    return shard_base(name) is not None and name.table[-1].isdigit()


def name_fault(name: TableName) -> tuple[str, str] | None:
    """Say what makes the name impossible in BigQuery, and the fix."""
    if not re.fullmatch(r"[A-Za-z0-9_]+", name.dataset):
        return f"`{name.dataset}` is not a dataset name.", "Use letters, digits and _. A project goes in `project_id`."
    if "$" not in name.project and not re.fullmatch(r"([A-Za-z0-9.-]+:)?[A-Za-z0-9_-]+", name.project):
        return f"`{name.project}` is not a project id.", "Use letters, digits and hyphens."
    for character in name.table.removesuffix("*"):
        if not unicodedata.category(character).startswith(("L", "M", "N", "Pc", "Pd", "Zs")):
            return f"A table name cannot hold `{character}`.", "Give the table's own name, without its dataset."
    return None


class Naming:
    def __init__(self, config: Json) -> None:
        self.env, self._lower = env_of(config), lowers_urns(config)
        self._suffix = "" if to_bool(config.get("enable_legacy_sharded_table_support"), True) else "_yyyymmdd"

    def urn(self, name: TableName, lower: bool | None = None) -> str:
        base = None if name.table.endswith("_yyyymmdd") else shard_base(name)
        text = f"{base}{self._suffix}" if base else str(name)
        if self._lower if lower is None else lower:
            text = text.lower()
        return table_id("bigquery", text, self.env)


def pattern_in_force(config: Json, setting: str) -> str:
    fallback = {"view_pattern": "table_pattern", "dataset_pattern": "schema_pattern"}
    return setting if config.get(setting) else fallback.get(setting, setting)


def excluding_setting(config: Json, name: TableName, kind: str) -> str | None:
    """Name the setting that keeps the table out of the daily ingestion, if one does. We must leave it out too."""
    setting = pattern_in_force(config, "dataset_pattern")
    qualified = to_bool(config.get("match_fully_qualified_names"), True)
    if not allows(config.get(setting), [f"{name.project}.{name.dataset}" if qualified else name.dataset], qualified):
        return setting
    switch, setting = _SETTINGS_OF_KIND[kind]
    if not to_bool(config.get(switch), True):
        return switch
    setting = pattern_in_force(config, setting)
    return None if allows(config.get(setting), [str(shard_base(name) or name), str(name)]) else setting
