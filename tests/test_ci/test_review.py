"""What a reviewer reads for each risky kind of pull request. UPDATE_SNAPSHOTS=1 writes the expected files again."""

import os
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from catalog_sync.report import quoting, words
from project import urn
from reports import HOSTILE

SNAPSHOTS = Path(__file__).parent / "snapshots"
ORDERS_SQL = "SELECT id, email, note, billing FROM raw.orders"
ORDERS = (
    "One row per order that was paid for, from the moment of checkout until it is archived after seven years. "
    "Orders of staff and of test accounts are left out, and so are the orders that were cancelled before payment."
)
COLUMNS = {"id": "The order's number.", "email": {"description": "Where the receipt went.", "tags": ["pii"]}}


def configure(project, owner):
    directories = [{"path": "dw1"}, {"path": "events", "defaults": {"owners": [owner]}}]
    vocabulary = {"tags": ["pii"], "groups": ["finance", "growth", "web"]}
    project.config(directories=directories, vocabulary=vocabulary, rules={"column-in-sidecar": "off"})


@pytest.fixture
def shop(project, gms, bigquery, orders, set_up_once):
    """Two models read `orders`, a dashboard reads one of those, and forty other tables share a default owner."""

    def built(name, *arguments, **more):
        project.model(name, *arguments, **more)
        for (at, aspect), value in list(gms.aspects.items()):
            if at == orders:
                gms.put(urn(name), aspect, value, by="ingestion")

    def publish():
        built(
            "shop.notes",
            "Notes on orders.",
            {"id": "The order, as on the invoice."},
            sql="SELECT id, note FROM shop.orders",
            owners=["growth"],
        )
        built("shop.staged", "Orders as they arrive.", sql="SELECT id FROM raw.orders")
        built("shop.revenue", "Revenue by order.", sql="SELECT id FROM shop.staged", owners=["finance"])
        for number in range(40):
            built(f"events.page_{number:02}", at=f"events/page_{number:02}")
        project.model("shop.orders", ORDERS, COLUMNS, ORDERS_SQL)
        configure(project, "web")
        project.commit()
        project.cli("run", "--catch-up")

    set_up_once(publish)
    info = {"title": "Weekly revenue", "description": "", "lastModified": {}, "datasets": [urn("shop.revenue")]}
    gms.put(dashboard := "urn:li:dashboard:(looker,weekly)", "dashboardInfo", info)
    gms.put(dashboard, "ownership", {"owners": [{"owner": "urn:li:corpGroup:finance", "type": "BUSINESS_OWNER"}]})
    gms.edit_column(orders, "id", by="steward", description="The number that is printed on the invoice.")


def edit(project, path, old, new):
    text = (project.root / "dags/sql/dw1" / path).read_text()
    assert old in text
    project.write(f"dags/sql/dw1/{path}", text.replace(old, new))


def add_a_model(project):
    columns = {"id": "The order that was refunded.", "amount": "What was paid back, in euros."}
    project.model(
        "shop.refunds", "One row per refund.", columns, "SELECT id, amount FROM raw.refunds", owners=["finance"]
    )


def drop_a_column(project):
    edit(project, "orders.sql", "note, ", "")


def delete_a_model(project):
    project.git("rm", "dags/sql/dw1/staged.sql", "dags/sql/dw1/staged.yml")


def rename_a_model(project):
    delete_a_model(project)
    project.model("shop.arrived", "Orders as they arrive.", sql="SELECT id FROM raw.orders", renamed_from="staged")


def swap_a_default_owner(project):
    configure(project, "growth")


def reword_own_text(project):
    edit(project, "orders.yml", "seven", "ten")


def overwrite_a_steward(project):
    edit(project, "orders.yml", "number.", "key.")


def copy_a_pii_column(project):
    project.model("shop.mailing", "Who gets the newsletter.", sql="SELECT LOWER(email) AS address FROM shop.orders")


def remove_a_pii_tag(project):
    project.model("shop.orders", ORDERS, {**COLUMNS, "email": {**COLUMNS["email"], "tags": []}}, ORDERS_SQL)


def tag_a_column_that_is_copied(project):
    project.model("shop.orders", ORDERS, {**COLUMNS, "note": {"tags": ["pii"]}}, ORDERS_SQL)


def change_a_formula(project):
    edit(project, "orders.sql", "SELECT id,", "SELECT id + 1000000 AS id,")
    edit(project, "staged.sql", "raw.orders", "raw.orders WHERE NOT is_test")


def all_at_once(project):
    for change in (add_a_model, drop_a_column, delete_a_model, swap_a_default_owner, reword_own_text):
        change(project)
    overwrite_a_steward(project)
    copy_a_pii_column(project)


def assert_snapshot(name, text):
    file, text = SNAPSHOTS / name, re.sub(r"\d{4}-\d\d-\d\d", "2026-03-02", text)
    if os.getenv("UPDATE_SNAPSHOTS"):
        file.write_text(text, "utf-8")
    assert text == file.read_text("utf-8")


def first_screen(comment):
    """List the lines that show while every fold is closed. A line of over 120 characters counts for two."""
    while (
        closed := re.sub(r"(?s)<details>(<summary>[^\n]*</summary>)(?:(?!<details>).)*?</details>", r"\1", comment)
    ) != comment:
        comment = closed
    page = re.sub(r"(?s)<!--.*?-->|<.*?>", "", MarkdownIt("gfm-like", {"linkify": False}).render(comment))
    return [line[start : start + 120] for line in page.splitlines() for start in range(0, len(line.strip()), 120)]


