"""Renders Airflow's Jinja in a sandbox, with the values of `datasets.yml`.

Nothing here limits time or memory, so call it through `repo.bounded`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta, timezone
from functools import cache
from types import SimpleNamespace
from typing import Any

from jinja2 import FunctionLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError, UndefinedError
from jinja2.sandbox import SandboxedEnvironment

from catalog_sync.sql.value import UNSET, NotUnderstood

MAX_CHARACTERS = 5_000_000

Include = Callable[[str], str | None]


class _Unset(StrictUndefined):
    """An undefined value that can only be printed, since inside a string literal its value does not matter."""

    def __str__(self) -> str:  # type: ignore[override]
        return f"{UNSET}{self._undefined_name}"


class _Values(dict[str, Any]):
    """Holds Airflow's `params` and `var.value`, where a key wins over a method of the same name, such as `items`."""


class _Sandbox(SandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        return obj[attribute] if isinstance(obj, _Values) and attribute in obj else super().getattr(obj, attribute)


def render(text: str, /, **values: Any) -> str:
    """Render text that is not Airflow's, with only the given values."""
    return _render(text, [values], lambda name: None, StrictUndefined)[0]


def render_at(text: str, values: Mapping[str, Any], moments: Iterable[datetime], include: Include) -> list[str]:
    return _render(text, ({**_airflow_values(moment), **values} for moment in moments), include, _Unset)


def _render(text: str, settings: Iterable[Mapping[str, Any]], include: Include, undefined: Any) -> list[str]:
    """Render the text once for each of the `settings`."""
    sandbox = _Sandbox(loader=FunctionLoader(include), undefined=undefined, extensions=["jinja2.ext.do"])
    sandbox.filters |= _FORMATS
    texts = []
    try:
        template = sandbox.from_string(text)
        for values in settings:
            sandbox.globals.update({name: _wrapped(value) for name, value in values.items()})
            for imported in (sandbox.cache or {}).values():
                imported._module = None  # otherwise its macros would keep the earlier values
            texts.append("".join(_capped(template.generate())))
    except (NotUnderstood, MemoryError):
        raise
    except Exception as error:  # a template can raise whatever Python can
        raise NotUnderstood(_reason(error)) from None
    return texts


def _capped(parts: Iterable[str]) -> Iterator[str]:
    size = 0
    for part in parts:
        if (size := size + len(part)) > MAX_CHARACTERS:
            raise NotUnderstood(f"its template gives over {MAX_CHARACTERS:,} characters")
        yield part


def _reason(error: Exception) -> str:
    if isinstance(error, TemplateSyntaxError):
        return f"line {error.lineno} of {error.name or 'it'} is not valid Jinja: {error.message}"
    if isinstance(error, TemplateNotFound):
        return f"it includes `{error.name}`, which is not in the repository"
    if isinstance(error, UndefinedError):
        return f"its template needs a value that `sql` in datasets.yml does not give ({error})"
    return f"its template fails ({type(error).__name__}: {str(error)[:200]})"


def _wrapped(value: Any) -> Any:
    return _Values({key: _wrapped(item) for key, item in value.items()}) if isinstance(value, dict) else value


class _Moment(datetime):
    """The part of pendulum's interface that templates commonly use."""

    def add(self, **units: float) -> "_Moment":
        return self + timedelta(days=30 * units.pop("months", 0) + 365 * units.pop("years", 0)) + timedelta(**units)

    def subtract(self, **units: float) -> "_Moment":
        return self.add(**{unit: -amount for unit, amount in units.items()})

    def to_date_string(self) -> str:
        return f"{self:%Y-%m-%d}"


_FORMATS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda moment: f"{moment:%Y-%m-%d}",
    "ds_nodash": lambda moment: f"{moment:%Y%m%d}",
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: f"{moment:%Y%m%dT%H%M%S}",
    "ts_nodash_with_tz": lambda moment: f"{moment:%Y%m%dT%H%M%S%z}",
}


@cache
def _airflow_values(moment: datetime) -> dict[str, Any]:
    """Return the variables and macros that Airflow gives every template."""
    now = _Moment.fromtimestamp(moment.timestamp(), timezone.utc)
    before, after = now.subtract(days=1), now.add(days=1)
    macros = SimpleNamespace(
        datetime=datetime,
        timedelta=timedelta,
        ds_add=lambda day, days: f"{datetime.fromisoformat(str(day)) + timedelta(days):%Y-%m-%d}",
        ds_format=lambda day, given, wanted: datetime.strptime(str(day), given).strftime(wanted),
    )
    days = {"": now, "prev_": before, "yesterday_": before, "next_": after, "tomorrow_": after}
    return {
        **{name: function(now) for name, function in _FORMATS.items()},
        **{prefix + name: _FORMATS[name](day) for prefix, day in days.items() for name in ("ds", "ds_nodash")},
        **dict.fromkeys(("logical_date", "execution_date", "data_interval_start"), now),
        **dict.fromkeys(("prev_execution_date", "prev_data_interval_start_success"), before),
        **dict.fromkeys(("next_execution_date", "data_interval_end"), after),
        "macros": macros,
        "params": {},
        "var": {"value": {}, "json": {}},
    }
