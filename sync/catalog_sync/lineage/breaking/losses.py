"""Compares the SQL at the base with today's, to find the tables and columns that a change takes away."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.ids import id_parts
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.results.commands import Breakage, Removal
from catalog_sync.model.table import Column, TableName, column_key
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.files import read_file
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.sidecars.reading import load_unchecked
from catalog_sync.selection.selector import Selection
from catalog_sync.sql.value import Value


@dataclass(frozen=True)
class Loss:
    entry: ModelTable
    path: str  # of the changed file
    breakage: Breakage  # with no dependents yet


class Losses:
    """Going through this yields each loss."""

    def __init__(self, before: Graph, now: Graph, selection: Selection) -> None:
        self.before, self.now, self._selection = before, now, selection
        self._old = {stem(model.path): model for model in before.inventory.models if model.sql_path}
        self._new = {stem(model.path): model for model in now.inventory.models}
        self._moves = {stem(old): new and stem(new) for old, new in selection.moves.items()}
        self._changed_sql = {stem(pick.model.path) for pick in selection.picks if pick.sql_changed}
        self.unchecked: dict[str, str] = {}  # the reason, by SQL file

    def __iter__(self) -> Iterator[Loss]:
        picked = {stem(pick.model.path) for pick in self._selection.picks if pick.reason != "catch-up"}
        for key in sorted((picked | self._moves.keys()) & self._old.keys()):
            try:
                if old := self.before.entry(self._old[key]):
                    yield from self._compare(old)
            except (NotUnderstood, SyncError) as error:
                self.unchecked[self._old[key].sql_path or ""] = str(error).rstrip(".")

    def is_gone(self, urn: str, name: TableName) -> bool:
        """Tell whether the change deletes or renames the model that built a table, in any directory."""
        with suppress(NotUnderstood, SyncError):
            old = self.before.builder(urn, name)
            return bool(old and old.model.sql_path and self._is_lost(old, self._successor(old)))
        return False

    def read_before(self, model: Model, urn: str) -> bool:
        with suppress(NotUnderstood, SyncError):
            return bool((old := self._old.get(stem(model.path))) and urn in self.before.inputs(old))
        return False

    def _compare(self, old: ModelTable) -> Iterator[Loss]:
        new, path = self._successor(old), old.model.sql_path or ""
        if is_lost := self._is_lost(old, new):
            if new:
                yield _loss(old, new.model.path, "renamed-model", [], id_parts(new.urn)[1])
            else:
                yield _loss(old, path, "deleted-model", [])
        if new and new.model.sql_path and (stem(new.model.path) in self._changed_sql or new.model.sql_path != path):
            # Readers use the name that a sidecar gave, also after the sidecar is removed.
            yield from self._columns(old, new, new if is_lost or new.table else old)

    def _successor(self, old: ModelTable) -> ModelTable | None:
        """Find the model that builds the table today, or else the one that took the old model's place."""
        key = stem(old.model.path)
        model = self._new.get(self._moves.get(key) or key) or self._new.get(key)
        own = self.now.entry(model) if model else None
        if own and own.urn == old.urn:
            return own
        builder = self.now.builder(old.urn, old.name)
        return builder or self._claims.get(old.urn) or own or self._by_text.get(_text(self.before, old.model))

    def _is_lost(self, old: ModelTable, new: ModelTable | None) -> bool:
        if self.now.is_built(old.urn, old.name):
            return False
        if not new:
            key = stem(old.model.path)
            if model := self._new.get(self._moves.get(key) or key):
                return bool(self.now.why_no_table(model))  # otherwise its sidecar is invalid
            # A file that is only no longer listed still builds its table.
            return not (self._moves.get(key) or (self.now.inventory.project.root / (old.model.sql_path or "")).exists())
        if old.urn in self._claims:
            return True
        if old.model.name == new.model.name:
            if old.is_guess or new.is_guess or bool(old.table) != bool(new.table):
                return False  # only what is known of its name has changed
            if not new.table and old.model.path == new.model.path:
                # Both raise for SQL that is not understood, whose table is only taken from the file's name.
                self.before.analysis(old.model)
                self.now.analysis(new.model)
        return True

    @cached_property
    def _picked(self) -> list[ModelTable]:
        models = (pick.model for pick in self._selection.picks if pick.reason != "catch-up")
        return [entry for model in models if (entry := self.now.entry(model))]

    @cached_property
    def _claims(self) -> dict[str, ModelTable]:
        """The changed models that have `renamed_from`, by the id of the table that it names."""
        return {
            self.now.urn(one.model, one.name.resolve(one.table.renamed_from.value)): one
            for one in self._picked
            if one.table and one.table.renamed_from
        }

    @cached_property
    def _by_text(self) -> dict[bytes, ModelTable]:
        """The added models by their SQL, since Git sees no move to a file that it does not track yet."""
        added = (one for one in self._picked if one.model.sql_path and stem(one.model.path) not in self._old)
        return {_text(self.now, one.model): one for one in added}

    def _columns(self, old: ModelTable, new: ModelTable, named: ModelTable) -> Iterator[Loss]:
        today = self.now.output(new).row
        try:
            was = self.before.output(old).row
        except NotUnderstood as error:
            raise NotUnderstood(f"before this change, {error}") from None
        names = [name for name, _ in was.walk()]
        if was != today and not was.is_fully_named:
            names += self._named_elsewhere(old)
        gone = {column_key(name): name for name in reversed(names) if was.at(name) and not today.at(name)}
        if not gone:
            return

        @cache
        def old_shape(table: TableName) -> Value | None:
            return self.before.shape(new.model, table) or self.now.shape(new.model, table)

        # What `SELECT *` only passes on is reported at the model that drops it.
        own = self.now.output(new, old_shape).row
        dropped = [name for key, name in gone.items() if key.rpartition(".")[0] not in gone and not own.at(name)][::-1]
        renames = {column_key(one.renamed_from.value): one.name for one in _listed(self.now, new) if one.renamed_from}
        path = new.model.sql_path or ""
        if plain := [name for name in dropped if column_key(name) not in renames]:
            yield _loss(named, path, "dropped-column", plain)
        for name in (name for name in dropped if name not in plain):
            yield _loss(named, path, "renamed-column", [name], renames[column_key(name)])

    def _named_elsewhere(self, old: ModelTable) -> Iterator[str]:
        """Yield the columns that its sidecar and its readers named, for SQL that did not name them all."""
        graph = self.before
        yield from (column.name for column in _listed(graph, old))
        for model in graph.mentioning(old.name.table, graph.inventory.models):
            with suppress(NotUnderstood):
                reads = sorted(graph.analysis(model).reads)
                yield from (one.column for one in reads if one.column and graph.urn(model, one.table) == old.urn)


def _loss(entry: ModelTable, path: str, what: Removal, columns: list[str], new_name: str = "") -> Loss:
    return Loss(entry, path, Breakage(id_parts(entry.urn)[1], entry.urn, what, columns, new_name))


def _text(graph: Graph, model: Model) -> bytes:
    return read_file(graph.inventory.project.root, model.sql_path or "")


def _listed(graph: Graph, entry: ModelTable) -> list[Column]:
    path, root = entry.model.yml_path, graph.inventory.project.root
    table = load_unchecked(path, read_file(root, path), entry.model.defaults) if path else None
    return list(table.columns) if table else []
