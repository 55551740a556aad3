"""A column with no description takes that of the column it copies, or its name's default. In each catalog."""

import pytest

from catalog_sync.report.markdown import render
from catalog_sync.workspace.reading import read_report
from project import KEEP, last_journal
from standins.bigquery import table_name
from weeks.commits import Slot

PUSH = ("--base", "HEAD~", "--catch-up")
TABLES = {"users": ["id", "name"], "middle": ["id", "name"], "events": ["user_id", "loud"]}
SOURCE, COPY = Slot("users", "id", "description"), Slot("events", "user_id", "description")
EVENTS = "SELECT id AS user_id, UPPER(name) AS loud FROM shop.middle"
SIDECAR = "dags/sql/dw1/events.yml"


def configure(project, columns=None, **settings):
    defaults = {"dataset_id": "shop", **({"columns": columns} if columns else {})}
    project.config(**{"inherit": True, "defaults": defaults, "rules": {"column-in-sidecar": "off"}, **settings})


def describe_source(project, text):
    project.model("shop.users", columns={"id": text, "name": "Their name."}, sql="SELECT id, name FROM raw.users")


def push(project, *options, expect=0):
    project.commit()
    return project.cli("run", *PUSH, *options, expect=expect)


@pytest.fixture(autouse=True)
def chain(project, bigquery, ui, set_up_once):
    """`events.user_id` copies `users.id`, through a model that has no sidecar."""

    def publish():
        for table, columns in TABLES.items():
            bigquery.add(f"shop.{table}", dict.fromkeys(columns, "STRING"))
            ui.ingest(table, columns)
        for file in project.root.glob("dags/sql/dw1/*"):
            file.unlink()
        configure(project)
        describe_source(project, "The person.")
        project.write("dags/sql/dw1/middle.sql", "SELECT * FROM shop.users")
        project.model("shop.events", sql=EVENTS)
        project.commit()
        project.cli("run", "--catch-up")

    set_up_once(publish)


def test_a_copy_gets_the_text_and_a_second_run_writes_nothing(project, ui):
    assert (ui.read("events"), ui.read("middle")) == ({COPY: "The person."}, {})
    writes = ui.writes()
    assert not project.cli("run", "--catch-up").changes() and ui.writes() == writes
    (value,) = (value for value in project.cli("show", "events").json["values"] if value["column"])
    assert (value["origin"], value["source"]) == ("inherited", "shop.users.id")


def test_the_plan_shows_the_copies_that_follow_and_the_merge_publishes_them(project, ui):
    describe_source(project, "Who acted.")
    planned = project.cli("plan", "--base", "HEAD").changes()
    assert [(change["column"], change["note"], change["edit"]) for change in planned] == [
        ("id", "", None),
        ("user_id", "inherited from shop.users.id", None),
    ]
    assert ui.read("events") == {COPY: "The person."}
    merged = push(project)
    assert ui.read("events") == {COPY: "Who acted."}
    assert {table["reason"] for table in merged.json["tables"]} == {"changed", "touched"}
    project.cli("undo", last_journal(project))
    assert ui.read("events") == {COPY: "The person."}
    project.cli("run", "--catch-up")
    assert ui.read("events") == {COPY: "Who acted."}


def test_it_is_the_text_that_readers_see_on_the_nearest_column(project, ui):
    ui.edit(SOURCE, "A steward's.")
    assert project.cli("status").json["counts"]["behind"] == 1
    project.cli("run", "--catch-up")
    assert ui.read("events") == {COPY: "A steward's."}
    ui.edit(Slot("middle", "id", "description"), "Nearer.")
    project.cli("run", "--catch-up")
    assert ui.read("events") == {COPY: "Nearer."}


@pytest.mark.parametrize("edit", ["Theirs.", ""])
def test_it_never_replaces_an_edit_which_is_no_drift(project, ui, edit):
    ui.edit(COPY, edit)
    describe_source(project, "Who acted.")
    assert push(project, "--overwrite-edits").rules == []
    assert ui.read("events").get(COPY, "") == edit


