"""Finds the dbt and Dataform projects in the listed directories, and asks each tool once for its models."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path

from catalog_sync.frameworks.detection import project_around, projects_among
from catalog_sync.frameworks.seam import PLACEHOLDER, Answer, Framework, Node, is_unnamed
from catalog_sync.model.ids import base_name
from catalog_sync.model.problem import Location, Problem, SyncError, count, listing
from catalog_sync.model.table import NO_NAME, Table, TableName
from catalog_sync.model.warehouse import Platform
from catalog_sync.project.config.file import Config, Directory
from catalog_sync.project.discovery import Model, is_sql
from catalog_sync.project.files import is_within
from catalog_sync.project.sidecars.from_framework import described_by
from catalog_sync.project.sidecars.reading import load_table_block


@dataclass(frozen=True)
class FrameworkProject:
    framework: Framework
    folder: str
    directory: Directory  # the first listed one that has to do with it, which gives its settings
    own_folders: tuple[str, ...]  # from the repository's root, with those of its packages

    def owns(self, path: str) -> bool:
        """Tell whether only the tool says what a file is."""
        return any(is_within(path, folder) for folder in self.own_folders)


def find_projects(root: Path, config: Config, files: set[str]) -> list[FrameworkProject]:
    projects: dict[str, FrameworkProject] = {}

    def add(folder: str, framework: Framework, directory: Directory) -> None:
        if folder in projects or directory.sql.get("placeholders", "jinja") != "jinja":
            return
        names = [*framework.own_folders(root / folder), *framework.package_folders(root / folder)]
        own = tuple(posixpath.normpath(f"{folder}/{name}") for name in names)
        if any(is_within(directory.path, place) or is_within(place, directory.path) for place in own):
            projects[folder] = FrameworkProject(framework, folder, directory, own)

    for directory in config.directories:
        if around := project_around(root, directory.path):
            add(*around, directory)
    for folder, framework in projects_among(files):
        directory = config.directory_of_model(folder)
        # A project inside another is one of its packages, or its tests.
        if not any(is_within(folder, outer) for outer in projects) and not directory.layout.excludes(f"{folder}/"):
            add(folder, framework, directory)
    return list(projects.values())


class Frameworks:
    """What the tools say of one commit. No tool is run until a question needs it."""

    def __init__(
        self,
        projects: list[FrameworkProject],
        config: Config,
        platform_of: Callable[[str], Platform],
        ask: Callable[[FrameworkProject], Answer],
    ) -> None:
        self.projects = projects
        self._config, self._platform_of, self._ask = config, platform_of, ask

    @cached_property
    def answers(self) -> dict[str, Answer]:
        """By the project's folder."""
        return {project.folder: self._ask(project) for project in self.projects}

    def owner(self, path: str) -> FrameworkProject | None:
        return next((project for project in self.projects if project.owns(path)), None)

    @cached_property
    def _project_by_key(self) -> dict[str, FrameworkProject]:
        return {node.key: project for project in self.projects for node in self.answers[project.folder].nodes}

    def has(self, key: str) -> bool:
        """Tell whether a tool has this node, whether or not datasets.yml takes it in."""
        return key in self._project_by_key

    def is_stand_in(self, node: Node) -> bool:
        """Tell whether today's answer stands in for this commit's, which could not be had."""
        return False

    def tool(self, node: Node) -> str:
        return self._project_by_key[node.key].framework.name

    def answer(self, node: Node) -> Answer:
        return self.answers[self._project_by_key[node.key].folder]

    @cached_property
    def models(self) -> dict[str, Model]:
        """Each node that datasets.yml takes in, by its key, as a model with no sidecar."""
        models = {}
        for project in self.projects:
            for node in self.answers[project.folder].nodes:
                if directory := self._directory(project, node):
                    sql_path = None if node.is_source else node.key
                    models[node.key] = Model(sql_path, None, directory, node, self._why_skipped(node, directory))
        return models

    def _directory(self, project: FrameworkProject, node: Node) -> Directory | None:
        directory = self._config.directory_of(node.file) or (project.directory if node.is_unplaced else None)
        if not directory or directory.layout.excludes(node.file):
            return None
        if node.is_source:  # its table is somebody else's, so this project's defaults and rules are not for it
            return Directory(directory.path, directory.template, directory.location, _NO_DEFAULTS, {}, {}, False, False)
        is_outside_layout = is_sql(node.key) and not node.is_unplaced and not directory.layout.name(node.file)
        return None if is_outside_layout else directory

    def _why_skipped(self, node: Node, directory: Directory) -> str:
        if node.why_no_table:
            return node.why_no_table
        if is_unnamed(node.table):
            return _UNNAMED
        try:
            self._platform_of(directory.template).name(Table(node.table, Location(node.file)))
        except SyncError:
            return _EXCLUDED
        return ""

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Model]]:
        """The models that have a table. Of those for one table, the first builds it, or else says most about it."""
        models: dict[tuple[str, str], list[Model]] = {}
        nodes = [model.node for model in self.models.values() if model.node and model.is_described]
        for node in sorted(nodes, key=lambda node: (node.is_source, -len(node.descriptions))):
            models.setdefault(_short(node.table), []).append(self.models[node.key])
        return models

    def describing(self, name: TableName) -> Model | None:
        """Find the model that speaks for a table."""
        namesakes = self._by_name.get(_short(name), ()) if self.projects else ()
        fitting = [(model.node, model) for model in namesakes if model.node and is_same_table(name, model.node.table)]
        exact = [model for node, model in fitting if node.table.table == name.table]
        return next(iter(exact or [model for _, model in fitting]), None)

    def table(self, path: str, sidecar: Table | None, defaults: Table | None) -> tuple[Table | None, list[Problem]]:
        """Add what a tool says of a sidecar's table. With no sidecar, `path` may be a node's key."""
        model = self.describing(sidecar.name) if sidecar else self.models.get(path)
        if not (model and model.node and model.is_described):
            return sidecar, []
        return described_by(model.node, defaults if sidecar else model.defaults, sidecar)

    def problems(self) -> Iterator[Problem]:
        for project in self.projects:
            yield from self.answers[project.folder].problems
        nodes = [(model.node, model.why_skipped) for model in self.models.values() if model.node]
        if unnamed := [node for node, why in nodes if why == _UNNAMED]:
            message = f"The names of {count(len(unnamed), 'table')} need a secret, or a value that is not set."
            fix = (
                "Set the variable, or give production's dataset and project under `defaults` in datasets.yml. "
                "Until then, only sidecars are published for them."
            )
            details = tuple(node.key for node in unnamed)
            yield Problem("table-skipped", message, fix, Location(unnamed[0].file), "warning", details=details)
        if excluded := [node for node, why in nodes if why == _EXCLUDED]:
            datasets = listing(sorted({f"{node.table.project}.{node.table.dataset}" for node in excluded}), 5)
            message = f"The recipe does not take {count(len(excluded), 'table')}, in {datasets}, so they are skipped."
            is_all = not any(model.is_described and model.sql_path for model in self.models.values())
            fix = "Make the recipe and the tool's target name the same project." if is_all else ""
            yield Problem("table-skipped", message, fix, level="warning" if is_all else "notice")


