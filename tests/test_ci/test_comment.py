"""The pull request's comment, summary and annotations."""

import re
import shutil
import time
from itertools import cycle

import pytest
from markdown_it import MarkdownIt

from catalog_sync.model.codec import to_json
from reports import HOSTILE, big_report, hostile_report, table
from standins.github import primary_limit, secondary_limit
from standins.http import Reply

PERSON = {"login": "engineer", "type": "User"}


def notify(actions, report):
    job = actions.start(
        "pull_request", number=12, head="", author="engineer", head_repository="acme/warehouse", target="main"
    )
    job.write("report.json", to_json(report).encode())
    result = job.text("notify", "report.json")
    assert result.code == 0
    return actions.finish(job, result)


@pytest.mark.slow
def test_a_huge_plan_is_one_comment_with_losses_first_among_many_others(actions, github):
    for number in range(150):
        github.comment(12, f"Comment {number}", PERSON)
    notify(actions, big_report())
    result = notify(actions, big_report())
    (body,) = github.ours(12)
    assert len(body) < 65_536 and len(result.summary.encode()) < 1024 * 1024
    assert body.index("shop.t1999") < body.index("<details><summary><b>Routine") < body.index("shop.t0000")
    left_out = int(re.search(r"Not shown: ([\d,]+) routine changes", body)[1].replace(",", ""))
    assert body.count("\n@@ ") + left_out == 2000
    assert body.endswith("(https://github.example/acme/warehouse/actions/runs/2)</sub>\n")


def test_text_from_users_stays_text(actions, github):
    result = notify(actions, hostile_report())
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(github.ours(12)[0].partition("\n")[2])
    inline = [child for token in tokens for child in token.children or []]
    outside_code = " ".join(token.content for token in [*tokens, *inline] if token.type.startswith(("text", "html")))
    assert not re.search("@|#1|<img|evil|Injected", outside_code)
    assert not [token for token in [*tokens, *inline] if token.type in ("table_open", "image", "link_open")][1:]
    assert all(line in "".join(t.content for t in tokens if t.type == "fence") for line in HOSTILE.splitlines())
    assert [line.split()[0] for line in result.commands] == ["::error"]
    assert "%0A::add-mask" in result.commands[0] and "file=dags/a%2Cb%3A%3A%0A" in result.commands[0]
    assert "##[" not in result.stdout + result.stderr


def test_json_output_starts_no_command_and_means_the_same(actions):
    result = notify(actions, hostile_report()).job.cli("notify", "report.json")
    assert "##[" not in result.stdout and result.changes()[0]["new"] == HOSTILE


def test_an_edit_at_the_end_of_a_long_text_is_shown(project, actions, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "word " * 2000 + "before"})
    actions.branch(12)
    project.model("shop.orders", "word " * 2000 + "after")
    summary = actions.pull_request(12).summary
    assert "before\n" in summary and "after\n" in summary


def test_no_comment_until_a_model_is_touched_and_none_left_standing(project, actions, github, slack):
    actions.branch(12)
    project.write("README.md", "Words")
    actions.pull_request(12)
    assert github.comments == slack.messages == []

    project.write("dags/sql/dw1/orders.sql", "EXECUTE IMMEDIATE 'SELECT 2'")
    hint = "::warning title=stale-sidecar,file=dags/sql/dw1/orders.sql"
    assert any(command.startswith(hint) for command in actions.pull_request(12).commands)
    assert "SQL changed, and its sidecar did not" in github.ours(12)[0]

    project.write("dags/sql/dw1/orders.sql", "SELECT 1")
    actions.pull_request(12)
    ((comment,), (reply,)) = github.ours(12), slack.ours(slack.messages[0]["ts"])
    assert "No sidecar was selected" in comment and "No sidecar was selected" in reply


@pytest.mark.parametrize("personal_token", [False, True])
def test_a_persons_copy_of_the_comment_is_not_overwritten(actions, github, personal_token):
    if personal_token:
        github.user = {"login": "robot-account", "type": "User"}
    notify(actions, big_report(1))
    github.comments[0]["user"] = PERSON
    copied = github.comments[0]["body"]
    for tables in (2, 3):
        notify(actions, big_report(tables))
    assert (github.comments[0]["body"], len(github.ours(12))) == (copied, 1)


