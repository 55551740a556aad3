"""The command in a process of its own, forked from one that has already imported the SDK."""

import multiprocessing
import os
import time
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(f"catalog_sync.{name}" for name in ("datahub.ingestion", "warehouses.bigquery.client", "commands.sync")),
        *(f"catalog_sync.{name}" for name in ("cli", "cli.output", "ci.delivery", "repo.sql_files")),
        "datahub.ingestion.source.bigquery_v2.bigquery",
        "datahub.ingestion.workunit_processors",
        "sqlglot.dialects.bigquery",
        *("catalog_sync.datahub.gms", "google.oauth2.credentials", "rich._emoji_codes"),
        "pytest",  # each child imports the script that started the tests
    ]
)


def start(folder, output, *arguments, **variables):
    """Standard output and error both go to the file `output`."""
    process = _CONTEXT.Process(target=_run, args=(folder, output, arguments, {**os.environ, **variables}))
    process.start()
    return process


def _run(folder, output, arguments, environment):
    from catalog_sync.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sleep = time.sleep
    time.sleep = lambda seconds: sleep(seconds / 1000)  # the waits between retries
    with Path(output).open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    main(arguments)