def test_a_steward_who_typed_the_same_text_first_keeps_it(project, ui):
    loud = Slot("events", "loud", "description")
    ui.edit(loud, "Their name.")
    project.model("shop.events", sql="SELECT id AS user_id, name AS loud FROM shop.middle")
    push(project)
    project.model("shop.events", sql=EVENTS)
    push(project)
    assert ui.read("events")[loud] == "Their name."


@pytest.mark.parametrize("cause", ["computed", "cleared", "turned off"])
def test_it_is_taken_back_when_there_is_none_and_can_come_again(project, ui, cause):
    if cause == "computed":
        project.model("shop.events", sql=EVENTS.replace("id AS", "LOWER(id) AS"))
    elif cause == "cleared":
        describe_source(project, "")
    else:
        configure(project, inherit=False)
    assert "stale-sidecar" not in push(project).rules
    assert ui.read("events") == {}
    project.git("revert", "--no-commit", "HEAD")
    push(project)
    assert ui.read("events") == {COPY: "The person."}


@pytest.mark.parametrize("path", ["events.sql", "middle.sql"])
def test_sql_that_is_not_understood_takes_nothing_back(project, ui, path):
    project.write(f"dags/sql/dw1/{path}", "EXECUTE IMMEDIATE 'x'")
    push(project)
    assert ui.read("events") == {COPY: "The person."}


def test_many_withdrawals_are_held_like_clears(project, ui):
    configure(project, inherit=False, max_clears=0)
    assert "too-many-clears" in push(project, expect=1).rules and ui.read("events")
    project.cli("run", "--catch-up", "--force")
    assert ui.read("events") == {}


def test_its_own_text_wins_and_deleting_an_equal_one_starts_to_follow(project, ui):
    for own, source, shown in [("Mine.", "A.", "Mine."), (KEEP, "B.", "Mine."), ("C.", "C.", "C."), (KEEP, "C.", "C.")]:
        project.model("shop.events", columns={"user_id": own}, sql=EVENTS)
        describe_source(project, source)
        assert not any(change["edit"] for change in push(project).changes())
        assert ui.read("events") == {COPY: shown}
    describe_source(project, "D.")
    push(project)
    assert ui.read("events") == {COPY: "D."}


def test_withdraw_leaves_it_until_the_sidecar_is_gone(project, ui):
    configure(project, on_removed="withdraw")
    assert not push(project).changes()
    (project.root / SIDECAR).unlink()
    push(project)
    assert ui.read("events") == {}


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        ("SELECT id AS user_id FROM shop.users UNION ALL SELECT id FROM shop.middle", "The person."),
        ("SELECT id AS user_id FROM shop.users UNION ALL SELECT name FROM shop.users", None),
        ("SELECT who.id AS user_id FROM (SELECT STRUCT(id) AS who FROM shop.users)", "The person."),
        ("INSERT INTO shop.events SELECT id, UPPER(name) FROM shop.users", "The person."),
        ("DELETE shop.events WHERE TRUE; INSERT shop.events (user_id) SELECT id FROM shop.users", "The person."),
        ("SELECT code AS user_id FROM shop.loaded, shop.users", "Loaded by hand."),
        ("SELECT code AS user_id FROM UNNEST(['a']) AS code", None),
    ],
)
def test_what_counts_as_a_copy(project, ui, sql, text):
    ui.ingest("loaded", ["code"])
    ui.edit(Slot("loaded", "code", "description"), "Loaded by hand.")
    project.model("shop.events", sql=sql)
    project.commit()
    project.cli("run", "--catch-up")
    assert ui.read("events").get(COPY) == text


def test_the_warehouses_own_comment_is_never_hidden(project, bigquery, ui):
    bigquery.add("shop.events", {"user_id": "STRING", "loud": "STRING", "id": "STRING: From BigQuery."})
    project.model("shop.events", sql=EVENTS.replace("SELECT", "SELECT id,"))
    push(project)
    shown = {column["name"]: column["description"] for column in project.cli("show", "events").json["columns"]}
    assert shown == {"id": "From BigQuery.", "user_id": "The person.", "loud": ""}


