"""Formats a report as a pull request comment or a step summary."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from catalog_sync.model.effects import Effect
from catalog_sync.model.problem import Problem, count
from catalog_sync.model.results.commands import MEASURES, Coverage, Impact, Movement
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.model.table import column_key
from catalog_sync.report import words
from catalog_sync.report.budget import Block, Budget, Part, up_to
from catalog_sync.report.diagram import mermaid
from catalog_sync.report.doubts import ANSWER, TO_CHECK, doubt_groups
from catalog_sync.report.findings import in_turns, joined_losses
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
from catalog_sync.report.review import (
    MAY_BREAK,
    REPLACES,
    ROUTINE,
    STAYS,
    UNPROTECTS,
    ChangeGroup,
    Review,
    Tone,
)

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
_LINE = 120  # characters that a line of the page holds
_OPEN_LINES, _SHORT_LINES = 12, 7  # of one list on the first screen: if it is whole, and if it has a fold too
_ALL_DETAILS = 450  # lines that the problems of one list share
_OPEN_DETAILS = 2  # of one problem in a list that is not whole
_PLACES = 6  # that lose the same protection, in one line
_NAMED = 100  # tables under one entry
_HINTED = 3  # tables whose hints have a line on the first screen
_DIRECTORIES = 10
_TEXTS, _REWRITES = 10, 4  # of one change to a formula
_TO_CHECK_NOUN = "doubtful description"


def render(report: Report, label: str, run_url: str | None, most_bytes: int, folder: str = "") -> str:
    review = Review(report)
    budget = Budget(most_bytes - _RESERVE)
    notes = budget.take(Part(map(_note, review.notes), len(review.notes)), 0.1)
    first_losses = budget.take(Part(_first_losses(review.unprotected)), 0.1)
    first_breaks = budget.take(Part(_first_breaks(review)), 0.1)
    losses, breaks, replaced, stranded, doubts, errors = budget.share_out(
        [
            Part(_findings(review.unprotected), len(review.unprotected)),
            Part(_whole_list(review.breaks), len(review.breaks)),
            _changes_part(review.replaced, "replaced edit"),
            Part(_findings(review.stranded), len(review.stranded)),
            Part(_doubts(review.doubts), len(review.doubts), _TO_CHECK_NOUN),
            Part(_problems(review.errors), len(review.errors)),
        ]
    )
    context = budget.take(Part([*_downstream(report.impact), *_coverage_change(report.coverage)]), 0.3)
    stays = budget.take(Part(_problems(review.stays), len(review.stays)), 0.2)
    hints = budget.take(Part(_hints(review.hints, review.caveats), len(review.hints)), 0.3)
    routine = budget.take(_changes_part(review.routine, "routine change"))

    paragraphs = [f"### {_SIGNS[review.tone]} {review.verdict}", *notes, *errors]
    if review.unprotected:
        paragraphs += _list_section(UNPROTECTS, first_losses, losses, len(review.unprotected))
    if review.breaks:
        paragraphs += _list_section(MAY_BREAK, first_breaks, breaks, len(review.breaks))
    if replaced or stranded:
        paragraphs += [f"#### {REPLACES}", *replaced, "\n".join(stranded)]
    if doubts:
        paragraphs += [f"#### {TO_CHECK}", *doubts]
    paragraphs.append(_routine_section(report, review, routine))
    if stays:
        paragraphs.append(folded(f"<b>{STAYS}:</b> {_count_staying(review.stays)}", "\n\n".join(stays)))
    paragraphs += hints[:_HINTED]
    if more_hints := hints[_HINTED:]:
        paragraphs.append(folded(count(len(more_hints), "more hint"), "\n\n".join(more_hints)))
    paragraphs += context
    left_out = [count(number, noun) for noun, number in budget.left_out.items() if number > 0]
    if left_out:
        paragraphs.append(f"**Not shown: {' and '.join(left_out)}.** `report.json` in the run's artifact has them all.")
    paragraphs.append(_footer(report, label, run_url, folder))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _footer(report: Report, label: str, run_url: str | None, folder: str) -> str:
    title = "Catalog plan" if report.mode == "plan" else "Catalog sync"
    if label:
        title += f" {code(label)}"
    if folder:
        title += f" of {code(folder)}"
    if report.scopes:
        title += f" for {code(words.scope(report)[:300])}"
    link = f" [The run]({run_url})" if run_url else ""
    return f"<sub>{title}. {words.summary(report)}{link}</sub>"


def _note(problem: Problem) -> Block:
    return Block(f"> {prose(words.note(problem))}")


def _list_section(heading: str, first: list[str], items: list[str], total: int) -> list[str]:
    """Show a list whole, or show its `first` items and fold all of it below them."""
    if not first:
        return [f"#### {heading}", "\n".join(items)]
    summary = f"All {total:,}, in full" if total > 1 else "In full"
    return [f"#### {heading}", "\n".join(first), folded(summary, "\n".join(items))]


def _whole_list(problems: list[Problem]) -> Iterator[Block]:
    """The more problems there are, the fewer details each gets, so that all of them have room."""
    number = len(problems) or 1
    return _findings(problems, max(_ALL_DETAILS // number, 1), max(4 * _BLOCK_BYTES // number, _BLOCK_BYTES))


def _first_losses(problems: list[Problem]) -> Iterator[Block]:
    """Yield nothing if the whole list is short enough."""
    if not _fits(_findings(problems), _SHORT_LINES - 2):
        yield from _first_findings(joined_losses(problems, _PLACES), _SHORT_LINES - 2)


def _first_breaks(review: Review) -> Iterator[Block]:
    """Yield nothing if the whole list is short enough."""
    most = _SHORT_LINES if review.unprotected else _OPEN_LINES
    if not _fits(_whole_list(review.breaks), most):
        other_parts = sum(map(bool, (review.unprotected, review.replaced or review.stranded, review.doubts)))
        yield from _first_findings(in_turns(review.breaks), _SHORT_LINES if other_parts else _OPEN_LINES)


def _first_findings(problems: list[Problem], most_lines: int) -> Iterator[Block]:
    """Format as many problems as fit, and at least one of each kind, with few details."""
    kinds = len({problem.effect for problem in problems})
    for shown in range(min(len(problems), most_lines), kinds - 1, -1):
        blocks = list(_findings(problems[:shown], _OPEN_DETAILS))
        if shown == kinds or _fits(blocks, most_lines):
            yield from (replace(block, number=0) for block in blocks)
            return


def _fits(blocks: Iterable[Block], most_lines: int) -> bool:
    for block in blocks:
        most_lines -= sum(math.ceil(len(line.replace("`", "")) / _LINE) for line in block.text.splitlines())
        if most_lines < 0:
            return False
    return True


def _findings(problems: list[Problem], most_details: int = _DETAILS, most_bytes: int = _BLOCK_BYTES) -> Iterator[Block]:
    """Format problems that a reviewer must read as the items of a list."""
    # Breaking changes are all settled in the same way, so that is said once, and early enough to be read.
    early_breaks = [problem for problem in problems if problem.effect is Effect.BREAKING and problem.fix][:_HINTED]
    break_with_fix = early_breaks[-1] if early_breaks else None
    for problem in problems:
        lines = [block.text for block in up_to(map(Block, problem.details[:most_details]), most_bytes)]
        if omitted := len(problem.details) - len(lines):
            lines.append(f"and {omitted:,} more")
        if problem.fix and (problem.effect is not Effect.BREAKING or problem == break_with_fix):
            lines.append(problem.fix)
        lead = prose(problem.message)
        if (
            problem.effect in (Effect.STRANDED, Effect.IN_DOUBT) and problem.subject
        ):  # the other messages name their table
            lead = f"{code(problem.subject)}: {lead}"
        yield Block("\n".join([f"- {lead}", *(f"  - {prose(line)}" for line in lines)]))


def _doubts(problems: list[Problem]) -> Iterator[Block]:
    for group in doubt_groups(problems):
        lines = []
        under_source = None
        for text in group.texts[:_TEXTS]:
            source = column_key(text.doubt.source_column)
            indent = "  " if text.doubt.is_copy and source == under_source else ""
            under_source = under_source if text.doubt.is_copy else source
            name = code(text.name) if text.name else "The table"
            lines.append(f"{indent}- {name}{text.remark}: {code(words.clipped(text.doubt.text, 300))}")
        if left_out := group.left_out(_TEXTS):
            lines.append(f"- {left_out}, which `catalog-sync plan --base BRANCH` lists")
        diff = [part for line in group.diff(_REWRITES) for part in wrapped(line[:2], line[2:])]
        answer = f"<sub>{ANSWER} {', '.join(map(code, group.commands(_TEXTS)))}</sub>"
        paragraphs = [f"{prose(group.headline)}\n{fenced('diff', diff)}", "\n".join(lines), answer]
        yield Block("\n\n".join(paragraphs), len(group.texts), _TO_CHECK_NOUN)
    for block in _findings([problem for problem in problems if not problem.doubt]):
        yield replace(block, noun=_TO_CHECK_NOUN)


def _routine_section(report: Report, review: Review, changes: list[str]) -> str:
    facts = [_routine_headline(review)] if review.routine_count else []
    paragraphs = list(changes)
    if report.other_changes:
        paragraphs.append(fenced("text", [words.clipped(words.other_changes(report), 300)]))
    if report.mode == "plan" and report.models_without_sidecar:
        paths = [words.clipped(path, 120) for path in report.models_without_sidecar]
        facts.append(f"{count(len(paths), 'changed model')} without a sidecar")
        paragraphs.append(f"Without a sidecar: {codes(paths, 3)}.")
    if not paragraphs:
        return ""
    return folded(f"<b>{ROUTINE}:</b> {', '.join(facts)}", "\n\n".join(paragraphs))


def _routine_headline(review: Review) -> str:
    changes = count(review.routine_count, "change")
    tables = review.routine_tables
    names = dict.fromkeys(table.name for table in tables)
    if not names:
        return changes
    if len(names) > 3:
        return f"{changes} to {words.counted(tables)}"
    short_names = [html_code(name.rpartition(".")[2][:60]) for name in names]
    return f"{changes} to {', '.join(short_names)}"


def _changes_part(entries: list[ChangeGroup], noun: str) -> Part:
    return Part(_changes(entries, noun), sum(entry.size for entry in entries), noun)


def _changes(entries: list[ChangeGroup], noun: str) -> Iterator[Block]:
    for entry in entries:
        is_shared = len(entry.tables) > 1
        lead = f"Each of {words.counted(entry.tables)}" if is_shared else _link(entry.tables[0])
        lead += f"{entry.condition}\n"
        lines: list[str] = []
        covered = 0
        for position, change in enumerate(entry.changes, 1):
            lines.append(f"@@ {words.headline(change)} @@")
            for sign, line in words.diff_lines(change, CHARACTERS):
                lines += wrapped(f"{sign} ", line or " ")
            covered += len(entry.tables)
            is_last = position == entry.count
            if is_last or size("".join(lines)) > _BLOCK_BYTES:
                text = lead + fenced("diff", lines)
                if is_last and is_shared:
                    text += "\n\n" + folded("The tables", codes([table.name for table in entry.tables], _NAMED))
                yield Block(text, covered, noun)
                lead = ""
                lines = []
                covered = 0


def _link(table: TableResult) -> str:
    return f"[{code(table.name)}]({table.url})" if table.url else code(table.name)


def _count_staying(problems: list[Problem]) -> str:
    tally = Counter(_STAYING[problem.effect] for problem in problems)
    return ", ".join(count(number, noun) for noun, number in tally.items())


def _hints(problems: list[Problem], caveats: list[Problem]) -> Iterator[Block]:
    """Fold each table's hints into one line. A cause that several models share has a line of its own."""
    by_place: defaultdict[str, list[Problem]] = defaultdict(list)
    for group in words.grouped(problems):
        if words.is_summed_up(group):
            (block,) = _problems(group)
            title = f"Hint for {words.models_in(group):,} models: {html_code(group[0].rule)}"
            yield Block(folded(title, block.text), len(group))
            continue
        for problem in group:
            path = problem.location.path if problem.location else ""
            by_place[problem.subject or path].append(problem)
    in_verdict = set(caveats)  # the places that have these come first
    for place in sorted(by_place, key=lambda place: (in_verdict.isdisjoint(by_place[place]), place)):
        shown = by_place[place][:_NAMED]
        body = "\n\n".join(block.text for block in _problems(shown))
        yield Block(folded(f"Hints for {html_code(place)}: {_count_rules(by_place[place])}", body), len(shown))


