"""Commands, flags, the Python interface, exit codes and the names that users have written down."""

import json
import re
import subprocess
import sys
from datetime import timedelta

import pytest
import yaml

from catalog_sync import api
from catalog_sync.cli import main
from project import CHECKOUT
from released import facts, shop
from released.shop import sample
from standins.http import Reply


def test_commands_arguments_and_flags():
    assert facts.missing("commands.txt", facts.of_command("catalog-sync", main)) == []


def test_the_python_interface():
    assert facts.missing("api.txt", facts.of_api(api)) == []


def test_what_the_python_functions_return_and_raise(project, gms, bigquery, tmp_path):
    shop.build(project, gms, bigquery)
    report = api.run(project=project.root, workspace=tmp_path / "workspace")
    assert isinstance(report, api.Report) and (tmp_path / "workspace/report.json").exists()
    assert (report.exit_code, [table.outcome for table in report.tables]) == (0, ["changed", "drift", "changed"])
    assert report.own_tables() == []
    assert "drift" in [problem.rule for problem in report.problems_by_path()[shop.SIDECAR]]
    assert isinstance(api.test("recent"), api.TestReport) and isinstance(api.check("recent"), api.CheckReport)

    with pytest.raises(api.Failed) as failed:
        api.test(["orders"])
    assert (failed.value.exit_code, type(failed.value.result)) == (1, api.TestReport) and str(failed.value)
    assert sorted(one.status for one in failed.value.result.results) == ["failed"] + ["passed"] * 6
    with pytest.raises(api.Failed) as failed:
        api.check(["orders"], max_age=timedelta(days=2))
    assert (failed.value.exit_code, failed.value.result.tables[0].verdict) == (1, "unfit")
    with pytest.raises(api.Failed) as failed:
        api.run(project=tmp_path / "workspace")
    assert (failed.value.exit_code, failed.value.result) == (2, None)


def test_the_json_of_every_command(project, gms, bigquery):
    shop.build(project, gms, bigquery)
    printed = shop.every_command(project, gms)
    assert facts.missing("json.txt", (fact for one in printed.items() for fact in facts.of_json(*one))) == []


def test_the_json_and_the_outputs_of_a_pull_request(project, actions):
    result = shop.pull_request(project, actions)
    assert facts.missing("json-ci.txt", facts.of_json("ci", result.json)) == []
    assert result.outputs.items() >= json.loads(sample("action-outputs.json")).items()


def test_the_changes_that_plan_run_and_undo_report(project, gms, bigquery):
    """A later release may also report changes of new kinds."""
    shop.build(project, gms, bigquery)
    recorded = [json.loads(line) for line in sample("changes.jsonl").splitlines()]
    kinds = {kind for _, _, kind, *_ in recorded}
    for step, report in shop.add_change_and_remove(project).items():
        wanted = [change for at, *change in recorded if at == step.replace("run", "plan")]
        assert [change for change in shop.changes(report) if change[1] in kinds] == wanted, step


def test_exit_codes(project, gms, orders):
    assert project.text("validate").code == 0
    assert json.loads(project.text("schema").stdout)["properties"].keys() >= {"version", "table", "columns"}
    assert project.text("coverage", "--fail-under", "100").code == 1
    assert project.text("run", "--no-such-flag").code == 2
    assert project.cli("run", "no-such-path", expect=2).rules == ["path-not-found"]
    project.model("shop.orders", columns={"later": "Not built yet."})
    assert project.cli("run").rules == project.cli("run", "--fail-on-pending", expect=1).rules == ["pending-column"]
    gms.token = "another-token"
    assert project.cli("show", "orders", expect=3).rules == ["catalog-denied"]
    project.model("shop.orders", misspelt=1)
    assert project.cli("validate", expect=1).rules == ["unknown-key"]


def test_exit_code_130_after_sigterm(project, gms):
    project.model("shop.orders")
    gms.faults.append(lambda request: process.terminate() or Reply(503))
    process = subprocess.Popen([sys.executable, "-m", "catalog_sync", "show", "orders"])
    assert process.wait(60) == 130


@pytest.mark.parametrize("names", ["rules.txt", "variables.txt"])
def test_names_are_still_documented(names):
    docs = "".join(file.read_text() for file in CHECKOUT.glob("docs/**/*.md"))
    assert facts.missing(names, re.findall(r"`([\w-]+)(?=`)", docs)) == []


def test_environment_variables_take_effect(project, gms, orders, slack, monkeypatch):
    """The fixtures set the others."""
    gms.ci_key, thread = "firewall-key", slack.say("A thread")
    monkeypatch.setenv("DATAHUB_CI_KEY", gms.ci_key)
    monkeypatch.setenv("DATAHUB_FRONTEND_URL", "https://datahub.example")
    monkeypatch.setenv("SLACK_THREAD_TS", thread)
    project.model("shop.orders", "New")
    assert project.cli("run").json["tables"][0]["url"].startswith("https://datahub.example/dataset/")
    assert len(slack.ours(thread)) == 1


def test_the_action_and_the_hook():
    action = (CHECKOUT / "action.yml").read_text()
    assert facts.missing("action.txt", facts.of_action(yaml.safe_load(action))) == []
    assert "CATALOG_SYNC_ENV" in action
    hooks = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    assert "catalog-sync-validate" in [hook["id"] for hook in hooks]
