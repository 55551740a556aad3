"""Engineers and stewards edit one table: merging value by value, who and when, and removed keys."""

from datetime import datetime, timezone

import pytest

from events import pull_url
from project import domains, last_journal, tags
from standins.bigquery import table_name

TODAY = datetime.now(timezone.utc).date().isoformat()
SIDECAR = "dags/sql/dw1/orders.yml"
VOCABULARY = {key: ["a", "b", "c"] for key in ("tags", "terms", "groups", "domains", "properties")}
TEXTS = {"email": "The user_id's address", "note": "Free text"}
EVERYTHING = {
    "owners": ["a"],
    "tags": ["a"],
    "terms": ["a"],
    "links": [{"url": "https://example.com/a", "label": "a"}],
    "domain": "a",
    "properties": {"a": "a"},
    "deprecated": {"note": "Old"},
    "upstream": ["shop.raw"],
}


@pytest.fixture
def settings(project, orders):
    def settings(**more):
        project.config(vocabulary=VOCABULARY, **more)
        project.commit()

    settings()
    return settings


@pytest.fixture
def merge(project, gms, settings):
    """Commit the working tree and run as a push does. Another run must then write nothing."""

    def merge(*options, expect=0):
        project.commit()
        result = project.cli("run", "--base", "HEAD~", "--catch-up", *options, expect=expect)
        written = len(gms.written)
        project.cli("run", "--catch-up", expect=expect)
        assert len(gms.written) == written
        return result

    return merge


@pytest.fixture
def published(project, orders, merge, set_up_once):
    def publish():
        project.model("shop.orders", "Orders", TEXTS)
        merge()

    set_up_once(publish)
    return orders


@pytest.mark.parametrize("edit", ["another column", "a comment", "the quoting", "a new tag"])
def test_a_change_leaves_the_edits_to_values_that_it_does_not_alter(project, gms, published, merge, edit):
    gms.edit_column(published, "note", by="ana", description="Checked")
    text = (project.root / SIDECAR).read_text()
    edits = {
        "another column": text.replace("address", "mail"),
        "a comment": f"# Reviewed\n{text}",
        "the quoting": text.replace("Free text", '"Free text"'),
        "a new tag": f"{text}  tags: [a]\n",
    }
    project.write(SIDECAR, edits[edit])
    drift = merge().problem("drift")
    assert gms.shown(published)["note"] == "Checked"
    assert f"by ana on {TODAY}" in drift["message"] and drift["value"]["git"] == "Free text"


def test_an_altered_value_is_written_and_shown_first_with_who_and_when(project, gms, published, merge):
    gms.edit_column(published, "note", by="ana", description="Checked")
    gms.edit_column(published, "id", by="ben", description="A later edit of another column")
    project.model("shop.orders", "All orders", {**TEXTS, "note": "Reworded"})
    plan = project.text("plan", "--base", "HEAD").stdout
    assert plan.index("ana") < plan.index("All orders") and "ben" not in plan
    edits = {change["column"]: change["edit"] for change in merge().changes()}
    assert edits[None] is None and edits["note"]["who"] == "ana" and edits["note"]["when"].startswith(TODAY)
    assert gms.shown(published)["note"] == "Reworded"


def test_nobody_is_named_once_the_catalog_has_forgotten_the_edit(project, gms, published):
    gms.edit_column(published, "note", by="ana", description="Checked")
    for number in range(25):
        gms.edit_column(published, "id", by="ben", description=f"Edit {number}")
    drift = project.cli("run", "--catch-up").problem("drift")
    assert drift["value"]["who"] == drift["value"]["when"] == "" and "ben" not in drift["message"]


def test_text_that_the_editor_only_spelt_differently_is_no_edit(project, gms, published, merge):
    gms.edit_column(published, "email", description="The user\\_id's address\n")
    gms.written.clear()
    assert project.cli("run", "--catch-up").outcomes == project.cli("run", SIDECAR).outcomes == {"orders": "unchanged"}
    assert not [name for _, name in gms.written if name.startswith("editable")]
    project.model("shop.orders", "Orders", {**TEXTS, "email": "Newer"})
    project.commit()
    assert project.cli("run", "--catch-up").rules == [] and gms.shown(published)["email"] == "Newer"


def test_a_listed_entry_that_somebody_removed_is_put_back(project, gms, orders, merge):
    project.model("shop.orders", tags=["a"])
    merge()
    gms.put(orders, "globalTags", tags(), by="ana")
    project.model("shop.orders", tags=["a", "b"])
    notes = {change["new"]: change["note"] for change in merge().changes()}
    assert "by ana" in notes["a"] and "put back" in notes["a"] and notes["b"] == ""


