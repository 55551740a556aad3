"""`stale-sidecar` asks about each description whose formula a change alters, and `confirm` answers."""

from datetime import date
from random import Random

import pytest
import yaml

from project import KEEP
from queries import random_query, typed, with_a_changed_column
from weeks.commits import Slot

SQL, SIDECAR = "dags/sql/dw1/people.sql", "dags/sql/dw1/people.yml"
QUERY = "SELECT id, years AS age FROM raw.people WHERE active"
TODAY = date.today().isoformat()


@pytest.fixture
def people(project):
    """`report` copies `age` under another name, through a model that has no sidecar, and also computes with it."""
    project.config(defaults={"dataset_id": "shop"}, rules={"column-in-sidecar": "off"})
    project.model("shop.people", "One row per active person.", {"id": "The key.", "age": "In years."}, QUERY)
    project.write("dags/sql/dw1/adults.sql", "SELECT * FROM shop.people WHERE age > 17")
    columns = {"id": "Who.", "how_old": "Their age in years.", "decades": "Their age in decades."}
    project.model(
        "shop.report", "A report.", columns, "SELECT id, age AS how_old, age / 10 AS decades FROM shop.adults"
    )
    project.commit()


def replace(project, path, old, new):
    text = (project.root / path).read_text()
    assert old in text
    project.write(path, text.replace(old, new))


def in_months(project):
    replace(project, SQL, "years AS", "years * 12 AS")


def doubts(project, command="validate", base="HEAD", expect=0):
    problems = project.cli(command, "--base", base, expect=expect).json["problems"]
    found = [problem for problem in problems if problem["rule"] == "stale-sidecar"]
    names = (f"{problem['subject'].split('.')[-1]}.{(problem['doubt'] or {}).get('column', '*')}" for problem in found)
    return sorted(names)


def test_a_changed_formula_puts_its_text_and_its_copies_in_doubt(project, people):
    in_months(project)
    own, copy = project.cli("validate", "--base", "HEAD").json["problems"]
    assert own["message"] == '`age` is described as "In years.", and its formula changed from `years` to `years * 12`.'
    assert own["fix"].endswith(f"`catalog-sync confirm {SIDECAR} age`.")
    line = (project.root / SIDECAR).read_text().splitlines()[own["location"]["line"] - 1]
    assert (own["location"]["path"], line) == (SIDECAR, "  description: In years.")
    assert "is a copy of shop.people.age" in copy["message"] and copy["doubt"]["column"] == "how_old"
    shown = project.text("validate", "--base", "HEAD").stdout
    assert "2 descriptions to check.\n\nDescriptions to check\n" in shown
    assert "    - years\n    + years * 12\n  age" in shown and "\n  shop.report.how_old (a copy)" in shown


def test_a_changed_filter_puts_only_the_tables_text_in_doubt(project, people):
    replace(project, SQL, "WHERE active", "")
    assert doubts(project) == ["people."]


@pytest.mark.parametrize(
    ("old", "new", "left"),
    [
        ("The key.", "Their key.", ["people.age", "report.how_old"]),
        ("In years.", "In months.", ["report.how_old"]),
        ("In years.", "''", ["report.how_old"]),
        ("In years.", ">\n    In years.", ["people.age", "report.how_old"]),
        ("In years.", "In years.\n  confirmed: yes", ["report.how_old"]),
        ("name: people", "name: people\n  confirmed: 1", ["people.age", "report.how_old"]),
    ],
)
def test_only_its_own_text_or_confirmed_answers_a_doubt(project, people, old, new, left):
    in_months(project)
    replace(project, SIDECAR, old, new)
    assert doubts(project) == left


def test_shared_text_answers_when_its_block_changes(project, people):
    project.write("dags/sql/text.md", "{% docs age %}In years.{% enddocs %}")
    replace(project, SIDECAR, "In years.", "'{{ doc(\"age\") }}'")
    in_months(project)
    assert doubts(project) == ["people.age", "report.how_old"], "the text is the same"
    replace(project, "dags/sql/text.md", "years", "months")
    assert doubts(project) == ["report.how_old"]


