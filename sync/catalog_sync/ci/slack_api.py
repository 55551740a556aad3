"""Calls to Slack's Web API."""

import os
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

from catalog_sync.ci.web import RETRIES, TIMEOUT, request_json
from catalog_sync.core.change import Json

_PAGES = 10
_PAGE = 200
FIRST_WAIT = 1.0
_RATE_LIMITS = {"ratelimited", "rate_limited"}
_OUTAGES = {"no_answer", "internal_error", "service_unavailable", "request_timeout"}


class SlackError(Exception):
    """Its text is Slack's error code."""


class SlackApi:
    def __init__(self, token: str) -> None:
        self._send = _transport(token, (os.getenv("SLACK_API_URL") or "https://slack.com/api").rstrip("/") + "/")

    def call(self, method: str, **arguments: str | None) -> Json:
        form = {name: value for name, value in arguments.items() if value is not None}
        # A post that failed in any other way may have gone through.
        passing = _RATE_LIMITS if method == "chat.postMessage" else _RATE_LIMITS | _OUTAGES
        for attempt in range(RETRIES):
            answer = self._send(method, form)
            if isinstance(answer, dict) and answer.get("ok"):
                return answer
            code = answer.get("error") if isinstance(answer, dict) else "no_answer"
            if code not in passing:
                break
            time.sleep(FIRST_WAIT * 2**attempt)
        raise SlackError(code)

    def messages(self, method: str, **arguments: str | None) -> Iterator[Json]:
        """A short page is not the last: only a missing cursor is."""
        cursor = None
        for _ in range(_PAGES):
            page = self.call(method, limit=str(_PAGE), cursor=cursor, **arguments)
            yield from page["messages"]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return


def _transport(token: str, url: str) -> Callable[[str, dict[str, str]], Any]:
    try:
        from slack_sdk import WebClient
        from slack_sdk.errors import SlackApiError
        from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
    except ImportError:  # the message is that the install failed
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return lambda method, arguments: request_json("POST", url + method, token, urlencode(arguments).encode(), form)

    client = WebClient(token, url, timeout=TIMEOUT)
    client.retry_handlers.append(RateLimitErrorRetryHandler(max_retry_count=RETRIES))

    def send(method: str, arguments: dict[str, str]) -> Any:
        try:
            response: Any = client.api_call(method, params=arguments)
            return {
                **response.data,
                "scopes": {k.lower(): v for k, v in response.headers.items()}.get("x-oauth-scopes"),
            }
        except SlackApiError as error:
            return getattr(error.response, "data", None) if getattr(error.response, "status_code", 0) < 500 else None

    return send
