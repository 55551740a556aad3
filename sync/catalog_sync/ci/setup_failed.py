"""Reports a failure that the sync could not report itself. The action runs this with the runner's own Python."""

import os
from itertools import dropwhile
from pathlib import Path

from catalog_sync.ci.delivery import Delivery
from catalog_sync.ci.github import Event
from catalog_sync.model.problem import ConfigError
from catalog_sync.model.results.report import failed_report
from catalog_sync.model.secrets import Secrets
from catalog_sync.report import actions
from catalog_sync.workspace.folder import Workspace
from catalog_sync.yamlio.text import decode


def main() -> None:
    stage, message = _what_failed()
    secrets = Secrets(os.environ)
    problem = ConfigError("setup", secrets.redact(message), "See the job's log.").problem
    report = failed_report(stage, [problem])
    event = Event.from_environment()
    Delivery(report, event, Path.cwd(), secrets, pull=None).everywhere(may_post=not event.is_after_closing)
    if stage != "sync":  # keep the sync's own report of what it had done
        Workspace(Path.cwd(), secrets).save_report(report)
    print(actions.annotations(report.problems), end="")


def _what_failed() -> tuple[str, str]:
    """Return the stage that failed, and a message."""
    if os.getenv("INSTALL_OUTCOME") != "success":
        errors = _install_errors(Path(os.environ["INSTALL_LOG"]))
        return "install", "\n".join(["catalog-sync could not be installed.", *errors])
    if os.getenv("SYNC_OUTCOME") == "skipped":
        return "sign-in", "Signing in to Google Cloud failed."
    return "sync", "The sync ended without a result: an input is wrong, or it was killed. It may have written."


def _install_errors(log: Path) -> list[str]:
    """Pick the lines of the installer's log that say why it failed."""
    if not log.exists():
        return []
    lines = decode(log.name, log.read_bytes(), "replace").splitlines()
    from_pip = [line.strip() for line in lines if "ERROR" in line][-3:]
    from_uv = list(dropwhile(lambda line: not line.startswith("error:"), lines))[:3]  # its causes follow it
    return from_pip or from_uv or lines[-3:]


if __name__ == "__main__":
    main()
