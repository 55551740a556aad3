"""A Dataform project with no sidecar, through the real commands. Few tests compile it, since that takes seconds."""

import json
import shutil
import subprocess

import pytest

from project import urn
from test_frameworks.test_dataform import SETTINGS, write

REPORTS = """
publish("totals", {description: "For each buyer", columns: {total: "All tax"}})
  .query(ctx => `SELECT email, SUM(tax) AS total FROM ${ctx.ref("orders")} GROUP BY email`);
publish("constant").query("SELECT 1 AS x");
"""
FILES = {
    "workflow_settings.yaml": f"{SETTINGS}vars: {{rate: '0.2'}}\n",
    "includes/texts.js": 'module.exports = {id: "The number"};',
    "definitions/sources.js": 'declare({schema: "raw", name: "loaded", columns: {email: "An address"}});',
    "definitions/orders.sqlx": """
        config {type: "incremental", columns: {id: texts.id, tax: "A fifth"}}
        pre_operations {
          DECLARE since DEFAULT (${when(incremental(), `SELECT MAX(id) FROM ${self()}`, "SELECT 0")});
          DECLARE next INT64 DEFAULT since + 1
          ---
          SELECT "nothing to do"
        }
        SELECT id, email, next, amount * ${dataform.projectConfig.vars.rate} AS tax
        FROM ${ref("loaded")} WHERE id > since
        """,
    "definitions/reports.js": REPORTS,
    "definitions/by_hand.sqlx": 'config {type: "view"}\nSELECT total FROM `my-project.shop.totals`',
    "seeds/raw/loaded.csv": "id,email,amount\n1,a@example.com,10\n",
}


@pytest.fixture(scope="module")
def compiled(dataform, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    write(folder, FILES)
    dataform.install(folder)
    return subprocess.check_output(["dataform", "compile", "--json"], cwd=folder, text=True)


@pytest.fixture
def saved(project, compiled):
    """The project with Dataform's saved output, which a test may change as Dataform would."""
    write(project.root, FILES | {"graph.json": compiled})
    project.config(root="definitions", directories=["."], inherit=True, manifest="graph.json")
    project.commit()
    return project


def test_it_is_built_and_published_locally(saved):
    texts = {(change["column"], change["new"]) for change in saved.cli("run", "--local").changes("description")}
    assert texts >= {("id", "The number"), ("tax", "A fifth"), ("email", "An address"), (None, "For each buyer")}
    again = saved.cli("run", "--local", "--catch-up")
    assert (again.changes(), again.rules) == ([], [])
    assert "5 models valid." in saved.text("validate").stdout


def test_a_javascript_file_names_its_tables(saved):
    assert "shop.orders" in saved.text("impact", "definitions/sources.js").stdout
    several = saved.cli("impact", "definitions/reports.js", expect=2).problem("ambiguous-table")
    assert "shop.totals" in several["message"]


@pytest.mark.parametrize("change", ["deleted", "renamed", "disabled"])
@pytest.mark.parametrize("has_sidecar", [False, True])
def test_a_table_that_javascript_no_longer_builds_breaks_its_readers(saved, compiled, change, has_sidecar):
    if has_sidecar:
        saved.cli("confirm", "definitions/reports.js#totals", "total")
        saved.commit()
    graph = json.loads(compiled)
    (totals,) = [table for table in graph["tables"] if table["target"]["name"] == "totals"]
    if change == "deleted":
        graph["tables"].remove(totals)
    elif change == "renamed":
        totals["target"]["name"] = totals["canonicalTarget"]["name"] = "sums"
    else:
        totals["disabled"] = True
    saved.write("graph.json", json.dumps(graph))
    problem = saved.cli("validate", "--base", "HEAD").problem("breaking-change")
    assert "shop.totals" in problem["message"]
    assert "shop.by_hand" in str(problem["details"])


@pytest.mark.slow
def test_a_pull_request_that_changes_a_variable_and_an_include(project, dataform, actions, github, gms, bigquery):
    shutil.rmtree(project.root / "dags")
    write(project.root, FILES)
    settings = f"{FILES['workflow_settings.yaml']}dataformCoreVersion: {dataform.version}\n"
    project.write("workflow_settings.yaml", settings)
    project.config(root="definitions", directories=["."])
    bigquery.add("shop.orders", {"id": "INTEGER", "email": "STRING", "next": "INTEGER", "tax": "FLOAT"})
    project.commit()

    actions.branch(1)
    project.write("workflow_settings.yaml", settings.replace("0.2", "0.25"))
    project.write("includes/texts.js", 'module.exports = {id: "The order number"};')
    actions.pull_request(1)
    (comment,) = github.ours(1)
    assert all(part in comment for part in ("amount * 0.25", "A fifth", "The order number")), comment
    assert "constant" not in comment

    actions.push(actions.merge(1))
    assert gms.entries(urn("shop.orders"))["id"]["description"] == "The order number"