@pytest.mark.parametrize("seed", range(8))
def test_generated_rewrites_are_silent_and_a_change_names_exactly_its_column_and_the_copies(project, seed):
    random = Random(seed)
    query = random_query(random)
    project.config(rules={"column-in-sidecar": "off"})
    project.model("shop.people", "Rows.", dict.fromkeys(query.columns, "Text."), typed(query, random))
    listed = ", ".join(f"{name} AS copy_{name}, -{name} AS from_{name}" for name in query.columns)
    columns = {f"{kind}_{name}": "Text." for name in query.columns for kind in ("copy", "from")}
    project.model("shop.near", "Rows.", columns, f"SELECT {listed} FROM shop.people")
    project.model("shop.far", "Rows.", columns, "SELECT * FROM shop.near")
    project.commit()
    project.write(SQL, typed(query, random))
    assert doubts(project) == []
    changed, name = with_a_changed_column(query, random)
    project.write(SQL, typed(changed, random))
    assert doubts(project) == [f"far.copy_{name}", f"near.copy_{name}", f"people.{name}"]


def test_a_struct_is_left_to_its_described_field(project):
    sql = "SELECT STRUCT({} AS age, id) AS who, STRUCT({} AS age) AS other FROM raw.people"
    texts = dict.fromkeys(["who", "who.age", "who.id", "other"], "Text.")
    project.model("shop.people", columns=texts, sql=sql.format("years", "years"))
    project.commit()
    project.write(SQL, sql.format("months", "months"))
    assert doubts(project) == ["people.other", "people.who.age"]


@pytest.mark.parametrize("place", ["include", "value", "moved file"])
def test_whatever_changes_the_sql_counts(project, place):
    project.config(sql={"params": {"factor": 1}})
    sql = (
        "-- " + "A long comment. " * 9 + "\nSELECT {% include 'part.j2' %} * {{ params.factor }} AS age FROM raw.people"
    )
    project.model("shop.people", columns={"age": "In years."}, sql=sql)
    project.write("dags/sql/part.j2", "years")
    project.commit()
    project.write("dags/sql/part.j2", "years {# why #}")
    project.config(sql={"params": {"factor": 1, "unused": 2}})
    assert doubts(project) == []
    if place == "include":
        project.write("dags/sql/part.j2", "months")
    elif place == "value":
        project.config(sql={"params": {"factor": 12}})
    else:
        replace(project, SQL, "* ", "+ ")
        project.git("mv", SQL, SQL.replace("people", "persons"))
        project.git("mv", SIDECAR, SIDECAR.replace("people", "persons"))
    assert doubts(project) == ["people.age"]


def test_a_declared_rename_changes_no_formula_here_or_downstream(project):
    project.model("shop.people", columns={"age": "In years."}, sql="SELECT years AS age FROM raw.people")
    project.model("shop.report", "Rows.", {"n": "Twice the age."}, "SELECT 2 * age AS n FROM shop.people WHERE age > 0")
    project.commit()
    renamed = {"years_old": {"description": "In years.", "renamed_from": "age"}}
    sql = "SELECT years AS years_old FROM raw.people"
    project.model("shop.persons", columns=renamed, sql=sql, at="dw1/people", renamed_from="people")
    project.write("dags/sql/dw1/report.sql", "SELECT 2 * years_old AS n FROM shop.persons WHERE years_old > 0")
    assert doubts(project) == []
    in_months(project)
    assert doubts(project) == ["persons.years_old"]


def test_a_column_beside_a_star_is_followed_through_its_rename(project):
    project.model("shop.people", columns={"age": "In years."}, sql="SELECT *, years AS age FROM raw.people")
    project.commit()
    renamed = {"how_old": {"description": "In years.", "renamed_from": "age"}}
    project.model("shop.people", columns=renamed, sql="SELECT *, years * 12 AS how_old FROM raw.people")
    assert doubts(project) == ["people.how_old"]


def test_sql_that_is_not_understood_reports_the_file(project, people):
    project.write(SQL, "EXECUTE IMMEDIATE 'SELECT 1'")
    project.commit()
    project.write(SQL, "-- Why\nEXECUTE IMMEDIATE\n 'SELECT 1'")
    assert doubts(project) == []
    project.write(SQL, "EXECUTE IMMEDIATE 'SELECT 2'")
    assert doubts(project) == ["people.*"]
    project.cli("confirm", SQL)
    assert doubts(project) == []


