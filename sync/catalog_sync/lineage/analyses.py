"""Analyses each model once. The cache keeps the result for as long as the SQL and its inputs' columns stay the same."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Protocol

from catalog_sync.cache.keys import digest_of
from catalog_sync.cache.store import Cache, pack, unpack
from catalog_sync.lineage.nesting import Nesting
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.project.discovery import Model
from catalog_sync.sql.results import Analysis
from catalog_sync.sql.value import Value
from catalog_sync.templates.bounded import OverLimit
from catalog_sync.workspace.spill import Spill, Ticket

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script
    from catalog_sync.sql.syntax.suffixes import Suffixes

_KEPT = 300  # analyses in memory. Past these, they are kept compressed


@dataclass(frozen=True)
class OutputSummary:
    inputs: frozenset[TableName]
    layout: str  # a digest of all that a reader's analysis takes from the row


@dataclass(frozen=True)
class Summary:
    """An analysis without its columns, which are most of its size."""

    key: str  # a digest of all that it was worked out from, or "" if that is not known
    outputs: dict[TableName | None, OutputSummary] = field(default_factory=dict)
    tables_read: frozenset[TableName] = frozenset()
    has_rival_queries: bool = False
    failure: tuple[str, str, tuple[str, ...]] | None = None  # the arguments of `NotUnderstood`


@dataclass(frozen=True)
class _Question:
    """What an analysis asked of the other models: a table's columns, or which tables a wildcard may stand for."""

    name: TableName
    is_wildcard: bool = False


class Links(Protocol):
    """What an analysis needs from the graph."""

    def script(self, model: Model) -> Script: ...

    def sql_digest(self, model: Model) -> str: ...

    def shape(self, reader: Model, name: TableName) -> Value | None: ...

    def layout(self, reader: Model, name: TableName) -> str: ...

    def matches(self, reader: Model, wildcard: TableName, suffixes: Suffixes) -> list[TableName]: ...

    def matchable(self, reader: Model, wildcard: TableName) -> set[str]: ...

    def is_only_in_catalog(self, reader: Model, name: TableName) -> bool: ...


