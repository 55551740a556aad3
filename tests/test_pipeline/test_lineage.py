"""Lineage in the catalog, and what lies downstream."""

import json
import shutil

import msgspec
import pytest

from catalog_sync.model.results.report import Report
from catalog_sync.report import markdown
from project import urn
from standins.http import Reply

TOTALS, POSTGRES = urn("shop.totals"), "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.raw.orders,PROD)"
SQL = "SELECT id, billing.city FROM shop.orders"


@pytest.fixture
def sync(project, gms, bigquery, orders):
    project.config(lineage=True, rules={"stale-sidecar": "off"})
    bigquery.add("shop.totals", {"id": "INTEGER", "city": "STRING"})

    def sync(sql=SQL, **keys):
        project.model("shop.totals", sql=sql, **keys)
        result = project.cli("run", "--base", "HEAD")
        project.commit()
        gms.written.clear()
        project.cli("run")
        assert gms.written == []
        return result

    return sync


def upstreams(gms):
    return [
        edge["dataset"].split(",")[1].removeprefix("my-project.")
        for edge in gms.get(TOTALS, "upstreamLineage")["upstreams"]
    ]


def edges(gms):
    stored = gms.get(TOTALS, "upstreamLineage")["fineGrainedLineages"]
    return [[field[:-1].rpartition(",")[2] for field in (*edge["downstreams"], *edge["upstreams"])] for edge in stored]


def test_it_is_off_until_switched_on(project, gms, bigquery, orders):
    bigquery.add("shop.totals", {"id": "INTEGER"})
    project.cli("run", project.model("shop.totals", sql=SQL))
    assert gms.get(TOTALS, "upstreamLineage") is None


def test_our_outdated_edges_go_and_everybody_elses_stay(gms, orders, sync):
    field = "urn:li:schemaField:({},{})".format
    theirs = {
        "upstreamType": "FIELD_SET",
        "downstreamType": "FIELD",
        "upstreams": [field(orders, "id")],
        "downstreams": [field(TOTALS, "id")],
    }
    manual = {"dataset": urn("shop.manual"), "type": "COPY", "properties": {"source": "UI"}}
    gms.put(TOTALS, "upstreamLineage", {"upstreams": [manual], "fineGrainedLineages": [theirs]})
    sync()
    assert upstreams(gms) == ["shop.manual", "shop.orders"]
    assert edges(gms) == [["id", "id"], ["city", "billing.city"]]

    assert sync("SELECT FROM (").rules == ["sql-understood"] and len(edges(gms)) == len(upstreams(gms)) == 2
    sync("SELECT id, city FROM `logs.events_*`")
    assert (upstreams(gms), edges(gms)) == (["shop.manual", "logs.events"], [["id", "id"]])
    assert gms.get(TOTALS, "upstreamLineage")["upstreams"][0] == manual


def test_column_edges_under_long_paths_are_moved_once(project, gms, orders, sync):
    sync()
    short = gms.get(TOTALS, "upstreamLineage")
    long = json.dumps(short).replace("billing.city", gms.fields(orders)["billing.city"]["fieldPath"])
    gms.put(TOTALS, "upstreamLineage", json.loads(long))
    assert [(change["action"], change["column"]) for change in project.cli("run", "--catch-up").changes()] == [
        ("move", "city")
    ]
    assert edges(gms) == [["id", "id"], ["city", "billing.city"]]
    assert project.cli("run", "--catch-up").changes() == []


