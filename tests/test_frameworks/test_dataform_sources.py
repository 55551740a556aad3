"""Two projects describe one table. Each has Dataform's saved output, so that no tool is run."""

import json
import os

import pytest

from project import Project, urn
from weeks.commits import Slot

TARGET = {"database": "my-project", "schema": "shop", "name": "visits"}


class Team:
    """A repository that builds `shop.visits`, or only declares it."""

    def __init__(self, project, kind, settings):
        self.project, self._kind = project, kind
        project.settings = settings
        project.config(root=".", directories=["definitions"], manifest="graph.json")
        project.write("workflow_settings.yaml", "defaultProject: my-project\n")
        project.write("definitions/other.js", "")

    def say(self, table="", **columns):
        """Commit these descriptions."""
        listed = [{"path": [name], "description": text} for name, text in columns.items()]
        action = {
            "target": TARGET,
            "fileName": "definitions/visits.sqlx",
            "query": "SELECT 1 AS id, 2 AS page" if self._kind == "tables" else "",
            "actionDescriptor": {"description": table, "columns": listed},
        }
        self.project.write("definitions/visits.sqlx", f"config {json.dumps(action['actionDescriptor'])}")
        self.project.write("graph.json", json.dumps({"projectConfig": {}, self._kind: [action]}))
        self.project.commit()
        return self

    def drop(self):
        self.project.git("rm", "definitions/visits.sqlx")
        self.project.write("graph.json", json.dumps({"projectConfig": {}}))
        self.project.commit()
        return self

    def run(self, *arguments, command="run"):
        os.chdir(self.project.root)
        result = self.project.cli(command, *(arguments or ["--catch-up"]))
        assert "drift" not in result.rules
        return result


@pytest.fixture
def team(request, project, ui, bigquery, tmp_path):
    ui.ingest("visits", ["id", "page"])
    if "gms" in request.fixturenames:  # the pattern for an ingested table has a comment
        request.getfixturevalue("gms").put(urn("shop.visits"), "datasetProperties", {}, by="ingestion")
    bigquery.add("shop.visits", {"id": "STRING", "page": "STRING"})

    def team(name, kind="declarations", **settings):
        return Team(Project(tmp_path / name), kind, project.settings | settings)

    return team


def texts(ui):
    return {slot.column: text for slot, text in ui.read("visits").items() if slot.kind == "description"}


def assert_at_rest(ui, *teams):
    before = ui.writes()
    for team in teams:
        team.run()
        team.run("--catch-up", "--overwrite-edits")
    assert ui.writes() == before


def test_a_source_fills_empty_places_and_keeps_its_own_texts_up_to_date(team, ui):
    reader = team("reader").say("Table", id="Id", page="Page")
    notes = {change["note"] for change in reader.run(command="plan").changes("description")}
    assert notes == {"a source's text, which fills only an empty place"}
    reader.run()
    ui.edit(Slot("visits", "page", "description"), "A steward's")
    result = reader.say("Table 2", id="Id 2", page="Page 2").run("--base", "HEAD~")
    assert texts(ui) == {"": "Table 2", "id": "Id 2", "page": "A steward's"}
    assert "A steward's" in result.problem("text-skipped")["message"]
    assert_at_rest(ui, reader)


@pytest.mark.parametrize("builder_is_first", [True, False])
def test_the_project_that_builds_a_table_wins_and_neither_takes_back_the_others_text(team, ui, builder_is_first):
    settings = {"on_removed": "withdraw", "inherit": True}
    builder = team("builder", "tables", **settings).say("Built", id="Built id")
    reader = team("reader", **settings).say("Read", id="Read id", page="Read page")
    for each in (builder, reader) if builder_is_first else (reader, builder):
        each.run()
    assert texts(ui) == {"": "Built", "id": "Built id", "page": "Read page"}
    assert_at_rest(ui, builder, reader)

    # Neither has the other's commit, and neither counts as an older checkout.
    reader.say("Read", id="Read id", page="Read page 2").run()
    builder.say("Built 2", id="Built id").run()
    assert texts(ui) == {"": "Built 2", "id": "Built id", "page": "Read page 2"}
    reader.drop().run("--base", "HEAD~", "--overwrite-edits")
    builder.drop().run("--base", "HEAD~", "--force")
    assert texts(ui) == {"page": "Read page 2"}


def test_of_two_sources_the_first_keeps_its_place(team, ui):
    first, second = team("first").say("First", id="First id"), team("second").say("Second", id="Id", page="Page")
    first.run()
    second.run()
    assert_at_rest(ui, first, second)
    first.say("First 2", id="First id").run()
    second.say("Second 2", id="Id 2", page="Page 2").run()
    assert texts(ui) == {"": "First 2", "id": "First id", "page": "Page 2"}


def test_a_source_leaves_the_builders_default_texts(team, ui):
    builder = team("builder", "tables", defaults={"columns": [{"name": "id", "description": "Default"}]}).say()
    builder.run()
    reader = team("reader", inherit=True).say(id="Read id", page="Page")
    reader.run()
    assert texts(ui) == {"id": "Default", "page": "Page"}
    assert_at_rest(ui, builder, reader)


def test_clones_are_one_project_and_an_older_one_changes_nothing(team, ui, tmp_path):
    reader = team("reader").say(id="Old")
    reader.project.git("remote", "add", "origin", "git@git.example:Shop/reports.git")
    reader.project.git("clone", ".", str(tmp_path / "clone"))
    reader.run()
    reader.say(id="New").run()
    reader.project.root = tmp_path / "clone"
    reader.project.git("remote", "set-url", "origin", "https://git.example/shop/reports")
    os.chdir(reader.project.root)
    assert "drift" in reader.project.cli("run", "--catch-up").rules
    assert texts(ui) == {"id": "New"}
    reader.project.git("pull", str(tmp_path / "reader"), "main")
    reader.say(id="Newer").run()
    assert texts(ui) == {"id": "Newer"}


@pytest.mark.parametrize("ui", ["datahub"], indirect=True)
def test_a_source_does_not_hide_the_warehouses_comment(team, ui, bigquery):
    bigquery.add("shop.visits", {"id": "STRING: The owner's", "page": "STRING", "new": "STRING"}, description="Theirs")
    team("reader").say("Table", id="Id", new="New").run()
    assert texts(ui) == {"new": "New"}


def test_import_copies_no_other_projects_text(team, ui):
    builder, reader = team("builder", "tables").say("Built", page="Page"), team("reader").say("Read", id="Read id")
    for each in (builder, reader):
        each.run()
    for each in (builder, reader):
        os.chdir(each.project.root)
        assert each.project.cli("import", "catalog").json["files"] == []
