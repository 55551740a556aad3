"""Sends requests to OpenMetadata's REST API, and turns its errors into ours."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import requests

from catalog_sync.catalog.connection import Dropped, HttpConnection, Request, detail_of, new_session
from catalog_sync.model.change import Conflict, Json, Refused
from catalog_sync.model.problem import ConfigError, NoAccess, ServiceError, SyncError, listing, nearest
from catalog_sync.openmetadata.address import TIMEOUT, TOKEN, URL, address
from catalog_sync.openmetadata.names import join

_SERVICES = "services/databaseServices"
_VERSION = "system/version"
_CHECK_ADDRESS = f"{URL} must end in /api. If it does, a firewall or proxy may be in the way."
_PAGE = 500


class Absent(Refused):
    """The entity is missing, or something that the request refers to."""


class Denied(Refused):
    """The token's user lacks a permission."""


def by_name(collection: str, full_name: str) -> str:
    return f"{collection}/name/{quote(full_name, safe='')}"


class Api(HttpConnection):
    product = "OpenMetadata"
    firewall_fix = _CHECK_ADDRESS
    authority_setting = "REQUESTS_CA_BUNDLE"

    def __init__(self, service: str) -> None:
        self.service = service
        if not address():
            fix = "Set it, or use --local to try the embedded warehouse and catalog."
            raise NoAccess("unset-variable", f"The environment does not set `{URL}`.", fix)
        seconds = os.getenv(TIMEOUT)
        settings = {"timeout_sec": seconds} if seconds else {}
        try:
            super().__init__(address(), new_session({}, os.getenv(TOKEN, "")), settings)
        except ValueError as error:
            message = f"The settings for OpenMetadata cannot be used: {error}."
            raise ConfigError("config", message, f"Correct {URL}, {TOKEN} or {TIMEOUT}.") from None

    @cached_property
    def version(self) -> tuple[int, ...]:
        with self.expecting_its_answers():
            return tuple(map(int, re.findall(r"\d+", self._call("GET", _VERSION)["version"])[:3]))

    @cached_property
    def user(self) -> str:
        with self.expecting_its_answers():
            return str(self.get("users/loggedInUser")["name"])

    @cached_property
    def service_type(self) -> str:
        """The kind of warehouse behind the service. This raises if there is no such service."""
        with self.expecting_its_answers():
            if service := self.find(by_name(_SERVICES, join(self.service))):
                return str(service["serviceType"])
            names = [service["name"] for service in self.every(_SERVICES)]
        fix = (
            "Add it in OpenMetadata under Settings, Services, Databases, or correct `catalog.service` in datasets.yml."
        )
        if similar := nearest(self.service, names):
            fix = f"Did you mean `{similar}`? {fix}"
        elif names:
            fix = f"It has {listing(names)}. {fix}"
        raise ConfigError("unknown-service", f"OpenMetadata has no database service `{self.service}`.", fix)

    def get(self, path: str, **query: str | int) -> Any:
        return self.call("GET", f"{path}?{urlencode(query)}" if query else path)

    def find(self, path: str, **query: str | int) -> Any:
        """Like `get`, but return None if there is no such thing."""
        with suppress(Absent):
            return self.get(path, **query)
        return None

    def count(self, collection: str, **query: str) -> int:
        page = self.find(collection, limit=1, **query)
        return int(page["paging"]["total"]) if page else 0

    def every(self, collection: str, page_size: int = _PAGE, /, **query: str) -> Iterator[Json]:
        while True:
            page = self.get(collection, limit=page_size, **query)
            yield from page["data"]
            after = page["paging"].get("after")
            if after is None or after == query.get("after"):
                return
            query = {**query, "after": after}

    def call(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Any:
        _ = self.version  # under a wrong address, every entity would seem to be missing
        return self._call(method, path, body, headers)

    def _call(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Any:
        request = Request(method, f"/v1/{path}", None if body is None else json.dumps(body).encode(), headers)
        return self._json(self.send(request, f"{method} {re.split('[/?]', path)[0]}"))

    @contextmanager
    def expecting_its_answers(self) -> Iterator[None]:
        """Report an answer of the wrong shape as coming from some other server, and not as a bug."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError):
            message = f"{self.server} answered, but not as OpenMetadata does."
            raise ServiceError("catalog-unreachable", message, _CHECK_ADDRESS) from None

    def _probe(self, request: Request) -> Request | None:
        return None if request.path.endswith(_VERSION) else Request("GET", f"/v1/{_VERSION}")

    def _error(self, request: Request, response: requests.Response) -> SyncError | None:
        status = response.status_code
        if status in (200, 201):
            return None
        if status in (409, 412):
            return Conflict()
        detail = detail_of(response)
        message = f"OpenMetadata answered {status} {response.reason}" + (f": {detail}" if detail else ".")
        if status == 401 and not self._session.auth:
            return NoAccess("credentials", f"{message} No token was sent.", f"Set {TOKEN}.")
        if status == 401:
            return ServiceError("catalog-denied", message, f"Set {TOKEN} to a bot's token that has not expired.")
        if status == 403 and detail:
            fix = "Give the token's bot ViewAll, and to publish, Create, EditAll, and Delete on test cases."
            return Denied("catalog-denied", message, fix)
        if status == 403:  # a firewall may object to the text of one table alone
            error_type = ServiceError if request.method == "GET" else Refused
            return error_type("catalog-denied", message, _CHECK_ADDRESS)
        if status == 404 and detail and not request.path.endswith(_VERSION):
            return Absent("catalog-refused", message, "If somebody has just deleted that, run again.")
        if status in (400, 413, 422, 500):
            return Refused(
                "catalog-refused", message, "The server's log has the details. Fix the cause, then run again."
            )
        if status in (404, 405) or status < 400:
            return ServiceError("catalog-unreachable", message, _CHECK_ADDRESS)
        error_type = Dropped if status in (502, 504) else ServiceError
        return error_type("catalog-unreachable", message, "Run again once OpenMetadata has recovered.")
