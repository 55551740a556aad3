"""A run lists a schema's tables where that saves requests, and never trusts the listing for a write."""

import pytest

from standins.http import Reply
from standins.openmetadata import is_write

COLUMNS = [{"name": "id", "dataType": "INT"}, {"name": "note", "dataType": "STRING", "description": "A comment"}]


def add_tables(server, number):
    for index in range(number):
        server.ingest(f"shop.t{index:03}", COLUMNS)


def describe(project, number, text="Text", **own):
    for index in range(number):
        project.model(f"shop.t{index:03}", text, {"id": "Key"}, sql=None, external=True, **own)
    project.commit()


def listings(server):
    return [request for request in server.requests if request.path.endswith("/tables") and "fields" in request.query]


@pytest.fixture
def twelve(project, server):
    """Twelve published tables."""
    add_tables(server, 12)
    describe(project, 12, owners=["data"], tests=[{"row_count": {"min": 1}}])
    project.cli("run", "--catch-up")
    server.requests.clear()


@pytest.mark.parametrize(("tables", "requests"), [(120, 6), pytest.param(500, 10, marks=pytest.mark.slow)])
def test_a_catch_up_with_nothing_to_do_makes_a_request_for_each_hundred_tables(project, server, tables, requests):
    add_tables(server, tables)
    describe(project, tables)
    project.cli("run", "--catch-up")
    server.edit("shop.t000", "note", description="Theirs")
    server.requests.clear()
    result = project.cli("run", "--catch-up")
    assert (result.changes(), result.rules, len(server.requests)) == ([], [], requests)


@pytest.mark.parametrize("command", [("run", "--catch-up"), ("status",)])
def test_owners_and_tests_add_no_request_for_each_table(project, server, twelve, command):
    project.cli(*command)
    assert len(server.requests) == 8


@pytest.mark.parametrize("setting", ["lineage", "inherit"])
def test_lineage_and_inheritance_add_one_request_for_each_table(project, server, setting):
    project.config(**{setting: True})
    add_tables(server, 12)
    for index in range(12):
        project.model(f"shop.t{index:03}", "Text", sql="SELECT id, email AS note FROM shop.orders")
    project.commit()
    project.cli("run", "--catch-up")
    server.requests.clear()
    assert project.cli("run", "--catch-up").changes() == [] and 12 < len(server.requests) <= 12 + 7


def test_only_a_table_that_differs_has_its_versions_read(project, server, twelve):
    server.edit("shop.t003", description="Theirs")
    assert project.cli("run", "--catch-up").problem("drift")["value"]["who"] == "steward"
    assert len([request for request in server.requests if request.path.endswith("/versions")]) == 1


@pytest.mark.parametrize("pushed", [3, 12])
def test_a_push_of_a_few_tables_does_not_list_a_large_schema(project, server, pushed):
    add_tables(server, 200)
    describe(project, pushed)
    assert len(project.cli("run").changes()) == 2 * pushed and listings(server) == []


def test_a_listing_that_is_refused_is_not_needed(project, server, twelve):
    server.faults.append(lambda request: request in listings(server) and Reply(413, {"message": "Too large"}))
    result = project.cli("run", "--catch-up")
    assert (result.changes(), result.rules, len(listings(server))) == ([], [], 1)


def test_an_edit_made_after_the_listing_survives(project, server, twelve):
    def edit(request):
        if listings(server) and request not in listings(server):
            server.faults.clear()
            server.edit("shop.t011", description="Theirs")

    describe(project, 12, "Second")
    server.faults.append(edit)
    assert project.cli("run", "--catch-up").problem("drift")["value"]["who"] == "steward"
    assert [server.stored(f"shop.{name}")["description"] for name in ("t010", "t011")] == ["Second", "Theirs"]


def test_a_write_is_verified_by_a_fresh_read(project, server, twelve):
    lost = server.stored("shop.t005")["id"]
    server.faults.append(lambda request: is_write(request) and lost in request.path and Reply(200))
    describe(project, 12, "Second")
    result = project.cli("run", "--catch-up", expect=3)
    assert result.rules == ["catalog-not-stored"] and len(result.changes("description")) == 11
    assert len(listings(server)) == 1
