"""What the real Dataform says of a project, as the seam gives it."""

import json
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest

from catalog_sync.frameworks.dataform.framework import Dataform
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.table import TableName

SETTINGS = "defaultProject: my-project\ndefaultDataset: shop\ndefaultLocation: US\n"
VIEW = 'config {type: "view"}\nSELECT 1 AS id'
FILES = {
    "workflow_settings.yaml": f"\ufeff{SETTINGS}vars:\n\x20 region: us\n  kept: 'yes'\n".replace("\n", "\r\n"),
    "includes/docs.js": """
        const other = {buyer: "Who paid"};
        const orders = {
          email: 'The buyer\\'s address',
          payer: "Who paid",
        };
        module.exports = {orders};
        """,
    "definitions/orders.sqlx": """
        config {
          type: "incremental",
          description: "One row for each order",
          columns: {
            ...docs.orders,
            billing: {
              description: "Where the bill goes",
              columns: {
                city: "The town",
              },
            },
          },
          dependencies: ["grant", "checked"],
          assertions: {nonNull: ["id"]},
        }
        pre_operations {
          DECLARE since DEFAULT ${when(incremental(), "1", "0")} -- a comment
          ---
          -- nothing to do
          SELECT "ignore_it"
        }
        SELECT * FROM ${ref("raw_orders")} WHERE id > since
        """.replace("\n", "\r\n").replace("\r\n", "\n", 1),
    "definitions/variables.sqlx": 'config {type: "view"}\nSELECT ${JSON.stringify(dataform.projectConfig.vars)}',
    "definitions/old.sqlx": 'config {type: "table", disabled: true}\nSELECT 1 AS id',
    "definitions/checked.sqlx": 'config {type: "assertion"}\nSELECT 1 AS id',
    "definitions/grant.sqlx": 'config {type: "operations"}\nSELECT 1',
    "definitions/made.sqlx": 'config {type: "operations", hasOutput: true}\nCREATE TABLE ${self()} (id INT64)',
    "definitions/double.sqlx": "config {hasOutput: true}\nCREATE OR REPLACE FUNCTION ${self()}(x INT64) AS (2 * x)",
    "definitions/many.js": """
        declare({schema: "raw", name: "raw_orders", description: "As loaded"});
        for (const schema of ["eu", "us"]) publish("sales", {schema}).query("SELECT 1 AS id");
        publish("totals", {
          description: "Sums",
        }).query("SELECT 1 AS id");
        """,
    "definitions/listed/actions.yaml": """
        actions:
          - declaration:
              name: rates
              dataset: raw
          - view:
              filename: plain.sql
              description: From YAML
        """,
    "definitions/listed/plain.sql": "\ufeffSELECT 1 AS id",
}


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(dedent(text).lstrip("\n").encode())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failure(root, **more):
    with pytest.raises(ConfigError) as raised:
        Dataform().ask(Request(root, ".", **more))
    assert {problem.rule for problem in raised.value.problems} == {"framework-failed"}
    return raised.value.problems


@pytest.fixture(scope="module")
def answer(dataform, tmp_path_factory):
    root, packages = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("packages")
    write(root / "dw", FILES)
    dataform.install(packages)
    (packages / "package.json").rename(root / "dw/package.json")
    (root / "dw/node_modules").symlink_to(packages / "node_modules")
    before = contents(root)
    variables = {"region": "a=1,b=2", "days": 3, "key": "hush", "unset": "a_${NOT_SET}"}
    answer = Dataform().ask(Request(root, "dw", sql={"vars": variables}, holds_secret=lambda text: text == "hush"))
    assert contents(root) == before
    return answer


@pytest.fixture(scope="module")
def nodes(answer):
    return {node.key.removeprefix("dw/definitions/"): node for node in answer.nodes}


def test_each_action_has_a_key_and_dataforms_name(answer, nodes):
    assert answer.target == "my-project.shop"
    assert {key: node.why_no_table or str(node.table) for key, node in nodes.items()} == {
        "checked.sqlx": "it is an assertion",
        "double.sqlx": "it creates a function",
        "grant.sqlx": "it is an operation without `hasOutput`",
        "listed/actions.yaml#rates": "my-project.raw.rates",
        "listed/plain.sql": "my-project.shop.plain",
        "made.sqlx": "my-project.shop.made",
        "many.js#my-project.eu.sales": "my-project.eu.sales",
        "many.js#my-project.us.sales": "my-project.us.sales",
        "many.js#raw_orders": "my-project.raw.raw_orders",
        "many.js#totals": "my-project.shop.totals",
        "old.sqlx": "it is disabled",
        "orders.sqlx": "my-project.shop.orders",
        "variables.sqlx": "my-project.shop.variables",
    }
    sources = {key for key, node in nodes.items() if node.is_source and not node.has_sql}
    assert sources == {"listed/actions.yaml#rates", "many.js#raw_orders"}
    assert nodes["many.js#my-project.eu.sales"].file == "dw/definitions/many.js"


def test_a_dependency_that_is_no_table_is_no_input(nodes):
    assert nodes["orders.sqlx"].inputs == (TableName("my-project", "raw", "raw_orders"),)


def test_descriptions_come_with_their_places(nodes):
    found = {}
    for key in ("orders.sqlx", "many.js#totals", "listed/plain.sql", "listed/actions.yaml#rates"):
        for description in nodes[key].descriptions:
            place = description.text_location
            assert not description.steps
            found[description.column or key] = description.text, Path(place.path).name, place.line
    assert found == {
        "orders.sqlx": ("One row for each order", "orders.sqlx", 3),
        "email": ("The buyer's address", "docs.js", 3),
        "payer": ("Who paid", "docs.js", 4),
        "billing": ("Where the bill goes", "orders.sqlx", 7),
        "billing.city": ("The town", "orders.sqlx", 9),
        "many.js#totals": ("Sums", "many.js", 4),
        "listed/plain.sql": ("From YAML", "actions.yaml", 7),
        "listed/actions.yaml#rates": ("", "actions.yaml", 2),
    }


