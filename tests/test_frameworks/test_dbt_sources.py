"""One project builds a table, and a dbt project gives it more keys as a source. dbt's saved output stands for dbt."""

import json
import os

import pytest

from project import Project

VOCABULARY = {"tags": ["pii", "gold", "used"], "domains": ["sales", "reports"]}


class Builder:
    def __init__(self, project):
        self.project = project
        project.config(vocabulary=VOCABULARY)

    def say(self, **keys):
        self.project.model("shop.visits", "Visits.", sql="SELECT 1 AS id", **keys)
        return self.publish()

    def publish(self, *options):
        self.project.commit()
        os.chdir(self.project.root)
        result = self.project.cli("run", "--base", "HEAD~", "--catch-up", *options)
        assert "drift" not in result.rules
        return [(change["action"], change["new"] or change["old"]) for change in result.changes()]


class Reader(Builder):
    def __init__(self, project):
        self.project = project
        project.config(root=".", directories=["models"], manifest="manifest.json", vocabulary=VOCABULARY)
        project.write("dbt_project.yml", "name: reports\n")
        self._write({})

    def _write(self, keys):
        table = {"name": "visits", "description": "Read.", "meta": {"catalog_sync": keys}}
        self.project.write("models/sources.yml", json.dumps({"sources": [{"name": "shop", "tables": [table]}]}))
        source = {"resource_type": "source", "package_name": "reports", "original_file_path": "models/sources.yml"}
        source |= {"database": "my-project", "schema": "shop", "source_name": "shop", **table}
        manifest = {"metadata": {"project_name": "reports"}, "nodes": {}, "sources": {"source.shop.visits": source}}
        self.project.write("manifest.json", json.dumps(manifest))

    def say(self, **keys):
        self._write(keys)
        return self.publish()


@pytest.fixture
def teams(project, ui, bigquery, tmp_path, monkeypatch):
    ui.ingest("visits", ["id"])
    bigquery.add("shop.visits", {"id": "STRING"})
    teams = []
    for kind in (Builder, Reader):
        repository = Project(tmp_path / kind.__name__)
        repository.settings = project.settings
        teams.append(kind(repository))
        repository.commit()
    return teams


def removed(changes):
    return [value.rpartition(".")[2] for action, value in changes if action == "remove"]


def test_each_project_removes_only_its_own_tags(teams):
    builder, reader = teams
    builder.say(tags=["pii", "gold"])
    assert removed(reader.say(tags=["used", "pii"])) == []
    assert builder.publish() == reader.publish() == []
    assert removed(builder.say(tags=["pii"])) == ["gold"]
    assert removed(reader.say(tags=[])) == ["used"]
    assert builder.publish() == []


def test_withdrawing_a_list_leaves_a_sources_entries(teams):
    builder, reader = teams
    builder.project.config(vocabulary=VOCABULARY, on_removed="withdraw")
    builder.say(tags=["gold"])
    reader.say(tags=["used"])
    assert removed(builder.say()) == ["gold"]


def test_a_sources_domain_fills_only_an_empty_place(teams):
    builder, reader = teams
    assert reader.say(domain="sales") and reader.say(domain="reports")
    builder.say(domain="sales")
    assert reader.publish() == reader.publish("--overwrite-edits") == builder.publish() == []


def test_a_source_retires_no_test_of_the_project_that_builds_it(teams):
    builder, reader = teams
    builder.say(tests=[{"row_count": {"min": 1}}])
    assert reader.publish() == reader.say(links=[]) == []


def test_a_source_retires_its_own_last_test(teams):
    _, reader = teams
    reader.say(tests=[{"row_count": {"min": 1}}])
    assert removed(reader.say()) == ["row_count (min: 1)"]
