"""Releases of DataHub that drop our mark from a domain, and older ones that drop it from owners too."""

import os
import time

import pytest

from project import RECORD_ASPECT, domains, last_journal, urn

VOCABULARY = {"domains": ["a", "b", "c"], "groups": ["a"]}


@pytest.fixture(autouse=True, params=["1.6", "0.14"])
def release(request, project, gms, orders):
    gms.play_release(request.param)
    project.settings = {"vocabulary": VOCABULARY}
    project.config()


def push(project, command="run"):
    project.commit()
    return project.cli(command, "--base", "HEAD~", "--catch-up")


def choose(gms, table, names):
    for name in names:
        gms.put(table, "domains", {"domains": [f"urn:li:domain:{name}"]})


def test_our_domain_is_replaced_as_routine_also_in_a_plan_with_the_readers_token(project, gms, orders):
    for domain in "ab":
        project.config(defaults={"domain": domain})
        push(project)
    project.config(defaults={"domain": "c"})
    gms.user = "reader"
    plan = push(project, "plan")
    assert plan.rules == [] and [change["edit"] for change in plan.changes("domain")] == [None]
    gms.user = "robot"
    assert push(project).changes() == plan.changes() and domains(gms, orders) == "c"


@pytest.mark.parametrize("settings", [{"defaults": {"domain": "c"}}, {"on_removed": "withdraw"}])
def test_a_steward_who_chooses_our_domain_again_keeps_it(project, gms, orders, settings):
    project.config(defaults={"domain": "a"})
    push(project)
    choose(gms, orders, "ba")
    project.config(**settings)
    push(project)
    assert domains(gms, orders) == "a"


def test_a_domain_that_is_all_that_an_earlier_release_wrote_is_ours(project, gms, orders, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setitem(os.environ, "GIT_COMMITTER_DATE", f"{int(time.time()) - 60} +0000")
        project.model("shop.orders", domain="a")
        push(project)
    for kept in (gms.aspects, gms.versions, gms.history):
        del kept[orders, RECORD_ASPECT]
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 60} +0000")
    project.model("shop.orders", domain="b")
    project.commit()
    result = project.cli("run", "--catch-up")
    assert (result.rules, domains(gms, orders)) == ([], "b") and "not from Git" not in result.stdout


@pytest.mark.parametrize(("choices", "is_theirs"), [("", False), ("ba", True)])
def test_a_rename_takes_only_a_stewards_domain_for_peoples_work(project, gms, bigquery, orders, choices, is_theirs):
    project.model("shop.orders", domain="a", owners=["a"])
    push(project)
    choose(gms, orders, choices)
    bigquery.add("shop.sales", {"id": "INTEGER"})
    project.model("shop.sales", at="dw1/orders")
    left_behind = push(project).problem("table-renamed")["message"]
    assert ("domain" in left_behind, "owners" in left_behind) == (is_theirs, False)
    project.model("shop.sales", at="dw1/orders", renamed_from="orders")
    push(project)
    assert (domains(gms, urn("shop.sales")), gms.get(urn("shop.sales"), "ownership")) == ("a" * is_theirs, None)


def test_undo_leaves_an_owner_that_a_steward_removed_and_added_again(project, gms, orders):
    project.model("shop.orders", owners=["a"])
    push(project)
    theirs = [{"owner": "urn:li:corpGroup:a", "type": "TECHNICAL_OWNER"}]
    for owners in ([], theirs):
        gms.put(orders, "ownership", {"owners": owners})
    assert "not-undone" in project.cli("undo", last_journal(project)).rules
    assert gms.get(orders, "ownership")["owners"] == theirs
