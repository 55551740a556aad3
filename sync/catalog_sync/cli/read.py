"""The commands that only read."""

from datetime import timedelta
from typing import TYPE_CHECKING

import click

from catalog_sync.cli import options
from catalog_sync.model.codec import to_duration
from catalog_sync.model.results import MEASURES

if TYPE_CHECKING:
    from catalog_sync.cli.output import Output
    from catalog_sync.pipeline.services import Services


@options.project_command(*options.common)
@click.argument("table")
def show(services: "Services", table: str) -> object:
    """Print a table as a reader of the catalog sees it.

    TABLE is NAME, DATASET.NAME, PROJECT.DATASET.NAME, a model's path or a URN.
    """
    from catalog_sync.commands.show import show

    return show(services, table)


@options.command(options.formats("text", "json", "markdown"), options.local)
@click.option("--fail-under", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 if the total is lower.")
@click.option("--measure", type=click.Choice(MEASURES), default="columns", help="What --fail-under applies to.")
def coverage(output: "Output", fail_under: float | None, measure: str, local: bool) -> None:
    """Measure how much of each directory is documented."""
    from catalog_sync.commands.coverage import coverage
    from catalog_sync.report import markdown, results

    with output.failures(), output.project(local) as services:
        measured = coverage(services)
    if output.format == "markdown":
        click.echo(markdown.render_coverage(measured))
    else:
        output.result(measured, results.render_coverage)
    share = measured.total.percent(measure) or 0
    if fail_under is not None and share < fail_under:
        click.echo(f"Coverage of {measure} is {int(share * 10) / 10:g}%, under {fail_under:g}%.", err=True)
        raise SystemExit(1)


@options.project_command(*options.common)
@click.argument("table", metavar="TABLE[.COLUMN]")
def impact(services: "Services", table: str) -> object:
    """Print what lies downstream of a table or a column."""
    from catalog_sync.commands.impact.command import impact

    return impact(services, table)


@options.project_command(*options.common)
@click.argument("tables", nargs=-1, required=True)
@click.option("--max-age", type=to_duration, metavar="DURATION", help="How old its data may be, such as 26h or 2d.")
@click.option("--fail-on-unknown", is_flag=True, help="Exit 1 also if the catalog cannot tell.")
def check(services: "Services", tables: tuple[str, ...], max_age: timedelta | None, fail_on_unknown: bool) -> object:
    """Exit 1 if the catalog says that a table is not fit for use.

    TABLES are names or URNs.
    """
    from catalog_sync.commands.check import check

    return check(services, tables, max_age, fail_on_unknown)
