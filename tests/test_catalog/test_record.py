"""The record says whose a value is. Each test runs against each catalog."""

import hashlib
import json
import shutil

import pytest

from catalog_sync import api
from project import last_journal
from standins.bigquery import table_name
from weeks.commits import Slot

SIDECAR = "dags/sql/dw1/sales.yml"
NOTE, REMARK = Slot("sales", "note", "description"), Slot("sales", "remark", "description")
PUSH = ("--base", "HEAD~", "--catch-up")


class Sales:
    def __init__(self, project, bigquery, ui, monkeypatch):
        self._project, self._bigquery, self._ui, self._monkeypatch = project, bigquery, ui, monkeypatch
        self._minute = 0

    def build(self, *columns, table="sales"):
        self._bigquery.add(f"shop.{table}", dict.fromkeys(columns, "STRING"))
        self._ui.ingest(table, columns)

    def write(self, note, name="shop.sales", columns=None, **more):
        self._project.model(name, columns=columns or {"note": note}, sql=None, external=True, at="dw1/sales", **more)

    def commit(self, note=None, **more):
        if note is not None or more:
            self.write(note, **more)
        self.set_clock(self._minute + 1)
        return self._project.commit()

    def set_clock(self, minute):
        self._minute = minute
        self._monkeypatch.setenv("GIT_COMMITTER_DATE", f"2026-01-05T09:{minute:02}:00Z")

    def push(self, note=None, **more):
        self.commit(note, **more)
        return self._project.cli("run", *PUSH)

    @property
    def note(self):
        return self._ui.read("sales").get(NOTE)


@pytest.fixture(autouse=True)
def sales(project, bigquery, ui, monkeypatch, set_up_once):
    """`note` was published as "First", and then as "Second"."""
    sales = Sales(project, bigquery, ui, monkeypatch)

    def publish():
        sales.build("id", "note")
        sales.commit()
        for text in ("First", "Second"):
            sales.push(text)

    set_up_once(publish)
    sales.set_clock(minute=3)  # of the last commit
    return sales


@pytest.fixture
def edited(ui):
    ui.edit(NOTE, "Theirs")


@pytest.fixture
def copy_without_git(project, tmp_path, monkeypatch):
    def copy():
        monkeypatch.chdir(shutil.copytree(project.root, tmp_path / "copy", ignore=shutil.ignore_patterns(".git")))

    return copy


@pytest.mark.parametrize("selector", [[], [SIDECAR], ["dags/sql/dw1"]], ids=["bare", "sidecar", "folder"])
def test_a_run_keeps_an_edit_until_the_sidecar_changes_and_then_replaces_it_once(project, ui, sales, edited, selector):
    assert (project.cli("run", *selector).rules, sales.note) == (["drift"], "Theirs")
    sales.commit("Third")
    assert (project.cli("run", "--catch-up").rules, sales.note) == (["drift"], "Theirs")
    (change,) = project.cli("run", *selector).changes("description")
    assert (change["edit"]["who"], sales.note) == ("steward", "Third")
    ui.edit(NOTE, "Theirs again")
    assert (project.cli("run", *selector).rules, sales.note) == (["drift"], "Theirs again")


@pytest.mark.parametrize("how", ["run", "catch-up", "stages", "setting", "api"])
def test_git_wins_when_it_is_asked_to(project, sales, edited, how):
    if how == "stages":
        project.cli("validate", "--overwrite-edits")
        project.cli("publish")
    elif how == "setting":
        project.config(on_drift="overwrite")
        project.cli("run", "--catch-up")
    elif how == "api":
        api.run(catch_up=False)
    else:
        project.cli("run", "--overwrite-edits", *["--catch-up"] * (how == "catch-up"))
    assert sales.note == "Second"


def test_every_hint_that_says_how_to_overwrite_gives_the_flag(project, sales, edited):
    hints = [project.cli("run").problem("drift")["fix"], project.text("status").stdout]
    sales.commit("Third")
    hints.append(project.cli("import", "catalog", "--edits").problem("edit-conflict")["fix"])
    assert all("--overwrite-edits" in hint for hint in hints)


