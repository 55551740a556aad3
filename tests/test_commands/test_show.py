"""`show` names the person who entered a value, also after this tool has carried it, and it shows datasets."""

import pytest

from project import last_journal
from weeks.commits import Slot


@pytest.fixture
def edited(project, ui):
    ui.ingest("sales", ["id", "email"])
    project.model("shop.sales", "Sales", {"email": "From Git"}, sql=None, external=True)
    project.commit()
    project.cli("run")
    ui.edit(Slot("sales", "email", "description"), "Checked")
    return ui


def author(project, table, column):
    (value,) = [value for value in project.cli("show", table).json["values"] if value["column"] == column]
    return value["value"], value["origin"], value["who"]


def test_the_stewards_name_stays_after_an_undo(project, edited):
    project.cli("run", "--overwrite-edits")
    project.cli("undo", last_journal(project))
    assert author(project, "sales", "email") == ("Checked", "ui", edited.steward)
    assert project.cli("plan", "--catch-up").problem("drift")["value"]["who"] == edited.steward


def test_the_stewards_name_follows_a_column_and_then_its_table(project, edited):
    edited.ingest("sales", ["id", "address"])
    project.model("shop.sales", "Sales", {"address": {"renamed_from": "email"}}, sql=None, external=True)
    project.commit()
    project.cli("run")
    assert author(project, "sales", "address") == ("Checked", "ui", edited.steward)

    edited.ingest("takings", ["id", "address"])
    project.model("shop.takings", "Sales", sql=None, at="dw1/sales", external=True, renamed_from="sales")
    project.commit()
    project.cli("run")
    assert author(project, "takings", "address") == ("Checked", "ui", edited.steward)


@pytest.mark.parametrize("name", ["shop", "my-project.shop"])
def test_a_dataset_is_shown_with_where_its_values_came_from(project, gms, orders, name):
    project.config(datasets=[{"dataset_id": "shop", "description": "The shop"}])
    project.commit()
    project.cli("run")
    gms.put(gms.get(orders, "container")["container"], "globalTags", {"tags": [{"tag": "urn:li:tag:gold"}]})
    values = project.cli("show", name).json["values"]
    assert [(value["value"], value["origin"]) for value in values] == [("The shop", "git"), ("gold", "ui")]
    printed = project.text("show", name).stdout
    assert "The shop  (Git)" in printed and "Column" not in printed


def test_a_dataset_needs_no_entry_and_a_table_of_its_name_comes_first(project, ui, bigquery):
    bigquery.add("shop.sales", {"id": "INTEGER"})
    project.model("shop.sales")
    project.cli("run")
    dataset = project.cli("show", "shop").json["urn"]
    assert project.cli("show", dataset).json["columns"] == []
    project.model("shop.shop")
    assert "shop.shop" in project.cli("show", "shop", expect=1).json["problems"][0]["message"]
