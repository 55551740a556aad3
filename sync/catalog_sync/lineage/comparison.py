"""Compares the models before and after a change, for every rule that judges a change."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, cached_property

from catalog_sync.git.commands import Git
from catalog_sync.lineage.graph import Graph
from catalog_sync.lineage.snapshot import graph_at
from catalog_sync.lineage.succession import Succession
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import column_key
from catalog_sync.project.discovery import Model, is_sql
from catalog_sync.project.files import read_file
from catalog_sync.project.selection.selector import Selection
from catalog_sync.project.selection.shared_inputs import SharedInputs
from catalog_sync.sql.value import Value
from catalog_sync.yamlio.text import decode


class Comparison:
    """Reads no more of the base commit than a question needs, since most changes alter no SQL."""

    def __init__(self, now: Graph, selection: Selection, closing: ExitStack) -> None:
        """`closing` deletes the copy of the base commit, if one is made."""
        self.now, self.selection, self._closing = now, selection, closing
        self._project = now.inventory.project
        self._git = Git(self._project.root)
        self._changes = {change.new_path: change for change in selection.changes if change.new_path}
        self._shared = SharedInputs(self._project.root, self._git, selection.changes)
        self._is_rewritten = cache(self._compare_texts)
        self._with_other_values: dict[str, bool] = {}

    @cached_property
    def rebuilt(self) -> list[Model]:
        """The selected models whose SQL counts as changed."""
        picks = [pick for pick in self.selection.picks if pick.model.sql_path and pick.reason != "catch-up"]
        return [pick.model for pick in picks if pick.sql_changed or self._gets_other_values(pick.model)]

    def rewrites(self, model: Model) -> bool:
        """Tell whether the change alters more than comments and whitespace, in a model's SQL or in what it uses."""
        if not model.sql_path:
            return False
        dialect = self._project.platform(model.directory.template).dialect
        if model.node and (nodes := self.selection.nodes):
            return nodes.changes_table(model.node) or _differ(*nodes.texts(model.node.key), dialect)
        changed = (self._changes.keys() & {model.sql_path}) | self._shared.changed_includes(model.sql_path)
        return any(self._is_rewritten(path, dialect) for path in changed) or self._gets_other_values(model)

    def _gets_other_values(self, model: Model) -> bool:
        """Tell whether a change under `sql` in datasets.yml gives the model other SQL."""
        if not (self.selection.changes_config and self.selection.base) or model.node:
            return False
        config = self._project.history.config_at(self.selection.base)
        directory = config and config.directory_of(model.path)
        if not directory or directory.sql == model.directory.sql:
            return False
        if model.path not in self._with_other_values:
            earlier = replace(model, directory=replace(model.directory, sql=directory.sql))
            self._with_other_values[model.path] = self._rendered(earlier) != self._rendered(model)
        return self._with_other_values[model.path]

    def _rendered(self, model: Model) -> object:
        try:
            return self.now.render(model), model.directory.sql.get("default_dataset")
        except NotUnderstood as error:
            return str(error)

    @cached_property
    def succession(self) -> Succession:
        """Opens the whole project as it was at the base."""
        before = self._closing.enter_context(graph_at(self._project, self.selection.base or "HEAD"))
        return Succession(before, self.now, self.selection)

    def drops(self, model: Model, column: str) -> bool:
        """Tell whether a model's SQL is known to have produced a column at the base, and no longer to do so."""
        entry = self.now.entry(model) if self.selection.base and self._may_alter_columns else None
        if not entry or self.now.known_columns(entry).at(column) is not None:
            return False
        return any(column_key(name) == column_key(column) for name, _ in self.earlier_columns(model).walk())

    @cached_property
    def _may_alter_columns(self) -> bool:
        return bool(self.rebuilt or self.selection.moves)

    def earlier_columns(self, model: Model) -> Value:
        """Return what one of today's models produced at the base, as far as that is known."""
        with suppress(SyncError, OSError):
            succession = self.succession
            moved = (old for old in succession.earlier_models() if succession.same_file(old) == model)
            old_model = succession.at_same_path(model) or next(moved, None)
            if entry := succession.before.entry(old_model) if old_model else None:
                return succession.before.known_columns(entry)
        return Value()

    def may_lose_something(self) -> bool:
        """Rule out a change that only edits what sidecars say."""
        selection = self.selection
        if self.rebuilt or selection.moves or selection.changes_config:
            return True
        old_names = {earlier.new_path: earlier.table.name for earlier in selection.earlier_sidecars}
        for pick in selection.picks:
            entry = self.now.inventory.entry(pick.model) if pick.model.path in old_names else None
            if entry and entry.table and entry.table.name != old_names[pick.model.path]:
                return True
        return False

    def _compare_texts(self, path: str, dialect: str) -> bool:
        from catalog_sync.sql.syntax.formatting import is_reformatted  # sqlglot takes long to import

        change = self._changes[path]
        if change.old_blob:
            with suppress(SyncError):
                return not is_reformatted(self._text(path, change.old_blob), self._text(path, change.new_blob), dialect)
        return True

    def _text(self, path: str, blob: str | None) -> str:
        """Read a version of a file. With no blob, it is the one in the working tree."""
        if blob:
            content = self._sql_blobs.get(blob) or self._git.read_blobs([blob])[blob]
        else:
            content = read_file(self._project.root, path)
        return decode(path, content, "replace")

    @cached_property
    def _sql_blobs(self) -> dict[str, bytes]:
        blobs: list[str] = []
        for path, change in self._changes.items():
            if is_sql(path) and change.old_blob:
                blobs += filter(None, [change.old_blob, change.new_blob])
        return self._git.read_blobs(blobs)


def _differ(old: list[str], new: list[str], dialect: str) -> bool:
    """Tell whether two sets of renderings differ in more than comments and whitespace."""
    from catalog_sync.sql.syntax.formatting import is_reformatted  # sqlglot takes long to import

    return len(old) != len(new) or not all(is_reformatted(*pair, dialect) for pair in zip(old, new, strict=True))
