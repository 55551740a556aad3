"""The benchmark's instruments, which would give wrong figures in silence."""

import os
import sys
from contextlib import closing

import pytest

from bench import programs, tables
from bench.results import Failure, Results, measure
from bench.trial import Trial
from bench.world import World, urn_of, verify
from project import CHECKOUT


@pytest.mark.slow
def test_memory_is_summed_over_child_processes(tmp_path):
    hold = "import os, time; child = os.fork(); held = b'x' * 100_000_000; time.sleep(2); child and os.wait()"
    assert 200 < measure([sys.executable, "-c", hold], tmp_path, os.environ).megabytes < 300


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_processor_time_includes_a_child_that_was_not_waited_for(tmp_path):
    spin = "import os, time\nif not os.fork():\n    while time.process_time() < 0.5: pass"
    assert 0.5 <= measure([sys.executable, "-c", spin], tmp_path, os.environ).seconds < 1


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


@pytest.mark.slow
def test_a_sync_that_left_something_out_is_not_accepted(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    world = World(tmp_path / "world", "generated", tables.generate(2, 5), lineage=True)
    trial = Trial(world, programs.tool("catalog-sync", CHECKOUT), tmp_path / "trial")
    with closing(world.bigquery), closing(trial.catalog) as gms:
        assert trial.first_sync.writes
    for aspect in ("schemaMetadata", "editableSchemaMetadata", "editableDatasetProperties", "upstreamLineage"):
        stored = gms.aspects.pop(key := (urn_of(world.tables[1]), aspect))
        with pytest.raises(Failure):
            verify(gms, world.tables)
        gms.aspects[key] = stored
