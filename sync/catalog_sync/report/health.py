"""The results of `test` and `check`, for a terminal."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from catalog_sync.model.health import CheckReport, TestReport
from catalog_sync.report.terminal import render_problems
from catalog_sync.report.words import printable

_STYLES = {"passed": "green", "fit": "green", "unknown": "yellow"}


def _line(status: str, name: str, detail: str) -> Text:
    return Text.assemble(
        (f"  {status:8}", _STYLES.get(status, "bold red")), printable(name), (printable(f"  {detail}".rstrip()), "dim")
    )


def render_tests(report: TestReport) -> Iterator[Text]:
    for table, results in groupby(report.results, lambda result: result.table):
        yield Text(printable(table), "bold")
        for one in results:
            place = "" if one.status == "passed" else f", at {one.location}"
            yield _line(one.status, f"{one.column}: {one.test}" if one.column else one.test, one.detail + place)
    yield from render_problems(report.problems)
    tally = Counter(result.status for result in report.results)
    counted = ", ".join(f"{number:,} {status}" for status, number in tally.most_common())
    recorded = sum(result.recorded for result in report.results)
    summary = f"Tests: {counted}. Recorded in the catalog: {recorded:,}." if tally else "No test ran."
    yield Text(f"\n{summary}", "bold red" if report.exit_code else "bold green")


def render_check(report: CheckReport) -> Iterator[Text]:
    for health in report.tables:
        yield Text.assemble(
            (printable(health.table), "bold"), ": ", (health.verdict, _STYLES.get(health.verdict, "bold red"))
        )
        yield from (_line(signal.status, signal.name, signal.detail) for signal in health.signals)
