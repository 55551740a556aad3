"""DataHub's source is left out only where it would write nothing."""

import subprocess
import sys

import pytest

from catalog_sync.datahub.ingestion import capture
from project import urn
from standins.bigquery import fields, table_name

COLUMNS = {"id": "INTEGER", "day": "DATE", "billing": {"city": "STRING"}}
SALES = urn("shop.sales")


@pytest.fixture
def sales(project, gms, bigquery):
    """What BigQuery has of a table that was just ingested, and whose SQL has changed since."""
    bigquery.add("shop.sales", COLUMNS, creationTime="1000")
    return ingested_and_edited(project, bigquery)


def ingested_and_edited(project, bigquery):
    project.model("shop.sales", "Sales.", sql="SELECT * FROM shop.raw")
    project.commit()
    project.cli("run")
    project.write("dags/sql/dw1/sales.sql", "SELECT * FROM shop.raw WHERE TRUE")
    return bigquery.tables[table_name("shop.sales")]


@pytest.fixture
def plan(project, monkeypatch):
    """Plans with the cache and without it, which must agree. Returns whether the former ran the source."""
    runs, real = [], capture.capture
    monkeypatch.setattr(capture, "capture", lambda *given: runs.append(given) or real(*given))

    def plan():
        runs.clear()
        cached = project.text("plan", "--base", "HEAD", "--format", "json")
        has_run = bool(runs)
        uncached = project.text("plan", "--base", "HEAD", "--format", "json", "--no-cache")
        assert (cached.outcomes, cached.json["problems"]) == (uncached.outcomes, uncached.json["problems"])
        assert [change["kind"] for change in cached.changes()] == [change["kind"] for change in uncached.changes()]
        return has_run

    return plan


def imports_sdk(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "catalog_sync", *arguments]
    return " datahub\n" in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_an_unchanged_schema_does_not_import_the_sdk(sales):
    assert not imports_sdk("plan", "--base", "HEAD")
    assert not imports_sdk("run", "--base", "HEAD")
    assert not imports_sdk("draft", "dags/sql/dw1", "--no-cache")


def test_new_rows_are_no_change(sales, gms, plan):
    sales.update(etag="new", lastModifiedTime="5000", numRows="7", numBytes="70", streamingBuffer={})
    gms.put(SALES, "datasetProperties", gms.get(SALES, "datasetProperties") | {"lastModified": {"time": 5000}})
    assert not plan()


def test_any_other_change_in_the_warehouse_runs_the_source(sales, plan):
    changes = [
        {"schema": {"fields": fields(COLUMNS | {"id": "INTEGER!"})}},
        {"schema": {"fields": fields(COLUMNS | {"billing": {"city": "STRING: Where."}})}},
        {"description": "New."},
        {"labels": {"team": "shop"}},
        {"timePartitioning": {"type": "DAY", "field": "day"}},
        {"tableConstraints": {"primaryKey": {"columns": ["id"]}}},
        {"creationTime": "2000"},
    ]
    for change in changes:
        sales.update(change)
        assert plan(), change


def test_what_the_catalog_has_lost_is_ingested_again(sales, gms, plan):
    dataset = gms.get(SALES, "container")["container"]
    for key in [(SALES, "subTypes"), (SALES, "datasetProperties"), (dataset, "containerProperties")]:
        lost = gms.aspects.pop(key)
        assert plan(), key
        gms.aspects[key] = lost
    assert not plan()
    schema = gms.get(SALES, "schemaMetadata")
    gms.put(SALES, "schemaMetadata", schema | {"fields": schema["fields"][1:]})
    assert plan()


def test_another_recipe_runs_the_source_and_is_checked(project, sales, plan):
    project.template(include_external_url=False)
    assert plan()
    project.template(no_such_setting=True)
    assert "no_such_setting" in project.cli("plan", "--base", "HEAD", expect=2).problem("recipe")["message"]


def test_a_view_is_unchanged_only_while_its_sql_is_the_same_and_readable(project, gms, bigquery, plan):
    bigquery.add("shop.sales", COLUMNS, view="SELECT * FROM shop.raw")
    view = ingested_and_edited(project, bigquery)
    assert not plan()
    bigquery.may_create_jobs = False
    assert plan()
    bigquery.may_create_jobs = True
    view["view"] = {"query": "SELECT * FROM shop.other"}
    assert plan()
