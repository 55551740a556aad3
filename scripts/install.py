"""Installs packages into a virtual environment with uv, at the versions in the lock. The action and make run this.

Usage: install.py FOLDER ARGUMENT...

The arguments are those of `uv pip install`, with paths from the project's root. Nothing is left outside FOLDER.
"""

import ast
import os
import subprocess
import sys
import venv
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
LOCK = "requirements.txt"
# uv does not read pip's settings, and a runner behind a mirror or a proxy has only those.
_VARIABLES = {
    "index-url": ["UV_INDEX_URL"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "find-links": ["UV_FIND_LINKS"],
    "trusted-host": ["UV_INSECURE_HOST"],
    "keyring-provider": ["UV_KEYRING_PROVIDER"],
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
}


def install(folder: Path, arguments: list[str]) -> None:
    has_pip = find_spec("pip") is not None  # giving the new environment its own takes seconds
    venv.create(folder, symlinks=True, with_pip=not has_pip)
    python = str(folder / "bin/python")
    pip = [sys.executable if has_pip else python, "-m", "pip", "--disable-pip-version-check"]
    settings = pip_settings(subprocess.check_output([*pip, "config", "list"], text=True))
    # On the same file system as the environment, so that uv links files instead of copying them.
    with TemporaryDirectory(dir=folder) as scratch:
        fetch = ["install", "--quiet", "--no-deps", "--no-cache-dir", "--no-user", "--target", scratch]
        anywhere = os.environ | {"PIP_REQUIRE_VIRTUALENV": "false", "PIP_ROOT_USER_ACTION": "ignore"}
        subprocess.run([*pip, *fetch, "--constraint", LOCK, "uv"], cwd=ROOT, env=anywhere, check=True)
        uv = [f"{scratch}/bin/uv", "pip", "install", "--quiet", "--no-config", "--cache-dir", f"{scratch}/cache"]
        options = ["--python", python, "--constraints", LOCK, "--build-constraints", LOCK, *uv_options(settings)]
        subprocess.run([*uv, *options, *arguments], cwd=ROOT, env=uv_environment(settings, os.environ), check=True)


def pip_settings(listing: str) -> dict[str, str]:
    """Return the settings that `pip install` would use, given the output of `pip config list`."""
    found = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key.removeprefix(section): value
        for section in ("global.", "install.", ":env:.")  # a later one wins
        for key in found
        if key.startswith(section) and (value := ast.literal_eval(found[key]).strip())
    }


def uv_options(settings: Mapping[str, str]) -> list[str]:
    is_offline = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
    # Like pip, look in every index for the locked version, and trust the system's certificates.
    return ["--index-strategy", "unsafe-best-match", "--system-certs", *(["--no-index"] if is_offline else [])]


def uv_environment(settings: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    """Pass addresses as variables, since they may hold a password. The job's own UV_ variables are for its own uv."""
    environment = {name: value for name, value in inherited.items() if not name.startswith("UV_")}
    if bundle := inherited.get("REQUESTS_CA_BUNDLE") or inherited.get("CURL_CA_BUNDLE"):
        environment["SSL_CERT_FILE"] = bundle
    for key, names in _VARIABLES.items():
        if value := settings.get(key):
            if key in ("extra-index-url", "trusted-host", "find-links"):
                value = ("," if key == "find-links" else " ").join(filter(_is_present, value.split()))
            if key != "keyring-provider" or value == "subprocess":  # the only one that uv has
                environment |= dict.fromkeys(names if value else (), value)
    return environment | {"UV_NO_WRAP": "1"}  # a failure's report quotes the last lines


def _is_present(location: str) -> bool:
    """pip passes over a folder that does not exist, and uv fails."""
    path = location.removeprefix("file://")
    return not path.startswith("/") or Path(path).exists()


if __name__ == "__main__":
    try:
        install(Path(sys.argv[1]).absolute(), sys.argv[2:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # the command has said why
