"""Finds the projects of a repository, and joins their reports, for `validate --all-projects`."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from catalog_sync.commands.notify import merged
from catalog_sync.git.commands import Git
from catalog_sync.model.problem import SyncError
from catalog_sync.model.results.report import Report, failed_report
from catalog_sync.project.config.file import DEFAULT_TEMPLATE, PLACES, project_root
from catalog_sync.yamlio.text import decode

_DIRECTORIES_KEY = re.compile(r"^\W?directories\W?:", re.MULTILINE)

Validation = Callable[[tuple[Path, ...]], Report]


def validate_projects(paths: Sequence[Path], validate: Validation) -> Report:
    """Call `validate` inside each project. If `paths` are given, validate only those, each in its own project."""
    start = Path.cwd()
    roots = _find(start)
    projects: dict[Path, tuple[Path, ...]] = {} if paths else dict.fromkeys(roots, ())
    for path in paths:
        root = max((one for one in roots if path.resolve().is_relative_to(one)), default=start)  # the innermost
        projects[root] = (*projects.get(root, ()), start / path)
    reports = []
    for root, own in projects.items():
        try:
            with _inside(root):
                report = validate(own)
        except SyncError as error:
            report = failed_report("validate", error.problems)
        _prefix_paths(report, os.path.relpath(root, start))
        reports.append(report)
    return merged(reports) if reports[1:] else reports[0]


def _find(start: Path) -> list[Path]:
    files = [start / path for path in Git(start).files() if Path(path).name in PLACES]
    roots = {project_root(file.parent) for file in files if file.is_file() and _is_ours(file, start)}
    return sorted(roots) or [start]


def _is_ours(file: Path, start: Path) -> bool:
    """Tell a project's datasets.yml, even an invalid one, from a sidecar or another tool's file of that name."""
    root = project_root(file.parent)
    if file not in (root / place for place in PLACES):
        return False
    is_certain = root == start or (root / DEFAULT_TEMPLATE).exists()
    return is_certain or bool(_DIRECTORIES_KEY.search(decode(file.name, file.read_bytes(), "replace")))


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    start, variables = Path.cwd(), os.environ.copy()
    # In a linked worktree, Git gives a hook GIT_DIR alone, which makes any current folder the top of the tree.
    if "GIT_DIR" in variables:
        for name in ("GIT_DIR", "GIT_WORK_TREE"):
            os.environ[name] = str(start / variables.get(name, "."))
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(start)
        os.environ.clear()
        os.environ.update(variables)


def _prefix_paths(report: Report, folder: str) -> None:
    def moved(path: str) -> str:
        return Path(folder, path).as_posix()

    report.models_without_sidecar = list(map(moved, report.models_without_sidecar))
    for table in report.tables:
        table.yml_path = moved(table.yml_path)
    report.problems = [
        replace(one, location=replace(one.location, path=moved(one.location.path))) if one.location else one
        for one in report.problems
    ]
