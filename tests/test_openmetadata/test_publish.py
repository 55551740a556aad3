"""What is particular to publishing to OpenMetadata. tests/test_catalog/test_contract.py has what every catalog does."""

from html import unescape
from unittest.mock import ANY

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from catalog_sync.model.kinds import ALL_KINDS, Kind
from catalog_sync.model.markdown import is_respelling
from catalog_sync.model.problem import Location
from catalog_sync.model.table import Member, Table, TableName, Text
from catalog_sync.openmetadata import limits
from catalog_sync.openmetadata.entities.text import decoded, encoded
from project import RECORD_PROPERTY, last_journal
from standins.openmetadata import READ_TOKEN, columns_of, label
from standins.openmetadata.text import sanitised

HARD_TEXT = "`ARRAY<STRING>` of ids, a<b, {{ ds }} 😀 <https://x.example/?a=1&region=3> <b>bold</b><br>R&D &lt;3"


def names(items):
    return [reference.get("tagFQN") or reference["name"] for reference in items]


def writes_nothing(project, server, *arguments):
    before = len(server.written)
    return not project.cli("run", *arguments).changes() and len(server.written) == before


def line_of(project, problem):
    return (project.root / problem["location"]["path"]).read_text().splitlines()[problem["location"]["line"] - 1]


@pytest.mark.parametrize("sanitises", [True, False])
def test_text_survives_the_sanitiser_and_is_written_once(project, server, sanitises):
    server.sanitises = sanitises
    project.model("shop.orders", HARD_TEXT, {"billing.city": HARD_TEXT})
    project.commit()
    assert len(project.cli("run").changes()) == 2
    stored = server.stored("shop.orders")
    assert unescape(stored["description"]).replace("<!-- -->", "").replace(" /", "") == HARD_TEXT.replace("&lt;", "<")
    assert columns_of(stored)["billing.city"]["description"] == HARD_TEXT
    assert writes_nothing(project, server)
    project.model("shop.orders", "Later")
    project.commit()
    assert project.cli("run", "--catch-up").rules == [] and server.stored("shop.orders")["description"] == "Later"


PIECES = [
    "<b>",
    "</b>",
    "<p>",
    "</p>",
    "<br>",
    "<code>",
    "</code>",
    "<x>",
    "<",
    ">",
    "&",
    "&lt;",
    "&amp;",
    "&copy",
    "&#39;",
    "`",
    "{",
    "a",
    " ",
    "\n",
    "<!-- c -->",
]


@example("<code>ARRAY<STRING></code>")
@example("<code>a&lt;b</code>")
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join))
def test_any_text_reads_back_as_the_same(text):
    for stored in (encoded(text), sanitised(encoded(text))):
        assert decoded(stored) == text or is_respelling(decoded(stored), text)


def test_the_html_that_the_editor_saves_is_no_edit_unless_it_reads_differently(project, server):
    project.model("shop.orders", "One **row** per order.\n\n- by `id`\n- [docs](https://x.example)")
    project.commit()
    project.cli("run")
    html = '<p>One <b>row</b> per order.</p><ul><li><p>by <code>id</code></p></li><li><p><a href="https://x.example">docs</a></p></li></ul>'
    server.edit("shop.orders", description=html)
    assert project.cli("run", "--catch-up").rules == []
    server.edit("shop.orders", description=html.replace("x.example", "y.example"))
    assert project.cli("run", "--catch-up").rules == ["drift"]


def test_the_warehouses_comment_is_nobodys_edit_and_comes_back_when_ours_goes(project, server):
    path = project.model("shop.orders")
    project.cli("import", "catalog")
    assert "Ingested" not in (project.root / path).read_text()
    project.model("shop.orders", "Ours", {"email": ""})
    project.commit()
    result = project.cli("run", "--catch-up")
    assert result.rules == [] and "may put back" in result.changes()[1]["note"]
    project.cli("undo", last_journal(project))
    stored = server.stored("shop.orders")
    assert (stored["description"], columns_of(stored)["email"]["description"]) == ("Ingested", "A comment")
    assert {value["origin"] for value in project.cli("show", "orders").json["values"]} == {"warehouse"}


def test_a_stewards_clear_is_still_drift_after_the_daily_ingestion(project, server):
    project.model("shop.orders", columns={"id": "Key"})
    project.commit()
    project.cli("run")
    server.edit("shop.orders", "id", description="")
    server.ingest("shop.orders", [{"name": "id", "dataType": "INT"}])
    assert project.cli("run", "--catch-up").problem("drift")["value"]["who"] == "steward"


