"""Compares the SQL at the base with today's, to find the tables and columns that a change takes away."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from catalog_sync.frameworks.seam import file_of
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.succession import Succession
from catalog_sync.model.ids import id_parts
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.results.commands import Breakage, Removal
from catalog_sync.model.table import Column, TableName, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.sql.value import Value


@dataclass(frozen=True)
class Loss:
    entry: ModelTable
    path: str  # of the changed file
    breakage: Breakage  # with no dependents yet


@dataclass(frozen=True)
class Rebuilt:
    """A table whose SQL the change alters, with its columns before and after."""

    old: ModelTable
    new: ModelTable
    was: Value
    today: Value

    @property
    def path(self) -> str:
        return self.new.model.sql_path or ""

    def adds(self, name: str) -> bool:
        """Tell whether a column is new. One that is selected beside a `*` cannot be one of that star's."""
        if not self.was.at(name):
            return True
        first = name.partition(".")[0]
        return (
            not self.was.knows(first) and self.today.knows(first) and any(rest.child(first) for rest in self.today.rest)
        )

    @property
    def added(self) -> list[str]:
        names = [name for name, _ in self.today.walk() if self.adds(name)]
        return [name for name in names if name.rpartition(".")[0] not in names]

    @property
    def moved(self) -> list[str]:
        """The columns that are in both versions, at different places."""
        before, after = _places(self.was), _places(self.today)
        return [name for name, place in after.items() if before.get(name, place) != place]

    @property
    def has_other_layout(self) -> bool:
        return _places(self.was) != _places(self.today) or self.was.rest != self.today.rest


def _places(row: Value, prefix: str = "") -> dict[str, int]:
    places = {}
    for place, (key, column) in enumerate((row.fields or {}).items()):
        places[prefix + key] = place
        places |= _places(column, f"{prefix}{key}.")
    return places


