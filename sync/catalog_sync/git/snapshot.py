"""Reads the files of a commit, into memory or into a temporary folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.git.commands import Git


def read_commit(root: Path, commit: str, is_needed: Callable[[str], bool]) -> dict[str, bytes]:
    """Give those of the commit's files that are needed, by their paths."""
    git = Git(root)
    blobs = {path: blob for path, blob in git.files_at(commit).items() if is_needed(path)}
    contents = git.read_blobs(blobs.values())
    return {path: contents.get(blob, b"") for path, blob in blobs.items()}


@contextmanager
def temporary_copy(root: Path, commit: str, is_needed: Callable[[str], bool]) -> Iterator[Path]:
    """Give a folder with those of the commit's files that are needed, and delete it afterwards."""
    contents = read_commit(root, commit, is_needed)
    with TemporaryDirectory(prefix="catalog-sync-") as name:
        folder = Path(name).resolve()
        for path, content in contents.items():
            file = folder / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        contents.clear()  # frees the memory while the folder is in use
        yield folder
