"""What Git has held in the past makes no value ours, and an older checkout takes nothing back."""

import shutil
import subprocess
from contextlib import closing

import pytest

from catalog_sync import api
from catalog_sync.git.blobs import Blobs
from catalog_sync.git.commands import Git
from catalog_sync.git.timeline import Timeline
from project import urn

STAMP = {"time": 1, "actor": "urn:li:corpuser:steward"}
VOCABULARY = {key: ["a", "b", "c"] for key in ("tags", "groups", "domains")}


@pytest.fixture
def config(project, orders):
    def config(**settings):
        project.config(vocabulary=VOCABULARY, **settings)

    config()
    return config


def publish(project):
    project.commit()
    return project.cli("run")


def catch_up(project):
    project.commit()
    return project.cli("run", "--catch-up")


def edit(gms, urn, text):
    gms.put(urn, "editableDatasetProperties", {"description": text})


def governance(gms, urn):
    tags, owners, domains = ((gms.get(urn, name) or {}) for name in ("globalTags", "ownership", "domains"))
    lists = [tag["tag"] for tag in tags.get("tags", [])], [owner["owner"] for owner in owners.get("owners", [])]
    return ["".join(urn[-1] for urn in urns) for urns in (*lists, domains.get("domains", []))]


def move(project, folder):
    (project.root / "dags/sql" / folder).mkdir()
    project.git("mv", "dags/sql/dw1/orders.sql", "dags/sql/dw1/orders.yml", f"dags/sql/{folder}")
    project.write("dags/sql/dw1/README", "")


def test_a_default_that_the_sidecar_always_overrode_is_not_from_git(project, gms, orders, config):
    config(defaults={"domain": "a"})
    project.model("shop.orders", domain="b")
    publish(project)
    gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    assert (catch_up(project).outcomes, governance(gms, orders)[2]) == ({"orders": "drift"}, "a")


@pytest.mark.parametrize("namesake", [{"defaults": {"dataset_id": "crm"}}, {"recipe": "templates/dev.yml"}, None])
def test_the_text_of_a_namesake_is_not_from_git(project, gms, orders, config, namesake):
    """The namesake is in another dataset, in another environment, or in a directory that is not listed."""
    project.write("templates/dev.yml", "source: {type: bigquery, config: {project_ids: [my-project], env: DEV}}")
    config(defaults={"dataset_id": "shop"}, directories=["dw1", *([{"path": "dw2", **namesake}] if namesake else [])])
    project.write("dags/sql/dw2/orders.yml", "{version: 1, table: {name: orders, description: Theirs, external: true}}")
    project.model("shop.orders", "Ours")
    project.commit()
    edit(gms, orders, "Theirs")
    assert project.cli("run", "--catch-up", "dags/sql/dw1").rules == ["drift"]


def test_text_that_only_a_side_branch_held_is_not_from_git(project, gms, orders):
    project.model("shop.orders", "Main")
    publish(project)
    project.git("switch", "--create", "topic")
    for text in ("Tried", "Main"):
        project.model("shop.orders", text)
        project.commit()
    project.git("switch", "main")
    project.git("merge", "--no-ff", "--message", "Merge", "topic")
    edit(gms, orders, "Tried")
    assert (catch_up(project).rules, gms.description(orders)) == (["drift"], "Tried")


def test_shared_text_counts_as_it_was_while_the_sidecar_used_it(project, gms, orders):
    def block(text):
        project.write("dags/sql/docs.md", f"{{% docs about %}}{text}{{% enddocs %}}")
        project.commit()

    block("Before it was used")
    block("Used")
    project.model("shop.orders", '{{ doc("about") }}')
    publish(project)
    block("Reworded")
    assert (catch_up(project).rules, gms.description(orders)) == ([], "Reworded")
    edit(gms, orders, "Before it was used")
    assert catch_up(project).rules == ["drift"]


def test_text_in_a_sidecar_that_was_never_valid_is_not_from_git(project, gms, orders):
    project.model("shop.orders", "Never published", misspelt=True)
    project.commit()
    project.model("shop.orders", "Ours")
    edit(gms, orders, "Never published")
    assert catch_up(project).rules == ["drift"]


