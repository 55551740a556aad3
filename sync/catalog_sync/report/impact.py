"""Draws a table's downstream dependents as a tree."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text
from rich.tree import Tree

from catalog_sync.model.results import Dependent, Impact
from catalog_sync.report.words import caveats, printable


def render_impact(impact: Impact, dropped: bool = False) -> Iterator[RenderableType]:
    columns = f"  {'drops ' * dropped}{', '.join(impact.columns)}" if impact.columns else ""
    trees = {impact.table: Tree(Text.assemble((printable(impact.table), "bold"), (printable(columns), "yellow")))}
    for one in impact.dependents:
        label = Text.assemble(printable(one.name), (printable(f"  {_details(one)}"), "dim"))
        trees.setdefault(one.name, trees[one.parent].add(label))
    yield trees[impact.table]
    if not impact.dependents:
        yield Text("Nothing is known to read it.", "dim")
    for caveat in caveats(impact):
        yield Text(printable(caveat), "yellow")


def _details(one: Dependent) -> str:
    lists = {"reads": one.reads, "owned by": one.owners}
    return "; ".join([one.kind, *(f"{label} {', '.join(names)}" for label, names in lists.items() if names)])
