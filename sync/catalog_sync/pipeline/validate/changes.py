"""Compares each sidecar with what it was at the base. The two are matched by their table, or else by their path."""

from collections.abc import Iterator
from dataclasses import replace

from catalog_sync.deciding.moves import old_names
from catalog_sync.frameworks.seam import file_of
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import Table, Target, Withdrawn, column_key
from catalog_sync.pipeline.saved_tasks import borrowed_digest
from catalog_sync.project.inventory import Inventory, ModelTable
from catalog_sync.project.selection.diff import EarlierSidecar
from catalog_sync.project.selection.selector import Selection

_MOST_GUESSES = 20  # deleted sidecars that a new one is compared with


class SidecarChanges:
    def __init__(self, inventory: Inventory, selection: Selection, catches_up: bool) -> None:
        self._inventory, self._project, self._catches_up = inventory, inventory.project, catches_up
        self._by_urn: dict[str, EarlierSidecar] = {}
        # The sidecars whose earlier version is broken, or has a table that today's recipe cannot name.
        self._unreadable: set[str | None] = set(selection.edited)
        self._unreadable -= {earlier.new_path for earlier in selection.earlier_sidecars}
        for earlier in selection.earlier_sidecars:
            try:
                platform = self._project.platform(earlier.template)
                table, _ = self._project.shared_text.expand(earlier.table)
                urn = platform.urn(platform.name(self._with_project(table, earlier)))
                self._by_urn[urn] = replace(earlier, table=table)
            except SyncError:
                self._unreadable.add(earlier.new_path)
        # The earlier sidecars of the tables that have none today.
        self.gone = [earlier for urn, earlier in self._by_urn.items() if not self._is_described(urn, earlier)]

    def _is_described(self, urn: str, earlier: EarlierSidecar) -> bool:
        """A source that names the table does not take the place of the sidecar of a model that built it."""
        tables = [entry.table for entry in self._inventory.describing(urn)]
        return any(earlier.table.external or not (table and table.is_source) for table in tables)

    def _with_project(self, table: Table, earlier: EarlierSidecar) -> Table:
        """Give an earlier sidecar today's `project_id`, since adding that key names no other table."""
        if table.name.project or len(self._project.platform(earlier.template).projects) < 2:
            return table
        for model in self._inventory.models:
            if model.yml_path == earlier.new_path and (entry := self._inventory.entry(model)):
                return replace(table, name=replace(table.name, project=entry.name.project))
        return table

    def concerns(self, entry: ModelTable) -> bool:
        """Tell whether the change edits, moves or deletes a sidecar that had this table or this path."""
        path = entry.model.path
        return entry.urn in self._by_urn or path in self._unreadable or any(gone.new_path == path for gone in self.gone)

    def annotate(self, target: Target, table: Table) -> Target:
        """Add to a target what the change did to its sidecar."""
        # The tests that the catalog has for a source may be those of the project that builds it.
        is_untested = table.is_source and not table.tests
        target = replace(target, borrowed_sha256=borrowed_digest(table), is_untested=is_untested)
        if earlier := self._by_urn.get(target.urn):
            return self.compared(target, earlier.table, table)
        old_name = next((gone.table.name for gone in self.gone if gone.new_path == target.yml_path), None)
        deleted = [gone.table.name for gone in self.gone if not gone.new_path and target.reason == "changed"]
        altered: tuple[str, ...] | None = None
        if predecessor := self._predecessor(target, table):
            altered = tuple(_altered(predecessor.table, table))
        elif target.yml_path in self._unreadable:
            altered = ()  # what a change to a broken sidecar altered is unknown, so it overwrites nobody's edit
        return replace(target, renamed_from=old_name, may_replace=tuple(deleted[:_MOST_GUESSES]), altered=altered)

    def earlier(self, target: Target, table: Table) -> EarlierSidecar | None:
        """Find what a sidecar was at the base, if the change edits, moves or renames it."""
        in_same_file = (gone for gone in self.gone if gone.new_path == target.yml_path)
        return self._by_urn.get(target.urn) or self._predecessor(target, table) or next(in_same_file, None)

    def _predecessor(self, target: Target, table: Table) -> EarlierSidecar | None:
        """Find the sidecar that the change renamed, whose values it has not typed again."""
        if not table.renamed_from:
            return None
        platform = self._project.platform(target.template)
        return self._by_urn.get(platform.urn(target.name.resolve(table.renamed_from.value)))

    def compared(self, target: Target, old: Table, new: Table) -> Target:
        """Add to a target how two versions of its sidecar, or of a dataset's entry, differ."""
        own_before, own_after = old.without_defaults().content(), new.without_defaults().content()
        if old.location.path != file_of(target.yml_path) and own_before == own_after:  # it was only moved
            target = replace(target, reason="touched")
        removed = (old.content().keys() - new.content().keys()) | (own_before.keys() - own_after.keys())
        before = {column_key(column.name): column.name for column in old.columns}
        after = {column_key(column.name): column.name for column in new.columns}
        return replace(
            target,
            removed_keys=tuple(sorted(removed)),
            withdrawn=tuple(_withdrawn(old, new)) if target.reason == "changed" else (),
            is_untested=not (new.tests or old.tests or (self._catches_up and not new.is_source)),
            altered=tuple(_altered(old, new)),
            unlisted_columns=tuple(name for key, name in before.items() if key not in after),
            listed_columns=tuple(name for key, name in after.items() if key not in before),
        )


def _altered(old: Table, new: Table) -> Iterator[str]:
    """Yield the single values that the change typed. Shared text is filled in as it is today on both sides."""
    before = old.without_defaults().texts()
    old_names_before = old_names(old)
    old_keys = {key: name for key, name in old_names(new).items() if old_names_before.get(key) != name}
    for key, text in new.without_defaults().texts().items():
        was = before.get(old_keys.get(key, key))
        if not was or was.value != text.value:
            yield key


def _withdrawn(old: Table, new: Table) -> Iterator[Withdrawn]:
    """Yield what the sidecar itself no longer lists. A change of defaults never removes somebody else's value."""
    lists = new.all_lists()
    for key, members in old.all_lists().items():
        if key in lists and key.removeprefix("/") not in new.inherited:
            listed = {(member.value, member.detail) for member in lists[key]}
            for member in members:
                if old.is_own(member.location) and (member.value, member.detail) not in listed:
                    yield Withdrawn(key, member)
