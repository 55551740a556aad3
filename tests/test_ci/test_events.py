"""What each of GitHub's events leads to."""

import threading

import pytest

from project import urn
from standins.gms import is_write


@pytest.fixture
def topic(project, actions):
    actions.branch(12)
    project.model("shop.orders", "New")


@pytest.mark.parametrize("who", [{"head_repository": "outsider/warehouse"}, {"author": "dependabot[bot]"}])
def test_without_secrets_validation_decides(project, actions, topic, gms, github, slack, monkeypatch, who):
    for name in ("DATAHUB_GMS_URL", "DATAHUB_GMS_TOKEN", "SLACK_BOT_TOKEN"):
        monkeypatch.setenv(name, "")
    github.read_only = True
    result = actions.pull_request(12, "--publish-on", "pull-request", **who)
    assert "The live plan was skipped" in result.summary and "1 sidecar valid" in result.summary
    project.model("shop.orders", None)
    (annotation, _) = actions.pull_request(12, expect=1, **who).commands
    assert annotation.startswith("::error title=null-description,file=dags/sql/dw1/orders.yml,line=5,col=3::")
    assert gms.requests == github.requests == slack.requests == []


def test_a_pull_request_is_compared_with_its_target_as_it_is_now(project, actions, topic, bigquery):
    project.commit()
    project.git("switch", "main")
    project.model("shop.merged_meanwhile", "Text")
    project.commit()
    project.git("switch", "topic-12")
    assert [target["table_name"] for target in actions.pull_request(12).job.saved("targets.json")] == ["orders"]


def test_a_merge_queue_plans_and_tells_nobody(project, actions, topic, gms, github, slack):
    head = project.commit()
    result = actions.run("merge_group", head, head=head, base=project.git("rev-parse", "main"))
    assert "+ New" in result.summary
    assert gms.written == github.requests == slack.requests == []


def test_publishing_on_the_pull_request(actions, topic, gms, github, slack, orders):
    actions.pull_request(12, "--publish-on", "pull-request")
    assert gms.description(orders) == "New"
    assert "1 change made" in github.ours(12)[0]


@pytest.mark.parametrize("secret", ["DATAHUB_GMS_URL", "DATAHUB_GMS_TOKEN"])
def test_a_missing_secret_on_a_push_is_exit_2_and_never_local(actions, topic, monkeypatch, secret):
    monkeypatch.setenv(secret, "")
    result = actions.push(actions.merge(12), expect=2)
    assert secret in result.summary and result.outputs["failed"] == "1"
    assert not (result.job.root / ".catalog-sync/local").exists()


def test_an_old_job_syncs_the_tip(project, actions, topic, gms, orders):
    old = actions.merge(12)
    actions.push(old)
    project.model("shop.orders", "Newer")
    project.commit()
    actions.push(old, attempt=2)
    assert gms.description(orders) == "Newer"


def test_a_queued_job_still_wins_for_its_own_change_and_no_other(project, actions, topic, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "From the UI"})
    queued = actions.merge(12)
    project.model("shop.broken_later", None)
    project.commit()
    actions.push(queued)
    assert gms.description(orders) == "New"


@pytest.mark.parametrize("before", ["0" * 40, "2" * 40])
def test_a_push_with_no_known_start_catches_up(actions, topic, gms, orders, before):
    assert "only caught up" in actions.push({**actions.merge(12), "before": before}).summary
    assert gms.description(orders) == "New"


def test_a_force_push_takes_back_what_it_abandons(project, actions, gms, orders):
    start = project.git("rev-parse", "HEAD")
    project.model("shop.orders", "Kept")
    kept = project.commit()
    project.model("shop.orders", "Abandoned")
    abandoned = project.commit()
    actions.push({"before": start, "after": abandoned})
    project.git("reset", "--hard", kept)
    actions.push({"before": abandoned, "after": kept})
    assert gms.description(orders) == "Kept"


def test_other_branches_are_not_this_uses_business(actions, topic, gms, github):
    assert "does not go to `release`" in actions.pull_request(12, "--branch", "release").summary
    actions.push(actions.merge(12), "--branch", "release")
    assert gms.requests == github.requests == []


def test_dev_and_prod_are_two_uses(project, actions, topic, gms, github, slack, monkeypatch):
    monkeypatch.setenv("CATALOG_SYNC_ENV", "dev")
    assert "CATALOG_SYNC_ENV" in actions.pull_request(12, expect=2).summary
    project.template(env="${CATALOG_SYNC_ENV}")
    for environment in ("dev", "prod", "dev"):
        monkeypatch.setenv("CATALOG_SYNC_ENV", environment)
        actions.pull_request(12)
    assert ["(DEV)" in body for body in github.ours(12)] == [True, False]
    assert len(slack.ours(slack.messages[0]["ts"])) == 2
    actions.push(actions.merge(12))
    assert (gms.description(urn("shop.orders", "DEV")), gms.description(urn("shop.orders"))) == ("New", None)


def test_a_schedule_fails_on_a_name_pending_too_long(project, actions, slack, monkeypatch):
    project.model("shop.orders", columns={"old_typo": "Text"})
    with monkeypatch.context() as then:
        then.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        before = project.commit()
    project.model("shop.orders", columns={"old_typo": "Edited since", "fresh": "Text"})
    actions.push({"before": before, "after": project.commit()})

    problems = actions.run("schedule", expect=1).job.saved("report.json")["problems"]
    assert [(p["level"], "`pending_days` is 7" in p["message"]) for p in problems] == [
        ("error", True),
        ("warning", False),
    ]
    assert "old_typo" in slack.ours()[-1]
    project.write("datasets.yml", "directories: [dw1]\npending_days: 100000")
    project.commit()
    actions.run("schedule")


