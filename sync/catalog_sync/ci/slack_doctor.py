"""`doctor`'s look at Slack. It posts nothing."""

import os
from collections.abc import Iterator

from catalog_sync.ci.slack_api import SlackApi, SlackError
from catalog_sync.model.findings import Finding
from catalog_sync.model.problem import Exit

_NEW_TOKEN = "Set SLACK_BOT_TOKEN to the app's bot token, which starts with xoxb-."
_FIXES = {
    **dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"), _NEW_TOKEN),
    "missing_scope": "Give the app `channels:history`, or if it is private `groups:history`, and install it again.",
    "channel_not_found": "Set SLACK_CHANNEL_ID to the channel's id, not its name. Invite the app if it is private.",
    "not_in_channel": "Invite the app to the channel.",
}


def examine_slack() -> Iterator[Finding]:
    token, channel = (os.getenv(name, "").strip() for name in ("SLACK_BOT_TOKEN", "SLACK_CHANNEL_ID"))
    if not (token or channel):
        yield Finding("Slack", "skipped", "SLACK_BOT_TOKEN and SLACK_CHANNEL_ID are not set.")
        return
    if not (token and channel):
        yield Finding(
            "Slack", "failed", "Only one of SLACK_BOT_TOKEN and SLACK_CHANNEL_ID is set.", "Set both.", Exit.USAGE
        )
        return
    try:
        api = SlackApi(token)
        scopes = api.call("auth.test").get("scopes")
        if scopes is None:
            yield Finding("Slack", "warning", "Slack did not list the token's scopes.", "Check for `chat:write`.")
        elif "chat:write" not in scopes.replace(" ", "").split(","):
            yield Finding(
                "Slack", "failed", "The app cannot post.", "Give it `chat:write`, and install it again.", Exit.SERVICE
            )
        api.call("conversations.history", channel=channel, limit="1")
        yield Finding("Slack", "ok", f"The app reads {channel}. Its scopes: {scopes or 'unknown'}.")
    except SlackError as error:
        yield Finding(
            "Slack", "failed", f"Slack answered `{error}`.", _FIXES.get(str(error), "Try again."), Exit.SERVICE
        )
    except (OSError, ValueError) as error:
        message = f"Slack could not be reached: {type(error).__name__}."
        yield Finding("Slack", "failed", message, "Check the network, the token and SLACK_API_URL.", Exit.SERVICE)
