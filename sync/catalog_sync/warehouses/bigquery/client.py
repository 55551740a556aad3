"""BigQuery, online: DataHub's source, with the same credentials for inspection."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from datahub.ingestion.source.bigquery_v2.bigquery_config import BigQueryV2Config
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from pydantic import ValidationError

from catalog_sync.datahub.extraction import Judge, rejected_settings
from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Found
from catalog_sync.warehouses.bigquery import inspection
from catalog_sync.warehouses.bigquery.comments import Comments
from catalog_sync.warehouses.bigquery.filters import excluding_setting
from catalog_sync.warehouses.bigquery.inspection import GRANT, THREADS, Inspector
from catalog_sync.warehouses.bigquery.service import Service, refusals
from catalog_sync.warehouses.bigquery.source import run_source
from catalog_sync.warehouses.platform import Answer, Extraction
from catalog_sync.warehouses.recipe import denied, lowers_urns
from catalog_sync.warehouses.waiting import query_timeout, thread_pool

if TYPE_CHECKING:
    from catalog_sync.warehouses.bigquery.platform import BigQuery

_KEPT_ANSWERS = 2000  # `publish` asks again about pending names
_IF_SILENT = "Run again. The source cannot read a struct with a NOT NULL field, or a space in a field's name."


class BigQueryWarehouse:
    def __init__(self, platform: "BigQuery", config: Json) -> None:
        self._platform, self._config = platform, config
        self._answers: dict[TableName, Answer] = {}
        try:
            client = self._sign_in()
        except ValidationError as error:
            raise rejected_settings(error) from None
        except (GoogleAuthError, OSError, TypeError, ValueError) as error:
            fix = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or use --local."
            if not platform.projects:
                fix += " If the credentials name no project, set `project_on_behalf` in the recipe template."
            raise ConfigError("credentials", f"Google's client did not start: {error}", fix) from None
        self._service = Service(client, inspection.PATIENCE, query_timeout())
        self._inspector = Inspector(client, platform.naming)
        self.comments = Comments(client, self._inspector, platform.name_of)

    def _sign_in(self) -> bigquery.Client:
        settings = BigQueryV2Config.model_validate(self._platform.narrow(self._config, []))
        try:
            return settings.get_bigquery_client()
        except (GoogleAuthError, OSError):
            if settings.project_on_behalf or not self._platform.projects:
                raise
        # Workload Identity credentials name no project to run jobs in.
        self._config = {**self._config, "project_on_behalf": self._platform.projects[0]}
        return self._sign_in()

    def inspect(self, names: Sequence[TableName], advance: Callable[[], None]) -> dict[TableName, Answer]:
        if len(self._answers) + len(names) > _KEPT_ANSWERS:
            self._answers.clear()
        new = [name for name in names if name not in self._answers]
        with thread_pool(THREADS) as pool:
            for name, answer in zip(new, pool.map(self._inspector.inspect, new), strict=True):
                if isinstance(answer, Found) and (setting := excluding_setting(self._config, answer.name, answer.kind)):
                    answer = denied(self._platform.template, name, setting).problem
                # Only `comments` needs the whole resource, and it reads afresh.
                self._answers[name] = replace(answer, resource={}) if isinstance(answer, Found) else answer
                advance()
        return {name: self._answers[name] for name in names}

    def extract(self, tables: Sequence[Found], advance: Callable[[], None]) -> Extraction:
        config = self._platform.narrow(self._config, [table.name for table in tables])
        # The merge needs whole records, not patches. `run_source` makes the threads safe.
        config["incremental_lineage"] = False
        config["max_threads_dataset_parallelism"] = self._config.get("max_threads_dataset_parallelism", 20)
        if not lowers_urns(self._config):  # or a view could share a table's URN, which must be noticed
            kinds = {table.kind for table in tables}  # each other kind would cost a job in every dataset
            config |= {"include_views": "view" in kinds, "include_table_snapshots": "snapshot" in kinds}
        by_urn = {self._platform.urn(table.name): table for table in tables}
        judge = Judge(to_bool(self._config.get("include_table_constraints"), True), GRANT, _IF_SILENT)
        return judge.extraction(run_source(self._service, config, by_urn, advance), by_urn)

    def query(self, sql: str, project: str, max_bytes: int) -> Sequence[Any]:
        settings = bigquery.QueryJobConfig(maximum_bytes_billed=max_bytes, labels={"tool": "catalog-sync"})
        fix = (
            "Correct the test. If it reads over `max_bytes_billed`, or needs a partition filter, "
            "set `test_filter`, or `to_filter` for the parent of a relationship."
        )
        with refusals("Tests also need bigquery.tables.getData (roles/bigquery.dataViewer).", fix):
            return tuple(next(iter(self._service.query(sql, settings=settings))).values())
