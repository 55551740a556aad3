"""Reads the settings that every source has: `env`, the case of URNs, and the patterns that allow and deny tables."""

import re
from collections.abc import Iterable
from typing import Any

from catalog_sync.model.change import Json
from catalog_sync.model.ids import ENVS
from catalog_sync.model.problem import ConfigError, Location, SyncError
from catalog_sync.model.table import TableName
from catalog_sync.yamlio.reader import Document

PLACEHOLDER = "__TABLE_PATTERN_ALLOW__"
# These are off in every rendered recipe, since they belong to the daily run.
SWITCHED_OFF: Json = {
    "stateful_ingestion": {"enabled": False},
    "include_usage_statistics": False,
    "profiling": {"enabled": False},
    "classification": {"enabled": False},
}
_MAX_URN_BYTES = 512


def check_settings(config: Json, document: Document) -> None:
    if "$" not in (env := env_of(config)) and env not in ENVS:
        fix = f"Use one of {' '.join(ENVS)}."
        raise ConfigError("recipe", f"DataHub has no env `{env}`.", fix, locate(document, "env"))
    for setting, pattern in config.items():
        listed = (
            [*_expressions(pattern, "allow"), *_expressions(pattern, "deny")] if setting.endswith("_pattern") else []
        )
        for expression in [str(pattern)] if setting == "sharded_table_pattern" else listed:
            try:
                re.compile(expression)
            except re.error as error:
                message = f"`{expression}` in `{setting}` is not a regular expression: {error}."
                raise ConfigError("recipe", message, "Correct it.", locate(document, setting)) from None


def locate(document: Document, setting: str) -> Location:
    return document.locate("source", "config", setting, key=True)


def is_on(settings: Json, switch: str, default: bool) -> bool:
    """Read a switch as the SDK does, for which one with no value is off. An unset variable gives the default."""
    text = str(settings.get(switch, default)).lower()
    return default if "$" in text else text not in ("false", "f", "no", "n", "off", "0", "none")


def env_of(config: Json) -> str:
    env = str(config.get("env") or "PROD")
    return env if "$" in env else env.upper()


def lowers_urns(config: Json) -> bool:
    """The SDK tests the setting before parsing it, so any text switches it on, even a variable holding "false"."""
    return bool(config.get("convert_urns_to_lowercase"))


def check_urn(urn: str, location: Location) -> None:
    if len(re.sub(rb"[^\w.*\- ]", b"%00", urn.encode())) > _MAX_URN_BYTES:
        message = f"The table's URN is over DataHub's limit of {_MAX_URN_BYTES} bytes."
        raise SyncError("invalid-name", message, "Give the table a shorter name.", location)


def denied(template: str, name: TableName, setting: str, location: Location | None = None) -> SyncError:
    message = f"`{setting}` in {template} excludes {name}."
    fix = f"Allow it there, or correct or remove the {'sidecar' if name.table else 'entry'}."
    return SyncError("denied-by-template", message, fix, location)


def only(own: Any, expressions: Iterable[str]) -> Json:
    """Build a pattern that allows only these expressions, and still denies what the template's `own` pattern does."""
    return {**(own if isinstance(own, dict) else {}), "allow": [f"^{one}$" for one in sorted(set(expressions))]}


def _expressions(pattern: Any, side: str) -> list[str]:
    listed = pattern.get(side) if isinstance(pattern, dict) else None
    return [str(item) for item in (listed if isinstance(listed, list) else [listed]) if item is not None]


def plain_pattern(pattern: Any) -> Json:
    """Spell a pattern out with its defaults. The placeholder allows everything."""
    pattern = pattern if isinstance(pattern, dict) else {}
    allow = _expressions(pattern, "allow")
    is_open = pattern.get("allow") is None or any(PLACEHOLDER in item for item in allow)
    return {
        "allow": [".*"] if is_open else sorted(allow),
        "deny": sorted(_expressions(pattern, "deny")),
        "ignoreCase": is_on(pattern, "ignoreCase", True),
    }


def allows(pattern: Any, names: list[str], any_project: bool = False) -> bool:
    """Tell whether the pattern lets every one of the names through."""
    if not isinstance(pattern, dict):
        return True
    plain = plain_pattern(pattern)
    flags = re.IGNORECASE if plain["ignoreCase"] else 0

    def matches(side: str, name: str) -> bool:
        expressions = (
            r".*\." + one.removeprefix("^") if any_project and "." not in one else one for one in plain[side]
        )
        return any(re.match(expression, name, flags) for expression in expressions)

    is_unknown = any("${" in item for item in plain["allow"])
    return all((is_unknown or matches("allow", name)) and not matches("deny", name) for name in names)
