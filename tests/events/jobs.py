"""Calls the `ci` command as the action does: with an event, in a clone of depth one.

No workflow and no step of the action runs here. `tests/workflows/` runs those under act.
"""

import os
import subprocess
import sys
from copy import copy
from functools import partial
from itertools import count

from events import payload, pull_url
from project import CHECKOUT
from standins.github import TOKEN


class Jobs:
    """The project's own repository plays the one on GitHub."""

    def __init__(self, project, github, folder, monkeypatch):
        self._origin, self._github, self._folder, self._monkeypatch = project, github, folder, monkeypatch
        self._runs = count(1)
        self.server_url, github.repository = "https://github.example", project.root
        project.git("config", "uploadpack.allowAnySHA1InWant", "true")

    def branch(self, number):
        self._origin.git("switch", "--force-create", f"topic-{number}", "main")

    def pull_request(self, number, *options, expect=0, **fields):
        """Commits the working tree to the topic branch, and runs on a trial merge."""
        git, head = self._origin.git, self._origin.commit()
        git("switch", "--detach", "main")
        git("merge", "--no-ff", "--message", "Trial merge", head)
        trial = git("rev-parse", "HEAD")
        git("update-ref", f"refs/pull/{number}/merge", trial)
        git("switch", f"topic-{number}")
        fields = {"author": "engineer", "head_repository": "acme/warehouse", "target": "main", **fields}
        self._github.pulls[number] = {"state": "open", "head": {"sha": head}}
        job = partial(self.run, "pull_request", trial, *options, number=number, head=head, **fields)
        result = job(expect=expect)
        result.again = partial(job, attempt=2)
        return result

    def merge(self, number):
        """Returns the push that results."""
        git = self._origin.git
        self._origin.commit()
        git("switch", "main")
        before = git("rev-parse", "HEAD")
        git("merge", "--squash", f"topic-{number}")
        after = self._origin.commit("Squashed")
        pull = {"html_url": pull_url(number), "created_at": "2026-01-05T09:00:00Z", "merged_at": "2026-01-05T10:00:00Z"}
        self._github.pulls_of[after] = [{**pull, "merge_commit_sha": after, "base": {"ref": "main"}}]
        self._github.pulls[number] = {"state": "closed", "head": {"sha": git("rev-parse", f"topic-{number}")}}
        return {"before": before, "after": after}

    def push(self, push, *options, **more):
        return self.run("push", push["after"], *options, **{"branch": "main", "message": "Squashed", **push, **more})

    def run(self, event, commit="main", *options, expect=0, attempt=1, folder=".", **fields):
        job = self.start(event, commit, attempt, **fields)
        self._monkeypatch.chdir(job.root / folder)
        result = job.text("ci", *options)
        assert result.code == expect, result.stdout + result.stderr
        return self.finish(job, result)

    def start(self, event, commit="main", attempt=1, **fields):
        number = next(self._runs)
        job = copy(self._origin)
        job.root = self._folder / f"job-{number}" / "warehouse"
        job.root.mkdir(parents=True)
        job.git("init")
        job.git("remote", "add", "origin", self._origin.root.as_uri())
        job.git("config", "remote.origin.pushurl", f"{self._github.url}/acme/warehouse.git")
        job.git("fetch", "--depth=1", "origin", commit)
        job.git("checkout", "FETCH_HEAD")
        files = {name: job.root.parent / name for name in ("EVENT_PATH", "STEP_SUMMARY", "OUTPUT")}
        files["EVENT_PATH"].write_text(payload(event, **fields))
        files["STEP_SUMMARY"].write_text("")
        files["OUTPUT"].write_text("")
        variables = {
            "ACTIONS": "true",
            "API_URL": self._github.url,
            "SERVER_URL": self.server_url,
            "REPOSITORY": "acme/warehouse",
            "TOKEN": TOKEN,
            "EVENT_NAME": event,
            "REF_NAME": "main",
            "RUN_ID": number,
            "RUN_ATTEMPT": attempt,
            "WORKSPACE": job.root,
        }
        for name, value in (variables | files).items():
            self._monkeypatch.setenv(f"GITHUB_{name}", str(value))
        self._monkeypatch.chdir(job.root)
        return job

    def fail_to_install(self):
        """Runs the action's last resort in the job that started last, with no package at all."""
        variables = {"PYTHONPATH": str(CHECKOUT / "sync"), "INSTALL_LOG": str(self._folder / "install.log")}
        command = [sys.executable, "-S", CHECKOUT / "sync/catalog_sync/ci/setup_failed.py"]
        subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)

    def finish(self, job, result):
        result.job = job
        result.summary = (job.root.parent / "STEP_SUMMARY").read_text()
        result.outputs = dict(line.split("=") for line in (job.root.parent / "OUTPUT").read_text().splitlines())
        result.commands = [line for line in result.stdout.splitlines() if line.lstrip().startswith("::")]
        return result
