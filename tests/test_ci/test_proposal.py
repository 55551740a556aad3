"""`propose-edits`: the pull request that brings the catalog's edits into Git."""

import re
import shutil

import pytest
import yaml
from markdown_it import MarkdownIt

from catalog_sync.model.problem import Difference, Location, Problem
from catalog_sync.model.results.commands import ImportedEdits, TakenEdit
from catalog_sync.report import proposal
from project import RECORD_ASPECT
from standins.github import TOKEN
from standins.http import Reply

BRANCH = "catalog-sync/edits"
SIDECAR = "dags/sql/dw1/orders.yml"
PERSON = {"login": "engineer", "type": "User"}


@pytest.fixture
def edit(project, actions, github, gms, orders, set_up_once):
    """Publishes two descriptions, has one edited, and returns the function that edits them."""
    actions.server_url = github.url  # for which the job sends its token with a push

    def publish():
        project.model("shop.orders", columns={"note": "Git's", "email": "Git's"})
        project.commit()
        project.cli("run")

    set_up_once(publish)

    def edit(text, column="note"):
        gms.edit_column(orders, column, by="ana", description=text)

    edit("Ana's")
    return edit


def schedule(actions, *options, **more):
    return actions.run("schedule", "main", "--propose-edits", "--format", "json", *options, **more)


def proposed(project, branch=BRANCH, path=SIDECAR):
    return [column["description"] for column in yaml.safe_load(project.git("show", f"{branch}:{path}"))["columns"]]


def writes(github):
    return [request for request in github.requests if request.method != "GET"]


def add_commit(project, *options):
    project.git("switch", BRANCH)
    project.write("notes.txt", "A person's")
    project.git("add", "notes.txt")
    project.git("commit", *options or ("--message", "Mine"))
    project.git("switch", "main")
    return project.git("rev-parse", BRANCH)


def merge(project, github, number, how="--squash"):
    github.follow_branches()
    before = project.git("rev-parse", "HEAD")
    project.git("merge", how, "--no-commit", BRANCH)
    github.pulls[number] |= {"state": "closed", "merged_at": "2026-01-05T10:00:00Z"}
    return {"before": before, "after": project.commit()}


@pytest.mark.parametrize("how", ["--squash", "--no-ff"])
def test_one_pull_request_follows_the_edits_and_its_merge_writes_only_the_record(
    project, actions, github, gms, edit, how
):
    result = schedule(actions)
    (pull,) = github.pulls.values()
    assert (pull["head"]["ref"], pull["base"]["ref"], proposed(project)) == (BRANCH, "main", ["Ana's", "Git's"])
    assert re.search(r"description of note, edited by ana on 20.*\n- Git's\n\+ Ana's", pull["body"])
    assert pull["html_url"] in result.summary and result.outcomes == {"orders": "drift"}
    assert not result.job.git("status", "--short") and result.job.git("rev-parse", "HEAD") == github.tip("main")

    project.write("README.md", "Another change")
    project.commit()
    github.requests.clear()
    schedule(actions)
    assert not writes(github)

    edit("Also Ana's", "email")
    schedule(actions)
    assert len(github.pulls) == 1 and "+ Also Ana's" in pull["body"] and proposed(project) == ["Ana's", "Also Ana's"]
    assert project.git("rev-parse", f"{BRANCH}^") == github.tip("main")

    gms.written.clear()
    github.requests.clear()
    for result in (actions.push(merge(project, github, 1, how), "--format", "json"), schedule(actions)):
        assert result.outcomes == {"orders": "unchanged"} and result.rules == []
    assert [aspect for _, aspect in gms.written] == [RECORD_ASPECT] and not writes(github)

    edit("Later")
    schedule(actions)
    assert github.pulls[2]["state"] == "open" and proposed(project) == ["Later", "Also Ana's"]


