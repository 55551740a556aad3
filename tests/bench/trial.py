"""One program at work on a world, and what each of its commands costs there."""

import os
import shutil
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import count
from tempfile import TemporaryDirectory

from bench.results import Failure, measure
from bench.world import save_model, verify
from standins.gms import TOKEN

CATCH_UP = "run", "--catch-up"
WARM_RUNS = 3


class Trial:
    """It has its own clone, catalog and cache. Each part leaves the clone and the catalog in sync, for the next."""

    def __init__(self, world, program, folder, catalog=None):
        self.world, self.program, self.folder = world, program, folder
        self.catalog, self.cache = catalog or world.catalog(), folder / "cache"
        self.project = copy(world.project)
        self.project.root = folder / "repository"
        world.project.git("clone", ".", self.project.root)
        self.variables = {"DATAHUB_GMS_URL": self.catalog.url, "DATAHUB_GMS_TOKEN": TOKEN}
        self._edits = count(1)

    def environment(self):
        return {
            "PATH": os.environ["PATH"],
            "OUTSIDE_ATTEMPTS": os.devnull,
            "DATAHUB_TELEMETRY_ENABLED": "false",
            "BIGQUERY_EMULATOR_HOST": self.world.bigquery.url,
            "GOOGLE_APPLICATION_CREDENTIALS": str(self.world.folder / "account.json"),
            "NO_GCE_CHECK": "true",
            "CATALOG_SYNC_CACHE": str(self.cache),
            **self.variables,
        }

    def cost(self, *arguments, program=None, root=None, **variables):
        """Run a command with nothing left from an earlier one but the cache, as on a new runner."""
        program, root, bigquery = program or self.program, root or self.project.root, self.world.bigquery
        shutil.rmtree(root / ".catalog-sync", ignore_errors=True)
        logs = {"requests": self.catalog.requests, "writes": self.catalog.written}
        logs |= {"calls": bigquery.calls, "jobs": bigquery.jobs}
        for log in logs.values():
            log.clear()
        with TemporaryDirectory() as home:
            environment = self.environment() | {"HOME": home, "PYTHONPATH": str(program.imports or "")} | variables
            cost = measure([*program.command, *arguments], root, environment)
        return replace(cost, **{name: len(log) for name, log in logs.items()})

    def cold(self, *arguments):
        """Run a command with an empty cache."""
        shutil.rmtree(self.cache, ignore_errors=True)
        return self.cost(*arguments)

    def warm(self, *arguments, edit=lambda: None):
        """Run a command until it has nothing to write, and return the median of further runs. `edit` precedes each."""
        edit()
        until_settled(lambda: self.cost(*arguments))
        costs = []
        for _ in range(WARM_RUNS):
            edit()
            costs.append(self.cost(*arguments))
        return sorted(costs, key=lambda cost: cost.seconds)[WARM_RUNS // 2]

    @cached_property
    def first_sync(self):
        cost = self.cold("run")
        verify(self.catalog, self.world.tables)
        return cost

    @cached_property
    def cold_catch_up(self):
        """The cost of one that has nothing to do."""
        assert self.first_sync
        return until_settled(lambda: self.cold(*CATCH_UP))

    def edit_description(self):
        """Give a table a new description, and return the table and its sidecar's path."""
        table = self.world.tables[len(self.world.tables) // 2]  # neither first nor last in a run
        table = table | {"description": f"One row for each change, in version {next(self._edits)}."}
        return table, save_model(self.project, table)

    def edit_query(self):
        """Add a column to the model that the most others read."""
        table = self.world.most_read()
        save_model(self.project, table | {"sql": f"SELECT *, {next(self._edits)} AS added FROM (\n{table['sql']}\n)\n"})

    def undo_edits(self):
        self.project.git("reset", "--hard")


def until_settled(run):
    """Return the cost of the first run that writes nothing."""
    for _ in range(3):
        cost = run()
        if not cost.writes:
            return cost
    raise Failure(f"A third run still made {cost.writes} writes.")
