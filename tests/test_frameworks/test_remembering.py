"""When dbt and Dataform are run again. Each runs a few times for real, and otherwise only the attempt is noted."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

from bench.frameworks import write_dbt
from catalog_sync.cache.store import Cache
from catalog_sync.frameworks import running
from catalog_sync.frameworks.dataform.framework import Dataform
from catalog_sync.frameworks.dbt import parsing
from catalog_sync.frameworks.dbt.framework import Dbt, _setting
from catalog_sync.frameworks.dbt.inputs import Inputs
from catalog_sync.frameworks.dbt.repeatable import is_repeatable
from catalog_sync.frameworks.seam import Request
from catalog_sync.model.problem import ConfigError

from .dbt_shop import write_files
from .test_dataform import SETTINGS, VIEW

PROFILE = """shop: {outputs: {prod: {type: bigquery, project: p, dataset: "{{ env_var('DATASET', 'shop') }}"}}}"""
DBT = {
    "dbt/dbt_project.yml": "{name: shop, profile: shop, macro-paths: [../macros], docs-paths: [texts]}",
    "dbt/profiles.yml": PROFILE,
    "dbt/packages.yml": "packages: [{local: ../local}]",
    "dbt/.dbtignore": "/models/a.yml",
    "dbt/models/a.sql": "{{ config(alias=env_var('NAME', 'a')) }} SELECT '{{ stamp() }}' AS id",
    "dbt/models/schema.yml": """models: [{name: a, description: '{{ env_var(''SHOP_TOKEN'', ''None'') }}'}]""",
    "dbt/seeds/codes.csv": "id\n1\n",
    "macros/stamp.sql": "{% macro stamp() %}{{ run_started_at }}{% endmacro %}",
    "local/dbt_project.yml": "name: local",
    "local/models/b.sql": "SELECT 1 AS id",
}
DATAFORM = {
    "workflow_settings.yaml": SETTINGS,
    "definitions/a.sqlx": 'config {type: "view"}\nSELECT ${require("lists/ids.json")}, ${require("helper")} AS b',
    "definitions/b.sqlx": 'config {type: "view"}\nSELECT ${JSON.stringify(process.env)} AS seen',
    "lists/ids.json": "[1]",
    "node_modules/helper/index.js": "module.exports = 2;",
    "node_modules/unused/index.js": "module.exports = new Date();",
}


class Started(Exception):
    """The tool would have been run."""


def refuse(*arguments):
    raise Started


def forbid_tools(monkeypatch):
    monkeypatch.setattr("catalog_sync.frameworks.dbt.parsing.run_tool", refuse)
    monkeypatch.setattr("catalog_sync.frameworks.dataform.compiling.run_tool", refuse)


def asked_once(framework, request, folder):
    request = replace(request, cache=Cache(folder))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.delenv("SHOP_TOKEN", raising=False)
        return framework, request, framework.ask(request)


@pytest.fixture(scope="module")
def parsed(dbt, tmp_path_factory):
    root = tmp_path_factory.mktemp("parsed")
    write_files(root, DBT)
    (root / "dbt/dbt_packages").mkdir()
    (root / "dbt/dbt_packages/local").symlink_to("../../local")
    return asked_once(Dbt(), Request(root, "dbt"), tmp_path_factory.mktemp("kept"))


@pytest.fixture(scope="module")
def compiled(dataform, tmp_path_factory):
    root = tmp_path_factory.mktemp("compiled")
    write_files(root, DATAFORM)
    dataform.install(root)
    return asked_once(Dataform(), Request(root, "."), tmp_path_factory.mktemp("kept"))


@pytest.fixture
def runs_again(tmp_path, monkeypatch):
    """Tells whether the tool is run for a changed copy of a project, in another place."""

    def runs_again(first, files=(), variables=(), **changes):
        framework, request, answer = first
        shutil.copytree(request.root, tmp_path / "copy", symlinks=True)
        write_files(tmp_path / "copy", dict(files))
        for name, value in dict(variables).items():
            monkeypatch.setenv(name, value)
        forbid_tools(monkeypatch)
        try:
            again = framework.ask(replace(request, root=tmp_path / "copy", **changes))
        except Started:
            return True
        assert again.nodes == answer.nodes
        with_sql = [node for node in answer.nodes if node.has_sql]
        assert list(map(again.fingerprint, with_sql)) == list(map(answer.fingerprint, with_sql))
        return False

    return runs_again


@pytest.mark.parametrize(
    "change",
    [
        {"files": {"dbt/models/a.sql": "SELECT 2"}},
        {"files": {"dbt/models/new/c.sql": "SELECT 2"}},
        {"files": {"dbt/models/schema.yml": ""}},
        {"files": {"dbt/seeds/codes.csv": "name\n"}},
        {"files": {"dbt/texts/a.md": ""}},
        {"files": {"dbt/.dbtignore": ""}},
        {"files": {"dbt/vars.yml": "vars: {a: 1}"}},
        {"files": {"dbt/dbt_project.yml": DBT["dbt/dbt_project.yml"].replace("name: shop", "name: other")}},
        {"files": {"dbt/profiles.yml": PROFILE.replace("bigquery", "postgres")}},
        {"files": {"dbt/dbt_packages/new/dbt_project.yml": "name: new"}},
        {"files": {"macros/stamp.sql": ""}},
        {"files": {"local/models/b.sql": "SELECT 2"}},
        {"files": {".env": "NAME=b"}},
        {"variables": {"NAME": "b"}},
        {"variables": {"DATASET": "other"}},
        {"variables": {"SHOP_TOKEN": "hunter2"}},
        {"sql": {"vars": {"a": 1}}},
        {"sql": {"values": {"target": {"name": "live"}}}},
    ],
    ids=str,
)
def test_dbt_is_run_after_a_change_to_what_it_reads(parsed, runs_again, change):
    assert runs_again(parsed, **change)


def test_dbt_is_not_run_after_any_other_change(parsed, runs_again):
    files = ["README.md", ".env", "dbt/models/a.yml", "dbt/target/manifest.json", "local/integration_tests/a.sql"]
    variables = {"GITHUB_RUN_ID": "2", "DBT_TARGET": "dev", "GOOGLE_APPLICATION_CREDENTIALS": "/other.json"}
    assert not runs_again(parsed, dict.fromkeys(files, "OTHER=1"), variables)


@pytest.mark.parametrize("change", ["", "adapter", "wrapper", "editable"])
def test_dbt_is_known_by_the_libraries_beside_it(parsed, dbt, runs_again, tmp_path, change):
    names = [path.name for path in dbt.resolve().parents[1].glob("lib/python*/site-packages/*.dist-info")]
    names += {"adapter": ["dbt_postgres-1.0.dist-info"], "editable": ["__editable__.dbt_core.pth"]}.get(change, [])
    write_files(tmp_path / "lib/python3/site-packages", dict.fromkeys(names, ""))
    write_files(tmp_path, {"bin/dbt": "#!/bin/sh" if change == "wrapper" else dbt.read_text()})
    (tmp_path / "bin/dbt").chmod(0o755)
    assert runs_again(parsed, variables={"PATH": f"{tmp_path}/bin"}) == bool(change)


@pytest.mark.parametrize(
    ("code", "macro", "yaml", "is_kept"),
    [
        ("SELECT '{{ run_started_at }}', {{ inner() }} FROM {{ ref('a') }}", "{{ invocation_id }}", "", True),
        ("SELECT 1", "{{ env_var(name) }} {{ run_started_at }}", "# an env_var and run_started_at", True),
        ("{{ config(alias=run_started_at.strftime('a_%Y')) }}", "", "", False),
        ("{{ config(meta={'a': {'b': 1}}, alias=invocation_id) }}", "", "", False),
        ("{% set a = run_started_at %}{% if a %}{{ a }}{% endif %} FROM {{ ref('b') }}", "", "", True),
        ("{{ config(begin=var('fixed')) }}", "", "", True),
        ("{{ var('start') }} {{ outer() }}", "{{ run_started_at }} FROM {{ ref('a') }}", "", True),
        ("{% set a = [] %}{% do a.append(var('start')) %}{% set b = a %}{{ config(tags=b) }}", "", "", False),
        ("{% if a %}{% elif var('start') %}{% else %}{{ ref('a') }}{% endif %}", "", "", False),
        ("{{ outer() }}", "{{ config(alias=invocation_id) }}", "", False),
        ("SELECT 1", "", "description: From {{ var('start') }}", False),
        ("{{ config(alias=outer()) }}", "{{ modules.datetime.date.today() }}", "", False),
        ("{% if outer() %}{{ ref('a') }}{% endif %}", "{{ [0, 1] | random }}", "", False),
        ("{% set a %}{{ invocation_id }}{% endset %}{{ config(alias=a) }}", "", "", False),
        ("{{ outer(run_started_at) }}", "{{ config(alias=name) }}", "", False),
        ("SELECT 1", "", "description: At {{ run_started_at }}", False),
        ("{{ env_var('A' ~ target.name) }}", "", "", False),
        ("{{ outer() }}", "{{ env_var(name) }}", "", False),
        ("SELECT 1", "", "description: \"{{ env_var(var('a')) }}\"", False),
    ],
)
def test_a_manifest_that_may_depend_on_the_time_or_on_any_variable_is_not_kept(tmp_path, code, macro, yaml, is_kept):
    either = "\"{{ '2020' if target.name == 'TARGET' else run_started_at }}\""
    variables = f"start: {either.replace('TARGET', 'dev')}, fixed: {either.replace('TARGET', 'prod')}"
    settings = f"name: shop\nvars:\n  shop: {{{variables}}}"
    write_files(tmp_path, {"dbt_project.yml": settings, "models/schema.yml": yaml})
    bodies = {"outer": "{{ adapter.dispatch('inner')(name) }}", "default__inner": macro}
    macros = {
        name: {"name": name, "macro_sql": f"{{% macro {name}(name) %}}{body}{{% endmacro %}}"}
        for name, body in bodies.items()
    }
    manifest = {"nodes": {"a": {"resource_type": "model", "raw_code": code}}, "macros": macros}
    request = Request(tmp_path, ".")
    assert is_repeatable(manifest, Inputs(request, *_setting(request))) == is_kept


@pytest.mark.slow
def test_a_name_that_dbt_takes_from_the_clock_is_asked_for_each_time(dbt, tmp_path, cache_folder, runs_again):
    macro = "{% macro generate_alias_name(a, b) %}a_{{ run_started_at.strftime('%f') }}{% endmacro %}"
    files = {"dbt_project.yml": "name: shop", "macros/name.sql": macro, "models/a.sql": "SELECT 1"}
    write_files(tmp_path / "first", files)
    assert runs_again(asked_once(Dbt(), Request(tmp_path / "first", "."), cache_folder))


@pytest.mark.parametrize(
    "change",
    [
        {"files": {"definitions/a.sqlx": VIEW}},
        {"files": {"definitions/actions.yaml": ""}},
        {"files": {"includes/new.js": ""}},
        {"files": {"lists/ids.json": "[2]"}},
        {"files": {"node_modules/helper/index.js": "module.exports = 3;"}},
        {"files": {"node_modules/@dataform/core/bundle.js": ""}},
        {"files": {"workflow_settings.yaml": SETTINGS.replace("shop", "other")}},
        {"sql": {"vars": {"a": 1}}},
        {"sql": {"values": {"projectConfig": {"tablePrefix": "a"}}}},
    ],
    ids=str,
)
def test_dataform_is_run_after_a_change_to_what_it_reads(compiled, runs_again, change):
    assert runs_again(compiled, **change)


def test_dataform_is_not_run_after_any_other_change(compiled, runs_again):
    assert "SELECT {} AS seen" in compiled[2].builds["definitions/b.sqlx"][0]  # it sees no variable
    files = dict.fromkeys(["README.md", "report.json", ".git", "definitions/a.yml", "node_modules/unused/a.js"], "")
    assert not runs_again(compiled, files, {"GITHUB_RUN_ID": "2"})


def test_another_version_of_dataform_is_run(compiled, runs_again, tmp_path):
    write_files(tmp_path, {"dataform": "", "package.json": json.dumps({"name": "@dataform/cli", "version": "3.0.0"})})
    (tmp_path / "dataform").chmod(0o755)
    assert runs_again(compiled, variables={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"})


@pytest.mark.parametrize(
    ("files", "graph", "is_kept"),
    [
        ({}, {}, True),
        ({"workflow_settings.yaml": "dataformCoreVersion: '3.0.1'\r\n"}, {}, True),
        ({"workflow_settings.yaml": "dataformCoreVersion: ^3.0.1"}, {}, False),
        ({"includes/day.js": "module.exports = new Date();"}, {}, False),
        ({"includes/day.js": "require('clock')", "node_modules/clock/index.js": "Date.now()"}, {}, False),
        ({}, {"graphErrors": {"compilationErrors": [{"message": "No."}]}}, False),
        ({}, {"note": "ROOT/definitions"}, False),
        ({}, {"note": "open-sesame"}, False),
        ({}, {"note": "saved meanwhile"}, False),
    ],
)
def test_only_an_output_that_would_be_the_same_again_is_kept(dataform, tmp_path, monkeypatch, files, graph, is_kept):
    root, runs = tmp_path / "project", []
    write_files(root, {"workflow_settings.yaml": SETTINGS, "definitions/a.sqlx": VIEW} | files)

    def compile_graph(request):
        runs.append(request)
        if "meanwhile" in str(graph):
            (root / "definitions/a.sqlx").write_text("")
        return json.loads(json.dumps({"projectConfig": {}} | graph).replace("ROOT", str(root)))

    monkeypatch.setattr("catalog_sync.frameworks.dataform.compiling._compile", compile_graph)
    request = Request(root, ".", cache=Cache(tmp_path, lambda content: b"open-sesame" in content))
    for _ in range(2):
        (root / "definitions/a.sqlx").write_text(VIEW)
        with suppress(ConfigError):
            Dataform().ask(request)
    assert len(runs) == (1 if is_kept else 2)


@pytest.mark.slow
def test_a_pull_request_runs_dbt_once_since_main_has_run_it_for_the_base(project, dbt, monkeypatch):
    write_dbt(project, 2)
    project.commit()
    runs = []
    monkeypatch.setattr(parsing, "run_tool", lambda *arguments: runs.append(1) or running.run_tool(*arguments))
    project.cli("validate")
    project.write("models/step_0.sql", "SELECT id FROM raw.events\n")
    for _ in range(2):
        assert "amount" in project.cli("validate", "--base", "HEAD").problem("breaking-change")["message"]
    assert len(runs) == 2
