"""Renders the dbt models of a repository, and leads their `ref` and `source` to tables."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from datetime import datetime
from pathlib import Path

from catalog_sync.frameworks.dbt.nodes import DbtNode, Nodes
from catalog_sync.frameworks.dbt.place import DirectoryTarget
from catalog_sync.frameworks.dbt.project import Built, DbtProject
from catalog_sync.frameworks.dbt.rendering import render_dbt
from catalog_sync.frameworks.dbt.resource import is_disabled, is_ephemeral, plain, source_file, why_not_built
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.model.problem import SyncError
from catalog_sync.model.table import TableName
from catalog_sync.project.files import require_tracked
from catalog_sync.templates.bounded import TemplateRunner
from catalog_sync.templates.missing import Rendering


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except SyncError as error:
        place = error.problem.location
        rest = f"{place.path if place else 'a file'}, which cannot be read"
        raise NotUnderstood(f"it needs {rest}. {str(error).rstrip('.')}", f"need {rest}") from None


def _lacking(what: str) -> NotUnderstood:
    return NotUnderstood(f"it refers to {what}", f"refer to {what}")


class DbtModels:
    """The models of one dbt project. Paths are from the repository's root. Any method may raise `NotUnderstood`."""

    def __init__(self, root: Path, folder: str, limits: TemplateRunner) -> None:
        self.folder = folder
        self._root, self._prefix = root, "" if folder == "." else f"{folder}/"
        with _reading():
            self._project = DbtProject(root / folder, root, limits)
        self._nodes = Nodes(self._project)

    def _file(self, path: str) -> str:
        return path.removeprefix(self._prefix)

    def has(self, path: str) -> bool:
        project, file = self._project, self._file(path)
        with _reading():
            is_snapshot = project.steps_to("snapshot", file) and "endsnapshot" in project.text(file)
        return bool(is_snapshot or project.steps_to("model", file))

    def built(self, path: str, place: DirectoryTarget) -> Built:
        with _reading():
            return self._built(self._nodes.in_file(self._file(path)), place)

    def _built(self, node: DbtNode, place: DirectoryTarget) -> Built:
        return self._project.table(node.kind, node.name, self._nodes.config(node), place, node.version)

    def why_not_built(self, path: str) -> str:
        with _reading():
            return why_not_built(self._nodes.config(self._nodes.in_file(self._file(path))))

    def may_be_renamed(self, path: str) -> bool:
        """Tell, with no parsing, whether the table's name may be other than the file's."""
        with _reading():
            file, words = self._file(path), ("alias", "versions:", "endsnapshot")
            return "generate_alias_name" in self._project.macros or any(self._nodes.may_have(file, w) for w in words)

    def borrowed(self, path: str) -> set[str]:
        with _reading():
            return {self._prefix + file for file in self._nodes.borrowed(self._file(path))}

    def render(
        self,
        path: str,
        text: str | None,
        moments: Iterable[datetime],
        this: TableName,
        place_of: Callable[[str], DirectoryTarget],
        sidecar_of: Callable[[str], TableName | None],
    ) -> list[Rendering]:
        """`sidecar_of` gives the table in the sidecar beside a file, if it has one."""
        project, nodes = self._project, self._nodes

        def tracked(file: str) -> str:
            require_tracked(self._root, self._prefix + file)
            return file

        def parts(file: str, built: Callable[[DirectoryTarget], Built]) -> tuple[str, ...]:
            place = place_of(self._prefix + file)
            if not (table := sidecar_of(self._prefix + file)):
                if (answer := built(place)).doubt:
                    raise answer.doubt
                table = answer.table
            return astuple(replace(table, project=table.project or place.project))

        @_reading()
        def ref(package: str, name: str, version: object) -> tuple[str, ...]:
            if package not in ("", project.name):
                raise _lacking(f"a model of the package `{package}`, which only dbt can find")
            candidates = [node for node in nodes.named(name) if version is None or node.version == str(version)]
            node = next((candidate for candidate in candidates if not is_disabled(nodes.config(candidate))), None)
            if not node:
                raise _lacking(f"`{name}{'' if version is None else f' v{version}'}`, which is not in the dbt project")
            if is_ephemeral(nodes.config(node)):
                return Path(node.file).stem, project.text(tracked(node.file))
            return parts(node.file, lambda place: self._built(node, place))

        @_reading()
        def source(name: str, table: str) -> tuple[str, ...]:
            if not (found := nodes.source(name, table)):
                raise _lacking(f"the source `{name}.{table}`, which is not in the dbt project")
            file, outer, inner = found
            return parts(source_file(file, name, table), lambda place: Built(project.source_table(outer, inner, place)))

        @_reading()
        def macro(name: str) -> str:
            tracked(project.macros[name][0])
            return project.macros[name][1]

        with _reading():
            node = nodes.in_file(self._file(path))
            config = {key: value for key, value in nodes.config(node).items() if not isinstance(value, NotUnderstood)}
            model = {"name": node.name, "resource_type": node.kind, "alias": this.table}
            context = replace(project.context(place_of(path)), this=astuple(this), config=plain(config), model=model)
            lookups = project.lookups()
            lookups.update(ref=ref, source=source, macro=macro)
            sql = nodes.sql(node, project.text(node.file) if text is None else text)
            answer = project.limits.run(render_dbt, sql, context, list(moments), **lookups)
        return [Rendering(*fields) for fields in answer]
