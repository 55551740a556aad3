"""Descriptions in BigQuery itself."""

from copy import deepcopy

import pytest
import yaml

from catalog_sync.warehouses.embedded.server import error
from project import last_journal, urn
from standins.bigquery import table_name
from standins.gms import without

NAME = table_name("shop.orders")
TEXTS = {"email": "Address", "billing": "Where", "billing.city": 'Köln "\\n"\nline'}


@pytest.fixture
def table(project, bigquery, orders):
    project.config(persist_docs=True)
    fields = bigquery.tables[NAME]["schema"]["fields"]
    fields[1] |= {"policyTags": {"names": ["projects/p/policyTags/1"]}, "futureSetting": 1}
    fields[2]["description"] = "Theirs"
    return lambda: bigquery.tables[NAME]


def comments(table):
    fields = table()["schema"]["fields"]
    return [holder.get("description") or None for holder in (table(), *fields, *fields[3]["fields"])]


def test_set_clear_and_keep_change_only_descriptions(project, gms, bigquery, orders, table):
    before = deepcopy(table())
    project.model("shop.orders", 'A "table"\nin Köln', TEXTS)
    planned = project.cli("plan", "--events", "events.json").changes("warehouse-description")
    assert (
        len(planned) == 4
        and table() == before
        and "warehouseComments" not in (project.root / "events.json").read_text()
    )
    assert project.cli("run").changes("warehouse-description") == planned
    assert comments(table) == ['A "table"\nin Köln', None, "Address", "Theirs", "Where", TEXTS["billing.city"], None]
    ((body, etag),) = bigquery.patches
    assert without("description", body) == without("description", {"schema": before["schema"]}) and etag

    gms.written.clear()
    project.cli("run")
    assert (gms.written, len(bigquery.patches)) == ([], 1)
    project.commit()
    project.model("shop.orders", "", {"email": ""})
    project.cli("run", "--base", "HEAD")
    assert comments(table)[:4] == [None, None, None, "Theirs"]
    assert project.cli("show", "orders").json["table"]["description"] == ""
    gms.written.clear()
    project.cli("run")
    assert gms.written == []


def test_catch_up_restores_what_a_rebuild_dropped_and_leaves_an_edit(project, bigquery, table):
    project.cli("run", project.model("shop.orders", "Text", TEXTS))
    project.commit()
    bigquery.tables[NAME] = without("description", table()) | {"description": "From the console"}
    assert "BigQuery has" in project.cli("run", "--catch-up").problem("drift")["message"]
    assert comments(table)[:3] == ["From the console", None, "Address"]


def test_a_conflict_and_a_rate_limit_are_retried_and_the_other_edit_survives(project, bigquery, table):
    def interfere(method, path):
        if method == "PATCH" and len(bigquery.patches) == 1:
            table()["schema"]["fields"][0]["policyTags"] = {"names": ["just-added"]}
        is_limited = method == "PATCH" and len(bigquery.patches) == 2
        return error(403, "rateLimitExceeded", "Too many table update operations.") if is_limited else None

    bigquery.faults.append(interfere)
    assert len(project.cli("run", project.model("shop.orders", columns=TEXTS)).changes("warehouse-description")) == 3
    assert len(bigquery.patches) == 3 and table()["schema"]["fields"][0]["policyTags"] == {"names": ["just-added"]}


def test_a_refusal_fails_its_table_alone_and_a_sharded_table_is_its_newest(project, gms, bigquery, orders, table):
    bigquery.denied.add(("shop", "update"))
    for day in ("20240101", "20240102"):
        bigquery.add(f"logs.events_{day}", {"id": "INTEGER"})
    for name in ("shop.orders", "logs.events", "logs.unbuilt"):
        project.model(name, "Text")
    result = project.cli("run", expect=3)
    assert result.outcomes == {"events": "changed", "orders": "failed", "unbuilt": "pending"}
    assert "tables.update" in result.problem("warehouse-refused")["fix"] and gms.description(orders) == "Text"
    assert [name.table for name, resource in bigquery.tables.items() if resource.get("description") == "Text"] == [
        "events_20240102"
    ]


