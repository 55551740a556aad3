"""What somebody meets who tries the tool with the embedded warehouse and catalog."""

import pytest

from catalog_sync.datahub.steward import steward_edits


@pytest.fixture(autouse=True)
def _loopback(monkeypatch):
    monkeypatch.setenv("no_proxy", "")


def test_a_suggested_command_stays_local(project):
    path = project.model("shop.orders", columns={"id": "Key"}, sql="SELECT 1 AS id")
    project.commit()
    project.cli("run", "--local")
    steward_edits("my-project.shop.orders", "id", description="Theirs")
    assert "`catalog-sync import catalog --edits --local`" in project.text("status", "--local").stdout
    assert f"`catalog-sync run {path} --overwrite-edits --local`" in project.text("plan", "--local").stdout
    with pytest.raises(SystemExit, match=r"PROJECT\.DATASET\.TABLE"):
        steward_edits("shop.orders", "id", description="Theirs")


def test_doctor_does_not_fail_for_a_model_that_has_no_seeds(project):
    project.model("shop.orders", sql="SELECT id FROM raw.orders")
    project.commit()
    result = project.text("doctor", "--local")
    assert result.code == 0 and "raw/orders.csv" in result.stdout


def test_a_built_table_with_a_missing_column_is_not_said_to_be_unbuilt(project):
    project.config(rules={"column-in-sql": "off"})
    project.model("shop.orders", columns={"id": "Key", "gone": "Old"}, sql="SELECT 1 AS id")
    project.commit()
    project.text("run", "--local")
    printed = project.text("run", "--local").stdout
    assert "orders, once these columns are built" in printed and "Nothing more can be published yet." in printed


@pytest.mark.slow
def test_in_a_dbt_project_the_seed_to_add_is_no_csv_file(project, dbt):
    project.write("dbt_project.yml", "{name: shop, profile: shop}")
    project.write("models/orders.sql", "SELECT id FROM raw.sales")
    project.config(root=".", directories=["models"], defaults={"dataset_id": "shop"})
    project.commit()
    assert "seeds/raw/sales.jsonl" in project.cli("run", "--local", expect=3).problem("warehouse-refused")["message"]
