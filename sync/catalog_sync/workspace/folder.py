"""`.catalog-sync/`: what one stage leaves for the next, and for people."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from catalog_sync.model.codec import from_json, json_pieces
from catalog_sync.model.problem import ConfigError, Edit
from catalog_sync.model.results.report import REPORT_VERSION, Report, with_effect
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.table import Target
from catalog_sync.project.files import write_atomically

FOLDER = ".catalog-sync"
START_OVER = "Run `catalog-sync validate` first: it starts a run."


class Workspace:
    def __init__(self, root: Path, secrets: Secrets, elsewhere: Path | None = None) -> None:
        self._secrets = secrets
        self.path = elsewhere or root / FOLDER
        self.is_read_only = False  # for a command that must leave a run in progress as it is

    def folder(self, name: str = ".") -> Path:
        (self.path / name).mkdir(parents=True, exist_ok=True)
        if not (self.path / ".gitignore").exists():
            (self.path / ".gitignore").write_text("*\n")
        return self.path / name

    def save(self, name: str, text: str | Iterator[str]) -> None:
        if not self.is_read_only:
            write_atomically(self.folder() / name, text)

    def remove(self, pattern: str) -> None:
        for file in () if self.is_read_only else self.path.glob(pattern):
            file.unlink()

    def save_report(self, report: Report) -> None:
        self.save("report.json", chain(json_pieces(self._secrets.hidden(report)), "\n"))

    def save_targets(self, targets: list[Target]) -> None:
        self.save("targets.json", chain(json_pieces(self._secrets.hidden(targets), 1), "\n"))

    def load_report(self) -> Report:
        return read_report(self.path / "report.json")

    def load_targets(self) -> list[Target]:
        targets: list[Target] = _read(self.path / "targets.json", list[Target])
        return targets


def read_report(file: Path) -> Report:
    report: Report = _read(file, Report)
    if report.version > REPORT_VERSION:
        raise ConfigError("stage-order", f"{file.name} was written by a later release.", "Upgrade catalog-sync.")
    report.problems = list(map(with_effect, report.problems))
    if b'"breaking":' not in file.read_bytes():  # the first release did not save whose value a change takes away
        for table in report.tables:
            table.changes = [
                replace(one, edit=Edit()) if one.destructive and one.stage != "ingest" else one for one in table.changes
            ]
    return report


def _read(file: Path, kind: Any) -> Any:
    try:
        return from_json(kind, json.loads(file.read_bytes()) or [])
    except FileNotFoundError:
        raise ConfigError("stage-order", f"There is no {file.parent.name}/{file.name}.", START_OVER) from None
    except (ValueError, TypeError) as error:
        raise ConfigError("stage-order", f"{file.name} is damaged: {error}.", START_OVER) from None
