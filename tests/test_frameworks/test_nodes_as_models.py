"""The stages treat a tool's nodes as models. The real dbt writes each manifest once, and Git keeps it."""

import os
import shutil
import subprocess

import pytest

from project import urn

SCHEMA = """
models:
  - name: orders
    description: One row for each order.
    config: {meta: {catalog_sync: {owners: ["user:jo@example.com"]}}}
    columns:
      - {name: age, description: In years.}
      - {name: weight, description: In grams.}
      - {name: note, description: ""}
      - {name: missing, description: It is not in the SQL.}
      - {name: email, description: Where we write., config: {meta: {catalog_sync: {tags: [pii]}}}}
  - {name: old, description: It will be deleted.}
sources:
  - {name: web, tables: [{name: hits, description: Page views.}]}
  - {name: far, database: other-project, tables: [{name: things, description: Elsewhere.}]}
"""
FIRST = {
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "profiles.yml": """
        shop:
          target: prod
          outputs: {prod: {type: bigquery, method: oauth, project: my-project, dataset: shop}}
        """,
    "seeds/people.csv": "id,email,years\n1,a,2\n",
    "models/orders.sql": "SELECT id, email, years AS age, years AS weight, '' AS note FROM {{ ref('people') }}",
    "models/report.sql": "SELECT age FROM {{ ref('orders') }}",
    "models/old.sql": "SELECT 1 AS id",
    "models/scores.py": "def model(dbt, session):\n    return dbt.ref('report')\n",
    "models/schema.yml": SCHEMA,
}
VERSIONS = {
    "first": FIRST,
    "formulas": {
        **FIRST,
        "models/orders.sql": FIRST["models/orders.sql"].replace("years AS", "years * 12 AS"),
        "models/schema.yml": SCHEMA.replace("In years.", "In months."),
    },
    "alias": {**FIRST, "dbt_project.yml": FIRST["dbt_project.yml"] + "seeds: {+alias: persons}"},
    "removals": {
        **{path: text for path, text in FIRST.items() if path != "models/old.sql"},
        "seeds/people.csv": "id,email\n1,a\n",
        "models/schema.yml": SCHEMA.replace("tags: [pii]", "tags: []"),
    },
}


@pytest.fixture(scope="module")
def versions(dbt, tmp_path_factory):
    """Gives a folder with one version of the project and its manifest."""
    top = tmp_path_factory.mktemp("versions")

    def made(name):
        if not (top / name).exists():
            for path, text in VERSIONS[name].items():
                (top / name / path).parent.mkdir(parents=True, exist_ok=True)
                (top / name / path).write_text(text.replace("\n        ", "\n"))
            paths = ["--target-path", top / "target", "--log-path", top / "logs", "--profiles-dir", "."]
            command = [dbt, "parse", "--no-partial-parse", "--no-send-anonymous-usage-stats", *map(os.fspath, paths)]
            subprocess.run(command, cwd=top / name, check=True, capture_output=True)
            shutil.copy(top / "target/manifest.json", top / name)
        return top / name

    return made


@pytest.fixture
def check_out(project, versions):
    def check_out(name, **settings):
        shutil.rmtree(project.root / "models", ignore_errors=True)
        shutil.copytree(versions(name), project.root, dirs_exist_ok=True)
        own = {"root": ".", "directories": ["models"], "manifest": "manifest.json", "lineage": True}
        project.config(**own, vocabulary={"tags": ["pii"]}, **settings)

    check_out("first")
    project.commit()
    return check_out


@pytest.fixture
def built(bigquery, gms):
    gms.put("urn:li:corpuser:jo@example.com", "corpUserInfo", {"active": True})
    tables = {
        "shop.orders": "id email age weight note",
        "shop.people": "id email years",
        "shop.report": "age",
        "shop.scores": "age",
        "shop.old": "id",
        "web.hits": "id",
    }
    for name, columns in tables.items():
        bigquery.add(name, dict.fromkeys(columns.split(), "STRING"))


def messages(result, rule):
    return [problem["message"] for problem in result.json["problems"] if problem["rule"] == rule]


def upstreams(gms, name):
    return [edge["dataset"] for edge in gms.get(urn(name), "upstreamLineage")["upstreams"]]


