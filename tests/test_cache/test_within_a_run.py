"""A table is not left out if the same run would still write to it, and leaving it out changes no other table."""

import pytest

from catalog_sync.pipeline.settled.tables import Settled
from project import TEMPLATE, urn
from weeks.commits import Slot

from .runs import changed

ALL = ("orders", "report", "users")
pytestmark = [pytest.mark.usefixtures("shop"), pytest.mark.parametrize("ui", ["datahub"], indirect=True)]


def text_of(ui, table, column):
    return ui.read(table).get(Slot(table, column, "description"))


@pytest.mark.parametrize("sink", [{}, {"timeout_sec": 50}], ids=["same sink", "other settings"])
def test_its_input_is_ingested_through_another_recipe(project, bigquery, runs, sink):
    project.template(sink=sink)
    (project.root / TEMPLATE).rename(project.root / "other.yml")
    project.template()
    project.config(lineage=True, directories=["dw1", {"path": "dw2", "recipe": "other.yml"}])
    project.model("shop.users", sql="SELECT id, email FROM shop.visits")
    project.model("shop.hits", at="dw2/hits")
    runs.settle("users", "hits")
    project.model("shop.visits", columns={"id": "Key."}, at="dw2/visits")
    bigquery.add("shop.visits", {"id": "STRING", "email": "STRING"})
    assert changed(project.cli("run", "--catch-up")) == {"visits", "users"}


def test_the_text_that_it_inherits_is_withdrawn_by_a_later_catch_up(project, ui, runs):
    project.config(inherit=True, on_removed="withdraw")
    runs.settle(*ALL)
    (project.root / "dags/sql/dw1/orders.yml").unlink()
    project.commit()
    for _ in range(2):  # with a path, the deleted sidecar is not selected
        runs.plan("dags/sql/dw1/report.yml")
    assert runs.left_out == {"report"}
    assert changed(runs.plan()) == {"orders", "report"}


def test_clears_that_are_held_back_are_held_back_again(project, runs):
    project.config(max_clears=0)
    project.model("shop.report", "A report.", {"id": "The key."}, sql=None)
    runs.settle(*ALL)
    project.model("shop.users", "", sql=None)
    project.commit()
    for _ in range(2):
        assert project.cli("run", "--catch-up", expect=1).rules == ["too-many-clears", "clear-held"]
    assert changed(runs.plan("--force")) == {"users"}


def test_a_plan_settles_nothing_that_it_would_write(project, ui, runs):
    runs.settle(*ALL)
    ui.edit(Slot("hits", "email", "description"), "Where we write.")
    for _ in range(2):
        assert changed(runs.plan()) == {"orders", "report"}
    project.cli("run", "--catch-up")
    assert text_of(ui, "report", "email") == "Where we write."


def test_a_default_is_promised_for_a_column_that_a_change_upstream_adds(project, runs):
    defaults = {"columns": [{"name": "city", "description": "A town."}]}
    project.config(inherit=True, directories=["dw1", {"path": "dw2", "inherit": False, "defaults": defaults}])
    project.git("rm", "dags/sql/dw1/orders.*")
    project.model("shop.hits", sql="SELECT '' AS id, '' AS email")
    project.model("shop.orders", sql="SELECT * FROM shop.hits", at="dw2/orders")
    runs.settle(*ALL)
    project.model("shop.hits", sql="SELECT '' AS id, '' AS email, '' AS city")
    project.commit()
    tables = runs.plan("--base", "HEAD~").json["tables"]
    assert [table["name"] for table in tables if table["upcoming"]] == ["my-project.shop.orders"]


def test_wildcards_match_the_same_tables_whichever_are_left_out(project, ui, runs):
    project.config(inherit=True)
    ui.ingest("visits_eu", ["id", "email"])
    project.model("shop.users", upstream=["shop.hits"], sql=None)
    project.model("shop.report", sql="SELECT id, email FROM `shop.visits_*`")
    runs.settle("users")
    ui.edit(Slot("visits_eu", "email", "description"), "Where we write.")
    assert changed(runs.plan()) == {"report"}


def test_lineage_does_not_depend_on_which_other_tables_are_read(project, runs):
    project.model("shop.orders", sql="SELECT * FROM shop.hits")
    project.model("shop.report", sql="SELECT * FROM shop.hits")
    runs.settle("orders", "report")
    project.model("shop.users", sql="SELECT id, email FROM shop.orders; SELECT * FROM shop.report")
    runs.plan()
    assert runs.left_out == {"orders", "report"}


def test_problems_come_in_the_same_order_whichever_tables_are_left_out(project, gms, ui, runs, monkeypatch):
    monkeypatch.setattr("catalog_sync.datahub.gms.Gms.group", 2)
    project.config()
    sibling = urn("shop.users").replace("bigquery", "dbt")
    gms.put(sibling, "schemaMetadata", {"fields": [{"fieldPath": "email"}]})
    gms.put(urn("shop.users"), "siblings", {"siblings": [sibling], "primary": False})
    runs.settle(*ALL)
    ui.edit(Slot("report", "", "description"), "The steward's.")
    gms.edit_column(sibling, "email", description="The sibling's.")
    assert len(runs.plan().rules) == 2 and runs.left_out == {"orders"}


def test_a_sidecar_that_is_saved_during_a_run_does_not_pass_for_its_earlier_self(project, runs, monkeypatch):
    project.config()
    runs.settle(*ALL)
    project.git("switch", "--create", "topic")
    project.model("shop.users", "People.", sql=None)
    find = Settled._find

    def find_and_undo(*arguments):
        tasks = find(*arguments)
        project.git("stash")
        return tasks

    with monkeypatch.context() as patch:
        patch.setattr(Settled, "_find", find_and_undo)
        assert not changed(project.cli("plan", "--catch-up"))
    project.git("stash", "pop")
    assert changed(runs.plan()) == {"users"}
