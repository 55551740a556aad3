"""BigQuery: the embedded warehouse's server, with permissions and counters."""

from catalog_sync.core.table import TableName
from catalog_sync.local import information_schema
from catalog_sync.local.build import Built
from catalog_sync.local.server import BigQueryServer, error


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


def _refusal(method, body):
    def walk(parent):
        return [one for field in parent.get("fields", []) for one in (field, *walk(field))]

    columns = walk(body.get("schema", {})) if method == "PATCH" else []
    if (
        any(len(field.get("description") or "") > 1024 for field in columns)
        or len(body.get("description") or "") > 16_384
    ):
        return error(400, "invalid", "The description is too long.")
    if any(field["type"] == "RECORD" and "policyTags" in field for field in columns):
        return error(400, "invalid", "Policy tags cannot be set on a RECORD.")
    return None


class BigQuery(BigQueryServer):
    def __init__(self):
        self.data = Built()
        self.bytes_scanned = 0
        super().__init__({}, {}, self.data.query)
        self.calls = []
        self.jobs = []
        self.patches = []
        self.faults = []  # each sees a request's method and path first, and may answer it
        self.denied = set()  # (dataset, what): a kind of query, "get", "list" or "update"

    def add(self, name, columns, view=None, **resource):
        kind = {"type": "VIEW", "view": {"query": view}} if view else {"type": "TABLE"}
        self.tables[table_name(name)] = {**kind, "schema": {"fields": fields(columns)}, **resource}

    def drop(self, name):
        del self.tables[table_name(name)]

    def respond(self, method, path, body, etag=None):
        self.calls.append((method, path))
        if method == "PATCH":
            self.patches.append((body, etag))
        if reply := next(filter(None, (fault(method, path) for fault in list(self.faults))), None) or _refusal(
            method, body
        ):
            return reply
        parts = path.split("/")
        if parts[-1] == "jobs":
            sql = body["configuration"]["query"]["query"]
            self.jobs.append(sql)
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


def table_name(name):
    return TableName(*["my-project", *name.rsplit(".", 2)][-3:])
