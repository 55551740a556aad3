"""What is reported as published is visible: no ghost, twin or orphan."""

import pytest

from project import RECORD_ASPECT, tags, urn


def test_a_misspelt_column_is_pending_and_leaves_no_orphan(project, gms, orders):
    project.model("shop.orders", columns={"emial": "Typo", "id": "Key"})
    result = project.cli("run", "--base", "HEAD")
    problem = result.problem("pending-column")
    assert (problem["location"]["path"], problem["location"]["line"]) == ("dags/sql/dw1/orders.yml", 6)
    assert "likely a typo: did you mean `email`?" in problem["fix"]
    assert result.outcomes == {"orders": "pending"}
    assert gms.entries(orders).keys() == {"id"}
    assert project.cli("run", "--fail-on-pending", expect=1).outcomes == {"orders": "pending"}


@pytest.mark.parametrize(
    ("name", "nearest"), [("shop.ordres", "orders"), ("shop.Orders", "orders"), ("shpo.orders", "shop.orders")]
)
def test_a_misspelt_table_makes_no_ghost(project, gms, bigquery, orders, name, nearest):
    result = project.cli("run", project.model(name, "Text", {"id": "Key"}, at="dw1/typo"))
    assert f"`{nearest}`" in result.problem("pending-table")["fix"]
    assert result.outcomes == {"typo": "pending"}
    assert (gms.written, bigquery.jobs) == ([], [])


def test_catch_up_finishes_what_was_pending(project, gms, bigquery, orders):
    project.model("shop.orders", columns={"total": "Sum"}, sql="SELECT 2")
    project.model("shop.refunds", "Refunds.")
    result = project.cli("run", "--base", "HEAD")
    assert result.outcomes == {"orders": "pending", "refunds": "pending"}
    assert "typo" not in result.problem("pending-column")["fix"]
    project.commit()
    bigquery.add("shop.orders", {"total": "NUMERIC"})
    bigquery.add("shop.refunds", {"id": "INTEGER"})
    assert project.cli("run", "--catch-up").outcomes == {"orders": "changed", "refunds": "changed"}
    assert (gms.shown(orders), gms.description(urn("shop.refunds"))) == ({"total": "Sum"}, "Refunds.")


@pytest.mark.parametrize("call", ["get", "list"])
def test_a_403_is_never_pending(project, bigquery, orders, call):
    bigquery.denied.add(("shop", call))
    result = project.cli("run", project.model("shop.later", "Text"), expect=3)
    assert result.outcomes == {"later": "failed"}
    assert f"bigquery.tables.{call}" in result.problem("warehouse-refused")["message"]


def test_a_soft_deleted_table_is_ingested_first(project, gms, orders):
    gms.put(orders, "status", {"removed": True, "lifecycleStage": "urn:li:lifecycleStageType:x"})
    project.model("shop.orders", "Back.")
    project.cli("run", "--base", "HEAD")
    assert gms.get(orders, "status") == {"removed": False, "lifecycleStage": "urn:li:lifecycleStageType:x"}
    assert gms.description(orders) == "Back."


def test_a_soft_deleted_table_that_is_gone_gets_no_text(project, gms, bigquery, orders):
    gms.put(orders, "status", {"removed": True})
    bigquery.drop("shop.orders")
    project.model("shop.orders", "Unseen.")
    assert project.cli("run").outcomes == {"orders": "pending"}
    assert gms.written == []


def test_a_retired_table_that_the_catalog_still_shows_is_described(project, gms, bigquery, orders):
    bigquery.drop("shop.orders")
    (project.root / "dags/sql/dw1/orders.sql").unlink()
    project.model("shop.orders", "Retired.", sql=None, external=True)
    assert project.cli("run").outcomes == {"orders": "changed"}
    assert gms.written == [(orders, "editableDatasetProperties"), (orders, RECORD_ASPECT)]


def test_publish_alone_does_not_call_an_uningested_name_pending(project, gms, bigquery, orders):
    bigquery.add("shop.orders", {"total": "NUMERIC"})
    bigquery.add("shop.refunds", {"id": "INTEGER"})
    project.model("shop.orders", columns={"total": "Sum"})
    project.model("shop.refunds", "Refunds.")
    project.cli("validate")
    assert project.cli("publish", expect=1).rules == ["stage-order", "not-ingested", "not-ingested"]
    assert gms.written == []


@pytest.mark.parametrize("lowered_first", [True, False])
def test_other_urn_casing_than_the_daily_run_makes_no_twin(project, gms, bigquery, lowered_first):
    bigquery.add("Shop.Orders", {"id": "INTEGER"})
    project.model("Shop.Orders", "Text")
    project.template(convert_urns_to_lowercase=lowered_first)
    project.cli("run")
    project.template(convert_urns_to_lowercase=not lowered_first)
    assert project.cli("run", expect=1).rules == ["twin-table"]
    assert gms.datasets() == {urn("shop.orders" if lowered_first else "Shop.Orders")}


def test_a_table_rebuilt_in_another_case_makes_no_twin_until_the_old_one_is_deleted(project, gms, bigquery):
    for name, code in (("shop.OrderLines", 0), ("shop.orderlines", 1)):
        bigquery.tables.clear()
        bigquery.add(name, {"id": "INTEGER"})
        project.cli("run", project.model(name, "Text", at="dw1/lines"), expect=code)
    assert gms.datasets() == {urn("shop.OrderLines")}
    gms.put(urn("shop.OrderLines"), "status", {"removed": True})
    project.cli("run")
    assert gms.description(urn("shop.orderlines")) == "Text"


