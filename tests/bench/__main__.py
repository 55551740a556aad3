"""Measures the tool beside its release and its peers, and prints Markdown. docs/performance.md has the method."""

import argparse
import os
import platform
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.datahub.workarounds import silence_sdk

silence_sdk()

from bench import programs, tables  # noqa: E402
from bench.parts import PARTS, Bench  # noqa: E402
from bench.results import Failure, Results  # noqa: E402


def positive(text):
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("it must be a number above 0")
    return float(text)


def parse_options():
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("--only", choices=PARTS, nargs="+", action="extend", help="the parts to run")
    parser.add_argument("--mozilla", type=Path, help="a clone of mozilla/bigquery-etl, for the real tables")
    parser.add_argument("--tables", choices=["real", "generated"], help="measure only this kind")
    parser.add_argument("--scale", type=positive, default=1, help="multiplies the numbers of tables")
    parser.add_argument("--columns", type=positive, default=tables.COLUMNS, help="of an average generated table")
    options = parser.parse_args()
    if options.tables == "real" and not options.mozilla:
        parser.error("--tables real needs --mozilla")
    return options


def run(options, folder):
    """Return the names of the parts that failed. The others still run, since a whole run takes long."""
    release = programs.export_release(folder / "release")
    trees = programs.export_checkout(folder / "checkout"), release
    programs.compile_imports(*trees)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print(f"{machine}; scale {options.scale:g}; about {options.columns:g} columns in a generated table\n")
    bench, failed = Bench(options, folder, trees, Results()), []
    try:
        for name in options.only or PARTS:
            start = time.perf_counter()
            try:
                PARTS[name](bench)
            except Failure as failure:
                failed.append(name)
                print(failure, file=sys.stderr)
            print(f"The part `{name}` took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    finally:
        bench.results.print_comparisons()
    return failed


def main():
    options = parse_options()
    os.environ |= {f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    # Git must not sign these commits, or repack in the background during a measurement.
    os.environ["GIT_CONFIG_PARAMETERS"] = "'commit.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false'"
    with TemporaryDirectory() as folder:
        try:
            if failed := run(options, Path(folder)):
                sys.exit(f"These parts failed: {', '.join(failed)}.")
        except Failure as failure:
            sys.exit(str(failure))


if __name__ == "__main__":
    main()
