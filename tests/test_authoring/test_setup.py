"""`init`, `doctor`, the skill and the pre-commit hook."""

import json
import re
import shlex
import shutil
import sys
from subprocess import CalledProcessError

import pytest
import yaml

from project import CHECKOUT, TEMPLATE, urn


@pytest.fixture
def bare(project):
    (project.root / "datasets.yml").unlink()
    for folder in ("templates", "dags"):
        shutil.rmtree(project.root / folder)
    return project


def test_from_only_sql_to_a_synced_change(bare, gms, bigquery):
    bigquery.add("acme-dw.sales.orders", {"id": "INTEGER: The key"})
    model = bare.write("etl/sql/sales/orders.sql", "CREATE TABLE `acme-dw.sales.orders` AS SELECT 1 AS id")
    for path in ("etl/sql/ops/deep/jobs.sql", "tests/fixture.sql", ".venv/x.sql"):
        bare.write(path, "SELECT 1")
    bare.git("checkout", "-b", "master")
    bare.commit()
    assert len(bare.cli("init").json["files"]) == 5
    directories = [{"path": "ops"}, {"path": "sales", "defaults": {"dataset_id": "sales"}}]
    settings = yaml.safe_load((bare.root / "datasets.yml").read_text())
    assert settings == {"root": "etl/sql", "directories": directories, "inherit": True}
    assert "branches: [master]" in (bare.root / ".github/workflows/catalog-sync.yaml").read_text()
    ((schema, globs),) = json.loads((bare.root / ".vscode/settings.json").read_text())["yaml.schemas"].items()
    assert (bare.root / schema).is_file() and "etl/sql/sales/**/*.{yml,yaml}" in globs
    for command in (["doctor"], ["draft", model], ["run"]):
        bare.cli(*command)
    assert gms.entries(urn("acme-dw.sales.orders"))["id"]["description"] == "The key"


def test_init_overwrites_nothing_and_says_what_is_left_to_do(project):
    project.model("shop.orders")
    project.write(".vscode/settings.json", "// mine\n{}")
    project.commit()
    assert "yaml.schemas" in project.text("init").stdout and project.git("diff") == ""
    assert project.cli("init").json["files"] == []


OLD_WORKFLOW = (CHECKOUT / "tests/workflows/one-job.yaml").read_text()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("datahub-metadata-sync.yaml", b"jobs: {sync: {uses: acme/shared/.github/workflows/sync.yaml@v1}}"),
        ("docs.yml", OLD_WORKFLOW.encode()),
        ("docs.yml", OLD_WORKFLOW.replace("\n", "\r\n").encode("utf-16")),
        ("docs.yaml", OLD_WORKFLOW.replace("OWNER/catalog-sync", "acme/our-fork").encode()),
        ("docs.yaml", b'jobs: {sync: {steps: [{uses: "acme/catalog-sync@v1"}]}}'),
        ("docs.yaml", b"jobs:\n  sync:\n    steps:\n      - uses: ./tools/catalog-sync\n"),
        ("docs.yaml", b"jobs:\n  sync:\n    steps:\n      - run: |\n          .venv/bin/catalog-sync publish\n"),
    ],
    ids=["old name", "renamed", "utf-16", "fork", "quoted", "copied in", "command"],
)
def test_init_adds_no_second_workflow(project, name, content):
    project.model("shop.orders")
    path = project.write(f".github/workflows/{name}", content)
    result = project.cli("init")
    assert [file.name for file in (project.root / ".github/workflows").iterdir()] == [name]
    (about_it,) = [problem for problem in result.json["problems"] if "workflows" in str(problem["location"])]
    assert (about_it["rule"], about_it["location"]["path"]) == ("file-kept", path)


def test_a_workflow_that_publishes_nothing_does_not_stand_in_for_ours(project):
    project.model("shop.orders")
    project.write(".github/workflows/lint.yaml", "# uses: acme/catalog-sync@v1\nsteps: [run: catalog-sync validate]")
    project.write(".github/workflows/old.yaml.disabled", OLD_WORKFLOW)
    (project.root / ".github/workflows/gone.yaml").symlink_to("nowhere")
    project.cli("init", "--catalog", "openmetadata")
    assert "datahub" not in (project.root / ".github/workflows/catalog-sync.yaml").read_text().lower()


