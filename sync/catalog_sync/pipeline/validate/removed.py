"""Deals with the tables whose sidecars are gone: says what stays, or picks them for `on_removed: withdraw`."""

from collections.abc import Iterator
from contextlib import suppress

from catalog_sync.model.problem import Location, Problem, SyncError, count, listing
from catalog_sync.model.table import Reason, Table, Target
from catalog_sync.project.discovery import is_yaml
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.selection.diff import EarlierSidecar


def removal_notices(inventory: Inventory, gone: list[EarlierSidecar], withdrawn: list[Target]) -> Iterator[Problem]:
    """Say what stays in the catalog for each sidecar that is gone, unless its values are `withdrawn`."""
    sidecars = {model.path for model in inventory.models if model.is_described}
    withdrawn_paths = {target.yml_path for target in withdrawn}
    for earlier in gone:
        if earlier.new_path in sidecars:
            continue
        table = earlier.table
        is_node = table.location.path in table.framework_files
        if is_node and not table.without_defaults().content():
            continue
        message = f"{table.name.dataset}.{table.name.table} "
        message += "is no longer one of the project's tables. " if is_node else "no longer has a listed sidecar. "
        if table.location.path in withdrawn_paths:
            message += "What came from Git is taken back, and the table stays."
            fix = ""
        else:
            message += f"The catalog is left alone, and keeps the table {_what_stays(table)}."
            fix = 'To clear them, keep the sidecar for one more run, with `external: true`, `""` and `[]`, '
            fix = "" if is_node else f"{fix}or set `on_removed: withdraw`."
        yield Problem("sidecar-removed", message, fix, Location(table.location.path), "notice")


def _what_stays(table: Table) -> str:
    texts = sum(bool(text.value) for text in table.descriptions().values())
    others = sorted({key.partition("/")[2] for key, values in table.content().items() if "/" in key and values})
    if texts and others:
        return f"with its {count(texts, 'description')}, its {listing(others, 10)}, and all else"
    if others:
        return f"with its {listing(others, 10)}, and all else"
    return f"with its {count(texts, 'description')} and all else" if texts else "as it is"


def tables_to_withdraw(inventory: Inventory, gone: list[EarlierSidecar], with_history: bool) -> Iterator[Target]:
    """Yield each table whose sidecar is gone from a directory that has `on_removed: withdraw`."""
    project = inventory.project
    if not any(directory.withdraws for directory in project.config.directories):
        return
    sidecars = {model.path for model in inventory.models if model.is_described}
    absent = (path for path in project.working_copy.absent_files if project.config.directory_of(path))
    # A sidecar that is broken, or that a sparse checkout has left out, may describe any of them.
    if len(sidecars) > len(inventory.described) or any(map(is_yaml, absent)):
        return
    seen = _tables_in_use(inventory)
    candidates: list[tuple[Table, str, Reason]] = [(earlier.table, earlier.template, "changed") for earlier in gone]
    if with_history:
        candidates += [(table, template, "catch-up") for table, template in project.history.earlier_sidecars()]
    for table, template, reason in candidates:
        path = table.location.path
        directory = project.config.directory_of(path)
        with suppress(SyncError):
            platform = project.platform(directory.template if directory else template)
            name = platform.name(table)
            if (urn := platform.urn(name)) in seen:
                continue
            seen.add(urn)  # only the table's last sidecar counts, since earlier ones may be in other directories
            # A file that is still there, and is no sidecar now, has only been excluded.
            is_gone = path in sidecars or path in table.framework_files or not (project.root / path).exists()
            if directory and project.config.withdraws_from(table) and is_gone:
                parts = name.project, name.dataset, name.table
                yield Target(path, "", None, directory.template, *parts, urn, reason, False, altered=())


def _tables_in_use(inventory: Inventory) -> set[str]:
    """List the ids of the tables that have a sidecar, and of those that a `renamed_from` names."""
    urns = set()
    for entry in inventory.described:
        urns.add(entry.urn)
        if entry.table and entry.table.renamed_from:
            old_name = entry.name.resolve(entry.table.renamed_from.value)
            urns.add(inventory.project.platform(entry.template).urn(old_name))
    return urns
