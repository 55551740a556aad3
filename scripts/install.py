"""Installs packages into a virtual environment with uv, at the versions in the lock. The action and make run this.

Usage: install.py FOLDER ARGUMENT...

The arguments are those of `uv pip install`, with paths from the project's root. Nothing is left outside FOLDER.
With `--unlocked` among them, the lock does not apply, as it must not to a tool that is no dependency of the project.
"""

import json
import os
import subprocess
import sys
import venv
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LOCK = "requirements.txt"
# Ask pip's own parser, as pip-tools does. `pip config list` does not show which of two files wins.
_PRINT_PIP_SETTINGS = """
import json
from pip._internal.commands import create_command
print(json.dumps(vars(create_command("install").parse_args([])[0]), default=str))
"""


def install(folder: Path, arguments: list[str]) -> None:
    has_pip = find_spec("pip") is not None  # giving the new environment its own takes seconds
    venv.create(folder, symlinks=True, with_pip=not has_pip)
    python = str(folder / "bin/python")
    python_with_pip = sys.executable if has_pip else python
    # On the same file system as the environment, so that uv links files instead of copying them.
    with TemporaryDirectory(dir=folder) as scratch:
        pip = [python_with_pip, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-cache-dir"]
        anywhere = os.environ | {"PIP_REQUIRE_VIRTUALENV": "0", "PIP_USER": "0", "PIP_ROOT_USER_ACTION": "ignore"}
        subprocess.run([*pip, "--target", scratch, "--constraint", LOCK, "uv"], cwd=ROOT, env=anywhere, check=True)
        options, environment = settings_for_uv(python_with_pip, os.environ)
        uv = [f"{scratch}/bin/uv", "pip", "install", "--quiet", "--no-config", "--cache-dir", f"{scratch}/cache"]
        options += ["--python", python]
        if "--unlocked" in arguments:
            arguments = [argument for argument in arguments if argument != "--unlocked"]
        else:
            options += ["--constraints", LOCK, "--build-constraints", LOCK]
        subprocess.run([*uv, *options, *arguments], cwd=ROOT, env=environment, check=True)


def settings_for_uv(python: str, inherited: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Return the options and the environment with which uv gets packages from where this Python's pip would.

    uv does not read pip's settings, and a runner behind a mirror or a proxy may have only those.
    """
    printed = subprocess.check_output([python, "-c", _PRINT_PIP_SETTINGS], cwd=ROOT, env=inherited)
    pip: dict[str, Any] = json.loads(printed)
    variables = {  # not options, since an address may hold a password
        "UV_INDEX_URL": pip["index_url"],
        "UV_EXTRA_INDEX_URL": " ".join(filter(_is_present, pip["extra_index_urls"])),
        "UV_FIND_LINKS": ",".join(filter(_is_present, pip["find_links"])),
        "UV_INSECURE_HOST": " ".join(pip["trusted_hosts"]),
        "UV_KEYRING_PROVIDER": "subprocess" if pip.get("keyring_provider") == "subprocess" else "",
        "UV_HTTP_TIMEOUT": str(max(round(pip["timeout"]), 30)),  # 30 is uv's default
        "UV_NO_WRAP": "1",  # the report of a failure quotes whole lines
        "SSL_CERT_FILE": pip["cert"] or inherited.get("REQUESTS_CA_BUNDLE") or inherited.get("CURL_CA_BUNDLE"),
        "SSL_CLIENT_CERT": pip["client_cert"],
        "HTTP_PROXY": pip["proxy"],
        "HTTPS_PROXY": pip["proxy"],
    }
    # The job's own UV_ variables are meant for its own use of uv.
    environment = {name: value for name, value in inherited.items() if not name.startswith("UV_")}
    # Like pip, look in every index for the locked version, and trust the system's certificates.
    options = ["--index-strategy", "unsafe-best-match", "--system-certs", *(["--no-index"] if pip["no_index"] else [])]
    return options, environment | {name: value for name, value in variables.items() if value}


def _is_present(location: str) -> bool:
    """pip passes over a folder that does not exist, and uv fails."""
    path = location.removeprefix("file://")
    return not path.startswith("/") or Path(path).exists()


if __name__ == "__main__":
    try:
        install(Path(sys.argv[1]).absolute(), sys.argv[2:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # the command has said why
