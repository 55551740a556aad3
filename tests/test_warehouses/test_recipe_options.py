"""The options of the BigQuery source that name or choose tables. The real source says what is right."""

from copy import deepcopy

import pytest
import yaml
from datahub.emitter import mce_builder
from datahub.ingestion.source.bigquery_v2.bigquery_connection import BigQueryConnectionConfig
from google.auth.credentials import AnonymousCredentials
from google.cloud.resourcemanager_v3 import ProjectsClient

from daily_run import datahub_ingest
from project import TEMPLATE, urn
from standins.bigquery import table_name
from standins.http import Reply
from test_warehouses.test_recipe import edit_recipe, rendered

MONTHLY = r"((.+\D)[_$]?)?(\d{8}|\d{6})$"
COLUMNS = {"Id": "INTEGER", "Addr": {"City": "STRING"}}
BASE = {"baseTableReference": {"projectId": "my-project", "datasetId": "shop", "tableId": "Orders"}}
# Each sidecar's table, and what BigQuery holds for it.
TABLES = {
    "shop.Orders": {"shop.Orders": {}},
    "shop.events_*": {"shop.events_20240101": {}, "shop.events_20240102": {}},
    "shop.sales_202401": {"shop.sales_202401": {}},
    "shop.sales_202402": {"shop.sales_202402": {}},
    "shop.mailing": {"shop.mailing": {"view": "SELECT 1"}},
    "shop.report_20240101": {"shop.report_20240101": {"view": "SELECT 1"}},
    "shop.backup": {"shop.backup": {"type": "SNAPSHOT", "snapshotDefinition": BASE}},
    "_tmp.scratch": {"_tmp.scratch": {}},
    "other.shop.refunds": {"other.shop.refunds": {}},
}
OPTIONS = [
    {},
    {"env": "qa"},
    {"platform_instance": "eu", "include_data_platform_instance": True},
    {"convert_urns_to_lowercase": True},
    {"convert_urns_to_lowercase": "false"},
    {"convert_column_urns_to_lowercase": True},
    {"enable_legacy_sharded_table_support": False},
    {"enable_legacy_sharded_table_support": "n"},
    {"sharded_table_pattern": MONTHLY},
    {"sharded_table_pattern": MONTHLY, "table_pattern": {"deny": [".*sales$"]}},
    {"temp_table_dataset_prefix": "shop"},
    {"temp_table_dataset_prefix": "my-project._tmp"},
    {"temp_table_dataset_prefix": ""},
    {"project_ids": [], "project_id": "other"},
    {"project_id": "other", "project_id_pattern": {"deny": ["my-.*"]}, "project_labels": ["team:sales"]},
    {"project_ids": [], "project_id_pattern": {"deny": ["other"]}},
    {"project_ids": [], "project_labels": ["team:sales"]},
    {"dataset_pattern": {"allow": ["^shop$"]}},
    {"dataset_pattern": {"deny": ["^shop$"]}, "match_fully_qualified_names": False},
    {"dataset_pattern": {"allow": [".*"]}, "schema_pattern": {"deny": ["_tmp"]}},
    {"dataset_pattern": {"deny": ["_tmp"]}, "schema_pattern": {"deny": ["shop"]}},
    {"table_pattern": {"allow": [".*events$", ".*orders"]}, "table_snapshot_pattern": {"allow": [".*backup"]}},
    {"table_pattern": {"allow": [r".*_\d{8}$"]}, "include_table_snapshots": False},
    {"table_pattern": {"deny": [".*_20240102", ".*report$"]}},
    {"table_pattern": {"deny": [".*ORDERS"], "ignoreCase": None}},
    {"view_pattern": {"deny": [".*mailing"]}, "table_snapshot_pattern": {"deny": [".*backup"]}},
    {"include_views": False, "include_table_snapshots": None},
    {"include_tables": False},
    {"include_tables": False, "view_pattern": {"allow": []}, "table_snapshot_pattern": {"allow": [".*backup"]}},
    {"include_tables": False, "include_views": False, "table_snapshot_pattern": {"allow": [".*backup"]}},
]