def test_persist_docs_copies_it_and_it_still_follows(project, bigquery, ui):
    def in_bigquery():
        return bigquery.tables[table_name("shop.events")]["schema"]["fields"][0].get("description") or None

    configure(project, persist_docs=True)
    for text in ("The person.", "Who acted.", ""):
        describe_source(project, text)
        push(project)
        project.cli("run", SIDECAR)  # this ingests the comment
        assert in_bigquery() == ui.read("events").get(COPY) == (text or None)
    assert not project.cli("run", "--catch-up").changes()


def test_default_columns_give_text_tags_and_terms_to_any_table_with_that_column(project, ui):
    loud, tag = Slot("events", "loud", "description"), Slot("events", "loud", "tags", "pii")
    project.write("dags/sql/text.md", "{% docs loud %}In capitals.{% enddocs %}")
    columns = [{"name": name, "description": '{{ doc("loud") }}'} for name in ("user_id", "name", "absent")]
    columns.append({"name": "LOUD", "description": '{{ doc("loud") }}', "tags": ["pii"]})
    configure(project, columns, vocabulary={"tags": ["pii"]})
    assert push(project).rules == []
    assert ui.read("events") == {COPY: "The person.", loud: "In capitals.", tag: True}
    assert ui.read("middle") == {} and ui.read("users")[Slot("users", "name", "description")] == "Their name."
    project.write("dags/sql/text.md", "{% docs loud %}Shouted.{% enddocs %}")
    project.commit()
    project.cli("run", "--base", "HEAD~")
    assert "default" in project.text("show", "events").stdout
    assert ui.read("events")[loud] == "Shouted."
    configure(project, [{"name": "loud", "tags": []}])
    push(project)
    assert ui.read("events") == {COPY: "The person."}


def test_a_default_tag_counts_for_sensitive_data(project, ui):
    configure(project, [{"name": "name", "tags": ["pii"]}], vocabulary={"tags": ["pii"]})
    messages = [problem["message"] for problem in project.cli("validate").json["problems"]]
    assert len(messages) == 2 and "loud" in " ".join(messages)
    configure(project, [{"name": name, "tags": ["pii"]} for name in ("name", "loud")], vocabulary={"tags": ["pii"]})
    assert project.cli("validate", SIDECAR).rules == []


def test_the_rule_and_coverage_count_it_even_before_it_is_published(project, ui):
    configure(project, [{"name": "loud", "description": "In capitals."}], rules={"column-description": "error"})
    total = project.cli("coverage").json["total"]
    assert [total[f"columns_{kind}"] for kind in ("in_git", "inherited", "only_in_catalog", "undescribed")] == [
        2,
        2,
        0,
        2,
    ]
    assert [
        table["columns"] for table in project.cli("coverage", "--todo").json["tables"] if "events" in table["path"]
    ] == [[]]
    project.cli("plan", SIDECAR)
    configure(project, rules={"column-description": "error"})
    assert "`loud`" in project.cli("plan", SIDECAR, expect=1).problem("column-description")["message"]


def test_the_columns_to_describe_first_are_those_with_the_most_copies(project, ui):
    describe_source(project, "")
    push(project)
    listed = project.cli("coverage", "--todo", "--columns").json["columns"]
    assert [(column["table"].split(".")[-1], column["column"], column["heirs"]) for column in listed] == [
        ("users", "id", 2),
        ("middle", "id", 1),
        ("events", "user_id", 0),
        ("events", "loud", 0),
        ("middle", "name", 0),
    ]
    assert "shop.users.id" in project.text("coverage", "--todo", "--columns", "--format", "markdown").stdout


def test_it_is_never_written_into_a_sidecar(project, ui):
    project.model("shop.events", sql="SELECT\n  id AS user_id,  -- Who did it.\n  name AS loud\nFROM shop.middle")
    for command in (["import", "catalog", "--include-ingested"], ["draft"], ["draft", "--from-comments"]):
        assert project.cli(*command, SIDECAR).rules == []
        assert "description" not in (project.root / SIDECAR).read_text().partition("columns:")[2]


def describe_copy(project, text):
    project.model("shop.events", columns={"user_id": text}, sql=EVENTS)


