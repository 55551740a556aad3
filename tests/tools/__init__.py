"""The real dbt, Dataform and agent packages of DataHub, which `make tools` installs, each by itself."""

import io
import json
import os
import shutil
import tarfile
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

_INSTALLED = Path(__file__).parents[2] / ".venv"
DBT = _INSTALLED / "dbt/bin/dbt"
DATAFORM = _INSTALLED / "dataform/node_modules/.bin/dataform"
MCP_SERVER = _INSTALLED / "mcp/bin/mcp-server-datahub"
AGENT_CONTEXT_PYTHON = _INSTALLED / "agent-context/bin/python"
_CORE = _INSTALLED / "dataform/node_modules/@dataform/core"


def installed(command):
    if not command.exists():
        pytest.fail(f"{command} is not installed for the tests. Run `make tools`.", pytrace=False)
    return command


@contextmanager
def on_path(command, folder, **variables):
    """Put one command on PATH, without the rest of its environment, which has a Python of its own."""
    link = folder / command.name
    link.symlink_to(installed(command))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield link


class DataformCore:
    """Offers `@dataform/core` without the network.

    A project that sets `dataformCoreVersion` to `version` gets it from the registry at `url`, as Dataform asks npm for
    it on each run. A project with a package.json gets it from `install`, which is quicker.
    """

    def __init__(self):
        self.package = json.loads((_CORE / "package.json").read_text())
        self.version = self.package["version"]
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Registry)
        self._server.core = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def install(self, folder):
        """Leave in a project what `npm install` would, and a package.json if it has none."""
        shutil.copytree(_CORE, folder / "node_modules/@dataform/core", dirs_exist_ok=True)
        if not (folder / "package.json").exists():
            (folder / "package.json").write_text(json.dumps({"dependencies": {"@dataform/core": self.version}}))

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        core = self.server.core
        if self.path == "/core.tgz":
            body = _archive()
        elif self.path.lower() == "/@dataform%2fcore":
            versions = {core.version: core.package | {"dist": {"tarball": f"{core.url}/core.tgz"}}}
            listing = {"name": "@dataform/core", "dist-tags": {"latest": core.version}, "versions": versions}
            body = json.dumps(listing).encode()
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@cache
def _archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        archive.add(_CORE, "package")
    return packed.getvalue()
