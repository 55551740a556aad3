"""`.catalog-sync/`: what one stage leaves for the next, and for people."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from catalog_sync.model.codec import json_pieces
from catalog_sync.model.results.report import Report
from catalog_sync.model.secrets import Secrets
from catalog_sync.model.table import Target
from catalog_sync.project.files import write_atomically

FOLDER = ".catalog-sync"
START_OVER = "Run `catalog-sync validate` first: it starts a run."


class _HoldsSecret(Exception):
    """Stops the writing of a file before a secret reaches it."""


class Workspace:
    def __init__(self, root: Path, secrets: Secrets, elsewhere: Path | None = None) -> None:
        self._secrets = secrets
        self.path = elsewhere or root / FOLDER
        self.is_read_only = False  # for a command that must leave a run in progress as it is

    @property
    def report_file(self) -> Path:
        return self.path / "report.json"

    @property
    def targets_file(self) -> Path:
        return self.path / "targets.json"

    def folder(self, name: str = ".") -> Path:
        (self.path / name).mkdir(parents=True, exist_ok=True)
        if not (self.path / ".gitignore").exists():
            (self.path / ".gitignore").write_text("*\n")
        return self.path / name

    def save(self, name: str, text: str | Iterator[str]) -> None:
        if not self.is_read_only:
            write_atomically(self.folder() / name, text)

    def remove(self, pattern: str) -> None:
        if not self.is_read_only:
            for file in self.path.glob(pattern):
                file.unlink()

    def save_report(self, report: Report) -> None:
        self._save_json(self.report_file.name, report, levels=4)

    def save_targets(self, targets: list[Target]) -> None:
        self._save_json(self.targets_file.name, targets, levels=1)

    def _save_json(self, name: str, value: object, levels: int) -> None:
        """Search for secrets while writing, which saves encoding the value twice. It seldom holds one."""
        try:
            self.save(name, chain(map(self._checked, json_pieces(value, levels)), "\n"))
        except _HoldsSecret:
            self.save(name, chain(json_pieces(self._secrets.hidden(value), levels), "\n"))

    def _checked(self, piece: str) -> str:
        if self._secrets.occurs_in(piece):
            raise _HoldsSecret
        return piece
