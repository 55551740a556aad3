"""Ingestion never damages: DataHub's real source, against the HTTP stand-ins."""

import json
import sys
from copy import deepcopy

import pytest
import yaml

from daily_run import datahub_ingest
from project import RECORD_ASPECT, TEMPLATE, tags, terms, urn

DAILY = """
pipeline_name: daily
source:
  type: bigquery
  config:
    project_ids: [my-project]
    stateful_ingestion: {enabled: true, remove_stale_metadata: true}
    capture_table_label_as_tag: true
    capture_view_label_as_tag: true
    dataset_pattern: {deny: [scratch]}
    view_pattern: {allow: ['.*']}
    domain: {"urn:li:domain:sales": {allow: ['.*']}}
transformers:
  - type: simple_add_dataset_ownership
    config: {owner_urns: ["urn:li:corpGroup:data"]}
  - type: simple_add_dataset_properties
    config: {properties: {tier: gold}}
  - type: pattern_add_dataset_schema_tags
    config: {tag_pattern: {rules: {".*email": ["urn:li:tag:pii"]}}}
sink:
  type: datahub-rest
  config: {server: "${DATAHUB_GMS_URL}", token: "${DATAHUB_GMS_TOKEN}"}
"""


@pytest.fixture
def daily(project, gms, bigquery, set_up_once):
    """A catalog that a rich daily recipe has filled, with that recipe as the template."""
    key = {"primaryKey": {"columns": ["id"]}}
    columns = {"id": "INTEGER", "email": "STRING", "billing": {"email": "STRING"}}
    bigquery.add("shop.orders", columns, labels={"team": "sales"}, clustering={"fields": ["id"]}, tableConstraints=key)
    bigquery.add("shop.customers", {"id": "INTEGER", "email": "STRING"})
    bigquery.add("shop.mailing", {"email": "STRING"}, view="SELECT email FROM shop.customers", labels={"kind": "list"})

    def ingest():
        project.write(TEMPLATE, DAILY)
        datahub_ingest(TEMPLATE).raise_from_status()

    set_up_once(ingest)
    gms.written.clear()


def test_after_a_rich_daily_run_a_targeted_run_loses_nothing(project, gms, daily):
    orders, mailing = urn("shop.orders"), urn("shop.mailing")
    assert gms.get(mailing, "upstreamLineage")["fineGrainedLineages"] and gms.timeseries
    assert gms.get(orders, "globalTags") == tags("team:sales")
    assert gms.fields(orders)["email"]["globalTags"]["tags"][0]["tag"] == "urn:li:tag:pii"
    before, checkpoints = deepcopy(gms.aspects), deepcopy(gms.timeseries)
    project.model("shop.orders", "Orders.")
    project.model("shop.mailing", "A view of a table outside the targets.")

    assert project.cli("run").rules == []
    aspects = "editableDatasetProperties", RECORD_ASPECT
    assert set(gms.written) == {(table, aspect) for table in (orders, mailing) for aspect in aspects}
    assert {key: gms.aspects[key] for key in before} == before
    assert gms.timeseries == checkpoints
    gms.written.clear()
    project.cli("run")
    assert gms.written == []


def test_a_schema_change_keeps_what_the_daily_run_added(project, gms, bigquery, daily):
    orders = urn("shop.orders")
    before = deepcopy(gms.aspects)
    fields = gms.fields(orders)
    bigquery.tables[next(iter(bigquery.tables))]["schema"]["fields"].append({"name": "total", "type": "NUMERIC"})
    (change,) = project.cli("run", project.model("shop.orders")).changes()
    assert (change["action"], change["column"], change["new"]) == ("add", "total", "NUMERIC")
    assert gms.fields(orders).items() >= fields.items()
    assert {key for key in before if before[key] != gms.aspects[key]} == {(orders, "schemaMetadata")}


def test_published_text_survives_the_next_daily_run(project, gms, daily):
    project.cli("run", project.model("shop.orders", "Orders.", {"billing.email": "Text"}))
    datahub_ingest(TEMPLATE).raise_from_status()
    assert (gms.description(urn("shop.orders")), gms.shown(urn("shop.orders"))["billing.email"]) == ("Orders.", "Text")


