"""Compares what dbt or Dataform says today with what it says of the base commit."""

from collections.abc import Iterator
from functools import cache, cached_property

from catalog_sync.frameworks.seam import Node
from catalog_sync.git.commands import FileChange
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.table import TableName
from catalog_sync.project.discovery import Model
from catalog_sync.project.frameworks import Frameworks
from catalog_sync.project.project import Project
from catalog_sync.templates.moments import MOMENTS


class NodeChanges:
    def __init__(self, project: Project, base: str, changes: list[FileChange]) -> None:
        self._project, self._base, self._changes = project, base, changes
        self._now = project.frameworks
        self._changed_files = {change.new_path for change in changes}
        self.texts = cache(self._render_both)

    @cached_property
    def before(self) -> Frameworks:
        return self._project.frameworks_at(self._base)

    def _earlier(self, node: Node) -> Model | None:
        return self.before.models.get(node.key) or self.before.describing(node.table)

    def is_unknown(self, node: Node) -> bool:
        """Tell whether the base's graph could not be had, so that only Git can say what has changed."""
        return self.before.is_stand_in(node)

    def changes_text(self, node: Node) -> bool:
        earlier = self._earlier(node)
        return not (earlier and earlier.node) or _statements(earlier.node) != _statements(node)

    def may_change_text(self, node: Node) -> bool:
        places = (place for said in node.descriptions for place in (said.location, said.text_location))
        return self.is_unknown(node) and any(place.path in self._changed_files for place in places)

    def changes_table(self, node: Node) -> bool:
        """Tell whether a node is new, or now has another table, other inputs or no table."""
        earlier = self._earlier(node)
        old = earlier.node if earlier else None
        if not old or _identity(old) != _identity(node):
            return True
        return (self.is_unknown(node) or not node.has_sql) and not node.is_source and node.file in self._changed_files

    def changes_sql(self, node: Node) -> bool:
        if self.changes_table(node):
            return True
        old, new = self.texts(node.key)
        return old != new

    def _render_both(self, key: str) -> tuple[list[str], list[str]]:
        """Give a node's SQL before and after. Both are empty if they are known to be the same."""
        model = self._now.models[key]
        earlier = self._earlier(model.node) if model.node else None
        if not (model.node and model.node.has_sql and earlier and earlier.node):
            return [], []
        old_answer, answer = self.before.answer(earlier.node), self._now.answer(model.node)
        if old_answer is answer:
            return [], []
        fingerprints = old_answer.fingerprint(earlier.node), answer.fingerprint(model.node)
        functions = earlier.directory.sql.get("functions"), model.directory.sql.get("functions")
        if fingerprints[0] == fingerprints[1] and functions[0] == functions[1]:
            return [], []
        try:
            old, new = old_answer.render(earlier.node, MOMENTS), answer.render(model.node, MOMENTS)
        except NotUnderstood:
            return [], ["unknown"]
        return [text for side in old for text in side.texts], [text for side in new for text in side.texts]

    def moves(self) -> dict[str, str | None]:
        """Give today's key for each node that has moved, and None for each that is gone."""
        renames = {change.old_path: change.new_path for change in self._changes}
        moves = {}
        for key, earlier in self.before.models.items():
            if earlier.node and earlier.sql_path and not self._now.has(key):
                successor = self._now.describing(earlier.node.table)
                moves[key] = successor.sql_path if successor and successor.sql_path else renames.get(key)
        return moves

    def renamed_tables(self) -> dict[TableName, TableName]:
        """Give today's name for each table that the same model now builds under another one."""
        renamed = {}
        for key, earlier in self.before.models.items():
            model = self._now.models.get(key)
            if earlier.sql_path and earlier.node and model and model.node and model.node.table != earlier.node.table:
                renamed[earlier.node.table] = model.node.table
        return renamed

    def replaced(self) -> Iterator[tuple[Model, Model | None]]:
        """Yield each earlier model of which something else is said today, with today's if there is one."""
        moves = self.moves()
        for key, earlier in self.before.models.items():
            if not (earlier.node and self.before.describing(earlier.node.table) is earlier):
                continue
            model = self._now.describing(earlier.node.table) or self._now.models.get(moves.get(key) or key)
            if not (model and model.node and model.is_described):
                yield earlier, None
            elif (model.node.table, _statements(model.node)) != (earlier.node.table, _statements(earlier.node)):
                yield earlier, model


def _statements(node: Node) -> dict[str, object]:
    return {said.column: (said.text, said.keys) for said in node.descriptions if said.text or said.keys}


def _identity(node: Node) -> object:
    return node.table, node.why_no_table, set(node.inputs)
