"""Serves the few BigQuery REST calls that the tool makes, on loopback."""

import json
import os
import re
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

from catalog_sync.model.change import Json
from catalog_sync.model.table import TableName
from catalog_sync.warehouses.embedded import information_schema

Reply = tuple[int, Json]
RunQuery = Callable[[str], list[Json]]

_CREATED = {"creationTime": "1704067200000"}  # fixed, so that building again changes nothing
# The fields that a list gives of each dataset, and of each table.
_LISTED_OF_DATASET = ("datasetReference", "location", "labels", "type")
_LISTED_OF_TABLE = (
    "tableReference",
    "type",
    "labels",
    "creationTime",
    "expirationTime",
    "timePartitioning",
    "rangePartitioning",
    "clustering",
    "requirePartitionFilter",
)


def error(status: int, reason: str, message: str) -> Reply:
    return status, {"error": {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}}


class BigQueryServer(ThreadingHTTPServer):
    request_queue_size = 64  # with the default of five, some of the client's threads wait a second to connect

    def __init__(self, tables: dict[TableName, Json], unbuilt: dict[TableName, str], query: RunQuery) -> None:
        self.tables = tables  # as `tables.get` returns them, without `tableReference`
        self.datasets: dict[TableName, Json] = {}  # anything that `datasets.get` returns beyond the defaults
        self._unbuilt = unbuilt
        self._run_query = query
        self._results: dict[str, Json] = {}
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Otherwise a company's proxy would be sent the table names, and fail to deliver them.
        os.environ["no_proxy"] = f"127.0.0.1,{os.getenv('no_proxy') or os.getenv('NO_PROXY', '')}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def respond(self, method: str, path: str, body: Json, etag: str | None = None, query: str = "") -> Reply:
        route = re.sub(r"^/bigquery/v2/projects/|^/", "", path)
        match [method, *map(unquote, route.split("/"))]:
            case ["POST", "token"]:
                return 200, {"access_token": "embedded", "expires_in": 3600}
            case ["GET", project, "datasets"]:
                return 200, {
                    "datasets": [_listed(resource, _LISTED_OF_DATASET) for resource in self._datasets_in(project)]
                }
            case ["GET", project, "datasets", dataset]:
                if any((name.project, name.dataset) == (project, dataset) for name in self.tables):
                    return 200, self._dataset(project, dataset)
                return error(404, "notFound", f"Not found: Dataset {project}:{dataset}")
            case ["GET", project, "datasets", dataset, "tables"]:
                if tables := self._tables_in(project, dataset):
                    return 200, {"tables": [_listed(table, _LISTED_OF_TABLE) for table in tables]}
                return error(404, "notFound", f"Not found: Dataset {project}:{dataset}")
            case ["GET", project, "datasets", dataset, "tables", table]:
                return self._table(TableName(project, dataset, table))
            case ["PATCH", project, "datasets", dataset, "tables", table]:
                return self._patch(TableName(project, dataset, table), body, etag)
            case ["POST", _, "jobs"]:
                return self._query(body)
            case ["GET", _, "queries", job] if job in self._results:
                return 200, self._results[job]
        return error(404, "notFound", f"The embedded warehouse does not answer {method} {path}")

    def _datasets_in(self, project: str) -> list[Json]:
        names = sorted({name.dataset for name in self.tables if name.project == project})
        return [self._dataset(project, name) for name in names]

    def _dataset(self, project: str, dataset: str) -> Json:
        extra = self.datasets.get(TableName(project, dataset, ""), {})
        return {"datasetReference": {"projectId": project, "datasetId": dataset}, "location": "US", **_CREATED, **extra}

    def _tables_in(self, project: str, dataset: str | None) -> list[Json]:
        names = sorted(name for name in self.tables if name.project == project and dataset in (None, name.dataset))
        return [{"tableReference": _reference(name), **_CREATED, **self.tables[name]} for name in names]

    def _table(self, name: TableName) -> Reply:
        if name in self._unbuilt:
            return error(400, "invalidQuery", self._unbuilt[name])
        if name not in self.tables:
            return error(404, "notFound", f"Not found: Table {name.project}:{name.dataset}.{name.table}")
        etag = f"e{zlib.crc32(json.dumps(self.tables[name], sort_keys=True).encode())}"
        return 200, {"tableReference": _reference(name), "etag": etag, **_CREATED, **self.tables[name]}

    def _patch(self, name: TableName, fields: Json, etag: str | None) -> Reply:
        status, table = self._table(name)
        if status == 200:
            if etag not in (None, table["etag"]):
                return error(412, "conditionNotMet", "Precondition check failed.")
            self.tables[name] = {key: value for key, value in (self.tables[name] | fields).items() if value is not None}
        return self._table(name)

    def _query(self, job: Json) -> Reply:
        sql = job["configuration"]["query"]["query"]
        try:
            rows = self._rows(sql)
        except ValueError as reason:
            return error(400, "invalidQuery", str(reason))
        reference = job["jobReference"]
        self._results[reference["jobId"]] = {"jobReference": reference, **information_schema.result_page(rows)}
        return 200, {**job, "status": {"state": "DONE"}}

    def _rows(self, sql: str) -> list[Json]:
        kind = information_schema.query_kind(sql)
        if not kind:
            return self._run_query(sql)
        project, dataset = information_schema.query_scope(sql)
        in_scope = self._datasets_in(project) if kind == "datasets" else self._tables_in(project, dataset)
        return information_schema.answer(sql, in_scope)


def _listed(resource: Json, keys: tuple[str, ...]) -> Json:
    return {key: resource[key] for key in keys if key in resource}


def _reference(name: TableName) -> Json:
    return {"projectId": name.project, "datasetId": name.dataset, "tableId": name.table}


class _Handler(BaseHTTPRequestHandler):
    server: BigQueryServer

    def do_GET(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        body = json.loads(content) if content.startswith(b"{") else {}
        url = urlsplit(self.path)
        status, reply = self.server.respond(self.command, url.path, body, self.headers.get("If-Match"), url.query)
        encoded = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)

    do_POST = do_PATCH = do_GET

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client was stopped, or gave up waiting
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass
