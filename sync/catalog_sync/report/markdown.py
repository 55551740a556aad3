"""Formats a report as a pull request comment or a step summary.

Text from users is always formatted as code, so that GitHub cannot turn it into a mention, a link or markup.
"""

import re
import textwrap
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from catalog_sync.model.change import Change
from catalog_sync.model.problem import Effect, Problem, count
from catalog_sync.model.report import Report
from catalog_sync.model.results import MEASURES, Coverage, Impact, Movement
from catalog_sync.report import words

_MEASURES = ("Sidecar", "Owner", "Description", "Columns described")
_UNFOLDED = 15  # changes or problems that a section shows without a click
_BLOCK_BYTES = 2000  # a wide table is cut between blocks, not left out whole
_CHARACTERS = 1500  # of one text
_WIDTH = 100  # a code block scrolls instead of wrapping
_DIRECTORIES = 10
_RESERVE = 6000  # bytes for headings and the closing lines
_NODES = 25  # of the graph


@dataclass(frozen=True)
class _Block:
    text: str
    items: int
    noun: str


def render(report: Report, label: str, run_url: str | None, most_bytes: int, folder: str = "") -> str:
    title = f"Catalog {'plan' if report.mode == 'plan' else 'sync'}" + (f" {_code(label)}" if label else "")
    title += f" of {_code(folder)}" if folder else ""
    scope = f" for {_code(words.scope(report)[:300])}" if report.scopes else ""
    parts = [f"### {title}{scope}", f"**{words.summary(report)}**"]
    errors = [problem for problem in report.problems if problem.level == "error"]
    pending = [p for p in report.problems if p.level != "error" and p.effect is Effect.PENDING]
    others = [p for p in report.problems if p.level != "error" and p.effect is not Effect.PENDING]
    # Each section is cut at its share of the room, so that a flood of one kind cannot hide the next.
    sections = [
        ("Errors", _problems(errors), 0.25, False),
        ("Replaces or removes what the catalog has", _changes(report, destructive=True), 0.8, False),
        ("Pending", _problems(pending), 0.3, True),
        ("Warnings and hints", _problems(others), 0.4, True),
        ("Other changes", _changes(report, destructive=False), 1.0, True),
    ]
    downstream = _downstream(report.impact)
    room = most_bytes - _RESERVE - _size("".join([*parts, *downstream]))
    left_out: Counter[str] = Counter()
    for heading, blocks, share, may_fold in sections:
        ends = list(accumulate(_size(block.text) + 2 for block in blocks))
        shown = blocks[: bisect_right(ends, int(room * share))]
        for block in blocks[len(shown) :]:
            left_out[block.noun] += block.items
        if shown:
            parts.append(_section(heading, shown, sum(block.items for block in blocks), may_fold))
            room -= _size(parts[-1])
    parts += downstream
    if report.mode == "plan" and report.models_without_sidecar:
        first = ", ".join(map(_code, report.models_without_sidecar[:3]))
        models = count(len(report.models_without_sidecar), "changed model")
        parts.append(f"{models} without a sidecar, such as {first}.")
    if report.other_changes:
        parts.append(_fenced("text", words.clipped(words.other_changes(report), 300)))
    if report.coverage:
        parts.append(_movement(report.coverage[:_DIRECTORIES]))
    if left_out:
        rest = " and ".join(count(number, noun) for noun, number in left_out.items())
        parts.append(f"**Not shown: {rest}.** `report.json` in the run's artifact has them all.")
    if run_url:
        parts.append(f"[The run]({run_url})")
    return "\n\n".join(parts) + "\n"


def render_coverage(coverage: Coverage) -> str:
    named = [*((_cell(path), one) for path, one in coverage.directories.items()), ("Total", coverage.total)]
    rows = [
        [name, f"{one.models:,}", *(words.percent(one.percent(measure)) for measure in MEASURES)]
        + [f"{n:,}" for n in (one.columns_in_git, one.columns_only_in_catalog, one.columns_undescribed)]
        for name, one in named
    ]
    return _grid(["Directory", "Models", *_MEASURES, "In Git", "Only in the catalog", "Nowhere"], rows)


def _downstream(impacts: list[Impact]) -> list[str]:
    if not impacts:
        return []
    graph, left_out = _mermaid(impacts)
    notes = [f"Not drawn: {left_out:,} more. `catalog-sync impact` prints them."] if left_out else []
    notes += [words.clipped(note, 300) for impact in impacts for note in words.caveats(impact)][:5]
    return ["#### Downstream", _fenced("mermaid", graph), *([_fenced("text", "\n".join(notes))] if notes else [])]