@pytest.mark.parametrize(
    ("before", "selector"),
    [
        ({"sql": SQL}, ["--catch-up"]),
        ({"sql": "SELECT 1 AS id, '' AS city FROM shop.orders"}, ["--base", "HEAD~"]),
        ({"sql": "SELECT 1 AS id", "upstream": ["shop.orders"]}, ["--base", "HEAD~"]),
    ],
)
def test_an_edge_whose_mark_the_daily_run_erased_still_goes_with_its_source(project, gms, sync, before, selector):
    sync(**before)
    lineage = gms.get(TOTALS, "upstreamLineage")
    found = [{"dataset": urn(name), "type": "TRANSFORMED"} for name in ("shop.orders", "shop.found")]
    gms.put(TOTALS, "upstreamLineage", {**lineage, "upstreams": found})
    assert project.cli("run", "--catch-up").changes() == []
    project.model("shop.totals", sql="SELECT 1 AS id", upstream=[])
    project.commit()
    project.cli("run", *selector)
    assert upstreams(gms) == ["shop.found"]


@pytest.mark.parametrize("rebuilt", [False, True])
def test_an_edge_that_ingestion_found_stays_while_the_view_reads_it(project, gms, bigquery, sync, rebuilt):
    old, new = "SELECT id FROM raw.orders", "SELECT id FROM shop.orders"
    bigquery.add("shop.totals", {"id": "INTEGER"}, view=old)
    sync(old)
    if rebuilt:
        bigquery.add("shop.totals", {"id": "INTEGER"}, view=new)
    project.model("shop.totals", sql=new)
    project.commit()
    project.cli("run", "--base", "HEAD~")
    gms.written.clear()
    assert (project.cli("run", "--base", "HEAD~").changes(), gms.written) == ([], [])
    assert upstreams(gms) == (["shop.orders"] if rebuilt else ["raw.orders", "shop.orders"])


def test_a_declared_upstream_is_set_kept_and_removed_apart_from_the_sqls(gms, sync):
    assert POSTGRES in sync(upstream=["postgres:shop.raw.orders", "shop.orders"]).problem("unknown-upstream")["message"]
    assert sync().rules == ["value-kept"] and upstreams(gms) == ["shop.orders", "shop.raw.orders"]
    sync("SELECT FROM (", upstream=[])
    assert upstreams(gms) == ["shop.orders"]


def test_a_deployed_copy_without_history_only_fills(project, gms, sync):
    project.config(lineage=True, on_drift="overwrite", vocabulary={"tags": ["a"]})
    sync(description="New", tags=["a"], tests=[{"row_count": {"min": 1}}])
    shutil.rmtree(project.root / ".git")
    project.model("shop.totals", "Old", {"id": "Absent"}, sql="SELECT 1 AS id", tags=[])
    assert [change["new"] for change in project.cli("run", "--catch-up").changes()] == ["Absent"]


@pytest.fixture
def chain(project, gms, bigquery, orders):
    """orders → middle (no sidecar, `*`) → totals → a chart → a dashboard; and a table that only DataHub knows."""
    project.model("shop.orders", sql="SELECT 1 AS id, '' AS email, '' AS note, STRUCT('' AS city, 1 AS zip) AS billing")
    project.write("dags/sql/dw1/middle.sql", "CREATE VIEW shop.middle AS SELECT * FROM shop.orders")
    project.model("shop.totals", sql="SELECT id, billing.city FROM shop.middle WHERE email > ''")
    project.write("dags/sql/dw1/odd.sql", "SELECT FROM shop.orders (")
    chart, board = "urn:li:chart:(looker,1)", "urn:li:dashboard:(looker,1)"
    gms.put(chart, "chartInfo", {"title": "Chart", "inputs": [{"string": TOTALS}]})
    gms.put(board, "dashboardInfo", {"title": 'Sales "]-->@all', "charts": [chart]})
    gms.put(board, "ownership", {"owners": [{"owner": "urn:li:corpGroup:finance"}]})
    edge = {
        "upstreams": [f"urn:li:schemaField:({orders},note)"],
        "downstreams": [f"urn:li:schemaField:({urn('far.away')},n)"],
    }
    for name in ("far.away", "far.deleted"):
        gms.put(urn(name), "upstreamLineage", {"upstreams": [{"dataset": orders}], "fineGrainedLineages": [edge]})
    gms.put(urn("far.deleted"), "status", {"removed": True})
    project.commit()


