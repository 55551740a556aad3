"""The dates and times that templates work with: the common part of pendulum, and a clock that stands still."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

FORMATS: dict[str, Callable[[datetime], str]] = {
    "ds": lambda moment: f"{moment:%Y-%m-%d}",
    "ds_nodash": lambda moment: f"{moment:%Y%m%d}",
    "ts": lambda moment: moment.isoformat(),
    "ts_nodash": lambda moment: f"{moment:%Y%m%dT%H%M%S}",
    "ts_nodash_with_tz": lambda moment: f"{moment:%Y%m%dT%H%M%S%z}",
}
_TOKENS = {"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "DDDD": "%j", "DD": "%d", "dddd": "%A"}
_TOKENS |= {"ddd": "%a", "HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSSSSS": "%f", "A": "%p", "ZZ": "%z"}
_NUMBERS = {"Y": "year", "Q": "quarter", "M": "month", "D": "day", "H": "hour", "m": "minute", "s": "second"}
_NUMBERS |= {"X": "int_timestamp"}
_TOKEN = re.compile(rf"\[(.*?)\]|{'|'.join([*_TOKENS, *_NUMBERS])}")
_STARTS: dict[str, Any] = {"year": 0, "month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0, "microsecond": 0}


class _Calendar(date):
    """What pendulum's dates and times have in common."""

    quarter = property(lambda self: (self.month + 2) // 3)
    day_of_week = property(lambda self: self.weekday())
    day_of_year = property(lambda self: self.timetuple().tm_yday)
    week_of_year = property(lambda self: self.isocalendar().week)
    days_in_month = property(lambda self: self.end_of("month").day)

    def add(self, **units: Any) -> Any:
        return self + relativedelta(**units)

    def subtract(self, **units: Any) -> Any:
        return self - relativedelta(**units)

    def set(self, **parts: Any) -> Any:
        return self.replace(**parts)

    def start_of(self, unit: str) -> Any:
        if unit == "week":
            return self.subtract(days=self.weekday()).start_of("day")
        smaller = list(_STARTS)[list(_STARTS).index(unit) + 1 :]
        return self.replace(**{part: _STARTS[part] for part in smaller if hasattr(self, part)})

    def end_of(self, unit: str) -> Any:
        return self.start_of(unit).add(**{f"{unit}s": 1}) - self.resolution

    def to_date_string(self) -> str:
        return f"{self:%Y-%m-%d}"

    def format(self, pattern: str) -> str:
        def part(token: re.Match[str]) -> str:
            if token[0] in _TOKENS:
                return self.strftime(_TOKENS[token[0]])
            return str(getattr(self, _NUMBERS[token[0]])) if token[0] in _NUMBERS else token[1]

        return _TOKEN.sub(part, pattern)


class Moment(datetime, _Calendar):
    int_timestamp = property(lambda self: int(self.timestamp()))

    def date(self) -> _Calendar:
        return _Calendar(self.year, self.month, self.day)

    def in_timezone(self, tz: str | tzinfo) -> "Moment":
        return self.astimezone(ZoneInfo(tz) if isinstance(tz, str) else tz)

    in_tz = in_timezone

    def at(self, hour: int, minute: int = 0, second: int = 0) -> "Moment":
        return self.replace(hour=hour, minute=minute, second=second, microsecond=0)

    def naive(self) -> "Moment":
        return self.replace(tzinfo=None)

    def to_datetime_string(self) -> str:
        return f"{self:%Y-%m-%d %H:%M:%S}"

    def to_time_string(self) -> str:
        return f"{self:%H:%M:%S}"

    def to_iso8601_string(self) -> str:
        return self.isoformat().replace("+00:00", "Z")


def datetime_module(moment: datetime) -> dict[str, Any]:
    """Return Python's `datetime` classes with `moment` as the present, so that what depends on it shows."""
    times, dates = _stopped_clock(moment, moment.utcoffset())
    return {"datetime": times, "date": dates, "time": type(moment.time()), "timedelta": timedelta}


@lru_cache(16)
def _stopped_clock(moment: datetime, offset: timedelta | None) -> tuple[type, type]:
    """`offset` keeps apart the same moment in two time zones."""

    def now(tz: tzinfo | None = None) -> datetime:
        return moment.astimezone(tz) if tz else moment.replace(tzinfo=None)

    times = type("datetime", (datetime,), dict.fromkeys(("now", "utcnow", "today"), staticmethod(now)))
    return times, type("date", (date,), {"today": staticmethod(moment.date)})
