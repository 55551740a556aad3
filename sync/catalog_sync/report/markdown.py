"""Formats a report as a pull request comment or a step summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from catalog_sync.model.problem import Effect, Problem, count
from catalog_sync.model.results.commands import MEASURES, Coverage, Impact, Movement
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.report import review, words
from catalog_sync.report.diagram import mermaid
from catalog_sync.report.quoting import (
    CHARACTERS,
    cell,
    code,
    codes,
    fenced,
    folded,
    grid,
    html_code,
    prose,
    size,
    wrapped,
)
from catalog_sync.report.review import Entry, Review, Tone

_SIGNS: dict[Tone, str] = {"failed": "❌", "breaks": "🛑", "replaces": "⚠️", "unsure": "⚠️", "routine": "✅"}
_STAYING: dict[Effect | None, str] = {
    Effect.DRIFT: "catalog edit",
    Effect.HELD: "held clear",
    Effect.HIDDEN: "hidden text",
    Effect.KEPT: "removed key",
    Effect.SIDECAR_REMOVED: "removed sidecar",
}
_MEASURES = ("Sidecar", "Owner", "Description", "Columns described")
_BLOCK_BYTES = 2000  # a wide table is cut between blocks, not left out whole
_RESERVE = 3000  # bytes for headings and the closing lines
_DETAILS = 12  # lines of one problem
_NAMED = 100  # tables under one entry
_HINTED = 3  # tables whose hints have a line on the first screen
_DIRECTORIES = 10


@dataclass(frozen=True)
class _Block:
    text: str
    items: int = 1
    noun: str = "problem"


class _Room:
    """Hands out the comment's bytes, to the parts that matter most first, and counts what does not fit."""

    def __init__(self, most_bytes: int) -> None:
        self._left, self.left_out = most_bytes, Counter[str]()

    def take(self, blocks: Iterable[_Block], total: Counter[str], share: float = 1.0) -> list[str]:
        """A part gets only a share of what is left, so that a flood of one kind cannot hide the next."""
        shown, limit = [], self._left * (1 - share)
        self.left_out += total
        for block in blocks:
            if self._left - size(block.text) - 2 < limit:
                break
            shown.append(block.text)
            self._left -= size(block.text) + 2
            self.left_out[block.noun] -= block.items
        return shown

    def share_out(self, parts: list[tuple[Iterable[_Block], Counter[str]]]) -> list[list[str]]:
        """Give the parts all the room that they need. If it is short, each is sure of an equal share."""
        listed = [list(_within(blocks, self._left)) for blocks, _ in parts]
        needs = [min(sum(size(one.text) + 2 for one in blocks), self._left // len(parts)) for blocks in listed]
        return [
            self.take(blocks, total, 1 - sum(needs[number:]) / max(self._left, 1))
            for number, (blocks, (_, total)) in enumerate(zip(listed, parts, strict=True), 1)
        ]

    def problems(self, blocks: Iterable[_Block], problems: list[Problem], share: float) -> list[str]:
        return self.take(blocks, Counter(problem=len(problems)), share)


def _within(blocks: Iterable[_Block], most_bytes: int) -> Iterator[_Block]:
    """Stop after the first block that passes the limit, so that a huge plan is not formatted whole."""
    for block in blocks:
        yield block
        if (most_bytes := most_bytes - size(block.text)) < 0:
            return


def render(report: Report, label: str, run_url: str | None, most_bytes: int, folder: str = "") -> str:
    read, room = Review(report), _Room(most_bytes - _RESERVE)
    notes = room.problems(map(_note, read.notes), read.notes, 0.1)
    breaks, replaced, stranded, errors = room.share_out(
        [
            (_findings(read.breaks), Counter(problem=len(read.breaks))),
            _counted(read.replaced, "replaced edit"),
            (_findings(read.stranded), Counter(problem=len(read.stranded))),
            (_problems(read.errors), Counter(problem=len(read.errors))),
        ]
    )
    context = room.take(map(_Block, [*_downstream(report.impact), *_movement(report.coverage)]), Counter(), 0.3)
    stays = room.problems(_problems(read.stays), read.stays, 0.2)
    hints = room.problems(_hints(read.hints, read.doubts), read.hints, 0.3)
    routine = room.take(*_counted(read.routine, "routine change"))

    parts = [f"### {_SIGNS[read.tone]} {read.verdict}", *notes, *errors]
    parts += [f"#### {review.MAY_BREAK}", "\n".join(breaks)] if breaks else []
    parts += [f"#### {review.REPLACES}", *replaced, "\n".join(stranded)] if replaced or stranded else []
    parts += _routine(report, read, routine)
    if stays:
        parts.append(folded(f"<b>{review.STAYS}:</b> {_stays(read.stays)}", "\n\n".join(stays)))
    parts += hints[:_HINTED]
    if rest := hints[_HINTED:]:
        parts.append(folded(f"{count(len(rest), 'more hint')}", "\n\n".join(rest)))
    parts += context
    if left_out := " and ".join(count(number, noun) for noun, number in room.left_out.items() if number > 0):
        parts.append(f"**Not shown: {left_out}.** `report.json` in the run's artifact has them all.")
    title = f"Catalog {'plan' if report.mode == 'plan' else 'sync'}" + (f" {code(label)}" if label else "")
    title += f" of {code(folder)}" if folder else ""
    title += f" for {code(words.scope(report)[:300])}" if report.scopes else ""
    parts.append(f"<sub>{title}. {words.summary(report)}{f' [The run]({run_url})' if run_url else ''}</sub>")
    return "\n\n".join(filter(None, parts)) + "\n"


def _counted(entries: list[Entry], noun: str) -> tuple[Iterator[_Block], Counter[str]]:
    return _changes(entries, noun), Counter({noun: sum(entry.size for entry in entries)})


def _note(problem: Problem) -> _Block:
    return _Block(f"> {prose(words.note(problem))}")


def _findings(problems: list[Problem]) -> Iterator[_Block]:
    """Format problems that a reviewer must read as the items of a list."""
    # Breaking changes are all settled in the same way, so that is said once, and early enough to be read.
    last = [one for one in problems if one.effect is Effect.BREAKING and one.fix][:_HINTED][-1:]
    for problem in problems:
        lines = [one.text for one in _within(map(_Block, problem.details[:_DETAILS]), _BLOCK_BYTES)]
        lines += [f"and {rest:,} more"] if (rest := len(problem.details) - len(lines)) else []
        lines += [problem.fix] if problem in last or (problem.fix and problem.effect is not Effect.BREAKING) else []
        is_named = problem.effect is not Effect.STRANDED or not problem.subject
        lead = prose(problem.message) if is_named else f"{code(problem.subject)}: {prose(problem.message)}"
        yield _Block("\n".join([f"- {lead}", *(f"  - {prose(line)}" for line in lines)]))


def _routine(report: Report, read: Review, blocks: list[str]) -> list[str]:
    facts = [count(total, "change")] if (total := sum(e.size for e in read.routine) + len(report.other_changes)) else []
    names = dict.fromkeys(table.name for entry in read.routine for table in entry.tables)
    if names:
        short = [html_code(name.rpartition(".")[2][:60]) for name in names] if len(names) <= 3 else []
        facts[0] += f" to {', '.join(short) or words.counted(one for e in read.routine for one in e.tables)}"
    if report.other_changes:
        blocks = [*blocks, fenced("text", [words.clipped(words.other_changes(report), 300)])]
    if report.mode == "plan" and (bare := report.models_without_sidecar):
        facts.append(f"{count(len(bare), 'changed model')} without a sidecar")
        blocks = [*blocks, f"Without a sidecar: {codes([words.clipped(path, 120) for path in bare], 3)}."]
    return [folded(f"<b>{review.ROUTINE}:</b> {', '.join(facts)}", "\n\n".join(blocks))] if blocks else []


def _changes(entries: list[Entry], noun: str) -> Iterator[_Block]:
    for entry in entries:
        first, *others = entry.tables
        lead = f"Each of {words.counted(entry.tables)}" if others else _link(first)
        lead += f", {review.ONCE_BUILT}\n" if entry.is_upcoming else "\n"
        lines, number = [], 0
        for position, change in enumerate(entry.changes, 1):
            lines.append(f"@@ {words.headline(change)} @@")
            for sign, line in words.diff_lines(change, CHARACTERS):
                lines += wrapped(f"{sign} ", line or " ")
            number += len(entry.tables)
            if (is_last := position == len(entry.changes)) or size("".join(lines)) > _BLOCK_BYTES:
                names = codes([table.name for table in entry.tables], _NAMED) if others and is_last else ""
                tables = f"\n\n{folded('The tables', names)}" if names else ""
                yield _Block(lead + fenced("diff", lines) + tables, number, noun)
                lines, number, lead = [], 0, ""


def _link(table: TableResult) -> str:
    return f"[{code(table.name)}]({table.url})" if table.url else code(table.name)


def _stays(problems: list[Problem]) -> str:
    tally = Counter(_STAYING[one.effect] for one in problems)
    return ", ".join(count(number, noun) for noun, number in tally.items())


def _hints(problems: list[Problem], doubts: list[Problem]) -> Iterator[_Block]:
    """Fold each table's hints into one line. A cause that several models share has a line of its own."""
    by_place: defaultdict[str, list[Problem]] = defaultdict(list)
    for group in words.grouped(problems):
        if words.is_summed_up(group):
            (block,) = _problems(group)
            yield _Block(folded(f"Hint for {len(group):,} models: {html_code(group[0].rule)}", block.text), len(group))
            continue
        for one in group:
            by_place[one.subject or (one.location.path if one.location else "")].append(one)
    first = set(doubts)  # which the verdict mentions
    for place, own in sorted(by_place.items(), key=lambda pair: (first.isdisjoint(pair[1]), pair[0])):
        rules = Counter(one.rule for one in own)
        named = ", ".join(html_code(rule) + f" ({number:,})" * (number > 1) for rule, number in rules.items())
        body = "\n\n".join(block.text for block in _problems(own[:_NAMED]))
        yield _Block(folded(f"Hints for {html_code(place)}: {named}", body), len(own[:_NAMED]))


def _problems(problems: list[Problem]) -> Iterator[_Block]:
    for group in words.grouped(problems):
        first, places = group[0], [str(problem.location) for problem in group if problem.location]
        lines = [words.clipped(words.message_of(group), CHARACTERS), *first.details[:_DETAILS]]
        text = "\n".join([*lines, *([f"Fix: {first.fix}"] if first.fix else [])])
        yield _Block(f"{first.rule} {codes(places, 3)}\n{fenced('text', wrapped('', text))}", len(group))


def _downstream(impacts: list[Impact]) -> Iterator[str]:
    if impacts:
        graph, left_out = mermaid(impacts)
        notes = [f"Not drawn: {left_out:,} more. `catalog-sync impact` prints them."] if left_out else []
        notes += [words.clipped(note, 300) for impact in impacts for note in words.caveats(impact)][:5]
        body = "\n\n".join([fenced("mermaid", [graph]), *([fenced("text", notes)] if notes else [])])
        yield folded("A graph of what reads the changed models", body)


def _movement(movements: list[Movement]) -> Iterator[str]:
    def shares(one: Movement, measure: str) -> tuple[str, str]:
        return words.percent(one.before.percent(measure)), words.percent(one.after.percent(measure))

    table = {one.directory: [shares(one, measure) for measure in MEASURES] for one in movements[:_DIRECTORIES]}
    if moved := sum(before != after for row in table.values() for before, after in row):
        rows = [[cell(name), *(a if a == b else f"{a} → **{b}**" for a, b in row)] for name, row in table.items()]
        yield folded(f"Coverage: {count(moved, 'figure')} changed", grid(["Directory", *_MEASURES], rows))


def render_coverage(coverage: Coverage) -> str:
    named = [*((cell(path), one) for path, one in coverage.directories.items()), ("Total", coverage.total)]
    rows = [
        [name, f"{one.models:,}", *(words.percent(one.percent(measure)) for measure in MEASURES)]
        + [f"{n:,}" for n in (one.columns_in_git, one.columns_only_in_catalog, one.columns_undescribed)]
        for name, one in named
    ]
    return grid(["Directory", "Models", *_MEASURES, "In Git", "Only in the catalog", "Nowhere"], rows)
