"""Schemas from BigQuery's API are those that the daily ingestion's queries give, and need no job."""

import json
from collections import Counter
from copy import deepcopy

import pytest

from catalog_sync.datahub import workarounds
from catalog_sync.datahub.ingestion.merge import ASPECTS, CONTAINER_ASPECTS
from daily_run import datahub_ingest
from project import TEMPLATE, urn
from standins.bigquery import fields, table_name

ID = {"id": "INTEGER"}
TEXT = 'Two "lines",\nwith a\ttab, C:\\new, \\u0041, naïve 表 and 🙂.'
PLAIN = "STRING BYTES INTEGER FLOAT NUMERIC BIGNUMERIC BOOLEAN TIMESTAMP DATE TIME DATETIME GEOGRAPHY JSON INTERVAL"
# Each type as `tables.get` gives it, under the spelling in BigQuery's reference for data types.
TYPES = {
    **{
        {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}.get(kind, kind): {"type": kind}
        for kind in PLAIN.split()
    },
    "STRING(10)": {"type": "STRING", "maxLength": "10"},
    "BYTES(16)": {"type": "BYTES", "maxLength": "16"},
    "NUMERIC(10)": {"type": "NUMERIC", "precision": "10"},
    "NUMERIC(10, 2)": {"type": "NUMERIC", "precision": "10", "scale": "2"},
    "BIGNUMERIC(40, 10)": {"type": "BIGNUMERIC", "precision": "40", "scale": "10"},
    "RANGE<DATE>": {"type": "RANGE", "rangeElementType": {"type": "DATE"}},
}


def reference(table, dataset="shop"):
    return {"projectId": "my-project", "datasetId": dataset, "tableId": table}


def foreign_key(table, **pairs):
    columns = [{"referencingColumn": own, "referencedColumn": other} for own, other in pairs.items()]
    return {"referencedTable": reference(table), "columnReferences": columns}


def every_type(**more):
    return [{"name": f"C{number}", **field, **more} for number, field in enumerate(TYPES.values())]


def fill(bigquery):
    """Add every type, key, partitioning and kind of table, and return the names for their sidecars."""
    add, day = bigquery.add, {"id": "INTEGER!", "day": "DATE: The day", "at": "TIMESTAMP", "box": {"a": "STRING"}}
    for mode in ("NULLABLE", "REQUIRED", "REPEATED"):
        add(f"shop.{mode}", {}, schema={"fields": every_type(mode=mode, description=TEXT)}, description=TEXT)
        nested = [{"name": "Box", "type": "RECORD", "fields": every_type(mode=mode, description=TEXT)}]
        add(f"shop.nested_{mode}", {}, schema={"fields": [*nested, {**nested[0], "name": "boxes", "mode": "REPEATED"}]})
    add(
        "shop.deep",
        {"A": {"B": [{"C": {"D": ["STRING: Deep"]}}]}, "same": {"a": "STRING: One", "b": {"a": "DATE: Two"}}},
    )
    names = ("order", "From", "a-b", "#", "naïve", "1st", "a:b", "a b", "a<b", "a>b", "a<b>", "it's", "null", "struct")
    add("shop.names", {f"s{n}": {name: "STRING: Odd", "z": "DATE"} for n, name in enumerate(names)} | {"a b": "STRING"})
    collated = {"name": "text", "type": "STRING", "collation": "und:ci"}
    tagged = {"name": "secret", "type": "STRING", "policyTags": {"names": ["projects/1/locations/us/taxonomies/2"]}}
    others = [collated, tagged, {"name": "box", "type": "RECORD", "fields": [collated]}]
    add("shop.options", {}, schema={"fields": others}, labels={"team": "a"}, expirationTime="4102444800123")
    add("shop.no_columns", {}, schema={}, creationTime="1711111111117")
    keys = [foreign_key("deep", id="x"), foreign_key("deep", day="y"), foreign_key("names", id="a", day="b")]
    add("shop.keys", day, tableConstraints={"primaryKey": {"columns": ["day", "id"]}, "foreignKeys": keys})
    add("shop.clustered", day, clustering={"fields": ["at", "id"]})
    add("shop.by_day", day, timePartitioning={"type": "DAY", "field": "day"}, requirePartitionFilter=True)
    add("shop.by_hour", day, timePartitioning={"type": "HOUR", "field": "at", "expirationMs": "86400000"})
    add("shop.by_arrival", day, timePartitioning={"type": "DAY"})
    add("shop.by_range", day, rangePartitioning={"field": "id", "range": {"start": "0", "end": "9", "interval": "1"}})
    add("shop.clone", day, cloneDefinition={"baseTableReference": reference("keys")})
    files = {"sourceFormat": "CSV", "sourceUris": ["gs://a/*.csv", "gs://b/c.csv"]}
    for name, more in (("gzip", {"compression": "GZIP", "maxBadRecords": 3}), ("plain", {"compression": "NONE"})):
        add(f"shop.{name}", ID, type="EXTERNAL", externalDataConfiguration=files | more)
    add("marts.view", day, view="SELECT * FROM shop.keys", description=TEXT, labels={"team": "a"})
    add("marts.kept", ID, type="MATERIALIZED_VIEW", materializedView={"query": "SELECT id FROM shop.keys"})
    taken = {"baseTableReference": reference("keys"), "snapshotTime": "2024-03-01T10:00:00.123Z"}
    add("marts.snapshot", day, type="SNAPSHOT", snapshotDefinition=taken, description=TEXT)
    add("abroad.keys", ID, tableConstraints={"primaryKey": {"columns": ["id"]}})
    bigquery.datasets[table_name("shop.")] = {"description": TEXT, "lastModifiedTime": "1711111111117"}
    bigquery.datasets[table_name("abroad.")] = {"location": "aws-us-east-1", "labels": {"team": "a"}}
    names = [f"{name.dataset}.{name.table}" for name in bigquery.tables]
    for shard, columns in (("20240101", ID), ("20240301", day), ("20240201", ID)):
        add(f"shop.events_{shard}", columns)
        add(f"logs.{shard}", columns)
    return [*names, "shop.events_*", "logs.20240101"]


