"""The example project on the embedded warehouse and catalog, and from a wheel."""

import ast
import os
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from project import CHECKOUT, last_journal


@pytest.fixture
def example(project, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    project.root = tmp_path / "example"
    assert project.text("init", "--example", project.root).code == 0
    monkeypatch.chdir(project.root)
    return project


def edit(project, path, old, new):
    file = project.root / path
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_run_again_edit_and_run(example):
    assert set(example.cli("run", "--local").outcomes.values()) == {"changed"}
    columns = {column["name"]: column for column in example.cli("show", "fact_events", "--local").json["columns"]}
    assert columns["session_id"]["description"].startswith("Typed in DataHub's UI")
    assert columns["customer_id"]["tags"] == ["urn:li:tag:pii"]
    assert (columns["payload.items.sku"]["source"], columns["debug_label"]["description"]) == ("edited", "")
    assert example.cli("show", "active_customers", "--local").json["table"]["type"] == "View"

    orders = example.cli("show", "fact_orders", "--local").json
    assert orders["table"]["tags"] == ["urn:li:tag:reviewed", "urn:li:tag:certified"]
    assert orders["details"].keys() == {"owners", "links", "domain", "properties"}
    assert example.cli("show", "sales_by_day", "--local").json["details"]["deprecated"][0] == "Use daily_revenue."

    journal = example.journal()
    assert example.text("run", "--local").stdout.endswith("No changes. Tables: 8 unchanged.\n")
    assert example.journal() == journal

    edit(example, "dags/sql/dw2/daily_revenue.sql", "AS orders,", "AS orders, MAX(amount) AS largest,")
    edit(
        example, "dags/sql/dw2/daily_revenue.yml", "columns:", "columns:\n  - {name: largest, description: Top order.}"
    )
    for command in ("plan", "run"):
        changes = [
            (change["kind"], change["column"], change["new"]) for change in example.cli(command, "--local").changes()
        ]
        assert changes == [
            ("column", "largest", "NUMERIC"),
            ("description", "largest", "Top order."),
            ("column-lineage", "largest", "fact_orders.amount"),
        ]


def test_a_run_begun_locally_stays_local(example, gms):
    example.cli("validate", "--local")
    for stage in ("recipe", "ingest", "publish"):
        assert example.cli(stage).json["local"]
    assert gms.requests == []


@pytest.mark.parametrize(
    "sql", ["SELECT missing AS revenue FROM analytics.fact_orders", "SELECT (", "SELECT * FROM reporting.daily_revenue"]
)
def test_a_model_that_does_not_build_fails_alone(example, sql):
    example.write("dags/sql/dw2/daily_revenue.sql", sql)
    result = example.cli("run", "--local", expect=3)
    assert (
        "dags/sql/dw2/daily_revenue.sql" in next(p for p in result.json["problems"] if p["level"] == "error")["message"]
    )
    assert list(result.outcomes.values()).count("changed") == 6  # sales_by_day reads it


def test_a_missing_input_is_named_with_the_seed_to_add(example):
    example.write("dags/sql/dw2/sales_by_day.sql", "SELECT id FROM `my-project.raw.refunds`")
    message = example.cli("run", "dags/sql/dw2/sales_by_day.sql", "--local", expect=3).stdout
    assert "it reads raw.refunds" in message and "dags/seeds/raw/refunds.csv" in message


def test_every_missing_input_is_named_at_once(example):
    example.write("dags/sql/dw2/sales_by_day.sql", "SELECT id FROM raw.refunds JOIN raw.returns USING (id)")
    (problem,) = example.cli("draft", "dags/sql/dw2/sales_by_day.sql", "--local", expect=3).json["problems"]
    assert "dags/seeds/raw/refunds.csv" in problem["message"] and "dags/seeds/raw/returns.csv" in problem["message"]


@pytest.mark.parametrize("table", ["{{ params.source }}", "{{ params.source }}.t", "t{% include params.source %}"])
def test_a_missing_template_value_is_asked_for_in_place_of_a_seed(example, table):
    example.write("dags/sql/dw2/daily_revenue.sql", f"SELECT 1 AS id FROM {table}")
    result = example.cli("run", "dags/sql/dw2/daily_revenue.sql", "--local", expect=3)
    assert result.problem("warehouse-refused")["message"].endswith("Set `sql.params.source` in datasets.yml.")
    assert result.problem("sql-understood")["fix"].startswith("Give the value in datasets.yml")


def test_a_seed_stands_in_for_a_model_that_does_not_build(example):
    example.write("dags/sql/dw2/daily_revenue.sql", "EXECUTE IMMEDIATE 'SELECT 1'")
    assert "dags/seeds/reporting/daily_revenue.csv" in example.cli("run", "dags/sql/dw2", "--local", expect=3).stdout
    example.write("dags/seeds/reporting/daily_revenue.csv", "order_date,orders,revenue\n2026-01-05,1,9.5\n")
    assert set(example.cli("run", "--local").outcomes.values()) <= {"changed", "unchanged"}


def test_undo_names_the_tests_that_it_brings_back_or_retires(example):
    def undo():
        return example.text("undo", last_journal(example), "--local").stdout

    example.cli("run", "--local")
    edit(example, "dags/sql/dw1/fact_orders.yml", "[not_null, unique]", "[not_null]")
    edit(example, "dags/sql/dw1/fact_orders.yml", "amount > 0", "amount > 1")
    example.cli("run", "--local")
    brought_back = undo()
    assert "add test `order_id: unique`" in brought_back and "restore the definition of test" in brought_back
    assert "remove test `order_id: unique`" in undo()
    assert brought_back.startswith("Undo for my-project (PROD)") and "No sidecar" not in brought_back


def test_the_embedded_warehouses_errors_are_not_put_down_to_bigquery(example):
    edit(example, "dags/sql/dw1/fact_orders.yml", "amount > 0", "no_such_column > 0")
    example.write("dags/sql/dw2/daily_revenue.sql", "EXECUTE IMMEDIATE 'SELECT 1'")
    unbuilt = example.cli("run", "dags/sql/dw2/daily_revenue.sql", "--local", expect=3).problem("warehouse-refused")
    assert unbuilt["message"].startswith("The embedded warehouse could not build")
    tested = example.cli("test", "fact_orders", "--local", "--no-record", expect=3).stdout
    assert "The embedded warehouse could not run the query" in tested and "BigQuery" not in tested


def test_the_embedded_catalog_refuses_a_stale_write(tmp_path):
    from catalog_sync.datahub.lite import Lite
    from catalog_sync.model.change import Conflict, Write
    from project import urn

    first, other = Lite(tmp_path / "catalog.db"), Lite(tmp_path / "catalog.db")
    first.write([Write(urn("a.b"), "status", None, {"removed": True})])
    with pytest.raises(Conflict):
        other.write([Write(urn("a.b"), "status", None, {"removed": False})])


def test_init_overwrites_nothing(example):
    edit(example, "datasets.yml", "path: dw2", "path: dw3")
    assert example.text("init", "--example").code == 2
    assert "path: dw3" in (example.root / "datasets.yml").read_text()


@pytest.mark.slow
def test_a_wheel_built_through_the_sdist_runs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    environment = {**os.environ, "PYTHONPATH": f"{tmp_path / 'site'}{os.pathsep}{os.environ['PYTHONPATH']}"}
    (tmp_path / "try").mkdir()

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path / "try", env=environment, check=True, capture_output=True, text=True
        ).stdout

    assert python("-c", "import catalog_sync; print(catalog_sync.__file__)").startswith(str(tmp_path))
    python("-m", "catalog_sync", "init", "--example")
    assert python("-m", "catalog_sync", "run", "--local").endswith("Tables: 8 changed.\n")


