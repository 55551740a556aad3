"""Reading SQL. In `lineage/*.sql`, `=` is a copy, `<` is made from, and `...` stands for columns that are unknown."""

import re
from pathlib import Path

import pytest

from catalog_sync.lineage.sql_files import load_script
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.analysis import read_script
from catalog_sync.sql.value import shape

CASES = Path(__file__).parent / "lineage"
HOME = TableName("home", "", "")


def origins(value):
    return ", ".join(sorted(f"{origin.table.table}.{origin.column}" for origin in value.origins))


def short(name):
    return str(name).removeprefix("home.")


@pytest.mark.parametrize("file", sorted(CASES.glob("*.sql")), ids=lambda file: file.stem)
def test_table_and_column_lineage(file):
    given, (reads,), gives = (
        re.findall(f"^-- {word} (.*)", file.read_text(), re.MULTILINE) for word in ("given", "reads", "gives")
    )
    shapes = {name: shape(columns.split(", ")) for name, columns in (line.split(": ") for line in given)}
    analysis = load_script(CASES, file.name, {}, "bigquery", HOME).analyse(lambda name: shapes.get(short(name)))
    (output,) = analysis.outputs.values()
    lines = [
        f"{name} {'=' if len(value.copied) == 1 else '<'} {origins(value)}".strip() for name, value in output.row.walk()
    ]
    assert lines + ["..."] * (not output.row.is_closed) == gives
    assert set(map(short, output.inputs)) == set(reads.split(", "))


def inputs(project, sql, **settings):
    script = load_script(project.root, project.write("dags/sql/dw1/a.sql", sql), settings, "bigquery", HOME)
    return {short(origin.table) for origin in script.analyse().reads}


