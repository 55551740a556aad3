"""`undo`."""

import json
import re

import pytest

from project import last_journal, tags, urn
from released import shop
from standins.gms import is_write, without


@pytest.fixture
def journal(project, gms, orders):
    """A first sync that replaced text from the UI."""
    gms.put(orders, "editableDatasetProperties", {"description": "UI text", "name": "Orders"})
    for name in ("id", "note"):
        gms.edit_column(orders, name, description=f"UI {name}", globalTags=tags("theirs"))
    project.config(vocabulary={"tags": ["a"], "domains": ["a"], "groups": ["a"]})
    columns = {"id": {"description": "Git", "tags": ["a"]}, "note": "", "email": {"description": "Git", "tags": ["a"]}}
    keys = {"tags": ["a"], "owners": ["a"], "domain": "a", "classification": "public", "deprecated": {"note": "Old"}}
    project.model("shop.orders", "Git", columns, **keys)
    before = seen(project)
    project.cli("run")
    return last_journal(project), before


def seen(project):
    """What readers see. Once this tool has put a value back, it names nobody as its last editor."""
    return without("who", without("when", project.cli("show", "orders").json))


def test_readers_see_what_they_saw_and_the_undo_can_be_undone(project, gms, orders, journal):
    file, before = journal
    published = seen(project)
    gms.written.clear()
    assert len(project.cli("undo", file, "--dry-run").changes()) > 8 and gms.written == []

    result = project.cli("undo", file)
    undoing = last_journal(project)
    assert seen(project) == before != published
    assert gms.entries(orders).keys() == {"id", "note"}
    assert result.problem("would-republish")["location"]["path"] == "dags/sql/dw1/orders.yml"
    gms.written.clear()
    assert (project.cli("undo", file).changes(), gms.written) == ([], [])
    project.cli("undo", undoing)
    assert seen(project) == published


def test_a_run_that_wrote_says_where_its_journal_is(project, gms, orders, monkeypatch):
    project.model("shop.orders", "New")
    monkeypatch.chdir(project.root / "dags")
    assert "journal" not in project.text("plan").stdout
    (path,) = re.findall(r"`catalog-sync undo (.+)`", project.text("run").stdout)
    assert "journal" not in project.text("run").stdout
    assert path.startswith("../.catalog-sync/runs/") and project.cli("undo", path).changes()


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_notify_does_not_call_a_finished_undo_interrupted(project, journal, options):
    project.cli("undo", journal[0], *options)
    result = project.cli("notify")
    assert (result.json["stages"], result.json["exit_code"]) == ({"undo": "done"}, 0)
    assert "interrupted" not in result.rules


def test_notify_calls_a_killed_undo_interrupted(project, journal):
    project.cli("undo", journal[0])
    killed = project.saved("report.json") | {"stages": {"undo": "running"}, "exit_code": None}
    project.write(".catalog-sync/report.json", json.dumps(killed))
    result = project.cli("notify")
    assert (result.problem("interrupted")["stage"], result.json["exit_code"]) == ("undo", 130)


def test_what_somebody_changed_since_is_left_even_in_the_same_instant(project, gms, orders, journal):
    gms.edit_column(orders, "id", description="Later")
    gms.put(orders, "globalTags", {"tags": gms.get(orders, "globalTags")["tags"] + tags("later")["tags"]})
    gms.faults.append(
        lambda request: (
            is_write(request) and (gms.faults.clear() or gms.edit_column(orders, "email", description="Racing"))
        )
    )
    project.model("shop.orders")
    result = project.cli("undo", journal[0])
    assert [gms.shown(orders)[name] for name in ("id", "email", "note")] == ["Later", "Racing", "UI note"]
    assert (gms.get(orders, "globalTags"), gms.entries(orders)["id"]["globalTags"]) == (tags("later"), tags("theirs"))
    warnings = [problem["rule"] for problem in result.json["problems"] if problem["level"] == "warning"]
    assert warnings == ["not-undone", "not-undone", "protection-removed"]


def test_an_attempt_that_met_a_conflict_does_not_bring_back_older_text(project, gms, orders):
    def edit(text):
        gms.put(orders, "editableDatasetProperties", {"description": text})

    edit("First")
    gms.faults.append(lambda request: is_write(request) and (gms.faults.clear() or edit("Second")))
    project.cli("run", project.model("shop.orders", "Git"))
    assert project.cli("undo", last_journal(project)).rules == ["would-republish"]
    assert gms.description(orders) == "Second"


def test_what_was_ingested_stays(project, gms, bigquery, orders):
    gms.put(orders, "status", {"removed": True})
    gms.put(orders, "upstreamLineage", {"upstreams": []})
    bigquery.add("shop.orders", {"note": "STRING: Comment", "new": "STRING"}, view="SELECT note, new FROM raw.orders")
    bigquery.add("shop.fresh", {"id": "INTEGER"})
    project.model("shop.fresh", "Text")
    project.model("shop.orders", "Text", upstream=["raw.declared"])
    project.cli("run")
    ingested = {key: value for key, value in gms.aspects.items() if not key[1].startswith(("editable", "upstream"))}
    assert "not-undone" in project.cli("undo", last_journal(project)).rules
    assert {key: gms.aspects[key] for key in ingested} == ingested and list(gms.fields(orders)) == ["note", "new"]
    assert [edge["dataset"] for edge in gms.get(orders, "upstreamLineage")["upstreams"]] == [urn("raw.orders")]
    assert (gms.description(orders), gms.description(urn("shop.fresh"))) == (None, None)