def test_under_lowered_urns_the_sidecars_case_is_free(project, gms, bigquery):
    project.template(convert_urns_to_lowercase=True)
    bigquery.add("Shop.Orders", {"id": "INTEGER"})
    project.cli("run", project.model("shop.orders", "Text"))
    assert gms.description(urn("shop.orders")) == "Text"


@pytest.mark.parametrize("name", ["events", "events_*", "events_20240101"])
@pytest.mark.parametrize(("legacy", "stored"), [(True, "shop.events"), (False, "shop.events_yyyymmdd")])
def test_a_sharded_table_takes_its_newest_shard(project, gms, bigquery, name, legacy, stored):
    project.template(enable_legacy_sharded_table_support=legacy)
    bigquery.add("shop.events_20240101", {"old": "STRING"})
    bigquery.add("shop.events_20240102", {"new": "STRING"})
    name = "events_yyyymmdd" if name == "events" and not legacy else name
    project.cli("run", project.model(f"shop.{name}", columns={"new": "Text"}, at="dw1/events"))
    assert gms.datasets() == {urn(stored)}
    assert gms.shown(urn(stored)) == {"new": "Text"}


def test_a_dated_copy_never_describes_or_replaces_the_original(project, gms, bigquery, orders):
    base = {"baseTableReference": {"projectId": "my-project", "datasetId": "shop", "tableId": "orders"}}
    bigquery.add("shop.orders_20240101", {"old": "STRING"}, type="SNAPSHOT", snapshotDefinition=base)
    project.cli("run")
    project.model("shop.orders_20240101", "A backup.", at="dw1/orders")
    assert project.cli("run", expect=1).rules == ["ambiguous-table"]
    assert gms.written == []


def test_two_schemas_for_one_urn_fail_that_table(project, gms, bigquery):
    project.template(convert_urns_to_lowercase=True)
    for name in ("shop.Orders", "shop.orders", "shop.other"):
        bigquery.add(name, {"id": "INTEGER"})
    project.model("shop.orders", "Text")
    project.model("shop.other", "Text")
    assert project.cli("run", expect=1).outcomes == {"orders": "failed", "other": "changed"}
    assert gms.datasets() == {urn("shop.other")}


def test_several_projects_odd_names_and_an_env_from_the_environment(project, gms, bigquery, monkeypatch):
    monkeypatch.setenv("STAGE", "dev")
    project.template(project_ids=["my-project", "example.com:old"], env="${STAGE}")
    names = ["my-project.shop.größe 1-a", "example.com:old.shop.orders"]
    for name in names:
        bigquery.add(name, {"Is Hidden": "BOOLEAN"})
        project.model(name, columns={"is hidden": "Text"})
    assert project.cli("run").json["scopes"] == [
        {"project": p, "env": "DEV"} for p in ("example.com:old", "my-project")
    ]
    assert [gms.shown(urn(name, "DEV")) for name in names] == [{"is hidden": "Text"}] * 2


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    "table",
    [
        "Orders",
        "e_20240101",
        "e20240101",
        "ab__20240101",
        "e_*",
        "e_2024*",
        "20240101",
        "t_202401",
        "t_20241301",
        "t_2024010112",
        "v2_20240101",
    ],
)
def test_urns_agree_with_the_sdk(table, legacy):
    from datahub.ingestion.source.bigquery_v2.bigquery_config import BigQueryIdentifierConfig
    from datahub.ingestion.source.bigquery_v2.common import BigQueryIdentifierBuilder

    from catalog_sync.model.table import TableName
    from catalog_sync.warehouses.bigquery.naming import Naming

    config = {"enable_legacy_sharded_table_support": legacy, "env": "qa"}
    theirs = BigQueryIdentifierBuilder(BigQueryIdentifierConfig(**config), None).gen_dataset_urn("My-P", "Ds", table)
    assert Naming(config).urn(TableName("My-P", "Ds", table)) == theirs


def test_a_rename_says_what_does_not_follow(project, gms, bigquery, orders):
    gms.put(orders, "globalTags", tags("gold"))
    gms.edit_column(orders, "email", globalTags=tags("pii"))
    gms.edit_column(orders, "id", description="Follows, since the sidecar has it")
    bigquery.add("shop.orders_v2", {"id": "INTEGER"})
    project.model("shop.orders_v2", columns={"id": "Key"}, at="dw1/orders")
    result = project.cli("plan", "--base", "HEAD")
    assert result.rules == ["table-renamed"]
    assert "my-project.shop.orders," in result.problem("table-renamed")["message"]
    assert "tags, edits to 1 column (`email`)" in result.problem("table-renamed")["message"]


def test_two_new_tables_that_differ_only_in_case_are_twins_too(project, gms, bigquery):
    for number, name in enumerate(("shop.Orders", "shop.orders")):
        bigquery.add(name, {"id": "INTEGER"})
        project.model(name, at=f"dw1/t{number}")
    assert project.cli("run", expect=1).rules == ["twin-table"] * 2
    assert gms.written == []