def describe(project, names):
    for number, name in enumerate(names):
        project.model(name, at=f"dw1/t{number}")


def run_daily(project, **settings):
    template = (project.root / TEMPLATE).read_text()
    project.template(table_pattern={"allow": [".*"]}, max_threads_dataset_parallelism=1, **settings)
    datahub_ingest(TEMPLATE).raise_from_status()
    project.write(TEMPLATE, template)


def ingested(gms):
    """Of lineage, a targeted run stores only the upstream tables."""
    stored = {key: deepcopy(value) for key, value in gms.aspects.items() if key[1] in (*ASPECTS, *CONTAINER_ASPECTS)}
    return {
        (at, name): [edge["dataset"] for edge in value["upstreams"]] if name == "upstreamLineage" else value
        for (at, name), value in stored.items()
        if at.startswith(("urn:li:dataset:", "urn:li:container:"))
    }


def table_requests(bigquery):
    return Counter(path.rpartition("/")[2] for _, path in bigquery.calls if "/tables/" in path)


SETTINGS = [
    {},
    {"convert_urns_to_lowercase": True, "convert_column_urns_to_lowercase": True},
    {"enable_legacy_sharded_table_support": False, "include_table_constraints": False, "env": "QA"},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=["default", "lower case", "others"])
def test_either_ingestion_stores_what_the_other_does(project, gms, bigquery, settings):
    project.template(**settings)
    describe(project, names := fill(bigquery))
    assert project.cli("run").rules == [] and len(gms.datasets()) == len(names)
    assert len(bigquery.jobs) == 1 and "`marts`" in bigquery.jobs[0]
    ours = ingested(gms)

    gms.aspects.clear()
    gms.versions.clear()
    run_daily(project, **settings)
    assert ingested(gms) == ours
    gms.written.clear()
    project.cli("run")
    assert gms.written == []


def test_types_are_spelt_as_in_bigquerys_reference(project, gms, bigquery):
    describe(project, fill(bigquery))
    project.cli("run")

    def types(table):
        return [field["nativeDataType"] for field in gms.fields(urn(f"shop.{table}")).values()]

    assert types("NULLABLE") == list(TYPES)
    assert types("REPEATED") == [f"array<{kind.lower()}>" for kind in TYPES]
    assert types("options") == ["STRING", "STRING", "struct<text string collate 'und:ci'>"]
    assert types("names")[0] == "struct<`order` string, z date>"
    properties = gms.get(urn("shop.NULLABLE"), "datasetProperties")
    assert properties["description"].startswith(r"Two \"lines\",\nwith a\ttab")
    keys = {key["name"]: len(key["sourceFields"]) for key in gms.get(urn("shop.keys"), "schemaMetadata")["foreignKeys"]}
    assert keys == {"my-project.shop.deep": 2, "my-project.shop.names": 4}


def test_what_bigquery_may_spell_or_order_otherwise_is_not_rewritten(project, gms, bigquery):
    keys = {"foreignKeys": [foreign_key("a", id="x", day="y"), foreign_key("b", id="x")]}
    bigquery.add("shop.orders", {"id": "INTEGER", "day": "DATE", "box": {"first": "DATE"}}, tableConstraints=keys)
    project.cli("run", project.model("shop.orders"))
    schema = deepcopy(gms.get(urn("shop.orders"), "schemaMetadata"))
    schema["fields"][2]["nativeDataType"] = "struct<`first` date>"
    schema["foreignKeys"][0]["sourceFields"].reverse()
    schema["foreignKeys"].reverse()
    gms.put(urn("shop.orders"), "schemaMetadata", schema)
    assert project.cli("run").changes() == []