def test_a_sidecar_that_was_renamed_and_reworded_is_caught_up(project, gms, orders):
    project.model("shop.orders", "First. " * 40)
    publish(project)
    project.git("rm", "dags/sql/dw1/orders.sql", "dags/sql/dw1/orders.yml")
    project.model("shop.orders", "Nothing alike. " * 40, at="dw1/sales")
    assert (catch_up(project).rules, gms.description(orders)[:7]) == ([], "Nothing")


@pytest.mark.parametrize("server", ["kept", "trimmed", "refused"])
def test_a_changed_default_domain_is_caught_up_with_or_without_a_mark(project, gms, orders, config, server):
    gms.domain_associations = server
    results = []
    for domain in "abc":
        config(defaults={"domain": domain, "tags": [domain]})
        results.append((catch_up(project).rules, governance(gms, orders)))
    assert results == [([], ["a", "", "a"]), ([], ["b", "", "b"]), ([], ["c", "", "c"])]


@pytest.mark.parametrize("server", ["kept", "trimmed", "refused"])
def test_a_steward_who_goes_back_to_an_earlier_domain_is_left(project, gms, orders, config, server):
    gms.domain_associations = server
    for domain in "ab":
        project.model("shop.orders", domain=domain)
        publish(project)
    gms.put(orders, "domains", {"domains": ["urn:li:domain:a"]})
    assert (catch_up(project).rules, governance(gms, orders)[2]) == (["drift"], "a")


@pytest.mark.parametrize("selector", [["--base", "HEAD~"], ["--catch-up"]])
def test_a_moved_model_takes_its_new_defaults_and_keeps_peoples_edits(project, gms, orders, config, selector):
    def directory(path, name):
        return {"path": path, "defaults": {"tags": [name], "owners": [name], "domain": name}}

    config(directories=[directory("dw1", "a")])
    project.model("shop.orders", "Ours")
    publish(project)
    edit(gms, orders, "Theirs")
    config(directories=[directory("dw1", "a"), directory("dw2", "b")])
    move(project, "dw2")
    project.commit()
    assert project.cli("run", *selector).rules == ["drift"]
    assert (governance(gms, orders), gms.description(orders)) == (["b", "b", "b"], "Theirs")


def test_a_move_to_a_directory_without_defaults_says_what_stays(project, gms, orders, config):
    config(directories=[{"path": "dw1", "defaults": {"tags": ["a"], "domain": "a"}}, "."])
    publish(project)
    move(project, "dw2")
    assert project.cli("run", "--base", "HEAD").rules == ["value-kept"] * 2


def version(number):
    link = {"url": "https://example.com/runbook", "label": f"Runbook {number}"}
    return {
        "description": f"Text {number}",
        "tags": ["abc"[number]],
        "domain": "abc"[number],
        "links": [link],
        "upstream": [f"raw.source_{number}"],
        "tests": [{"row_count": {"min": number}}, {"condition": {"sql": f"id > {number}"}}],
    }


@pytest.mark.parametrize("on_drift", ["report", "overwrite"])
@pytest.mark.parametrize("later", [0, 2], ids=["revert", "new values"])
def test_an_older_clone_takes_back_nothing_that_a_later_commit_published(
    project, gms, orders, config, tmp_path, later, on_drift
):
    config(on_drift=on_drift)
    for number in (0, 1):
        project.model("shop.orders", **version(number))
        publish(project)
    older = shutil.copytree(project.root, tmp_path / "older")
    project.model("shop.orders", **version(later))
    publish(project)
    gms.written.clear()
    assert (api.run(project=older).tables[0].outcome, gms.written) == ("drift", [])


def test_catch_up_takes_back_what_an_earlier_commit_published(project, gms, orders, config):
    project.model("shop.orders", **version(0))
    publish(project)
    project.model("shop.orders", **version(1))
    assert "drift" not in catch_up(project).rules
    assert project.cli("plan").changes() == []
    assert [edge["dataset"] for edge in gms.get(orders, "upstreamLineage")["upstreams"]] == [urn("raw.source_1")]


@pytest.mark.parametrize("on_drift", ["report", "overwrite"])
def test_an_older_checkout_that_fills_a_pending_column_stays_older(project, gms, bigquery, orders, config, on_drift):
    config(on_drift=on_drift)
    for text in ("A", "B", "A"):
        project.model("shop.orders", columns={"id": text, "soon": "Soon"})
        publish(project)
    project.git("checkout", "HEAD~")
    bigquery.add("shop.orders", {"id": "INTEGER", "soon": "STRING"})
    for _ in range(2):
        assert project.cli("run", "--catch-up").rules == ["drift"]
        assert gms.shown(orders) == {"id": "A", "soon": "Soon"}