def test_an_earlier_description_that_is_typed_back_in_is_an_edit(project, ui, sales):
    ui.edit(NOTE, "First")
    assert project.cli("run", "--catch-up").problem("drift")["value"]["who"] == "steward"
    assert sales.note == "First" and [
        value["origin"] for value in project.cli("show", "sales").json["values"] if value["column"]
    ] == ["ui"]


def test_a_push_that_copies_an_edit_and_takes_that_back_keeps_the_edit(project, sales, edited):
    sales.commit("Theirs")
    sales.commit("Second")
    assert (project.cli("run", "--base", "HEAD~2", "--catch-up").rules, sales.note) == (["drift"], "Theirs")


def test_a_copy_of_an_earlier_edit_does_not_replace_a_later_one_even_in_a_plan(project, ui, sales, edited):
    ui.edit(NOTE, "Newer")
    sales.commit(columns={"note": "Theirs", "id": "Key"})
    for command in (["plan", *PUSH], ["run", *PUSH], ["run"]):
        result = project.cli(*command)
        assert result.problem("drift")["value"]["who"] == "steward"
        assert "note" not in [change["column"] for change in result.changes("description")]
    assert len(project.cli("import", "catalog", "--edits").json["edits"]) == 1 and sales.note == "Newer"


def test_shared_text_replaces_no_edit(project, sales, edited):
    project.write("dags/sql/text.md", "{% docs note %}Shared{% enddocs %}")
    assert sales.push('{{ doc("note") }}').rules == project.cli("run").rules == ["drift"] and sales.note == "Theirs"


@pytest.mark.parametrize("is_built_at_once", [True, False])
def test_the_edit_of_a_renamed_column_arrives_as_the_same_drift(project, ui, sales, edited, is_built_at_once):
    sales.commit(columns={"remark": {"description": "Second", "renamed_from": "note"}})
    if not is_built_at_once:
        project.cli("run", *PUSH)
    sales.build("id", "remark")
    for selector in (PUSH if is_built_at_once else ["--catch-up"], []):
        assert "drift" in project.cli("run", *selector).rules and ui.read("sales")[REMARK] == "Theirs"
    assert len(project.cli("import", "catalog", "--edits").json["edits"]) == 1


def test_the_edit_of_a_renamed_table_arrives_as_the_same_drift(project, ui, sales, edited):
    sales.build("id", "note", table="deals")
    assert sales.push("Second", name="shop.deals", renamed_from="sales").rules == project.cli("run").rules == ["drift"]
    assert ui.read("deals") == {NOTE._replace(table="deals"): "Theirs"}


def test_a_rename_that_also_rewords_the_text_publishes_it_and_says_what_it_left(ui, sales, edited):
    sales.build("id", "remark")
    result = sales.push(columns={"remark": {"description": "Third", "renamed_from": "note"}})
    assert ui.read("sales")[REMARK] == "Third" and "Theirs" in result.problem("stranded-edits")["message"]


@pytest.mark.parametrize("is_published", [True, False], ids=["published", "run skipped"])
@pytest.mark.parametrize("change", ["second project", "subfolder"])
def test_a_change_of_the_projects_shape_types_no_value(project, sales, edited, monkeypatch, change, is_published):
    text = "Second" if is_published else "Third"
    sales.commit(text)
    if change == "second project":
        project.template(project_ids=["my-project", "another"])
        project.git("rm", "--ignore-unmatch", "dags/sql/dw1/orders.*")
        sales.write(text, name="my-project.shop.sales")
    else:
        (project.root / "data").mkdir()
        project.git("mv", "dags", "datasets.yml", "templates", "data")
        monkeypatch.chdir(project.root / "data")
    assert "drift" in sales.push().rules and sales.note == "Theirs"


