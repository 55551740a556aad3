"""`import dbt`, and living beside dbt's files."""

import json

import pytest
import yaml

from test_authoring.dbt_project import dbt_parse

SCHEMA = """
version: 2
models:
  - name: orders
    description: Old text
    description: "Orders. {% raw %}{{ kept }}{% endraw %}"
    config: {meta: {owner: [oncall@example.com, "@finance"], tier: gold}}
    columns:
      - &id {name: id, description: '{{ doc("id") }}', data_tests: [unique]}
      - {name: parent, description: 'Its parent. {{ doc("id") }}', config: {tags: [pii]}}
      - {name: empty, description: ""}
      - {name: outside, description: "{{ doc('outside') }}"}
      - {name: quoting, description: '{% raw %}{{ doc("id") }}{% endraw %}'}
  - {name: customers, description: People, config: {alias: people, tags: [core]}}
  - {name: helper, description: Never built}
  - {name: taxes, description: Taxes}
  - {name: budget, description: Plans, versions: [{v: 1}]}
sources:
  - {name: web, schema: "{{ var('raw') }}", tables: [{name: hits, identifier: hits_v2, description: Loaded}]}
  - {name: crm, tables: [{name: people}, {name: deals, config: {meta: {owner: sales}}}]}
exposures:
  - {name: board, type: dashboard, owner: {name: a}, description: A dashboard}
"""
SETTINGS = """
name: shop
profile: shop
vars: {raw: landing}
docs-paths: [docs, models]
models:
  shop:
    marts: {+schema: marts, +tags: mart}
    finance: {+meta: {owner: finance}}
    archive: {+enabled: false}
sources:
  shop:
    +meta: {owner: platform}
    marts:
      crm: {+meta: {owner: support}}
"""
SNAPSHOTS = ("first", "second", "history")
SNAPSHOT = (
    "{% snapshot NAME %}{{ config(unique_key='id', strategy='check', check_cols='all') }}SELECT 1{% endsnapshot %}"
)
FILES = {
    "dbt_project.yml": SETTINGS,
    ".dbtignore": "models/_old/\n",
    "models/marts/orders.yml": SCHEMA,
    "models/docs.md": "{% docs id %}\nThe key.\n{% enddocs %}",
    "docs/more.md": "{% docs outside %}From elsewhere.{% enddocs %}",
    "models/marts/orders.sql": "{{ config(alias='fact_orders', schema='sales') }} SELECT 1",
    "models/helper.sql": "{{ config(materialized='ephemeral') }} SELECT 1",
    "models/_old/customers.yml": "models: [{name: customers, description: Stale.}]",
    "snapshots/history.sql": "\n".join(SNAPSHOT.replace("NAME", name) for name in SNAPSHOTS),
    "snapshots/all.yml": yaml.dump(
        {"snapshots": [{"name": name, "columns": [{"name": f"{name}_id", "description": "Key"}]} for name in SNAPSHOTS]}
    ),
}
for _name in ("marts/customers", "_old/customers", "finance/costs", "archive/taxes", "us/taxes", "budget_v1"):
    FILES[f"models/{_name}.sql"] = "SELECT 1"


