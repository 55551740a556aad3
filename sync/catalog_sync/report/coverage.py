"""Draws coverage as bars for the terminal."""

import math
from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from catalog_sync.model.problem import count
from catalog_sync.model.results import MEASURES, Counts, Coverage
from catalog_sync.report.words import percent, printable

_BAR = 30
_LABELS = {"sidecar": "With a sidecar", "owner": "With an owner", "description": "With a description"}


def render_coverage(coverage: Coverage) -> Iterator[RenderableType]:
    for name, counts in [*coverage.directories.items(), ("Total", coverage.total)]:
        size = f"  {count(counts.models, 'model')}, {count(counts.columns, 'column')}"
        yield Text.assemble((printable(name), "bold"), (size, "dim"))
        grid = Table.grid(padding=(0, 2))
        for measure in MEASURES:
            share = counts.percent(measure)
            bar = _column_bar(counts) if measure == "columns" else _bar(share or 0, 0)
            grid.add_row(f"  {_LABELS.get(measure, 'Columns described')}", bar, f"{percent(share):>4}")
        yield grid
        yield Text(
            f"  Columns: {counts.columns_in_git:,} in Git █, {counts.columns_only_in_catalog:,} only in the catalog ▒, "
            f"{counts.columns_undescribed:,} nowhere ·\n",
            "dim",
        )


def _column_bar(counts: Counts) -> Text:
    total = counts.columns or 1
    return _bar(100 * counts.columns_in_git / total, 100 * counts.columns_only_in_catalog / total)


def _bar(first: float, second: float) -> Text:
    solid, both = (math.floor(_BAR * share / 100 + 1e-9) for share in (first, first + second))
    return Text.assemble(("█" * solid, "green"), ("▒" * (both - solid), "cyan"), ("·" * (_BAR - both), "dim"))
