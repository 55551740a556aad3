"""What release 38c72b5 stored opens whole, in both catalogs."""

import json
import re

import pytest
import yaml

from released import renaming
from released.facts import differences
from weeks.commits import Slot
from weeks.datahub_ui import DataHubUi
from weeks.openmetadata_ui import OpenMetadataUi

BASELINE = "catalog-sync-baseline.yml"
MARKS = r"(?<=corpuser:)catalog-sync|catalog-sync(?= at commit| [0-9a-f]{8})"  # DataHub's, then OpenMetadata's
BROUGHT_ALONG = {
    Slot("orders", "address", "description"): "Checked",
    Slot("orders", "address", "tags", "theirs"): True,
    Slot("customers", "", "tags", "theirs"): True,
    Slot("customers", "id", "description"): "From the CRM",
}


@pytest.fixture(params=["datahub", "openmetadata"])
def samples(request, project, bigquery, monkeypatch):
    """The samples for one catalog. The project is at its second commit, and the catalog is empty."""
    server = request.getfixturevalue("gms" if request.param == "datahub" else "openmetadata")
    renaming.commit_first(project, bigquery, monkeypatch)
    renaming.commit_second(project, bigquery, monkeypatch)
    samples = renaming.Samples(request.param, server)
    assert project.git("rev-parse", "HEAD") == samples.json("report.json")["commit"]
    return samples


@pytest.fixture
def ui(samples):
    return DataHubUi(samples.server, "") if samples.catalog == "datahub" else OpenMetadataUi(samples.server)


def values(ui):
    return ui.read("orders") | ui.read("customers")


def changes(report, group="changes"):
    """List what a report says of each change, but for its wording."""
    keys = ("urn", "kind", "action", "column", "old", "new", "destructive", "stage", "edit")
    rows = [[change[key] for key in keys] for table in report["tables"] for change in table[group]]
    return sorted(rows, key=json.dumps)


def outcomes(report):
    return {table["name"]: table["outcome"] for table in report["tables"]}


def test_the_baseline_excuses_a_columns_violation_and_is_written_the_same(project, bigquery, monkeypatch):
    renaming.commit_first(project, bigquery, monkeypatch)
    assert project.cli("validate").rules == []
    recorded = yaml.safe_load((project.root / BASELINE).read_text())
    (project.root / BASELINE).unlink()
    project.cli("validate", expect=1)
    project.cli("validate", "--update-baseline")
    assert yaml.safe_load((project.root / BASELINE).read_text()) == recorded


def test_validate_writes_the_same_targets(project, samples):
    report, recorded = project.cli("validate", "--base", "HEAD~").json, samples.json("report-validated.json")
    targets = samples.json("targets.json")
    del targets[0]["altered"]  # that release took a table's rename for a change to each of its values
    assert differences(project.saved("targets.json"), targets) == []
    for key in ("datasets", "removed_sidecars", "breaking"):
        assert recorded[key] and differences(report[key], recorded[key]) == []


def test_later_stages_continue_a_validated_run(project, samples, ui):
    samples.load_catalog("before")
    project.write(".catalog-sync/targets.json", samples.text("targets.json"))
    project.write(".catalog-sync/report.json", samples.text("report-validated.json"))
    for stage in ("recipe", "ingest"):
        project.cli(stage)
    report, recorded = project.cli("publish").json, samples.json("report.json")
    for key in ("run_id", "base", "commit", "datasets", "removed_sidecars", "breaking"):
        assert differences(report[key], recorded[key]) == []
    assert outcomes(report) == outcomes(recorded)
    not_published_then = {"test"} if samples.catalog == "openmetadata" else set()
    assert [row for row in changes(report) if row[1] not in not_published_then] == changes(recorded)
    assert changes(report, "upcoming") == changes(recorded, "upcoming")
    assert values(ui).items() >= BROUGHT_ALONG.items()


@pytest.mark.parametrize("name", ["report-plan.json", "report.json"])
@pytest.mark.parametrize("catalog", ["datahub", "openmetadata"])
def test_notify_delivers_a_report_and_loses_no_field(project, slack, catalog, name):
    file = renaming.FOLDER / catalog / name
    recorded = json.loads(file.read_text())
    for key in ("datasets", "removed_sidecars"):  # they serve later stages, and are not delivered
        del recorded[key]
    assert differences(project.cli("notify", file).json, recorded) == []
    assert slack.messages


def test_notify_tells_of_the_breaking_change_and_the_replaced_edit(project, slack):
    project.cli("notify", renaming.FOLDER / "datahub/report.json")
    said = "".join(message["text"] for message in slack.messages)
    assert "shop.recent" in said and "A steward's text." in said


def test_undo_restores_from_a_journal(project, samples, ui):
    samples.load_catalog("after")
    report = project.cli("undo", project.write("journal.jsonl", samples.text("journal.jsonl"))).json
    assert changes(report) == changes(samples.json("report-undo.json"))
    restored = values(ui)
    assert restored[Slot("orders", "", "description")] == "A steward's text."
    assert restored[Slot("orders", "", "property")] == "first"
    assert not restored.keys() & BROUGHT_ALONG.keys()

    # The notes of the renames went too, so they can be carried out again.
    project.cli("run", "--catch-up")
    assert values(ui).items() >= BROUGHT_ALONG.items()


@pytest.mark.parametrize("selector", [(), ("--catch-up",), ("--base", "HEAD~")], ids=["bare", "catch-up", "base"])
def test_no_rename_is_carried_out_twice(project, samples, ui, selector):
    samples.load_catalog("after")
    assert values(ui).items() >= BROUGHT_ALONG.items()
    removed = {slot for slot in BROUGHT_ALONG if slot.kind == "tags"}
    for slot in removed:
        ui.edit(slot, None)
    for _ in range(2):  # the first run adds its record beside the notes of the renames
        changed = {change["kind"] for change in project.cli("run", *selector).changes()}
        # The lineage of `recent` is from the dropped column, and that release gave OpenMetadata no tests.
        assert changed <= ({"column-lineage", "test"} if samples.catalog == "openmetadata" else {"column-lineage"})
        assert not values(ui).keys() & removed


@pytest.mark.parametrize("is_marked", [True, False])
def test_only_the_marks_tell_which_tags_terms_and_lineage_may_be_removed(project, samples, ui, is_marked):
    saved = samples.text("catalog-after.json")
    if not is_marked:
        saved = re.sub(MARKS, "another-tool", saved)
    samples.restore(json.loads(saved))
    project.model("shop.orders", columns={"phone": {"tags": []}}, sql=None, tags=[], terms=[])
    project.model("shop.recent", sql="SELECT 1 AS id, '' AS phone, '' AS note")
    project.git("rm", BASELINE)
    project.commit()
    removed = [change["kind"] for change in project.cli("run").changes() if change["action"] == "remove"]
    ours = ["column-lineage"] * 3 + ["tag", "tag", "term", "upstream"]
    assert sorted(kind for kind in removed if kind in ours) == (ours if is_marked else [])
    assert ui.read("orders")[Slot("orders", "", "tags", "theirs")]
