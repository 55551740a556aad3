"""Analyses SQL on a second core. The run never waits for this, and itself analyses whatever has not arrived.

It is a plain subprocess, since `multiprocessing` refuses to start one from a daemonic process such as Airflow's worker.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any

from catalog_sync.pipeline.services import Services
from catalog_sync.repo.bounded import worker_command

MIN_MODELS = 300  # fewer are done before the worker has started


@contextmanager
def analysing(services: Services, paths: list[str]) -> Iterator[None]:
    """Analyse these models from the last to the first, while the caller goes through them from the first."""
    if len(paths) < MIN_MODELS or (os.cpu_count() or 1) < 2:
        yield
        return
    pipe = subprocess.PIPE
    worker: Any = subprocess.Popen(worker_command(__name__), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)

    def collect() -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            with worker.stdin:
                pickle.dump((services.project.root, paths[::-1]), worker.stdin)
            if b"ready\n" in worker.stdout:  # Python may print other lines as it starts
                while True:
                    services.graph.packed.setdefault(*pickle.load(worker.stdout))

    collector = Thread(target=collect, daemon=True)
    with worker:
        collector.start()
        try:
            yield
        finally:
            worker.kill()
            collector.join()


def serve() -> None:
    """Send each analysis as it is done. If the run has died, the write fails and that ends this process."""
    gc.set_threshold(50_000, 5, 50)
    (root, paths), output = pickle.load(sys.stdin.buffer), sys.stdout.buffer
    output.write(b"ready\n")
    with Services(root) as services:
        models = {model.path: model for model in services.inventory.models}
        for answer in services.graph.pack(models[path] for path in paths):
            pickle.dump(answer, output)
            output.flush()