@pytest.mark.parametrize(("extra", "errors"), [(0, 0), (1, 2)])
def test_text_over_bigquerys_limits_fails_validate_only_when_it_is_copied(project, gms, orders, table, extra, errors):
    project.model("shop.orders", "é" * (16_384 + extra), {"id": "한" * (1024 + extra)})
    assert project.cli("run", expect=bool(errors)).rules == ["too-long"] * errors
    project.config()
    project.cli("run")
    assert len(gms.shown(orders)["id"]) == 1024 + extra


def test_its_clears_count_and_it_can_be_undone(project, gms, orders, table):
    before = comments(table)
    project.config(persist_docs=True, max_clears=0)
    assert "too-many-clears" in project.cli("run", project.model("shop.orders", ""), expect=1).rules
    assert comments(table) == before
    project.cli("run", project.model("shop.orders", "", {"note": "Ours", "id": "New"}), "--force")
    assert comments(table) != before
    undone = project.cli("undo", last_journal(project))
    assert {change["kind"] for change in undone.changes()} == {"description", "warehouse-description", "comment"}
    assert "not-undone" not in undone.rules
    assert comments(table) == before


def test_a_name_that_only_the_catalog_still_has_is_pending(project, bigquery, table):
    project.commit()
    project.model("shop.orders", "Text", {"id": "Key"})
    del table()["schema"]["fields"][0]
    assert project.cli("run", "--base", "HEAD", "--fail-on-pending", expect=1).rules == ["pending-column"]
    bigquery.drop("shop.orders")
    assert project.cli("run", "--base", "HEAD").rules == ["pending-table"]
    project.model("shop.orders", "Retired", external=True)
    assert project.cli("run", "--base", "HEAD").rules == []


def test_a_quota_is_no_missing_permission(project, bigquery, table):
    bigquery.faults.append(lambda method, path: method == "PATCH" and error(403, "quotaExceeded", "Quota exceeded."))
    problem = project.cli("run", project.model("shop.orders", "Text"), expect=3).problem("warehouse-refused")
    assert (problem["message"], problem["fix"]) == ("BigQuery answered 403: Quota exceeded.", "Run again later.")


def test_a_materialized_view_gets_its_own_description_only(project, gms, bigquery):
    project.config(persist_docs=True)
    bigquery.add("shop.totals", {"total": "INTEGER"}, type="MATERIALIZED_VIEW", materializedView={"query": "SELECT 1"})
    result = project.cli("run", project.model("shop.totals", "Totals", {"total": "Sum"}))
    view, journal = result.json["tables"][0]["urn"], last_journal(project)
    assert "materialized view" in result.problem("description-not-copied")["message"]
    assert (gms.description(view), gms.shown(view)) == ("Totals", {"total": "Sum"})
    gms.written.clear()
    project.cli("run")
    assert (gms.written, [body for body, _ in bigquery.patches]) == ([], [{"description": "Totals"}])
    project.cli("undo", journal)
    assert "description" not in bigquery.tables[table_name("shop.totals")]


def test_a_table_with_policy_tags_names_the_permission_for_them(project, bigquery, table):
    bigquery.denied.add(("shop", "setCategory"))
    project.cli("run", project.model("shop.orders", "Text"))
    result = project.cli("run", project.model("shop.orders", "Text", {"id": "Key"}), expect=3)
    assert "bigquery.tables.setCategory" in result.problem("warehouse-refused")["fix"]


def test_undo_copies_back_only_the_comments_that_the_run_wrote(project, gms, orders, table):
    project.cli("run", project.model("shop.orders", columns={"id": "Key"}), "--base", "HEAD")
    del table()["schema"]["fields"][1]["description"]
    project.cli("undo", last_journal(project))
    assert [gms.fields(orders)[name].get("description") for name in ("id", "email", "note")] == [None, "A", None]