def test_the_four_stages_publish_with_no_sidecar_and_a_second_run_writes_nothing(project, check_out, built, gms):
    result = project.cli("validate")
    assert result.problem("column-in-sql")["location"]["path"] == "models/schema.yml"
    assert result.problem("table-skipped")["level"] == "notice" and "sql-understood" not in result.rules
    for stage in ("recipe", "ingest", "publish"):
        project.cli(stage)
    assert gms.description(urn("shop.orders")) == "One row for each order."
    assert gms.description(urn("web.hits")) == "Page views."
    assert gms.shown(urn("shop.orders"))["age"] == "In years."
    assert gms.get(urn("shop.orders"), "ownership")["owners"][0]["owner"].endswith("jo@example.com")
    assert upstreams(gms, "shop.orders") == [urn("shop.people")]
    assert upstreams(gms, "shop.scores") == [urn("shop.report")]
    gms.edit_column(urn("shop.orders"), "note", description="A steward's.")
    assert project.cli("run").changes() == []


def test_a_sidecar_wins_and_belongs_to_the_model_beside_it_or_to_its_table(project, check_out, built, gms):
    project.write(
        "models/orders.yml",
        "version: 1\ntable: {dataset_id: shop, name: orders}\ncolumns: [{name: age, description: In days.}]",
    )
    project.write("models/hits.yml", "version: 1\ntable: {dataset_id: web, name: hits, classification: public}")
    result = project.cli("run", "--base", "HEAD")
    assert result.outcomes.keys() == {"orders", "hits"}
    assert "models/schema.yml:" in result.problem("text-in-two-places")["message"]
    shown = gms.shown(urn("shop.orders"))
    assert (shown["age"], shown["weight"]) == ("In days.", "In grams.")
    assert gms.description(urn("web.hits")) == "Page views."


def test_a_text_that_is_corrected_in_the_tools_file_answers_its_doubt(project, check_out):
    check_out("formulas")
    result = project.cli("validate", "--base", "HEAD")
    assert result.outcomes.keys() == {"orders"} and "sensitive-downstream" not in result.rules
    assert result.problem("stale-sidecar")["doubt"]["column"] == "weight"
    project.commit()
    assert project.cli("stale").problem("stale-sidecar")["doubt"]["column"] == "weight"
    project.cli("confirm", "models/orders.sql", "weight")
    assert "stale-sidecar" not in project.cli("validate", "--base", "HEAD~").rules
    assert "stale-sidecar" not in project.cli("stale").rules


@pytest.mark.slow
def test_an_input_that_is_only_built_under_another_name_raises_no_doubt(project, check_out):
    check_out("alias")
    result = project.cli("validate", "--base", "HEAD")
    assert "orders" in result.outcomes and "stale-sidecar" not in result.rules


def test_a_change_replaces_only_the_edit_of_a_text_that_it_typed(project, check_out, built, gms):
    project.cli("run")
    for column in ("age", "weight"):
        gms.edit_column(urn("shop.orders"), column, description="A steward's.")
    check_out("formulas")
    project.commit()
    project.cli("run", "--base", "HEAD~")
    shown = gms.shown(urn("shop.orders"))
    assert (shown["age"], shown["weight"]) == ("In months.", "A steward's.")


def test_what_a_change_takes_away_is_said(project, check_out):
    check_out("removals")
    result = project.cli("validate", "--base", "HEAD")
    assert messages(result, "breaking-change")[0].startswith("This change drops `years` from shop.people")
    assert "email" in result.problem("protection-removed")["message"]
    assert result.problem("sidecar-removed")["message"].startswith("shop.old is no longer one of the project's tables")


def test_withdraw_takes_back_a_deleted_models_text(project, check_out, built, gms):
    check_out("first", on_removed="withdraw")
    project.commit()
    project.cli("run")
    check_out("removals", on_removed="withdraw")
    project.commit()
    project.cli("run", "--base", "HEAD~")
    assert not gms.description(urn("shop.old")) and gms.description(urn("web.hits")) == "Page views."


def test_without_the_earlier_graph_the_run_goes_on_and_says_so(project, check_out):
    project.git("rm", "--quiet", "manifest.json")
    project.commit()
    check_out("formulas")
    result = project.cli("validate", "--base", "HEAD")
    assert "Git does not have manifest.json" in result.problem("not-compared")["message"]
    assert "orders" in result.outcomes


@pytest.mark.parametrize(
    ("path", "selected"),
    [
        ("seeds/people.csv", {"seeds/people.csv"}),
        ("models/schema.yml#web.hits", {"models/schema.yml#web.hits"}),
        ("models/schema.yml", {"models/orders.sql", "models/old.sql", "models/schema.yml#web.hits"}),
    ],
)
def test_a_path_selects_what_the_file_defines_or_describes(project, check_out, path, selected):
    assert {table["yml_path"] for table in project.cli("validate", path).json["tables"]} == selected
