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
    env = env_of(config)
    if "$" not in env and env not in ENVS:
        fix = f"Use one of {' '.join(ENVS)}."
        raise ConfigError("recipe", f"DataHub has no env `{env}`.", fix, locate(document, "env"))
    for setting, pattern in config.items():
        if setting == "sharded_table_pattern":
            expressions = [str(pattern)]
        elif setting.endswith("_pattern"):
            expressions = [*_expressions(pattern, "allow"), *_expressions(pattern, "deny")]
        else:
            continue
        for expression in expressions:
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
    # The SDK tests the setting before parsing it, so any text switches it on, even a variable holding "false".
    return bool(config.get("convert_urns_to_lowercase"))


def check_urn(urn: str, location: Location) -> None:
    if len(re.sub(rb"[^\w.*\- ]", b"%00", urn.encode())) > _MAX_URN_BYTES:
        message = f"The table's URN is over DataHub's limit of {_MAX_URN_BYTES} bytes."
        raise SyncError("invalid-name", message, "Give the table a shorter name.", location)


def denied(template: str, name: TableName, setting: str, location: Location | None = None) -> SyncError:
    message = f"`{setting}` in {template} excludes {name}."
    fix = f"Allow it there, or correct or remove the {'sidecar' if name.table else 'entry'}."
    return SyncError("denied-by-template", message, fix, location)


def allow_only(pattern: Any, expressions: Iterable[str]) -> Json:
    """Build a pattern that allows only these expressions, and still denies what the template's `pattern` does."""
    kept = pattern if isinstance(pattern, dict) else {}
    return {**kept, "allow": [f"^{expression}$" for expression in sorted(set(expressions))]}


def _expressions(pattern: Any, side: str) -> list[str]:
    listed = pattern.get(side) if isinstance(pattern, dict) else None
    expressions = listed if isinstance(listed, list) else [listed]
    return [str(expression) for expression in expressions if expression is not None]


def plain_pattern(pattern: Any) -> Json:
    """Spell a pattern out with its defaults. The placeholder allows everything."""
    pattern = pattern if isinstance(pattern, dict) else {}
    allow = _expressions(pattern, "allow")
    is_open = pattern.get("allow") is None or any(PLACEHOLDER in expression for expression in allow)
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
        for expression in plain[side]:
            if any_project and "." not in expression:
                expression = r".*\." + expression.removeprefix("^")
            if re.match(expression, name, flags):
                return True
        return False

    is_unknown = any("${" in expression for expression in plain["allow"])
    return all((is_unknown or matches("allow", name)) and not matches("deny", name) for name in names)
