"""A dbt project in a subfolder, beside plain SQL that builds its source and reads its table."""

import shutil

import pytest

from project import urn

from .dbt_shop import write_files

pytestmark = pytest.mark.slow

SCHEMA = """
models:
  - name: orders
    columns:
      - {name: age, description: In years.}
      - {name: weight, description: "{{ doc('weight') }}"}
      - {name: load, description: "Of the truck. {{ doc('weight') }}"}
sources:
  - {name: web, tables: [{name: hits}]}
"""
FILES = {
    "dbt/dbt_project.yml": "name: shop\nprofile: shop\n",
    "dbt/profiles.yml": "shop: {outputs: {prod: {type: bigquery, method: oauth, project: my-project, dataset: shop}}}",
    "dbt/models/orders.sql": "SELECT id AS age, id AS weight, id AS load FROM {{ source('web', 'hits') }}",
    "dbt/models/blocks.md": "{% docs weight %}In grams.{% enddocs %}",
    "dbt/models/schema.yml": SCHEMA,
    "sql/hits.sql": "SELECT 1 AS id",
    "sql/hits.yml": "version: 1\ntable: {dataset_id: web, name: hits}",
    "sql/report.sql": "SELECT age FROM shop.orders",
    "sql/report.yml": "version: 1\ntable: {dataset_id: shop, name: report}",
}


@pytest.fixture(autouse=True)
def shop(project, dbt):
    write_files(project.root, FILES)
    project.config(root=".", directories=["dbt/models", "sql"])
    project.commit()


@pytest.fixture
def edited(project, gms, bigquery):
    """A steward described each column of `orders` before Git's text was first published."""
    for name, columns in {"shop.orders": "age weight load", "shop.report": "age", "web.hits": "id"}.items():
        bigquery.add(name, dict.fromkeys(columns.split(), "STRING"))
    for stage in ("validate", "recipe", "ingest"):
        project.cli(stage)
    edits = dict.fromkeys(["age", "weight", "load"], "A steward's.")
    for column, text in edits.items():
        gms.edit_column(urn("shop.orders"), column, description=text)
    return edits


def move_project(project):
    project.git("mv", "dbt", "transform")
    project.config(root=".", directories=["transform/models", "sql"])


def test_a_docs_block_replaces_no_edit(project, gms, edited):
    project.write("dbt/models/blocks.md", "{% docs weight %}In kilograms.{% enddocs %}")
    project.cli("run", "--base", "HEAD")
    assert gms.shown(urn("shop.orders")) == edited


def test_a_new_sidecar_replaces_only_the_edits_of_its_own_texts(project, gms, edited):
    sidecar = "version: 1\ntable: {dataset_id: shop, name: orders}\ncolumns: [{name: load, description: In tons.}]"
    project.write("dbt/models/orders.yml", sidecar)
    project.cli("run", "--base", "HEAD")
    assert gms.shown(urn("shop.orders")) == edited | {"load": "In tons."}


def test_a_project_that_moves_replaces_no_edit_and_says_that_it_was_not_compared(project, gms, edited):
    move_project(project)
    result = project.cli("run", "--base", "HEAD")
    assert gms.shown(urn("shop.orders")) == edited
    assert "dbt/dbt_project.yml" in result.problem("not-compared")["message"]


def test_a_project_that_is_deleted_says_that_it_was_not_compared(project):
    shutil.rmtree(project.root / "dbt")
    project.config(root=".", directories=["sql"])
    assert "not-compared" in project.cli("validate", "--base", "HEAD").rules


def test_a_source_does_not_hide_that_the_model_which_built_it_is_deleted(project):
    project.git("rm", "sql/hits.sql", "sql/hits.yml")
    result = project.cli("validate", "--base", "HEAD")
    assert result.problem("breaking-change")["message"].startswith("This change deletes web.hits")
    assert result.problem("sidecar-removed")["message"].startswith("web.hits no longer has a listed sidecar")


def test_a_model_that_becomes_a_source_breaks_nothing(project):
    project.git("rm", "dbt/models/orders.sql")
    project.write("dbt/models/schema.yml", "sources: [{name: shop, tables: [{name: orders}]}]")
    assert "breaking-change" not in project.cli("validate", "--base", "HEAD").rules


def test_the_advice_for_a_renamed_model_names_the_place_that_dbt_has_for_it(project, bigquery, edited):
    bigquery.add("shop.sales", dict.fromkeys(edited, "STRING"))
    project.write("dbt/models/orders.sql", "{{ config(alias='sales') }}" + FILES["dbt/models/orders.sql"])
    assert "meta.catalog_sync" in project.cli("run", "--base", "HEAD").problem("table-renamed")["fix"]
