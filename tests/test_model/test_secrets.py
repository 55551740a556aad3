"""A secret's variable is refused where no secret belongs, and its value is hidden in whatever is written."""

import json
import re

import pytest

from catalog_sync import api
from project import everything_saved, last_journal, urn
from standins.bigquery import table_name
from standins.gms import TOKEN, is_write, refusal
from weeks.commits import Slot

VARIABLE = "${DATAHUB_GMS_TOKEN}"


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("datasets.yml", {"sql": {"vars": {"project": VARIABLE}}}),
        ("datasets.yml", {"directories": [{"path": "dw1", "sql": {"params": {"token": [f"a_{VARIABLE}"]}}}]}),
        ("datasets.yml", {"sql": {"default_dataset": "${UNSET:-$DATAHUB_GMS_TOKEN}"}}),
        ("templates/bigquery-recipe.template.yml", {"project_ids": [VARIABLE]}),
        ("templates/bigquery-recipe.template.yml", {"project_on_behalf": "$DATAHUB_GMS_TOKEN"}),
    ],
)
def test_a_secrets_variable_is_refused_where_no_secret_belongs(project, gms, file, settings):
    (project.config if file == "datasets.yml" else project.template)(**settings)
    project.model("shop.orders", sql="SELECT 1 FROM `{{ var.value.project }}.a.b`")
    result = project.cli("validate", expect=2)
    assert result.problem("secret-misplaced")["location"]["path"] == file
    assert TOKEN not in result.stdout + result.stderr + everything_saved(project)


def test_a_key_that_is_no_secret_and_a_password_that_is_a_word_change_nothing(project, gms, orders, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "billing")
    monkeypatch.setenv("POSTGRES_PASSWORD", "orders")
    project.config(sql={"vars": {"key": "${PARTITION_KEY}"}})
    project.cli("validate", project.model("shop.orders", "All orders, by billing."))
    assert project.cli("publish").changes()[0]["new"] == "All orders, by billing."
    assert project.journal()[-1]["urn"] == orders


def test_a_secret_that_somebody_pasted_into_the_catalog_is_never_passed_on(
    project, gms, orders, actions, github, slack
):
    gms.put(orders, "editableDatasetProperties", {"description": f"Use {TOKEN}", "name": TOKEN})
    project.model("shop.orders", "Ours")
    outputs = [project.text(*command).stdout for command in (["show", "orders"], ["plan", "--events", "events.json"])]
    outputs.append(project.cli("plan").stdout)
    assert (project.root / "events.json").read_text() == "[]\n"
    (project.root / "events.json").unlink()
    outputs.append(repr(api.run(catch_up=False)))
    outputs.append(everything_saved(project))
    gms.put(orders, "editableDatasetProperties", {"description": f"Use {TOKEN}"})
    actions.branch(1)
    result = actions.pull_request(1)
    outputs += [result.stdout, result.summary, *github.ours(1), slack.messages[-1]["text"]]
    assert [text for text in outputs if TOKEN[:12] in text or "***" not in text] == []


@pytest.mark.slow
def test_a_dbt_name_cannot_come_from_a_secret(project, gms, dbt):
    project.write("dags/sql/dw1/dbt_project.yml", "name: shop\nprofile: shop")
    source = (
        "{name: raw, tables: [{name: hits, identifier: \"{{ env_var('DATAHUB_GMS_TOKEN') }}\", description: Text}]}"
    )
    project.write("dags/sql/dw1/models/schema.yml", f"sources: [{source}]")
    result = project.cli("import", "dbt", "dags/sql/dw1", "--dataset", "shop")
    assert result.json["files"] == [] and "needs a secret" in result.problem("not-imported")["message"]


@pytest.mark.parametrize("variable", ["GCP_SA_KEY", "GCP_SECRET"])
def test_only_the_private_fields_of_a_json_key_are_hidden(project, gms, orders, account, monkeypatch, variable):
    monkeypatch.setenv(variable, json.dumps({**account, "project_id": "my-project"}, indent=2))
    public, private = account["client_email"], account["private_key"].splitlines()[1]
    gms.put(orders, "editableDatasetProperties", {"description": f"{public} has {private}"})
    project.cli("validate", project.model("shop.orders", "Ours"))
    assert project.cli("publish").changes()[0]["old"] == f"{public} has ***"
    assert private not in everything_saved(project)