def test_broken_data_fails_the_tests_and_then_the_gate(example):
    for command in (["run"], ["test"], ["check", "fact_orders"]):
        example.cli(*command, "--local")
    edit(example, "dags/seeds/raw/orders.csv", "1002,", "1001,")
    assert "failed  order_id: unique" in example.text("test", "--local").stdout
    example.cli("check", "fact_orders", "--local", expect=1)

    edit(example, "dags/sql/dw1/fact_orders.sql", "  order_id,\n", "")
    edit(example, "dags/sql/dw1/fact_orders.yml", "  - name: order_id\n    tests: [not_null, unique]\n", "")
    assert "dim_customers still reads `order_id`" in example.text("plan", "--local").stdout


def test_a_seed_that_links_out_of_the_repository_is_not_read(example, tmp_path):
    (tmp_path / "outside.csv").write_text("private\n1\n")
    (example.root / "dags/seeds/raw/leak.csv").symlink_to(tmp_path / "outside.csv")
    assert set(example.cli("plan", "--local", expect=1).rules) == {"unreadable"}


def test_the_dags_tasks_run_in_their_own_python_with_nothing_else_of_the_file(example):
    tasks = [
        node for node in ast.parse(Path("dags/warehouse_dag.py").read_text()).body if type(node) is ast.FunctionDef
    ]
    functions = {}
    for task in tasks:
        assert ast.unparse(task.decorator_list.pop()) == "task.external_python(python=PYTHON, expect_airflow=False)"
        exec(ast.unparse(task), functions)
    options = {"project": str(example.root / "dags"), "local": True}
    functions["catch_up"]("fact_orders", options)
    functions["test"]("fact_orders", options)
    functions["check"](["fact_orders"], options | {"fail_on_unknown": True})


@pytest.fixture
def play(monkeypatch, capsys, tmp_path):
    """Run a story from examples/ and return what it printed."""

    def play(name):
        runpy.run_path(str(CHECKOUT / "examples" / name), run_name="__main__")
        assert Path.cwd() == tmp_path and not any(tmp_path.iterdir())
        return capsys.readouterr().out

    monkeypatch.setenv("no_proxy", "")
    monkeypatch.syspath_prepend(CHECKOUT / "examples")
    monkeypatch.chdir(tmp_path)
    return play


def test_the_demo_is_short_names_the_stages_and_keeps_the_stewards_edit(play, slack):
    lines = (text := play("demo.py")).splitlines()
    assert len(lines) <= 80 and max(map(len, lines)) <= 120
    _, _, _, plan, stages, table = re.split(r"\n\d\. ", text)
    assert re.search("add text +total_spent", plan) and "none made" in plan
    assert re.search(r"(?s)Descriptions to check.*- COUNT\(order_id\).*\+ COUNTIF.*not cancelled", plan)
    assert re.search("order_count .* have been delivered", table)
    assert re.findall(r"\$ catalog-sync (\w+)", stages) == ["validate", "recipe", "ingest", "publish"]
    assert re.search("signed_up_on .* time zone. +UI by steward", table) and re.search("total_spent .* Git", table)
    assert not slack.ours()


def test_the_week_keeps_the_stewards_work_and_ends_in_sync(play):
    _, monday, _, _, thursday, friday = play("week.py").split("== ")
    assert "1 with drift" in monday and "No changes." in thursday and "8 in sync." in friday
    assert "The day of sign-up." in friday and "pii (UI" in friday and "paid for" in friday
