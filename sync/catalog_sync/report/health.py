"""Formats the results of `test` and `check` for the terminal."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from catalog_sync.model.results import CheckReport, TestReport
from catalog_sync.report.terminal import closing_line, render_problems, safe_text

_STYLES = {"passed": "green", "fit": "green", "unknown": "yellow"}


def _line(status: str, name: str, detail: str) -> Text:
    style = _STYLES.get(status, "bold red")
    return Text.assemble((f"  {status:8}", style), safe_text(name), safe_text(f"  {detail}".rstrip(), "dim"))


def render_tests(report: TestReport) -> Iterator[Text]:
    for table, results in groupby(report.results, lambda result: result.table):
        yield safe_text(table, "bold")
        for one in results:
            place = "" if one.status == "passed" else f", at {one.location}"
            yield _line(one.status, f"{one.column}: {one.test}" if one.column else one.test, one.detail + place)
    yield from render_problems(report.problems)
    tally = Counter(result.status for result in report.results)
    counted = ", ".join(f"{number:,} {status}" for status, number in tally.most_common())
    recorded = sum(result.recorded for result in report.results)
    summary = f"Tests: {counted}. Recorded in the catalog: {recorded:,}." if tally else "No test ran."
    yield closing_line(summary, report.exit_code)


def render_check(report: CheckReport) -> Iterator[Text]:
    for health in report.tables:
        verdict = Text(health.verdict, _STYLES.get(health.verdict, "bold red"))
        yield Text.assemble(safe_text(health.table, "bold"), ": ", verdict)
        yield from (_line(signal.status, signal.name, signal.detail) for signal in health.signals)