def test_only_a_routine_run_that_asks_for_it_proposes_and_only_drift(project, actions, github, edit):
    actions.run("schedule")
    actions.branch(7)
    actions.pull_request(7, "--propose-edits", "--publish-on", "pull-request")
    actions.push(actions.merge(7), "--propose-edits")
    edit("Git's")
    assert schedule(actions).rules == []
    assert not github.tip(BRANCH) and github.pulls.keys() == {7}


def test_a_manual_run_proposes_too(project, actions, edit):
    actions.run("workflow_dispatch", "main", "--propose-edits")
    assert proposed(project) == ["Ana's", "Git's"]


def test_it_is_closed_when_the_drift_is_gone_and_another_opens_if_that_returns(actions, github, edit):
    schedule(actions)
    edit("Git's")
    assert "was closed" in schedule(actions).problem("edits-proposed")["message"]
    assert github.pulls[1]["state"] == "closed" and not github.tip(BRANCH)
    edit("Ana's")
    schedule(actions)
    assert github.pulls[2]["state"] == "open"


@pytest.mark.parametrize("cause", ["catalog", "sidecar"])
def test_it_stays_open_when_drift_cannot_be_looked_for(project, actions, github, gms, edit, cause):
    schedule(actions)
    if cause == "catalog":
        gms.faults.append(lambda request: Reply(401, {}))
    else:
        project.write(SIDECAR, "version: 1\ntable: {name: orders, dataset_id: shop, typo: 1}")
        project.commit()
    assert "edits-not-proposed" in schedule(actions, expect=3 * (cause == "catalog")).rules
    assert github.pulls[1]["state"] == "open" and "+ Ana's" in github.pulls[1]["body"]


def test_what_a_person_closed_comes_back_only_with_other_edits(project, actions, github, edit):
    schedule(actions)
    github.pulls[1]["state"] = "closed"
    project.git("branch", "-D", BRANCH)
    assert "same edits" in schedule(actions).problem("edits-proposed")["message"] and not github.tip(BRANCH)
    edit("More", "email")
    schedule(actions)
    assert [pull["state"] for pull in github.pulls.values()] == ["closed", "open"]


@pytest.mark.parametrize("text", ["Newer", "Git's"], ids=["update", "close"])
@pytest.mark.parametrize("when", ["before", "amended", "/pulls", "/git-receive-pack"])
def test_a_persons_commit_is_never_overwritten(project, actions, github, edit, when, text):
    schedule(actions)
    edit(text)
    theirs = []

    def race(request):
        if request.path.endswith(when) and not theirs:  # after the fetch, or in the middle of the push
            theirs.append(add_commit(project))

    if when.startswith("/"):
        github.faults.append(race)
    else:
        theirs.append(add_commit(project, *["--amend", "--no-edit"] * (when == "amended")))
    assert "added a commit" in schedule(actions).problem("edits-not-proposed")["message"]
    assert [github.tip(BRANCH)] == theirs
    assert github.pulls[1]["state"] == "open" and proposal.HELD in github.pulls[1]["body"]


@pytest.mark.parametrize("is_merged", [True, False])
def test_a_persons_commit_frees_the_branch_only_by_being_merged(project, actions, github, edit, is_merged):
    schedule(actions)
    theirs = add_commit(project)
    merge(project, github, 1) if is_merged else github.pulls[1].update(state="closed")
    edit("More", "email")
    schedule(actions)
    assert (github.tip(BRANCH) != theirs, 2 in github.pulls) == (is_merged, is_merged)


@pytest.mark.parametrize("text", ["Newer", "Git's"], ids=["update", "close"])
def test_somebody_elses_pull_request_is_left_alone(actions, github, edit, text):
    schedule(actions)
    github.pulls[1]["state"] = "closed"
    github.open_pull(BRANCH, "main", "Mine", github.pulls[1]["body"], PERSON)
    edit(text)
    github.requests.clear()
    assert "/pull/2" in schedule(actions).problem("edits-not-proposed")["message"] and not writes(github)


