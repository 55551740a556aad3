"""Real PostgreSQL and MariaDB servers, on loopback, in a temporary directory."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import sqlalchemy

PASSWORD = "p@ss/word-0123"
_PATH = os.pathsep.join([*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), "/usr/sbin", os.environ["PATH"]])


def program(name):
    if path := shutil.which(name, path=_PATH):
        return path
    reason = f"{name} is not installed. Debian's packages are postgresql and mariadb-server."
    return (pytest.fail if os.getenv("REQUIRE_DATABASES") else pytest.skip)(reason)


class Server:
    def __init__(self, platform, port):
        self.platform, self.port = platform, port
        self._admin = "postgresql+psycopg2://admin@" if platform == "postgres" else "mysql+pymysql://root@"

    def execute(self, script, database="postgres"):
        """Double quotes stand for the platform's own."""
        url = f"{self._admin}127.0.0.1:{self.port}/{database if self.platform == 'postgres' else ''}"
        engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            for statement in filter(str.strip, script.split(";")):
                text = statement if self.platform == "postgres" else statement.replace('"', "`")
                connection.exec_driver_sql(text, execution_options={"no_parameters": True})


def _commands(platform, folder, port):
    if platform == "postgres":
        create = [program("initdb"), "-D", folder, "-U", "admin", "-A", "trust", "-E", "UTF8", "--no-sync"]
        return create, [program("postgres"), "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
    common = [
        "--no-defaults",
        f"--datadir={folder}",
        f"--tmpdir={folder}",
        "--innodb-log-file-size=8M",
        "--skip-name-resolve",
    ]
    create = [program("mariadb-install-db"), *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
    return create, [program("mariadbd"), *common, "--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/s"]


@contextmanager
def start(platform):
    with socket.socket() as reserved, TemporaryDirectory() as folder:
        # While it stays bound, no other test's connection gets this port, but the server can still listen on it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        create, serve = _commands(platform, folder, str(port))
        user = "nobody" if os.geteuid() == 0 else None  # neither runs as root
        if user:
            shutil.chown(folder, user)
        subprocess.run(create, user=user, cwd=folder, check=True, capture_output=True)
        process = subprocess.Popen(serve, user=user, cwd=folder, stdout=subprocess.DEVNULL)
        try:
            yield _awaited(Server(platform, port), process)
        finally:
            process.send_signal(signal.SIGQUIT)  # after SIGTERM, PostgreSQL waits for the source's idle connections
            process.wait()


def _awaited(server, process):
    while process.poll() is None:
        try:
            server.execute("SELECT 1")
            return server
        except sqlalchemy.exc.OperationalError:
            time.sleep(0.1)
    raise RuntimeError(f"{server.platform} stopped with code {process.returncode}")
