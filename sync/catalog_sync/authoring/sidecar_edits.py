"""What `import` and `draft` share: sidecars to create or add to, saved with the least change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import unified_diff
from os.path import lexists
from pathlib import Path

from catalog_sync.model.change import Json
from catalog_sync.model.problem import Exit, Location, Problem, SyncError, exit_code_of
from catalog_sync.model.results.commands import FileEdit, Written
from catalog_sync.model.table import Column, Table, TableName, column_key
from catalog_sync.project.discovery import Model, stem
from catalog_sync.project.files import read_file, write_atomically
from catalog_sync.project.inventory import Inventory
from catalog_sync.project.shared_text import REFERENCE
from catalog_sync.project.sidecars.table import with_defaults
from catalog_sync.selection.selector import Selector, select
from catalog_sync.yamlio.editor import Extend, edit_yaml
from catalog_sync.yamlio.text import decode

HOLDS_SECRET = "it holds a secret of this run"


class SidecarEdit:
    """A sidecar as it stands, and what is to change in it."""

    def __init__(self, path: str, content: bytes | None, table: Table, identity: Json) -> None:
        self.path, self.content, self.table = path, content, table
        self._identity = identity
        self._listed = list(table.columns)
        self._indexes = {column_key(column.name): index for index, column in enumerate(table.columns)}
        self._columns: dict[str, Json] = {}
        self.block: Json = {}  # the patch for `table`

    def listed(self, name: str) -> Column | None:
        index = self._indexes.get(column_key(name))
        return None if index is None else self._listed[index]

    def column(self, name: str) -> Json:
        """Return the patch for a column, which is listed from now on."""
        return self._columns.setdefault(column_key(name), {} if self.listed(name) else {"name": name})

    def describe(self, column: str, text: str) -> None:
        (self.column(column) if column else self.block)["description"] = text

    def descriptions(self) -> int:
        return sum("description" in patch for patch in (self.block, *self._columns.values()))

    def drop_descriptions(self, is_unwanted: Callable[[str], bool]) -> list[str]:
        """Take some new descriptions out again, and name their columns. The table's own has no name."""
        patches = {"": self.block, **self._columns}
        keys = [key for key, patch in patches.items() if is_unwanted(patch.get("description", ""))]
        for key in keys:
            del patches[key]["description"]
        return keys

    def patch(self, even_empty: bool) -> Json:
        added = [patch for key, patch in self._columns.items() if key not in self._indexes]
        patched = {self._indexes[key]: patch for key, patch in self._columns.items() if key in self._indexes and patch}
        patch: Json = {"table": self.block} if self.block else {}
        patch |= {"columns": Extend(added, patched)} if added or patched else {}
        if self.content is None and (patch or even_empty):
            patch.pop("table", None)
            return {"version": 1, "table": self._identity | self.block, **patch}
        return patch


def is_literal(text: str) -> bool:
    """Tell whether a sidecar that held this text would read it back the same."""
    return not REFERENCE.search(text) and not any("\ud800" <= character <= "\udfff" for character in text)


class Author:
    def __init__(self, inventory: Inventory, dry_run: bool, into: Written | None = None) -> None:
        self._project, self.inventory = inventory.project, inventory
        self._written = into or Written(dry_run)
        self._paths = {entry.urn: entry.model.path for entry in self.inventory.described}

    def add(self, *problems: Problem) -> None:
        self._written.problems += [replace(one, message=self._project.secrets.redact(one.message)) for one in problems]

    def select(self, paths: tuple[Path, ...]) -> list[Model]:
        selection = select(self._project.root, self._project.config, self.inventory.models, Selector(paths))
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
            self.add(*(replace(one, location=one.location or Location(path)) for one in error.problems))

    def open(self, model: Model, name: TableName) -> SidecarEdit:
        """Open a model's sidecar, or start one for the table `name` if it has none."""
        root = self._project.root
        if model.yml_path and lexists(root / model.yml_path):
            content = read_file(root, model.yml_path)
            return SidecarEdit(model.yml_path, content, self._project.valid_sidecar(model.yml_path, content), {})
        # A file that already has the usual name is another tool's.
        names = (stem(model.path) + suffix for suffix in (".yml", ".yaml"))
        free = (path for path in names if not (lexists(root / path) or model.directory.layout.hides(path)))
        if not (path := next(free, "")):
            raise SyncError("not-edited", "Both names that its sidecar could have are taken or excluded.", "Free one.")
        table = with_defaults(Table(name, Location(path)), model.defaults)
        platform = self._project.named_platform(model.directory.template)
        name = platform.name(table)
        if (other := self._paths.setdefault(platform.urn(name), path)) != path:
            fix = "Keep one sidecar, beside the file that builds it. Put files that only update it under `exclude`."
            raise SyncError("duplicate-table", f"{name} is already described in {other}.", fix)
        defaults = model.defaults.name
        usual_project = [defaults.project] if defaults.project else platform.projects or [""]
        identity: Json = {} if usual_project == [name.project] else {"project_id": name.project}
        identity |= {} if name.dataset == defaults.dataset else {"dataset_id": name.dataset}
        identity |= {"name": name.table} | ({} if model.sql_path else {"external": True})
        return SidecarEdit(path, None, table, identity)

    def save(self, sidecar: SidecarEdit, even_empty: bool = False) -> None:
        for column in sidecar.drop_descriptions(self._project.secrets.is_in):
            subject = f"The description of `{column}`" if column else "The table's description"
            message, fix = f"{subject} was left out: {HOLDS_SECRET}.", "Take the secret out of it, and run again."
            self.add(Problem("not-imported", message, fix, Location(sidecar.path), "warning"))
        if not (patch := sidecar.patch(even_empty)):
            return
        edited = edit_yaml(sidecar.path, sidecar.content, patch)
        file, diff = self._project.root / sidecar.path, ""
        if self._written.dry_run:
            old, new = (decode(sidecar.path, content).splitlines() for content in (sidecar.content or b"", edited))
            before = f"a/{sidecar.path}" if sidecar.content else "/dev/null"
            diff = "".join(f"{line}\n" for line in unified_diff(old, new, before, f"b/{sidecar.path}", lineterm=""))
        elif (file.read_bytes() if file.exists() else None) != sidecar.content:
            raise SyncError("not-edited", "This file was saved by something else meanwhile.", "Run again.")
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, edited)
        self._written.files.append(FileEdit(sidecar.path, sidecar.content is None, diff, edited if diff else b""))
        self._written.descriptions += sidecar.descriptions()

    def finish(self) -> Written:
        self._written.exit_code = exit_code_of(self._written.problems)
        return self._written