def test_a_conflict_is_listed_and_changes_no_file(project, actions, github, edit):
    project.model("shop.orders", columns={"note": "The run for this was skipped", "email": "Git's"})
    project.commit()
    schedule(actions)
    assert re.search(r"(?s)### Conflicts.*by ana.*- The run for this was skipped\n\+ Ana's", github.pulls[1]["body"])
    assert not project.git("diff", "main", BRANCH)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"permissions": {"contents": "read", "pull-requests": "write"}}, "`contents: write`"),
        ({"permissions": {"contents": "write", "pull-requests": "read"}}, "`pull-requests: write`"),
        ({"permissions": {"contents": "write"}}, "`pull-requests: write`"),
        ({"actions_may_open_pulls": False}, "Allow GitHub Actions to create and approve pull requests"),
    ],
)
def test_a_missing_permission_is_named_and_fails_nothing(actions, github, edit, setting, named):
    usual = {name: getattr(github, name) for name in setting}
    vars(github).update(setting)
    result = schedule(actions)
    assert named in result.problem("edits-not-proposed")["fix"] and not github.pulls
    assert TOKEN not in result.stdout + result.stderr
    vars(github).update(usual)
    schedule(actions)
    assert github.pulls[1]["state"] == "open"


def test_projects_and_the_jobs_of_a_matrix_each_have_a_branch(project, actions, github, edit):
    for name in ("datasets.yml", "templates", "dags"):
        copy = shutil.copytree if (project.root / name).is_dir() else shutil.copy
        (project.root / "sub").mkdir(exist_ok=True)
        copy(project.root / name, project.root / "sub" / name)
    project.config(directories=["dw1", "dw2"])
    project.model("shop.unbuilt", at="dw2/unbuilt")
    project.commit()
    schedule(actions, "--directory", "dags/sql/dw1")
    schedule(actions, "--directory", "dags/sql/dw2")
    schedule(actions, folder="sub")
    first, second = (pull["head"]["ref"] for pull in github.pulls.values() if pull["state"] == "open")
    assert first.startswith(f"{BRANCH}-dags-sql-dw1-") and second.startswith(f"{BRANCH}-sub-")
    assert [project.git("diff", "--name-only", "main", branch) for branch in (first, second)] == [
        SIDECAR,
        f"sub/{SIDECAR}",
    ]


def test_the_commit_keeps_line_ends_and_holds_nothing_that_the_job_changed(project, actions, github, edit):
    project.write(".gitattributes", "*.yml text eol=crlf\n")
    project.commit()
    schedule(actions)
    assert project.git("diff", "--numstat", "main", BRANCH) == f"1\t1\t{SIDECAR}"

    job = actions.start("schedule")
    job.write(SIDECAR, (job.root / SIDECAR).read_bytes() + b"# An earlier step wrote this\r\n")
    job.cli("ci", "--propose-edits")
    assert not project.git("diff", "main", BRANCH) and "this job has changed the sidecar" in github.pulls[1]["body"]


def test_a_stewards_text_stays_text_and_a_secret_reaches_neither_body_nor_branch(project, actions, github, edit):
    edit("```\n@everyone <img src=x> [link](https://example.com) Closes #1\n````\n# Heading")
    edit(f"The token is {TOKEN}", "email")
    schedule(actions)
    body = github.pulls[1]["body"]
    outside_code = re.sub(r"(?s)<code.*?</code>", "", MarkdownIt().render(body))
    assert "@everyone" in body and not re.search("everyone|img|example.com|Closes|Heading", outside_code)
    assert TOKEN not in body + project.git("log", "--patch", BRANCH) and "The token is ***" in body


def test_the_body_fits_and_many_edits_hide_no_conflict():
    value, place = Difference("description", "note", "é" * 5000, "ü\n" * 5000, "ana", "2026"), Location(SIDECAR)
    conflicts = [Problem("edit-conflict", "", "Choose.", place, value=value)] * 300
    result = ImportedEdits(problems=conflicts, edits=[TakenEdit("shop.orders", place, value)] * 300)
    body = proposal.render(result, 64_000)
    assert len(body.encode()) <= 64_000 and body.count("Not shown") == 2 and "Choose." in body and "shop.orders" in body
