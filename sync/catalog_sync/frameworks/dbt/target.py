"""Chooses the target for which dbt is asked: production's in the project's own profiles.yml, or a throwaway one."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catalog_sync.frameworks.dbt.settings import PROJECT_FILE, mapping, read_settings, rendered
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, SyncError
from catalog_sync.model.secrets import is_secret
from catalog_sync.templates.bounded import has_jinja
from catalog_sync.yamlio.reader import read_yaml

_PRODUCTION = ("prod", "prd", "live")
_DEVELOPMENT = ("dev", "local", "ci", "test")
# dbt's own word for each part of a name, and then the others that its adapters take.
_SYNONYMS = {"database": ("database", "project", "dbname", "catalog"), "schema": ("schema", "dataset")}
_VARIABLE = re.compile(r"""env_var\(\s*\\?['"](\w+)\\?['"]\s*([,)])""")
_CONNECTION = {"host": PLACEHOLDER, "user": PLACEHOLDER, "password": PLACEHOLDER, "port": 1}


@dataclass(frozen=True)
class Target:
    profile: str
    name: str
    output: Json  # as in profiles.yml, with no secrets
    unset: frozenset[str]  # the variables that the project's profile needs, and that have no value
    values: Json  # what a template sees as `target`
    origin: str

    @property
    def profiles(self) -> Json:
        return {self.profile: {"target": self.name, "outputs": {self.name: self.output}}}

    def __str__(self) -> str:
        parts = (str(self.values.get(key, PLACEHOLDER)).replace(PLACEHOLDER, "?") for key in _SYNONYMS)
        return f"{self.name} ({'.'.join(parts)}, from {self.origin})"


def production_output(folder: Path, wanted: str = "") -> tuple[str, Json] | None:
    """Give the name and settings of the target that is named like production, or of the only one that may be it."""
    profiles = read_settings(folder / "profiles.yml")
    profile = _profile_name(folder)
    outputs = mapping(mapping(profiles.get(profile)).get("outputs"))
    names = sorted((name for name in outputs if name.lower().startswith(_PRODUCTION)), key=len)
    if wanted in outputs:
        names = [wanted]
    elif not names and len(outputs) == 1:
        names = [name for name in outputs if not name.lower().startswith(_DEVELOPMENT)]
    return (names[0], mapping(outputs[names[0]])) if names else None


def _profile_name(folder: Path) -> str:
    return str(rendered(read_settings(folder / PROJECT_FILE).get("profile"), os.environ) or "default")


def name_part(output: Json, key: str) -> Any:
    """Give a target's `database` or `schema`, under whichever word it has it."""
    return next((output[word] for word in _SYNONYMS[key] if output.get(word)), None)


def choose_target(request: Request, environment: Mapping[str, str]) -> Target:
    _require_readable_profiles(request)
    folder = request.root / request.folder
    given = mapping(mapping(request.sql.get("values")).get("target"))
    found = production_output(folder, str(given.get("name", "")))
    name, typed = found or ("prod", {"type": request.dialect} | ({} if request.dialect == "bigquery" else _CONNECTION))
    name = str(given.get("name") or name)

    output = {}
    for key, value in typed.items():
        if not any(key in words for words in _SYNONYMS.values()):
            output[key] = _stand_in(key, value) if is_secret(key) or _lacks_variable(value, environment) else value
    if output.get("type") == "bigquery":
        output = {key: value for key, value in output.items() if value != PLACEHOLDER} | {"method": "oauth"}
    # Neither is ever left out, since dbt would ask Google's credentials for a project.
    for key, default in (("database", request.project), ("schema", request.dataset)):
        value = name_part(typed, key)
        if not value or _lacks_variable(value, environment):
            value = default or PLACEHOLDER
        output[key] = str(name_part(given, key) or value)

    profile = _profile_name(folder)
    values = {key: rendered(value, environment) for key, value in output.items() if not isinstance(value, dict)}
    values = {key: value for key, value in values.items() if value is not None}
    for key, word in (("database", "project"), ("schema", "dataset")):
        if key in values:
            values[word] = values[key]
    values |= given | {"name": name, "target_name": name, "profile_name": profile}
    unset = frozenset(_required_variables(typed) - environment.keys())
    return Target(profile, name, output, unset, values, "profiles.yml" if found else "datasets.yml")


def _require_readable_profiles(request: Request) -> None:
    """dbt never sees this file, and a throwaway profile in its place would give other names."""
    path = Path(request.folder, "profiles.yml")
    if request.manifest or not (request.root / path).is_file():
        return
    try:
        read_yaml(path.as_posix(), (request.root / path).read_bytes())
    except SyncError as error:
        place = error.problem.location or Location(path.as_posix())
        raise ConfigError("framework-failed", error.problem.message, error.problem.fix, place) from None


def _required_variables(value: Any) -> set[str]:
    return {name for name, after in _VARIABLE.findall(json.dumps(value)) if after == ")"}


def _lacks_variable(value: Any, environment: Mapping[str, str]) -> bool:
    names = [name for name, _ in _VARIABLE.findall(json.dumps(value))]
    is_hidden = any(environment.get(name) == PLACEHOLDER for name in names)
    return is_hidden or not _required_variables(value) <= environment.keys()


def _stand_in(key: str, value: Any) -> Any:
    """Give a value of the type that dbt expects, for a setting that only a connection needs."""
    conversion = str(value) if has_jinja(str(value)) else ""
    if key in ("port", "threads") or re.search(r"\|\s*(as_number|int)\b", conversion):
        return 1
    return False if "as_bool" in conversion else PLACEHOLDER
