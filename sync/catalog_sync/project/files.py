"""Reads and writes files inside the repository."""

import os
from pathlib import Path

from catalog_sync.core.problem import Location, SyncError


def read_file(root: Path, path: str) -> bytes:
    file = root / path
    try:
        if not file.resolve().is_relative_to(root):
            raise SyncError("unreadable", "This leads outside the repository.", "Copy the file in.", Location(path))
        return file.read_bytes()
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        fix = "Check the file's permissions, and where it leads if it is a link."
        raise SyncError("unreadable", f"The file cannot be read: {reason}.", fix, Location(path)) from None


def write_atomically(file: Path, text: str) -> None:
    """A killed run leaves the old file or the new one, never half of either."""
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    partial.write_text(text, "utf-8")
    partial.replace(file)


def is_within(path: str, directory: str) -> bool:
    return directory in (".", path) or path.startswith(f"{directory}/")


def bundled_files() -> Path:
    """Where `templates/`, `dags/` and `datasets.yml` are: in the wheel, or for an editable install, the checkout."""
    package = Path(__file__).parents[1]
    return package / "bundled" if (package / "bundled").is_dir() else package.parents[1]
