"""Groups the descriptions in doubt by the change that they have in common, for every format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from catalog_sync.model.problem import Doubt, Problem, Rewrite, confirm_command, count, listing
from catalog_sync.model.table import column_key

TO_CHECK = "Descriptions to check"
ANSWER = "Correct each text, or say that it is still true:"


@dataclass(frozen=True)
class DoubtedText:
    problem: Problem
    doubt: Doubt

    @property
    def name(self) -> str:
        """Name the column. A copy is in another table, so it is named with that."""
        table = ".".join(self.problem.subject.split(".")[-2:])
        return f"{table}.{self.doubt.column}" if self.doubt.is_copy else self.doubt.column

    @property
    def remark(self) -> str:
        remarks = ["a copy"] if self.doubt.is_copy else []
        if self.doubt.is_in_catalog:
            remarks.append("only in the catalog")
        if self.doubt.written:
            remarks.append(f"written in {self.doubt.written}")
        return f" ({', '.join(remarks)})" if remarks else ""


@dataclass(frozen=True)
class DoubtGroup:
    """The descriptions that one change to one model's SQL puts in doubt. Each copy follows its source."""

    source: str
    rewrites: tuple[Rewrite, ...]
    texts: list[DoubtedText]

    @property
    def fails_the_check(self) -> bool:
        return any(text.problem.level == "error" for text in self.texts)

    @property
    def headline(self) -> str:
        """Say what changed. Names are between backticks."""
        columns = {column_key(text.doubt.source_column): text.doubt.source_column for text in reversed(self.texts)}
        parts = ["what decides its rows"] if columns.pop("", None) is not None else []
        if columns:
            names = listing(reversed(columns.values()), 3)
            parts.append(f"the formulas of {names}" if len(columns) > 1 else f"the formula of {names}")
        return f"In `{self.source}`, {' and '.join(parts)} changed."

    def diff(self, most: int) -> Iterator[str]:
        """Yield the lines of the first rewrites, each with its sign."""
        for rewrite in self.rewrites[:most]:
            yield from (f"{sign} {side}" for sign, side in (("-", rewrite.before), ("+", rewrite.after)) if side)
        if len(self.rewrites) > most:
            yield "# and more"

    def commands(self, most: int | None = None) -> list[str]:
        """Give the commands that confirm the first texts."""
        columns = defaultdict(list)
        for text in self.texts[:most]:
            columns[text.doubt.path].append(text.doubt.column)
        return [confirm_command(path, names) for path, names in columns.items()]

    def left_out(self, most: int) -> str:
        if len(self.texts) <= most:
            return ""
        return f"and {count(len(self.texts) - most, 'more description')}"


def doubt_groups(problems: Iterable[Problem]) -> list[DoubtGroup]:
    """Those that fail the check come first, since a message may have no room for all."""
    by_change: defaultdict[tuple[str, tuple[Rewrite, ...]], list[DoubtedText]] = defaultdict(list)
    for problem in problems:
        if problem.doubt:
            by_change[problem.doubt.source, problem.doubt.rewrites].append(DoubtedText(problem, problem.doubt))
    groups = []
    for (source, rewrites), texts in by_change.items():
        order = {column: index for index, column in enumerate(dict.fromkeys(["", *map(_source_key, texts)]))}
        texts.sort(key=lambda text: (order[_source_key(text)], text.doubt.is_copy))
        groups.append(DoubtGroup(source, rewrites, texts))
    return sorted(groups, key=lambda group: (not group.fails_the_check, group.source))


def _source_key(text: DoubtedText) -> str:
    return column_key(text.doubt.source_column)
