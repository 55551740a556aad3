"""`validate` repeats a verdict only while all that it rests on stays the same."""

import json
import shutil
import subprocess
import sys

import pytest

from catalog_sync.frameworks.dbt.framework import Dbt
from catalog_sync.frameworks.seam import Request
from project import CHECKOUT
from test_frameworks.dbt_shop import write_files

SQL = "dags/sql/dw1/orders.sql"
MISSING = ["column-in-sql"]


def without_unlisted(rules):
    """A column that gets another name in the SQL is also one that the sidecar lacks."""
    return [rule for rule in rules if rule != "column-in-sidecar"]


@pytest.fixture
def check(project, runs):
    """Gives a function that fills the cache, makes a change, and returns the rules that `validate` then reports."""
    project.model("shop.orders", "Orders.", {"id": "The key."}, sql="SELECT 1 AS id")

    def check(change):
        project.commit()
        assert project.cli("validate").rules == []
        runs.agree("validate")
        assert "orders" in runs.left_out
        change()
        runs.agree("validate")
        return without_unlisted(runs.agree("validate").rules)

    return check


def test_the_sidecar(project, check):
    assert check(lambda: project.model("shop.orders", columns={"no": "No."}, sql=None)) == MISSING


def test_the_sql(project, check):
    assert check(lambda: project.write(SQL, "SELECT 1 AS other")) == MISSING


def test_deleted_sql(project, check):
    assert check((project.root / SQL).unlink) == ["missing-sql"]


def test_the_sql_of_a_model_far_upstream(project, check):
    project.write(SQL, "SELECT * FROM shop.middle")
    project.model("shop.middle", sql="SELECT * FROM shop.first")
    project.model("shop.first", sql="SELECT 1 AS id")
    assert check(lambda: project.model("shop.first", sql="SELECT 1 AS other")) == MISSING


def test_a_new_model_upstream(project, check):
    project.write(SQL, "SELECT * FROM shop.first")
    assert check(lambda: project.model("shop.first", sql="SELECT 1 AS other")) == MISSING


def test_a_model_that_a_wildcard_comes_to_match(project, check):
    project.write(SQL, "SELECT * FROM `shop.sales_*`")
    assert check(lambda: project.model("shop.sales_eu", sql="SELECT 1 AS other")) == MISSING


@pytest.mark.parametrize("path", ["dags/sql/outer.inc", "dags/sql/inner.inc", "dags/sql/dw1/outer.inc"])
def test_an_include(project, check, path):
    project.write(SQL, "SELECT 1 AS {% include 'outer.inc' %}")
    project.write("dags/sql/outer.inc", "{% include 'inner.inc' %}")
    project.write("dags/sql/inner.inc", "id")
    assert check(lambda: project.write(path, "other")) == MISSING


def test_an_include_whose_name_is_worked_out_is_read_every_time(project, runs):
    project.model("shop.orders", columns={"id": "The key."}, sql="SELECT 1 AS {% include 'name' ~ '.inc' %}")
    for name, rules in (("id", []), ("other", MISSING)):
        project.write("dags/sql/name.inc", name)
        assert without_unlisted(runs.agree("validate").rules) == rules


def test_a_macro(project, check):
    project.write(SQL, "{% from 'macros.j2' import key %}SELECT 1 AS {{ key() }}")
    project.write("dags/sql/macros.j2", "{% macro key() %}id{% endmacro %}")
    assert check(lambda: project.write("dags/sql/macros.j2", "{% macro key() %}other{% endmacro %}")) == MISSING


def test_a_variable(project, check, monkeypatch):
    monkeypatch.setenv("COLUMN", "id")
    project.config(sql={"params": {"column": "${COLUMN}"}})
    project.write(SQL, "SELECT 1 AS {{ params.column }}")
    assert check(lambda: monkeypatch.setenv("COLUMN", "other")) == MISSING


def test_a_rule(project, check):
    assert check(lambda: project.config(rules={"owner-required": "warn"})) == ["owner-required"]


