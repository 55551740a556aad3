"""How dbt is run: for which target, with what it may see, and what is said when it fails."""

from dataclasses import replace
from pathlib import Path

import pytest

from catalog_sync.frameworks.dbt.framework import Dbt
from catalog_sync.frameworks.dbt.target import choose_target
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.problem import ConfigError

from .dbt_shop import write_files


@pytest.fixture
def asked(tmp_path):
    write_files(tmp_path / "dbt", {"dbt_project.yml": "{name: shop, profile: shop}", "models/a.sql": "SELECT 1 AS id"})
    return Request(tmp_path, "dbt", project="my-project", dataset="shop")


def failure(request):
    with pytest.raises(ConfigError) as caught:
        Dbt().ask(request)
    assert caught.value.problem.rule == "framework-failed"
    return caught.value.problem


BOTH = "{dev: &a {project: p, dataset: a}, prod_ci: *a, prod: {<<: *a, dataset: b}}"
UNSET = """{main: {database: "{{ env_var('NOT_SET') }}", schema: s}}"""


@pytest.mark.parametrize(
    ("outputs", "given", "shown"),
    [
        (BOTH, {}, "prod (p.b, from profiles.yml)"),
        (BOTH, {"name": "dev"}, "dev (p.a, from profiles.yml)"),
        (BOTH, {"name": "live", "project": "q", "schema": "c"}, "live (q.c, from profiles.yml)"),
        (UNSET, {}, "main (my-project.s, from profiles.yml)"),
        ("{dev: {project: p, dataset: a}}", {}, "prod (my-project.shop, from datasets.yml)"),
    ],
)
def test_the_target_is_productions_unless_the_settings_say_otherwise(asked, outputs, given, shown):
    write_files(asked.root, {"dbt/profiles.yml": f"shop: {{target: dev, outputs: {outputs}}}"})
    assert str(choose_target(replace(asked, sql={"values": {"target": given}}), {})) == shown


def test_a_broken_profile_is_not_replaced_by_a_guess(asked):
    write_files(asked.root, {"dbt/profiles.yml": "shop:\n\toutputs: {}"})
    assert str(failure(asked).location) == "dbt/profiles.yml:2:1"


def test_a_missing_dbt_is_named_with_the_way_to_install_it(asked, monkeypatch):
    monkeypatch.setenv("PATH", str(asked.root))
    assert "dbt-bigquery" in failure(asked).fix


@pytest.mark.parametrize("content", [None, "", "[]", "{}", '{"metadata": {}, "nodes": {"a": {}}}'])
def test_a_manifest_that_cannot_be_read_is_named(asked, content):
    if content is not None:
        write_files(asked.root, {"saved.json": content})
    problem = failure(replace(asked, manifest=Path("saved.json")))
    assert (problem.location.path, problem.fix) == ("saved.json", "Write it again with `dbt parse`.")


def test_dbt_is_stopped_at_its_time_limit(dbt, asked, monkeypatch):
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    write_files(asked.root, {"dbt/models/a.sql": endless})
    monkeypatch.setattr("catalog_sync.frameworks.running.SECONDS", 0.3)
    assert failure(asked).message == "`dbt` did not finish in 0.3 seconds."


@pytest.mark.slow
def test_dbt_sees_no_secret_and_none_of_a_persons_flags_and_leaves_nothing(dbt, asked, tmp_path_factory, monkeypatch):
    files = {
        "profiles.yml": """shop: {outputs: {prod: {type: bigquery, project: "{{ env_var('NONE') }}", dataset: b}}}""",
        "models/a.sql": "{{ config(database='p', alias=var('name') ~ env_var('DBT_SUFFIX')) }} SELECT 1 AS id",
        "models/b.sql": "SELECT 1 AS id",
        "models/schema.yml": """
            models:
              - {name: a, description: "{{ env_var('SHOP_TOKEN') }} {{ var('key') }}"}
              - {name: warned_of}""",
    }
    write_files(asked.root / "dbt", files)
    home = tmp_path_factory.mktemp("home")
    variables = {"DBT_TARGET": "dev", "DBT_WARN_ERROR": "true", "DBT_ENGINE_WARN_ERROR": "true", "DBT_STATE": "none"}
    for name, value in (variables | {"DBT_SUFFIX": "_x", "SHOP_TOKEN": "hunter2", "HOME": str(home)}).items():
        monkeypatch.setenv(name, value)
    before = set(asked.root.rglob("*"))
    sql = {"vars": {"name": "sales", "key": "open-sesame"}}
    answer = Dbt().ask(replace(asked, project="", sql=sql, holds_secret=lambda value: "sesame" in value))
    assert [str(node.table) for node in answer.nodes] == ["p.b.sales_x", f"{PLACEHOLDER}.b.b"]
    assert answer.nodes[0].descriptions[0].text == f"{PLACEHOLDER} {PLACEHOLDER}"
    assert set(asked.root.rglob("*")) == before and not list(home.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "said", "fix", "place"),
    [
        (
            {"packages.yml": "packages: [{local: other}]"},
            "1 package(s)",
            "Run `dbt deps` in dbt first.",
            "packages.yml:1",
        ),
        ({"models/a.sql": "SELECT\n{{ 1 + }}"}, "unexpected", "Fix what dbt reports.", "models/a.sql:2"),
        ({"models/a.sql": "{{ env_var('NOT_SET') }}"}, "not provided", "Set NOT_SET as", "dbt_project.yml:1"),
    ],
)
def test_a_failure_has_dbts_own_message_its_place_and_a_fix(dbt, asked, files, said, fix, place):
    write_files(asked.root / "dbt", files)
    problem = failure(asked)
    assert said in problem.message and problem.fix.startswith(fix)
    assert str(problem.location) == f"dbt/{place}:1"
