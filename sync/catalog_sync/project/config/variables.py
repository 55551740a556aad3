"""Keeps a secret's `${VARIABLE}` out of settings whose values are printed, stored or sent to another service."""

import re
from collections.abc import Callable
from typing import Any

from catalog_sync.model.problem import ConfigError
from catalog_sync.model.secrets import is_secret_variable
from catalog_sync.yamlio.reader import Document

# Tells from a variable's name whether it is refused.
IsRefused = Callable[[str], bool]


def none_refused(name: str) -> bool:
    """An earlier commit's settings are only compared, and can no longer be corrected."""
    return False


def secret_variables(settings: Any, key: str = "") -> set[str]:
    """Find the variables that fill a token, a password or the like, whatever their own names are."""
    if isinstance(settings, dict):
        return {name for inner, item in settings.items() for name in secret_variables(item, str(inner))}
    match = is_secret_variable(key) and re.fullmatch(r"(?:\w+ )?\$\{?(\w+)(?::?[-=?].*)?\}?", str(settings))
    return {match[1]} if match else set()


def refuse_secrets(
    document: Document, value: Any, steps: tuple[Any, ...], takes_secrets: Callable[[str], bool], is_refused: IsRefused
) -> None:
    """Raise if `value`, found at `steps` in the document, uses a secret outside the keys that take secrets."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not takes_secrets(str(key)):
                refuse_secrets(document, item, (*steps, key), takes_secrets, is_refused)
    elif name := next(filter(is_refused, re.findall(r"\$\{?[!#]?(\w+)", str(value))), None):
        message = f"`{name}` is the name of a secret, and this setting's value can appear in names, logs and reports."
        fix = "Remove it. If it holds no secret, give the variable another name."
        raise ConfigError("secret-misplaced", message, fix, document.locate(*steps))
