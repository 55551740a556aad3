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
_PIECE = re.compile(r"(\{[^{}]*\}|(?<![^/])(?:\*\*/)+|\*+)")


@dataclass(frozen=True)
class Pattern:
    text: str
    location: Location = field(default=Location(""), compare=False)
    project_id: str = ""  # these two may use the parts that `text` matches, as in `raw_{dataset}`
    dataset_id: str = ""

    def name(self, parts: dict[str, str]) -> TableName:
        given = TableName(self.project_id.format_map(parts), self.dataset_id.format_map(parts), "")
        return given.over(TableName(*(parts.get(part, "") for part in _PARTS)))


@dataclass(frozen=True)
class Layout:
    """Both kinds of pattern start at `root`. The methods take paths from the repository's root."""

    root: str = "."
    patterns: tuple[Pattern, ...] = ()
    exclude: tuple[Pattern, ...] = ()

    def name(self, path: str) -> TableName | None:
        """Return the parts of a table's name that a model's path gives, or None if no pattern allows that model."""
        if not self.patterns:
            return NO_NAME
        inside = posixpath.splitext(self._inside(path))[0]
        for pattern in self.patterns:
            if match := _expression(pattern.text).fullmatch(inside):
                return pattern.name(match.groupdict())
        return None

    def excludes(self, path: str) -> bool:
        lines = tuple(one.text for one in self.exclude)
        return bool(lines and _ignore_rules(lines).match_file(self._inside(path)))

    def hides(self, path: str) -> bool:
        """Tell whether a file is excluded, or would be the sidecar of a model that is."""
        return bool(self.exclude) and (self.excludes(path) or self.excludes(f"{posixpath.splitext(path)[0]}.sql"))

    def has_model(self, sql_path: str) -> bool:
        return not self.excludes(sql_path) and self.name(sql_path) is not None

    def _inside(self, path: str) -> str:
        is_below = is_within(path, self.root)
        return composed(path.removeprefix(f"{self.root}/") if is_below else posixpath.relpath(path, self.root))


def read_layout(document: Document, layers: Layers, root: str) -> Layout:
    """A directory's `layout` takes the place of the one around it, and its `exclude` adds to that one."""
    patterns: tuple[Pattern, ...] = ()
    exclude: tuple[Pattern, ...] = ()
    for block, steps in layers:
        if "layout" in block:
            patterns = tuple(_checked(one) for one in _patterns(document, block["layout"], *steps, "layout"))
        for one in _patterns(document, block.get("exclude", []), *steps, "exclude"):
            try:
                _ignore_rules((one.text,))
            except (ValueError, re.error):
                fix = "Write it as a line of .gitignore."
                raise ConfigError("invalid-value", f"`{one.text}` is not a valid pattern.", fix, one.location) from None
            exclude += (one,)
    return Layout(root, patterns, exclude)


def _patterns(document: Document, listed: str | list[Any], *steps: Any) -> Iterator[Pattern]:
    for index, item in enumerate([listed] if isinstance(listed, str) else listed):
        location = document.locate(*steps) if isinstance(listed, str) else document.locate(*steps, index)
        entry = {"path": item} if isinstance(item, str) else item
        text = re.sub(r"^\./", "/", composed(entry["path"].strip()))
        yield Pattern(text, location, entry.get("project_id", "").strip(), entry.get("dataset_id", "").strip())


def _checked(pattern: Pattern) -> Pattern:
    text = pattern.text.replace("\\", "/").removeprefix("/")
    rest = re.sub(r"\{(project|dataset|table)\}", "", text)
    if other := re.search(r"\{\w*\}|[{}]", rest):
        similar = nearest(other[0].strip("{}"), _PARTS)
        fix = f"Did you mean `{{{similar}}}`?" if similar else "Use `{project}`, `{dataset}`, `{table}` and `*`."
        raise ConfigError("invalid-value", f"A `layout` pattern cannot hold `{other[0]}`.", fix, pattern.location)
    if not text.lower().endswith(".sql"):
        message, fix = (
            f"`{text}` does not end in `.sql`.",
            "Give the path of the SQL file, such as `{dataset}/{table}.sql`.",
        )
        raise ConfigError("invalid-value", message, fix, pattern.location)
    for key, name in (("project_id", pattern.project_id), ("dataset_id", pattern.dataset_id)):
        if lacking := [part for part in re.findall(r"\{[^{}]*\}|[{}]", name) if len(part) == 1 or part not in text]:
            message, fix = f"`{key}` cannot hold `{lacking[0]}`.", f"Use only the parts that `{text}` has."
            raise ConfigError("invalid-value", message, fix, pattern.location)
    return replace(pattern, text=text)


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    """Translate a pattern without its `.sql`, so that it also matches the model's sidecar."""
    expression = ""
    for piece in _PIECE.split(pattern[: -len(".sql")]):
        if (part := piece[1:-1]) in _PARTS and piece == f"{{{part}}}":
            expression += f"(?P={part})" if f"(?P<{part}>" in expression else f"(?P<{part}>[^/]+?)"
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
    waiting: dict[Location, tuple[str, Pattern, str]] = {}
    matched = set()
    for layout, files in layouts:
        sql = [path for path in files if path.lower().endswith(".sql")]
        for key, one in (*(("layout", one) for one in layout.patterns), *(("exclude", one) for one in layout.exclude)):
            waiting[one.location] = key, one, layout.root
            if one.location not in matched and _matches_any(key, one, layout.root, sql if key == "layout" else files):
                matched.add(one.location)
    for key, one, root in (entry for location, entry in waiting.items() if location not in matched):
        message = f"The `{key}` pattern `{one.text}` matches no file in the listed directories."
        yield Problem(
            "unmatched-pattern",
            message,
            f"Patterns start at `{root}`. Correct it, or remove it.",
            one.location,
            "warning",
        )


def _matches_any(key: str, pattern: Pattern, root: str, files: list[str]) -> bool:
    if key == "layout":
        return any(map(Layout(root, (pattern,)).name, files))
    return any(map(Layout(root, exclude=(Pattern(pattern.text.removeprefix("!")),)).excludes, files))
