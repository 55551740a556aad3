"""The parts of the benchmark. Each can run alone, and those that run together share their projects."""

import re
import sys
from contextlib import closing
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

from pytest import MonkeyPatch

from bench import tables
from bench.history import add_commits
from bench.installing import Machine
from bench.programs import RELEASE, Program, peer, tool
from bench.results import Failure
from bench.world import World, urn_of
from catalog_sync.warehouses.embedded.information_schema import query_kind, query_scope
from runner import Actions
from standins.github import GitHub

SCRIPT = peer("The plain script", "script")


class Bench:
    def __init__(self, options, folder, trees, results):
        self.options, self.trees, self.results, self._folder = options, trees, results, folder
        self.ours, self.release = self.both = tool("catalog-sync", trees[0]), tool(f"Release {RELEASE}", trees[1])

    def new_folder(self):
        return Path(mkdtemp(dir=self._folder))

    def scaled(self, number):
        return max(round(number * self.options.scale), 10)

    def tables(self, size, has_widest=True):
        if self.options.corpus:
            return tables.read(self.options.corpus, size)
        return tables.generate(size, self.options.columns, self.scaled(100) if has_widest else 0)

    @cached_property
    def small(self):
        return World.build(self.new_folder(), self.tables(self.scaled(829)))

    @cached_property
    def medium(self):
        return World.build(self.new_folder(), self.tables(self.scaled(2000)))

    @cached_property
    def one_dataset(self):
        size = self.scaled(2000)
        shapes = (tables.chained(self.tables(count, has_widest=False)) for count in (size, size * 10))
        return [World.build(self.new_folder(), shape, lineage=True) for shape in shapes]

    def synced(self, world):
        """Return a copy of the project, and of a catalog that is in sync with it."""
        if not world.synced:
            with world.without_latency(gms := world.catalog()):
                world.cost(gms, self.ours, "run")
            world.verify(gms)
            world.synced = gms
        return world.copy(self.new_folder()), world.catalog(like=world.synced)

    def run(self, work, world, gms, program, *arguments):
        return self.results.figure(work, program.name, world.cost(gms, program, *arguments))

    def sync(self, work, world, gms, program, *arguments):
        cost = self.run(work, world, gms, program, *arguments)
        world.verify(gms)
        return cost


def first_sync(bench):
    world = bench.small
    views = [table for table in world.tables if table.get("is_view")]
    work = f"First sync of {len(world.tables):,} tables, {len(views)} of them views"
    ours = bench.sync(work, world, gms := world.catalog(), bench.ours, "run")
    world.synced = gms
    release = bench.sync(work, world, world.catalog(), bench.release, "run")
    bench.results.faster(work, ours.seconds, bench.release.name, release.seconds, 2)
    bench.results.condition(work, f"{len(ours.jobs)} jobs", "Jobs only for views", are_for_views(ours.jobs, views))


def are_for_views(jobs, views):
    """Say whether each job asks only for the DDL of some of these views, with at most one job for each dataset."""
    names = {(view["dataset"], view["table"]) for view in views}

    def is_for_views(sql):
        asked = {(query_scope(sql)[1], name) for name in re.findall("'([^']+)'", sql)}
        return bool(asked) and asked <= names

    datasets = {view["dataset"] for view in views}
    return len(jobs) <= len(datasets) and all(query_kind(sql) == "ddl" and is_for_views(sql) for sql in jobs)


def changed(bench):
    work, (world, gms) = "3 changed tables", bench.synced(bench.small)
    column = {"name": "added", "type": "STRING", "description": "A new column."}
    paths = [world.change(index, fields=[*world.tables[index]["fields"], column]) for index in range(3)]
    ours, release = (
        bench.sync(work, world, world.catalog(gms), program, "run", "--base", "HEAD") for program in bench.both
    )
    bench.results.faster(work, ours.seconds, bench.release.name, release.seconds, 2)
    bench.results.condition(work, f"{len(ours.jobs)} jobs", "No query job", not ours.jobs)
    bench.results.faster(work, ours.seconds, SCRIPT.name, bench.run(work, world, gms, SCRIPT, *paths).seconds)


