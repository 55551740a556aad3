"""The ways in which DataHub differs from what one would guess."""

import time

import pytest

from catalog_sync.datahub.connection import Connection
from project import urn
from standins.gms import is_write, refusal
from standins.http import Reply

STAMP = {"time": 1, "actor": "urn:li:corpuser:steward"}


@pytest.mark.parametrize(
    "address",
    [
        *(f"{scheme}://acme.acryl.io{end}" for scheme in ("http", "https") for end in ("", "/", ":8080", "/api/gms")),
        "https://acme.acryl.io/gms",
        "http://datahub.example.com:8080/",
    ],
)
def test_an_address_means_what_it_means_to_the_sdk(address):
    from datahub.cli.cli_utils import fixup_gms_url

    assert Connection({"server": address}).server == fixup_gms_url(address)


def test_impact_goes_through_a_job(project, gms, orders):
    job, loaded = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),export)", urn("far.loaded")
    gms.put(job, "dataJobInfo", {"name": "export"})
    gms.put(job, "dataJobInputOutput", {"inputDatasets": [orders], "outputDatasets": [loaded]})
    gms.put("urn:li:chart:(looker,1)", "chartInfo", {"title": "Chart", "inputs": [{"string": loaded}]})
    for subject in ("orders", "orders.email"):
        dependents = project.cli("impact", subject).json["dependents"]
        assert [dependent["name"] for dependent in dependents] == ["export", "my-project.far.loaded", "Chart"]


def test_impact_reads_past_a_page_of_deleted_dependents(project, gms, orders):
    for number in range(251):
        gms.put(urn(f"far.t{number:03}"), "upstreamLineage", {"upstreams": [{"dataset": orders}]})
        gms.put(urn(f"far.t{number:03}"), "status", {"removed": number < 250})
    assert [dependent["name"] for dependent in project.cli("impact", "orders").json["dependents"]] == [
        "my-project.far.t250"
    ]


def test_the_age_is_that_of_the_newest_change_to_the_data(project, gms, orders):
    def operation(reported, changed, kind="INSERT"):
        hours = {"timestampMillis": reported, "lastUpdatedTimestamp": changed}
        times = {name: int(time.time() - ago * 3600) * 1000 for name, ago in hours.items()}
        gms.timeseries.append(((orders, "operation"), {**times, "operationType": kind}))

    operation(reported=2, changed=3)
    operation(reported=1, changed=90)
    operation(reported=0, changed=0, kind="ALTER")
    assert project.cli("check", "orders", "--max-age", "4h").json["tables"][0]["verdict"] == "fit"
    project.cli("check", "orders", "--max-age", "2h", expect=1)


@pytest.mark.parametrize("primary", [True, False])
def test_a_siblings_deprecation_and_assertions_count(project, gms, orders, primary):
    dbt, assertion = orders.replace("bigquery", "dbt"), "urn:li:assertion:from-dbt"
    gms.put(orders, "siblings", {"siblings": [dbt], "primary": primary})
    gms.put(dbt, "deprecation", {"deprecated": True, "note": "Use v2"})
    assert "Use v2" in project.cli("check", "orders", expect=1).stdout
    gms.put(orders, "deprecation", {"deprecated": False, "note": ""})
    project.cli("check", "orders", expect=0 if primary else 1)

    gms.put(dbt, "deprecation", {"deprecated": False, "note": ""})
    gms.put(assertion, "assertionInfo", {"type": "DATASET", "datasetAssertion": {"dataset": dbt}})
    gms.timeseries.append(((assertion, "assertionRunEvent"), {"timestampMillis": 1, "result": {"type": "FAILURE"}}))
    project.cli("check", "orders", expect=1)
    gms.put(dbt, "status", {"removed": True})
    project.cli("check", "orders")


def test_doctor_tries_the_queries_of_check_and_impact(project, gms, orders):
    gms.faults.append(lambda request: Reply(200, {"errors": ["No index"]}) if b"lineage(" in request.body else None)
    failed = [finding for finding in project.cli("doctor", expect=3).json["findings"] if finding["status"] == "failed"]
    assert [finding["subject"] for finding in failed] == ["GraphQL"]