@pytest.mark.parametrize("version", [(1, 8, 0), (1, 12, 14), (2, 0, 7)])
def test_everything_is_published_to_each_release_and_an_edit_just_before_the_write_survives(project, server, version):
    server.version = version
    properties = [
        {"name": "sla", "type": "number"},
        {"name": "due", "type": "date"},
        {"name": "tier", "values": ["gold"]},
    ]
    vocabulary = {"terms": ["Finance.Money.Revenue", "Order"], "domains": ["sales"], "properties": properties}
    project.config(vocabulary=vocabulary, datasets=[{"dataset_id": "shop", "description": "A & B", "owners": ["data"]}])
    values = {"sla": "4", "due": "2026-01-02", "tier": "gold"}
    own = {"owners": ["user:ana@example.com"], "terms": ["Revenue", "Order"], "domain": "sales", "properties": values}
    project.model("shop.orders", "Orders", {"email": {"description": "Address", "tags": ["sensitive"]}}, **own)

    def edit(request):
        if request.method == "PATCH":
            server.faults.clear()
            server.edit("shop.orders", tags=[label("Tier.Tier1")])

    server.edit("shop.orders", "id", description="Theirs")  # so that the next edit keeps the version
    server.faults.append(edit)
    project.cli("run")
    stored, schema = server.stored("shop.orders"), server.stored("shop")
    assert names(stored["tags"]) == ["Finance.Money.Revenue", "Tier.Tier1", "catalog-sync.Order"]
    assert (names(stored["owners"]), names(stored.get("domains") or [stored["domain"]])) == (["ana.lopez"], ["sales"])
    assert stored["extension"] == {"sla": 4, "due": "2026-01-02", "tier": ["gold"], RECORD_PROPERTY: ANY}
    assert (stored["columns"][1]["description"], names(stored["columns"][1]["tags"])) == ("Address", ["PII.Sensitive"])
    assert (schema["description"], names(schema["owners"])) == ("A &amp; B", ["data"])
    assert writes_nothing(project, server)


@pytest.mark.parametrize(
    ("own", "rule", "word", "said"),
    [
        ({"owners": ["data", "user:steward"]}, "invalid-value", "steward", "one team, or any number of users"),
        ({"owners": ["data", "finance"]}, "invalid-value", "finance", "one team"),
        ({"owners": ["sales"]}, "invalid-value", "sales", "type Group"),
        ({"tags": ["Tier1", "Tier.Tier2"]}, "invalid-value", "Tier2", "mutually exclusive"),
        ({"tags": ["Sensitive"]}, "ambiguous-reference", "Sensitive", "`Other.Sensitive`, `PII.Sensitive`"),
        ({"tags": ["NonSensitiv"]}, "unknown-reference", "NonSensitiv", "`PII.NonSensitive`"),
        ({"tags": ["Old"]}, "deleted-reference", "Old", "disabled"),
        ({"properties": {"rows": "1.5"}}, "invalid-value", "1.5", "whole number"),
        ({"properties": {"page": "x"}}, "invalid-value", "page", "hyperlink-cp"),
    ],
)
def test_what_the_server_would_refuse_is_caught_in_the_plan_with_its_line(project, server, own, rule, word, said):
    server.add("teams", "sales", teamType="Department")
    server.add("classifications", "Other", description="")
    server.add("tags", "Sensitive", classification="Other", description="")
    server.add("tags", "Old", classification="Other", description="")["disabled"] = True
    server.define("rows", "integer")
    server.define("page", "hyperlink-cp")
    project.model("shop.orders", **own)
    problem = project.cli("plan", expect=1).problem(rule)
    assert word in line_of(project, problem) and said in problem["message"] + problem["fix"]


def test_an_entry_that_clashes_with_a_stewards_is_drift_and_the_rest_is_published(project, server):
    server.edit("shop.orders", tags=[label("Tier.Tier2")], owners=[server.reference("users", "steward")])
    project.model("shop.orders", "Orders", owners=["data"], tags=["Tier1", "PII.Sensitive"])
    result = project.cli("run")
    assert [line_of(project, problem).strip() for problem in result.json["problems"]] == ["- data", "- Tier1"]
    assert result.rules == ["drift", "drift"] and [change["new"] for change in result.changes()] == [
        "Orders",
        "PII.Sensitive",
    ]
    assert names(server.stored("shop.orders")["owners"]) == ["steward"]


def test_a_plan_with_the_reading_token_replaces_our_team_and_inherited_owners_are_not_sent_back(
    project, server, monkeypatch
):
    server.edit("shop", owners=[server.reference("users", "steward")])
    project.model("shop.orders", owners=["data"])
    project.commit()
    project.cli("run")
    project.model("shop.orders", owners=["finance"])
    project.commit()
    monkeypatch.setenv("OPENMETADATA_TOKEN", READ_TOKEN)
    changes = project.cli("plan", "--catch-up").changes()
    assert [(change["action"], change["edit"]) for change in changes] == [("remove", None), ("add", None)]


