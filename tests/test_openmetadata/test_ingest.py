"""Ingesting BigQuery's tables into OpenMetadata."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from project import TEMPLATE
from standins.openmetadata import columns_of, label


def test_a_new_table_is_named_and_typed_as_the_connector_would(project, openmetadata, bigquery):
    columns = {"n": "NUMERIC: Money", "f": "FLOAT", "j": "JSON", "b": "BYTES", "ok": "BOOLEAN", "a>b": "DATE"}
    bigquery.add("acme.com:prod.Shop.Events_20240101", columns | {"items": [{"skus": ["STRING"]}]}, description="a<b")
    project.template(project_ids=["acme.com:prod"], convert_urns_to_lowercase=True)
    project.model(
        "Shop.Events_20240101",
        columns={"n": {"type": "NUMERIC(10, 2)"}, "items": {"type": "ARRAY<STRUCT<skus ARRAY<STRING>>>"}},
    )
    plan = project.cli("plan")
    assert not openmetadata.written and project.cli("run").changes() == plan.changes() and plan.rules == []
    stored = openmetadata.stored('bq."acme.com:prod".Shop.Events_20240101')
    assert {name: (column["dataType"], column.get("arrayDataType")) for name, column in columns_of(stored).items()} == {
        **{name: (kind, None) for name, kind in {"n": "INT", "f": "FLOAT", "j": "VARCHAR", "b": "BINARY"}.items()},
        **{"ok": ("BOOLEAN", None), "a__reserved__arrow__b": ("DATE", None)},
        **{"items": ("ARRAY", "STRUCT"), "items.skus": ("ARRAY", "STRING")},
    }
    assert stored["columns"][-1]["dataTypeDisplay"] == "array<struct<skus:array<string>>>"
    assert (stored["description"], stored["columns"][0]["description"]) == ("a&lt;b", "Money")
    writes = len(openmetadata.written)
    assert project.cli("run").changes() == [] and len(openmetadata.written) == writes


def test_new_columns_are_added_and_nothing_is_removed_or_retyped(project, server, bigquery):
    server.edit("shop.orders", "email", description="Theirs", tags=[label("PII.Sensitive")])
    before = columns_of(server.stored("shop.orders"))
    bigquery.add(
        "shop.orders", {"new": "DATE: Comment", "id": "STRING", "billing": {"zip": "STRING", "city": "STRING"}}
    )
    project.model("shop.orders", columns={"billing.zip": "Zip", "new": "Ours"})
    project.commit()
    result = project.cli("run", "--catch-up")
    assert (
        sorted(change["column"] for change in result.changes("column")) == ["billing.zip", "new"] and result.rules == []
    )
    after = columns_of(server.stored("shop.orders"))
    assert all(after[name] == before[name] for name in ("id", "email", "billing.city"))
    assert (after["billing.zip"]["description"], after["new"]["description"]) == ("Zip", "Ours")


def test_a_wrong_type_is_still_caught(project, server):
    project.model("shop.orders", columns={"id": {"type": "STRING"}})
    assert "INT64 OR NUMERIC OR BIGNUMERIC" in project.text("plan").stdout


def test_a_deleted_table_is_restored_but_a_deleted_schema_is_not(project, server):
    server.edit("shop.orders", deleted=True)
    server.edit("shop", deleted=True)
    project.model("shop.orders", "Orders")
    assert project.cli("run", expect=1).rules == ["deleted-reference"] and not server.written
    server.edit("shop", deleted=False)
    project.cli("run")
    assert (server.stored("shop.orders")["deleted"], server.stored("shop.orders")["description"]) == (False, "Orders")


def test_a_missing_service_is_never_created(project, server):
    project.config(catalog={"type": "openmetadata", "service": "bqq"})
    project.model("shop.orders", "Orders")
    assert "Did you mean `bq`?" in project.cli("run", expect=2).problem("unknown-service")["fix"]
    assert not server.written


def test_another_warehouse_is_refused(project, server):
    project.write(TEMPLATE, "source: {type: postgres, config: {database: shop}}")
    project.model("shop.orders")
    assert "must be BigQuery" in project.cli("validate", expect=2).problem("recipe")["message"]


def test_a_run_signs_in_with_the_recipes_key_and_never_imports_datahubs_sdk(
    project, openmetadata, bigquery, monkeypatch
):
    project.template(credential=json.loads(Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]).read_text()))
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    bigquery.add("shop.recent", {"id": "INTEGER"}, view="SELECT 1 AS id")
    project.model("shop.recent", "New")
    command = [sys.executable, "-X", "importtime", "-m", "catalog_sync", "run"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " datahub\n" not in imported and openmetadata.stored("shop.recent")["tableType"] == "View"
    assert bigquery.jobs == []


def test_a_date_shard_is_a_table_of_its_own(project, server, bigquery):
    bigquery.data.database.execute("CREATE SCHEMA shop")
    for day, value in (("20240101", "1"), ("20240102", "NULL")):
        bigquery.add(f"shop.events_{day}", {"id": "INTEGER"})
        bigquery.data.database.execute(f"CREATE TABLE shop.events_{day} AS SELECT {value}::INT AS id")
    project.model("shop.events_20240101", "One day", {"id": {"tests": ["not_null"]}})
    project.cli("run")
    assert server.stored("shop.events_20240101")["description"] == "One day"
    assert not server.stored("shop.events_20240102") and not server.stored("shop.events")
    assert [test["status"] for test in project.cli("test").json["results"]] == ["passed"]


def test_a_sidecar_for_all_shards_is_told_that_it_has_no_counterpart(project, server, bigquery):
    bigquery.add("shop.events_20240101", {"id": "INTEGER"})
    project.model("shop.events_*", "Every day", at="dw1/events")
    assert "Name one shard" in project.cli("run").problem("not-supported")["fix"]


@pytest.mark.parametrize("stored_order", [("city", "zip"), ("zip", "city"), ("city", "gone", "zip")])
def test_a_nested_field_goes_where_bigquery_has_it_since_an_old_connector_pairs_them_by_position(
    project, server, bigquery, stored_order
):
    def billing(*names, geo):
        fields = {"geo": {"dataType": "STRUCT", "children": [{"name": name, "dataType": "STRING"} for name in geo]}}
        children = [{"name": name, "dataType": "STRING", **fields.get(name, {})} for name in names]
        return [{"name": "billing", "dataType": "STRUCT", "children": children}]

    server.ingest("shop.orders", billing(*stored_order, "geo", geo=["lon"]))
    server.version = (1, 12, 14)
    for name in ("city", "zip", "geo.lon"):
        server.edit("shop.orders", f"billing.{name}", description=name)
    server.edit("shop.orders", "billing.zip", tags=[label("PII.Sensitive")])
    fields = dict.fromkeys(["street", "city", "state", "zip"], "STRING") | {"geo": {"lat": "STRING", "lon": "STRING"}}
    bigquery.add("shop.orders", {"billing": fields})
    project.model("shop.orders", columns={"billing.street": "street"})
    assert len(project.cli("run").changes("column")) == 3
    assert ("billing.gone" in columns_of(server.stored("shop.orders"))) == ("gone" in stored_order)

    server.ingest("shop.orders", billing(*fields, geo=["lat", "lon"]))
    columns = columns_of(server.stored("shop.orders"))
    texts = {name: column["description"] for name, column in columns.items() if "description" in column}
    assert texts == {f"billing.{name}": name for name in ("street", "city", "zip", "geo.lon")}
    assert [name for name, column in columns.items() if column.get("tags")] == ["billing.zip"]
