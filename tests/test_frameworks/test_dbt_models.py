"""The commands, on a dbt project that has no sidecars."""

import json
import shutil

import pytest

from catalog_sync.frameworks.seam import PLACEHOLDER
from project import urn

from .dbt_shop import FILES

COLUMNS = {"shop.base": {"id": "INTEGER", "billing": {"city": "STRING"}, "note": "STRING", "amount": "INTEGER"}}


@pytest.fixture
def shop(project, dbt_shop):
    shutil.copytree(dbt_shop.root, project.root, dirs_exist_ok=True)
    settings = {"manifest": "manifest.json", "lineage": True, "vocabulary": {"tags": ["pii", "raw"]}}
    project.config(root="dbt", directories=["models"], **settings)
    project.commit()
    return project


def test_text_and_lineage_go_to_the_tables_that_dbt_builds_and_to_no_namesake(shop, gms, bigquery):
    inputs = ("shop.base", "finance.costs", "shop_marts.people", "shop.taxes", "shop.rates_us", "shop.fees")
    namesakes = ("shop.costs", "shop.people", "shop.rates_eu", "shop.fees_dev", "shop.step")
    for name in (*inputs, *namesakes, "shop.report"):
        bigquery.add(name, COLUMNS.get(name, {"id": "INTEGER"}))
    result = shop.cli("run")
    assert set(result.rules) == {"table-skipped", "pending-table"}
    texts = [gms.description(urn(name)) for name in inputs[:4]]
    assert texts == ["One row per order.", "Of finance.", "Live.", "Of the States."]
    assert gms.shown(urn("shop.base"))["billing.city"] == "Where the bill goes."
    upstreams = gms.get(urn("shop.report"), "upstreamLineage")["upstreams"]
    assert {edge["dataset"] for edge in upstreams} == set(map(urn, inputs))
    assert not any(urn(name) in str(gms.aspects) for name in namesakes)
    assert shop.cli("run").changes() == []


def test_descriptions_that_have_outlived_their_columns_are_summed_up(shop, gms, bigquery):
    saved = (shop.root / "manifest.json").read_text()
    shop.write("manifest.json", saved.replace("2 AS amount", "2 AS amounts").replace("2 AS a, 3 AS b", "2 AS z"))
    bigquery.add("shop.base", {"id": "INTEGER", "billing": {"city": "STRING"}, "amounts": "INTEGER"})
    bigquery.add("shop.wide", {"id": "INTEGER", "c": "INTEGER"})

    def printed(*arguments):
        return " ".join(shop.text("plan", *arguments).stdout.split())

    both = printed("dbt/models/base.sql", "dbt/models/wide.sql")
    assert "2 models describe a column that their SQL" in both
    assert "2 models describe a column that their table" in both
    assert both.count("[pending-column]") == both.count("[column-in-sql]") == 1
    assert "Did you mean `amounts`?" in printed("dbt/models/base.sql")
    alone = printed("dbt/models/wide.sql")
    assert "does not produce `a`" in alone and "does not produce `b`" in alone


def test_tables_that_are_not_built_are_summed_up(shop, gms, bigquery):
    bigquery.add("shop.base", COLUMNS["shop.base"])
    assert "models have no table in the warehouse yet." in shop.text("run").stdout


def test_a_name_that_dbt_cannot_know_is_never_published_and_a_sidecar_may_give_it(shop, gms, bigquery):
    for name in ("shop.base", "shop.late"):
        bigquery.add(name, COLUMNS["shop.base"])
    shop.write("dbt/models/base.yml", "version: 1\ntable: {dataset_id: shop, name: base}")
    shop.cli("run", "dbt/models/base.sql", "dbt/models/late.sql")
    manifest = json.loads((shop.root / "manifest.json").read_text())
    manifest["nodes"]["model.shop.base"] |= {"schema": PLACEHOLDER, "relation_name": None}
    shop.write("manifest.json", json.dumps(manifest))
    result = shop.cli("run", "dbt/models/base.sql", "dbt/models/late.sql")
    assert result.problem("sql-understood")["location"]["path"] == "dbt/models/late.sql"
    assert PLACEHOLDER not in str(gms.aspects)
    assert [edge["dataset"] for edge in gms.get(urn("shop.late"), "upstreamLineage")["upstreams"]] == [urn("shop.base")]


def test_nothing_is_drafted_for_a_model_that_builds_no_table(shop):
    result = shop.cli("draft", *(f"dbt/models/{name}.sql" for name in ("eu/rates", "steps/step", "fees")))
    assert [file["path"] for file in result.json["files"] if file["path"].endswith(".yml")] == ["dbt/models/fees.yml"]
    assert result.rules.count("not-edited") == 2


@pytest.mark.slow
def test_a_change_of_settings_names_the_readers_that_it_breaks(project, dbt, gms, bigquery):
    sql = "SELECT {% for name in var('measures') %}1 AS {{ name }}, {% endfor %}1 AS id"
    fixed = "SELECT 1 AS amount"
    models = {"orders": sql, "touched": sql} | dict.fromkeys(("versioned", "aliased", "moved", "off", "same"), fixed)
    for name, text in models.items():
        project.write(f"models/{name}.sql", text)
        project.write(f"models/reads_{name}.sql", f"SELECT amount FROM shop.{name}")
        for table in (name, f"reads_{name}"):
            bigquery.add(f"shop.{table}", {"amount": "INTEGER"})
    for name in ("aliased", "moved", "off"):
        project.write(f"models/{name}.yml", f"version: 1\ntable: {{dataset_id: shop, name: {name}}}")
    project.write("dbt_project.yml", "name: shop\nprofile: shop\nvars: {measures: [amount, tax]}")
    project.write("profiles.yml", FILES["profiles.yml"])
    project.config(root=".", directories=["models"], rules={"breaking-change": "error"})
    project.commit()

    project.write(
        "dbt_project.yml",
        "name: shop\nprofile: shop\nvars: {measures: [tax]}\nmodels: {shop: {moved: {+schema: marts}}}",
    )
    project.write("models/touched.sql", f"{sql} -- a comment")
    project.write("models/schema.yml", "models: [{name: versioned, versions: [{v: 1}]}]")
    project.write("models/aliased.sql", "{{ config(alias='sales') }}" + fixed)
    project.write("models/off.sql", "{{ config(enabled=false) }}" + fixed)
    result = project.cli("plan", "--base", "HEAD", expect=1)
    breaking = [problem for problem in result.json["problems"] if problem["rule"] == "breaking-change"]
    said = {problem["details"][0].split()[0]: problem["message"].partition(", and")[0] for problem in breaking}
    assert said == {
        "shop.reads_aliased": "This change makes the SQL of shop.aliased write shop.sales instead",
        "shop.reads_moved": "This change makes the SQL of shop.moved write shop_marts.moved instead",
        "shop.reads_off": "This change deletes shop.off",
        "shop.reads_orders": "This change drops `amount` from shop.orders",
        "shop.reads_touched": "This change drops `amount` from shop.touched",
        "shop.reads_versioned": "This change renames shop.versioned to shop.versioned_v1",
    }
    assert "same" not in result.outcomes
