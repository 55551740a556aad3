"""Puts questions to a program in another process, and remembers its answers."""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from judge.cache import digest

HERE = Path(__file__).parent
_ENVIRONMENT = {
    "PYTHONPATH": str(HERE.parent),
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "SQL_LINEAGE_TIMEOUT_ENABLED": "false",  # or DataHub's figures would depend on the machine's speed
}


class Oracle:
    def __init__(self, command, version, cache):
        self._command, self._version, self._cache = command, digest(version), cache
        self._process = None

    def ask(self, **question):
        return self._cache.get([self._version, question], lambda: self._send(question))

    def close(self):
        if self._process:
            self._process.communicate()

    def _send(self, question):
        if not self._process:
            environment = os.environ | _ENVIRONMENT
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
            )
        print(json.dumps(question), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            sys.exit(f"`{' '.join(self._command)}` stopped without an answer.")
        return json.loads(line)


def zetasql(python, cache):
    sources = [HERE / "requirements.txt", *sorted(HERE.glob("zeta/*.py"))]
    return Oracle([python, "-m", "judge.zeta"], [source.read_text() for source in sources], cache)


def datahub(cache):
    version = [metadata.version("acryl-datahub"), metadata.version("sqlglot"), (HERE / "datahub_parser.py").read_text()]
    offline = ["unshare", "-n" if os.geteuid() == 0 else "-rn"] if sys.platform == "linux" else []
    return Oracle([*offline, sys.executable, "-m", "judge.datahub_parser"], version, cache)
