"""Finds a pull request's thread, and keeps our replies in it. Slack itself is the only memory between runs."""

import json
import re
from collections.abc import Callable
from functools import cached_property

from catalog_sync.ci.event import PullRequest
from catalog_sync.ci.slack_api import SlackApi, SlackError
from catalog_sync.core.change import Json

_AS_WRITTEN = {"parse": "none", "link_names": "false"}
_CLOSED_THREAD = {
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
}
_CLOCK_SKEW = 3600


class Channel:
    def __init__(self, api: SlackApi, channel: str, thread: str | None, warn: Callable[[str], None]) -> None:
        self._api, self._channel, self._given_thread, self._warn = api, channel, thread, warn

    def reply(self, pull: PullRequest, text: str, opener: str, create: bool, family: str, edit: bool) -> None:
        """Our latest reply that starts with `family` is edited if its first line is that of `text`."""
        thread = self._given_thread or self._find_thread(pull)
        if thread is None:
            if not create:
                return
            thread = self._post(opener, None)
        replies = self._read("conversations.replies", ts=thread)
        if replies and replies[0].get("thread_ts", thread) != thread:  # SLACK_THREAD_TS named a reply
            thread = replies[0]["thread_ts"]
            replies = self._read("conversations.replies", ts=thread)
        heading = text.partition("\n")[0]
        last = next((one for one in reversed(replies) if self._is_ours(one) and one["text"].startswith(family)), None)
        if last and last["text"].partition("\n")[0] == heading:
            if edit:
                self._api.call("chat.update", channel=self._channel, ts=last["ts"], text=text, **_AS_WRITTEN)
        elif create:
            self._post(text, thread)

    def announce(self, text: str, reference: str) -> None:
        """A message about no pull request, unless a recent one of ours carries the same `reference`."""
        thread = self._given_thread
        recent = self._read("conversations.replies", ts=thread) if thread else self._read("conversations.history")
        if not any(reference in message.get("text", "") and self._is_ours(message) for message in recent):
            self._post(text, thread)

    def _find_thread(self, pull: PullRequest) -> str | None:
        """The oldest message that holds the URL, so that every run settles on the same one."""
        whole_url = re.compile(re.escape(pull.url) + r"(?!\d)", re.IGNORECASE)
        oldest = str(int(pull.opened_at - _CLOCK_SKEW)) if pull.opened_at else None
        holding = [
            str(message.get("thread_ts", message["ts"]))
            for message in self._read("conversations.history", oldest=oldest)
            if whole_url.search(json.dumps([message.get(part) for part in ("text", "attachments", "blocks")]))
            and not _is_anothers_card(message, whole_url)
        ]
        return min(holding, key=float, default=None)

    def _read(self, method: str, **arguments: str | None) -> list[Json]:
        try:
            return list(self._api.messages(method, channel=self._channel, **arguments))
        except SlackError as error:
            self._warn(f"Slack's {method} answered `{error}`, so earlier messages could not be found.")
            return []

    def _post(self, text: str, thread: str | None) -> str:
        options = {"unfurl_links": "false", "unfurl_media": "false", **_AS_WRITTEN}
        try:
            return str(
                self._api.call("chat.postMessage", channel=self._channel, text=text, thread_ts=thread, **options)["ts"]
            )
        except SlackError as error:
            if thread and str(error) in _CLOSED_THREAD:
                return self._post(text, None)
            raise

    @cached_property
    def _bot(self) -> Json:
        return self._api.call("auth.test")

    def _is_ours(self, message: Json) -> bool:
        return any(
            message.get(theirs) == self._bot.get(ours, "")
            for theirs, ours in (("bot_id", "bot_id"), ("user", "user_id"))
        )


def _is_anothers_card(message: Json, whole_url: re.Pattern[str]) -> bool:
    """Another pull request's description may link to ours."""
    links = [link for card in message.get("attachments") or [] if "/pull/" in (link := card.get("title_link", ""))]
    return bool(links) and not any(map(whole_url.search, links))
