"""Knows the secrets of a run, to keep them out of everything it prints or saves."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

SECRET_NAME = re.compile(
    r"token$|secret|password|passwd|(?<![a-z])key(_id)?$|apikey|authorization|cookie|configuration_json", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:]*:[^/\s]+(?=@)|(?<=[?&])\w*(?:password|passwd|pwd)=[^&\s]+", re.IGNORECASE)
_SHORTEST = 6  # masking anything shorter would garble ordinary words
# Narrower than SECRET_NAME, since PARTITION_KEY is a fine thing to put into SQL.
_SECRET_VARIABLE = re.compile(r"(token|secret|password|passwd|(api|access|private|secret|ci)_?key)$", re.IGNORECASE)

_Value = TypeVar("_Value")


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._values: list[str] = []
        self._unmistakable: list[str] = []
        self.learn(dict(environment))

    def learn(self, settings: Any, secret: bool = False) -> None:
        if isinstance(settings, dict):
            for name, value in settings.items():
                self.learn(value, secret or is_secret(name))
        elif secret and type(settings) in (str, int):
            # Line by line, since a private key is also quoted with its line ends escaped.
            lines = {line.strip() for line in re.split(r"\n|\\n", str(settings))}
            lines |= {json.dumps(line)[1:-1] for line in lines}
            self._values = sorted({*self._values, *(one for one in lines if len(one) >= _SHORTEST)}, key=len)[::-1]
            self._unmistakable = [one for one in self._values if len(one) >= (10 if re.search(r"\d", one) else 20)]

    def redact(self, message: str) -> str:
        """Hide every secret in a message or a log line, which may quote a request or a setting."""
        for value in self._values:
            message = message.replace(value, "***")
        return _URL_PASSWORD.sub("***", message)

    def hidden(self, value: _Value) -> _Value:
        """Copy a result or a file's text without the secrets in it.

        A password such as `postgres` is left, or it would be cut out of table names and descriptions.
        """
        return cast("_Value", self._hidden(value)) if self._unmistakable else value

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in self._unmistakable:
                value = value.replace(secret, "***")
            return value
        if isinstance(value, dict):
            return {key: self._hidden(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._hidden, value))
        if not hasattr(value, "__dataclass_fields__"):
            return value
        old = {name: getattr(value, name) for name in value.__dataclass_fields__}
        return value if (new := self._hidden(old)) == old else replace(value, **new)


def is_secret_variable(name: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name))


def is_secret(name: str) -> bool:
    return name == "extra_headers" or bool(SECRET_NAME.search(name))


def has_url_password(text: str) -> bool:
    return bool(_URL_PASSWORD.search(text))