def assert_settled(project, ui):
    writes = ui.writes()
    assert not project.cli("run", "--catch-up").changes() and ui.writes() == writes


def test_a_plan_shows_what_is_inherited_once_a_table_or_a_column_is_built(project, ui):
    project.model("shop.fresh", sql="SELECT user_id AS Who, 1 AS n FROM shop.events")
    project.model("shop.events", sql=EVENTS.replace("SELECT", "SELECT name,"))
    tables = project.cli("plan", "--base", "HEAD").json["tables"]
    assert [(change["column"], change["new"], change["note"]) for table in tables for change in table["upcoming"]] == [
        ("name", "Their name.", "inherited from shop.users.name"),
        ("Who", "The person.", "inherited from shop.users.id"),
    ]


def test_a_plan_shows_the_default_of_a_listed_column_that_is_not_built(project, ui):
    configure(project, [{"name": "day", "description": "In UTC."}], inherit=False)
    path = project.model("shop.fresh", columns={"day": KEEP}, sql="SELECT 1 AS day")
    (table,) = project.cli("plan", path).json["tables"]
    assert [(change["column"], change["new"]) for change in table["upcoming"]] == [("day", "In UTC.")]


@pytest.mark.parametrize(("table", "column"), [("people", "id"), ("users", "key")])
def test_a_source_that_is_not_built_under_its_new_name_takes_nothing_back(project, ui, table, column):
    project.model(f"shop.{table}", columns={column: KEEP}, sql=f"SELECT 1 AS {column}, 2 AS name")
    project.model("shop.events", sql=f"SELECT {column} AS user_id, 'a' AS loud FROM shop.{table}")
    push(project)
    assert ui.read("events") == {COPY: "The person."}


def test_a_broken_sidecar_on_the_way_takes_nothing_back(project, ui):
    project.write("dags/sql/dw1/middle.yml", "table: [")
    project.commit()
    project.cli("run", SIDECAR)
    assert ui.read("events") == {COPY: "The person."}


def test_tables_that_read_each_other_inherit_from_each_other(project, ui):
    project.model("shop.users", columns={"id": "The person."}, sql="SELECT 1 AS id, loud AS name FROM shop.events")
    project.model("shop.events", columns={"loud": "Loud."}, sql=EVENTS)
    configure(project, on_removed="withdraw")
    ui.edit(SOURCE, "A steward's.")
    push(project)
    assert (ui.read("users")[Slot("users", "name", "description")], ui.read("events")[COPY]) == (
        "Loud.",
        "A steward's.",
    )
    assert_settled(project, ui)


def test_columns_that_copy_each_other_stay_as_they_are(project, ui):
    project.model("shop.users", columns={"id": "The person."}, sql="SELECT 1 AS id, loud AS name FROM shop.events")
    project.model("shop.events", sql=EVENTS.replace("UPPER(name)", "name"))
    configure(
        project, [{"name": name, "description": "A default."} for name in ("name", "loud")], on_removed="withdraw"
    )
    push(project)
    assert_settled(project, ui)


@pytest.mark.parametrize(("own", "listed"), [("Mine.", [("replace", "Mine.", "The person.")]), ("The person.", [])])
def test_a_text_that_is_withdrawn_and_then_inherited_is_one_change(project, ui, own, listed):
    configure(project, on_removed="withdraw")
    describe_copy(project, own)
    push(project)
    describe_copy(project, KEEP)
    assert [(change["action"], change["old"], change["new"]) for change in push(project).changes()] == listed
    assert ui.read("events") == {COPY: "The person."}
    if listed:
        project.cli("undo", last_journal(project))
        assert ui.read("events") == {COPY: own}


def test_deleting_a_clear_reaches_the_copies_in_the_same_run(project, ui):
    project.model("shop.middle", columns={"id": ""}, sql="SELECT * FROM shop.users")
    push(project)
    project.model("shop.middle", sql="SELECT * FROM shop.users")
    push(project)
    assert ui.read("events") == {COPY: "The person."}
    assert_settled(project, ui)


