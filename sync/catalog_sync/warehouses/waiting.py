"""Decides how long to wait for a warehouse, and when to give up on it."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from catalog_sync.model.problem import ConfigError, Problem, ServiceError

_TIMEOUT_VARIABLE = "CATALOG_SYNC_QUERY_TIMEOUT"
_MOST_STRIKES = 20
_IF_LOCKED = "Look for a lock on the table, then run again."
_NOT_TRIED = "This was not tried, because the warehouse kept failing."

_Result = TypeVar("_Result")


class Unavailable(ServiceError):
    """The warehouse gave no answer. This counts as `strikes` towards the limit at which it is given up."""

    strikes = _MOST_STRIKES


class TimedOut(Unavailable):
    """One statement or job ran too long. After two in a row, the warehouse is given up."""

    strikes = _MOST_STRIKES // 2


class Overloaded(Unavailable):
    """The warehouse kept answering with a rate limit or an error of its own, which may concern only one table."""

    strikes = 1


class _NotTried(Unavailable):
    """The warehouse had already been given up."""


def query_timeout() -> float:
    text = os.getenv(_TIMEOUT_VARIABLE, "").strip() or "90"
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text) or not float(text):
        fix = "Set it to a number of seconds above 0, such as 600."
        raise ConfigError("usage", f"{_TIMEOUT_VARIABLE} cannot be `{text}`.", fix)
    return float(text)


def timed_out(warehouse: str, seconds: float, is_query: bool = True) -> TimedOut:
    message = f"{warehouse} did not finish a {'query' if is_query else 'look-up'} in {seconds:g} seconds."
    fix = f"Run again later. If the query needs longer, set {_TIMEOUT_VARIABLE}, in seconds."
    return TimedOut("warehouse-unreachable", message, fix if is_query else _IF_LOCKED)


class Breaker:
    """Gives up on one kind of request when it keeps failing, so that not every table waits again.

    One failure may concern one table. So the next are still tried, with a shorter time limit, until one answers.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._answers = 0
        self._strikes = 0
        self._outage: Problem | None = None

    @property
    def is_failing(self) -> bool:
        return self._strikes > 0

    def time_limit(self) -> float:
        return self._seconds / 4 if self.is_failing else self._seconds

    @contextmanager
    def attempt(self) -> Iterator[None]:
        if self._outage:
            raise _NotTried(self._outage.rule, f"{_NOT_TRIED} {self._outage.message}", self._outage.fix)
        answers = self._answers
        was_failing = self.is_failing
        started = time.monotonic()
        try:
            yield
        except _NotTried:  # another breaker gave up, which is no new failure
            raise
        except Unavailable as error:
            # After the first failure, slow ones count for more, so that together they take no longer than it did.
            slowness = int(_MOST_STRIKES * (time.monotonic() - started) / self._seconds) if was_failing else 0
            with self._lock:
                worked_for_others = answers != self._answers
                self._strikes += 1 if worked_for_others else max(error.strikes, slowness)
                if self._strikes >= _MOST_STRIKES:
                    self._outage = self._outage or error.problem
            raise
        except Exception:  # a refusal is an answer too
            self._answered()
            raise
        self._answered()

    def _answered(self) -> None:
        with self._lock:
            self._answers = self._answers + 1
            self._strikes = 0


@contextmanager
def thread_pool(size: int) -> Iterator[ThreadPoolExecutor]:
    """Provide a thread pool that drops its queued work, and does not wait, when the block ends."""
    pool = ThreadPoolExecutor(size)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """Start work that may have to be left behind. Unlike a pool's thread, it does not keep the process alive."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def name_web_page(reason: str) -> str:
    """Explain that the answer was a web page. Google's client only repeats the error of its JSON parser."""
    return re.sub(r"Expecting value: line \d+ column \d+ \(char \d+\)", "a web page came, perhaps a proxy's", reason)
