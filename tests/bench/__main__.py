"""Measures the tool and its peers, and prints a Markdown table. docs/performance.md has the method."""

import argparse
import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.datahub.workarounds import silence_sdk

silence_sdk()

from bench import tables  # noqa: E402
from bench.world import PEER, TOOL, World  # noqa: E402


def row(work, who, cost, first=None):
    """The ratio is to the first row of the same work."""
    ratio = f"{cost.seconds / first.seconds:.1f}" if first else ""
    counts = (f"{number:,}" for number in (cost.megabytes, cost.requests, cost.writes, cost.calls, cost.jobs))
    print("|", " | ".join([work, who, f"{cost.seconds:,.2f}", ratio, *counts]), "|", flush=True)
    return cost


def median(world, gms, *command):
    return sorted((world.cost(gms, *command) for _ in range(9)), key=lambda cost: cost.seconds)[4]


def first_sync(world):
    gms = world.catalog()
    ours = row(f"First sync, {len(world.tables):,} tables", "catalog-sync", world.cost(gms, *TOOL, "run"))
    world.verify(gms)
    return gms, ours


def catch_up(world, gms):
    work = f"Catch-up, {len(world.tables):,} tables, nothing changed"
    return row(work, "catalog-sync", world.cost(gms, *TOOL, "run", "--catch-up"))


def change(world, gms, work, paths):
    before = world.catalog(like=gms)
    ours = row(work, "catalog-sync", world.cost(gms, *TOOL, "run", "--base", "HEAD"))
    world.verify(gms)
    row("", "script", world.cost(before, *PEER, "script", *paths), ours)
    world.project.commit()


def small(world):
    gms, ours = first_sync(world)
    row("", "script", world.cost(world.catalog(), *PEER, "script"), ours)

    for table in world.tables[:3]:
        table["fields"] = [*table["fields"], {"name": "added", "type": "STRING", "description": "A new column."}]
    change(world, gms, "3 models changed", [world.save(table) for table in world.tables[:3]])

    narrow = world.paths[:-1]
    work = "First sync, without the widest table"
    ours = row(work, "catalog-sync", world.cost(world.catalog(), *TOOL, "run", *narrow))
    row("", "script", world.cost(world.catalog(), *PEER, "script", *narrow), ours)

    megabytes = sum((world.project.root / path).stat().st_size for path in world.paths) / 1e6
    work = f"`validate`, {len(world.tables):,} sidecars, {megabytes:.0f} MB"
    ours = row(work, "catalog-sync", world.cost(gms, *TOOL, "validate"))
    theirs = row("", "ruamel's round-trip loader", world.cost(gms, *PEER, "ruamel"), ours)
    rules = dict.fromkeys(("sql-understood", "column-in-sql", "column-in-sidecar"), "off")
    world.project.config(directories=["."], rules=rules)
    ours = row("The same, without the rules that read SQL", "catalog-sync", world.cost(gms, *TOOL, "validate"))
    row("", "ruamel's round-trip loader", theirs, ours)


def medium(world):
    gms, _ = first_sync(world)
    world.tables[0]["description"] = "One row per changed description."
    change(world, gms, f"One description among {len(world.tables):,}", [world.save(world.tables[0])])

    ours = catch_up(world, gms)
    for who, peer, file in (
        ("`csv-enricher`", "csv_enricher", world.as_csv()),
        ("`dataset upsert`", "dataset_upsert", world.as_datasets()),
    ):
        theirs = world.catalog(like=gms)
        if peer == "csv_enricher":  # it names nested columns its own way, so only its second run has nothing to add
            delay, theirs.delay = theirs.delay, 0
            world.cost(theirs, *PEER, peer, file)
            theirs.delay = delay
        row("", who, world.cost(theirs, *PEER, peer, file), ours)

    base = row("Start-up", "`import jsonschema`", median(world, gms, sys.executable, "-c", "import jsonschema"))
    row("", "`--help`", median(world, gms, *TOOL, "--help"), base)
    row("", "`validate`, one file", median(world, gms, *TOOL, "validate", world.paths[0]), base)


def large(world):
    catch_up(world, first_sync(world)[0])


PARTS = {"small": (small, 829), "medium": (medium, 2000), "large": (large, 20_000)}


def main():
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--corpus", type=Path, help="gzipped lines of JSON, in place of generated tables")
    given = parser.parse_args()
    os.environ |= {f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | By | Seconds | Ratio | Peak MB | Catalog requests | Aspects written | BigQuery calls | Jobs |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for measure, size in map(PARTS.get, given.only or PARTS):
        with TemporaryDirectory() as folder:
            measure(World(Path(folder), tables.read(given.corpus, size) if given.corpus else tables.generate(size)))


if __name__ == "__main__":
    main()
