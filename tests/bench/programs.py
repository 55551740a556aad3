"""The programs that are measured: this checkout, the release, and the peers."""

import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from bench.results import Failure
from project import CHECKOUT

RELEASE = "38c72b5"


@dataclass
class Program:
    name: str
    command: tuple
    imports: Path | None = None  # it comes before the installed packages


def tool(name, tree):
    return Program(name, (sys.executable, "-m", "catalog_sync"), tree / "sync")


def peer(name, function):
    return Program(name, (sys.executable, Path(__file__).with_name("peers.py"), function), CHECKOUT / "tests/offline")


def export_release(folder):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        is_shallow = _git("rev-parse", "--is-shallow-repository").strip() == "true"
        why = "this clone is shallow. Run `git fetch --unshallow`" if is_shallow else "Git lacks it. Use a full clone"
        raise Failure(f"The benchmark compares with the release, commit {RELEASE}, but {why}.")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def export_checkout(folder):
    """Copy the working tree, so that editing it during a long run changes nothing."""
    for path in _git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
        if (CHECKOUT / path).is_file():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / path, folder / path)
    return folder


def compile_imports(*trees):
    """Compile ahead, or the first command to be measured would pay for it."""
    folders = [sysconfig.get_path("purelib"), *(tree / "sync" for tree in trees)]
    subprocess.run([sys.executable, "-m", "compileall", "-qq", *folders], capture_output=True)


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True, text=True).stdout
