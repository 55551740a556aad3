"""Copies the files of a commit to a temporary folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from catalog_sync.git.commands import Git


@contextmanager
def temporary_copy(
    root: Path, commit: str, suffixes: tuple[str, ...], empty_suffixes: tuple[str, ...]
) -> Iterator[Path]:
    """Give a folder with the commit's files that end in one of `suffixes`, and delete it afterwards.

    Files that end in one of `empty_suffixes` are created too, but are not read, since only their names matter.
    """
    git = Git(root)
    copied = suffixes + empty_suffixes
    blobs = {path: blob for path, blob in git.files_at(commit).items() if path.lower().endswith(copied)}
    contents = git.read_blobs(blob for path, blob in blobs.items() if path.lower().endswith(suffixes))
    with TemporaryDirectory(prefix="catalog-sync-") as name:
        folder = Path(name).resolve()
        for path, blob in blobs.items():
            file = folder / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents.get(blob, b""))
        contents.clear()  # frees the memory while the folder is in use
        yield folder
