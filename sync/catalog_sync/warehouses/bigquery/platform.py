"""Works out, offline, which BigQuery table a sidecar means, and the recipe that ingests only that table."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.ids import dataset_id, id_parts
from catalog_sync.model.problem import SyncError, listing
from catalog_sync.model.results.report import Scope
from catalog_sync.model.table import Table, TableName
from catalog_sync.model.warehouse import Warehouse
from catalog_sync.warehouses.bigquery.filters import Filters
from catalog_sync.warehouses.bigquery.naming import SHARD_PATTERN, Naming, name_fault, shard_base
from catalog_sync.warehouses.recipe import SWITCHED_OFF, allow_only, check_settings, check_urn, denied, is_on, locate
from catalog_sync.yamlio.reader import Document

_NAMING = ("project_id", "project_ids", "env", "convert_urns_to_lowercase", "enable_legacy_sharded_table_support")
# These decide a column's path, or which table stands behind a URN. Spelling out the default changes nothing.
_NAMING_DEFAULTS = {
    "convert_column_urns_to_lowercase": False,
    "sharded_table_pattern": SHARD_PATTERN,
    "temp_table_dataset_prefix": "_",
}
_DROPPED = ("domain", "schema_pattern", "project_id", "project_id_pattern", "project_labels")
_FORCED: Json = {
    **SWITCHED_OFF,
    "include_table_lineage": False,
    "include_linked_dataset_lineage": False,
    "extract_subscriptions_from_analytics_hub": False,
    "extract_lineage_from_catalog": False,
    "extract_policy_tags_from_catalog": False,
    "capture_table_label_as_tag": False,
    "capture_view_label_as_tag": False,
    "capture_dataset_label_as_tag": False,
    "match_fully_qualified_names": True,
    "include_schema_metadata": True,
    "run_optimized_column_query": False,
    "column_limit": 1_000_000,
    # The last two are for `datahub ingest -c`, which has no merge: lineage is only added to, and no field is lost.
    "incremental_lineage": True,
    "max_threads_dataset_parallelism": 1,
}


class BigQuery:
    id = dialect = "bigquery"
    instance = ""  # the source ignores it
    joins_shards = True
    comment_limits: tuple[int, int] | None = (16_384, 1024)

    def __init__(self, config: Json, document: Document, lowers_every_urn: Callable[[], bool] = bool) -> None:
        self.config = config
        self.template = document.path
        self._document = document
        self.naming = Naming(config, lowers_every_urn)
        self.filters = Filters(config)
        self.lowers_every_urn = lowers_every_urn
        self.env = self.naming.env
        self.projects = self.filters.projects
        changed = [key for key, default in _NAMING_DEFAULTS.items() if config.get(key, default) != default]
        self.naming_settings = {key: config[key] for key in (*_NAMING, *changed) if key in config}
        check_settings(config, document)

    def scope(self, project: str) -> Scope:
        return Scope(project, self.env)

    def name(self, table: Table) -> TableName:
        name = table.name
        if not name.project:
            if len(self.projects) != 1:
                message = f"{self.template} names {listing(self.projects) or 'no project'}, "
                message += f"so this {table.noun}'s is unclear."
                raise SyncError("missing-project", message, f"Add `project_id` {table.own_block}.", table.location)
            name = replace(name, project=self.projects[0])
        if fault := name_fault(name):
            raise SyncError("invalid-name", *fault, table.location)
        check_urn(self.urn(name), table.location)
        is_unset = any("$" in project for project in self.projects)  # checked again once the variable is set
        if not is_unset and (setting := self.filters.excluding_name(name)):
            raise denied(self.template, name, setting, table.location)
        return name

    def urn(self, name: TableName) -> str:
        return self.naming.urn(name)

    def dataset(self, table: Table) -> tuple[TableName, str]:
        name = self.name(table)
        return name, dataset_id(self.id, self.env, project_id=name.project, dataset_id=name.dataset)

    def home(self, name: TableName) -> TableName:
        return TableName(name.project, "", "")

    def name_of(self, urn: str) -> TableName | None:
        parts = id_parts(urn)[1].rsplit(".", 2)
        return TableName(*parts) if len(parts) == 3 and self.urn(TableName(*parts)) == urn else None

    def spellings(self, name: TableName) -> set[str]:
        return {self.naming.urn(name, lower) for lower in (True, False)}

    def narrow(self, config: Json, names: Sequence[TableName]) -> Json:
        filters = Filters(config)

        def pattern(setting: str, allowed: Iterable[str]) -> Json:
            return allow_only(config.get(filters.pattern_in_force(setting)), allowed)

        exact = [re.escape(str(name)) for name in names]
        # The source also tests a table by the base that the recipe's own `sharded_table_pattern` gives it.
        bases = []
        if filters.has_own_shards:
            for name in names:
                if shard := filters.shard(name):
                    bases.append(re.escape(str(shard[0])))
        datasets = {"^" + re.escape(f"{name.project}.{name.dataset}") + "$" for name in names}
        return {
            **{key: value for key, value in config.items() if key not in _DROPPED},
            **_FORCED,
            "project_ids": sorted({name.project for name in names}),
            # The template's own dataset rules were applied in `name`, and may be written for unqualified names.
            "dataset_pattern": {"allow": sorted(datasets)},
            "table_pattern": pattern("table_pattern", [*map(_with_shards, names), *bases]),
            "view_pattern": pattern("view_pattern", exact),
            "table_snapshot_pattern": pattern("table_snapshot_pattern", exact),
        }

    def reads_whole_datasets(self, schemas_from: str) -> bool:
        return schemas_from == "queries" or is_on(self.config, "use_tables_list_query_v2", False)

    def connect(self, config: Json, parse: Callable[[Json], Any], schemas_from: str) -> Warehouse:
        from catalog_sync.warehouses.bigquery.client import BigQueryWarehouse

        return BigQueryWarehouse(self, config, parse, self.filters, partial(locate, self._document), schemas_from)


def _with_shards(name: TableName) -> str:
    """Match a table's base name and its shards, since the source tests a sharded table by both."""
    base = shard_base(name) or name
    table = re.escape(base.table) + r"(_?\d{8})?"
    if base.table == base.dataset:  # shards named by date alone take the dataset's name
        table = rf"({table}|\d{{8}})"
    return re.escape(f"{base.project}.{base.dataset}.") + table
