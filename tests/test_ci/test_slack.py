"""The pull request's thread."""

import re

import pytest

from catalog_sync.model.codec import to_json
from catalog_sync.model.problem import Problem
from catalog_sync.model.results.report import Scope
from events import pull_url
from reports import big_report, hostile_report, report_of, table
from standins.http import HANG_UP, Reply
from standins.slack import TOKEN

URL = pull_url(12)


@pytest.fixture
def notify(project, slack):
    def notify(*reports):
        files = [
            project.write(f"{n}.json", to_json(report).encode()) for n, report in enumerate(reports or [big_report(1)])
        ]
        return project.cli("notify", *files, "--pr-url", f"{URL}/files")

    return notify


@pytest.mark.parametrize(
    "parent",
    [
        {"text": f"Please review <{URL}>"},
        {"attachments": [{"title": "#12 Title", "title_link": URL}]},
        {"attachments": [{"title": f"<{URL}|#12 Title>"}]},
        {"blocks": [{"type": "rich_text", "elements": [{"elements": [{"type": "link", "url": URL}]}]}]},
    ],
)
def test_the_thread_is_the_first_message_with_the_whole_url(slack, notify, parent):
    slack.card(pull_url(123))
    slack.card(pull_url(11), text=f"Followed by {URL}")
    slack.say(f"Waiting for review: {pull_url(11)} {URL}")
    thread = slack.say(**parent)
    for number in range(400):
        slack.say(f"Chatter {number}")
    slack.say(f"Has anybody seen {URL}?")
    notify()
    assert len(slack.ours(thread)) == 1 and slack.ours() == []


def test_the_search_is_bounded_and_a_thread_that_we_start_is_found_again(slack, notify):
    slack.card(URL)
    for number in range(3000):
        slack.say(f"Chatter {number}")
    notify()
    assert sum(request.path.endswith("history") for request in slack.requests) == 10
    thread = slack.messages[-2]["ts"]
    notify(big_report(2))
    assert (len(slack.ours()), ["2 changes" in text for text in slack.ours(thread)]) == (1, [True])


def test_a_given_thread_is_used_even_if_it_names_a_reply(slack, notify, monkeypatch):
    thread = slack.say("Deploys")
    monkeypatch.setenv("SLACK_THREAD_TS", slack.say("A reply", thread_ts=thread))
    for _ in range(2):
        notify()
    assert len(slack.ours(thread)) == 1
    assert not any(request.path.endswith("history") for request in slack.requests)


def test_somebody_elses_copy_of_our_reply_is_not_edited(slack, notify):
    thread = slack.card(URL)
    notify()
    slack.messages[-1] |= {"user": "U-OTHER", "bot_id": "B-OTHER"}
    assert (notify().rules, len(slack.ours(thread))) == ([], 1)


def test_a_locked_thread_gets_one_message_in_the_channel(slack, notify):
    slack.locked.add(slack.card(URL))
    for size in (1, 2):
        notify(big_report(size))
    assert ["2 changes planned" in text for text in slack.ours()] == [True]


def test_without_history_only_results_are_posted(slack, notify):
    slack.scopes.remove("channels:history")
    assert "missing_scope" in notify().problem("not-delivered")["message"]
    notify(big_report(1, mode="run"))
    assert ["synced" in message["text"] for message in slack.messages] == [True]


@pytest.mark.parametrize("fault", [Reply(500, "<html>"), Reply(200, {"ok": False, "error": "rate_limited"})])
def test_a_passing_fault_starts_no_second_thread(slack, notify, fault):
    thread, faults = slack.card(URL), iter([fault])
    slack.faults.append(lambda _: next(faults, None))
    assert (notify().rules, len(slack.ours(thread)), slack.ours()) == ([], 1, [])


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["plan", "run"])
def test_a_huge_failure_is_one_short_message(slack, notify, monkeypatch, mode):
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/warehouse")
    monkeypatch.setenv("GITHUB_RUN_ID", "7")
    thread = slack.card(URL)
    report = big_report(mode=mode, problems=[Problem("catalog-refused", "<>" * 10_000, stage="publish")])
    for _ in range(2):
        assert not any("Slack" in problem["message"] for problem in notify(report).json["problems"])
    (text,) = slack.ours(thread)
    assert len(text.encode()) < 4000 and "/actions/runs/7|" in text
    assert ("Planning failed" in text, "Failed at *publish*" in text) == (mode == "plan", mode == "run")
    assert re.search(r"… and (1,9\d\d|2,000) more (change|table)s", text)


