"""`draft`, `confirm` and `import catalog` in a dbt project. Most tests share one run of dbt, as a saved manifest."""

import json

import pytest
import yaml

from events.jobs import Jobs
from project import tags, urn
from test_authoring.dbt_project import dbt_parse

SCHEMA = "dw/models/schema.yml"
IGNORE = "dw/.dbtignore"
EDITS = ("import", "catalog", "--edits")
TYPED = """\
version: 2
models:
  # The heart of it
  - name: orders
    description:   'Orders.'  # short
    config: {meta: {catalog_sync: {tags: [core]}}}
    columns:
      - {name: id, description: '{{ doc("id") }}'}
      - name: note
        description: >
          What the buyer
          typed.
      - {name: email, description: '{{ doc("id") }}'}
      - name: billing
  - name: people
    description: People.
sources:
  - name: web
    schema: shop
    tables: [{name: hits, description: Loaded.}]
""".replace("\n", "\r\n")
FILES = {
    "dw/dbt_project.yml": "name: shop\nprofile: shop\n",
    SCHEMA: TYPED,
    "dw/models/docs.md": "\n{% docs id %}The key.{% enddocs %}",
    "dw/models/orders.sql": "SELECT 1 AS id, 'a' AS note, 'b' AS email, 'c' AS billing",
    "dw/models/people.sql": "SELECT 1 AS id",
    "dw/models/step.sql": "{{ config(materialized='ephemeral') }} SELECT 1 AS id",
    "dw/models/scores [1]/scores.py": "def model(dbt, session):\n    return dbt.ref('people')\n",
    "dw/seeds/countries.csv": "code,name\nFR,France\n",
}
SETTINGS = {"root": "dw", "defaults": {"dataset_id": "shop"}, "vocabulary": {"tags": ["core"]}}