def test_init_refuses_a_repository_with_no_models(bare):
    assert bare.cli("init", expect=2).rules == ["config"]


def test_the_skills_commands_run_as_written(project, orders):
    (file,) = project.cli("init", "--skill").json["files"]
    _, front, body = (project.root / file["path"]).read_text().split("---\n", 2)
    assert file["path"].split("/")[-2] == yaml.safe_load(front)["name"] == "datahub-metadata"
    body = body.replace("PATH", "dags/sql/dw1/orders.sql").replace("BASE", "main").replace("COLUMN", "id")
    project.model("shop.orders", sql="SELECT 1 AS id")
    commands = re.findall(r"^catalog-sync (.*)", body, re.MULTILINE)
    assert [project.text(*shlex.split(command, comments=True)).code for command in commands] == [0] * 8


(HOOK,) = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())


def hook(project, *arguments, expect):
    return project.cli(*HOOK["entry"].split()[1:], *arguments, expect=expect)


def places(result):
    return [problem["location"]["path"] for problem in result.json["problems"] if problem["level"] == "error"]


def copy_to(project, *folders):
    for folder in folders:
        for name in ("dags", "templates"):
            shutil.copytree(project.root / name, project.root / folder / name)
        project.write(f"{folder}/datasets.yml", "- dw1")


def test_the_pre_commit_hook_fails_on_a_bad_sidecar(project):
    sidecar = project.model("shop.orders", descripton="Text")
    assert re.search(HOOK["files"], sidecar) and places(hook(project, expect=1)) == [sidecar]


def test_the_hook_checks_every_project_of_the_repository(project):
    sidecar = project.model("shop.orders", descripton="Text")
    copy_to(project, "finance", "teams/sales", "ignored")
    project.write(".gitignore", "ignored")
    (project.root / "finance/.github/datahub").mkdir(parents=True)
    (project.root / "finance/datasets.yml").rename(project.root / "finance/.github/datahub/datasets.yml")
    project.commit()
    below = [f"finance/{sidecar}", f"teams/sales/{sidecar}"]
    assert places(hook(project, expect=1)) == [sidecar, *below]
    assert places(hook(project, "finance/dags", expect=1)) == below[:1]
    assert hook(project, "nowhere/orders.yml", expect=2).rules == ["path-not-found"]

    (project.root / "datasets.yml").unlink()
    assert places(hook(project, expect=1)) == below
    hook(project, "--base", "HEAD", expect=0)
    project.write(below[1], "version: 1\ntable: {")
    project.write("broken/datasets.yml", "directories: [")
    assert places(hook(project, "--base", "HEAD", expect=2)) == ["broken/datasets.yml", below[1]]


def test_the_hook_passes_over_other_files_named_datasets(project):
    project.model("shop.datasets", "A table of datasets")
    project.write("other/datasets.yml", "- name: {{ another_tool }}")
    assert list(hook(project, expect=0).outcomes) == ["datasets"]
    assert list(hook(project, "dags/sql/dw1", expect=0).outcomes) == ["datasets"]
    (project.root / "datasets.yml").unlink()
    assert hook(project, expect=2).rules == ["config"]


@pytest.mark.parametrize("is_linked", [False, True])
def test_the_hook_sees_only_the_commits_changes_when_git_runs_it(project, tmp_path, is_linked):
    project.model("shop.old", descripton="An old mistake")
    sidecar = f"finance/{project.model('shop.orders')}"
    copy_to(project, "finance")
    project.commit()
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{sys.prefix}/bin/{HOOK['entry']} --base HEAD")
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    if is_linked:
        project.git("worktree", "add", tmp_path / "linked")
        project.root = tmp_path / "linked"
    project.write(sidecar, "version: 1\ntable: {")
    with pytest.raises(CalledProcessError) as refusal:
        project.commit()
    assert sidecar in refusal.value.stderr and "old.yml" not in refusal.value.stderr


