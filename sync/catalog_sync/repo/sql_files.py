"""Reads a model's SQL file and renders its Jinja."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from catalog_sync.model.change import Json
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName
from catalog_sync.repo.bounded import Limits, has_jinja
from catalog_sync.repo.files import read_text, require_tracked
from catalog_sync.repo.shared_inputs import find_include
from catalog_sync.repo.template import expand
from catalog_sync.sql.analysis import MOMENTS, Script, read_script
from catalog_sync.sql.value import NotUnderstood


def load_script(
    root: Path,
    path: str,
    settings: Json,
    dialect: str,
    home: TableName,
    limits: Limits | None = None,
    text: str | None = None,
) -> Script:
    """Parse a model with its directory's `sql` settings. `home` gives the default project and dataset."""
    home = TableName(home.project, expand(settings.get("default_dataset", home.dataset)), "")
    return read_script(render_file(root, path, settings, MOMENTS, limits, text), dialect, home)


def render_file(
    root: Path,
    path: str,
    settings: Json,
    moments: Iterable[datetime],
    limits: Limits | None = None,
    text: str | None = None,
) -> list[str]:
    """Render the file at each moment. `text` replaces the file's content, to render an earlier version."""

    def read(file: str) -> str:
        try:
            if file != path:
                require_tracked(root, file)
            return read_text(root, file, "replace")  # a byte that is not UTF-8 is most likely in a comment
        except SyncError as error:
            raise NotUnderstood(f"{file} cannot be read. {str(error).rstrip('.')}") from None

    def include(name: str) -> str | None:
        return read(found) if (found := find_include(root, path, name)) else None

    if not has_jinja(text := read(path) if text is None else text):
        return [text]
    from catalog_sync.sql.templating import render_at  # Jinja takes long to import

    settings = expand(settings)
    variables = settings.get("vars", {})
    values = {"params": settings.get("params", {}), "var": {"value": variables, "json": variables}}
    values |= settings.get("values", {})
    return list((limits or Limits()).run(render_at, text, values, list(moments), include=include))
