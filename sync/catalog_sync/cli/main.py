"""Defines the `catalog-sync` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import gc

import click

from catalog_sync.cli import catalog, ci, setup
from catalog_sync.warehouses.imports import GC_THRESHOLDS, OWNS_PROCESS

_SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Sync": (catalog.plan, catalog.run, catalog.undo),
    "Stages": (catalog.validate, catalog.recipe, catalog.ingest, catalog.publish),
    "Read": (catalog.status, catalog.show, catalog.coverage, catalog.impact, catalog.check),
    "Data": (catalog.test,),
    "Set up": (setup.init, setup.import_, setup.draft, setup.doctor, setup.schema),
    "CI": (ci.notify, ci.ci),
}
_EXITS = """\b
Exit codes: 0 done; 1 the files, a rule, a guard or a check have a problem;
2 wrong usage or configuration; 3 a service failed or refused."""


class _Sections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{one.name:8}", one.get_short_help_str(66)) for one in commands])


@click.group(
    cls=_Sections,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    epilog=_EXITS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="catalog-sync")
def main() -> None:
    """Keep a data catalog in step with YAML files beside your SQL.

    Such a file is a sidecar. It holds one table's descriptions, owners, tags and tests.

    Example: catalog-sync init --example try-it
    """
    gc.set_threshold(*GC_THRESHOLDS)
    OWNS_PROCESS.set()
