"""A catch-up leaves a table out only while all that its decision reads stays the same."""

import pytest

from project import urn
from weeks.commits import Slot

from .runs import changed

ALL = ("orders", "report", "users")
only_datahub = pytest.mark.parametrize("ui", ["datahub"], indirect=True)
only_openmetadata = pytest.mark.parametrize("ui", ["openmetadata"], indirect=True)
pytestmark = pytest.mark.usefixtures("shop")


def test_an_edit_in_the_ui(project, ui, runs):
    runs.settle(*ALL)
    project.cli("status")
    runs.agree("status")
    assert runs.left_out == set(ALL)
    ui.edit(Slot("users", "email", "description"), "The steward's.")
    for _ in range(2):  # the second time, the cache knows of the drift
        assert runs.plan().rules == ["drift"] and runs.left_out == {"orders", "report"}
        assert runs.agree("status").json["counts"]["drift"] == 1
    assert changed(runs.plan("--overwrite-edits")) == {"users"}


def test_a_new_schema(ui, runs):
    runs.settle(*ALL)
    ui.ingest("users", ["id", "email", "name"])
    assert not changed(runs.plan()) and runs.left_out == {"orders", "report"}


def test_a_new_schema_upstream(project, ui, runs):
    project.config(lineage=True)
    project.model("shop.users", sql="SELECT * FROM shop.visits")
    ui.ingest("visits", ["id"])
    runs.settle("users")
    ui.ingest("visits", ["id", "email"])
    assert [change["column"] for change in runs.plan().changes("column-lineage")] == ["email"]


def test_a_text_upstream_in_the_catalog(ui, runs):
    runs.settle(*ALL)
    ui.edit(Slot("hits", "email", "description"), "Where we write.")
    assert changed(runs.plan()) == {"orders", "report"} and runs.left_out == {"users"}


@only_datahub
def test_a_text_upstream_in_git(project, runs):
    runs.settle(*ALL)
    project.model("shop.orders", "Orders.", {"id": "The new key."}, sql=None)
    project.commit()
    assert changed(runs.plan()) == changed(runs.plan("--base", "HEAD~")) == {"orders", "report"}
    assert runs.left_out == {"users"}


@only_datahub
def test_a_changed_include(project, runs):
    project.write("dags/sql/source.inc", "shop.hits")
    project.write("dags/sql/dw1/orders.sql", "SELECT id, email FROM {% include 'source.inc' %}")
    runs.settle(*ALL)
    project.write("dags/sql/source.inc", "shop.users")
    assert changed(runs.plan()) == {"orders", "report"}


@only_datahub
def test_a_variable_of_the_sql(project, runs, monkeypatch):
    monkeypatch.setenv("SOURCE", "hits")
    project.config(lineage=True, sql={"params": {"source": "${SOURCE}"}})
    project.write("dags/sql/dw1/orders.sql", "SELECT id, email FROM shop.{{ params.source }}")
    runs.settle(*ALL)
    monkeypatch.setenv("SOURCE", "users")
    assert changed(runs.plan()) == {"orders"}


@only_datahub
def test_a_default_and_its_shared_text(project, runs):
    def describe_by_default(text):
        project.config(defaults={"columns": [{"name": "id", "description": text}]})

    describe_by_default("A key.")
    runs.settle(*ALL)
    describe_by_default('{{ doc("key") }}')
    project.write("dags/sql/docs.md", "{% docs key %}Some key.{% enddocs %}")
    assert changed(runs.plan()) == {"report", "users"}
    runs.settle(*ALL)
    project.write("dags/sql/docs.md", "{% docs key %}Another key.{% enddocs %}")
    assert changed(runs.plan()) == {"report", "users"}


@only_datahub
@pytest.mark.parametrize("braces", ["{{", r"\x7B{", "{\\\n    {"])
def test_shared_text(project, runs, braces):
    table = f"table:\n  dataset_id: shop\n  name: users\n  description: \"{braces} doc('users') }}}}\"\n"
    project.write("dags/sql/dw1/users.yml", f"version: 1\n{table}")
    project.write("dags/sql/docs.md", "{% docs users %}People.{% enddocs %}")
    runs.settle(*ALL)
    project.write("dags/sql/docs.md", "{% docs users %}Customers.{% enddocs %}")
    assert changed(runs.plan()) == {"users"} and runs.left_out == {"orders", "report"}


@only_datahub
def test_the_recipe_and_its_variables(project, runs, monkeypatch):
    monkeypatch.setenv("STAGE", "PROD")
    project.template(env="${STAGE}")
    runs.settle(*ALL)
    monkeypatch.setenv("STAGE", "DEV")
    assert runs.agree("status").json["counts"]["pending"] == 3


