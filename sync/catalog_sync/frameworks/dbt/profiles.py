"""Reads the production target from the profiles.yml that a dbt project keeps beside its dbt_project.yml."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from catalog_sync.frameworks.dbt.jinja import Jinja
from catalog_sync.frameworks.dbt.resource import mapping
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.project.files import read_file
from catalog_sync.templates.bounded import TemplateRunner
from catalog_sync.yamlio.reader import read_yaml

_PRODUCTION = ("prod", "prd", "live")


class ProfileTarget(NamedTuple):
    name: str
    project: str  # empty, like the dataset, if it is not given or only dbt can render it
    dataset: str


def production_target(root: Path, folder: str) -> ProfileTarget | None:
    """Return the target that is named like production, or else the only one, unless it is named for development."""

    def read(name: str) -> Json:
        path = str(PurePosixPath(folder, name))
        with suppress(SyncError):
            return mapping(read_yaml(path, read_file(root, path)).data)
        return {}

    def setting(*keys: str) -> str:
        with suppress(NotUnderstood):
            return Jinja({}, TemplateRunner()).name(next(filter(None, map(mapping(outputs[name]).get, keys)), ""))
        return ""

    profiles = read("profiles.yml")
    outputs = mapping(mapping(profiles and profiles.get(str(read("dbt_project.yml").get("profile")))).get("outputs"))
    names = sorted((name for name in outputs if name.lower().startswith(_PRODUCTION)), key=len)
    if not names and (len(outputs) != 1 or next(iter(outputs)).lower().startswith(("dev", "local", "ci", "test"))):
        return None
    name = next(iter(names or outputs))
    return ProfileTarget(name, setting("project", "database", "dbname"), setting("dataset", "schema"))
