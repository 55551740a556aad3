"""The options that several commands share, and the decorators that make a command of a function."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click import Option

Decorator = Callable[[Callable[..., object]], click.Command]
Paths = tuple[Path, ...]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def formats(*names: str) -> Option:
    return Option(["--format", "output_format"], type=click.Choice(names), default="text", help="What to print.")


paths = click.Argument(["paths"], nargs=-1, type=click.Path(path_type=Path))
base = Option(["--base"], metavar="REF", help="Select what changed since this branch left REF.")
catch_up = Option(["--catch-up"], is_flag=True, help="Select every sidecar, but keep edits made in the catalog.")
overwrite_edits = Option(["--overwrite-edits"], is_flag=True, help="Let Git's values replace edits in the catalog.")
force = Option(["--force"], is_flag=True, help="Clear values even if there are more than `max_clears`.")
fail_on_pending = Option(["--fail-on-pending"], is_flag=True, help="Exit 1 if a table or column is not built yet.")
update_baseline = Option(["--update-baseline"], is_flag=True, help="Excuse today's violations of the rules.")
allow_breaking = Option(["--allow-breaking"], is_flag=True, help="Make a breaking change only a notice.")
pr_url = Option(["--pr-url"], metavar="URL", help="The pull request, when GitHub's event does not name it.")
verbose = Option(["--verbose", "-v"], is_flag=True, help="Show every change, and the SDK's log.")
local = Option(["--local"], is_flag=True, help="Use the embedded warehouse and catalog, with no account.")
no_cache = Option(["--no-cache"], is_flag=True, help="Neither read nor write the cache.")
dry_run = Option(["--dry-run"], is_flag=True, help="Show what would change, and change nothing.")
selectors = (paths, base, catch_up, overwrite_edits)
guards = (force, fail_on_pending)
display = (formats("text", "json"), verbose)
common = (local, no_cache, *display)


def command(*shared: click.Parameter) -> Decorator:
    """Make a command that has the `shared` options after its own. The function's first argument is the `Terminal`."""

    def decorate(function: Callable[..., object]) -> click.Command:
        @click.command()
        @wraps(function)
        def with_output(output_format: str, verbose: bool = False, no_cache: bool = False, **arguments: Any) -> None:
            from catalog_sync.cli.output import Terminal

            function(Terminal(output_format, verbose, uses_cache=not no_cache), **arguments)

        with_output.params += shared
        return with_output

    return decorate


def project_command(*shared: click.Parameter) -> Decorator:
    """Make a command that opens the project. The function gets the `OpenProject`, and returns the result to print."""

    def decorate(function: Callable[..., object]) -> click.Command:
        @wraps(function)
        def in_project(output: Any, local: bool = False, **arguments: Any) -> None:
            with output.exit_on_failure(), output.open_project(local) as opened:
                result = function(opened, **arguments)
            output.finish(result)

        return command(*shared)(in_project)

    return decorate
