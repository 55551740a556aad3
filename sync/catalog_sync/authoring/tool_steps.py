"""Writes the workflow's steps that install dbt or Dataform, and each project's packages."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import indent

from catalog_sync.frameworks.dataform.compiling import cli_package
from catalog_sync.frameworks.seam import Framework
from catalog_sync.model.problem import SyncError
from catalog_sync.project.files import read_text

_DBT_VERSION = "1.11.*"
_PYTHON_FOR_DBT = """\
- id: python-for-dbt # dbt 1.11 does not start on the runner's Python 3.14
  uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
  with: {python-version: "3.11", update-environment: false}
"""
_ITS_PATH = """  env: {PYTHON: "${{ steps.python-for-dbt.outputs.python-path }}"}\n"""
_NOT_LOCKED = " # zizmor: ignore[adhoc-packages] a project's lock has Dataform's core, and not its command"
_LOCKS = ("uv.lock", "poetry.lock", "requirements.txt", "pyproject.toml")


def with_tool_steps(workflow: str, root: Path, projects: Sequence[tuple[str, Framework]], platform: str) -> str:
    """Put the steps before each use of the action, and so before the job signs in to the warehouse."""
    steps = ""
    if folders := [folder for folder, framework in projects if framework.name == "dbt"]:
        steps += _PYTHON_FOR_DBT + _step("dbt", _dbt_commands(root, folders, platform)) + _ITS_PATH
    if folders := [folder for folder, framework in projects if framework.name == "Dataform"]:
        steps += _step("Dataform", _dataform_commands(root, folders), _NOT_LOCKED)
    action = "      - uses: OWNER/catalog-sync@"
    return workflow.replace(action, indent(steps, " " * 6) + action)


def _step(tool: str, commands: Iterator[str], comment: str = "") -> str:
    script = "".join(f"    {command}\n" for command in commands)
    return f"- name: Install {tool} and the project's packages\n  run: |{comment}\n{script}"


def _dbt_commands(root: Path, folders: list[str], platform: str) -> Iterator[str]:
    core = _pinned_version(root, folders[0], "dbt-core") or _DBT_VERSION
    adapter = f"dbt-{platform}"
    if version := _pinned_version(root, folders[0], adapter):
        adapter += f"=={version}"
    yield '"$PYTHON" -m venv "$RUNNER_TEMP/dbt"'
    yield f'"$RUNNER_TEMP/dbt/bin/pip" install --quiet "dbt-core=={core}" "{adapter}"'
    # All of `bin` would replace the job's Python too.
    yield 'mkdir "$RUNNER_TEMP/dbt/command"'
    yield 'ln -s ../bin/dbt "$RUNNER_TEMP/dbt/command/dbt"'
    yield 'echo "$RUNNER_TEMP/dbt/command" >> "$GITHUB_PATH"'
    if any(not (root / folder / "package-lock.yml").exists() for folder in folders):
        yield "mkdir -p .git/info"
        yield "echo package-lock.yml >> .git/info/exclude  # or a new lock would look like a change of packages"
    quiet = '--no-send-anonymous-usage-stats --log-path "$RUNNER_TEMP/dbt-logs"'
    for folder in folders:
        yield _inside(folder, f'"$RUNNER_TEMP/dbt/bin/dbt" deps {quiet}')


def _pinned_version(root: Path, folder: str, package: str) -> str:
    """Find the exact version of a Python package that the project, or else the repository, asks for."""
    pin = re.compile(rf'(?m)^[^#\n]*?\b{package}(?: *== *|"\r?\nversion = ")(\d[\w.*]*)')
    for place in (folder, "."):
        for name in _LOCKS:
            with suppress(SyncError):
                if match := pin.search(read_text(root, f"{place}/{name}")):
                    return match[1]
    return ""


def _dataform_commands(root: Path, folders: list[str]) -> Iterator[str]:
    yield f'npm install --ignore-scripts --prefix "$RUNNER_TEMP/dataform" {cli_package(root / folders[0])}'
    yield 'echo "$RUNNER_TEMP/dataform/node_modules/.bin" >> "$GITHUB_PATH"'
    # With no package.json, Dataform itself fetches the version that `dataformCoreVersion` names.
    for folder in folders:
        if (root / folder / "package-lock.json").exists():
            yield _inside(folder, "npm ci --ignore-scripts")
        elif (root / folder / "package.json").exists():
            yield _inside(folder, "npm install --ignore-scripts --no-package-lock")


def _inside(folder: str, command: str) -> str:
    return command if folder == "." else f"(cd {shlex.quote(f'./{folder}')} && {command})"
