"""Runs the action's own steps, in a new copy of a version and with empty caches."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from bench.programs import Program
from bench.results import measure

_BASH = ("bash", "-eo", "pipefail", "-c")


class Machine:
    """It keeps this machine's settings for pip, which say where packages come from."""

    def __init__(self, tree, folder):
        self._root, self._folder = folder / "checkout", folder
        shutil.copytree(tree, self._root, ignore=shutil.ignore_patterns("__pycache__"))
        for arguments in (["init"], ["add", "--all"], ["commit", "--message", "Add the project"]):
            subprocess.run(["git", *arguments], cwd=self._root, check=True, capture_output=True)
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MAKE"))},
            **{name: str(folder / "cache") for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR", "XDG_CACHE_HOME")},
            "PATH": f"{Path(sys.base_prefix, 'bin')}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_ACTION_PATH": str(self._root),
            "RUNNER_TEMP": str(folder),
            "VENV": str(folder / "venv"),
        }

    def action_step(self, name):
        steps = yaml.safe_load((self._root / "action.yml").read_text())["runs"]["steps"]
        (script,) = (step["run"] for step in steps if step.get("id") == name)
        return measure([*_BASH, script], self._folder, self._environment | {"EXTRAS": ""})

    def installed(self, name):
        return Program(name, (self._folder / "venv/bin/catalog-sync",))
