"""Defines the `catalog-sync` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
from itertools import chain

import click

from catalog_sync.cli import catalog, ci, setup
from catalog_sync.warehouses.imports import GC_THRESHOLDS, OWNS_PROCESS

SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Sync": (catalog.plan, catalog.run, catalog.undo),
    "Stages": (catalog.validate, catalog.recipe, catalog.ingest, catalog.publish),
    "Read": (catalog.status, catalog.stale, catalog.show, catalog.coverage, catalog.impact, catalog.check),
    "Data": (catalog.test,),
    "Write": (setup.draft, setup.confirm, setup.import_),
    "Set up": (setup.init, setup.doctor, setup.schema),
    "CI": (ci.notify, ci.ci),
}
_EXIT_CODES = """\b
Exit codes: 0 done; 1 the files, a rule, a guard or a check have a problem;
2 wrong usage or configuration; 3 a service failed or refused."""


class _GroupWithSections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{command.name:8}", command.get_short_help_str(66)) for command in commands])


@click.group(
    cls=_GroupWithSections,
    commands=list(chain.from_iterable(SECTIONS.values())),
    epilog=_EXIT_CODES,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="catalog-sync")
def main() -> None:
    """Keep a data catalog in step with YAML files beside your SQL.

    Such a file is a sidecar. It holds one table's descriptions, owners, tags and tests.

    Example: catalog-sync init --example try-it
    """
    gc.set_threshold(*GC_THRESHOLDS)
    OWNS_PROCESS.set()
    atexit.register(gc.freeze)  # or Python would search everything for cycles once more, just before it exits
