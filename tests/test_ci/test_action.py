"""The action and the workflows that use it, under the real act, with the real Gitea as the Git server."""

import json
import shutil
import threading
from pathlib import Path

import pytest
import yaml

import events
from project import CHECKOUT, Project, urn
from standins.gms import TOKEN, is_write
from standins.http import HANG_UP, Reply
from workflows import gitea as gitea_server
from workflows.act import Act
from workflows.programs import wheels
from workflows.repository import READ_TOKEN, WORKFLOW, Repository

pytestmark = pytest.mark.slow

PROFILES = "dw: {outputs: {prod: {type: bigquery, method: oauth, project: my-project, dataset: shop}}}"
RESULTS = "catalog-sync-results-"
# A later step of the job, which shows what the action left.
AFTERWARDS = {
    "if": "always()",
    "env": {"OUTPUTS": "${{ toJSON(steps.action.outputs) }}"},
    "run": """python3 -c 'import json, os
print(json.dumps({"step": "afterwards", **json.loads(os.environ["OUTPUTS"]), "variables": dict(os.environ)}))
' >> "$STUBS_LOG" """,
}


@pytest.fixture(scope="module")
def gitea():
    with gitea_server.start() as server:
        yield server


@pytest.fixture(scope="module")
def first_job(gitea, tmp_path_factory):
    """The runner, and the only job that installs everything. It fails, since its project has no datasets.yml."""
    folder = tmp_path_factory.mktemp("runner")
    act, project = Act(folder), Project(folder / "repository")
    project.write(WORKFLOW, (CHECKOUT / "templates/workflows/catalog-sync.yaml").read_bytes())
    (project.root / "datasets.yml").unlink()
    repository = Repository(project, gitea, act)
    repository.give_inputs({"workload-identity-provider": ""})
    run = repository.start("schedule", expect=1)
    yield act, act.cache, run
    shutil.rmtree(folder)


@pytest.fixture
def repository(project, orders, slack, gitea, first_job, tmp_path):
    """It has the workflow that `init` writes. Its cache is as the first job left it."""
    act, first_cache, _ = first_job
    act.cache = shutil.copytree(first_cache, tmp_path / "cache")
    project.cli("init")
    repository = Repository(project, gitea, act)

    def look_afterwards(jobs):
        for job in jobs.values():
            job["steps"][-1]["id"] = "action"
            job["steps"].append(AFTERWARDS)

    repository.edit_workflow(look_afterwards)
    repository.commit_to_main()
    return repository


def installs(run, step):
    return [facts for facts in run.did(step) if not facts["key"].startswith(RESULTS)]


def results(run, step):
    return [facts["key"] for facts in run.did(step) if facts["key"].startswith(RESULTS)]


def outputs(run):
    (afterwards,) = run.did("afterwards")
    return [int(afterwards[name]) for name in ("changed", "pending", "failed")]


def assert_credentials_were_kept_safe(run, account):
    (afterwards,), (upload,) = run.did("afterwards"), run.did("upload")
    variables = afterwards["variables"]
    assert [facts["account"] for facts in run.did("sign-in")] == [account]
    assert not [name for name in upload["workspace"] if name.startswith("gha-creds")]
    names = ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GHA_CREDS_PATH", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE")
    assert {str(Path(variables[name]).parent) for name in names} == {variables["RUNNER_TEMP"]}
    assert run.did("sign-out") == [{"step": "sign-out", "found": True}]
    assert not [file for file in run.artifacts.rglob("*") if file.is_file() and "PRIVATE KEY" in file.read_text()]


def test_a_pull_request_its_merge_and_a_scheduled_run_that_proposes_an_edit(repository, project, gms, slack, orders):
    thread = slack.card(repository.pull_url())
    sidecar = project.model("shop.orders", "New")
    gms.token = READ_TOKEN
    planned = repository.pull_request()
    (comment,) = repository.comments(1)
    assert "+ New" in comment and not any(map(is_write, gms.requests)) and outputs(planned) == [1, 0, 0]
    assert_credentials_were_kept_safe(planned, "reader")
    assert installs(planned, "restore") and results(planned, "restore") and not planned.did("save")

    gms.token = TOKEN
    merged = repository.merge()
    assert gms.description(orders) == "New" and "synced, 1 change" in slack.ours(thread)[-1]
    assert_credentials_were_kept_safe(merged, "writer")
    (artifact,) = merged.artifacts.iterdir()
    assert json.loads((artifact / "report.json").read_text())["exit_code"] == 0 and any(artifact.glob("runs/*.jsonl"))
    assert results(merged, "restore") and results(merged, "save") and not installs(merged, "save")

    gms.put(orders, "editableDatasetProperties", {"description": "From the UI"})
    repository.give_inputs({"propose-edits": True})
    scheduled = repository.start("schedule")
    (proposal,) = repository.api("pulls?state=open")
    project.git("fetch", "--quiet", "origin", proposal["head"]["ref"])
    assert project.git("diff", "--name-only", "main", "FETCH_HEAD") == sidecar
    assert "From the UI" in project.git("show", f"FETCH_HEAD:{sidecar}") and gms.description(orders) == "From the UI"
    assert results(scheduled, "save") and not results(scheduled, "restore")


