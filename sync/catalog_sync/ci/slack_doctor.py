"""Checks the Slack settings for `doctor`, without posting anything."""

from collections.abc import Iterator

from catalog_sync.ci.slack_api import SlackApi, SlackError, slack_settings
from catalog_sync.model.problem import Exit
from catalog_sync.model.results import Finding

_NEW_TOKEN = "Set SLACK_BOT_TOKEN to the app's bot token, which starts with xoxb-."
_FIXES = {
    **dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"), _NEW_TOKEN),
    "missing_scope": "Give the app `channels:history`, or if it is private `groups:history`, and install it again.",
    "channel_not_found": "Set SLACK_CHANNEL_ID to the channel's id, not its name. Invite the app if it is private.",
    "not_in_channel": "Invite the app to the channel.",
}


def examine_slack() -> Iterator[Finding]:
    token, channel = slack_settings()
    if token and channel:
        yield from _check_access(token, channel)
    elif token or channel:
        yield _failed("Only one of SLACK_BOT_TOKEN and SLACK_CHANNEL_ID is set.", "Set both.", Exit.USAGE)
    else:
        yield Finding("Slack", "skipped", "SLACK_BOT_TOKEN and SLACK_CHANNEL_ID are not set.")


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
        yield _failed(f"Slack answered `{error}`.", _FIXES.get(error.code, "Try again."))
    except (OSError, ValueError) as error:
        fix = "Check the network, the token and SLACK_API_URL."
        yield _failed(f"Slack could not be reached: {type(error).__name__}.", fix)


def _failed(message: str, fix: str, exit_code: Exit = Exit.SERVICE) -> Finding:
    return Finding("Slack", "failed", message, fix, exit_code)
