"""Workers set aside the tables that a large catch-up has nothing to do for, and that changes no result."""

import sys

import pytest

from catalog_sync.project.sidecars import reading as sidecar
from project import urn

PUSH = ("--base", "HEAD", "--catch-up")
CALM = [f"calm{number}" for number in range(3)]


@pytest.fixture
def synced(project, gms, bigquery):
    project.config(lineage=True, vocabulary={"tags": ["gold"]})
    for name in (*CALM, "behind", "edited", "pushed", "reader", "tested", "wider"):
        bigquery.add(f"shop.{name}", {"id": "INTEGER"} | ({"added": "STRING"} if name == "reader" else {}))
        sql = "SELECT * FROM shop.pushed" if name == "reader" else "SELECT * FROM raw.rows"
        tests = {"tests": ["unique"]} if name == "tested" else {}
        project.model(f"shop.{name}", "Text", {"id": {"description": "Key", **tests}}, sql, tags=["gold"])
    project.commit()
    project.cli("run")


@pytest.fixture
def screened(monkeypatch):
    """Switch the workers on, and give the names of the sidecars that the run itself then parses whole."""

    def switch_on():
        parsed, check = set(), sidecar.check_shape
        monkeypatch.setattr("catalog_sync.pipeline.workers.MIN_MODELS", 1)
        monkeypatch.setattr("os.cpu_count", lambda: 2)
        monkeypatch.setattr(
            sidecar, "check_shape", lambda one, schema: parsed.add(one.locate().stem) or check(one, schema)
        )
        return parsed

    return switch_on


def outcome(project, *arguments):
    report = project.cli(*arguments).json
    return report["tables"], report["problems"], project.saved("targets.json"), project.saved("recipe.yml")


def test_only_the_tables_with_work_or_news_reach_the_run(project, gms, bigquery, synced, screened):
    project.model("shop.behind", "Missed", sql=None)
    project.model("shop.tested", "Text", {"id": "Key"}, sql=None, tags=["gold"])
    project.model("shop.wider", "Text", {"id": "Key", "more": {}}, sql=None, tags=["gold"])
    project.model("shop.unbuilt", "Text")
    project.write("dags/sql/dw1/broken.yml", "table: [")
    project.commit()
    gms.edit_column(urn("shop.edited"), "id", description="Theirs")
    for name, column in (("pushed", "added"), ("wider", "more")):
        bigquery.add(f"shop.{name}", {"id": "INTEGER", column: "STRING"})
    project.model("shop.pushed", "New", sql="SELECT id, added FROM raw.rows")
    alone, parsed, before = outcome(project, "plan", *PUSH), screened(), len(gms.written)

    assert outcome(project, "plan", *PUSH) == alone and len(gms.written) == before
    assert parsed == {"behind", "edited", "pushed", "reader", "tested", "unbuilt", "wider"}
    assert outcome(project, "run", *PUSH)[:2] == alone[:2]
    assert "added" in str(gms.get(urn("shop.reader"), "upstreamLineage"))


def test_a_reader_is_looked_at_again_when_the_catch_up_ingests_its_input(project, gms, bigquery, synced, screened):
    bigquery.add("shop.pushed", {"id": "INTEGER", "added": "STRING"})
    project.model("shop.pushed", "Text", {"added": "New"}, sql=None)
    project.commit()
    parsed = screened()
    assert project.cli("run", "--catch-up").outcomes["reader"] == "changed" and parsed == {"pushed", "reader"}


def test_the_vocabulary_is_created_though_no_table_needs_anything(project, gms, synced, screened):
    project.config(lineage=True, vocabulary={"tags": ["gold", "silver"]})
    project.commit()
    screened()
    project.cli("run", "--catch-up")
    assert gms.get("urn:li:tag:silver", "tagProperties")


def test_a_later_stage_can_be_run_again(project, synced, screened):
    parsed = screened()
    first = project.cli("run", "--catch-up").outcomes
    assert not parsed and set(first.values()) == {"unchanged"}
    project.cli("ingest")
    assert project.cli("publish").outcomes == first


def test_workers_that_die_cost_only_time(project, synced, screened, monkeypatch):
    parsed = screened()
    monkeypatch.setattr("catalog_sync.pipeline.workers.worker_command", lambda module: [sys.executable, "-c", ""])
    assert list(project.cli("run", "--catch-up").outcomes.values()) == ["unchanged"] * 9 and len(parsed) == 9
