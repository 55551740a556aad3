"""`stale` finds, in Git's history, the descriptions that are older than their formulas."""

import shutil

import pytest

from catalog_sync.lineage.doubts import remembered

SQL, SIDECAR = "dags/sql/dw1/people.sql", "dags/sql/dw1/people.yml"
QUERY = "-- " + "A long comment. " * 9 + "\nSELECT {} AS id, {} AS age FROM raw.people"


@pytest.fixture
def first(project):
    project.model("shop.people", "Rows.", {"id": "The key.", "age": "In years."}, QUERY.format("id", "years"))
    return project.commit()


def change(project, id="id", age="years * 12"):
    project.write(SQL, QUERY.format(id, age))
    return project.commit()


def stale(project, *paths):
    problems = project.cli("stale", *paths).json["problems"]
    return [problem["doubt"]["column"] if problem["doubt"] else problem["rule"] for problem in problems]


def describe(project, **columns):
    project.model("shop.people", "Rows.", {"id": "The key.", "age": "In years."} | columns, sql=None)


def test_a_text_is_stale_until_it_is_rewritten_or_confirmed(project, first):
    assert "No description is stale in 1 sidecar." in project.text("stale").stdout
    change(project, id="-id")
    describe(project, id="The key, negated.")
    project.commit()
    shown = project.text("stale").stdout
    assert f"- years\n    + years * 12\n  age (written in {first[:7]} on " in shown
    assert "1 description to check, in 1 of 1 sidecar." in shown
    project.cli("confirm", SIDECAR)
    assert stale(project) == []
    project.commit()
    assert stale(project) == []
    project.write(SQL, QUERY.format("-id", "years * 13"))
    assert project.cli("stale").problem("stale-sidecar")["doubt"]["rewrites"] == [
        {"before": "years * 12", "after": "years * 13"}
    ]


def test_a_refactoring_and_a_change_that_was_taken_back_leave_nothing(project, first):
    change(project)
    change(project, age="(YEARS)")
    assert stale(project) == []


def test_deleting_confirmed_or_breaking_the_sidecar_confirms_nothing(project, first):
    describe(project, age={"description": "In years.", "confirmed": "1"})
    project.commit()
    change(project)
    project.write(SIDECAR, "table: [")
    project.commit()
    describe(project)
    project.commit()
    assert stale(project) == ["age"]


def test_the_debt_moves_with_the_files(project, first):
    change(project)
    project.git("mv", SQL, SQL.replace("people", "persons"))
    project.git("mv", SIDECAR, SIDECAR.replace("people.yml", "persons.yaml"))
    project.commit()
    assert stale(project) == ["age"]


def test_a_merged_branch_counts_as_one_change(project, first):
    project.git("switch", "--create", "months")
    describe(project, age="In months.")
    project.commit()
    change(project)
    project.git("switch", "main")
    project.git("merge", "--no-ff", "months", "--message", "Merge")
    assert stale(project) == []


def test_includes_values_and_shared_text_have_their_own_history(project):
    project.config(sql={"params": {"factor": 1}})
    project.write("dags/sql/part.j2", "years")
    project.write("dags/sql/text.md", "{% docs age %}In years.{% enddocs %}")
    sql = QUERY.format("id * {{ params.factor }}", "{% include 'part.j2' %}")
    project.model("shop.people", "Rows.", {"id": "The key.", "age": '{{ doc("age") }}'}, sql)
    project.commit()
    project.config(sql={"params": {"factor": 2}})
    project.commit()
    assert stale(project) == ["id"]
    project.write("dags/sql/part.j2", "months")
    project.commit()
    assert stale(project) == ["id", "age"]
    project.write("dags/sql/text.md", "{% docs age %}In months.{% enddocs %}")
    project.commit()
    assert stale(project) == ["id"]


def test_paths_narrow_it_and_a_copy_is_not_listed(project, first):
    project.model("shop.report", columns={"age": "In years."}, sql="SELECT age FROM shop.people")
    project.commit()
    change(project)
    assert (stale(project), stale(project, SQL), stale(project, "dags/sql/dw1/report.yml")) == (["age"], ["age"], [])


def test_what_cannot_be_checked_is_said(project, first, tmp_path, monkeypatch):
    change(project)
    project.git("clone", "--depth=1", f"file://{project.root}", str(tmp_path / "shallow"))
    project.write(SQL, "EXECUTE IMMEDIATE 'x'")
    assert "could not be compared" in project.cli("stale").problem("doubts-unchecked")["message"]
    monkeypatch.chdir(tmp_path / "shallow")
    shown = project.text("stale").stdout
    assert "shallow, and its history begins after 3 descriptions" in shown and "not all could be checked" in shown
    shutil.rmtree(tmp_path / "shallow/.git")
    assert project.cli("stale", expect=2).rules == ["git"]


def test_two_versions_are_compared_once_unless_a_sidecar_says_what_was_renamed(project, first, monkeypatch):
    project.model("raw.people", "Rows.", {"age": "Its age."}, at="dw1/raw_people", sql=None)
    change(project, age="age")
    assert stale(project) == ["age"]
    with monkeypatch.context() as patch:
        patch.delattr("catalog_sync.lineage.doubts.remembered.ChangedModel")
        assert stale(project) == ["age"]
    upstream = {"age": {"description": "Its age.", "renamed_from": "years"}}
    project.model("raw.people", "Rows.", upstream, at="dw1/raw_people", sql=None)
    assert stale(project) == []


def test_versions_are_compared_again_when_an_earlier_wildcard_matches_a_new_table(project, monkeypatch):
    compared, compare = [], remembered.compare
    monkeypatch.setattr(remembered, "compare", lambda *arguments: compared.append(1) or compare(*arguments))
    project.model("shop.people", "Rows.", sql="SELECT id FROM `shop.sales_*`")
    project.commit()
    project.write(SQL, "SELECT id FROM shop.sales_eu")
    assert (stale(project), stale(project), len(compared)) == ([""], [""], 1)
    project.model("shop.sales_us", sql="SELECT 1 AS id")
    assert (stale(project), len(compared)) == ([""], 2)