@pytest.fixture(autouse=True)
def _projects(bigquery, monkeypatch):
    """Google's own client for projects, over HTTP to the stand-in. Only `other` has the label `team:sales`."""

    def client(_):
        options = {"api_endpoint": bigquery.url}
        return ProjectsClient(credentials=AnonymousCredentials(), transport="rest", client_options=options)

    def search(self, request=None, *, query=None, **options):
        queries.append(query)
        return real_search(self, request, query=query, **options)

    def answer(method, path):
        if path.endswith("projects:search"):
            return 200, {"projects": [{"projectId": "other"}] if queries[-1] == "labels.team:sales" else []}
        if path.endswith("/projects"):  # BigQuery's own list, for a recipe with no labels
            listed = ({"id": name, "friendlyName": name, "numericId": "1"} for name in ("my-project", "other"))
            return 200, {"projects": [{**entry, "projectReference": {"projectId": entry["id"]}} for entry in listed]}
        return None

    queries, real_search = [], ProjectsClient.search_projects
    monkeypatch.setattr(BigQueryConnectionConfig, "get_projects_client", client)
    monkeypatch.setattr(ProjectsClient, "search_projects", search)
    bigquery.faults.append(answer)


def add_tables(project, bigquery):
    for number, (name, tables) in enumerate(TABLES.items()):
        for table, resource in tables.items():
            bigquery.add(table, {**COLUMNS, f"of_{table.split('.')[-1]}": "STRING"}, **resource)
        name = name if name.count(".") > 1 else f"my-project.{name}"
        project.model(name, "Text.", {"id": "The key."}, at=f"dw1/m{number}")


def schemas(gms):
    return {table: list(gms.fields(table)) for table in gms.datasets() if gms.get(table, "schemaMetadata")}


def daily_schemas(gms, *recipes):
    """Run the source as it ships, and then put the catalog back as it was."""
    before = deepcopy(gms.aspects), deepcopy(gms.versions)
    for recipe in recipes:
        datahub_ingest(recipe).raise_from_status()
    found = schemas(gms)
    for store, content in zip((gms.aspects, gms.versions), before, strict=True):
        store.clear()
        store.update(content)
    return found


def run_all(project):
    """Run every sidecar. `validate` stops a run, so those that it says the template excludes are removed first."""
    for problem in project.text("validate", "--format", "json").json["problems"]:
        assert problem["rule"] == "denied-by-template"
        (project.root / problem["location"]["path"]).unlink()
    return project.text("run", "--format", "json")


def assert_same_as_daily(project, gms, *recipes):
    expected = daily_schemas(gms, *recipes)
    assert set(run_all(project).rules) <= {"denied-by-template"}
    assert schemas(gms) == expected
    assert all(gms.description(table) == "Text." for table in expected)
    for recipe in recipes:
        datahub_ingest(recipe)
    gms.written.clear()
    run_all(project)
    assert gms.written == []


def template(project, **options):
    # With a kind of table off, the source tries a search that the stand-in lacks, and would retry it for 30 seconds.
    project.template({"retry_max_times": 0}, **{"project_ids": ["my-project", "other"], "table_pattern": {}, **options})


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_run_gives_the_tables_and_columns_of_the_daily_run(project, gms, bigquery, options):
    add_tables(project, bigquery)
    template(project, **options)
    assert_same_as_daily(project, gms, TEMPLATE)


def test_the_variable_that_lowers_urns_is_followed(project, gms, bigquery, monkeypatch):
    add_tables(project, bigquery)
    template(project)
    monkeypatch.setenv("DATAHUB_DATASET_URN_TO_LOWER", "true")
    monkeypatch.setattr(mce_builder, "DATASET_URN_TO_LOWER", True)  # as the SDK sets it on import
    assert_same_as_daily(project, gms, TEMPLATE)
    assert urn("shop.orders") in schemas(gms)


@pytest.mark.parametrize("stages", [["run"], ["validate", "recipe", "ingest", "publish"]], ids=["run", "stages"])
def test_a_server_that_lowers_urns_is_followed_and_asked_once(project, gms, bigquery, stages):
    gms.config = {"datasetUrnNameCasing": True}
    bigquery.add("shop.Orders", COLUMNS)
    project.model("shop.Orders", "Orders")
    for stage in stages:
        project.cli(stage)
        assert stage not in ("validate", "recipe") or gms.requests == []
    assert [request.path for request in gms.requests].count("/config") == 1
    assert list(schemas(gms)) == [urn("shop.orders")] and gms.description(urn("shop.orders")) == "Orders"
    assert project.cli("show", "Orders").json["urn"] == urn("shop.orders")
    assert project.cli("status").json["counts"]["in-sync"] == 1


@pytest.mark.parametrize("has_api", [True, False])
def test_a_server_that_lowers_urns_gives_the_tables_of_the_daily_run(project, gms, bigquery, monkeypatch, has_api):
    """The SDK follows the server only if the recipe has `datahub_api`. Any other recipe must say that it does not."""
    monkeypatch.setattr(mce_builder, "DATASET_URN_TO_LOWER", False)  # the daily run leaves it switched on
    gms.config = {"datasetUrnNameCasing": True}
    add_tables(project, bigquery)
    template(project, convert_urns_to_lowercase=False)
    recipe = yaml.safe_load((project.root / TEMPLATE).read_text())
    project.write(TEMPLATE, yaml.safe_dump(recipe | ({"datahub_api": {**recipe["sink"]["config"]}} if has_api else {})))
    assert_same_as_daily(project, gms, TEMPLATE)
    assert urn("shop.orders" if has_api else "shop.Orders") in schemas(gms)