def test_an_imported_comment_gains_no_backslashes(project, gms, bigquery):
    text = 'One row per "order".\nLoaded from C:\\drop'
    project.config(persist_docs=True)
    bigquery.add("shop.noted", {"id": "INTEGER"}, description=text)
    path = project.model("shop.noted")
    project.commit()
    project.cli("run")
    project.cli("import", "catalog", "--include-ingested")
    project.commit()
    project.cli("run", "--base", "HEAD~")
    assert yaml.safe_load((project.root / path).read_text())["table"]["description"].strip() == text
    assert gms.description(urn("shop.noted")) == text and bigquery.patches == []


HIVE = {"sourceFormat": "PARQUET", "hivePartitioningOptions": {"mode": "AUTO", "fields": ["day"]}}
SNAPSHOT = {"baseTableReference": {"projectId": "my-project", "datasetId": "shop", "tableId": "orders"}}
SPECIAL_TABLES = {
    "hive": {"type": "EXTERNAL", "externalDataConfiguration": HIVE},
    "snapshot": {"type": "SNAPSHOT", "snapshotDefinition": SNAPSHOT | {"snapshotTime": "2026-01-01T00:00:00.000Z"}},
}
SPECIAL = table_name("shop.special")


@pytest.fixture(params=SPECIAL_TABLES)
def special(request, project, bigquery, table):
    bigquery.add("shop.special", {"id": "INTEGER", "day": "DATE"}, **SPECIAL_TABLES[request.param])
    project.model("shop.special", "Special", {"id": "Key"})
    project.model("shop.orders", columns={"id": "Order"})
    project.commit()


def copied(result):
    return {change["new"] for change in result.changes("warehouse-description")}


@pytest.mark.parametrize("answer", ["refused", "ignored"])
def test_columns_that_bigquery_will_not_describe_go_only_to_the_catalog(project, gms, bigquery, special, answer):
    bigquery.fixed_schemas[SPECIAL] = answer
    result = project.cli("run")
    assert result.rules == ["description-not-copied"] and copied(result) == {"Special", "Order"}
    assert gms.shown(urn("shop.special"))["id"] == "Key" and not gms.fields(urn("shop.special"))["id"].get(
        "description"
    )
    assert bigquery.tables[SPECIAL]["description"] == "Special"
    journal = last_journal(project)

    gms.written.clear()
    bigquery.patches.clear()
    for command in ("plan", "run"):
        again = project.cli(command)
        assert (again.rules, again.changes()) == (["description-not-copied"], [])
    project.cli("status", "--fail-on", "behind")
    assert gms.written == bigquery.patches == []
    assert "Special" in {change["old"] for change in project.cli("undo", journal).changes("warehouse-description")}
    assert "description" not in bigquery.tables[SPECIAL]


def test_such_a_table_is_described_where_bigquery_allows_it(project, special):
    result = project.cli("run")
    assert (result.rules, copied(result)) == ([], {"Special", "Key", "Order"})


def test_a_refused_text_is_tried_again_when_it_or_the_tables_type_changes(project, bigquery, special):
    bigquery.fixed_schemas[SPECIAL] = "refused"
    project.cli("run", project.model("shop.special", columns={"id": "Key", "day": "Day"}))
    bigquery.fixed_schemas.clear()
    assert copied(project.cli("run", project.model("shop.special", columns={"id": "New", "day": "Day"}))) == {"New"}
    bigquery.tables[SPECIAL]["type"] = "TABLE"
    assert copied(project.cli("run", "dags/sql/dw1/special.yml")) == {"Day"}


def test_any_other_refusal_still_fails_the_table(project, bigquery, special):
    bigquery.fixed_schemas[NAME] = "refused"
    assert project.cli("run", expect=3).outcomes == {"orders": "failed", "special": "changed"}
    bigquery.denied.add(("shop", "update"))
    assert project.cli("run", project.model("shop.special", columns={"id": "New"}), expect=3).rules == [
        "warehouse-refused"
    ]
