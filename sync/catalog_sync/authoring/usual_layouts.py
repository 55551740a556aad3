"""Recognises the usual ways in which the path of a SQL file names its table."""

import posixpath
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from catalog_sync.project.config.layout import Layout, Pattern

_USUAL_FILES = {"query", "view", "materialized_view", "model", "main", "table", "select"}
_USUAL_FOLDERS = {"sql", "sqls", "queries", "models", "tables", "views", "dags", "src"}
_PROJECT_ID = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)+")


def usual_layout(sql: dict[str, str]) -> Layout | None:
    """Find the first usual layout that the files follow."""
    stems = Counter(PurePosixPath(path).stem for path in sql)
    usual = [name for name, uses in stems.most_common() if name in _USUAL_FILES or uses >= max(3, 0.3 * len(sql))]
    mentioned = {pair for text in sql.values() for pair in re.findall(r"(?=\b(\w+)`?\.`?(\w+))", text)}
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
        names = {
            path: name for path in sql if (name := Layout(".", tuple(Pattern(f"**/{end}") for end in ends)).name(path))
        }
        names = {path: name for path, name in names.items() if ends and _could_be_dataset(name.dataset)}
        proofs: defaultdict[str, list[bool]] = defaultdict(list)  # for each folder that would start a pattern
        for path, name in names.items() if needs_proof else ():
            proofs[f"/{path}".rsplit("/", ends[0].count("/") + 1)[0]].append((name.dataset, name.table) in mentioned)
        if names and len(names) >= share * len(sql) and all(sum(one) >= 0.25 * len(one) for one in proofs.values()):
            return _rooted(list(names), ends)
    return None


def _could_be_dataset(name: str) -> bool:
    return bool(re.fullmatch(r"\w*", name, re.ASCII)) and name not in _USUAL_FOLDERS


def _rooted(paths: list[str], ends: list[str]) -> Layout:
    """Complete the ends of the patterns with the folders that most of the files have before them."""
    starts = [path.split("/")[: -ends[0].count("/") - 1] for path in paths]
    is_project = [bool(start and _PROJECT_ID.fullmatch(start[-1])) for start in starts]
    if ends[0].startswith("{dataset}/") and sum(is_project) > len(starts) / 2:
        return _rooted(paths, [f"{{project}}/{end}" for end in ends])
    uses = Counter("/".join(start) for start in starts)
    common = [start for start, number in uses.most_common() if number >= len(paths) / 5] or list(uses)
    root = posixpath.commonpath(common) or "."
    middles = {posixpath.relpath(start or ".", root) for start in common}
    middles = middles if len(middles) <= 3 else {"**"}
    patterns = (Pattern(f"{middle}/{end}".removeprefix("./")) for middle in sorted(middles) for end in ends)
    return Layout(root, tuple(one for one in patterns if any(map(Layout(root, (one,)).name, paths))))
