"""Gives a model's template the manifest's names and macros, and tells what its SQL depends on."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property
from itertools import chain
from typing import Any

from catalog_sync.cache.keys import digest_of
from catalog_sync.frameworks.dbt.context import ModelContext, ProjectContext, Relation
from catalog_sync.frameworks.dbt.graph import Graph, is_ephemeral, name_parts
from catalog_sync.frameworks.dbt.inputs import environment_names
from catalog_sync.frameworks.dbt.parsing import given_variables
from catalog_sync.frameworks.dbt.settings import Packages
from catalog_sync.frameworks.dbt.target import Target
from catalog_sync.frameworks.seam import PLACEHOLDER, Request
from catalog_sync.model.change import Json
from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.templates.bounded import TemplateRunner
from catalog_sync.templates.missing import Rendering

_FACTS = ("name", "alias", "schema", "database", "unique_id", "package_name", "resource_type", "fqn", "path")
_FACTS_AND_SETTINGS = (*_FACTS, "original_file_path", "version", "latest_version", "tags", "meta", "config")
_VARIABLE = re.compile(r"""(?<!\w)var\b(?:\s*\(\s*(?:'([^']*)'|"([^"]*)")\s*[,)])?""")
_LITERAL = r"""'[^']*'|"[^"]*\""""
_TABLE_CALL = re.compile(r"\b(?:ref|source|function)\s*\(([^)]*)")
_ONLY_LITERALS = re.compile(rf"(?:{_LITERAL}|\b(?:v|version)\s*=|[\d\s,.])*")
# With these, a template may call a macro that it does not name.
_ANY_MACRO = re.compile(r"""\bcontext\s*(\[|\.get\b)|\bdispatch\s*\((?!\s*(macro_name\s*=\s*)?['"]\w+['"]\s*[,)])""")

_Use = tuple[str, str]  # a kind of thing that a template asks for, and its name, which is empty if it may be any


def _lacking(what: str) -> NotUnderstood:
    return NotUnderstood(f"it refers to {what}, which dbt does not build or read", "refer to something that dbt lacks")


class ModelTemplates:
    def __init__(
        self, request: Request, graph: Graph, packages: Packages, target: Target, environment: Mapping[str, str]
    ) -> None:
        self.quote = "`" if graph.adapter in ("bigquery", "spark", "databricks") else '"'
        self._graph, self._environment, self._runner = graph, environment, TemplateRunner()
        names = {package: tuple(macros) for package, macros in graph.macros.items()}
        settings = {key: request.sql.get(key) or {} for key in ("values", "functions")}
        self._project = ProjectContext(
            graph.project, graph.adapter, self.quote, settings, target.values, names, packages.search_orders
        )
        given = given_variables(request)
        self._variables = cache(lambda package: packages.variables(package, graph.version >= (1, 12)) | given)
        self._uses = cache(self._find_uses)
        self._texts = cache(self._find_texts)
        self._borrowed = cache(self._digest_borrowed)
        self._entries_by_name: dict[str, list[Json]] = {}
        for _, entry in sorted((graph.live | graph.functions).items()):
            self._entries_by_name.setdefault(entry["name"], []).append(entry)
        self._macros_by_word: defaultdict[str, list[str]] = defaultdict(list)
        for package in sorted(graph.macros):
            for name, source in sorted(graph.macros[package].items()):
                # A dispatch names `cast`, and may get `default__cast`.
                for word in {name, name.removeprefix("default__").removeprefix(f"{graph.adapter}__")}:
                    self._macros_by_word[word].append(f"{{# {package}.{name} #}}{source}")

    def render(self, entry: Json, code: str, moments: Sequence[datetime]) -> list[Rendering]:
        from catalog_sync.frameworks.dbt.renderer import render_model  # Jinja takes long to import

        answer = self._runner.run(
            render_model,
            self._project,
            self._context(entry, code),
            list(moments),
            ref=self._ref,
            source=self._source,
            routine=self._function,
            macro=lambda package, name: self._graph.macros[package][name],
            environment=self._environment_variable,
        )
        return [Rendering(*fields) for fields in answer]

    def _context(self, entry: Json, code: str | None = None) -> ModelContext:
        facts = {key: entry.get(key) for key in _FACTS_AND_SETTINGS}
        code = entry.get("raw_code") or "" if code is None else code
        return ModelContext(code, self._relation(entry), facts, self._variables(entry["package_name"]))

    def _relation(self, entry: Json) -> Relation:
        parts, whole = name_parts(entry), entry.get("relation_name")
        quoted = tuple(not whole or f"{self.quote}{part}{self.quote}" in whole for part in parts)
        return Relation(*parts, self.quote, quoted)

    def _ref(self, reader: str, package: str, name: str, version: object) -> Relation | ModelContext:
        entry = self._graph.find(reader, (name,), package, version)
        if not entry:
            raise _lacking(f"`{name}{'' if version is None else f' v{version}'}`")
        return self._context(entry) if is_ephemeral(entry) else self._relation(entry)

    def _source(self, reader: str, source: str, table: str) -> Relation:
        if not (entry := self._graph.find(reader, (source, table))):
            raise _lacking(f"the source `{source}.{table}`")
        return self._relation(entry)

    def _function(self, name: str) -> Relation:
        for entry in self._graph.functions.values():
            if entry["name"] == name:
                return self._relation(entry)
        raise _lacking(f"the function `{name}`")

    def _environment_variable(self, name: str) -> tuple[bool, str | None]:
        """Tell whether a variable's value is withheld, and give it if it is not."""
        value = self._environment.get(name)
        return (True, None) if value == PLACEHOLDER else (False, value)

    def fingerprint(self, entry: Json) -> str:
        parents = list(self._graph.parents(entry))
        relations = sorted((parent["unique_id"], repr(self._relation(parent))) for parent in parents)
        models = []
        for model in [entry, *filter(is_ephemeral, parents)]:
            context = self._context(model)
            # A template may render a text from its settings.
            uses = self._find_uses(context.code) | self._find_uses(_templates_in(context.facts["config"]))
            borrowed = [self._borrowed(model["package_name"], use) for use in sorted(uses)]
            models.append((context.code, model.get("compiled_code"), context.this, context.facts, borrowed))
        return digest_of(self._project_digest, relations, models)

    @cached_property
    def _project_digest(self) -> str:
        """It has the names of the packages, but not of their macros, since a new macro changes few models."""
        return digest_of(replace(self._project, macros=dict.fromkeys(sorted(self._project.macros), ())))

    def _digest_borrowed(self, package: str, start: _Use) -> str:
        """Digest all that a use may lead to. dbt's own lists lack what is behind `if execute`."""
        reached, waiting = set(), [start]
        while waiting:
            if (use := waiting.pop()) not in reached:
                reached.add(use)
                for text in self._texts(package, use):
                    waiting += self._uses(text)
        return digest_of([(use, self._texts(package, use)) for use in sorted(reached)])

    def _find_texts(self, package: str, use: _Use) -> list[str]:
        """Give, as text, what a template of this package gets by a use."""
        kind, name = use
        if kind == "macro":
            return self._macros_by_word[name] if name else sorted(chain(*self._macros_by_word.values()))
        if kind == "table":
            entries = self._entries_by_name.get(name, []) if name else chain(*self._entries_by_name.values())
            return [self._what_a_name_gives(entry) for entry in entries]
        if kind == "environment":
            return [digest_of(self._environment.get(name) if name else sorted(self._environment.items()))]
        value = self._variables(package).get(name, ...) if name else self._variables(package)
        return [digest_of(value), _templates_in(value)]

    def _what_a_name_gives(self, entry: Json) -> str:
        """A table's name is digested, or its words would be taken for further uses."""
        digest = digest_of(entry.get("unique_id"), entry.get("latest_version"), self._relation(entry))
        return f"{digest} {entry.get('raw_code')}" if is_ephemeral(entry) else digest

    def _find_uses(self, text: str) -> set[_Use]:
        """Go by words alone. One too many only makes a model be rendered and compared."""
        uses = {("macro", word) for word in set(re.findall(r"\w+", text)) if word in self._macros_by_word}
        uses.update(("var", single or double) for single, double in _VARIABLE.findall(text))
        uses.update(("environment", name) for name in environment_names(text))
        for arguments in _TABLE_CALL.findall(text):
            names = re.findall(_LITERAL, arguments) if _ONLY_LITERALS.fullmatch(arguments) else None
            uses.update([("table", "")] if names is None else [("table", name[1:-1]) for name in names])
        if _ANY_MACRO.search(text):
            uses.add(("macro", ""))
        return uses


def _templates_in(value: Any) -> str:
    """Join the texts inside a value that may be templates."""
    if isinstance(value, dict | list):
        return " ".join(filter(None, map(_templates_in, value.values() if isinstance(value, dict) else value)))
    return value if isinstance(value, str) and "{" in value else ""
