"""Labels that nobody has confirmed: a bot's guesses, and the warehouse's labels."""

import pytest

from project import last_journal
from standins.openmetadata import columns_of, label


def suggest(server, tag, label_type="Generated"):
    suggestion = label(tag, labelType=label_type, state="Suggested")
    server.edit("shop.orders", "email", by="autoclassification-bot", tags=[suggestion])


def states(server, table="shop.orders", column="email"):
    return {tag["tagFQN"]: tag["state"] for tag in columns_of(server.stored(table))[column].get("tags", ())}


@pytest.mark.parametrize("version", [(1, 9, 0), (1, 12, 14), (2, 0, 7)])
@pytest.mark.parametrize("guess", ["PII.Sensitive", "PII.NonSensitive"])
def test_a_listed_tag_takes_the_place_of_a_guess_and_undo_puts_the_guess_back(project, server, guess, version):
    server.version = version
    suggest(server, guess)
    project.model("shop.orders", columns={"email": {"tags": ["PII.Sensitive", "Tier1"]}})
    project.commit()
    plan, result = project.cli("plan"), project.cli("run")
    assert plan.changes() == result.changes() and result.rules == []
    assert {(change["kind"], change["old"], change["new"]) for change in result.changes()} == {
        ("tag", None, "PII.Sensitive"),
        ("tag", None, "Tier.Tier1"),
        ("suggestion", guess, None),
    }
    assert states(server) == {"PII.Sensitive": "Confirmed", "Tier.Tier1": "Confirmed"}
    journal, writes = last_journal(project), len(server.written)
    assert project.cli("run").changes() == [] and len(server.written) == writes
    project.cli("undo", journal)
    assert states(server) == {guess: "Suggested"}


def test_undo_leaves_out_a_guess_that_a_steward_has_since_overruled(project, server):
    suggest(server, "PII.NonSensitive")
    project.model("shop.orders", "Ours", {"email": {"tags": ["PII.Sensitive"]}})
    project.cli("run")
    for tags in ([], [label("PII.Sensitive")]):
        server.edit("shop.orders", "email", tags=tags)
    result = project.cli("undo", last_journal(project))
    assert [change["kind"] for change in result.changes()] == ["description"]
    assert states(server) == {"PII.Sensitive": "Confirmed"}


def test_a_guess_that_is_in_nobodys_way_stays(project, server):
    suggest(server, "PII.Sensitive")
    for tags in (["Tier1"], []):
        project.model("shop.orders", columns={"email": {"tags": tags}})
        project.cli("run")
    assert states(server) == {"PII.Sensitive": "Suggested"}


def test_a_guess_is_not_shown_imported_or_brought_along(project, server, bigquery):
    suggest(server, "PII.Sensitive")
    path = project.model("shop.orders")
    project.cli("import", "catalog")
    assert "Sensitive" not in (project.root / path).read_text() + project.text("show", "orders").stdout
    bigquery.add("shop.orders", {"address": "STRING"})
    project.model("shop.orders", columns={"address": {"renamed_from": "email"}})
    assert project.cli("run").rules == [] and states(server, column="address") == {}


@pytest.fixture
def copy(project, server):
    """`shop.copy`, whose `email` is that of `shop.orders`."""
    project.config(rules={"sensitive-upstream": {"level": "warn", "tags": ["PII.Sensitive", "policy.secret"]}})
    server.add("classifications", "policy", description="")
    server.add("tags", "secret", classification="policy", description="")
    server.ingest("shop.copy", [{"name": "email", "dataType": "STRING"}])
    project.model("shop.copy", sql="SELECT email FROM shop.orders")


def test_a_guess_downstream_does_not_answer_the_rule_for_sensitive_tags(project, server, copy):
    server.edit("shop.orders", "email", tags=[label("PII.Sensitive")])
    server.edit("shop.copy", "email", tags=[label("PII.Sensitive", labelType="Generated", state="Suggested")])
    assert project.cli("plan").rules == ["sensitive-upstream"]


@pytest.mark.parametrize(
    ("tag", "label_type", "rules"),
    [
        ("PII.Sensitive", "Generated", []),
        ("PII.Sensitive", "Automated", []),
        ("policy.secret", "Automated", ["sensitive-upstream"]),
    ],
)
def test_that_rule_follows_the_warehouses_label_and_no_guess(project, server, copy, tag, label_type, rules):
    suggest(server, tag, label_type)
    assert project.cli("plan").rules == rules


def test_the_warehouses_label_is_not_pushed_out_since_the_daily_ingestion_would_bring_it_back(project, server):
    suggest(server, "Tier.Tier2", "Automated")
    project.model("shop.orders", columns={"email": {"tags": ["Tier1"]}})
    assert project.cli("run").rules == ["drift"] and states(server) == {"Tier.Tier2": "Suggested"}
    values = project.cli("show", "orders").json["values"]
    assert [(value["value"], value["origin"]) for value in values if value["kind"] == "tags"] == [
        ("Tier.Tier2", "warehouse")
    ]
