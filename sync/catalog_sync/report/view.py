"""Formats `show` for the terminal."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import Edit
from catalog_sync.model.results.view import Traced, View
from catalog_sync.report.terminal import grid_of, safe_text

_ORIGINS = {"git": "Git", "ui": "UI"}


def render_view(view: View) -> Iterator[RenderableType]:
    values: defaultdict[str | None, dict[str, list[Traced]]] = defaultdict(dict)
    for one in view.values:
        values[one.column].setdefault(one.kind, []).append(one)
    yield Text.assemble(safe_text(view.table.name, "bold"), "  ", safe_text(view.table.type, "dim"))
    yield safe_text(view.full_name or view.urn, "dim")
    if not view.in_catalog:
        yield Text("Not in the catalog yet. These are the columns that its SQL names.", "yellow")
    if view.removed:
        yield Text("Soft-deleted: readers do not find it.", "bold red")
    text, origin = _description(values[None])
    yield Text.assemble("\n", text, safe_text(f"  ({origin})" if origin else "", "dim"))
    yield from _others(values[None])
    yield Text()
    grid = grid_of({"Column": 26, "Type": 14, "Description": None, "From": 24})
    for column in view.columns:
        kind = re.sub(r"(?i)struct<.*", "struct", column.type)
        kind += ">" * (kind.count("<") - kind.count(">"))
        text, origin = _description(values[column.name])
        text = Text("\n").join([text, *_others(values[column.name])])
        grid.add_row(safe_text(column.name), safe_text(kind.upper(), "dim"), text, safe_text(origin, "dim"))
    yield grid


def _origin(value: Traced) -> str:
    return f"{_ORIGINS.get(value.origin, value.origin)}{Edit(value.who, value.when)}"


def _description(values: dict[str, list[Traced]]) -> tuple[Text, str]:
    for one in values.get(DESCRIPTION.key, ()):
        return safe_text(one.value) or Text("(cleared)", "dim"), _origin(one)
    return Text("(none)", "dim"), ""


def _others(values: dict[str, list[Traced]]) -> Iterator[Text]:
    for kind in (kind for kind in values if kind != DESCRIPTION.key):
        items = (
            Text.assemble(safe_text(one.value, "cyan"), safe_text(f" ({_origin(one)})", "dim")) for one in values[kind]
        )
        yield Text.assemble(safe_text(f"{kind}: ", "dim"), Text(", ").join(items))
