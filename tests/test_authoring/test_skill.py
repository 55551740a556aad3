"""An agent can follow the skill for a model that has no sidecar, whether or not it is built."""

import re
import shlex

import pytest

from project import CHECKOUT

SKILL = (CHECKOUT / "templates/skills/datahub-metadata/SKILL.md").read_text()
*GATHER, VALIDATE, PLAN, DOUBTS, STALE, CONFIRM = re.findall(r"^catalog-sync (.*)", SKILL, re.MULTILINE)


def follow(project, path, *options):
    """Run the skill's commands in its order, and return what `show` said."""

    def run(command):
        return project.text(*shlex.split(command.replace("PATH", path), comments=True), *options)

    results = [run(command) for command in (*GATHER, *(command.replace("--dry-run", "") for command in GATHER[1:]))]
    if "baseline-outdated" in run(f"{VALIDATE} --format json").rules:
        results.append(run(re.search(r"`baseline-outdated`.*?`catalog-sync (.*?)`", SKILL)[1]))
    for result in (*results, run(VALIDATE), run(PLAN)):
        assert result.code == 0, result.stdout + result.stderr
    assert (project.root / path).with_suffix(".yml").exists()
    return results[0].json


def test_in_the_example(project, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    project.root = tmp_path / "example"
    project.text("init", "--example", project.root)
    monkeypatch.chdir(project.root)
    shown = follow(project, "dags/sql/staging/stg_events.sql", "--local")
    assert (shown["in_catalog"], shown["columns"][0]["name"]) == (False, "event_id")


def test_for_a_model_that_is_not_built(project, orders):
    project.config(defaults={"dataset_id": "shop"})
    path = project.write("dags/sql/dw1/mailing.sql", "SELECT email AS address FROM shop.orders")
    assert "--or-sql" in project.cli("show", "mailing", expect=1).problem("not-in-catalog")["fix"]
    assert [column["name"] for column in follow(project, path)["columns"]] == ["address"]
    assert not project.cli("show", "mailing", "--or-sql").json["in_catalog"]
    project.cli("show", "shop.nothing", "--or-sql", expect=1)


@pytest.mark.parametrize("wanted", ["orders", "dw1/orders.sql"])
def test_for_a_catalogued_model_with_a_stewards_text(project, gms, orders, monkeypatch, wanted):
    project.config(defaults={"dataset_id": "shop"})
    project.write("dags/sql/dw1/orders.sql", "SELECT * FROM raw.orders")
    (project.root / "dags/sql/dw1/orders.yml").unlink()
    gms.edit_column(orders, "note", description="Typed in the UI.")
    monkeypatch.chdir(project.root / "dags/sql")
    assert project.cli("show", wanted).json["urn"] == orders
    origins = {
        value["column"]: value["origin"]
        for value in follow(project, str(project.root / "dags/sql/dw1/orders.sql"))["values"]
    }
    assert (origins["note"], origins["email"]) == ("ui", "warehouse")


def test_for_a_description_in_doubt(project, orders):
    project.model("shop.orders", columns={"id": "The key."}, sql="SELECT id FROM raw.orders")
    project.commit()
    project.write("dags/sql/dw1/orders.sql", "SELECT ABS(id) AS id FROM raw.orders")

    def doubts(command):
        problems = project.text(*shlex.split(command.replace("BASE", "main"), comments=True)).json["problems"]
        return [problem["doubt"] for problem in problems if problem["rule"] == "stale-sidecar"]

    ((doubt,), (_,)) = doubts(DOUBTS), doubts(STALE)
    named = set(re.findall(r"`(\w+)`", SKILL.partition("## Answering")[2])) - {"BASE", "doubt", "validate"}
    assert named <= doubt.keys()
    project.cli(*CONFIRM.replace("PATH", doubt["path"]).replace("COLUMN", doubt["column"]).split())
    assert doubts(DOUBTS) == doubts(STALE) == []
