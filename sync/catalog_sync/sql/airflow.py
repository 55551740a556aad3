"""Provides the variables and macros that Airflow gives every template."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from functools import cache
from types import SimpleNamespace
from typing import Any


class _Moment(datetime):
    """The part of pendulum's interface that templates commonly use."""

    def add(self, **units: float) -> "_Moment":
        return self + timedelta(days=30 * units.pop("months", 0) + 365 * units.pop("years", 0)) + timedelta(**units)

    def subtract(self, **units: float) -> "_Moment":
        return self.add(**{unit: -amount for unit, amount in units.items()})

    def to_date_string(self) -> str:
        return f"{self:%Y-%m-%d}"


FORMATS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda moment: f"{moment:%Y-%m-%d}",
    "ds_nodash": lambda moment: f"{moment:%Y%m%d}",
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: f"{moment:%Y%m%dT%H%M%S}",
    "ts_nodash_with_tz": lambda moment: f"{moment:%Y%m%dT%H%M%S%z}",
}


@cache
def values_at(moment: datetime) -> dict[str, Any]:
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
        **{name: function(now) for name, function in FORMATS.items()},
        **{prefix + name: FORMATS[name](day) for prefix, day in days.items() for name in ("ds", "ds_nodash")},
        **dict.fromkeys(("logical_date", "execution_date", "data_interval_start"), now),
        **dict.fromkeys(("prev_execution_date", "prev_data_interval_start_success"), before),
        **dict.fromkeys(("next_execution_date", "data_interval_end"), after),
        "macros": macros,
        "params": {},
        "var": {"value": {}, "json": {}},
    }
