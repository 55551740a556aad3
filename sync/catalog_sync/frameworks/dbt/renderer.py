"""Renders a dbt model as dbt would for production, as far as that needs no warehouse.

Nothing here limits time or memory, so call it through `bounded.TemplateRunner`.
"""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timezone
from functools import cache, lru_cache, partial
from types import CodeType
from typing import Any

import yaml
from jinja2 import Template, Undefined

from catalog_sync.frameworks.dbt.context import ModelContext, ProjectContext, Relation
from catalog_sync.frameworks.dbt.warehouse_macros import QUERIES, stand_ins
from catalog_sync.frameworks.seam import PLACEHOLDER
from catalog_sync.templates.missing import MissingValue, Rendering, marked_in
from catalog_sync.templates.moments import datetime_module, time_zone
from catalog_sync.templates.rendering import Rejected, capped, render_branches
from catalog_sync.templates.sandbox import Sandbox, Values, takes_unknowns
from catalog_sync.templates.unknown import Choices

_KNOWN_TO_THE_RUN = ("invocation_id", "invocation_args_dict", "flags", "graph", "dbt_version", "selected_resources")
_SILENT = ("log", "print", "statement", "set_sql_header")
_CLOCKS = re.compile(r"modules|run_started_at")
_ITERTOOLS = ("chain", "combinations", "islice", "permutations", "product", "zip_longest")
_BIGQUERY_TYPES = {"TEXT": "STRING", "FLOAT": "FLOAT64", "INTEGER": "INT64"}


def render_model(
    project: ProjectContext, model: ModelContext, moments: list[datetime], **lookups: Callable[..., Any]
) -> list[Rendering]:
    """Render a full build, and then an incremental one if the model tells them apart."""
    build = _Build(project, {name: cache(lookup) for name, lookup in lookups.items()})
    renderings = build.renderings(model, moments)
    if build.asked_if_incremental:
        build.is_incremental = True
        with suppress(Rejected):
            renderings += [rendering._replace(is_incremental=True) for rendering in build.renderings(model, moments)]
    return renderings


class _Return(BaseException):
    """Ends a macro with a value. It is no `Exception`, so that nothing on its way takes it for a failure."""


class _Config(dict[str, Any]):
    takes_unknowns = True

    def __call__(self, settings: Any = (), /, **more: Any) -> str:
        """Do nothing, since the manifest has the settings already."""
        return ""

    def get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        return default if super().get(name) is None else self[name]

    def require(self, name: str, validator: Any = None) -> Any:
        return self[name]

    def meta_get(self, name: str, default: Any = None, validator: Any = None) -> Any:
        return self.get("meta", {}).get(name, default)

    def meta_require(self, name: str, validator: Any = None) -> Any:
        return self["meta"][name]


def _sandbox(functions: Mapping[str, Any]) -> Sandbox:
    sandbox = Sandbox(lambda name: None, functions)
    sandbox.absent, sandbox.calls = Undefined, "macro"
    sandbox.filters |= dict.fromkeys(("as_bool", "as_number", "as_text", "as_native"), lambda value: value)
    return sandbox


@lru_cache(1000)
def _compiled(source: str) -> CodeType:
    """Compile once, since many models share their macros and compiling takes most of the time."""
    return _sandbox({}).compile(source)


class _Build:
    """What a model shares with the ephemeral models inside it."""

    def __init__(self, project: ProjectContext, lookups: Mapping[str, Callable[..., Any]]) -> None:
        self.project, self.lookups, self.choices = project, lookups, Choices()
        self.is_incremental = self.asked_if_incremental = self.reads_clock = False
        self._moment = datetime.min
        self._ephemeral: dict[str, str] = {}
        self._renderer = cache(lambda key: _Renderer(self, self._models[key]))
        self._models: dict[str, ModelContext] = {}

    def renderings(self, model: ModelContext, moments: list[datetime]) -> list[Rendering]:
        def generate(moment: datetime) -> Iterator[str]:
            self._moment, self._ephemeral = moment, {}
            sql = self._sql(model)
            tables = ", ".join(f"{name} AS (\n{body}\n)" for name, body in self._ephemeral.items())
            yield f"WITH {tables} SELECT * FROM (\n{sql}\n) AS model" if tables else sql

        needed = (moment for moment in moments if moment == moments[0] or self.reads_clock)
        return render_branches(self.choices, generate, needed)

    def _sql(self, model: ModelContext) -> str:
        self._models[model.facts["unique_id"]] = model
        return self._renderer(model.facts["unique_id"]).sql(self._moment)

    def inline(self, model: ModelContext) -> Relation:
        if (table := f"__dbt__cte__{model.this.identifier}") not in self._ephemeral:
            self._ephemeral[table] = self._sql(model)
        return Relation("", "", table, "")