def test_a_refused_comment_is_a_warning_and_a_rate_limit_is_waited_out(project, actions, github):
    actions.branch(12)
    project.model("shop.orders", "New")
    github.read_only = True
    result = actions.pull_request(12)
    assert "::warning title=not-delivered::The pull request comment" in result.commands[0] and "+ New" in result.summary

    github.read_only = False
    limits = iter([Reply(403, headers={"Retry-After": 0}), Reply(429, headers={"Retry-After": 0})])
    github.faults.append(lambda _: next(limits, None))
    assert (actions.pull_request(12).commands, len(github.ours(12))) == ([], 1)


def test_annotations_of_a_project_in_a_folder_lead_from_the_repositorys_root(actions, monkeypatch):
    job = actions.start("schedule")
    job.model("shop.orders", None)
    job.cli("validate", expect=1)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(job.root.parent))
    assert "file=warehouse/dags/sql/dw1/orders.yml" in job.text("notify").stdout


def test_a_wide_table_of_losses_is_cut_and_not_left_out(actions, github):
    report = big_report(1)
    report.tables[0].changes += [table("t", "옛 " * 700, "새 " * 700, f"c{n}").changes[0] for n in range(40)]
    notify(actions, report)
    (body,) = github.ours(12)
    assert "replace text of c0" in body and re.search(r"Not shown: \d+ replaced edits", body)


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr("catalog_sync.ci.web.sleep", waits.append)
    return waits


@pytest.mark.parametrize("status", [403, 429])
def test_each_rate_limit_is_waited_for_as_github_asks(actions, github, waits, status):
    secondary = [secondary_limit(status), secondary_limit(status), secondary_limit(status, retry_after=7)]
    limits = iter([*secondary, None, primary_limit(status, time.time() + 90)])
    github.faults.append(lambda _: next(limits, None))
    assert (notify(actions, big_report(1)).commands, len(github.ours(12))) == ([], 1)
    assert waits[:3] == [60, 120, 7] and 60 < waits[3] <= 91


@pytest.mark.parametrize(
    "replies",
    [
        [primary_limit(403, time.time() + 36_000)],
        [secondary_limit(403)],
        [secondary_limit(429, retry_after=0)],
        [secondary_limit(429, retry_after=200), None],
    ],
)
def test_a_rate_limit_that_lasts_is_a_warning(actions, github, waits, replies):
    limits = cycle(replies)
    github.faults.append(lambda _: next(limits))
    (warning,) = notify(actions, big_report(1)).commands
    assert "rate limit" in warning and "pull-requests: write" not in warning and sum(waits) <= 300


def test_two_projects_keep_their_own_comment_and_reply(project, actions, github, slack):
    for name in ("dags", "templates"):
        shutil.copytree(project.root / name, project.root / "finance" / name)
    project.write("finance/datasets.yml", "- dw1")
    project.commit()
    actions.branch(12)
    sidecar = project.model("shop.orders", "From finance")
    shutil.copy(project.root / sidecar, project.root / "finance" / sidecar)
    project.model("shop.orders", "From the root")

    def said():
        return zip(github.ours(12), slack.ours(slack.messages[0]["ts"]), strict=True)

    for folder in (".", "finance", "dags"):
        actions.pull_request(12, folder=folder)
    root, finance = said()
    assert all("From the root" in text for text in root)
    assert all("From finance" in text and "`finance`" in text for text in finance)
    # Comments and replies of earlier releases start like this, and must still be found.
    assert root[0].startswith("<!-- catalog-sync e3b0c442 -->\n") and root[1].startswith("*Catalog changes* for <")

    job = actions.pull_request(12, folder="finance").job
    for fail in (actions.fail_to_install, lambda: job.cli("notify", "missing.json")):
        fail()
        same, changed = said()
        assert same == root and all("Failed" in new and new != old for new, old in zip(changed, finance, strict=True))
        finance = changed


def test_the_projects_folder_is_counted_from_the_clone_or_else_the_workspace(actions, github, monkeypatch):
    job = notify(actions, big_report(1)).job
    monkeypatch.setenv("GITHUB_WORKSPACE", str(job.root.parent))
    job.cli("notify", "report.json")
    assert len(github.ours(12)) == 1
    shutil.rmtree(job.root / ".git")  # the last job of a matrix has no clone
    job.cli("notify", "report.json")
    assert "`warehouse`" in github.ours(12)[1]
