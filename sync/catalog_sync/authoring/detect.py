"""Works out how a repository that is not set up yet keeps its SQL."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from catalog_sync.authoring.usual_layouts import usual_layout
from catalog_sync.frameworks.detection import projects_among
from catalog_sync.frameworks.seam import Framework
from catalog_sync.git.commands import Git, GitError
from catalog_sync.model.problem import SyncError
from catalog_sync.project.config.file import DEFAULT_ROOT
from catalog_sync.project.config.layout import Layout, Pattern
from catalog_sync.project.discovery import VERSION_ONE, is_sidecar, is_sql, is_yaml, stem, walk
from catalog_sync.project.files import is_within, read_file
from catalog_sync.project.selection.shared_inputs import INCLUDE, find_include
from catalog_sync.yamlio.reader import read_yaml
from catalog_sync.yamlio.text import decode

_NOT_MODELS = {"node_modules", "site-packages", "venv", "dbt_packages", "tests", "test", "migrations"}
_STYLES = {
    "jinja": re.compile(r"\{%|\{\{-?\s*[A-Za-z_][\w.]*\s*[-|(\[}]"),
    "dollar": re.compile(r"\$\{[A-Za-z_]\w*\}"),
    "format": re.compile(r"(?<![{$])(?<!\\[A-Za-z])\{[A-Za-z_][\w.]*(![rs]|:[^{}\s\"']*)?\}"),
}
_TOOLS_FILES = (".sql", ".sqlx", ".py", ".js")
_MOST_LISTED = 10  # excluded files of one sort, past which a pattern stands for them


@dataclass(frozen=True)
class Survey:
    """What a repository's files suggest for its datasets.yml."""

    root: str
    directories: dict[str, list[str]]  # the models of each directory, by its path from `root`
    projects: list[tuple[str, Framework]]  # of dbt and Dataform, each with its folder
    layout: Layout
    reasons: dict[str, str]  # why each pattern of `exclude` is there
    styles: dict[str, str]  # of the placeholders, for each directory that has any
    has_other_yaml: bool

    def project_of(self, directory: str) -> tuple[str, Framework] | None:
        path = posixpath.normpath(f"{self.root}/{directory}")
        return next((project for project in self.projects if is_within(path, project[0])), None)


def survey_repository(folder: Path) -> Survey:
    try:
        every_file = Git(folder).files()
    except GitError:
        every_file = list(walk(folder, "."))
    projects: list[tuple[str, Framework]] = []
    model_paths = []
    for project, framework in projects_among(path for path in every_file if not _folder_without_models(path)):
        # A project inside another is one of its packages, or its tests.
        if not any(is_within(project, outer) for outer, _ in projects):
            projects.append((project, framework))
            model_paths += _model_paths(folder, project, framework)
    sql = _read_sql(folder, every_file, [project for project, _ in projects], model_paths)
    layout = None if projects else usual_layout(sql)
    if layout is None:
        layout = Layout(_sql_root(sql, model_paths))
    root = layout.root
    models = [path for path in sql if is_within(path, root) and layout.name(path)]

    directories: defaultdict[str, list[str]] = defaultdict(list)
    for path in models:
        directories[_directory(path, layout, models, model_paths)].append(path)
    if root == "." and len(directories) > 1 and not layout.patterns:  # scripts at the top are seldom models
        directories.pop(".", None)
    tops = [posixpath.normpath(f"{root}/{name}") for name in directories]
    listed = [path for path in every_file if _is_within_any(path, tops) and not _is_within_any(path, model_paths)]
    reasons = dict(_exclusions(folder, layout, listed, {path: sql[path] for path in models}))
    layout = Layout(root, layout.patterns, tuple(map(Pattern, reasons)))

    kept = {}
    styles = {}
    for name, paths in directories.items():
        kept[name] = [path for path in paths if layout.has_model(path)]
        if _is_within_any(paths[0], model_paths):
            styles[name] = "jinja"  # any other would turn the tool off
        elif style := _style([sql[path] for path in paths]):
            styles[name] = style
    has_other_yaml = any(is_yaml(path) and not _is_ours(_content(folder, path)) for path in listed)
    return Survey(root, kept, projects, layout, reasons, styles, has_other_yaml)


def _read_sql(folder: Path, files: list[str], projects: list[str], model_paths: list[str]) -> dict[str, str]:
    """Read the SQL files that could be models. Those of dbt and Dataform get no text, since the tool reads them."""
    of_tools = {path: "" for path in files if _is_within_any(path, model_paths) and path.endswith(_TOOLS_FILES)}
    outside = [path for path in files if is_sql(path) and not _is_within_any(path, projects)]
    plain = [path for path in outside if not _folder_without_models(path)]
    if len(of_tools) > 0.95 * (len(of_tools) + len(plain)):  # the few others are likely a program's own queries
        plain = []
    sql = {path: decode(path, _content(folder, path), "replace") for path in plain} | of_tools
    return dict(sorted(sql.items()))


