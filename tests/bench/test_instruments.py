"""The benchmark's instruments, which would give wrong figures in silence."""

import os
import sys

import pytest

from bench import programs, tables
from bench.history import add_commits
from bench.parts import are_for_views
from bench.results import Failure, Results, measure
from bench.world import World, urn_of
from project import CHECKOUT


@pytest.mark.slow
def test_memory_is_summed_over_child_processes(tmp_path):
    hold = "import os, time; child = os.fork(); held = b'x' * 100_000_000; time.sleep(2); child and os.wait()"
    assert 200 < measure([sys.executable, "-c", hold], tmp_path, os.environ).megabytes < 300


def test_a_ratio_just_short_of_its_target_is_missed(capsys):
    results = Results()
    for seconds in (1, 1.001):
        results.faster("Work", seconds, "Other", 2, target=2)
        results.slower("Work", seconds * 3, "Other", 2, limit=1.5)
    results.print_comparisons()
    verdicts = [line.split("|")[-2].strip() for line in capsys.readouterr().out.splitlines()[-4:]]
    assert verdicts == ["Met", "Met", "**Missed**", "**Missed**"]


def test_a_shallow_clone_is_told_how_to_get_the_release(project, tmp_path, monkeypatch):
    project.commit()
    project.commit()
    project.git("clone", "--depth=1", project.root.as_uri(), tmp_path / "shallow")
    monkeypatch.setattr(programs, "CHECKOUT", tmp_path / "shallow")
    with pytest.raises(Failure, match="git fetch --unshallow"):
        programs.export_release(tmp_path / "release")


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    world = World.build(tmp_path, tables.chained(tables.generate(2, 5, 0)), lineage=True)
    yield world
    world.bigquery.close()


def test_a_long_history_edits_sidecars_and_leaves_the_models_as_they_were(world):
    first = world.project.git("rev-parse", "HEAD")
    add_commits(world.project, world.paths, 100)
    assert world.project.git("rev-list", "--count", f"{first}..") == "100"
    assert int(world.project.git("rev-list", "--count", f"{first}..", "--", "*.yml")) == 10
    assert not world.project.git("diff", first, "--", "dags")


@pytest.mark.slow
def test_a_sync_that_left_something_out_is_not_accepted(world):
    with world.without_latency(gms := world.catalog()):
        world.cost(gms, programs.tool("catalog-sync", CHECKOUT), "run")
    world.verify(gms)
    for aspect in ("schemaMetadata", "editableSchemaMetadata", "editableDatasetProperties", "upstreamLineage"):
        stored = gms.aspects.pop(key := (urn_of(world.tables[1]), aspect))
        with pytest.raises(Failure):
            world.verify(gms)
        gms.aspects[key] = stored
    gms.close()


@pytest.mark.slow
def test_a_job_is_for_views_only_if_it_names_nothing_else(world):
    for index in (0, 1):
        world.change(index, is_view=True)
    with world.without_latency(gms := world.catalog()):
        jobs = world.cost(gms, programs.tool("catalog-sync", CHECKOUT), "run").jobs
    gms.close()
    assert jobs and are_for_views(jobs, world.tables)
    assert not are_for_views(jobs, world.tables[:1])
    assert not are_for_views(["SELECT 1"], world.tables)
    assert not are_for_views(jobs * 2, world.tables), "one job is enough for a dataset"
