"""A secret's variable is refused where no secret belongs, and its value is hidden in whatever is written."""

import pytest

from catalog_sync import api
from standins.gms import TOKEN
from test_privacy import everything_saved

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
    outputs += [project.cli("plan").stdout, (project.root / "events.json").read_text()]
    (project.root / "events.json").unlink()
    outputs.append(repr(api.run(catch_up=False)))
    outputs.append(everything_saved(project))
    gms.put(orders, "editableDatasetProperties", {"description": f"Use {TOKEN}"})
    actions.branch(1)
    result = actions.pull_request(1)
    outputs += [result.stdout, result.summary, *github.ours(1), slack.messages[-1]["text"]]
    assert [text for text in outputs if TOKEN[:12] in text or "***" not in text] == []


def test_a_dbt_name_cannot_come_from_a_secret(project, gms):
    project.write("dags/sql/dw1/dbt_project.yml", "name: shop")
    source = (
        "{name: raw, tables: [{name: hits, identifier: \"{{ env_var('DATAHUB_GMS_TOKEN') }}\", description: Text}]}"
    )
    project.write("dags/sql/dw1/models/schema.yml", f"sources: [{source}]")
    result = project.cli("import", "dbt", "dags/sql/dw1", "--dataset", "shop")
    assert (result.json["files"], result.rules) == ([], ["not-imported"])
