"""Names tables as DataHub's source does, without the seconds that it takes to import it."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from catalog_sync.model.change import Json
from catalog_sync.model.ids import table_id
from catalog_sync.model.table import TableName
from catalog_sync.warehouses.recipe import env_of, is_on, lowers_urns

_DATE = r"\d{4}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_SHARD = re.compile(rf"(?:(?P<dated>.+\D)?{_DATE}|(?P<wild>.*?)(?:_\d*)?\*|(?P<named>.+)_yyyymmdd)")
SHARD_PATTERN = r"((.+\D)[_$]?)?(\d\d\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01]))$"  # the source's default


def shard_base(name: TableName) -> TableName | None:
    """Return `events` for `events_20240101`, `events_*` and `events_yyyymmdd`."""
    match = _SHARD.fullmatch(name.table)
    if not match:
        return None
    base = (match["dated"] or "").rstrip("_") or match["wild"] or match["named"]
    return replace(name, table=base or name.dataset)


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
    def __init__(self, config: Json, lowers_every_urn: Callable[[], bool] = bool) -> None:
        self.env = env_of(config)
        self._lower = lowers_urns(config)
        self._lowers_every_urn = lowers_every_urn
        self._suffix = "" if is_on(config, "enable_legacy_sharded_table_support", True) else "_yyyymmdd"

    def urn(self, name: TableName, lower: bool | None = None) -> str:
        base = None if name.table.endswith("_yyyymmdd") else shard_base(name)
        text = f"{base}{self._suffix}" if base else str(name)
        if lower is None:
            lower = self._lower or (text != text.lower() and self._lowers_every_urn())
        return table_id("bigquery", text.lower() if lower else text, self.env)