@pytest.mark.parametrize("correction", [{"url": "https://example.com/moved"}, {"description": "Corrected"}])
def test_a_link_that_a_person_corrected_is_theirs(project, gms, orders, correction):
    project.cli("run", project.model("shop.orders", links=[{"url": "https://example.com/a", "label": "A"}]))
    (ours,) = gms.get(orders, "institutionalMemory")["elements"]
    corrected = {**ours, **correction, "updateStamp": STAMP}
    gms.put(orders, "institutionalMemory", {"elements": [corrected]})
    project.cli("run", project.model("shop.orders", links=[]))
    assert gms.get(orders, "institutionalMemory")["elements"] == [corrected]


def test_a_removed_owner_leaves_the_map_that_the_server_derives(project, gms, orders):
    project.config(vocabulary={"groups": ["a", "b"]})
    for name in "ab":
        project.cli("run", project.model("shop.orders", owners=[name]))
    assert list(gms.get(orders, "ownership")["ownerTypes"].values()) == [["urn:li:corpGroup:b"]]
    project.cli("undo", f".catalog-sync/runs/{project.saved('report.json')['run_id']}.jsonl")
    assert list(gms.get(orders, "ownership")["ownerTypes"].values()) == [["urn:li:corpGroup:a"]]


@pytest.mark.parametrize("has_settings", [True, False])
def test_a_property_that_we_create_shows_in_the_sidebar(project, gms, orders, has_settings):
    gms.unknown_aspects = set() if has_settings else {"structuredPropertySettings"}
    assert project.cli("run", project.model("shop.orders", classification="public")).outcomes == {"orders": "changed"}
    settings = gms.get("urn:li:structuredProperty:classification", "structuredPropertySettings") or {}
    assert settings.get("showInAssetSummary", False) == has_settings


def test_a_refusal_that_quotes_the_word_attribution_leaves_the_marks_on(project, gms, bigquery):
    project.config(vocabulary={"tags": ["a"]})
    bigquery.add("shop.marketing_attribution", {"id": "INTEGER"})
    table = urn("shop.marketing_attribution")
    refusals = iter([refusal(422, f"Failed to validate MCP for {table}")])
    gms.faults.append(
        lambda request: next(refusals, None) if is_write(request) and b"urn:li:tag:a\\" in request.body else None
    )
    assert project.cli("run", project.model("shop.marketing_attribution", tags=["a"]), expect=3).rules == [
        "catalog-refused"
    ]
    assert gms.get(table, "globalTags") is None


def test_an_unknown_default_owner_fails_its_tables(project, orders):
    project.config(defaults={"owners": ["nobody"]})
    result = project.cli("run", expect=1)
    assert (result.outcomes, result.problem("unknown-reference")["location"]["path"]) == (
        {"orders": "failed"},
        "datasets.yml",
    )


@pytest.mark.parametrize("blank", ["&nbsp;", "<p></p>", "&nbsp;\n\n<br>", "\u200b"])
def test_text_that_shows_as_nothing_is_imported_as_cleared(project, gms, orders, blank):
    gms.edit_column(orders, "email", description=blank)
    project.cli("import", "datahub")
    assert 'name: email\n    description: ""' in (project.root / "dags/sql/dw1/orders.yml").read_text()
    assert project.cli("plan").changes() == []
    project.model("shop.orders")
    assert project.cli("coverage").json["total"]["columns_only_in_catalog"] == 0


@pytest.mark.parametrize("edited", ["block", "defaults"])
def test_what_a_sidecar_draws_on_may_not_change_between_stages(project, gms, orders, edited):
    project.write("dags/sql/docs.md", "{% docs about %}Validated{% enddocs %}")
    project.cli("validate", project.model("shop.orders", '{{ doc("about") }}'))
    if edited == "block":
        project.write("dags/sql/docs.md", "{% docs about %}TODO{% enddocs %}")
    else:
        project.config(defaults={"tags": ["a"]}, vocabulary={"tags": ["a"]})
    assert (project.cli("publish", expect=1).rules, gms.written) == (["stage-order"], [])
