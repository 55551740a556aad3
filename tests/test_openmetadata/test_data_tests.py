"""Data tests as OpenMetadata's test cases: defining them, recording their results, and `check`."""

import pytest

from project import last_journal
from standins.http import HANG_UP, Reply
from standins.openmetadata import READ_TOKEN, is_write

ROWS = "CREATE SCHEMA shop; CREATE TABLE shop.orders AS SELECT 1 AS id, NULL::TEXT email, {'city': 'Oslo'} AS billing"
TABLE = "<#E::table::bq.my-project.shop.orders"


@pytest.fixture
def publish(project, server, bigquery):
    """Commits and publishes `shop.orders` with tests of its columns, and optionally of the table."""
    bigquery.data.database.execute(ROWS)

    def publish(columns, **own):
        project.model("shop.orders", columns={name: {"tests": tests} for name, tests in columns.items()}, **own)
        project.commit()
        return project.cli("run", "--catch-up")

    return publish


def accepted(*values):
    return {"id": [{"accepted_values": {"values": list(values)}}]}


def logic(server):
    """Give what each live test case checks, by its display name."""
    live = {name: case for name, case in server.cases_of("shop.orders").items() if not case["deleted"]}
    return {name: case["parameterValues"][0]["value"] for name, case in live.items()}


def health(project, *options, expect=0):
    (table,) = project.cli("check", "orders", *options, expect=expect).json["tables"]
    return table["verdict"], {signal["name"]: signal["status"] for signal in table["signals"][3:]}


@pytest.mark.parametrize("version", [(1, 8, 0), (2, 0, 7)])
def test_tests_become_test_cases_once(project, server, publish, monkeypatch, version):
    server.version = version
    result = publish({"ID": ["unique"], "billing.city": ["not_null"]}, tests=[{"row_count": {"min": 1}}])
    assert result.rules == [] and len(result.changes("test")) == 3
    assert {name: case["entityLink"] for name, case in server.cases_of("shop.orders").items()} == {
        "id unique": f"{TABLE}::columns::id>",
        "billing.city not_null": f"{TABLE}::columns::billing>",  # the server takes no nested field
        "row_count": f"{TABLE}>",
    }
    writes = len(server.written)
    assert project.cli("run").changes() == [] and len(server.written) == writes


def test_a_plan_with_the_reading_token_shows_them(project, server, monkeypatch, tmp_path):
    project.model("shop.orders", columns={"id": {"tests": ["unique"]}})
    monkeypatch.setenv("OPENMETADATA_TOKEN", READ_TOKEN)
    plan = project.cli("plan", "--events", str(tmp_path / "events.json"))
    assert [change["new"] for change in plan.changes("test")] == ["unique"] and not server.written
    assert "urn:" not in (tmp_path / "events.json").read_text()


def test_a_column_whose_name_cannot_be_in_a_link_has_its_test_on_the_table(server, publish):
    server.ingest("shop.orders", [{"name": "a|b", "dataType": "INT"}])
    publish({"a|b": ["unique"]})
    assert [case["entityLink"] for case in server.cases_of("shop.orders").values()] == [f"{TABLE}>"]


def test_results_are_recorded_and_check_reads_them(project, server, publish):
    publish({"id": ["unique"]})
    assert health(project) == ("unknown", {"id: unique": "unknown"})
    result = project.cli("test")
    assert result.rules == [] and [test["recorded"] for test in result.json["results"]] == [True]
    assert health(project) == ("fit", {"id: unique": "passed"})
    assert health(project, "--max-age", "1h")[0] == "unknown"

    publish({"id": ["unique"], "email": ["not_null"]})
    project.cli("test", expect=1)
    assert health(project, expect=1) == ("unfit", {"id: unique": "passed", "email: not_null": "failed"})
    recorded = server.cases_of("shop.orders")["email not_null"]["testCaseResult"]
    assert (recorded["testCaseStatus"], recorded["failedRows"], recorded["passedRows"]) == ("Failed", 1, 0)


def test_a_result_that_the_server_does_not_show_is_not_called_recorded(project, server, publish):
    publish({"id": ["unique"]})
    server.faults.append(lambda request: "testCaseResults" in request.path and Reply(201))
    result = project.cli("test", expect=3)
    assert result.rules == ["catalog-not-stored"] and not result.json["results"][0]["recorded"]


