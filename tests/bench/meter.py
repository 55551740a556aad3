"""Runs a command, and prints when it started, its seconds and its peak memory in bytes.

This is a process of its own, because a command would start with the peak memory of the large benchmark process.
"""

import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

SAMPLE_SECONDS = 0.2


def sample(totals):
    while True:
        time.sleep(SAMPLE_SECONDS)
        total = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):  # it has just ended
                total += process.memory_info().rss
        totals.append(total)


if __name__ == "__main__":
    totals = []
    threading.Thread(target=sample, args=[totals], daemon=True).start()
    started, clock = time.time(), time.perf_counter()
    code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    seconds = time.perf_counter() - clock
    # Samples can miss a short peak, which the system records for the largest single process.
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(started, seconds, max([largest, *totals]))
    sys.exit(code)