@pytest.mark.parametrize("selector", [["--base", "HEAD~"], ["--catch-up"]])
def test_a_change_to_a_linked_sidecar_is_published(project, ui, sales, selector):
    (project.root / "common").mkdir()
    project.git("mv", SIDECAR, "common/sales.yml")
    (project.root / SIDECAR).symlink_to("../../../common/sales.yml")
    sales.push(columns={"note": "Second", "id": "Key"})
    ui.edit(key := Slot("sales", "id", "description"), "Theirs")
    sales.commit(columns={"note": "Third", "id": "Key"})
    assert project.git("show", "--name-only", "--format=") == "common/sales.yml"
    project.cli("run", *selector)
    assert ui.read("sales") == {NOTE: "Third", key: "Theirs"}


def test_a_clone_of_depth_one_catches_up(project, sales, tmp_path, monkeypatch):
    sales.commit("Third")
    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    assert (project.cli("run", "--catch-up").rules, sales.note) == ([], "Third")


def test_a_copy_with_no_git_does_not_call_our_older_text_an_edit(project, sales, copy_without_git):
    sales.write("Third")
    copy_without_git()
    assert project.cli("status", "--fail-on", "drift").json["counts"]["behind"] == 1
    assert project.cli("import", "catalog", "--edits").json["edits"] == []
    assert "no Git history" in project.cli("run", "--catch-up").problem("drift")["message"] and sales.note == "Second"
    assert (project.cli("run").changes("description")[0]["edit"], sales.note) == (None, "Third")


@pytest.mark.parametrize("selector", [["--base", "HEAD~"], [], ["--catch-up"]], ids=["base", "bare", "catch-up"])
def test_an_older_checkout_only_fills_in_unless_it_is_told_to_overwrite(project, ui, sales, selector):
    project.git("checkout", "HEAD~")
    project.config(on_drift="overwrite")
    sales.write(None, columns={"note": "First", "id": "Key"})
    assert "later commit" in project.cli("run", *selector).problem("drift")["message"]
    assert ui.read("sales") == {NOTE: "Second", Slot("sales", "id", "description"): "Key"}
    project.cli("run", *selector, "--overwrite-edits")
    assert sales.note == "First"


def test_the_default_branch_is_not_held_back_once_another_branch_has_published(project, sales):
    project.git("switch", "--create", "topic")
    sales.push("Tried")
    project.git("switch", "main")
    sales.commit("Tried")  # as a squash merge does
    assert project.cli("run", *PUSH).changes() == []
    project.git("switch", "--create", "next")
    assert sales.push("Next").rules == [] and sales.note == "Next"


@pytest.mark.parametrize("where", ["branch", "uncommitted", "main"])
def test_an_edit_becomes_ours_only_once_the_default_branch_has_it(project, sales, edited, where):
    if where == "branch":
        project.git("switch", "--create", "topic")
    sales.write(None, columns={"note": "Theirs", "id": "Key"})
    if where != "uncommitted":
        sales.commit()
    project.cli("run")
    project.git("switch", "--discard-changes", "main")
    sales.commit("Second")
    project.cli("run", "--catch-up")
    assert sales.note == ("Second" if where == "main" else "Theirs")


def test_a_write_of_only_the_record_is_no_change(project, ui, sales, edited):
    sales.commit("Theirs")
    writes = ui.writes()
    assert {table["state"] for table in project.cli("status").json["tables"]} == {"in-sync"}
    for command in ("plan", "run"):
        result = project.cli(command, *PUSH)
        assert result.changes() == result.rules == [] and result.outcomes["sales"] == "unchanged"
    assert ui.writes() == writes + 1


def test_text_that_the_editor_spelt_again_is_as_recorded_and_text_that_git_spelt_again_is_written(project, ui, sales):
    sales.push("The *user_id* of `a<b>`")
    ui.edit(NOTE, respelt := "The _user\\_id_ of `a<b>`")
    assert project.cli("run").changes("description") == [] and sales.note == respelt
    for text in ("The _user_id_ of `a<b>`", "Third"):
        sales.commit(text)
        assert project.cli("run", "--catch-up").rules == [] and sales.note == text


