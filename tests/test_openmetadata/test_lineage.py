"""Our lineage stays ours through what the server and the daily lineage run do to it."""

import pytest

from project import last_journal

BOTH = "SELECT CONCAT(id, email) AS id, billing.city FROM shop.orders"
ONE = "SELECT email AS id, billing.city FROM shop.orders"
NEITHER = "SELECT 1 AS id, 'x' AS city"


@pytest.fixture
def publish(project, server, bigquery):
    """Publishes `shop.report` with some SQL."""
    project.config(lineage=True)
    bigquery.add("shop.report", {"id": "STRING", "city": "STRING", "note": "STRING"})

    def publish(sql):
        project.model("shop.report", sql=sql)
        project.commit()
        return project.cli("run", "--catch-up")

    return publish


def links(server):
    stored = server.upstreams("shop.report")["orders"].get("columnsLineage", ())
    return sorted(
        " ".join(name.rpartition(".")[2] for name in (*link["fromColumns"], link["toColumn"])) for link in stored
    )


@pytest.mark.parametrize("version", [(1, 12, 14), (2, 0, 7)])
@pytest.mark.parametrize("found", [[], [("id", "email", "id")], [("id", "note")]])
def test_our_edge_goes_although_the_daily_lineage_run_has_seen_it(publish, server, version, found):
    server.version = version
    publish(BOTH)
    server.find_lineage("shop.orders", "shop.report", *found)
    writes = len(server.written)
    assert publish(f"{BOTH} WHERE TRUE").changes() == [] and len(server.written) == writes
    publish(NEITHER)
    assert server.upstreams("shop.report") == {}


def test_our_columns_follow_the_sql_after_that_run_has_erased_their_marks(publish, server):
    publish(BOTH)
    server.find_lineage("shop.orders", "shop.report", ("id", "note"))
    publish(ONE)
    assert links(server) == ["city city", "email id", "id note"]
    publish(NEITHER)
    assert server.upstreams("shop.report") == {}


def test_undo_brings_an_edge_back_with_what_that_run_had_found(project, publish, server):
    publish(BOTH)
    server.find_lineage("shop.orders", "shop.report", ("id", "note"))
    before = links(server)
    publish(NEITHER)
    project.cli("undo", last_journal(project))
    assert links(server) == before and server.upstreams("shop.report")["orders"]["sqlQuery"]


@pytest.mark.parametrize("is_our_edge", [True, False])
def test_our_columns_stay_ours_when_one_of_their_sources_is_dropped(publish, server, is_our_edge):
    if not is_our_edge:
        server.ingest("shop.report", [{"name": name, "dataType": "STRING"} for name in ("id", "city")])
        server.draw("shop.orders", "shop.report", source="ViewLineage", description="Theirs")
    publish(BOTH)
    server.ingest("shop.orders", [{"name": "id", "dataType": "INT"}])
    assert links(server) == ["id id"]
    publish(NEITHER)
    assert server.upstreams("shop.report") == {} if is_our_edge else links(server) == []


@pytest.mark.parametrize("addition", ["query", "link", "function"])
def test_what_a_person_adds_after_that_run_keeps_the_edge_through_our_later_writes(publish, server, addition):
    publish(BOTH)
    server.find_lineage("shop.orders", "shop.report", ("id", "note"))
    publish(ONE)
    edge = server.upstreams("shop.report")["orders"]
    link = {"fromColumns": ["bq.my-project.shop.orders.email"], "toColumn": "bq.my-project.shop.report.note"}
    if addition == "query":
        edge["sqlQuery"] = "Typed"
    else:
        edge["columnsLineage"].append(link | ({"function": "Hashed"} if addition == "function" else {}))
    edge["updatedBy"] = "steward"
    if addition == "function":
        server.find_lineage("shop.orders", "shop.report")
    publish(BOTH)
    publish(NEITHER)
    assert links(server) == ["email note"] * (addition != "query") + ["id note"]
