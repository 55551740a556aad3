"""The `datasets` of datasets.yml follow the same rules as a table's own values."""

import pytest
from datahub.ingestion.source.sql.sql_utils import gen_database_key, gen_schema_key

from catalog_sync.model.problem import Location
from catalog_sync.model.table import Table, TableName
from catalog_sync.warehouses.platforms import find_platform
from project import TEMPLATE, last_journal, tags, urn

EDITS = "editableContainerProperties"
VOCABULARY = {"tags": ["gold", "old"], "terms": ["Revenue"], "domains": ["sales", "ops"], "groups": ["platform"]}
EVERYTHING = {
    "description": "The shop",
    "owners": ["platform"],
    "tags": ["gold"],
    "terms": ["Revenue"],
    "links": [{"url": "https://example.com/runbook", "label": "Runbook"}],
    "domain": "sales",
}


class Shop:
    """The dataset `shop`, at the URN that DataHub's own source gave it."""

    def __init__(self, project, gms, orders):
        self._project, self._gms, self.settings = project, gms, {"vocabulary": VOCABULARY}
        self.urn = gms.get(orders, "container")["container"]

    def write(self, *others, **values):
        self._project.config(datasets=[{"dataset_id": "shop", **values}, *others], **self.settings)

    def commit(self, *others, **values):
        self.write(*others, **values)
        return self._project.commit()

    def publish(self, **values):
        commit = self.commit(**values)
        self._project.cli("run", "datasets.yml")
        return commit

    def edit(self, text):
        self._gms.put(self.urn, EDITS, {"description": text})

    @property
    def text(self):
        return (self._gms.get(self.urn, EDITS) or {}).get("description")

    @property
    def tags(self):
        return [tag["tag"].split(":")[-1] for tag in (self._gms.get(self.urn, "globalTags") or tags())["tags"]]


@pytest.fixture
def shop(project, gms, orders):
    return Shop(project, gms, orders)


def outcomes(result):
    return {table["name"].removeprefix("my-project."): table["outcome"] for table in result.json["tables"]}


def test_every_kind_is_planned_published_once_and_undone(project, gms, shop):
    shop.commit(**EVERYTHING)
    gms.written.clear()
    plan = project.text("plan", "--base", "HEAD~").stdout
    assert "my-project.shop  datasets.yml" in plan and "(dataset)" in plan and "Datasets: 1 to change." in plan
    assert "Tables" not in plan and not gms.written

    result = project.cli("run", "--base", "HEAD~")
    journal = last_journal(project)
    assert outcomes(result) == {"shop": "changed"} and result.rules == []
    assert (shop.text, shop.tags) == ("The shop", ["gold"])
    assert gms.get(shop.urn, "ownership")["owners"][0]["owner"] == "urn:li:corpGroup:platform"
    assert gms.get(shop.urn, "glossaryTerms")["terms"][0]["urn"] == "urn:li:glossaryTerm:Revenue"
    assert gms.get(shop.urn, "institutionalMemory")["elements"][0]["description"] == "Runbook"
    assert gms.get(shop.urn, "domains")["domains"] == ["urn:li:domain:sales"]
    gms.written.clear()
    for selector in (["--base", "HEAD~"], ["--catch-up"], ["datasets.yml"]):
        assert outcomes(project.cli("run", *selector))["shop"] == "unchanged"
    assert not gms.written

    undone = project.cli("undo", journal)
    assert outcomes(undone) == {"shop": "changed"} and len(undone.changes()) == 6
    assert "would-republish" in undone.rules
    assert (shop.text, shop.tags, gms.get(shop.urn, "domains")["domains"]) == (None, [], [])


def test_a_change_wins_only_for_what_it_altered(project, gms, shop):
    shop.publish(description="First", tags=["old"])
    shop.edit("A steward's")
    shop.commit(description="First", tags=["gold"])
    result = project.cli("run", "--base", "HEAD~")
    drift = result.problem("drift")
    assert (shop.text, shop.tags, outcomes(result)) == ("A steward's", ["gold"], {"shop": "drift"})
    assert "the dataset's description" in drift["message"] and drift["value"]["who"] == "steward"
    assert drift["location"]["path"] == "datasets.yml" and drift["location"]["line"] > 1

    shop.commit(description="Second", tags=["gold"])
    (change,) = project.cli("run", "--base", "HEAD~").changes()
    assert (shop.text, change["edit"]["who"]) == ("Second", "steward")