def test_the_warehouse_is_merged_value_by_value_too(project, bigquery, settings, merge):
    settings(persist_docs=True)
    project.model("shop.orders", "Orders", TEXTS)
    merge()
    table = bigquery.tables[table_name("shop.orders")]
    table["description"] = table["schema"]["fields"][2]["description"] = "From the console"
    project.model("shop.orders", "All orders", TEXTS)
    assert merge().problem("drift")["value"]["column"] == "note"
    table = bigquery.tables[table_name("shop.orders")]
    assert (table["description"], table["schema"]["fields"][2]["description"]) == ("All orders", "From the console")


def test_the_report_and_the_journal_name_the_commit_and_the_pull_request(project, actions):
    actions.branch(7)
    project.model("shop.orders", "Orders")
    job = actions.push(push := actions.merge(7)).job
    said = {(saved["commit"], saved["pull_request"]) for saved in (job.saved("report.json"), *job.journal())}
    assert said == {(push["after"], pull_url(7))}


def test_the_plan_says_what_stays_for_every_kind(project, gms, orders, merge):
    project.model("shop.orders", "Orders", {"email": {"description": "Address", "tags": ["b"]}}, **EVERYTHING)
    merge()
    project.model("shop.orders")
    result = merge()
    kept = [problem for problem in result.json["problems"] if problem["rule"].endswith("-kept")]
    assert not result.changes() and all("on_removed: withdraw" in problem["fix"] for problem in kept)
    for word in (*EVERYTHING, "Orders", "Address", "`tags` of `email`"):
        assert any(word in problem["message"] for problem in kept), word


def test_slack_says_what_a_revert_leaves_behind(project, slack, settings, actions):
    for number, listed in enumerate(({"tags": ["a"]}, {}), 1):
        actions.branch(number)
        project.model("shop.orders", **listed)
        actions.push(actions.merge(number))
    text = slack.messages[-1]["text"]
    assert "in sync" not in text and "The catalog keeps" in text and "tags: []" in text


@pytest.mark.parametrize("removal", ["keys", "sidecar", "keys, run skipped", "sidecar, run skipped"])
def test_withdrawing_takes_back_only_what_came_from_git(project, gms, orders, settings, merge, removal):
    settings(on_removed="withdraw")
    before = project.cli("show", "orders").json
    project.model(
        "shop.orders", "Orders", {"email": {"description": "Address", "tags": ["b"]}, "note": "N"}, **EVERYTHING
    )
    merge()
    gms.edit_column(orders, "note", description="Theirs")
    gms.put(orders, "globalTags", {"tags": gms.get(orders, "globalTags")["tags"] + tags("c")["tags"]})
    project.model("shop.orders") if removal.startswith("keys") else (project.root / SIDECAR).unlink()
    if removal.endswith("skipped"):
        project.commit()
    merge()
    after = project.cli("show", orders).json
    assert [value for value in after["values"] if value["origin"] != "ui"] == before["values"]
    assert {value["value"] for value in after["values"] if value["origin"] == "ui"} == {"Theirs", "c"}
    assert "description" not in gms.entries(orders).get("email", {})
    assert not gms.get(orders, "upstreamLineage")["upstreams"]


def test_withdrawing_counts_towards_the_limit_and_can_be_undone(project, gms, orders, settings, merge):
    settings(max_clears=2, directories=[{"path": "dw1", "on_removed": "withdraw"}])
    project.model("shop.orders", "Orders", {"email": "Address"}, tags=["a"])
    merge()
    project.model("shop.orders")
    assert "too-many-clears" in merge(expect=1).rules and gms.description(orders) == "Orders"
    assert len(project.cli("run", "--catch-up", "--force").changes()) == 3 and gms.description(orders) is None
    project.cli("undo", last_journal(project))
    assert (gms.description(orders), gms.shown(orders)["email"]) == ("Orders", "Address")


@pytest.mark.parametrize("fault", ["broken", "excluded", "moved"])
def test_a_sidecar_that_is_not_really_gone_withdraws_nothing(project, gms, published, settings, merge, fault):
    settings(on_removed="withdraw", **({"exclude": ["orders.*"]} if fault == "excluded" else {}))
    if fault == "broken":
        project.write(SIDECAR, "table: [")
    elif fault == "moved":
        for suffix in ("sql", "yml"):
            project.git("mv", f"dags/sql/dw1/orders.{suffix}", f"dags/sql/dw1/sales.{suffix}")
    project.commit()
    project.text("run", "--base", "HEAD~2", "--catch-up")
    project.cli("run", "--catch-up")
    assert gms.description(published) == "Orders"


def test_a_staged_withdrawal_uses_the_project_that_publish_is_given(project, gms, published, settings, monkeypatch):
    project.template(project_ids=["${WAREHOUSE_PROJECT}"])
    settings(on_removed="withdraw")
    (project.root / SIDECAR).unlink()
    project.cli("validate", "--base", "HEAD")
    monkeypatch.setenv("WAREHOUSE_PROJECT", "my-project")
    project.cli("publish")
    assert gms.description(published) is None


