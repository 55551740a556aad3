"""The verdict is green only if nothing needs a look, and what matters most survives the size limits."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from catalog_sync.model.codec import to_json
from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Location, Problem
from catalog_sync.report import markdown, quoting, slack
from catalog_sync.workspace.reading import read_report
from reports import HOSTILE, report_of, table

SQL = "SELECT id, email, note, billing FROM raw.orders"


def texts(report):
    return markdown.render(report, "", None, 65_000), slack.render(report, "Start:", None, is_open=True)


def saved(project):
    return texts(read_report(project.root / ".catalog-sync/report.json"))


def planned(project, expect=0):
    """Plan the working tree. The texts come from the saved report, as they do for `notify`."""
    project.cli("plan", "--base", "HEAD", expect=expect)
    return saved(project)


def verdict(comment):
    return comment.partition("\n")[0].removeprefix("### ")


@pytest.fixture
def trips(project, orders, set_up_once):
    def publish():
        project.config(vocabulary={"tags": ["pii"]}, rules={"column-in-sidecar": "off"})
        project.model("shop.orders", "Orders.", {"id": "The key.", "email": {"tags": ["pii"]}}, SQL)
        project.commit()
        project.cli("run")

    set_up_once(publish)


def test_a_break_at_error_says_why_the_check_is_red(project, trips):
    project.config(vocabulary={"tags": ["pii"]}, rules={"breaking-change": "error"})
    project.model("shop.notes", sql="SELECT note FROM shop.orders")
    project.commit()
    project.write("dags/sql/dw1/orders.sql", SQL.replace("note, ", ""))
    comment, reply = planned(project, expect=1)
    assert verdict(comment) == "❌ May break 1 dependent, which fails the check until it is fixed or allowed."
    assert "`allow-breaking`" in reply and "confirmed" not in comment + reply


@pytest.mark.parametrize("selector", [("--base", "HEAD"), ()], ids=["base", "no base"])
@pytest.mark.parametrize(
    "settings",
    [{"rules": {"breaking-change": "off"}}, {"directories": [{"path": "dw1", "rules": {"breaking-change": "off"}}]}],
    ids=["project", "directory"],
)
def test_nothing_may_break_when_the_rule_is_off(project, trips, settings, selector):
    project.config(vocabulary={"tags": ["pii"]}, **settings)
    project.model("shop.notes", sql="SELECT note FROM shop.orders")
    project.commit()
    project.write("dags/sql/dw1/orders.sql", SQL.replace("note, ", ""))
    terminal = project.text("plan", *selector).stdout
    for text in (terminal, *texts(read_report(project.root / ".catalog-sync/report.json"))):
        assert "May break" not in text
        assert "A dropped column is still read." in text and "shop.notes" in text


@pytest.mark.parametrize("options", [[], ["--update-baseline"]])
def test_a_plan_with_no_base_saves_what_it_prints(project, trips, options):
    project.model("shop.notes", sql="SELECT note FROM shop.orders")
    project.write("dags/sql/dw1/orders.sql", SQL.replace("note, ", ""))
    printed = project.cli("plan", *options)
    assert printed.json["impact"] and "column-still-read" in printed.rules
    assert project.saved("report.json") == printed.json


def test_an_untagged_column_at_error_says_why_the_check_is_red(project, trips):
    project.config(vocabulary={"tags": ["pii"]}, rules={"sensitive-upstream": "error"})
    project.model("shop.mailing", sql="SELECT email FROM shop.orders")
    assert verdict(planned(project, expect=1)[0]) == "❌ Leaves 1 sensitive column untagged, which fails the check."


def test_a_dropped_column_with_a_stewards_text_is_not_green(project, trips, gms, orders):
    gms.edit_column(orders, "note", by="ana", description="Typed by the courier.")
    project.write("dags/sql/dw1/orders.sql", SQL.replace("note, ", ""))
    comment, reply = planned(project)
    assert verdict(comment) == "⚠️ Leaves people's work on an old name."
    assert "Typed by the courier." in reply and "renamed_from" not in comment


def test_sql_that_could_not_be_compared_is_not_green(project, trips):
    project.write("dags/sql/dw1/orders.sql", "EXECUTE IMMEDIATE 'SELECT 1'")
    comment, reply = planned(project)
    assert verdict(comment) == "⚠️ 1 sidecar to check. Not fully checked for breaking changes."
    assert "`dags/sql/dw1/orders.sql` was not compared" in reply


def test_clears_that_will_be_held_are_not_green(project, trips, actions, github, slack):
    project.config(vocabulary={"tags": ["pii"]}, max_clears=1)
    project.commit()
    actions.branch(12)
    project.model("shop.orders", "", {"id": "", "email": {"tags": ["pii"]}}, SQL)
    actions.pull_request(12)
    assert "### ⚠️ Clears too many values, so the merge will hold them back." in github.ours(12)[0]
    assert "`max_clears` is 1" in slack.messages[-1]["text"]


def test_a_sidecar_that_is_not_synced_is_not_green(project, trips):
    project.model("shop.stray", "Text.", at="other/stray")
    assert verdict(planned(project)[0]) == "⚠️ Changes 1 sidecar that is not synced."


def test_a_name_that_may_be_a_typo_is_not_green_and_a_new_one_is(project, trips):
    project.model("shop.refunds", "Refunds.", sql="SELECT 1 AS id")
    comment, _ = planned(project)
    assert verdict(comment) == "✅ 1 routine change to 1 table, once built." and "Hints" not in comment
    project.model("shop.orders", "Orders.", {"emial": "Text.", "email": {"tags": ["pii"]}}, "SELECT * FROM raw.orders")
    assert verdict(planned(project)[0]).startswith("⚠️ 1 name was not found, and may be misspelt.")


def test_the_verdict_names_cleared_text_and_removed_tags(project, trips):
    project.config(vocabulary={"tags": ["pii", "gold"]}, rules={"column-in-sidecar": "off"})
    project.model("shop.orders", "Orders.", {"id": "The key.", "email": {"tags": ["pii", "gold"]}}, SQL)
    project.commit()
    project.cli("run")
    project.model("shop.orders", "", {"id": "The key.", "email": {"tags": ["pii"]}}, SQL)
    assert verdict(planned(project)[0]) == "✅ 2 routine changes to 1 table. Clears 1 value. Removes 1 tag."


def test_a_report_that_does_not_say_whose_text_it_replaces_is_not_green(tmp_path):
    data = json.loads(to_json(report_of([table("orders", "A steward's", "Ours")])))
    del data["breaking"], data["tables"][0]["changes"][0]["edit"]
    (tmp_path / "report.json").write_text(json.dumps(data))
    assert verdict(texts(read_report(tmp_path / "report.json"))[0]) == "⚠️ Replaces 1 catalog edit."


def breaks(number, reader="shop.a_reader_with_a_long_name (model, owned by finance) reads `note`"):
    first = Problem("breaking-change", "", "Add the label.", Location("a.sql"), "warning", details=(reader,) * 50)
    return [replace(first, message=f"Drops from t{n}.", special_effect=Effect.BREAKING) for n in range(number)]


@pytest.mark.parametrize("number", [200, 2000])
def test_routine_changes_are_cut_before_what_may_break(number):
    tables = [table("edited", "A steward's", "Ours"), *(table(f"r{n}", None, f"{n} " * 100) for n in range(300))]
    comment, reply = texts(report_of(tables, breaks(number)))
    assert (
        len(set(re.findall(r"Drops from `t\d+", comment))) == 200 if number == 200 else comment.count("@@ add text") < 5
    )
    assert "- A steward's" in comment and "- A steward's" in reply and "Add the label." in comment
    assert "add text" not in reply


@pytest.mark.parametrize("text", [HOSTILE * 30, "<&> " * 500, "` " * 900, "🎉" * 3000, "a_ " * 900], ids=range(5))
def test_the_limits_hold_and_a_replaced_edit_shows_whatever_the_text(text):
    first = Problem("rule", text, text, Location(text), "warning", text, details=(text,) * 15)
    kinds = (Effect.SENSITIVE, Effect.STRANDED, Effect.KEPT, None)
    problems = [replace(first, message=f"{n}{text}", special_effect=kind) for n in range(8) for kind in kinds]
    problems += [replace(first, level="error"), replace(first, location=None), *breaks(8, text)]
    report = report_of([table("edited", "A steward's", "Ours"), table(text, None, text)], problems)
    report.models_without_sidecar = [text] * 3
    comment = markdown.render(report, "PROD", "https://github.example/run", 65_000)
    reply = slack.render(report, slack.prefix("a/b#1", text, text, True), "https://github.example/run", is_open=True)
    assert len(comment.encode()) <= 65_000 and len(reply.encode()) < 4000
    assert "- A steward's" in comment and "Drops from" in comment


@given(st.lists(st.sampled_from(["`", "``", " ", "@a", "b", "<i>", ".", "(", '"', "\\", "`@c`"]), max_size=12))
def test_no_run_of_backticks_lets_a_mention_out(pieces):
    tokens = MarkdownIt().parseInline(quoting.prose("".join(pieces)))[0].children
    assert not re.search("[@<`]", "".join(token.content for token in tokens if token.type != "code_inline"))


def test_datasets_are_not_called_tables():
    report = report_of([replace(table(f"d{n}", None, "Text."), kind="dataset") for n in range(4)])
    assert not re.search(r"\d tables", "".join(texts(report)))


def test_a_break_of_another_kind_hides_no_reader_of_a_column_that_was_dropped_earlier(project, trips):
    project.model("shop.notes", sql="SELECT note FROM shop.orders")
    project.model("shop.both", sql="SELECT * FROM shop.orders UNION ALL SELECT * FROM raw.orders")
    project.write("dags/sql/dw1/orders.sql", SQL.replace("note, ", ""))
    project.commit()
    project.write("dags/sql/dw1/orders.sql", SQL.replace("note, ", "1 AS extra, "))
    terminal = project.text("plan", "--base", "HEAD").stdout
    assert "This change adds `extra`" in terminal and "shop.notes still reads `note`" in terminal
