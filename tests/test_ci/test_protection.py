"""Taking protection away is never green, and a new sensitive tag is followed downstream."""

import pytest

from catalog_sync.model.problem import Location, Problem
from catalog_sync.report import markdown, slack
from catalog_sync.workspace.reading import read_report
from project import last_journal, tags
from reports import report_of
from test_ci.test_review import first_screen

SQL = "SELECT id, email, note, billing FROM raw.orders"
PII = {"tags": ["pii"]}
LOSES = "`shop.orders.email` loses the sensitive tag `pii`"
IN_GIT = " in Git, though the catalog keeps it."


def configure(project, rules=None, **settings):
    project.config(
        vocabulary={"tags": ["pii", "gold"]}, rules={"column-in-sidecar": "off", **(rules or {})}, **settings
    )


def describe(project, columns=None, sql=SQL, **table):
    table = {"classification": "confidential", **table}
    table = {key: value for key, value in table.items() if value is not None}
    project.model("shop.orders", "Orders.", {"email": PII} if columns is None else columns, sql, **table)


def publish(project):
    project.commit()
    project.cli("run")


def texts(project):
    report = read_report(project.root / ".catalog-sync/report.json")
    return markdown.render(report, "", None, 65_000), slack.render(report, "Start:", None, is_open=True)


def found(result, rule="protection-removed"):
    return [problem["message"] for problem in result.json["problems"] if problem["rule"] == rule]


def assert_losses(project, *messages):
    """The offline check and the plan say the same, where a reviewer sees it."""
    for command in ("validate", "plan"):
        assert sorted(found(project.cli(command, "--base", "HEAD"))) == sorted(messages), command
        comment, reply = texts(project)
        assert comment.startswith("### 🛑") == bool(messages)
        for message in messages:
            assert message.replace("`", "") in "".join(first_screen(comment))
            assert message.replace("`", "") in reply.replace("`", "")


@pytest.fixture
def shop(project, orders, set_up_once):
    def set_up():
        configure(project)
        describe(project)
        publish(project)

    set_up_once(set_up)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"columns": {"email": {"tags": []}}}, f"{LOSES}."),
        ({"columns": {"email": {"tags": ["gold"]}}}, f"{LOSES}."),
        ({"columns": {}}, LOSES + IN_GIT),
        ({"classification": "internal"}, "`shop.orders` is lowered from `confidential` to `internal`."),
        ({"classification": ""}, "`shop.orders` loses the classification `confidential`."),
        ({"classification": None}, "`shop.orders` loses the classification `confidential`" + IN_GIT),
        ({"classification": "top"}, "`shop.orders` is reclassified from `confidential` to `top`, which may be lower."),
        (
            {
                "columns": {"contact": "New."},
                "sql": "SELECT LOWER(email) AS contact, id, note, billing FROM raw.orders",
            },
            "`shop.orders.contact` loses the sensitive tag `pii` of `email`, whose place it takes.",
        ),
        (
            {"columns": {}, "sql": SQL.replace("email", "contact")},
            "`shop.orders.contact` loses the sensitive tag `pii` of `email`, whose place it takes.",
        ),
        (
            {"columns": {"mail": {"renamed_from": "email", "tags": []}}, "sql": SQL.replace("email", "email AS mail")},
            "`shop.orders.mail` loses the sensitive tag `pii`.",
        ),
    ],
)
def test_each_edit_of_a_sidecar_that_takes_protection_away(project, shop, change, message):
    describe(project, **change)
    assert_losses(project, message)


@pytest.mark.parametrize(
    "change",
    [
        {"classification": "restricted"},
        {"columns": {"EMAIL": {"tags": ["gold", "urn:li:tag:pii"]}}},
        {"columns": {}, "sql": SQL.replace("email, ", "")},
        {"columns": {"mail": PII}, "sql": SQL.replace("email", "email AS mail")},
    ],
)
def test_what_takes_nothing_away(project, shop, change):
    describe(project, **change)
    assert_losses(project)


@pytest.mark.parametrize("on_removed", ["keep", "withdraw"])
def test_a_deleted_sidecar(project, shop, on_removed):
    configure(project, on_removed=on_removed)
    project.commit()
    project.git("rm", "dags/sql/dw1/orders.yml")
    end = IN_GIT if on_removed == "keep" else "."
    assert_losses(project, LOSES + end, f"`shop.orders` loses the classification `confidential`{end}")


def test_a_model_that_is_renamed_and_leaves_its_protection_behind(project, shop):
    project.write("dags/sql/dw1/other.sql", "SELECT 1 AS id")
    project.git("rm", "dags/sql/dw1/orders.yml", "dags/sql/dw1/orders.sql")
    assert_losses(project)
    project.model("shop.sales", "All that was sold.", sql=SQL, classification="confidential")
    assert_losses(project, "`shop.sales.email` loses the sensitive tag `pii`.")


