"""Rendering templates, offline."""

import json
import re

import pytest

from project import TEMPLATE, urn


def rendered(project):
    project.cli("validate")
    project.cli("recipe")
    return project.saved("recipe.yml")


def test_patterns_are_anchored_and_escaped(project):
    project.model("d1.orders")
    config = rendered(project)["source"]["config"]

    def allowed(setting, *names):
        return [name for name in names if any(re.match(pattern, name) for pattern in config[setting]["allow"])]

    near = ["my-project.d1.orders_v2", "my-project.d1Xorders", "old-my-project.d1.orders", "my-project.d11.orders"]
    exact, shard = "my-project.d1.orders", "my-project.d1.orders_20240101"
    assert allowed("table_pattern", exact, shard, *near) == [exact, shard]
    assert (
        allowed("view_pattern", exact, shard, *near)
        == allowed("table_snapshot_pattern", exact, shard, *near)
        == [exact]
    )
    assert allowed("dataset_pattern", "my-project.d1", "my-project.d11", "other.d1") == ["my-project.d1"]


def test_whatever_the_template_says_nothing_harmful_is_rendered(project):
    project.write(
        TEMPLATE,
        """
        pipeline_name: daily
        transformers: [{type: x}]
        reporting: [{type: datahub}]
        failure_log: {enabled: true}
        datahub_api: {server: '${API}'}
        sink: {type: datahub-kafka}
        source:
          type: bigquery
          config:
            project_id: my-project
            project_on_behalf: 'no'
            stateful_ingestion: {enabled: true, remove_stale_metadata: true}
            incremental_lineage: false
            match_fully_qualified_names: false
            include_schema_metadata: false
            schema_pattern: {allow: ['^shop$']}
            domain: {sales: {allow: ['.*']}}
            profiling: {enabled: yes}
            capture_table_label_as_tag: true
        """,
    )
    project.model("shop.orders")
    recipe = rendered(project)
    config = recipe.pop("source")["config"]
    assert recipe == {"sink": {"type": "datahub-rest", "config": {"server": "${API}"}}}
    assert not config.keys() & {"domain", "schema_pattern", "project_id"}
    assert config["stateful_ingestion"] == config["profiling"] == config["classification"] == {"enabled": False}
    assert all(config[key] for key in ("incremental_lineage", "match_fully_qualified_names", "include_schema_metadata"))
    assert not any(
        config[key] for key in ("include_usage_statistics", "include_table_lineage", "capture_table_label_as_tag")
    )
    assert config["project_on_behalf"] == "no"


@pytest.mark.parametrize(
    "setting",
    [
        {"table_pattern": {"deny": [".*ORDERS"]}},
        {"table_pattern": {"allow": [".*customers"]}},
        {"dataset_pattern": {"deny": ["^shop$"]}},
        {"schema_pattern": {"allow": ["other"]}},
        {"project_ids": ["other"]},
        {"project_id_pattern": {"deny": ["my-.*"]}, "project_ids": []},
    ],
)
def test_a_target_that_the_template_denies_is_an_error(project, setting):
    project.template(**setting)
    project.model("my-project.shop.orders")
    assert next(iter(setting)) in project.cli("validate", expect=1).problem("denied-by-template")["message"]


def test_with_several_projects_a_sidecar_names_its_own(project):
    project.template(project_ids=["one", "two", "three"])
    project.model("shop.orders")
    assert project.cli("validate", expect=1).rules == ["missing-project"]
    project.model("two.shop.orders")
    assert rendered(project)["source"]["config"]["project_ids"] == ["two"]


def test_validate_needs_no_variables_and_later_stages_do(project, monkeypatch):
    project.template(project_ids=["${GCP_PROJECT}"], env="${STAGE:-DEV}")
    project.model("shop.orders")
    monkeypatch.setenv("GCP_PROJECT", "")
    project.cli("validate")
    assert "`GCP_PROJECT`" in project.cli("recipe", expect=2).problem("unset-variable")["message"]
    monkeypatch.setenv("GCP_PROJECT", "dev-project")
    assert project.cli("recipe").json["scopes"] == [{"project": "dev-project", "env": "DEV"}]
    assert "`DATAHUB_GMS_URL`" in project.cli("ingest", expect=2).problem("unset-variable")["message"]


