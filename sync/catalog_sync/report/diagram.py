"""Draws what lies downstream as a Mermaid graph."""

import re

from catalog_sync.model.results.commands import Impact

_NODES = 25


def mermaid(impacts: list[Impact]) -> tuple[str, int]:
    """Return the graph, and the number of dependents that it leaves out."""
    labels = {impact.table: _label(impact.table, "changed") for impact in impacts[: _NODES // 2]}
    changed, left_out = len(labels), set()
    edges: dict[tuple[str, str], None] = {}
    for one in (one for impact in impacts for one in impact.dependents):
        if one.parent in labels and (one.name in labels or len(labels) < _NODES):
            labels.setdefault(one.name, _label(one.name, ", ".join([one.kind, *one.owners[:2]])))
            edges[one.parent, one.name] = None
        else:
            left_out.add(one.name)
    ids = {name: f"n{number}" for number, name in enumerate(labels)}
    lines = ["flowchart LR", *(f'  {ids[name]}["{label}"]' for name, label in labels.items())]
    lines += [f"  {ids[parent]} --> {ids[child]}" for parent, child in edges]
    lines += [f"  style n{number} stroke-width:3px" for number in range(changed)]
    return "\n".join(lines), len(left_out - labels.keys())


def _label(name: str, note: str) -> str:
    """Format a node's label, escaping every character that Mermaid could read as syntax."""
    short = ".".join(name.split(".")[-2:]) if " " not in name else name
    return "<br>".join(re.sub(r"[^\w .,-]", lambda match: f"#{ord(match[0])};", text[:60]) for text in (short, note))
