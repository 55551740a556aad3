"""Finds the projects of a repository, and joins their reports, for `validate --all-projects`."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from catalog_sync.commands.notify import merge_reports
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
    reports = []
    for root, project_paths in _paths_by_project(start, paths).items():
        try:
            with _inside(root):
                report = validate(tuple(project_paths))
        except SyncError as error:
            report = failed_report("validate", error.problems)
        _prefix_paths(report, os.path.relpath(root, start))
        reports.append(report)
    return merge_reports(reports) if len(reports) > 1 else reports[0]


def _paths_by_project(start: Path, paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Give each path to the innermost project that holds it. With no paths, list every project."""
    roots = _find_roots(start)
    if not paths:
        return {root: [] for root in roots}
    by_root: dict[Path, list[Path]] = {}
    for path in paths:
        enclosing = [root for root in roots if path.resolve().is_relative_to(root)]
        by_root.setdefault(max(enclosing, default=start), []).append(start / path)
    return by_root


def _find_roots(start: Path) -> list[Path]:
    files = [start / path for path in Git(start).files() if Path(path).name in PLACES]
    roots = {project_root(file.parent) for file in files if file.is_file() and _is_project_config(file, start)}
    return sorted(roots) or [start]


def _is_project_config(file: Path, start: Path) -> bool:
    """Tell a project's datasets.yml, even an invalid one, from a sidecar or another tool's file of that name."""
    root = project_root(file.parent)
    if file not in (root / place for place in PLACES):
        return False
    if root == start or (root / DEFAULT_TEMPLATE).exists():
        return True
    text = decode(file.name, file.read_bytes(), "replace")
    return bool(_DIRECTORIES_KEY.search(text))


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    start = Path.cwd()
    variables = os.environ.copy()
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
    def prefixed(path: str) -> str:
        return Path(folder, path).as_posix()

    report.models_without_sidecar = list(map(prefixed, report.models_without_sidecar))
    for table in report.tables:
        table.yml_path = prefixed(table.yml_path)
    for index, problem in enumerate(report.problems):
        if problem.location:
            location = replace(problem.location, path=prefixed(problem.location.path))
            report.problems[index] = replace(problem, location=location)
