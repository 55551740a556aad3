"""`layout`, `exclude`, and other tools' YAML."""

import json

import pytest
import yaml

from project import urn

LAYOUT = ["{project}/{dataset}/{table}/query.sql", "{project}/{dataset}/{table}/view.sql"]
ORDERS = "sql/my-project/shop/orders/query"


def configure(project, **settings):
    project.config(**{"root": "sql", "directories": ["my-project"], "layout": LAYOUT[:1], **settings})


def names(result):
    return [table["name"] for table in result.json["tables"]]


@pytest.fixture
def laid_out(project):
    configure(project)
    project.write(f"{ORDERS}.sql", "SELECT 1 AS id")
    project.write(f"{ORDERS}.yml", "version: 1\ntable: {description: Orders}\n")
    project.write("sql/my-project/shop/orders/checks.sql", "ASSERT (")
    project.write("sql/my-project/shop/orders/metadata.yaml", "friendly_name: A table\nlabels: {table: x}\n")
    project.write("sql/my-project/shop/orders/schema.yaml", "fields: [{{ not yaml")
    project.commit()
    return project


@pytest.mark.parametrize("table", ["table: {description: Orders}\n", "table:\n", ""])
def test_the_path_names_the_table_and_only_models_count(laid_out, table):
    laid_out.write(f"{ORDERS}.yml", f"version: 1\n{table}columns: [{{name: id}}]\n")
    configure(laid_out, rules={"name-matches-file": "error", "sidecar-required": "error"})
    result = laid_out.cli("validate")
    assert (names(result), result.rules) == (["my-project.shop.orders"], [])


def test_the_sidecar_wins_over_the_layout_which_wins_over_the_defaults(laid_out):
    configure(laid_out, defaults={"dataset_id": "other"})
    assert names(laid_out.cli("validate")) == ["my-project.shop.orders"]
    laid_out.write(f"{ORDERS}.yml", "version: 1\ntable: {name: orders_v2}\n")
    assert names(laid_out.cli("validate")) == ["my-project.shop.orders_v2"]


def test_every_command_finds_the_table_by_the_layout(laid_out, gms, bigquery):
    for name in ("orders", "totals"):
        bigquery.add(f"shop.{name}", {"id": "INTEGER: The key"})
    laid_out.write("sql/my-project/shop/totals/query.sql", "SELECT id FROM shop.orders")
    configure(laid_out, lineage=True)
    assert [dependent["name"] for dependent in laid_out.cli("impact", "orders").json["dependents"]] == [
        "my-project.shop.totals"
    ]
    assert [file["path"] for file in laid_out.cli("draft", "sql/my-project/shop/totals").json["files"]] == [
        "sql/my-project/shop/totals/query.yml"
    ]
    laid_out.cli("run")
    assert gms.description(urn("shop.orders")) == "Orders"
    assert [edge["dataset"] for edge in gms.get(urn("shop.totals"), "upstreamLineage")["upstreams"]] == [
        urn("shop.orders")
    ]
    assert laid_out.cli("coverage").json["total"]["models"] == 2

    (laid_out.root / f"{ORDERS}.yml").unlink()
    bigquery.add("shop.raw", {"id": "INTEGER"})
    gms.put(urn("shop.raw"), "schemaMetadata", gms.get(urn("shop.orders"), "schemaMetadata"))
    gms.put(urn("shop.raw"), "editableDatasetProperties", {"description": "Raw"})
    laid_out.cli("import", "datahub", "--external", "shop")
    assert yaml.safe_load((laid_out.root / f"{ORDERS}.yml").read_text())["table"]["description"] == "Orders"
    assert "my-project.shop.raw" in names(laid_out.cli("validate"))


def test_the_embedded_warehouse_builds_the_models_of_the_layout(laid_out):
    laid_out.write("sql/my-project/shop/tmp_a/query.sql", "SELECT 1 AS id")
    configure(laid_out, exclude=["tmp_*"])
    assert laid_out.cli("run", "--local").outcomes == {"query": "changed"}
    assert laid_out.cli("show", "orders", "--local").json["table"]["description"] == "Orders"