def validate(bench):
    world, gms, loader = bench.small, bench.small.catalog(), peer("ruamel's round-trip loader", "ruamel")
    work = f"`validate`, {len(world.tables):,} sidecars with their SQL"
    ours, release = (bench.run(work, world, gms, program, "validate") for program in bench.both)
    bench.results.faster(work, ours.seconds, loader.name, bench.run(work, world, gms, loader).seconds, 8)
    bench.results.faster(work, ours.seconds, bench.release.name, release.seconds)


def push(bench):
    world, before = bench.synced(bench.medium)
    work = f"A push of one description among {len(world.tables):,}"
    index = world.paths.index(sorted(world.paths)[len(world.paths) // 2])  # neither first nor last in a run
    event = {"before": world.project.git("rev-parse", "HEAD"), "branch": "main", "message": "Change"}
    world.change(index, description="One row per changed description.")
    event["after"] = world.project.commit()
    waits, totals = [], []
    for program in bench.both:
        gms = world.catalog(like=before)
        with MonkeyPatch.context() as patch, closing(GitHub()) as github:
            job = Actions(world.project, github, bench.new_folder(), patch).start("push", event["after"], **event)
            cost = bench.results.figure(work, program.name, world.cost(gms, program, "ci", job=job))
        world.verify(gms)
        waits.append(gms.stored_at[urn_of(world.tables[index]), "editableDatasetProperties"] - cost.started)
        totals.append(cost.seconds)
    bench.results.faster(f"{work}: until it is written", waits[0], bench.release.name, waits[1], 8)
    bench.results.faster(f"{work}: the whole run", totals[0], bench.release.name, totals[1], 3)


def history(bench):
    """Some tables are behind Git and as many have a steward's edit."""
    few, costs = bench.scaled(200), []
    for commits in (few, few * 100):
        world, before = bench.synced(bench.small)
        add_commits(world.project, world.paths[:-1], commits - 2)
        count = min(20, len(world.tables) // 4)
        for index in range(count):
            world.change(index, description="A description that the catalog missed.")
        world.project.commit()
        for index in range(count, 2 * count):
            world.edit_in_catalog(before, index, "A description that a steward wrote.")
        work = f"Catch-up of {len(world.tables):,} tables, {commits:,} commits"
        costs.append(
            [bench.sync(work, world, world.catalog(before), program, "run", "--catch-up") for program in bench.both]
        )
    (short, _), (long, release) = costs
    bench.results.slower(work, long.seconds, f"{few:,} commits", short.seconds, 1.5)
    bench.results.faster(work, long.seconds, bench.release.name, release.seconds)


def renames(bench):
    """A steward has edited every column of a table, and one push renames them all."""
    old, new = ([f"{prefix}_{index}" for index in range(bench.scaled(500))] for prefix in ("old", "new"))
    fields = [{"name": name, "type": "STRING", "description": "From Git."} for name in old]
    table = {"dataset": "shop", "table": "wide", "description": "A wide table.", "fields": fields}
    world, gms = bench.synced(World.build(bench.new_folder(), [table]))
    edits = [{"fieldPath": name, "description": "From a steward."} for name in old]
    stored = gms.get(urn_of(table), "editableSchemaMetadata")
    gms.put(urn_of(table), "editableSchemaMetadata", stored | {"editableSchemaFieldInfo": edits})
    world.change(0, fields=[{"name": name, "type": "STRING"} for name in new])
    columns = {name: {"description": "From Git.", "renamed_from": was} for was, name in zip(old, new, strict=True)}
    world.project.model("shop.wide", "A wide table.", columns, sql=tables.sql(world.tables[0]), at="shop/wide")
    work = f"A push that renames {len(old):,} edited columns"
    cost = bench.run(work, world, gms, bench.ours, "run", "--base", "HEAD")
    if gms.shown(urn_of(table)) != dict.fromkeys(new, "From a steward."):
        raise Failure("The edits did not arrive under the new names.")
    bench.results.condition(work, f"{cost.seconds:.1f} s", "Under 5 s", cost.seconds < 5)


def install(bench):
    """The first run is measured too, because it compiles what uv did not."""
    work, world = "The action's install, with cold caches", World.build(bench.new_folder(), bench.tables(3, False))
    machines, installs, totals = [Machine(tree, bench.new_folder()) for tree in bench.trees], [], []
    for machine, program in zip(machines, bench.both, strict=True):
        installs.append(bench.results.figure(work, program.name, machine.action_step("install")).seconds)
        first = bench.sync("Its first run, of 3 tables", world, world.catalog(), machine.installed(program.name), "run")
        totals.append(installs[-1] + first.seconds)
    bench.results.figure("Compiling for the cache, after the run", bench.ours.name, machines[0].action_step("compile"))
    bench.results.faster(work, installs[0], bench.release.name, installs[1], 3)
    bench.results.faster("The install and a first run of 3 tables", totals[0], bench.release.name, totals[1])


def demo(bench):
    work = "`make demo`, with cold caches"
    ours, release = (
        bench.results.figure(work, program.name, Machine(tree, bench.new_folder()).demo())
        for tree, program in zip(bench.trees, bench.both, strict=True)
    )
    bench.results.faster(work, ours.seconds, bench.release.name, release.seconds, 3)


def large_sync(bench):
    catalogs = {world: world.catalog() for world in bench.one_dataset}
    _in_proportion(bench, "First sync", lambda work, world: bench.sync(work, world, catalogs[world], bench.ours, "run"))
    catch_up = bench.ours, "run", "--catch-up"
    _in_proportion(bench, "Catch-up", lambda work, world: bench.sync(work, world, catalogs[world], *catch_up))


def large_plan(bench):
    """The catalog is empty, since a first plan has the most to hold in memory."""

    def plan(work, world):
        cost = bench.run(work, world, world.catalog(), bench.ours, "plan")
        if cost.writes or world.outcomes() != ["changed"] * len(world.tables):
            raise Failure("A first plan must show every table as changed, and write nothing.")
        return cost

    _in_proportion(bench, "First `plan`", plan)


def _in_proportion(bench, verb, run):
    sizes = [f"{len(world.tables):,} tables" for world in bench.one_dataset]
    works = [f"{verb}, {size} in one dataset, with lineage" for size in sizes]
    small, large = map(run, works, bench.one_dataset)
    bench.results.slower(works[1], large.seconds, sizes[0], small.seconds, 10)
    bench.results.condition(works[1], f"{large.megabytes:,} MB", "Under 1.5 GB", large.megabytes < 1500)


def start_up(bench):
    world, gms = bench.medium, bench.medium.catalog()

    def median(work, program, *arguments):
        costs = sorted((world.cost(gms, program, *arguments) for _ in range(9)), key=lambda cost: cost.seconds)
        return bench.results.figure(work, program.name, costs[4]).seconds

    python = Program("`import jsonschema`", (sys.executable, "-c", "import jsonschema"))
    base, one_file = median("Start-up", python), f"`validate`, one file of {len(world.tables):,}"
    for work, arguments in (("`--help`", ["--help"]), (one_file, ["validate", world.paths[0]])):
        bench.results.slower(work, median(work, bench.ours, *arguments), python.name, base, 5)


def script(bench):
    """The widest table is left out, since the script spends minutes on that one alone."""
    world = World.build(bench.new_folder(), bench.small.tables[:-1])
    work = f"First sync of {len(world.tables):,} tables, without the widest"
    ours = bench.sync(work, world, world.catalog(), bench.ours, "run")
    bench.results.faster(work, ours.seconds, SCRIPT.name, bench.run(work, world, world.catalog(), SCRIPT).seconds)


def loaders(bench):
    world, gms = bench.synced(bench.medium)
    work = f"Catch-up of {len(world.tables):,} tables, nothing changed"
    ours = bench.sync(work, world, world.catalog(like=gms), bench.ours, "run", "--catch-up")
    enricher, upsert = peer("`csv-enricher`", "csv_enricher"), peer("`dataset upsert`", "dataset_upsert")
    # It names nested columns its own way, so only its second run has nothing to add.
    with world.without_latency(enriched := world.catalog(like=gms)):
        world.cost(enriched, enricher, csv := world.as_csv())
    for loader, theirs, file in ((enricher, enriched, csv), (upsert, gms, world.as_datasets())):
        bench.results.faster(work, ours.seconds, loader.name, bench.run(work, world, theirs, loader, file).seconds)


_ALL = (first_sync, changed, validate, history, push, renames, install, demo)
_ALL += (large_sync, large_plan, start_up, script, loaders)
PARTS = {part.__name__.replace("_", "-"): part for part in _ALL}
GROUPS = {"quick": ["changed", "validate"], "large": ["large-sync", "large-plan"]}