def test_a_changed_test_keeps_its_case_and_peoples_text_and_its_earlier_pass_does_not_count(project, server, publish):
    publish(accepted(1))
    project.cli("test")
    server.cases_of("shop.orders")["id accepted_values"]["description"] = "Theirs"
    assert [change["action"] for change in publish(accepted(1, 2)).changes()] == ["update"]
    (case,) = server.cases_of("shop.orders").values()
    assert case["description"] == "Theirs" and health(project)[0] == "unknown"


def test_a_removed_test_is_retired_and_comes_back_with_its_results(project, server, publish):
    publish({"id": ["unique"]})
    project.cli("test")
    assert [change["action"] for change in publish({}).changes()] == ["remove"]
    assert logic(server) == {} and health(project) == ("fit", {})
    publish({"id": ["unique"]})
    assert health(project) == ("fit", {"id: unique": "passed"})


def test_a_lost_reply_to_any_write_changes_nothing_twice(project, server, publish):
    answered = set()

    def lose_first_reply(request):
        if is_write(request) and (key := (request.path, request.body)) not in answered:
            answered.add(key)
            server.handle(request)
            return HANG_UP
        return None

    server.faults.append(lose_first_reply)
    for columns, action in ((accepted(1), "add"), (accepted(2), "update"), ({}, "remove"), (accepted(3), "add")):
        assert [change["action"] for change in publish(columns).changes("test")] == [action]
    assert project.cli("test", expect=1).json["results"][0]["recorded"]
    assert len(server.cases_of("shop.orders")) == 1 and "3" in logic(server)["id accepted_values"]


def test_the_test_of_a_dropped_column_is_retired(server, publish):
    publish({"email": ["not_null"]})
    server.ingest("shop.orders", [{"name": "id", "dataType": "INT"}])
    assert publish({}).rules == [] and logic(server) == {}


@pytest.mark.parametrize("later", [accepted(1, 2), {}])
def test_an_older_checkout_leaves_a_test_as_a_later_commit_has_it(project, server, publish, later):
    publish(accepted(1))
    publish(later)
    published = logic(server)
    project.git("checkout", "HEAD~")
    assert project.cli("run", "--catch-up").rules == ["drift"] and logic(server) == published


@pytest.mark.parametrize("later", [accepted(1, 2), {}])
def test_undo_takes_back_a_change_to_a_test(project, server, publish, later):
    publish(accepted(1))
    before = logic(server)
    publish(later)
    result = project.text("undo", last_journal(project))
    assert logic(server) == before and "accepted_values" in result.stdout and "urn:" not in result.stdout


def test_undo_leaves_a_test_that_has_changed_again(project, server, publish):
    publish(accepted(1))
    publish(accepted(2))
    journal = last_journal(project)
    publish(accepted(3))
    assert "not-undone" in project.cli("undo", journal).rules and "3" in logic(server)["id accepted_values"]


@pytest.mark.parametrize(("status", "verdict"), [("Success", "fit"), ("Aborted", "unfit"), ("Queued", "unknown")])
def test_other_peoples_cases_count_for_check_and_are_never_retired(project, server, publish, status, verdict):
    publish({"id": ["unique"]})
    server.add("dataQuality/testDefinitions", "theirs", description="", entityType="TABLE", testPlatforms=["dbt"])
    case = server.add("dataQuality/testCases", "fresh", testDefinition="theirs", entityLink=f"{TABLE}>")
    server.add_result(case["fullyQualifiedName"], {"timestamp": 1, "testCaseStatus": status, "testResultValue": []})
    publish({})
    assert health(project, expect=int(verdict == "unfit"))[0] == verdict


def test_a_table_with_a_similar_name_keeps_its_cases(project, server):
    for name in ("a_b", "axb"):
        server.ingest(f"shop.{name}", [{"name": "id", "dataType": "INT"}])
        project.model(f"shop.{name}", columns={"id": {"tests": ["unique" if name == "axb" else "not_null"]}})
    project.cli("run")
    (table,) = project.cli("check", "a_b").json["tables"]
    assert [signal["name"] for signal in table["signals"][3:]] == ["id: not_null"]


def test_check_fails_a_table_that_is_deprecated_or_deleted(project, server, publish):
    publish({})
    server.stored("shop.orders")["entityStatus"] = "Deprecated"
    assert "it is deprecated" in project.cli("check", "orders", expect=1).stdout
    server.edit("shop.orders", deleted=True)
    assert "it is deleted" in project.cli("check", "orders", expect=1).stdout
