"""Sends HTTP requests to a catalog's server, with retries, a deadline, and one verdict on an outage."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from catalog_sync.model.change import Json, Refused
from catalog_sync.model.problem import ServiceError, SyncError, cut_short

log = logging.getLogger(__name__)

FIRST_WAIT = 0.5  # seconds; it doubles
PATIENCE = 45.0  # seconds for a request and its retries, unless the settings have their own timeout or retries


class Request(NamedTuple):
    method: str
    path: str
    body: bytes | None = None
    headers: Mapping[str, str] | None = None


class Dropped(ServiceError):
    """The request got no answer, or a gateway's error. Either the server is down, or the request was too large."""


class HttpConnection(ABC):
    """The base of each catalog's connection. A subclass says which replies are errors."""

    # For messages: the catalog's name, what to check if a firewall answers, and where a private authority is set.
    product: str
    firewall_fix: str
    authority_setting: str

    def __init__(self, server: str, session: requests.Session, settings: Json) -> None:
        """Raise `ValueError` if the address, `timeout_sec`, `retry_max_times` or `retry_status_codes` is unusable."""
        self.server = server
        self._session = session
        address = urlsplit(server)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError(f"`{server}` is not an http:// or https:// address")
        self._timeout = float(settings.get("timeout_sec") or 30)
        if self._timeout <= 0:
            raise ValueError("`timeout_sec` must be above 0")
        retries = int(4 if settings.get("retry_max_times") is None else settings["retry_max_times"])
        codes = {int(code) for code in settings.get("retry_status_codes") or (429, 500, 502, 503, 504)}
        self._retry = Retry(max(retries, 0), status_forcelist=codes, allowed_methods=None)
        self._patience = float("inf") if settings.keys() & {"timeout_sec", "retry_max_times"} else PATIENCE
        self._time_lost: dict[str, float] = {}  # seconds spent on each route's repeated failures
        self._outage: SyncError | None = None
        self._one_at_a_time = threading.Lock()  # a second thread may read ahead

    def close(self) -> None:
        self._session.close()

    @abstractmethod
    def _error(self, request: Request, response: requests.Response) -> SyncError | None:
        """Return the error that a reply stands for, or None if it is no error."""

    @abstractmethod
    def _probe(self, request: Request) -> Request | None:
        """Give a small request whose answer shows that the server is up, after this one was dropped."""

    def send(self, request: Request, route: str) -> requests.Response:
        """Send the request. Raise `Refused` if it may be at fault; after any other failure, later requests fail too.

        Requests with the same `route` share their patience.
        """
        with self._one_at_a_time:
            return self._send_or_give_up(request, route)

    def _send_or_give_up(self, request: Request, route: str) -> requests.Response:
        if self._outage:
            raise self._outage
        try:
            response = self._send_with_retries(request, route)
            if failure := self._error(request, response):
                raise failure
        except (Refused, Dropped) as error:
            is_alive = isinstance(error, Refused) or self._answers(self._probe(request))
            if not is_alive or self._time_lost.get(route, 0) > 1.5 * self._timeout:
                self._outage = ServiceError.of(error.problems)
                raise self._outage from None
            if isinstance(error, Dropped):
                fix = "The server answers other requests, so this table may be too large for it or for a proxy."
                raise Refused("catalog-refused", str(error), fix) from None
            raise
        except SyncError as error:
            self._outage = error
            raise
        return response

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            message = f"{self.server} answered with a web page, not with {self.product}'s API."
            raise ServiceError("catalog-unreachable", message, self.firewall_fix) from None

    def _answers(self, probe: Request | None) -> bool:
        if probe is None:
            return False
        answer = self._send_once(probe, min(self._timeout, 10))
        return isinstance(answer, requests.Response) and answer.status_code < 500

    def _send_with_retries(self, request: Request, route: str) -> requests.Response:
        # Mounted on the session, `Retry` would not repeat a reply that breaks off, and would not keep to the deadline.
        start = time.monotonic()
        deadline = start + self._patience
        # Splitting a batch to find what keeps failing must not wait out the retries at every step.
        retry = self._retry.new(total=0) if route in self._time_lost else self._retry
        while True:
            answer = self._send_once(request, min(self._timeout, max(deadline - time.monotonic(), 1)))
            wait = FIRST_WAIT * 2 ** len(retry.history)
            if isinstance(answer, requests.Response):
                if not retry.is_retry(request.method, answer.status_code):
                    self._time_lost.pop(route, None)
                    return answer
                with suppress(InvalidHeader, ValueError):
                    wait = max(wait, min(retry.get_retry_after(answer.raw) or 0, 300))
            if not retry.total or time.monotonic() + wait >= deadline:
                break
            retry = retry.increment()
            log.info("%s failed (%s); trying again in %.1f s", request.path, answer, wait)
            time.sleep(wait)
        if route in self._time_lost:
            self._time_lost[route] += time.monotonic() - start
        else:
            self._time_lost[route] = 0
        if isinstance(answer, str):
            fix = f"Check the address, the network and that {self.product} is up, then run again."
            raise Dropped("catalog-unreachable", f"{self.server} did not answer: {answer}.", fix)
        return answer

    def _send_once(self, request: Request, timeout: float) -> requests.Response | str:
        """Return the reply, or the reason why there was none."""
        try:
            # A redirect would carry the firewall key to another host. Only an explicit `verify` beats the environment.
            options: Json = {"timeout": timeout, "allow_redirects": False, "verify": self._session.verify}
            return self._session.request(
                request.method, self.server + request.path, data=request.body, headers=request.headers, **options
            )
        except requests.exceptions.SSLError as error:
            fix = f"For a private authority, set {self.authority_setting}."
            raise ServiceError("catalog-unreachable", f"TLS to {self.server} failed: {_cause(error)}.", fix) from None
        except requests.Timeout:
            return "timed out"
        except requests.RequestException as error:
            return _cause(error)


def new_session(headers: Mapping[str, str], token: str) -> requests.Session:
    """Make a session that sends these headers and the token. Raise `ValueError` if a header cannot be sent."""
    session = requests.Session()
    headers = {"Content-Type": "application/json", "User-Agent": "catalog-sync", **headers}
    if token := token.strip():
        headers["Authorization"] = f"Bearer {token}"
        session.auth = lambda request: request  # otherwise ~/.netrc would replace the token
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value for the {name} header holds a line break or a character outside ASCII")
    session.headers.update(headers)
    return session


def detail_of(response: requests.Response) -> str:
    """Return the message in an error's JSON body, on one line, or "" if there is none."""
    try:
        body = response.json()
        return cut_short(" ".join(str(body.get("message") or body.get("error") or "").split()), 1000)
    except (ValueError, AttributeError):
        return ""


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error)
