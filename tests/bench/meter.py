"""Runs a command, and prints what it cost as JSON.

This is a process of its own, because a command would start with the peak memory of the large benchmark process.
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.2
IS_LINUX = sys.platform == "linux"
_SET_CHILD_SUBREAPER = 36


def sample(totals, programs):
    while True:
        time.sleep(SAMPLE_SECONDS)
        total = 0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):  # it has just ended
                # The proportional size counts a page once, however many forked processes share it.
                total += process.memory_full_info().pss if IS_LINUX else process.memory_info().rss
                programs.update(Path(word).name for word in process.cmdline()[:2])  # a script follows its interpreter
        totals.append(total)


def wait_for_orphans():
    with suppress(ChildProcessError):
        while True:
            os.wait()


if __name__ == "__main__":
    if IS_LINUX:  # a process's time is counted only if it is waited for, so adopt those that the command leaves behind
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    totals, programs = [], set()
    threading.Thread(target=sample, args=[totals, programs], daemon=True).start()
    start = time.perf_counter()
    code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    wall_seconds = time.perf_counter() - start
    wait_for_orphans()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    largest = usage.ru_maxrss * (1024 if IS_LINUX else 1)  # samples can miss a short peak
    cost = {
        "seconds": usage.ru_utime + usage.ru_stime,
        "wall_seconds": wall_seconds,
        "megabytes": round(max([largest, *totals]) / 1e6),
        "programs": sorted(programs),
    }
    print(json.dumps(cost))
    sys.exit(code)