@pytest.mark.parametrize(
    "change",
    [
        add_a_model,
        drop_a_column,
        delete_a_model,
        rename_a_model,
        swap_a_default_owner,
        reword_own_text,
        overwrite_a_steward,
        copy_a_pii_column,
        remove_a_pii_tag,
        tag_a_column_that_is_copied,
        change_a_formula,
        all_at_once,
    ],
)
def test_the_comment_and_the_slack_message(project, shop, actions, github, slack, change):
    actions.branch(12)
    change(project)
    actions.pull_request(12)
    ((comment,), (reply,)) = github.ours(12), slack.ours(slack.messages[0]["ts"])
    assert_snapshot(f"{change.__name__}.md", comment)
    assert_snapshot(f"{change.__name__}.slack.txt", f"{reply}\n")
    assert len(first_screen(comment)) <= 25


def test_the_slack_thread_after_the_merge(project, shop, actions, slack):
    """The README's picture is drawn from this snapshot."""
    actions.branch(12)
    overwrite_a_steward(project)
    actions.pull_request(12)
    actions.push(actions.merge(12))
    assert_snapshot("thread.slack.txt", "\n\n".join(slack.ours(slack.messages[0]["ts"])) + "\n")


def test_the_comment_that_asks_about_a_description(project, actions, github, bigquery):
    """The README's picture is drawn from this snapshot."""
    for name, column, text, sql in (
        ("orders", "amount", "In euros, with tax.", "SELECT CAST(price + tax AS NUMERIC) AS amount FROM raw.orders"),
        ("invoices", "total", "What the customer paid.", "SELECT amount AS total FROM shop.orders"),
    ):
        bigquery.add(f"shop.{name}", {column: "NUMERIC"})
        project.model(f"shop.{name}", columns={column: text}, sql=sql)
    project.commit()
    project.cli("run")
    actions.branch(12)
    edit(project, "orders.sql", "price + tax", "price")
    actions.pull_request(12)
    assert_snapshot("description_in_doubt.md", github.ours(12)[0])


def test_a_failed_plan_says_that_planning_failed(project, actions, github, slack):
    actions.branch(12)
    project.model("shop.orders", tags=["unknown"])
    fix = actions.pull_request(12, expect=1).job.saved("report.json")["problems"][0]["fix"]
    for text in (github.ours(12)[0], slack.messages[-1]["text"]):
        assert "Planning failed with 1 error." in text and "publish" not in text
    assert fix.replace("`", "'") in slack.messages[-1]["text"]


def test_only_a_name_that_the_sql_does_not_produce_gets_a_guess(project, orders):
    project.config(rules={"column-in-sql": "off"})
    columns = {"emails": "New", "notes": {"renamed_from": "note"}, "idd": "A typo"}
    project.model("shop.orders", columns=columns, sql="SELECT id, email AS emails FROM raw.orders")
    project.model("shop.orders_2", sql="SELECT 1 AS id")
    problems = project.cli("plan", "--base", "HEAD").json["problems"]
    fixes = [problem["fix"] for problem in problems if problem["rule"].startswith("pending")]
    assert ["nearest" in fix for fix in fixes] == [False, False, True, False]


def test_long_text_shows_its_changed_words():
    assert words.clipped_apart(ORDERS, ORDERS.replace("seven", "ten").replace("payment", "paying"), 500) == (
        "… until it is archived after seven years. Orders of staff and … orders that were cancelled before payment.",
        "… until it is archived after ten years. Orders of staff and … orders that were cancelled before paying.",
    )


@pytest.mark.parametrize("text", [HOSTILE, "a`@b`c ` @d", '(@a) "#1", GH-1 :x: www.a.b 0aa64bc _a_ ~~b~~ $c$ [d](e)'])
def test_a_message_as_running_text_starts_no_markup(text):
    (paragraph,) = (
        token for token in MarkdownIt("gfm-like").disable("linkify").parse(quoting.prose(text)) if token.children
    )
    assert {child.type for child in paragraph.children} == {"text", "code_inline"}
    assert not re.search(
        r"[@#:<$`\d]", "".join(token.content for token in paragraph.children if token.type == "text").replace(":", "")
    )


def test_hundreds_of_doubts_fit_and_leave_the_gravest_parts_in_sight(project, shop, actions, github, slack):
    names = [f"c{number}" for number in range(300)]
    sql = "SELECT " + ", ".join(f"{name} || {{0}} AS {name}" for name in names) + " FROM raw.wide"
    project.model("shop.wide", "Rows.", dict.fromkeys(names, "Ask <!channel> or @all ```. " * 9), sql.format("'a'"))
    project.commit()
    actions.branch(12)
    project.write("dags/sql/dw1/wide.sql", sql.format("'``` <!here>'"))
    drop_a_column(project)
    overwrite_a_steward(project)
    actions.pull_request(12)
    ((comment,), (reply,)) = github.ours(12), slack.ours(slack.messages[-1].get("thread_ts"))
    assert len(comment.encode()) < 65_536 and len(reply.encode()) < 4000 and "<!" not in reply
    for text in (comment, reply):
        assert "300 descriptions to check" in text and "the formula of `c0` changed" in text
        assert text.index("Replaces somebody's work") < text.index("Descriptions to check")
