"""Works out which tables DataHub's source leaves out under a recipe, and which it takes together as shards."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import product

from catalog_sync.model.change import Json
from catalog_sync.model.table import TableName
from catalog_sync.warehouses.bigquery.naming import SHARD_PATTERN, shard_base
from catalog_sync.warehouses.recipe import allows, is_on, plain_pattern

_SETTINGS_OF_KIND = {
    "table": ("include_tables", "table_pattern"),
    "view": ("include_views", "view_pattern"),
    "snapshot": ("include_table_snapshots", "table_snapshot_pattern"),
}


class ShardPatternFault(Exception):
    """The source fails, or mixes tables up, under this `sharded_table_pattern`. The text says how."""


class Filters:
    """A recipe's filters. Each `excluding_...` method names the setting that leaves something out, if one does."""

    def __init__(self, config: Json) -> None:
        self._config = config
        projects = config.get("project_ids") or config.get("project_id") or []
        self.projects = _texts(projects)
        self.labels = [] if self.projects else _texts(config.get("project_labels") or [])
        self.shard_pattern = str(config.get("sharded_table_pattern", SHARD_PATTERN))
        self.has_own_shards = self.shard_pattern != SHARD_PATTERN
        self._temporary_prefix = str(config.get("temp_table_dataset_prefix", "_"))

    def pattern_in_force(self, setting: str) -> str:
        """Name the setting that the source reads for this pattern. Where one is not set, another may stand in."""
        if setting == "view_pattern" and not self._config.get(setting):
            return "table_pattern"
        if setting == "dataset_pattern" and plain_pattern(self._config.get(setting)) == plain_pattern(None):
            return "schema_pattern" if self._config.get("schema_pattern") else setting
        return setting

    def in_force(self) -> Json:
        """Give what each filter comes to, so that two recipes can be compared however they spell it."""
        config = self._config
        patterns = ("dataset_pattern", *(pattern for _, pattern in _SETTINGS_OF_KIND.values()))
        filters: Json = {setting: plain_pattern(config.get(self.pattern_in_force(setting))) for setting in patterns}
        filters_datasets = filters["dataset_pattern"] != plain_pattern(None)
        return filters | {
            **{switch: is_on(config, switch, True) for switch, _ in _SETTINGS_OF_KIND.values()},
            "match_fully_qualified_names": not filters_datasets or is_on(config, "match_fully_qualified_names", True),
            "project_labels": sorted(self.labels),
            "project_id_pattern": plain_pattern(None if self.projects else config.get("project_id_pattern")),
            "temp_table_dataset_prefix": self._temporary_prefix,
        }

    def excluding_project(self, project: str) -> str | None:
        if self.projects:
            return None if project in self.projects else "project_ids"
        return None if allows(self._config.get("project_id_pattern"), [project]) else "project_id_pattern"

    def excluding_name(self, name: TableName) -> str | None:
        """Name the setting that leaves out a sidecar's table. Offline, its kind and its shards are not known."""
        base = shard_base(name)
        as_table = self._excluding("table", [base or name])
        if not as_table:
            return self.excluding_project(name.project)
        real_names = [name, replace(name, table=f"{base.table}_20240101")] if base else [name]
        # Snapshots pass by default, so counting them always would let every name through.
        snapshots = plain_pattern(self._config.get("table_snapshot_pattern"))["allow"] != [".*"]
        kinds = ("view", "snapshot") if snapshots else ("view",)
        is_excluded = all(self._excluding(kind, [real_name]) for kind, real_name in product(kinds, real_names))
        return self.excluding_project(name.project) or (as_table if is_excluded else None)

    def excluding_table(self, name: TableName, kind: str) -> str | None:
        """Name the setting that leaves out a table that exists. For a sharded table, give the newest shard."""
        if kind != "table":
            return self._excluding(kind, [name])
        if shard := self.shard(name):
            return self._excluding(kind, [shard[0], name])
        # Despite its name, the source compares this setting with the start of `project.dataset.table`.
        is_temporary = str(name).startswith(self._temporary_prefix)
        return self._excluding(kind, [name]) or ("temp_table_dataset_prefix" if is_temporary else None)

    def _excluding(self, kind: str, names: Sequence[TableName]) -> str | None:
        config = self._config
        setting = self.pattern_in_force("dataset_pattern")
        qualified = is_on(config, "match_fully_qualified_names", True)
        dataset = f"{names[0].project}.{names[0].dataset}" if qualified else names[0].dataset
        if not allows(config.get(setting), [dataset], qualified):
            return setting
        if not names[0].table:  # the dataset itself
            return None
        switch, setting = _SETTINGS_OF_KIND[kind]
        if not is_on(config, switch, True):
            return switch
        if not (config.get("include_tables", True) or config.get("include_views", True)):
            return "include_tables"  # with both off, the source reads no snapshots either
        setting = self.pattern_in_force(setting)
        return None if allows(config.get(setting), list(map(str, names))) else setting

    def shard(self, name: TableName) -> tuple[TableName, str] | None:
        """Split a name that `sharded_table_pattern` matches into its base and its suffix."""
        match = re.match(self.shard_pattern, name.table, re.IGNORECASE)
        if not match or match.re.groups < 3 or match[3] is None:
            return None
        base = match[1] or ""
        if base and name.table.endswith(match[3]):
            base = name.table[: -len(match[3])].rstrip("_")
        return replace(name, table=base or name.dataset), match[3]

    def tables_read(
        self, dataset: Collection[TableName], urn: Callable[[TableName], str]
    ) -> dict[str, list[TableName]]:
        """List by URN the tables of a dataset that the source does not pass over for a newer shard.

        `sharded_table_pattern` decides only which tables are read. Their URNs always follow the default pattern.
        """
        plain: list[TableName] = []
        shards: dict[TableName, list[tuple[str, TableName]]] = {}
        for table in dataset:
            if shard := self.shard(table):
                shards.setdefault(shard[0], []).append((shard[1], table))
            elif re.match(self.shard_pattern, table.table, re.IGNORECASE):
                raise ShardPatternFault(f"matches {table} with no third group, so the source gives up its dataset")
            else:
                plain.append(table)
        newest = []
        for base, group in shards.items():
            table = _newest(group)
            if base not in dataset or urn(base) != urn(table):
                newest.append(table)
        read: dict[str, list[TableName]] = {}
        for table in plain + newest:
            read.setdefault(urn(table), []).append(table)
        return read

    def is_read(self, name: TableName, with_its_urn: Sequence[TableName]) -> bool:
        """Tell whether the source reads this table, given what `tables_read` lists under its URN."""
        same = [table for table in with_its_urn if not self.excluding_table(table, "table")]
        if len(same) > 1:
            raise ShardPatternFault(f"does not take {same[0]} and {same[1]} together, though they have one URN")
        return name in same


def _newest(shards: list[tuple[str, TableName]]) -> TableName:
    are_numbers = all(suffix.isdigit() for suffix, _ in shards)
    return max(shards, key=lambda shard: int(shard[0]) if are_numbers else shard[0])[1]


def _texts(setting: object) -> list[str]:
    values = setting if isinstance(setting, list) else [setting]
    return [str(value) for value in values]
