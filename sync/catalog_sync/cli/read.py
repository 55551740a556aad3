"""The commands that only read."""

from datetime import timedelta
from typing import Any

import click

from catalog_sync.cli import options
from catalog_sync.model.codec import to_duration
from catalog_sync.model.results import MEASURES


@click.command()
@click.argument("table")
@options.common
def show(table: str, local: bool, **display: Any) -> None:
    """Print a table as a reader of the catalog sees it.

    TABLE is NAME, DATASET.NAME, PROJECT.DATASET.NAME, a model's path or a URN.
    """
    from catalog_sync.commands.show import show
    from catalog_sync.report.terminal import render_view

    output = options.output(**display)
    with output.failures(), output.project(local) as context:
        view = show(context, table)
    output.result(view, render_view)


@click.command()
@click.option("--fail-under", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 if the total is lower.")
@click.option("--measure", type=click.Choice(MEASURES), default="columns", help="What --fail-under applies to.")
@options.all_of(options.formats("text", "json", "markdown"), options.local)
def coverage(fail_under: float | None, measure: str, output_format: str, local: bool) -> None:
    """Measure how much of each directory is documented."""
    from catalog_sync.commands.coverage import coverage
    from catalog_sync.report import markdown
    from catalog_sync.report.coverage import render_coverage

    output = options.output(output_format)
    with output.failures(), output.project(local) as context:
        measured = coverage(context)
    if output_format == "markdown":
        click.echo(markdown.render_coverage(measured))
    else:
        output.result(measured, render_coverage)
    share = measured.total.percent(measure) or 0
    if fail_under is not None and share < fail_under:
        click.echo(f"Coverage of {measure} is {int(share * 10) / 10:g}%, under {fail_under:g}%.", err=True)
        raise SystemExit(1)


@click.command()
@click.argument("table", metavar="TABLE[.COLUMN]")
@options.common
def impact(table: str, local: bool, **display: Any) -> None:
    """Print what lies downstream of a table or a column."""
    from catalog_sync.commands.impact.command import impact
    from catalog_sync.report.impact import render_impact

    output = options.output(**display)
    with output.failures(), output.project(local) as context:
        found = impact(context, table)
    output.result(found, render_impact)


@click.command()
@click.argument("tables", nargs=-1, required=True)
@click.option("--max-age", type=to_duration, metavar="DURATION", help="How old its data may be, such as 26h or 2d.")
@click.option("--fail-on-unknown", is_flag=True, help="Exit 1 also if the catalog cannot tell.")
@options.common
def check(
    tables: tuple[str, ...], max_age: timedelta | None, fail_on_unknown: bool, local: bool, **display: Any
) -> None:
    """Exit 1 if the catalog says that a table is not fit for use.

    TABLES are names or URNs.
    """
    from catalog_sync.commands.check import check
    from catalog_sync.report.health import render_check

    output = options.output(**display)
    with output.failures(), output.project(local) as context:
        report = check(context, tables, max_age, fail_on_unknown)
    output.result(report, render_check)
    raise SystemExit(report.exit_code)