def test_the_workflow_of_one_job_that_init_used_to_write_still_works(repository, project, gms, orders):
    project.write(WORKFLOW, (CHECKOUT / "tests/workflows/one-job.yaml").read_bytes())
    project.model("shop.orders", "New")
    repository.pull_request()
    assert "+ New" in repository.comments(1)[0] and not any(map(is_write, gms.requests))
    repository.merge()
    assert gms.description(orders) == "New"


@pytest.mark.parametrize("who", [{"head_repository": "stranger/fork"}, {"actor": "dependabot[bot]"}], ids=str)
def test_a_pull_request_with_no_secrets_is_only_validated(repository, project, gms, slack, who):
    project.model("shop.orders", "New")
    run = repository.pull_request(**who)
    assert "Only validation ran" in run.log and not run.did("sign-in") and not run.did("save")
    assert repository.comments(1) == gms.requests == slack.requests == []


def test_a_matrix_speaks_once_for_all_its_jobs(repository, project, gms, bigquery, slack):
    text = (CHECKOUT / "templates/workflows/catalog-sync-matrix.yaml").read_text()
    is_first = "matrix.directory == 'dags/sql/dw1'"
    # act does not know these two values.
    project.write(WORKFLOW, text.replace("strategy.job-total", "2").replace("strategy.job-index", is_first))
    repository.edit_workflow(lambda jobs: jobs["plan"].pop("outputs"))  # act gives a skipped job's as they are typed
    repository.edit_workflow(lambda jobs: jobs["publish"]["strategy"].update({"max-parallel": 1}))  # one runner
    project.config(directories=["dw1", "dw2"])
    bigquery.add("shop.items", {"id": "INTEGER"})
    project.model("shop.orders", "Orders")
    project.model("shop.items", "Items", at="dw2/items")
    run = repository.push()
    assert [gms.description(urn(name)) for name in ("shop.orders", "shop.items")] == ["Orders", "Items"]
    (message,) = slack.ours()
    assert "orders" in message and "items" in message and "Failed" not in message
    assert len(results(run, "save")) == 2 and not results(run, "restore"), "each directory has its own"

    def lose_a_report(jobs):
        jobs["publish"]["steps"][-1]["if"] = is_first

    repository.edit_workflow(lose_a_report)
    again = repository.push()
    assert "Only 1 of 2 jobs" in slack.ours()[-1] and sorted(results(again, "restore")) == sorted(results(run, "save"))


def test_a_job_that_fails_saves_its_install_compiled(first_job):
    *_, run = first_job
    (saved,) = installs(run, "save")
    assert "There is no datasets.yml" in run.log
    assert any(Path(saved["copy"]).glob("lib/*/site-packages/sqlglot/__pycache__/parser.*.pyc"))


@pytest.mark.parametrize("failing", ["restore", "unpack"])
def test_a_failed_install_is_reported_and_never_saved(repository, slack, tmp_path, failing):
    """After `unpack`, the command is there but cannot start."""
    (tmp_path / "only-uv").mkdir()
    for wheel in wheels("action").glob("uv-*"):
        (tmp_path / "only-uv" / wheel.name).symlink_to(wheel)
    repository.variables["PIP_FIND_LINKS"] = tmp_path / "only-uv"
    run = repository.push(expect=1, failing=failing)
    (message,) = slack.ours()
    assert "Failed at *install*" in message and "No solution found" in message and outputs(run) == [0, 0, 1]
    assert not run.did("save") and not run.did("sign-in")


def test_a_failed_sign_in_is_reported_and_leaves_no_credentials(repository, slack):
    run = repository.push(expect=1, failing="sign-in")
    assert "Signing in to Google Cloud failed" in slack.ours()[0] and not run.did("save")
    assert_credentials_were_kept_safe(run, "writer")


@pytest.mark.parametrize(("event", "messages"), [("push", 1), ("pull_request", 0)])
def test_a_cancelled_job_is_reported_if_it_publishes(repository, first_job, project, gms, slack, event, messages):
    act, *_ = first_job
    only_once, finished = threading.Lock(), threading.Event()

    def cancel(request):
        if only_once.acquire(blocking=False):
            act.cancel()
        finished.wait(60)
        return HANG_UP

    def keep_the_action_going(jobs):
        """GitHub goes on with a cancelled action's remaining steps. act does so only with this condition."""
        for job in jobs.values():
            job["steps"][1]["if"] = "always()"

    repository.edit_workflow(keep_the_action_going)
    gms.faults.append(cancel)
    project.model("shop.orders", "New")
    run = getattr(repository, event)(expect=None)
    finished.set()
    assert ["It may have written" in text for text in slack.ours()] == [True] * messages
    assert outputs(run) == [0, 0, 1] and not run.did("save")


