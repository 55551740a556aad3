"""From pull request to merge, and the days after."""

from events import pull_url
from project import urn


def test_open_push_merge_a_cancelled_run_a_stewards_edit_and_the_schedule(
    project, actions, gms, bigquery, github, slack, orders, monkeypatch
):
    monkeypatch.setenv("DATAHUB_FRONTEND_URL", "https://datahub.example/")
    gms.edit_column(orders, "email", description="Typed in the UI")
    for name in ("shop.leads", "shop.refunds"):
        bigquery.add(name, {"id": "INTEGER"})
    thread = slack.card(pull_url(12))

    # Opened, then pushed to: one comment and one reply, and no write.
    actions.branch(12)
    project.model("shop.orders", columns={"email": "First try"})
    assert actions.pull_request(12).outputs == {"changed": "1", "pending": "0", "failed": "0"}
    project.model("shop.orders", columns={"email": "Where receipts go", "total": "Sum"}, sql="SELECT 2")
    planned = actions.pull_request(12)
    ((comment,), (plan,)) = github.ours(12), slack.ours(thread)
    for text in (comment, plan, planned.summary):
        assert "- Typed in the UI\n+ Where receipts go" in text and "First try" not in text
        assert "https://datahub.example/dataset/urn%3Ali%3Adataset" in text and "pending" in text
    assert (gms.written, planned.outputs["pending"]) == ([], "1")

    first_push = actions.merge(12)
    actions.push(first_push)
    assert gms.shown(orders)["email"] == "Where receipts go"
    assert "|my-project.shop.orders> pending, 1 change" in slack.ours(thread)[1]
    assert "- Typed in the UI" in slack.ours(thread)[1]

    # The next merge's run is cancelled. The one after it ships both.
    actions.branch(13)
    project.model("shop.leads", "Leads")
    project.model("shop.orders", "Orders", {"email": "Where receipts go", "total": "Sum"}, sql=None)
    actions.merge(13)
    actions.branch(14)
    project.model("shop.refunds", "Refunds")
    other_thread = slack.card(pull_url(14))
    actions.push(actions.merge(14))
    (result,) = slack.ours(other_thread)
    assert "refunds> synced" in result and "leads" not in result
    assert "Catch-up for other changes: 2 tables updated, 1 table pending." in result

    # A steward corrects the text. Neither the old job nor the schedule undoes that.
    gms.edit_column(orders, "email", description="A steward's correction")
    replies = slack.ours(thread)
    actions.push(first_push, attempt=2)
    bigquery.add("shop.orders", {"email": "STRING", "total": "NUMERIC"})
    assert "A steward's correction" in actions.run("schedule").summary

    assert gms.shown(orders) == {"email": "A steward's correction", "total": "Sum"}
    assert [gms.description(urn(f"shop.{name}")) for name in ("orders", "leads", "refunds")] == [
        "Orders",
        "Leads",
        "Refunds",
    ]
    assert (len(github.comments), len(replies), slack.ours(thread)) == (1, 2, replies)
    (news,) = slack.ours()
    assert "orders> drift" in news
