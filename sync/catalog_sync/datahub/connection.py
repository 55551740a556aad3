"""Sends HTTP requests to GMS, DataHub's server, with the settings of the recipe's sink.

The SDK's own session takes seconds to import, and minutes to give up on a dead server.
"""

import logging
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from catalog_sync.datahub.server import UnknownField
from catalog_sync.datahub.workarounds import silence_sdk
from catalog_sync.model.change import Conflict, Json, Refused
from catalog_sync.model.codec import to_bool
from catalog_sync.model.problem import ConfigError, NoAccess, ServiceError, SyncError, cut_short

log = logging.getLogger(__name__)

FIRST_WAIT = 0.5  # seconds; it doubles
PATIENCE = 45.0  # seconds for a request and its retries, unless the sink sets its own timeout or retries
_EMPTY_WRITE = b'{"proposals": [], "async": "false"}'
_FIREWALL = "A firewall or proxy may be in the way: check the address and DATAHUB_CI_KEY."


class Dropped(ServiceError):
    """The request got no answer, or a gateway's error. Either the server is down, or the request was too large."""


class Connection:
    def __init__(self, settings: Json) -> None:
        self.server = str(settings.get("server") or "").strip().rstrip("/")
        if "acryl.io" in self.server:  # the SDK corrects DataHub Cloud's addresses, and we take the same setting
            secure = self.server.removesuffix(":8080").replace("http://", "https://", 1)
            self.server = re.sub(r"acryl\.io(/api/gms)?$", "acryl.io/gms", secure)
        try:
            address = urlsplit(self.server)
            if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
                raise ValueError(f"`{self.server}` is not an http:// or https:// address")
            self._timeout = float(settings.get("timeout_sec") or 30)
            if self._timeout <= 0:
                raise ValueError("`timeout_sec` must be above 0")
            retries = int(4 if settings.get("retry_max_times") is None else settings["retry_max_times"])
            codes = {int(code) for code in settings.get("retry_status_codes") or (429, 500, 502, 503, 504)}
            self._session = _session(settings)
        except (TypeError, ValueError) as error:
            raise ConfigError("recipe", f"The recipe's sink cannot be used: {error}.", "Fix the template.") from None
        self._retry = Retry(max(retries, 0), status_forcelist=codes, allowed_methods=None)
        self._patience = float("inf") if settings.keys() & {"timeout_sec", "retry_max_times"} else PATIENCE
        self._time_lost: dict[str, float] = {}  # seconds spent on each path's repeated failures
        self._outage: SyncError | None = None

    def close(self) -> None:
        self._session.close()

    def get(self, path: str) -> Any:
        return self.post(path, None)

    def post(self, path: str, body: str | None) -> Any:
        """Send the request. Raise `Refused` if it may be at fault; after any other failure, later requests fail too."""
        if self._outage:
            raise self._outage
        try:
            response = self._send(path, None if body is None else body.encode())
            if response.status_code != 200:
                raise self._error(response, reading="ingestProposal" not in path)
        except (Refused, Dropped) as error:
            is_alive = isinstance(error, Refused) or self._takes_writes(path)
            if not is_alive or self._time_lost.get(path, 0) > 1.5 * self._timeout:
                self._outage = ServiceError.of(error.problems)
                raise self._outage from None
            if isinstance(error, Dropped):
                fix = "The server answers other requests, so this table may be too large for it or for a proxy."
                raise Refused("catalog-refused", str(error), fix) from None
            raise
        except SyncError as error:
            self._outage = error
            raise
        try:
            return response.json() if response.content else None
        except ValueError:
            message = f"{self.server} answered with a web page, not with DataHub's API."
            raise ServiceError("catalog-unreachable", message, _FIREWALL) from None

    def _takes_writes(self, path: str) -> bool:
        """Send an empty write, to tell a write that was too large from a server that accepts none."""
        answer = "ingestProposal" in path and self._try(path, _EMPTY_WRITE, min(self._timeout, 10))
        return isinstance(answer, requests.Response) and answer.status_code < 500

    def _send(self, path: str, body: bytes | None) -> requests.Response:
        # Mounted on the session, `Retry` would not repeat a reply that breaks off, and would not keep to the deadline.
        start = time.monotonic()
        deadline = start + self._patience
        # Splitting a batch to find what keeps failing must not wait out the retries at every step.
        retry = self._retry.new(total=0) if path in self._time_lost else self._retry
        while True:
            answer = self._try(path, body, min(self._timeout, max(deadline - time.monotonic(), 1)))
            wait = FIRST_WAIT * 2 ** len(retry.history)
            if isinstance(answer, requests.Response):
                if not retry.is_retry("POST", answer.status_code):
                    self._time_lost.pop(path, None)
                    return answer
                with suppress(InvalidHeader, ValueError):
                    wait = max(wait, min(retry.get_retry_after(answer.raw) or 0, 300))
            if not retry.total or time.monotonic() + wait >= deadline:
                break
            retry = retry.increment()
            log.info("%s failed (%s); trying again in %.1f s", path, answer, wait)
            time.sleep(wait)
        self._time_lost[path] = self._time_lost[path] + time.monotonic() - start if path in self._time_lost else 0
        if isinstance(answer, str):
            fix = "Check the address, the network and that DataHub is up, then run again."
            raise Dropped("catalog-unreachable", f"{self.server} did not answer: {answer}.", fix)
        return answer

    def _try(self, path: str, body: bytes | None, timeout: float) -> requests.Response | str:
        try:
            # A redirect would carry the firewall key to another host. Only an explicit `verify` beats the environment.
            options: Json = {"data": body, "timeout": timeout, "allow_redirects": False, "verify": self._session.verify}
            return self._session.request("GET" if body is None else "POST", self.server + path, **options)
        except requests.exceptions.SSLError as error:
            fix = "For a private authority, set `ca_certificate_path` in the recipe's sink."
            raise ServiceError("catalog-unreachable", f"TLS to {self.server} failed: {_cause(error)}.", fix) from None
        except requests.Timeout:
            return "timed out"
        except requests.RequestException as error:
            return _cause(error)

    def _error(self, response: requests.Response, reading: bool) -> SyncError:
        status, detail = response.status_code, _detail(response)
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
            return (ServiceError if reading else Refused)("catalog-denied", message, _FIREWALL)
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
    session = requests.Session()
    headers = {"Content-Type": "application/json", "X-RestLi-Protocol-Version": "2.0.0", "User-Agent": "catalog-sync"}
    headers |= {name: str(value).strip() for name, value in dict(settings.get("extra_headers") or {}).items()}
    if token := str(settings.get("token") or "").strip():
        headers["Authorization"] = f"Bearer {token}"
        session.auth = lambda request: request  # otherwise ~/.netrc would replace the token
    if key := os.getenv("DATAHUB_CI_KEY", "").strip():
        headers["x-datahub-ci-key"] = key
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value for the {name} header holds a line break or a character outside ASCII")
    session.headers.update(headers)
    if settings.get("auth"):
        session.auth = _token_provider(settings["auth"])

    names = "ca_certificate_path", "client_certificate_path", "client_key_path"
    ca, certificate, private_key = map(settings.get, names)
    for path in (ca, certificate, private_key):
        if path and not Path(path).exists():
            raise ValueError(f"there is no file {path}")
    session.cert = (certificate, private_key) if certificate and private_key else certificate
    session.verify = not to_bool(settings.get("disable_ssl_verification")) and (ca or True)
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


def _detail(response: requests.Response) -> str:
    try:
        body = response.json()
        return cut_short(" ".join(str(body.get("message") or body.get("error") or "").split()), 1000)
    except (ValueError, AttributeError):
        return ""


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error)
