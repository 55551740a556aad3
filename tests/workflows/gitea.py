"""A real Gitea on loopback, in a temporary directory."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import requests

from workflows.programs import program

OWNER = "acme"
_SETTINGS = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Error
"""


class Gitea:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.api = f"{url}/api/v1"
        self._numbers = count(1)

    def request(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        return requests.request(method, self.api + path, json=body or None, headers=headers, timeout=60)

    def new_repository(self):
        """It is private, so nothing can be fetched without the token."""
        name = f"warehouse-{next(self._numbers)}"
        self.request("POST", "/user/repos", name=name, private=True, default_branch="main").raise_for_status()
        return f"{OWNER}/{name}"


@contextmanager
def start():
    with socket.socket() as reserved, TemporaryDirectory() as folder:
        # While it stays bound, no other test's connection gets this port, but the server can still listen on it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        settings = Path(folder, "app.ini")
        settings.write_text(_SETTINGS.format(port=port))
        user = "nobody" if os.geteuid() == 0 else None  # it does not run as root
        if user:
            shutil.chown(folder, user)
            shutil.chown(settings, user)
        gitea = [program("gitea"), "--work-path", folder, "--config", settings]
        variables = {"PATH": os.environ["PATH"], "HOME": folder}
        options = {"user": user, "cwd": folder, "env": variables}
        subprocess.run([*gitea, "migrate"], check=True, **options)
        account = ["--username", OWNER, "--email", "acme@example.com", "--random-password", "--access-token"]
        created = subprocess.check_output(
            [*gitea, "admin", "user", "create", *account, "--must-change-password=false"], text=True, **options
        )
        server = Gitea(f"http://127.0.0.1:{port}", re.search(r"\b[0-9a-f]{40}\b", created)[0])
        process = subprocess.Popen([*gitea, "web"], **options)
        try:
            _await(server, process)
            yield server
        finally:
            process.kill()
            process.wait()


def _await(server, process):
    while process.poll() is None:
        with suppress(requests.ConnectionError):
            server.request("GET", "/version").raise_for_status()
            return
        time.sleep(0.1)
    raise RuntimeError(f"Gitea stopped with code {process.returncode}")
