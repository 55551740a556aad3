"""BigQuery: the embedded warehouse's server, with permissions and counters."""

from functools import cached_property

import sqlglot
from sqlglot import exp

from catalog_sync.model.table import TableName
from catalog_sync.warehouses.embedded import information_schema
from catalog_sync.warehouses.embedded.build import EmbeddedDatabase
from catalog_sync.warehouses.embedded.server import BigQueryServer, error
from standins.http import Server


def fields(columns):
    """`{"id": "INTEGER", "items": [{"sku": "STRING"}]}` in BigQuery's form.

    A list is a repeated field, `TYPE!` a required one, and `TYPE: text` has a comment.
    """
    return [{"name": name, **_field(kind)} for name, kind in columns.items()]


def _field(kind):
    if isinstance(kind, list):
        return {**_field(kind[0]), "mode": "REPEATED"}
    if isinstance(kind, dict):
        return {"type": "RECORD", "fields": fields(kind)}
    kind, _, comment = kind.partition(": ")
    required = {"mode": "REQUIRED"} if kind.endswith("!") else {}
    return {"type": kind.rstrip("!"), **required, **({"description": comment} if comment else {})}


def _walk(parent):
    return [descendant for field in parent.get("fields", []) for descendant in (field, *_walk(field))]


def _refusal(method, body):
    columns = _walk(body.get("schema", {})) if method == "PATCH" else []
    if (
        any(len(field.get("description") or "") > 1024 for field in columns)
        or len(body.get("description") or "") > 16_384
    ):
        return error(400, "invalid", "The description is too long.")
    if any(field["type"] == "RECORD" and "policyTags" in field for field in columns):
        return error(400, "invalid", "Policy tags cannot be set on a RECORD.")
    return None


def _dataset_refusal(parts, query):
    """With fine-grained dataset ACLs, the full view needs a permission that the guide's roles lack."""
    if parts[-2] == "datasets" and "datasetView=METADATA" not in query.split("&"):
        return error(403, "accessDenied", "Access Denied: Permission bigquery.datasets.getIamPolicy denied.")
    return None


def _query_fault(sql, tables):
    """Why BigQuery would refuse a query that DuckDB would run."""
    for select in sqlglot.parse_one(sql, dialect="bigquery").find_all(exp.Select):
        for table in (source for source in select.find_all(exp.Table) if source.parent_select is select):
            prefix, is_wildcard = table.name.removesuffix("*"), table.name.endswith("*")
            for name, resource in tables.items():
                is_read = name.table.startswith(prefix) if is_wildcard else name.table == prefix
                if is_read and name.dataset == table.db and (fault := _read_fault(select, name, resource, is_wildcard)):
                    return fault
    return None


def _read_fault(select, name, resource, is_wildcard):
    if is_wildcard and resource["type"] != "TABLE":
        return f"{name} cannot be queried through prefix."
    partitioning = resource.get("timePartitioning") or resource.get("rangePartitioning") or {}
    keys = {partitioning["field"]} if "field" in partitioning else set()
    if partitioning and not keys:
        keys = {"_PARTITIONTIME", "_PARTITIONDATE"} if partitioning["type"] == "DAY" else {"_PARTITIONTIME"}
    columns = [column for column in select.find_all(exp.Column) if column.parent_select is select]
    filtered = {column.name for column in columns if isinstance(column.find_ancestor(exp.Where, exp.Select), exp.Where)}
    if resource.get("requirePartitionFilter") and not keys & filtered:
        return f"Cannot query over table '{name}' without a filter over column(s) {sorted(keys)}."
    types = {field["name"]: field for field in resource["schema"]["fields"]}
    for column in columns:
        if column.name.startswith(("_PARTITION", "_TABLE_")) and column.name not in keys | (
            {"_TABLE_SUFFIX"} if is_wildcard else set()
        ):
            return f"Unrecognized name: {column.name}"
        if (field := types.get(column.name)) and not isinstance(column.parent, exp.Dot):
            is_opaque = any(part["type"] in ("JSON", "GEOGRAPHY") for part in (field, *_walk(field)))
            is_compound = field["type"] == "RECORD" or field.get("mode") == "REPEATED"
            is_compared = isinstance(column.parent, exp.Distinct | exp.Max | exp.Cast)
            if (is_compared and (is_opaque or is_compound)) or (is_opaque and select.args.get("distinct")):
                return f"A value of type {field['type']} cannot be grouped, ordered or cast."
    return None