def test_a_domain_is_not_changed_at_the_cost_of_data_products(project, server):
    server.stored("shop.orders")["dataProducts"] = [{"name": "Checkout"}]
    project.config(vocabulary={"domains": ["sales"]})
    project.model("shop.orders", "Orders", domain="sales")
    assert "Checkout" in project.cli("run", expect=1).problem("invalid-value")["message"]
    assert server.stored("shop.orders")["dataProducts"] and server.stored("shop.orders")["description"] == "Orders"


def test_what_has_no_counterpart_is_reported_once_with_a_count(project, server):
    links = [{"url": "https://x.example", "label": "Docs"}]
    project.model("shop.unbuilt", links=links)
    owners = [{"id": "data", "type": "business_owner"}]
    project.model("shop.orders", links=links, deprecated={"note": "Old"}, owners=owners)
    problems = [
        problem["message"] for problem in project.cli("run").json["problems"] if problem["rule"] == "not-supported"
    ]
    counts = {message.split("`")[1]: message.rpartition("(")[2] for message in problems}
    assert counts == {"links": "2 tables).", **dict.fromkeys(["deprecated", "owners.type"], "1 table).")}
    assert len(problems) == 3 and names(server.stored("shop.orders")["owners"]) == ["data"]
    assert writes_nothing(project, server)


def test_an_older_checkout_leaves_what_a_later_commit_published(project, server):
    for tag in ("Tier1", "PII.Sensitive"):
        project.model("shop.orders", tags=[tag])
        project.commit()
        project.cli("run")
    project.git("checkout", "HEAD~")
    assert "later commit" in project.cli("run", "--catch-up").json["problems"][0]["message"]
    assert names(server.stored("shop.orders")["tags"]) == ["PII.Sensitive"]


def test_a_refused_table_does_not_hold_back_the_others(project, server):
    for name in ("a", "z"):
        server.ingest(f"shop.{name}", [{"name": "id", "dataType": "INT"}])
    for name in ("a", "orders", "z"):
        project.model(f"shop.{name}", "New", sql=None, external=True)
    server.read_only.add("bq.my-project.shop.orders")
    assert project.cli("run", expect=3).outcomes == {"a": "changed", "orders": "failed", "z": "changed"}


def test_a_renamed_column_gets_what_the_daily_ingestion_dropped_with_the_old_one(project, server, bigquery):
    server.edit("shop.orders", "id", description="Theirs", tags=[label("PII.Sensitive")])
    bigquery.add("shop.orders", {"key": "INTEGER", "address": "STRING"})
    server.ingest("shop.orders", [{"name": "key", "dataType": "INT"}, {"name": "address", "dataType": "STRING"}])
    project.model("shop.orders", columns={"key": {"renamed_from": "id"}, "address": {"renamed_from": "email"}})
    project.cli("run")
    key, address = server.stored("shop.orders")["columns"]
    assert (key["description"], names(key["tags"]), address.get("description")) == ("Theirs", ["PII.Sensitive"], None)
    assert writes_nothing(project, server)


@pytest.fixture
def report(project, server, bigquery):
    """`shop.report`, published with its lineage from `shop.orders`."""
    project.config(lineage=True)
    bigquery.add("shop.report", {"id": "INTEGER", "city": "STRING"})
    project.model("shop.report", sql="SELECT id, billing.city FROM shop.orders")
    project.commit()
    project.cli("run")
    return last_journal(project)


def test_lineage_is_drawn_once_and_ours_goes_when_the_sql_no_longer_reads_it(project, server, report):
    columns = server.upstreams("shop.report")["orders"]["columnsLineage"]
    assert {link["toColumn"].removeprefix("bq.my-project.shop."): link["fromColumns"] for link in columns} == {
        "report.id": ["bq.my-project.shop.orders.id"],
        "report.city": ["bq.my-project.shop.orders.billing.city"],
    }
    assert writes_nothing(project, server)
    server.draw(server.ingest("shop.drawn", []), "shop.report")
    project.model("shop.report", sql="SELECT id, city FROM shop.unbuilt")
    assert "bq.my-project.shop.unbuilt" in project.cli("run").problem("unknown-upstream")["message"]
    assert list(server.upstreams("shop.report")) == ["drawn"]