def test_at_error_it_fails_until_it_is_answered_and_each_directory_has_its_level(project, people):
    project.config(defaults={"dataset_id": "shop"}, rules={"stale-sidecar": "error"})
    project.commit()
    in_months(project)
    assert doubts(project, expect=1) == ["people.age", "report.how_old"]
    assert "2 descriptions to check before this can pass." in project.text("validate", "--base", "HEAD").stdout
    project.cli("confirm", "dags/sql/dw1")
    assert doubts(project) == []


def test_what_fails_the_check_is_listed_first(project):
    project.config(directories=["dw1", {"path": "dw2", "rules": {"stale-sidecar": "error"}}])
    for query in (QUERY, QUERY.replace("years", "months")):
        project.commit()
        project.model("shop.early", columns={"age": "In years."}, sql=query)
        project.model("shop.late", columns={"age": "In years."}, sql=query, at="dw2/late")
    shown = project.text("validate", "--base", "HEAD").stdout
    assert shown.index("error[stale-sidecar]") < shown.index("warning[stale-sidecar]")


def test_text_that_only_the_catalog_has_counts_with_or_without_a_sidecar(project, bigquery, ui, people):
    project.model("shop.people", columns={"age": KEEP}, sql=QUERY)
    project.commit()
    for table in ("people", "adults"):
        bigquery.add(f"shop.{table}", {"id": "STRING", "age": "STRING"})
        ui.ingest(table, ["id", "age"])
        for column in ("id", "age"):
            ui.edit(Slot(table, column, "description"), "A steward's text.")
    in_months(project)
    assert doubts(project) == ["report.how_old"]
    assert doubts(project, "plan") == ["adults.age", "people.age", "report.how_old"]
    for model in ("adults", "people"):
        assert len(project.cli("confirm", f"dags/sql/dw1/{model}.sql").json["confirmations"]) == 1
    assert doubts(project, "plan") == ["report.how_old"]
    created = yaml.load((project.root / "dags/sql/dw1/adults.yml").read_text(), yaml.BaseLoader)
    assert created == {"version": "1", "table": {"name": "adults"}, "columns": [{"name": "age", "confirmed": TODAY}]}


def test_a_catalog_that_is_out_of_reach_is_said(project, gms, people, monkeypatch):
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", "wrong")
    replace(project, "dags/sql/dw1/adults.sql", "17", "20")
    result = project.cli("plan", "--base", "HEAD")
    assert "were not checked" in result.problem("doubts-unchecked")["message"]


def test_confirm_writes_a_new_value_each_time_and_nothing_else(project, people):
    replace(project, SIDECAR, "- name: age\n", "# Ask finance.\n- name: age  # sic\n")
    project.commit()
    before = (project.root / SIDECAR).read_text()
    assert "Nothing there is in doubt" in project.text("confirm", SIDECAR).stdout
    in_months(project)
    assert project.cli("confirm", SIDECAR, "--dry-run").json["files"] and (project.root / SIDECAR).read_text() == before
    assert f'confirmed age in {SIDECAR}: "In years."' in project.text("confirm", SQL).stdout
    assert (project.root / SIDECAR).read_text() == f'{before}  confirmed: "{TODAY}"\n'
    project.commit()
    replace(project, SQL, "12", "13")
    assert "people.age" in doubts(project)
    project.cli("confirm", SIDECAR, "AGE", "--table")
    assert doubts(project) == ["report.how_old"]
    assert f'confirmed: "{TODAY}.2"\n' in (project.root / SIDECAR).read_text()


def test_confirm_finds_the_doubts_of_the_whole_branch(project, people):
    project.git("switch", "--create", "months")
    in_months(project)
    project.commit()
    project.commit()
    project.cli("confirm", "dags/sql/dw1/report.yml")
    assert doubts(project, base="main") == ["people.age"]


def test_confirm_refuses_a_column_that_the_model_lacks(project, people):
    before = (project.root / SIDECAR).read_text()
    assert project.cli("confirm", SIDECAR, "id", "agee", expect=1).problem("not-edited")["fix"] == "Did you mean `age`?"
    assert project.cli("confirm", "dags/sql/dw1", "id", expect=2).rules == ["usage"]
    assert (project.root / SIDECAR).read_text() == before


def test_reformatted_sql_is_still_ingested(project, bigquery, orders):
    project.write("dags/sql/dw1/orders.sql", "-- One row.\nSELECT\n  1\n")
    bigquery.add("shop.orders", {"id": "INTEGER"})
    result = project.cli("plan", "--base", "HEAD")
    assert "stale-sidecar" not in result.rules and result.changes()