def test_a_failed_sync_saves_its_results_and_the_next_job_gets_the_newest(repository, project, gms, slack):
    project.model("shop.orders", "New")
    gms.faults.append(lambda request: is_write(request) and Reply(403))
    failed = repository.push(expect=1)
    assert len(slack.ours()) == 1 and outputs(failed) == [0, 0, 1]

    gms.faults.clear()
    by_hand = repository.start("workflow_dispatch")
    assert results(by_hand, "restore") == results(failed, "save") != results(by_hand, "save") != []
    variables = by_hand.did("afterwards")[0]["variables"]
    assert {str(Path(facts["path"]).parent) for facts in by_hand.did("restore")} == {variables["RUNNER_TEMP"]}


def test_no_other_branch_saves_results(repository):
    assert not repository.start("workflow_dispatch", "topic").did("save")
    repository.give_inputs({"branch": "develop"})
    assert not repository.push().did("save")


@pytest.mark.parametrize("inputs", [{"working-directory": "dags"}, {"environment": "DEV"}], ids=str)
def test_each_project_and_environment_has_its_own_results(repository, inputs):
    repository.give_inputs(inputs)
    run = repository.push(expect=None)
    assert results(run, "save") and not results(run, "restore")


def test_a_failure_of_the_cache_or_of_the_upload_fails_no_job(repository, project, gms, orders):
    project.model("shop.orders", "New")
    run = repository.push(failing="restore-results,save,upload")
    assert gms.description(orders) == "New" and outputs(run) == [1, 0, 0]
    assert run.log.count("Failed but continue next step") == 3


def test_the_workflow_for_a_dbt_project_installs_dbt_and_its_packages(repository, project, gms):
    for path in ("datasets.yml", WORKFLOW):
        (project.root / path).unlink()
    shutil.rmtree(project.root / "dags")
    project.write("dw/dbt_project.yml", "name: dw\nprofile: dw")
    project.write("dw/packages.yml", "packages: [local: ../shared]")
    project.write("dw/profiles.yml", PROFILES)
    project.write("dw/models/orders.sql", "SELECT {{ shared.key() }}")
    project.write("dw/models/schema.yml", "models: [{name: orders, description: Old}]")
    project.write("shared/dbt_project.yml", "name: shared")
    project.write("shared/macros/key.sql", "{% macro key() %}1 AS id{% endmacro %}")
    project.write(".gitignore", "dbt_packages")
    project.commit()
    project.cli("init")
    keeps_its_python = {"run": '[[ $(command -v python3) != "$RUNNER_TEMP"/* ]]'}
    repository.edit_workflow(lambda jobs: jobs["plan"]["steps"].append(keeps_its_python))
    repository.commit_to_main()
    repository.variables |= {"PIP_FIND_LINKS": wheels("dbt"), "PIP_NO_COMPILE": "0"}  # for pip, 0 turns compiling off

    project.write("dw/models/schema.yml", "models: [{name: orders, description: New}]")
    gms.token = READ_TOKEN
    run = repository.pull_request()
    (comment,) = repository.comments(1)
    assert "+ New" in comment and "not fully checked" not in comment
    assert [facts["version"] for facts in run.did("setup-python")] == ["3.11"]


@pytest.mark.parametrize("template", ["catalog-sync.yaml", "catalog-sync-matrix.yaml"])
def test_only_what_is_merged_starts_the_job_that_can_write(tmp_path, template):
    act, workflow = Act(tmp_path), yaml.safe_load((CHECKOUT / "templates/workflows" / template).read_text())
    workflow["on"] = workflow.pop(True)
    for job in workflow["jobs"].values():
        job["steps"] = [{"run": 'echo "{\\"step\\": \\"$GITHUB_JOB\\"}" >> "$STUBS_LOG"'}]

    def started(event, **fields):
        names = (
            "number",
            "author",
            "head",
            "head_repository",
            "target",
            "base",
            "branch",
            "before",
            "after",
            "message",
        )
        payload = events.payload(event, **dict.fromkeys(names, 1), **fields)
        run = act.run(yaml.safe_dump(workflow), event, payload, variables={}, secrets={}, settings={})
        assert run.code == 0, run.log
        return {facts["step"] for facts in run.steps}

    last = workflow["jobs"].keys() & {"notify"}
    for event in ("pull_request", "merge_group"):
        assert started(event) == {"plan", *last}
    for event in ("push", "schedule", "workflow_dispatch"):
        assert started(event) == {"publish", *last}
    assert started("pull_request", action="edited", state="closed") == set()