def test_each_target_is_fetched_once_and_a_datasets_views_share_one_job(project, gms, bigquery):
    project.template(include_materialized_view_stats=True)
    for dataset in ("a", "b", "c"):
        bigquery.add(f"{dataset}.{dataset}_table", ID)
    for name in ("a.one", "a.two", "b.three", "b.no_target"):
        bigquery.add(name, ID, type="MATERIALIZED_VIEW", materializedView={"query": "SELECT id FROM a.a_table"})
    targets = ["a.a_table", "b.b_table", "c.c_table", "a.one", "a.two", "b.three"]
    describe(project, targets)
    project.cli("run")
    assert table_requests(bigquery) == {name.split(".")[1]: 1 for name in targets}
    assert sorted(job.partition(" IN ")[2] for job in bigquery.jobs) == ["('one', 'two')", "('three')"]
    assert bigquery.requests == 6 + 3 + 2 * 2, "the tables, the datasets, and each job with its rows"


@pytest.mark.parametrize("settings", [{}, {"convert_urns_to_lowercase": True}], ids=["default", "lower case"])
def test_no_share_of_a_dataset_asks_about_all_of_it(project, gms, bigquery, monkeypatch, settings):
    monkeypatch.setattr("catalog_sync.pipeline.ingest.SHARE", 3)
    project.template(**settings)
    for number in range(4):
        bigquery.add(f"shop.t{number}", ID)
        bigquery.add(f"shop.v{number}", ID, view="SELECT 1 AS id")
        bigquery.add(f"shop.s{number}x_20240101", ID)
    describe(project, [f"shop.{name}" for n in range(4) for name in (f"t{n}", f"v{n}", f"s{n}x_*")])
    project.cli("run")
    assert len(gms.datasets()) == 12 and max(table_requests(bigquery).values()) == 1
    assert len(bigquery.jobs) > 1 and sum(job.count("'v") for job in bigquery.jobs) == 4
    calls = Counter(path.rpartition("/")[2] for _, path in bigquery.calls)
    assert (calls["datasets"], calls["shop"], calls["tables"]) == (1, 1, 1)
    assert sum(b'"container"' in request.body and "graphql" in request.path for request in gms.requests) == 1


def test_twins_are_not_split_between_shares(project, gms, bigquery, monkeypatch):
    monkeypatch.setattr("catalog_sync.pipeline.ingest.SHARE", 1)
    for name in (names := ["shop.Orders", "shop.other", "shop.ORDERS"]):
        bigquery.add(name, ID)
    describe(project, names)
    assert project.cli("run", expect=1).rules == ["twin-table"] * 2
    assert gms.datasets() == {urn("shop.other")}


def test_grants_on_datasets_are_enough(project, gms, bigquery):
    describe(project, names := fill(bigquery))
    bigquery.add("private.salaries", ID)
    bigquery.granted_datasets = {"shop", "marts", "abroad", "logs"}
    assert project.cli("run").rules == [] and len(gms.datasets()) == len(names)
    project.config(schemas_from="queries")
    assert "on the whole project" in project.cli("run", expect=3).json["problems"][0]["fix"]


def test_without_the_permission_to_run_jobs_only_a_views_sql_is_left_out(project, gms, bigquery, orders):
    bigquery.may_create_jobs = False
    bigquery.add("shop.recent", ID, view="SELECT id FROM shop.orders")
    project.model("shop.recent", "Recent orders.")
    assert "bigquery.jobs.create" in project.cli("run").problem("ddl-not-read")["message"]
    view = urn("shop.recent")
    assert (gms.description(view), gms.get(view, "viewProperties")) == ("Recent orders.", None)
    assert [edge["dataset"] for edge in gms.get(view, "upstreamLineage")["upstreams"]] == [orders]

    bigquery.may_create_jobs = True
    run_daily(project)
    bigquery.may_create_jobs = False
    assert project.cli("run").changes() == []


@pytest.mark.parametrize(
    ("setting", "queried"), [("use_tables_list_query_v2", "a"), ("use_legacy_table_stats", "b"), (None, "c")]
)
def test_queries_read_only_the_tables_that_the_api_would_store_otherwise(project, gms, bigquery, setting, queried):
    bigquery.add("b.view", ID, view="SELECT 1 AS id")
    bigquery.add("a.table" if setting else "c.table", ID, timePartitioning={"type": "DAY"})
    describe(project, [f"{name.dataset}.{name.table}" for name in bigquery.tables])
    if setting:
        project.template(**{setting: True})
    else:
        gms.put(urn("c.table"), "schemaMetadata", {"fields": [{"fieldPath": "_PARTITIONTIME"}]})
        gms.checks_models = False
    project.cli("run")
    (columns,) = (job for job in bigquery.jobs if "COLUMN_FIELD_PATHS" in job)
    assert f"`{queried}`" in columns and len(gms.datasets()) == 2


