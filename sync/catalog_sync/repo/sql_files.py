"""Reads a model's SQL file and fills in its template."""

import re
from collections.abc import Iterable
from datetime import datetime, timezone
from pathlib import Path

from catalog_sync.model.change import Json
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName
from catalog_sync.repo.bounded import Limits, has_jinja
from catalog_sync.repo.files import read_text, require_tracked
from catalog_sync.repo.shared_inputs import find_include
from catalog_sync.repo.template import expand
from catalog_sync.sql.analysis import MAX_SQL_CHARACTERS, MOMENTS, Script
from catalog_sync.sql.branches import read_branches
from catalog_sync.sql.missing import Rendering
from catalog_sync.sql.moments import FORMATS
from catalog_sync.sql.placeholders import render_placeholders
from catalog_sync.sql.value import NotUnderstood

_DATE = re.compile(rf"(?<!\{{)\{{\{{ *({'|'.join(FORMATS)}) *\}}\}}")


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
    if _has_only_dates(text, settings):
        texts = (_with_dates(text.removesuffix("\n"), moment) for moment in moments)  # Jinja drops the last line break
        return [Rendering(list(dict.fromkeys(texts)))]
    from catalog_sync.sql.templating import render_airflow  # Jinja takes long to import

    return [Rendering(*one) for one in run(render_airflow, text, expand(settings), list(moments), include=include)]


def _has_only_dates(text: str, settings: Json) -> bool:
    """Tell whether a template has nothing but `{{ ds }}` and its like, which run no code and so need no worker."""
    is_usual = "\r" not in text and len(text) <= MAX_SQL_CHARACTERS
    own_names = {name.partition(".")[0] for key in ("values", "functions") for name in settings.get(key, ())}
    return is_usual and own_names.isdisjoint(FORMATS) and not has_jinja(_DATE.sub(" ", text))


def _with_dates(text: str, moment: datetime) -> str:
    return _DATE.sub(lambda date: FORMATS[date[1]](moment.astimezone(timezone.utc)), text)
