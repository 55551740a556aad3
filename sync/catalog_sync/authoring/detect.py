"""Works out how a repository that is not set up yet keeps its SQL."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from catalog_sync.authoring.usual_layouts import usual_layout
from catalog_sync.frameworks.dbt.resource import as_list, mapping
from catalog_sync.git.commands import Git, GitError
from catalog_sync.model.problem import SyncError
from catalog_sync.project.config.file import DEFAULT_ROOT
from catalog_sync.project.config.layout import Layout, Pattern
from catalog_sync.project.discovery import VERSION_ONE, is_sidecar, is_sql, is_yaml, stem, walk
from catalog_sync.project.files import is_within, read_file
from catalog_sync.selection.shared_inputs import INCLUDE, find_include
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.text import decode

_NOT_MODELS = {"node_modules", "site-packages", "venv", "dbt_packages", "tests", "test", "migrations"}
_STYLES = {
    "jinja": re.compile(r"\{%|\{\{-?\s*[A-Za-z_][\w.]*\s*[-|(\[}]"),
    "dollar": re.compile(r"\$\{[A-Za-z_]\w*\}"),
    "format": re.compile(r"(?<![{$])(?<!\\[A-Za-z])\{[A-Za-z_][\w.]*(![rs]|:[^{}\s\"']*)?\}"),
}
_MOST_LISTED = 10  # excluded files of one sort, past which a pattern stands for them


@dataclass(frozen=True)
class Survey:
    root: str
    directories: dict[str, list[str]]  # the models of each directory, by its path from `root`
    dbt_projects: list[str]
    layout: Layout
    reasons: dict[str, str]  # why each pattern of `exclude` is there
    styles: dict[str, str]  # of the placeholders, for each directory that has any
    has_other_yaml: bool


def survey(folder: Path) -> Survey:
    try:
        every_file = Git(folder).files()
    except GitError:
        every_file = list(walk(folder, "."))
    files = [path for path in every_file if not _odd_folder(path)]
    projects = sorted(posixpath.dirname(path) or "." for path in files if posixpath.basename(path) == "dbt_project.yml")
    model_paths = [top for project in projects for top in _model_paths(folder, project)]
    sql = {
        path: decode(path, _content(folder, path), "replace")
        for path in sorted(filter(is_sql, files))
        if any(is_within(path, top) for top in model_paths) or not any(is_within(path, one) for one in projects)
    }
    of_dbt = {path: text for path, text in sql.items() if any(is_within(path, top) for top in model_paths)}
    sql = of_dbt if len(of_dbt) > 0.95 * len(sql) else sql  # the few others are likely a program's own queries
    layout = usual_layout(sql) if not projects else None
    if not layout:
        root = posixpath.commonpath([posixpath.dirname(path) for path in sql] or [""]) or "."
        layout = Layout(next((top for top in (DEFAULT_ROOT, *model_paths) if is_within(root, top)), root))
    root, models = layout.root, [path for path in sql if is_within(path, layout.root) and layout.name(path)]

    directories: defaultdict[str, list[str]] = defaultdict(list)
    for path in models:
        directories[_directory(path, layout, models, model_paths)].append(path)
    if root == "." and len(directories) > 1 and not layout.patterns:  # scripts at the top are seldom models
        directories.pop(".", None)
    tops = [posixpath.normpath(f"{root}/{name}") for name in directories]
    listed = [path for path in every_file if any(is_within(path, top) for top in tops)]
    reasons = dict(_exclusions(folder, layout, listed, {path: sql[path] for path in models}))
    layout = Layout(root, layout.patterns, tuple(map(Pattern, reasons)))
    kept = {name: [path for path in paths if layout.has_model(path)] for name, paths in directories.items()}
    styles = {name: style for name, paths in directories.items() if (style := _style([sql[path] for path in paths]))}
    has_other_yaml = any(is_yaml(path) and not _is_ours(_content(folder, path)) for path in listed)
    return Survey(root, kept, projects, layout, reasons, styles, has_other_yaml)


def _odd_folder(path: str) -> str | None:
    return next((part for part in path.split("/")[:-1] if part in _NOT_MODELS or part[0] == "."), None)


def _content(folder: Path, path: str) -> bytes:
    with suppress(SyncError):  # `validate` says what is wrong with it
        return read_file(folder, path)
    return b""


def _is_ours(content: bytes) -> bool:
    text = decode("", content, "replace")
    return bool(VERSION_ONE.search(text) and re.search(r"^(table|columns) *:", text, re.MULTILINE))


def _directory(path: str, layout: Layout, models: list[str], model_paths: list[str]) -> str:
    """Return the file's first folder under `root`. If `root` is ".", go down to where that folder's SQL is."""
    # dbt's sources and blocks can be anywhere under its models.
    if top := next((top for top in model_paths if is_within(path, top)), None):
        return posixpath.relpath(top, layout.root)
    first, slash, _ = posixpath.relpath(path, layout.root).partition("/")
    if not slash or any(one.text.startswith("{table}") for one in layout.patterns):
        return "."
    if layout.root != "." or layout.patterns:
        return first
    return posixpath.commonpath([posixpath.dirname(other) for other in models if is_within(other, first)])


def _model_paths(folder: Path, project: str) -> list[str]:
    path = posixpath.join(project, "dbt_project.yml")
    tops = as_list(mapping(read_yaml(path, read_file(folder, path)).data).get("model-paths", "models"))
    return [posixpath.normpath(posixpath.join(project, top)) for top in tops]


def _exclusions(folder: Path, layout: Layout, files: list[str], sql: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield patterns for the files that would be taken for models or sidecars and are not, each with its reason."""

    def pattern(path: str) -> str:
        return "/" + re.sub(r"([][*?\\])", r"\\\1", posixpath.relpath(path, layout.root))

    inside = (posixpath.relpath(path, layout.root) for path in files if is_sql(path) and layout.name(path))
    for name in sorted({name for path in inside if (name := _odd_folder(path)) and name[0] != "."}):
        yield f"{name}/", "not models"

    included = {find_include(folder, path, name) for path, text in sql.items() for name in INCLUDE.findall(text)}
    parts = included & sql.keys()
    for parent, number in sorted(Counter(posixpath.dirname(str(path)) for path in parts).items()):
        if number >= 0.75 * sum(is_within(path, parent or ".") for path in sql) and parent not in ("", layout.root):
            yield f"{pattern(parent)}/", "other files include these"
        else:
            yield from (
                (pattern(path), "another file includes it")
                for path in sql
                if path in parts and posixpath.dirname(path) == parent
            )

    stems = set(map(stem, sql))
    contents = ((path, _content(folder, path)) for path in files if is_yaml(path) and not re.search(r"(^|/)\.", path))
    others = [
        path for path, content in contents if is_sidecar(path, content, stem(path) in stems) and not _is_ours(content)
    ]
    names, endings = {posixpath.basename(path) for path in others}, {posixpath.splitext(path)[1] for path in others}
    if len(others) <= _MOST_LISTED or (len(names) > _MOST_LISTED and len(endings) > 1):
        yield from ((pattern(path), "another tool's") for path in others)
    else:
        yield from (
            (name, "another tool's") for name in sorted(names if len(names) <= _MOST_LISTED else [f"*{endings.pop()}"])
        )


def _style(texts: list[str]) -> str | None:
    """Name the style of placeholder that most of these files use."""
    uses = Counter({style: sum(bool(pattern.search(text)) for text in texts) for style, pattern in _STYLES.items()})
    return next((style for style, number in uses.most_common(1) if number), None)
