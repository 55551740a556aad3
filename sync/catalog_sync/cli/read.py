"""The commands that only read."""

from typing import Any

import click

from catalog_sync.cli import options
from catalog_sync.core.coverage import MEASURES


@click.command()
@click.argument("table")
@options.common
def show(table: str, local: bool, **look: Any) -> None:
    """Print a table as a reader of the catalog sees it.

    TABLE is NAME, DATASET.NAME, PROJECT.DATASET.NAME, a model's path or a URN.
    """
    from catalog_sync.commands.show import show
    from catalog_sync.render.terminal import render_view

    output = options.output(**look)
    with output.failures(), output.project(local) as context:
        view = show(context, table)
    output.result(view, render_view(view))


@click.command()
@click.option(
    "--fail-under", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit 1 if the total is below this."
)
@click.option("--measure", type=click.Choice(MEASURES), default="columns", help="What --fail-under judges.")
@click.option(
    "--format", "output_format", type=click.Choice(["text", "json", "markdown"]), default="text", help="What to print."
)
@options.local
def coverage(fail_under: float | None, measure: str, output_format: str, local: bool) -> None:
    """Measure how much of each directory is documented."""
    from catalog_sync.commands.coverage import coverage
    from catalog_sync.render import markdown
    from catalog_sync.render.coverage import render_coverage

    output = options.output(output_format)
    with output.failures(), output.project(local) as context:
        measured = coverage(context)
    if output_format == "markdown":
        click.echo(markdown.render_coverage(measured))
    else:
        output.result(measured, render_coverage(measured))
    share = measured.total.percent(measure) or 0
    if fail_under is not None and share < fail_under:
        click.echo(f"Coverage of {measure} is {int(share * 10) / 10:g}%, under {fail_under:g}%.", err=True)
        raise SystemExit(1)
