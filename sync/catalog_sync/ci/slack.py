"""Finds a pull request's Slack thread and posts in it. Earlier messages are read from Slack, so no state is kept."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from catalog_sync.ci.github import PullRequest
from catalog_sync.ci.slack_api import SlackApi, SlackError
from catalog_sync.model.change import Json

_AS_WRITTEN = {"parse": "none", "link_names": "false"}
_TAKES_NO_REPLIES = {
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
}
_CLOCK_SKEW = 3600


@dataclass(frozen=True)
class Reply:
    text: str
    prefix: str  # how every reply of this kind starts
    opener: str | None  # the message that starts a thread, if this reply is worth one
    may_post: bool
    may_edit: bool
    is_urgent: bool  # worth posting even if earlier messages cannot be read


class Channel:
    def __init__(self, api: SlackApi, channel: str, thread: str | None, warn: Callable[[str], None]) -> None:
        self._api = api
        self._channel = channel
        self._given_thread = thread
        self._warn = warn

    def reply(self, pull: PullRequest, reply: Reply) -> None:
        """Post the reply, or edit our latest one with the same prefix if its first line is the same too."""
        try:
            thread, earlier = self._conversation(pull)
        except SlackError as error:
            self._warn(f"Slack answered `{error}`, so the pull request's thread could not be read.")
            if reply.may_post and (reply.is_urgent or self._given_thread):
                self._post(reply.text, self._given_thread)
            return
        alike = [message for message in earlier if message.get("text", "").startswith(reply.prefix)]
        ours = [message for message in alike if self._is_ours(message)]
        last = max(ours, key=lambda message: float(message["ts"]), default=None)
        if last and last["text"].partition("\n")[0] == reply.text.partition("\n")[0]:
            if reply.may_edit:
                self._api.call("chat.update", channel=self._channel, ts=last["ts"], text=reply.text, **_AS_WRITTEN)
        elif reply.may_post and thread:
            self._post(reply.text, thread)
        elif reply.may_post and reply.opener:
            new_thread = self._post(reply.opener, None)
            self._post(reply.text, new_thread)

    def announce(self, text: str, prefix: str, reference: str) -> None:
        """Post a message that concerns no pull request, unless a recent one has the same prefix and `reference`."""
        try:
            recent = self._thread(self._given_thread)[1] if self._given_thread else self._history(None)
        except SlackError as error:
            self._warn(f"Slack answered `{error}`, so this message may repeat an earlier one.")
            recent = []
        alike = (message for message in recent if message.get("text", "").startswith(prefix))
        if not any(reference in message["text"] and self._is_ours(message) for message in alike):
            self._post(text, self._given_thread)

    def _conversation(self, pull: PullRequest) -> tuple[str | None, list[Json]]:
        """Return the thread and the messages that may be ours, which are in the channel if the thread is locked."""
        if self._given_thread:
            return self._thread(self._given_thread)
        since = str(int(pull.opened_at - _CLOCK_SKEW)) if pull.opened_at else None
        history = self._history(since)
        about = [message for message in history if _is_about(message, pull)]
        if not about:
            return None, []
        # Take the oldest, so that every run picks the same thread.
        starts = [str(message.get("thread_ts", message["ts"])) for message in about]
        thread, replies = self._thread(min(starts, key=float))
        return thread, about + replies

    def _history(self, oldest: str | None) -> list[Json]:
        return self._api.messages("conversations.history", channel=self._channel, oldest=oldest)

    def _thread(self, ts: str) -> tuple[str, list[Json]]:
        replies = self._api.messages("conversations.replies", channel=self._channel, ts=ts)
        parent = replies[0].get("thread_ts", ts) if replies else ts
        return (ts, replies) if parent == ts else self._thread(parent)  # SLACK_THREAD_TS may name a reply

    def _post(self, text: str, thread: str | None) -> str:
        options = {"unfurl_links": "false", "unfurl_media": "false", **_AS_WRITTEN}
        try:
            posted = self._api.call("chat.postMessage", channel=self._channel, text=text, thread_ts=thread, **options)
        except SlackError as error:
            if thread and str(error) in _TAKES_NO_REPLIES:
                return self._post(text, None)
            raise
        return str(posted["ts"])

    @cached_property
    def _bot(self) -> Json:
        return self._api.call("auth.test")

    def _is_ours(self, message: Json) -> bool:
        our_ids = {self._bot.get("bot_id", ""), self._bot["user_id"]}
        return message.get("bot_id") in our_ids or message.get("user") in our_ids


def _is_about(message: Json, pull: PullRequest) -> bool:
    """Match a card by the link in its title. Any other message must link to this pull request and no other."""
    titles = [[card.get("title"), card.get("title_link")] for card in message.get("attachments") or []]
    content = [message.get(name) for name in ("text", "attachments", "blocks")]
    for part in (titles, content):
        if urls := set(re.findall(r"https?://[\w.:/-]+?/pull/\d+", json.dumps(part).lower())):
            return urls == {pull.url.lower()}
    return False
