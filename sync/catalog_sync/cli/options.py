"""The options that several commands share."""

from collections.abc import Callable
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from catalog_sync.cli.output import Output

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Paths = tuple[Path, ...]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def all_of(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, decorator: decorator(inner), reversed(decorators), command)


def formats(*names: str) -> Decorator:
    return click.option("--format", "output_format", type=click.Choice(names), default="text", help="What to print.")


selectors = all_of(
    click.argument("paths", nargs=-1, type=click.Path(path_type=Path)),
    click.option("--base", metavar="REF", help="Select what changed since the merge base with REF."),
    click.option("--catch-up", is_flag=True, help="Select every sidecar, but keep edits made in the catalog."),
)
guards = all_of(
    click.option("--force", is_flag=True, help="Clear descriptions even past max_clears."),
    click.option("--fail-on-pending", is_flag=True, help="Exit 1 if a table or column is not built yet."),
)
update_baseline = click.option("--update-baseline", is_flag=True, help="Save current violations as the baseline.")
pr_url = click.option("--pr-url", metavar="URL", help="The pull request, when GitHub's event does not name it.")
verbose = click.option("--verbose", "-v", is_flag=True, help="Show every change, and the SDK's log.")
display = all_of(formats("text", "json"), verbose)
local = click.option("--local", is_flag=True, help="Use the embedded warehouse and catalog.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
common = all_of(local, display)


def output(output_format: str = "text", verbose: bool = False) -> "Output":
    from catalog_sync.cli.output import Output

    return Output(output_format, verbose)


def with_services(work: Callable[..., object]) -> Callable[..., None]:
    """Open the project for a command and pass it the `Services`. Then print what it returns, or its failure."""

    @wraps(work)
    def command(output_format: str, verbose: bool, local: bool = False, **given: Any) -> None:
        terminal = output(output_format, verbose)
        with terminal.failures(), terminal.project(local) as services:
            result = work(services, **given)
        terminal.finish(result)

    return command


in_project = all_of(common, with_services)
