"""What the workflows and the action say: which job has which secrets. test_action.py runs them."""

import os
import re
import subprocess

import pytest
import yaml

from project import CHECKOUT

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
MATRIX = CHECKOUT / "templates/workflows/catalog-sync-matrix.yaml"


@pytest.fixture(params=["bigquery", "postgres", "mysql", "matrix"])
def workflow(request, project):
    if request.param == "matrix":
        return MATRIX
    project.model("shop.orders")
    project.cli("init", "--platform", request.param)
    return project.root / ".github/workflows/catalog-sync.yaml"


def test_only_the_job_in_the_environment_has_credentials_that_write(workflow):
    writing = r"(?:secrets|vars)\.(?:DATAHUB_GMS_TOKEN|GCP_SERVICE_ACCOUNT|(?:POSTGRES|MYSQL)_(?:USER|PASSWORD))"
    whole = yaml.safe_load(workflow.read_text())
    plan, publish = (whole["jobs"][name] for name in ("plan", "publish"))
    others = [job for job in whole["jobs"].values() if job is not publish]
    assert not re.search(f"{writing}|environment", str(others))
    assert publish["environment"] == "catalog-sync" and len(re.findall(writing, str(publish))) >= 2
    assert whole["permissions"] == {} and all(job["timeout-minutes"] for job in whole["jobs"].values())
    assert plan["steps"][1]["env"].keys() == publish["steps"][1]["env"].keys()
    assert plan.get("strategy") == publish.get("strategy")


def test_the_action_has_every_input_that_a_workflow_gives_it(workflow):
    steps = [step for job in yaml.safe_load(workflow.read_text())["jobs"].values() for step in job["steps"]]
    given = {name for step in steps if step["uses"].startswith("OWNER/") for name in step["with"]}
    assert given and given <= ACTION["inputs"].keys()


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