def test_after_an_undo_a_revert_leaves_the_restored_edit(project, sales, edited):
    sales.push("Third")
    assert project.cli("undo", last_journal(project)).rules == ["would-republish"]
    assert sales.push("Second").rules == ["drift"] and sales.note == "Theirs"


def test_after_an_undo_the_restored_text_is_still_ours(project, sales):
    sales.push("Third")
    project.cli("undo", last_journal(project))
    sales.commit("Fourth")
    assert project.cli("run", "--catch-up").rules == [] and sales.note == "Fourth"


def test_after_an_undo_of_a_first_domain_a_catch_up_can_set_another(project, ui, sales):
    project.config(vocabulary={"domains": ["a", "b"]})
    sales.push("Second", domain="a")
    project.cli("undo", last_journal(project))
    sales.commit("Second", domain="b")
    assert project.cli("run", "--catch-up").rules == [] and ui.read("sales")[Slot("sales", "", "domain")] == "b"


def test_after_an_undo_a_domain_that_somebody_had_removed_stays_removed(project, ui, sales):
    project.config(vocabulary={"domains": ["a", "b"]})
    sales.push("Second", domain="a")
    ui.edit(domain := Slot("sales", "", "domain"), None)
    sales.push("Second", domain="b")
    project.cli("undo", last_journal(project))
    assert sales.push("Second", domain="a").rules == ["drift"] and domain not in ui.read("sales")


@pytest.mark.parametrize("versions", ["kept", "gone"])
def test_a_wiped_record_replaces_no_edit(project, ui, sales, edited, versions):
    ui.wipe_record("sales")
    if versions == "gone":
        ui.forget_versions("sales")
    for selector in (["--catch-up"], [], [SIDECAR]):
        assert project.cli("run", *selector).rules == ["drift"] and sales.note == "Theirs"
    sales.push("Third")
    assert sales.note == "Third"


def test_a_wiped_record_is_found_in_the_versions_with_its_renames(project, ui, sales):
    ui.edit(Slot("sales", "id", "tags", "z"), True)
    sales.build("key", "note")
    renamed = {"key": {"renamed_from": "id"}}
    sales.push(columns={"note": "Second", **renamed})
    ui.edit(tag := Slot("sales", "key", "tags", "z"), None)
    ui.wipe_record("sales")
    sales.commit(columns={"note": "Third", **renamed})
    for _ in range(2):
        assert project.cli("run", "--catch-up").rules == [] and sales.note == "Third" and tag not in ui.read("sales")


@pytest.mark.parametrize("text", ["catalog-sync record {", 'catalog-sync record {"version":1,"values":{"note":7}}'])
def test_a_damaged_record_counts_as_wiped(project, ui, sales, edited, text):
    ui.put_record("sales", text)
    assert project.cli("run").rules == ["drift"] and sales.note == "Theirs"


def test_a_record_of_a_later_version_gets_an_error_and_no_write(project, ui, sales):
    journal = last_journal(project)
    ui.put_record("sales", 'catalog-sync record {"version":2,"values":["of another form"]}')
    sales.commit("Third")
    writes = ui.writes()
    commands = [["run", "--overwrite-edits"], ["status"], ["show", "sales"], ["undo", journal]]
    for command in (*commands, ["import", "catalog"], ["import", "catalog", "--edits"]):
        assert "Upgrade" in project.cli(*command, expect=2).problem("record-version")["fix"], command
    assert ui.writes() == writes and project.git("status", "--short") == ""


def test_the_record_has_the_format_that_the_manual_gives(project, ui, sales):
    project.config(vocabulary={"tags": ["a"], "domains": ["a"]}, defaults={"domain": "a"})
    project.write("dags/sql/text.md", "{% docs id %}The *key*{% enddocs %}")
    sales.push(columns={"id": '{{ doc("id") }}', "note": "Second"}, description="Sales")
    prefix, brace, rest = ui.record("sales").partition("{")
    record = json.loads(brace + rest)
    assert (prefix, record["version"]) == ("catalog-sync record ", 1)
    assert record["commit"] == project.git("log", "-1", "--format=%H %ct main")
    assert {key: value[:3] for key, value in record["values"].items()} == {
        "": "sw:",
        "/domain": "dw:",
        "id": "tw:",
        "note": "sw:",
    }
    assert record["values"]["note"] == "sw:" + hashlib.sha256(b"Second").hexdigest()[:12]


