"""The other commands, the action and the move from DataHub, with OpenMetadata as the catalog."""

from html import unescape

import pytest
import yaml

from events import pull_url
from events.jobs import Jobs
from project import TEMPLATE, everything_saved, last_journal, tags
from standins.openmetadata import READ_TOKEN, TOKEN, columns_of

WORKFLOW = ".github/workflows/catalog-sync.yaml"


def test_a_catalog_imported_from_datahub_has_the_same_text_owners_and_tags_in_openmetadata(
    project, gms, orders, request
):
    text = "One row per `order_id` & day: a<b, {{ ds }} 😀"
    for urn, aspect, value in [
        ("urn:li:tag:pii", "tagProperties", {"name": "pii"}),
        ("urn:li:tag:gold", "tagProperties", {"name": "gold"}),
        ("urn:li:corpGroup:data", "corpGroupInfo", {"displayName": "data"}),
        (orders, "editableDatasetProperties", {"description": text}),
        (orders, "globalTags", tags("gold")),
        (orders, "ownership", {"owners": [{"owner": "urn:li:corpGroup:data", "type": "TECHNICAL_OWNER"}]}),
    ]:
        gms.put(urn, aspect, value)
    gms.edit_column(orders, gms.fields(orders)["billing.city"]["fieldPath"], description=text, globalTags=tags("pii"))
    project.cli("import", "catalog")

    def shown():
        values = project.cli("show", "orders").json["values"]
        return {(value["kind"], value["column"], value["value"].removeprefix("catalog-sync.")) for value in values}

    in_datahub, server = shown(), request.getfixturevalue("openmetadata")
    project.config(vocabulary={"tags": ["pii", "gold"], "groups": ["data"]})
    project.cli("run")
    assert shown() == in_datahub
    stored = server.stored("shop.orders")
    city = columns_of(stored)["billing.city"]
    assert unescape(stored["description"]).replace("<!-- -->", "") == city["description"] == text
    assert [tag["tagFQN"] for tag in (*stored["tags"], *city["tags"])] == ["catalog-sync.gold", "catalog-sync.pii"]
    assert [(owner["type"], owner["name"]) for owner in stored["owners"]] == [("team", "data")]


def test_init_writes_a_project_and_a_workflow_that_need_nothing_of_datahub(project, server):
    for path in ("datasets.yml", TEMPLATE):
        (project.root / path).unlink()
    project.write("dags/sql/shop/orders.sql", "SELECT 1 AS id")
    result = project.text("init", "--catalog", "openmetadata", "--service", "bq", "--project", "my-project")
    workflow = (project.root / WORKFLOW).read_text()
    assert "DATAHUB" not in workflow + (project.root / TEMPLATE).read_text() + result.stdout
    variables = [job["steps"][1]["env"] for job in yaml.safe_load(workflow)["jobs"].values()]
    assert [
        (job_variables["OPENMETADATA_URL"], job_variables["OPENMETADATA_TOKEN"]) for job_variables in variables
    ] == [
        ("${{ vars.OPENMETADATA_URL }}", f"${{{{ secrets.OPENMETADATA_{name} }}}}") for name in ("READ_TOKEN", "TOKEN")
    ]
    server.edit("shop.orders", description="Theirs")
    project.cli("import", "catalog")
    assert "Theirs" in (project.root / "dags/sql/shop/orders.yml").read_text()
    assert project.cli("run").changes() == []
    project.cli("init", "--catalog", "openmetadata", "--platform", "mysql", expect=2)


@pytest.mark.parametrize("catalog", [{"type": "openmetadata"}, {"type": "datahub", "service": "bq"}, {"type": "atlas"}])
def test_a_faulty_catalog_key_is_a_configuration_error(project, catalog):
    project.config(catalog=catalog)
    assert project.cli("validate", expect=2).json["problems"][0]["location"]["path"] == "datasets.yml"


def test_the_action_plans_with_the_reading_token_and_publishes_after_the_merge(
    project, server, github, slack, tmp_path, monkeypatch
):
    project.model("shop.orders")
    project.commit()
    actions, thread = Jobs(project, github, tmp_path, monkeypatch), slack.card(pull_url(12))
    actions.branch(12)
    project.model("shop.orders", "One row per order.")
    monkeypatch.setenv("OPENMETADATA_TOKEN", "")  # as for a pull request from a fork
    actions.pull_request(12, head_repository="stranger/warehouse")
    monkeypatch.setenv("OPENMETADATA_TOKEN", READ_TOKEN)
    actions.pull_request(12)
    monkeypatch.setenv("OPENMETADATA_TOKEN", TOKEN)
    result = actions.push(actions.merge(12))
    comment, reply = "".join(github.ours(12)), slack.ours(thread)[-1]
    assert "One row per order." in comment and f"{server.url}/table/bq.my-project.shop.orders" in comment + reply
    assert server.stored("shop.orders")["description"] == "One row per order."
    assert TOKEN not in everything_saved(result.job) + result.stdout + comment + reply


def test_no_command_shows_a_urn_or_names_datahub(project, server):
    project.model(
        "shop.orders",
        "Orders",
        {"id": {"tags": ["Sensitive"]}},
        owners=["data"],
        upstream=["shop.gone"],
        domain="sales",
    )
    project.config(vocabulary={"domains": ["sales", "other"]})
    project.commit()
    project.cli("run")
    journal = last_journal(project)
    server.edit("shop.orders", description="Theirs", domains=[server.reference("domains", "other")])
    commands = [
        "plan --catch-up",
        "import catalog --edits --dry-run",
        "plan",
        "status",
        "show orders",
        "show shop.gone",
        "coverage",
        "coverage --todo",
        "impact orders",
    ]
    for command in (*commands, "check orders", "doctor", "import catalog --dry-run", f"undo {journal}"):
        result = project.text(*command.split())
        shown = (result.stdout + result.stderr).lower()
        assert result.code == ("gone" in command) and "urn:" not in shown and "datahub" not in shown, command


@pytest.mark.parametrize(
    ("variable", "value", "code", "said"),
    [
        ("OPENMETADATA_TOKEN", TOKEN, 0, "a write from an outdated read is refused"),
        ("OPENMETADATA_TOKEN", READ_TOKEN, 3, "EditAll"),
        ("OPENMETADATA_TOKEN", "expired-token", 3, "has not expired"),
        ("OPENMETADATA_TOKEN", "", 2, "Set OPENMETADATA_TOKEN"),
        ("OPENMETADATA_URL", "{url}", 3, "must end in /api"),
        ("OPENMETADATA_URL", "", 2, "does not set `OPENMETADATA_URL`"),
    ],
)
def test_doctor_says_what_to_change_and_changes_nothing(project, server, monkeypatch, variable, value, code, said):
    monkeypatch.setenv(variable, value.format(url=server.url))
    project.model("shop.orders")
    assert said in project.cli("doctor", expect=code).stdout
    assert server.stored("shop.orders")["version"] == 0.1


def test_local_keeps_using_the_embedded_catalog(project, server):
    project.model("shop.orders", "Orders", sql="SELECT 1 AS id")
    assert project.cli("run", "--local").outcomes == {"orders": "changed"} and not server.requests
