"""What `import` and `draft` share: sidecars to create or add to, saved with the least change."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import unified_diff
from functools import cached_property
from os.path import lexists
from pathlib import Path

from catalog_sync.authoring.dbt_files import DbtFiles
from catalog_sync.frameworks.seam import Node, file_of
from catalog_sync.model.change import Json
from catalog_sync.model.kinds import Unwritable
from catalog_sync.model.problem import Exit, Location, Problem, SyncError, exit_code_of
from catalog_sync.model.results.commands import FileEdit, RemovedColumn, Written
from catalog_sync.model.table import Column, Table, TableName, column_key
from catalog_sync.model.warehouse import Platform
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.files import is_within, read_file, write_atomically
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.selection.selector import Selector, select
from catalog_sync.project.shared_text import REFERENCE
from catalog_sync.project.sidecars.reading import load_unchecked
from catalog_sync.project.sidecars.table import with_defaults
from catalog_sync.yamlio.editor import Extend, edit_yaml
from catalog_sync.yamlio.removal import remove_entries
from catalog_sync.yamlio.text import decode

HOLDS_SECRET = "it holds a secret of this run"
_WHAT_IS_EDITED = "Only plain text in dbt's YAML is edited, if nothing shares it and it is as dbt last read it"


class SidecarEdit:
    """A sidecar as it stands, and what is to change in it."""

    def __init__(
        self, path: str, content: bytes | None, table: Table, identity: Json, own: Table | None = None
    ) -> None:
        self.path = path
        self.content = content  # None if the file does not exist yet
        self.table = table  # with what dbt or Dataform says of it
        self.own = own or table  # without that
        self._identity = identity  # the keys that name the table in a new file
        self._listed = list(self.own.columns)
        self._indexes = {column_key(column.name): index for index, column in enumerate(self.own.columns)}
        self._columns: dict[str, Json] = {}  # the patch for each column, by its key
        self.block: Json = {}  # the patch for `table`
        self.unwanted: dict[int, Column] = {}  # the entries to remove, by their place in the list

    def listed(self, name: str) -> Column | None:
        """Return the column as the file has it now."""
        index = self._indexes.get(column_key(name))
        return None if index is None else self._listed[index]

    def is_elsewhere(self, place: Location) -> bool:
        """Tell whether a value is typed in the files of dbt or Dataform."""
        return place.path in self.table.framework_files

    def column(self, name: str) -> Json:
        """Return the patch for a column, which is listed from now on."""
        return self._columns.setdefault(column_key(name), {} if self.listed(name) else {"name": name})

    def remove(self, column: Column) -> None:
        self.unwanted[self._indexes[column_key(column.name)]] = column

    def describe(self, column: str, text: str) -> None:
        """Give a column a description, or the table if `column` is empty."""
        patch = self.column(column) if column else self.block
        patch["description"] = text

    def descriptions(self) -> int:
        """Count the new descriptions."""
        return sum("description" in patch for patch in (self.block, *self._columns.values()))

    def drop_descriptions(self, is_unwanted: Callable[[str], bool]) -> list[str]:
        """Take some new descriptions out again, and name their columns. The table's own has no name."""
        patches = {"": self.block, **self._columns}
        keys = [key for key, patch in patches.items() if is_unwanted(patch.get("description", ""))]
        for key in keys:
            del patches[key]["description"]
        return keys

    def patch(self, even_empty: bool) -> Json:
        """Return the patch for the whole file. With `even_empty`, a new file is made though it only names a table."""
        added = []
        changed = {}
        for key, column_patch in self._columns.items():
            if key not in self._indexes:
                added.append(column_patch)
            elif column_patch:
                changed[self._indexes[key]] = column_patch
        patch: Json = {}
        if self.block:
            patch["table"] = self.block
        if added or changed:
            patch["columns"] = Extend(added, changed)
        if self.content is None and (patch or even_empty):
            patch.pop("table", None)
            return {"version": 1, "table": self._identity | self.block, **patch}
        return patch


def typed_in(place: Location) -> str:
    return f"Git has it in {place.path}:{place.line}"


def text_replaced(text: str, place: Location) -> Problem:
    message = f"The catalog's value replaces one that no commit holds: {text}"
    return Problem("text-replaced", message, "Put it back if it is right.", place, "warning")