def _count_rules(problems: list[Problem]) -> str:
    labels = []
    for rule, number in Counter(problem.rule for problem in problems).items():
        labels.append(html_code(rule) if number == 1 else f"{html_code(rule)} ({number:,})")
    return ", ".join(labels)


def _problems(problems: list[Problem]) -> Iterator[Block]:
    for group in words.grouped(problems):
        first = group[0]
        places = [str(problem.location) for problem in group if problem.location]
        lines = [words.clipped(words.message_of(group), CHARACTERS), *first.details[:_DETAILS]]
        if first.fix:
            lines.append(f"Fix: {first.fix}")
        body = fenced("text", wrapped("", "\n".join(lines)))
        yield Block(f"{first.rule} {codes(places, 3)}\n{body}", len(group))


def _downstream(impacts: list[Impact]) -> Iterator[Block]:
    if not impacts:
        return
    graph, left_out = mermaid(impacts)
    caveats: list[str] = []
    for impact in impacts:
        caveats += words.caveats(impact)
    notes = [words.clipped(caveat, 300) for caveat in caveats[:5]]
    if left_out:
        notes.insert(0, f"Not drawn: {left_out:,} more. `catalog-sync impact` prints them.")
    body = fenced("mermaid", [graph])
    if notes:
        body += "\n\n" + fenced("text", notes)
    yield Block(folded("A graph of what reads the changed models", body))


