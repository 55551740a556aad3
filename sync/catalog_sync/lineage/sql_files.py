"""Reads a model's SQL file and fills in its template."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timezone
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName
from catalog_sync.project.files import read_text, require_tracked
from catalog_sync.project.recipe_template import expand
from catalog_sync.project.selection.shared_inputs import find_include
from catalog_sync.sql.results import MAX_SQL_CHARACTERS
from catalog_sync.templates.bounded import OverLimit, TemplateRunner, has_jinja
from catalog_sync.templates.missing import Rendering
from catalog_sync.templates.moments import FORMATS, MOMENTS
from catalog_sync.templates.placeholders import render_placeholders

if TYPE_CHECKING:
    from catalog_sync.sql.analysis import Script

_DATE = re.compile(rf"(?<!\{{)\{{\{{ *({'|'.join(FORMATS)}) *\}}\}}")
# A tag that uses another file, with the file's name if that is plainly typed.
_FILE_TAG = re.compile(
    r"""\{%[-+]?\s*(?:include|import|from|extends)\b"""
    r"""(?:\s*["']([^"'\\]+)["']\s*(?:[-+]?%\}|(?:as|import|with|without|ignore)\b))?"""
)
# A `{{ ... }}` that holds no brace, and trims no space around it.
_EXPRESSION = re.compile(r"""(\{\{(?![-+])(?:[^{}'"]|'[^{}'\\]*'|"[^{}"\\]*")*(?<![-+])\}\})""")


def load_script(
    root: Path,
    path: str,
    settings: Json,
    dialect: str,
    home: TableName,
    limits: TemplateRunner | None = None,
    text: str | None = None,
) -> "Script":
    """Parse a model with its directory's `sql` settings. `home` gives the default project and dataset."""
    from catalog_sync.sql.branches import read_branches  # sqlglot takes long to import

    renderings = render_file(root, path, settings, dialect, MOMENTS, limits, text)
    return read_branches(renderings, dialect, with_default_dataset(home, settings))


def with_default_dataset(home: TableName, settings: Json) -> TableName:
    return TableName(home.project, expand(settings.get("default_dataset", home.dataset)), "")


def read_sql(root: Path, path: str, is_included: bool = False) -> str:
    try:
        if is_included:
            require_tracked(root, path)
        return read_text(root, path, "replace")  # a byte that is not UTF-8 is most likely in a comment
    except SyncError as error:
        reason = f"{path} cannot be read. {str(error).rstrip('.')}"
        raise NotUnderstood(reason, "need a file that cannot be read") from None


def _read_include(root: Path, path: str, name: str) -> str | None:
    """Read the file that the template at `path` includes under this name, if there is one."""
    included = find_include(root, path, name)
    return read_sql(root, included, is_included=included != path) if included else None


def included_texts(root: Path, path: str, text: str) -> dict[str, str | None]:
    """Read all that a template may include, by name. Raise `NotUnderstood` if only rendering would tell a name."""
    included: dict[str, str | None] = {}
    unread = [text]
    while unread:
        for name in _FILE_TAG.findall(unread.pop()):
            if not name:
                raise NotUnderstood("it works out the name of a file that it includes")
            if name not in included:
                included[name] = _read_include(root, path, name)
                unread.append(included[name] or "")
    return included


def render_file(
    root: Path,
    path: str,
    settings: Json,
    dialect: str,
    moments: Iterable[datetime],
    limits: TemplateRunner | None = None,
    text: str | None = None,
) -> list[Rendering]:
    """Render the file at each moment. `text` replaces the file's content, to render an earlier version."""
    if text is None:
        text = read_sql(root, path)
    limits = limits or TemplateRunner()
    moments = list(moments)
    if settings.get("placeholders", "jinja") != "jinja":
        return [Rendering(limits.run(render_placeholders, text, expand(settings), dialect, moments))]
    if not has_jinja(text):
        return [Rendering([text])]
    if _has_only_dates(text, settings):
        texts = (_with_dates(text.removesuffix("\n"), moment) for moment in moments)  # Jinja drops the last line break
        return [Rendering(list(dict.fromkeys(texts)))]
    from catalog_sync.templates.rendering import render_airflow  # Jinja takes long to import

    def rendered(template: str) -> list[Rendering]:
        renderings = limits.run(
            render_airflow, template, expand(settings), moments, include=partial(_read_include, root, path)
        )
        return [Rendering(*fields) for fields in renderings]

    known = limits.renderings[repr((settings, moments))]
    return _render_expressions(text, rendered, known) or rendered(text)


def _render_expressions(
    text: str, render: Callable[[str], list[Rendering]], known: dict[str, list[Rendering]]
) -> list[Rendering] | None:
    """Render only the expressions of a template that has no other Jinja, since many models have the same ones."""
    parts = _EXPRESSION.split(text.removesuffix("\n"))
    literals = parts[::2]
    expressions = parts[1::2]
    # A literal may end in a brace, which would join the one that opens the next expression.
    if any(has_jinja(literal + "{") for literal in literals) or not _is_ordinary(text):
        return None
    template = "\0".join(expressions)
    try:
        known[template] = known.get(template) or render(template)
    except OverLimit:
        raise
    except NotUnderstood:  # the whole template fails too, and says on which line
        return None

    renderings = []
    for rendering in known[template]:
        texts = []
        for rendered in rendering.texts:
            values = rendered.split("\0")
            if len(values) != len(expressions):
                return None
            texts.append("".join(chain(*zip(literals, [*values, ""], strict=True))))
        renderings.append(rendering._replace(texts=list(dict.fromkeys(texts))))
    return renderings


def _is_ordinary(text: str) -> bool:
    """Tell whether a template can do without Jinja's handling of line ends, and without the limit on its size."""
    return "\r" not in text and len(text) <= MAX_SQL_CHARACTERS


def _has_only_dates(text: str, settings: Json) -> bool:
    """Tell whether a template has nothing but `{{ ds }}` and its like, which run no code and so need no worker."""
    defined = (*settings.get("values", ()), *settings.get("functions", ()))
    redefines_a_date = any(name.partition(".")[0] in FORMATS for name in defined)
    return _is_ordinary(text) and not redefines_a_date and not has_jinja(_DATE.sub(" ", text))


def _with_dates(text: str, moment: datetime) -> str:
    return _DATE.sub(lambda date: FORMATS[date[1]](moment.astimezone(timezone.utc)), text)
