"""A later run catches up from Git and the catalog alone, and leaves people's corrections be."""

import shutil

import pytest

from project import tags, urn
from standins.gms import is_write
from standins.http import Reply


@pytest.fixture
def published(project, orders, set_up_once):
    def publish():
        project.model("shop.orders", "First", {"email": "First"})
        project.commit()
        project.cli("run")
        shutil.rmtree(project.root / ".catalog-sync")

    set_up_once(publish)
    return orders


def test_text_from_an_earlier_commit_is_replaced_and_absent_text_filled(project, gms, published):
    for text in ("Second", "Third"):
        project.model("shop.orders", text, {"email": text, "id": text})
        project.commit()
    assert project.cli("run", "--catch-up").outcomes == {"orders": "changed"}
    assert {gms.description(published), gms.shown(published)["email"], gms.shown(published)["id"]} == {"Third"}


def test_history_follows_a_renamed_file(project, gms, published):
    for suffix in ("sql", "yml"):
        project.git("mv", f"dags/sql/dw1/orders.{suffix}", f"dags/sql/dw1/sales.{suffix}")
    project.model("shop.orders", "Second", {"email": "First"}, at="dw1/sales")
    project.commit()
    project.cli("run", "--catch-up")
    assert gms.description(published) == "Second"


@pytest.mark.parametrize("correction", ["A steward's text", ""])
def test_a_correction_is_drift_until_it_is_overwritten_on_purpose(project, gms, published, correction):
    gms.edit_column(published, "email", description=correction)
    result = project.cli("run", "--catch-up", "--base", "HEAD")
    assert result.outcomes == {"orders": "drift"}
    take, overwrite = result.problem("drift")["fix"].split("`")[1::2]
    assert "import catalog" in take and gms.shown(published)["email"] == correction
    project.cli(*overwrite.split()[1:])
    assert gms.shown(published)["email"] == "First"


def test_another_tables_or_columns_text_is_not_this_ones_history(project, gms, published):
    project.model("other.orders", columns={"email": "Elsewhere"}, at="unlisted/orders")
    project.model("shop.orders", "First", {"email": "First", "id": "Elsewhere"})
    project.commit()
    gms.edit_column(published, "email", description="Elsewhere")
    assert project.cli("run", "--catch-up").rules == ["drift"]


def test_git_wins_where_the_change_touched_or_when_told_to(project, gms, published):
    gms.edit_column(published, "email", description="A steward's text")
    project.template(sink={"timeout_sec": 60})
    assert project.cli("plan", "--base", "HEAD").outcomes == {"orders": "drift"}
    project.write("datasets.yml", "directories: [dw1]\non_drift: overwrite")
    assert project.cli("plan", "--catch-up").outcomes == {"orders": "changed"}
    project.git("checkout", ".")
    project.model("shop.orders", "Second", {"email": "Second"})
    assert len(project.cli("plan", "--catch-up", "--base", "HEAD").changes()) == 2


def test_a_correction_made_during_catch_up_is_left_and_not_claimed(project, gms, published):
    project.model("shop.orders", "First", {"email": "Second"})
    project.commit()
    gms.faults.append(lambda r: gms.edit_column(published, "email", description="Meanwhile") if is_write(r) else None)
    result = project.cli("run", "--catch-up")
    assert (result.outcomes, result.changes(), gms.shown(published)["email"]) == ({"orders": "drift"}, [], "Meanwhile")


def test_a_copy_without_history_only_fills(project, gms, published):
    project.model("shop.orders", "Second", {"id": "Key"})
    shutil.rmtree(project.root / ".git")
    assert project.cli("run", "--catch-up").rules == ["drift"]
    assert (gms.description(published), gms.shown(published)["id"]) == ("First", "Key")


def test_an_invalid_file_that_only_catch_up_reached_is_skipped(project, gms, published):
    project.model("shop.broken", None)
    project.commit()
    project.model("shop.orders", "Second")
    assert project.cli("run", "--catch-up", "--base", "HEAD").outcomes == {"broken": "skipped", "orders": "changed"}
    project.model("shop.orders", "Third")
    project.cli("run", "--catch-up", "--base", "HEAD~", expect=1)
    assert gms.description(published) == "Second"


def test_catch_up_moves_edits_that_the_daily_run_left_under_an_old_path(project, gms, published):
    gms.edit_column(published, "email", globalTags=tags("pii"))
    schema = gms.get(published, "schemaMetadata")
    schema["fields"][1]["fieldPath"] = path = "[version=2.0].[type=struct].[type=array].[type=string].email"
    gms.put(published, "schemaMetadata", schema)
    project.cli("run", "--catch-up")
    assert gms.entries(published) == {path: {"fieldPath": path, "description": "First", "globalTags": tags("pii")}}


def test_a_run_cut_off_at_any_write_is_finished_by_the_next(project, gms, bigquery):
    bigquery.add("shop.orders", {"id": "INTEGER"})
    project.model("shop.orders", "Text", {"id": "Key"})
    project.commit()
    empty = dict(gms.aspects)
    project.cli("run")
    whole, writes = set(gms.aspects), sum(map(is_write, gms.requests))
    assert writes == 3
    for allowed in range(writes):
        gms.aspects, gms.requests = dict(empty), []
        gms.faults = [lambda _, n=allowed: Reply(401, "") if sum(map(is_write, gms.requests)) > n else None]
        project.cli("run", expect=3)
        gms.faults = []
        project.cli("run", "--catch-up")
        assert (set(gms.aspects), gms.shown(urn("shop.orders"))) == (whole, {"id": "Key"})


@pytest.mark.parametrize("change", ["sql", "move", "directory"])
def test_a_change_that_leaves_the_sidecar_as_it_was_leaves_corrections_too(project, gms, published, change):
    gms.edit_column(published, "email", description="A steward's text")
    if change == "sql":
        project.write("dags/sql/dw1/orders.sql", "SELECT 2")
    elif change == "move":
        for suffix in ("sql", "yml"):
            (project.root / f"dags/sql/dw1/orders.{suffix}").rename(project.root / f"dags/sql/dw1/sales.{suffix}")
    else:
        project.git("mv", "dags/sql/dw1", "dags/sql/core")
        project.write("datasets.yml", "[core]")
    assert project.cli("run", "--base", "HEAD").rules == ["drift"]


def test_history_is_read_through_merges_whatever_git_is_set_to(project, gms, published):
    project.git("config", "log.diffMerges", "dense-combined")
    project.git("switch", "--create", "topic")
    project.model("shop.orders", "Topic", {"email": "First"})
    project.commit()
    project.git("switch", "main")
    project.git("merge", "--no-ff", "--no-commit", "topic")
    for text in ("Settled in the merge", "Last"):
        project.model("shop.orders", text, {"email": "First"})
        project.commit()
        assert project.cli("run", "--catch-up").outcomes == {"orders": "changed"}
