"""What release 0.1.0 stored still opens, with the same meaning."""

import json
import sqlite3
from contextlib import closing

import pytest
import yaml

from project import RECORD_ASPECT, tags
from released import facts, shop
from released.facts import differences
from released.shop import ORDERS, SIDECAR, sample
from standins.bigquery import table_name


@pytest.fixture
def built(project, gms, bigquery):
    shop.build(project, gms, bigquery)


@pytest.fixture
def published(built, gms, bigquery):
    """The catalog and the warehouse as the release left them after one run."""
    for urn, aspect, value in map(json.loads, sample("catalog.jsonl").splitlines()):
        gms.put(urn, aspect, value)
    for name, table in json.loads(sample("warehouse.json")).items():
        bigquery.tables[table_name(name)] = table


def test_the_baseline_excuses_its_violations(project, built):
    assert "sidecar-required" not in project.cli("validate").rules
    (project.root / "catalog-sync-baseline.yml").unlink()
    assert "sidecar-required" in project.cli("validate", expect=1).rules
    project.cli("validate", "--update-baseline")
    written = yaml.safe_load((project.root / "catalog-sync-baseline.yml").read_text())
    assert differences(written, yaml.safe_load(sample("baseline.yml"))) == []


def test_validate_writes_the_same_targets(project, built):
    project.cli("validate")
    assert differences(project.saved("targets.json"), json.loads(sample("targets.json"))) == []


def test_later_stages_continue_a_validated_run(project, gms, built):
    project.write(".catalog-sync/targets.json", sample("targets.json"))
    project.write(".catalog-sync/report.json", sample("report-validated.json"))
    *_, result = [project.cli(stage) for stage in ("recipe", "ingest", "publish")]
    assert result.json["run_id"] == json.loads(sample("report-validated.json"))["run_id"]
    assert result.outcomes == dict.fromkeys(("customers", "orders", "recent"), "changed")
    assert project.saved("recipe.yml")["source"]["type"] == "bigquery"
    assert differences(project.cli("show", "orders").json, json.loads(sample("show.json"))) == []
    assert (gms.description(ORDERS), gms.shown(ORDERS)["id"]) == ("One row per order.", "The order's key.")
    assert facts.missing("journal.txt", facts.of_journal(project.journal())) == []


def test_notify_delivers_a_report(project, slack):
    result = project.cli("notify", project.write("report.json", sample("report.json")))
    assert differences(result.json, json.loads(sample("report.json"))) == []
    assert "orders" in "".join(message["text"] for message in slack.messages)


def test_the_events_file(project, built):
    project.cli("plan", "--events", "events.json")
    events = json.loads((project.root / "events.json").read_text())
    assert facts.missing("events.txt", facts.of_events(events)) == []


def test_undo_restores_from_a_journal(project, gms, bigquery, published):
    project.cli("undo", project.write("journal.jsonl", sample("journal.jsonl").replace("GMS_URL", gms.url)))
    assert (gms.description(ORDERS), gms.shown(ORDERS)["email"]) == ("A steward's text.", None)
    assert gms.get(ORDERS, "globalTags") == tags("theirs") and gms.get(ORDERS, "ownership")["owners"] == []
    assert not gms.get(ORDERS, "deprecation")["deprecated"] and not gms.get(ORDERS, "status")["removed"]
    assert not bigquery.tables[table_name("shop.orders")].get("description")


def test_a_published_catalog_is_in_sync(project, gms, bigquery, published):
    assert differences(project.cli("show", "orders").json, json.loads(sample("show.json"))) == []
    before = gms.get(ORDERS, "upstreamLineage")
    project.cli("run")
    # The release wrote column edges under long paths, which DataHub does not draw. They move once.
    assert {aspect for _, aspect in gms.written} == {"upstreamLineage", RECORD_ASPECT} and bigquery.patches == []
    after = gms.get(ORDERS, "upstreamLineage")
    assert [edge["dataset"] for edge in after["upstreams"]] == [edge["dataset"] for edge in before["upstreams"]]
    assert len(after["fineGrainedLineages"]) == len(before["fineGrainedLineages"])
    assert "[version=" in str(before) and "[version=" not in str(after)
    gms.written.clear()
    assert set(project.cli("run").outcomes.values()) == {"unchanged"} and gms.written == []


def test_the_marks_still_tell_our_values_from_other_peoples(project, gms, published):
    """With no history to go by, only the marks can say what may be removed."""
    project.write(SIDECAR, sample("sidecar-emptied.yml"))
    project.write("dags/sql/dw1/orders.sql", "SELECT 1 AS id, '' AS email, STRUCT('' AS city) AS billing")
    project.config(lineage=True, defaults={"dataset_id": "shop"})
    project.git("rm", "catalog-sync-baseline.yml")
    project.git("commit", "--all", "--amend", "--no-edit")
    project.cli("run")
    assert gms.get(ORDERS, "globalTags") == tags("theirs")
    lists = {"ownership": "owners", "glossaryTerms": "terms", "institutionalMemory": "elements"}
    lists |= {"upstreamLineage": "upstreams", "structuredProperties": "properties"}
    assert [aspect for aspect, key in lists.items() if gms.get(ORDERS, aspect)[key]] == []
    assert not gms.get(ORDERS, "upstreamLineage").get("fineGrainedLineages")
    assert "urn:li:" not in str(gms.entries(ORDERS)).replace("urn:li:corpuser:", "")
    assertions = [urn for urn, aspect in gms.aspects if aspect == "assertionInfo"]
    assert [gms.get(urn, "status")["removed"] for urn in assertions] == [True] * 7


def test_results_are_recorded_on_the_published_assertions(project, gms, published):
    assert [result["recorded"] for result in project.cli("test", expect=1).json["results"]] == [True] * 7
    assert {urn for (urn, _), _ in gms.timeseries} == {urn for urn, aspect in gms.aspects if aspect == "assertionInfo"}


def test_the_embedded_catalog_with_the_short_datasets_yml(project):
    project.write("datasets.yml", sample("datasets-short.yml"))
    project.model("shop.orders", "One row per order.", {"id": "The key."}, sql="SELECT 1 AS id")
    (folder := project.root / ".catalog-sync/local").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "catalog.db")) as database:
        database.executescript(sample("embedded-catalog.sql"))
    assert project.cli("show", "orders", "--local").json["table"]["description"] == "One row per order."
    assert project.cli("run", "--local").outcomes == {"orders": "unchanged"}