def test_the_warehouses_descriptions_have_their_own_digests(project, bigquery, sales):
    field = lambda: bigquery.tables[table_name("shop.sales")]["schema"]["fields"][1]  # noqa: E731
    project.config(persist_docs=True)
    sales.push()
    sales.commit("Third")
    assert project.cli("run", "--catch-up").rules == [] and field()["description"] == "Third"
    field()["description"] = "Second"  # somebody types an earlier text into the console
    assert project.cli("run").rules == ["drift"] and field()["description"] == "Second"
    sales.push("Fourth")
    assert field()["description"] == "Fourth"
    project.cli("undo", last_journal(project))
    assert sales.push("Third").rules == ["drift"] and (sales.note, field()["description"]) == ("Third", "Second")


def test_a_datasets_edit_stays_until_its_entry_changes(project, ui, sales):
    def commit(text):
        project.config(datasets=[{"dataset_id": "shop", "description": text}])
        sales.commit()

    for text in ("First", "Second"):
        commit(text)
        assert project.cli("run", "--catch-up").rules == []
    ui.edit_dataset("First")
    assert project.cli("run").rules == project.cli("run", "datasets.yml").rules == ["drift"]
    commit("Third")
    (change,) = project.cli("run", "datasets.yml").changes()
    assert (change["old"], change["new"], change["edit"]["who"]) == ("First", "Third", "steward")


@pytest.mark.parametrize("versions", ["kept", "gone"])
def test_an_undo_after_the_record_was_wiped_still_protects_the_restored_edit(project, ui, sales, edited, versions):
    sales.push("Third")
    journal = last_journal(project)
    ui.wipe_record("sales")
    if versions == "gone":
        ui.forget_versions("sales")
    project.cli("undo", journal)
    assert sales.push("Second").rules == ["drift"] and sales.note == "Theirs"


@pytest.mark.parametrize("restored", ["Second", "Theirs"])
def test_an_undo_of_a_journal_from_before_the_record_knows_whose_the_text_is(project, ui, sales, restored):
    if restored == "Theirs":
        ui.edit(NOTE, restored)
    sales.push("Third")
    journal = last_journal(project)
    journal.write_text(journal.read_text().replace("catalog-sync record ", "an earlier note "))
    project.cli("undo", journal)
    if restored == "Theirs":
        assert sales.push("Second").rules == ["drift"] and sales.note == "Theirs"
    else:
        sales.commit("Fourth")
        assert project.cli("run", "--catch-up").rules == [] and sales.note == "Fourth"


def test_an_undo_gives_back_an_edit_that_the_run_only_recorded_as_ours(project, sales, edited):
    sales.push(columns={"note": "Theirs", "id": "A mistake"})
    project.cli("undo", last_journal(project))
    assert "drift" in sales.push("Second").rules and sales.note == "Theirs"


def test_a_commit_that_is_not_pushed_does_not_make_an_edit_ours(project, sales, edited, tmp_path, monkeypatch):
    project.git("clone", str(project.root), laptop := str(tmp_path / "laptop"))
    monkeypatch.chdir(laptop)
    project.cli("import", "catalog", "--edits")
    project.git("-C", laptop, "commit", "--all", "--message", "Take the edit")
    project.cli("run")
    monkeypatch.chdir(project.root)
    sales.commit()
    assert project.cli("run", "--catch-up").rules == ["drift"] and sales.note == "Theirs"


