"""`{% docs NAME %}` blocks in Markdown files, and the `{{ doc("NAME") }}` in a description that stands for one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice, product
from pathlib import Path

from catalog_sync.core.problem import Location, Problem, listing, nearest
from catalog_sync.core.table import Table, Text
from catalog_sync.project.discovery import walk
from catalog_sync.project.files import decode, read_file

# dbt's form with two arguments names a package first.
REFERENCE = re.compile(r"""\{\{-?\s*doc\s*\(\s*(?:["']\w+["']\s*,\s*)?["']([^"'\n]+)["']\s*\)\s*-?\}\}""")
_BLOCK = re.compile(
    r"\{%[-+]?\s*docs\s+([\w.-]*\w)\s*[-+]?%\}((?:(?!\{%[-+]?\s*docs\s).)*?)\{%[-+]?\s*enddocs\s*[-+]?%\}", re.DOTALL
)
_MOST_EXPANSIONS = 10_000


def is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


def reference_to(name: str) -> str:
    return f'{{{{ doc("{name}") }}}}'


def blocks_in(path: str, content: bytes) -> Iterator[tuple[str, Text]]:
    text = decode(path, content, "replace").replace("\r\n", "\n")
    for match in _BLOCK.finditer(text):
        yield match[1], Text(match[2].strip(), Location(path, text.count("\n", 0, match.start()) + 1))


def expansions(typed: str, versions: Mapping[str, Iterable[str]]) -> Iterator[str]:
    """Every text that `typed` has stood for, given each block's versions."""
    names = list(dict.fromkeys(REFERENCE.findall(typed)))
    for texts in islice(product(*(versions.get(name, ()) for name in names)), _MOST_EXPANSIONS):
        yield _filled(typed, dict(zip(names, texts, strict=True)))


def _filled(typed: str, texts: Mapping[str, str]) -> str:
    return REFERENCE.sub(lambda match: texts[match[1]], typed).strip()


class SharedText:
    """Reads the Markdown files only once a description refers to one."""

    def __init__(self, root: Path, places: tuple[str, ...]) -> None:
        self._root, self._places = root, places

    @cached_property
    def blocks(self) -> dict[str, list[Text]]:
        paths = {path for place in self._places for path in (place, *walk(self._root, place))}
        blocks: defaultdict[str, list[Text]] = defaultdict(list)
        for path in sorted(path for path in paths if is_markdown(path) and (self._root / path).is_file()):
            for name, text in blocks_in(path, read_file(self._root, path)):
                blocks[name].append(text)
        return dict(blocks)

    def text_of(self, name: str) -> str | None:
        return None if self._fault(name) else self.blocks[name][0].value

    def expand(self, table: Table) -> tuple[Table, list[Problem]]:
        problems: list[Problem] = []

        def expanded(text: Text | None) -> Text | None:
            if text is None or "{{" not in text.value or not (names := REFERENCE.findall(text.value)):
                return text
            if faults := [replace(fault, location=text.location) for name in names if (fault := self._fault(name))]:
                problems.extend(faults)
                return replace(text, typed=text.value)
            return Text(
                _filled(text.value, {name: self.blocks[name][0].value for name in names}), text.location, text.value
            )

        columns = tuple(
            column
            if (text := expanded(column.description)) is column.description
            else replace(column, description=text)
            for column in table.columns
        )
        return replace(table, description=expanded(table.description), columns=columns), problems

    def _fault(self, name: str) -> Problem | None:
        found = self.blocks.get(name, [])
        if not found:
            similar = nearest(name, self.blocks)
            fix = f"Define it in a Markdown file under `{self._places[0]}`, and end it with `{{% enddocs %}}`."
            return Problem(
                "unknown-doc", f"No block is named `{name}`.", f"Did you mean `{similar}`?" if similar else fix
            )
        if found[1:]:
            places = listing(f"{text.location.path}:{text.location.line}" for text in found)
            return Problem("unknown-doc", f"The block `{name}` is defined more than once: {places}.", "Keep one.")
        if not found[0].value:
            message = f"The block `{name}` in {found[0].location.path} is empty, which could mean clear or keep."
            return Problem("unknown-doc", message, 'Give it text, or write `description: ""` to clear.')
        if "\ufffd" in found[0].value:
            message = f"The block `{name}` in {found[0].location.path} is not UTF-8."
            return Problem("encoding", message, "Save the file as UTF-8.")
        return None