def test_a_text_from_an_include_counts_as_shared_so_that_it_replaces_no_edit(nodes):
    descriptions = nodes["orders.sqlx"].descriptions
    assert {said.column for said in descriptions if said.is_borrowed} == {"email", "payer"}


def test_an_incremental_table_has_both_builds_with_their_pre_operations(answer, nodes):
    full, incremental = answer.render(nodes["orders.sqlx"], [])
    assert (full.is_incremental, incremental.is_incremental) == (False, True)
    query = "-- a comment ; SELECT * FROM `my-project.raw.raw_orders` WHERE id > since"
    assert " ".join(full.texts[0].split()) == f"DECLARE since DEFAULT 0 {query}"
    assert " ".join(incremental.texts[0].split()) == f"DECLARE since DEFAULT 1 {query}"


def test_another_version_of_a_file_is_not_guessed_at(answer, nodes):
    assert answer.render(nodes["listed/plain.sql"], [], "SELECT 1 AS id")[0].texts == ["SELECT 1 AS id"]
    with pytest.raises(NotUnderstood):
        answer.render(nodes["listed/plain.sql"], [], "SELECT 2 AS id")


def test_variables_arrive_whole_and_secrets_do_not(answer, nodes):
    (rendering,) = answer.render(nodes["variables.sqlx"], [])
    variables = json.loads(rendering.texts[0].partition("SELECT")[2])
    assert variables == {"region": "a=1,b=2", "kept": "yes", "days": "3", "key": PLACEHOLDER, "unset": PLACEHOLDER}


def test_a_compilation_error_has_dataforms_message_and_its_file(dataform, tmp_path):
    broken = {"definitions/a.sqlx": f"{VIEW} ${{nope}}", "definitions/b.sqlx": f'{VIEW} FROM ${{ref("gone")}}'}
    write(tmp_path, {"workflow_settings.yaml": SETTINGS, **broken})
    dataform.install(tmp_path)
    first, second = failure(tmp_path)
    assert (first.location.path, second.location.path) == tuple(broken)
    assert "nope is not defined" in first.message
    assert '"gone"' in second.message


def test_a_missing_tool_is_named_with_the_version_that_the_project_needs(tmp_path, monkeypatch):
    write(tmp_path, {"dataform.json": "{}", "package.json": '{"dependencies": {"@dataform/core": "2.0.1"}}'})
    monkeypatch.setenv("PATH", str(tmp_path))
    (problem,) = failure(tmp_path)
    assert "`npm install --global @dataform/cli@2`" in problem.fix
    assert problem.location.path == "dataform.json"


@pytest.mark.parametrize(
    "content", [None, "", '{"nodes": {}}', '{"projectConfig": {', '{"projectConfig": {}, "tables": [{}]}']
)
def test_saved_output_that_is_no_graph_is_refused(content, tmp_path):
    write(tmp_path, {} if content is None else {"graph.json": content})
    (problem,) = failure(tmp_path, manifest=tmp_path / "graph.json")
    assert problem.fix


def test_an_unknown_setting_of_a_release_is_refused(dataform, tmp_path):
    (problem,) = failure(tmp_path, sql={"values": {"projectConfig": {"suffix": "live"}}})
    assert "`schemaSuffix`" in problem.fix


@pytest.mark.slow
def test_saved_output_needs_no_tool(dataform, tmp_path, monkeypatch):
    write(tmp_path, {"workflow_settings.yaml": SETTINGS, "definitions/a.sqlx": VIEW})
    dataform.install(tmp_path)
    output = subprocess.check_output(["dataform", "compile", "--json"], cwd=tmp_path, text=True)
    # Dataform 2 prints a line of its log first, and PowerShell saves UTF-16.
    (tmp_path / "graph.json").write_text(f'{{"level":"INFO"}}\n{output}', encoding="utf-16", newline="\r\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    (node,) = Dataform().ask(Request(tmp_path, ".", tmp_path / "graph.json")).nodes
    assert (node.key, str(node.table)) == ("definitions/a.sqlx", "my-project.shop.a")


@pytest.mark.slow
def test_a_core_version_is_fetched_elsewhere_and_a_release_changes_names_but_not_keys(dataform, tmp_path):
    settings = f"{SETTINGS}dataformCoreVersion: {dataform.version}\n"
    write(tmp_path, {"workflow_settings.yaml": settings, "definitions/a.js": 'publish("a").query("SELECT 1")'})
    before = contents(tmp_path)
    release = {"defaultDatabase": "other", "schemaSuffix": "live", "tablePrefix": "new"}
    answer = Dataform().ask(Request(tmp_path, ".", sql={"vars": {"a": "b"}, "values": {"projectConfig": release}}))
    assert [(node.key, str(node.table)) for node in answer.nodes] == [("definitions/a.js#a", "other.shop_live.new_a")]
    assert answer.target == "other.shop_live"
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_missing_packages_and_an_old_core_each_get_their_fix(dataform, tmp_path):
    write(tmp_path, {"dataform.json": "{}", "package.json": '{"dependencies": {"@dataform/core": "2.0.1"}}'})
    (problem,) = failure(tmp_path)
    assert "`dataform install .`" in problem.fix
    write(tmp_path / "node_modules/@dataform/core", {"bundle.js": "", "package.json": '{"main": "bundle.js"}'})
    (problem,) = failure(tmp_path)
    assert problem.message.count("is not compatible") == 1
    assert "\x1b" not in problem.message
    assert "@dataform/cli@2" in problem.fix
