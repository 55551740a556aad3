"""What every catalog must do. Each test runs against each stand-in, and with `make test-live`, a real server."""

import pytest

from project import last_journal
from weeks.commits import Slot

pytestmark = pytest.mark.parametrize("ui", ["datahub", "datahub-1.6", "datahub-0.14", "openmetadata"], indirect=True)

VOCABULARY = {"tags": ["a", "b"], "groups": ["a", "b"], "domains": ["a", "b"], "properties": ["tier"]}
TEXT, KEY = Slot("sales", "", "description"), Slot("sales", "id", "description")
DOMAIN, TIER = Slot("sales", "", "domain"), Slot("sales", "", "property")
EVERYTHING = {"tags": ["a"], "owners": ["a"], "domain": "a", "properties": {"tier": "gold"}}
PUBLISHED = {TEXT: "Sales", KEY: "Key", DOMAIN: "a", TIER: "gold"}
PUBLISHED |= {Slot("sales", *place, "a"): True for place in (("", "tags"), ("", "owners"), ("id", "tags"))}


def tag(name):
    return Slot("sales", "", "tags", name)


def owner(name):
    return Slot("sales", "", "owners", name)


@pytest.fixture(autouse=True)
def sales(project, bigquery, ui):
    """A committed sidecar that says everything about a table that is built and ingested."""
    bigquery.add("shop.sales", {"id": "STRING", "note": "STRING"})
    ui.ingest("sales", ["id", "note"])
    project.config(vocabulary=VOCABULARY)
    path = project.model(
        "shop.sales", "Sales", {"id": {"description": "Key", "tags": ["a"]}}, sql=None, external=True, **EVERYTHING
    )
    project.commit()
    return path


def change(project, *arguments, **more):
    project.model("shop.sales", *arguments, sql=None, external=True, **more)
    project.commit()
    return project.cli("run", "--base", "HEAD~")


def test_a_plan_writes_nothing_and_shows_what_the_run_does_and_a_second_run_writes_nothing(project, ui):
    writes, plan = ui.writes(), project.cli("plan")
    assert ui.writes() == writes
    assert project.cli("run").changes() == plan.changes() != []
    assert ui.read("sales") == PUBLISHED
    writes = ui.writes()
    assert (project.cli("run").changes(), ui.writes()) == ([], writes)


def test_text_sets_empty_text_clears_and_no_key_keeps(project, ui):
    project.cli("run")
    ui.edit(note := Slot("sales", "note", "description"), "Theirs")
    change(project, "", {"id": "New key"})
    assert ui.read("sales") == PUBLISHED | {TEXT: "", KEY: "New key", note: "Theirs"}


def test_an_edit_is_drift_until_it_is_imported_or_the_change_alters_that_value(project, ui, sales):
    project.cli("run")
    ui.edit(TEXT, "Edited & <b>bold</b>")
    ui.edit(KEY, "Edited key")
    (status,) = [table for table in project.cli("status").json["tables"] if table["name"].endswith("sales")]
    assert (status["state"], {value["who"] for value in status["values"]}) == ("drift", {ui.steward})
    result = change(project, "Sales", {"id": "New key"})
    assert result.changes("description")[0]["edit"]["who"] == ui.steward and "drift" in result.rules
    assert (ui.read("sales")[TEXT], ui.read("sales")[KEY]) == ("Edited & <b>bold</b>", "New key")
    project.cli("import", "catalog", "--edits")
    assert "Edited & <b>bold</b>" in (project.root / sales).read_text()


def test_a_later_run_removes_our_entries_and_never_a_stewards(project, ui):
    project.cli("run")
    ui.edit(tag("b"), True)
    ui.edit(owner("b"), True)
    project.model("shop.sales", sql=None, external=True, tags=[], owners=[])
    project.commit()
    project.cli("run", "--catch-up")
    assert {slot for slot in ui.read("sales") if slot.entry and not slot.column} == {tag("b"), owner("b")}


def test_an_owner_that_git_once_had_is_the_stewards_once_they_add_it_again(project, ui):
    project.cli("run")
    change(project, owners=[])
    ui.edit(owner("a"), True)
    project.cli("run")
    assert owner("a") in ui.read("sales")


