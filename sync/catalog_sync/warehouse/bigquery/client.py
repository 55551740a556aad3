"""BigQuery, online: DataHub's source, with the same credentials for inspection."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from datahub.ingestion.source.bigquery_v2.bigquery_config import BigQueryV2Config
from datahub.utilities.hive_schema_to_avro import HiveColumnToAvroConverter
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from pydantic import ValidationError

from catalog_sync.core.change import Json
from catalog_sync.core.codec import to_bool
from catalog_sync.core.problem import ConfigError, Problem, ServiceError, SyncError, listing
from catalog_sync.core.table import TableName
from catalog_sync.core.warehouse import Found, Records
from catalog_sync.plan.ingestion import omitted_fields
from catalog_sync.warehouse.bigquery.filters import excluding_setting
from catalog_sync.warehouse.bigquery.inspection import GRANT, PATIENCE, Inspector, refusals
from catalog_sync.warehouse.capture import CaptureSink, Complaint, capture
from catalog_sync.warehouse.platform import Answer, Extraction

if TYPE_CHECKING:
    from catalog_sync.warehouse.bigquery.platform import BigQuery

_THREADS = 8


class BigQueryWarehouse:
    def __init__(self, platform: "BigQuery", config: Json) -> None:
        self._platform, self._config = platform, config
        self._answers: dict[TableName, Answer] = {}
        try:
            client = BigQueryV2Config.model_validate(platform.narrow(config, [])).get_bigquery_client()
        except ValidationError as error:
            # Never the error's own text, which can quote the credentials.
            faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise ConfigError(
                "recipe", f"DataHub's source rejects its settings. {faults}", "Correct the template."
            ) from None
        except (GoogleAuthError, OSError, TypeError, ValueError) as error:
            fix = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or use --local."
            raise ConfigError("credentials", f"Google's client did not start: {error}", fix) from None
        self._client, self._inspector = client, Inspector(client, platform.naming)

    def inspect(self, names: Sequence[TableName], advance: Callable[[], None]) -> dict[TableName, Answer]:
        new = [name for name in names if name not in self._answers]
        with ThreadPoolExecutor(_THREADS) as pool:
            for name, answer in zip(new, pool.map(self._inspector.inspect, new), strict=True):
                if isinstance(answer, Found) and (setting := excluding_setting(self._config, answer.name, answer.kind)):
                    answer = self._platform.denied(name, setting).problem
                self._answers[name] = answer
                advance()
        return {name: self._answers[name] for name in names}

    def extract(self, tables: Sequence[Found], advance: Callable[[], None]) -> Extraction:
        config = self._platform.narrow(self._config, [table.name for table in tables])
        # The merge needs whole records, not patches. The threads are safe under `_steady_separator`.
        config["incremental_lineage"] = False
        config["max_threads_dataset_parallelism"] = self._config.get("max_threads_dataset_parallelism", 20)
        by_urn = {self._platform.urn(table.name): table for table in tables}
        with _steady_separator():
            sink = capture({"type": "bigquery", "config": config}, by_urn, advance)

        extraction = Extraction()
        explained: set[Complaint] = set()
        for urn, table in by_urn.items():
            complaints = [complaint for complaint in sink.complaints if _concerns(complaint, table.name)]
            extraction.tables[urn] = self._judge(sink, urn, table, complaints)
            if isinstance(extraction.tables[urn], Problem):
                explained.update(complaints)
        extraction.warnings = [
            Problem("source-warning", _words(complaint), level="warning")
            for complaint in sink.complaints
            if complaint not in explained and "deprecation" not in complaint.title
        ]
        return extraction

    def query(self, sql: str, max_bytes: int) -> Sequence[Any]:
        settings = bigquery.QueryJobConfig(maximum_bytes_billed=max_bytes, labels={"tool": "catalog-sync"})
        retry = bigquery.DEFAULT_RETRY.with_timeout(PATIENCE)
        narrow = (
            "To read less, or to meet a required partition filter, set `test_filter`. `max_bytes_billed` is the cap."
        )
        with refusals("Tests also need bigquery.tables.getData (roles/bigquery.dataViewer).", narrow):
            job = self._client.query(sql, settings, retry=retry, timeout=PATIENCE, job_retry=None)
            return tuple(next(iter(job.result(retry=retry, job_retry=None))).values())

    def _judge(self, sink: CaptureSink, urn: str, table: Found, complaints: list[Complaint]) -> Records | Problem:
        if sink.schemas[urn] > 1:
            message = "Several tables or views share this URN, so DataHub cannot tell them apart."
            fix = "Look for names that differ only in case or by a date suffix, and rename one."
            return SyncError("ambiguous-table", message, fix).problem
        read_keys = table.kind == "table" and to_bool(self._config.get("include_table_constraints"), True)
        records = Records(sink.aspects[urn], read_keys and not complaints, sink.containers_of(urn))
        if not sink.schemas[urn]:
            message = "DataHub's source did not return the table."
        elif omitted := omitted_fields(table, records):
            message = f"DataHub's source left out {listing(omitted, 3)}, which BigQuery has."
        else:
            return records
        causes = " ".join(_words(complaint) for complaint in complaints[:3])
        if not complaints:
            fix = "Run again. The source cannot read a struct with a NOT NULL field, or a space in a field's name."
        else:
            fix = GRANT if re.search(r"\b40[13]\b", causes) else "Mend the cause, and run again."
        return ServiceError("ingestion-incomplete", f"{message} Nothing was stored. {causes}".strip(), fix).problem


@contextmanager
def _steady_separator() -> Iterator[None]:
    """Each of the source's threads sets this to a space and back, unlocked, and others then lose nested fields."""
    before = HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR
    HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR = " "
    try:
        yield
    finally:
        HiveColumnToAvroConverter._STRUCT_TYPE_SEPARATOR = before


def _concerns(complaint: Complaint, name: TableName) -> bool:
    about = complaint.context.split("<class ")[0].strip()
    return about in (name.project, f"{name.project}.{name.dataset}", str(name)) or (complaint.is_failure and not about)


def _words(complaint: Complaint) -> str:
    context = re.sub(r" ?<class '[\w.]+'>|(GET|POST) http\S+: |\s+Location: .*", "", complaint.context, flags=re.DOTALL)
    return f"{complaint.title}: {' '.join(context.split())[:600]}"
