"""Run by the action, with the runner's own Python, when a step before the sync has failed."""

import os
from pathlib import Path

from catalog_sync.ci.delivery import Delivery
from catalog_sync.ci.event import Event
from catalog_sync.core.problem import ConfigError
from catalog_sync.core.report import failed_report
from catalog_sync.core.secrets import Secrets
from catalog_sync.project.workspace import Workspace
from catalog_sync.render import actions

_LAST_LINES = 5


def main() -> None:
    log = Path(os.environ["INSTALL_LOG"])
    if os.getenv("INSTALL_OUTCOME") == "success":
        stage, message = "sign-in", "Signing in to Google Cloud failed."
    else:
        tail = log.read_text("utf-8", "replace").splitlines()[-_LAST_LINES:] if log.exists() else []
        stage, message = "install", "\n".join(["catalog-sync could not be installed.", *tail])
    problem = ConfigError("setup", Secrets(os.environ).redact(message), "See the job's log.").problem
    report = failed_report(stage, [problem])
    Delivery(report, Event.from_environment()).everywhere()
    Workspace(Path.cwd()).save_report(report)
    print(actions.annotations(report.problems), end="")


if __name__ == "__main__":
    main()
