"""The project that the samples come from, and the commands that were run in it."""

import json
from pathlib import Path

from project import tags, urn

SAMPLES = Path(__file__).parent / "samples"
ORDERS, SIDECAR = urn("shop.orders"), "dags/sql/dw1/orders.yml"


def sample(name):
    return (SAMPLES / name).read_text()


def build(project, gms, bigquery):
    """Commit a project that uses every key. Nothing is published yet, but a steward has edited `orders`."""
    columns = {"id": "INTEGER", "email": "STRING", "placed": "TIMESTAMP", "billing": {"city": "STRING"}}
    bigquery.add("shop.customers", columns)
    bigquery.add("shop.orders", columns)
    bigquery.add("shop.recent", {"email": "STRING"})
    bigquery.add("shop.legacy", {"id": "INTEGER: The key"})
    bigquery.data.database.execute(
        "CREATE SCHEMA shop; CREATE TABLE shop.customers AS SELECT range AS id FROM range(1, 3);"
        "CREATE TABLE shop.orders AS SELECT id, now()::TIMESTAMP AS placed FROM shop.customers"
    )
    gms.put("urn:li:corpuser:oncall@example.com", "corpUserInfo", {"active": True})
    gms.put(ORDERS, "editableDatasetProperties", {"description": "A steward's text."})
    gms.put(ORDERS, "globalTags", tags("theirs"))
    project.write("datasets.yml", sample("datasets-long.yml"))
    project.write("catalog-sync-baseline.yml", sample("baseline.yml"))
    project.write("shared/text.md", "{% docs id %}The order's key.{% enddocs %}")
    project.write(SIDECAR, sample("sidecar.yml"))
    project.write("dags/sql/dw1/orders.sql", "SELECT id, email, placed, billing FROM {{ params.dataset }}.customers")
    project.write("dags/sql/dw1/legacy.sql", "SELECT 1 AS id")
    project.model("shop.customers", "One row per customer.", sql=None, external=True)
    project.model("shop.recent", "Short", sql="SELECT email FROM shop.orders")
    project.commit()


def journal_of(report):
    return f".catalog-sync/runs/{report['run_id']}.jsonl"


def add_change_and_remove(project):
    """Return the reports of a plan, a run and a trial undo for each version of the sidecar."""
    reports = {}
    for step, name in {"add": "sidecar", "change": "sidecar-changed", "remove": "sidecar-emptied"}.items():
        project.write(SIDECAR, sample(f"{name}.yml"))
        selector = () if step == "add" else ("--base", "HEAD")
        reports[f"plan {step}"] = project.cli("plan", *selector).json
        run = reports[f"run {step}"] = project.cli("run", *selector).json
        reports[f"undo {step}"] = project.cli("undo", journal_of(run), "--dry-run").json
        project.commit()
    return reports


def changes(report):
    found = [*report["other_changes"], *(change for table in report["tables"] for change in table["changes"])]
    keys = ("urn", "kind", "action", "column", "old", "new", "destructive")
    return sorted(([change[key] for key in keys] for change in found), key=json.dumps)


def every_command(project, gms):
    """Return what each command prints as JSON."""
    printed = {}

    def run(name, *arguments, expect=0):
        printed[name] = project.cli(*name.split(), *arguments, expect=expect).json

    for stage in ("validate", "recipe", "ingest", "publish"):
        run(stage)
    run("notify")
    run("test", expect=1)
    run("check", "orders", "--max-age", "2d", expect=1)
    run("show", "orders")
    run("coverage")
    run("impact", "orders.email")
    run("doctor")
    project.model("shop.customers", "One row per buyer.", {"id": "The key."}, sql=None, external=True)
    run("run", "--base", "HEAD")
    run("undo", journal_of(printed["run"]))
    project.write("dags/sql/dw1/orders.sql", "SELECT id, placed, billing FROM shop.customers")
    project.write(SIDECAR, sample("sidecar.yml").replace("name: email", "name: placed"))
    run("plan", "--base", "HEAD")
    project.git("checkout", ".")
    gms.put(ORDERS, "editableDatasetProperties", {"description": "A steward's later text."})
    run("import datahub", "--dry-run")
    run("draft", "dags/sql/dw1/legacy.sql", "--dry-run")
    project.write("dbt/dbt_project.yml", "name: shop")
    project.write("dbt/models/legacy.sql", "SELECT 1 AS id")
    project.write("dbt/models/schema.yml", "version: 2\nmodels: [{name: legacy, description: Old orders.}]")
    run("import dbt", "dbt", "--dataset", "shop", "--dry-run")
    run("init")
    project.write("datasets.yml", "directories: [dw1]\nmisspelt: 1")
    printed["error"] = project.cli("show", "orders", expect=2).json
    return printed


def pull_request(project, actions):
    """Return the result of `ci` on a pull request that describes a table."""
    actions.branch(1)
    project.model("shop.orders", "One row per order.", {"id": "The key.", "later": "Not built yet."})
    return actions.pull_request(1, "--format", "json")
