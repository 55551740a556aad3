"""Finds all that `dbt parse` reads, without running it."""

import os
import re
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from catalog_sync.cache.keys import digest_of
from catalog_sync.frameworks.dbt.ignore_file import IGNORE_FILE, ignored_by
from catalog_sync.frameworks.dbt.parsing import given_variables
from catalog_sync.frameworks.dbt.settings import PROJECT_FILE, package_folders, read_folders, read_settings
from catalog_sync.frameworks.dbt.target import Target
from catalog_sync.frameworks.remembering import Unsure, files_in
from catalog_sync.frameworks.seam import Request

PACKAGE_LISTS = ("packages.yml", "dependencies.yml", "package-lock.yml")
_TOP_FILES = (PROJECT_FILE, *PACKAGE_LISTS, "selectors.yml", "vars.yml", "catalogs.yml", IGNORE_FILE)
# The name is empty if it is computed. YAML and JSON may double or escape the quotes.
_VARIABLE = re.compile(r"""env_var\b(?:\s*\(\s*[\\'"]+([\w.-]+)[\\'"]+\s*[,)])?""")


def environment_names(text: str) -> set[str]:
    """Name the variables that a text asks the environment for. The empty name stands for any."""
    return set(_VARIABLE.findall(text))


class Inputs:
    """What dbt would read at this moment. No part of it says where the checkout is."""

    def __init__(self, request: Request, target: Target, environment: Mapping[str, str]) -> None:
        self._folder, self._environment = (request.root / request.folder).absolute(), environment
        self.target_name = target.name
        self.options = repr((target.profiles, given_variables(request)))

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Those of the project and of each installed package, by their paths from the project's folder."""
        files = _project_files(self._folder)
        for installed in package_folders(read_settings(self._folder / PROJECT_FILE)):
            for package in sorted((self._folder / installed).glob("*")):
                if package.is_dir():  # a local one is a link
                    for path, content in _project_files(package).items():
                        files[f"{installed}/{package.name}/{path}"] = content
        return files

    @cached_property
    def variable_names(self) -> set[str]:
        names = environment_names(self.options)
        for content in self.files.values():
            if b"env_var" in content:
                names |= environment_names(content.decode(errors="replace"))
        return names - {""}

    def key(self) -> str:
        for folder in (self._folder, *self._folder.parents):  # dbt 1.12 takes variables from this file too
            text = (folder / ".env").read_text(errors="replace") if (folder / ".env").is_file() else ""
            if any(name in text for name in self.variable_names):
                raise Unsure
        variables = [(name, self._environment.get(name)) for name in sorted(self.variable_names)]
        return digest_of("dbt", _installation(), self.options, variables, list(self.files), *self.files.values())


def _project_files(folder: Path) -> dict[str, bytes]:
    settings = read_settings(folder / PROJECT_FILE)
    folders = read_folders(settings)
    if not settings or folders is None:
        raise Unsure
    files: dict[str, bytes] = {}
    for name in _TOP_FILES:
        files.update(files_in(folder, name))
    # Sidecars are listed there. Versions of dbt differ over a pattern that takes another back.
    patterns = files.get(IGNORE_FILE, b"")
    is_ignored = ignored_by(patterns) if patterns and b"!" not in patterns else lambda path: False
    for name in folders:
        for path, content in files_in(folder, name):
            if not (path.endswith((".yml", ".yaml")) and is_ignored(path)):
                files[path] = content
    return files


def _installation() -> object:
    """List the libraries that are installed with dbt, with their versions. Its adapter is one of them."""
    command = Path(shutil.which("dbt") or "").resolve()
    with command.open("rb") as script:
        if b"from dbt.cli.main import" not in script.read(4096):  # a wrapper may start any dbt
            raise Unsure
    names = sorted(path.name for path in command.parent.parent.glob("lib/python*/*-packages/*"))
    libraries = [name for name in names if name.endswith(".dist-info")]
    is_editable = any("dbt" in name and name.endswith((".pth", ".egg-link")) for name in names)
    if is_editable or not any(name.startswith("dbt_core-") for name in libraries):
        raise Unsure
    return libraries, os.getenv("PYTHONPATH")
