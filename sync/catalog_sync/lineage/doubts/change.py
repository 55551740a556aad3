"""Finds the descriptions that one change puts in doubt: in the models that it rewrites, and in copies downstream."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from catalog_sync.lineage.comparison import Comparison
from catalog_sync.lineage.copies import Copies
from catalog_sync.lineage.doubts.formulas import ChangedModel, earlier_key, is_left_to_fields, sidecar_of
from catalog_sync.lineage.doubts.wording import as_problem, level_for, not_compared, place_of, short_name
from catalog_sync.lineage.graph import Graph
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import Doubt, Level, Problem, Rewrite, SyncError
from catalog_sync.model.record import Source
from catalog_sync.model.results.view import view
from catalog_sync.model.state import TableState
from catalog_sync.model.table import Table, column_key
from catalog_sync.project.discovery import Model
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.sidecars.from_framework import described_by


class Doubts:
    def __init__(self, comparison: Comparison, level: Level | None = None) -> None:
        """`level` takes the place of the rule's own."""
        self._comparison, self._graph = comparison, comparison.now
        self._project = comparison.now.inventory.project
        self._level = level
        self._copies = Copies(self._graph)
        self._earlier: dict[str, Model] = {}  # what each changed model was at the base, by its id today
        self._not_compared: list[tuple[ModelTable, str]] = []

    @cached_property
    def _changed(self) -> dict[str, ChangedModel]:
        comparison = self._comparison
        is_on = self._level or any(map(level_for, self._graph.inventory.models))
        if not (comparison.selection.base and is_on):
            return {}
        rewritten = {model.path for model in comparison.rebuilt if comparison.rewrites(model)}
        if not rewritten:
            return {}
        succession, changed = comparison.succession, {}
        renamed = comparison.selection.nodes.renamed_tables() if comparison.selection.nodes else {}
        for model in succession.earlier_models():
            old = succession.before.entry(model)
            new = succession.successor(old) if old else None
            if not (new and new.model.path in rewritten) or (new.urn in self._earlier and model.name != new.model.name):
                continue
            self._earlier[new.urn] = model
            try:
                changed[new.urn] = ChangedModel(self._graph, new, succession.before.script(model), renamed)
            except (NotUnderstood, SyncError) as error:
                self._not_compared.append((new, str(error).rstrip(".")))
        return changed

    @cached_property
    def tables(self) -> dict[str, ModelTable]:
        """The tables that may have a description in doubt, by their ids."""
        changed = {urn: model.entry for urn, model in self._changed.items()}
        copies = self._copies.downstream(changed.values(), lambda urn, key: bool(self._changed[urn].rewrites(key)))
        return changed | copies

    def in_sidecars(self) -> Iterator[Problem]:
        for entry in self.tables.values():
            if sidecar := sidecar_of(self._graph, entry.model):
                names = {column_key(column.name): column.name for column in sidecar.columns}
                texts = {names.get(key, ""): text.value for key, text in sidecar.descriptions().items()}
                yield from self._problems(entry, sidecar, texts, is_in_catalog=False)
        edited = {pick.model.path for pick in self._comparison.selection.picks if pick.sidecar_changed}
        for entry, reason in self._not_compared:
            level = self._level or level_for(entry.model)
            if level and _has_texts(self._graph, entry.model) and entry.model.path not in edited:
                yield not_compared(entry, reason, level)

    def in_catalog(self, state: TableState) -> Iterator[Problem]:
        """Check the texts that only the catalog has. An inherited one follows its source, and so needs no check."""
        entry = self.tables[state.urn]
        sidecar = sidecar_of(self._graph, entry.model)
        described = sidecar.descriptions() if sidecar else {}
        texts = {}
        for key, shown in view(state).descriptions().items():
            if key not in described and not (shown.source == "edited" and state.filled_from(key) is Source.INHERITED):
                texts[shown.name if key else ""] = shown.description.strip()
        yield from self._problems(entry, sidecar, texts, is_in_catalog=True)

    def _problems(
        self, entry: ModelTable, sidecar: Table | None, texts: Mapping[str, str], is_in_catalog: bool
    ) -> Iterator[Problem]:
        """`texts` are by the column's name, with the table's own under the empty one."""
        level = self._level or level_for(entry.model)
        described = [column_key(name) for name, text in texts.items() if text]
        causes = {key: cause for key in described if level and (cause := self._cause(entry, key))}
        if not (level and causes):
            return

        def rewrites(key: str) -> Iterable[Rewrite]:
            return causes[key][0].rewrites(causes[key][1]) if key in causes else ()

        answered = self._answered(entry, sidecar, causes, is_in_catalog)
        for name, text in texts.items():
            key = column_key(name)
            if key not in causes or key in answered or is_left_to_fields(key, causes, rewrites):
                continue
            model, source_key = causes[key]
            is_copy = (model.entry.urn, source_key) != (entry.urn, key)
            source, source_column = short_name(model.entry.name), source_key if is_copy else name
            path = entry.model.path
            doubt = Doubt(name, text, path, source, source_column, model.rewrites(source_key), is_copy, is_in_catalog)
            yield as_problem(doubt, entry, place_of(self._project, entry.model, sidecar, key), level)

    def _cause(self, entry: ModelTable, key: str) -> tuple[ChangedModel, str] | None:
        """Find the nearest column with a changed formula, among this one and those that it is a copy of."""
        waiting = [(entry.urn, key)]
        seen = set(waiting)
        for urn, column in waiting:
            if (model := self._changed.get(urn)) and model.rewrites(column):
                return model, column
            sources = self._copies.sources(self.tables[urn], column) if column else []
            waiting += [source for source in sources if source[0] in self.tables and source not in seen]
            seen.update(sources)
        return None

    def _answered(self, entry: ModelTable, sidecar: Table | None, keys: Iterable[str], is_in_catalog: bool) -> set[str]:
        """Pick the descriptions for which the change gives a new text or a new `confirmed`."""
        if not sidecar:
            return set()
        earlier = self._earlier_sidecar(entry)
        before, now = earlier.statements() if earlier else {}, sidecar.statements()
        answered = set()
        for key in keys:
            old_key = key if key in before else earlier_key(sidecar, key)
            (old_text, old_confirmed), (text, confirmed) = before.get(old_key, (None, None)), now.get(key, (None, None))
            # Deleting a key says nothing of the text, which the catalog keeps.
            if confirmed not in (None, old_confirmed) or (text != old_text and not is_in_catalog):
                answered.add(key)
        return answered

    def _earlier_sidecar(self, entry: ModelTable) -> Table | None:
        succession = self._comparison.succession
        model = self._earlier.get(entry.urn) or succession.at_same_path(entry.model)
        if not model and (builder := succession.before.builder(entry.urn, entry.name)):
            model = builder.model
        if not model:
            return None
        base, docs = self._comparison.selection.base or "HEAD", succession.before.inventory.project.config.docs
        sidecar = self._project.earlier_tables.sidecar(base, model.yml_path, docs) if model.yml_path else None
        return described_by(model.node, None, sidecar)[0] if model.node else sidecar


def _has_texts(graph: Graph, model: Model) -> bool:
    return bool(model.yml_path or ((table := sidecar_of(graph, model)) and table.descriptions()))
