"""Connects to BigQuery with the recipe's credentials, and asks its API what each table holds."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, cast

from google.api_core.exceptions import Forbidden, GoogleAPIError, NotFound
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from google.cloud.bigquery.enums import DatasetView

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Hints, Location, NoAccess, Problem, ServiceError, SyncError
from catalog_sync.model.table import TableName
from catalog_sync.model.warehouse import Answer, Found, Missing, Platform
from catalog_sync.warehouses.bigquery.comments import Comments
from catalog_sync.warehouses.bigquery.filters import Filters, ShardPatternFault
from catalog_sync.warehouses.bigquery.listings import Listings, cache_across_threads
from catalog_sync.warehouses.bigquery.naming import is_dated, shard_base
from catalog_sync.warehouses.bigquery.resources import kind_of, read_table
from catalog_sync.warehouses.bigquery.service import THREADS, Service, answer_of, reason_of, refusals
from catalog_sync.warehouses.recipe import denied, is_on, lowers_urns
from catalog_sync.warehouses.waiting import query_timeout, thread_pool

_KEPT_ANSWERS = 1000  # `publish` asks again about pending names
PATIENCE = 25.0  # seconds for a request, and for its retries; the client's own default is ten minutes
GRANT = (
    "The account needs bigquery.tables.get, bigquery.tables.list and bigquery.datasets.get "
    "(roles/bigquery.metadataViewer) on the dataset."
)
GRANT_FOR_QUERIES = (
    "To read schemas with queries, the account needs roles/bigquery.metadataViewer on the whole project, "
    "and bigquery.jobs.create (roles/bigquery.jobUser)."
)


class BigQueryWarehouse:
    """A connection to BigQuery, which answers only for the tables that the recipe lets through."""

    def __init__(
        self,
        platform: Platform,
        config: Json,
        parse: Callable[[Json], Any],
        template_filters: Filters,
        locate: Callable[[str], Location],
        schemas_from: str,
    ) -> None:
        self._schemas_from = schemas_from
        self.platform = platform
        self.config = config
        self._locate = locate
        # An edit of the rendered recipe may leave more tables out, but cannot bring one back.
        self._filters = Filters(config)
        self._template_filters = template_filters
        self._answers: dict[TableName, Answer] = {}
        try:
            self._client = self._sign_in(parse)
        except (GoogleAuthError, OSError, TypeError, ValueError) as error:
            fix = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or use --local."
            if not platform.projects:
                fix += " If the credentials name no project, set `project_on_behalf` in the recipe template."
            raise NoAccess("credentials", f"Google's client did not start: {error}", fix) from None
        self.service = Service(self._client, PATIENCE, query_timeout())
        self._listings = Listings(self._client, platform.urn)
        self._hints = Hints(100)
        self._datasets = cache_across_threads(self._get_dataset)
        self._read_by_source = cache_across_threads(self._tables_read)
        self._labelled = cache(partial(self._labelled_projects, parse))
        self.comments = Comments(self._client, self._ask, platform)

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
            self._answers = {name: self._answers[name] for name in names if name in self._answers}
        new = [name for name in names if name not in self._answers]
        labelled = self._labelled() if self._filters.labels else None
        with thread_pool(THREADS) as pool:
            for name, answer in zip(new, pool.map(partial(self._ask_if_included, labelled), new), strict=True):
                self._answers[name] = answer
                advance()
        return {name: self._answers[name] for name in names}

    def needs_queries(self, table: Found) -> bool:
        """Tell whether the daily ingestion stores something about this table that only the source's queries give."""
        statistics = "use_tables_list_query_v2" if table.kind == "table" else "use_legacy_table_stats"
        return self._schemas_from == "queries" or table.needs_queries or is_on(self.config, statistics, False)

    def dataset(self, name: TableName) -> Json:
        """Return what `datasets.get` says, which is asked once."""
        with refusals(GRANT):
            return self._datasets(name)

    def _get_dataset(self, name: TableName) -> Json:
        # With fine-grained dataset ACLs, the full view also needs bigquery.datasets.getIamPolicy.
        dataset = bigquery.DatasetReference(name.project, name.dataset)
        return self._client.get_dataset(dataset, dataset_view=DatasetView.METADATA).to_api_repr()

    @property
    def has_lower_case_urns(self) -> bool:
        return lowers_urns(self.config) or self.platform.lowers_every_urn()

    def shares_urn(self, table: Found) -> bool:
        """Tell whether the daily ingestion also reads a table whose name differs only in case, under the same URN."""
        if not self.has_lower_case_urns:
            return False
        with refusals(GRANT):
            others = self._listings.with_urn_of(table.name)
        base = shard_base(table.name) or table.name
        for other, table_type in others.items():
            is_another_table = (shard_base(other) or other) != base
            if is_another_table and not self._template_filters.excluding_table(other, kind_of(table_type)):
                return True
        return False

    def ddl(self, dataset: TableName, tables: Sequence[str]) -> dict[str, str] | Problem:
        """Read the statements that created these tables, or return a warning if the account may not."""
        view = f"`{dataset.project}`.`{dataset.dataset}`.INFORMATION_SCHEMA.TABLES"
        names = ", ".join(f"'{table}'" for table in tables)  # a table's name holds no quote or backslash
        with refusals(GRANT):
            try:
                rows = self.service.query(f"SELECT table_name, ddl FROM {view} WHERE table_name IN ({names})")
                return {row.table_name: row.ddl for row in rows if row.ddl}
            except Forbidden as error:
                if reason_of(error) != "accessDenied":  # such as a quota
                    raise
                message = f"The SQL of views and snapshots is left to the daily ingestion. {answer_of(error)}"
                fix = "To store it at once, grant bigquery.jobs.create (roles/bigquery.jobUser)."
                return Problem("ddl-not-read", message, fix, level="warning")

    def query(self, sql: str, project: str, max_bytes: int) -> Sequence[Any]:
        settings = bigquery.QueryJobConfig(maximum_bytes_billed=max_bytes, labels={"tool": "catalog-sync"})
        fix = "Correct the test. If it reads over `max_bytes_billed`, or needs a partition filter, "
        fix += "set `test_filter`, or `to_filter` for the parent of a relationship."
        with refusals("Tests also need bigquery.tables.getData (roles/bigquery.dataViewer).", fix):
            first_row = next(iter(self.service.query(sql, settings=settings)))
            return tuple(first_row.values())

    def _labelled_projects(self, parse: Callable[[Json], Any]) -> set[str]:
        query = " OR ".join(f"labels.{label}" for label in self._filters.labels)
        try:
            with parse(self.platform.narrow(self.config, [])).get_projects_client() as client:
                return {project.project_id for project in client.search_projects(query=query, timeout=PATIENCE)}
        except (GoogleAPIError, GoogleAuthError, OSError) as error:
            fix = "`project_labels` needs the Resource Manager API. Enable it, or list the projects in `project_ids`."
            message = f"Google did not say which projects have the labels: {error}"
            raise ServiceError("warehouse-refused", message, fix, self._locate("project_labels")) from None

    def _ask_if_included(self, labelled: set[str] | None, name: TableName) -> Answer:
        """Look a table up, but refuse one that the daily ingestion leaves out."""
        if labelled is not None and name.project not in labelled:
            return denied(self.platform.template, name, "project_labels").problem
        answer = self._ask(name)
        if not isinstance(answer, Found):
            return answer
        try:
            with refusals(GRANT):
                setting = self._excluding_setting(answer)
        except SyncError as error:
            return error.problem
        return denied(self.platform.template, name, setting).problem if setting else answer

    def _excluding_setting(self, table: Found) -> str | None:
        for filters in (self._template_filters, self._filters):
            if setting := filters.excluding_table(table.name, table.kind):
                return setting
        if not self._filters.has_own_shards:
            return None
        setting = "sharded_table_pattern"
        try:
            read = self._read_by_source(replace(table.name, table=""))
            is_read = self._filters.is_read(table.name, read.get(self.platform.urn(table.name), []))
        except ShardPatternFault as fault:
            fix = "Remove it, or make it match every dated table, with the base in group 1 and the suffix in group 3."
            raise ConfigError("recipe", f"`{setting}` {fault}.", fix, self._locate(setting)) from None
        return None if is_read or table.kind != "table" else setting

    def _tables_read(self, dataset: TableName) -> dict[str, list[TableName]]:
        return self._filters.tables_read(self._listings.tables(dataset).types, self.platform.urn)

    def _ask(self, name: TableName) -> Answer:
        """Look the table up through the API, which costs no query job."""
        try:
            with refusals(GRANT):
                return self._find(name)
        except SyncError as error:
            return error.problem

    def _find(self, name: TableName) -> Found | Missing:
        urn = self.platform.urn(name)
        base = shard_base(name) or name
        plain = self._get(base) if self.platform.urn(base) == urn else None
        if plain and self.platform.urn(plain.name) == urn:
            if is_dated(name):
                message = f"DataHub takes {name} for a shard of {base}, which is another table."
                fix = "Rename it, or set `enable_legacy_sharded_table_support: false` in both recipes."
                raise SyncError("ambiguous-table", message, fix)
            return plain

        # The table may be sharded, or spelt in another case under a recipe that lowers URNs.
        same_urn = self._listings.with_urn_of(name)
        if same_urn:
            # A table with no date comes first, and then the newest shard.
            preferred = max(same_urn, key=lambda other: (not is_dated(other), other.table[-8:]))
            if table := self._get(preferred):
                is_shard = is_dated(table.name) and self.platform.joins_shards
                # A wildcard cannot read a view or an external table, so a single one is read by its name.
                if is_shard and (len(same_urn) > 1 or table.resource["type"] == "TABLE"):
                    return replace(table, shards=tuple(shard.table for shard in same_urn))
                return table
        return self._missing(name, same_urn)

    def _missing(self, name: TableName, same_urn: Collection[TableName]) -> Missing:
        """Suggest a similar table in the dataset, or if there is no such dataset, a similar dataset."""
        datasets = self._listings.datasets_like(name)
        if datasets or self._listings.tables(name).types:
            tables = chain.from_iterable(self._listings.tables(dataset).types for dataset in datasets or [name])
            return Missing(self._hints.nearest(name.table, (table.table for table in tables if table not in same_urn)))
        similar = self._hints.nearest(name.dataset, chain(*self._listings.datasets(name.project).values()))
        return Missing(similar and f"{similar}.{name.table}")

    def _get(self, name: TableName) -> Found | None:
        try:
            table = self._client.get_table(bigquery.DatasetReference(name.project, name.dataset).table(name.table))
        except NotFound:
            return None
        return read_table(name, table)
