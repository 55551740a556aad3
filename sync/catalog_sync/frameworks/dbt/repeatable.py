"""Tells whether dbt would say the same of the same files at another time. It goes by words, and errs toward no."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import chain

from catalog_sync.frameworks.dbt.inputs import Inputs, environment_names
from catalog_sync.frameworks.dbt.settings import mapping
from catalog_sync.model.change import Json

_WORD = re.compile(r"\w+")
_OF_THE_RUN = re.compile(r"\b(run_started_at|invocation_id|invocation_args_dict|thread_id|lipsum)\b|\|\s*random\b")
_NOW = re.compile(r"(?<!dbt_date)\.\s*(now|utcnow|today)\b")
_DECLARATION = re.compile(r"\b(config|config\.set|ref|source|function)\s*\(")
_CAPTURE = re.compile(r"\{%[-+]?\s*(set\s[^=%]*%\}|set\s+\w+\s*\||call\b|filter\b|macro\b)")
_CALLED_BY_DBT = {"generate_alias_name", "generate_schema_name", "generate_database_name", "ref", "source", "config"}


def is_repeatable(manifest: Json, inputs: Inputs) -> bool:
    def reads_unknown_variable(code: str) -> bool:
        return not environment_names(code) <= inputs.variable_names

    def varies(code: str) -> bool:
        return reads_unknown_variable(code) or _reads_clock(code)

    settings = [inputs.options]
    for path, content in inputs.files.items():
        if path.lower().endswith((".yml", ".yaml", ".md")):
            settings.append(content.decode(errors="replace"))
    if any(varies(text) and varies(_jinja_in(text)) for text in settings):
        return False

    macros = _Macros(manifest)
    unknown, clocks = macros.that(reads_unknown_variable), macros.that(_reads_clock)
    declaring = macros.that(lambda code: bool(_DECLARATION.search(code)))
    for entry in chain(manifest["nodes"].values(), *mapping(manifest.get("disabled")).values()):
        tags = _tags(entry.get("raw_code") or "")
        if any(reads_unknown_variable(tag) or unknown & _words(tag) for tag in tags):
            return False
        if entry["resource_type"] in ("model", "snapshot") and _may_declare_time(tags, clocks, declaring):
            return False
    return not _CALLED_BY_DBT & (unknown | clocks)


def _reads_clock(code: str) -> bool:
    return bool(_OF_THE_RUN.search(code) or _NOW.search(code))


def _may_declare_time(tags: list[str], clocks: set[str], declaring: set[str]) -> bool:
    """A time that is only printed goes into the SQL, which `dbt parse` does not give."""
    for tag in tags:
        if _reads_clock(tag) or clocks & _words(tag):
            is_printed = tag.startswith("{{") and not any(map(_CAPTURE.match, tags))
            if not is_printed or _DECLARATION.search(tag) or declaring & _words(tag):
                return True
    return False


class _Macros:
    def __init__(self, manifest: Json) -> None:
        self._code: defaultdict[str, str] = defaultdict(str)  # by name, whatever the package or the adapter
        for macro in mapping(manifest.get("macros")).values():
            code = _jinja_in(macro["macro_sql"]).partition("(")[2]  # without its own name
            for name in {macro["name"], macro["name"].partition("__")[2]} - {""}:
                self._code[name] += code
        self._callers: defaultdict[str, set[str]] = defaultdict(set)
        for name, code in self._code.items():
            for word in _words(code):
                self._callers[word].add(name)

    def that(self, test: Callable[[str], bool]) -> set[str]:
        """Name the macros whose code passes a test, with all that may call those."""
        found: set[str] = set()
        waiting = [name for name, code in self._code.items() if test(code)]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._callers[name]
        return found


def _tags(text: str) -> list[str]:
    """List a template's expressions and statements. What is no template counts as one statement."""
    from jinja2 import Environment, TemplateSyntaxError  # Jinja takes long to import

    tags, pieces = [], []
    try:
        for _, kind, piece in Environment().lex(text):
            if kind in ("variable_begin", "block_begin"):
                pieces = [piece.strip()]
            elif kind in ("variable_end", "block_end"):
                tags.append("".join(pieces) + piece)
            else:
                pieces.append(piece)
    except TemplateSyntaxError:
        return [f"{{% {text} %}}"]
    return tags


def _jinja_in(text: str) -> str:
    return "\n".join(_tags(text))


def _words(code: str) -> set[str]:
    return set(_WORD.findall(code))