def test_no_table_is_stored_while_the_server_does_not_say_how_it_spells_urns(project, gms, bigquery):
    gms.faults.append(lambda request: Reply(503, "") if request.path == "/config" else None)
    bigquery.add("shop.Orders", COLUMNS)
    assert project.cli("run", project.model("shop.Orders"), expect=3).rules == ["catalog-unreachable"]
    assert gms.written == []


def test_lowering_that_another_pipeline_left_on_in_the_sdk_changes_no_urn(project, gms, bigquery, monkeypatch):
    monkeypatch.setattr(mce_builder, "DATASET_URN_TO_LOWER", True)
    bigquery.add("shop.Orders", COLUMNS)
    project.cli("run", project.model("shop.Orders"))
    assert list(schemas(gms)) == [urn("shop.Orders")] and mce_builder.DATASET_URN_TO_LOWER


@pytest.mark.parametrize("unusual", [TEMPLATE, "z.yml"])
def test_one_templates_options_do_not_reach_the_next(project, gms, bigquery, unusual):
    options = {"enable_legacy_sharded_table_support": False, "convert_urns_to_lowercase": True}
    for path, dataset in (("z.yml", "dw2"), (TEMPLATE, "dw1")):
        own = {**options, "sharded_table_pattern": MONTHLY} if path == unusual else {}
        template(project, dataset_pattern={"allow": [dataset]}, **own)
        project.write(path, (project.root / TEMPLATE).read_text())
        for number, table in enumerate(("Events_20240101", "Sales_202401", "Sales_202402")):
            bigquery.add(f"{dataset}.{table}", COLUMNS)
            project.model(f"my-project.{dataset}.{table}", "Text.", at=f"{dataset}/m{number}")
    project.config(directories=["dw1", {"path": "dw2", "recipe": "z.yml"}])
    assert_same_as_daily(project, gms, TEMPLATE, "z.yml")
    assert len(schemas(gms)) == 5


def line_of(project, path, setting):
    lines = (project.root / path).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f" {setting}:" in line)


@pytest.mark.parametrize(
    ("pattern", "failing"),
    [
        ("^$", {"events"}),  # the source writes each shard over the last
        (r".*_\d{8}$", {"events", "orders"}),  # it has no groups, so the source gives up the dataset
    ],
)
def test_a_shard_pattern_is_refused_only_for_the_tables_that_it_breaks(project, gms, bigquery, pattern, failing):
    for table in ("shop.events_20240101", "shop.events_20240102", "shop.orders", "crm.people"):
        bigquery.add(table, COLUMNS)
        project.model(table.partition("_")[0], "Text.")
    project.template(sharded_table_pattern=pattern)
    result = project.cli("run", expect=2)
    assert {name for name, outcome in result.outcomes.items() if outcome == "failed"} == failing
    line = line_of(project, TEMPLATE, "sharded_table_pattern")
    for problem in result.json["problems"]:
        assert "`sharded_table_pattern`" in problem["message"]
        assert (problem["location"]["path"], problem["location"]["line"]) == (TEMPLATE, line)
    assert gms.description(urn("crm.people")) == "Text."


def test_a_shard_pattern_that_is_no_regular_expression_is_refused_at_its_line(project):
    project.template(sharded_table_pattern="(")
    location = project.cli("validate", expect=2).problem("recipe")["location"]
    assert location["line"] == line_of(project, TEMPLATE, "sharded_table_pattern")


def test_labels_that_cannot_be_looked_up_are_named(project, gms, bigquery):
    refusal = 403, {"error": {"code": 403, "message": "The API is disabled."}}
    bigquery.faults.insert(0, lambda method, path: refusal if path.endswith("projects:search") else None)
    bigquery.add("other.shop.orders", COLUMNS)
    project.template(project_ids=[], project_labels=["team:sales"])
    (problem,) = project.cli("run", project.model("other.shop.orders"), expect=3).json["problems"]
    assert "`project_labels`" in problem["fix"] and gms.written == []


def test_the_embedded_warehouse_looks_up_no_labels(project, bigquery):
    project.template(project_ids=[], project_labels=["team:sales"])
    result = project.cli("run", "--local", project.model("my-project.shop.orders", "Text.", sql="SELECT 1 AS id"))
    assert result.rules == [] and bigquery.calls == []


