"""GitHub's REST API: comments, and the pull requests of a commit."""

import re
from itertools import count

from standins.http import Reply, Service

TOKEN = "ghs_0123456789abcdef"
BOT = {"login": "github-actions[bot]", "type": "Bot"}


def primary_limit(status, reset):
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(reset)}
    return Reply(status, {"message": "API rate limit exceeded for installation ID 1."}, headers)


def secondary_limit(status, retry_after=None):
    headers = {"x-ratelimit-remaining": 900} | ({} if retry_after is None else {"retry-after": retry_after})
    return Reply(status, {"message": "You have exceeded a secondary rate limit. Please wait a few minutes."}, headers)


class GitHub(Service):
    def __init__(self):
        super().__init__()
        self.comments = []
        self.pulls_of = {}  # by commit
        self.pulls = {}  # by number
        self.read_only = False
        self.user = BOT
        self._ids = count(1)

    def comment(self, number, body, user=None):
        self.comments.append({"id": next(self._ids), "issue": number, "body": body, "user": user or self.user})
        return self.comments[-1]

    def ours(self, number):
        return [one["body"] for one in self.comments if one["issue"] == number and one["user"] == self.user]

    def handle(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply(401, {"message": "Bad credentials"})
        if (request.method != "GET" and self.read_only) or (request.path == "/user" and self.user == BOT):
            return Reply(403, {"message": "Resource not accessible by integration"})
        if request.method != "GET" and len(request.json["body"]) > 65_536:
            return Reply(422, {"message": "Body is too long (maximum is 65536 characters)"})
        match request.method, re.sub("^/repos/acme/warehouse", "", request.path).split("/")[1:]:
            case "GET", ["user"]:
                return Reply(200, self.user)
            case "GET", ["pulls", number]:
                return Reply(200, self.pulls[int(number)])
            case "GET", ["commits", commit, "pulls"]:
                return Reply(200, self.pulls_of.get(commit, []))
            case "GET", ["issues", number, "comments"]:
                size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
                return Reply(
                    200, [c for c in self.comments if c["issue"] == int(number)][(page - 1) * size : page * size]
                )
            case "POST", ["issues", number, "comments"]:
                return Reply(201, self.comment(int(number), request.json["body"]))
            case "PATCH", ["issues", "comments", key]:
                self.comments[int(key) - 1]["body"] = request.json["body"]
                return Reply(200, self.comments[int(key) - 1])
        return Reply(404, {"message": "Not Found"})
