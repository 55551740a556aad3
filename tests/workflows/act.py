"""Starts act, with no Docker, and with stubs for the actions that are not ours."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import yaml

import tools
from project import CHECKOUT
from workflows.programs import program, wheels

_STUBS = {
    "actions/checkout": {"main": "checkout"},
    "actions/setup-python": {"main": "setupPython"},
    "actions/cache/restore": {"main": "restore"},
    "actions/cache/save": {"main": "save"},
    "actions/upload-artifact": {"main": "upload"},
    "actions/download-artifact": {"main": "download"},
    "google-github-actions/auth": {"main": "signIn", "post": "signOut"},
}
_ACTIONS_FILES = ("action.yml", "pyproject.toml", "requirements.txt", "README.md", "datasets.yml")
_ACTIONS_FILES += ("catalog-sync-baseline.yml", "dags", "scripts", "sync", "templates")
# The rest of a test's variables must reach the job through the workflow.
_INHERITED = ("HOME", "PYTHONPATH", "OUTSIDE_ATTEMPTS", "NO_GCE_CHECK", "GIT_CONFIG_NOSYSTEM", "TMPDIR")
_ADDRESSES = ("SLACK_API_URL", "BIGQUERY_EMULATOR_HOST")
# On GitHub, each job's RUNNER_TEMP is empty and has the same path. act gives each a new path.
_SAME_TEMP = '[ "$RUNNER_TEMP" = "{path}" ] || ln -sfn "$RUNNER_TEMP" "{path}"; export RUNNER_TEMP="{path}"'


@dataclass
class Run:
    code: int
    log: str
    steps: list  # what the stubs recorded
    artifacts: Path

    def did(self, step):
        return [facts for facts in self.steps if facts["step"] == step]


class Act:
    """One runner. `cache` is the folder of its cache server."""

    def __init__(self, folder):
        self._command, self._wheels = program("act"), wheels("action")
        self._folder, self._runs = folder, count(1)
        self._process = None
        self.cache = folder / "cache"
        (folder / "store").mkdir()
        (folder / "bash-env").write_text(_SAME_TEMP.format(path=folder / "temp"))
        _write_stubs(folder / "actions")
        _copy_action(folder / "actions/OWNER/catalog-sync")

    def run(self, workflow, event, payload, *, variables, secrets, settings, actor="engineer"):
        """`variables` are the runner's, and `settings` the repository's `vars`."""
        number = next(self._runs)
        folder = self._folder / f"run-{number}"
        for name in ("artifacts", "empty"):
            (folder / name).mkdir(parents=True)
        (folder / "workflow.yaml").write_text(workflow)
        (folder / "event.json").write_text(payload)
        (folder / "stubs.jsonl").touch()
        command = [self._command, event, "--eventpath", folder / "event.json", "--actor", actor]
        command += ["--workflows", folder / "workflow.yaml", *self._options(workflow, folder)]
        variables = self._variables(folder) | {"GITHUB_RUN_ID": number} | variables
        for option, values in (("--env", variables), ("--secret", secrets), ("--var", settings)):
            command += [f"{option}={name}={value}" for name, value in values.items()]
        inherited = {name: os.environ[name] for name in (*_INHERITED, *_ADDRESSES) if name in os.environ}
        inherited["PATH"] = f"{Path(sys.base_prefix, 'bin')}{os.pathsep}{os.environ['PATH']}"
        inherited["ACT_DISABLE_VERSION_CHECK"] = "1"
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=folder / "empty", env=inherited, text=True, **pipes) as self._process:
            try:
                log, _ = self._process.communicate(timeout=600)
            finally:
                self._process.terminate()
        steps = [json.loads(line) for line in (folder / "stubs.jsonl").read_text().splitlines()]
        return Run(self._process.returncode, log, steps, folder / "artifacts")

    def cancel(self):
        self._process.send_signal(signal.SIGINT)

    def _options(self, workflow, folder):
        options = ["--platform", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-skip-checkout"]
        options += ["--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"]
        options += ["--cache-server-path", self.cache, "--action-cache-path", folder / "jobs", "--rm"]
        uses = re.findall(r"uses: ([\w-]+/[\w-]+)[\w/]*@(\w+)", workflow + (CHECKOUT / "action.yml").read_text())
        for repository, commit in set(uses):
            options += ["--local-repository", f"{repository}@{commit}={self._folder / 'actions' / repository}"]
        return options

    def _variables(self, folder):
        return {
            "BASH_ENV": self._folder / "bash-env",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": self._wheels,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "STUBS_LOG": folder / "stubs.jsonl",
            "STUBS_ARTIFACTS": folder / "artifacts",
            "STUBS_STORE": self._folder / "store",
            "STUBS_PYTHON": tools.DBT.with_name("python").resolve(),
            "STUBS_THAT_FAIL": "",
        }


def _write_stubs(folder):
    stubs = json.dumps(str(Path(__file__).with_name("stubs.js")))
    for name, functions in _STUBS.items():
        (folder / name).mkdir(parents=True)
        for stage, function in functions.items():
            (folder / name / f"{stage}.js").write_text(f"require({stubs}).{function}();")
        runs = {"using": "node20"} | {stage: f"{stage}.js" for stage in functions}
        (folder / name / "action.yml").write_text(yaml.safe_dump({"name": name, "description": "A stub", "runs": runs}))


def _copy_action(folder):
    """act copies an action for each job, so it is given only the files that are installed."""
    folder.mkdir(parents=True)
    for name in _ACTIONS_FILES:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, folder)