NAMING = [
    {"convert_column_urns_to_lowercase": True},
    {"enable_legacy_sharded_table_support": False},
    {"sharded_table_pattern": MONTHLY},
]
HARMLESS = {
    "platform_instance": "eu",
    "include_data_platform_instance": True,
    "convert_column_urns_to_lowercase": False,
    "temp_table_dataset_prefix": "_",
}


@pytest.mark.parametrize("edit", [*NAMING, {"temp_table_dataset_prefix": "tmp"}], ids=str)
def test_ingest_refuses_a_recipe_that_names_or_groups_tables_differently(project, gms, bigquery, edit):
    bigquery.add("shop.orders", COLUMNS)
    project.model("shop.orders")
    rendered(project)
    edit_recipe(project, **edit)
    assert project.cli("ingest", expect=2).rules == ["recipe"] and gms.written == []


def test_an_edited_recipe_may_hold_harmless_options_but_cannot_bring_back_an_excluded_table(project, gms, bigquery):
    bigquery.add("shop.orders", COLUMNS)
    bigquery.add("shop.mailing", COLUMNS, view="SELECT 1")
    project.model("shop.orders")
    project.model("shop.mailing")
    project.template(include_views=False)
    rendered(project)
    edit_recipe(project, include_views=True, **HARMLESS)
    assert "`include_views`" in project.cli("ingest", expect=1).problem("denied-by-template")["message"]
    assert list(schemas(gms)) == [urn("shop.orders")]


def daily_findings(project, options, expect=0):
    recipe = {"source": {"type": "bigquery", "config": {"project_ids": ["my-project"], **options}}}
    result = project.cli("doctor", "--daily-recipe", project.write("daily.yml", yaml.dump(recipe)), expect=expect)
    return [finding for finding in result.json["findings"] if finding["subject"] == "Daily recipe"]


@pytest.mark.parametrize(
    "options",
    [
        *NAMING,
        {"temp_table_dataset_prefix": "my-"},
        {"project_labels": ["team:sales"], "project_ids": []},
        {"project_id_pattern": {"deny": ["my-.*"]}, "project_ids": []},
        {"schema_pattern": {"deny": ["shop"]}},
        {"table_pattern": {"deny": [".*orders"]}},
        {"view_pattern": {"allow": []}},
        {"table_snapshot_pattern": {"allow": []}},
        {"include_views": False},
    ],
    ids=str,
)
def test_doctor_names_an_option_in_which_the_daily_recipe_differs(project, orders, options):
    setting = next(iter(options))
    (finding,) = daily_findings(project, options, expect=2 if options in NAMING else 0)
    assert finding["status"] == ("failed" if options in NAMING else "warning")
    assert f"daily.yml:{line_of(project, 'daily.yml', setting)}:" in finding["message"]
    assert f"`{setting}`" in finding["message"]


def test_doctor_sees_that_the_same_dataset_pattern_is_matched_against_other_names(project, orders):
    pattern = {"dataset_pattern": {"allow": [r"my-project\.shop"]}}
    project.template(**pattern)
    (finding,) = daily_findings(project, {**pattern, "match_fully_qualified_names": False})
    assert "`match_fully_qualified_names`" in finding["message"]


def test_doctor_sees_a_project_that_the_daily_recipe_lacks(project, orders):
    project.model("my-project.shop.orders")
    project.template(project_ids=["my-project", "other"])
    (finding,) = daily_findings(project, {})
    assert "`project_ids`" in finding["message"]


def test_doctor_passes_over_differences_that_change_nothing(project, orders):
    project.template(dataset_pattern={"deny": ["a", "b"]})
    same = {"project_ids": ["more", "my-project"], "schema_pattern": {"deny": ["b", "a"]}, "include_views": "true"}
    (finding,) = daily_findings(project, {**HARMLESS, **same, "sharded_table_pattern": "${ONLY_SET_DAILY}"})
    assert finding["status"] == "ok"


@pytest.mark.parametrize("schemas_from", ["api", "queries"])
def test_the_source_never_asks_for_a_datasets_access_list(project, gms, bigquery, schemas_from):
    """The stand-in refuses that view, as BigQuery may. DataHub's source would ask for it for a linked dataset."""
    project.config(schemas_from=schemas_from)
    project.template(include_linked_dataset_lineage=True)
    bigquery.add("shop.linked", {"id": "INTEGER"})
    bigquery.datasets[table_name("shop.")] = {"type": "LINKED"}
    assert project.cli("run", project.model("shop.linked", "Text")).rules == []
    asked = [path for _, path in bigquery.calls if path.endswith("/datasets/shop")]
    assert len(asked) == (schemas_from == "api")