class _Renderer:
    def __init__(self, build: _Build, model: ModelContext) -> None:
        self._build, self._project, self._model = build, build.project, model
        self._package = model.facts["package_name"]
        self._sandbox = _sandbox(self._project.settings["functions"])
        self._sandbox.choices = build.choices
        self._loaded: dict[tuple[str, str], Any] = {}
        self._packages = self._macros_by_package()
        # These hide dbt's macros and its built-in names, such as `ref`.
        self._own = self._packages.get(self._project.name, {}) | self._packages.get(self._package, {})
        self._sandbox.globals.update(self._packages["dbt"])
        for package, macros in self._packages.items():
            self._sandbox.globals[package] = namespace = Values(MissingValue("values", package, package), {})
            namespace.update(macros)
        self._sandbox.globals.update(self._own)

    def _macros_by_package(self) -> dict[str, dict[str, Any]]:
        packages: dict[str, dict[str, Any]] = {}
        for package, names in self._project.macros.items():
            packages[package] = {name: takes_unknowns(partial(self._call_macro, package, name)) for name in names}
        for package, macros in stand_ins(self._project.adapter).items():
            packages.get(package, {}).update(macros)
        packages["dbt"] |= dict.fromkeys(_SILENT, _silent) | {"is_incremental": self._is_incremental}
        packages["dbt"]["should_full_refresh"] = lambda: self._may_be_incremental and not self._is_incremental()
        for dotted in QUERIES:
            package, _, name = dotted.rpartition(".")
            packages.get(package or "dbt", {})[name] = self._sandbox.unknown("macro", dotted)
        return packages

    def sql(self, moment: datetime) -> str:
        self._loaded = {}
        builtins = self._builtins(moment)
        given = {name: value for name, value in self._project.settings["values"].items() if name != "target"}
        visible = {name: value for name, value in builtins.items() if name not in self._own}
        self._sandbox.use(visible | {"builtins": builtins} | given, moment)
        self._sandbox.globals["context"] = self._sandbox.globals
        return self._render(self._model.code)

    def _template(self, source: str) -> Template:
        self._build.reads_clock |= bool(_CLOCKS.search(source))
        return Template.from_code(self._sandbox, _compiled(source), self._sandbox.globals)

    def _render(self, source: str) -> str:
        with suppress(_Return):
            return capped(self._template(source).generate())
        raise ValueError("`return` is called outside a macro")

    def _builtins(self, moment: datetime) -> dict[str, Any]:
        project, quote = self._project, self._project.quote
        types = _BIGQUERY_TYPES if project.adapter == "bigquery" else {"STRING": "TEXT"}
        return {
            **{name: self._sandbox.unknown("run", name) for name in _KNOWN_TO_THE_RUN},
            **{"ref": self._ref, "source": self._source, "var": self._var, "env_var": self._env_var},
            **{"tojson": _to_json, "fromjson": _or_default(json.loads), "fromyaml": _or_default(yaml.safe_load)},
            **{"zip": zip, "zip_strict": zip, "set": _or_default(set), "set_strict": set},
            **{"execute": True, "project_name": project.name, "run_started_at": moment},
            **{"return": _return, "render": self._render, "this": self._model.this},
            **{"database": self._model.this.database, "schema": self._model.this.schema},
            "function": lambda *names: self._build.lookups["routine"](names[-1]),
            "local_md5": lambda text: hashlib.md5(text.encode(), usedforsecurity=False).hexdigest(),
            "config": _Config(self._model.facts["config"] or {}),
            "target": Values(MissingValue("values", "target", "target"), project.target),
            "model": Values(MissingValue("unsupported", "model"), self._model.facts),
            "exceptions": {"raise_compiler_error": _reject, "warn": _silent},
            "adapter": {
                "dispatch": self._dispatch,
                "quote": lambda name: f"{quote}{name}{quote}",
                "type": lambda: project.adapter,
            },
            "api": {
                "Relation": {
                    "create": lambda database="", schema="", identifier="", **rest: Relation(
                        database, schema, identifier, quote
                    )
                },
                "Column": {
                    "translate_type": lambda name: types.get(name.upper(), name),
                    "numeric_type": lambda name, precision, scale: name,
                },
            },
            "modules": {
                "datetime": datetime_module(),
                "pytz": {"timezone": time_zone, "utc": timezone.utc, "UTC": timezone.utc},
                "re": {name: getattr(re, name) for name in re.__all__ if name != "purge"},
                "itertools": {name: getattr(itertools, name) for name in _ITERTOOLS},
            },
        }

    @property
    def _may_be_incremental(self) -> bool:
        """A project's own materialization may be, too."""
        return self._model.facts["config"].get("materialized") not in ("table", "view", "ephemeral")

    def _is_incremental(self) -> bool:
        if not self._may_be_incremental:
            return False
        self._build.asked_if_incremental = True
        return self._build.is_incremental

    def _call_macro(self, package: str, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        if (package, name) not in self._loaded:
            template = self._template(self._build.lookups["macro"](package, name))
            self._loaded[package, name] = vars(template.module)["macro"]
        try:
            return self._loaded[package, name](*arguments, **keywords)
        except _Return as ending:
            return ending.args[0]

    def _dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Any:
        scopes = [self._packages["dbt"] | self._own]
        if macro_namespace:
            order = self._project.search_orders.get(macro_namespace) or [self._project.name, macro_namespace]
            scopes = [self._packages.get(package, {}) for package in order]
        for scope in scopes:
            for prefix in (self._project.adapter, "default"):
                if f"{prefix}__{macro_name}" in scope:
                    return scope[f"{prefix}__{macro_name}"]
        return self._sandbox.unknown("macro", macro_name)

    def _ref(self, *names: str, v: Any = None, version: Any = None) -> Any:
        package, name = ("", *names)[-2:]
        if missing := marked_in(f"{package}{name}{v}{version}"):
            return self._sandbox.unknown(*missing[0])
        found = self._build.lookups["ref"](self._package, package, name, version if v is None else v)
        return self._build.inline(found) if isinstance(found, ModelContext) else found

    def _source(self, source_name: str, table_name: str) -> Any:
        if missing := marked_in(f"{source_name}{table_name}"):
            return self._sandbox.unknown(*missing[0])
        return self._build.lookups["source"](self._package, source_name, table_name)

    @takes_unknowns
    def _var(self, name: str, default: Any = ...) -> Any:
        if missing := marked_in(str(name)):
            return self._sandbox.unknown(*missing[0])
        if name not in self._model.variables:
            return self._sandbox.unknown("vars", f"var('{name}')", name) if default is ... else default
        value = self._model.variables[name]
        if value == PLACEHOLDER:
            return self._sandbox.unknown("environment", f"var('{name}')")
        return self._render(value) if isinstance(value, str) and "{" in value else value

    @takes_unknowns
    def _env_var(self, name: str, default: Any = ...) -> Any:
        is_withheld, value = self._build.lookups["environment"](str(name))
        if is_withheld or (value is None and default is ...):
            return self._sandbox.unknown("environment", f"env_var('{name}')")
        return default if value is None else value


def _to_json(value: Any, default: Any = None, sort_keys: bool = False) -> str:
    return json.dumps(value, sort_keys=sort_keys)


def _or_default(convert: Callable[[Any], Any]) -> Callable[..., Any]:
    def converted(value: Any, default: Any = None) -> Any:
        with suppress(TypeError, ValueError, yaml.YAMLError):
            return convert(value)
        return default

    return converted


@takes_unknowns
def _silent(*arguments: Any, **keywords: Any) -> str:
    return ""


@takes_unknowns
def _return(value: Any) -> None:
    raise _Return(value)


@takes_unknowns
def _reject(msg: Any, node: Any = None) -> None:
    raise Rejected(f"its template raises an error ({str(msg)[:200]})", "have a template that raises an error")
