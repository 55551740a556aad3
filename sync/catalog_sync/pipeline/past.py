"""What a change took away. Earlier sidecars are matched to today's by URN, and only failing that by path."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from catalog_sync.model.problem import Effect, Location, Problem, SyncError, count
from catalog_sync.model.table import Table, Target, Withdrawn
from catalog_sync.pipeline.run import borrowed_digest
from catalog_sync.repo.inventory import Inventory
from catalog_sync.repo.project import Project
from catalog_sync.repo.selection import Former


class Past:
    def __init__(self, project: Project, formers: list[Former], inventory: Inventory, catches_up: bool) -> None:
        self._catches_up = catches_up
        self._by_urn: dict[str, Former] = {}
        for former in formers:
            with suppress(SyncError):
                platform = project.platform(former.template)
                table, _ = project.shared_text.expand(former.table)
                self._by_urn[platform.urn(platform.name(table))] = replace(former, table=table)
        self._gone = [former for urn, former in self._by_urn.items() if not inventory.describing(urn)]

    def annotate(self, target: Target, table: Table) -> Target:
        target = replace(target, borrowed_sha256=borrowed_digest(table))
        if not (former := self._by_urn.get(target.urn)):
            old_name = next((one.table.name for one in self._gone if one.new_path == target.yml_path), None)
            return replace(target, renamed_from=old_name)
        old, new = former.table.content(), table.content()
        is_moved = former.table.location.path != target.yml_path
        if is_moved and former.table.without_defaults().content() == table.without_defaults().content():
            target = replace(target, reason="touched")
        withdrawn = tuple(_withdrawn(former.table, table)) if target.reason == "changed" else ()
        removed = tuple(sorted(old.keys() - new.keys()))
        is_untested = not (table.tests or former.table.tests or self._catches_up)
        return replace(target, removed_keys=removed, withdrawn=withdrawn, is_untested=is_untested)

    def removals(self, sidecars: set[str]) -> Iterator[Problem]:
        for former in self._gone:
            if former.new_path not in sidecars:
                table = former.table
                texts = count(sum(bool(text.value) for text in table.descriptions().values()), "description")
                message = f"{table.name.dataset}.{table.name.table} no longer has a listed sidecar. "
                message += f"The catalog is left alone, and keeps the table with its {texts} and all else."
                fix = 'To clear them, keep the sidecar for one more run, with `external: true`, `""` and `[]`.'
                place = Location(table.location.path)
                yield Problem("sidecar-removed", message, fix, place, "notice", effect=Effect.SIDECAR_REMOVED)


def _withdrawn(old: Table, new: Table) -> Iterator[Withdrawn]:
    """Yield what the sidecar itself no longer lists. A change of defaults never removes somebody else's value."""
    lists = new.all_lists()
    for key, members in old.all_lists().items():
        if key in lists and key.removeprefix("/") not in new.inherited:
            listed = {(member.value, member.detail) for member in lists[key]}
            for member in members:
                if member.location.path == old.location.path and (member.value, member.detail) not in listed:
                    yield Withdrawn(key, member)