def test_catch_up_knows_the_history_of_a_sidecar_without_a_name(laid_out, gms, bigquery):
    bigquery.add("shop.orders", {"id": "INTEGER"})
    laid_out.cli("run")
    laid_out.git("mv", f"{ORDERS}.sql", "sql/my-project/shop/orders/view.sql")
    laid_out.git("rm", f"{ORDERS}.yml")
    laid_out.write("sql/my-project/shop/orders/view.yml", "version: 1\ntable: {description: Newer}\n")
    configure(laid_out, layout=LAYOUT[1:])
    laid_out.commit()
    assert laid_out.cli("run", "--catch-up").rules == [] and gms.description(urn("shop.orders")) == "Newer"


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        (["**/tmp_*"], ["a", "scratch/b"]),
        (["dw1/scratch/"], ["a", "tmp_c"]),
        ("./dw1/scratch", ["a", "tmp_c"]),
        (["tmp_*.sql"], ["a", "scratch/b"]),
        (["*.sql", "!a.sql"], ["a"]),
    ],
)
def test_exclude_leaves_out_models_with_their_sidecars(project, patterns, kept):
    for name in ("a", "scratch/b", "tmp_c"):
        project.model(f"shop.{name.rpartition('/')[2]}", at=f"dw1/{name}")
    project.config(exclude=patterns)
    result = project.cli("validate")
    assert [table["yml_path"] for table in result.json["tables"]] == [f"dags/sql/dw1/{name}.yml" for name in kept]
    assert (result.rules, result.json["models_without_sidecar"]) == ([], [])


def test_a_directory_has_its_own_layout_and_adds_to_exclude(project):
    for path in ("dw1/a", "dw1/tmp_a", "dw1/old", "dw2/shop/b/query", "dw2/shop/tmp_b/query", "dw2/shop/old/query"):
        project.write(f"dags/sql/{path}.sql", "SELECT 1")
    own = {"path": "dw2", "layout": "dw2/{dataset}/{table}/query.sql", "exclude": ["old*"]}
    project.config(directories=["dw1", own], exclude=["tmp_*"])
    found = [path.removeprefix("dags/sql/") for path in project.cli("validate").json["models_without_sidecar"]]
    assert found == ["dw1/a.sql", "dw1/old.sql", "dw2/shop/b/query.sql"]


def test_naming_a_file_that_is_left_out_says_why(laid_out):
    problem = laid_out.cli("validate", "sql/my-project/shop/orders/checks.sql", expect=1).problem("unlisted-sidecar")
    assert "`layout`" in problem["message"]
    configure(laid_out, exclude=["orders/"])
    assert "excluded" in laid_out.cli("validate", f"{ORDERS}.yml", expect=1).problem("unlisted-sidecar")["message"]


def test_a_change_of_exclude_selects_only_the_models_that_it_affects(project):
    for name in ("a", "b", "c"):
        project.model(f"shop.{name}", "Text")
    project.config(exclude=["a.sql"])
    project.commit()
    project.config(exclude=["b.sql"])
    result = project.cli("validate", "--base", "HEAD")
    assert [(table["name"], table["reason"]) for table in result.json["tables"]] == [("my-project.shop.a", "changed")]
    assert "shop.b" in result.problem("sidecar-removed")["message"]


def test_a_change_of_layout_selects_the_models_whose_table_it_changes(project, gms, bigquery):
    for name in ("a.x", "b.x", "b.y"):
        bigquery.add(name, {"id": "INTEGER"})
    project.write("sql/a/b/x.yml", "version: 1\ntable: {description: Text}\n")
    project.write("sql/a/b/y.yml", "version: 1\ntable: {dataset_id: b}\n")
    for name in "xy":
        project.write(f"sql/a/b/{name}.sql", "SELECT 1 AS id")
    project.config(root="sql", directories=["a"], layout=["{dataset}/*/{table}.sql"])
    project.commit()
    project.cli("run")
    project.config(root="sql", directories=["a"], layout=["*/{dataset}/{table}.sql"])
    result = project.cli("run", "--base", "HEAD")
    assert (names(result), result.rules) == (["my-project.b.x"], ["table-renamed"])
    assert gms.description(urn("b.x")) == "Text"


@pytest.mark.parametrize("key", ["layout", "exclude"])
def test_a_pattern_that_matches_nothing_is_reported_at_its_line(laid_out, key):
    text = f"root: sql\ndirectories: [my-project]\n{key}:\n  - 'sql/*/x.sql'\n"
    laid_out.write("datasets.yml", text + f"{'layout:' * (key != 'layout')}\n  - '{LAYOUT[0]}'\n")
    problem = laid_out.cli("validate").problem("unmatched-pattern")
    assert (problem["location"]["line"], problem["level"]) == (4, "warning") and "`sql`" in problem["fix"]
    laid_out.commit()
    assert laid_out.cli("validate", "--base", "HEAD").rules == []


@pytest.mark.parametrize("pattern", ["{datset}/{table}.sql", "{dataset}/{table}", "{dataset/{table}.sql"])
def test_a_faulty_layout_is_a_configuration_error(laid_out, pattern):
    configure(laid_out, layout=[pattern])
    assert laid_out.cli("validate", expect=2).problem("invalid-value")["location"]["path"] == "datasets.yml"


