"""Runs dbt or Dataform, with no credentials, no secrets and a time limit."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.problem import ConfigError, Location
from catalog_sync.model.secrets import has_url_password, is_secret_variable

SECONDS = 600
_CREDENTIALS = ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GHA_CREDS_PATH", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE")


def find_tool(command: str, how_to_install: str, place: Location) -> str:
    if path := shutil.which(command):
        return path
    fix = f"{how_to_install} Or name its saved output with `manifest` in datasets.yml."
    raise ConfigError("framework-failed", f"This project needs `{command}`, which is not on PATH.", fix, place)


def environment(request: Request) -> dict[str, str]:
    """Give this process's variables, with a placeholder for each secret."""
    variables = {}
    for name, value in os.environ.items():
        is_secret = is_secret_variable(name) or has_url_password(value) or request.holds_secret(value)
        variables[name] = PLACEHOLDER if is_secret and name != "PATH" else value
    return variables | dict.fromkeys(variables.keys() & _CREDENTIALS, PLACEHOLDER)


def without_credentials(variables: dict[str, str], scratch: Path) -> dict[str, str]:
    """Leave a tool no way to Google's credentials."""
    no_credentials = dict.fromkeys(variables.keys() & _CREDENTIALS, str(scratch / PLACEHOLDER))
    return variables | no_credentials | {"CLOUDSDK_CONFIG": str(scratch), "NO_GCE_CHECK": "true", "DO_NOT_TRACK": "1"}


def run_tool(
    arguments: Sequence[str], folder: Path, variables: Mapping[str, str], place: Location
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end. If it takes too long, or this program is interrupted, its children are stopped too."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    name = Path(arguments[0]).name
    try:
        process = subprocess.Popen(  # type: ignore[call-overload]
            arguments, cwd=folder, env=variables, encoding="utf-8", errors="replace", start_new_session=True, **pipes
        )
    except OSError as error:
        message = f"`{name}` could not be started: {error.strerror}."
        raise ConfigError("framework-failed", message, "Install it again.", place) from None
    with process:
        try:
            output, errors = process.communicate(timeout=SECONDS)
        except subprocess.TimeoutExpired:
            fix = "Run it in a step of its own, and name its saved output with `manifest` in datasets.yml."
            raise ConfigError(
                "framework-failed", f"`{name}` did not finish in {SECONDS} seconds.", fix, place
            ) from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)