class Losses:
    """The tables and columns that a change takes away. Iterating finds them, and fills `rebuilt` and `unchecked`."""

    def __init__(self, succession: Succession, rebuilt: Iterable[Model]) -> None:
        self.before, self.now = succession.before, succession.now
        self._succession = succession
        self._changed_sql = {model.stem for model in rebuilt}
        self.rebuilt: list[tuple[ModelTable, ModelTable]] = []  # each table that has other SQL, before and after
        self.unchecked: dict[str, str] = {}  # the reason, by SQL file

    def __iter__(self) -> Iterator[Loss]:
        for model in self._succession.earlier_models():
            try:
                if old := self.before.entry(model):
                    yield from self._compare(old)
            except (NotUnderstood, SyncError) as error:
                self.unchecked[model.sql_path or ""] = str(error).rstrip(".")

    def is_gone(self, urn: str, name: TableName) -> bool:
        """Tell whether the change deletes or renames the model that built a table, in any directory."""
        with suppress(NotUnderstood, SyncError):
            old = self.before.builder(urn, name)
            if old and old.model.sql_path:
                return self._has_only_its_sidecar(old) or self._is_lost(old, self._succession.successor(old))
        return False

    def read_before(self, model: Model, urn: str) -> bool:
        """Tell whether a model read this table before the change."""
        with suppress(NotUnderstood, SyncError):
            old = self._succession.at_same_path(model)
            return bool(old and urn in self.before.inputs(old))
        return False

    def _compare(self, old: ModelTable) -> Iterator[Loss]:
        new = self._succession.successor(old)
        path = old.model.sql_path or ""
        if self._has_only_its_sidecar(old):
            yield loss_of(old, path, "deleted-model", [])
            return
        is_lost = self._is_lost(old, new)
        if is_lost:
            if new:
                yield loss_of(old, new.model.path, "renamed-model", [], id_parts(new.urn)[1])
            else:
                yield loss_of(old, path, "deleted-model", [])
        if new and new.model.sql_path and (new.model.stem in self._changed_sql or new.model.sql_path != path):
            # Readers use the name that a sidecar gave, also after the sidecar is removed.
            yield from self._compare_sql(old, new, new if is_lost or new.table else old)

    def _compare_sql(self, old: ModelTable, new: ModelTable, named: ModelTable) -> Iterator[Loss]:
        """Compare each table that a file writes. `named` is its own table, under the name that readers use."""
        if (other := self.now.built_instead(new.model)) is not None:
            if self.before.built_instead(old.model) is None and old.urn == new.urn:
                yield loss_of(old, new.model.sql_path or "", "other-table" if other else "deleted-model", [], other)
            return
        today = self._written(self.now, new)
        try:
            was = self._written(self.before, old)
        except NotUnderstood as error:
            raise NotUnderstood(f"before this change, {error}") from None
        path = new.model.sql_path or ""
        gained = [id_parts(urn)[1] for urn in today.keys() - was.keys()]
        is_elsewhere = bool(today) and new.urn not in today and None not in self.now.analysis(new.model).outputs
        if is_elsewhere and old.urn == new.urn:  # only its sidecar still names the table
            self.before.output(old)
            yield loss_of(
                old, path, "other-table", [], ", ".join(sorted(gained or (id_parts(urn)[1] for urn in today)))
            )
        else:
            yield from self._lost_columns(old, new, named)
            self.rebuilt.append((old, new))
        for urn, entry in was.items():
            if urn in (old.urn, new.urn):
                continue
            if urn in today:
                yield from self._lost_columns(entry, today[urn], today[urn])
                self.rebuilt.append((entry, today[urn]))
            elif not self._succession.is_still_built(entry) and self.before.output(entry).row.is_closed:
                yield loss_of(entry, path, "deleted-model", [])

    def _written(self, graph: Graph, entry: ModelTable) -> dict[str, ModelTable]:
        names = filter(None, graph.analysis(entry.model).outputs)
        tables = (ModelTable(entry.model, name, graph.urn(entry.model, name)) for name in names)
        return {table.urn: table for table in tables}

    def _has_only_its_sidecar(self, old: ModelTable) -> bool:
        """Tell whether dbt or Dataform no longer builds a table whose sidecar was `external` only for its place."""
        if not (old.model.node and old.table and old.table.external):
            return False
        builder = self.now.builder(old.urn, old.name)
        return bool(builder and not builder.model.node and not builder.model.sql_path)

    def _is_lost(self, old: ModelTable, new: ModelTable | None) -> bool:
        if self._succession.is_still_built(old):
            return False
        if not new:
            if model := self._succession.same_file(old.model):
                return bool(self.now.why_no_table(model))  # otherwise its sidecar is invalid
            # A file that is only no longer listed still builds its table.
            project, node = self.now.inventory.project, old.model.node
            is_there = project.frameworks.has(node.key) if node else (project.root / old.model.file).exists()
            return not (is_there or self._succession.is_moved(old.model))
        if old.urn in self._succession.claims:
            return True
        if old.model.name == new.model.name:
            if old.is_guess or new.is_guess or bool(old.table) != bool(new.table):
                return False  # only what is known of its name has changed
            if not new.table and old.model.path == new.model.path:
                # Both raise for SQL that is not understood, whose table is only taken from the file's name.
                self.before.analysis(old.model)
                self.now.analysis(new.model)
        return True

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
            yield loss_of(named, path, "dropped-column", not_renamed)
        for name in dropped:
            if column_key(name) in new_names:
                yield loss_of(named, path, "renamed-column", [name], new_names[column_key(name)])

    def _named_elsewhere(self, old: ModelTable) -> Iterator[str]:
        """Yield the columns that its sidecar and its readers named, for SQL that did not name them all."""
        graph = self.before
        yield from (column.name for column in _sidecar_columns(graph, old))
        for model in graph.mentioning(old.name.table, graph.inventory.models):
            with suppress(NotUnderstood):
                for origin in sorted(graph.analysis(model).reads):
                    if origin.column and graph.urn(model, origin.table) == old.urn:
                        yield origin.column


def loss_of(entry: ModelTable, path: str, what: Removal, columns: list[str], new_name: str = "") -> Loss:
    return Loss(entry, file_of(path), Breakage(id_parts(entry.urn)[1], entry.urn, what, columns, new_name))


def _sidecar_columns(graph: Graph, entry: ModelTable) -> list[Column]:
    table = graph.inventory.project.unchecked_sidecar(entry.model.path) if entry.model.is_described else None
    return list(table.columns) if table else []
