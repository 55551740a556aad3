"""Puts a description in doubt into words."""

import re
from contextlib import suppress

from catalog_sync.model.problem import Doubt, Level, Location, Problem, SyncError, confirm_command, cut_short, excerpt
from catalog_sync.model.table import Table, TableName, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.project.files import read_text
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.project import Project
from catalog_sync.rules.ratchet import level_of
from catalog_sync.rules.standards import STALE_SIDECAR

_SHOWN = 100  # characters of a formula


def level_for(model: Model) -> Level | None:
    """Give the level of `stale-sidecar` for a model, or None if it is off."""
    levels: dict[str, Level] = {"warn": "warning", "error": "error"}
    return levels.get(level_of(STALE_SIDECAR, model.directory.rules))


def short_name(name: TableName) -> str:
    return f"{name.dataset}.{name.table}"


def as_problem(doubt: Doubt, entry: ModelTable, location: Location, level: Level) -> Problem:
    subject = f"`{doubt.column}`" if doubt.column else "The table"
    where = " in the catalog" if doubt.is_in_catalog else ""
    if doubt.is_copy:
        what = f"it is a copy of {doubt.source}.{doubt.source_column}, whose formula"
    else:
        what = "its formula" if doubt.column else "what decides its rows"
    before, after = (cut_short(text, _SHOWN) for text in (doubt.rewrites[0].before, doubt.rewrites[0].after))
    if before and after:
        how = f"changed from `{before}` to `{after}`"
    else:
        how = f"gained `{after}`" if after else f"lost `{before}`"
    message = f"{subject} is described{where} as {excerpt(doubt.text)}, and {what} {how}."
    correct = "Write the right text in the sidecar" if doubt.is_in_catalog else "Correct the text"
    fix = f"{correct} or, if it is still true, run `{confirm_command(doubt.path, [doubt.column])}`."
    return Problem(STALE_SIDECAR, message, fix, location, level, str(entry.name), doubt=doubt)


def not_compared(entry: ModelTable, reason: str, level: Level) -> Problem:
    message = f"This model's SQL changed, and its sidecar did not. Its formulas were not compared: {reason}."
    fix = f"Check that its descriptions still hold, and run `{confirm_command(entry.model.path, [''])}`."
    return Problem(STALE_SIDECAR, message, fix, Location(entry.model.file), level, str(entry.name))


def place_of(project: Project, model: Model, sidecar: Table | None, key: str) -> Location:
    """Find the line of a description, or else the nearest to where it would be."""
    if sidecar:
        if text := sidecar.descriptions().get(key):
            return text.location
        listed = (column.location for column in sidecar.columns if column_key(column.name) == key)
        if location := next(listed, None) if key else sidecar.location:
            return location
    path = model.file
    word = re.compile(rf"\b{re.escape(key.rpartition('.')[2])}\b", re.IGNORECASE)
    with suppress(SyncError):
        lines = list(enumerate(read_text(project.root, path, "replace").splitlines(), 1)) if key else []
        named = [number for number, line in lines if re.search(rf"(?i)\bAS\s+`?{word.pattern}", line)]
        mentioned = [number for number, line in lines if word.search(line)]
        return Location(path, (named[-1:] or mentioned or [1])[0])
    return Location(path)