@pytest.mark.parametrize(
    ("arguments", "settings", "text"),
    [
        ([], {}, "Git's"),
        (["datasets.yml"], {}, "Git's"),
        (["--catch-up"], {"on_drift": "overwrite"}, "Git's"),
        (["--catch-up"], {}, "A steward's"),
        (["dags/sql/dw1/orders.yml"], {"on_drift": "overwrite"}, "A steward's"),
    ],
)
def test_which_runs_overwrite_an_edit(project, shop, arguments, settings, text):
    shop.settings |= settings
    shop.commit(description="Git's")
    shop.edit("A steward's")
    project.cli("run", *arguments)
    assert shop.text == text


def test_catch_up_replaces_older_values_from_git_and_shared_text(project, shop):
    project.write("dags/sql/docs.md", "{% docs shop %}First{% enddocs %}")
    shop.publish(description='{{ doc("shop") }}', tags=["old"])
    project.write("dags/sql/docs.md", "{% docs shop %}Second{% enddocs %}")
    project.commit()
    assert outcomes(project.cli("run", "--base", "HEAD~")) == {"shop": "changed"} and shop.text == "Second"
    shop.commit(description="Third", tags=[])
    project.cli("run", "--catch-up")
    assert (shop.text, shop.tags) == ("Third", [])


def test_renaming_the_recipe_alters_nothing(project, shop):
    shop.publish(description="Git's")
    shop.edit("A steward's")
    project.git("mv", TEMPLATE, "renamed.yml")
    shop.settings["recipe"] = "renamed.yml"
    shop.commit(description="Git's")
    assert outcomes(project.cli("run", "--base", "HEAD~"))["shop"] == "drift" and shop.text == "A steward's"


def test_text_that_this_tool_wrote_from_no_commit_is_no_edit(project, shop):
    shop.commit(description="Committed")
    shop.write(description="Never committed")
    project.cli("run", "datasets.yml")
    project.git("checkout", "datasets.yml")
    result = project.cli("run", "--catch-up")
    assert result.rules == [] and [(change["new"], change["edit"]) for change in result.changes()] == [
        ("Committed", None)
    ]


def test_an_older_checkout_takes_nothing_back(project, shop):
    shop.commit(description="First")
    older = shop.publish(description="Second", tags=["gold"])
    shop.publish(description="First", tags=[])
    project.git("checkout", older)
    assert "later commit" in project.cli("run", "--catch-up").json["problems"][0]["message"]
    assert (shop.text, shop.tags) == ("First", [])


@pytest.mark.parametrize("entries", [[], [{"dataset_id": "shop"}]])
def test_removed_values_are_kept_until_they_are_to_be_withdrawn(project, gms, shop, entries):
    shop.publish(description="The shop", tags=["gold"])
    gms.put(shop.urn, "globalTags", {"tags": gms.get(shop.urn, "globalTags")["tags"] + tags("theirs")["tags"]})
    project.config(datasets=entries)
    project.commit()
    result = project.cli("run", "--base", "HEAD~")
    assert sorted(result.rules) == ["description-kept", "value-kept"] and shop.text == "The shop"
    assert "datasets.yml no longer describes my-project.shop" in result.problem("description-kept")["message"]

    project.config(datasets=entries, on_removed="withdraw", max_clears=1)
    project.commit()
    assert outcomes(project.cli("run", "--catch-up", expect=1))["shop"] == "held" and shop.text == "The shop"
    project.cli("run", "--catch-up", "--force")
    assert (shop.text, shop.tags) == (None, ["theirs"])
    assert ("shop" in outcomes(project.cli("run", "--catch-up"))) == bool(entries)


def test_clears_of_tables_and_datasets_count_together(project, shop):
    shop.settings["max_clears"] = 1
    project.model("shop.orders", "Orders")
    shop.commit(description="The shop")
    project.cli("run", "--catch-up")
    project.model("shop.orders", "")
    shop.commit(description="")
    assert outcomes(project.cli("run", "--base", "HEAD~", expect=1)) == {"shop.orders": "held", "shop": "held"}
    project.cli("run", "--base", "HEAD~", "--force")
    assert shop.text == ""


def test_a_dataset_is_pending_until_it_is_ingested(project, gms, bigquery, shop):
    shop.commit({"dataset_id": "Later", "description": "New"}, description="The shop")
    gms.written.clear()
    result = project.cli("run", "--base", "HEAD~")
    assert outcomes(result) == {"shop": "changed", "Later": "pending"} and result.rules == ["pending-dataset"]
    assert {at for at, _ in gms.written if ":container:" in at} == {shop.urn}
    bigquery.add("Later.items", {"id": "INTEGER"})
    project.model("Later.items")
    project.commit()
    assert outcomes(project.cli("plan", "--catch-up"))["Later"] == "changed"
    project.cli("run", "--catch-up")
    assert gms.get(gms.get(urn("Later.items"), "container")["container"], EDITS) == {"description": "New"}