def is_literal(text: str) -> bool:
    """Tell whether a sidecar that held this text would read it back the same."""
    has_surrogate = any("\ud800" <= character <= "\udfff" for character in text)
    return not REFERENCE.search(text) and not has_surrogate


def sidecar_stem(key: str, is_source: bool) -> str:
    """Choose the path of a sidecar, without its extension. Those of a file that defines several tables get a folder."""
    file = file_of(key)
    if file == key:
        return stem(key)
    parts = key.removeprefix(f"{file}#").split(".", 1 if is_source else 0)
    folder = posixpath.join(posixpath.dirname(file), "sources") if is_source else stem(file)
    return posixpath.join(folder, *(re.sub(r"^\.|[^\w.-]", "_", part) for part in parts))


class SidecarWriter:
    """Opens and saves sidecars for a command, and gathers the files and problems that it reports."""

    def __init__(self, inventory: Inventory, dry_run: bool, into: Written | None = None) -> None:
        self.inventory = inventory
        self._project = inventory.project
        self._written = into or Written(dry_run)
        self._dbt_files = DbtFiles(self._project.root, self._written.dry_run)
        self._paths = {entry.urn: entry.model.path for entry in self.inventory.described}

    def add(self, *problems: Problem) -> None:
        for problem in problems:
            self._written.problems.append(replace(problem, message=self._project.secrets.redact(problem.message)))

    def select(self, paths: tuple[Path, ...]) -> list[Model]:
        selection = select(self.inventory, Selector(paths))
        self.add(*selection.problems)
        return [pick.model for pick in selection.picks]

    @contextmanager
    def attempt(self, path: str) -> Iterator[None]:
        """Report an error in this file, and go on with the others."""
        try:
            yield
        except SyncError as error:
            if error.exit_code != Exit.FILES:
                raise
            for problem in error.problems:
                self.add(replace(problem, location=problem.location or Location(path)))

    def open(self, model: Model, name: TableName) -> SidecarEdit:
        """Open a model's sidecar, or start one for the table `name` if it has none."""
        root = self._project.root
        if model.yml_path and lexists(root / model.yml_path):
            content = read_file(root, model.yml_path)
            table = self._project.valid_sidecar(model.yml_path, content)
            own = load_unchecked(model.yml_path, content, model.defaults) if table.framework_files else None
            return SidecarEdit(model.yml_path, content, table, {}, own)
        path, is_beside = self._free_path(model)
        directory = self._project.config.directory_of(path) or model.directory
        defaults = directory.defaults_for(path)
        own = with_defaults(Table(name, Location(path)), defaults)
        platform = self._project.named_platform(directory.template)
        name = platform.name(own)
        first_path = self._paths.setdefault(platform.urn(name), path)
        if first_path not in (path, model.path):
            fix = "Keep one sidecar, beside the file that builds it. Put files that only update it under `exclude`."
            raise SyncError("duplicate-table", f"{name} is already described in {first_path}.", fix)
        identity = _identity(defaults.name, name, platform)
        if not (model.sql_path and is_beside):
            identity["external"] = True
        table = self._project.valid_sidecar(model.path) if model.node and model.is_described else own
        return SidecarEdit(path, None, table, identity, own)

    def _free_path(self, model: Model) -> tuple[str, bool]:
        """Choose a new sidecar's path, and tell whether it is beside the model's own file.

        A file that already has the usual name is another tool's.
        """
        start = self._stem_for(model, model.node) if model.node else stem(model.path)
        for path in (f"{start}.yml", f"{start}.yaml"):
            if not (lexists(self._project.root / path) or model.directory.layout.hides(path)):
                return path, start == stem(model.path)
        raise SyncError("not-edited", "Both names that its sidecar could have are taken or excluded.", "Free one.")

    def _stem_for(self, model: Model, node: Node) -> str:
        start = sidecar_stem(node.key, node.is_source)
        if self._project.config.directory_of(start) and not any(is_within(start, folder) for folder in self._packages):
            return start
        # Beside a seed outside the listed directories it would not be found, and in a package it would not last.
        return posixpath.normpath(f"{model.directory.path}/{node.table.dataset}/{node.table.table}")

    @cached_property
    def _packages(self) -> list[str]:
        folders = []
        for project in self._project.frameworks.projects:
            names = project.framework.package_folders(self._project.root / project.folder)
            folders += [posixpath.normpath(f"{project.folder}/{name}") for name in names]
        return folders

    def describe_elsewhere(self, sidecar: SidecarEdit, column: str, text: str) -> None:
        """Change a description that dbt or Dataform has, where it is typed. Raise `Unwritable` if that cannot be."""
        old = sidecar.table.descriptions()[column_key(column)]
        model = self._project.frameworks.describing(sidecar.table.name)
        said = model.node.descriptions if model and model.node else ()
        description = next((each for each in said if column_key(each.column) == column_key(column)), None)
        if self._project.secrets.is_in(text):
            raise Unwritable(text, HOLDS_SECRET)
        if not (description and description.steps and description.text_location == old.location):
            raise Unwritable(text, f"{typed_in(old.location)}. {_WHAT_IS_EDITED}")
        try:
            self._dbt_files.describe(description, text)
        except SyncError as error:
            raise Unwritable(text, f"{typed_in(old.location)}. {str(error).rstrip('.')}") from None
        self._written.descriptions += 1
        if not self._dbt_files.is_committed(description):
            self.add(text_replaced(old.value, old.location))

    def save(self, sidecar: SidecarEdit, even_empty: bool = False) -> list[RemovedColumn]:
        """Write the sidecar if anything changes in it, and return the entries that were removed."""
        for column in sidecar.drop_descriptions(self._project.secrets.is_in):
            subject = f"The description of `{column}`" if column else "The table's description"
            message = f"{subject} was left out: {HOLDS_SECRET}."
            fix = "Take the secret out of it, and run again."
            self.add(Problem("not-imported", message, fix, Location(sidecar.path), "warning"))
        patch = sidecar.patch(even_empty)
        edited = edit_yaml(sidecar.path, sidecar.content, patch) if patch else sidecar.content or b""
        edited, removed = self._without_unwanted(sidecar, edited)
        if not (patch or removed):
            return []
        self._dbt_files.hide(sidecar.path)  # first, so that dbt never finds a sidecar that is not listed
        if not self._written.dry_run:
            self._write(sidecar, edited)
        self._report(sidecar.path, sidecar.content, edited)
        self._written.descriptions += sidecar.descriptions()
        return removed

    def _report(self, path: str, before: bytes | None, after: bytes) -> None:
        diff = _diff(path, before, after) if self._written.dry_run else ""
        self._written.files.append(FileEdit(path, before is None, diff, after if diff else b""))

    def _without_unwanted(self, sidecar: SidecarEdit, content: bytes) -> tuple[bytes, list[RemovedColumn]]:
        if not sidecar.unwanted:
            return content, []
        content, entries = remove_entries(sidecar.path, content, "columns", sidecar.unwanted.keys())
        removed = []
        for index, column in sorted(sidecar.unwanted.items()):
            if entry := entries.get(index):
                values = {key: value for key, value in entry.data.items() if key != "name"}
                removed.append(RemovedColumn(column.name, column.location, values, entry.comments))
            else:
                message = f"`{column.name}` is gone, but its entry stays, since an alias elsewhere uses its anchor."
                fix = "Move the anchor and its value to where it is used, and run again."
                self.add(Problem("not-pruned", message, fix, column.location, "warning"))
        return content, removed

    def _write(self, sidecar: SidecarEdit, edited: bytes) -> None:
        file = self._project.root / sidecar.path
        on_disk = file.read_bytes() if file.exists() else None
        if on_disk != sidecar.content:
            raise SyncError("not-edited", "This file was saved by something else meanwhile.", "Run again.")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, edited)

    def finish(self) -> Written:
        for change in self._dbt_files.changes():
            self._report(*change)
        self._written.exit_code = exit_code_of(self._written.problems)
        return self._written


def _identity(defaults: TableName, name: TableName, platform: Platform) -> Json:
    """Return the keys by which a new sidecar names its table. A project or dataset that is implied is left out."""
    implied_projects = [defaults.project] if defaults.project else platform.projects or [""]
    identity: Json = {}
    if implied_projects != [name.project]:
        identity["project_id"] = name.project
    if name.dataset != defaults.dataset:
        identity["dataset_id"] = name.dataset
    identity["name"] = name.table
    return identity


def _diff(path: str, before: bytes | None, after: bytes) -> str:
    old_lines = decode(path, before or b"", "replace").splitlines()
    new_lines = decode(path, after, "replace").splitlines()
    lines = unified_diff(old_lines, new_lines, f"a/{path}" if before else "/dev/null", f"b/{path}", lineterm="")
    return "".join(f"{line}\n" for line in lines)
