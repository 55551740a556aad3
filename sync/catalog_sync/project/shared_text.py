"""Reads `{% docs NAME %}` blocks in Markdown files, and fills them in for `{{ doc("NAME") }}` in descriptions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from catalog_sync.model.problem import Hints, Location, Problem, SyncError, listing
from catalog_sync.model.table import Table, Text
from catalog_sync.project.discovery import walk
from catalog_sync.project.files import read_file
from catalog_sync.yamlio.text import MAX_CHARACTERS, decode

# dbt's form with two arguments names a package first.
REFERENCE = re.compile(r"""\{\{-?\s*doc\s*\(\s*(?:["']\w+["']\s*,\s*)?["']([^"'\n]+)["']\s*\)\s*-?\}\}""")
_BLOCK = re.compile(
    r"\{%[-+]?\s*docs\s+([\w.-]*\w)\s*[-+]?%\}((?:(?!\{%[-+]?\s*docs\s).)*?)\{%[-+]?\s*enddocs\s*[-+]?%\}", re.DOTALL
)
MAX_DISTINCT_CHARACTERS = 50_000_000  # of a whole project's descriptions that use blocks

# Takes the folders and files where shared text may be, and gives the path and content of each Markdown file there.
ReadMarkdown = Callable[[tuple[str, ...]], Iterable[tuple[str, bytes]]]


def is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


def markdown_files(root: Path, places: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    """Yield the path and content of each Markdown file in these places of the working tree."""
    paths = set(places)
    for place in places:
        paths.update(walk(root, place))
    for path in sorted(filter(is_markdown, paths)):
        if (root / path).is_file():
            yield path, read_file(root, path)


def reference_to(name: str) -> str:
    return f'{{{{ doc("{name}") }}}}'


def blocks_in(path: str, content: bytes) -> Iterator[tuple[str, Text]]:
    text = decode(path, content, "replace").replace("\r\n", "\n")
    line, position = 1, 0
    for match in _BLOCK.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield match[1], Text(match[2].strip(), Location(path, line))


def garbled_blocks(path: str, content: bytes) -> set[str]:
    """Name the blocks that hold bytes that cannot be decoded. In a valid file, U+FFFD is an ordinary character."""
    try:
        decode(path, content)
    except SyncError:
        return {name for name, text in blocks_in(path, content) if "\ufffd" in text.value}
    return set()


def _filled_size(typed: str, texts: Mapping[str, str]) -> int:
    return len(typed) + sum(len(texts[match[1]]) - len(match[0]) for match in REFERENCE.finditer(typed))


def _too_large(what: str, limit: int) -> SyncError:
    message = f"With the blocks filled in, {what} over {limit:,} characters."
    return SyncError("too-large", message, "Shorten the blocks, or refer to them less often.")


def filled_in(typed: str, texts: Mapping[str, str]) -> str:
    if _filled_size(typed, texts) > MAX_CHARACTERS:
        raise _too_large("this description has", MAX_CHARACTERS)
    return REFERENCE.sub(lambda match: texts[match[1]], typed).strip()


class SharedText:
    """Holds a project's blocks. It reads the Markdown files only when a description first refers to a block."""

    def __init__(self, places: tuple[str, ...], read_markdown: ReadMarkdown) -> None:
        self._places = places
        self._read_markdown = read_markdown
        self._garbled: set[str] = set()
        self._problem_with = cache(self._find_problem)
        self._hints = Hints()
        self._texts: dict[str, str] = {}  # keyed by the unexpanded text, so that equal descriptions share their memory
        self._characters = 0

    @cached_property
    def blocks(self) -> dict[str, list[Text]]:
        """Every definition of each block, by the block's name."""
        blocks: defaultdict[str, list[Text]] = defaultdict(list)
        for path, content in self._read_markdown(self._places):
            self._garbled |= garbled_blocks(path, content)
            for name, text in blocks_in(path, content):
                blocks[name].append(text)
        return dict(blocks)

    def text_of(self, name: str) -> str | None:
        return None if self._problem_with(name) else self.blocks[name][0].value

    def expand(self, table: Table) -> tuple[Table, list[Problem]]:
        """Fill in the blocks that a table's descriptions refer to. A text with a problem stays as it was typed."""
        texts = table.description, *(column.description for column in table.columns)
        if not any("{{" in text.value for text in texts if text):
            return table, []
        problems: list[Problem] = []
        size = 0
        is_too_large = False

        def expanded(text: Text | None) -> Text | None:
            nonlocal size, is_too_large
            if text is None or "{{" not in text.value:
                return text
            names = REFERENCE.findall(text.value)
            if not names:
                return text
            if block_problems := list(filter(None, map(self._problem_with, names))):
                problems.extend(replace(problem, location=text.location) for problem in block_problems)
            elif not is_too_large:
                try:
                    filled = self._fill(text.value, {name: self.blocks[name][0].value for name in names})
                    size += len(filled)
                    if size > MAX_CHARACTERS:
                        raise _too_large("this file's descriptions have", MAX_CHARACTERS)
                    return Text(filled, text.location, text.value)
                except SyncError as error:
                    is_too_large = True
                    problems.append(replace(error.problem, location=text.location))
            return replace(text, typed=text.value)

        columns = []
        for column in table.columns:
            text = expanded(column.description)
            columns.append(column if text is column.description else replace(column, description=text))
        return replace(table, description=expanded(table.description), columns=tuple(columns)), problems

    def _fill(self, typed: str, texts: Mapping[str, str]) -> str:
        if typed not in self._texts:
            size = _filled_size(typed, texts)
            if size <= MAX_CHARACTERS and self._characters + size > MAX_DISTINCT_CHARACTERS:
                raise _too_large("the project's different descriptions have", MAX_DISTINCT_CHARACTERS)
            self._texts[typed] = filled_in(typed, texts)
            self._characters += size
        return self._texts[typed]

    def _find_problem(self, name: str) -> Problem | None:
        definitions = self.blocks.get(name, [])
        if not definitions:
            similar = self._hints.nearest(name, self.blocks)
            fix = f"Define it in a Markdown file under `{self._places[0]}`, and end it with `{{% enddocs %}}`."
            if similar:
                fix = f"Did you mean `{similar}`?"
            return Problem("unknown-doc", f"No block is named `{name}`.", fix)
        if len(definitions) > 1:
            places = listing(f"{text.location.path}:{text.location.line}" for text in definitions)
            return Problem("unknown-doc", f"The block `{name}` is defined more than once: {places}.", "Keep one.")
        if not definitions[0].value:
            message = f"The block `{name}` in {definitions[0].location.path} is empty, which could mean clear or keep."
            return Problem("unknown-doc", message, 'Give it text, or write `description: ""` to clear.')
        if name in self._garbled:
            message = f"The block `{name}` in {definitions[0].location.path} is not UTF-8."
            return Problem("encoding", message, "Save the file as UTF-8.")
        return None
