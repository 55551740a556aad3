"""The stages as separate commands, what they leave behind, and `plan`."""

import json
import signal
import subprocess
import sys
import threading
from copy import deepcopy

import pytest

from project import RECORD_ASPECT, urn
from standins.gms import is_write
from standins.http import HANG_UP


@pytest.fixture
def two(project, gms, bigquery):
    for name in ("shop.orders", "other.leads"):
        bigquery.add(name, {"id": "INTEGER"})
        project.model(name, "Text", {"id": "Key"})


def test_four_commands_make_one_run(project, gms, two):
    reports = [project.cli(stage).json for stage in ("validate", "recipe", "ingest", "publish")]
    assert len({report["run_id"] for report in reports}) == 1
    assert reports[-1] == json.loads((project.root / ".catalog-sync/report.json").read_text())
    assert list(reports[-1]["stages"].values()) == ["done"] * 4
    assert [table["outcome"] for report in reports[2:] for table in report["tables"]] == ["unfinished"] * 2 + [
        "changed"
    ] * 2
    assert gms.shown(urn("shop.orders")) == {"id": "Key"}
    assert project.cli("publish").changes("description") == []
    assert ".catalog-sync" not in project.git("status", "--short")


def test_publish_skips_what_an_earlier_command_failed_to_ingest_and_still_fails(project, gms, bigquery, two):
    bigquery.denied.add(("shop", "dataset"))
    project.cli("validate")
    project.cli("ingest", expect=3)
    assert project.cli("publish", expect=3).outcomes == {"leads": "changed", "orders": "failed"}
    bigquery.denied.clear()
    project.cli("ingest")
    assert project.cli("publish").outcomes["orders"] == "changed"


def test_a_stage_needs_a_run_that_is_still_true(project, gms, two, monkeypatch):
    assert project.cli("ingest", expect=2).rules == ["stage-order"]
    project.cli("plan")
    assert project.cli("publish", expect=2).rules == ["stage-order"]
    project.cli("validate")
    project.model("shop.orders", "Edited since")
    assert project.cli("publish", expect=1).rules == ["stage-order"]
    project.write(".catalog-sync/report.json", "{")
    assert "damaged" in project.text("publish").stderr
    assert gms.written == []


def test_only_validate_takes_selectors(project):
    assert project.text("publish", "--base", "main").code == 2


def test_plan_writes_nothing_and_foretells_the_run(project, gms, bigquery, orders, two):
    gms.edit_column(orders, "id", description="From the UI")
    before, journal = deepcopy(gms.aspects), project.journal()
    planned = project.cli("plan").json
    assert (gms.aspects, project.journal(), any(map(is_write, gms.requests))) == (before, journal, False)
    done = project.cli("run").json
    assert (planned["mode"], done["mode"]) == ("plan", "run")
    assert (planned["tables"], planned["other_changes"]) == (done["tables"], done["other_changes"])


def test_the_plan_shows_losses_first_and_text_as_text(project, gms, orders, two):
    gms.edit_column(orders, "id", description="[red]Old\x1b[2J")
    lines = project.text("plan").stdout.splitlines()
    assert lines[0] == "Plan for my-project (PROD)"
    assert [line.split()[0] for line in lines if line.startswith("my-project.")] == [
        "my-project.shop.orders",
        "my-project.shop.orders",
        "my-project.other.leads",
    ]
    first = next(line for line in lines if " text " in line)
    assert first.split() == ["!", "replace", "text", "id", "[red]Old\\x1b[2J", "Key"]
    assert "planned, none made. Tables: 2 to change." in lines[-1]


def test_a_long_plan_leaves_out_only_additions(project, gms, bigquery):
    columns = {f"c{number}": "STRING" for number in range(80)}
    bigquery.add("shop.wide", columns)
    project.cli("run", project.model("shop.wide", columns=dict.fromkeys(list(columns)[:40], "Old")))
    project.model("shop.wide", columns=dict.fromkeys(columns, "New"))
    short, whole = project.text("plan").stdout, project.text("plan", "--verbose").stdout
    assert (short.count("replace text"), short.count("add text"), whole.count("add text")) == (
        40,
        25,
        40,
    )
    assert "15 changes not shown" in short