@pytest.mark.parametrize("own", ["", "The person."])
def test_deleting_a_key_over_the_warehouses_comment_settles_in_one_run(project, bigquery, ui, own):
    bigquery.add("shop.events", {"user_id": "STRING: From BigQuery.", "loud": "STRING"})
    for text in (own, KEEP):
        describe_copy(project, text)
        push(project)
    assert_settled(project, ui)


@pytest.mark.parametrize("ui", ["datahub"], indirect=True)  # OpenMetadata has one text, which ingestion leaves
def test_it_gives_way_to_a_new_comment_even_if_the_sql_is_not_understood(project, bigquery, ui):
    bigquery.add("shop.events", {"user_id": "STRING: From BigQuery.", "loud": "STRING"})
    project.write("dags/sql/dw1/events.sql", "EXECUTE IMMEDIATE 'x'")
    push(project)
    assert ui.read("events") == {}


def test_a_late_renamed_from_brings_an_edit_over_an_inherited_text(project, bigquery, ui):
    ui.edit(COPY, "Theirs.")
    bigquery.add("shop.events", {"who": "STRING", "loud": "STRING"})
    sql, who = EVENTS.replace("user_id", "who"), Slot("events", "who", "description")
    project.model("shop.events", sql=sql)
    push(project)
    assert ui.read("events")[who] == "The person."
    project.model("shop.events", columns={"who": {"renamed_from": "user_id"}}, sql=sql)
    push(project)
    assert ui.read("events")[who] == "Theirs."
    assert_settled(project, ui)


def test_the_stage_commands_follow_a_model_that_has_no_sidecar(project, ui):
    project.write("dags/sql/dw1/middle.sql", "SELECT name AS id, name FROM shop.users")
    project.commit()
    for command in (["validate", "--base", "HEAD~"], ["recipe"], ["ingest"], ["publish"], ["publish"]):
        project.cli(*command)
    assert ui.read("events") == {COPY: "Their name."}


def test_a_run_that_stops_before_the_copies_does_not_call_them_unchanged(project, ui, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    describe_source(project, "Who acted.")
    with monkeypatch.context() as patch:
        patch.setattr("catalog_sync.pipeline.publish.inheriting.change_tables", interrupt)
        outcomes = push(project, expect=130).outcomes
    assert outcomes["events"] != "unchanged" and outcomes["users"] == "changed"
    project.cli("run", "--catch-up")
    assert ui.read("events") == {COPY: "Who acted."}


def test_an_older_checkout_takes_nothing_back(project, ui):
    configure(project, inherit=False, max_clears=0)
    older = project.commit()
    configure(project)
    describe_source(project, "Who acted.")
    push(project)
    project.git("checkout", "--quiet", older)
    project.text("run", "--catch-up", "--force")
    assert ui.read("events") == {COPY: "Who acted."}


def test_a_source_in_a_later_batch_reaches_its_copy(project, ui, monkeypatch):
    monkeypatch.setattr("catalog_sync.pipeline.batches.CATCH_UP_BATCH", 1)
    describe_source(project, "Who acted.")
    project.commit()
    assert project.cli("run", "--catch-up").outcomes == {"events": "changed", "users": "changed"}
    assert ui.read("events") == {COPY: "Who acted."}


@pytest.mark.parametrize("rule", ["known-tags", "pii-classification"])
def test_the_rules_see_a_default_tag_on_the_tables_that_have_the_column(project, ui, rule):
    configure(project, [{"name": "loud", "tags": ["pii"]}], rules={rule: "error"})
    assert project.cli("validate", expect=1).problem(rule)["subject"].endswith("events")


def test_the_comment_folds_fifty_copies_and_raises_no_alarm(project, ui):
    for number in range(50):
        ui.ingest(f"copy{number}", [f"id{number}"])
        project.model(f"shop.copy{number}", sql=f"SELECT id AS id{number} FROM shop.users")
    project.commit()
    project.cli("run", "--catch-up")
    describe_source(project, "Who acted.")
    assert len(project.cli("plan", "--base", "HEAD").changes()) == 52
    comment = render(read_report(project.root / ".catalog-sync/report.json"), "", None, 60_000)
    unfolded = comment.partition("<details>")[0]
    assert "✅" in unfolded and "copy" not in unfolded and "copy49" in comment