@pytest.mark.parametrize(
    "template",
    [
        "source: [",
        "sink: {}",
        "source: {type: oracle}",
        "source: {type: bigquery, config: {env: production}}",
        "source: {type: bigquery, config: {table_pattern: {deny: ['(']}}}",
    ],
)
def test_a_broken_template_is_a_configuration_error(project, template):
    project.write(TEMPLATE, template)
    (problem,) = project.cli("validate", expect=2).json["problems"]
    assert problem["location"]["path"] == TEMPLATE


def edit_recipe(project, name="recipe.yml", **settings):
    recipe = project.saved(name)
    recipe["source"]["config"] |= settings
    project.write(f".catalog-sync/{name}", json.dumps(recipe))


@pytest.fixture
def two_tables(project, bigquery):
    for name in ("shop.orders", "shop.refunds"):
        bigquery.add(name, {"id": "INTEGER"})
        project.model(name)


def test_ingest_runs_the_rendered_recipe_with_the_safety_settings_again(project, gms, two_tables):
    rendered(project)
    edit_recipe(
        project,
        table_pattern={"deny": [".*refunds"]},
        include_external_url=False,
        stateful_ingestion={"enabled": True},
        include_schema_metadata=False,
    )
    assert "refunds" in project.cli("ingest", expect=1).problem("denied-by-template")["message"]
    assert list(gms.fields(urn("shop.orders"))) == ["id"] and gms.get(urn("shop.refunds"), "schemaMetadata") is None
    assert "externalUrl" not in gms.get(urn("shop.orders"), "datasetProperties")


def test_ingest_renders_an_absent_recipe_and_never_runs_that_of_an_earlier_run(project, gms, two_tables):
    first = rendered(project)
    edit_recipe(project, table_pattern={"deny": [".*"]})
    project.cli("validate")
    project.cli("ingest")
    assert project.saved("recipe.yml") == first and "externalUrl" in gms.get(urn("shop.refunds"), "datasetProperties")


def test_each_template_has_its_own_recipe_file(project, gms, bigquery, two_tables):
    project.write("z.yml", (project.root / TEMPLATE).read_text())
    project.config(directories=["dw1", {"path": "dw2", "recipe": "z.yml"}])
    bigquery.add("shop.other", {"id": "INTEGER"})
    project.write("dags/sql/dw2/other.sql", "SELECT 1 AS id")
    project.write("dags/sql/dw2/other.yml", "{version: 1, table: {dataset_id: shop, name: other}}")
    rendered(project)
    edit_recipe(project, "recipe-2.yml", include_external_url=False)
    project.cli("ingest")
    assert ["externalUrl" in gms.get(urn(f"shop.{name}"), "datasetProperties") for name in ("orders", "other")] == [
        True,
        False,
    ]


@pytest.mark.parametrize("damage", ["env", "sink", "syntax"])
def test_a_recipe_that_is_broken_or_leads_elsewhere_is_refused_before_any_write(project, gms, two_tables, damage):
    recipe = rendered(project)
    recipe["source"]["config"]["env"] = "DEV" if damage == "env" else recipe["source"]["config"].get("env")
    recipe["sink"]["config"]["server"] += "/other" if damage == "sink" else ""
    project.write(".catalog-sync/recipe.yml", "source: [" if damage == "syntax" else json.dumps(recipe))
    (problem,) = project.cli("ingest", expect=2).json["problems"]
    assert (problem["location"]["path"], gms.written) == (".catalog-sync/recipe.yml", [])


def test_a_workaround_fails_loudly_if_the_sdk_has_moved_what_it_replaces(project, gms, two_tables, monkeypatch):
    monkeypatch.delattr("datahub.ingestion.run.pipeline.Pipeline._warn_old_cli_version")
    problems = project.cli("run", expect=2).json["problems"]
    assert {problem["rule"] for problem in problems} == {"sdk-version"} and gms.written == []
