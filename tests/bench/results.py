"""What a command cost, and the two Markdown tables that the benchmark prints."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


class Failure(Exception):
    """A part cannot be measured, or its result would mean nothing."""


@dataclass
class Cost:
    seconds: float  # of processor time, with that of child processes
    wall_seconds: float
    megabytes: int
    programs: list[str]  # the names of those that were seen running
    requests: int = 0  # to the catalog
    writes: int = 0
    calls: int = 0  # to BigQuery
    jobs: int = 0


def measure(command, folder, environment):
    metered = [sys.executable, "-I", Path(__file__).with_name("meter.py"), *command]
    done = subprocess.run(metered, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"`{' '.join(map(str, command))[:200]}` failed:\n{done.stderr[-4000:]}")
    return Cost(**json.loads(done.stdout))


class Results:
    """Prints each figure when it is known, and keeps the comparisons for the end."""

    def __init__(self):
        self._comparisons = []
        counts = "Peak MB", "Catalog requests", "Writes", "BigQuery calls", "Jobs"
        print(_row("Work", "By", "Processor seconds", "Wall seconds", *counts))
        print("|---|---|--:|--:|--:|--:|--:|--:|--:|", flush=True)

    def figure(self, work, who, cost):
        counts = (f"{number:,}" for number in (cost.megabytes, cost.requests, cost.writes, cost.calls, cost.jobs))
        print(_row(work, who, f"{cost.seconds:,.2f}", f"{cost.wall_seconds:,.2f}", *counts), flush=True)
        return cost

    def faster(self, work, seconds, who, theirs, target=None):
        ratio = theirs / seconds
        verdict = (f"{target}× cheaper", _verdict(ratio >= target)) if target else ("", "")
        self._compare(work, seconds, who, theirs, f"{ratio:.2f}× cheaper", *verdict)

    def slower(self, work, seconds, who, theirs, limit):
        ratio = seconds / theirs
        verdict = f"At most {limit:g}×", _verdict(ratio <= limit)
        self._compare(work, seconds, who, theirs, f"{ratio:.2f}× the time", *verdict)

    def condition(self, work, measured, target, is_met):
        self._comparisons.append(_row(work, measured, "", "", "", target, _verdict(is_met)))

    def _compare(self, work, seconds, who, theirs, *rest):
        self._comparisons.append(_row(work, f"{seconds:,.2f} s", who, f"{theirs:,.2f} s", *rest))

    def print_comparisons(self):
        print("\n| Work | Measured | Compared with | Its processor time | Ratio | Target | Result |")
        print("|---|--:|---|--:|--:|---|---|", *self._comparisons, sep="\n")


def _verdict(is_met):
    return "Met" if is_met else "**Missed**"


def _row(*cells):
    return f"| {' | '.join(cells)} |"
