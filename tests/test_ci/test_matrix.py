"""A job for each directory, and one that speaks for all."""

import pytest

from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import Problem
from catalog_sync.model.results.report import failed_report
from project import urn

DIRECTORIES = ("dw1", "dw2")


@pytest.fixture
def change(project, bigquery, actions):
    project.config(directories=list(DIRECTORIES), vocabulary={"tags": ["new"]})
    bigquery.add("shop.items", {"id": "INTEGER"})
    project.model("shop.items", at="dw2/items")
    project.commit()
    actions.branch(7)
    project.model("shop.orders", "Orders")
    project.model("shop.items", "Items", at="dw2/items")


def notify(jobs, expected):
    """In the last job's environment."""
    reports = [result.job.root / ".catalog-sync/report.json" for result in jobs]
    return jobs[-1].job.cli("notify", "--expect", str(expected), *reports)


def test_one_comment_and_one_reply_cover_every_job(change, actions, gms, github, slack):
    jobs = [actions.pull_request(7, "--directory", f"dags/sql/{name}") for name in DIRECTORIES]
    assert [job.outputs["changed"] for job in jobs] == ["1", "1"] and not github.comments and not slack.messages
    notify(jobs, 2)
    (comment,) = github.comments
    assert "shop.orders" in comment["body"] and "shop.items" in comment["body"] and comment["body"].count("new") == 1

    push = actions.merge(7)
    notify([actions.push(push, "--directory", f"dags/sql/{name}") for name in DIRECTORIES], 2)
    assert [gms.description(urn(name)) for name in ("shop.orders", "shop.items")] == ["Orders", "Items"]
    assert len(slack.messages) == 3 and all(name in slack.messages[-1]["text"] for name in ("orders", "items"))


def test_the_merged_report_names_the_change_even_if_a_job_left_none(change, actions):
    job = actions.pull_request(7, "--directory", "dags/sql/dw1")
    own, merged = job.job.saved("report.json"), notify([job], 2).json
    assert all(own[key] and merged[key] == own[key] for key in ("commit", "base", "pull_request"))


def test_a_job_that_left_no_report_is_a_failure(change, actions, slack):
    notify([actions.push(actions.merge(7), "--directory", "dags/sql/dw1")], 2)
    assert "Failed" in slack.messages[-1]["text"] and "Only 1 of 2 jobs" in slack.messages[-1]["text"]


def test_paths_of_a_manual_run_go_to_their_own_job(change, actions, gms, orders):
    actions.merge(7)
    gms.put(orders, "editableDatasetProperties", {"description": "From the UI"})
    options = "schedule", "main", "--directory", "dags/sql/dw1", "--paths"
    assert "No sidecar was selected" in actions.run(*options, "dags/sql/dw2/items.yml").stdout
    assert "path-not-found" in actions.run(*options, "dags/sql/dw3", expect=2).stdout
    actions.run(*options, "dags/sql")
    assert (gms.description(orders), gms.description(urn("shop.items"))) == ("Orders", None)


def test_a_plan_stays_a_plan_when_the_first_job_could_not_start(change, actions, github):
    first, second = (actions.pull_request(7, "--directory", f"dags/sql/{name}") for name in DIRECTORIES)
    (first.job.root / ".catalog-sync/report.json").write_text(to_json(failed_report("setup", [Problem("git", "No.")])))
    notify([first, second], 2)
    assert "planned, none made" in github.comments[0]["body"]