def _movement(movements: list[Movement]) -> str:
    def cell(one: Movement, measure: str) -> str:
        before, after = (words.percent(counts.percent(measure)) for counts in (one.before, one.after))
        return after if before == after else f"{before} → **{after}**"

    rows = [[_cell(one.directory), *(cell(one, measure) for measure in MEASURES)] for one in movements]
    return "#### Coverage\n\n" + _grid(["Directory", *_MEASURES], rows)


def _grid(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _cell(text: str) -> str:
    return _code(text[:100]).replace("|", r"\|")


def _size(text: str) -> int:
    return len(text.encode())


def _section(heading: str, blocks: list[_Block], total: int, may_fold: bool) -> str:
    body = "\n\n".join(block.text for block in blocks)
    if total <= _UNFOLDED:
        return f"#### {heading}\n\n{body}"
    summary = f"<summary><b>{heading} ({total:,})</b></summary>"
    return f"<details{'' if may_fold else ' open'}>{summary}\n\n{body}\n\n</details>"


def _changes(report: Report, destructive: bool) -> list[_Block]:
    blocks = []
    for table in words.changed_tables(report):
        name = f"[{_code(table.name)}]({table.url})" if table.url else _code(table.name)
        groups: list[list[str]] = []
        for change in words.ordered(table.changes):
            if change.destructive == destructive:
                if not groups or _size("".join(groups[-1])) > _BLOCK_BYTES:
                    groups.append([])
                groups[-1].append("\n".join(_diff(change)))
        for index, diffs in enumerate(groups):
            text = _fenced("diff", "\n".join(diffs))
            noun = "destructive change" if destructive else "change"
            blocks.append(_Block(text if index else f"{name}\n{text}", len(diffs), noun))
    return blocks


def _diff(change: Change) -> Iterator[str]:
    yield f"@@ {words.headline(change)} @@"
    old, new = words.old_and_new(change, _CHARACTERS)
    for sign, text in (("-", old), ("+", new), ("#", words.printable(change.note))):
        for line in text.splitlines():
            parts = textwrap.wrap(line, _WIDTH, break_on_hyphens=False) or [""]
            yield from (f"{sign} {part}".rstrip() for part in parts)


def _problems(problems: list[Problem]) -> list[_Block]:
    blocks = []
    for group in words.grouped(problems):
        first, places = group[0], [str(problem.location) for problem in group if problem.location]
        lines = [words.clipped(words.message_of(group), _CHARACTERS), *([f"Fix: {first.fix}"] if first.fix else [])]
        wrapped = (part for line in "\n".join(lines).splitlines() for part in textwrap.wrap(line, _WIDTH))
        where = ", ".join(map(_code, places[:3])) + (f" and {len(places) - 3:,} more" if places[3:] else "")
        blocks.append(_Block(f"{first.rule} {where}\n{_fenced('text', chr(10).join(wrapped))}", len(group), "problem"))
    return blocks


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _fenced(language: str, text: str) -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{words.printable(text)}\n{fence}"


def _code(text: str) -> str:
    line = " ".join(words.printable(text).split())
    ticks = _ticks(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def _mermaid(impacts: list[Impact]) -> tuple[str, int]:
    """Return the graph, and the number of dependents that it leaves out."""
    labels = {impact.table: _label(impact.table, "changed") for impact in impacts[: _NODES // 2]}
    changed, left_out = len(labels), set()
    edges: dict[tuple[str, str], None] = {}
    for one in (one for impact in impacts for one in impact.dependents):
        if one.parent in labels and (one.name in labels or len(labels) < _NODES):
            labels.setdefault(one.name, _label(one.name, ", ".join([one.kind, *one.owners[:2]])))
            edges[one.parent, one.name] = None
        else:
            left_out.add(one.name)
    ids = {name: f"n{number}" for number, name in enumerate(labels)}
    lines = ["flowchart LR", *(f'  {ids[name]}["{label}"]' for name, label in labels.items())]
    lines += [f"  {ids[parent]} --> {ids[child]}" for parent, child in edges]
    lines += [f"  style n{number} stroke-width:3px" for number in range(changed)]
    return "\n".join(lines), len(left_out - labels.keys())


def _label(name: str, note: str) -> str:
    """Format a node's label, escaping every character that Mermaid could read as syntax."""
    short = ".".join(name.split(".")[-2:]) if " " not in name else name
    return "<br>".join(re.sub(r"[^\w .,-]", lambda match: f"#{ord(match[0])};", text[:60]) for text in (short, note))
