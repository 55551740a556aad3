"""Draws what lies downstream as a Mermaid graph."""

import re

from catalog_sync.model.results.commands import Impact

_NODES = 25


def mermaid(impacts: list[Impact]) -> tuple[str, int]:
    """Return the graph, and the number of dependents that it leaves out."""
    labels = {impact.table: _label(impact.table, "changed") for impact in impacts[: _NODES // 2]}
    changed_count = len(labels)
    left_out = set()
    edges: dict[tuple[str, str], None] = {}  # a set that keeps its order
    for impact in impacts:
        for dependent in impact.dependents:
            has_room = dependent.name in labels or len(labels) < _NODES
            if dependent.parent in labels and has_room:
                note = ", ".join([dependent.kind, *dependent.owners[:2]])
                labels.setdefault(dependent.name, _label(dependent.name, note))
                edges[dependent.parent, dependent.name] = None
            else:
                left_out.add(dependent.name)
    ids = {name: f"n{number}" for number, name in enumerate(labels)}
    lines = ["flowchart LR", *(f'  {ids[name]}["{label}"]' for name, label in labels.items())]
    lines += [f"  {ids[parent]} --> {ids[child]}" for parent, child in edges]
    lines += [f"  style n{number} stroke-width:3px" for number in range(changed_count)]
    return "\n".join(lines), len(left_out - labels.keys())


def _label(name: str, note: str) -> str:
    short = name if " " in name else ".".join(name.split(".")[-2:])
    return f"{_escape(short[:60])}<br>{_escape(note[:60])}"


def _escape(text: str) -> str:
    """Escape every character that Mermaid could read as syntax."""
    return re.sub(r"[^\w .,-]", lambda match: f"#{ord(match[0])};", text)
