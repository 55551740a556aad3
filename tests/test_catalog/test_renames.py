"""`renamed_from` brings people's work along to a new name, once."""

import pytest

from project import last_journal, tags, urn

BEFORE = {"id": "INTEGER", "email": "STRING: A", "note": "STRING", "billing": {"city": "STRING", "zip": "INTEGER"}}
AFTER = {"id": "INTEGER", "address": "STRING", "note": "STRING", "payer": {"city": "STRING", "zip": "INTEGER"}}
RENAMED = {"address": {"renamed_from": "email"}, "payer": {"renamed_from": "billing"}}


@pytest.fixture
def edited(project, gms, orders):
    project.config(vocabulary={"tags": ["core"]})
    project.model(
        "shop.orders",
        "From Git",
        {"email": {"tags": ["core"]}, "note": "From Git"},
        "SELECT id, email, note FROM shop.raw",
    )
    project.commit()
    project.cli("run")
    ours = gms.entries(orders)["email"]["globalTags"]["tags"]
    gms.edit_column(orders, "email", description="Checked", globalTags={"tags": ours + tags("pii")["tags"]})
    gms.edit_column(orders, gms.fields(orders)["billing.city"]["fieldPath"], description="Town")
    gms.put(orders, "globalTags", tags("gold"))
    return orders


def push(project):
    project.commit()
    return project.cli("run", "--base", "HEAD~", "--catch-up")


def test_a_column_is_pending_until_built_and_brought_along_once(project, gms, bigquery, edited):
    project.model("shop.orders", columns=RENAMED)
    assert push(project).outcomes == {"orders": "pending"}
    bigquery.add("shop.orders", AFTER)
    assert project.cli("run", "--catch-up").outcomes == {"orders": "changed"}
    assert gms.entries(edited)["address"] == {
        "fieldPath": "address",
        "description": "Checked",
        "globalTags": tags("pii"),
    }
    assert gms.shown(edited)["payer.city"] == "Town"

    gms.edit_column(edited, "address", globalTags=tags())
    assert project.cli("run").changes("tag") == [] and gms.entries(edited)["address"]["globalTags"] == tags()


def test_the_sidecars_own_text_wins_and_what_stays_is_said(project, gms, bigquery, edited):
    bigquery.add("shop.orders", AFTER)
    project.model("shop.orders", columns={"address": {"renamed_from": "email", "description": "Ours"}})
    messages = [one["message"] for one in push(project).json["problems"] if one["rule"] == "stranded-edits"]
    assert ["Checked" in message for message in messages] == [True, False] and "Town" in messages[1]
    assert gms.shown(edited)["address"] == "Ours" and gms.entries(edited)["address"]["globalTags"] == tags("pii")


def test_undo_takes_a_rename_back_so_that_it_can_happen_again(project, gms, bigquery, edited):
    bigquery.add("shop.orders", AFTER)
    project.model("shop.orders", columns=RENAMED)
    push(project)
    project.cli("undo", last_journal(project))
    assert gms.shown(edited)["address"] is None and gms.entries(edited)["email"]["description"] == "Checked"
    project.cli("run", "--catch-up")
    assert gms.shown(edited)["address"] == "Checked"


@pytest.mark.parametrize("old", ["orders", "shop.orders"])
def test_a_table_gets_peoples_work_and_the_old_one_is_left(project, gms, bigquery, edited, old):
    before = {key: value for key, value in gms.aspects.items() if key[0] == edited}
    project.model("shop.sales", columns={"address": {"renamed_from": "email"}}, at="dw1/orders", renamed_from=old)
    assert push(project).rules.count("pending-table") == 1
    bigquery.add("shop.sales", {**AFTER, "billing": BEFORE["billing"]})
    assert project.cli("run", "--catch-up").rules == []
    sales = urn("shop.sales")
    assert {name: text for name, text in gms.shown(sales).items() if text} == {
        "address": "Checked",
        "billing.city": "Town",
    }
    assert (gms.get(sales, "globalTags"), gms.description(sales)) == (tags("gold"), None)
    assert before == {key: value for key, value in gms.aspects.items() if key[0] == edited}

    gms.put(sales, "globalTags", tags())
    gms.written.clear()
    project.cli("run", "--catch-up")
    assert gms.written == []


@pytest.mark.parametrize("is_built", [False, True])
def test_the_plan_prints_the_line_for_a_column(project, bigquery, edited, is_built):
    if is_built:
        bigquery.add("shop.orders", {"address" if name == "email" else name: kind for name, kind in BEFORE.items()})
    project.model("shop.orders", "From Git", {"note": "From Git"}, "SELECT id, email AS address, note FROM shop.raw")
    (problem,) = (
        one for one in project.cli("plan", "--base", "HEAD").json["problems"] if "drops `email`" in one["message"]
    )
    assert "Checked" in problem["message"] and "pii" in problem["message"] and "core" not in problem["message"]
    assert "`address`" in problem["fix"] and "`renamed_from: email`" in problem["fix"]


@pytest.mark.parametrize("at", ["dw1/orders", "dw1/sales"])
def test_the_plan_prints_the_line_for_a_table(project, edited, at):
    project.git("rm", "-r", "dags/sql/dw1")
    project.model("shop.sales", "Quite another text, so that Git sees no rename", at=at, sql="SELECT 2")
    problems = project.cli("plan", "--base", "HEAD").json["problems"]
    assert [one["level"] for one in problems if "`renamed_from: orders`" in one["fix"]] == ["warning"]


def test_a_name_that_the_catalog_never_had_is_reported(project, edited):
    project.model("shop.orders", renamed_from="odrers")
    assert "odrers" in project.cli("plan").problem("unknown-rename")["message"]