@pytest.fixture(scope="module")
def manifest(dbt, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for path, text in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return dbt_parse(folder / "dw", "--warn-error")


@pytest.fixture
def shop(project, gms, bigquery, manifest, set_up_once):
    def publish():
        for path, text in FILES.items():
            project.write(path, text.encode())
        project.write("manifest.json", manifest)
        project.config(**SETTINGS, directories=["models"], manifest="manifest.json")
        columns = {"id": "INTEGER", "note": "STRING", "email": "STRING", "billing": "STRING"}
        bigquery.add("shop.orders", columns)
        for name in ("people", "hits", "scores"):
            bigquery.add(f"shop.{name}", {"id": "INTEGER"})
        bigquery.add("shop.countries", {"code": "STRING", "name": "STRING"})
        project.commit()
        project.cli("run")

    set_up_once(publish)
    return project


def read(project, path):
    return yaml.safe_load((project.root / path).read_text())


def typed(project):
    return (project.root / SCHEMA).read_bytes().decode()


def listed(project):
    return [line for line in (project.root / IGNORE).read_text().splitlines() if not line.startswith("#")]


def describe(gms, table, text):
    gms.put(urn(f"shop.{table}"), "editableDatasetProperties", {"description": text})


@pytest.mark.parametrize("command", [EDITS, EDITS[:2]])
def test_an_edit_changes_its_one_value_in_dbts_yaml(shop, gms, command):
    describe(gms, "orders", "All orders.")
    describe(gms, "people", "Buyers.")
    gms.edit_column(urn("shop.orders"), "note", description="Free text.")
    (preview,) = shop.cli(*command, "--dry-run").json["files"]
    assert all(text in preview["diff"] for text in ("All orders.", "Buyers.", "Free text.")) and typed(shop) == TYPED

    result = shop.cli(*command)
    expected = TYPED.replace("Orders.", "All orders.").replace("People.", "Buyers.")
    assert typed(shop) == expected.replace("What the buyer\r\n          typed.", "Free text.")
    assert shop.git("status", "--short") == f"M {SCHEMA}" and result.json["descriptions"] == 3 and result.rules == []


@pytest.mark.parametrize("command", [EDITS, EDITS[:2]])
def test_text_in_a_docs_block_is_listed_with_its_place(shop, gms, command):
    gms.edit_column(urn("shop.orders"), "email", description="Where receipts go.")
    problem = shop.cli(*command).problem("not-imported")
    assert "dw/models/docs.md:2" in problem["message"] and "Where receipts go." in problem["message"]
    assert shop.git("status", "--short") == ""


def test_a_text_that_changed_since_the_manifest_is_not_overwritten(shop, gms):
    shop.write(SCHEMA, TYPED.replace("People.", "Mine.").encode())
    describe(gms, "people", "Buyers.")
    assert "as dbt last read it" in shop.cli(*EDITS).problem("not-imported")["message"]
    assert "Mine." in typed(shop)


def test_where_a_sidecar_has_the_text_the_sidecar_is_edited(shop, gms):
    sidecar = shop.write("dw/models/people.yml", "version: 1\ntable: {name: people, description: Ours.}\n")
    shop.commit()
    shop.cli("run", sidecar)
    describe(gms, "people", "Buyers.")
    shop.cli(*EDITS)
    assert read(shop, sidecar)["table"]["description"] == "Buyers." and typed(shop) == TYPED
    assert listed(shop) == ["/models/people.yml"]


def test_import_puts_into_a_sidecar_only_what_dbt_lacks(shop, gms):
    gms.put("urn:li:tag:pii", "tagProperties", {"name": "pii"})
    gms.put(urn("shop.orders"), "globalTags", tags("core", "pii"))
    gms.edit_column(urn("shop.orders"), "billing", description="Where the bill goes.")
    gms.edit_column(urn("shop.hits"), "id", description="A hit.")
    result = shop.cli("import", "catalog", "--include-ingested")
    billing = {"name": "billing", "description": "Where the bill goes."}
    assert read(shop, "dw/models/orders.yml") == {"version": 1, "table": {"name": "orders"}, "columns": [billing]}
    assert read(shop, "dw/models/sources/web/hits.yml")["table"] == {"name": "hits", "external": True}
    assert f"{SCHEMA}:4" in result.problem("not-imported")["message"], "a sidecar's tags would replace dbt's"
    assert listed(shop) == ["/models/orders.yml", "/models/sources/web/hits.yml"]
    assert shop.cli("plan").changes("description") == [] and shop.cli("import", "catalog").json["files"] == []


def test_every_kind_of_model_can_be_drafted_and_gets_none_of_dbts_text(shop):
    shop.write(IGNORE, b"# ours\r\npeople.yml")
    preview = shop.cli("draft", "dw", "--dry-run").json["files"]
    assert preview[-1]["path"] == IGNORE and preview[-1]["diff"].count("\n+/models/") == 4
    assert listed(shop) == ["people.yml"]

    paths = [file["path"] for file in shop.cli("draft", "dw").json["files"]]
    sidecars = ["orders", "people", "scores [1]/scores", "sources/web/hits", "shop/countries"]
    assert sorted(paths) == sorted([IGNORE, *(f"dw/models/{name}.yml" for name in sidecars)])
    assert not any("description" in (shop.root / path).read_text() for path in paths)
    ignored = (shop.root / IGNORE).read_bytes()
    assert ignored.startswith(b"# ours\r\npeople.yml\r\n") and b"\r\n/models/scores \\[1\\]/scores.yml\r\n" in ignored
    assert len(shop.cli("validate").json["tables"]) == 5 and shop.cli("draft", "dw", "--prune").json["files"] == []


def test_a_seed_in_a_listed_directory_has_its_sidecar_beside_it(shop):
    shop.config(**SETTINGS, directories=["models", "seeds"], manifest="manifest.json")
    shop.cli("draft", "dw/seeds/countries.csv")
    assert read(shop, "dw/seeds/countries.yml")["table"] == {"name": "countries"}
    assert listed(shop) == ["/seeds/countries.yml"]


def test_confirming_copies_no_text(shop):
    (confirmation,) = shop.cli("confirm", "dw/models/orders.sql", "note").json["confirmations"]
    assert confirmation["text"] == "What the buyer typed."
    assert read(shop, "dw/models/orders.yml")["columns"] == [{"name": "note", "confirmed": confirmation["confirmed"]}]
    assert listed(shop) == ["/models/orders.yml"]


def test_doctor_finds_a_sidecar_that_dbt_reads_and_a_file_that_it_no_longer_does(shop):
    shop.write("dw/models/people.yml", "version: 1\ntable: {name: people}\n")
    shop.write(IGNORE, "/models/schema.yml\n")
    ran, unlisted, hidden = [each for each in shop.cli("doctor").json["findings"] if each["subject"] == "dbt"]
    assert ran["status"] == "ok" and "manifest.json was read" in ran["message"]
    assert "/models/people.yml" in unlisted["fix"] and "/models/schema.yml" in hidden["message"]


def test_the_pull_request_has_dbts_yaml_and_a_new_ignore_file(shop, gms, github, tmp_path, monkeypatch):
    sidecar = shop.write("dw/models/people.yml", "version: 1\ntable: {name: people, description: Ours.}\n")
    shop.commit()
    shop.cli("run", sidecar)
    describe(gms, "people", "Buyers.")
    describe(gms, "orders", "All orders.")
    actions = Jobs(shop, github, tmp_path, monkeypatch)
    actions.server_url = github.url
    actions.run("schedule", "main", "--propose-edits")
    shop.git("switch", "catalog-sync/edits")
    assert typed(shop) == TYPED.replace("Orders.", "All orders.") and listed(shop) == ["/models/people.yml"]


@pytest.mark.slow
def test_dbt_reads_edited_text_as_it_is_and_objects_to_no_sidecar(shop, gms):
    texts = {"orders": "Use {{ ref('x') }}, {# not #} {% this %}.", "people": "Ends {% endraw %} {{ here }}"}
    for name, text in texts.items():
        describe(gms, name, text)
    shop.cli(*EDITS)
    shop.cli("draft", "dw")
    manifest = dbt_parse(shop.root / "dw", "--warn-error")
    nodes = json.loads(manifest)["nodes"]
    assert {name: nodes[f"model.shop.{name}"]["description"] for name in texts} == texts

    shop.write("manifest.json", manifest)
    shop.commit()
    assert shop.cli("run").changes("description") == []
    describe(gms, "orders", "Orders.")
    describe(gms, "people", "People.")
    shop.cli(*EDITS)
    assert yaml.safe_load(typed(shop)) == yaml.safe_load(TYPED)


def test_a_doubt_about_dbts_text_is_confirmed_in_a_sidecar(shop):
    for path in ("dw/models/orders.sql", "manifest.json"):
        shop.write(path, (shop.root / path).read_bytes().replace(b"'a' AS note", b"UPPER('z') AS note"))
    assert "stale-sidecar" in shop.cli("validate", "--base", "main").rules
    (confirmation,) = shop.cli("confirm", "dw/models/orders.sql", "--base", "main").json["confirmations"]
    assert (confirmation["path"], confirmation["column"]) == ("dw/models/orders.yml", "note")
    assert "stale-sidecar" not in shop.cli("validate", "--base", "main").rules


def test_a_text_that_no_commit_holds_is_printed_when_it_is_replaced(shop, gms):
    for path in (SCHEMA, "manifest.json"):
        shop.write(path, (shop.root / path).read_bytes().replace(b"People.", b"Not committed."))
    shop.cli("run")
    describe(gms, "people", "Buyers.")
    assert "Not committed." in shop.cli(*EDITS).problem("text-replaced")["message"] and "Buyers." in typed(shop)
