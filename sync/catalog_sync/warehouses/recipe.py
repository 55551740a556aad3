"""Reads the settings that every source has: `env`, the case of URNs, and the patterns that allow and deny tables."""

import os
import re
from collections.abc import Iterable
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.codec import to_bool
from catalog_sync.model.ids import ENVS
from catalog_sync.model.problem import ConfigError, Location, SyncError
from catalog_sync.model.table import TableName

PLACEHOLDER = "__TABLE_PATTERN_ALLOW__"
# These are off in every rendered recipe, since they belong to the daily run.
SWITCHED_OFF: Json = {
    "stateful_ingestion": {"enabled": False},
    "include_usage_statistics": False,
    "profiling": {"enabled": False},
    "classification": {"enabled": False},
}
_MAX_URN_BYTES = 512


def check_settings(config: Json, location: Location) -> None:
    if "$" not in (env := env_of(config)) and env not in ENVS:
        raise ConfigError("recipe", f"DataHub has no env `{env}`.", f"Use one of {' '.join(ENVS)}.", location)
    for setting in (key for key in config if key.endswith("_pattern")):
        for expression in (*_expressions(config[setting], "allow"), *_expressions(config[setting], "deny")):
            try:
                re.compile(expression)
            except re.error as error:
                message = f"`{expression}` in `{setting}` is not a regular expression: {error}."
                raise ConfigError("recipe", message, "Correct it.", location) from None


def env_of(config: Json) -> str:
    env = str(config.get("env") or "PROD")
    return env if "$" in env else env.upper()


def lowers_urns(config: Json) -> bool:
    """The SDK tests the setting before parsing it, so any text switches it on, even a variable holding "false"."""
    return bool(config.get("convert_urns_to_lowercase")) or os.getenv("DATAHUB_DATASET_URN_TO_LOWER") == "true"


def check_urn(urn: str, location: Location) -> None:
    if len(re.sub(rb"[^\w.*\- ]", b"%00", urn.encode())) > _MAX_URN_BYTES:
        message = f"The table's URN is over DataHub's limit of {_MAX_URN_BYTES} bytes."
        raise SyncError("invalid-name", message, "Give the table a shorter name.", location)


def denied(template: str, name: TableName, setting: str, location: Location | None = None) -> SyncError:
    message = f"`{setting}` in {template} excludes {name}."
    return SyncError("denied-by-template", message, "Allow it there, or correct or remove the sidecar.", location)


def only(own: Any, expressions: Iterable[str]) -> Json:
    """Build a pattern that allows only these expressions, and still denies what the template's `own` pattern does."""
    return {**(own if isinstance(own, dict) else {}), "allow": [f"^{one}$" for one in sorted(set(expressions))]}


def _expressions(pattern: Any, side: str) -> list[str]:
    listed = pattern.get(side) if isinstance(pattern, dict) else None
    return [str(item) for item in (listed if isinstance(listed, list) else [listed]) if item is not None]


def allows(pattern: Any, spellings: list[str], any_project: bool = False) -> bool:
    if not isinstance(pattern, dict):
        return True
    flags = re.IGNORECASE if to_bool(pattern.get("ignoreCase"), True) else 0

    def matches(expression: str) -> bool:
        if any_project and "." not in expression:
            expression = r".*\." + expression.removeprefix("^")
        return any(re.match(expression, spelling, flags) for spelling in spellings)

    allow = _expressions(pattern, "allow")
    is_open = pattern.get("allow") is None or any(PLACEHOLDER in item or "${" in item for item in allow)
    return (is_open or any(map(matches, allow))) and not any(map(matches, _expressions(pattern, "deny")))
