"""Reads a model's SQL file and fills in its template."""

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
from catalog_sync.sql.analysis import MOMENTS, Script
from catalog_sync.sql.branches import read_branches
from catalog_sync.sql.missing import Rendering
from catalog_sync.sql.placeholders import render_placeholders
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
    renderings = render_file(root, path, settings, dialect, MOMENTS, limits, text)
    return read_branches(renderings, dialect, with_default_dataset(home, settings))


def with_default_dataset(home: TableName, settings: Json) -> TableName:
    return TableName(home.project, expand(settings.get("default_dataset", home.dataset)), "")


def render_file(
    root: Path,
    path: str,
    settings: Json,
    dialect: str,
    moments: Iterable[datetime],
    limits: Limits | None = None,
    text: str | None = None,
) -> list[Rendering]:
    """Render the file at each moment. `text` replaces the file's content, to render an earlier version."""

    def read(file: str) -> str:
        try:
            if file != path:
                require_tracked(root, file)
            return read_text(root, file, "replace")  # a byte that is not UTF-8 is most likely in a comment
        except SyncError as error:
            reason = f"{file} cannot be read. {str(error).rstrip('.')}"
            raise NotUnderstood(reason, "need a file that cannot be read") from None

    def include(name: str) -> str | None:
        return read(found) if (found := find_include(root, path, name)) else None

    text, run = read(path) if text is None else text, (limits or Limits()).run
    if settings.get("placeholders", "jinja") != "jinja":
        return [Rendering(run(render_placeholders, text, expand(settings), dialect, list(moments)))]
    if not has_jinja(text):
        return [Rendering([text])]
    from catalog_sync.sql.templating import render_airflow  # Jinja takes long to import

    return [Rendering(*one) for one in run(render_airflow, text, expand(settings), list(moments), include=include)]
