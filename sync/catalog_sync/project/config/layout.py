"""`layout` and `exclude`: which files are models, and what a model's path says of its table."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from catalog_sync.model.problem import ConfigError, Location, Problem, nearest
from catalog_sync.model.table import NO_NAME, TableName, composed
from catalog_sync.project.config.settings import Layers
from catalog_sync.project.files import is_within
from catalog_sync.yamlio.reader import Document

_PARTS = ("project", "dataset", "table")
# A name in braces, any number of folders as `**/`, or a run of stars.
_PIECE = re.compile(r"(\{[^{}]*\}|(?<![^/])(?:\*\*/)+|\*+)")


@dataclass(frozen=True)
class Pattern:
    text: str
    location: Location = field(default=Location(""), compare=False)
    project_id: str = ""  # these two may use the parts that `text` matches, as in `raw_{dataset}`
    dataset_id: str = ""

    def name(self, parts: dict[str, str]) -> TableName:
        """Name a table from the parts that `text` has matched."""
        given = TableName(self.project_id.format_map(parts), self.dataset_id.format_map(parts), "")
        return given.over(TableName(*(parts.get(part, "") for part in _PARTS)))


@dataclass(frozen=True)
class Layout:
    """A directory's `layout` and `exclude`. Patterns start at `root`, and the methods' paths at the repository's."""

    root: str = "."
    patterns: tuple[Pattern, ...] = ()
    exclude: tuple[Pattern, ...] = ()

    def name(self, path: str) -> TableName | None:
        """Return the parts of a table's name that a model's path gives, or None if no pattern allows that model."""
        if not self.patterns:
            return NO_NAME
        stem = posixpath.splitext(self._from_root(path))[0]
        for pattern in self.patterns:
            if match := _expression(pattern.text).fullmatch(stem):
                return pattern.name(match.groupdict())
        return None

    def gives(self, part: str) -> bool:
        """Tell whether any pattern takes this part of a name, such as "table", from the path."""
        return any(f"{{{part}}}" in pattern.text for pattern in self.patterns)

    def excludes(self, path: str) -> bool:
        lines = tuple(pattern.text for pattern in self.exclude)
        return bool(lines and _ignore_rules(lines).match_file(self._from_root(path)))

    def hides(self, path: str) -> bool:
        """Tell whether a file is excluded, or would be the sidecar of a model that is."""
        return bool(self.exclude) and (self.excludes(path) or self.excludes(f"{posixpath.splitext(path)[0]}.sql"))

    def has_model(self, sql_path: str) -> bool:
        return not self.excludes(sql_path) and self.name(sql_path) is not None

    def _from_root(self, path: str) -> str:
        if is_within(path, self.root):
            return composed(path.removeprefix(f"{self.root}/"))
        return composed(posixpath.relpath(path, self.root))


def read_layout(document: Document, layers: Layers, root: str) -> Layout:
    """Read `layout`, which replaces that of the directory around it, and `exclude`, which adds to that one's."""
    patterns: tuple[Pattern, ...] = ()
    exclude: list[Pattern] = []
    for block, steps in layers:
        if "layout" in block:
            patterns = tuple(map(_checked_layout, _patterns(document, block["layout"], *steps, "layout")))
        exclude += map(_checked_exclude, _patterns(document, block.get("exclude", []), *steps, "exclude"))
    return Layout(root, patterns, tuple(exclude))


def _patterns(document: Document, listed: str | list[Any], *steps: Any) -> Iterator[Pattern]:
    if isinstance(listed, str):
        yield _pattern(listed, document.locate(*steps))
    else:
        for index, entry in enumerate(listed):
            yield _pattern(entry, document.locate(*steps, index))


def _pattern(entry: str | dict[str, str], location: Location) -> Pattern:
    keys = {"path": entry} if isinstance(entry, str) else entry
    text = re.sub(r"^\./", "/", composed(keys["path"].strip()))
    return Pattern(text, location, keys.get("project_id", "").strip(), keys.get("dataset_id", "").strip())


