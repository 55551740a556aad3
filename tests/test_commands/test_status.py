"""`status` and `show`: how the catalog stands against Git, and where its values came from."""

from datetime import datetime, timezone

import pytest

from project import everything_saved, tags, urn
from standins.gms import refusal

TODAY = datetime.now(timezone.utc).date().isoformat()


@pytest.fixture
def published(project, gms, orders):
    project.config(vocabulary={"tags": ["core", "pii"]})
    project.model("shop.orders", "Orders", {"email": "Address", "note": "Free text"}, tags=["core"])
    project.commit()
    project.cli("run")
    return orders


def states(result):
    return {table["name"].rpartition(".")[2]: table["state"] for table in result.json["tables"]}


def values(result, *keys):
    return [tuple(value[key] for key in keys) for table in result.json["tables"] for value in table["values"]]


def test_it_writes_nothing_and_asks_no_warehouse(project, gms, bigquery, published):
    project.config(persist_docs=True, vocabulary={"tags": ["core", "pii"]})
    project.model("shop.orders", "New", {"unbuilt": "Soon"})
    bigquery.close()
    before = everything_saved(project), len(gms.written)
    assert states(project.cli("status")) == {"orders": "behind"}
    assert (everything_saved(project), len(gms.written)) == before


def test_each_state_has_its_values(project, gms, published):
    assert states(project.cli("status", "--fail-on", "drift", "--fail-on", "behind")) == {"orders": "in-sync"}
    gms.edit_column(published, "email", by="ana", description="Checked address")
    gms.edit_column(published, "id", by="ben", description="Not in Git")
    project.model("shop.orders", "All orders", {"email": "Address", "unbuilt": "Soon"}, tags=["core"])
    project.model("shop.later", "Not built")
    project.write("dags/sql/dw1/broken.yml", "table: [")
    project.write("dags/sql/dw1/broken.sql", "SELECT 1")
    project.commit()
    result = project.cli("status")
    assert states(result) == {"orders": "drift", "later": "pending", "yml": "invalid"}
    assert values(result, "state", "column", "git", "catalog", "who") == [
        ("pending", None, "Not built", None, ""),
        ("drift", "email", "Address", "Checked address", "ana"),
        ("behind", None, "All orders", "Orders", ""),
        ("pending", "unbuilt", "Soon", None, ""),
    ]
    assert values(result, "when")[1][0].startswith(TODAY)
    for state in ("drift", "behind", "pending", "invalid"):
        project.cli("status", "--fail-on", state, expect=1)
    assert states(project.cli("status", "--fail-on", "drift", "dags/sql/dw1/later.sql")) == {"later": "pending"}

    text = project.text("status").stdout
    assert text.startswith("3 tables in my-project (PROD): 1 pending, 1 with drift, 1 invalid.")
    assert f"text of email, changed by ana on {TODAY}" in text and "broken.yml:" in text


def test_an_edit_is_drift_even_where_git_would_overwrite_it(project, gms, published):
    project.config(on_drift="overwrite", vocabulary={"tags": ["core", "pii"]})
    gms.edit_column(published, "email", description="Theirs")
    assert states(project.cli("status")) == {"orders": "drift"}


def test_a_removed_entry_is_behind_and_names_who_removed_it(project, gms, published):
    gms.put(published, "globalTags", tags(), by="ana")
    assert values(project.cli("status"), "state", "git", "catalog", "who") == [("behind", "core", None, "ana")]


def test_a_catalog_that_refuses_is_never_in_sync(project, gms, published):
    gms.faults.append(lambda request: refusal(403, "No") if "dataset/batchGet" in request.path else None)
    result = project.cli("status", expect=3)
    assert not result.json["tables"] and not result.json["counts"]["in-sync"]


@pytest.mark.slow
def test_two_thousand_tables_take_at_most_fifty_requests(project, gms, published):
    """Some have lineage and a data test. Each lacks a tag that Git has gained, so nobody can have removed it."""
    gms.put(published, "globalTags", tags())
    own = {name: value for (at, name), value in gms.aspects.items() if at == published}
    own = {name: own[name] for name in ("schemaMetadata", "globalTags")}
    project.config(lineage=True, vocabulary={"tags": ["core", "pii"]})
    for number in range(1999):
        columns, sql = {"email": "Address", "id": {"tests": ["unique"]}}, "SELECT id FROM shop.orders"
        more = {"sql": None, "external": True} if number % 20 else {"columns": columns, "sql": sql}
        project.model(f"shop.t{number}", tags=["core"], **more)
        for name, value in own.items():
            gms.aspects[key := (urn(f"shop.t{number}"), name)], gms.versions[key] = value, 2
            gms.history[key] = {2: (value, {"time": 1, "actor": "urn:li:corpuser:ana"})}
    project.commit()
    before = len(gms.requests)
    assert project.cli("status").json["counts"]["behind"] == 2000
    assert len(gms.requests) - before <= 50


def test_show_says_where_each_value_came_from(project, gms, published):
    project.model("shop.orders", "Reworded in Git", {"email": "Address", "note": "Free text"}, tags=["core"])
    project.commit()
    gms.edit_column(published, "note", by="ana", description="Theirs")
    gms.edit_column(published, "email", by="ben", globalTags=tags("pii"))
    shown = project.cli("show", "orders").json
    assert {
        (value["kind"], value["column"], value["value"], value["origin"], value["who"]) for value in shown["values"]
    } == {
        ("description", None, "Orders", "git", ""),
        ("description", "email", "Address", "git", ""),
        ("description", "note", "Theirs", "ui", "ana"),
        ("tags", None, "core", "git", ""),
        ("tags", "email", "pii", "ui", "ben"),
    }
    assert shown["table"]["source"] == "edited"
    assert f"UI by ana on {TODAY}" in project.text("show", "orders").stdout


def test_show_names_the_warehouse_and_needs_no_history(project, gms, orders):
    origins = {value["column"]: value["origin"] for value in project.cli("show", "orders").json["values"]}
    assert origins == {None: "warehouse", "email": "warehouse"}
    project.model("shop.orders", "First")
    project.cli("run")
    project.model("shop.orders", "Second")
    (project.root / ".git").rename(project.root.parent / "moved")
    assert project.cli("show", "orders").json["values"][0]["origin"] == "git"


def test_datasets_have_a_status_too(project, gms, published):
    entries = [{"dataset_id": "shop", "description": "The shop"}, {"dataset_id": "later", "description": "Soon"}]
    project.config(datasets=entries, vocabulary={"tags": ["core", "pii"]})
    assert states(project.cli("status")) == {"orders": "in-sync", "shop": "behind", "later": "pending"}
