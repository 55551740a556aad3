"""`doctor`'s checks of a dbt or Dataform project."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from catalog_sync.frameworks.dbt.ignore_file import IGNORE_FILE, ignored_by, line_for, project_that_reads
from catalog_sync.model.problem import SyncError, count, listing
from catalog_sync.model.results.commands import Finding
from catalog_sync.project.discovery import is_dbt_file
from catalog_sync.project.files import read_file
from catalog_sync.project.frameworks import FrameworkProject
from catalog_sync.project.inventory import Inventory


def check_framework(inventory: Inventory, project: FrameworkProject) -> Iterator[Finding]:
    """Ask the tool, and show where it builds."""
    tool = project.framework.name
    answer = inventory.project.frameworks.answers[project.folder]
    built = count(sum(not (node.why_no_table or node.is_source) for node in answer.nodes), "table")
    where = "" if project.folder == "." else f" in {project.folder}"
    how = f"{project.directory.manifest} was read" if project.directory.manifest else f"It runs{where}"
    yield Finding(tool, "ok", f"{how}, and it builds {built}. Its target is {answer.target}.")
    if tool == "dbt":
        yield from _check_ignore_file(inventory, project.folder)


def _check_ignore_file(inventory: Inventory, folder: str) -> Iterator[Finding]:
    root = inventory.project.root
    path = posixpath.normpath(f"{folder}/{IGNORE_FILE}")
    content = b""
    with suppress(SyncError):
        content = read_file(root, path)
    is_ignored = ignored_by(content)
    seen = []
    for model in inventory.models:
        if model.yml_path and project_that_reads(root, posixpath.dirname(model.yml_path) or ".") == folder:
            from_project = posixpath.relpath(model.yml_path, folder)
            if not is_ignored(from_project):
                seen.append(line_for(from_project))
    if seen:
        message = f"dbt reads {count(len(seen), 'sidecar')}, and warns of their keys."
        yield Finding("dbt", "warning", message, f"Add a line to {path} for each: {listing(seen, 20)}.")

    # A sidecar's line may outlive it, and hide a file of dbt's that takes its name.
    hidden = []
    for line in content.decode(errors="replace").splitlines():
        if line.startswith("/") and line.endswith((".yml", ".yaml")):
            with suppress(SyncError):
                if is_dbt_file(line, read_file(root, posixpath.normpath(folder + line))):
                    hidden.append(line)
    if hidden:
        message = f"{path} hides dbt's own YAML from it: {listing(hidden)}."
        yield Finding("dbt", "warning", message, "If a sidecar had that name before, remove the line.")
