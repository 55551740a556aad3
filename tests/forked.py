"""The command in a process of its own, forked from one that has already imported the SDK."""

import multiprocessing
import os
import time
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["preloaded"])


def start(folder, output, *arguments, **variables):
    """Standard output and error both go to the file `output`."""
    # The server that forks is a new Python, which must find `preloaded`.
    with patch.dict(os.environ, PYTHONPATH=f"{os.environ['PYTHONPATH']}{os.pathsep}{Path(__file__).parent}"):
        forkserver.ensure_running()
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
