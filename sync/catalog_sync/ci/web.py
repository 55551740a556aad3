"""Sends JSON requests and waits out rate limits. It must work after a failed install, so it cannot use urllib3."""

import json
from io import BytesIO
from time import sleep, time
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from catalog_sync.model.change import Json

RETRIES = 5
TIMEOUT = 30
_TOTAL_WAIT = 300


class RateLimited(OSError):
    """A rate limit lasts for longer than we wait."""


class WaitBudget:
    """Limits the total time that the requests of one task spend waiting to be tried again."""

    def __init__(self, seconds: float | None = None) -> None:
        self._left = _TOTAL_WAIT if seconds is None else seconds

    def wait(self, seconds: float) -> bool:
        """Sleep, or return False at once if that would exceed the limit."""
        if seconds > self._left:
            return False
        self._left -= seconds
        sleep(seconds)
        return True


def request_json(method: str, url: str, token: str, body: bytes | None, headers: Json, budget: WaitBudget) -> Any:
    request = Request(url, body, {"User-Agent": "catalog-sync", **headers}, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {token}")
    for attempt in range(RETRIES + 1):
        try:
            with urlopen(request, timeout=TIMEOUT) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                answer = error.read()
            seconds = _seconds_to_wait(error, answer, attempt)
            if seconds is None:  # the caller may read the answer too
                raise HTTPError(url, error.code, error.reason, error.headers, BytesIO(answer)) from None
        if attempt == RETRIES or not budget.wait(seconds):
            break
    raise RateLimited("the service's rate limit lasts too long to wait for")


def _seconds_to_wait(error: HTTPError, answer: bytes, attempt: int) -> float | None:
    """Follow GitHub's rules for its two kinds of rate limit. Return None for any other error."""
    if (asked := error.headers.get("Retry-After", "")).isdecimal():
        return int(asked)
    if error.code not in (403, 429):
        return None
    reset = error.headers.get("x-ratelimit-reset", "")
    if error.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time(), 0) + 1
    # Only the message tells a secondary limit from a missing permission.
    return 60 << attempt if error.code == 429 or b"rate limit" in answer.lower() else None
