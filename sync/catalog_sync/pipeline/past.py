"""What a change set, altered and took away. Earlier sidecars are matched to today's by URN, or else by path."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from catalog_sync.deciding.moves import old_names
from catalog_sync.model.problem import Effect, Location, Problem, SyncError, count, listing
from catalog_sync.model.table import Reason, Table, Target, Withdrawn, column_key
from catalog_sync.pipeline.run import borrowed_digest
from catalog_sync.project.discovery import is_yaml
from catalog_sync.project.inventory import Inventory
from catalog_sync.selection.diff import Former
from catalog_sync.selection.selector import Selection

_MOST_GUESSES = 20  # deleted sidecars that a new one is compared with


class Past:
    def __init__(self, inventory: Inventory, selection: Selection, catches_up: bool) -> None:
        self._inventory, self._project, self._catches_up = inventory, inventory.project, catches_up
        self._by_urn: dict[str, Former] = {}
        unnamed = set()  # the sidecars whose earlier table today's recipe cannot name
        for former in selection.formers:
            try:
                platform = self._project.platform(former.template)
                table, _ = self._project.shared_text.expand(former.table)
                self._by_urn[platform.urn(platform.name(self._with_project(table, former)))] = replace(
                    former, table=table
                )
            except SyncError:
                unnamed.add(former.new_path)
        self._gone = [former for urn, former in self._by_urn.items() if not inventory.describing(urn)]
        self._unreadable = unnamed | (selection.edited - {former.new_path for former in selection.formers})

    def _with_project(self, table: Table, former: Former) -> Table:
        """A sidecar that has just been given its `project_id` described the same table before."""
        if table.name.project or len(self._project.platform(former.template).projects) < 2:
            return table
        models = (model for model in self._inventory.models if model.yml_path == former.new_path)
        entry = next(filter(None, map(self._inventory.entry, models)), None)
        return replace(table, name=replace(table.name, project=entry.name.project)) if entry else table

    def annotate(self, target: Target, table: Table) -> Target:
        target = replace(target, borrowed_sha256=borrowed_digest(table))
        if not (former := self._by_urn.get(target.urn)):
            old_name = next((one.table.name for one in self._gone if one.new_path == target.yml_path), None)
            deleted = tuple(one.table.name for one in self._gone if not one.new_path and target.reason == "changed")
            # What a change to a broken sidecar altered is unknown, so it overwrites nobody's edit.
            altered: tuple[str, ...] | None = () if target.yml_path in self._unreadable else None
            if predecessor := self._predecessor(target, table):
                altered = tuple(_altered(predecessor.table, table))
            return replace(target, renamed_from=old_name, may_replace=deleted[:_MOST_GUESSES], altered=altered)
        return self.compared(target, former.table, table)

    def _predecessor(self, target: Target, table: Table) -> Former | None:
        """Find the sidecar that the change renamed, whose values it has not typed again."""
        if not table.renamed_from:
            return None
        platform = self._project.platform(target.template)
        return self._by_urn.get(platform.urn(target.name.resolve(table.renamed_from.value)))

    def compared(self, target: Target, old: Table, new: Table) -> Target:
        if (
            old.location.path != target.yml_path
            and old.without_defaults().content() == new.without_defaults().content()
        ):
            target = replace(target, reason="touched")
        removed = (old.content().keys() - new.content().keys()) | (
            old.without_defaults().content().keys() - new.without_defaults().content().keys()
        )
        before, after = ({column_key(one.name): one.name for one in side.columns} for side in (old, new))
        return replace(
            target,
            removed_keys=tuple(sorted(removed)),
            withdrawn=tuple(_withdrawn(old, new)) if target.reason == "changed" else (),
            is_untested=not (new.tests or old.tests or self._catches_up),
            altered=tuple(_altered(old, new)),
            unlisted_columns=tuple(name for key, name in before.items() if key not in after),
            listed_columns=tuple(name for key, name in after.items() if key not in before),
        )

    def removals(self, sidecars: set[str], withdrawn: list[Target]) -> Iterator[Problem]:
        """Say what stays in the catalog for each sidecar that is gone, unless its values are `withdrawn`."""
        paths = {target.yml_path for target in withdrawn}
        for table in (one.table for one in self._gone if one.new_path not in sidecars):
            texts = sum(bool(text.value) for text in table.descriptions().values())
            others = sorted({key.partition("/")[2] for key, values in table.content().items() if "/" in key and values})
            message = f"{table.name.dataset}.{table.name.table} no longer has a listed sidecar. "
            parts = [count(texts, "description")] * bool(texts) + [listing(others, 10)] * bool(others)
            how = f"with its {', its '.join(parts)}{',' * bool(others)} and all else" if parts else "as it is"
            kept = f"The catalog is left alone, and keeps the table {how}."
            fix = 'To clear them, keep the sidecar for one more run, with `external: true`, `""` and `[]`, '
            fix += "or set `on_removed: withdraw`."
            if table.location.path in paths:
                kept, fix = "What came from Git is taken back, and the table stays.", ""
            place = Location(table.location.path)
            yield Problem("sidecar-removed", message + kept, fix, place, "notice", effect=Effect.SIDECAR_REMOVED)

    def to_withdraw(self, with_history: bool) -> Iterator[Target]:
        """Yield each table whose sidecar is gone from a directory that has `on_removed: withdraw`."""
        project, inventory = self._project, self._inventory
        if not any(directory.withdraws for directory in project.config.directories):
            return
        sidecars = {model.path for model in inventory.models if model.yml_path}
        absent = (path for path in project.working_copy.absent_files if project.config.directory_of(path))
        # A sidecar that is broken, or that a sparse checkout has left out, may describe any of them.
        if len(sidecars) > len(inventory.described) or any(map(is_yaml, absent)):
            return
        # A table that another was renamed from is left as it is.
        kept = {one.urn for one in inventory.described} | {
            project.platform(one.template).urn(one.name.resolve(one.table.renamed_from.value))
            for one in inventory.described
            if one.table and one.table.renamed_from
        }
        gone: list[tuple[Table, str, Reason]] = [(one.table, one.template, "changed") for one in self._gone]
        gone += [(*one, "catch-up") for one in project.history.earlier_sidecars()] if with_history else []
        for table, template, reason in gone:
            path = table.location.path
            directory = project.config.directory_of(path)
            with suppress(SyncError):
                name = (platform := project.platform(directory.template if directory else template)).name(table)
                if (urn := platform.urn(name)) in kept:
                    continue
                kept.add(urn)  # only the table's last sidecar counts, since earlier ones may be in other directories
                # A file that is still there, and is no sidecar now, has only been excluded.
                if directory and directory.withdraws and (path in sidecars or not (project.root / path).exists()):
                    parts = name.project, name.dataset, name.table
                    yield Target(path, "", None, directory.template, *parts, urn, reason, False, altered=())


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
                if member.location.path == old.location.path and (member.value, member.detail) not in listed:
                    yield Withdrawn(key, member)