def test_datahub_accepts_the_rendered_recipe_and_retires_nothing(project, gms, daily):
    project.model("shop.mailing")
    project.cli("validate")
    project.cli("recipe")
    lineage = gms.get(urn("shop.mailing"), "upstreamLineage")
    datahub_ingest(".catalog-sync/recipe.yml").raise_from_status()
    assert {at for at, name in gms.written if name == "schemaMetadata"} == {urn("shop.mailing")}
    assert [gms.get(table, "status") for table in gms.datasets()] == [{"removed": False}] * 3
    assert gms.get(urn("shop.mailing"), "upstreamLineage") == lineage


def test_no_targets_means_no_ingestion(project, gms, bigquery):
    project.write(TEMPLATE, DAILY)
    assert "No sidecar was selected" in project.text("run").stdout
    assert (gms.requests, bigquery.calls, list(project.root.glob(".catalog-sync/recipe*"))) == ([], [], [])


@pytest.mark.parametrize(("schemas_from", "jobs", "requests"), [("api", 0, 6), ("queries", 10, 27)])
def test_three_tables_among_many_touch_nothing_else(project, gms, bigquery, schemas_from, jobs, requests):
    project.config(schemas_from=schemas_from)
    base = {"baseTableReference": {"projectId": "my-project", "datasetId": "d1", "tableId": "orders"}}
    for number in range(100):
        bigquery.add(f"d{number}.orders", {"id": "INTEGER"})
        bigquery.add(f"d{number}.orders_v2", {"id": "INTEGER"})
        bigquery.add(f"d{number}.orders_view", {"id": "INTEGER"}, view=f"SELECT id FROM d{number}.orders")
        bigquery.add(f"d{number}.orders_copy", {"id": "INTEGER"}, type="SNAPSHOT", snapshotDefinition=base)
    for number in (1, 2, 3):
        project.model(f"d{number}.orders", "Text", at=f"dw1/orders{number}")
    project.cli("run")
    assert (len(bigquery.jobs), bigquery.requests) == (jobs, requests)
    assert gms.datasets() == {urn(f"d{number}.orders") for number in (1, 2, 3)}
    others = {at for at, _ in gms.written} - gms.datasets()
    assert {gms.get(at, "containerProperties")["name"] for at in others} == {"my-project", "d1", "d2", "d3"}


def test_a_description_alone_needs_no_warehouse(project, gms, bigquery, orders, monkeypatch):
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    project.model("shop.orders", "New")
    assert project.cli("run", "--base", "HEAD").json["tables"][0]["ingestion"] == "skipped"
    assert (bigquery.calls, len(gms.requests)) == ([], 4)


def test_a_denied_columns_query_overwrites_nothing_and_spares_other_datasets(project, gms, bigquery, orders):
    schema = gms.get(orders, "schemaMetadata")
    project.config(schemas_from="queries")
    bigquery.denied.add(("shop", "columns"))
    bigquery.add("other.fine", {"id": "INTEGER"})
    project.model("shop.orders", "Not published")
    project.model("other.fine", "Published")
    result = project.cli("run", expect=3)
    assert "Permission bigquery.tables.get denied" in result.problem("ingestion-incomplete")["message"]
    assert result.outcomes == {"fine": "changed", "orders": "failed"}
    assert (gms.get(orders, "schemaMetadata"), gms.description(orders)) == (schema, None)


def test_more_failures_than_the_sources_sample_are_each_explained(project, gms, bigquery):
    project.config(schemas_from="queries")
    for number in range(15):
        bigquery.add(f"d{number}.t{number}", {"id": "INTEGER"})
        bigquery.denied.add((f"d{number}", "tables"))
        project.model(f"d{number}.t{number}")
    problems = project.cli("run", expect=3).json["problems"]
    assert len(problems) == 15
    assert all(f"denied on dataset {p['subject'].split('.')[1]}." in p["message"] for p in problems)
    assert gms.written == []


def test_datasets_read_in_parallel_keep_every_nested_field(project, gms, bigquery):
    project.config(schemas_from="queries")
    gms.checks_models = False
    nested = {f"s{number}": {"a": "STRING", "b": {"c": "INTEGER"}} for number in range(12)}
    for number in range(40):
        bigquery.add(f"d{number}.t{number}", nested)
        project.model(f"d{number}.t{number}")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)  # makes the source's race all but certain
    try:
        project.cli("run")
    finally:
        sys.setswitchinterval(interval)
    assert [len(gms.fields(table)) for table in gms.datasets()] == [48] * 40