class Analyses:
    def __init__(self, links: Links, cache: Cache, alone: bool = False) -> None:
        """With `alone`, no other model's SQL is read, so no input's columns are known. Only summaries are kept."""
        self._links, self._cache, self._alone = links, cache, alone
        self._models: dict[str, Model] = {}  # by path, as is all the rest
        self._summaries: dict[str, Summary] = {}
        self._compressed: dict[str, Ticket] = {}
        self._spill = Spill()
        self._newest: dict[str, Analysis] = {}  # on its way to `_analysis`
        self._analysis: Callable[[str], Analysis] = lru_cache(_KEPT)(self._load)
        self.working = Nesting()  # the models that are being analysed

    def forget(self) -> None:
        self._analysis = lru_cache(_KEPT)(self._load)
        self._summaries.clear()
        self._compressed.clear()
        self._newest.clear()

    def key(self, model: Model) -> str:
        """Give a digest of all that a model's analysis reads, whether or not it is understood."""
        if model.path not in self._summaries:
            self._models[model.path] = model
            self.working.run(model.path, partial(self._summarise, model))
        return self._summaries[model.path].key

    def summary(self, model: Model) -> Summary:
        self.key(model)
        summary = self._summaries[model.path]
        if summary.failure:
            raise NotUnderstood(*summary.failure)
        return summary

    def analysis(self, model: Model) -> Analysis:
        self.summary(model)
        return self._analysis(model.path)

    def _summarise(self, model: Model) -> None:
        sql = self._links.sql_digest(model) if self._cache.is_on else ""
        questions = self._cache.get(digest_of("questions", self._alone, sql), list[_Question]) if sql else None
        known = None if questions is None else self._cache.get(self._key(model, sql, questions), Summary)
        self._summaries[model.path] = known or self._analyse(model, sql)

    def _key(self, model: Model, sql: str, questions: list[_Question]) -> str:
        answers: list[object] = []
        for question in questions:
            if question.is_wildcard:
                answers.append(sorted(self._links.matchable(model, question.name)))
            elif not self._alone:
                answers.append(self._links.layout(model, question.name))
        return digest_of("summary", self._alone, sql, questions, answers)

    def _analyse(self, model: Model, sql: str) -> Summary:
        """A failure is kept too, or each path to the model would repeat it."""
        asked: list[_Question] = []
        analysis: Analysis | None = None
        try:
            analysis = self._follow(model, asked)
        except NotUnderstood as error:
            # Whether a template goes over a limit depends on the machine.
            key = self._key(model, sql, asked) if sql and not isinstance(error, OverLimit) else ""
            summary = Summary(key, failure=(str(error), error.cause, error.needs))
        else:
            summary = _summary_of(analysis, self._key(model, sql, asked) if sql else "")
        if analysis and not self._alone:
            self._keep(model.path, analysis)
        # Forks can read a repository's cache, so it has no name that only the catalog gave.
        matched = asked if any(question.is_wildcard for question in asked) else []
        if summary.key and not any(self._links.is_only_in_catalog(model, question.name) for question in matched):
            self._cache.put(digest_of("questions", self._alone, sql), asked)
            self._cache.put(summary.key, summary)
            if analysis and not self._alone:
                self._cache.put(digest_of("analysis", summary.key), analysis)
        return summary

    def _follow(self, model: Model, asked: list[_Question]) -> Analysis:
        """Analyse a model's SQL, and add to `asked` what that needs to know of other models."""
        shapes: dict[TableName, Value | None] = {}

        def shape(name: TableName) -> Value | None:
            if name not in shapes:
                asked.append(_Question(name))
                shapes[name] = None if self._alone else self._links.shape(model, name)
            return shapes[name]

        def matches(wildcard: TableName, suffixes: Suffixes) -> list[TableName]:
            if not suffixes.are_dates:
                asked.append(_Question(wildcard, is_wildcard=True))
            return self._links.matches(model, wildcard, suffixes)

        return self._links.script(model).configured(matches=matches).analyse(shape)

    def _keep(self, path: str, analysis: Analysis) -> None:
        self._newest[path] = analysis
        self._analysis(path)
        if len(self._summaries) >= _KEPT:  # or analysing it again would repeat all that it reads
            self._set_aside(path, analysis)

    def _set_aside(self, path: str, analysis: Analysis) -> None:
        if packed := pack(analysis):
            self._compressed[path] = self._spill.put(packed)

    def _load(self, path: str) -> Analysis:
        if analysis := self._newest.pop(path, None):
            return analysis
        key = self._summaries[path].key
        packed = self._spill.get(self._compressed[path]) if path in self._compressed else None
        analysis = unpack(packed, Analysis) if packed else None
        if not analysis and key:
            analysis = self._cache.get(digest_of("analysis", key), Analysis)
        if analysis:
            return analysis
        self.working.run(path, partial(self._follow_again, path))
        return self._newest.pop(path)

    def _follow_again(self, path: str) -> None:
        self._newest[path] = self._follow(self._models[path], [])
        self._set_aside(path, self._newest[path])


def _summary_of(analysis: Analysis, key: str) -> Summary:
    outputs = {}
    for name, output in analysis.outputs.items():
        outputs[name] = OutputSummary(output.inputs, digest_of(_layout(output.row)))
    tables_read = frozenset(origin.table for origin in analysis.reads)
    return Summary(key, outputs, tables_read, analysis.has_rival_queries)


def _layout(value: Value) -> object:
    """Give the names of a value's fields, and say where it may have more. Their sources are no part of it."""
    if value.fields is None:
        return value.name
    return value.name, bool(value.rest), [(key, _layout(child)) for key, child in value.fields.items()]
