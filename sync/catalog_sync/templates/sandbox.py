"""Jinja's sandbox, extended so that an unknown value stays unknown through calls, filters, tests and operators."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial, wraps
from itertools import chain
from typing import Any, TypeVar

from jinja2 import FunctionLoader, StrictUndefined, Undefined, nodes, pass_context
from jinja2.runtime import Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.utils import missing as no_object

from catalog_sync.model.not_understood import NotUnderstood
from catalog_sync.templates.date_guards import WITHHELD, guard_attribute, is_date_like
from catalog_sync.templates.missing import MissingValue
from catalog_sync.templates.moments import FORMATS
from catalog_sync.templates.unknown import Choices, Unknown, missing_in

Include = Callable[[str], str | None]
Function = TypeVar("Function", bound=Callable[..., Any])

EXTENSIONS = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
# A call with one of these names is taken for a method of a missing value, and any other for a missing function.
_METHODS = {*dir(str), *dir(list), *dir(dict), *dir(datetime)}
_METHODS |= {"add", "subtract", "set", "at", "start_of", "end_of", "in_timezone", "in_tz", "naive"}  # pendulum's
_METHODS |= {"to_date_string", "to_datetime_string", "to_time_string", "to_iso8601_string"}
_ABOUT_ABSENCE = ("default", "d", "defined", "undefined")


def takes_unknowns(function: Function) -> Function:
    """Mark a function whose result is right even if an argument is unknown."""
    function.takes_unknowns = True  # type: ignore[attr-defined]
    return function


class Values(dict[str, Any]):
    """Named values, such as Airflow's `params`. A key wins over a method of the same name, such as `items`."""

    def __init__(self, missing: MissingValue, values: Mapping[str, Any]) -> None:
        """`missing` is the parent of the keys that it lacks."""
        super().__init__({key: _wrap_mapping(missing.child(key), value) for key, value in values.items()})
        self._missing = missing


def _wrap_mapping(missing: MissingValue, value: Any) -> Any:
    return Values(missing, value) if type(value) is dict else value


