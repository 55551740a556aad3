"""Renders a dbt model as dbt would for production, as far as that needs no warehouse.

Nothing here limits time or memory, so call it through `bounded.TemplateRunner`.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import cache, lru_cache, partial
from types import CodeType
from typing import Any

from jinja2 import Template, Undefined

from catalog_sync.frameworks.dbt.macros import standard_macros
from catalog_sync.templates.missing import MissingValue, Rendering, marked_in, refusal
from catalog_sync.templates.moments import datetime_module, time_zone
from catalog_sync.templates.rendering import Rejected, capped, render_branches
from catalog_sync.templates.sandbox import Sandbox, Values, takes_unknowns

_KNOWN_TO_THE_RUN = ("invocation_id", "invocation_args_dict", "flags", "graph", "dbt_version", "selected_resources")
_SILENT = ("log", "print", "statement", "set_sql_header")
_CLOCKS = re.compile(r"modules|run_started_at")
_ANY_TIME = datetime(2024, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True)
class Relation:
    database: str
    schema: str
    identifier: str
    quote: str = "`"
    shown: tuple[bool, ...] = (True, True, True)

    project = property(lambda self: self.database)
    dataset = property(lambda self: self.schema)
    name = table = property(lambda self: self.identifier)

    def include(self, database: bool = True, schema: bool = True, identifier: bool = True) -> "Relation":
        return replace(self, shown=(database, schema, identifier))

    def __str__(self) -> str:
        parts = zip((self.database, self.schema, self.identifier), self.shown, strict=True)
        return ".".join(f"{self.quote}{part}{self.quote}" for part, is_shown in parts if is_shown and part != "")

    render = __str__


@dataclass(frozen=True)
class Context:
    """What a template can know of its project."""

    project: str
    dialect: str
    settings: Mapping[str, Any]  # the directory's `sql`
    variables: Mapping[str, Any]
    target: Mapping[str, Any]
    macros: frozenset[str]
    this: tuple[str, str, str] = ("", "", "")
    config: Mapping[str, Any] = field(default_factory=dict)
    model: Mapping[str, Any] = field(default_factory=dict)


def render_dbt(text: str, context: Context, moments: list[datetime], **lookups: Callable[..., Any]) -> list[Rendering]:
    """Render a full build, and then an incremental one if the model tells them apart.

    Of the `lookups`, `macro` gives a macro's source, and `environment` whether a variable is secret and its value.
    `ref` and `source` give the three parts of a table's name, or for an ephemeral model its name and its SQL.
    """
    renderer = _Renderer(context, lookups)
    renderings = renderer.renderings(text, moments)
    if renderer.asked_if_incremental:
        renderer.is_incremental = True
        with suppress(Rejected):
            renderings += [rendering._replace(is_incremental=True) for rendering in renderer.renderings(text, moments)]
    return renderings


def render_name(text: str, context: Context, **lookups: Callable[..., Any]) -> str:
    """Render text that has to give one known name."""
    renderings = render_dbt(text, context, [_ANY_TIME], **lookups)
    names: set[str] = set()
    for rendering in renderings:
        names.update(sql.strip() for sql in rendering.texts or [rendering.deciding])
    name, *others = names
    if missing := marked_in(renderings[0].deciding if others else name):
        raise refusal(missing)
    return name


class _Return(BaseException):
    """Ends a macro with a value. It is no `Exception`, so that nothing on its way takes it for a failure."""


class _Config(dict[str, Any]):
    takes_unknowns = True

    def __call__(self, settings: Any = (), /, **more: Any) -> str:
        self.update(settings, **more)
        return ""

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, default)

    def require(self, name: str) -> Any:
        return self[name]


def _sandbox(functions: Mapping[str, Any]) -> Sandbox:
    sandbox = Sandbox(lambda name: None, functions)
    sandbox.absent, sandbox.calls = Undefined, "macro"
    sandbox.filters |= dict.fromkeys(("as_bool", "as_number", "as_text", "as_native"), lambda value: value)
    return sandbox


@lru_cache(1000)
def _compiled(source: str) -> CodeType:
    """Compile once, since many models share their macros and compiling takes most of the time."""
    return _sandbox({}).compile(source)


class _Renderer:
    def __init__(self, context: Context, lookups: Mapping[str, Callable[..., Any]]) -> None:
        self._context, self._lookups = context, {name: cache(lookup) for name, lookup in lookups.items()}
        self._sandbox = _sandbox(context.settings.get("functions", {}))
        self._quote = '"' if context.dialect == "postgres" else "`"
        self._ephemeral: dict[str, str] = {}
        self._macros: dict[str, Any] = {}
        self.is_incremental = self.asked_if_incremental = self._reads_clock = False

    def renderings(self, text: str, moments: list[datetime]) -> list[Rendering]:
        def generate(moment: datetime) -> Iterator[str]:
            self._ephemeral, self._macros = {}, {}
            self._sandbox.use(self._values(moment), moment)
            sql = self._render(text)
            tables = ", ".join(f"{name} AS (\n{body}\n)" for name, body in self._ephemeral.items())
            yield f"WITH {tables} SELECT * FROM (\n{sql}\n) AS model" if tables else sql

        needed = (moment for moment in moments if moment == moments[0] or self._reads_clock)
        return render_branches(self._sandbox.choices, generate, needed)

    def _template(self, source: str) -> Template:
        self._reads_clock |= bool(_CLOCKS.search(source))
        return Template.from_code(self._sandbox, _compiled(source), self._sandbox.globals)

    def _render(self, source: str) -> str:
        with suppress(_Return):
            return capped(self._template(source).generate())
        raise ValueError("`return` is called outside a macro")

    def _values(self, moment: datetime) -> dict[str, Any]:
        context, standard = self._context, standard_macros(self._context.dialect)
        project_macros = {name: takes_unknowns(partial(self._call_macro, name)) for name in context.macros}
        silent = takes_unknowns(lambda *arguments, **keywords: "")
        relation = partial(Relation, database="", schema="", quote=self._quote)
        builtins = {
            **{name: self._sandbox.unknown("run", name) for name in _KNOWN_TO_THE_RUN},
            **dict.fromkeys(_SILENT, silent),
            **{"ref": self._ref, "source": self._source, "var": self._var, "env_var": self._env_var},
            **{"tojson": json.dumps, "fromjson": json.loads, "zip": zip, "set": set, "return": _return},
            **{"execute": True, "project_name": context.project, "run_started_at": moment},
            "is_incremental": self._is_incremental,
            "this": Relation(*context.this, self._quote),
            "config": _Config(context.config),
            "target": Values(MissingValue("values", "target", "target"), context.target),
            "model": Values(MissingValue("unsupported", "model"), context.model),
            "exceptions": {"raise_compiler_error": _reject, "warn": silent},
            "adapter": {"dispatch": self._dispatch, "quote": lambda name: f"{self._quote}{name}{self._quote}"},
            "api": {"Relation": {"create": lambda type=None, **parts: relation(**parts)}},
            "modules": {
                "datetime": datetime_module(),
                "pytz": {"timezone": time_zone, "utc": timezone.utc, "UTC": timezone.utc},
                "re": {name: getattr(re, name) for name in ("match", "search", "fullmatch", "sub", "findall", "split")},
            },
            "generate_schema_name_for_env": lambda custom, node: (
                custom.strip() if custom and context.target["name"] == "prod" else context.target["schema"]
            ),
        }
        values = {
            **standard,
            **standard["dbt"],
            **builtins,
            "builtins": builtins,
            context.project: project_macros,
            **project_macros,
        }
        return values | {name: value for name, value in context.settings.get("values", {}).items() if name != "target"}

    def _is_incremental(self) -> bool:
        self.asked_if_incremental = True
        return self.is_incremental

    def _call_macro(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        if name not in self._macros:
            self._macros[name] = vars(self._template(self._lookups["macro"](name)).module)["macro"]
        try:
            return self._macros[name](*arguments, **keywords)
        except _Return as ending:
            return ending.args[0]

    def _dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Any:
        names = (f"{prefix}__{macro_name}" for prefix in (self._context.dialect, "default"))
        name = next((name for name in names if name in self._context.macros), None)
        return self._sandbox.globals[name] if name else self._sandbox.unknown("macro", macro_name)

    def _ref(self, *names: str, v: Any = None, version: Any = None) -> Any:
        package, name = ("", *names)[-2:]
        if missing := marked_in(f"{package}{name}{v}{version}"):
            return self._sandbox.unknown(*missing[0])
        answer = self._lookups["ref"](package, name, version if v is None else v)
        if len(answer) == 3:
            return Relation(*answer, quote=self._quote)  # type: ignore[misc]
        if (table := f"__dbt__cte__{answer[0]}") not in self._ephemeral:
            self._ephemeral[table] = self._render(answer[1])
        return Relation("", "", table, "")

    def _source(self, source_name: str, table_name: str) -> Any:
        if missing := marked_in(f"{source_name}{table_name}"):
            return self._sandbox.unknown(*missing[0])
        return Relation(*self._lookups["source"](source_name, table_name), quote=self._quote)  # type: ignore[misc]

    @takes_unknowns
    def _var(self, name: str, default: Any = ...) -> Any:
        if missing := marked_in(str(name)):
            return self._sandbox.unknown(*missing[0])
        if name not in self._context.variables:
            return self._sandbox.unknown("vars", f"var('{name}')", name) if default is ... else default
        value = self._context.variables[name]
        return self._render(value) if isinstance(value, str) and "{" in value else value

    @takes_unknowns
    def _env_var(self, name: str, default: Any = None) -> Any:
        is_secret, value = self._lookups["environment"](str(name))
        if is_secret or (value is None and default is None):
            return self._sandbox.unknown("environment", f"env_var('{name}')")
        return default if value is None else value


@takes_unknowns
def _return(value: Any) -> None:
    raise _Return(value)


@takes_unknowns
def _reject(msg: Any) -> None:
    raise Rejected(f"its template raises an error ({str(msg)[:200]})", "have a template that raises an error")
