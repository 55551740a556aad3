"""Pairs what Git wanted of each table at the base with what it wants now."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from catalog_sync.lineage.comparison import Comparison
from catalog_sync.model.problem import Location
from catalog_sync.model.table import NO_NAME, Table, TableName, column_key, with_structs
from catalog_sync.pipeline.task import Task
from catalog_sync.pipeline.validate.stage import Checked
from catalog_sync.project.config.file import Config
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.sidecars.table import with_defaults
from catalog_sync.sql.value import Value


@dataclass(frozen=True)
class Revision:
    """A table or a dataset on both sides of a change, with its defaults. A side that has no sidecar is empty."""

    name: TableName
    before: Table
    after: Table
    model: Model | None = None  # today's
    starts_afresh: bool = False  # it has a new name, to which even `renamed_from` carries nothing that came from Git


def revisions(checked: Checked, old_config: Config, matters: Callable[[Table], bool]) -> Iterator[Revision]:
    """Yield the tables that the change selects. Of the sidecars that are gone, only those that matter are traced."""
    changes = checked.sidecars.changes
    earlier_by_path = {task.target.yml_path: changes.earlier(task.target, task.table) for task in checked.tasks}
    tasks = {task.target.yml_path: task for task in checked.tasks}
    continued = {earlier.table.location.path for earlier in earlier_by_path.values() if earlier}
    gone_by_path = {gone.table.location.path: gone for gone in changes.gone}
    if removed := {path: gone for path, gone in gone_by_path.items() if path not in continued and matters(gone.table)}:
        old_graph = checked.comparison.succession.before
        sidecars = {model.path for model in checked.comparison.now.inventory.models if model.is_described}
        # A file that is still a sidecar, and has no task, is broken and fails the check.
        broken = sidecars - tasks.keys()
        for model in old_graph.inventory.models:
            gone = removed.get(model.yml_path or model.file)
            old = old_graph.entry(model) if gone and gone.new_path not in broken else None
            if gone and old and (revision := _after_removal(checked.comparison, old, gone.table, tasks)):
                yield revision
    new_files = {change.new_path for change in checked.selection.changes}
    for path, task in tasks.items():
        directory = old_config.directory_of(path)
        is_new = path in new_files
        if task.model and task.model.node and (nodes := checked.selection.nodes):
            directory = directory or old_config.directory_of(task.model.directory.path)
            is_new = bool(task.model.yml_path and is_new) or nodes.changes_text(task.model.node)
        if earlier := earlier_by_path[path]:
            is_afresh = earlier.table.location.path in gone_by_path
            yield Revision(task.target.name, earlier.table, task.table, task.model, is_afresh)
        elif directory and not is_new:
            before = with_defaults(task.table.without_defaults(), None if task.table.is_source else directory.defaults)
            yield Revision(task.target.name, before, task.table, task.model)
        else:
            yield Revision(task.target.name, _empty(task.table), task.table, task.model)


def dataset_revisions(checked: Checked, old_config: Config) -> Iterator[Revision]:
    project = checked.comparison.now.inventory.project
    now = {dataset.table.name: dataset.table for dataset in project.config.datasets}
    selected = {dataset.target.dataset_id: dataset.target.name for dataset in checked.datasets}
    for dataset in old_config.datasets:
        before = dataset.table
        # Adding or removing `project_id` names no other dataset.
        alike = (table for name, table in now.items() if name.dataset == before.name.dataset)
        after = now.get(before.name) or next(alike, _empty(before))
        name = selected.get(before.name.dataset, before.name)
        yield Revision(before.name.over(name), before, after)


def _after_removal(comparison: Comparison, old: ModelTable, before: Table, tasks: dict[str, Task]) -> Revision | None:
    """Follow a table whose sidecar is gone. Return None if it is retired and the catalog keeps what it has."""
    new = comparison.succession.successor(old) if old.model.sql_path else None
    if new and new.model.is_described:
        task = tasks.get(new.model.path)
        return Revision(new.name, before, task.table, new.model, starts_afresh=True) if task else None
    if new:
        # With the sidecar gone, the same SQL may seem to build another table, since its name is only inferred.
        is_same = new.urn == old.urn or new.model.sql_path == old.model.sql_path
        return Revision(old.name if is_same else new.name, before, _empty(before), new.model, starts_afresh=not is_same)
    if old.model.sql_path and not comparison.now.inventory.project.config.withdraws_from(before):
        return None
    return Revision(old.name, before, _empty(before))


def _empty(table: Table) -> Table:
    return replace(Table(NO_NAME, table.location), is_dataset=table.is_dataset)


class Columns:
    """Says what has become of a table's columns. SQL is read only when a question needs it."""

    def __init__(self, comparison: Comparison, revision: Revision) -> None:
        self._comparison, self._revision = comparison, revision
        self._before = {column_key(column.name): column for column in revision.before.columns}
        self._after = {column_key(column.name): column for column in revision.after.columns}
        self._renamed = {}
        for key, column in self._after.items():
            earlier = self._before.get(key)
            was_declared = earlier and earlier.renamed_from
            if column.renamed_from and not was_declared:
                self._renamed[column_key(column.renamed_from.value)] = column.name

    def new_name(self, key: str) -> str:
        for struct in reversed(with_structs(key)):
            if struct in self._renamed:
                return self._renamed[struct] + key.removeprefix(struct)
        listed = self._after.get(key) or self._before.get(key)
        return listed.name if listed else key

    def location(self, name: str) -> Location:
        return (self._after.get(column_key(name)) or self._revision.after).location

    def is_known(self, name: str) -> bool:
        key = column_key(name)
        return key in self._before or key in self._after or key in _by_key(self._row())

    def may_exist(self, name: str) -> bool:
        return self._row().at(name) is not None

    def is_dropped(self, name: str) -> bool:
        model = self._revision.model
        return bool(model and self._comparison.drops(model, name))

    def replacements(self, key: str) -> list[str]:
        """Find the new columns that have the sources of a dropped one, or else the one that has its position."""
        model = self._revision.model
        old = _by_key(self._comparison.earlier_columns(model)) if model else {}
        now = _by_key(self._row())
        added = {new_key: column for new_key, column in now.items() if new_key not in old}
        origins = old[key][1].origins
        if alike := [name for name, value in added.values() if value.origins & origins and not value.named]:
            return alike
        position = list(old).index(key)
        return [added[new_key][0] for new_key in list(now)[position : position + 1] if new_key in added]

    def _row(self) -> Value:
        graph, model = self._comparison.now, self._revision.model
        entry = graph.entry(model) if model else None
        return graph.known_columns(entry) if entry else Value()


def _by_key(row: Value) -> dict[str, tuple[str, Value]]:
    return {column_key(name): (name, value) for name, value in row.walk()}
