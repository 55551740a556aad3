"""Runs work on another core. The run itself does whatever a worker leaves undone, so a worker's death costs only time.

A worker is a plain subprocess, since `multiprocessing` refuses to start one from a daemonic process such as Airflow's.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

from catalog_sync.templates.bounded import worker_command
from catalog_sync.warehouses.imports import GC_THRESHOLDS

MIN_MODELS = 300  # fewer are done before a worker has started
_MOST_CORES = 4


def cores_for(models: int) -> int:
    return min(os.cpu_count() or 1, _MOST_CORES) if models >= MIN_MODELS else 1


@contextmanager
def worker(module: str, request: tuple[Any, ...], receive: Callable[[Any], object]) -> Iterator[Thread]:
    """Start a module's `serve`, and give the thread that receives its answers. The worker is stopped at the end."""
    pipe = subprocess.PIPE
    process: Any = subprocess.Popen(worker_command(module), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    def collect() -> None:
        with suppress(OSError, EOFError, pickle.PickleError):
            with process.stdin:
                pickle.dump(request, process.stdin)
            if b"ready\n" in process.stdout:  # Python may print other lines as it starts
                while True:
                    receive(pickle.load(process.stdout))

    collector = Thread(target=collect, daemon=True)
    with process:
        collector.start()
        try:
            yield collector
        finally:
            process.kill()
            collector.join()


def answer(work: Callable[..., Iterable[object]]) -> None:
    """Send each of a worker's answers as it is done. If the run has died, the write fails and ends this process."""
    gc.set_threshold(*GC_THRESHOLDS)
    request, output = pickle.load(sys.stdin.buffer), sys.stdout.buffer
    output.write(b"ready\n")
    for one in work(*request):
        pickle.dump(one, output)
        output.flush()
