"""Pairs the models at the base with today's, through moves and renames."""

from functools import cached_property

from catalog_sync.lineage.graph import Graph
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.files import read_file
from catalog_sync.project.inventory import ModelTable
from catalog_sync.project.selection.selector import Selection


class Succession:
    def __init__(self, before: Graph, now: Graph, selection: Selection) -> None:
        self.before = before
        self.now = now
        self._selection = selection
        self._old = {model.stem: model for model in before.inventory.models if model.sql_path}
        self._new = {model.stem: model for model in now.inventory.models}
        self._moves = {stem(old): new and stem(new) for old, new in selection.moves.items()}

    def earlier_models(self) -> list[Model]:
        """List the models with SQL that the change selects, moves or deletes, as they were at the base."""
        picked = {pick.model.stem for pick in self._selection.picks if pick.reason != "catch-up"}
        return [self._old[key] for key in sorted((picked | self._moves.keys()) & self._old.keys())]

    def at_same_path(self, model: Model) -> Model | None:
        """Find the model that the base had in the place of one of today's."""
        return self._old.get(model.stem)

    def same_file(self, old: Model) -> Model | None:
        """Find today's model with an earlier one's file, wherever that has moved."""
        key = old.stem
        return self._new.get(self._moves.get(key) or key)

    def is_moved(self, old: Model) -> bool:
        return bool(self._moves.get(old.stem))

    def is_still_built(self, old: ModelTable) -> bool:
        # A new source says that somebody else builds the table now. One that was there before says nothing new.
        source = self.now.only_source(old.urn, old.name)
        if source and self.before.inventory.project.frameworks.has(source.path):
            return False
        return self.now.is_built(old.urn, old.name)

    def successor(self, old: ModelTable) -> ModelTable | None:
        """Find the model that builds the table today, or else the one that took the old model's place."""
        model = self.same_file(old.model) or self._new.get(old.model.stem)
        same_file = self.now.entry(model) if model else None
        if same_file and same_file.urn == old.urn:
            return same_file
        builder = self.now.builder(old.urn, old.name) if self.is_still_built(old) else None
        return builder or self.claims.get(old.urn) or same_file or self._by_text.get(_sql_of(self.before, old.model))

    @cached_property
    def _picked(self) -> list[ModelTable]:
        entries = [self.now.entry(pick.model) for pick in self._selection.picks if pick.reason != "catch-up"]
        return [entry for entry in entries if entry]

    @cached_property
    def claims(self) -> dict[str, ModelTable]:
        """The changed models that have `renamed_from`, by the id of the table that it names."""
        claims = {}
        for entry in self._picked:
            if entry.table and entry.table.renamed_from:
                old_name = entry.name.resolve(entry.table.renamed_from.value)
                claims[self.now.urn(entry.model, old_name)] = entry
        return claims

    @cached_property
    def _by_text(self) -> dict[bytes, ModelTable]:
        """The added models by their SQL, since Git sees no move to a file that it does not track yet."""
        added = (entry for entry in self._picked if entry.model.sql_path and entry.model.stem not in self._old)
        return {_sql_of(self.now, entry.model): entry for entry in added}


def _sql_of(graph: Graph, model: Model) -> bytes:
    if model.node:  # it is followed by its table
        return model.path.encode()
    return read_file(graph.inventory.project.root, model.sql_path or "")
