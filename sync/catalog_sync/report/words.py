"""The wording that every format shares."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from posixpath import commonprefix

from catalog_sync.model.change import Change
from catalog_sync.model.codec import to_json
from catalog_sync.model.effects import Effect
from catalog_sync.model.ids import noun_of, readable
from catalog_sync.model.problem import Difference, Edit, Problem, count, listing
from catalog_sync.model.results.commands import Impact
from catalog_sync.model.results.report import Report, TableResult
from catalog_sync.model.results.status import StatusReport

_ORDER = ("clear", "replace", "remove", "move", "update", "add")
_KINDS = {
    "description": "text",
    "warehouse-description": "BigQuery's text",
    "entry": "edits",
    "suggestion": "suggested tag",
    "deprecated": "deprecation",
    "deprecated.note": "deprecation note",
    "deprecated.replacement": "replacement",
    "datasetProperties": "properties",
    "viewProperties": "view SQL",
    "upstreamLineage": "upstream",
    "column-order": "column order",
    "column-lineage": "lineage",
    "foreign-keys": "foreign keys",
    "subTypes": "table type",
    "browsePathsV2": "browse path",
    "dataPlatformInstance": "platform instance",
}
_OUTCOMES = {"drift": "with drift", "held": "with clears held", "hidden": "partly hidden"}
_INGESTIONS = {"done": "ingested", "skipped": "needing no ingestion", "absent": "not built yet", None: "unfinished"}
_OF_THE_CHECK = (Effect.BREAKING, Effect.IN_DOUBT)  # their errors leave a plan complete
_SHORT = 160  # characters; a text of up to this length is shown whole
_NEIGHBOURS = 5  # unchanged words on each side of a change
_MOST_WORDS = 20_000  # that are compared, which takes quadratic time
_PARTS = re.compile(
    r"""`(?! `)(?P<quoted>[^`]+)`|(?P<before>[("]?)(?P<word>[^\s`]+?)(?P<after>[.,;:)"]*)(?=[\s`]|$)|`"""
)
_PLAIN = re.compile(r"[A-Za-z][A-Za-z'-]*|\d{1,3}(,\d{3})*|[.,;:()\"→…]+")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape control characters, so that text from a file or the catalog cannot move the cursor or reorder a line."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def scope(report: Report | StatusReport) -> str:
    names = ", ".join(f"{scope.project} ({scope.env})" for scope in report.scopes)
    return f"{names}, embedded warehouse and catalog" if report.local else names


def counted(tables: Iterable[TableResult]) -> str:
    """Count the different tables and datasets, as in `3 tables and 1 dataset`."""
    kinds = Counter({table.key: table.kind for table in tables}.values())
    return " and ".join(count(number, kind) for kind, number in sorted(kinds.items(), reverse=True))


def ordered(changes: Iterable[Change]) -> list[Change]:
    return sorted(
        changes, key=lambda change: (not change.destructive, change.kind != "table", _ORDER.index(change.action))
    )


def action_name(change: Change) -> str:
    if change.kind == "rename":  # the record that people's edits were copied from the old name
        return "carry over edits" if change.action == "add" else "undo carry-over"
    return f"{change.action} {kind_name(change.kind)}"


def kind_name(kind: str) -> str:
    return _KINDS.get(kind, kind.replace("properties.", "property "))


def shown(value: object) -> str:
    """Format a stored value for people. None gives no text, and an empty text gives a pair of quotes."""
    if value is None:
        return ""
    if isinstance(value, dict) and "viewLogic" in value:
        value = value["viewLogic"]
    elif isinstance(value, dict) and "upstreams" in value:
        value = "\n".join(upstream["dataset"].split(",")[1] for upstream in value["upstreams"])
    elif isinstance(value, list):
        value = [readable(member) if isinstance(member, str) else member for member in value]
    return printable(readable(value) if isinstance(value, str) else to_json(value, indent=None)) or '""'


def headline(change: Change) -> str:
    subject = change.column
    if not subject and change.kind.endswith("description"):
        subject = f"the {noun_of(change.urn)}"
    text = f"{action_name(change)} of {subject}" if subject else action_name(change)
    return " ".join(printable(text).split())


def edited(value: Difference) -> str:
    """Name a drifted value, with who edited it and when, as far as that is known."""
    subject = f"description of {value.column or 'the table'}" if value.kind == "description" else value.kind
    who_and_when = str(Edit(value.who, value.when))
    return f"{subject}, edited{who_and_when}" if who_and_when else subject


def other_changes(report: Report | StatusReport) -> str:
    by_kind: defaultdict[str, list[str]] = defaultdict(list)
    for change in report.other_changes:
        kind, name = _other_change(change)
        by_kind[kind].append(name)
    return "Also: " + "; ".join(f"{kind} {listing(names)}" for kind, names in by_kind.items()) + "."


def _other_change(change: Change) -> tuple[str, str]:
    """Say what is done, and to what. An undo reports a test by its stored fields, and names it in the note."""
    if change.stage != "undo" or not change.note:
        return action_name(change), shown(change.old if change.new is None else change.new)
    if change.kind == "removed":
        return "remove test" if change.new else "add test", shown(change.note)
    field = "definition" if change.kind == "customAssertion" else change.kind
    return f"restore the {field} of test", shown(change.note)


def percent(share: float | None) -> str:
    """Format a percentage, rounded down so that 100% means all."""
    return "-" if share is None else f"{int(share)}%"


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({count(len(text) - most, 'more character')})"


def old_and_new(change: Change, most: int) -> tuple[str, str]:
    return clipped_apart(shown(change.old), shown(change.new), most)


def clipped_apart(old: str, new: str, most: int) -> tuple[str, str]:
    """Clip the old and the new value. Of a long text, only the changed words and their neighbours are kept."""
    if old and new and max(len(old), len(new)) > _SHORT:
        old, new = _changed_words(old, new)
    same = len(commonprefix([old, new]))
    if max(len(old), len(new)) > most and same > most // 2:  # as in a script with no spaces
        old, new = ("…" + text[same - most // 4 :] for text in (old, new))
    return clipped(old, most), clipped(new, most)


def _changed_words(old: str, new: str) -> tuple[str, str]:
    before, after = (re.findall(r"\s*\S+|\s+", text) for text in (old, new))
    if old == new or len(before) + len(after) > _MOST_WORDS:
        return old, new
    old_spans = []
    new_spans = []
    for hunk in SequenceMatcher(None, before, after).get_grouped_opcodes(_NEIGHBOURS):
        _, old_start, _, new_start, _ = hunk[0]
        _, _, old_end, _, new_end = hunk[-1]
        old_spans.append((old_start, old_end))
        new_spans.append((new_start, new_end))
    return _excerpts(before, old_spans), _excerpts(after, new_spans)


def _excerpts(words: list[str], spans: list[tuple[int, int]]) -> str:
    """Join these spans of the words, with an ellipsis wherever some are left out."""
    text = " … ".join("".join(words[start:end]).strip() for start, end in spans)
    if spans[0][0] > 0:
        text = f"… {text}"
    if spans[-1][1] < len(words):
        text = f"{text} …"
    return text


def diff_lines(change: Change, most: int) -> Iterator[tuple[str, str]]:
    """Yield the lines of the old value, the new value and the note, each with its sign."""
    old, new = old_and_new(change, most)
    for sign, text in (("-", old), ("+", new), ("#", clipped(printable(change.note), most))):
        yield from ((sign, line) for line in text.splitlines())


def prose(text: str, code: Callable[[str], str]) -> str:
    """Format a message as running text. Whatever could be markup, a link or a mention is given to `code`."""

    def quote(match: re.Match[str]) -> str:
        if not match["word"]:
            return code(match["quoted"] or "`")
        if _PLAIN.fullmatch(match["word"]):
            return match[0]
        return match["before"] + code(match["word"]) + match["after"]

    line = ""
    previous_end = 0
    for match in _PARTS.finditer(" ".join(printable(text).split())):
        piece = quote(match)
        # Two code spans that touch would be read as one longer fence, which lets the text after it out.
        spans_touch = line.endswith("`") and piece.startswith("`")
        if match.start() > previous_end or spans_touch:
            line += " "
        line += piece
        previous_end = match.end()
    return line


def note(problem: Problem, most: int = 3) -> str:
    """Put a problem, with its first details and its fix, into one paragraph."""
    details = [f"{line}." for line in problem.details[:most]]
    if len(problem.details) > most:
        details.append(f"And {len(problem.details) - most:,} more.")
    return " ".join([problem.message, *details, problem.fix])


def grouped(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Group problems that have one cause, or differ only in where they are. Errors come last, nearest the prompt."""
    groups: defaultdict[Problem, list[Problem]] = defaultdict(list)
    for problem in problems:
        # A problem with a value names its own place, which no count of models could stand for.
        message = problem.message if problem.value else problem.cause or problem.message
        groups[replace(problem, location=None, subject="", message=message)].append(problem)
    shown: list[list[Problem]] = []
    for group in groups.values():
        is_of_one_model = group[0].cause and not is_summed_up(group)  # and so each needs its own message
        shown += [[problem] for problem in group] if is_of_one_model else [group]
    return sorted(shown, key=lambda group: ("notice", "warning", "error").index(group[0].level))


def is_summed_up(group: list[Problem]) -> bool:
    """Tell whether one message about their shared cause stands for these problems."""
    return bool(group[0].cause) and models_in(group) > 1


def models_in(group: list[Problem]) -> int:
    """Count the models that these problems are about. One model may have several."""
    return len({problem.subject or index for index, problem in enumerate(group)})


def message_of(group: list[Problem]) -> str:
    return f"{count(models_in(group), 'model')} {group[0].cause}." if is_summed_up(group) else group[0].message


def summary(report: Report) -> str:
    """Sum a run up in the line that closes each format."""
    errors = sum(problem.level == "error" for problem in report.problems)
    failure = f"Failed with {count(errors, 'error')}."
    if report.stages.keys() & {"ingest", "publish", "undo"}:
        outcome = f"{_changes_summary(report)} {_tables_summary(report)}".rstrip()
        return f"{failure} {outcome}" if errors else outcome
    if not errors:
        return _validation_summary(report)
    return f"{failure} Nothing was written." if "validate" in report.stages else failure


def _last_stage(report: Report) -> str:
    return next(reversed(report.stages))


def _results_of_kind(report: Report, kind: str) -> list[TableResult]:
    return [result for result in report.tables if result.kind == kind]


def _validation_summary(report: Report) -> str:
    tables = _results_of_kind(report, "table")
    # A model of dbt or Dataform needs no sidecar.
    noun = "sidecar" if all(table.yml_path.lower().endswith((".yml", ".yaml")) for table in tables) else "model"
    valid = count(sum(table.outcome != "skipped" for table in tables), noun)
    if _last_stage(report) == "recipe":
        return f"Rendered .catalog-sync/recipe.yml for {valid}." if tables else "No targets, so no recipe."
    if datasets := _results_of_kind(report, "dataset"):
        valid_datasets = sum(dataset.outcome != "skipped" for dataset in datasets)
        valid = f"{count(valid_datasets, 'dataset')} and {valid}"
    without = len(report.models_without_sidecar)
    if noun == "model":
        return f"{valid} valid, {without:,} more without a sidecar." if without else f"{valid} valid."
    return f"{valid} valid, {count(without, 'model')} without one."


def _changes_summary(report: Report) -> str:
    is_plan = report.mode == "plan"
    if changes := sum(len(table.changes) for table in report.tables) + len(report.other_changes):
        return f"{count(changes, 'change')} {'planned, none made' if is_plan else 'made'}."
    if any(problem.level == "error" and problem.effect not in _OF_THE_CHECK for problem in report.problems):
        return "The plan is incomplete." if is_plan else "No change was confirmed."
    if waiting := [table for table in report.tables if table.upcoming]:
        is_more = all(table.published for table in waiting)  # they are built, and only some columns are not
        return "Nothing more can be published yet." if is_more else "Nothing can be published yet."
    return "No changes."


def _tables_summary(report: Report) -> str:
    stage = _last_stage(report)
    tables = _results_of_kind(report, "table")
    if stage == "ingest":
        tallies = {"Tables": Counter(_INGESTIONS.get(table.ingestion, "failed") for table in tables)}
    else:
        tallies = {
            "Tables": _tally_outcomes(tables, report.mode),
            "Datasets": _tally_outcomes(_results_of_kind(report, "dataset"), report.mode),
        }
    sentences = []
    for label, tally in tallies.items():
        if tally:
            listed = ", ".join(f"{number:,} {word}" for word, number in tally.most_common())
            sentences.append(f"{label}: {listed}.")
    if not sentences and stage != "undo":
        return "No sidecar was selected."
    return " ".join(sentences)


def _tally_outcomes(results: list[TableResult], mode: str) -> Counter[str]:
    wording = {**_OUTCOMES, "changed": "to change"} if mode == "plan" else _OUTCOMES
    return Counter(wording.get(result.outcome, result.outcome) for result in results)


def caveats(impact: Impact) -> Iterator[str]:
    if not impact.is_complete:
        yield f"Only the nearest {len(impact.dependents)} downstream of {impact.table} were followed."
    if impact.unread:
        yield f"{count(len(impact.unread), 'file')} not understood may read it: {listing(impact.unread, 3)}."
