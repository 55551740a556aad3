"""Asks dbt and Dataform about an earlier commit, but only where the answer could be another than today's."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from catalog_sync.frameworks.seam import Answer, Framework, Node
from catalog_sync.git.commands import FileChange, Git
from catalog_sync.git.snapshot import temporary_copy
from catalog_sync.model.problem import Location, Problem, SyncError
from catalog_sync.project.asking import Asker
from catalog_sync.project.config.file import PLACES, Config
from catalog_sync.project.discovery import is_sidecar, is_yaml
from catalog_sync.project.files import is_within, read_file
from catalog_sync.project.frameworks import FrameworkProject, Frameworks
from catalog_sync.project.shared_text import is_markdown


class EarlierFrameworks(Frameworks):
    def __init__(self, asker: Asker, today: Frameworks, commit: str, config: Config) -> None:
        """`config` is that of the commit."""
        self._asker, self._root, self._today, self._commit = asker, asker.root, today, commit
        self._git = Git(self._root)
        self._gaps: list[Problem] = []
        self._stand_ins: set[str] = set()  # the folders of the projects for which today's answer has to do
        files = self._git.files_at(commit) if today.projects else {}
        projects = []
        for project in today.projects:
            if any(_inside(project, marker) in files for marker in project.framework.markers):
                directory = config.directory_of(project.directory.path) or project.directory
                projects.append(replace(project, directory=directory))
        super().__init__(projects, config, asker.platform_of, self._answer)

    def is_stand_in(self, node: Node) -> bool:
        return self.has(node.key) and self._project_by_key[node.key].folder in self._stand_ins

    def problems(self) -> Iterator[Problem]:
        """Say what could not be compared."""
        yield from self._gaps if self.answers else ()

    @cached_property
    def _changes(self) -> list[FileChange]:
        return self._git.changes_since(self._commit)

    def _answer(self, project: FrameworkProject) -> Answer:
        todays = self._today.answers[project.folder]
        todays_project = next(other for other in self._today.projects if other.folder == project.folder)
        changed = {path for change in self._changes for path in self._paths(project, change)}
        manifest = project.directory.manifest
        if not changed and self._asker.request(project) == self._asker.request(todays_project):
            return todays
        if changed & {_inside(project, name) for name in project.framework.package_lists}:
            why = "The change alters its packages, and both versions were read with today's."
            self._not_compared(project, f"What its packages do was not compared. {why}")
        with temporary_copy(self._root, self._commit, partial(_may_be_read, project)) as copy:
            try:
                if manifest and not (copy / manifest).is_file():
                    raise SyncError("not-compared", f"Git does not have {manifest}.")
                self._link_packages(project, copy)
                return self._asker.ask(project, copy)
            except SyncError as error:
                self._stand_ins.add(project.folder)
                reason = str(error).replace(f"{copy}/", "")
                self._not_compared(project, f"Its models were not compared with those before the change. {reason}")
                return todays

    def _paths(self, project: FrameworkProject, change: FileChange) -> list[str]:
        """List the paths of a change that the tool may read."""
        if change.new_path and is_yaml(change.new_path):
            with suppress(SyncError):
                is_ours = change.new_path in PLACES or is_sidecar(change.new_path, self._read(change.new_path), False)
                if is_ours:
                    return []
        paths = []
        for path in filter(None, (change.old_path, change.new_path)):
            is_for_people = is_markdown(path) and not project.owns(path)
            if _may_be_read(project, path) and not is_for_people:
                paths.append(path)
        return paths

    def _read(self, path: str) -> bytes:
        return read_file(self._root, path)

    def _link_packages(self, project: FrameworkProject, copy: Path) -> None:
        for name in project.framework.package_folders(self._root / project.folder):
            installed, link = self._root / project.folder / name, copy / project.folder / name
            if installed.is_dir() and not link.exists() and link.resolve().is_relative_to(copy):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(installed)

    def _not_compared(self, project: FrameworkProject, why: str) -> None:
        markers = (_inside(project, marker) for marker in project.framework.markers)
        place = next((Location(path) for path in markers if (self._root / path).is_file()), None)
        self._gaps.append(not_compared(project.framework, why, place))


def not_compared(framework: Framework, why: str, place: Location | None) -> Problem:
    message = f"This change to the {framework.name} project was not fully checked. {why}"
    return Problem("not-compared", message, "Check its descriptions and its readers yourself.", place, "warning")


def _may_be_read(project: FrameworkProject, path: str) -> bool:
    is_inside = is_within(path, project.folder) and not is_within(path, ".github")
    return is_inside or path == project.directory.manifest


def _inside(project: FrameworkProject, name: str) -> str:
    return posixpath.normpath(f"{project.folder}/{name}")
