"""Finds the models that a change affects indirectly, through shared text, an included file or dbt's own files."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from catalog_sync.frameworks.dbt.changes import EVERY_NAME, naming_facts
from catalog_sync.frameworks.dbt.detection import DbtProjects
from catalog_sync.git.commands import FileChange, Git
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import Table
from catalog_sync.project.discovery import is_sql, is_yaml
from catalog_sync.project.files import is_within, read_file, read_text
from catalog_sync.project.shared_text import REFERENCE, blocks_in, is_markdown
from catalog_sync.project.sidecars.reading import ANY_NAME, load_unchecked
from catalog_sync.templates.bounded import Limits

_Contents = list[tuple[str, bytes]]  # each with its path

INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|import|from|extends)\s+["']([^"']+)["']""")


def find_include(root: Path, sql_path: str, name: str) -> str | None:
    """Look for an included file beside the model, then in each folder above it, such as the DAGs' folder."""
    folders = [path.as_posix() for path in Path(sql_path).parents]
    places = (posixpath.normpath(posixpath.join(folder, name.lstrip("/"))) for folder in folders)
    return next((place for place in places if (root / place).is_file()), None)


class SharedInputs:
    def __init__(self, root: Path, git: Git, changes: list[FileChange]) -> None:
        self._root, self._git, self._changes = root, git, changes
        self._includable = {one.new_path for one in changes if one.new_path and not is_yaml(one.new_path)}
        self._dbt = DbtProjects(root, Limits())
        self._renamed = cache(self._find_renamed)

    def _versions(self, is_wanted: Callable[[str], bool]) -> tuple[_Contents, _Contents]:
        """Read the changed files of one sort, as they were and as they are."""
        changes = [change for change in self._changes if is_wanted(change.new_path or change.old_path or "")]
        blobs = self._git.read_blobs(blob for one in changes for blob in (one.old_blob, one.new_blob) if blob)
        old = [(one.old_path or "", blobs[one.old_blob]) for one in changes if one.old_blob]
        new = [(one.new_path or "", blobs[one.new_blob]) for one in changes if one.new_blob]
        for path in (one.new_path for one in changes if one.new_path and not one.new_blob):
            with suppress(SyncError):
                new.append((path, read_file(self._root, path)))
        return old, new

    @cached_property
    def _edited_blocks(self) -> set[str]:
        before, after = (
            {(name, text.value) for _, content in files for name, text in blocks_in("", content)}
            for files in self._versions(is_markdown)
        )
        return {name for name, _ in before ^ after}

    def alters_sidecar(self, path: str) -> bool:
        with suppress(SyncError):
            # Most sidecars are ruled out without being parsed.
            text = read_text(self._root, path, "replace") if self._edited_blocks else ""
            if not self._edited_blocks.isdisjoint(re.findall(r"[\w.-]+", text)):
                table = load_unchecked(path, read_file(self._root, path), ANY_NAME)
                return bool(table and self.alters_text(table))
        return False

    def alters_text(self, table: Table) -> bool:
        names = (name for text in table.descriptions().values() for name in REFERENCE.findall(text.value))
        return any(name in self._edited_blocks for name in names)

    def changed_includes(self, sql_path: str) -> set[str]:
        """List the changed files that a model includes or takes a macro from."""
        paths = [sql_path] if self._includable else []
        for path in paths:
            with suppress(SyncError):
                names = INCLUDE.findall(read_text(self._root, path, "replace"))
                paths += {found for name in names if (found := find_include(self._root, sql_path, name))} - set(paths)
        with suppress(NotUnderstood):
            if any(map(is_sql, self._includable)) and (dbt := self._dbt.of(sql_path)):
                paths += dbt.borrowed(sql_path)
        return self._includable.intersection(paths[1:])

    def alters_dbt_names(self, sql_path: str) -> bool:
        """Tell whether a change to dbt's own settings may lead a model's `ref`, `source` or `var` elsewhere."""
        with suppress(NotUnderstood, SyncError):
            if (dbt := self._dbt.of(sql_path)) and (names := self._renamed(dbt.folder)):
                if EVERY_NAME in names:
                    return True
                texts = (read_text(self._root, path, "replace") for path in (sql_path, *dbt.borrowed(sql_path)))
                return not names.isdisjoint(re.findall(r"""['"]([^'"\s(),]+)['"]""", " ".join(texts)))
        return False

    def _find_renamed(self, folder: str) -> set[str]:
        versions = self._versions(lambda path: is_within(path, folder) and (is_yaml(path) or is_sql(path)))
        before, after = ({fact for file in files for fact in naming_facts(*file)} for files in versions)
        return {name for name, _ in before ^ after}