def test_an_edge_stays_once_somebody_has_added_to_it(project, server, report):
    server.upstreams("shop.report")["orders"]["columnsLineage"][0]["fromColumns"].append(
        "bq.my-project.shop.orders.email"
    )
    project.model("shop.report", sql="SELECT 1 AS id, 'x' AS city")
    project.cli("run")
    (kept,) = server.upstreams("shop.report")["orders"]["columnsLineage"]
    assert len(kept["fromColumns"]) == 2 and writes_nothing(project, server)


def test_our_columns_join_an_edge_that_the_connector_wrote_just_before(project, server, report):
    server.draw("shop.orders", "shop.report", source="QueryLineage")
    reads = []

    def write_between(request):
        reads.extend([request] * ("/lineage/" in request.path))
        if len(reads) == 2:
            server.faults.clear()
            server.draw("shop.orders", "shop.report", source="QueryLineage", sqlQuery="SELECT 1")

    server.faults.append(write_between)
    project.cli("run")
    edge = server.upstreams("shop.report")["orders"]
    assert (edge["source"], edge["sqlQuery"], len(edge["columnsLineage"])) == ("QueryLineage", "SELECT 1", 2)


def test_undo_takes_back_lineage_and_leaves_the_table(project, server, report):
    project.cli("undo", report)
    assert server.upstreams("shop.report") == {} and len(server.stored("shop.report")["columns"]) == 2


def test_an_upstream_in_another_service_goes_by_that_services_name(project, server):
    server.add("services/databaseServices", "app", serviceType="Postgres")
    server.add("databases", "db", service="app")
    server.add("databaseSchemas", "public", database="app.db")
    server.add("tables", "carts", databaseSchema="app.db.public", columns=[])
    project.model("shop.orders", upstream=["app:db.public.carts"])
    assert project.cli("run").rules == [] and list(server.upstreams("shop.orders")) == ["carts"]
    assert writes_nothing(project, server)


def test_impact_follows_the_catalog_to_dashboards_and_their_owners(project, server, report):
    dashboard = server.add("dashboards", "revenue")
    dashboard["owners"] = [{**server.reference("teams", "finance"), "name": "finance"}]
    server.draw("shop.report", dashboard)
    dependents = project.cli("impact", "shop.orders.id").json["dependents"]
    assert [(dependent["name"], dependent["owners"]) for dependent in dependents] == [
        ("my-project.shop.report", []),
        ("revenue", ["finance"]),
    ]


@pytest.mark.parametrize("other", [[], [{"url": "https://y.example", "label": "Docs"}]])
def test_a_push_with_catch_up_counts_what_has_no_counterpart_in_the_pushed_table_too(project, server, other):
    server.ingest("shop.carts", [{"name": "id", "dataType": "INT"}])
    project.model("shop.carts", "Carts", links=other)
    project.commit()
    project.model("shop.orders", "Orders", links=[{"url": "https://x.example", "label": "Docs"}])
    result = project.cli("run", "--base", "HEAD", "--catch-up")
    assert (
        result.rules == ["not-supported"] and f"({1 + len(other)} table" in result.problem("not-supported")["message"]
    )


@pytest.mark.parametrize("prefix", ["column", "数据列"])
def test_a_wide_tables_record_is_split_so_that_the_search_index_takes_it(project, server, bigquery, prefix):
    columns = [f"{prefix * 12}_{number}" for number in range(400)]
    bigquery.add("shop.wide", dict.fromkeys(columns, "STRING"))
    project.config(on_removed="withdraw", max_clears=1000)
    project.model("shop.wide", columns=dict.fromkeys(columns, "First"), sql=None, external=True)
    project.commit()
    project.cli("run")
    sizes = [len(text.encode()) for text in server.stored("shop.wide")["extension"].values()]
    assert max(sizes) <= 32766 < sum(sizes)

    project.model("shop.wide", columns={columns[-1]: "Second"}, sql=None, external=True)
    project.commit()
    project.cli("run", "--catch-up")
    stored = server.stored("shop.wide")
    assert [column["description"] for column in stored["columns"] if column.get("description")] == ["Second"]
    assert list(stored["extension"]) == [RECORD_PROPERTY]


def test_a_kind_that_is_not_mapped_here_is_reported_and_left_out(monkeypatch):
    for kind in (Kind("motto"), Kind("mascots", is_list=True)):
        monkeypatch.setitem(ALL_KINDS, kind.key, kind)
    place = Location("orders.yml")
    values = {key: Text("Text", place) for key in ("domain", "properties.sla", "motto")}
    table = Table(TableName("", "shop", "orders"), place, values=values, lists={"mascots": (Member("Owl", place),)})
    assert [key for key, _ in limits.unsupported(table)] == ["mascots", "motto"]
    assert (list(limits.storable(table).values), limits.storable(table).lists) == (["domain", "properties.sla"], {})
