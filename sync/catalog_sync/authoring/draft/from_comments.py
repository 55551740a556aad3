"""`draft --from-comments`: reads the texts that a model's SQL comments give its columns."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.project.files import read_text
from catalog_sync.project.inventory import ModelTable

if TYPE_CHECKING:
    from sqlglot import exp

    from catalog_sync.templates.missing import Rendering

# Tags and raw blocks are matched too, since a `{#` inside one opens no comment.
_JINJA = re.compile(
    r"\{#[-+]?(?P<comment>.*?)[-+]?#\}|\{%[-+]?\s*raw\b.*?\bendraw\s*[-+]?%\}|\{\{.*?\}\}|\{%.*?%\}", re.DOTALL
)


def comment_texts(graph: Graph, entry: ModelTable) -> dict[str, str]:
    """Return the text for each column that has one, by its dotted name, or raise `NotUnderstood`."""
    model = entry.model
    if not model.sql_path:
        return {}
    row = graph.output(entry).row
    texts = _texts_with_jinja_comments(graph, entry)
    if texts is None:
        texts = _agreed_texts(graph, entry, graph.render(model))
    return {name: texts[column_key(name)] for name, _ in row.walk() if column_key(name) in texts}


def _texts_with_jinja_comments(graph: Graph, entry: ModelTable) -> dict[str, str] | None:
    """Turn `{# #}` comments into SQL's, which rendering keeps. Return None if there are none, or if that fails."""
    model = entry.model
    template = read_text(graph.inventory.project.root, model.sql_path or "", "replace")
    if "{#" in template and model.directory.sql.get("placeholders", "jinja") == "jinja":
        with suppress(NotUnderstood):
            return _agreed_texts(graph, entry, graph.render(model, text=_JINJA.sub(_as_sql_comment, template)))
    return None


def _as_sql_comment(match: re.Match[str]) -> str:
    comment = match["comment"]
    if comment is None:
        return match[0]
    if re.search(r"\{[{%#]|/\*|\*/", comment):  # it is commented-out code, which must not run
        comment = ";"
    return f"/* {comment} */"


def _agreed_texts(graph: Graph, entry: ModelTable, renderings: list[Rendering]) -> dict[str, str]:
    """Keep the texts that are the same on each branch and at each moment. Any other holds a made-up value."""
    from catalog_sync.sql.syntax.comments.columns import column_comments  # sqlglot takes long to import

    script = graph.script(entry.model)

    def is_own(table: exp.Table) -> bool:
        name = TableName(table.catalog, table.db, table.name.partition("$")[0]).over(script.home)
        return graph.urn(entry.model, name) == entry.urn

    queries = []
    for rendering in renderings:
        if not rendering.is_incremental:
            queries += rendering.texts[:2]  # the first two moments differ in every part
    first, *others = (column_comments(sql, script.dialect, is_own) for sql in queries)
    return {key: text for key, text in first.items() if all(other.get(key) == text for other in others)}