@pytest.mark.parametrize("renamed", ["column", "table"])
@pytest.mark.parametrize("history", ["copied edit", "wiped record"])
def test_what_only_the_versions_protected_is_still_protected_after_a_rename(project, ui, sales, history, renamed):
    text = "Theirs" if history == "copied edit" else "Second"
    ui.edit(NOTE, "Theirs")
    ui.edit(NOTE, "Newer")
    if history == "copied edit":
        sales.push(text)
    else:
        ui.wipe_record("sales")
        ui.forget_versions("sales")
    if renamed == "column":
        sales.build("id", "remark")
        sales.push(columns={"remark": {"description": text, "renamed_from": "note"}})
    else:
        sales.build("id", "note", table="deals")
        sales.push(text, name="shop.deals", renamed_from="sales")
    new = REMARK if renamed == "column" else NOTE._replace(table="deals")
    assert "drift" in project.cli("run").rules and ui.read(new.table)[new] == "Newer"


def test_a_copy_of_an_earlier_edit_is_remembered_when_the_versions_are_gone(project, ui, sales, edited):
    ui.edit(NOTE, "Newer")
    sales.push("Theirs")
    ui.forget_versions("sales")
    assert project.cli("run").rules == ["drift"] and sales.note == "Newer"


@pytest.mark.parametrize("cause", ["renamed column", "renamed table", "no trace"])
def test_a_run_keeps_an_edit_in_the_warehouse_when_the_text_is_not_new(project, bigquery, ui, sales, cause):
    project.config(persist_docs=True)
    sales.push()
    table = "deals" if cause == "renamed table" else "sales"
    if cause == "renamed column":
        sales.build("id", "remark")
        sales.commit(columns={"remark": {"description": "Second", "renamed_from": "note"}})
    elif cause == "renamed table":
        sales.build("id", "note", table="deals")
        sales.commit("Second", name="shop.deals", renamed_from="sales")
    else:
        ui.wipe_record("sales")
        ui.forget_versions("sales")
    bigquery.tables[table_name(f"shop.{table}")]["schema"]["fields"][1]["description"] = "From the console"
    for selector in (["--catch-up"], []):
        assert "drift" in project.cli("run", *selector).rules
    assert bigquery.tables[table_name(f"shop.{table}")]["schema"]["fields"][1]["description"] == "From the console"


def test_an_outdated_default_branch_is_older_even_after_another_branch_has_published(project, ui, sales):
    sales.push("Third")
    project.git("switch", "--create", "topic")
    sales.push(columns={"note": "Third", "id": "Key"})
    ui.edit(NOTE, "Theirs")
    project.git("switch", "main")
    project.git("reset", "--hard", "HEAD~")
    assert project.cli("run").rules == ["drift"] and sales.note == "Theirs"


def test_a_default_branch_called_trunk_publishes_after_a_squashed_branch(project, sales):
    project.git("branch", "--move", "trunk")
    project.git("switch", "--create", "topic")
    sales.push("Tried")
    project.git("switch", "trunk")
    assert sales.push("Third").rules == [] and sales.note == "Third"


def test_a_shallow_detached_checkout_of_any_branchs_tip_counts_as_that_branch(project, sales, tmp_path, monkeypatch):
    project.git("switch", "--create", "live")
    sales.push("Third")
    sales.commit("Fourth")
    project.git("clone", "--depth=1", project.root.as_uri(), clone := str(tmp_path / "clone"))
    project.git("-C", clone, "remote", "set-head", "origin", "--delete")
    project.git("-C", clone, "checkout", "--detach")
    monkeypatch.chdir(clone)
    assert project.cli("run", "--catch-up").rules == [] and sales.note == "Fourth"


def test_an_older_checkout_names_what_it_left_and_does_not_advise_overwriting_it(project, sales):
    project.git("checkout", "HEAD~")
    assert "`note`" in project.cli("plan").problem("drift")["message"]
    status = project.text("status").stdout
    assert "Update this checkout" in status and "--overwrite-edits" not in status


def test_a_change_in_a_linked_folder_is_not_called_unlisted(project, sales):
    project.git("mv", "dags/sql/dw1", "real")
    (project.root / "dags/sql").mkdir(parents=True, exist_ok=True)
    (project.root / "dags/sql/dw1").symlink_to("../../real")
    sales.commit()
    assert sales.push("Third").rules == [] and sales.note == "Third"
