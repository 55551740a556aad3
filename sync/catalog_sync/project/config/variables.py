"""Keeps a secret's `${VARIABLE}` out of settings whose values are printed, stored or sent to another service."""

import re
from collections.abc import Callable
from typing import Any

from catalog_sync.model.problem import ConfigError
from catalog_sync.model.secrets import is_secret_variable
from catalog_sync.yamlio.reader import Document

# Tells from a variable's name whether it is refused.
IsRefused = Callable[[str], bool]

_VARIABLE = re.compile(r"\$\{?[!#]?(\w+)")
# It may follow a word such as `Bearer`, and may have a default value.
_ONLY_A_VARIABLE = re.compile(r"(?:\w+ )?\$\{?(\w+)(?::?[-=?].*)?\}?")


def none_refused(name: str) -> bool:
    """Refuse no variable. An earlier commit's settings are only compared, and can no longer be corrected."""
    return False


def secret_variables(settings: Any, key: str = "") -> set[str]:
    """Find the variables that fill a token, a password or the like, whatever their own names are."""
    names: set[str] = set()
    if isinstance(settings, dict):
        for inner_key, value in settings.items():
            names |= secret_variables(value, str(inner_key))
    elif is_secret_variable(key) and (match := _ONLY_A_VARIABLE.fullmatch(str(settings))):
        names.add(match[1])
    return names


def refuse_secrets(
    document: Document, value: Any, steps: tuple[Any, ...], takes_secrets: Callable[[str], bool], is_refused: IsRefused
) -> None:
    """Raise if `value`, found at `steps` in the document, uses a secret outside the keys that take secrets."""
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        for key, child in children:
            if not takes_secrets(str(key)):
                refuse_secrets(document, child, (*steps, key), takes_secrets, is_refused)
        return
    if refused := [name for name in _VARIABLE.findall(str(value)) if is_refused(name)]:
        name = refused[0]
        message = f"`{name}` is the name of a secret, and this setting's value can appear in names, logs and reports."
        fix = "Remove it. If it holds no secret, give the variable another name."
        raise ConfigError("secret-misplaced", message, fix, document.locate(*steps))