def test_one_bad_dataset_holds_back_nothing_else(project, gms, shop):
    project.model("shop.orders", "Orders")
    shop.commit({"dataset_id": "other", "tags": ["unheard-of"]}, description="The shop")
    result = project.cli("run", "--base", "HEAD~", expect=1)
    assert outcomes(result) == {"shop.orders": "changed", "shop": "changed", "other": "failed"}
    shop.commit({"dataset_id": "not.a.name"}, description="Second")
    result = project.cli("run", "--catch-up")
    assert outcomes(result) == {"shop.orders": "unchanged", "shop": "changed", "not.a.name": "skipped"}


def test_a_bad_default_still_fails_its_table_and_no_dataset(project, shop):
    shop.settings["defaults"] = {"tags": ["unheard-of"]}
    shop.commit(description="The shop")
    result = project.cli("run", "--base", "HEAD~", expect=1)
    assert outcomes(result) == {"shop.orders": "failed", "shop": "changed"}


@pytest.mark.parametrize(
    ("entry", "rule", "code"),
    [
        ("{dataset_id: shop, project_id: my-project}", "duplicate-key", 1),
        ("{dataset_id: a, descripton: A}", "unknown-key", 2),
        ("{description: A}", "missing-key", 2),
        ("{dataset_id: my-project.a}", "invalid-name", 1),
        ("{dataset_id: a, project_id: elsewhere}", "denied-by-template", 1),
        ("{dataset_id: a, recipe: other.yml}", "config", 1),
        ("""{dataset_id: a, description: '{{ doc("nowhere") }}'}""", "unknown-doc", 1),
    ],
)
def test_validate_names_the_line_and_the_fix(project, entry, rule, code):
    project.template(project_ids=["my-project"])
    project.write("datasets.yml", f"directories: [dw1]\ndatasets:\n  - dataset_id: shop\n  - {entry}\n")
    problem = project.cli("validate", expect=code).problem(rule)
    assert (problem["location"]["path"], problem["location"]["line"]) == ("datasets.yml", 4) and problem["fix"]


def test_stages_name_the_dataset_with_their_own_variables(project, shop, monkeypatch):
    project.template(project_ids=["${WAREHOUSE_PROJECT}"])
    shop.commit(description="The shop")
    assert "1 dataset and 0 sidecars valid" in project.text("validate", "datasets.yml").stdout
    monkeypatch.setenv("WAREHOUSE_PROJECT", "my-project")
    for stage in ("recipe", "ingest", "publish", "publish"):
        result = project.cli(stage)
    assert outcomes(result) == {"shop": "unchanged"} and shop.text == "The shop"
    assert result.json["scopes"] == [{"project": "my-project", "env": "PROD"}]
    shop.write(description="Not validated")
    assert project.cli("publish", expect=1).rules == ["stage-order"]


def test_the_action_plans_and_publishes_a_change_of_only_datasets(project, actions, github, slack, shop):
    actions.branch(7)
    shop.write(description="The shop")
    summary = actions.pull_request(7).summary
    assert "add text of the dataset" in summary and "orders" not in summary and shop.text is None
    assert "add text of the dataset" in str(github.comments) and "add text of the dataset" in str(slack.messages)
    actions.push(actions.merge(7))
    assert shop.text == "The shop" and "`my-project.shop` synced" in str(slack.messages)


def test_one_job_of_a_matrix_takes_the_datasets(project, actions, shop):
    project.model("shop.items", at="dw2/items")
    shop.settings["directories"] = ["dw1", "dw2"]
    shop.commit(description="The shop")
    actions.run("schedule", "main", "--directory", "dags/sql/dw2")
    assert shop.text is None
    actions.run("schedule", "main", "--directory", "dags/sql/dw1")
    assert shop.text == "The shop"


@pytest.mark.parametrize("instance", [None, "Replica"])
def test_schemas_and_databases_have_the_urns_of_the_sql_sources(instance):
    config, place = {"database": "Shop", "env": "dev", "platform_instance": instance}, Location("")
    postgres, mysql = (find_platform(name, config, place) for name in ("postgres", "mysql"))
    schema, database = (Table(TableName("", name, ""), place, is_dataset=True) for name in ("Ventes_é", "Shop"))
    assert postgres.dataset(schema)[1] == gen_schema_key("Shop", "Ventes_é", "postgres", instance, "DEV").as_urn()
    assert mysql.dataset(database)[1] == gen_database_key("Shop", "mysql", instance, "DEV").as_urn()
