"""Sends HTTP requests to GMS, DataHub's server, with the settings of the recipe's sink.

The SDK's own session takes seconds to import, and minutes to give up on a dead server.
"""

import os
import re
from pathlib import Path
from typing import Any

import requests

from catalog_sync.catalog.connection import Dropped, HttpConnection, Request, detail_of, new_session
from catalog_sync.datahub.server import UnknownField
from catalog_sync.datahub.workarounds import silence_sdk
from catalog_sync.model.change import Conflict, Json, Refused
from catalog_sync.model.codec import to_bool
from catalog_sync.model.problem import ConfigError, NoAccess, ServiceError, SyncError

_WRITE = "ingestProposal"
_EMPTY_WRITE = b'{"proposals": [], "async": "false"}'
_FIREWALL = "A firewall or proxy may be in the way: check the address and DATAHUB_CI_KEY."


class Connection(HttpConnection):
    product = "DataHub"
    firewall_fix = _FIREWALL
    authority_setting = "`ca_certificate_path` in the recipe's sink"

    def __init__(self, settings: Json) -> None:
        server = str(settings.get("server") or "").strip().rstrip("/")
        if "acryl.io" in server:  # the SDK corrects DataHub Cloud's addresses, and we take the same setting
            secure = server.removesuffix(":8080").replace("http://", "https://", 1)
            server = re.sub(r"acryl\.io(/api/gms)?$", "acryl.io/gms", secure)
        try:
            super().__init__(server, _session(settings), settings)
        except (TypeError, ValueError) as error:
            raise ConfigError("recipe", f"The recipe's sink cannot be used: {error}.", "Fix the template.") from None

    def get(self, path: str) -> Any:
        return self._json(self.send(Request("GET", path), path))

    def post(self, path: str, body: str) -> Any:
        return self._json(self.send(Request("POST", path, body.encode()), path))

    def post_for_bytes(self, path: str, body: str) -> bytes:
        response = self.send(Request("POST", path, body.encode()), path)
        if not response.content[:100].lstrip().startswith(b"["):
            self._json(response)  # it says so if this is a web page
        return response.content

    def _probe(self, request: Request) -> Request | None:
        # An empty write tells a write that was too large from a server that accepts none.
        return request._replace(body=_EMPTY_WRITE) if _WRITE in request.path else None

    def _error(self, request: Request, response: requests.Response) -> SyncError | None:
        if response.status_code == 200:
            return None
        status = response.status_code
        detail = detail_of(response)
        if status == 412 or (status in (400, 422) and "Expected version" in response.text):
            return Conflict()
        message = f"DataHub answered {status} {response.reason}" + (f": {detail}" if detail else ".")
        if status == 401 and not self._session.auth and "Authorization" not in self._session.headers:
            return NoAccess("credentials", f"{message} No token was sent.", "Set DATAHUB_GMS_TOKEN.")
        if status == 401:
            return ServiceError("catalog-denied", message, "Set DATAHUB_GMS_TOKEN to a token that has not expired.")
        if status == 403 and detail:
            return Refused("catalog-denied", message, "Let the token's user view and edit datasets and containers.")
        if status == 403:  # a firewall may object to the text of one table alone
            failure = Refused if _WRITE in request.path else ServiceError
            return failure("catalog-denied", message, _FIREWALL)
        if status in (400, 422) and (field := re.search(r"/(\w+) :: unrecognized field", response.text)):
            return UnknownField(field[1], message)
        if status in (400, 413, 422, 500):
            return Refused("catalog-refused", message, "GMS's log has the details. Fix the cause, then run again.")
        if status in (404, 405) or status < 400:
            fix = f"The address must be that of GMS (behind the UI, it ends in /api/gms), 0.14 or later. {_FIREWALL}"
            return ServiceError("catalog-unreachable", message, fix)
        kind = Dropped if status in (502, 504) else ServiceError
        return kind("catalog-unreachable", message, "Run again once DataHub has recovered.")


def _session(settings: Json) -> requests.Session:
    headers = {"X-RestLi-Protocol-Version": "2.0.0"}
    headers |= {name: str(value).strip() for name, value in dict(settings.get("extra_headers") or {}).items()}
    if key := os.getenv("DATAHUB_CI_KEY", "").strip():
        headers["x-datahub-ci-key"] = key
    session = new_session(headers, str(settings.get("token") or ""))
    if settings.get("auth"):
        session.auth = _token_provider(settings["auth"])

    ca = settings.get("ca_certificate_path")
    certificate = settings.get("client_certificate_path")
    private_key = settings.get("client_key_path")
    for path in (ca, certificate, private_key):
        if path and not Path(path).exists():
            raise ValueError(f"there is no file {path}")
    session.cert = (certificate, private_key) if certificate and private_key else certificate
    session.verify = False if to_bool(settings.get("disable_ssl_verification")) else ca or True
    return session


def _token_provider(auth: Json) -> Any:
    silence_sdk()
    from datahub.configuration.common import ConfigurationError
    from datahub.emitter.token_provider import TokenProviderAuth
    from datahub.ingestion.auth.registry import AuthConfig, build_token_provider

    try:
        provider = TokenProviderAuth(build_token_provider(AuthConfig.model_validate(auth)))
    except ConfigurationError as error:
        raise ValueError(error) from None

    def sign(request: requests.PreparedRequest) -> Any:
        try:
            return provider(request)
        except ConfigurationError as error:
            message = f"The sink's `auth` gave no token: {error}"
            raise ServiceError("catalog-denied", message, "Check its settings and credentials.") from None

    return sign
