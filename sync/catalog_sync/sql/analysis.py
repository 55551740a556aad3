"""Works out which tables a SQL file writes, and what it reads to do so."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from sqlglot import exp

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.sql.flows import FlowReader
from catalog_sync.sql.outputs import OutputCollector
from catalog_sync.sql.pipes import PipeReader
from catalog_sync.sql.query import Matches, Shapes
from catalog_sync.sql.results import MAX_SQL_CHARACTERS, Analysis
from catalog_sync.sql.syntax.script import LOOP, UNPARSED, statements

_LOOP_ROUNDS = 3  # each follows a value through one more variable that is set after it is used
_SINGLE_QUOTED = re.compile(r"'[A-Z_]*\d[\d:.T +-]*'", re.IGNORECASE)
_DOUBLE_QUOTED = re.compile(r'"[A-Z_]*\d[\d:.T +-]*"', re.IGNORECASE)
_SHARD = re.compile(r"(?=[FJ])(\b(?:FROM|JOIN)\s+[\w.`-]{1,300}?)\d{8}\b(?!`?\.)", re.IGNORECASE)


@dataclass(frozen=True)
class Script:
    statements: tuple[exp.Expr, ...]
    home: TableName
    dialect: str
    matches: Matches | None = field(default=None, kw_only=True, compare=False)
    # A table that the script writes and then reads is no origin. Its readers are followed to what it was made of.
    sees_through: bool = field(default=False, kw_only=True)

    def configured(self, **options: Any) -> "Script":
        """Return the script with another `matches` or `sees_through`."""
        return replace(self, **options)

    def analyse(self, shapes: Shapes = lambda name: None, values_only: bool = False) -> Analysis:
        reader_class = FlowReader if values_only else PipeReader
        reader = reader_class(self.home, shapes, self.dialect)
        reader.carries_lost = True
        return self.follow(OutputCollector(reader, shapes), _LOOP_ROUNDS)

    def follow(self, collector: OutputCollector, loop_rounds: int = 1) -> Analysis:
        reader = collector.reader
        reader.matches, collector.sees_through = self.matches, self.sees_through
        in_order: list[exp.Expr] = []
        for loop, body in groupby(self.statements, lambda statement: statement.meta.get(LOOP)):
            in_order += list(body) * (1 if loop is None else loop_rounds)
        try:
            collector.foresee(in_order)
            for statement in in_order:
                collector.follow(statement)
            outputs = collector.outputs
            if reader.carries_lost and reader.unfollowed:
                outputs = {name: replace(output, row=output.row.settled()) for name, output in outputs.items()}
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            reason = f"its columns cannot be followed ({type(error).__name__})"
            raise NotUnderstood(reason, "have columns that cannot be followed") from None
        unfollowed = {origin.plain for origin in reader.unfollowed}
        for output in outputs.values():
            for source in output.row.rest:
                if not (source.is_path or source.fields):  # the names of the columns of `f(x).*` are not known
                    unfollowed.update(origin.plain for origin in source.origins)
            for _, value in [("", output.row), *output.row.walk()]:
                unfollowed.update(origin.plain for origin in value.unsure)
        reads, escaped = frozenset(reader.reads), frozenset(collector.escaped)
        return Analysis(outputs, reads, frozenset(unfollowed), collector.has_rival_queries, escaped)

    def variants(self) -> tuple["Script", ...]:
        """List the scripts that a template may give, depending on values that are not known."""
        return (Script(self.statements, self.home, self.dialect, matches=self.matches, sees_through=self.sees_through),)

    def layout(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the columns that the script partitions by, and those that it clusters by."""

        def columns(kind: type[exp.Expr]) -> tuple[str, ...]:
            names: list[str] = []
            for clause in self._find_all(kind):
                names += [name.name for name in clause.find_all(exp.Identifier)]
            return tuple(names)

        return columns(exp.PartitionedByProperty), columns(exp.ClusterProperty)

    def columns(self) -> set[str]:
        names: set[str] = set()
        for output in self.analyse().outputs.values():
            names.update(name for name, _ in output.row.walk())
        return names

    def tables(self) -> set[str]:
        """Return the tables that the script names, without a shard's date or a partition's suffix."""
        names = (f"{table.db}.{table.name}" for table in self._find_all(exp.Table) if table.db)
        return {re.sub(r"(\d{8}|\d*\*|\$\d+)$", "", name) for name in names}

    def _find_all(self, kind: type[exp.Expr]) -> Iterator[Any]:
        for statement in self.statements:
            yield from statement.find_all(kind)


def read_script(texts: Iterable[str], dialect: str, home: TableName) -> Script:
    """Parse a file from its rendering at each of the `MOMENTS`. Refuse it if its tables or columns differ."""

    def parsed(sql: str) -> Script:
        if len(sql) > MAX_SQL_CHARACTERS:
            raise NotUnderstood(f"it has over {MAX_SQL_CHARACTERS:,} characters", "are too long to read")
        try:
            return Script(tuple(statements(sql, dialect)), home, dialect)
        except NotUnderstood:
            raise
        except Exception as error:  # sqlglot also raises TypeError and others, on SQL that it only partly supports
            raise NotUnderstood(f"sqlglot fails on it ({type(error).__name__})", UNPARSED) from None

    def facts(script: Script) -> set[tuple[str, str]]:
        """List the script's tables and columns, and pair each column with those that it is made of."""
        pairs = {(table, "") for table in script.tables()}
        for output in script.analyse().outputs.values():
            for name, value in output.row.walk():
                pairs.add((name, ""))
                pairs.update((name, origin.column) for origin in value.origins)
        return pairs

    script, *others = map(parsed, _distinct(texts, dialect))
    first = facts(script) if others else set()
    for other in others:
        if varying := first ^ facts(other):
            cause = "have a table or a column that depends on the time of the run"
            raise NotUnderstood(f"`{min(varying)[0]}` depends on the time of the run", cause)
    return script


def _distinct(texts: Iterable[str], dialect: str) -> list[str]:
    """Leave out the texts that differ from an earlier one only in a quoted date or a shard's date, as most do."""
    dates = (_SINGLE_QUOTED, _SHARD) if dialect == "postgres" else (_SINGLE_QUOTED, _DOUBLE_QUOTED, _SHARD)
    distinct = {text: text for text in texts}  # by what is left without the dates
    for date in dates:
        if len(distinct) > 1:
            earlier, distinct = distinct, {}
            for rest, text in earlier.items():
                distinct.setdefault(date.sub(r"\1''" if date is _SHARD else "''", rest), text)
    return list(distinct.values())
