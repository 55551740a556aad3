"""Runs `dbt parse`, so that its answer depends on the project alone and nothing is left behind."""

import json
import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from catalog_sync.frameworks.dbt.settings import PROJECT_FILE, mapping
from catalog_sync.frameworks.dbt.target import Target
from catalog_sync.frameworks.running import find_tool, run_tool
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.change import Json
from catalog_sync.model.problem import ConfigError, Location, cut_short
from catalog_sync.model.secrets import Secrets

# The variables that stand for dbt's flags. Projects name their own `DBT_…` too, so the others are kept.
_FLAG = re.compile(
    r"DBT_(ENGINE_\w+|LOG_(PATH|FORMAT|LEVEL|CACHE|FILE)\w*|PARTIAL_PARSE\w*|WARN_ERROR\w*|USE_COLORS\w*"
    r"|DEFER(_STATE|_TO_STATE)?|FAVOR_STATE(_MODE)?|(ARTIFACT_)?STATE(_PATH)?|(EXCLUDE_)?RESOURCE_TYPES"
    r"|TARGET(_PATH)?|PROFILE|PROFILES_DIR|PROJECT_DIR|DEBUG|MACRO_DEBUGGING|QUIET|(NO_)?PRINT|PRINTER_WIDTH|FAIL_FAST"
    r"|FULL_REFRESH|EMPTY|SAMPLE|EVENT_TIME_(START|END)|INDIRECT_SELECTION|STORE_FAILURES|STATIC_PARSER|WRITE_JSON"
    r"|USE_EXPERIMENTAL_PARSER|VERSION_CHECK|SEND_ANONYMOUS_USAGE_STATS|UPLOAD_TO_ARTIFACTS_INGEST_API|RECORDER_\w+)"
)
_SWITCHES = ("--no-send-anonymous-usage-stats", "--no-version-check", "--no-partial-parse", "--no-use-colors")
_FIXES = {
    r"dbt deps": "Run `dbt deps` in {folder} first.",
    r"Env var required but not provided: '(\w+)'": "Set {0} as production does.",
    r"Required var '([^']+)' not found": "Give `{0}` under `sql.vars` in datasets.yml.",
    r"Could not find adapter type (\w+)": "Install dbt's adapter beside it, with `pip install dbt-{0}`.",
}
_OTHER_FIX = "Fix what dbt reports. `dbt parse`, run in {folder} with production's target, shows it too."


def without_flags(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not _FLAG.fullmatch(name)}


def given_variables(request: Request) -> Json:
    """Give `sql.vars`, with a placeholder for each secret."""

    def hidden(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: hidden(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(hidden, value))
        return PLACEHOLDER if isinstance(value, str) and request.holds_secret(value) else value

    return mapping(hidden(request.sql.get("vars")))


def parse(request: Request, target: Target, environment: Mapping[str, str], scratch: Path) -> Path:
    """Give the manifest, which is written in `scratch`."""
    place = Location(posixpath.normpath(posixpath.join(request.folder, PROJECT_FILE)))
    adapter = target.output.get("type", request.dialect)
    command = find_tool("dbt", f"Install it, for example with `pipx install --include-deps dbt-{adapter}`.", place)
    folder = (request.root / request.folder).absolute()
    (scratch / "profiles.yml").write_text(json.dumps(target.profiles, ensure_ascii=False), encoding="utf-8")
    options = {
        "--project-dir": folder,
        "--profiles-dir": scratch,
        "--profile": target.profile,
        "--target": target.name,
        "--target-path": scratch / "target",
        "--log-path": scratch / "logs",
        "--log-level": "error",
        "--log-level-file": "none",
        "--vars": json.dumps(given_variables(request), ensure_ascii=False, default=str),
    }
    arguments = [str(Path(command).absolute()), "parse", *_SWITCHES, "--write-json"]
    arguments += [f"{option}={value}" for option, value in options.items()]
    result = run_tool(arguments, folder, environment, place)
    manifest = scratch / "target" / "manifest.json"
    if result.returncode or not manifest.is_file():
        said = f"{result.stdout}\n{result.stderr}".strip() or f"It exited with {result.returncode}, and said nothing."
        raise _failure(said.replace(f"{folder}{os.sep}", ""), request, place)
    return manifest


def _failure(output: str, request: Request, place: Location) -> ConfigError:
    output = re.sub(r"\x1b\[[\d;]*m", "", output)
    output = re.sub(r"(?m)^\d\d:\d\d:\d\d +(Encountered an error:)?", "", output)
    before, traceback, rest = output.partition("Traceback (most recent call last):")
    if traceback:
        output = before.strip() or rest.strip().rpartition("\n")[2]
    said = " ".join(Secrets(os.environ).redact(output).split())
    folder = "the repository's root" if request.folder == "." else request.folder
    fix = _OTHER_FIX.format(folder=folder)
    for pattern, advice in _FIXES.items():
        if match := re.search(pattern, said):
            fix = advice.format(*match.groups(), folder=folder)
    return ConfigError(
        "framework-failed", f"`dbt parse` failed: {cut_short(said, 2000)}", fix, _place(said, request) or place
    )


def _place(message: str, request: Request) -> Location | None:
    """Find the first of the project's files that dbt's message names."""
    for file in re.findall(r"[\w./-]{1,200}\.(?:sql|ya?ml|py|md|csv)\b", message):
        path = posixpath.normpath(posixpath.join(request.folder, file))
        if not path.startswith(("/", "..")) and (request.root / path).is_file():
            line = re.search(r"\bline (\d+)", message)
            return Location(path, int(line[1]) if line else 1)
    return None
