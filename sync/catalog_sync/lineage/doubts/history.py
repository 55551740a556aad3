"""Finds, in Git's history, the descriptions whose own formula changed after they were last written or confirmed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from catalog_sync.git.commands import Git
from catalog_sync.git.timeline import Span, Timeline
from catalog_sync.lineage.doubts.formulas import is_left_to_fields, sidecar_of
from catalog_sync.lineage.doubts.remembered import Compared, Comparisons, compare
from catalog_sync.lineage.doubts.wording import as_problem, short_name
from catalog_sync.lineage.doubts.writing import TextHistory
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.snapshot import SOURCE_SUFFIXES, graph_at
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Doubt, Location, Problem
from catalog_sync.model.table import Table, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.selection.shared_inputs import INCLUDE, SharedInputs
from catalog_sync.yamlio.text import decode

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script


@dataclass(frozen=True)
class _Question:
    """Asks whether some descriptions of a model still hold, which were all written when its SQL was the same."""

    entry: ModelTable
    sidecar: Table
    written: dict[str, int]  # the commit's number, by the description's key
    sql: Span

    @property
    def keys(self) -> list[str]:
        """Those to compare. A struct's own text is judged with its fields'."""
        structs = tuple(f"{key}." for key in self.written)
        return [key for key in self.sidecar.descriptions() if key in self.written or key.startswith(structs)]


class StaleTexts:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._project = graph, graph.inventory.project
        git = Git(self._project.root)
        patterns = [f":(icase)*{suffix}" for suffix in (*SOURCE_SUFFIXES, ".md")]
        self._timeline = Timeline(git, self._project.history.blobs, *patterns, finds_renames=True)
        self._uncommitted = {change.new_path for change in git.changes_since("HEAD")}
        self._texts = TextHistory(self._project, self._timeline)
        self._comparisons = Comparisons(graph)
        self._borrowed = cache(SharedInputs(self._project.root, git, []).includes)
        self._settings_changed = cache(self._changes_to_settings)
        self._is_shallow = git.is_shallow()
        self.hidden = 0  # descriptions that were written before a shallow clone's history begins

    def find(self, entries: Iterable[ModelTable], advance: Callable[[], None]) -> Iterator[Problem]:
        with_copy: defaultdict[int, list[_Question]] = defaultdict(list)
        for entry in entries:
            for question in self._questions(entry):
                commit = max(question.sql.start, *question.written.values())
                text = decode(question.sql.path, next(self._timeline.read([question.sql]))[1], "replace")
                if self._needs_copy(entry.model, text, commit):
                    with_copy[commit].append(question)
                else:
                    yield from self._answer(question, self._with_text(question, text, commit))
            advance()
        for commit, questions in with_copy.items():
            with graph_at(self._project, self._timeline.commits[commit][0]) as before:
                for question in questions:
                    compared = compare(self._graph, question.entry, _from_copy(before, question), question.keys)
                    yield from self._answer(question, compared)

    def _questions(self, entry: ModelTable) -> Iterator[_Question]:
        model = entry.model
        sql = self._timeline.at(model.sql_path or "", self._timeline.length - 1)
        if not sql:
            return
        changes = self._changes_to_sql(model, sql)
        if not (self._is_shallow or model.node) and self._texts.first_commit(sql) >= max(changes):
            return
        if not (sidecar := sidecar_of(self._graph, model)):
            return
        by_version: defaultdict[int, dict[str, int]] = defaultdict(dict)
        for key, commit in self._texts.last_written(sidecar, sql).items():
            self.hidden += self._is_shallow and commit == 0
            if commit < max(changes):
                by_version[max((change for change in changes if change <= commit), default=min(changes))][key] = commit
        for version, written in by_version.items():
            then = sql
            while then.start > version and then.earlier:
                then = then.earlier
            yield _Question(entry, sidecar, written, then)

    def _changes_to_sql(self, model: Model, sql: Span | None) -> set[int]:
        """List the commits that changed the SQL or what it uses. The working tree counts as one after the last."""
        paths = self._borrowed(model.sql_path or "")
        changes = {span.start for path in paths for span in self._timeline.spans.get(path, ())}
        if self._uncommitted & {model.sql_path, *paths}:
            changes.add(self._timeline.length)
        first = 0
        while sql:
            if not sql.earlier or sql.earlier.blob != sql.blob:
                first = sql.start
                changes.add(first)
            sql = sql.earlier
        return {change for change in changes | self._settings_changed(model.directory.path) if change >= first}

    def _changes_to_settings(self, directory: str) -> set[int]:
        """List the commits that changed what `sql` in datasets.yml gives a directory."""
        spans = self._timeline.spans.get(self._project.config.path, [])
        commits = [*(span.start for span in spans), self._timeline.length]
        settings = [self._settings_at(directory, commit) for commit in commits]
        return {commit for index, commit in enumerate(commits) if index and settings[index] != settings[index - 1]}

    def _settings_at(self, path: str, commit: int) -> Json:
        """Give a directory's `sql` settings. Today's stand in for those of a commit that did not list it."""
        config = self._project.config
        if commit < self._timeline.length:
            earlier = self._project.history.config_at(self._timeline.commits[commit][0])
            config = earlier if earlier and earlier.directory_of(path) else config
        return config.directory_of_model(path).sql

    def _needs_copy(self, model: Model, text: str, commit: int) -> bool:
        """Tell whether earlier SQL needs other files that have changed since."""
        paths = self._borrowed(model.sql_path or "")
        if INCLUDE.search(text) and not paths:
            return True
        latest = (self._timeline.at(path, self._timeline.length - 1) for path in paths)
        return bool(paths & self._uncommitted) or any(span and span.start > commit for span in latest)

    def _with_text(self, question: _Question, text: str, commit: int) -> Compared:
        model = question.entry.model
        directory = replace(model.directory, sql=self._settings_at(model.directory.path, commit))
        return self._comparisons.with_text(question.entry, replace(model, directory=directory), text, question.keys)

    def _answer(self, question: _Question, compared: Compared) -> Iterator[Problem]:
        entry, sidecar = question.entry, question.sidecar
        if compared.failure:
            commit, _ = self._timeline.commits[question.sql.start]
            reason = compared.failure.rstrip(".")
            message = f"The SQL has changed since {commit[:7]}, and could not be compared: {reason}."
            cause = "have changed since some of their text was written, and could not be compared"
            location = Location(entry.model.sql_path or "")
            yield Problem(
                "doubts-unchecked", message, "Check its descriptions yourself.", location, "warning", cause=cause
            )
            return
        names = {column_key(column.name): column.name for column in sidecar.columns}
        texts, rewrites = sidecar.descriptions(), compared.rewrites
        for key, number in question.written.items():
            if rewrites[key] and not is_left_to_fields(key, texts, rewrites.__getitem__):
                name, text, (commit, date) = names.get(key, ""), texts[key], self._timeline.commits[number]
                doubt = Doubt(name, text.value, entry.model.path, short_name(entry.name), name, rewrites[key])
                yield as_problem(replace(doubt, written=f"{commit[:7]} on {date}"), entry, text.location, "warning")


def _from_copy(before: Graph, question: _Question) -> Callable[[], Script]:
    model, path = question.entry.model, question.sql.path
    listed = (other for other in before.inventory.models if other.sql_path == path)
    earlier = next(listed, Model(path, None, model.directory))
    return lambda: before.script(earlier)
