"""Reads what dbt's manifest leaves out: a project's folders, its variables and its order of dispatch."""

import os
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.secrets import is_secret_variable
from catalog_sync.templates.bounded import TemplateRunner, has_jinja
from catalog_sync.yamlio.reader import read_yaml, typed_scalar

PROJECT_FILE = "dbt_project.yml"
_FOLDERS = {f"{kind}-paths": f"{kind}s" for kind in ("model", "seed", "snapshot", "macro", "test", "function")}
_FOLDERS |= {"analysis-paths": "analyses", "target-path": "target"}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def read_settings(file: Path) -> Json:
    """Give nothing for a file that is missing or broken, since it is for dbt to say what is wrong with it."""
    with suppress(OSError, SyncError):
        return mapping(_plain(read_yaml(file.name, file.read_bytes(), plain=typed_scalar).data))
    return {}


def _plain(value: Any) -> Any:
    """Drop the positions that the YAML reader keeps."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def rendered(setting: Any, environment: Mapping[str, str]) -> Any:
    """Fill in a setting's `env_var` calls. Give None if it needs anything else."""
    if not isinstance(setting, str) or not has_jinja(setting):
        return setting
    from catalog_sync.templates.rendering import render  # Jinja takes long to import

    def env_var(name: str, *default: Any) -> Any:
        return environment[name] if name in environment and not is_secret_variable(name) else default[0]

    with suppress(NotUnderstood):
        return TemplateRunner().run(render, setting, env_var=env_var)
    return None


def own_folders(settings: Json) -> list[str]:
    folders = [folder for key, default in _FOLDERS.items() for folder in _folders(settings, key, default)]
    return list(dict.fromkeys([*folders, *package_folders(settings)]))


def read_folders(settings: Json) -> list[str] | None:
    """List the folders whose files dbt reads, apart from its packages'. Give None if a template may name others."""
    defaults = _FOLDERS | dict.fromkeys(("docs-paths", "source-paths", "data-paths"), "models")
    del defaults["target-path"]
    if any(has_jinja(str(settings.get(key))) for key in (*defaults, "packages-install-path")):
        return None
    return sorted({folder for key, default in defaults.items() for folder in _folders(settings, key, default)})


def package_folders(settings: Json) -> list[str]:
    return _folders(settings, "packages-install-path", "dbt_packages")


def _folders(settings: Json, key: str, default: str) -> list[str]:
    paths = (rendered(path, os.environ) for path in as_list(settings.get(key, default)))
    return [posixpath.normpath(str(path).replace("\\", "/")) for path in paths if path]


class Packages:
    """The settings of a project and of each package that it has installed."""

    def __init__(self, root: Path, folder: str) -> None:
        self.own = read_settings(root / folder / PROJECT_FILE)
        self._folder = folder
        self._install_path = posixpath.join(folder, next(iter(package_folders(self.own)), "dbt_packages"))
        self._installed: dict[str, tuple[str, Json]] = {}
        for file in sorted((root / self._install_path).glob(f"*/{PROJECT_FILE}")):
            settings = read_settings(file)
            self._installed[str(settings.get("name"))] = file.parent.name, settings
        self._separate_variables = mapping(read_settings(root / folder / "vars.yml").get("vars"))

    def path(self, package: str | None, file: str) -> str:
        """Give a file's path from the repository's root. The package None is the project itself."""
        folder = self._folder
        if package is not None:
            folder = posixpath.join(self._install_path, self._installed.get(package, (package,))[0])
        return posixpath.normpath(posixpath.join(folder, file.replace("\\", "/")))

    def variables(self, package: str, reads_vars_file: bool) -> Json:
        """Give the variables that a package's models see. The project's values win over the package's."""
        of_package = mapping(self._installed.get(package, ("", {}))[1].get("vars"))
        of_project = (self._separate_variables if reads_vars_file else {}) or mapping(self.own.get("vars"))
        return of_package | mapping(of_package.get(package)) | of_project | mapping(of_project.get(package))

    @property
    def search_orders(self) -> dict[str, list[str]]:
        entries = map(mapping, as_list(self.own.get("dispatch")))
        return {str(entry.get("macro_namespace")): as_list(entry.get("search_order")) for entry in entries}