@pytest.mark.parametrize("name", ["_SCHEMA_READERS", "_SKIPPED_PROCESSORS"])
def test_a_part_of_the_sdk_that_has_moved_is_named(project, gms, orders, monkeypatch, name):
    monkeypatch.setattr(workarounds, name, ("moved",))
    monkeypatch.setattr("catalog_sync.datahub.ingestion.api_rows.ApiRows.moved", None, raising=False)
    assert "`moved`" in project.cli("run", expect=2).problem("sdk-version")["message"]


def test_a_query_that_the_api_does_not_answer_is_never_run(project, gms, bigquery, orders, monkeypatch):
    readers = tuple(name for name in workarounds._SCHEMA_READERS if "columns" not in name)
    monkeypatch.setattr(workarounds, "_SCHEMA_READERS", readers)
    assert "cannot answer from BigQuery's API" in project.cli("run", expect=3).stdout
    assert (bigquery.jobs, gms.written) == ([], [])


def test_doctor_compares_the_api_with_the_queries(project, bigquery, orders, monkeypatch):
    def finding(expect=0):
        (found,) = (
            finding
            for finding in project.cli("doctor", expect=expect).json["findings"]
            if finding["subject"] == "Schemas"
        )
        return json.dumps(found)

    assert "the same records for 1 table" in finding()
    bigquery.may_create_jobs = False
    assert "skipped" in finding() and "bigquery.jobs.create" in finding()
    bigquery.may_create_jobs = True
    monkeypatch.setattr("catalog_sync.warehouses.embedded.information_schema._SQL_TYPES", {"INTEGER": "BIGINT"})
    assert "differ in `schemaMetadata`" in finding() and "`schemas_from: queries`" in finding()


STRUCTS = {
    "city": {"city": "STRING!"},
    "City": [{"City": "STRING!"}],
    "post code": {"post code": "STRING"},
    "geo.a<b": {"tags": ["STRING"], "geo": [{"a<b": "STRING"}], "last": "DATE"},
}


@pytest.mark.parametrize("first", ["api", "queries", "daily"])
@pytest.mark.parametrize("nested", STRUCTS)
def test_a_struct_that_the_source_cannot_parse_holds_nothing_else_back(project, gms, bigquery, nested, first):
    bigquery.add("shop.people", {"id": "STRING", "address": STRUCTS[nested]})
    project.config(schemas_from="queries" if first == "queries" else "api")
    if first == "daily":
        run_daily(project)
    texts, people = {"id": "Key", "address": "Home"}, urn("shop.people")
    assert project.cli("run", project.model("shop.people", "People.", texts)).rules == []
    assert (gms.description(people), gms.shown(people)) == ("People.", texts)

    gms.written.clear()
    path = project.model("shop.people", "People.", texts | {f"address.{nested}": "Part"})
    result = project.cli("run", path, "--fail-on-pending")
    assert result.outcomes == {"people": "hidden"}
    assert f"cannot show `address.{nested}`" in result.problem("column-not-shown")["message"]
    assert (result.rules, result.changes(), gms.written) == (["column-not-shown"], [], [])
    project.commit()
    bigquery.calls.clear()
    assert (project.cli("run", "--catch-up").rules, bigquery.calls) == (["column-not-shown"], [])
    assert project.cli("run", project.model("shop.people", columns={"address.ctiy": "Typo"})).rules == [
        "pending-column"
    ]


def test_a_struct_that_stops_being_parsed_keeps_its_stored_fields(project, gms, bigquery, orders):
    columns = {"id": "INTEGER", "billing": {"city": "STRING!", "street": "STRING"}}
    bigquery.tables[table_name("shop.orders")]["schema"] = {"fields": fields(columns)}
    path = project.model("shop.orders", columns={"billing.city": "Town", "billing.street": "Road"})
    assert "`billing.street`" in project.cli("run", path).problem("column-not-shown")["message"]
    assert list(gms.fields(orders)) == ["id", "billing", "billing.city"]
    assert gms.shown(orders)["billing.city"] == "Town"
    assert project.cli("run", path).changes() == []


def test_a_struct_that_the_daily_run_lost_by_accident_is_restored(project, gms, orders):
    schema = gms.get(orders, "schemaMetadata")
    lost = {**schema["fields"][0], "fieldPath": "billing", "nativeDataType": "struct<city string, zip int64>"}
    gms.put(orders, "schemaMetadata", {**schema, "fields": [*schema["fields"][:3], lost]})
    project.model("shop.orders", columns={"billing.city": "Town"})
    assert project.cli("run", "--base", "HEAD").rules == [] and gms.shown(orders)["billing.city"] == "Town"