@pytest.mark.parametrize("schemas_from", ["api", "queries"])
def test_a_wide_table_is_not_cut_at_the_templates_limit(project, gms, bigquery, schemas_from):
    project.config(schemas_from=schemas_from)
    project.template(column_limit=10, run_optimized_column_query=True)
    bigquery.add("shop.wide", {f"c{number}": "STRING" for number in range(400)})
    project.cli("run", project.model("shop.wide", columns={"c399": "Last"}))
    assert gms.shown(urn("shop.wide"))["c399"] == "Last"
    assert not any("column_num <=" in job for job in bigquery.jobs)


def test_fields_follow_the_warehouse_and_keep_what_was_attached(project, gms, bigquery, orders):
    schema = gms.get(orders, "schemaMetadata")
    schema["fields"][1] |= {
        "globalTags": tags("policy", "CLUSTERING_COLUMN_1"),
        "glossaryTerms": terms("T"),
        "later": 1,
    }
    gms.put(orders, "schemaMetadata", {**schema, "primaryKeys": ["id"]})
    bigquery.add("shop.orders", {"id": "STRING: Now commented", "email": "STRING"}, clustering={"fields": ["id"]})
    removed = [change["column"] for change in project.cli("run").changes() if change["destructive"]]
    assert removed == ["email", "note", "billing", "billing.city", "billing.zip"]
    key, email = gms.fields(orders).values()
    assert (key["nativeDataType"], key["description"]) == ("STRING", "Now commented")
    assert key["globalTags"] == tags("CLUSTERING_COLUMN_1")
    assert (email["globalTags"], email["glossaryTerms"], email["later"]) == (tags("policy"), terms("T"), 1)
    assert "description" not in email
    assert gms.get(orders, "schemaMetadata")["primaryKeys"] == ["id"]


@pytest.mark.parametrize("how", ["read", "denied", "switched off"])
def test_keys_change_only_when_the_run_read_them(project, gms, bigquery, orders, how):
    schema = gms.get(orders, "schemaMetadata")
    schema["fields"][0]["isPartOfKey"] = True
    foreign = [{"name": "fk", "foreignFields": [], "sourceFields": [], "foreignDataset": urn("shop.customers")}]
    gms.put(orders, "schemaMetadata", {**schema, "foreignKeys": foreign})
    if how == "denied":
        project.config(schemas_from="queries")
        bigquery.denied.add(("shop", "constraints"))
    project.template(include_table_constraints=how != "switched off")
    assert project.cli("run").rules == (["source-warning"] if how == "denied" else [])
    assert gms.fields(orders)["id"]["isPartOfKey"] == (how != "read")
    assert gms.get(orders, "schemaMetadata").get("foreignKeys") == (None if how == "read" else foreign)


def test_properties_merge_key_by_key(project, gms, bigquery, orders):
    rich = {"customProperties": {"size_in_bytes": "9"}, "lastModified": {"time": 5}, "tags": ["old"], "later": 1}
    gms.put(orders, "datasetProperties", gms.get(orders, "datasetProperties") | rich)
    bigquery.add("shop.orders", {"id": "INTEGER"}, expirationTime="4102444800000")
    project.cli("run")
    properties = gms.get(orders, "datasetProperties")
    assert properties["customProperties"].keys() == {"size_in_bytes", "expiration_date"}
    assert [properties[key] for key in ("lastModified", "tags", "later", "description")] == [
        {"time": 5},
        ["old"],
        1,
        "Ingested text",
    ]


def test_lineage_is_only_added_to(project, gms, bigquery, orders):
    manual = {"dataset": urn("crm.leads"), "type": "TRANSFORMED", "properties": {"source": "UI"}}
    gms.put(orders, "upstreamLineage", {"upstreams": [manual], "fineGrainedLineages": []})
    project.template(incremental_lineage=True)
    bigquery.add("shop.orders", {"id": "INTEGER"}, view="SELECT id FROM shop.raw_orders")
    project.cli("run")
    kept, added = gms.get(orders, "upstreamLineage")["upstreams"]
    assert (kept, added["dataset"], "query" in added) == (manual, urn("shop.raw_orders"), False)
    assert gms.get(orders, "subTypes") == {"typeNames": ["View"]}
    assert "raw_orders" in gms.get(orders, "viewProperties")["viewLogic"]
    assert gms.datasets() == {orders}


