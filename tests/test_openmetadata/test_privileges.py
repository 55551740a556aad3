"""What a token may do in OpenMetadata, and the policies that the manual gives."""

import re
from pathlib import Path

import pytest

from standins.http import Reply
from standins.openmetadata import READ_TOKEN, is_write, policies

MANUAL = Path(__file__).parents[2] / "docs/openmetadata.md"


def rules_in_manual(bot):
    rows = re.findall(rf"^ *\| {bot} \| (Allow|Deny) \| (.+) \| `(\w+)` \|$", MANUAL.read_text(), re.MULTILINE)
    return [
        policies.rule(effect.lower(), *re.findall(r"`(\w+)`", operations), resources=[resource])
        for effect, operations, resource in rows
    ]


def test_the_other_tests_run_with_the_manuals_policies():
    assert (rules_in_manual("Publishes"), rules_in_manual("Pull requests")) == (policies.PUBLISHERS, policies.READERS)


@pytest.fixture
def writes_finding(project, server, monkeypatch):
    """Gives what `doctor` says of writes in a pull request's job."""
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request")
    monkeypatch.setenv("OPENMETADATA_TOKEN", READ_TOKEN)

    def writes_finding():
        findings = project.cli("doctor").json["findings"]
        assert not any(map(is_write, server.requests))
        (finding,) = [finding for finding in findings if finding["subject"] == "Writes"]
        return f"{finding['status']}: {finding['message']}"

    return writes_finding


@pytest.mark.parametrize("table", ["shop.orders", "shop.unbuilt"])
def test_a_bot_that_was_only_allowed_to_view_can_still_write(project, server, writes_finding, table):
    project.model(table)
    assert writes_finding().startswith("skipped")
    server.rules["reader-bot"] = [policies.rule("allow", "ViewAll")]
    assert re.fullmatch(r"warning: .* It has `EditDescription`, `EditTags`\.", writes_finding())
    server.rules["reader-bot"] = policies.PUBLISHERS
    assert writes_finding().endswith("It has `Create`, `EditAll`.")


@pytest.mark.parametrize("reply", [Reply(403, {"message": "No"}), Reply(404, {"message": "No"}), Reply(200, [])])
def test_a_server_that_cannot_tell_gives_no_warning(project, server, writes_finding, reply):
    project.model("shop.orders")
    server.rules["reader-bot"] = []
    server.faults.append(lambda request: "/permissions/" in request.path and reply)
    assert writes_finding().startswith("skipped")