def test_defaults_and_a_tables_own_tag(project, shop):
    configure(project, defaults={**PII, "columns": [{"name": "note", **PII}, {"name": "absent", **PII}]})
    publish(project)
    configure(project, defaults={"tags": [], "columns": [{"name": "note", "tags": []}]})
    assert_losses(project, *(f"`shop.orders{column}` loses the sensitive tag `pii`." for column in ("", ".note")))


def test_a_declared_rename_that_leaves_out_the_tags(project, shop):
    describe(project, {"mail": {"renamed_from": "email"}}, SQL.replace("email", "email AS mail"))
    assert_losses(project, "`shop.orders.mail` loses the sensitive tag `pii`.")


def test_a_default_column_that_the_table_may_have(project):
    configure(project, defaults={"columns": [{"name": "phone", **PII}]})
    describe(project, sql="SELECT * FROM raw.orders")
    project.commit()
    configure(project, defaults={"columns": [{"name": "phone", "tags": []}]})
    (message,) = found(project.cli("validate", "--base", "HEAD"))
    assert message == "`shop.orders.phone` loses the sensitive tag `pii`, if there is such a column."


def test_a_column_that_was_published_once_is_no_misspelling(project, shop, bigquery, gms, orders):
    configure(project, {"column-in-sql": "off"})
    describe(project, {"email": PII, "note": "Typed by the courier."}, "SELECT * FROM raw.orders")
    publish(project)
    schema = gms.get(orders, "schemaMetadata")
    fields = [field for field in schema["fields"] if not field["fieldPath"].endswith("note")]
    gms.put(orders, "schemaMetadata", {**schema, "fields": fields}, by="ingestion")
    bigquery.add("shop.orders", {"id": "INT64", "email": "STRING", "notes": "STRING"})
    problem = project.cli("run", "--catch-up").problem("pending-column")
    assert problem["is_dropped"] and "notes" not in problem["fix"]


def test_a_dataset(project, shop):
    configure(project, datasets=[{"dataset_id": "shop", **PII}])
    project.commit()
    configure(project, datasets=[{"dataset_id": "shop", "tags": []}])
    (message,) = found(project.cli("validate", "--base", "HEAD"))
    assert message.endswith("shop` loses the sensitive tag `pii`.")


@pytest.mark.parametrize("setting", ["off", {"level": "warn", "tags": ["gold"]}])
def test_changing_the_rule_too_hides_nothing(project, shop, setting):
    configure(project, {"sensitive-upstream": setting})
    describe(project, {"email": {"tags": []}})
    for command in ("validate", "plan"):
        assert set(found(project.cli(command, "--base", "HEAD"))) == {
            f"{LOSES}.",
            "`sensitive-upstream` no longer follows the tag `pii` in `dags/sql/dw1`.",
        }


def test_turning_the_order_round_hides_nothing(project, shop):
    configure(project, {"known-classification": {"level": "warn", "allowed": ["confidential", "public"]}})
    describe(project, classification="public")
    assert_losses(project, "`shop.orders` is lowered from `confidential` to `public`.")


@pytest.mark.parametrize(
    "commands", [["run --catch-up"], ["validate", "publish"], ["validate --base HEAD~", "publish"]]
)
def test_a_run_says_it_once_with_the_rule_off(project, shop, commands):
    configure(project, {"sensitive-upstream": "off"})
    project.commit()
    describe(project, {"email": {"tags": []}})
    project.commit()
    results = [project.cli(*command.split()) for command in commands]
    assert found(results[-1]) == [f"{LOSES}."]


@pytest.mark.parametrize(
    ("classification", "message"),
    [
        (None, "`shop.orders` loses the classification `confidential`."),
        ("internal", "`shop.orders` is lowered from `confidential` to `internal`."),
    ],
)
def test_undo_says_what_it_takes_away(project, orders, classification, message):
    configure(project)
    describe(project, {}, classification=classification)
    publish(project)
    describe(project)
    publish(project)
    journal = last_journal(project)
    assert "Removes 1 sensitive tag." in project.text("undo", journal, "--dry-run").stdout
    result = project.text("undo", journal)
    assert "Removed 1 sensitive tag." in result.stdout
    said = [problem["message"] for problem in project.saved("report.json")["problems"]]
    assert {f"{LOSES}.", message} <= set(said)


def test_slack_says_it_after_the_merge(project, shop, actions, slack):
    actions.branch(12)
    describe(project, {"email": {"tags": []}})
    assert f"Takes protection away\n\nwarning[protection-removed] {LOSES}." in project.text("plan").stdout
    actions.pull_request(12)
    actions.push(actions.merge(12))
    assert ":octagonal_sign: *Removed 1 sensitive tag." in slack.messages[-1]["text"]
    assert "`shop.orders.email` loses the sensitive tag" in slack.messages[-1]["text"]