def test_a_listed_entry_that_somebody_removes_is_put_back(project, ui):
    project.cli("run")
    ui.edit(owner("a"), None)
    (added,) = project.cli("run", "--catch-up").changes()
    assert f"removed in the catalog by {ui.steward}" in added["note"] and ui.read("sales") == PUBLISHED


def test_undo_takes_back_all_but_what_somebody_edited_since(project, ui):
    project.cli("run")
    journal = last_journal(project)
    ui.edit(KEY, "Theirs")
    assert "not-undone" in project.cli("undo", journal).rules
    assert ui.read("sales") == {KEY: "Theirs"}


def test_show_says_where_each_value_came_from(project, ui):
    project.cli("run")
    ui.edit(owner("b"), True)
    values = project.cli("show", "sales").json["values"]
    assert [(value["kind"], value["who"]) for value in values if value["origin"] != "git"] == [("owners", ui.steward)]
    assert len(values) == len(PUBLISHED) + 1


def test_an_imported_sidecar_publishes_nothing(project, ui, sales):
    project.cli("run")
    project.model("shop.sales", sql=None, external=True)
    project.cli("import", "catalog", sales)
    imported = (project.root / sales).read_text()
    assert all(word in imported for word in ("Sales", "Key", f"{project.owner_kind}:a", "domain: a", "gold"))
    writes = ui.writes()
    assert (project.cli("run").changes(), ui.writes()) == ([], writes)


def test_a_name_that_the_catalog_lacks_fails_only_its_table(project, ui):
    ui.ingest("stock", ["id"])
    path = project.model("shop.stock", "Stock", sql=None, external=True, tags=["unknown"])
    result = project.cli("run", expect=1)
    assert result.problem("unknown-reference")["location"]["path"] == path
    assert (ui.read("stock"), ui.read("sales")) == ({}, PUBLISHED)


def test_a_new_table_and_a_new_column_are_ingested_and_an_unbuilt_one_waits(project, bigquery, ui):
    bigquery.add("shop.sales", {"id": "STRING", "note": "STRING", "added": "DATE"})
    bigquery.add("shop.stock", {"id": "STRING"})
    project.model("shop.stock", "Stock")
    project.model("shop.unbuilt", "Later")
    assert change(project, columns={"added": "Added"}).outcomes["unbuilt"] == "pending"
    assert (ui.columns("sales"), ui.columns("stock"), ui.columns("unbuilt")) == (["id", "note", "added"], ["id"], None)
    assert ui.read("sales")[Slot("sales", "added", "description")] == "Added"


def test_a_rename_brings_along_a_stewards_work_once(project, ui):
    project.cli("run")
    ui.edit(owner("b"), True)
    ui.ingest("sold", ["id"])
    project.model("shop.sold", sql=None, external=True, renamed_from="sales")
    project.cli("run")
    brought = Slot("sold", "", "owners", "b")
    assert ui.read("sold") == {brought: True}
    ui.edit(brought, None)
    project.cli("run")
    assert ui.read("sold") == {}


@pytest.mark.parametrize("checkout", ["detached", "fetched"])
@pytest.mark.parametrize(("latest", "settings"), [("First", {}), ("Third", {"on_drift": "overwrite"})])
def test_an_older_checkout_leaves_the_text_that_a_later_commit_published(project, ui, checkout, latest, settings):
    project.config(**settings)
    for text in ("First", "Second", latest):
        change(project, text)
    if checkout == "fetched":
        project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    project.git(*(("checkout",) if checkout == "detached" else ("reset", "--hard")), "HEAD~")
    assert "later commit" in project.cli("run", "--catch-up").problem("drift")["message"]
    assert ui.read("sales") == {TEXT: latest}


@pytest.mark.parametrize("checkout", [(), ("--detach",)], ids=["branch", "detached"])
def test_a_branch_that_was_merged_into_another_still_catches_up(project, ui, checkout):
    project.git("switch", "--create", "develop")
    change(project, "First")
    project.model("shop.sales", "Second", sql=None, external=True)
    project.commit()
    project.git("switch", "main")
    project.git("merge", "--no-ff", "develop")
    project.git("switch", *checkout, "develop")
    assert project.cli("run", "--catch-up").rules == [] and ui.read("sales") == {TEXT: "Second"}