def names(impact):
    return [dependent["name"].removeprefix("my-project.") for dependent in impact["dependents"]]


def test_impact_follows_the_sql_and_the_catalog(project, chain):
    whole = project.cli("impact", "orders").json
    assert names(whole) == ["shop.middle", "far.away", "shop.totals", "Chart", 'Sales "]-->@all']
    assert (whole["dependents"][-1]["owners"], whole["unread"]) == (["finance"], ["dags/sql/dw1/odd.sql"])
    assert names(project.cli("impact", "shop.orders.note").json) == ["shop.middle", "far.away"]
    assert names(project.cli("impact", "orders.billing.zip").json) == ["shop.middle"]
    assert "shop.totals  model; reads billing.city" in project.text("impact", "orders.billing.city").stdout
    assert project.cli("impact", "orders.emial", expect=1).json["problems"][0]["fix"] == "Did you mean `email`?"
    project.cli("impact", "nowhere.nothing", expect=1)


def test_the_plan_warns_of_a_dropped_column_that_is_still_read_and_draws_the_graph(project, chain):
    project.write("dags/sql/dw1/orders.sql", "SELECT 1 AS id, '' AS address, STRUCT('' AS city) AS billing")
    result = project.cli("plan", "--base", "HEAD")
    warnings = [
        (p["location"]["path"], p["message"]) for p in result.json["problems"] if p["rule"] == "column-still-read"
    ]
    assert [(path[-10:], message.split("`")[1]) for path, message in warnings] == [
        ("orders.sql", "note"),
        ("totals.sql", "email"),
    ]
    assert result.json["impact"][0]["columns"] == ["email", "note", "billing.zip"]
    graph = (
        markdown.render(msgspec.convert(result.json, Report), "", None, 65_000).split("```mermaid\n")[1].split("```")[0]
    )
    assert graph.count("-->") == 5 and "Sales #34;#93;--#62;#64;all<br>dashboard, finance" in graph


def test_a_plan_stands_when_the_catalogs_graph_fails(project, gms, chain):
    gms.faults.append(lambda request: Reply(500) if b"lineage(" in request.body else None)
    project.write("dags/sql/dw1/orders.sql", "SELECT 1")
    assert "downstream is not known" in project.text("plan", "--base", "HEAD").stdout
    project.cli("impact", "orders", expect=3)


def test_impact_finds_readers_that_never_name_the_column(project, gms, orders):
    readers = {
        "whole": "SELECT TO_JSON_STRING(o) AS json FROM shop.orders AS o",
        "appended": "INSERT shop.appended SELECT * FROM shop.orders",
        "united": "SELECT * FROM raw.old UNION ALL SELECT * FROM shop.orders",
        "filtered": "SELECT id FROM shop.orders WHERE note IS NULL",
        "behind": "SELECT id FROM shop.filtered",
    }
    for name, sql in {**readers, "untouched": "SELECT id FROM shop.orders"}.items():
        project.model(f"shop.{name}", sql=sql)
    project.model("shop.orders", sql="SELECT * FROM raw.orders")
    dependents = project.cli("impact", "orders.note").json["dependents"]
    assert {dependent["name"].rpartition(".")[2] for dependent in dependents} == set(readers)


@pytest.mark.parametrize("template", ["whole", "needs a variable", "missing"])
def test_impact_with_no_catalog_works_from_the_sql_and_says_so(project, template):
    project.model("shop.orders", sql="SELECT 1 AS id, 2 AS amount")
    project.model("shop.totals", sql="SELECT amount FROM shop.orders", owners=["finance"])
    if template == "missing":
        shutil.rmtree(project.root / "templates")
    elif template == "needs a variable":
        project.template(project_ids=["${NOT_SET}"])
    impact = project.cli("impact", "orders.amount").json
    assert impact["from_sql_alone"] and [dependent["owners"] for dependent in impact["dependents"]] == [["finance"]]
    assert "No catalog is configured" in project.text("impact", "orders").stdout
