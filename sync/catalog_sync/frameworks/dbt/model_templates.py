"""Gives a model's template the manifest's names and macros, and tells what its SQL depends on."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from catalog_sync.frameworks.dbt.context import ModelContext, ProjectContext, Relation
from catalog_sync.frameworks.dbt.graph import Graph, is_ephemeral, name_parts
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
# A call of `var` or `env_var`, with the variable's name if that is plainly typed.
_VARIABLE = re.compile(r"""(?<!\w)(var|env_var)\b(?:\s*\(\s*(?:'([^']*)'|"([^"]*)")\s*[,)])?""")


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
        inputs: list[Any] = [self._project.settings, self._project.target, self._project.search_orders]
        inputs.append(sorted((parent["unique_id"], str(self._relation(parent))) for parent in parents))
        for model in [entry, *filter(is_ephemeral, parents)]:
            context = self._context(model)
            inputs += [context.code, model.get("compiled_code"), context.facts, self._borrowed(context)]
        return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()

    def _borrowed(self, model: ModelContext) -> list[tuple[tuple[str, str], list[str]]]:
        """Give the macros and variables that a model may use. dbt's own list lacks those behind `if execute`."""
        borrowed: dict[tuple[str, str], list[str]] = {}
        waiting = list(self._find_uses(model.code))
        while waiting:
            if (use := waiting.pop()) in borrowed:
                continue
            kind, name = use
            values = self._environment if kind == "env_var" else model.variables
            if not name:  # it may be any of them
                borrowed[use] = []
                waiting += [(kind, other) for other in values]
                continue
            borrowed[use] = self._macros_by_word[name] if kind == "macro" else [repr(values.get(name, ...))]
            for text in borrowed[use]:
                waiting += self._uses(text)
        return sorted(borrowed.items())

    def _find_uses(self, text: str) -> set[tuple[str, str]]:
        """Go by words alone. One too many only makes a model be rendered and compared."""
        macros = {("macro", word) for word in re.findall(r"\w+", text) if word in self._macros_by_word}
        return macros | {(kind, single or double) for kind, single, double in _VARIABLE.findall(text)}