def _sql_root(paths: Iterable[str], model_paths: list[str]) -> str:
    """Return the folder that holds all these files, or the usual root or a tool's model path that it is in."""
    common = posixpath.commonpath([posixpath.dirname(path) for path in paths] or [""]) or "."
    for top in (DEFAULT_ROOT, *model_paths):
        if is_within(common, top):
            return top
    return common


def _is_within_any(path: str, folders: list[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def _folder_without_models(path: str) -> str | None:
    """Name the first folder of a path that is hidden, or whose name says that it holds no models."""
    for name in path.split("/")[:-1]:
        if name in _NOT_MODELS or name.startswith("."):
            return name
    return None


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
    for top in model_paths:
        if is_within(path, top):
            return posixpath.relpath(top, layout.root)
    first, slash, _ = posixpath.relpath(path, layout.root).partition("/")
    if not slash or any(pattern.text.startswith("{table}") for pattern in layout.patterns):
        return "."
    if layout.root != "." or layout.patterns:
        return first
    return posixpath.commonpath([posixpath.dirname(other) for other in models if is_within(other, first)])


def _model_paths(folder: Path, project: str, framework: Framework) -> list[str]:
    """List the folders where a project keeps its models."""
    tops = ["definitions"]
    if framework.name == "dbt":
        path = posixpath.join(project, "dbt_project.yml")
        settings = read_yaml(path, read_file(folder, path)).data
        listed = settings.get("model-paths") if isinstance(settings, dict) else None
        tops = [top for top in listed if isinstance(top, str)] if isinstance(listed, list) else ["models"]
    return [posixpath.normpath(posixpath.join(project, top)) for top in tops]


def _exclusions(folder: Path, layout: Layout, files: list[str], sql: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield patterns for the files that would be taken for models or sidecars and are not, each with its reason."""
    for name in _folders_to_exclude(layout, files):
        yield f"{name}/", "not models"
    yield from _included_files(folder, layout.root, sql)
    for pattern in _other_tools_yaml(folder, layout.root, files, sql):
        yield pattern, "another tool's"


def _folders_to_exclude(layout: Layout, files: list[str]) -> list[str]:
    names = set()
    for path in files:
        if is_sql(path) and layout.name(path):
            name = _folder_without_models(posixpath.relpath(path, layout.root))
            if name and not name.startswith("."):  # a hidden folder is never read
                names.add(name)
    return sorted(names)


def _included_files(folder: Path, root: str, sql: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield a pattern and a reason for each SQL file that another includes, or for a folder that has little else."""
    targets: set[str | None] = set()
    for path, text in sql.items():
        targets.update(find_include(folder, path, name) for name in INCLUDE.findall(text))
    by_parent: defaultdict[str, list[str]] = defaultdict(list)
    for path in sql:
        if path in targets:
            by_parent[posixpath.dirname(path)].append(path)
    for parent, included in sorted(by_parent.items()):
        files_in_parent = sum(is_within(path, parent or ".") for path in sql)
        if len(included) >= 0.75 * files_in_parent and parent not in ("", root):
            yield f"{_exact_pattern(parent, root)}/", "other files include these"
        else:
            for path in included:
                yield _exact_pattern(path, root), "another file includes it"


def _other_tools_yaml(folder: Path, root: str, files: list[str], sql_paths: Iterable[str]) -> list[str]:
    """List patterns for the YAML files that would be taken for sidecars, and are not."""
    stems = set(map(stem, sql_paths))
    paths = []
    for path in files:
        if is_yaml(path) and not re.search(r"(^|/)\.", path):
            content = _content(folder, path)
            if is_sidecar(path, content, stem(path) in stems) and not _is_ours(content):
                paths.append(path)
    if len(paths) > _MOST_LISTED:
        names = {posixpath.basename(path) for path in paths}
        if len(names) <= _MOST_LISTED:
            return sorted(names)
        endings = {posixpath.splitext(path)[1] for path in paths}
        if len(endings) == 1:
            return [f"*{endings.pop()}"]
    return [_exact_pattern(path, root) for path in paths]


def _exact_pattern(path: str, root: str) -> str:
    return "/" + re.sub(r"([][*?\\])", r"\\\1", posixpath.relpath(path, root))


def _style(texts: list[str]) -> str | None:
    """Name the style of placeholder that most of these files use."""
    uses: Counter[str] = Counter()
    for style, pattern in _STYLES.items():
        uses[style] = sum(bool(pattern.search(text)) for text in texts)
    style, number = uses.most_common(1)[0]
    return style if number else None