def test_the_journal_has_each_write_before_the_catalog_does_and_is_never_overwritten(project, gms, orders):
    earlier, seen = project.journal(), []
    gms.put(orders, "editableDatasetProperties", {"description": "From the UI"})
    gms.faults.append(lambda request: seen.extend(project.journal()[len(earlier) :]) if is_write(request) else None)
    project.cli("run", project.model("shop.orders", "New"))
    assert project.journal() == earlier + seen
    line, record = seen
    assert record["aspect"] == RECORD_ASPECT
    assert (line["version"], line["urn"], line["old"], line["new"]["description"]) == (
        1,
        orders,
        {"description": "From the UI"},
        "New",
    )


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGTERM, "failed"), (signal.SIGKILL, "running")])
def test_a_stopped_process_leaves_a_report_that_claims_nothing(project, gms, orders, stop, status):
    project.model("shop.orders", "New")
    writing, stopped = threading.Event(), threading.Event()
    gms.faults.append(lambda request: is_write(request) and (writing.set() or stopped.wait(60)) and HANG_UP)
    command = [sys.executable, "-m", "catalog_sync", "run", "--base", "HEAD"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert writing.wait(60)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1] and process.returncode != 0
    stopped.set()
    report = project.saved("report.json")
    assert (report["stages"]["publish"], report["tables"][0]["outcome"]) == (status, "unfinished")
    assert report["exit_code"] == (None if stop == signal.SIGKILL else 130)
    gms.faults.clear()
    assert project.cli("run", "--catch-up").outcomes == {"orders": "changed"}


def test_progress_is_plain_lines_and_the_sdk_is_quiet_unless_asked(project, two):
    quiet = project.text("plan").stderr
    assert "Merging sidecars (2)" in quiet and "\x1b" not in quiet and "datahub." not in quiet
    assert "datahub.ingestion" in project.text("plan", "--verbose").stderr


@pytest.mark.parametrize(
    "name", ["orders", "shop.orders", "my-project.shop.orders", "dags/sql/dw1/orders.sql", urn("shop.orders")]
)
def test_show_takes_any_name_for_a_table(project, orders, name):
    shown = project.cli("show", name).json
    assert (shown["urn"], shown["table"]["description"], shown["table"]["source"]) == (
        orders,
        "Ingested text",
        "ingested",
    )


def test_show_suggests_and_never_guesses(project, orders):
    assert "`orders`" in project.cli("show", "ordres", expect=1).json["problems"][0]["fix"]
    project.model("other.orders", at="dw1/other")
    assert project.cli("show", "orders", expect=2).rules == ["ambiguous-table"]


def test_running_a_stage_again_forgets_neither_a_failure_nor_a_change(project, gms, bigquery, two):
    bigquery.denied.add(("shop", "dataset"))
    project.cli("run", expect=3)
    project.cli("recipe", expect=3)
    assert project.cli("publish", expect=3).outcomes["orders"] == "failed"

    project.write("datasets.yml", "max_clears: 0\ndirectories: [dw1]")
    project.cli("run", project.model("other.leads", "Replaced", {"id": ""}), expect=1)
    assert [change["action"] for change in project.cli("publish", "--force").changes()] == ["replace", "clear"]


def test_a_sidecar_found_wrong_only_once_variables_are_set_fails_alone(project, gms, two, monkeypatch):
    project.template(project_ids=["${GCP_PROJECT}"])
    project.model("elsewhere.shop.stray")
    project.cli("validate")
    monkeypatch.setenv("GCP_PROJECT", "my-project")
    project.cli("ingest", expect=1)
    assert project.cli("publish", expect=1).outcomes == {"leads": "changed", "orders": "changed", "stray": "failed"}


def test_a_sidecar_that_a_catch_up_skips_keeps_no_other_from_the_later_stages(project, gms, two):
    project.write("dags/sql/dw1/broken.yml", "version: 1\ntable: {name: broken, dataset_id: shop, colour: red}")
    project.cli("validate", "--catch-up")
    project.cli("ingest")
    assert project.cli("publish").outcomes == {"broken": "skipped", "leads": "changed", "orders": "changed"}


def test_a_stage_keeps_its_error_when_another_command_meets_the_same_one(project, gms, two, monkeypatch):
    project.template(project_ids=["${GCP_PROJECT}"])
    project.cli("validate")
    for stage in ("publish", "recipe"):
        project.cli(stage, expect=2)
    monkeypatch.setenv("GCP_PROJECT", "my-project")
    assert [problem["stage"] for problem in project.cli("recipe", expect=2).json["problems"]] == ["publish"]


def test_publishing_again_does_not_list_a_removed_sidecar_of_which_nothing_is_left(project, gms, two):
    project.config(on_removed="withdraw")
    project.commit()
    project.cli("run")
    project.git("rm", "dags/sql/dw1/leads.yml")
    project.commit()
    project.cli("validate", "--catch-up")
    assert project.cli("publish").outcomes == {"orders": "unchanged", "leads": "changed"}
    assert project.cli("publish").outcomes == {"orders": "unchanged"}
