"""GitHub's REST API: comments and pull requests. It also takes Git's pushes to a real repository."""

import re
import subprocess
from base64 import b64encode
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
        self.repository = None  # the folder of the Git repository
        self.permissions = {"contents": "write", "pull-requests": "write"}
        self.actions_may_open_pulls = True  # the repository's setting
        self._ids = count(1)

    def comment(self, number, body, user=None):
        self.comments.append({"id": next(self._ids), "issue": number, "body": body, "user": user or self.user})
        return self.comments[-1]

    def ours(self, number):
        return [
            comment["body"] for comment in self.comments if comment["issue"] == number and comment["user"] == self.user
        ]

    def open_pull(self, head, base, title, body, user=None):
        number = max(self.pulls, default=0) + 1
        self.pulls[number] = {
            "number": number,
            "html_url": f"https://github.example/acme/warehouse/pull/{number}",
            "state": "open",
            "merged_at": None,
            "title": title,
            "body": body,
            "user": user or self.user,
            "head": {"ref": head, "label": f"acme:{head}", "sha": self.tip(head)},
            "base": {"ref": base},
        }
        return self.pulls[number]

    def tip(self, branch):
        return self._git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}").decode().strip()

    def follow_branches(self):
        """An open pull request moves with its branch, and is closed when that is deleted."""
        for pull in (pull for pull in self.pulls.values() if pull["state"] == "open" and "ref" in pull["head"]):
            tip = self.tip(pull["head"]["ref"])
            pull["head"]["sha"], pull["state"] = tip or pull["head"]["sha"], "open" if tip else "closed"

    def _git(self, *arguments, stdin=b""):
        command = ["git", *arguments]
        return subprocess.run(command, cwd=self.repository, input=stdin, capture_output=True, check=True).stdout

    def _receive_pack(self, request):
        if request.headers.get("authorization") != f"Basic {b64encode(f'x-access-token:{TOKEN}'.encode()).decode()}":
            return Reply(401, "", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        if self.read_only or self.permissions.get("contents") != "write":
            return Reply(403, "Write access to repository not granted.", {"Content-Type": "text/plain"})
        if request.method == "GET":
            refs = self._git("receive-pack", "--stateless-rpc", "--advertise-refs", ".")
            kind, answer = "advertisement", b"001f# service=git-receive-pack\n0000" + refs
        else:
            kind, answer = "result", self._git("receive-pack", "--stateless-rpc", ".", stdin=request.body)
            self.follow_branches()
        return Reply(200, answer, {"Content-Type": f"application/x-git-receive-pack-{kind}"})

    def _pulls(self, request, number=None):
        if self.permissions.get("pull-requests") not in ("write", "read" if request.method == "GET" else "write"):
            return Reply(403, {"message": "Resource not accessible by integration"})
        self.follow_branches()
        if request.method == "GET":
            head, state = request.query.get("head"), request.query.get("state", "open")
            pulls = [pull for _, pull in sorted(self.pulls.items(), reverse=True) if state in ("all", pull["state"])]
            pulls = [pull for pull in pulls if head in (None, pull["head"].get("label"))]
            return Reply(200, pulls[: min(int(request.query.get("per_page", 30)), 100)])
        if request.method == "PATCH":
            self.pulls[int(number)].update(request.json)
            return Reply(200, self.pulls[int(number)])
        if self.user == BOT and not self.actions_may_open_pulls:
            return Reply(403, {"message": "GitHub Actions is not permitted to create or approve pull requests."})
        head, base = request.json["head"], request.json["base"]
        if not (self.tip(head) and self.tip(base)):
            fault = "head or base is invalid"
        elif any(pull["state"] == "open" and pull["head"].get("ref") == head for pull in self.pulls.values()):
            fault = f"A pull request already exists for acme:{head}."
        elif not self._git("rev-list", f"{base}..{head}"):
            fault = f"No commits between {base} and {head}"
        else:
            return Reply(201, self.open_pull(**request.json))
        return Reply(422, {"message": "Validation Failed", "errors": [{"resource": "PullRequest", "message": fault}]})

    def handle(self, request):
        return (self._receive_pack if request.path.startswith("/acme/warehouse.git/") else self._rest)(request)

    def _rest(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply(401, {"message": "Bad credentials"})
        if (request.method != "GET" and self.read_only) or (request.path == "/user" and self.user == BOT):
            return Reply(403, {"message": "Resource not accessible by integration"})
        if request.method != "GET" and len(request.json.get("body", "")) > 65_536:
            return Reply(422, {"message": "Body is too long (maximum is 65536 characters)"})
        match request.method, re.sub("^/repos/acme/warehouse", "", request.path).split("/")[1:]:
            case "GET", ["user"]:
                return Reply(200, self.user)
            case "GET", ["pulls", number]:
                return Reply(200, self.pulls[int(number)])
            case ("GET" | "POST", ["pulls"]):
                return self._pulls(request)
            case "PATCH", ["pulls", number]:
                return self._pulls(request, number)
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
