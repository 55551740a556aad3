"""Recognises the usual ways in which the path of a SQL file names its table."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from catalog_sync.model.table import TableName
from catalog_sync.project.config.layout import Layout, Pattern, names_any

_USUAL_FILES = {"query", "view", "materialized_view", "model", "main", "table", "select"}
_USUAL_FOLDERS = {"sql", "sqls", "queries", "models", "tables", "views", "dags", "src"}
_PROJECT_ID = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)+")


def usual_layout(sql: dict[str, str]) -> Layout | None:
    """Find the first usual layout that the files follow. `sql` has the text of each, by its path."""
    stems = Counter(PurePosixPath(path).stem for path in sql)
    usual = [name for name, uses in stems.most_common() if name in _USUAL_FILES or uses >= max(3, 0.3 * len(sql))]
    mentioned: set[tuple[str, str]] = set()  # each pair of words that could be a dataset and a table
    for text in sql.values():
        mentioned.update(re.findall(r"(?=\b(\w+)`?\.`?(\w+))", text))
    # The ends of the paths, the share of files that must have them, and whether the SQL must confirm the names.
    for ends, share, needs_proof in (
        ([f"{{dataset}}/{{table}}/{name}.sql" for name in usual], 0.3, False),
        ([f"{{table}}/{name}.sql" for name in usual], 0.3, False),
        (["{dataset}/{table}/{table}.sql"], 0.8, False),
        (["{project}.{dataset}.{table}.sql"], 0.8, False),
        (["{dataset}.{table}.sql"], 0.8, True),
        (["{dataset}/{table}.sql"], 1, True),
        (["{dataset}/*/{table}.sql"], 1, True),
    ):
        names = _names_by_path(sql, ends)
        if not names or len(names) < share * len(sql):
            continue
        if not needs_proof or _are_confirmed(names, ends[0], mentioned):
            return _rooted(list(names), ends)
    return None


def _names_by_path(paths: Iterable[str], ends: list[str]) -> dict[str, TableName]:
    """Name the table of each file whose path has one of these ends."""
    if not ends:
        return {}
    layout = Layout(".", tuple(Pattern(f"**/{end}") for end in ends))
    names = {}
    for path in paths:
        name = layout.name(path)
        if name and _could_be_dataset(name.dataset):
            names[path] = name
    return names


def _are_confirmed(names: dict[str, TableName], end: str, mentioned: set[tuple[str, str]]) -> bool:
    """Tell whether the SQL mentions a quarter of the names, in each folder that would start a pattern."""
    by_folder: defaultdict[str, list[bool]] = defaultdict(list)
    for path, name in names.items():
        folder = f"/{path}".rsplit("/", end.count("/") + 1)[0]
        by_folder[folder].append((name.dataset, name.table) in mentioned)
    return all(sum(are_mentioned) >= 0.25 * len(are_mentioned) for are_mentioned in by_folder.values())


def _could_be_dataset(name: str) -> bool:
    return bool(re.fullmatch(r"\w*", name, re.ASCII)) and name not in _USUAL_FOLDERS


def _rooted(paths: list[str], ends: list[str]) -> Layout:
    """Complete the ends of the patterns with the folders that most of the files have before them."""
    depth = ends[0].count("/") + 1
    starts = [path.split("/")[:-depth] for path in paths]
    is_project = [bool(start and _PROJECT_ID.fullmatch(start[-1])) for start in starts]
    if ends[0].startswith("{dataset}/") and sum(is_project) > len(starts) / 2:
        return _rooted(paths, [f"{{project}}/{end}" for end in ends])
    uses = Counter("/".join(start) for start in starts)
    common = [start for start, number in uses.most_common() if number >= len(paths) / 5] or list(uses)
    root = posixpath.commonpath(common) or "."
    middles = {posixpath.relpath(start or ".", root) for start in common}
    if len(middles) > 3:
        middles = {"**"}
    patterns = []
    for middle in sorted(middles):
        patterns += [Pattern(f"{middle}/{end}".removeprefix("./")) for end in ends]
    return Layout(root, tuple(pattern for pattern in patterns if names_any(pattern, root, paths)))
