"""Knows the secrets of a run, to keep them out of everything it prints or saves."""

import re
from collections.abc import Mapping
from typing import Any

SECRET_NAME = re.compile(
    r"token$|secret|password|passwd|(?<![a-z])key(_id)?$|apikey|authorization|cookie|configuration_json", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:]*:[^/\s]+(?=@)|(?<=[?&])\w*(?:password|passwd|pwd)=[^&\s]+", re.IGNORECASE)
_SHORTEST = 6  # masking anything shorter would garble ordinary words


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._values: set[str] = set()
        self.learn(dict(environment))

    def learn(self, settings: Any, secret: bool = False) -> None:
        if isinstance(settings, dict):
            for name, value in settings.items():
                self.learn(value, secret or is_secret(name))
        elif secret and type(settings) in (str, int):
            # Line by line, since a private key is also quoted with its line ends escaped.
            lines = (line.strip() for line in re.split(r"\n|\\n", str(settings)))
            self._values.update(line for line in lines if len(line) >= _SHORTEST)

    def redact(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, "***")
        return _URL_PASSWORD.sub("***", text)


def is_secret(name: str) -> bool:
    return name == "extra_headers" or bool(SECRET_NAME.search(name))


def has_url_password(text: str) -> bool:
    return bool(_URL_PASSWORD.search(text))
