"""The catalog is asked about many readers at once."""

import json

import pytest

from project import urn
from standins.http import Reply

LENGTH = 40


@pytest.fixture
def chain(project, gms, bigquery, orders):
    """Each model reads the one before it, and a dashboard reads the last."""
    for number in range(LENGTH):
        name = f"shop.t{number:02}"
        sql = f"SELECT id, note FROM shop.t{number - 1:02}" if number else "SELECT 1 AS id, 'a' AS note"
        project.model(name, sql=sql)
        bigquery.add(name, {"id": "INTEGER", "note": "STRING"})
        for aspect in ("schemaMetadata", "status"):
            gms.put(urn(name), aspect, gms.get(orders, aspect))
        if number:
            upstream = {"dataset": urn(f"shop.t{number - 1:02}"), "type": "TRANSFORMED"}
            gms.put(urn(name), "upstreamLineage", {"upstreams": [upstream]})
    gms.put("urn:li:dashboard:(looker,sales)", "dashboardInfo", {"title": "Sales", "datasets": [urn(name)]})
    project.commit()
    project.cli("run", "dags/sql/dw1/t00.yml")
    gms.requests.clear()


@pytest.mark.parametrize(
    "sql", ["SELECT 2 AS id, 'a' AS note", "SELECT 1 AS id", "SELECT 1.5 AS id, 'a' AS note, 1 AS more"]
)
def test_a_plan_follows_a_long_chain_in_a_few_requests(project, gms, chain, sql):
    project.write("dags/sql/dw1/t00.sql", sql)
    (impact,) = project.text("plan", "--base", "HEAD", "--format", "json").json["impact"]
    assert len(impact["dependents"]) == LENGTH and impact["dependents"][-1]["name"] == "Sales"
    assert len(gms.requests) < 20


def test_a_server_that_refuses_the_long_query_is_asked_about_each_reader(project, gms, chain, monkeypatch):
    expected, answer = project.cli("impact", "shop.t00").json, gms.handle
    refusal = Reply(200, {"errors": [{"message": "Query complexity is too high"}]})
    monkeypatch.setattr(gms, "handle", lambda request: refusal if b"$urn1" in request.body else answer(request))
    gms.requests.clear()
    assert project.cli("impact", "shop.t00").json == expected
    assert sum(b"$urn1" in request.body for request in gms.requests) == 1


def test_a_reader_with_several_pages_of_dependents_has_them_all(project, gms, chain, monkeypatch):
    monkeypatch.setattr("catalog_sync.datahub.gms._PAGE", 2)
    for number in range(4):
        gms.put(f"urn:li:dashboard:(looker,{number})", "dashboardInfo", {"datasets": [urn("shop.t05")]})
    assert json.dumps(project.cli("impact", "shop.t00").json).count('"urn:li:dashboard') == 5


def test_draft_reads_many_tables_at_once(project, gms, bigquery, chain):
    bigquery.calls.clear()
    assert len(project.cli("draft", "dags/sql/dw1").json["files"]) == LENGTH + 1
    assert len(gms.requests) <= 5 and bigquery.requests == LENGTH + 1