def _coverage_change(movements: list[Movement]) -> Iterator[Block]:
    by_directory = {movement.directory: movement for movement in movements[:_DIRECTORIES]}
    rows = []
    changed = 0
    for directory, movement in by_directory.items():
        row = [cell(directory)]
        for measure in MEASURES:
            before = words.percent(movement.before.percent(measure))
            after = words.percent(movement.after.percent(measure))
            if before == after:
                row.append(before)
            else:
                row.append(f"{before} → **{after}**")
                changed += 1
        rows.append(row)
    if changed:
        yield Block(folded(f"Coverage: {count(changed, 'figure')} changed", grid(["Directory", *_MEASURES], rows)))


def render_coverage(coverage: Coverage) -> str:
    labelled = [(cell(path), counts) for path, counts in coverage.directories.items()]
    rows = []
    for label, counts in [*labelled, ("Total", coverage.total)]:
        shares = [words.percent(counts.percent(measure)) for measure in MEASURES]
        inherited = [counts.columns_inherited] if coverage.total.columns_inherited else []
        columns = (counts.columns_in_git, *inherited, counts.columns_only_in_catalog, counts.columns_undescribed)
        rows.append([label, f"{counts.models:,}", *shares, *(f"{number:,}" for number in columns)])
    places = ["In Git", "Inherited"] if coverage.total.columns_inherited else ["In Git"]
    return grid(["Directory", "Models", *_MEASURES, *places, "Only in the catalog", "Nowhere"], rows)
