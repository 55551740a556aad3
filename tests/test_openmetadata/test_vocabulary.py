"""Names on a server that has been in use: built-in tags, people who have left, and teams that a run creates."""

import pytest

from project import last_journal


def tags(server):
    return [tag["tagFQN"] for tag in server.stored("shop.orders")["tags"]]


def owners(server):
    return sorted(owner["name"] for owner in server.stored("shop.orders")["owners"])


def test_a_declared_tag_is_not_taken_for_a_certification(project, server):
    project.config(vocabulary={"tags": ["gold"]})
    project.model("shop.orders", tags=["gold"])
    assert project.cli("run").rules == [] and tags(server) == ["catalog-sync.gold"]


def test_a_declared_tag_keeps_its_name_when_a_warehouse_label_gets_the_same(project, server):
    project.config(vocabulary={"tags": ["gold"]})
    project.model("shop.orders", tags=["gold"])
    project.cli("run")
    server.add("classifications", "layer", description="")
    server.add("tags", "gold", classification="layer", description="")
    result = project.cli("run")
    assert (result.rules, result.changes(), tags(server)) == ([], [], ["catalog-sync.gold"])


@pytest.mark.parametrize(
    ("tag", "rule", "fix"),
    [
        ("Certification.Gold", "invalid-value", "Certify the table in the catalog"),
        ("certification.gold", "invalid-value", "Certify the table in the catalog"),
        ("Certification.Platinum", "invalid-value", "Certify the table in the catalog"),
        ("Gold", "unknown-reference", "Declare it"),
    ],
)
def test_a_certification_in_tags_is_caught_in_the_plan(project, server, tag, rule, fix):
    project.config(vocabulary={"tags": ["Certification.Platinum"]})
    project.model("shop.orders", tags=[tag])
    assert fix in project.cli("plan", expect=1).problem(rule)["fix"]
    project.cli("run", expect=1)
    assert not server.written


def test_nobody_can_join_a_team_that_a_run_created(project, server):
    project.config(vocabulary={"groups": ["growth"]})
    project.model("shop.orders", owners=["growth"])
    project.cli("run")
    assert server.entities["teams"]["growth"]["isJoinable"] is False


@pytest.mark.parametrize(("listed", "name"), [("data", "data"), ("user:steward", "steward")])
def test_a_deactivated_owner_neither_fails_the_table_nor_keeps_a_team_out(project, server, listed, name):
    server.edit("shop.orders", owners=[server.reference("users", '"ana.lopez"')])
    server.deactivate("ana.lopez")
    project.model("shop.orders", owners=[listed])
    assert project.cli("run").rules == [] and owners(server) == ["ana.lopez", name]
    assert "ana.lopez" not in project.text("show", "orders").stdout


def test_our_owner_who_was_deactivated_is_named_and_can_be_replaced(project, server):
    project.model("shop.orders", owners=["user:ana@example.com"])
    project.commit()
    project.cli("run")
    server.deactivate("ana.lopez")
    problem = project.cli("plan", expect=1).problem("deleted-reference")
    assert "deactivated" in problem["message"] and problem["location"]["line"]
    project.model("shop.orders", owners=["data"])
    assert [change["action"] for change in project.cli("run", "--base", "HEAD").changes()] == ["add"]


def test_an_address_leads_to_the_user_who_has_it_now(project, server):
    server.deactivate("ana.lopez")
    server.add("users", "ana.ruiz", email="ana@example.com")
    project.model("shop.orders", owners=["user:ana@example.com"])
    assert project.cli("run").rules == [] and owners(server) == ["ana.ruiz"]


def test_undo_restores_the_rest_when_an_earlier_owner_has_been_deactivated(project, server):
    for text, owner in (("First", "user:ana.lopez"), ("Second", "data")):
        project.model("shop.orders", text, owners=[owner])
        project.commit()
        project.cli("run")
    server.deactivate("ana.lopez")
    result = project.cli("undo", last_journal(project))
    assert "ana.lopez" in result.problem("not-undone")["message"] and "add" not in str(result.changes())
    assert (server.stored("shop.orders")["description"], owners(server)) == ("First", [])
