"""Slack's Web API for one channel. Like Slack, it fails with a 200."""

from itertools import count
from urllib.parse import parse_qsl

from standins.http import Reply, Service

TOKEN = "xoxb-0123456789"
CHANNEL = "C0123"
US = {"user": "U-CATALOG", "bot_id": "B-CATALOG"}
SCOPES = {"chat": "chat:write", "conversations": "channels:history", "auth": None}


def failure(code):
    return Reply(200, {"ok": False, "error": code})


class Slack(Service):
    def __init__(self):
        super().__init__()
        self.messages = []  # oldest first
        self.scopes = {"chat:write", "channels:history"}
        self.locked = set()
        self.page_size = 150  # a page may be shorter than was asked for
        self._seconds = count(1_767_610_000)

    def say(self, text="", **more):
        self.messages.append({"ts": f"{next(self._seconds)}.000100", "text": text, "user": "U-OTHER", **more})
        return self.messages[-1]["ts"]

    def card(self, url, **more):
        """As GitHub's own app announces a pull request."""
        return self.say(attachments=[{"title": "#12 A title", "title_link": url, **more}], bot_id="B-GITHUB")

    def ours(self, thread=None):
        return [m["text"] for m in self.messages if m["user"] == US["user"] and m.get("thread_ts") == thread]

    def handle(self, request):
        method, form = request.path.strip("/"), dict(parse_qsl(request.body.decode()))
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return failure("invalid_auth")
        if method == "auth.test":
            return Reply(
                200,
                {"ok": True, "user_id": US["user"], "bot_id": US["bot_id"]},
                {"x-oauth-scopes": ",".join(self.scopes)},
            )
        if SCOPES[method.partition(".")[0]] not in self.scopes:
            return failure("missing_scope")
        if form.get("channel") != CHANNEL:
            return failure("channel_not_found")
        return getattr(self, f"_{method.partition('.')[2].lower()}")(form)

    def _postmessage(self, form):
        if form.get("thread_ts") in self.locked:
            return failure("restricted_action_thread_locked")
        thread = {"thread_ts": form["thread_ts"]} if "thread_ts" in form else {}
        return Reply(200, {"ok": True, "ts": self.say(form["text"][:40_000], **US, **thread)})

    def _update(self, form):
        message = next((message for message in self.messages if message["ts"] == form["ts"]), {})
        if message.get("user") != US["user"]:
            return failure("cant_update_message")
        if len(form["text"].encode()) > 4000:
            return failure("msg_too_long")
        message["text"] = form["text"]
        return Reply(200, {"ok": True})

    def _history(self, form):
        top = [message for message in reversed(self.messages) if "thread_ts" not in message or message.get("subtype")]
        return self._page([message for message in top if float(message["ts"]) > float(form.get("oldest", 0))], form)

    def _replies(self, form):
        thread = [message for message in self.messages if form["ts"] in (message["ts"], message.get("thread_ts"))]
        return self._page(thread, form) if thread else failure("thread_not_found")

    def _page(self, messages, form):
        start = int(form.get("cursor", 0))
        end = start + min(int(form.get("limit", 100)), self.page_size)
        cursor = {"next_cursor": str(end) if messages[end:] else ""}
        return Reply(200, {"ok": True, "messages": messages[start:end], "response_metadata": cursor})