@pytest.mark.parametrize("written", [5, 100])
@pytest.mark.parametrize("by_release", [False, True])
def test_a_line_that_a_full_disk_cut_short_is_passed_over(project, gms, orders, journal, written, by_release):
    torn = journal[0].read_text()[:written]
    project.cli("validate", project.model("shop.orders", "Second"))
    last_journal(project).write_text(torn)
    project.cli("publish")
    first, rest = last_journal(project).read_text().split("\n", 1)
    if by_release:  # which went on in the same line
        last_journal(project).write_text(first + rest)
    project.cli("undo", last_journal(project))
    assert (first, gms.description(orders)) == (torn, "Git")


def test_only_a_journal_of_this_catalog_is_taken(project, gms, orders, journal):
    text = journal[0].read_text()
    gms.written.clear()
    for bad in (
        "{}",
        f"oops\n{text}",
        text.replace(gms.url, "https://dev.example.com"),
        text.replace('"version": 1', '"version": 2'),
    ):
        assert project.cli("undo", project.write("bad.jsonl", bad), expect=2).rules == ["journal"]
    assert gms.written == []
    project.cli("undo", project.write("killed.jsonl", text + text[:50]))
    assert gms.description(orders) == "UI text"


def test_undone_column_lineage_is_printed(project, bigquery, orders):
    project.config(lineage=True)
    bigquery.add("shop.ids", {"id": "INTEGER"})
    project.cli("run", project.model("shop.ids", sql="SELECT id FROM shop.orders"))
    assert "ids.id from orders.id" in project.text("undo", last_journal(project)).stdout


@pytest.mark.parametrize("when", ["in the run", "before", "after"])
def test_a_columns_text_comes_back_under_the_path_that_it_has_now(project, gms, bigquery, orders, when):
    def change_type():
        bigquery.add("shop.orders", {"id": "INTEGER", "billing": {"city": "STRING", "zip": "STRING"}})

    gms.edit_column(orders, gms.fields(orders)["billing.zip"]["fieldPath"], description="UI", globalTags=tags("pii"))
    if when != "after":
        change_type()
    if when == "before":
        project.cli("run")
    project.cli("run", project.model("shop.orders", columns={"billing.zip": "Git"}))
    journal = last_journal(project)
    if when == "after":
        change_type()
        project.cli("run")
    assert project.cli("undo", journal).rules == ["would-republish"]
    path = gms.fields(orders)["billing.zip"]["fieldPath"]
    assert gms.entries(orders) == {path: {"fieldPath": path, "description": "UI", "globalTags": tags("pii")}}


@pytest.mark.parametrize("moved", [False, True])
def test_the_releases_column_edges_are_undone_under_either_kind_of_path(project, gms, bigquery, moved):
    shop.build(project, gms, bigquery)
    for entity, aspect, value in map(json.loads, shop.sample("catalog.jsonl").splitlines()):
        gms.put(entity, aspect, value)
    if moved:
        project.cli("run")
    assert ("[version=" not in str(gms.get(shop.ORDERS, "upstreamLineage"))) == moved
    project.cli("undo", project.write("journal.jsonl", shop.sample("journal.jsonl").replace("GMS_URL", gms.url)))
    lineage = gms.get(shop.ORDERS, "upstreamLineage")
    assert (lineage["upstreams"], lineage["fineGrainedLineages"]) == ([], [])


@pytest.mark.parametrize("how", ["edited", "added again"])
def test_a_list_item_that_was_written_since_is_left(project, gms, orders, how):
    project.config(vocabulary={"tags": ["a"]})
    project.cli("run", project.model("shop.orders", tags=["a"]))
    journal, (tag,) = last_journal(project), gms.get(orders, "globalTags")["tags"]
    gms.put(orders, "globalTags", {"tags": [{**tag, "context": "Reviewed"}] if how == "edited" else []})
    project.cli("run")
    later = gms.get(orders, "globalTags")
    result = project.cli("undo", journal)
    assert gms.get(orders, "globalTags") == later and len(later["tags"]) == 1
    assert [problem["rule"] for problem in result.json["problems"] if problem["level"] == "warning"] == ["not-undone"]


def test_a_property_that_somebody_entered_again_is_left(project, gms, orders):
    project.cli("run", project.model("shop.orders", classification="public"))
    aspect = gms.get(orders, "structuredProperties")
    aspect["properties"][0]["lastModified"] = {"time": 1, "actor": "urn:li:corpuser:steward"}
    gms.put(orders, "structuredProperties", aspect)
    project.cli("undo", last_journal(project))
    assert gms.get(orders, "structuredProperties") == aspect


def test_a_columns_lineage_that_a_later_run_changed_is_left_whole(project, gms, bigquery, orders):
    project.config(lineage=True)
    bigquery.add("shop.ids", {"id": "STRING"})
    project.cli("run", project.model("shop.ids", sql="SELECT note AS id FROM shop.orders"))
    journal = last_journal(project)
    project.cli("run", project.model("shop.ids", sql="SELECT note || email AS id FROM shop.orders"))
    (edge,) = gms.get(urn("shop.ids"), "upstreamLineage")["fineGrainedLineages"]
    project.cli("undo", journal)
    assert gms.get(urn("shop.ids"), "upstreamLineage")["fineGrainedLineages"] == [edge] and len(edge["upstreams"]) == 2


def test_a_run_that_changes_only_the_record_offers_no_undo(project, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": "Theirs"})
    project.model("shop.orders", "Theirs")
    project.commit()
    printed = project.text("run").stdout
    assert gms.written and "No changes" in printed and "undo" not in printed
