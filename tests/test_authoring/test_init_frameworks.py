"""`init` and `doctor` with dbt and Dataform. Tests that need no answer from either run without them."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from project import TEMPLATE

WORKFLOW = ".github/workflows/catalog-sync.yaml"
PROFILES = """
dw:
  target: dev
  outputs:
    dev: {type: bigquery, method: oauth, project: acme-dev, dataset: me}
    prod: {type: bigquery, method: oauth, project: acme, dataset: shop}
"""
DBT = {"dbt_project.yml": "name: dw\nprofile: dw", "models/tests/a.sql": "SELECT '${x}' AS id", "macros/m.sql": ""}
DATAFORM = {"dataform.json": "{}", "definitions/a.sqlx": "SELECT ${x}"}


@pytest.fixture
def write(project):
    for path in ("datasets.yml", TEMPLATE):
        (project.root / path).unlink()

    def write(folder, files):
        for path, text in files.items():
            project.write(f"{folder}/{path}", text)

    return write


@pytest.fixture
def no_tools(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in filter(shutil.which, ("git", "actionlint")):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


def text_of(project, path):
    return (project.root / path).read_text()


def install_scripts(project):
    """Give the script of each step that comes between the checkout and the action. Both jobs have the same."""
    plan, publish = (job["steps"][1:-1] for job in yaml.safe_load(text_of(project, WORKFLOW))["jobs"].values())
    assert plan == publish and "secrets." not in str(plan)
    return [step["run"] for step in plan if "run" in step]


@pytest.mark.parametrize("folder", [".", "data/dw"])
@pytest.mark.parametrize(("files", "models"), [(DBT, "models"), (DATAFORM, "definitions")], ids=["dbt", "dataform"])
def test_five_lines_are_enough_even_if_the_tool_is_missing(project, write, no_tools, folder, files, models):
    write(folder, files | {"integration_tests/dbt_project.yml": "", "integration_tests/models/b.sql": ""})
    assert project.cli("init", "--catalog", "openmetadata").problem("framework-failed")["level"] == "warning"
    config = text_of(project, "datasets.yml")
    assert len(config.splitlines()) <= 5 and ("# defaults" in config) == (files is DBT)
    expected = {"root": os.path.normpath(f"{folder}/{models}"), "directories": ["."], "inherit": True}
    assert yaml.safe_load(config).items() > expected.items()
    failed = [each for each in project.cli("doctor", expect=2).json["findings"] if each["status"] == "failed"]
    assert len(failed) == 1 and "not on PATH" in failed[0]["message"]


def test_a_stray_query_beside_a_project_is_not_listed(project, write, no_tools):
    write("dw", DBT | {f"models/m{number}.sql": "SELECT 1" for number in range(21)} | {"profiles.yml": PROFILES})
    project.write("functions/report/find.sql", "SELECT 1 AS id")
    project.cli("init")
    assert yaml.safe_load(text_of(project, "datasets.yml"))["root"] == "dw/models"
    assert "[acme]" in text_of(project, TEMPLATE) and "defaults" not in text_of(project, "datasets.yml")


def test_plain_sql_and_both_tools_can_share_a_repository(project, write, no_tools):
    write("the dw", DBT | {"uv.lock": '[[package]]\nname = "dbt-core"\nversion = "1.10.8"\n'})
    write("ads", DATAFORM | {"package.json": '{"dependencies": {"@dataform/core": "2.0.1"}}', "package-lock.json": ""})
    write(".", {"sql/a.sql": "SELECT '{day}' AS day", "requirements.txt": "# dbt-bigquery==1.0\ndbt-bigquery==1.10.2"})
    assert "of 1 model can be read" in project.text("init").stdout
    config = yaml.safe_load(text_of(project, "datasets.yml"))
    styles = {entry["path"]: entry.get("sql", config["sql"])["placeholders"] for entry in config["directories"]}
    assert styles == {"ads/definitions": "jinja", "sql": "format", "the dw/models": "jinja"}

    for_dbt, for_dataform = install_scripts(project)
    assert '"dbt-core==1.10.8" "dbt-bigquery==1.10.2"' in for_dbt and "cd './the dw'" in for_dbt
    assert "@dataform/cli@2" in for_dataform and "cd ./ads && npm ci" in for_dataform
    subprocess.run(
        [f"{sys.prefix}/bin/zizmor", "--offline", "--quiet", pinned(project)],
        check=True,
    )
    if shutil.which("actionlint"):  # `.ci/run` installs it
        subprocess.run(["actionlint", WORKFLOW], check=True)


def pinned(project):
    return project.write(WORKFLOW, text_of(project, WORKFLOW).replace("@COMMIT", f"@{'a1' * 20}"))


@pytest.mark.slow
def test_dbt_is_asked_for_the_project_and_doctor_shows_the_target(project, write, dbt, gms, bigquery):
    source = """sources: [{name: raw, database: "{{ env_var('NOT_SET', 'acme-dev') }}", tables: [{name: a}]}]"""
    write("dw", DBT | {"profiles.yml": PROFILES, "models/sources.yml": source})
    write("dw", {"models/b.sql": "{{ config(database='acme-marts') }} SELECT 1 AS id"})
    output = project.text("init").stdout
    assert "dbt builds 2 tables and reads 1 more" in output and "`acme-dev`" in output
    assert sorted(yaml.safe_load(text_of(project, TEMPLATE))["source"]["config"]["project_ids"]) == [
        "acme",
        "acme-marts",
    ]
    (finding,) = [each for each in project.cli("doctor").json["findings"] if each["subject"] == "dbt"]
    assert finding["status"] == "ok" and "prod (acme.shop, from profiles.yml)" in finding["message"]