def test_a_manual_run_can_force_and_syncs_the_branch_wherever_it_was_started(project, actions, gms, orders):
    project.write("datasets.yml", "directories: [dw1]\nmax_clears: 0")
    project.model("shop.orders", columns={"email": ""})
    project.commit()
    actions.branch(12)
    project.model("shop.orders", "Not merged")
    project.commit()
    actions.run("workflow_dispatch", "topic-12", expect=1)
    actions.run("workflow_dispatch", "topic-12", "--force")
    assert (gms.shown(orders)["email"], gms.description(orders)) == ("", None)


def test_a_tip_that_cannot_be_fetched_is_never_guessed(project, actions, topic, gms, slack):
    push = actions.merge(12)
    project.git("branch", "--move", "main", "gone")
    result = actions.push(push, expect=3)
    assert result.job.saved("report.json")["stages"] == {"setup": "failed"}
    assert "could not be fetched" in slack.messages[-1]["text"]
    assert not any(map(is_write, gms.requests))


def test_ci_needs_an_event_that_it_knows(project, actions, monkeypatch):
    assert project.cli("ci", expect=2).rules == ["usage"]
    job = actions.start("schedule")
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request_target")
    assert "pull_request_target" in job.cli("ci", "--branch", "main", expect=2).problem("usage")["message"]


def test_fetching_sends_the_token_once_even_if_the_checkout_kept_its_own(actions, monkeypatch):
    from base64 import b64decode

    from standins.github import TOKEN
    from standins.http import Reply, Service

    remote = Service()
    remote.handle = lambda request: Reply(404)
    job = actions.start("schedule")
    monkeypatch.setenv("GITHUB_SERVER_URL", remote.url)
    job.git("remote", "set-url", "origin", f"{remote.url}/acme/warehouse")
    job.git("config", f"http.{remote.url}/.extraheader", "X-Left-By-Checkout: 1")
    job.cli("ci", expect=3)
    remote.close()
    headers = remote.requests[0].headers
    assert b64decode(headers["authorization"].split()[1]).decode() == f"x-access-token:{TOKEN}"
    assert "x-left-by-checkout" not in headers


def test_a_pull_requests_old_job_neither_writes_nor_speaks(project, actions, topic, gms, github, orders):
    old = actions.pull_request(12, "--publish-on", "pull-request")
    project.model("shop.orders", "Final")
    last = actions.pull_request(12, "--publish-on", "pull-request")
    assert "moved on" in old.again().summary
    assert (gms.description(orders), "+ Final" in github.ours(12)[0]) == ("Final", True)
    assert "No changes" in last.again().summary
    actions.merge(12)
    assert "moved on" in last.again().summary


def test_a_job_run_again_leaves_a_correction_that_a_manual_run_can_overwrite(actions, topic, gms, orders):
    push = actions.merge(12)
    actions.push(push)
    gms.put(orders, "editableDatasetProperties", {"description": "A correction"})
    actions.push(push, attempt=2)
    assert gms.description(orders) == "A correction"
    actions.run("workflow_dispatch", "main", "--paths", "dags/sql/dw1/orders.yml, ")
    assert gms.description(orders) == "New"


def test_too_many_clears_warn_on_the_pull_request_and_wait_after_the_merge(project, actions, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "From the UI"})
    actions.branch(12)
    project.write("datasets.yml", "directories: [dw1]\nmax_clears: 0")
    project.model("shop.orders", "")
    summary = actions.pull_request(12).summary
    assert "- From the UI" in summary and "will hold them back" in summary
    actions.push(actions.merge(12), expect=1)
    assert gms.description(orders) == "From the UI"
    actions.run("workflow_dispatch", "main", "--force", "--paths", "dags")
    assert gms.description(orders) == ""


@pytest.mark.parametrize("merged", ["true", "false"])
def test_editing_a_closed_pull_request_does_nothing(actions, topic, gms, github, slack, merged):
    closed = {"action": "edited", "state": "closed", "merged": merged}
    result = actions.pull_request(12, "--publish-on", "pull-request", **closed)
    assert "closed" in result.stdout
    assert "closed" in result.job.cli("notify", "--expect", "2").json["skipped"], "as the last job of a matrix"
    actions.fail_to_install()
    assert gms.requests == github.requests == slack.requests == []


def test_a_workflow_that_publishes_when_a_pull_request_closes_still_notifies(actions, topic, slack):
    job = actions.pull_request(12, action="closed", state="closed", merged="true").job
    for step in ("validate", "recipe", "ingest", "publish", "notify"):
        job.cli(step)
    assert "synced, 1 change" in slack.messages[-1]["text"]


def test_a_fetch_that_hangs_is_given_up(actions, slack, monkeypatch):
    from standins.http import HANG_UP, Service

    remote, released = Service(), threading.Event()
    remote.handle = lambda request: released.wait(20) and HANG_UP
    monkeypatch.setattr("catalog_sync.ci.checkout.FETCH_SECONDS", 0.3)
    job = actions.start("schedule")
    job.git("remote", "set-url", "origin", f"{remote.url}/acme/warehouse")
    result = job.cli("ci", expect=3)
    released.set()
    remote.close()
    assert "did not finish" in result.problem("git")["message"] and "did not finish" in slack.ours()[0]


def test_a_job_that_has_written_says_how_to_undo_it(actions, topic):
    assert "catalog-sync undo" not in actions.pull_request(12).stdout
    assert "catalog-sync undo .catalog-sync/runs/" in actions.pull_request(12, "--publish-on", "pull-request").stdout
