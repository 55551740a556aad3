"""Formats `show` for the terminal."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from catalog_sync.model.ids import is_dataset_id
from catalog_sync.model.kinds import DESCRIPTION
from catalog_sync.model.problem import Edit
from catalog_sync.model.results.view import Traced, View
from catalog_sync.report.terminal import grid_of, safe_text

_ORIGINS = {"git": "Git", "ui": "UI"}


def render_view(view: View) -> Iterator[RenderableType]:
    values: defaultdict[str | None, dict[str, list[Traced]]] = defaultdict(dict)
    for value in view.values:
        values[value.column].setdefault(value.kind, []).append(value)
    kind = "Dataset" if is_dataset_id(view.urn) else view.table.type
    yield Text.assemble(safe_text(view.table.name, "bold"), "  ", safe_text(kind, "dim"))
    yield safe_text(view.full_name or view.urn, "dim")
    if not view.in_catalog:
        yield Text("Not in the catalog yet. These are the columns that its SQL names.", "yellow")
    if view.removed:
        yield Text("Soft-deleted: readers do not find it.", "bold red")
    text, origin = _description(values[None], "(no description)")
    yield Text.assemble("\n", text, safe_text(f"  ({origin})" if origin else "", "dim"))
    yield from _other_kinds(values[None])
    if is_dataset_id(view.urn):
        return
    yield Text()
    grid = grid_of({"Column": 26, "Type": 14, "Description": None, "From": 24})
    for column in view.columns:
        text, origin = _description(values[column.name])
        text = Text("\n").join([text, *_other_kinds(values[column.name])])
        grid.add_row(safe_text(column.name), safe_text(_short_type(column.type), "dim"), text, safe_text(origin, "dim"))
    yield grid


def _origin(value: Traced) -> str:
    if value.source:
        return f"{value.origin} from {value.source}"
    return f"{_ORIGINS.get(value.origin, value.origin)}{Edit(value.who, value.when)}"


def _short_type(column_type: str) -> str:
    """Leave out a struct's fields, and close the brackets that this leaves open."""
    short = re.sub(r"(?i)struct<.*", "struct", column_type)
    still_open = short.count("<") - short.count(">")
    return short.upper() + ">" * still_open


def _description(by_kind: dict[str, list[Traced]], absent: str = "(none)") -> tuple[Text, str]:
    descriptions = by_kind.get(DESCRIPTION.key)
    if not descriptions:
        return Text(absent, "dim"), ""
    description = descriptions[0]
    return safe_text(description.value) or Text("(cleared)", "dim"), _origin(description)


def _other_kinds(by_kind: dict[str, list[Traced]]) -> Iterator[Text]:
    for kind, values in by_kind.items():
        if kind != DESCRIPTION.key:
            yield Text.assemble(safe_text(f"{kind}: ", "dim"), Text(", ").join(map(_with_origin, values)))


def _with_origin(traced: Traced) -> Text:
    return Text.assemble(safe_text(traced.value, "cyan"), safe_text(f" ({_origin(traced)})", "dim"))
