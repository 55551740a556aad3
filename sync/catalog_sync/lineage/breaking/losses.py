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
    """The tables and columns that a change takes away. Iterating finds them, and fills `unchecked`."""

    def __init__(self, before: Graph, now: Graph, selection: Selection) -> None:
        self.before = before
        self.now = now
        self._selection = selection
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
        """Tell whether a model read this table before the change."""
        with suppress(NotUnderstood, SyncError):
            old = self._old.get(stem(model.path))
            return bool(old and urn in self.before.inputs(old))
        return False

    def _compare(self, old: ModelTable) -> Iterator[Loss]:
        new = self._successor(old)
        path = old.model.sql_path or ""
        is_lost = self._is_lost(old, new)
        if is_lost:
            if new:
                yield _loss(old, new.model.path, "renamed-model", [], id_parts(new.urn)[1])
            else:
                yield _loss(old, path, "deleted-model", [])
        if new and new.model.sql_path and (stem(new.model.path) in self._changed_sql or new.model.sql_path != path):
            # Readers use the name that a sidecar gave, also after the sidecar is removed.
            named = new if is_lost or new.table else old
            yield from self._lost_columns(old, new, named)

    def _successor(self, old: ModelTable) -> ModelTable | None:
        """Find the model that builds the table today, or else the one that took the old model's place."""
        key = stem(old.model.path)
        model = self._new.get(self._moves.get(key) or key) or self._new.get(key)
        same_file = self.now.entry(model) if model else None
        if same_file and same_file.urn == old.urn:
            return same_file
        builder = self.now.builder(old.urn, old.name)
        return builder or self._claims.get(old.urn) or same_file or self._by_text.get(_sql_of(self.before, old.model))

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
        entries = [self.now.entry(pick.model) for pick in self._selection.picks if pick.reason != "catch-up"]
        return [entry for entry in entries if entry]

    @cached_property
    def _claims(self) -> dict[str, ModelTable]:
        """The changed models that have `renamed_from`, by the id of the table that it names."""
        claims = {}
        for entry in self._picked:
            if entry.table and entry.table.renamed_from:
                old_name = entry.name.resolve(entry.table.renamed_from.value)
                claims[self.now.urn(entry.model, old_name)] = entry
        return claims

    @cached_property
    def _by_text(self) -> dict[bytes, ModelTable]:
        """The added models by their SQL, since Git sees no move to a file that it does not track yet."""
        added = (entry for entry in self._picked if entry.model.sql_path and stem(entry.model.path) not in self._old)
        return {_sql_of(self.now, entry.model): entry for entry in added}

    def _lost_columns(self, old: ModelTable, new: ModelTable, named: ModelTable) -> Iterator[Loss]:
        """Yield the columns that `new` drops or renames, as losses of the table `named`."""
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
        with_old_inputs = self.now.output(new, old_shape).row
        dropped = []
        for key, name in reversed(gone.items()):
            is_in_lost_struct = key.rpartition(".")[0] in gone
            if not is_in_lost_struct and not with_old_inputs.at(name):
                dropped.append(name)
        new_names = {}
        for column in _sidecar_columns(self.now, new):
            if column.renamed_from:
                new_names[column_key(column.renamed_from.value)] = column.name
        path = new.model.sql_path or ""
        if not_renamed := [name for name in dropped if column_key(name) not in new_names]:
            yield _loss(named, path, "dropped-column", not_renamed)
        for name in dropped:
            if column_key(name) in new_names:
                yield _loss(named, path, "renamed-column", [name], new_names[column_key(name)])

    def _named_elsewhere(self, old: ModelTable) -> Iterator[str]:
        """Yield the columns that its sidecar and its readers named, for SQL that did not name them all."""
        graph = self.before
        yield from (column.name for column in _sidecar_columns(graph, old))
        for model in graph.mentioning(old.name.table, graph.inventory.models):
            with suppress(NotUnderstood):
                for origin in sorted(graph.analysis(model).reads):
                    if origin.column and graph.urn(model, origin.table) == old.urn:
                        yield origin.column


def _loss(entry: ModelTable, path: str, what: Removal, columns: list[str], new_name: str = "") -> Loss:
    return Loss(entry, path, Breakage(id_parts(entry.urn)[1], entry.urn, what, columns, new_name))


def _sql_of(graph: Graph, model: Model) -> bytes:
    return read_file(graph.inventory.project.root, model.sql_path or "")


def _sidecar_columns(graph: Graph, entry: ModelTable) -> list[Column]:
    path = entry.model.yml_path
    if not path:
        return []
    table = load_unchecked(path, read_file(graph.inventory.project.root, path), entry.model.defaults)
    return list(table.columns) if table else []