def test_airflows_jinja_is_rendered_with_the_configured_values(project, monkeypatch):
    monkeypatch.setenv("SOURCE", "elsewhere")
    project.write(
        "dags/macros.j2", "{% macro table(name) %}`{{ var.value.project }}.{{ flavour }}.{{ name }}`{% endmacro %}"
    )
    project.write("dags/sql/dw1/part.inc", "JOIN {{ params.items }}.b USING (id)")
    sql = """{% from "macros.j2" import table %}
        SELECT '{{ macros.ds_add(ds, -1) }} {{ data_interval_end | ds }} {{ run_id }} {{ params.unset }}' AS day
        FROM {{ table("a") }} {% include "part.inc" %} JOIN logs.events_{{ ds_nodash }} USING (id)
        {% if params.full %} JOIN never.read USING (id) {% endif %}"""
    settings = {
        "params": {"items": "shop", "full": False},
        "vars": {"project": "${SOURCE}"},
        "values": {"flavour": "ecc"},
    }
    assert inputs(project, sql, **settings) == {"elsewhere.ecc.a", "shop.b", "logs.events_20240315"}
    assert inputs(project, "SELECT 1 FROM orders", default_dataset="shop") == {"shop.orders"}


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT 1 FROM `{{ params.dataset }}.a`", "uses `params.dataset`"),
        ("SELECT {{ var.value.columns }} FROM a.b", "uses `var.value.columns`"),
        ("{% if params.full %}SELECT 1{% endif %}", "does not give"),
        ("SELECT 1 FROM `${PROJECT}.a.b`", "placeholder"),
        ("SELECT 1 FROM `a.tmp_{{ ts_nodash }}`", "time of the run"),
        ("SELECT 1 AS total_{{ ds_nodash }}", "time of the run"),
        ("SELECT 1 FROM a.{{ 'b' if logical_date.weekday() == 2 else 'c' }}", "time of the run"),
        ("SELECT 1 FROM orders", "default_dataset"),
        ("EXECUTE IMMEDIATE 'SELECT 1'", "not in the file"),
        ("SELECT 1 FROM (", "line 1"),
        ("SELECT 'open", "never closed"),
        ("SELECT " + "(" * 3000, "sqlglot"),
        ("{% if %}", "not valid Jinja"),
        ("{% include 'missing.sql' %}", "not in the repository"),
        ("{% include '../../../../outside.sql' %}", "outside the repository"),
        ("{% include 'a.sql' %}", "RecursionError"),
        ("{{ macros.datetime.__init__.__globals__ }}", "SecurityError"),
        ("{% for a in range(9999) %}{{ 'x' * 9999 }}{% endfor %}", "characters"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_understood_has_a_reason_and_is_never_guessed(project, sql, reason):
    (project.root.parent / "outside.sql").write_text("SELECT 1")
    with pytest.raises(NotUnderstood, match=reason):
        inputs(project, sql)


def test_validate_tells_a_typo_from_a_new_column_through_upstream_models(project):
    project.write("dags/sql/dw1/base.sql", "CREATE VIEW shop.base AS SELECT 1 AS user_id, STRUCT(1 AS city) AS address")
    project.model(
        "shop.a",
        columns=dict.fromkeys(("usr_id", "Address.City", "address.town", "fresh"), "Text"),
        sql="SELECT *, 2 AS fresh FROM shop.base",
    )
    project.model("shop.open", columns={"anything": "Text"}, sql="SELECT * FROM raw.unknown")
    project.model("shop.other", columns={"x": "Text"}, sql="CREATE TABLE shop.elsewhere AS SELECT 1 AS y")
    problems = project.cli("validate", expect=1).json["problems"]
    assert [(p["rule"], p["level"], re.findall("`(.*?)`", p["message"])[0]) for p in problems] == [
        ("column-in-sidecar", "warning", "user_id"),
        ("column-in-sql", "error", "usr_id"),
        ("column-in-sql", "error", "address.town"),
        ("sql-understood", "warning", "my-project.shop.elsewhere"),
    ]
    assert problems[1]["fix"] == "Did you mean `user_id`?"


def test_a_change_to_an_included_file_is_a_change_of_sql_and_settings_have_their_types(project):
    project.config(sql={"params": {"wide": False}})
    project.write("dags/columns.sql", "1 AS a {% if params.wide %}, 2 AS b{% endif %}")
    project.model("shop.a", columns={"a": "Text"}, sql="SELECT {% include 'columns.sql' %}")
    project.commit()
    assert project.cli("validate").rules == []
    project.write("dags/columns.sql", "1 AS renamed")
    assert "column-in-sql" in project.cli("validate", "--base", "HEAD", expect=1).rules


@pytest.mark.parametrize(
    "sql",
    [
        "DECLARE since DATE DEFAULT (SELECT MAX(day) FROM raw.b); SELECT a FROM raw.a WHERE day > since",
        "DECLARE since DATE; SET since = (SELECT MAX(day) FROM raw.b); SELECT a FROM raw.a WHERE day > since",
        "FOR r IN (SELECT day FROM raw.b) DO INSERT shop.t (a) SELECT a FROM raw.a WHERE day = r.day; END FOR",
        "CREATE TABLE shop.s AS SELECT * FROM raw.b; CREATE TABLE shop.t AS SELECT 1 AS a FROM shop.s, raw.a;"
        "DROP TABLE IF EXISTS shop.s",
        "SELECT i FROM raw.a AS `o`, `o`.items AS i, raw.b",
    ],
)
def test_inputs_are_followed_through_variables_loops_and_staging_tables(project, sql):
    script = load_script(project.root, project.write("a.sql", sql), {}, "bigquery", HOME)
    (output,) = script.analyse().outputs.values()
    assert set(map(short, output.inputs)) == {"raw.a", "raw.b"}


@pytest.mark.parametrize(
    ("sql", "made_of"),
    [
        ("SELECT EXISTS(SELECT * FROM raw.b) AS id FROM raw.a", ""),
        ("CREATE TEMP FUNCTION f(id INT64) AS (id + 1); SELECT id FROM raw.a", "a.id"),
    ]
    + [
        (f"SELECT id FROM (SELECT id FROM raw.a) {side} JOIN (SELECT id FROM raw.b) USING (id)", made_of)
        for side, made_of in (("LEFT", "a.id"), ("RIGHT", "b.id"), ("FULL", "a.id, b.id"))
    ],
)
def test_a_column_has_the_origins_that_bigquery_gives_it(project, sql, made_of):
    script = load_script(project.root, project.write("a.sql", sql), {}, "bigquery", HOME)
    assert origins(script.analyse().outputs[None].row.at("id")) == made_of


@pytest.mark.parametrize(
    ("sql", "rules"),
    [
        ("CREATE TABLE shop.a (s ARRAY<STRUCT<x INT64>>) AS SELECT [STRUCT(1 AS other)]", []),
        ("INSERT shop.a (s) SELECT STRUCT(1 AS other)", []),
        ("CREATE TABLE IF NOT EXISTS shop.a AS SELECT STRUCT(1 AS other) AS s", []),
        ("CREATE TABLE shop.a (s STRUCT<y INT64>) AS SELECT STRUCT(1 AS x)", ["column-in-sql"]),
        ("SELECT STRUCT(1 AS x) AS s; SELECT 'done' AS status", ["sql-understood"]),
    ],
)
def test_a_column_is_missing_only_where_the_sql_surely_lacks_it(project, sql, rules):
    project.model("shop.a", columns={"s.x": "Text"}, sql=sql)
    assert project.cli("validate", expect=int("column-in-sql" in rules)).rules == rules


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SET search_path TO sales; SELECT id FROM orders"),
        ("mysql", "USE sales; SELECT id FROM orders"),
        ("postgres", "WITH gone AS (DELETE FROM sales.orders RETURNING id) SELECT id FROM gone"),
    ],
)
def test_sql_whose_inputs_would_be_guessed_is_not_understood(dialect, sql):
    with pytest.raises(NotUnderstood, match="changes"):
        read_script([sql], dialect, TableName("", "home", "")).analyse()


def test_dual_is_no_input():
    assert not read_script(["SELECT 1 AS id FROM DUAL"], "mysql", TableName("", "home", "")).analyse().reads


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16", "utf-32"])
def test_sql_with_an_accented_comment_is_read_in_any_encoding(project, encoding):
    path = project.write("a.sql", "-- Größe\nSELECT id FROM shop.orders".encode(encoding))
    assert load_script(project.root, path, {}, "bigquery", HOME).columns() == {"id"}
