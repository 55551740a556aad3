"""A recipe template: an ordinary DataHub recipe, whose `${VAR}`s are filled in as DataHub fills them."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import expandvars

from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, NoAccess, SyncError, listing
from catalog_sync.model.secrets import has_url_password, is_secret, is_secret_variable
from catalog_sync.project.config.file import DEFAULT_TEMPLATE
from catalog_sync.project.config.variables import IsRefused, refuse_secrets
from catalog_sync.project.files import read_file
from catalog_sync.yamlio.reader import Document, read_yaml, typed_scalar

_DEFAULT_SINK = {"type": "datahub-rest", "config": {"server": "${DATAHUB_GMS_URL}", "token": "${DATAHUB_GMS_TOKEN}"}}
_CONNECTION_SETTINGS = ("credential", "gcp_wif", "sqlalchemy_uri", "options", "extra_client_options", "username")
_VARIABLE = re.compile(r"\$\{(\w+)|^\$([A-Z_][A-Z0-9_]*)$")
_SEE_EXAMPLE = "`catalog-sync init --example` in a new folder shows one."
# Lets `validate` check sidecars before a team has written its template.
_STAND_IN = b"source: {type: bigquery, config: {project_ids: ['${PROJECT_OF_THE_RECIPE}']}}"


@dataclass(frozen=True)
class Template:
    document: Document
    exists: bool = True

    @property
    def path(self) -> str:
        return self.document.path

    @property
    def source_type(self) -> str:
        return str(self.document.data["source"]["type"])

    @property
    def source_config(self) -> Json:
        return _map_text(self.document.data["source"].get("config") or {}, str)  # type: ignore[no-any-return]

    @property
    def public_settings(self) -> tuple[str, Json]:
        """The source's type and settings, filled in, without those that may hold a secret."""
        return self.source_type, expand(_public(self.source_config))

    @property
    def sink(self) -> Json:
        """A REST sink, whatever the recipe's own is, since conditional writes need the REST API."""
        sink = self.document.data.get("sink")
        api = self.document.data.get("datahub_api")
        if isinstance(sink, dict) and sink.get("type") == "datahub-rest" and isinstance(sink.get("config"), dict):
            return dict(sink)
        return {**_DEFAULT_SINK, "config": api} if isinstance(api, dict) else _DEFAULT_SINK

    def connection(self) -> Json:
        """Return the sink's settings, filled in. Only the token may be unset."""
        settings = dict(self.sink["config"])
        if unset_variables(settings.get("token")):
            del settings["token"]
        return self.require(settings, "sink")

    @property
    def keeps_case(self) -> bool:
        """Tell whether the recipe rules out the server's setting for URNs. The SDK asks only with `datahub_api`."""
        return self.source_config.get("convert_urns_to_lowercase") is False and "datahub_api" not in self.document.data

    def require(self, settings: Json, *where: str) -> Json:
        """Fill in settings that are under the keys `where`. Raise if the template or a variable is missing."""
        if not self.exists:
            fix = f"Write it, or point `recipe:` in datasets.yml at your daily recipe. {_SEE_EXAMPLE}"
            raise ConfigError("recipe", f"The recipe template {self.path} does not exist.", fix)
        if unset := unset_variables(settings):
            message = f"The environment does not set {listing(unset)}."
            fix = "Set it, or use --local to try the embedded warehouse and catalog."
            raise NoAccess("unset-variable", message, fix, self.document.locate(*where, key=True))
        return expand(settings)  # type: ignore[no-any-return]


def load_template(root: Path, path: str) -> Template:
    if path == DEFAULT_TEMPLATE and not (root / path).exists():
        return Template(read_yaml(path, _STAND_IN), exists=False)
    if not (root / path).is_file():
        raise ConfigError("recipe", f"The recipe template {path} does not exist.", "Correct `recipe:` in datasets.yml.")
    try:
        return parse_template(path, read_file(root, path))
    except SyncError as error:
        raise ConfigError.of(error.problems) from None


def parse_template(path: str, content: bytes, is_refused: IsRefused = is_secret_variable) -> Template:
    try:
        document = read_yaml(path, content, plain=typed_scalar)
    except SyncError as error:
        raise ConfigError.of(error.problems) from None
    if document.problems:
        raise ConfigError.of(list(document.problems))
    source = document.data.get("source") if isinstance(document.data, dict) else None
    if not isinstance(source, dict) or not source.get("type") or not isinstance(source.get("config") or {}, dict):
        raise ConfigError("recipe", "A recipe needs `source`, with `type` and `config`.", _SEE_EXAMPLE, Location(path))
    refuse_secrets(document, source, ("source",), _takes_secrets, is_refused)
    return Template(document)


def _takes_secrets(key: str) -> bool:
    return is_secret(key) or key.startswith(_CONNECTION_SETTINGS)


def _public(settings: Any) -> Any:
    if isinstance(settings, dict):
        return {key: _public(value) for key, value in settings.items() if not _takes_secrets(str(key))}
    return list(map(_public, settings)) if isinstance(settings, list) else settings


def _map_text(settings: Any, function: Callable[[str], str]) -> Any:
    if isinstance(settings, dict):
        return {key: _map_text(value, function) for key, value in settings.items()}
    if isinstance(settings, list):
        return [_map_text(value, function) for value in settings]
    return function(settings) if isinstance(settings, str) else settings


def _expand_text(text: str) -> str | None:
    """Fill in the variables, or return None if one is not set."""
    if not _VARIABLE.search(text):
        return text
    # GitHub passes a withheld secret as an empty string.
    environment = {name: value for name, value in os.environ.items() if value}
    with suppress(expandvars.ExpandvarsException):
        return str(expandvars.expand(text, nounset=True, environ=environment))
    return None


def expand(settings: Any) -> Any:
    """Fill in the variables of all the settings. Text with a variable that is not set stays as it is."""

    def expand_if_set(text: str) -> str:
        filled = _expand_text(text)
        return text if filled is None else filled

    return _map_text(settings, expand_if_set)


def unset_variables(settings: Any) -> list[str]:
    names: set[str] = set()

    def collect(text: str) -> str:
        if _expand_text(text) is None:
            names.update(braced or bare for braced, bare in _VARIABLE.findall(text))
        return text

    _map_text(settings, collect)
    return sorted(name for name in names if not os.getenv(name))


def without_secrets(settings: Any, name: str = "", secret: bool = False) -> Any:
    """Turn each secret that is typed into the template into a variable. The rendered recipe is a CI artifact."""
    if isinstance(settings, dict):
        return {key: without_secrets(value, key, secret or is_secret(key)) for key, value in settings.items()}
    if type(settings) not in (str, int) or not (secret or has_url_password(str(settings))):
        return settings
    text = re.sub(r"(\$\{\w+):?[-=][^}]*", r"\1", str(settings))  # a default value is the secret itself
    typed = re.sub(r"\$\{\w+\}|^\$[A-Z_][A-Z0-9_]*$|^(Bearer|Basic) ", "", text)
    has_typed_secret = bool(typed) if secret else has_url_password(typed)
    if not has_typed_secret:
        return text
    usual_variables = {"token": "DATAHUB_GMS_TOKEN", "server": "DATAHUB_GMS_URL"}
    variable = usual_variables.get(name, re.sub(r"\W+", "_", name).strip("_").upper())
    return "${" + variable + "}"


def dump_recipe(recipe: Json) -> str:
    from catalog_sync.yamlio.writer import dump  # `validate` does not need ruamel.yaml

    return dump(recipe, literals=False)
