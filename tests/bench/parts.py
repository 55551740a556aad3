"""The parts of the benchmark. Each can run alone, and those that run together share their synced projects."""

import json
import os
import shutil
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp

from bench import action, mozilla, tables
from bench.frameworks import FRAMEWORKS
from bench.installing import Machine
from bench.programs import RELEASE, peer, tool
from bench.results import Failure
from bench.trial import CATCH_UP, Trial, until_settled
from bench.world import World
from standins import openmetadata as om

SIZE = 600


class Bench:
    def __init__(self, options, folder, trees, results):
        self.options, self.trees, self.results, self._folder = options, trees, results, folder
        self.ours, self.release = self.both = tool("catalog-sync", trees[0]), tool(f"Release {RELEASE}", trees[1])

    def new_folder(self):
        return Path(mkdtemp(dir=self._folder))

    def scaled(self, number):
        return max(round(number * self.options.scale), 10)

    def generated(self, size, **shape):
        generated = tables.generate(size, self.options.columns, **shape)
        return World(self.new_folder(), "generated", generated, lineage=True)

    def real(self):
        models, inputs = mozilla.read(self.options.mozilla, self.scaled(SIZE))
        return World(self.new_folder(), "real", models, inputs, **mozilla.SETTINGS)

    def trial(self, world, program, catalog=None):
        return Trial(world, program, self.new_folder(), catalog)

    @cached_property
    def pairs(self):
        """Our trial and the release's, for each kind of tables."""
        worlds = []
        if self.options.mozilla and self.options.tables != "generated":
            worlds.append(self.real())
        if self.options.tables != "real":
            worlds.append(self.generated(self.scaled(SIZE)))
        return [[self.trial(world, program) for program in self.both] for world in worlds]

    def synced_pairs(self):
        for pair in self.pairs:
            for trial in pair:
                assert trial.cold_catch_up
            yield pair

    def compare(self, work, world, ours, release, target):
        work = f"{work}, {world.name}"
        self.results.figure(work, self.ours.name, ours)
        self.results.figure(work, self.release.name, release)
        self.results.faster(work, ours.seconds, self.release.name, release.seconds, target)


def first_sync(bench):
    for ours, release in bench.pairs:
        bench.compare("First sync, cold", ours.world, ours.first_sync, release.first_sync, 2.5)


def catch_up(bench):
    """The release has no cache, so here and below, one run of it serves for cold and for warm."""
    for ours, release in bench.synced_pairs():
        bench.compare("Catch-up, cold", ours.world, ours.cold_catch_up, release.cold_catch_up, 2.5)
        bench.compare("Catch-up, warm", ours.world, ours.warm(*CATCH_UP), release.cold_catch_up, 15)


def push(bench):
    command = "run", "--base", "HEAD^", "--catch-up"

    def commit(trial):
        trial.edit_description()
        trial.project.commit()

    for ours, release in bench.synced_pairs():
        commit(release)
        costs = ours.warm(*command, edit=partial(commit, ours)), release.cost(*command)
        if not all(cost.writes for cost in costs):
            raise Failure("The pushed description was not written.")
        bench.compare("A push of one description with its catch-up, warm", ours.world, *costs, 12)


def status(bench):
    for ours, release in bench.synced_pairs():
        bench.compare("`status`, warm", ours.world, ours.warm("status"), release.cost("status"), 12)


def plan(bench):
    command = "plan", "--base", "HEAD"
    for ours, release in bench.synced_pairs():
        release.edit_query()
        costs = ours.warm(*command, edit=ours.edit_query), release.cost(*command)
        ours.undo_edits()
        release.undo_edits()
        bench.compare("`plan --base` of one changed query, warm", ours.world, *costs, 3)


def validate(bench):
    for ours, release in bench.pairs:
        theirs = release.cost("validate")
        bench.compare("`validate`, cold", ours.world, ours.cold("validate"), theirs, 2.5)
        warm = ours.warm("validate", edit=ours.edit_description)
        ours.undo_edits()
        bench.compare("`validate` after one edit, warm", ours.world, warm, theirs, 10)


def in_action(bench):
    """A cold push installs with empty caches. A warm one finds the compiled install, and the cache that it left."""
    for trial, _ in bench.pairs:
        assert trial.cold_catch_up
        machine = Machine(bench.trees[0], bench.new_folder())
        shutil.rmtree(trial.cache, ignore_errors=True)
        with _latency(trial):
            cold = action.push(trial, machine)
            machine.action_step("compile")
            action.push(trial, machine)  # this one finds that the table of the last push has nothing to write
            warm = action.push(trial, machine)
        for caches, (install, sync) in {"cold": cold, "warm": warm}.items():
            work = f"A push in the action, {caches}, {trial.world.name}"
            bench.results.figure(work, "The install", install)
            bench.results.figure(work, "`ci`", sync)
            bench.results.figure(work, "Both", action.total(install, sync))


