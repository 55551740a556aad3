"""A connection to BigQuery, with the credentials of the recipe."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery

from catalog_sync.model.change import Json
from catalog_sync.model.problem import NoAccess
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Answer, Found, Platform
from catalog_sync.warehouses.bigquery import inspection
from catalog_sync.warehouses.bigquery.comments import Comments
from catalog_sync.warehouses.bigquery.filters import excluding_setting
from catalog_sync.warehouses.bigquery.inspection import GRANT, THREADS, Inspector
from catalog_sync.warehouses.bigquery.naming import Naming
from catalog_sync.warehouses.bigquery.service import Service, refusals
from catalog_sync.warehouses.recipe import denied
from catalog_sync.warehouses.waiting import query_timeout, thread_pool

_KEPT_ANSWERS = 2000  # `publish` asks again about pending names


class BigQueryWarehouse:
    grant = GRANT

    def __init__(self, platform: Platform, naming: Naming, config: Json, parse: Callable[[Json], Any]) -> None:
        self.platform, self.config = platform, config
        self._answers: dict[TableName, Answer] = {}
        try:
            client = self._sign_in(parse)
        except (GoogleAuthError, OSError, TypeError, ValueError) as error:
            fix = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or use --local."
            if not platform.projects:
                fix += " If the credentials name no project, set `project_on_behalf` in the recipe template."
            raise NoAccess("credentials", f"Google's client did not start: {error}", fix) from None
        self.service = Service(client, inspection.PATIENCE, query_timeout())
        self._inspector = Inspector(client, naming)
        self.comments = Comments(client, self._inspector, platform.name_of)

    def _sign_in(self, parse: Callable[[Json], Any]) -> bigquery.Client:
        settings = parse(self.platform.narrow(self.config, []))
        try:
            return cast("bigquery.Client", settings.get_bigquery_client())
        except (GoogleAuthError, OSError):
            if settings.project_on_behalf or not self.platform.projects:
                raise
        # Workload Identity credentials name no project to run jobs in.
        self.config = {**self.config, "project_on_behalf": self.platform.projects[0]}
        return self._sign_in(parse)

    def inspect(self, names: Sequence[TableName], advance: Callable[[], None]) -> dict[TableName, Answer]:
        if len(self._answers) + len(names) > _KEPT_ANSWERS:
            self._answers.clear()
        new = [name for name in names if name not in self._answers]
        with thread_pool(THREADS) as pool:
            for name, answer in zip(new, pool.map(self._inspector.inspect, new), strict=True):
                if isinstance(answer, Found) and (setting := excluding_setting(self.config, answer.name, answer.kind)):
                    answer = denied(self.platform.template, name, setting).problem
                # Only `comments` needs the whole resource, and it reads afresh.
                self._answers[name] = replace(answer, resource={}) if isinstance(answer, Found) else answer
                advance()
        return {name: self._answers[name] for name in names}

    def query(self, sql: str, project: str, max_bytes: int) -> Sequence[Any]:
        settings = bigquery.QueryJobConfig(maximum_bytes_billed=max_bytes, labels={"tool": "catalog-sync"})
        fix = (
            "Correct the test. If it reads over `max_bytes_billed`, or needs a partition filter, "
            "set `test_filter`, or `to_filter` for the parent of a relationship."
        )
        with refusals("Tests also need bigquery.tables.getData (roles/bigquery.dataViewer).", fix):
            return tuple(next(iter(self.service.query(sql, settings=settings))).values())