def test_a_variable_that_is_not_set_is_no_secret(project):
    project.cli("validate", project.model("shop.orders"))
    project.cli("recipe")
    assert project.saved("recipe.yml")["sink"]["config"]["token"] == VARIABLE


def test_undo_restores_text_that_holds_the_value_of_a_harmless_variable(project, gms, orders, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "order_created_at_utc")
    gms.put(orders, "editableDatasetProperties", {"description": "Partitioned by order_created_at_utc."})
    project.cli("run", project.model("shop.orders", "Ours"))
    project.cli("undo", last_journal(project))
    assert gms.description(orders) == "Partitioned by order_created_at_utc."


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SECRET_MANAGER_PROJECT", "acme-prod-01"),
        ("DB_PASSWORD", "acme-prod-01"),
        ("DB_PASSWORD", "orders_2024"),
        ("DB_PASSWORD", "total_2024"),
    ],
)
def test_urns_names_and_paths_are_never_hidden(project, gms, bigquery, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    project.template(project_ids=["acme-prod-01"])
    bigquery.add("acme-prod-01.shop.orders_2024", {"total_2024": "INTEGER"})
    project.model("shop.orders_2024", "Text", {"total_2024": "Text"})
    printed = [project.cli(stage).stdout for stage in ("validate", "recipe", "ingest", "publish")]
    saved = [str(project.saved(name)) for name in ("targets.json", "recipe.yml", "report.json")]
    assert [text for text in printed + saved if "***" in text] == []
    project.cli("undo", last_journal(project))
    table = urn("acme-prod-01.shop.orders_2024")
    assert (gms.description(table), gms.shown(table)) == (None, {"total_2024": None})


def test_a_quotation_that_is_cut_short_holds_no_part_of_a_secret(project, gms, orders):
    gms.put(orders, "editableDatasetProperties", {"description": f"{'word ' * 21}{TOKEN} and more"})
    project.model("shop.orders", "Ours")
    result = project.cli("run", "--catch-up")
    assert "word word" in result.problem("drift")["message"]
    assert TOKEN[:6] not in result.stdout + everything_saved(project)


def test_a_servers_answer_that_is_cut_short_holds_no_part_of_a_secret(project, gms, orders):
    gms.faults.append(lambda request: refusal(422, f"{'word ' * 197}{TOKEN}") if is_write(request) else None)
    result = project.cli("run", project.model("shop.orders", "Ours"), expect=3)
    assert "word word" in result.problem("catalog-refused")["message"]
    assert TOKEN[:6] not in result.stdout + everything_saved(project)


@pytest.mark.parametrize("file", ["datasets.yml", "templates/bigquery-recipe.template.yml"])
@pytest.mark.parametrize(
    "sink", [{"token": "${DATAHUB_PAT}"}, {"extra_headers": {"Authorization": "Bearer ${DATAHUB_PAT:-none}"}}]
)
def test_the_sinks_token_is_refused_under_any_name(project, gms, monkeypatch, file, sink):
    monkeypatch.delenv("DATAHUB_GMS_TOKEN")
    monkeypatch.setenv("DATAHUB_PAT", TOKEN)
    project.template(sink=sink, project_ids=["my-project" if file == "datasets.yml" else "${DATAHUB_PAT}"])
    project.config(lineage=True, sql={"vars": {"project": "${DATAHUB_PAT}" if file == "datasets.yml" else "other"}})
    project.model("shop.orders", sql="SELECT 1 FROM `{{ var.value.project }}.a.b`")
    result = project.cli("validate", expect=2)
    assert result.problem("secret-misplaced")["location"]["path"] == file
    assert TOKEN not in result.stdout + result.stderr + everything_saved(project)


def test_a_variable_in_an_ordinary_header_may_name_the_project(project, gms, monkeypatch):
    monkeypatch.setenv("PROJECT", "acme-prod-01")
    project.template(sink={"extra_headers": {"x-project": "${PROJECT}"}}, project_ids=["${PROJECT}"])
    project.model("shop.orders")
    assert project.cli("validate").json["tables"][0]["name"] == "acme-prod-01.shop.orders"


PASTED = f"Ask with {TOKEN}, or ***stop***."


def test_no_import_or_draft_writes_a_pasted_secret_into_a_sidecar(project, gms, bigquery, orders):
    stamp = {"time": 1, "actor": "urn:li:corpuser:steward"}
    project.config(vocabulary={"properties": ["how"]})
    project.cli("run")
    gms.put(orders, "editableDatasetProperties", {"description": PASTED})
    gms.edit_column(orders, "id", description=PASTED)
    gms.edit_column(orders, "note", description="Harmless")
    link = {"url": f"https://example.com/?key={TOKEN}", "description": "Runbook", "createStamp": stamp}
    gms.put(orders, "institutionalMemory", {"elements": [link]})
    gms.put(orders, "deprecation", {"deprecated": True, "note": PASTED, "actor": stamp["actor"]})
    assigned = {"propertyUrn": "urn:li:structuredProperty:how", "values": [{"string": PASTED}]}
    gms.put(orders, "structuredProperties", {"properties": [assigned]})
    bigquery.add("shop.orders", {"email": f"STRING: {PASTED}"})
    assert project.cli("import", "catalog").rules == ["not-imported"] * 5
    assert "not-imported" in project.cli("draft", "dags/sql/dw1/orders.sql").rules
    sidecar = (project.root / "dags/sql/dw1/orders.yml").read_text()
    assert "Harmless" in sidecar and TOKEN not in sidecar and "***" not in sidecar


@pytest.mark.parametrize("journal", ["current", "from an earlier release"])
@pytest.mark.parametrize("column", ["", "id"])
def test_undo_takes_a_masked_text_from_the_catalogs_versions(project, bigquery, ui, monkeypatch, column, journal):
    monkeypatch.setenv("SOME_TOKEN", TOKEN)
    bigquery.add("shop.sales", {"id": "STRING"})
    ui.ingest("sales", ["id"])
    ui.edit(slot := Slot("sales", column, "description"), PASTED)
    project.cli("run", project.model("shop.sales", "Ours", {"id": "Ours"}))
    file = last_journal(project)
    if journal != "current":
        file.write_text(re.sub(r', "masked": \w+', "", file.read_text()))
    assert "not-undone" not in project.cli("undo", file, "--dry-run").rules + project.cli("undo", file).rules
    assert ui.read("sales") == {slot: PASTED} and TOKEN not in everything_saved(project)


def test_undo_leaves_a_masked_value_that_no_version_has(project, gms, bigquery, orders):
    project.config(persist_docs=True)
    bigquery.tables[table_name("shop.orders")]["description"] = PASTED
    gms.edit_column(orders, "id", description=PASTED)
    gms.put(orders, "editableDatasetProperties", {"description": "***Bold***, and no secret"})
    project.cli("run", project.model("shop.orders", "Ours", {"id": "Ours"}))
    gms.history.clear()
    result = project.cli("undo", last_journal(project))
    assert [
        "secret" in problem["message"] for problem in result.json["problems"] if problem["rule"] == "not-undone"
    ] == [True] * 2
    assert gms.shown(orders)["id"] == bigquery.tables[table_name("shop.orders")]["description"] == "Ours"
    assert gms.description(orders) == "***Bold***, and no secret"


def test_no_event_is_saved_with_a_mask_in_it(project, gms, bigquery, orders):
    gms.edit_column(orders, "id", description=PASTED)
    bigquery.add("shop.items", {"id": "STRING"})
    for name in ("orders", "items"):
        project.model(f"shop.{name}", "Ours")
    result = project.cli("plan", "--events", "events.json")
    events = (project.root / "events.json").read_text()
    assert "shop.orders" in result.problem("events-not-saved")["message"]
    assert "shop.items" in events and not any(text in events for text in ("shop.orders", "***", TOKEN))