def openmetadata(bench):
    generated = tables.generate(bench.scaled(500), width=3, datasets=1)
    catalog = {"type": "openmetadata", "service": om.SERVICE}
    world, server = World(bench.new_folder(), "generated", generated, catalog=catalog), om.OpenMetadata()
    server.add("teams", "analytics", teamType="Group")
    trial = bench.trial(world, bench.ours, server)
    trial.variables = {"OPENMETADATA_URL": server.api, "OPENMETADATA_TOKEN": om.TOKEN}
    for sidecar in trial.project.root.glob("dags/**/*.yml"):  # here, a tag's name has its classification
        sidecar.write_text(sidecar.read_text().replace("- certified", "- PII.NonSensitive"))
    trial.project.commit()
    trial.cost("run")
    if any(server.stored(tables.short_name(table))["description"] != table["description"] for table in generated):
        raise Failure("OpenMetadata does not show each table's description.")
    work = f"Catch-up in OpenMetadata, cold, {world.name} in one schema"
    ours = bench.results.figure(work, bench.ours.name, until_settled(lambda: trial.cold(*CATCH_UP)))
    bench.results.figure(work, bench.release.name, until_settled(lambda: trial.cost(*CATCH_UP, program=bench.release)))
    bench.results.condition(work, f"{ours.requests:,} requests", "Under 20", ours.requests < 20)


def frameworks(bench):
    size = bench.scaled(100)
    for name, (command, write_models) in FRAMEWORKS.items():
        trial = bench.trial(bench.generated(1), bench.ours)
        shutil.rmtree(trial.project.root / "dags")
        write_models(trial.project, size)
        trial.project.commit()
        (trial.folder / command.name).symlink_to(command)
        trial.variables["PATH"] = f"{trial.folder}{os.pathsep}{os.environ['PATH']}"
        work = f"`validate`, {size} models of {name}"
        cold = bench.results.figure(f"{work}, cold", bench.ours.name, trial.cold("validate"))
        if command.name not in cold.programs:
            raise Failure(f"{name} was not seen running, even with an empty cache.")
        warm = bench.results.figure(f"{work}, warm", bench.ours.name, trial.cost("validate"))
        is_run = command.name in warm.programs
        bench.results.condition(f"{work}, warm", "It is run" if is_run else "Not run", f"{name} is not run", not is_run)


def peers(bench):
    world, script = bench.generated(bench.scaled(200)), peer("The plain script", "script")
    ours, theirs = bench.trial(world, bench.ours), bench.trial(world, script)
    enricher, upsert = peer("`csv-enricher`", "csv_enricher"), peer("`dataset upsert`", "dataset_upsert")

    def compare(work, cost, others):
        work = f"{work}, {world.name}, with latency"
        bench.results.figure(work, bench.ours.name, cost)
        for name, other in others.items():
            bench.results.faster(work, cost.seconds, name, bench.results.figure(work, name, other).seconds)

    with _latency(ours), _latency(theirs):
        compare("First sync, cold", ours.first_sync, {script.name: theirs.cost()})
        _, path = theirs.edit_description()
        pushed = ours.warm("run", "--base", "HEAD", "--catch-up", edit=ours.edit_description)
        compare("A push of one description, warm", pushed, {script.name: theirs.cost(path)})
    theirs.cost(world.as_csv(), program=enricher)  # it names nested columns its own way, so its first run adds some
    with _latency(ours), _latency(theirs):
        loaders = {enricher.name: theirs.cost(world.as_csv(), program=enricher)}
        loaders[upsert.name] = theirs.cost(world.as_datasets(), program=upsert)
        compare("Catch-up, warm", ours.warm(*CATCH_UP), loaders)


def large(bench):
    size = bench.scaled(2000)
    few, many = _large_costs(bench, size), _large_costs(bench, size * 10)
    for verb, cost in many.items():
        work = f"{verb}, cold, {size * 10:,} tables"
        bench.results.slower(work, cost.seconds, f"{size:,} tables", few[verb].seconds, 11)
        bench.results.condition(work, f"{cost.megabytes:,} MB", "Under 1 GB", cost.megabytes < 1000)


def _large_costs(bench, size):
    """The plan comes first, since with an empty catalog it has the most to hold in memory."""
    trial, costs = bench.trial(bench.generated(size, datasets=1), bench.ours), {}

    def record(verb, cost):
        costs[verb] = bench.results.figure(f"{verb}, cold, {trial.world.name} in one dataset", bench.ours.name, cost)

    record("First `plan`", planned := trial.cold("plan"))
    with (trial.project.root / ".catalog-sync/report.json").open("rb") as report:
        outcomes = [table["outcome"] for table in json.load(report)["tables"]]
    if planned.writes or outcomes != ["changed"] * size:
        raise Failure("A first plan must show every table as changed, and write nothing.")
    record("First sync", trial.first_sync)
    record("Catch-up", trial.cold_catch_up)
    return costs


@contextmanager
def _latency(trial):
    trial.catalog.is_slow = trial.world.bigquery.is_slow = True
    try:
        yield
    finally:
        trial.catalog.is_slow = trial.world.bigquery.is_slow = False


_ALL = (first_sync, catch_up, push, status, plan, validate, in_action, openmetadata, frameworks, peers, large)
PARTS = {part.__name__.replace("_", "-"): part for part in _ALL}