def test_the_tokens_user_is_not_blamed_for_this_tools_own_write(project, gms, orders, merge):
    for listed in (["a"], []):
        project.model("shop.orders", tags=listed)
        merge()
    project.git("checkout", "HEAD~")
    assert [change["edit"] for change in project.cli("plan", "--overwrite-edits").changes()] == [None]


def test_the_tokens_user_is_not_blamed_for_what_an_older_checkout_filled_in(project, orders, merge):
    project.model("shop.orders", columns=TEXTS)
    project.commit()
    project.model("shop.orders", columns={"email": "Newer"})
    merge()
    project.git("checkout", "HEAD~")
    project.cli("run", "--catch-up")
    project.git("checkout", "--orphan", "unrelated")
    project.model("shop.orders", columns={"note": "Reworded"})
    project.commit()
    assert [change["edit"] for change in project.cli("plan", "--overwrite-edits").changes()] == [None]


@pytest.mark.parametrize(("on_removed", "left"), [("keep", "ca"), ("withdraw", "c")])
def test_a_removed_key_works_alike_where_the_server_drops_marks(
    project, gms, orders, settings, merge, on_removed, left
):
    gms.attribution = "trimmed"
    settings(on_removed=on_removed)
    gms.put(orders, "globalTags", tags("c"))
    project.model("shop.orders", tags=["a"])
    merge()
    project.model("shop.orders")
    kept = [problem["message"] for problem in merge().json["problems"]]
    assert gms.get(orders, "globalTags") == tags(*left)
    assert kept == ["The sidecar no longer sets `tags`. The catalog keeps `a`."] * (on_removed == "keep")


def test_a_shallow_clone_says_that_it_cannot_withdraw(project, published, settings, tmp_path, monkeypatch):
    project.model("shop.orders")
    settings(on_removed="withdraw")
    assert project.cli("status").rules == []
    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    assert project.cli("status").rules == project.cli("run", "--catch-up").rules == ["not-withdrawn"]


@pytest.fixture
def push(project):
    def push(*options):
        project.commit()
        return project.cli("run", *(options or ["--base", "HEAD~", "--catch-up"]))

    return push


def test_a_persons_first_domain_is_not_withdrawn_although_git_named_it_too(project, gms, orders, push):
    gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    project.config(vocabulary=VOCABULARY, on_removed="withdraw", defaults={"domain": "a"})
    push()
    project.config(vocabulary=VOCABULARY, on_removed="withdraw")
    push()
    assert domains(gms, orders) == "a"


@pytest.mark.parametrize(("first", "last", "text"), [("dw1", "dw2", "Text"), ("dw2", "dw1", None)])
@pytest.mark.parametrize("options", [[], ["--catch-up"]])
def test_a_deleted_sidecars_last_directory_decides_what_stays(project, gms, orders, push, first, last, text, options):
    project.config(directories=[{"path": "dw1", "on_removed": "withdraw"}, "dw2"])
    for directory in (first, last):
        project.git("rm", "dags/sql/*/orders.*")
        project.write("dags/sql/dw1/.keep", "")
        project.write("dags/sql/dw2/.keep", "")
        project.model("shop.orders", "Text", at=f"{directory}/orders")
        push()
    project.git("rm", "dags/sql/*/orders.*")
    push(*options)
    assert gms.description(orders) == text


@pytest.mark.parametrize("place", ["sidecar", "defaults"])
@pytest.mark.parametrize(("remover", "domain"), [("git", "b"), ("steward", "")])
def test_a_withdrawn_domain_is_not_a_persons_removal(project, gms, orders, push, place, remover, domain):
    def catch_up(**keys):
        project.config(vocabulary=VOCABULARY, on_removed="withdraw", defaults=keys if place == "defaults" else {})
        project.model("shop.orders", **(keys if place == "sidecar" else {}))
        push("--catch-up")

    catch_up(domain="a")
    if remover == "steward":
        gms.put(orders, "domains", {"domains": []})
    catch_up()
    assert domains(gms, orders) == ""
    catch_up(domain="b")
    assert domains(gms, orders) == domain


def test_a_persons_domain_stays_when_the_default_that_it_equals_changes(project, gms, orders, push):
    project.config(vocabulary=VOCABULARY, defaults={"domain": "a"})
    push()
    for choice in "ba":
        gms.put(orders, "domains", {"domains": [f"urn:li:domain:{choice}"]})
    project.config(vocabulary=VOCABULARY, defaults={"domain": "b"})
    assert (push().rules, domains(gms, orders)) == (["drift"], "a")
