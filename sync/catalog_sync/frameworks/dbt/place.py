"""What datasets.yml says about a directory, which stands for dbt's target."""

from dataclasses import dataclass

from catalog_sync.model.change import Json
from catalog_sync.project.config.file import Directory
from catalog_sync.project.project import Project


@dataclass(frozen=True)
class DirectoryTarget:
    project: str
    dataset: str
    sql: Json
    dialect: str


def place_of(project: Project, fallback: Directory, path: str) -> DirectoryTarget:
    """`fallback` stands for the directory of a file that is in no listed one, such as a seed."""
    directory = project.config.directory_of(path) or fallback
    platform, defaults = project.platform(directory.template), directory.defaults.name
    only_project = platform.projects[0] if len(platform.projects) == 1 else ""
    return DirectoryTarget(defaults.project or only_project, defaults.dataset, directory.sql, platform.dialect)