def test_two_models_for_one_table_are_reported(laid_out):
    view = laid_out.write("sql/my-project/shop/orders/view.sql", "SELECT 1 AS id")
    configure(laid_out, layout=LAYOUT)
    assert view in laid_out.cli("validate").problem("duplicate-table")["message"]
    laid_out.write("sql/my-project/shop/orders/view.yml", "version: 1\n")
    assert laid_out.cli("validate", expect=1).rules == ["duplicate-table"] * 2


@pytest.mark.parametrize(
    ("name", "text", "rule"),
    [
        ("ordres.yml", "version: 1\ntable: {dataset_id: shop, name: orders}\n", "missing-sql"),
        ("ordres.yml", '# Mine\n---\n{"version": 1, "table": {"dataset_id": "shop", "name": "x"}}', "missing-sql"),
        ("ordres.yml", "  version: 1\r\n  'table' : {dataset_id: shop, name: orders}\r\n", "missing-sql"),
        ("ordres.yml", "version: 1\ntable: {dataset_id: shop, name: x}\n".encode("utf-16"), "missing-sql"),
        ("orders.yml", "version: 1\ntabel: {dataset_id: shop, name: orders}\n", "unknown-key"),
        ("raw.yml", "version: 1\ntabel:\n  dataset_id: shop\n  name: raw\n  external: true\n", "unknown-key"),
        ("config.yml", "version: 1\ntables: [a]\nsource:\n  table: b\n", None),
        ("list.yaml", "- table: a\n", None),
        ("flow.yaml", "{source: {table: a}}", None),
        ("broken.yaml", "a: [\n\t", None),
        ("empty.yaml", "", None),
    ],
)
def test_a_faulty_sidecar_is_caught_and_other_yaml_is_passed_over(project, name, text, rule):
    project.write("dags/sql/dw1/orders.sql", "SELECT 1")
    project.write(f"dags/sql/dw1/{name}", text if isinstance(text, bytes) else text.encode())
    assert project.cli("validate", expect=int(bool(rule))).rules == [rule] * bool(rule)


def test_a_sidecar_beside_a_file_that_is_no_model_says_so(laid_out):
    laid_out.write("sql/my-project/shop/orders/checks.yml", "version: 1\ntable: {dataset_id: shop, name: checks}\n")
    assert "`layout`" in laid_out.cli("validate", expect=1).problem("missing-sql")["message"]


def test_the_editors_schema_asks_for_a_name_only_without_a_layout(laid_out):
    def required():
        return json.loads(laid_out.text("schema").stdout)["properties"]["table"]["required"]

    assert required() == []
    configure(laid_out, layout=[])
    assert required() == ["name"]


def test_a_pattern_can_say_which_dataset_and_project_its_tables_are_in(project):
    def configure(prefix):
        folders = {"path": "views/{dataset}/{table}.sql", "dataset_id": prefix + "_{dataset}"}
        fixed = {"path": "load/{table}.sql", "project_id": "my-project", "dataset_id": "core"}
        project.config(root="sql", directories=["."], layout=[folders, fixed])

    configure("eth")
    for path in ("views/curve/pools", "load/blocks"):
        project.write(f"sql/{path}.sql", "SELECT 1 AS id")
    project.cli("draft", "sql")
    assert names(project.cli("validate")) == ["my-project.core.blocks", "my-project.eth_curve.pools"]
    project.commit()
    configure("chain")
    assert names(project.cli("validate", "--base", "HEAD")) == ["my-project.chain_curve.pools"]


@pytest.mark.parametrize("dataset", ["eth_{dataset}", "{tabel}", "a{", "{table!r}"])
def test_a_name_can_use_only_the_parts_that_its_pattern_has(laid_out, dataset):
    configure(laid_out, layout=[{"path": "**/{table}/query.sql", "dataset_id": dataset}])
    assert "`dataset_id`" in laid_out.cli("validate", expect=2).problem("invalid-value")["message"]


def test_a_sidecar_with_no_table_block_is_caught_under_a_misspelt_name(laid_out):
    laid_out.write("sql/my-project/shop/orders/qeury.yml", "version: 1\ncolumns: [{name: id}]\n")
    laid_out.write("sql/my-project/shop/orders/other.yml", "columns: [{name: id}]\n")
    problems = laid_out.cli("validate", expect=1).json["problems"]
    assert {problem["location"]["path"] for problem in problems} == {"sql/my-project/shop/orders/qeury.yml"}


def test_naming_an_excluded_folder_says_why_nothing_happens(laid_out):
    laid_out.write("sql/my-project/shop/tmp_a/query.sql", "SELECT 1 AS id")
    configure(laid_out, exclude=["tmp_*/"])
    problem = laid_out.cli("draft", "sql/my-project/shop/tmp_a", expect=1).problem("unlisted-sidecar")
    assert "is excluded" in problem["message"]
    configure(laid_out, exclude=["shop/", "!query.sql"])
    assert laid_out.cli("validate", "sql/my-project/shop").rules == []
