"""Knows the secrets of a run, to keep them out of everything it prints or saves."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar, cast

from catalog_sync.model.codec import Encoded, json_pieces

SECRET_NAME = re.compile(
    r"token$|secret|password|passwd|(?<![a-z])key(_id)?$|apikey|authorization|cookie|configuration_json", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:]*:[^/\s]+(?=@)|(?<=[?&])\w*(?:password|passwd|pwd)=[^&\s]+", re.IGNORECASE)
MASK = "***"
SIGN_IN_FILES = "gha-creds-*.json"  # Google's action for signing in leaves its credentials in the checkout
_SHORTEST = 6  # masking anything shorter would garble ordinary words
_UNSET_VARIABLE = re.compile(r"(\w+ )?(\$\{\w+\}|\$[A-Z_][A-Z0-9_]*)")
# Narrower than SECRET_NAME, since PARTITION_KEY is a fine thing to put into SQL.
_SECRET_VARIABLE = re.compile(
    r"(token|secret|password|passwd|authorization|(api|access|private|secret|ci)[_-]?key)$|^DBT_ENV_SECRET",
    re.IGNORECASE,
)
# The keys, as `_texts` gives them, that hold a path or a name. A table's name is also in its URN.
_NAMING_KEYS = {
    ".path",
    ".yml_path",
    ".sql_path",
    ".template",
    ".models_without_sidecar",
    ".table",
    ".column",
    "fieldPath",
}

_Value = TypeVar("_Value")


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._values: list[str] = []
        self._unmistakable: list[str] = []
        self._public: set[str] = set()
        for name, value in environment.items():
            self.learn(value, is_secret_variable(name))

    def learn(self, settings: Any, secret: bool = False) -> None:
        if isinstance(settings, dict):
            for name, value in settings.items():
                self.learn(value, secret or is_secret(name))
        elif fields := _json_object(settings):  # such as a service account's key, most of which is public
            self._add({text for name, text in _texts(fields) if is_secret_variable(name)})
        elif secret and type(settings) in (str, int) and not _UNSET_VARIABLE.fullmatch(str(settings)):
            self._add({str(settings)})

    def _add(self, texts: set[str]) -> None:
        # Line by line, since a private key is also quoted with its line ends escaped.
        lines: set[str] = set()
        for text in texts:
            lines.update(line.strip() for line in re.split(r"\n|\\n", text))
        lines |= {json.dumps(line)[1:-1] for line in lines}
        values = {*self._values, *(line for line in lines if len(line) >= _SHORTEST)} - self._public
        self._values = sorted(values, key=len)[::-1]  # longest first, since a secret may contain another
        self._unmistakable = [value for value in self._values if _is_unmistakable(value)]

    def spare(self, names: Iterable[str]) -> None:
        """Stop hiding any value that is part of these URNs, names or paths, which later commands need whole."""
        for name in names:
            self._public.update(secret for secret in self._unmistakable if secret in name)
        self._add(set())

    def redact(self, message: str) -> str:
        """Hide every secret in a message or a log line, which may quote a request or a setting."""
        for value in self._values:
            message = message.replace(value, MASK)
        return _URL_PASSWORD.sub(MASK, message)

    def hidden(self, value: _Value) -> _Value:
        """Copy a result without the secrets in it. Call this before the result is serialized.

        A password such as `postgres` is left, or it would be cut out of table names and descriptions.
        """
        if not self._occurs_in_json(value):
            return value
        self.spare(_names(value))
        return cast("_Value", self._hidden(value))

    def is_in(self, value: object) -> bool:
        """Tell whether a value would be saved with a mask in it."""
        return bool(self._unmistakable) and self.hidden(value) != value

    def occurs_in(self, encoded: str) -> bool:
        """Tell whether the value with this JSON may have something to hide."""
        return any(secret in encoded for secret in self._unmistakable)

    def is_in_bytes(self, content: bytes) -> bool:
        return any(secret.encode(errors="replace") in content for secret in self._unmistakable)

    def _occurs_in_json(self, value: object) -> bool:
        # Searching the JSON is much faster than walking through a large report, which seldom holds a secret.
        pieces = json_pieces(value) if is_dataclass(value) else json_pieces(value, levels=0)
        return bool(self._unmistakable) and any(map(self.occurs_in, pieces))

    def _hidden(self, value: Any) -> Any:
        if type(value) is str:
            for secret in self._unmistakable:
                value = value.replace(secret, MASK)
            return value
        if isinstance(value, dict):
            return {key: self._hidden(child) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._hidden, value))
        if isinstance(value, Encoded):
            items = self._hidden(list(value))
            return value if value == items else items
        if not hasattr(value, "__dataclass_fields__"):
            return value
        old = {name: getattr(value, name) for name in value.__dataclass_fields__}
        new = self._hidden(old)
        return value if new == old else replace(value, **new)


def _is_unmistakable(secret: str) -> bool:
    """Tell whether a secret is too long to be an ordinary word or name."""
    shortest = 10 if re.search(r"\d", secret) else 20
    return len(secret) >= shortest


def _json_object(text: Any) -> Any:
    with suppress(ValueError):
        if isinstance(text, str) and text.lstrip().startswith("{"):
            return json.loads(text)
    return None


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text inside a value with its key. The key of a dataclass's field starts with a dot."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list | tuple | Encoded):
        for child in value:
            yield from _texts(child, key)
    elif isinstance(value, dict):
        for name, child in value.items():
            yield from _texts(child, str(name))
    else:
        for name in getattr(value, "__dataclass_fields__", ()):
            yield from _texts(getattr(value, name), f".{name}")


def masked_texts(value: Any) -> set[str]:
    """List the texts inside a value that have the mask in them."""
    return {text for _, text in _texts(value) if MASK in text}


def _names(value: Any) -> Iterator[str]:
    return (text for key, text in _texts(value) if key in _NAMING_KEYS or re.fullmatch(r"urn:li:\S+", text))


def is_secret_variable(name: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name))


def is_secret(name: str) -> bool:
    return name == "extra_headers" or bool(SECRET_NAME.search(name))


def has_url_password(text: str) -> bool:
    return bool(_URL_PASSWORD.search(text))