def test_placement_and_containers_are_written_only_when_absent(project, gms, orders):
    container = gms.get(orders, "container")["container"]
    gms.put(container, "containerProperties", {"name": "Renamed by a transformer"})
    gms.put(orders, "browsePathsV2", {"path": [{"id": "Sales"}]})
    gms.put(orders, "subTypes", {"typeNames": ["Gold table"]})
    del gms.aspects[orders, "dataPlatformInstance"]
    project.cli("run")
    assert gms.written == [(orders, "dataPlatformInstance")]


def test_a_view_that_the_template_denies_is_found_out_at_ingestion(project, gms, bigquery):
    project.template(view_pattern={"deny": [".*private.*"]})
    bigquery.add("shop.private", {"id": "INTEGER"}, view="SELECT 1 AS id")
    assert project.cli("run", project.model("shop.private"), expect=1).rules == ["denied-by-template"]
    assert gms.written == []


def test_missing_credentials_spare_the_tables_that_need_no_ingestion(project, gms, orders, monkeypatch):
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    project.model("shop.orders", "New")
    project.model("shop.refunds", "New")
    result = project.cli("run", "--base", "HEAD", expect=2)
    assert (result.rules, result.outcomes) == (["credentials"], {"orders": "changed", "refunds": "failed"})


def test_a_setting_that_the_source_rejects_is_named(project, orders):
    project.template(include_tabels=True)
    assert "include_tabels" in project.cli("run", expect=2).problem("recipe")["message"]


def test_a_dead_warehouse_is_waited_for_once(project, bigquery, orders, monkeypatch):
    monkeypatch.setattr("catalog_sync.warehouses.bigquery.client.PATIENCE", 0.05)
    answer, bigquery.respond = bigquery.respond, lambda *call: answer(*call) if "token" in call[1] else down(call)
    asked = set()

    def down(call):
        asked.add(call[1])
        return 503, {}

    for number in range(40):
        project.model(f"shop.t{number}")
    assert set(project.cli("run", expect=3).rules) == {"warehouse-unreachable"}
    assert len(asked) <= 8


def test_each_template_has_its_own_recipe(project, gms, bigquery):
    other = yaml.safe_load((project.root / TEMPLATE).read_text())
    other["source"]["config"] |= {"project_ids": ["other-project"], "env": "QA"}
    project.write("other.yml", yaml.safe_dump(other))
    project.write("datasets.yml", "directories: [dw1, {path: dw1/other, recipe: other.yml}]")
    bigquery.add("shop.orders", {"id": "INTEGER"})
    bigquery.add("other-project.shop.orders", {"id": "INTEGER"})
    project.model("shop.orders", "One")
    project.model("shop.orders", "Two", at="dw1/other/orders")
    project.cli("run")
    assert [gms.description(u) for u in (urn("shop.orders"), urn("other-project.shop.orders", "QA"))] == ["One", "Two"]
    projects = [project.saved(name)["source"]["config"]["project_ids"] for name in ("recipe.yml", "recipe-2.yml")]
    assert projects == [["other-project"], ["my-project"]]


@pytest.mark.parametrize(
    ("setting", "variable", "billed"),
    [(None, None, "my-project"), (None, "ambient", "ambient"), ("own", "ambient", "own")],
)
def test_workload_identity_names_no_project(project, gms, bigquery, tmp_path, monkeypatch, setting, variable, billed):
    (tmp_path / "token").write_text("from-github")
    account = {
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{bigquery.url}/token",
        "credential_source": {"file": str(tmp_path / "token")},
    }
    (tmp_path / "account.json").write_text(json.dumps(account))
    if variable:
        monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", variable)
    project.template(project_on_behalf=setting)
    bigquery.add("shop.orders", {"id": "INTEGER"}, view="SELECT 1 AS id")
    assert project.cli("run", project.model("shop.orders", "Text")).outcomes == {"orders": "changed"}
    assert {path.split("/")[-2] for _, path in bigquery.calls if path.endswith("/jobs")} == {billed}
