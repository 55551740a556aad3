"""Turns saved targets back into tasks, and notices files that have changed since they were validated."""

import hashlib
from collections.abc import Sequence

from catalog_sync.frameworks.seam import file_of
from catalog_sync.model.problem import Location, SyncError, has_errors
from catalog_sync.model.results.report import DatasetTarget
from catalog_sync.model.table import Table, Target
from catalog_sync.pipeline.task import Task
from catalog_sync.project.discovery import Model
from catalog_sync.project.files import read_file
from catalog_sync.project.project import Project
from catalog_sync.workspace.folder import START_OVER


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def borrowed_digest(table: Table) -> str:
    """Hash what a sidecar takes from other files: its directory's defaults, and shared text."""
    shared = [text.value for text in table.descriptions().values() if text.typed or table.framework_files]
    lists = {name: [(member.value, member.detail) for member in members] for name, members in table.lists.items()}
    for column in table.default_columns:
        for name, members in column.lists.items():
            lists[f"{column.name}/{name}"] = [(member.value, member.detail) for member in members]
    return file_digest(repr((table.name, lists, [text.value for text in table.values.values()], shared)).encode())


def load_task(project: Project, target: Target) -> Task:
    model, place = _model(project, target), Location(file_of(target.yml_path))
    content = read_file(project.root, target.yml_path) if model.yml_path else b""
    table, problems = project.sidecar(target.yml_path, content)
    if table is None or has_errors(problems) or file_digest(content) != target.yml_sha256:
        raise _changed("This file", place)
    if target.borrowed_sha256 not in ("", borrowed_digest(table)):
        raise _changed("This sidecar's shared text or defaults", place)
    return Task(target, table, model)


def removed_sidecar_task(project: Project, target: Target) -> Task:
    """Make a task that wants nothing, for a table whose values `on_removed: withdraw` takes back."""
    table = Table(target.portable_name, Location(target.yml_path), external=True, upstream=())
    return Task(target, table, _model(project, target), is_gone=True)


def load_dataset_tasks(project: Project, datasets: Sequence[DatasetTarget]) -> list[Task]:
    """Make a task of each dataset that `validate` chose, as a table with no columns."""
    if not datasets:
        return []
    config = project.config
    sha256, place = file_digest(read_file(project.root, config.path)), Location(config.path)
    tasks = []
    for dataset in datasets:
        target = dataset.target
        if sha256 != target.yml_sha256:
            raise _changed("This file", place)
        if dataset.entry is None:
            tasks.append(Task(target, Table(target.portable_name, place, is_dataset=True), is_gone=True))
            continue
        table, _ = project.shared_text.expand(config.datasets[dataset.entry].table)
        if borrowed_digest(table) != target.borrowed_sha256:
            raise _changed("This dataset's shared text", table.location)
        tasks.append(Task(target, table))
    return tasks


def _model(project: Project, target: Target) -> Model:
    bare = project.frameworks.models.get(target.sql_path or target.yml_path)
    if bare and bare.path == target.yml_path:
        return bare
    directory = project.config.directory_of_model(target.yml_path)
    return Model(target.sql_path, target.yml_path, directory, bare.node if bare else None)


def _changed(what: str, place: Location) -> SyncError:
    return SyncError("stage-order", f"{what} changed after it was validated.", START_OVER, place)
