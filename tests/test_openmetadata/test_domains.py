"""A move on a domain's Assets tab makes no version, and is still somebody's edit."""

import pytest


@pytest.fixture(params=[(1, 8, 0), (2, 0, 7)])
def published(request, project, server):
    """`shop.orders`, which a run has put in the domain `sales`."""
    server.version, server.session_ms = request.param, 0
    project.config(vocabulary={"domains": ["sales", "finance", "risk"]})
    project.model("shop.orders", "First", domain="sales")
    project.commit()
    project.cli("run")


def domain(server, table="shop.orders"):
    stored = server.stored(table)
    return (stored.get("domain") or next(iter(stored.get("domains", ())), {})).get("name")


@pytest.mark.parametrize("moved_to", ["finance", None])
def test_a_move_is_drift_also_after_later_runs(project, server, published, moved_to):
    server.move("shop.orders", moved_to)
    for text in ("Second", "Third"):
        project.model("shop.orders", text, domain="sales")
        project.commit()
        assert project.cli("run", "--catch-up").rules == ["drift"]
        assert (domain(server), server.stored("shop.orders")["description"]) == (moved_to, text)


def test_a_sidecar_that_only_copies_an_earlier_move_does_not_replace_a_later_one(project, server, published):
    server.move("shop.orders", "finance")
    project.model("shop.orders", "Second", domain="sales")
    project.commit()
    project.cli("run", "--catch-up")
    server.move("shop.orders", "risk")
    project.model("shop.orders", "Second", domain="finance")
    assert project.cli("run", "--base", "HEAD").rules == ["drift"] and domain(server) == "risk"


def test_a_move_is_not_credited_to_the_tables_last_editor(project, server, published):
    server.edit("shop.orders", "id", description="Theirs")
    server.move("shop.orders", "finance")
    assert not project.cli("run", "--catch-up").problem("drift")["value"]["who"]


def test_our_own_domain_is_still_replaced(project, server, published):
    for name in ("finance", "", "risk"):
        project.model("shop.orders", "First", domain=name)
        project.commit()
        assert project.cli("run", "--catch-up").rules == [] and domain(server) == (name or None)