def test_the_baseline(project, check):
    project.config(rules={"owner-required": "warn"})
    project.cli("validate", "--update-baseline")
    assert check((project.root / "catalog-sync-baseline.yml").unlink) == ["owner-required"]


def test_shared_text(project, check):
    project.model("shop.orders", '{{ doc("orders") }}')
    project.write("dags/sql/docs.md", "{% docs orders %}Orders.{% enddocs %}")
    assert check(lambda: project.write("dags/sql/docs.md", "")) == ["unknown-doc"]


def test_the_recipe(project, check):
    assert check(lambda: project.template(env="DEV")) == []
    assert ",DEV)" in str(project.saved("targets.json"))


def test_a_second_sidecar(project, check):
    assert set(check(lambda: project.model("shop.orders", at="dw1/twin"))) == {"duplicate-table"}


def test_a_sensitive_tag_upstream(project, check):
    project.write(SQL, "SELECT id FROM shop.first")
    project.model("shop.first", sql="SELECT 1 AS id")
    tagged = {"id": {"tags": ["pii"]}}
    assert check(lambda: project.model("shop.first", columns=tagged, sql=None)) == ["sensitive-upstream"]


def test_a_warning_is_repeated(project, runs):
    project.config(rules={"owner-required": "warn"})
    project.model("shop.orders", sql="SELEC")
    project.cli("validate")
    assert len(runs.agree("validate").rules) == 2 and runs.left_out == {"orders"}


def test_the_tools_version_follows_its_source(tmp_path):
    source = shutil.copytree(CHECKOUT / "sync/catalog_sync/cache", tmp_path / "catalog_sync/cache")
    (tmp_path / "catalog_sync/__init__.py").touch()

    def version():
        code = "from catalog_sync.cache.keys import tool_version; print(tool_version())"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    first = version()
    assert version() == first
    (source.parent / "rules.py").write_text("LIMIT = 2")
    assert version() != first


@pytest.fixture(scope="module")
def dbt_files(dbt, tmp_path_factory):
    """A project with the manifest that the real dbt gave for it."""
    root = tmp_path_factory.mktemp("dbt")
    output = "{type: bigquery, method: oauth, project: my-project, dataset: shop}"
    files = {
        "dbt_project.yml": "{name: shop, profile: shop}",
        "profiles.yml": f"shop: {{target: prod, outputs: {{prod: {output}}}}}",
        "macros/key.sql": "{% macro key() %}{{ env_var('PREFIX', '') }}{{ var('name', 'id') }}{% endmacro %}",
        "models/orders.sql": "SELECT 1 AS {{ key() }}",
        "models/schema.yml": "models: [{name: orders, columns: [{name: id, description: The key.}]}]",
    }
    write_files(root, files)
    (root / "manifest.json").write_text(json.dumps(Dbt().manifest(Request(root, "."))))
    return root


@pytest.mark.parametrize("changed", ["macro", "variable", "environment", "column"])
def test_dbt(project, dbt_files, check, monkeypatch, changed):
    settings = {"root": ".", "directories": ["models"], "manifest": "manifest.json"}
    shutil.copytree(dbt_files, project.root, dirs_exist_ok=True)
    project.config(**settings)
    manifest = project.root / "manifest.json"
    changes = {
        "macro": lambda: manifest.write_text(manifest.read_text().replace("'name', 'id'", "'name', 'other'")),
        "variable": lambda: project.config(**settings, sql={"vars": {"name": "other"}}),
        "environment": lambda: monkeypatch.setenv("PREFIX", "other_"),
        "column": lambda: manifest.write_text(manifest.read_text().replace('"id"', '"other"')),
    }
    assert check(changes[changed]) == MISSING


def test_a_struct_that_is_copied_from_upstream_is_kept(project, check):
    project.model("shop.first", sql="SELECT STRUCT(STRUCT(1 AS id) AS inner_part) AS part")
    project.model("shop.orders", columns={"part.inner_part.id": "The key."}, sql="SELECT part FROM shop.first")
    project.config(rules={"column-in-sidecar": "off"})
    assert check(lambda: project.model("shop.orders", columns={"part.no": "No."}, sql=None)) == MISSING
