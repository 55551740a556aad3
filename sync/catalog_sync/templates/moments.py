"""The dates, times and time zones that templates get. `date_guards.py` limits what they can do with them."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from functools import cache
from types import ModuleType
from typing import Any
from zoneinfo import ZoneInfo

from catalog_sync.templates.bounded import untimed

# The first is used as the run's time. The rest cover each weekday and both ends of a month, to find what varies.
_TIMES = ("2024-03-15T06:00:00", "2021-08-21T09:30:30", "2024-01-01T00:00:00", "2024-12-31T23:00:00")
_MORE_WEEKDAYS = ("2024-06-02T12:00:00", "2024-05-08T18:00:00", "2024-10-10T03:00:00")
MOMENTS = tuple(datetime.fromisoformat(f"{moment}+00:00") for moment in (*_TIMES, *_MORE_WEEKDAYS))
FORMATS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda moment: f"{moment:%Y-%m-%d}",
    "ds_nodash": lambda moment: f"{moment:%Y%m%d}",
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: f"{moment:%Y%m%dT%H%M%S}",
    "ts_nodash_with_tz": lambda moment: f"{moment:%Y%m%dT%H%M%S%z}",
}


def as_pendulum(moment: datetime) -> Any:
    """Return the moment as Airflow gives it to a template: a pendulum `DateTime` in UTC."""
    return _pendulum().from_timestamp(moment.timestamp())


@cache
def _pendulum() -> ModuleType:
    with untimed():  # it takes long to import, and most templates do not need it
        import pendulum

    pendulum.set_local_timezone(pendulum.UTC)  # otherwise it would look in this machine's settings
    return pendulum


def datetime_module() -> dict[str, Any]:
    """Return the classes of Python's `datetime` module, without the other modules that it imports."""
    return {"datetime": datetime, "date": date, "time": time, "timedelta": timedelta}


def time_zone(name: str) -> ZoneInfo:
    check_zone_name(name)
    return ZoneInfo(name)


def check_zone_name(name: str) -> None:
    """Refuse the link to this machine's own zone. `ZoneInfo` itself refuses a path that leaves its database."""
    if "localtime" in name.lower():
        raise ValueError(f"`{name}` is not a time zone")
