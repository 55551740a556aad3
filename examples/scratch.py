"""What the example stories share: a scratch copy of the example project, and ways to act on it."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from catalog_sync.cli import main

TABLE = "my-project.analytics.dim_customers"
SIDECAR, SQL = "dags/sql/dw1/dim_customers.yml", "dags/sql/dw1/dim_customers.sql"


@contextmanager
def synced_example() -> Iterator[None]:
    """Work in a temporary Git repository that holds the example project, synced once."""
    start = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            output_of("init --example .")
            _git("init")
            commit()
            output_of("run --local")
            yield
        finally:
            os.chdir(start)


def output_of(command: str) -> str:
    """Run a command in this process, so that DataHub's SDK is loaded only once. A failure ends the story."""
    # Without this, a story would post its runs in the reader's own Slack channel.
    unset = dict.fromkeys(name for name in os.environ if name.startswith(("SLACK_", "GITHUB_")))
    result = CliRunner().invoke(main, command.split(), env={**unset, "COLUMNS": "116"}, catch_exceptions=False)
    if result.exit_code:
        sys.exit(f"$ catalog-sync {command}\n{result.output}")
    return "\n".join(line.rstrip() for line in result.stdout.splitlines())


def replace(path: str, old: str, new: str) -> None:
    Path(path).write_text(Path(path).read_text("utf-8").replace(old, new), "utf-8")


def commit() -> None:
    _git("add", "--all")
    _git("commit", "--no-verify", "--message", "Change the customers")


def _git(*arguments: str) -> None:
    author = ("-c", "user.name=Example", "-c", "user.email=example@example.com", "-c", "commit.gpgSign=false")
    subprocess.run(["git", *author, *arguments], check=True, capture_output=True)
