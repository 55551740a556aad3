"""Reads a model's SQL file and fills in its template."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timezone
from itertools import chain
from pathlib import Path

from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName
from catalog_sync.project.files import read_text, require_tracked
from catalog_sync.project.recipe_template import expand
from catalog_sync.selection.shared_inputs import find_include
from catalog_sync.sql.analysis import MAX_SQL_CHARACTERS, MOMENTS, Script
from catalog_sync.sql.branches import read_branches
from catalog_sync.templates.bounded import Limits, Refused, has_jinja
from catalog_sync.templates.missing import Rendering
from catalog_sync.templates.moments import FORMATS
from catalog_sync.templates.placeholders import render_placeholders

_DATE = re.compile(rf"(?<!\{{)\{{\{{ *({'|'.join(FORMATS)}) *\}}\}}")
# It holds no brace, and trims no space around it.
_EXPRESSION = re.compile(r"""(\{\{(?![-+])(?:[^{}'"]|'[^{}'\\]*'|"[^{}"\\]*")*(?<![-+])\}\})""")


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

    text, limits, moments = read(path) if text is None else text, limits or Limits(), list(moments)
    if settings.get("placeholders", "jinja") != "jinja":
        return [Rendering(limits.run(render_placeholders, text, expand(settings), dialect, moments))]
    if not has_jinja(text):
        return [Rendering([text])]
    if _has_only_dates(text, settings):
        texts = (_with_dates(text.removesuffix("\n"), moment) for moment in moments)  # Jinja drops the last line break
        return [Rendering(list(dict.fromkeys(texts)))]
    from catalog_sync.templates.rendering import render_airflow  # Jinja takes long to import

    def rendered(template: str) -> list[Rendering]:
        answer = limits.run(render_airflow, template, expand(settings), moments, include=include)
        return [Rendering(*one) for one in answer]

    return _by_expressions(text, rendered, limits.renderings[repr((settings, moments))]) or rendered(text)


def _by_expressions(
    text: str, render: Callable[[str], list[Rendering]], known: dict[str, list[Rendering]]
) -> list[Rendering] | None:
    """Render only the expressions of a template that has no other Jinja, since many models have the same ones."""
    parts = _EXPRESSION.split(text.removesuffix("\n"))
    between, key = parts[::2], "\0".join(parts[1::2])
    if any(map(has_jinja, (f"{one}{{" for one in between))) or "\r" in text or len(text) > MAX_SQL_CHARACTERS:
        return None
    try:
        known[key] = known.get(key) or render(key)
    except Refused:
        raise
    except NotUnderstood:  # the whole template fails too, and says on which line
        return None
    if any(values.count("\0") != len(between) - 2 for one in known[key] for values in one.texts):
        return None

    def filled(values: str) -> str:
        return "".join(chain(*zip(between, [*values.split("\0"), ""], strict=True)))

    return [one._replace(texts=list(dict.fromkeys(map(filled, one.texts)))) for one in known[key]]


def _has_only_dates(text: str, settings: Json) -> bool:
    """Tell whether a template has nothing but `{{ ds }}` and its like, which run no code and so need no worker."""
    is_usual = "\r" not in text and len(text) <= MAX_SQL_CHARACTERS
    own_names = {name.partition(".")[0] for key in ("values", "functions") for name in settings.get(key, ())}
    return is_usual and own_names.isdisjoint(FORMATS) and not has_jinja(_DATE.sub(" ", text))


def _with_dates(text: str, moment: datetime) -> str:
    return _DATE.sub(lambda date: FORMATS[date[1]](moment.astimezone(timezone.utc)), text)