def test_many_losses_are_one_line(project):
    configure(project)
    for columns in ({"email": PII}, {"email": {"tags": []}}):
        project.commit()
        for number in range(30):
            project.model(f"shop.t{number:02}", columns=columns, sql=SQL)
    project.cli("validate", "--base", "HEAD")
    comment, reply = texts(project)
    assert len(first_screen(comment)) < 8 and "shop.t29.email" in comment
    assert "Each of `shop.t00.email`, " in reply and "and 24 more loses" in reply


def test_a_new_tag_lists_the_columns_downstream_that_lack_it(project, gms, orders):
    configure(project, {"sensitive-upstream": "error"})
    project.model("raw.orders", columns={"note": PII}, sql=None, external=True, at="dw1/raw_orders")
    project.write("dags/sql/dw1/step.sql", "CREATE TABLE shop.step AS SELECT * FROM raw.orders")
    project.model("shop.tagged", columns={"email": PII}, sql="SELECT email FROM shop.step")
    project.model("shop.far", sql="SELECT LOWER(email) AS address, note FROM shop.tagged JOIN shop.step USING (email)")
    project.model("shop.orders", sql=SQL)
    project.model("shop.excused", sql="SELECT email FROM raw.orders")
    project.write(
        "catalog-sync-baseline.yml", "version: 1\nviolations: {sensitive-upstream: {shop.excused: [email(pii)]}}"
    )
    project.commit()
    gms.edit_column(orders, "email", globalTags=tags("pii"))
    project.model("raw.orders", columns={"note": PII, "email": PII}, sql=None, external=True, at="dw1/raw_orders")
    for command, expected in [("validate", ["orders.email"]), ("plan", [])]:
        problem = project.cli(command, "--base", "HEAD").problem("sensitive-downstream")
        listed = [line.split("`")[1].removeprefix("shop.") for line in problem["details"]]
        assert listed == [*expected, "step.email", "far.address"]
    comment, reply = texts(project)
    assert comment.startswith("### ⚠️ A new sensitive tag is missing from 2 columns downstream.")
    assert "shop.far.address" in reply


def test_a_new_tag_says_where_it_could_not_be_followed(project):
    project.model("shop.orders", sql=SQL)
    project.model("shop.odd", sql="SELECT email FROM shop.orders WHERE (")
    project.commit()
    describe(project)
    assert "odd.sql" in project.cli("validate", "--base", "HEAD").problem("sensitive-unchecked")["details"][0]
    assert texts(project)[0].startswith("### ⚠️ Not fully checked for sensitive columns.")


def test_a_dropped_column_is_no_misspelling(project, orders):
    columns = {"notes": "Dropped.", "emial": "A typo."}
    project.model("shop.orders", columns=columns, sql=SQL.replace("note,", "note, notes,"))
    project.commit()
    project.write("dags/sql/dw1/orders.sql", SQL)
    for rule, code in [("column-in-sql", 1), ("pending-column", 0)]:
        problems = project.cli("plan", "--base", "HEAD", expect=code).json["problems"]
        dropped, typo = (problem for problem in problems if problem["rule"] == rule)
        assert dropped["message"].startswith("This change drops `notes`") and "`note`" not in dropped["fix"]
        assert "draft --prune dags/sql/dw1/orders.yml" in dropped["fix"] and "`email`" in typo["fix"]
        configure(project, {"column-in-sql": "off"})
    assert "1 dropped column is still listed. 1 name was not found" in texts(project)[0]


def breaks(number, dependents, level="warning"):
    details = tuple(f"shop.reader_{index} (model, owned by finance) reads `note`" for index in range(dependents))
    messages = (
        f"This change drops `note` from shop.t{index}, and things still depend on it." for index in range(number)
    )
    return [Problem("breaking-change", text, "Fix it.", Location("a.sql"), level, details=details) for text in messages]


@pytest.mark.parametrize(("number", "dependents"), [(30, 1), (30, 12), (1, 30)])
def test_thirty_breaks_fit_the_first_screen(number, dependents):
    report = report_of([])
    untagged = Problem("sensitive-upstream", "`address` lacks its tag.", "Tag it.", level="warning")
    stranded = Problem("stranded-edits", "Edits stay on `note`.", level="warning")
    report.problems = [*breaks(number, dependents), untagged, stranded]
    comment, reply = markdown.render(report, "", None, 65_000), slack.render(report, "Start:", None, is_open=True)
    screen = first_screen(comment)
    assert len(screen) <= 18
    assert f"shop.t{number - 1}`" in comment and comment.count(f"reader_{dependents - 1}`") >= number
    for text in ("\n".join(screen), reply):
        assert "shop.t0" in text and "lacks its tag" in text and "Edits stay" in text


def test_an_allowed_break_has_no_stop_sign():
    report = report_of([])
    report.problems = breaks(1, 1, "notice")
    assert markdown.render(report, "", None, 65_000).startswith("### ⚠️ May break 1 dependent, which is allowed.")
    assert ":warning:" in slack.render(report, "Start:", None, is_open=True)
