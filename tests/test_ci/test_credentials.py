"""A workflow's own sign-in to Google leaves a file at the top of the checkout, which Git does not ignore."""

import json

import pytest

from project import everything_saved
from test_frameworks.test_dataform import SETTINGS

FILE = "gha-creds-ef801c3bb35b52e5.json"
SECRET = "hunter2"
DBT = {"dbt_project.yml": "name: dw\nprofile: dw", "models/a.sql": "SELECT 1 AS id"}
DATAFORM = {"workflow_settings.yaml": SETTINGS, "definitions/a.sqlx": 'config {type: "view"}\nSELECT 1 AS id'}


def sign_in(project):
    source = {"url": "https://token.example", "headers": {"Authorization": f"Bearer {SECRET}"}}
    project.write(FILE, json.dumps({"type": "external_account", "credential_source": source}))


def write(project, files, **settings):
    for path, text in files.items():
        project.write(path, text)
    root = "models" if "dbt_project.yml" in files else "definitions"
    project.config(root=root, directories=["."], defaults={"dataset_id": "shop"}, **settings)


def test_a_template_cannot_include_it(project):
    sign_in(project)
    project.model("shop.a", sql=f"{{% include '{FILE}' %}}")
    result = project.cli("validate")
    assert "Git ignores" in result.problem("sql-understood")["message"] and SECRET not in result.stdout


@pytest.mark.parametrize("name", ["a.sql", "a.yml", "a.md"])
def test_a_link_cannot_lead_to_it(project, name):
    sign_in(project)
    project.model("shop.a", "{{ doc('a') }}" if name == "a.md" else "Text")
    link = project.root / "dags/sql/dw1" / name
    link.unlink(missing_ok=True)
    link.symlink_to(project.root / FILE)
    output = project.text("validate").stdout
    assert "Git ignores" in output and SECRET not in output


@pytest.mark.parametrize(
    ("files", "setting"),
    [(DBT, "manifest"), (DATAFORM, "manifest"), (DBT, "recipe")],
    ids=["dbt", "dataform", "recipe"],
)
def test_a_setting_that_names_it_gets_an_error_that_does_not_quote_it(project, files, setting):
    write(project, files, **{setting: FILE})
    sign_in(project)
    result = project.text("validate", "--verbose")
    assert result.code == 2 and SECRET not in result.stdout + result.stderr + everything_saved(project)


def test_a_dataform_project_cannot_require_it(project, dataform):
    reader = f'publish("b", {{description: JSON.stringify(require("../{FILE}"))}}).query("SELECT 1 AS id");'
    write(project, DATAFORM | {"definitions/b.js": reader})
    dataform.install(project.root)
    sign_in(project)
    result = project.text("validate")
    assert "Cannot find module" in result.stdout and SECRET not in result.stdout + everything_saved(project)


def test_it_is_no_change_to_a_project(project, dataform):
    write(project, DATAFORM | {".gitignore": "node_modules"})
    dataform.install(project.root)
    project.commit()
    sign_in(project)
    result = project.text("validate", "--base", "HEAD", "--verbose")
    assert result.stderr.count("Asking Dataform") == 1, result.stderr
