"""Finds where an action and its descriptions are typed. Dataform names only the file, so these are near guesses."""

import re
from functools import cached_property
from pathlib import Path

from catalog_sync.frameworks.dataform.compiling import from_root
from catalog_sync.frameworks.seam import Description, Request
from catalog_sync.model.problem import Location
from catalog_sync.yamlio.text import decode

_QUOTE = "[\"'`]"


class Places:
    """The files of one project. Every path is from the project's folder."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._folder = request.root / request.folder
        self._texts: dict[str, str] = {}
        self._shared: dict[tuple[str, str], Location | None] = {}

    def text(self, file: str) -> str:
        if file not in self._texts:
            try:
                content = (self._folder / file).read_bytes()
            except OSError:
                content = b""
            self._texts[file] = decode(file, content, "replace").replace("\r\n", "\n")
        return self._texts[file]

    def _files(self, *patterns: str) -> list[str]:
        paths: list[Path] = []
        for pattern in patterns:
            paths += sorted(self._folder.glob(pattern))
        return [path.relative_to(self._folder).as_posix() for path in paths]

    @cached_property
    def _action_lists(self) -> list[str]:
        return self._files("definitions/**/actions.yaml")

    @cached_property
    def _shared_files(self) -> list[str]:
        return self._files("includes/**/*.js", "includes/**/*.json", "includes/**/*.y*ml", "definitions/**/*.js")

    def listed_action(self, name: str, file: str) -> tuple[str, int] | None:
        """Find the entry of an `actions.yaml` that has this file, or this name if there is no file."""
        key, value = ("filename", Path(file).name) if file else ("name", name)
        entry = re.compile(rf"\b{key}: *{_QUOTE}?(?:\S*/)?{re.escape(value)}(?![\w.-])")
        for actions in self._action_lists:
            text = self.text(actions)
            is_near = not file or Path(file).is_relative_to(Path(actions).parent)
            if is_near and (found := entry.search(text)):
                starts = [start.start() for start in re.finditer(r"(?m)^ *- *\w+: *(?:$|\{)", text[: found.end()])]
                return actions, starts[-1] if starts else found.start()
        return None

    def action(self, name: str, file: str) -> tuple[str, int]:
        """Give the file that configures an action, and the offset at which it starts to."""
        if file.endswith(".sqlx"):
            return file, self._find(file, r"\bconfig\s*\{", 0) or 0
        if not file.endswith(".js"):
            return self.listed_action(name, "" if file.endswith(".yaml") else file) or (file, 0)
        quoted = f"{_QUOTE}{re.escape(name)}{_QUOTE}"
        defined = self._find(file, rf"(?:\b(?:publish|operate|assert)\(|\bname:)\s*{quoted}", 0)
        return file, (self._find(file, quoted, 0) or 0) if defined is None else defined

    def description(self, file: str, start: int, path: list[str], text: str) -> Description:
        """Place the text of the column at `path`, or of the table, whose action is configured from `start`."""
        for key in ["columns", *path] if path else []:
            name = re.escape(key)
            pattern = rf"(?<![\w.]){_QUOTE}?{name}{_QUOTE}?\s*:|\bpath:[\s\[-]*{_QUOTE}?{name}\b"
            start = self._find(file, pattern, start) or start
        location = self._location(file, start)
        typed = self._find(file, _opening(text), start) if text.strip() else start
        if typed is not None:
            return Description(".".join(path), text, location, self._location(file, typed))
        elsewhere = self._elsewhere(file, path, text) or location
        return Description(".".join(path), text, location, elsewhere, is_borrowed=True)

    def _elsewhere(self, file: str, path: list[str], text: str) -> Location | None:
        """Find a text in a constant of its own file, or in an include."""
        if (typed := self._find(file, _opening(text), 0)) is not None:
            return self._location(file, typed)
        key = (path[-1] if path else "", text)
        if key not in self._shared:
            self._shared[key] = self._in_shared_files(*key)
        return self._shared[key]

    def _in_shared_files(self, column: str, text: str) -> Location | None:
        under_its_name = rf"\b{re.escape(column)}{_QUOTE}?\s*[:=]\s*(?={_opening(text)})"
        for pattern in (under_its_name, f"(?={_opening(text)})"):
            for file in self._shared_files:
                if found := re.search(pattern, self.text(file)):
                    return self._location(file, found.end())
        return None

    def _find(self, file: str, pattern: str, start: int) -> int | None:
        found = re.compile(pattern).search(self.text(file), start)
        return found.start() if found else None

    def _location(self, file: str, offset: int) -> Location:
        text = self.text(file)
        line = text.count("\n", 0, offset) + 1
        return Location(from_root(self._request, file), line, offset - text.rfind("\n", 0, offset))


def _opening(text: str) -> str:
    """Write a pattern for the start of a string that holds the text, whose quotes may be escaped."""
    letters = re.escape(text.strip().splitlines()[0][:60])
    escapable = re.sub(_QUOTE, lambda quote: rf"\\?{quote[0]}", letters)
    return rf"(?:{_QUOTE}\s*|(?<=: )){escapable}"
