"""Finds the readers that break when columns are added, dropped or moved, although they never name those columns."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from catalog_sync.lineage.breaking.losses import Rebuilt
from catalog_sync.lineage.breaking.schemas import Schemas
from catalog_sync.lineage.succession import Succession
from catalog_sync.model.ids import last_name
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.sql.checks.mismatches import Mismatch, mismatches
from catalog_sync.sql.checks.reliance import Reliance, reliance_of
from catalog_sync.sql.value import Origin, Value

_MOST_VISITS = 50  # of a reader, one for each time that its inputs change. Only a cycle of models needs the limit


@dataclass(frozen=True)
class Misfit:
    """A reader that no longer fits a table, which the change rebuilds or which passes on its columns with `*`."""

    reader: Model
    parent: str  # that table's id
    root: Rebuilt
    mismatch: Mismatch | None  # None if the reader is not understood


@dataclass(frozen=True)
class _Layout:
    was: Value
    today: Value
    root: Rebuilt


class Layouts:
    """All the rebuilt tables change at once, since a change may alter both sides of a union alike."""

    def __init__(self, succession: Succession, now: Schemas, is_rewritten: Callable[[Model], bool]) -> None:
        self._succession, self._graph = succession, succession.now
        self._schemas, self._is_rewritten = now, is_rewritten
        self._layouts: dict[str, _Layout] = {}

    def misfits(self, tables: Iterable[Rebuilt]) -> list[Misfit]:
        self._layouts = {table.new.urn: _Layout(table.was, table.today, table) for table in tables}
        roots = set(self._layouts)
        waiting = deque(self._layouts)
        found: dict[str, list[Misfit]] = {}
        visits: dict[str, list[list[_Layout | None]]] = defaultdict(list)  # each reader's inputs, at each visit
        while waiting:
            urn = waiting.popleft()
            for model in self._graph.mentioning(last_name(urn), self._graph.inventory.models):
                try:
                    if urn not in self._graph.inputs(model):
                        continue
                    inputs = [self._layouts.get(table) for table in sorted(self._graph.inputs(model))]
                    if inputs in visits[model.path][-1:] or len(visits[model.path]) >= _MOST_VISITS:
                        continue
                    visits[model.path].append(inputs)
                    old, new = self._reliance(model, is_before=True), self._reliance(model, is_before=False)
                except NotUnderstood:
                    found.setdefault(model.path, [Misfit(model, urn, self._layouts[urn].root, None)])
                    continue
                found[model.path] = list(self._misfits(model, old, new))
                if not any(misfit.mismatch and misfit.mismatch.is_sure for misfit in found[model.path]):
                    waiting += self._pass_on(model, old, new, self._layouts[urn].root, roots)
        return [misfit for misfits in found.values() for misfit in misfits]

    def _reliance(self, model: Model, is_before: bool) -> Reliance:
        others = self._schemas.shapes(model)
        own = self._graph.entry(model)

        def shapes(name: TableName) -> Value | None:
            urn = self._graph.urn(model, name)
            layout = self._layouts.get(urn) if not (own and own.urn == urn) else None
            if layout:
                return layout.was if is_before else layout.today
            return others(name)

        return reliance_of(self._graph.script(model), shapes)

    def _misfits(self, model: Model, old: Reliance, new: Reliance) -> Iterator[Misfit]:
        inputs = [urn for urn in sorted(self._graph.inputs(model)) if urn in self._layouts]
        added = {column_key(name).rpartition(".")[2] for urn in inputs for name in self._added(self._layouts[urn])}
        for mismatch in dict.fromkeys(mismatches(old, new, added, partial(self._schemas.input_type, model))):
            involved = {self._graph.urn(model, origin.table) for origin in mismatch.origins}
            parent = next((urn for urn in inputs if urn in involved), inputs[0])
            if mismatch.is_inferred and self._is_rewritten(model):
                if self._is_as_before(model, new, mismatch):
                    continue
                mismatch = replace(mismatch, is_sure=False)
            yield Misfit(model, parent, self._layouts[parent].root, mismatch)

    def _is_as_before(self, model: Model, new: Reliance, mismatch: Mismatch) -> bool:
        """Tell whether a reader that the change rewrites too has been fitted to the new columns."""
        earlier = self._succession.at_same_path(model)
        if not earlier or mismatch.cause == "name":
            return True
        with suppress(NotUnderstood):
            before = self._succession.before.analysis(earlier).outputs
            rows = [(before[name].row, output.row) for name, output in new.analysis.outputs.items() if name in before]
            return all(_sources(was).items() <= _sources(today).items() for was, today in rows)
        return False

    def _added(self, layout: _Layout) -> Iterator[str]:
        return (name for name, _ in layout.today.walk() if not layout.was.at(name) or layout.root.adds(name))

    def _pass_on(self, model: Model, old: Reliance, new: Reliance, root: Rebuilt, roots: set[str]) -> list[str]:
        """Note how a reader's own columns change. Return its table's id if its readers must be looked at."""
        entry = self._graph.entry(model)
        if not entry or entry.urn in roots:
            return []
        try:
            was, today = (self._graph.output_in(reliance.analysis, entry).row for reliance in (old, new))
        except NotUnderstood:
            return []
        known = self._layouts.get(entry.urn)
        if _names(was) == _names(today) or (known and (known.was, known.today) == (was, today)):
            return []
        self._layouts[entry.urn] = _Layout(was, today, root)
        return [entry.urn]


def _names(row: Value) -> list[str]:
    return [column_key(name) for name, _ in row.walk()]


def _sources(row: Value) -> dict[str, frozenset[Origin]]:
    return {column_key(name): value.origins for name, value in row.walk() if not value.fields}