@only_datahub
def test_a_data_test(project, gms, runs):
    project.model("shop.users", columns={"id": {"tests": ["unique"]}}, sql=None)
    runs.settle(*ALL)
    (test,) = {entity for entity, _ in gms.aspects if entity.startswith("urn:li:assertion:")}
    gms.put(test, "status", {"removed": True})
    assert [change["action"] for change in runs.plan().changes("test")] == ["add"]

    project.model("shop.users", sql=None)
    runs.settle(*ALL)
    gms.put(test, "status", {"removed": False})
    assert [change["action"] for change in runs.plan().changes("test")] == ["remove"]


@only_openmetadata
def test_a_data_test_in_openmetadata(project, openmetadata, runs):
    project.model("shop.users", columns={"id": {"tests": ["unique"]}}, sql=None)
    runs.settle(*ALL)
    (cases,) = [entities for collection, entities in openmetadata.entities.items() if collection.endswith("testCases")]
    cases.clear()
    assert changed(runs.plan()) == {"users"}


@only_datahub
def test_a_deleted_tag(project, gms, runs):
    gms.put("urn:li:tag:gold", "tagProperties", {"name": "gold"})
    project.model("shop.users", tags=["gold"], sql=None)
    runs.settle(*ALL)
    gms.put("urn:li:tag:gold", "status", {"removed": True})
    assert runs.plan().outcomes["users"] == "skipped" and runs.left_out == {"orders", "report"}


@only_openmetadata
def test_tags_that_come_to_exclude_each_other(project, openmetadata, runs):
    openmetadata.add("classifications", "Metal", description="")
    for name in ("gold", "lead"):
        openmetadata.add("tags", name, classification="Metal", description="")
    project.model("shop.users", tags=["Metal.gold", "Metal.lead"], sql=None)
    runs.settle(*ALL)
    openmetadata.entities["classifications"]["Metal"]["mutuallyExclusive"] = True
    assert runs.plan().outcomes["users"] == "skipped"


@only_openmetadata
def test_a_new_limit_on_owners(project, openmetadata, runs):
    for name in ("sales", "data"):
        openmetadata.add("teams", name, teamType="Group")
    project.model("shop.users", owners=["sales", "data"], sql=None)
    runs.settle(*ALL)
    openmetadata.allows_one_team_only = True
    assert runs.plan().outcomes["users"] == "skipped"


@only_openmetadata
def test_keys_that_the_catalog_has_no_place_for_are_counted_every_time(project, runs):
    project.model("shop.users", links=[{"url": "https://example.com", "label": "More"}], sql=None)
    runs.settle("orders", "report")
    assert runs.plan().rules == ["not-supported"]


@only_datahub
def test_a_dbt_sibling(gms, runs):
    sibling = urn("shop.users").replace("bigquery", "dbt")
    gms.put(sibling, "schemaMetadata", {"fields": [{"fieldPath": "email"}]})
    gms.put(urn("shop.users"), "siblings", {"siblings": [sibling], "primary": False})
    runs.settle(*ALL)
    gms.edit_column(sibling, "email", description="The sibling's.")
    assert runs.plan().rules != [] and runs.left_out == {"orders", "report"}


@only_datahub
def test_a_table_that_a_wildcard_comes_to_match(project, ui, runs):
    ui.ingest("visits_eu", ["id", "email"])
    project.model("shop.users", sql="SELECT id, email FROM `shop.visits_*`")
    runs.settle(*ALL)
    ui.ingest("visits_us", ["id", "email"])
    assert changed(runs.plan()) == {"users"}


@only_datahub
def test_a_second_sidecar(project, runs):
    runs.settle(*ALL)
    project.model("shop.users", "Other.", at="dw1/others")
    assert runs.plan().outcomes["users"] == "skipped"


@only_datahub
def test_a_new_version_of_the_tool(runs, monkeypatch):
    runs.settle(*ALL)
    monkeypatch.setattr("catalog_sync.cache.store.tool_version", lambda: "next")
    runs.plan()
    assert not runs.left_out


@only_datahub
def test_an_older_checkout_does_not_settle_what_the_newer_one_will_write(project, ui, runs):
    runs.settle(*ALL)
    project.model("shop.users", "People.", sql=None)
    newer = project.commit()
    project.cli("run", "--catch-up")
    project.git("reset", "--hard", "HEAD~")
    for _ in range(2):
        assert not changed(runs.plan()) and "users" not in runs.left_out
    project.git("reset", "--hard", newer)
    project.git("revert", "--no-edit", "HEAD")
    assert changed(runs.plan()) == {"users"}


@only_datahub
@pytest.mark.parametrize("is_on_branch", [False, True])
def test_a_text_that_is_not_merged_yet_is_recorded_once_it_is(project, ui, runs, is_on_branch):
    runs.settle(*ALL)
    ui.edit(Slot("users", "", "description"), "People.")
    project.model("shop.users", "People.", {"email": "Theirs."}, sql=None)
    if is_on_branch:
        project.git("switch", "--create", "topic")
        project.commit()
    record = ui.record("users")
    project.cli("run", "--catch-up")
    assert ui.record("users") == record
    project.git("switch", "--force-create", "main")
    project.commit()
    project.cli("run", "--catch-up")
    assert ui.record("users") != record