def statuses(project, *options, expect=0):
    findings = project.cli("doctor", *options, expect=expect).json["findings"]
    return {finding["subject"]: f"{finding['status']}: {finding['message']} {finding['fix']}" for finding in findings}


def test_a_healthy_set_up_passes_and_nothing_changes(project, gms, slack, orders, monkeypatch):
    gms.ci_key = "firewall-key-123"
    monkeypatch.setenv("DATAHUB_CI_KEY", gms.ci_key)
    slack.messages.clear()
    found = statuses(project, "--daily-recipe", TEMPLATE)
    assert {text.split(":")[0] for text in found.values()} == {"ok"} and len(found) == 12
    assert "v1.7.0" in found["DataHub"] and "corpuser:robot" in found["Token"]
    assert gms.written == slack.messages == []


@pytest.mark.parametrize(
    ("fault", "subject", "said", "code"),
    [
        ("gms.token = 'other'", "DataHub", "DATAHUB_GMS_TOKEN", 3),
        ("gms.ci_key = 'other'", "DataHub", "DATAHUB_CI_KEY", 3),
        ("gms.checks_versions = False", "Writes", "wrong version", 3),
        ("gms.gives_versions = False", "Writes", "no aspect versions", 3),
        ("gms.read_only.add(orders)", "Writes", "edit datasets", 3),
        ("project.template(env='DEV')", "URNs", "`env: PROD`", 2),
        ("project.model('SHOP.orders')", "URNs", "convert_urns_to_lowercase", 2),
        ("project.template(env='${UNSET_ENV}')", "Recipe", "UNSET_ENV", 2),
        ("bigquery.denied.add(('shop', 'get'))", "Warehouse", "metadataViewer", 3),
        ("bigquery.denied.add(('shop', 'dataset'))", "Warehouse", "bigquery.datasets.get", 3),
        ("project.config(schemas_from='queries'); bigquery.may_create_jobs = False", "Warehouse", "jobUser", 3),
        ("slack.scopes.remove('channels:history')", "Slack", "channels:history", 3),
        ("monkeypatch.setenv('SLACK_CHANNEL_ID', '#data')", "Slack", "not its name", 3),
    ],
)
def test_each_failure_says_what_to_change(
    project, gms, bigquery, slack, orders, monkeypatch, fault, subject, said, code
):
    exec(fault, locals())
    found = statuses(project, expect=code)[subject]
    assert found.startswith("failed") and said in found


def test_a_missing_scope_to_post_is_found_without_posting(project, slack, orders):
    slack.scopes.remove("chat:write")
    assert "Give it `chat:write`" in project.text("doctor").stdout


def test_the_daily_recipes_harmful_settings_are_named_with_their_lines(project, orders):
    daily = """
        source:
          type: bigquery
          config:
            env: DEV
            capture_table_label_as_tag: true
            domain: {sales: {allow: [".*"]}}
        transformers:
          - {type: simple_add_dataset_ownership}
          - {type: simple_add_dataset_tags, config: {semantics: PATCH}}
    """
    findings = project.cli("doctor", "--daily-recipe", project.write("daily.yml", daily), expect=2).json["findings"]
    messages = [finding["message"] for finding in findings if finding["subject"] == "Daily recipe"]
    assert [message.split(":")[1] for message in messages[:3]] == ["5", "6", "8"] and ",DEV)" in messages[3]


def test_straight_after_init_a_wrong_env_is_found_by_the_files_names(project, orders):
    (project.root / "dags/sql/dw1/orders.yml").unlink()
    project.template(env="DEV")
    assert "`env: PROD`" in statuses(project, expect=2)["URNs"]


def test_lineage_needs_an_incremental_daily_run(project, orders):
    project.config(lineage=True)
    assert "incremental_lineage: true" in statuses(project, "--daily-recipe", TEMPLATE, expect=1)["Daily recipe"]
