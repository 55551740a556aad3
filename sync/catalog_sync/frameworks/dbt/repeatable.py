"""Tells whether dbt would say the same of the same files at another time. It goes by words, and errs toward no."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from catalog_sync.frameworks.dbt.clock import declares, may_declare_time, reads_clock, words
from catalog_sync.frameworks.dbt.inputs import Inputs, environment_names
from catalog_sync.frameworks.dbt.settings import PROJECT_FILE, mapping
from catalog_sync.model.change import Json
from catalog_sync.yamlio.reader import read_yaml

_CALLED_BY_DBT = {"generate_alias_name", "generate_schema_name", "generate_database_name", "ref", "source", "config"}
_MACRO_NAME = re.compile(r"\{%[-+]?\s*(?:macro|test|materialization)\s+\w+")


def is_repeatable(manifest: Json, inputs: Inputs) -> bool:
    def reads_unknown_variable(code: str) -> bool:
        return not environment_names(code) <= inputs.variable_names

    settings, variables = _settings(inputs)
    templates = _Templates(manifest, variables)
    unknown, clocks = templates.that(reads_unknown_variable), templates.that(reads_clock)
    declaring = templates.that(declares)
    varying = (unknown | clocks) & variables.keys()  # YAML and Markdown cannot call a macro
    for code in map(_jinja_in, settings):
        if reads_unknown_variable(code) or reads_clock(code) or varying & words(code):
            return False

    harmful = (name for name in clocks if may_declare_time(templates.tags[name], clocks - {name}, declaring - {name}))
    unsure = unknown | templates.callers(harmful)
    for entry in chain(manifest["nodes"].values(), *mapping(manifest.get("disabled")).values()):
        tags = _tags(entry.get("raw_code") or "")
        code, has_table = "\n".join(tags), entry["resource_type"] in ("model", "snapshot")
        if reads_unknown_variable(code) or (unsure if has_table else unknown) & words(code):
            return False
        if has_table and may_declare_time(tags, clocks, declaring):
            return False
    return not _CALLED_BY_DBT & (unknown | clocks)


def _settings(inputs: Inputs) -> tuple[list[str], dict[str, str]]:
    """Give the texts that dbt renders in YAML and in Markdown, and apart from those the values of its `vars`."""
    texts, variables = [inputs.options], defaultdict[str, str](str)
    for path, content in inputs.files.items():
        if path.rpartition("/")[2] == PROJECT_FILE:
            settings = dict(mapping(read_yaml(path, content).data))
            for name, value in _leaves(settings.pop("vars", None)):
                if reads_clock(value) and _is_constant(value, inputs.target_name):
                    continue
                variables[name] += value
            texts += _texts(settings)
        elif path.lower().endswith((".yml", ".yaml", ".md")):
            texts.append(content.decode(errors="replace"))
    return texts, variables


def _is_constant(value: str, target: str) -> bool:
    """Recognise a variable that reads the clock only for other targets, by `if target.name == …`."""
    from jinja2 import TemplateSyntaxError, nodes
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment()
    environment.intercepted_binops = frozenset(environment.binop_table)  # so that no arithmetic is done
    try:
        for part in environment.parse(value.replace("target.name", repr(target))).body:
            if not isinstance(part, nodes.Output):
                return False
            for expression in part.nodes:
                expression.as_const()
    except (TemplateSyntaxError, nodes.Impossible):
        return False
    return True


def _leaves(value: Any) -> Iterator[tuple[str, str]]:
    """Yield each text inside a mapping once for each word of each key above it."""
    for key, child in mapping(value).items():
        yield from _leaves(child)
        for word in words(str(key)):
            yield word, " ".join(_texts(child))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)
    else:
        yield str(value)


class _Templates:
    """The macros and the variables, by name, whatever their package or adapter."""

    def __init__(self, manifest: Json, variables: dict[str, str]) -> None:
        self.tags = defaultdict(list, {name: _tags(value) for name, value in variables.items()})
        for macro in mapping(manifest.get("macros")).values():
            tags = _tags(_MACRO_NAME.sub("{% macro ", macro["macro_sql"], count=1))
            for name in {macro["name"], macro["name"].partition("__")[2]} - {""}:
                self.tags[name] += tags
        self._callers: defaultdict[str, set[str]] = defaultdict(set)
        for name, tags in self.tags.items():
            for word in words("\n".join(tags)):
                self._callers[word].add(name)

    def that(self, test: Callable[[str], bool]) -> set[str]:
        """Name those whose code passes a test, with all that may call them."""
        return self.callers(name for name, tags in self.tags.items() if test("\n".join(tags)))

    def callers(self, names: Iterator[str]) -> set[str]:
        """Give these names, and those of all that may call them."""
        found: set[str] = set()
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._callers[name]
        return found


def _tags(text: str) -> list[str]:
    """List a template's expressions and statements. What is no template counts as one expression."""
    from jinja2 import Environment, TemplateSyntaxError  # Jinja takes long to import

    tags, pieces = [], []
    try:
        for _, kind, piece in Environment().lex(text) if "{" in text else ():
            if kind in ("variable_begin", "block_begin"):
                pieces = [piece.strip()]
            elif kind in ("variable_end", "block_end"):
                tags.append("".join(pieces) + piece)
            else:
                pieces.append(piece)
    except TemplateSyntaxError:
        return [text]
    return tags


def _jinja_in(text: str) -> str:
    return "\n".join(_tags(text))