class BigQuery(BigQueryServer, Server):
    def __init__(self):
        self.bytes_scanned = 0
        super().__init__({}, {}, lambda sql: self.data.query(sql))
        self.calls = []
        self.jobs = []
        self.patches = []
        self.faults = []  # each sees a request's method and path first, and may answer it
        self.denied = set()  # (dataset, what): a kind of query, "get", "list", "update", "setCategory" or "dataset"
        self.fixed_schemas = {}  # by table: whether a patch of its schema is "refused" or "ignored"
        self.may_create_jobs = True  # bigquery.jobs.create
        self.granted_datasets = None  # the only datasets that the account may read, if its role is not on the project
        self.hangs = lambda sql: False  # whether a query's job never ends
        self.running = {}  # the jobs that hang and were not cancelled, by id

    @cached_property
    def data(self):
        """The rows. DuckDB is slow to open, and most tests need none."""
        return EmbeddedDatabase()

    @property
    def requests(self):
        """Count the calls but those for a token, which each of the first threads may make."""
        return sum(path != "/token" for _, path in self.calls)

    def add(self, name, columns, view=None, **resource):
        kind = {"type": "VIEW", "view": {"query": view}} if view else {"type": "TABLE"}
        self.tables[table_name(name)] = {**kind, "schema": {"fields": fields(columns)}, **resource}

    def drop(self, name):
        del self.tables[table_name(name)]

    def respond(self, method, path, body, etag=None, query=""):
        self.calls.append((method, path))
        if method == "PATCH":
            self.patches.append((body, etag))
        if reply := next(filter(None, (fault(method, path) for fault in list(self.faults))), None) or _refusal(
            method, body
        ):
            return reply
        parts = path.split("/")
        if (
            reply := self._running_job(method, parts)
            or _dataset_refusal(parts, query)
            or self._by_grants(path, body)
            or self._schema_refusal(method, parts, body)
        ):
            return reply
        if parts[-1] == "jobs":
            sql = body["configuration"]["query"]["query"]
            self.jobs.append(sql)
            if self.hangs(sql):
                job = self.running[body["jobReference"]["jobId"]] = {**body, "status": {"state": "RUNNING"}}
                return 200, job
            if "INFORMATION_SCHEMA" not in sql and (fault := _query_fault(sql, self.tables)):
                return error(400, "invalidQuery", fault)
            if "INFORMATION_SCHEMA.JOBS" in sql:  # the daily run's lineage and usage: no query has been logged
                reference = body["jobReference"]
                self._results[reference["jobId"]] = {"jobReference": reference, **information_schema.result_page([])}
                return 200, {**body, "status": {"state": "DONE"}}
            if self.bytes_scanned > int(body["configuration"]["query"].get("maximumBytesBilled", self.bytes_scanned)):
                return error(400, "bytesBilledLimitExceeded", "Query exceeded limit for bytes billed.")
            asked = information_schema.query_scope(sql)[1], information_schema.query_kind(sql)
        elif "tables" in parts:
            asked = (
                parts[parts.index("datasets") + 1],
                "list" if parts[-1] == "tables" else {"GET": "get", "PATCH": "update"}[method],
            )
        else:
            asked = None
        if asked in self.denied:
            permission = f"bigquery.tables.{asked[1] if asked[1] in ('list', 'update') else 'get'}"
            return error(403, "accessDenied", f"Access Denied: Permission {permission} denied on dataset {asked[0]}.")
        return super().respond(method, path, body, etag)

    def _by_grants(self, path, body):
        parts = path.split("/")
        if parts[-2] == "datasets" and (parts[-1], "dataset") in self.denied:
            return error(403, "accessDenied", f"Access Denied: Permission bigquery.datasets.get denied on {parts[-1]}.")
        if parts[-1] == "jobs" and not self.may_create_jobs:
            message = f"User does not have bigquery.jobs.create permission in project {parts[-2]}."
            return error(403, "accessDenied", f"Access Denied: Project {parts[-2]}: {message}")
        if self.granted_datasets is None:
            return None
        if parts[-1] == "datasets":
            listed = super().respond("GET", path, body)[1]["datasets"]
            return 200, {
                "datasets": [
                    dataset for dataset in listed if dataset["datasetReference"]["datasetId"] in self.granted_datasets
                ]
            }
        if parts[-1] == "jobs":  # SCHEMATA names no dataset, and needs the role on the project
            dataset = information_schema.query_scope(body["configuration"]["query"]["query"])[1]
        elif "datasets" in parts[:-1]:
            dataset = parts[parts.index("datasets") + 1]
        else:
            return None
        if dataset in self.granted_datasets:
            return None
        return error(403, "accessDenied", f"Access Denied: Permission denied on {dataset or 'the project'}.")

    def _running_job(self, method, parts):
        if method == "GET" and parts[-1] in self.running:
            job = self.running[parts[-1]]
            return 200, job if parts[-2] == "jobs" else {"jobReference": job["jobReference"], "jobComplete": False}
        if parts[-1] == "cancel" and parts[-2] in self.running:
            return 200, {"job": self.running.pop(parts[-2])}
        return None

    def _schema_refusal(self, method, parts, body):
        if method == "PATCH" and "schema" in body:
            name = TableName(*parts[-5::2])
            if self.tables.get(name, {}).get("type") == "MATERIALIZED_VIEW":
                return error(400, "invalid", "Schema field shouldn't be used as input with a materialized view")
            if self.fixed_schemas.get(name) == "refused":
                return error(400, "invalid", "The schema of this table cannot be updated.")
            if self.fixed_schemas.get(name) == "ignored":
                del body["schema"]
            elif (name.dataset, "setCategory") in self.denied and any("policyTags" in f for f in _walk(body["schema"])):
                return error(403, "accessDenied", "Access Denied: Permission bigquery.tables.setCategory denied.")
        return None


def table_name(name):
    return TableName(*["my-project", *name.rsplit(".", 2)][-3:])