@pytest.mark.parametrize("on_drift", ["report", "overwrite"])
@pytest.mark.parametrize("values", [(True, False, True), (True, False, True, False)], ids=["deprecated", "restored"])
def test_an_older_checkout_leaves_a_later_deprecation(project, gms, orders, config, on_drift, values):
    config(on_drift=on_drift)
    for deprecated in values:
        project.model("shop.orders", deprecated=deprecated)
        publish(project)
    project.git("checkout", "HEAD~")
    gms.written.clear()
    assert (project.cli("run", "--catch-up").rules, gms.written) == (["drift"], [])


def test_a_deprecation_leaves_the_description_and_its_author(project, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "Theirs", "lastModified": STAMP})
    project.cli("run", project.model("shop.orders", deprecated=True))
    assert gms.description(orders) == "Theirs"
    assert gms.get(orders, "editableDatasetProperties")["lastModified"].items() >= STAMP.items()


@pytest.fixture
def commit_tags(project, config, monkeypatch):
    def commit_tags(names, day):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-01-{day:02}T00:00:00Z")
        project.model("shop.orders", tags=list(names))
        return project.commit()

    return commit_tags


@pytest.mark.parametrize(("published", "rules", "stored"), [("first", [], "ab"), ("last", ["drift"], "a")])
def test_a_shallow_clone_goes_by_the_commits_times(
    project, gms, orders, commit_tags, tmp_path, monkeypatch, published, rules, stored
):
    first = commit_tags("a", day=1)
    commit_tags("ab", day=2)
    project.git("clone", "--depth", "1", project.root.as_uri(), str(tmp_path / "clone"))
    last = commit_tags("a", day=3)
    project.git("checkout", first if published == "first" else last)
    project.cli("run")  # the first commit's job may end after the next merge
    monkeypatch.chdir(tmp_path / "clone")
    assert (project.cli("run", "--catch-up").rules, governance(gms, orders)[0]) == (rules, stored)


def test_a_descendant_is_later_whatever_its_clock_said(project, gms, orders, commit_tags):
    commit_tags("ab", day=2)
    commit_tags("a", day=1)
    project.cli("run")
    project.git("checkout", "HEAD~")
    assert (project.cli("run", "--catch-up").rules, governance(gms, orders)[0]) == (["drift"], "a")


@pytest.mark.parametrize("is_cloned", [False, True])
def test_a_run_from_an_unmerged_branch_does_not_hold_back_the_default_branch(
    project, gms, orders, config, commit_tags, tmp_path, monkeypatch, is_cloned
):
    config(on_drift="overwrite")
    commit_tags("a", day=1)
    project.git("switch", "--create", "topic")
    commit_tags("b", day=2)
    project.cli("run")
    project.git("switch", "main")
    if is_cloned:
        project.git("clone", "--single-branch", project.root.as_uri(), str(tmp_path / "clone"))
        monkeypatch.chdir(tmp_path / "clone")
    assert (project.cli("run", "--catch-up").rules, governance(gms, orders)[0]) == ([], "a")


def test_an_older_branch_takes_back_nothing_from_the_default_branch(project, gms, orders, commit_tags):
    commit_tags("ab", day=1)
    project.git("branch", "topic")
    commit_tags("a", day=2)
    project.cli("run")
    project.git("switch", "topic")
    assert (project.cli("run", "--catch-up").rules, governance(gms, orders)[0]) == (["drift"], "a")


def test_the_histories_of_many_files_do_not_take_a_git_process_each(project, monkeypatch):
    paths = [project.model(f"shop.t{number}", f"Text {number}") for number in range(30)]
    project.commit()
    with closing(Blobs(project.root)) as blobs:
        timeline, started, start = Timeline(Git(project.root), blobs, "*.yml"), [], subprocess.Popen
        monkeypatch.setattr(subprocess, "Popen", lambda command, **keys: started.append(1) or start(command, **keys))
        for path in paths:
            contents = [content for _, content in timeline.read(timeline.spans[path])]
            assert contents == [(project.root / path).read_bytes()]
    assert len(started) == 1
