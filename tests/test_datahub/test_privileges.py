"""What a token may do in DataHub."""

import time

import pytest

from standins.gms import READER, is_write
from standins.http import HANG_UP, Reply

WARNING = "token can write"


@pytest.fixture
def topic(project, actions, gms):
    gms.tells_privileges = True
    actions.branch(12)
    project.model("shop.orders", "New")


def finding(project, subject, expect=0):
    findings = project.cli("doctor", expect=expect).json["findings"]
    (found,) = [found for found in findings if found["subject"] == subject]
    return f"{found['status']}: {found['message']} {found['fix']}"


@pytest.mark.parametrize("privilege", ["EDIT_ENTITY", "EDIT_ENTITY_DOCS", "DELETE_ENTITY"])
def test_a_pull_request_warns_of_a_token_that_can_write(actions, topic, gms, github, privilege):
    gms.privileges = {*READER, privilege}
    result = actions.pull_request(12)
    (annotation,) = result.commands
    assert annotation.startswith("::warning title=token-can-write") and privilege in annotation
    assert WARNING in github.ours(12)[0] and result.outputs["failed"] == "0"
    assert not any(map(is_write, gms.requests))


def test_a_token_that_may_write_only_some_tables_gets_the_warning(project, actions, topic, gms, orders):
    gms.read_only.add(orders)
    assert WARNING not in actions.pull_request(12).summary
    project.model("shop.returns", "New")
    assert WARNING in actions.pull_request(12).summary


def test_a_reader_and_the_jobs_that_publish_get_no_warning(actions, topic, gms):
    assert WARNING not in actions.pull_request(12, "--publish-on", "pull-request").summary
    gms.privileges = set(READER)
    assert WARNING not in actions.pull_request(12).summary
    gms.privileges.add("EDIT_ENTITY")
    assert WARNING not in actions.push(actions.merge(12)).summary


@pytest.mark.parametrize(
    "reply",
    [Reply(200, {"errors": [{}]}), Reply(200, {"data": {"getGrantedPrivileges": 1}}), Reply(403, "No"), HANG_UP],
)
def test_a_server_that_cannot_tell_gives_no_warning_and_no_failure(actions, topic, gms, reply):
    gms.faults.append(lambda request: b"getGrantedPrivileges" in request.body and reply)
    result = actions.pull_request(12)
    assert result.commands == [] and "+ New" in result.summary
    assert any(b"getGrantedPrivileges" in request.body for request in gms.requests)


def test_in_a_pull_requests_job_doctor_wants_a_token_that_only_reads(project, gms, orders, monkeypatch):
    gms.tells_privileges = True
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request")
    assert finding(project, "Writes").startswith(f"warning: This job's {WARNING}")
    gms.privileges = set(READER)
    assert finding(project, "Writes").startswith("skipped")
    assert not any(map(is_write, gms.requests))


def age_of_orders(project, expect=0):
    (table,) = project.cli("check", "orders", "--max-age", "2h", expect=expect).json["tables"]
    (signal,) = [signal for signal in table["signals"] if signal["name"] == "last change"]
    return table["verdict"], signal["detail"]


def modified(gms, table, hours_ago):
    stamp = {"time": int(time.time() - hours_ago * 3600) * 1000}
    gms.put(table, "datasetProperties", gms.get(table, "datasetProperties") | {"lastModified": stamp})


def test_a_table_whose_operations_are_hidden_is_not_called_stale(project, gms, orders):
    modified(gms, orders, hours_ago=90)
    gms.timeseries.append(((orders, "operation"), {"lastUpdatedTimestamp": int(time.time()) * 1000}))
    assert age_of_orders(project)[0] == "fit"
    gms.privileges.remove("VIEW_DATASET_OPERATIONS")
    verdict, detail = age_of_orders(project)
    assert verdict == "unknown" and "View Dataset Operations" in detail
    assert finding(project, "Operations").startswith("warning") and "Reader role" in finding(project, "Operations")
    modified(gms, orders, hours_ago=1)
    assert age_of_orders(project)[0] == "fit"


@pytest.mark.parametrize("release", ["1.6", "0.14"])
def test_a_table_that_really_has_no_operations_is_still_stale(project, gms, orders, release):
    gms.play_release(release)
    modified(gms, orders, hours_ago=90)
    assert age_of_orders(project, expect=1)[0] == "unfit"
