"""`import dbt`, and living beside dbt's files."""

import json

import pytest
import yaml

SCHEMA = """
version: 2
x-common:
  - &id {name: id, description: '{{ doc("id") }}'}
models:
  - name: orders
    description: "Orders. {% raw %}{{ kept }}{% endraw %}"
    meta: {owner: [oncall@example.com, "@finance"], tier: gold}
    columns:
      - *id
      - {<<: *id, name: parent, tags: [pii]}
      - {name: empty, description: ""}
      - {name: blank, description: '{{ doc("blank") }}'}
      - {name: outside, description: "{{ doc('outside') }}"}
      - {name: computed, description: "{{ a_macro() }}"}
  - {name: customers, description: People, config: {alias: people, tags: [core]}}
  - {name: helper, description: Never built}
  - {name: dynamic, description: Who knows}
  - {name: deleted, description: No file}
sources:
  - name: raw
    schema: "{{ var('raw') }}"
    tables: [{name: clicks, identifier: clicks_v2, description: Loaded}]
exposures:
  - {name: board, description: A dashboard}
"""


@pytest.fixture
def dbt(project):
    project.config(root="dbt/models", directories=["."])
    settings = {"name": "shop", "vars": {"raw": "landing"}, "docs-paths": ["docs"]}
    project.write(
        "dbt/dbt_project.yml",
        yaml.dump(settings | {"models": {"shop": {"marts": {"+schema": "marts", "+tags": "mart"}}}}),
    )
    project.write("dbt/models/marts/orders.yml", SCHEMA)
    project.write("dbt/models/docs.md", "{% docs id %}\nThe key.\n{% enddocs %}{% docs blank %} {% enddocs %}")
    project.write("dbt/docs/more.md", "{% docs outside %}From elsewhere.{% enddocs %}")
    for path, config in {
        "marts/orders": "alias='fact_orders', schema='sales'",
        "marts/customers": "",
        "helper": "materialized='ephemeral'",
        "dynamic": "alias=var('name')",
    }.items():
        project.write(f"dbt/models/{path}.sql", f"{{{{ config({config}) }}}} SELECT * FROM {{{{ ref('x') }}}}")
    project.commit()
    return project


def read(project, path):
    return yaml.safe_load((project.root / "dbt/models" / path).read_text())


def test_every_description_is_carried_over_or_listed(dbt):
    result = dbt.cli("import", "dbt", "dbt", "--dataset", "prod")
    assert read(dbt, "marts/orders.yaml") == {
        "version": 1,
        "table": {
            "dataset_id": "prod_sales",
            "name": "fact_orders",
            "description": "Orders. {{ kept }}",
            "tags": ["mart"],
            "owners": ["user:oncall@example.com", "finance"],
        },
        "columns": [
            {"name": "id", "description": '{{ doc("id") }}'},
            {"name": "parent", "description": '{{ doc("id") }}', "tags": ["pii"]},
            {"name": "outside", "description": "From elsewhere."},
        ],
    }
    people = {"dataset_id": "prod_marts", "name": "people", "description": "People", "tags": ["mart", "core"]}
    assert read(dbt, "marts/customers.yml")["table"] == people
    clicks = {"dataset_id": "landing", "name": "clicks_v2", "external": True, "description": "Loaded"}
    assert read(dbt, "marts/sources/raw/clicks.yml")["table"] == clicks
    listed = " ".join(problem["message"] for problem in result.json["problems"] if problem["rule"] == "not-imported")
    assert all(name in listed for name in ("`computed`", "helper", "dynamic", "deleted", "board", "`tier`"))

    assert dbt.git("diff") == "", "dbt's own files are as they were"
    assert len(dbt.cli("validate").json["tables"]) == 3
    assert dbt.cli("import", "dbt", "dbt", "--dataset", "prod").json["files"] == []


def test_a_sidecars_own_text_stays_and_a_dataset_is_never_guessed(dbt):
    dbt.write("dbt/models/marts/customers.yml", "version: 1\ntable: {dataset_id: a, name: b, description: Mine}\n")
    dbt.write("dbt/models/plain.sql", "SELECT 1")
    dbt.write("dbt/models/more.yml", "models: [{name: plain, description: Text}]")
    result = dbt.cli("import", "dbt", "dbt", expect=1)
    assert "--dataset" in result.problem("missing-key")["fix"] and "dataset-assumed" in result.rules
    assert read(dbt, "marts/customers.yml")["table"]["description"] == "Mine"
    assert any("the sidecar has another" in problem["message"] for problem in result.json["problems"])


