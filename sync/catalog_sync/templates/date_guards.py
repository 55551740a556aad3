"""Keeps the dates and times in a template from reaching the real clock, files or shared state.

The guards are on reading an attribute. Subclasses would not do, since `min`, `date()` and arithmetic all give objects
of the original classes.
"""

import inspect
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, tzinfo
from functools import wraps
from types import MethodType
from typing import Any

from catalog_sync.templates.moments import as_pendulum, check_zone_name
from catalog_sync.templates.unknown import Unknown

_DATE_TYPES = (date, time, timedelta, tzinfo)
_COMPARE_WITH_REAL_CLOCK = ("age", "is_past", "is_future", "diff_for_humans")
_LOAD_OR_FORGET_ZONES = ("from_file", "no_cache", "clear_cache")
WITHHELD = frozenset(_COMPARE_WITH_REAL_CLOCK + _LOAD_OR_FORGET_ZONES)
_CLOCKS = ("now", "utcnow", "today")
_LOCALE = re.compile(r"[a-z]{2}([-_][a-z]{2})?", re.IGNORECASE)


def is_date_like(value: Any) -> bool:
    """Tell whether a value is a date, a time, a duration or a time zone, or the class of one."""
    return issubclass(_class_of(value), _DATE_TYPES)


def guard_attribute(owner: Any, name: str, value: Any, moment: datetime) -> Any:
    """Return what a template gets in place of `value`, an attribute of `owner`. The clock stands at `moment`."""
    kind = _class_of(owner)
    if name in _CLOCKS and hasattr(kind, name):
        return _stopped_clock(kind, moment)
    if isinstance(value, MethodType) and _is_from_pendulum(value):
        return _with_checked_arguments(value, moment)
    return value


def _class_of(value: Any) -> type:
    return value if isinstance(value, type) else type(value)


def _is_from_pendulum(definition: Any) -> bool:
    return bool(definition.__module__.startswith("pendulum."))


def _stopped_clock(kind: type, moment: datetime) -> Callable[..., Any]:
    """Return a function that gives `moment` as a date, a time or both, whichever this class holds."""

    def now(tz: Any = None) -> Any:
        if _is_from_pendulum(kind):
            _check_argument("tz", tz)
            present = as_pendulum(moment).in_timezone(tz)
        else:
            present = moment.astimezone(tz) if tz else moment.replace(tzinfo=None)
        if issubclass(kind, datetime):
            return present
        return present.date() if issubclass(kind, date) else present.time()

    return now


def _with_checked_arguments(method: MethodType, moment: datetime) -> Callable[..., Any]:
    @wraps(method)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        call = inspect.signature(method).bind(*arguments, **keywords)
        call.apply_defaults()
        for name, argument in call.arguments.items():
            _check_argument(name, argument)
        if "dt" in call.arguments and call.arguments["dt"] is None:  # `diff` and its like then use the present
            call.arguments["dt"] = _stopped_clock(_class_of(method.__self__), moment)()
        return method(*call.args, **call.kwargs)

    checked.__self__ = method.__self__  # type: ignore[attr-defined]  # the sandbox tells calls apart by it
    return checked


def _check_argument(name: str, argument: Any) -> None:
    if isinstance(argument, Unknown):  # pendulum would test it, and each test doubles the template's branches
        raise TypeError(f"`{name}` is not known")
    if name in ("tz", "tzinfo") and isinstance(argument, str):
        check_zone_name(argument)
    elif name in ("tz", "tzinfo") and not isinstance(argument, tzinfo | int | float | None):
        raise TypeError(f"`{name}` is not a time zone")
    elif name == "locale" and argument and not _LOCALE.fullmatch(argument):  # pendulum would take it for a path
        raise ValueError(f"`{argument}` is not a locale")
