"""Renders Airflow's Jinja in a sandbox, with the values of `datasets.yml`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError, UndefinedError, nodes
from jinja2.sandbox import SandboxedEnvironment

from catalog_sync.sql.airflow import FORMATS, values_at
from catalog_sync.sql.value import UNSET, NotUnderstood

MAX_CHARACTERS = 5_000_000
MAX_STEPS = 200_000  # turns of loops, and calls
MAX_EXPONENT = 10_000

Include = Callable[[str], str | None]


class _Unset(StrictUndefined):
    """It can be printed, since inside a string literal its value does not matter. Any other use fails."""

    def __str__(self) -> str:  # type: ignore[override]
        return f"{UNSET}{self._undefined_name}"


class _Values(dict[str, Any]):
    """Airflow's `params` and `var.value`: a key beats a method of the same name, such as `items`."""


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))
    steps = 0

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise NotUnderstood(f"its template takes over {MAX_STEPS:,} steps")

    def counted(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self.step()
            yield item

    def _generate(self, source: nodes.Template, *arguments: Any, **options: Any) -> str:
        for loop in source.find_all(nodes.For):
            loop.iter = self._filtered(loop.iter, "counted", loop.lineno)
        for assignment in source.find_all(nodes.Assign):  # a loop could double a value at each turn
            assignment.node = self._filtered(assignment.node, "bounded", assignment.lineno)
        for block in source.find_all(nodes.AssignBlock):
            block.filter = self._filtered(block.filter, "bounded", block.lineno)
        return super()._generate(source, *arguments, **options)

    def _filtered(self, node: nodes.Node | None, name: str, line: int) -> nodes.Filter:
        return nodes.Filter(node, name, [], [], None, None, lineno=line, environment=self)

    def call(self, context: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        self.step()
        return super().call(context, function, *map(_bounded, arguments), **options)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(side) if isinstance(side, Sized) else side for side in (left, right)]
        repeats = operator == "*" and sizes != [left, right]
        if (repeats and sizes[0] * sizes[1] > MAX_CHARACTERS) or (operator == "**" and max(sizes) > MAX_EXPONENT):
            raise NotUnderstood("its template makes too large a value")
        return super().call_binop(context, operator, left, right)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return obj[attribute] if isinstance(obj, _Values) and attribute in obj else super().getattr(obj, attribute)


def _bounded(value: Any) -> Any:
    if isinstance(value, str | list | tuple) and len(value) > MAX_CHARACTERS:
        raise NotUnderstood("its template makes too large a value")
    return value


def render(text: str, values: Mapping[str, Any]) -> str:
    """For text that is not Airflow's, and has nothing but `values`."""
    if "{{" not in text and "{%" not in text and "{#" not in text:
        return text
    return _render(text, [values], lambda name: None, StrictUndefined)[0]


def render_at(text: str, values: Mapping[str, Any], include: Include, moments: Iterable[datetime]) -> list[str]:
    return _render(text, ({**values_at(moment), **values} for moment in moments), include, _Unset)


def _render(text: str, settings: Iterable[Mapping[str, Any]], include: Include, undefined: Any) -> list[str]:
    """Once for each of the `settings`."""
    sandbox = _Sandbox(loader=FunctionLoader(include), undefined=undefined, extensions=["jinja2.ext.do"])
    sandbox.filters |= {"counted": sandbox.counted, "bounded": _bounded, **FORMATS}
    texts = []
    try:
        template = sandbox.from_string(text)
        for values in settings:
            sandbox.steps = 0
            sandbox.globals.update({name: _wrapped(value) for name, value in values.items()})
            for imported in (sandbox.cache or {}).values():
                imported._module = None  # or its macros would keep the earlier values
            texts.append("".join(_capped(template.generate())))
    except NotUnderstood:
        raise
    except Exception as error:  # a template can raise whatever Python can
        _explain(error)
    return texts


def _capped(parts: Iterable[str]) -> Iterator[str]:
    size = 0
    for part in parts:
        if (size := size + len(part)) > MAX_CHARACTERS:
            raise NotUnderstood(f"its template gives over {MAX_CHARACTERS:,} characters")
        yield part


def _explain(error: Exception) -> NoReturn:
    if isinstance(error, TemplateSyntaxError):
        raise NotUnderstood(f"line {error.lineno} of {error.name or 'it'} is not valid Jinja: {error.message}")
    if isinstance(error, TemplateNotFound):
        raise NotUnderstood(f"it includes `{error.name}`, which is not in the repository")
    if isinstance(error, UndefinedError):
        raise NotUnderstood(f"its template needs a value that `sql` in datasets.yml does not give ({error})")
    raise NotUnderstood(f"its template fails ({type(error).__name__}: {str(error)[:200]})")


def _wrapped(value: Any) -> Any:
    return _Values({key: _wrapped(item) for key, item in value.items()}) if isinstance(value, dict) else value
