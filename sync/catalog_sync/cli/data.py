"""The command that reads table data."""

from pathlib import Path
from typing import Any

import click

from catalog_sync.cli import options


@click.command()
@click.argument("tables", nargs=-1)
@click.option("--no-record", is_flag=True, help="Do not record the results in the catalog.")
@options.common
def test(tables: tuple[str, ...], no_record: bool, local: bool, **display: Any) -> None:
    """Run the data tests in the warehouse, and record the results.

    TABLES are names, sidecars, SQL files or directories. With none, every test runs.
    """
    from catalog_sync.commands.lookup import Lookup
    from catalog_sync.commands.test.command import run_tests
    from catalog_sync.pipeline.run import Run
    from catalog_sync.report.health import render_tests

    output = options.output(**display)
    with output.failures(), output.project(local) as context:
        started = Run.start(context)
        report = run_tests(started, Lookup(context.inventory).paths(tables, Path()), keep_results=not no_record)
    output.result(report, render_tests)
    raise SystemExit(report.exit_code)