def _checked_exclude(pattern: Pattern) -> Pattern:
    try:
        _ignore_rules((pattern.text,))
    except (ValueError, re.error):
        message = f"`{pattern.text}` is not a valid pattern."
        raise ConfigError("invalid-value", message, "Write it as a line of .gitignore.", pattern.location) from None
    return pattern


def _checked_layout(pattern: Pattern) -> Pattern:
    """Return a `layout` pattern in its normal spelling, or raise if it is not valid."""
    text = pattern.text.replace("\\", "/").removeprefix("/")
    without_parts = re.sub(r"\{(project|dataset|table)\}", "", text)
    if unknown := re.search(r"\{\w*\}|[{}]", without_parts):
        similar = nearest(unknown[0].strip("{}"), _PARTS)
        fix = f"Did you mean `{{{similar}}}`?" if similar else "Use `{project}`, `{dataset}`, `{table}` and `*`."
        raise ConfigError("invalid-value", f"A `layout` pattern cannot hold `{unknown[0]}`.", fix, pattern.location)
    if not text.lower().endswith(".sql"):
        fix = "Give the path of the SQL file, such as `{dataset}/{table}.sql`."
        raise ConfigError("invalid-value", f"`{text}` does not end in `.sql`.", fix, pattern.location)
    for key, name in (("project_id", pattern.project_id), ("dataset_id", pattern.dataset_id)):
        for part in re.findall(r"\{[^{}]*\}|[{}]", name):
            if part in ("{", "}") or part not in text:
                fix = f"Use only the parts that `{text}` has."
                raise ConfigError("invalid-value", f"`{key}` cannot hold `{part}`.", fix, pattern.location)
    return replace(pattern, text=text)


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    """Translate a pattern without its `.sql`, so that it also matches the model's sidecar."""
    expression = ""
    for piece in _PIECE.split(pattern[: -len(".sql")]):
        part = piece[1:-1]
        if part in _PARTS and piece == f"{{{part}}}":
            is_repeated = f"(?P<{part}>" in expression
            expression += f"(?P={part})" if is_repeated else f"(?P<{part}>[^/]+?)"
        elif piece.startswith("*"):
            expression += "(?:[^/]+/)*" if piece.endswith("/") else "[^/]*"
        else:
            expression += re.escape(piece)
    return re.compile(expression)


@cache
def _ignore_rules(lines: tuple[str, ...]) -> Any:
    from pathspec import GitIgnoreSpec  # most projects exclude nothing

    return GitIgnoreSpec.from_lines(lines)


def unmatched(layouts: Sequence[tuple[Layout, list[str]]]) -> Iterator[Problem]:
    """Warn of each pattern that matches none of the files to which it applies. Each layout comes with its files."""
    # Several directories may have the same pattern, so patterns are told apart by where they are written.
    warnings: dict[Location, Problem] = {}
    matched = set()
    for layout, files in layouts:
        for key, patterns, matches_any in (
            ("layout", layout.patterns, names_any),
            ("exclude", layout.exclude, _excludes_any),
        ):
            for pattern in patterns:
                message = f"The `{key}` pattern `{pattern.text}` matches no file in the listed directories."
                fix = f"Patterns start at `{layout.root}`. Correct it, or remove it."
                warnings[pattern.location] = Problem("unmatched-pattern", message, fix, pattern.location, "warning")
                if pattern.location not in matched and matches_any(pattern, layout.root, files):
                    matched.add(pattern.location)
    yield from (warning for location, warning in warnings.items() if location not in matched)


def names_any(pattern: Pattern, root: str, files: list[str]) -> bool:
    """Tell whether a `layout` pattern matches any of these SQL files."""
    layout = Layout(root, (pattern,))
    return any(layout.name(path) for path in files if path.lower().endswith(".sql"))


def _excludes_any(pattern: Pattern, root: str, files: list[str]) -> bool:
    layout = Layout(root, exclude=(Pattern(pattern.text.removeprefix("!")),))
    return any(map(layout.excludes, files))
