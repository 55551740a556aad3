"""Calls Slack's Web API, and checks for `doctor` that the settings give access to it."""

import os
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode

from catalog_sync.ci.web import RETRIES, TIMEOUT, WaitBudget, request_json
from catalog_sync.model.change import Json
from catalog_sync.model.problem import Exit
from catalog_sync.model.results.commands import Finding

_MOST_PAGES = 10
_PAGE_SIZE = 200
_POST = "chat.postMessage"
FIRST_WAIT = 1.0
_RATE_LIMITS = {"ratelimited", "rate_limited"}
_OUTAGES = {"no_answer", "internal_error", "service_unavailable", "request_timeout"}
_NEW_TOKEN = "Set SLACK_BOT_TOKEN to the app's bot token, which starts with xoxb-."
_FIXES = {
    **dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"), _NEW_TOKEN),
    "missing_scope": "Give the app `channels:history`, or if it is private `groups:history`, and install it again.",
    "channel_not_found": "Set SLACK_CHANNEL_ID to the channel's id, not its name. Invite the app if it is private.",
    "not_in_channel": "Invite the app to the channel.",
}


class SlackError(Exception):
    """Slack refused a call. The message is Slack's error code."""


def slack_settings() -> tuple[str, str]:
    """Return the token and the channel's id, each empty if it is not set."""
    return os.getenv("SLACK_BOT_TOKEN", "").strip(), os.getenv("SLACK_CHANNEL_ID", "").strip()


class SlackApi:
    def __init__(self, token: str) -> None:
        url = (os.getenv("SLACK_API_URL") or "https://slack.com/api").rstrip("/") + "/"
        self._budget = WaitBudget()
        self._send = _transport(token, url, self._budget)

    def call(self, method: str, **arguments: str | None) -> Json:
        form = {name: value for name, value in arguments.items() if value is not None}
        # A post that failed in any other way may have gone through.
        retried = _RATE_LIMITS if method == _POST else _RATE_LIMITS | _OUTAGES
        for attempt in range(RETRIES + 1):
            sent = self._send(method, form)
            answer = sent if isinstance(sent, dict) else {"error": "no_answer"}
            if answer.get("ok"):
                return answer
            code = str(answer.get("error"))
            asked = str(answer.get("retry_after"))
            seconds = int(asked) if asked.isdecimal() else FIRST_WAIT * 2**attempt
            if code not in retried or attempt == RETRIES or not self._budget.wait(seconds):
                break
        raise SlackError(code)

    def messages(self, method: str, **arguments: str | None) -> list[Json]:
        """List the messages of the first pages. This follows the cursor, since a short page need not be the last."""
        messages = []
        cursor = None
        for _ in range(_MOST_PAGES):
            page = self.call(method, limit=str(_PAGE_SIZE), cursor=cursor, **arguments)
            messages += page["messages"]
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                break
        return messages


def _transport(token: str, url: str, budget: WaitBudget) -> Callable[[str, dict[str, str]], Any]:
    try:
        from slack_sdk import WebClient
        from slack_sdk.errors import SlackApiError
        from slack_sdk.http_retry.builtin_handlers import ConnectionErrorRetryHandler
    except ImportError:  # a failed install must still be reported
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return lambda method, data: request_json("POST", url + method, token, urlencode(data).encode(), form, budget)

    client = WebClient(token, url, timeout=TIMEOUT)

    def send(method: str, arguments: dict[str, str]) -> Any:
        # By default the client sends a request again if the connection breaks, even when it had arrived.
        client.retry_handlers = [] if method == _POST else [ConnectionErrorRetryHandler()]
        try:
            response: Any = client.api_call(method, params=arguments)
            headers = {name.lower(): value for name, value in response.headers.items()}
            return {**response.data, "scopes": headers.get("x-oauth-scopes")}
        except SlackApiError as error:
            status = getattr(error.response, "status_code", 0)
            if status == 429:
                return {"error": "ratelimited", "retry_after": error.response.headers.get("Retry-After")}
            return getattr(error.response, "data", None) if status < 500 else None

    return send


def examine_slack() -> Iterator[Finding]:
    """Check the settings without posting anything."""
    token, channel = slack_settings()
    if not (token or channel):
        yield Finding("Slack", "skipped", "SLACK_BOT_TOKEN and SLACK_CHANNEL_ID are not set.")
    elif not (token and channel):
        yield _failed("Only one of SLACK_BOT_TOKEN and SLACK_CHANNEL_ID is set.", "Set both.", Exit.USAGE)
    else:
        yield from _check_access(token, channel)


def _check_access(token: str, channel: str) -> Iterator[Finding]:
    try:
        api = SlackApi(token)
        scopes = api.call("auth.test").get("scopes")
        if scopes is None:
            yield Finding("Slack", "warning", "Slack did not list the token's scopes.", "Check for `chat:write`.")
        elif "chat:write" not in scopes.replace(" ", "").split(","):
            yield _failed("The app cannot post.", "Give it `chat:write`, and install it again.")
        api.call("conversations.history", channel=channel, limit="1")
        yield Finding("Slack", "ok", f"The app reads {channel}. Its scopes: {scopes or 'unknown'}.")
    except SlackError as error:
        yield _failed(f"Slack answered `{error}`.", _FIXES.get(str(error), "Try again."))
    except (OSError, ValueError) as error:
        fix = "Check the network, the token and SLACK_API_URL."
        yield _failed(f"Slack could not be reached: {type(error).__name__}.", fix)


def _failed(message: str, fix: str, exit_code: Exit = Exit.SERVICE) -> Finding:
    return Finding("Slack", "failed", message, fix, exit_code)
