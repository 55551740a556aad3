"""Puts a time limit on every request and job of Google's client, and turns its errors into ours."""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any

from google.api_core.exceptions import GoogleAPICallError, PreconditionFailed, RetryError
from google.api_core.retry import Retry
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud import bigquery
from requests import exceptions
from requests.exceptions import ChunkedEncodingError, RequestException, Timeout

from catalog_sync.model.problem import ServiceError
from catalog_sync.warehouses.waiting import Breaker, Overloaded, Unavailable, in_background, name_web_page, timed_out

THREADS = 8  # for requests about different tables
_CANCEL_SECONDS = 2.0
_RATE_LIMITS = ("rateLimitExceeded", "jobRateLimitExceeded")
_SERVER_FAULTS = ("backendError", "internalError", "jobBackendError", "jobInternalError")
_NETWORK_ERRORS = (ConnectionError, TransportError, exceptions.ConnectionError, Timeout, ChunkedEncodingError)
_IF_UNREACHABLE = "Check the network and Google's credentials, then run again."
_LATER = "Run again later."


class Service:
    def __init__(self, client: bigquery.Client, request_seconds: float, job_seconds: float) -> None:
        self.client = client
        self._seconds = request_seconds
        self._requests: dict[str | None, Breaker] = {}  # by API method, since each has its own quota
        self._job_seconds = job_seconds
        self._jobs = Breaker(job_seconds)
        self._job_kinds: dict[frozenset[str], Breaker] = {}
        self._running: set[bigquery.QueryJob] = set()
        self._stopped = Event()
        # Every request passes through this method, also those for which the client takes no retry or time-out.
        self._send: Callable[..., Any] = client._call_api
        client._call_api = self._request  # type: ignore[method-assign,assignment]

    def query(self, sql: str, location: str | None = None, settings: bigquery.QueryJobConfig | None = None) -> Any:
        """Run a job and return its rows. A job that is given up is cancelled."""
        # One metadata view can be slow in every dataset while the others answer, so each is also given up separately.
        views = frozenset(re.findall(r"INFORMATION_SCHEMA\.(\w+)", sql))
        kind = self._job_kinds.setdefault(views, Breaker(self._job_seconds))
        seconds = min(kind.time_limit(), self._jobs.time_limit())
        run = partial(self._run_job, sql, location, settings or bigquery.QueryJobConfig(), seconds)
        with kind.attempt():
            return self._retried(self._jobs, run)

    def stop(self) -> None:
        """Cancel the running jobs, and end the retries of every thread."""
        running = list(self._running)
        self._stopped.set()
        _cancel(running)

    def _run_job(self, sql: str, location: str | None, settings: bigquery.QueryJobConfig, seconds: float) -> Any:
        started = time.monotonic()
        settings.job_timeout_ms = int((seconds + self._seconds) * 1000)  # in case this process is killed
        job = self.client.query(sql, settings, location=location, job_retry=None)
        self._running.add(job)
        try:
            # `result` would wait in requests that have no bound, so it is only called on a finished job.
            while not job.done():
                waited = time.monotonic() - started
                if waited >= seconds or self._stopped.wait(min(0.1 + waited / 5, 2)):
                    raise timed_out("BigQuery", seconds)
        except BaseException:
            _cancel([job])
            raise
        finally:
            self._running.discard(job)
        return job.result(job_retry=None)

    def _request(self, retry: Retry | None, span_name: str | None = None, **options: Any) -> Any:
        send = partial(self._send, None, span_name, **options | {"timeout": self._seconds})
        if options["path"].endswith("/cancel"):  # one try, even after the run was stopped
            return send()
        return self._retried(self._requests.setdefault(span_name, Breaker(self._seconds)), send)

    def _retried(self, breaker: Breaker, work: Callable[[], Any]) -> Any:
        def should_retry(error: Exception) -> bool:
            return _is_transient(error) and not breaker.is_failing and not self._stopped.is_set()

        if self._stopped.is_set():
            raise ServiceError("interrupted", "The run was stopped.")
        with breaker.attempt():
            try:
                return Retry(should_retry, maximum=4, timeout=self._seconds)(work)()
            except (GoogleAPICallError, RetryError, RequestException, GoogleAuthError, ConnectionError) as raised:
                error = raised.cause if isinstance(raised, RetryError) else raised
                if isinstance(error, GoogleAPICallError) and not _is_transient(error):
                    raise
                raise _unavailable(error) from None


@contextmanager
def refusals(if_denied: str, otherwise: str = "Fix the cause, and run again.") -> Iterator[None]:
    """Turn BigQuery's refusal of one request into our error, with one of these fixes."""
    try:
        yield
    except PreconditionFailed:
        raise
    except GoogleAPICallError as error:
        if reason_of(error) == "quotaExceeded":
            fix = _LATER
        elif error.code in (401, 403):
            fix = if_denied
        else:
            fix = otherwise
        raise ServiceError("warehouse-refused", answer_of(error), fix) from None


def _cancel(jobs: list[bigquery.QueryJob]) -> None:
    """Cancel the jobs. A failure is ignored, since each job also has its own time limit."""
    wait([in_background(job.cancel) for job in jobs], _CANCEL_SECONDS)


def reason_of(error: GoogleAPICallError) -> str | None:
    return error.errors[0].get("reason") if error.errors else None


def answer_of(error: GoogleAPICallError) -> str:
    detail = error.errors[0].get("message") if error.errors else None
    return f"BigQuery answered {error.code}: {detail or error.message}"


def _is_transient(error: Exception) -> bool:
    if isinstance(error, GoogleAPICallError):
        return error.code in (429, 500, 502, 503, 504) or reason_of(error) in (*_RATE_LIMITS, *_SERVER_FAULTS)
    return isinstance(error, _NETWORK_ERRORS)


def _unavailable(error: Exception) -> Unavailable:
    if isinstance(error, GoogleAPICallError):
        if error.code == 429 or reason_of(error) in _RATE_LIMITS:
            return Overloaded("warehouse-refused", answer_of(error), _LATER)
        if reason_of(error):  # with no reason, the answer came from something in front of BigQuery
            return Overloaded("warehouse-unreachable", answer_of(error), _LATER)
    message = f"BigQuery could not be used: {name_web_page(str(error))}"
    return Unavailable("warehouse-unreachable", message, _IF_UNREACHABLE)
