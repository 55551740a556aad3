"""The workflows and the action: which job runs, with which secrets, and what it does."""

import json
import os
import re
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest
import yaml

from project import CHECKOUT
from standins.gms import TOKEN, is_write

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
PLAIN, MATRIX = (CHECKOUT / f"templates/workflows/catalog-sync{end}.yaml" for end in ("", "-matrix"))
ONE_JOB = CHECKOUT / "tests/workflows/one-job.yaml"  # as `init` used to write it


def evaluate(expression, contexts):
    """Evaluates the part of GitHub's expression language that these files use."""

    def look_up(match):
        value = reduce(lambda found, key: (found or {}).get(key), match[0].split("."), contexts)
        return repr(value or "")

    python = expression.strip("${} ").replace("!cancelled()", "True").replace("&&", "and").replace("||", "or")
    return eval(re.sub(r"\b[a-z]+(\.[\w-]+)+", look_up, python))


def filled(settings, contexts):
    return {
        name: re.sub(r"\$\{\{.*?\}\}", lambda match: str(evaluate(match[0], contexts)), str(value))
        for name, value in settings.items()
    }


def jobs_for(file, event, payload):
    jobs, contexts = yaml.safe_load(file.read_text())["jobs"], {"github": {"event_name": event, "event": payload}}
    return {name: job for name, job in jobs.items() if evaluate(job.get("if", "True"), contexts)}


def run_workflow(file, secrets):
    """Runs the action's own step for the event that `actions` started last, with what the workflow gives it."""
    payload = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_text())
    (job,) = jobs_for(file, os.environ["GITHUB_EVENT_NAME"], payload).values()
    contexts = {"secrets": secrets[job.get("environment")], "vars": dict(os.environ)}
    contexts |= {
        "github": {"token": os.environ["GITHUB_TOKEN"]},
        "steps": {"version": {"outputs": {"venv": sys.prefix}}},
    }
    use = job["steps"][1]
    assert use["with"].keys() <= ACTION["inputs"].keys()
    defaults = {name: declared.get("default", "") for name, declared in ACTION["inputs"].items()}
    contexts["inputs"] = filled(defaults | use["with"], contexts)
    variables = os.environ | filled(use["env"] | STEPS["sync"]["env"], contexts)
    subprocess.run(["bash", "-eo", "pipefail", "-c", STEPS["sync"]["run"]], env=variables, check=True)


@pytest.mark.parametrize("file", [PLAIN, ONE_JOB], ids=lambda file: file.stem)
def test_a_workflow_plans_and_then_publishes(project, actions, gms, github, slack, orders, file):
    shared = {"SLACK_BOT_TOKEN": os.environ["SLACK_BOT_TOKEN"], "DATAHUB_READ_TOKEN": "a-token-that-only-reads"}
    writing = shared | {"DATAHUB_GMS_TOKEN": TOKEN}
    secrets = {None: writing} if file == ONE_JOB else {None: shared, "catalog-sync": writing}
    actions.branch(12)
    project.model("shop.orders", "New")
    head = project.commit()
    fields = {"author": "engineer", "head_repository": "acme/warehouse", "target": "main"}
    actions.start("pull_request", head, number=12, head=head, **fields)
    gms.token = TOKEN if file == ONE_JOB else shared["DATAHUB_READ_TOKEN"]
    run_workflow(file, secrets)
    assert "+ New" in github.ours(12)[0] and not any(map(is_write, gms.requests))

    gms.token = TOKEN
    actions.start("push", branch="main", message="", **actions.merge(12))
    run_workflow(file, secrets)
    assert gms.description(orders) == "New" and "synced, 1 change" in slack.messages[-1]["text"]


@pytest.fixture(params=["bigquery", "postgres", "mysql", "matrix"])
def workflow(request, project):
    if request.param == "matrix":
        return MATRIX
    project.model("shop.orders")
    project.cli("init", "--platform", request.param)
    return project.root / ".github/workflows/catalog-sync.yaml"


def test_only_the_job_in_the_environment_has_credentials_that_write(workflow):
    writing = r"(?:secrets|vars)\.(?:DATAHUB_GMS_TOKEN|GCP_SERVICE_ACCOUNT|(?:POSTGRES|MYSQL)_(?:USER|PASSWORD))"
    for event, payload in [("pull_request", {"pull_request": {"state": "open"}}), ("merge_group", {})]:
        jobs = jobs_for(workflow, event, payload)
        assert jobs.keys() - {"notify"} == {"plan"} and not re.search(f"{writing}|environment", str(jobs))
    for event in ("push", "schedule", "workflow_dispatch"):
        jobs = jobs_for(workflow, event, {})
        assert jobs.keys() - {"notify"} == {"publish"} and jobs["publish"]["environment"] == "catalog-sync"
        assert len(re.findall(writing, str(jobs))) >= 2
    assert jobs_for(workflow, "pull_request", {"pull_request": {"state": "closed"}}) == {}

    whole = yaml.safe_load(workflow.read_text())
    assert whole["permissions"] == {} and all(job["timeout-minutes"] for job in whole["jobs"].values())
    plan, publish = (whole["jobs"][name] for name in ("plan", "publish"))
    assert plan["steps"][1]["env"].keys() == publish["steps"][1]["env"].keys()
    assert plan.get("strategy") == publish.get("strategy")


@pytest.mark.parametrize("platform", ["postgres", "mysql"])
def test_both_jobs_install_another_warehouse_and_neither_signs_in_to_google(project, platform):
    project.model("shop.orders")
    project.cli("init", "--platform", platform)
    text = (project.root / ".github/workflows/catalog-sync.yaml").read_text()
    assert text.count(f"extras: {platform}") == 2 and not re.search("GCP_|id-token", text)


def test_init_names_an_unusual_default_branch_for_the_workflow_and_the_environment(project):
    project.git("checkout", "-b", "trunk")
    project.model("shop.orders")
    project.commit()
    assert any("limit it to the branch `trunk`" in problem["fix"] for problem in project.cli("init").json["problems"])
    text = (project.root / ".github/workflows/catalog-sync.yaml").read_text()
    assert "branches: [trunk]" in text and "main" not in text


def test_a_failed_upload_fails_no_job():
    in_matrix = [step for job in yaml.safe_load(MATRIX.read_text())["jobs"].values() for step in job["steps"]]
    uploads = [step for step in [*ACTION["runs"]["steps"], *in_matrix] if "upload-artifact" in step.get("uses", "")]
    assert [step.get("continue-on-error") for step in uploads] == [True] * 3


def test_two_jobs_of_a_matrix_never_give_their_artifacts_the_same_name(tmp_path):
    variables = {"GITHUB_ACTION_PATH": str(CHECKOUT), "GITHUB_OUTPUT": str(tmp_path / "output"), "GITHUB_JOB": "plan"}
    for _ in range(2):
        # Among 256 jobs, two usually draw the same $RANDOM.
        subprocess.run(["bash", "-c", f"RANDOM=1\n{STEPS['version']['run']}"], env=os.environ | variables, check=True)
    assert len(set(re.findall("artifact=(.*)", (tmp_path / "output").read_text()))) == 2