def test_a_manifest_gives_the_names_and_its_text_is_shared_again(dbt):
    node = {"resource_type": "model", "package_name": "shop", "name": "dynamic", "database": "my-project"}
    node |= {"schema": "real", "alias": "resolved", "original_file_path": "models/dynamic.sql", "description": "Text"}
    node |= {"config": {"meta": {"owner": "finance"}}, "columns": {"id": {"name": "id", "description": "The key."}}}
    manifest = {"metadata": {"project_name": "shop"}, "nodes": {"a": node, "b": node | {"package_name": "other"}}}
    dbt.write("dbt/target/manifest.json", json.dumps(manifest))
    assert "package other" in dbt.cli("import", "dbt", "dbt").problem("not-imported")["message"]
    assert read(dbt, "dynamic.yml") == {
        "version": 1,
        "table": {"dataset_id": "real", "name": "resolved", "description": "Text", "owners": ["finance"]},
        "columns": [{"name": "id", "description": '{{ doc("id") }}'}],
    }
    dbt.write("dbt/target/manifest.json", "[]")
    assert dbt.cli("import", "dbt", "dbt", expect=2).rules == ["usage"]
    assert dbt.cli("import", "dbt", "templates", expect=2).rules == ["path-not-found"]


def test_a_table_may_be_named_like_one_of_dbts_files(project):
    project.model("shop.profiles")
    assert project.cli("validate").outcomes.keys() == {"profiles"}


@pytest.fixture
def plain(project):
    project.config(root=".", directories=["models", "snapshots"])
    project.write("dbt_project.yml", "name: shop\ndocs-paths: [docs]")
    project.write("models/orders.sql", "SELECT 1")
    (project.root / "snapshots").mkdir()
    return project


def table(project, path):
    return yaml.safe_load((project.root / path).read_text())["table"]


def test_dbts_files_may_be_utf_16(plain):
    plain.write("models/schema.yml", "models: [{name: orders, description: Größe}]".encode("utf-16"))
    assert plain.cli("validate").rules == []
    plain.cli("import", "dbt", ".", "--dataset", "shop")
    assert table(plain, "models/orders.yml")["description"] == "Größe"


def test_a_block_is_left_out_only_for_bytes_that_are_not_text(plain):
    plain.config(root="models", directories=["."])
    plain.write("models/schema.yml", "models: [{name: orders, description: \"{{ doc('a') }}\"}]")
    plain.write("docs/a.md", b"{% docs a %}Caf\xe9{% enddocs %}")
    assert "not UTF-8" in plain.cli("import", "dbt", ".", "--dataset", "shop").problem("not-imported")["message"]
    plain.write("docs/a.md", "{% docs a %}Shown as \ufffd{% enddocs %}")
    assert plain.cli("import", "dbt", ".", "--dataset", "shop").rules == []
    assert table(plain, "models/orders.yml")["description"] == "Shown as \ufffd"


def test_snapshots_that_share_a_file_each_get_a_sidecar(plain):
    plain.write("snapshots/history.sql", "SELECT 1")
    shared = {"resource_type": "snapshot", "package_name": "shop", "original_file_path": "snapshots/history.sql"}
    nodes = {
        name: shared
        | {"name": name, "alias": name, "schema": "shop", "description": name}
        | {"columns": {"id": {"name": f"{name}_id", "description": "Key"}}}
        for name in ("orders", "customers", "history")
    }
    plain.write("target/manifest.json", json.dumps({"metadata": {"project_name": "shop"}, "nodes": nodes}))
    plain.cli("import", "dbt", ".")
    for name in nodes:
        sidecar = yaml.safe_load((plain.root / f"snapshots/history/{name}.yml").read_text())
        assert (sidecar["table"]["name"], [column["name"] for column in sidecar["columns"]]) == (name, [f"{name}_id"])
    assert plain.cli("import", "dbt", ".").json["files"] == [] and plain.cli("validate").rules == []


def test_the_most_specific_owner_wins_with_or_without_an_entry(plain):
    settings = """
        name: shop
        models:
          shop:
            finance: {+meta: {owner: finance}}
        sources:
          shop:
            +meta: {owner: platform}
            crm: {+meta: {owner: support}, +tags: [raw]}
    """
    schema = """
        models: [{name: budget, versions: [{v: 1, config: {alias: other}}]}]
        sources:
          - {name: web, tables: [{name: hits}]}
          - {name: crm, tables: [{name: people}, {name: deals, config: {meta: {owner: sales}}}]}
    """
    plain.write("dbt_project.yml", settings)
    plain.write("models/schema.yml", schema)
    plain.write("models/finance/costs.sql", "SELECT 1")
    plain.write("models/finance/budget_v1.sql", "SELECT 1")
    files = plain.cli("import", "dbt", ".", "--dataset", "shop").json["files"]
    tables = [table(plain, file["path"]) for file in files]
    assert {table["name"]: (table["owners"], table.get("tags")) for table in tables} == {
        "costs": (["finance"], None),
        "hits": (["platform"], None),
        "people": (["support"], ["raw"]),
        "deals": (["sales"], ["raw"]),
    }


def test_the_later_of_two_equal_keys_wins_as_in_dbt(plain):
    plain.write("models/schema.yml", "models:\n- name: orders\n  description: Old text\n  description: New text\n")
    assert plain.cli("import", "dbt", ".", "--dataset", "shop").problem("not-imported")["location"]["line"] == 4
    assert table(plain, "models/orders.yml")["description"] == "New text"