class _Absent(StrictUndefined):
    """An undefined value that can only be printed, since inside a string literal it does not matter."""

    def __str__(self) -> str:  # type: ignore[override]
        return MissingValue("unsupported", str(self._undefined_name)).mark


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(SandboxedEnvironment.default_binop_table)
    intercepted_unops = frozenset(SandboxedEnvironment.default_unop_table)

    def __init__(self, include: Include, functions: Mapping[str, Any]) -> None:
        """`functions` has what each call returns, by dotted name."""
        super().__init__(loader=FunctionLoader(include), extensions=EXTENSIONS)
        self.choices = Choices()
        self._functions = functions
        self._moment = datetime.min  # until `use` is called
        self.undefined = self._undefined  # type: ignore[assignment]
        self.absent: type[Undefined] = _Absent  # for a macro's argument, or a key of the template's own
        self.calls = "functions"  # the `source` of a missing function
        filters: dict[str, Any] = self.filters | FORMATS
        tests: dict[str, Any] = self.tests
        self.filters = {name: self._accepting_unknowns(name, function) for name, function in filters.items()}
        self.tests = {name: self._accepting_unknowns(name, function) for name, function in tests.items()}
        self.filters |= {"_whole": self._whole, "_other": self._other_filter}
        # Jinja's own would give another result in each run.
        self.filters["random"] = pass_context(lambda context, items: self.unknown("run", "random"))
        self.globals["lipsum"] = self.unknown("run", "lipsum")

    def unknown(self, source: str, name: str, path: str = "") -> Unknown:
        return Unknown(self.choices, [MissingValue(source, name, path)])

    def use(self, values: Mapping[str, Any], moment: datetime) -> None:
        """Set the values for the next rendering, and the moment at which its clock stands."""
        self._moment = moment
        self.globals.update(Values(MissingValue("values", ""), values))
        for dotted, result in self._functions.items():
            self._define_function(dotted, result)
        for imported in (self.cache or {}).values():
            imported._module = None  # otherwise its macros would keep the earlier values

    def _define_function(self, dotted: str, result: Any) -> None:
        """Put a function that returns `result` at a dotted name, and keep the other values along that path."""
        *parents, name = dotted.split(".")
        scope: Any = self.globals
        for depth, parent in enumerate(parents, 1):
            existing = scope.get(parent)
            if isinstance(existing, Values):
                scope[parent] = Values(existing._missing, existing)
            elif isinstance(existing, Unknown):
                scope[parent] = Values(existing._missing[0], {})
            else:
                path = ".".join(parents[:depth])
                scope[parent] = Values(MissingValue("values", path, path), {})
            scope = scope[parent]
        scope[name] = _constant_function(result)

    def _undefined(self, hint: Any = None, obj: Any = no_object, name: Any = None, **more: Any) -> Any:
        if hint or more:
            return self.absent(hint, obj, name, **more)
        if obj is no_object:
            return self.unknown("values", name, name)
        if isinstance(obj, Values):
            return Unknown(self.choices, [obj._missing.child(name)])
        if obj is None or isinstance(obj, dict | list | tuple | str | Namespace):
            return self.absent(hint, obj, name)
        return self.unknown("unsupported", str(name))

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        """Parse a template, and pass whatever it tests, compares or indexes through `_whole`."""

        def whole(node: nodes.Expr) -> nodes.Expr:
            return nodes.Filter(node, "_whole", [], [], None, None, lineno=node.lineno, environment=self)

        def condition(node: Any) -> Any:
            if isinstance(node, nodes.And | nodes.Or):
                node.left, node.right = condition(node.left), condition(node.right)
                return node
            return whole(node)

        template = super()._parse(source, name, filename)
        for test in list(template.find_all((nodes.If, nodes.CondExpr, nodes.Not))):
            part = "node" if isinstance(test, nodes.Not) else "test"
            setattr(test, part, condition(getattr(test, part)))
        for node in list(template.find_all((nodes.Compare, nodes.Operand, nodes.Getitem, nodes.Filter))):
            if isinstance(node, nodes.Compare | nodes.Operand):
                node.expr = whole(node.expr)
            elif isinstance(node, nodes.Getitem):
                node.node = whole(node.node)
            elif isinstance(node, nodes.Filter) and node.name not in self.filters:  # a DAG can add its own
                node.args = [nodes.Const(node.name, environment=self)]
                node.kwargs = []
                node.name = "_other"
        return template

    @pass_context  # which keeps Jinja from working it out while it compiles
    def _other_filter(self, context: Any, value: Any, name: str) -> Any:
        return self._functions.get(name, self.unknown(self.calls, name, name)(value))

    def _whole(self, value: Any) -> Any:
        """Make text with an unknown part wholly unknown, since it cannot be tested, compared or cut."""
        missing = isinstance(value, str) and missing_in(value)
        return Unknown(self.choices, missing, value) if missing else value

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Unknown) or (isinstance(obj, Values) and attribute in obj):
            return obj[attribute]
        if isinstance(obj, Values) and attribute == "get":
            return takes_unknowns(partial(self._get, obj))
        if is_date_like(obj):
            return self._date_attribute(obj, attribute)
        return super().getattr(obj, attribute)

    def _date_attribute(self, owner: Any, name: str) -> Any:
        if name in WITHHELD:
            return self.unknown("unsupported", name)
        return guard_attribute(owner, name, super().getattr(owner, name), self._moment)

    def _get(self, values: Values, key: Any, *default: Any, **named_default: Any) -> Any:
        defaults = [*default, *named_default.values()]
        if defaults and not missing_in(key) and key not in values:
            return defaults[0]
        return self.getitem(values, key)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if missing_in(argument):
            return self._whole(argument)._derived("key of", obj)
        if isinstance(argument, str) and is_date_like(obj):  # Jinja reads `day["now"]` as `day.now`
            return self._date_attribute(obj, argument)
        return super().getitem(obj, argument)

    def call(self, context: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, Unknown):
            named = {key: value for key, value in keywords.items() if not key.startswith("_")}  # Jinja adds its own
            return self._callee(function)._derived("call", *arguments, *chain(*named.items()))
        call = partial(super().call, context, function, *arguments, **keywords)
        if isinstance(function, Macro) or function in (dict, Namespace) or hasattr(function, "takes_unknowns"):
            return call()
        owner = getattr(function, "__self__", None)
        return self._carry_unknowns(call, getattr(function, "__name__", ""), owner, *arguments, *keywords.values())

    def _callee(self, unknown: Unknown) -> Unknown:
        """Tell a missing function from a method of a missing value."""
        (source, name, path), *_ = unknown._missing
        owner, _, method = path.rpartition(".")
        if source == "run" and name.endswith(".get") and not unknown._expression:
            return self.unknown(source, name.removesuffix(".get"))
        if unknown._expression or source not in ("params", "vars", "values"):
            return unknown
        if owner and (source != "values" or (method in _METHODS and self.calls == "functions")):
            return self.unknown(source, name.removesuffix(f".{method}"), owner)._derived(method)
        return self.unknown(self.calls, name, name)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and isinstance(left, str) and isinstance(right, Unknown):
            right = str(right)
        elif operator == "+" and isinstance(left, Unknown) and isinstance(right, str):
            left = str(left)
        return self._carry_unknowns(partial(self.binop_table[operator], left, right), operator, left, right)

    def call_unop(self, context: Any, operator: str, arg: Any) -> Any:
        return self._carry_unknowns(partial(self.unop_table[operator], arg), operator, arg)

    def _accepting_unknowns(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a filter or a test, so that it gives an unknown result for an unknown input."""
        value_position = 1 if hasattr(function, "jinja_pass_arg") else 0  # Jinja passes its context first

        @wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            value, *others = *arguments[value_position:], *keywords.values()
            if name in _ABOUT_ABSENCE and _is_not_given(value):
                return function(Undefined(), *arguments[1:], **keywords)
            if name in _ABOUT_ABSENCE and not isinstance(value, Unknown):
                return function(value, *arguments[1:], **keywords)
            if isinstance(value, Unknown):
                return value._derived(name, *others)
            return self._carry_unknowns(partial(function, *arguments, **keywords), name, value, *others)

        return wrapper

    def _carry_unknowns(self, compute: Callable[[], Any], name: str, *inputs: Any) -> Any:
        """Return the result. If an input is unknown, so is the result, unless it is text that still shows where."""
        if not (missing := missing_in(*inputs)):
            try:
                return compute()
            except (TypeError, NotUnderstood):
                if not (missing := missing_in(repr(inputs))):  # inside a list, for example
                    raise
                return Unknown(self.choices, missing)._derived(name, *inputs)
        with suppress(Exception):  # an unknown value is of no type that Python's functions expect
            if isinstance(result := compute(), str) and set(missing) <= set(missing_in(result)):
                return result
        return Unknown(self.choices, missing)._derived(name, *inputs)


def _is_not_given(value: Any) -> bool:
    """Tell whether datasets.yml could give the value and does not, in which case a template's default applies."""
    is_plain = isinstance(value, Unknown) and not value._expression
    return is_plain and value._missing[0].source in ("params", "vars", "values")


def _constant_function(result: Any) -> Callable[..., Any]:
    return takes_unknowns(lambda *arguments, **keywords: result)