@pytest.fixture(scope="module")
def manifest(dbt, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for path, text in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return dbt_parse(folder)


@pytest.fixture
def shop(project):
    project.config(root="dbt/models", directories=[".", "../snapshots"])
    for path, text in FILES.items():
        project.write(f"dbt/{path}", text)
    project.commit()
    return project


@pytest.fixture
def saved(shop, manifest, tmp_path, monkeypatch):
    """The project with its manifest, and with a `dbt` that fails, since the import must not need it."""
    shop.write("dbt/target/manifest.json", manifest)
    (tmp_path / "dbt").write_text("#!/bin/sh\nexit 1")
    (tmp_path / "dbt").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    return shop


def read(project, path):
    return yaml.safe_load((project.root / "dbt" / path).read_text())


def left_out(result):
    return " ".join(problem["message"] for problem in result.json["problems"] if problem["rule"] == "not-imported")


@pytest.mark.parametrize("path", ["dbt", "dbt/target/manifest.json"])
def test_every_description_is_carried_over_or_listed(saved, path):
    result = saved.cli("import", "dbt", path)
    assert read(saved, "models/marts/orders.yaml") == {
        "version": 1,
        "table": {
            "dataset_id": "shop_sales",
            "name": "fact_orders",
            "description": "Orders. {{ kept }}",
            "tags": ["mart"],
            "owners": ["user:oncall@example.com", "finance"],
        },
        "columns": [
            {"name": "id", "description": '{{ doc("id") }}'},
            {"name": "parent", "description": 'Its parent. {{ doc("id") }}', "tags": ["pii"]},
            {"name": "outside", "description": "From elsewhere."},
        ],
    }
    people = {"dataset_id": "shop_marts", "name": "people", "description": "People", "tags": ["mart", "core"]}
    assert read(saved, "models/marts/customers.yml")["table"] == people
    hits = {"dataset_id": "landing", "name": "hits_v2", "external": True, "description": "Loaded"}
    assert read(saved, "models/marts/sources/web/hits.yml")["table"].items() >= hits.items()
    assert read(saved, "models/us/taxes.yml")["table"]["description"] == "Taxes"
    assert read(saved, "models/budget_v1.yml")["table"]["name"] == "budget_v1"
    assert all(name in left_out(result) for name in ("`quoting`", "helper", "board", "`tier`", "data tests"))

    assert saved.git("diff", "--name-only") == "dbt/.dbtignore", "dbt's other files are as they were"
    lines = (saved.root / "dbt/.dbtignore").read_text().splitlines()[2:]
    assert [f"dbt{line}" for line in lines] == [file["path"] for file in result.json["files"][:-1]]
    assert saved.cli("import", "dbt", path).json["files"] == []


def test_the_most_specific_owner_wins_with_or_without_an_entry(saved):
    saved.cli("import", "dbt", "dbt")
    paths = ["finance/costs", "marts/sources/web/hits", "marts/sources/crm/people", "marts/sources/crm/deals"]
    owners = [read(saved, f"models/{path}.yml")["table"]["owners"] for path in paths]
    assert owners == [["finance"], ["platform"], ["support"], ["sales"]]


def test_snapshots_that_share_a_file_each_get_a_sidecar(saved):
    saved.cli("import", "dbt", "dbt")
    for name in SNAPSHOTS:
        sidecar = read(saved, f"snapshots/history/{name}.yml")
        assert (sidecar["table"]["name"], [column["name"] for column in sidecar["columns"]]) == (name, [f"{name}_id"])


def test_a_sidecars_own_text_stays(saved):
    saved.write("dbt/models/marts/customers.yml", "version: 1\ntable: {dataset_id: a, name: b, description: Mine}\n")
    assert "the sidecar has another" in left_out(saved.cli("import", "dbt", "dbt"))
    assert read(saved, "models/marts/customers.yml")["table"]["description"] == "Mine"


def test_an_older_manifest_has_its_text_shared_again(shop):
    node = {"resource_type": "model", "package_name": "shop", "name": "helper", "database": "my-project"}
    node |= {"schema": "real", "alias": "resolved", "original_file_path": "models/helper.sql", "description": "Text"}
    node |= {"config": {"meta": {"owner": "finance"}}, "columns": {"id": {"name": "id", "description": "The key."}}}
    manifest = {"metadata": {"project_name": "shop"}, "nodes": {"a": node, "b": node | {"package_name": "other"}}}
    shop.write("dbt/target/manifest.json", json.dumps(manifest))
    assert "package other" in shop.cli("import", "dbt", "dbt").problem("not-imported")["message"]
    assert read(shop, "models/helper.yml") == {
        "version": 1,
        "table": {"dataset_id": "real", "name": "resolved", "description": "Text", "owners": ["finance"]},
        "columns": [{"name": "id", "description": '{{ doc("id") }}'}],
    }
    shop.write("dbt/target/manifest.json", "[]")
    assert shop.cli("import", "dbt", "dbt", expect=2).rules == ["usage"]
    assert shop.cli("import", "dbt", "templates", expect=2).rules == ["path-not-found"]


def test_a_failure_of_dbt_writes_nothing(saved):
    assert saved.cli("import", "dbt", "dbt", "--dataset", "prod", expect=2).rules == ["framework-failed"]
    assert saved.git("status", "--short") == "?? dbt/target/"


@pytest.mark.slow
def test_with_no_manifest_dbt_is_asked_and_a_dataset_is_never_guessed(shop, dbt):
    result = shop.cli("import", "dbt", "dbt", expect=1)
    assert any("--dataset" in problem["fix"] for problem in result.json["problems"] if problem["rule"] == "missing-key")
    assert not (shop.root / "dbt/models/marts/customers.yml").exists()

    shop.cli("import", "dbt", "dbt", "--dataset", "prod")
    assert read(shop, "../datasets.yml")["defaults"] == {"dataset_id": "prod"}, "other commands ask dbt too"
    assert read(shop, "models/marts/customers.yml")["table"]["dataset_id"] == "prod_marts"


def test_a_table_may_be_named_like_one_of_dbts_files(project):
    project.model("shop.profiles")
    assert project.cli("validate").outcomes.keys() == {"profiles"}


def test_dbts_files_may_be_utf_16(project):
    project.write("dags/sql/dw1/orders.sql", "SELECT 1")
    project.write("dags/sql/dw1/orders.yml", "models: [{name: orders, description: Größe}]".encode("utf-16"))
    assert project.cli("validate").rules == []