def test_text_from_users_pings_nobody(slack, notify):
    notify(hostile_report())
    text = slack.messages[-1]["text"]
    assert re.findall("<[^>]*>", text) == [f"<{URL}|acme/warehouse#12>"]
    assert "&lt;!channel&gt;" in text
    assert not re.search("@|bold|evil", re.sub("```.*?```|`.*?`", "", text, flags=re.DOTALL))
    assert b"link_names=false" in slack.requests[-1].body and b"unfurl_links=false" in slack.requests[-1].body


def test_a_429_is_waited_out(slack, notify):
    limits = iter([Reply(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": 0})] * 2)
    slack.faults.append(lambda request: next(limits, None) if "postMessage" in request.path else None)
    assert (notify().rules, len(slack.messages)) == ([], 2)


@pytest.mark.parametrize(
    "fault", [Reply(200, {"ok": False, "error": f"invalid {TOKEN}"}), Reply(500, "<html>"), Reply(200, "<html>")]
)
def test_a_slack_failure_is_a_warning(project, slack, gms, orders, fault):
    slack.faults.append(lambda _: fault)
    result = project.cli("run", project.model("shop.orders", "New"), "--pr-url", URL)
    assert (set(result.rules), gms.description(orders), TOKEN in result.stdout) == ({"not-delivered"}, "New", False)


def test_run_posts_its_own_result_once_and_plan_posts_nothing(project, actions, slack):
    project.model("shop.orders", "New")
    project.cli("plan")
    assert slack.requests == []
    project.cli("run")
    project.cli("notify")
    (text,) = slack.ours()
    assert "`my-project.shop.orders` synced, 1 change" in text
    assert project.cli("run", "--pr-url", "12", expect=2).rules == ["usage"]


def test_the_pull_request_is_found_from_the_commit_message_without_the_api(project, actions, github, slack):
    thread = slack.card(URL)
    actions.branch(12)
    project.model("shop.orders", "New")
    github.faults.append(lambda _: Reply(403))
    actions.push(actions.merge(12), message="Describe orders (#12)")
    assert len(slack.ours(thread)) == 1


def test_a_failure_then_a_success_are_two_replies(project, actions, gms, slack, orders):
    thread = slack.card(URL)
    actions.branch(12)
    project.model("shop.orders", "New")
    push = actions.merge(12)
    gms.read_only.add(orders)
    for attempt in (1, 2):
        actions.push(push, expect=3, attempt=attempt)
    gms.read_only.clear()
    for attempt in (3, 4):
        actions.push(push, attempt=attempt)
    failed, done = slack.ours(thread)
    assert "Failed at *publish*" in failed and "unauthorized" in failed and "/actions/runs/2|" in failed
    assert "synced, 1 change" in done


def test_a_schedule_speaks_only_when_it_has_news(project, actions, gms, slack, orders):
    project.model("shop.orders", "Text", {"later": "Pending"})
    project.commit()
    for _ in range(2):
        actions.run("schedule")
    assert len(slack.messages) == 1
    gms.put(orders, "editableDatasetProperties", {"description": "A correction"})
    for _ in range(2):
        actions.run("schedule")
    assert ["A correction" in text for text in slack.ours()] == [False, True]


@pytest.mark.parametrize(
    ("steps", "stage", "error"),
    [
        ([], "setup", "before `validate`"),
        (["validate", "recipe"], "ingest", "ended before"),
        (["validate", "ingest"], "ingest", "tables.get"),
    ],
)
def test_notify_names_the_failure_of_separate_steps(actions, bigquery, slack, steps, stage, error):
    bigquery.denied.add(("shop", "get"))
    job = actions.start("schedule")
    for step in steps:
        job.text(step)
    result = actions.finish(job, job.text("notify"))
    assert (result.code, result.outputs["failed"], "❌ Failed" in result.summary) == (0, "1", True)
    (text,) = slack.ours()
    assert f"Failed at *{stage}*" in text and error.replace("`", "'") in text and "/actions/runs/1|" in text


def test_notify_merges_reports_and_sees_a_killed_one(slack, notify):
    killed = big_report(1, mode="run")
    killed.stages["ingest"] = "running"
    assert len(notify(big_report(2, mode="run"), killed).json["tables"]) == 3
    assert "Failed at *ingest*" in slack.messages[-1]["text"]


@pytest.mark.parametrize(
    "log",
    [
        "Collecting\nERROR: No matching distribution at https://user:hunter22@index\n",
        "WARNING: Collecting\nerror: No matching distribution\n  cause: https://user:hunter22@index\n"
        + "  And so\n" * 5,
    ],
    ids=["pip", "uv"],
)
def test_a_failed_install_is_reported_with_no_package_at_all(project, actions, slack, tmp_path, log):
    thread = slack.card(URL)
    actions.branch(12)
    project.model("shop.orders", "New")
    push = actions.merge(12)
    job = actions.start("push", branch="main", message="", **push)
    (tmp_path / "install.log").write_text(log)
    actions.fail_to_install()
    (text,) = slack.ours(thread)
    assert "Failed at *install*" in text and "No matching distribution" in text and "hunter22" not in text
    assert job.saved("report.json")["exit_code"] == 2


def test_a_table_that_keeps_failing_is_not_announced_at_every_merge(project, actions, gms, slack, orders):
    project.model("shop.orders", "New")
    project.commit()
    gms.read_only.add(orders)
    for number in (12, 13):
        actions.branch(number)
        project.write("README.md", str(number))
        actions.push(actions.merge(number), expect=3)
    assert len(slack.messages) == 1


@pytest.mark.parametrize("character", ["글", "🎉", "&", "\u202e"])
@pytest.mark.parametrize("mode", ["plan", "run"])
def test_every_part_of_a_message_is_measured_in_bytes(slack, notify, monkeypatch, character, mode):
    thread, long = slack.card(URL), character * 3000
    monkeypatch.setenv("CATALOG_SYNC_ENV", long)
    report = report_of([table(f"t{n}", long, f"New {long}") for n in range(20)], [Problem("git", long, long)], mode)
    report.scopes, report.other_changes = [Scope(long, "PROD")], table("t", None, long).changes
    for _ in range(2):
        assert "not-delivered" not in notify(report).rules
    (text,) = slack.ours(thread)
    assert len(text.encode()) <= 4000 and text.count("```") % 2 == 0


def test_a_long_change_in_wide_characters_is_still_shown(slack, notify):
    notify(report_of([table("t", "🎈" * 3000, "🎉" * 3000)]))
    text = slack.messages[-1]["text"]
    assert "- 🎈" in text and "+ 🎉" in text and len(text.encode()) <= 4000


def test_a_post_whose_answer_is_lost_is_not_sent_again_but_a_read_is(slack, notify):
    thread, lost = slack.card(URL), {"/conversations.history", "/chat.postMessage"}

    def lose_the_first_answer(request):
        if request.path in lost:
            lost.remove(request.path)
            return slack.handle(request) and HANG_UP
        return None

    slack.faults.append(lose_the_first_answer)
    assert (notify().rules, len(slack.ours(thread))) == (["not-delivered"], 1)


@pytest.mark.parametrize(("seconds", "expected"), [(120, [120, 120]), (86_400, [])])
def test_slack_is_waited_for_five_minutes_at_most(slack, notify, monkeypatch, seconds, expected):
    waits = []
    monkeypatch.setattr("catalog_sync.ci.web.sleep", waits.append)
    limit = Reply(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": seconds})
    slack.faults.append(lambda request: limit if "history" in request.path else None)
    assert "ratelimited" in notify(big_report(1, mode="run")).problem("not-delivered")["message"]
    assert (waits, len(slack.ours())) == (expected, 1)


def test_the_same_failure_in_two_projects_is_announced_for_each(actions, slack, monkeypatch):
    job = actions.start("schedule")
    for folder in (".", "dags", ".", "dags"):
        monkeypatch.chdir(job.root / folder)
        actions.fail_to_install()
    assert ["`dags`" in text for text in slack.ours()] == [False, True]


@pytest.mark.parametrize("command", ["run", "notify"])
def test_taking_a_directory_off_the_list_is_posted_whichever_command_delivers_it(project, slack, monkeypatch, command):
    thread = slack.card(URL)
    project.model("shop.orders", "Orders.")
    project.commit()
    project.write("datasets.yml", "[]")
    if command == "run":
        project.cli("run", "--base", "HEAD", "--pr-url", URL)
    else:
        with monkeypatch.context() as without_slack:
            without_slack.delenv("SLACK_BOT_TOKEN")
            without_slack.delenv("SLACK_CHANNEL_ID")
            project.cli("run", "--base", "HEAD")
        project.cli("notify", "--pr-url", URL)
    assert ["is no longer listed" in text for text in slack.ours(thread)] == [True]