_NO_DEFAULTS = Table(NO_NAME, Location(""))
_UNNAMED = "its table's name needs a secret, or a variable that is not set"
_EXCLUDED = "the recipe does not take its table"


def _short(name: TableName) -> tuple[str, str]:
    return name.dataset, base_name(name.table)


def is_same_table(typed: TableName, built: TableName) -> bool:
    """Compare a sidecar's name with the tool's. A project that is left out, or is a variable, stands for any."""
    known = ("" if PLACEHOLDER in part.lower() else part for part in astuple(built))
    built = TableName(*known).over(typed)  # the sidecar supplies what the tool could not know
    projects = {project.lower() for project in (typed.project, built.project) if project and "$" not in project}
    return _short(typed) == _short(built) and len(projects) < 2


def with_nodes(
    frameworks: Frameworks,
    models: list[Model],
    read: Callable[[str], bytes],
    table_block: Callable[[Model], Table | None] | None = None,
) -> list[Model]:
    """Put the tools' models in the place of the files in their folders, each with its sidecar if it has one.

    A sidecar belongs to the file beside it, or else to the table that it names. `table_block` may know that
    without parsing the sidecar.
    """
    if not frameworks.projects:
        return models
    table_block = table_block or (lambda model: load_table_block(model.path, read(model.path), model.defaults))
    by_stem = {model.stem: model for model in frameworks.models.values()}
    paired: list[Model] = []
    taken = set()
    for model in models:
        if model.sql_path and frameworks.owner(model.sql_path):
            model = replace(model, sql_path=None)
        namesake = None
        with suppress(SyncError):  # `validate` says what is wrong with the sidecar
            if model.yml_path and (table := table_block(model)):
                namesake = frameworks.describing(table.name)
        bare = None if model.sql_path else by_stem.get(model.stem) or namesake
        if bare and model.yml_path:
            model = replace(model, sql_path=bare.sql_path, node=bare.node)
            taken.add(bare.path)
        if namesake and not namesake.sql_path:
            taken.add(namesake.path)
        if model.path:
            paired.append(model)
    for key, model in frameworks.models.items():
        is_first = model.node and frameworks.describing(model.node.table) is model  # of the sources for a table
        if key not in taken and (model.sql_path or is_first):
            paired.append(model)
    return sorted(paired, key=lambda model: model.path)
